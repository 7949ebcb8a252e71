// What one replica offers its operator: TLS, tokens, a cloud upstream, probes, logs and draining.
import assert from 'node:assert/strict';
import { readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { before, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { FakeBrowser } from '../support/fake-browser.js';
import { Home, serveArguments } from '../support/fillgate.js';
import { get, monitorOf } from '../support/http.js';
import { scratch } from '../support/scratch.js';
import { login, refusal } from '../support/secrets.js';
import { certificate } from '../support/tls.js';
import { project } from '../support/volume.js';
import { until } from '../support/wait.js';

const [OLD, NEW] = ['old-token-0123456789', 'new-token-9876543210'];
const KEY = 'sk-live-4f9a1c77d2e0';
const MONITOR = ['--monitor', '0'];
let first, second;
before(() => ([first, second] = [certificate(), certificate()]));

async function serve(t, args, { home = new Home(), env, browser, upstream } = {}) {
  browser ??= await FakeBrowser.start();
  t.after(() => browser.stop());
  const proxy = await home.serve({ upstream: upstream ?? browser.endpoint, args, env });
  t.after(() => proxy.stop('SIGKILL'));
  return { proxy, browser, home, bare: `127.0.0.1:${proxy.port}` };
}

function fileWith(content) {
  const path = join(scratch(), 'file');
  writeFileSync(path, content);
  return path;
}

const works = async (client) =>
  assert.deepEqual(await client.send('Fake.echo', { a: 1 }), { a: 1 });
const discovered = async (url, options) =>
  JSON.parse((await get(`${url}/json/version`, options)).body).webSocketDebuggerUrl;
const upload = (client, path) => client.send('DOM.setFileInputFiles', { files: [path], nodeId: 1 });

test('the TLS listener serves wss alone, and follows a renewed certificate', async (t) => {
  const folder = project(scratch(), { cert: first.cert, key: first.key });
  const args = ['--tls-cert', join(folder, 'cert'), '--tls-key', join(folder, 'key')];
  const { proxy, bare } = await serve(t, args);
  const [ca, newCa] = [first, second].map(({ authority }) => ({ ca: readFileSync(authority) }));
  assert.match(proxy.endpoint, /^wss:/);
  assert.equal(await discovered(`https://${bare}/${proxy.token}`, ca), proxy.endpoint);
  await assert.rejects(Cdp.connect(proxy.endpoint.replace('wss:', 'ws:')));
  const client = await Cdp.connect(proxy.endpoint, ca);
  const text = 'long '.repeat(1e6);
  assert.equal((await client.send('Fake.echo', { text })).text, text);

  project(folder, { cert: second.cert, key: first.key });
  await works(await Cdp.connect(proxy.endpoint, ca));
  await proxy.says('stderr', /the last certificate stays in use/);
  project(folder, { cert: second.cert, key: second.key });
  await works(await Cdp.connect(proxy.endpoint, newCa));
  await assert.rejects(Cdp.connect(proxy.endpoint, ca));
  await assert.rejects(upload(client, realpathSync(join(folder, 'key'))), refusal('blocked'));
});

test('off loopback, TLS is required unless it is waived', async (t) => {
  const browser = await FakeBrowser.start();
  t.after(() => browser.stop());
  const args = ['serve', '--listen', '0.0.0.0:0', '--upstream', browser.endpoint];
  const { status, stderr } = new Home().run(args);
  assert.equal(status, 2);
  assert.match(stderr, /--tls-cert.*--allow-plaintext/);
  for (const [more, scheme] of [
    [['--allow-plaintext'], /^ws:/],
    [['--tls-cert', first.certFile, '--tls-key', first.keyFile], /^wss:/],
  ]) {
    const proxy = new Home().spawn([...args, ...more]);
    await proxy.says('stdout', scheme);
    await proxy.stop();
  }
});

test('an allowed host name is admitted, and discovery gives it back', async (t) => {
  const { proxy } = await serve(t, ['--allow-host', 'Gate.example', '--allow-host', 'b.example']);
  const rest = `${proxy.token}/devtools/browser`;
  for (const [headers, expected] of [
    [{ host: 'gate.example:9000' }, `ws://gate.example:9000/${rest}`],
    [{ host: 'b.example', 'x-forwarded-proto': 'https' }, `wss://b.example/${rest}`],
  ]) {
    assert.equal(await discovered(proxy.http, { headers }), expected);
    await works(await Cdp.connect(proxy.endpoint, { headers }));
  }
  for (const host of ['example', 'a.gate.example', 'gate.example.evil.test']) {
    await assert.rejects(Cdp.connect(proxy.endpoint, { headers: { host } }), /403/);
  }
});

test('tokens rotate with their file, and show in no log', async (t) => {
  const folder = project(scratch(), { token: `\uFEFF# since May\r\n${OLD}\r\n\r\n` });
  const [file, log] = [join(folder, 'token'), join(scratch(), 'traffic')];
  const { proxy, bare } = await serve(t, ['--token-file', file, '--log-traffic', log, ...MONITOR]);
  const connect = (token) => Cdp.connect(`ws://${bare}/${token}/devtools/browser`);
  assert.equal(proxy.endpoint, `ws://${bare}/devtools/browser`);
  await assert.rejects(Cdp.connect(proxy.endpoint), /401/);
  await assert.rejects(connect(NEW), /401/);
  const early = await connect(OLD);

  project(folder, { token: `${NEW}\n${OLD}\n` });
  for (const token of [OLD, NEW]) {
    assert.equal(
      new URL(await discovered(`http://${bare}/${token}`)).pathname.split('/')[1],
      token,
    );
  }
  project(folder, { token: NEW });
  await assert.rejects(connect(OLD), /401/);
  await (await connect(NEW)).send('Fake.echo', { both: [OLD, NEW] });
  await assert.rejects(upload(early, realpathSync(file)), refusal('blocked'));

  project(folder, { token: '' });
  await assert.rejects(connect(NEW), /503/);
  assert.equal(await (await monitorOf(proxy)).status('readyz'), 503);
  await works(early);
  project(folder, { token: NEW });
  await works(await connect(NEW));
  assert.match(readFileSync(log, 'utf8'), /"\[redacted\]","\[redacted\]"/);
  assert.doesNotMatch(readFileSync(log, 'utf8') + proxy.stderr, /(old|new)-token/);
});

test("the state folder's token rotates too, and outlives its file", async (t) => {
  const { proxy, home } = await serve(t, []);
  writeFileSync(home.path('token'), NEW);
  await assert.rejects(Cdp.connect(proxy.endpoint), /401/);
  rmSync(home.path('token'));
  await works(await Cdp.connect(proxy.endpoint.replace(proxy.token, NEW)));
});

test('a cloud browser gets its headers over TLS from a private authority, and a rotated key', async (t) => {
  const browser = await FakeBrowser.start({ tls: { key: first.key, cert: first.cert } });
  let key = KEY;
  browser.admits = (headers) =>
    headers.authorization === `Bearer ${key}` && headers['x-project'] === 'a: b';
  const [file, log] = [fileWith(`\uFEFFAuthorization: Bearer ${KEY}\r\n`), fileWith('')];
  const env = { FILLGATE_UPSTREAM_HEADERS: 'X-Project: a: b', RUST_LOG: 'trace' };
  const fails = async (args, reason) => {
    const words = serveArguments({ upstream: browser.http, args });
    const { status, stderr } = await new Home().spawn(words, env).ended;
    assert.equal(status, 1);
    assert.match(stderr, reason);
  };
  t.after(() => browser.stop());
  await fails(['--upstream-ca', first.authority], /401/);
  browser.requests.length = 0;
  await fails(['--upstream-headers', file], /certificate/);
  await fails(['--upstream-headers', file, '--upstream-ca', second.authority], /certificate/);
  assert.deepEqual(browser.requests, []);

  const args = ['--upstream-headers', file, '--upstream-ca', first.authority, '--log-traffic', log];
  const { proxy } = await serve(t, args, { browser, upstream: browser.http, env });
  const client = await Cdp.connect(proxy.endpoint);
  await assert.rejects(upload(client, file), refusal('blocked'));
  key = 'sk-live-0000aaaa1111';
  writeFileSync(file, `Authorization: Bearer ${key}`);
  browser.cut();
  await client.closed;
  await (await Cdp.connect(proxy.endpoint)).send('Fake.echo', { keys: [KEY, key] });
  assert.doesNotMatch(readFileSync(log, 'utf8') + proxy.stderr, /sk-live/);
});

test('a bad file or option stops the start, and its secret is not quoted', () => {
  const tls = (cert, key) => ['--tls-cert', cert, '--tls-key', key];
  const brokenKey = fileWith(`-----BEGIN PRIVATE KEY${KEY}\n`);
  for (const [args, status, reason] of [
    [tls(first.certFile, second.keyFile), 1, /is not the key of/],
    [tls(first.keyFile, first.keyFile), 1, /holds no PEM certificate/],
    [tls(first.certFile, brokenKey), 1, /holds no unencrypted PEM private key/],
    [['--tls-cert', first.certFile], 2, /--tls-key/],
    [['--token-file', fileWith(`${NEW}\n${KEY}/+=`)], 1, /line 2: a token is 16 or more/],
    [['--token-file', '/no/such/file'], 1, /can't read \/no\/such\/file/],
    [['--token-file', fileWith('a'.repeat(2 << 20))], 1, /over 1 MiB/],
    [['--upstream-headers', fileWith(KEY)], 1, /line 1: expected `Name: value`/],
    [['--upstream-headers', fileWith(`Upgrade: ${KEY}`)], 1, /sets that header itself/],
    [['--upstream-ca', first.authority], 1, /needs a wss/],
    [['--allow-host', 'https://gate.example'], 2, /no scheme, port or wildcard/],
    [['--read-only'], 1, /what must stay masked.*--runtime-dir/],
  ]) {
    // Each fails before the upstream is dialled.
    const ended = new Home().run(serveArguments({ upstream: 'ws://127.0.0.1:1', args }));
    assert.match(ended.stderr, reason);
    assert.equal(ended.status, status);
    assert.ok(!ended.stderr.includes(KEY));
  }
});

test('readiness follows the upstream and the vault, and health does not', async (t) => {
  const home = new Home([login('https://shop.example')]);
  const { proxy, browser } = await serve(t, MONITOR, { home });
  const monitor = await monitorOf(proxy);
  const probes = async () => [await monitor.status('healthz'), (await monitor.ask('readyz')).body];
  assert.deepEqual(await probes(), [200, 'ready\n']);
  assert.equal(await monitor.status(`${proxy.token}/json/version`), 404);

  browser.admits = () => false;
  browser.cut();
  await until(async () => (await monitor.metrics()).browser_up === 0);
  assert.equal(browser.requests.length, 1, 'nothing is dialled unasked');
  assert.deepEqual(await probes(), [200, "the browser can't be reached\n"]);
  browser.admits = () => true;
  await until(async () => (await monitor.status('readyz')) === 200);
  assert.equal((await monitor.metrics()).reconnects_total, 1);

  const vault = readFileSync(home.path('vault.enc'));
  writeFileSync(home.path('vault.enc'), 'damaged');
  assert.deepEqual(await probes(), [200, "the vault can't be read\n"]);
  writeFileSync(home.path('vault.enc'), vault);
  assert.deepEqual(await probes(), [200, 'ready\n']);
});

test('JSON logs are JSON to the last line', async (t) => {
  const { proxy } = await serve(t, ['--log-format', 'json'], { env: { RUST_LOG: 'debug' } });
  const client = await Cdp.connect(proxy.endpoint);
  await assert.rejects(client.send('Page.navigate', { url: 'file:///"\n' }), refusal('blocked'));
  const failed = new Home().run(['vault', 'rm', 'none'], { env: { FILLGATE_LOG_FORMAT: 'json' } });
  const text = (await proxy.stop()).stderr + failed.stderr;
  const lines = text.trimEnd().split('\n');
  const records = lines.map((line) => JSON.parse(line));
  assert.ok(records.every(({ timestamp, message }) => Date.parse(timestamp) && message));
  assert.ok(records.some(({ level, message }) => level === 'WARN' && /blocked/.test(message)));
  assert.match(`${records.at(-1).level} ${records.at(-1).message}`, /^ERROR no item/);
});

test('SIGTERM drains: no new client, and an exit when the last one leaves', async (t) => {
  const { proxy } = await serve(t, ['--drain', '5m', ...MONITOR]);
  const [monitor, client] = [await monitorOf(proxy), await Cdp.connect(proxy.endpoint)];
  proxy.stop();
  await until(async () => (await monitor.status('readyz')) === 503);
  assert.equal(await monitor.status('healthz'), 200);
  assert.equal((await monitor.metrics()).draining, 1);
  await assert.rejects(Cdp.connect(proxy.endpoint), /503/);
  await works(client);
  await client.close();
  assert.equal((await proxy.ended).status, 0);
});

test('a drain ends at its time, or at a second signal', async (t) => {
  for (const time of ['200ms', '5m']) {
    const { proxy } = await serve(t, ['--drain', time]);
    const client = await Cdp.connect(proxy.endpoint);
    proxy.stop();
    await proxy.says('stderr', /draining/);
    if (time === '5m') proxy.stop();
    assert.equal((await client.closed).code, 1001);
    assert.equal((await proxy.ended).status, 0);
  }
});

test('format version 1 of armed.enc opens, and masks for its own browser', async (t) => {
  const ids = JSON.parse(readFileSync(new URL('../fixtures/state-v1.json', import.meta.url)));
  const echoes = async (context, target) => {
    const browser = await FakeBrowser.start({ context });
    const { proxy } = await serve(t, [], { home: Home.fromFixture('state-v1'), browser });
    const tab = await (await Cdp.connect(proxy.endpoint)).attach(target);
    return [await tab.evaluate('"Summer2024!"'), await tab.evaluate('"1234"')];
  };
  const [password, pin] = ['{{vault:shop.password}}', '{{vault:pin.password}}'];
  assert.deepEqual(await echoes(ids.context, ids.tab), [password, pin]);
  assert.deepEqual(await echoes(ids.context, 'ANOTHER'), [password, '1234']);
  assert.deepEqual(await echoes('ANOTHER', ids.tab), ['Summer2024!', '1234']);
});
