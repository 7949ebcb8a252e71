// `fillgate mcp` under the official SDK's client, beside Playwright's MCP server on one proxy.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { after, before, test } from 'node:test';
import { createServer } from 'node:tls';
import { fileURLToPath } from 'node:url';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { Calls } from '../support/console.js';
import { BINARY, Home } from '../support/fillgate.js';
import { Person } from '../support/hand-over.js';
import { MASTER_PASSWORD, bwLogin, homeWithManagers } from '../support/managers.js';
import { SIGN_UP, fillBoth, signUpForm, storedPasswords } from '../support/new-passwords.js';
import { ALLOW, answering, attend } from '../support/person.js';
import { scratch } from '../support/scratch.js';
import {
  CARD_NUMBER,
  PASSWORD,
  PLACEHOLDER,
  assertNoLeak,
  card,
  login,
  refusal,
} from '../support/secrets.js';
import { SIGN_IN_FORM, Site } from '../support/site.js';
import { certificate } from '../support/tls.js';
import { until } from '../support/wait.js';

const KEY = 'JBSWY3DPEHPK3PXP';
const PLAYWRIGHT_MCP = fileURLToPath(
  new URL('../../node_modules/@playwright/mcp/cli.js', import.meta.url),
);

/** `tool` gives a tool's data or text, and throws an error's text. `heard` has all that it sent. */
async function startMcp(t, command, args, env) {
  const transport = new StdioClientTransport({
    command,
    args,
    env: { HOME: scratch(), ...env },
    cwd: scratch(),
    stderr: 'pipe',
  });
  const client = new Client({ name: 'fillgate-tests', version: '1' });
  client.heard = [];
  transport.stderr.on('data', (bytes) => client.heard.push(String(bytes)));
  t.after(() => client.close());
  await client.connect(transport);
  client.tool = async (name, input, options) => {
    const result = await client.callTool({ name, arguments: input }, undefined, options);
    const text = result.content.map((part) => part.text).join('\n');
    client.heard.push(JSON.stringify(result));
    if (result.isError) throw new Error(text);
    if (result.structuredContent) assert.deepEqual(JSON.parse(text), result.structuredContent);
    return result.structuredContent ?? text;
  };
  return client;
}

async function startVault(t, env = { FILLGATE_HOME: home.folder }, args = []) {
  const client = await startMcp(t, BINARY, ['mcp', ...args], env);
  for (const name of [
    'list',
    'fill',
    'enter_code',
    'save_login',
    'unlock',
    'commit',
    'hand_over',
  ]) {
    client[name] = (input, options) => client.tool(`browser_vault_${name}`, input, options);
  }
  return client;
}

let site, chromium, home, bw, proxy, cdp;
before(async () => {
  [site, chromium] = await Promise.all([Site.start(), startChromium()]);
  const work = bwLogin('Work', site.originOf('work'), { username: 'emp', password: PASSWORD });
  ({ home, bw } = homeWithManagers({
    local: [
      login(site.origin, { totp: KEY }),
      login(site.originOf('bank'), { name: 'bank', label: 'Savings', ask: 'session' }),
      card(site.origin),
    ],
    bw: [work],
  }));
  bw.set({ session: null });
  home.configure('[cards]\nallow_headless_browser = true');
  proxy = await home.serve({ upstream: chromium.endpoint });
  cdp = await Cdp.connect(proxy.endpoint);
});
after(() => Promise.all([site.stop(), proxy.stop().then(chromium.stop)]));

async function open(t, name, html = SIGN_IN_FORM) {
  const url = site.page(html, name);
  const tab = Object.assign(await cdp.newTab(url), { url });
  t.after(async () => {
    await tab.close();
    const isOpen = ({ targetId }) => targetId === tab.targetId;
    await until(async () => !(await cdp.send('Target.getTargets')).targetInfos.some(isOpen));
  });
  return tab;
}

async function submitted(tab) {
  await tab.evaluate(
    `fetch('/session', { method: 'POST', body: new URLSearchParams(new FormData(document.forms[0])) })`,
  );
  return site.takeForm();
}

async function personAt(t) {
  const person = await attend(home);
  t.after(person.leave);
  return person;
}

