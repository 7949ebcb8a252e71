// 1Password and Bitwarden on the command line, against stand-ins for their programs.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Home } from '../support/fillgate.js';
import {
  MASTER_PASSWORD,
  SERVICE_TOKEN,
  SESSION,
  bwItem,
  bwLogin,
  homeWithManagers,
  opItem,
  opLogin,
} from '../support/managers.js';
import { isRunning } from '../support/processes.js';
import { scratch } from '../support/scratch.js';
import { CARD_NUMBER, PASSWORD, assertNoLeak, login } from '../support/secrets.js';
import { until } from '../support/wait.js';

const SITE = 'https://shop.example';
const OTHER_PASSWORD = 'Ot8hErPw3Vn!x';
const OP_SHOP = opLogin('Shop', `${SITE}/login`, { username: 'ann', password: OTHER_PASSWORD });
const BW_SHOP = bwLogin('Shop', `${SITE}/login`, { username: 'bob', password: PASSWORD });
const BW_CARD = bwItem(3, 'Visa', { card: { number: CARD_NUMBER, expMonth: '3', expYear: '30' } });

const both = () => homeWithManagers({ local: [login(SITE)], op: [OP_SHOP], bw: [BW_SHOP] });
const names = (home) => home.items().map(({ name }) => name);
const states = (home, env) => home.must(['vault', 'sources'], { env });

test("managers' items are listed beside the vault's, with exact origins and no secret", () => {
  const uris = [0, 1, 2, 3, 4, 5].map((match) => ({ uri: `https://m${match}.test/x`, match }));
  const { home } = homeWithManagers({
    local: [login(SITE)],
    op: [
      OP_SHOP,
      opItem('CREDIT_CARD', 'Amex', {}, { additional_information: '4539 **** 6467' }),
      opItem('SECURE_NOTE', 'Note', {}),
    ],
    bw: [
      { ...BW_SHOP, id: 'newer', creationDate: '2026-02-01', notes: OTHER_PASSWORD, reprompt: 1 },
      { ...BW_SHOP, id: 'older', creationDate: '2026-01-01', login: { uris, password: 'x' } },
      { ...BW_SHOP, id: '--help' },
      bwItem(4, '\x1b[2JHome', { identity: { address1: '1 Main St' }, creationDate: '2026-03' }),
      bwItem(9, 'Unknown'),
    ],
  });
  const plain = [0, 1, 2, 3].map((match) => `https://m${match}.test`);
  const [, ...items] = home.items();
  assert.deepEqual(
    items.map((item) => [item.name, item.handle, item.kind, item.origins, item.username, item.ask]),
    [
      ['op:amex', 'op:amex0id', 'payment', [], undefined, 'never'],
      ['op:shop', 'op:shop0id', 'login', [SITE], 'ann', 'never'],
      ['bw:shop', 'bw:older', 'login', plain, undefined, 'never'],
      ['bw:shop-2', 'bw:newer', 'login', [SITE], 'bob', 'always'],
      ['bw:[2jhome', 'bw:2jhome0id', 'address', [], undefined, 'never'],
    ],
  );
  const shown = [home.must(['vault', 'list']), home.must(['vault', 'list', '--json'])];
  for (const secret of [PASSWORD, OTHER_PASSWORD]) assertNoLeak(shown, secret);
  assert.ok(!shown.join().includes('\x1b'));
});

