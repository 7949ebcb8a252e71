// Items whose secrets and codes come from commands in the config.
import assert from 'node:assert/strict';
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, afterEach, before, beforeEach, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { connectPlaywright } from '../support/clients.js';
import { commandTables, homeWithCommands } from '../support/commands.js';
import { Calls } from '../support/console.js';
import { Home } from '../support/fillgate.js';
import { isRunning } from '../support/processes.js';
import { scratch } from '../support/scratch.js';
import { PASSWORD, assertNoLeak, assertStandIn, login, refusal } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { until } from '../support/wait.js';

const API_KEY = 'k7Qw2Zp9Lm4Xv8Rt1Bn6';
const folder = scratch();
const path = (name) => join(folder, name);
const read = (name) => (existsSync(path(name)) ? readFileSync(path(name), 'utf8') : '');
const runs = () => read('runs').length;
/** The command reads the file at any moment, so it must never be half written. */
function put(name, text) {
  writeFileSync(path('draft'), text);
  renameSync(path('draft'), path(name));
}
const shell = (script) => ['sh', '-c', `cd '${folder}'; ${script}`];
const HANG = `sleep 600 & echo $! > '${path('sleeper')}'; wait`;
/** A run is counted once it has read the file. */
const printing = (name) => shell(`cat ${name}; printf . >> runs`);

let site, home, proxy, client, tab, codeForm;
before(async () => {
  site = await Site.start();
  const origins = [site.origin];
  const elsewhere = { origins: [site.originOf('other')] };
  const mail = { origins: [site.originOf('mail')], otp: printing('code') };
  const items = {
    shop: {
      origins,
      username: 'octo',
      password: printing('password'),
      'extra.pin': printing('pin'),
    },
    api: { origins, value: printing('key') },
    asking: { ...elsewhere, password: printing('password') },
    script: { ...elsewhere, password: ['sh', path('script')], variables: ['MAIL_TOKEN'] },
    words: { ...elsewhere, password: ['printf', '%s', '$(id) `id` *; $HOME'] },
    hung: { ...elsewhere, password: shell(HANG), timeout: '2s' },
    absent: { ...elsewhere, password: ['no-such-program-here'] },
    mail,
    direct: mail,
    brief: { ...mail, timeout: '1s' },
  };
  const own = ['mail', 'unrelated'].map((name) =>
    login(site.originOf('mail'), { name, password: 'x' }),
  );
  home = homeWithCommands(items, own);
  home.must(['vault', 'edit', 'cmd:asking', '--ask', 'always']);
  home.must(['vault', 'edit', 'cmd:direct', '--sealed', 'false']);
  const env = { MAIL_TOKEN: 'given', ANTHROPIC_API_KEY: 'kept', RUST_LOG: 'trace' };
  proxy = await home.serve({ env: { ...env, PATH: `${folder}:${process.env.PATH}` } });
  client = await Cdp.connect(proxy.endpoint);
  tab = await client.newTab();
  const form = '<form method=post action=/session><input name=code autocomplete=one-time-code>';
  codeForm = site.page(form, 'mail');
});
beforeEach(() => {
  rmSync(path('runs'), { force: true });
  put('password', `${PASSWORD}\nurl: shop.example\n`);
});
afterEach(() => assertNoLeak([...client.frames, proxy.stderr]));
after(() => Promise.all([site.stop(), proxy.stop()]));

async function submitted() {
  const loaded = tab.next('Page.loadEventFired');
  await tab.send('Page.enable');
  await tab.evaluate('document.forms[0].submit()');
  await loaded;
  return site.takeForm();
}

async function fillFrom(item, origin = site.originOf('other')) {
  await tab.goto(origin);
  await tab.enter('#password', `{{vault:cmd:${item}.password}}`);
}