test('the tools exist with no proxy and no vault, and teach the placeholders and refusals', async (t) => {
  const empty = new Home();
  const vault = await startVault(t, { FILLGATE_HOME: empty.folder });
  const { tools } = await vault.listTools();
  const taken = tools.map(({ name, inputSchema }) => [name, Object.keys(inputSchema.properties)]);
  assert.deepEqual(Object.fromEntries(taken), {
    browser_vault_list: ['search'],
    browser_vault_fill: ['item', 'tab'],
    browser_vault_enter_code: ['item', 'tab'],
    browser_vault_save_login: ['tab'],
    browser_vault_unlock: ['source'],
    browser_vault_commit: ['item', 'username'],
    browser_vault_hand_over: ['reason', 'tab'],
  });
  const required = { browser_vault_unlock: ['source'], browser_vault_hand_over: ['reason'] };
  for (const { name, inputSchema } of tools) {
    assert.equal(inputSchema.additionalProperties, false, name);
    assert.deepEqual(inputSchema.required, required[name]);
    for (const { type, description, ...rest } of Object.values(inputSchema.properties)) {
      assert.deepEqual([type, typeof description], ['string', 'string'], name);
      assert.deepEqual(rest, name.endsWith('unlock') ? { enum: ['op', 'bw'] } : {}, name);
    }
  }
  for (const { name, description } of tools) assert.ok(description.length <= 1024, name);
  assert.match(vault.getInstructions(), /\{\{vault:github\.password\}\}/);

  const lesson = tools.map((tool) => tool.description).join('\n');
  assert.match(lesson, /\{\{vault:ITEM\.FIELD\}\}/);
  const manual = readFileSync(new URL('../../docs/filling.md', import.meta.url), 'utf8');
  const table = manual.split('| Code | Cause |')[1].split('\n\n')[0];
  const codes = table.match(/^\|[^|]+/gm).flatMap((cell) => cell.match(/\w+/g) ?? []);
  const untaught = codes.filter((code) => !new RegExp(`\\b${code}\\b`).test(lesson));
  // No tool returns these.
  assert.deepEqual(untaught, ['abandoned', 'unscrubbable']);

  await assert.rejects(vault.list(), /proxy_unavailable: no proxy was found.*fillgate serve/);
  assert.equal(existsSync(empty.folder), false);

  await t.test('it finds a proxy that starts later, or again, and never guesses', async () => {
    const serve = () => empty.serve({ upstream: chromium.endpoint });
    const first = await serve();
    assert.deepEqual(await vault.list(), { items: [] });
    await first.stop('SIGKILL');
    const [second, third] = await Promise.all([serve(), serve()]);
    t.after(() => Promise.all([second.stop(), third.stop()]));
    await assert.rejects(vault.list(), new RegExp(`several proxies .*:${second.port}\\b`));
    await third.stop();
    assert.deepEqual(await vault.list(), { items: [] });
    assert.ok(!vault.heard.join().includes(first.token));
  });
});

test("beside Playwright's server, an agent signs in with a code and sees no secret", async (t) => {
  const [vault, browser] = await Promise.all([
    startVault(t),
    startMcp(t, process.execPath, [PLAYWRIGHT_MCP, '--timeout-action', '60000'], {
      PLAYWRIGHT_MCP_CDP_ENDPOINT: proxy.endpoint,
    }),
  ]);
  site.route(
    '/session',
    '<form method=post action=/code><input name=code autocomplete=one-time-code><button>Go</button>',
  );
  assert.deepEqual((await vault.list()).items, home.items());
  const names = async (search) => (await vault.list({ search })).items.map(({ name }) => name);
  assert.deepEqual(
    [await names('SAVINGS'), await names('shop.local')],
    [['bank'], ['shop', 'visa']],
  );

  await browser.tool('browser_navigate', { url: site.origin });
  assert.deepEqual(await vault.fill({ item: 'shop' }), { filledFields: 2, origin: site.origin });
  const readBack = await browser.tool('browser_evaluate', { function: '() => password.value' });
  assert.ok(readBack.includes(PLACEHOLDER), readBack);
  await browser.tool('browser_snapshot');
  await browser.tool('browser_click', { target: 'button' });
  assert.deepEqual(await site.takeForm(), { user: 'octo', password: PASSWORD, comment: '' });

  await browser.tool('browser_wait_for', { text: 'Go' });
  const since = Math.floor(Date.now() / 1000);
  assert.equal((await vault.enter_code({ item: 'shop' })).filledFields, 1);
  await browser.tool('browser_click', { target: 'button' });
  const { code } = await site.takeForm('/code');
  const codes = execFileSync('oathtool', ['--totp', '-b', KEY, '-w2', `--now=@${since}`]);
  assert.ok(String(codes).split('\n').includes(code), code);

  assertNoLeak([...vault.heard, ...browser.heard]);
  const uses = home.audit().filter(({ client }) => client.includes('fillgate-mcp'));
  assert.deepEqual(
    uses.map(({ field, outcome }) => `${field} ${outcome}`),
    ['username filled', 'password filled', 'password sent', 'otp filled', 'otp sent'],
  );
  await browser.tool('browser_navigate', { url: 'about:blank' });
});

