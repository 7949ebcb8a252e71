// `fillgate vault`, and the files that it keeps.
import assert from 'node:assert/strict';
import { chmodSync, readFileSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createHmac } from 'node:crypto';
import { test } from 'node:test';
import { Home } from '../support/fillgate.js';
import {
  CARD_NUMBER,
  PASSWORD,
  PLACEHOLDER,
  assertNoLeak,
  card,
  login,
} from '../support/secrets.js';

const SITE = 'https://shop.example';
const mode = (path) => statSync(path).mode & 0o777;
const addRaw = (home, input) => home.run(['vault', 'add', '--stdin'], { input });
/** The one way to see that a secret is stored as given: it is masked. */
const masked = (home, text) => home.must(['scrub'], { input: text });

test('files are owner-only and encrypted, and lists hold metadata alone', () => {
  const home = new Home([login(SITE), card(SITE, { number: '4539 1488 0343 6467' })]);
  assert.equal(mode(home.folder), 0o700);
  assert.deepEqual(readdirSync(home.folder).sort(), ['vault.enc', 'vault.key']);
  for (const name of readdirSync(home.folder)) assert.equal(mode(home.path(name)), 0o600);
  const shown = [home.must(['vault', 'list']), home.must(['vault', 'list', '--json'])];
  for (const secret of [PASSWORD, CARD_NUMBER]) {
    assertNoLeak([...shown, readFileSync(home.path('vault.enc'), 'utf8')], secret);
  }
  assert.match(shown[0], /shop +login +octo +https:\/\/shop\.example +vault_/);
  assert.equal(masked(home, CARD_NUMBER), '{{vault:visa.number}}');
});

test('origins are normalised, and passwords are never trimmed', () => {
  const origins = ['github.com', 'HTTPS://GitHub.com:443/login', 'bücher.example'];
  const home = new Home([login(SITE, { origins, password: ' Kq2xWm9Tz7vR4 ' })]);
  assert.deepEqual(home.items()[0].origins, [
    'https://github.com',
    'https://xn--bcher-kva.example',
  ]);
  assert.equal(masked(home, '[ Kq2xWm9Tz7vR4 ]'), `[${PLACEHOLDER}]`);
});

test('JSON Lines reads the same as Windows and people save it', () => {
  const lines = [login(SITE), card(SITE)].map((item) => JSON.stringify(item));
  const windows = `\ufeff${lines.join('\r\n\r\n')}\r\n`;
  const pretty = JSON.stringify([login(SITE), card(SITE)], null, 2);
  for (const input of [windows, Buffer.from(windows, 'utf16le'), pretty]) {
    const home = new Home();
    assert.equal(addRaw(home, input).status, 0);
    assert.equal(
      masked(home, `${PASSWORD} ${CARD_NUMBER}`),
      `${PLACEHOLDER} {{vault:visa.number}}`,
    );
  }
});