test('a password is printed for each fill, and is sealed, masked and audited', async () => {
  const browser = await connectPlaywright(proxy.endpoint);
  const page = await browser.newPage();
  await page.goto(site.origin);
  await page.fill('#user', '{{vault:username}}');
  assert.equal(runs(), 0);
  await page.fill('#password', '{{vault:password}}');
  await page.click('button');
  assert.deepEqual(await site.takeForm(), { user: 'octo', password: PASSWORD, comment: '' });
  assert.equal(runs(), 1);
  await browser.close();
  const rows = home.audit().filter((row) => row.item === 'cmd:shop' && row.field === 'password');
  assert.deepEqual(rows.map((row) => row.outcome).sort(), ['filled', 'sent']);
  await tab.goto(site.page(`<p>${PASSWORD.replace('<', '&lt;')}`));
  assert.equal(await tab.evaluate('document.body.innerText'), '{{vault:cmd:shop.password}}');

  put('password', 'N3wErPw8Vq!x');
  await tab.goto(site.origin);
  await tab.send('Vault.fill', { item: 'cmd:shop' });
  assertStandIn(await tab.spell('#password'), 'N3wErPw8Vq!x');
  assert.equal((await submitted()).password, 'N3wErPw8Vq!x');
});

test("a secret's value and a login's extra field come from commands too", async () => {
  put('key', `${API_KEY}\n`);
  put('pin', '4821\n');
  const boxes = '<input id=key name=api_key> <input id=pin name=pin type=password>';
  await tab.goto(site.page(`<form method=post action=/session>${boxes}</form>`));
  await tab.enter('#key', '{{vault:cmd:api.value}}');
  await tab.enter('#pin', '{{vault:cmd:shop.pin}}');
  assertStandIn(await tab.spell('#key'), API_KEY);
  assert.deepEqual(await submitted(), { api_key: API_KEY, pin: '4821' });
  assertNoLeak([...client.frames, proxy.stderr], API_KEY);
});

test('HTTP authentication gets a printed password', async () => {
  site.route('/basic', ({ headers }, response) => {
    if (headers.authorization === `Basic ${btoa('octo:Bas1cPw7Kq')}`) response.end('Welcome');
    else response.writeHead(401, { 'www-authenticate': 'Basic realm="shop"' }).end();
  });
  put('password', 'Bas1cPw7Kq\n');
  const browser = await connectPlaywright(proxy.endpoint);
  const httpCredentials = { username: 'octo', password: '{{vault:cmd:shop.password}}' };
  const page = await browser.newPage({ httpCredentials });
  assert.equal((await page.goto(`${site.origin}/basic`)).status(), 200);
  await browser.close();
});

test('no command runs for a list, or for a fill that is not allowed', async () => {
  const { items } = await tab.send('Vault.list');
  assert.deepEqual(items, home.items());
  const { kind, fields, sealed } = items.find(({ name }) => name === 'cmd:shop');
  assert.deepEqual([kind, fields, sealed], ['login', ['username', 'password', 'pin'], true]);
  assert.equal(items.find(({ name }) => name === 'cmd:api').kind, 'secret');
  assert.ok(!JSON.stringify(items).includes(folder));
  const shown = await (await Calls.enter(home)).call('items/list');
  assert.equal(shown.items.length, items.length);
  assert.equal(shown.managers.at(-1).source, 'cmd');
  assert.match(home.run(['scrub'], { input: '' }).stderr, /not masked: .* only for a fill/);

  await assert.rejects(fillFrom('shop'), refusal('origin_mismatch'));
  await assert.rejects(fillFrom('asking'), refusal('prompt_unavailable'));
  await tab.goto(site.origin);
  await assert.rejects(tab.enter('#comment', '{{vault:cmd:shop.password}}'), /wrong_field/);
  await tab.send('Page.setDocumentContent', {
    frameId: tab.targetId,
    html: '<input id=password type=password>',
  });
  await assert.rejects(tab.enter('#password', '{{vault:password}}'), /untrusted_document/);

  const agent = await Cdp.connect(home.agent(proxy, 'ann', '--items', 'cmd:api'));
  const theirs = await agent.newTab(site.origin);
  await assert.rejects(theirs.enter('#password', '{{vault:cmd:shop.password}}'), /unknown_item/);
  await agent.close();

  home.must(['vault', 'sources', '--disable', 'cmd']);
  await assert.rejects(fillFrom('shop', site.origin), /unavailable_in_this_session: .* is off/);
  home.must(['vault', 'sources', '--enable', 'cmd']);
  assert.equal(runs(), 0);
});

