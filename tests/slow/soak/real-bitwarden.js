// The real `bw`, logged in to a stand-in server. bitwarden.test.js starts this.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { Cdp } from '../../support/cdp.js';
import { Child } from '../../support/child.js';
import { storedItems } from '../../support/fernet.js';
import { Home } from '../../support/fillgate.js';
import { MASTER_PASSWORD, bwItem, bwLogin, homeWithManagers } from '../../support/managers.js';
import { attend } from '../../support/person.js';
import { scratch } from '../../support/scratch.js';
import { CARD_NUMBER, PASSWORD, assertNoLeak, refusal } from '../../support/secrets.js';
import { Site } from '../../support/site.js';
import { until } from '../../support/wait.js';
import { startBitwardenServer } from './bitwarden-server.js';

assert.deepEqual(Object.keys(networkInterfaces()), ['lo'], 'run bitwarden.test.js instead');

const BW = fileURLToPath(new URL('node_modules/.bin/bw', import.meta.url));
const EMAIL = 'octo@example.test';
const SEED = 'JBSWY3DPEHPK3PXP';

let site, server, home;

async function bw(...args) {
  const { PATH, HOME, BITWARDENCLI_APPDATA_DIR, NODE_EXTRA_CA_CERTS, BW_SESSION } = home.env;
  const env = { PATH, HOME, BITWARDENCLI_APPDATA_DIR, NODE_EXTRA_CA_CERTS, BW_SESSION };
  const child = new Child(BW, [...args, '--raw', '--nointeraction'], {
    env: { ...env, MASTER_PASSWORD },
  });
  const { status, stdout, stderr } = await child.ended;
  assert.equal(status, 0, stderr);
  return stdout;
}

before(async () => {
  site = await Site.start();
  const uris = [
    { uri: `${site.origin}/login`, match: 0 },
    { uri: site.originOf('pattern'), match: 4 },
    { uri: site.originOf('never'), match: 5 },
  ];
  server = await startBitwardenServer(EMAIL, MASTER_PASSWORD, [
    bwLogin('Shop', '', { uris, username: 'octo', password: `${PASSWORD} `, totp: SEED }),
    bwLogin('Guarded', 'bank.example', { password: 'x' }, { reprompt: 1 }),
    bwLogin('Trashed', site.origin, { password: 'x' }, { deletedDate: '2026-01-01T00:00:00Z' }),
    bwItem(3, 'Visa', { card: { number: CARD_NUMBER, expMonth: '3', expYear: '2030' } }),
    bwItem(4, 'Home', { identity: { address1: '1 Main St', city: 'Town' } }),
  ]);

  // With no server in its data file, the very first command would try Bitwarden's own.
  const data = scratch();
  const environment = { region: 'Self-hosted', urls: { base: server.url } };
  const state = { stateVersion: 85, global_environment_environment: environment };
  writeFileSync(join(data, 'data.json'), JSON.stringify(state));

  const managers = homeWithManagers();
  home = managers.home;
  writeFileSync(managers.bw.path, `#!/bin/sh\nexec '${BW}' "$@"\n`);
  Object.assign(home.env, {
    HOME: scratch(),
    BITWARDENCLI_APPDATA_DIR: data,
    NODE_EXTRA_CA_CERTS: server.authority,
    BW_SESSION: undefined,
  });
});
after(() => [site, server].forEach((each) => each.stop()));

const fillgate = async (...args) => (await home.spawn(args).ended).stdout;

test('it is signed out, and after a login its session lists the items', async () => {
  assert.match(await fillgate('vault', 'sources'), /Bitwarden +is not signed in/);
  home.env.BW_SESSION = await bw('login', EMAIL, '--passwordenv', 'MASTER_PASSWORD');
  const listed = await fillgate('vault', 'list', '--json');
  assertNoLeak(listed);
  const items = JSON.parse(listed).items.map(({ name, origins, ask }) => [name, origins, ask]);
  assert.deepEqual(items.sort(), [
    ['bw:guarded', ['https://bank.example'], 'always'],
    ['bw:home', [], 'never'],
    ['bw:shop', [site.origin], 'never'],
    ['bw:visa', [], 'never'],
  ]);
});

for (const format of ['json', 'csv']) {
  test(`its ${format} export imports`, async () => {
    const [path, own] = [join(scratch(), 'export'), new Home()];
    await bw('export', '--format', format, '--output', path);
    own.must(['vault', 'import', path]);
    const { values } = storedItems(own).find(({ name }) => name === 'shop');
    assert.deepEqual(values, { username: 'octo', password: `${PASSWORD} `, totp: SEED });
  });
}

test('locked, it is unlocked by a person, and then fills', async (t) => {
  await bw('lock');
  const proxy = await home.serve();
  t.after(() => proxy.stop());
  const client = await Cdp.connect(proxy.endpoint);
  const tab = await client.newTab(site.origin);
  const fill = () => tab.send('Vault.fill', { item: 'bw:shop' });
  await assert.rejects(fill(), refusal('unavailable_in_this_session'));

  const person = await attend(home);
  t.after(() => person.leave());
  const answer = async () => {
    await person.answer(/Master password/, 'a slip');
    await until(() => person.stdout.includes('did not take'), 'a second prompt', 120_000);
    await person.shows(/did not take/);
    await person.answer(/Master password/, MASTER_PASSWORD);
  };
  await Promise.all([fill(), answer()]);
  await tab.evaluate('document.forms[0].submit()');
  assert.deepEqual(await site.takeForm(), { user: 'octo', password: `${PASSWORD} `, comment: '' });
  for (const name of ['never', 'pattern']) {
    await tab.goto(site.originOf(name));
    await assert.rejects(fill(), refusal('origin_mismatch'));
  }
  assertNoLeak([...client.frames, proxy.stderr]);
});

test('a change on another device arrives by itself, and the local copy serves offline', async (t) => {
  home.env.BW_SESSION = await bw('unlock', '--passwordenv', 'MASTER_PASSWORD');
  home.configure('[sources.bw]\nsync_interval = "0s"');
  const proxy = await home.serve();
  t.after(() => proxy.stop());
  const tab = await (await Cdp.connect(proxy.endpoint)).newTab();
  const sentPassword = async () => {
    await tab.goto(site.origin);
    await tab.send('Vault.fill', { item: 'bw:shop' });
    await tab.evaluate('document.forms[0].submit()');
    return (await site.takeForm()).password;
  };
  assert.equal(await sentPassword(), `${PASSWORD} `);
  const password = 'Ch4ngedOnTheP!hone';
  server.change(([shop, ...rest]) => [{ ...shop, login: { ...shop.login, password } }, ...rest]);
  assert.equal(await sentPassword(), password);
  assert.doesNotMatch(proxy.stderr, /out of date/);

  server.stop();
  assert.equal(await sentPassword(), password);
  await proxy.says('stderr', /may be out of date: for a sync, it can't reach its server/);
});
