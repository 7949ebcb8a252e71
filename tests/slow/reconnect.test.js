// An upstream link that is idle, lost or silent.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { after, before, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { Child } from '../support/child.js';
import { startChromium } from '../support/chromium.js';
import { FakeBrowser } from '../support/fake-browser.js';
import { decrypt, encrypt } from '../support/fernet.js';
import { Home } from '../support/fillgate.js';
import { API_KEY } from '../support/keys.js';
import { Relay } from '../support/relay.js';
import { PASSWORD, PLACEHOLDER, login, refusal } from '../support/secrets.js';
import { startSecureSite, startTunnel } from '../support/secure-site.js';
import { SIGN_IN_FORM, Site } from '../support/site.js';
import { sleep, until } from '../support/wait.js';

const GUESSABLE = 'Summer2024!';
const GONE = { code: 1011, reason: 'fillgate: the browser has gone' };
let site, chromium;
before(async () => ([site, chromium] = await Promise.all([Site.start(), startChromium()])));
after(() => Promise.all([site.stop(), chromium.stop()]));

async function serve(t, config = '', relayOptions = {}) {
  const home = new Home([login(site.origin, { password: GUESSABLE, sealed: false })]);
  home.configure(config);
  const relay = await Relay.start(chromium.port, relayOptions);
  const proxy = await home.serve({ upstream: relay.before(chromium.http) });
  t.after(() => proxy.stop().then(() => relay.stop()));
  return { home, relay, proxy };
}

const connectAgain = (proxy) => until(() => Cdp.connect(proxy.endpoint).catch(() => {}));