test("a command gets no shell, no folder of the agent's and only the allowed variables", async () => {
  await fillFrom('words');
  assert.equal((await submitted()).password, '$(id) `id` *; $HOME');
  put('script', `env > '${path('env')}'; echo printed`);
  await fillFrom('script');
  assert.match(read('env'), /^MAIL_TOKEN=given$/m);
  assert.ok(read('env').includes(`PWD=${home.folder}\n`));
  assert.doesNotMatch(read('env'), /ANTHROPIC|FILLGATE_|RUST_LOG/);
  assert.ok(!read('env').includes(folder));
});

test('a failure names its cause, and has nothing of the output', async () => {
  const both = `cat '${path('password')}'; cat '${path('password')}' >&2`;
  for (const [script, cause] of [
    [`${both}; exit 3`, 'exited with status 3'],
    [`${both}; kill $$`, 'was killed by a signal'],
    [`${both}; yes`, 'printed over 64 KiB'],
    ['echo', 'printed no value'],
    [`printf %2000s ''; ${both}`, 'printed a value .* over 1024 bytes'],
  ]) {
    put('script', script);
    const message = `vault_unavailable: the password command of "cmd:script" ${cause}`;
    await assert.rejects(fillFrom('script'), new RegExp(message));
    assert.equal(await tab.valueOf('#password'), '');
  }
  await assert.rejects(fillFrom('absent'), /names a program that was not there/);
});

test('a slow command holds up no other fill', async () => {
  put('script', `cd '${folder}'; echo > waiting; until [ -e gate ]; do sleep 0.1; done; echo late`);
  const slow = fillFrom('script');
  await until(() => read('waiting'));
  const other = await client.newTab(site.origin);
  await other.enter('#password', '{{vault:cmd:shop.password}}');
  await other.close();
  put('gate', '');
  await slow;
  assert.equal((await submitted()).password, 'late');
});

test('a command that hangs is stopped, with what it started', async () => {
  // On a stalled machine, the time may be up before the command has started anything.
  const sleeper = await until(async () => {
    await assert.rejects(fillFrom('hung'), /did not end within 2 s/);
    return Number(read('sleeper'));
  });
  await until(() => !isRunning(sleeper));
});

test('a command is stopped when its client has gone', async () => {
  rmSync(path('sleeper'), { force: true });
  put('script', HANG);
  const leaving = await Cdp.connect(proxy.endpoint);
  const own = await leaving.newTab(site.originOf('other'));
  const refused = assert.rejects(own.enter('#password', '{{vault:cmd:script.password}}'));
  const sleeper = await until(() => Number(read('sleeper')));
  assert.ok(isRunning(sleeper));
  await Promise.all([leaving.close(), refused]);
  await until(() => !isRunning(sleeper));
  await client.send('Target.closeTarget', { targetId: own.targetId });
});

/** Enters a code while the mailbox shows `before`, and lets `code` arrive once that was seen. */
async function enterWhenItArrives(item, before, code) {
  put('code', before);
  const earlier = runs();
  const entered = tab.enter('input', `{{vault:${item}.otp}}`);
  await until(() => runs() > earlier);
  put('code', `${code}\n`);
  await entered;
}