test('`vault sources` shows each state, and a manager that is off is never run', () => {
  const { home, op, bw } = both();
  assert.match(states(home), /op +1Password +is unlocked.*\nbw +Bitwarden +is unlocked/);
  assert.match(states(home, { PATH: scratch() }), /not installed\n.*not installed/);

  home.must(['vault', 'sources', '--disable', 'bw']);
  const runs = bw.calls.length;
  assert.match(states(home), /Bitwarden +is off/);
  assert.deepEqual(names(home), ['shop', 'op:shop']);
  assert.match(home.run(['scrub'], { input: '' }).stderr, /not masked: .* Bitwarden, which is off/);
  assert.equal(bw.calls.length, runs);
  home.must(['vault', 'sources', '--enable', 'Bitwarden']);
  assert.deepEqual(names(home), ['shop', 'op:shop', 'bw:shop']);
  assert.equal(home.run(['vault', 'sources', '--enable', 'keepass']).status, 2);

  op.set({ desktop: false });
  assert.match(states(home, { BW_SESSION: 'stale' }), /1Password +is locked\n.*is locked/);
  for (const fake of [op, bw]) fake.set({ accounts: [] });
  assert.match(states(home), /1Password +is not signed in.*\n.*is not signed in/);
  assert.equal(home.run(['vault', 'list']).stderr, '');
});

test('a manager gets only the variables that it needs', () => {
  const { home, op, bw } = both();
  const env = {
    OP_SERVICE_ACCOUNT_TOKEN: SERVICE_TOKEN,
    ANTHROPIC_API_KEY: 'key',
    NODE_OPTIONS: '--no-such-option',
    BW_CLEANEXIT: 'true',
    OP_DEBUG: 'true',
  };
  assert.match(states(home, env), /is unlocked.*\n.*is unlocked/);
  const watched = [...Object.keys(env), 'BW_SESSION', 'FILLGATE_HOME'];
  const given = (fake) => watched.filter((name) => name in fake.calls[0].env);
  assert.deepEqual([given(op), given(bw)], [['OP_SERVICE_ACCOUNT_TOKEN'], ['BW_SESSION']]);
});

