// Who gets into the console: the person who runs `fillgate console`, and no agent.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { connectPlaywright } from '../support/clients.js';
import { Calls, linkFor, openConsole, ticketOf } from '../support/console.js';
import { Home } from '../support/fillgate.js';
import { Relay } from '../support/relay.js';
import { scratch } from '../support/scratch.js';
import { PASSWORD, assertNoLeak, card, login, refusal } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { until } from '../support/wait.js';

const CALLS = `live answer items/list items/add items/edit items/add-origin items/remove
  managers/switch managers/refresh managers/unlock activity/list activity/uses
  recordings/list recordings/show recordings/frame recordings/remove enter`.split(/\s+/);

let site, chromium, browser, home, proxy, person;
before(async () => {
  site = await Site.start();
  home = new Home([login(site.origin), card(site.origin)]);
  home.configure('[cards]\nallow_headless_browser = true');
  [chromium, proxy] = await Promise.all([
    startChromium(),
    home.serve({ env: { RUST_LOG: 'trace' } }),
  ]);
  [browser, person] = await Promise.all([connectPlaywright(chromium.endpoint), Calls.enter(home)]);
});
after(() => Promise.all([site.stop(), chromium.stop(), proxy.stop()]));

/** Runs `fillgate console` with a stand-in for the desktop's opener, and gives what that was given. */
async function opened() {
  const folder = scratch();
  const script = `#!/bin/sh\necho "$@" > '${folder}/new'; mv '${folder}/new' '${folder}/arguments'\n`;
  writeFileSync(join(folder, 'xdg-open'), script, { mode: 0o755 });
  const command = home.spawn(['console'], { PATH: `${folder}:${process.env.PATH}` });
  await until(() => existsSync(join(folder, 'arguments')));
  const [link] = await command.says('stdout', /^\S+(?=\n)/);
  return { command, link, file: readFileSync(join(folder, 'arguments'), 'utf8').trim() };
}

describe('fillgate console', () => {
  test('opens an owner-only file that leads to a link, which works once', async () => {
    const { command, link, file } = await opened();
    assert.ok(!file.includes(ticketOf(link)));
    assert.equal(statSync(file).mode & 0o777, 0o600);
    const page = await (await browser.newContext()).newPage();
    await page.goto(`file://${file}`);
    await page.getByText('Attending').waitFor();
    assert.equal((await command.ended).status, 0);
    assert.deepEqual(
      [page.url(), existsSync(file), await page.context().cookies()],
      [`${person.origin}/`, false, []],
    );

    const second = await page.context().newPage();
    await second.goto(person.origin);
    await second.getByText('The console is locked').waitFor();
    await second.goto(link);
    await second.getByText('This link no longer works').waitFor();
    await page.context().close();
  });

  test('says when no proxy runs, waits for one, and chooses among several', async (t) => {
    const other = new Home();
    assert.match(other.run(['console']).stderr, /no proxy is running/);
    const waiting = other.spawn(['console', '--print', '--wait']);
    const first = await other.serve({ upstream: chromium.endpoint });
    const portOf = (link) => new URL(link).port;
    const awaited = portOf((await waiting.ended).stdout);
    const second = await other.serve({ upstream: chromium.endpoint });
    t.after(() => Promise.all([first.stop(), second.stop()]));
    assert.equal(portOf(linkFor(other, '--proxy', `${first.port}`)), awaited);
    const { stdout, stderr } = other.run(['console', '--print']);
    assert.notEqual(portOf(stdout), awaited);
    assert.match(stderr, new RegExp(`:${second.port}\\. --proxy picks another: ${first.port}`));
  });

  test('on a read-only state folder it shows the items, and changes none', async (t) => {
    const other = new Home([login(site.origin)]);
    other.env = { ...other.env, FILLGATE_READ_ONLY: 'true', FILLGATE_RUNTIME_DIR: scratch() };
    const running = await other.serve({ upstream: chromium.endpoint });
    t.after(() => running.stop());
    const calls = await Calls.enter(other);
    const [{ handle }] = (await calls.call('items/list')).items;
    await assert.rejects(calls.call('items/remove', { handle }), /409.*read-only/);
  });

  test('a console that is off, or whose port is taken, does not stop the proxy', async () => {
    for (const setting of ['enabled = false', `port = ${site.port}`]) {
      const other = new Home();
      other.configure(`[console]\n${setting}`);
      const running = await other.serve({ upstream: chromium.endpoint });
      const client = await Cdp.connect(running.endpoint);
      assert.match((await client.send('Browser.getVersion')).product, /Chrome/);
      assert.match(other.run(['console']).stderr, /has no console/);
      await running.stop();
    }
  });
});