test('a bad item names its line and cause, quotes no secret, and adds nothing', () => {
  const home = new Home([login(SITE)]);
  const good = JSON.stringify(login(SITE, { name: 'good' }));
  const bad = (more) => JSON.stringify(login(SITE, { name: 'bad', ...more }));
  for (const [line, cause] of [
    [JSON.stringify(card(SITE, { number: '4539148803436468' })), /line 2: number fails the Luhn/],
    [bad({ name: 'SHOP' }), /line 2: an item named "shop" is already there/],
    [bad({ name: 'a{b' }), /line 2: name can't hold braces/],
    [bad({ origins: [] }), /line 2: origins is missing/],
    [bad({ origins: ['*.shop.example'] }), /line 2: .*wildcards/],
    [bad({ ask: PASSWORD }), /line 2: ask must be/],
    [bad({ [PASSWORD]: 1 }), /line 2: unknown key;/],
    [bad({ password: 'x'.repeat(1025) }), /line 2: password is over 1024 bytes/],
    [bad().slice(0, -2), /not valid JSON: .* line 2/],
  ]) {
    const { status, stderr } = addRaw(home, `${good}\n${line}`);
    assert.equal(status, 1);
    assert.match(stderr, cause);
    assertNoLeak(stderr);
  }
  assert.equal(home.items().length, 1);
});

test('edit and rm take a name or a handle, and keep the rest', () => {
  const home = new Home([login(SITE), card(SITE)]);
  const [{ handle }] = home.items();
  home.must(['vault', 'edit', handle, '--add-origin', 'www.shop.example', '--name', 'store']);
  assert.equal(masked(home, PASSWORD), '{{vault:store.password}}');
  home.must(['vault', 'edit', 'store', '--stdin'], { input: '{"password":"Nw8pQ3zLk5Vb!"}' });
  home.must(['vault', 'rm', 'visa']);
  const [item, ...others] = home.items();
  assert.deepEqual(
    [item.handle, item.username, item.origins.length, others],
    [handle, 'octo', 2, []],
  );
  assert.equal(masked(home, 'Nw8pQ3zLk5Vb!'), '{{vault:store.password}}');
  assert.equal(home.run(['vault', 'rm', 'visa']).status, 1);
  assert.equal(home.run(['vault', 'add', '--password', 'x']).status, 2);
});

test('profiles are separate', () => {
  const home = new Home([login(SITE)]);
  home.must(['--profile', 'work', 'vault', 'add', '--stdin'], {
    input: JSON.stringify(card(SITE)),
  });
  assert.deepEqual(
    home.items().map(({ name }) => name),
    ['shop'],
  );
  assert.doesNotMatch(home.must(['vault', 'list', '--profile', 'work']), /octo/);
  assert.match(home.run(['--profile', '../x', 'vault', 'list']).stderr, /a profile's name is/);
});

test('writers at once lose nothing', async () => {
  const home = new Home();
  const writers = Array.from({ length: 16 }, (_, number) => {
    const writer = home.spawn(['vault', 'add', '--stdin']);
    writer.process.stdin.end(JSON.stringify(login(SITE, { name: `item${number}` })));
    return writer.ended;
  });
  await Promise.all(writers);
  assert.equal(home.items().length, 16);
});

const otherKey = () => readFileSync(new Home([login(SITE)]).path('vault.key'));
for (const [fault, cause, spoil] of [
  ['a damaged file', /damaged/, (home) => writeFileSync(home.path('vault.enc'), 'gAAAA')],
  ['an empty file', /damaged/, (home) => writeFileSync(home.path('vault.enc'), '')],
  ['a missing key', /vault\.key is missing/, (home) => rmSync(home.path('vault.key'))],
  ['a wrong key', /wrong key/, (home) => writeFileSync(home.path('vault.key'), otherKey())],
  ['a loose key', /chmod 600/, (home) => chmodSync(home.path('vault.key'), 0o644)],
  ['a loose folder', /chmod 700/, (home) => chmodSync(home.folder, 0o755)],
]) {
  test(`${fault} stops each command, and is never written over`, () => {
    const home = new Home([login(SITE)]);
    spoil(home);
    const files = () => readdirSync(home.folder).map((name) => readFileSync(home.path(name)));
    const before = files();
    for (const args of [['vault', 'list'], ['vault', 'add', '--stdin'], ['serve'], ['scrub']]) {
      const { status, stderr } = home.run(args, { input: JSON.stringify(card(SITE)) });
      assert.equal(status, 1);
      assert.match(stderr, cause);
    }
    assert.deepEqual(files(), before);
  });
}

test('a vault that was saved in the future opens', () => {
  const home = new Home([login(SITE)]);
  const decoded = (name) => Buffer.from(readFileSync(home.path(name), 'utf8'), 'base64url');
  const signed = decoded('vault.enc').subarray(0, -32);
  signed.writeBigUInt64BE(signed.readBigUInt64BE(1) + 10n ** 8n, 1);
  const mac = createHmac('sha256', decoded('vault.key').subarray(0, 16)).update(signed).digest();
  const token = Buffer.concat([signed, mac]).toString('base64');
  writeFileSync(home.path('vault.enc'), token.replaceAll('+', '-').replaceAll('/', '_'));
  assert.equal(home.items().length, 1);
});

test('format version 1 opens whole', () => {
  const home = Home.fromFixture('vault-v1');
  const expected = readFileSync(new URL('../fixtures/vault-v1.json', import.meta.url), 'utf8');
  JSON.parse(expected).items.forEach((item, index) => {
    const found = home.items()[index];
    assert.deepEqual(found, { ...found, ...item });
  });
  assert.equal(
    masked(home, `${PASSWORD} JBSWY3DPEHPK3PXP ${CARD_NUMBER}`),
    `${PLACEHOLDER} {{vault:shop.totp}} {{vault:visa.number}}`,
  );
});

test('the wizard hides secrets, and asks again for what is wrong', async () => {
  const home = new Home();
  const terminal = home.terminal(['vault', 'add']);
  for (const [prompt, answer] of [
    [/Name/, 'shop'],
    [/Sites/, '*.shop.example'],
    [/wildcards/, 'shop.example'],
    [/Username/, 'octo'],
    [/Password/, PASSWORD],
    [/Authenticator/, ''],
  ]) {
    await terminal.answer(prompt, answer);
  }
  const { status, stdout } = await terminal.ended;
  assert.equal(status, 0);
  assertNoLeak(stdout);
  assert.equal(masked(home, PASSWORD), PLACEHOLDER);
  assert.match(home.run(['vault', 'add']).stderr, /no terminal .* --stdin/);
});

test("an item's text cannot control the terminal", () => {
  const home = new Home([login(SITE, { username: '\x1b[2Jocto\u202e', label: '\x9b31m' })]);
  const shown = home.must(['vault', 'list']) + home.must(['vault', 'list', '--json']);
  assert.deepEqual(
    [...shown].filter((c) => '\x1b\x9b\u202e'.includes(c)),
    [],
  );
});