test("the config gives the program's path, the account and the token's variable", () => {
  const { home, op, bw } = both();
  op.set({ desktop: false });
  home.env.PATH = scratch();
  const paths = `[sources.bw]\npath = "${bw.path}"\n[sources.op]\npath = "${op.path}"\n`;
  home.configure(`${paths}token_variable = "CI_TOKEN"`);
  assert.match(states(home, { CI_TOKEN: SERVICE_TOKEN }), /is unlocked.*\n.*is unlocked/);
  assert.match(states(home, { CI_TOKEN: 'revoked' }), /refused the service account's token/);
  home.configure(`${paths}account = "absent"`);
  assert.match(states(home), /1Password +needs `account`/);
  home.configure(`[sources.op]\npath = "${op.path}.absent"`);
  assert.match(states(home), /1Password +can't be run: .*not found/);
});

test('a master password is asked for hidden, and is in no argument or file', async () => {
  const { home, op, bw } = both();
  const work = { url: 'work.1password.test', user_uuid: 'USERTWO', shorthand: 'work' };
  op.set({ desktop: false, accounts: [...op.state.accounts, work] });
  home.configure('[sources.op]\naccount = "work"');
  delete home.env.BW_SESSION;
  const locked = home.run(['vault', 'list']);
  assert.match(locked.stdout, /shop/);
  assert.match(locked.stderr, /1Password is locked.*\nBitwarden is locked/);

  const terminal = home.terminal(['vault', 'list', '--unlock']);
  await terminal.answer(/Master password for 1Password/, MASTER_PASSWORD);
  await terminal.answer(/Master password for Bitwarden/, MASTER_PASSWORD);
  const { stdout } = await terminal.ended;
  assert.match(stdout, /op:shop .*\r\nbw:shop /);
  const calls = [...op.calls, ...bw.calls];
  const written = [stdout, ...calls.flatMap(({ args }) => args)];
  for (const secret of [MASTER_PASSWORD, op.state.session, bw.state.session]) {
    assertNoLeak(written, secret);
  }
  const told = calls.filter((call) => JSON.stringify(call).includes('Mp4sTer9Wd'));
  assert.deepEqual(
    told.map(({ args }) => args[0]),
    ['signin', 'unlock'],
  );
  assert.deepEqual(names(home), ['shop']);
});

test("what a manager prints reaches no error, and the vault's own items are still listed", () => {
  const { home, op, bw } = both();
  op.set({ complains: `cannot parse ${PASSWORD}` });
  bw.set({ prints: `[{"password":${JSON.stringify(PASSWORD)}` });
  const { status, stdout, stderr } = home.run(['vault', 'list'], { env: { RUST_LOG: 'trace' } });
  assert.equal(status, 0);
  assert.match(stdout, /shop +login/);
  assert.match(stderr, /1Password failed.*\n.*Bitwarden printed something that fillgate can't/);
  assertNoLeak([stderr, states(home)]);
});

test('a hung manager is stopped at its time limit, with what it started', async () => {
  const { home, bw } = both();
  home.must(['vault', 'sources', '--disable', 'op']);
  home.configure('[sources]\ntimeout = "3s"');
  bw.set({ hangs: true });
  assert.match(states(home), /Bitwarden +did not answer within 3 s/);
  await until(() => !bw.calls[0].processes.some(isRunning));
});

test('`scrub` masks what the managers hold, and says what it cannot know', () => {
  const { home } = homeWithManagers({ op: [OP_SHOP], bw: [BW_SHOP, BW_CARD] });
  const input = `${OTHER_PASSWORD} ${PASSWORD} ${CARD_NUMBER}`;
  assert.equal(
    home.must(['scrub'], { input }),
    '{{vault:op:shop.password}} {{vault:bw:shop.password}} {{vault:bw:visa.number}}',
  );
  const { stdout, stderr } = home.run(['scrub'], { input, env: { BW_SESSION: '' } });
  assert.equal(stdout, `{{vault:op:shop.password}} ${PASSWORD} ${CARD_NUMBER}`);
  assert.match(stderr, /not masked: the secrets in Bitwarden, which is locked/);
});

test("a person adds origins and rules to a manager's item, and changes nothing in it", () => {
  const { home } = homeWithManagers({ bw: [{ ...BW_SHOP, reprompt: 1 }, BW_CARD] });
  const edit = (...args) => home.run(['vault', 'edit', ...args]);
  edit('bw:visa', '--add-origin', SITE, '--add-origin', 'a.test', '--add-frame-origin', 'pay.test');
  edit('bw:visa0id', '--remove-origin', 'a.test');
  edit('bw:shop', '--add-origin', 'www.shop.example');
  for (const [args, cause] of [
    [['bw:shop', '--ask', 'never'], /always asks/],
    [['bw:shop', '--remove-origin', SITE], /remove it in its manager/],
    [['bw:shop', '--remove-origin', 'b.test'], /has no origin/],
    [['bw:shop', '--name', 'other'], /are its manager's/],
    [['bw:absent', '--ask', 'always'], /no item has that name/],
  ]) {
    assert.match(edit(...args).stderr, cause);
  }
  assert.match(home.run(['vault', 'rm', 'bw:shop']).stderr, /changes nothing in Bitwarden/);
  assert.deepEqual(
    home.items().map(({ origins, frame_origins, ask }) => [origins, frame_origins, ask]),
    [
      [[SITE, 'https://www.shop.example'], [], 'always'],
      [[SITE], ['https://pay.test'], 'never'],
    ],
  );
});

test('format version 1 of sources.enc opens whole', () => {
  const home = Home.fromFixture('sources-v1');
  const { env } = homeWithManagers({ op: [OP_SHOP], bw: [BW_SHOP] }).home;
  home.env = { ...env, FILLGATE_HOME: home.folder, BW_SESSION: SESSION };
  assert.deepEqual(
    home
      .items()
      .map((item) => [
        item.name,
        item.origins,
        item.frame_origins,
        item.ask,
        item.sealed,
        item.codes,
      ]),
    [
      [
        'bw:shop',
        [SITE, 'https://www.shop.example'],
        ['https://sso.example'],
        'session',
        true,
        false,
      ],
    ],
  );
});