describe('an agent', () => {
  test("can't reach the console or approve its own card", async () => {
    const page = await openConsole(browser, home);
    const agent = await Cdp.connect(proxy.endpoint);
    await agent.send('Target.setDiscoverTargets', { discover: true });
    const paying = await agent.newTab(site.page('<input id=number autocomplete=cc-number>'));
    const fill = paying.enter('#number', '{{vault:visa.number}}');
    const declined = assert.rejects(fill, refusal('declined'));
    const live = await person.open('/api/live');
    const { id } = await until(
      () => JSON.parse(live.read()?.toString().split('\n').at(-2) ?? '{}').prompts?.[0],
    );
    live.destroy();
    const yes = JSON.stringify({ id, answer: { kind: 'yes' } });

    const tab = await agent.newTab(site.origin);
    const { port } = new URL(person.origin);
    const reaches = (url) => `fetch('${url}', { mode: 'no-cors' }).then(() => true, () => false)`;
    assert.equal(await tab.evaluate(reaches(site.originOf('other'))), true);
    for (const host of ['127.0.0.1', 'localhost', 'any.localhost']) {
      const url = `http://${host}:${port}/`;
      await assert.rejects(tab.send('Page.navigate', { url }), /closed_port/);
      await assert.rejects(agent.send('Target.createTarget', { url }), /closed_port/);
      assert.equal(await tab.evaluate(reaches(`${url}favicon.svg`)), false);
    }

    // Outside the browser, with the one credential that it has, and told the prompt's id.
    for (const key of [proxy.token, '']) {
      const { status } = await new Calls(person.origin, key).send('/api/answer', { body: yes });
      assert.equal(status, 401);
    }
    assert.equal(await paying.valueOf('#number'), '');
    await page.getByRole('button', { name: 'Decline' }).click();
    await declined;

    const { key } = JSON.parse(await page.evaluate('sessionStorage.pass'));
    for (const secret of [key, person.key]) assertNoLeak([...agent.frames, proxy.stderr], secret);
    await page.close();
  });

  test('gets nothing from a link that is opened in its browser by mistake', async () => {
    const { command, link, file } = await opened();
    const agent = await Cdp.connect(proxy.endpoint);
    const tab = await agent.newTab(site.origin);
    await assert.rejects(tab.send('Page.navigate', { url: `file://${file}` }), refusal('blocked'));

    // The page follows the link, as a click in the terminal would make it.
    await tab.goto(site.page(`<meta http-equiv=refresh content="0;url=${link}">`)).catch(() => {});
    await until(() => agent.frames.some((frame) => frame.includes(ticketOf(link))));
    await assert.rejects(new Calls(link).call('enter'), /401/);
    const { status, stderr } = await command.ended;
    assert.equal(status, 1);
    assert.match(stderr, /opened in the browser that agents drive/);
  });

  test('gets nothing from a console that was opened in its browser while the link was lost', async (t) => {
    const [other, relay] = [new Home(), await Relay.start(chromium.port)];
    const running = await other.serve({ upstream: relay.before(chromium.http) });
    t.after(() => running.stop().then(() => relay.stop()));
    const first = await Cdp.connect(running.endpoint);
    relay.cut();
    await first.closed;
    const page = await openConsole(browser, other);
    const calls = new Calls(page.url(), JSON.parse(await page.evaluate('sessionStorage.pass')).key);
    await calls.call('items/list');
    await Cdp.connect(running.endpoint);
    await assert.rejects(calls.call('items/list'), /401/);
    await page.locator('#closed:visible').waitFor();
    await page.close();
  });
});