test('after a lost link, new clients find the masks, the distrust and the guard as they were', async (t) => {
  const { home, relay, proxy } = await serve(t);
  const first = await Cdp.connect(proxy.endpoint);
  const [filled, authored] = [await first.newTab(site.origin), await first.newTab(site.origin)];
  await filled.enter('#password', PLACEHOLDER);
  await authored.send('Page.setDocumentContent', {
    frameId: authored.targetId,
    html: SIGN_IN_FORM,
  });

  relay.isDown = true;
  relay.cut();
  assert.deepEqual(await first.closed, GONE);
  await assert.rejects(Cdp.connect(proxy.endpoint), /502/);
  await proxy.says('stderr', /can't connect to the upstream/);
  relay.isDown = false;

  const second = await connectAgain(proxy);
  const forged = await second.attach(authored.targetId);
  await assert.rejects(forged.enter('#password', PLACEHOLDER), refusal('untrusted_document'));
  const fresh = await second.newTab(site.origin);
  await fresh.evaluate(`fetch('${proxy.http}/json').catch(() => {})`);
  assert.ok(home.audit().some((row) => row.client === 'browser' && row.outcome === 'blocked'));
  home.must(['vault', 'rm', 'shop']);
  assert.equal(await (await second.attach(filled.targetId)).valueOf('#password'), PLACEHOLDER);
});

test('clients who come together share one new link, and a new browser gets its own record', async (t) => {
  const { home, relay, proxy } = await serve(t);
  const first = await Cdp.connect(proxy.endpoint);
  await (await first.newTab(site.origin)).enter('#password', PLACEHOLDER);
  const another = await startChromium();
  t.after(another.stop);
  Object.assign(relay, { target: another.port, accepted: 0 }).cut();
  await first.closed;

  const clients = await Promise.all(Array.from({ length: 10 }, () => Cdp.connect(proxy.endpoint)));
  assert.equal(relay.accepted, 2, 'discovery and the link');
  const tab = await clients[0].newTab(site.origin);
  await tab.enter('#password', PLACEHOLDER);
  await proxy.stop('SIGKILL');

  const again = await home.serve({ upstream: relay.before(another.http) });
  t.after(() => again.stop());
  const filled = await (await Cdp.connect(again.endpoint)).attach(tab.targetId);
  assert.equal(await filled.valueOf('#password'), PLACEHOLDER);
});

test('a new browser starts afresh, and the one before is known when it comes back', async (t) => {
  const { relay, proxy } = await serve(t);
  const another = await startChromium();
  t.after(another.stop);
  let client = await Cdp.connect(proxy.endpoint);
  const tab = await client.newTab(site.origin);
  await tab.enter('#password', PLACEHOLDER);
  await tab.send('Page.setDocumentContent', { frameId: tab.targetId, html: SIGN_IN_FORM });

  async function traceIn({ port }) {
    Object.assign(relay, { target: port }).cut();
    await client.closed;
    client = await connectAgain(proxy);
    await client.send('Tracing.start', { transferMode: 'ReturnAsStream', streamFormat: 'proto' });
  }
  await traceIn(another);
  await assert.rejects(traceIn(chromium), refusal('unscrubbable'));
  const forged = await client.attach(tab.targetId);
  await assert.rejects(forged.enter('#password', PLACEHOLDER), refusal('untrusted_document'));
});

test('a restart remembers what a proxy could read, and no exception of a client that has gone', async (t) => {
  const [genuine, impostor] = await Promise.all([startSecureSite(), startSecureSite('impostor')]);
  const tunnel = await startTunnel([genuine]);
  const browser = await startChromium([`--ignore-certificate-errors-spki-list=${genuine.pin}`]);
  t.after(() => Promise.all([genuine, impostor, tunnel, browser].map((part) => part.stop())));
  const origins = [site, genuine, impostor].map(({ origin }) => origin);
  const home = new Home([login(site.origin, { origins, sealed: true })]);
  const first = await home.serve({ upstream: browser.endpoint });
  t.after(() => first.stop());
  let client = await Cdp.connect(first.endpoint);
  const create = (params) => client.send('Target.createBrowserContext', params);
  const opened = await create(tunnel.context);
  await client.send('Security.setIgnoreCertificateErrors', { ignore: true });
  const framing = await client.newTab(site.page(`<iframe src="${impostor.origin}"></iframe>`));
  await client.close();
  client = await Cdp.connect(first.endpoint);
  const honest = await create(tunnel.context);
  const viaSite = await create({ ...tunnel.context, proxyServer: `127.0.0.1:${site.port}` });
  await first.stop('SIGKILL');

  const second = await home.serve({ upstream: browser.endpoint });
  t.after(() => second.stop());
  client = await Cdp.connect(second.endpoint);
  const signIn = async (server, context) => {
    const tab = await client.newTab(server.origin, context);
    await tab.enter('#password', PLACEHOLDER);
    await tab.evaluate('document.forms[0].submit()');
    return (await server.takeForm()).password;
  };
  await assert.rejects(signIn(site, viaSite), refusal('untrusted_document'));
  await assert.rejects(signIn(genuine, opened), refusal('untrusted_document'));
  const framed = await client.attach(framing.targetId);
  await assert.rejects(framed.send('Vault.fill', { item: 'shop' }), /has shown a certificate/);
  assert.equal(await signIn(genuine, honest), PASSWORD);
  assert.equal(await signIn(genuine), PASSWORD);
  assert.equal(await signIn(site), PASSWORD);
});

test('format version 2 of armed.enc opens whole', async (t) => {
  const home = Home.fromFixture('armed-v2');
  const read = (name) => readFileSync(home.path(name), 'utf8');
  const stored = () => JSON.parse(decrypt(read('vault.key'), read('armed.enc'))).browsers[0];
  const before = stored();
  const browser = await FakeBrowser.start({ context: before.run.id });
  const proxy = await home.serve({ upstream: browser.endpoint });
  t.after(() => proxy.stop().then(() => browser.stop()));
  const tab = await (await Cdp.connect(proxy.endpoint)).attach('ANY');
  assert.equal(await tab.evaluate(JSON.stringify(GUESSABLE)), PLACEHOLDER);
  assert.notDeepEqual(stored().seen, before.seen);
  assert.deepEqual(stored().taps, before.taps);
});

test('format version 3 of armed.enc opens with the labels of what a site was sent', async (t) => {
  const home = Home.fromFixture('armed-v3');
  const read = (name) => readFileSync(home.path(name), 'utf8');
  const stored = () => JSON.parse(decrypt(read('vault.key'), read('armed.enc'))).browsers[0];
  const before = stored();
  assert.ok(before.releases.secrets.some(({ labels }) => labels.includes('pin')));
  const browser = await FakeBrowser.start({ context: before.run.id });
  const proxy = await home.serve({ upstream: browser.endpoint });
  t.after(() => proxy.stop().then(() => browser.stop()));
  const tab = await (await Cdp.connect(proxy.endpoint)).attach('ANY');
  assert.equal(await tab.evaluate(JSON.stringify(API_KEY)), '{{vault:api.value}}');
  assert.notDeepEqual(stored().seen, before.seen);
  assert.deepEqual(stored().releases.secrets, before.releases.secrets);
});

test("version 1's exception for the whole browser rules out only the proxies that it knew", async (t) => {
  const genuine = await startSecureSite();
  const tunnel = await startTunnel([genuine]);
  const browser = await startChromium([`--ignore-certificate-errors-spki-list=${genuine.pin}`]);
  t.after(() => Promise.all([genuine, tunnel, browser].map((part) => part.stop())));
  const bare = await Cdp.connect(browser.endpoint);
  const old = await bare.send('Target.createBrowserContext', tunnel.context);
  const account = {
    run: { id: (await bare.send('Target.getBrowserContexts')).defaultBrowserContextId },
    seen: { secs_since_epoch: Math.floor(Date.now() / 1000), nanos_since_epoch: 0 },
    releases: { secrets: [], contexts: [] },
    taps: [{ proxy: old.browserContextId }, { unchecked_tls: null }],
  };
  const home = new Home([login(genuine.origin)]);
  const key = readFileSync(home.path('vault.key'), 'utf8');
  const record = JSON.stringify({ version: 1, browsers: [account] });
  writeFileSync(home.path('armed.enc'), encrypt(key, record), { mode: 0o600 });

  let fresh;
  for (let starts = 0; starts < 2; starts++) {
    const proxy = await home.serve({ upstream: browser.endpoint });
    t.after(() => proxy.stop());
    const client = await Cdp.connect(proxy.endpoint);
    fresh ??= await client.send('Target.createBrowserContext', tunnel.context);
    const fillIn = async (context) =>
      (await client.newTab(genuine.origin, context)).enter('#password', PLACEHOLDER);
    await assert.rejects(fillIn(old), refusal('untrusted_document'));
    await fillIn(fresh);
    await fillIn({});
    await proxy.stop();
  }
});

test('a writer that keeps the lock costs an upstream fill, and does not hang the proxy', async (t) => {
  const { home, proxy } = await serve(t);
  const tab = await (await Cdp.connect(proxy.endpoint)).newTab(site.origin);
  const writer = new Child('flock', [home.folder, 'sh', '-c', 'echo held; cat']);
  await writer.says('stdout', /held/);
  await assert.rejects(tab.enter('#password', PLACEHOLDER), refusal('vault_unavailable'));
  await proxy.says('stderr', /another fillgate command is still writing/);
  assert.equal(await tab.valueOf('#password'), '');
  writer.process.stdin.end();
  await writer.ended;
  await tab.enter('#password', PLACEHOLDER);
});

test('pings keep both idle links open, and a silent upstream is given up', async (t) => {
  const idle = { idle: 3000 };
  const { relay, proxy } = await serve(t, 'ping_interval = "300ms"', idle);
  const [front, bare] = [
    await Relay.start(proxy.port, idle),
    await Relay.start(chromium.port, idle),
  ];
  t.after(() => [front.stop(), bare.stop()]);
  const client = await Cdp.connect(front.before(proxy.endpoint));
  const direct = await Cdp.connect(bare.before(chromium.endpoint));
  assert.equal((await direct.closed).code, 1006, 'with no pings the relay cuts a link');
  await sleep(500);
  assert.match((await client.send('Browser.getVersion')).product, /Chrome/);

  relay.freeze();
  assert.deepEqual(await client.closed, GONE);
  assert.match((await (await connectAgain(proxy)).send('Browser.getVersion')).product, /Chrome/);
});

test('an upstream that sends no text is named as the cause of the lost link', async (t) => {
  const fake = await FakeBrowser.start();
  const proxy = await new Home().serve({ upstream: fake.endpoint });
  t.after(() => proxy.stop().then(() => fake.stop()));
  const client = await Cdp.connect(proxy.endpoint);
  fake.sockets.clients.forEach((socket) => socket.send(Buffer.from([1])));
  assert.deepEqual(await client.closed, GONE);
  await proxy.says('stderr', /the upstream sent a message that is not UTF-8 text/);
});

test('answering pings does not keep a client from its idle_timeout', async (t) => {
  const { proxy } = await serve(t, 'ping_interval = "200ms"\nidle_timeout = "700ms"');
  assert.match((await (await Cdp.connect(proxy.endpoint)).closed).reason, /idle_timeout/);
});