test("the tab is chosen by the item's origin, and asked for if several fit", async (t) => {
  const vault = await startVault(t);
  await assert.rejects(vault.fill({ item: 'shop' }), refusal('no_tab'));

  const copy = await open(t, 'copy');
  await assert.rejects(vault.fill({ item: 'shop' }), /origin_mismatch: .*another site/);
  assert.equal(home.audit().at(-1).outcome, 'origin_mismatch');
  const news = await open(t, 'news');
  await news.evaluate(`void (document.title = '"}\\u2028\\ud83d ' + 'x'.repeat(3000))`);
  await assert.rejects(vault.fill({ item: 'shop' }), ({ message }) => {
    const [first, ...tabs] = message.split('\n');
    assert.ok(first.startsWith(`fillgate: no_tab: no tab shows ${site.origin}`), first);
    assert.deepEqual(tabs.map((line) => JSON.parse(line).url).sort(), [copy.url, news.url].sort());
    return message.length < 1000;
  });
  await open(t, 'www.shop');
  await assert.rejects(vault.fill({ item: 'shop' }), /origin_mismatch: .*--add-origin/);
  await assert.rejects(vault.fill({ item: 'shoe' }), refusal('unknown_item'));

  const one = await open(t, 'shop');
  assert.equal((await vault.fill({ item: '', tab: null })).origin, site.origin);
  assert.equal((await submitted(one)).password, PASSWORD);

  const [two, three] = [await open(t, 'shop'), await open(t, 'shop')];
  await assert.rejects(vault.fill({ item: 'SHOP' }), ({ message }) => {
    const [first, ...tabs] = message.split('\n');
    const ids = [one, two, three].map((tab) => tab.targetId);
    assert.deepEqual(tabs.map((line) => JSON.parse(line).tab).sort(), ids.sort());
    return refusal('ambiguous_tab').test(first);
  });
  await vault.fill({ item: home.items()[0].handle, tab: two.targetId });
  assert.deepEqual([(await submitted(two)).password, await three.valueOf('#user')], [PASSWORD, '']);
  await vault.fill({ item: 'shop', tab: three.url });
  assert.equal((await submitted(three)).password, PASSWORD);

  await assert.rejects(vault.fill({ item: 'shop', tab: copy.url }), refusal('origin_mismatch'));
  await assert.rejects(vault.fill({ item: 'shop', tab: '7' }), refusal('no_tab'));
  assert.deepEqual(await submitted(copy), { user: '', password: '', comment: '' });
});

test("it has a client's rights: a card needs a person, whose late yes writes nothing", async (t) => {
  const vault = await startVault(t);
  const tab = await open(t, 'shop', '<form><input id=number name=number autocomplete=cc-number>');
  await assert.rejects(vault.fill({ item: 'visa' }), refusal('headless_card_refused'));

  const person = await personAt(t);
  const unattended = await startVault(t, { FILLGATE_ENDPOINT: `${proxy.http}?unattended` });
  await assert.rejects(unattended.fill({ item: 'visa' }), refusal('headless_card_refused'));

  const patience = new AbortController();
  const given = vault.fill({ item: 'visa' }, { signal: patience.signal });
  await person.shows(/\(fillgate-mcp\) wants to PAY/);
  await person.shows(ALLOW);
  assert.equal((await vault.list()).items.length, 3, 'other calls go on meanwhile');
  patience.abort();
  await assert.rejects(given);
  await proxy.says('stderr', refusal('abandoned'));
  person.type('y\r');
  await person.shows(/y\r\n/);
  assert.equal((await submitted(tab)).number, '');

  assert.equal((await vault.fill({ item: 'visa' })).filledFields, 1);
  assert.deepEqual([(await submitted(tab)).number, person.prompts()], [CARD_NUMBER, 1]);
  assertNoLeak(vault.heard, CARD_NUMBER);
});