test("a code is waited for, serves the vault's login of that name, and is sent only once", async () => {
  await tab.goto(codeForm);
  await enterWhenItArrives('mail', '', '493 817');
  assertStandIn(await tab.spell('input'), '493817');
  // It has not been sent, so the tab can have it again.
  await tab.goto(codeForm);
  await tab.send('Vault.enterCode', { item: 'mail' });
  assert.deepEqual(await submitted(), { code: '493817' });

  await tab.goto(codeForm);
  await enterWhenItArrives('cmd:mail', '493817', '205164');
  assert.deepEqual(await submitted(), { code: '205164' });
  await tab.goto(codeForm);
  await assert.rejects(tab.enter('input', '{{vault:unrelated.otp}}'), /prompt_unavailable/);
});

test('a code that was filled directly is masked, and is not filled again', async () => {
  put('code', '771204');
  await tab.goto(codeForm);
  await tab.enter('input', '{{vault:cmd:direct.otp}}');
  assert.equal(await tab.spell('input'), '771204');
  assert.equal(await tab.valueOf('input'), '{{vault:cmd:direct.otp}}');
  await enterWhenItArrives('cmd:direct', '771204', '660391');
  assert.deepEqual(await submitted(), { code: '660391' });
});

test('a client that stops waiting for a code can use its tab at once', async () => {
  put('code', '');
  const browser = await connectPlaywright(proxy.endpoint);
  const page = await browser.newPage();
  await page.goto(codeForm);
  await assert.rejects(page.fill('input', '{{vault:mail.otp}}', { timeout: 2500 }), /Timeout/);
  await page.fill('input', 'own');
  assert.equal(await page.inputValue('input'), 'own');
  await browser.close();
});

test('what is no code is refused, and the wait for one ends', async () => {
  await tab.goto(codeForm);
  put('code', `Your code: ${PASSWORD}`);
  await assert.rejects(tab.enter('input', '{{vault:mail.otp}}'), /something other than one code/);
  put('code', '');
  await assert.rejects(tab.enter('input', '{{vault:cmd:brief.otp}}'), /within 1 s/);
});

test('a mistake in a table is named, and no value is quoted', () => {
  const broken = new Home();
  const good = { origins: ['shop.example'], password: ['true'] };
  for (const [items, cause] of [
    [{ a: { ...good, password: PASSWORD } }, /line 1: password must be a program and its/],
    [{ a: { ...good, password: [] } }, /password must be a program/],
    [{ a: { ...good, 'extra.pin': PASSWORD } }, /pin must be a program/],
    [{ a: { ...good, origins: [] } }, /origins must name/],
    [{ a: { origins: good.origins } }, /needs a command/],
    [{ a: { ...good, value: ['true'] } }, /different kinds/],
    [{ a: { origins: good.origins, number: ['true'] } }, /exp_month is missing/],
    [{ a: { ...good, pasword: PASSWORD } }, /unknown key "pasword"/],
    [{ a: { ...good, variables: ['A=b'] } }, /names only/],
    [{ a: { ...good, timeout: '2h' } }, /timeout must be/],
    [{ A: good }, /lower-case/],
  ]) {
    broken.configure(commandTables(items));
    const { status, stderr } = broken.run(['vault', 'list']);
    assert.equal(status, 1);
    assert.match(stderr, cause);
    assertNoLeak(stderr);
  }
});

test('format version 3 of sources.enc opens with the rules of a command', () => {
  const stored = Home.fromFixture('commands-v3');
  stored.env.FILLGATE_MANAGERS = 'on';
  assert.match(stored.must(['vault', 'sources']), /cmd +the command source +is off/);
  stored.must(['vault', 'sources', '--enable', 'cmd']);
  const [{ name, origins, ask }] = stored.items();
  const sites = ['https://shop.example', 'https://www.shop.example'];
  assert.deepEqual([name, origins, ask], ['cmd:shop', sites, 'session']);
  assert.match(stored.run(['vault', 'rm', name]).stderr, /changes nothing in config\.toml/);
});
