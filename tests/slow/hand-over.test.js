// Hand-overs that wait for a timer, a window, a recording or a restart.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, readdirSync, rmSync } from 'node:fs';
import { after, before, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { connectPlaywright } from '../support/clients.js';
import { Home } from '../support/fillgate.js';
import { Person, ready } from '../support/hand-over.js';
import { lock } from '../support/locks.js';
import { attend, startDisplay } from '../support/person.js';
import { refusal } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { until } from '../support/wait.js';

const TYPED = 'vq7xk2mvw9lpt4hr';
const REASON = { reason: 'Please sign in.' };
const BOX = `<title>Private</title><input id=box type=password
  onkeyup="fetch('/has/' + value.length)">`;

let site;
before(async () => (site = await Site.start()));
after(() => site.stop());

async function start(t, config, options) {
  const home = new Home();
  home.configure(config);
  const proxy = await home.serve(options);
  t.after(() => proxy.stop());
  const agent = await Cdp.connect(proxy.endpoint);
  site.requests.length = 0;
  const tab = await agent.newTab(site.page(BOX + ready('box')));
  await site.take('/ready/box');
  return { home, proxy, agent, tab };
}

async function arrive(t, home) {
  const person = await Person.at(home);
  t.after(() => person.leave());
  return person;
}

test("an agent's action waits, then hears why, and is not carried out later", async (t) => {
  const { home, proxy, tab } = await start(t, '');
  const browser = await connectPlaywright(proxy.endpoint);
  const page = browser
    .contexts()[0]
    .pages()
    .find((it) => it.url().startsWith(site.origin));
  await page.evaluate('1');
  const held = await (await arrive(t, home)).take(tab.targetId);
  const taken = /fillgate: page_unavailable: a person has this tab/;
  await Promise.all([
    assert.rejects(page.goto(`${site.origin}/stale`, { timeout: 0 }), taken),
    assert.rejects(page.evaluate(`fetch('/stale')`), taken),
  ]);
  await held.giveBack();
  assert.equal(await page.title(), 'Private');
  assert.ok(!site.requests.some(({ path }) => path === '/stale'));
});

test('a question and a turn both lapse, and with nobody there the call fails at once', async (t) => {
  const { home, tab } = await start(t, 'approval_timeout = "1s"\nhand_over_timeout = "1s"');
  await assert.rejects(tab.send('Vault.handOver', REASON), refusal('prompt_unavailable'));
  const person = await arrive(t, home);
  await assert.rejects(tab.send('Vault.handOver', REASON), /approval_timeout: nobody took the tab/);
  // A page that moves the focus by itself is not being used.
  await tab.evaluate('setInterval(() => (box.blur(), box.focus()), 50)');
  await person.calls.call('tabs/take', { tab: tab.targetId });
  await until(() => home.audit().some(({ outcome }) => outcome === 'lapsed'));
  assert.equal(await tab.evaluate('document.title'), 'Private');
});

test("a refused fill erases nothing of the person's", async (t) => {
  const { home, tab } = await start(t, '');
  const person = await arrive(t, home);
  const press = (text) => tab.send('Input.dispatchKeyEvent', { type: 'char', text });
  // A brace that waits for too long is typed, and would be erased after a refusal.
  await press('{');
  await until(async () => (await tab.spell('#box')) === '{');
  for (const key of '{vault:password}') await press(key);
  const refused = assert.rejects(press('}'), refusal('save_declined'));
  await person.question('save_login');
  const held = await person.take(tab.targetId);
  await held.type('ab');
  await person.answer('save_login', 'no');
  await refused;
  await held.giveBack();
  assert.match(await tab.spell('#box'), /ab$/);
});

test("a recording has a gap for the person's turn", async (t) => {
  const { home, tab } = await start(t, 'record_sessions = true');
  const frames = () => {
    const folder = home.path('recordings');
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    const index = readdirSync(folder).find((name) => name.endsWith(`${tab.targetId}.jsonl`));
    const lines = index ? readFileSync(`${folder}/${index}`, 'utf8').split('\n').slice(1, -1) : [];
    return lines.map((line) => JSON.parse(line));
  };
  await until(() => frames().at(-1)?.picture);
  const held = await (await arrive(t, home)).take(tab.targetId);
  await held.type(TYPED);
  await until(() => frames().at(-1).picture === null);
  const count = frames().length;
  assert.equal(frames().at(-1).title, '');
  await held.type('\b');
  const before = held.view.frame.data;
  await held.sees(({ frame }) => frame.data !== before);
  assert.equal(frames().length, count);
  await held.giveBack();
  await until(() => frames().at(-1).picture);
});

test('with an upstream browser, what was typed stays masked after a restart', async (t) => {
  const chromium = await startChromium();
  t.after(chromium.stop);
  const { home, proxy, tab } = await start(t, '', { upstream: chromium.endpoint });
  const held = await (await arrive(t, home)).take(tab.targetId);
  await held.type(TYPED);
  await site.take(`/has/${TYPED.length}`);
  // The proxy stops while the person is still in the box.
  await proxy.stop();

  const direct = await (await Cdp.connect(chromium.endpoint)).attach(tab.targetId);
  assert.equal(await direct.valueOf('#box'), TYPED);
  const next = await home.serve({ upstream: chromium.endpoint });
  t.after(() => next.stop());
  const again = await (await Cdp.connect(next.endpoint)).attach(tab.targetId);
  assert.equal(await again.valueOf('#box'), '{{vault:password}}');
});

test("the tab is closed if what was typed can't be masked", async (t) => {
  const chromium = await startChromium();
  t.after(chromium.stop);
  const { home, agent, tab } = await start(t, '', { upstream: chromium.endpoint });
  const held = await (await arrive(t, home)).take(tab.targetId);
  rmSync(home.path('armed.enc'), { force: true });
  mkdirSync(home.path('armed.enc'));
  await held.type(TYPED);
  await held.giveBack();
  await assert.rejects(tab.valueOf('#box'));
  const { targetInfos } = await agent.send('Target.getTargets');
  assert.ok(targetInfos.every(({ targetId }) => targetId !== tab.targetId));
});

test("a proxy that stops closes the tab if the vault's lock keeps its mask unsaved", async (t) => {
  const chromium = await startChromium();
  t.after(chromium.stop);
  const { home, proxy, tab } = await start(t, '', { upstream: chromium.endpoint });
  const held = await (await arrive(t, home)).take(tab.targetId);
  await lock(t, home.path(''));
  await held.type(TYPED);
  await site.take(`/has/${TYPED.length}`);
  await proxy.stop();

  const direct = await Cdp.connect(chromium.endpoint);
  await until(async () => {
    const { targetInfos } = await direct.send('Target.getTargets');
    return targetInfos.every(({ targetId }) => targetId !== tab.targetId);
  });
});

test("from the terminal, a person types in the browser's own window", async (t) => {
  const display = await startDisplay();
  t.after(display.stop);
  const { home, agent, tab } = await start(t, '', { headed: true, env: display.env });
  await agent.newTab(site.page('<p>In front'));
  const terminal = await attend(home);
  t.after(terminal.leave);
  await until(async () => (await tab.evaluate('document.visibilityState')) === 'hidden');
  const asked = tab.send('Vault.handOver', { reason: 'Sign in.\x1b[2J' });
  await terminal.shows(/it says: Sign in\.\\u\{1b\}\[2J/);
  await terminal.answer(/Take it\? \[[^\]]*\] /, 'f');
  await terminal.shows(/Is it done\?/);
  await site.take('/ready/box');

  // With no window manager, keys go to the window under the pointer.
  const env = { ...process.env, ...display.env };
  const xdotool = (...args) => execFileSync('xdotool', args, { env });
  xdotool('mousemove', '300', '300');
  await until(() => {
    xdotool('key', 'BackSpace');
    return site.requests.some(({ path }) => path === '/has/0');
  });
  xdotool('type', TYPED);
  await site.take(`/has/${TYPED.length}`);
  terminal.type('y\r');
  assert.deepEqual(await asked, { origin: site.origin });
  assert.equal(await tab.spell('#box'), TYPED);
  assert.equal(await tab.valueOf('#box'), '{{vault:password}}');
  await terminal.answer(/Save it\? \[y\/n\] /, 'y');
  await until(() => home.items().length === 1);
});

test('from the terminal, a headless browser needs the console', async (t) => {
  const { home, tab } = await start(t, '');
  const terminal = await attend(home);
  t.after(terminal.leave);
  const asked = assert.rejects(tab.send('Vault.handOver', REASON), refusal('declined'));
  await terminal.shows(/fillgate console/);
  await terminal.answer(/\[n declines\] /, 'n');
  await asked;
});