test('when the host closes stdin, each call that waits is given up, with its question', async (t) => {
  const tab = await open(t, 'shop', '<form><input id=number name=number autocomplete=cc-number>');
  const own = new Home([card(site.origin)]);
  own.configure('[cards]\nallow_headless_browser = true');
  const ownProxy = await own.serve({ upstream: chromium.endpoint });
  t.after(() => ownProxy.stop());
  const person = await Calls.enter(own);
  let prompts;
  const live = createInterface({ input: await person.open('/api/live') });
  live.on('line', (line) => ({ prompts } = JSON.parse(line))).on('error', () => {});
  await until(() => prompts);

  const server = own.spawn(['mcp']);
  const send = (message) =>
    server.process.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  const clientInfo = { name: 'fillgate-tests', version: '1' };
  const hello = { protocolVersion: '2025-06-18', capabilities: {}, clientInfo };
  send({ id: 1, method: 'initialize', params: hello });
  send({ method: 'notifications/initialized' });
  const fill = { name: 'browser_vault_fill', arguments: { item: 'visa', tab: tab.targetId } };
  send({ id: 2, method: 'tools/call', params: fill });
  const { id } = await until(() => prompts[0]);
  send({ id: 3, method: 'tools/call', params: { name: 'browser_vault_list' } });
  server.process.stdin.end();

  const { status, stdout } = await server.ended;
  const replies = stdout.trim().split('\n').map(JSON.parse);
  const textOf = (call) => replies.find((reply) => reply.id === call)?.result.content[0].text ?? '';
  assert.match(textOf(2), refusal('abandoned'));
  assert.match(textOf(3), /"visa"/, 'a list is still answered');
  assert.equal(status, 0);
  await until(() => prompts.length === 0);
  await assert.rejects(person.call('answer', { id, answer: { kind: 'yes' } }), /withdrawn/);
  assert.equal((await submitted(tab)).number, '');
});

test('a yes for the session lasts from one call to the next', async (t) => {
  const [vault, person, tab] = await Promise.all([startVault(t), personAt(t), open(t, 'bank')]);
  await answering(person, 's', vault.fill({ item: 'bank' }));
  await tab.goto(tab.url);
  await vault.fill({ item: 'bank' });
  assert.deepEqual([(await submitted(tab)).password, person.prompts()], [PASSWORD, 1]);
});

test('a model commits the sign-up that another client has sent', async (t) => {
  const [vault, tab] = await Promise.all([startVault(t), open(t, 'club', signUpForm())]);
  t.after(() => home.run(['vault', 'rm', 'club.localhost']));
  await assert.rejects(vault.commit(), refusal('nothing_to_commit'));
  await fillBoth(tab, SIGN_UP);
  const { password } = await submitted(tab);
  assert.equal((await vault.list({ search: 'club' })).items[0].pending.sent, true);
  await assert.rejects(vault.commit({ username: PLACEHOLDER }), refusal('bad_arguments'));
  assert.equal((await vault.commit({ username: 'new@example.com' })).username, 'new@example.com');
  assert.equal(storedPasswords(home, 'club.localhost').inUse, password);
});

test('a person saves a login and unlocks a manager, out of the sight of the model', async (t) => {
  const vault = await startVault(t);
  const [, fresh] = [await open(t, 'shop'), await open(t, 'fresh')];
  await assert.rejects(vault.unlock({ source: 'bw' }), refusal('unavailable_in_this_session'));
  assert.deepEqual((await vault.list()).unlisted, [
    { source: 'bw', reason: 'Bitwarden is locked' },
  ]);

  const [person, password] = [await personAt(t), 'Fr3shPa55wordK9xq'];
  await Promise.all([vault.unlock({ source: 'bw' }), person.answer(/Master/, MASTER_PASSWORD)]);
  await Promise.all([
    vault.save_login(),
    person.answer(/Username/, 'newcomer').then(() => person.answer(/Password/, password)),
  ]);
  assert.deepEqual(await submitted(fresh), { user: 'newcomer', password, comment: '' });
  const saved = home.items().find(({ username }) => username === 'newcomer');
  assert.deepEqual(saved.origins, [site.originOf('fresh')]);

  const work = await open(t, 'work');
  await vault.fill({ item: 'bw:work' });
  assert.equal((await submitted(work)).password, PASSWORD);
  for (const secret of [password, PASSWORD, MASTER_PASSWORD]) assertNoLeak(vault.heard, secret);
});