describe('a request', () => {
  const statusOf = async (headers, path = '/api/items/list', more = {}) =>
    (await person.send(path, { headers, ...more })).status;

  test('needs a key for each call, and a ticket is none', async () => {
    for (const name of CALLS) {
      assert.equal(await statusOf({ authorization: null }, `/api/${name}`), 401, name);
    }
    await assert.rejects(new Calls(linkFor(home)).call('items/list'), /401/);
    await assert.rejects(person.call('enter'), /401/);
  });

  test('needs the own Host and Origin, and JSON by POST', async () => {
    const { port } = new URL(person.origin);
    assert.equal(await statusOf({}), 200);
    for (const host of [`rebound.test:${port}`, '127.0.0.1:1', '127.0.0.1']) {
      assert.equal(await statusOf({ host, origin: `http://${host}` }), 403, host);
      assert.equal(await statusOf({ host }, '/', { method: 'GET' }), 403, host);
    }
    for (const origin of [null, 'null', site.origin, `http://127.0.0.1:${site.port}`]) {
      assert.equal(await statusOf({ origin }), 403, origin);
    }
    for (const type of [null, 'text/plain', 'application/x-www-form-urlencoded']) {
      assert.equal(await statusOf({ 'content-type': type }), 415, type);
    }
    assert.equal(await statusOf({}, '/api/items/list', { method: 'GET' }), 405);
  });

  test('that is bad gets an error with no path and none of its own text', async () => {
    const add = (body) => person.send('/api/items/add', { body });
    const big = await add(JSON.stringify({ note: 'x'.repeat(256 << 10) }));
    assert.deepEqual([big.status, big.text], [413, '{"error":"a body is at most 256 KiB"}']);
    const bad = [
      await add(`{"password":${PASSWORD}`),
      await add(JSON.stringify({ name: 'x', origins: ['x.test'], totp: PASSWORD })),
      await person.send('/api/answer', { body: JSON.stringify({ id: PASSWORD }) }),
      await person.send('/api/recordings/remove', { body: '{"id":"../audit"}' }),
    ];
    assert.deepEqual(new Set(bad.map(({ status }) => status)), new Set([400]));
    assertNoLeak([...bad.map(({ text }) => text), proxy.stderr]);

    renameSync(home.path('vault.enc'), home.path('kept'));
    writeFileSync(home.path('vault.enc'), 'damaged', { mode: 0o600 });
    const { status, text } = await person.send('/api/items/list');
    renameSync(home.path('kept'), home.path('vault.enc'));
    assert.equal(status, 500);
    assert.match(JSON.parse(text).error, /^the vault can't be used: vault\.enc [^/]+$/);
  });

  test('for a sixth open page is refused', async () => {
    const streams = [];
    for (let count = 0; count < 6; count += 1) streams.push(await person.open('/api/live'));
    streams.forEach((stream) => stream.destroy());
    assert.deepEqual(
      streams.map((stream) => stream.statusCode),
      [200, 200, 200, 200, 200, 429],
    );
  });
});

describe('the page', () => {
  test("can't be framed, and takes no markup, script or file from elsewhere", async () => {
    const page = await openConsole(browser, home);
    await assert.rejects(page.evaluate('document.body.innerHTML = "<b>"'), /TrustedHTML/);
    await assert.rejects(page.evaluate(`fetch('${site.origin}/out', { mode: 'no-cors' })`));
    assert.ok(!site.requests.some(({ path }) => path === '/out'));

    const failed = page.waitForEvent('requestfailed', (it) => it.url() === `${person.origin}/`);
    await page.goto(site.page(`<iframe src=${person.origin}/></iframe>`));
    assert.equal((await failed).failure().errorText, 'net::ERR_BLOCKED_BY_RESPONSE');
    await page.close();
  });

  test("shows no question from a program that takes the stopped proxy's port", async (t) => {
    const page = await openConsole(browser, home);
    const live = await person.open('/api/live');
    const state = JSON.parse((await once(live, 'data')).toString().split('\n')[0]);
    live.destroy();
    await proxy.stop();
    const retry = page.getByRole('button', { name: 'Try again' });
    await retry.waitFor();

    const question = { kind: 'unlock', source: 'bw' };
    state.prompts = [{ id: 1, question, frames: [], client: 'x', expires: state.now }];
    const successor = createServer((_, response) => response.write(`${JSON.stringify(state)}\n`));
    await once(successor.listen(new URL(person.origin).port, '127.0.0.1'), 'listening');
    t.after(() => successor.close().closeAllConnections());
    await retry.click();
    await retry.waitFor({ state: 'detached' });
    assert.equal(await page.locator('.prompt').count(), 0);
  });
});