test('the endpoint alone is enough, in each of its forms', async (t) => {
  const { authority, key, cert } = certificate();
  const tls = createServer({ key, cert }, (outer) => {
    const inner = connect(proxy.port, '127.0.0.1');
    for (const side of [inner, outer]) side.on('error', () => {});
    outer.pipe(inner).pipe(outer);
  });
  await once(tls.listen(0, '127.0.0.1'), 'listening');
  t.after(() => void tls.close());
  const secure = `://127.0.0.1:${tls.address().port}/${proxy.token}`;
  const elsewhere = new Home().folder;
  const start = (env, args) => startVault(t, { FILLGATE_HOME: elsewhere, ...env }, args);

  const tab = await open(t, 'shop');
  for (const [env, args] of [
    [{}, ['--endpoint', proxy.endpoint]],
    [{ FILLGATE_ENDPOINT: proxy.http, CDP_URL: chromium.endpoint }],
    [{ FILLGATE_ENDPOINT: `http://localhost:${proxy.port}/json/version?token=${proxy.token}` }],
    [{ FILLGATE_ENDPOINT: '', CDP_URL: proxy.endpoint }],
    [{ FILLGATE_ENDPOINT: `wss${secure}/devtools/browser`, SSL_CERT_FILE: authority }],
    [{ FILLGATE_ENDPOINT: `https${secure}/`, SSL_CERT_FILE: authority }],
  ]) {
    await tab.evaluate('document.forms[0].reset()');
    await (await start(env, args)).fill({ item: 'shop' });
    assert.equal((await submitted(tab)).password, PASSWORD);
  }
  const profiled = await start({ CDP_URL: proxy.endpoint }, ['--profile', 'work']);
  await assert.rejects(profiled.list(), /no proxy was found/);
  assert.equal(existsSync(elsewhere), false);

  const gone = await Site.start();
  gone.stop();
  for (const [endpoint, cause] of [
    [`https${secure}`, /certificate/],
    [`${proxy.http}x`, /the token is missing or wrong/],
    [`ws://127.0.0.1:${gone.port}/${proxy.token}`, /refused/],
    [chromium.endpoint, /not fillgate's/],
  ]) {
    const vault = await start({ FILLGATE_ENDPOINT: endpoint, RUST_LOG: 'trace' });
    await assert.rejects(vault.fill({ item: 'shop' }), refusal('proxy_unavailable'));
    assert.match(vault.heard.join(), cause);
    assert.ok(!vault.heard.join().includes(proxy.token));
  }
});

test('bad input is named, and never quoted', async (t) => {
  const vault = await startVault(t);
  for (const [call, cause] of [
    [() => vault.save_login({ password: PASSWORD }), /takes only `tab`/],
    [() => vault.fill({ item: [PASSWORD] }), /must be a string/],
    [() => vault.fill({ item: 'x'.repeat(513) }), /must be a name or a handle/],
    [() => vault.unlock(), /must be op or bw/],
    [() => vault.unlock({ source: PASSWORD }), /must be op or bw/],
  ]) {
    await assert.rejects(call, new RegExp(`bad_arguments: .*${cause.source}`));
  }
  await assert.rejects(vault.tool('browser_vault_read'), /no such tool/);
  assertNoLeak(vault.heard);

  const misused = home.run(['mcp'], { env: { FILLGATE_ENDPOINT: `ftp://host/${proxy.token}` } });
  assert.deepEqual([misused.status, misused.stderr.includes(proxy.token)], [2, false]);
  assert.match(misused.stderr, /FILLGATE_ENDPOINT must be a URL/);
  assert.match(home.run(['mcp', '--profile', 'a/b']).stderr, /a profile's name is/);
  assert.equal(home.must(['mcp'], { input: '' }), '');
});

test('a hand-over returns when the tab is given back, and outlives a call that the host gives up', async (t) => {
  const [vault, tab] = [await startVault(t), await open(t, 'captcha')];
  await assert.rejects(vault.hand_over({ reason: ' ' }), /bad_arguments: `reason` must be/);
  const person = await Person.at(home);
  t.after(() => person.leave());
  const [input, timeout] = [{ reason: 'Solve it.', tab: tab.url }, new AbortController()];
  const first = assert.rejects(vault.hand_over(input, { signal: timeout.signal }));
  const held = await person.accept();
  timeout.abort();
  await first;
  await until(() => proxy.stderr.includes('abandoned: the client stopped waiting for the person'));

  // The server lists the tabs first, so nothing shows when this call has begun to wait.
  const second = vault.hand_over(input);
  let result;
  second.then((it) => (result = it));
  await held.giveBack();
  await until(async () => {
    const isAsked = person.state.prompts.some(({ question }) => question.kind === 'hand_over');
    if (isAsked) await (await person.accept()).giveBack();
    return result;
  });
  assert.deepEqual(result, { origin: site.originOf('captcha') });
});
