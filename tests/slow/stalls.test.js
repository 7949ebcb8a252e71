// Readers, locks and browsers that stop, and must not stop the proxy with them.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import {
  closeSync,
  constants,
  existsSync,
  openSync,
  readFileSync,
  readSync,
  writeSync,
} from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { Child } from '../support/child.js';
import { startChromium } from '../support/chromium.js';
import { FakeBrowser } from '../support/fake-browser.js';
import { BINARY, Home, serveArguments, withEndpoint } from '../support/fillgate.js';
import { get, monitorOf } from '../support/http.js';
import { lock } from '../support/locks.js';
import { ALLOW } from '../support/person.js';
import { MIB, times } from '../support/resources.js';
import { scratch } from '../support/scratch.js';
import { PASSWORD, PLACEHOLDER, directLogin, login, refusal } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { sleep, until } from '../support/wait.js';

const MONITOR = ['--monitor', '127.0.0.1:0'];
const MONITOR_PORT = /metrics are at http:\/\/[\d.]+:(\d+)/;
let site, chromium;
before(async () => ([site, chromium] = await Promise.all([Site.start(), startChromium()])));
after(() => Promise.all([site.stop(), chromium.stop()]));

function untilBlocked(step) {
  try {
    while (step() > 0);
  } catch (error) {
    if (error.code !== 'EAGAIN') throw error;
  }
}

/** A named pipe that is read only when the test says so. */
class Fifo {
  path = join(scratch(), 'fifo');
  text = '';

  constructor(t) {
    execFileSync('mkfifo', [this.path]);
    this.fd = openSync(this.path, constants.O_RDWR | constants.O_NONBLOCK);
    t.after(() => closeSync(this.fd));
  }

  fill() {
    for (const size of [4096, 1]) untilBlocked(() => writeSync(this.fd, '\n'.repeat(size)));
  }

  readUntil(pattern) {
    const buffer = Buffer.alloc(1 << 16);
    const readOnce = () => {
      const length = readSync(this.fd, buffer);
      this.text += buffer.toString('latin1', 0, length);
      return length;
    };
    const read = () => untilBlocked(readOnce) ?? this.text.match(pattern);
    return until(read, String(pattern), 120_000);
  }
}

async function serveInto(t, fifo, home, options, env = {}) {
  const stderr = openSync(fifo.path, 'w');
  const proxy = new Child(BINARY, serveArguments(options), {
    env: { ...home.env, ...env },
    stdio: ['ignore', 'pipe', stderr],
  });
  closeSync(stderr);
  t.after(() => proxy.stop());
  return withEndpoint(proxy, (await proxy.says('stdout', /^(\S+)\n/))[1]);
}

async function fake(t) {
  const browser = await FakeBrowser.start();
  t.after(() => browser.stop());
  return browser;
}

/** The process that `script` has started, and the device of its terminal. */
function childOnTerminal(parent) {
  const pid = Number(readFileSync(`/proc/${parent}/task/${parent}/children`, 'utf8'));
  const device = Number(readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ')[4]);
  return { pid, path: `/dev/pts/${(device & 0xff) | ((device >> 20) << 8)}` };
}

test('an unread stderr stops no client, probe or signal, and its lost lines are counted', async (t) => {
  const [fifo, browser] = [new Fifo(t), await fake(t)];
  const options = { upstream: browser.endpoint, args: [...MONITOR, '--log-format', 'json'] };
  const proxy = await serveInto(t, fifo, new Home(), options, { RUST_LOG: 'debug' });
  const [, port] = await fifo.readUntil(MONITOR_PORT);
  const ask = (path) => get(`http://127.0.0.1:${port}/${path}`);
  const client = await Cdp.connect(proxy.endpoint);
  // Each message that is not CDP is a line of the log.
  const log = async (lines) => {
    const [link] = browser.sockets.clients;
    for (let line = 0; line < lines; line++) link.send('x');
    assert.deepEqual(await client.send('Fake.echo', { a: 1 }), { a: 1 });
  };

  fifo.fill();
  await log(20_000);
  assert.equal((await ask('healthz')).status, 200);
  const [, counted] = (await ask('metrics')).body.match(/^fillgate_lost_log_lines_total (\d+)/m);
  assert.ok(counted > 0);
  const [note] = await fifo.readUntil(/^\{.*log lines were lost.*\n/m);
  assert.match(JSON.parse(note).message, new RegExp(`^${counted} log lines were lost`));

  fifo.fill();
  await log(1);
  assert.equal((await proxy.stop()).status, 0);
});

test('a fill whose audit row stderr does not take is refused, until it is read again', async (t) => {
  const [fifo, home] = [new Fifo(t), new Home([directLogin(site.origin)])];
  const args = ['--read-only', '--runtime-dir', join(scratch(), 'run')];
  const proxy = await serveInto(t, fifo, home, { upstream: chromium.endpoint, args });
  const tab = await (await Cdp.connect(proxy.endpoint)).newTab(site.origin);
  fifo.fill();
  await assert.rejects(tab.enter('#password', PLACEHOLDER), refusal('audit_unavailable'));
  assert.equal(await tab.spell('#password'), '');

  await fifo.readUntil(/"outcome":"audit_unavailable"/);
  fifo.text = '';
  const next = await tab.client.newTab(site.origin);
  await next.enter('#password', PLACEHOLDER);
  assert.equal(await next.spell('#password'), PASSWORD);
  await fifo.readUntil(new RegExp(`"outcome":"filled".*"tab":"${next.targetId}"`));
});

test('an unread traffic log stops no client or signal, and says what it lost', async (t) => {
  const [fifo, browser] = [new Fifo(t), await fake(t)];
  const args = ['--log-traffic', fifo.path];
  const proxy = await new Home().serve({ upstream: browser.endpoint, args });
  t.after(() => proxy.stop());
  const client = await Cdp.connect(proxy.endpoint);
  // The queue is full after 16 of the events, so the other two and the reply are lost.
  await client.send('Fake.emit', { count: 18, size: MIB });
  await fifo.readUntil(/"lost":3\}\n/);
  await proxy.says('stderr', /3 lines of the traffic log were lost/);

  fifo.fill();
  await client.send('Fake.echo');
  const { status, stderr } = await proxy.stop();
  assert.equal(status, 0);
  assert.match(stderr, /last lines are lost/);
});

test('Ctrl-S stops no client or signal, and a question shows after Ctrl-Q', async (t) => {
  const home = new Home([directLogin(site.origin, { ask: 'always' })]);
  const terminal = home.terminal(serveArguments({ upstream: chromium.endpoint, args: MONITOR }));
  t.after(() => terminal.stop('SIGKILL'));
  const [, port] = await terminal.shows(MONITOR_PORT);
  const [endpoint] = await terminal.shows(/ws:\S+(?=\r)/);
  const { pid, path } = childOnTerminal(terminal.process.pid);
  const device = openSync(path, constants.O_WRONLY | constants.O_NONBLOCK | constants.O_NOCTTY);
  t.after(() => closeSync(device));
  const stopOutput = async () => {
    terminal.type('\x13');
    // A write can also fail for a moment during another, but nothing else is being written.
    await until(() => {
      try {
        writeSync(device, ' ');
      } catch (error) {
        return error.code === 'EAGAIN';
      }
    });
  };
  const client = await Cdp.connect(endpoint);
  const [tab, other] = [await client.newTab(site.origin), await client.newTab(site.origin)];
  const log = () => assert.rejects(other.send('Browser.crash'), refusal('blocked'));

  await stopOutput();
  await log();
  const filled = tab.enter('#password', PLACEHOLDER);
  assert.equal(await other.evaluate('1 + 1'), 2);
  assert.equal((await get(`http://127.0.0.1:${port}/healthz`)).status, 200);
  terminal.type('\x11');
  await Promise.all([filled, terminal.answer(ALLOW, 'y')]);
  assert.equal(await tab.spell('#password'), PASSWORD);
  await terminal.shows(/filling shop.*\r\n/);

  await stopOutput();
  await assert.rejects(other.send('Page.navigate', { url: 'file:///' }), refusal('blocked'));
  process.kill(pid, 'SIGTERM');
  assert.equal((await client.closed).code, 1001);
  assert.equal((await terminal.ended).status, 0);
});

test('a fill is refused while another process keeps the audit log locked', async (t) => {
  const home = new Home([directLogin(site.origin)]);
  const proxy = await home.serve({ upstream: chromium.endpoint });
  t.after(() => proxy.stop());
  const client = await Cdp.connect(proxy.endpoint);
  const [tab, next] = [await client.newTab(site.origin), await client.newTab(site.origin)];
  const unlock = await lock(t, home.path('audit.jsonl'));
  await assert.rejects(tab.enter('#password', PLACEHOLDER), refusal('audit_unavailable'));
  assert.equal(await tab.spell('#password'), '');
  await proxy.says('stderr', /another process keeps it locked/);

  await unlock();
  await next.enter('#password', PLACEHOLDER);
  assert.ok(home.audit().some(({ outcome, tab }) => outcome === 'filled' && tab === next.targetId));
});

for (const [name, file] of [
  ['the audit log', 'audit.jsonl'],
  ['the state folder', ''],
]) {
  test(`a fill that waits for the lock on ${name} holds up no other client`, async (t) => {
    const home = new Home([directLogin(site.origin)]);
    const proxy = await home.serve({ upstream: chromium.endpoint });
    t.after(() => proxy.stop());
    const [client, other] = [await Cdp.connect(proxy.endpoint), await Cdp.connect(proxy.endpoint)];
    // The wait has a limit, which a stalled machine can use up.
    const isFilledAfterOthersTurn = async () => {
      const tab = await client.newTab(site.origin);
      const watching = await other.attach(tab.targetId);
      const unlock = await lock(t, home.path(file));
      const filled = tab.enter('#password', PLACEHOLDER).then(
        () => true,
        () => false,
      );
      await sleep(500);
      await other.send('Browser.getVersion');
      assert.equal(await watching.spell('#password'), '');
      await unlock();
      if (await filled) return (await tab.spell('#password')) === PASSWORD;
      await tab.enter('#user', '{{vault:shop.username}}');
    };
    await until(isFilledAfterOthersTurn, 'a fill that outlasted the lock', 30_000);
  });
}

test('a request with a sealed value is not sent until its audit row is written', async (t) => {
  const home = new Home([login(site.origin)]);
  const proxy = await home.serve({ upstream: chromium.endpoint });
  t.after(() => proxy.stop());
  const tab = await (await Cdp.connect(proxy.endpoint)).newTab(site.origin);
  await tab.enter('#password', PLACEHOLDER);
  await lock(t, home.path('audit.jsonl'));
  site.requests.length = 0;
  const send = `fetch('/session', { method: 'POST', body: new URLSearchParams({ password: password.value }) })`;
  assert.equal(await tab.evaluate(`${send}.then(() => 'sent', () => 'stopped')`), 'stopped');
  await proxy.says('stderr', /another process keeps it locked/);
  assert.ok(site.requests.every(({ method }) => method !== 'POST'));
});

test('a value that the page has reformatted is masked before its mask is saved', async (t) => {
  const home = new Home([directLogin(site.origin, { extra: { pin: '4821' } })]);
  const proxy = await home.serve({ upstream: chromium.endpoint });
  t.after(() => proxy.stop());
  const shown = '4.,8;2!1__';
  const box = `<input id=pin name=pin oninput="value = self.shown ?? value">`;
  const tab = await (await Cdp.connect(proxy.endpoint)).newTab(site.page(box));
  const other = await (await Cdp.connect(proxy.endpoint)).attach(tab.targetId);
  // The PIN's own mask is saved now, so the next fill first writes when the page has reformatted.
  await tab.enter('#pin', '{{vault:shop.pin}}');
  await tab.evaluate(`pin.value = ''; self.shown = '${shown}'`);

  const unlock = await lock(t, home.path(''));
  const filled = tab.enter('#pin', '{{vault:shop.pin}}').catch(() => {});
  const read = await until(() => other.valueOf('#pin'));
  await unlock();
  await filled;
  assert.equal(await tab.spell('#pin'), shown);
  assert.equal(read, '{{vault:shop.pin}}');
});

test("one client's long scan holds up no other client", async (t) => {
  const browser = await fake(t);
  const proxy = await new Home([login(site.origin)]).serve({ upstream: browser.endpoint });
  t.after(() => proxy.stop());
  const [slow, other] = [await Cdp.connect(proxy.endpoint), await Cdp.connect(proxy.endpoint)];
  const text = '%25'.repeat(10 * MIB);
  browser.held = [];
  const long = slow.send('Fake.echo', { text: text + PASSWORD });
  await until(() => browser.held.length > 0, 'the long command', 120_000);
  const short = other.send('Fake.echo', { a: 1 });
  await until(() => browser.held.length > 1);
  const before = slow.socket._socket.bytesRead;
  browser.resume();
  assert.deepEqual(await short, { a: 1 });
  // A ping may have come.
  assert.ok(slow.socket._socket.bytesRead - before < 100);
  assert.ok((await long).text === text + PLACEHOLDER);
});

test('a long reply arrives although the browser goes while it is scanned', async (t) => {
  const browser = await fake(t);
  const proxy = await new Home([login(site.origin)]).serve({ upstream: browser.endpoint });
  t.after(() => proxy.stop());
  const client = await Cdp.connect(proxy.endpoint);
  const text = '%25'.repeat(30_000);
  browser.held = [];
  const reply = client.send('Fake.echo', { text });
  await until(() => browser.held.length > 0);
  browser.resume();
  browser.sockets.clients.forEach((link) => link.close());
  assert.ok((await reply).text === text);
  assert.equal((await client.closed).code, 1011);
});

test('a vault that is too large to read between messages is still followed', async (t) => {
  const strong = () => randomBytes(15).toString('base64');
  const other = (name) => login(`https://${name}.test`, { name, password: strong() });
  const home = new Home(times(600, (n) => other(`site${n}`)));
  const proxy = await home.serve({ upstream: chromium.endpoint });
  t.after(() => proxy.stop());
  const tab = await (await Cdp.connect(proxy.endpoint)).newTab(site.origin);

  home.add(login(site.origin));
  await tab.enter('#password', PLACEHOLDER);
  assert.equal(await tab.evaluate(JSON.stringify(PASSWORD)), PLACEHOLDER);
  home.must(['vault', 'rm', 'shop']);
  await assert.rejects(tab.enter('#password', PLACEHOLDER), refusal('unknown_item'));

  // Each read is the first message since its item was added.
  let added = 0;
  const isMaskedUnprompted = async () => {
    const item = other(`late${++added}`);
    home.add(item);
    await sleep(500 * added);
    return (await tab.evaluate(`'${item.password}'`)) === `{{vault:${item.name}.password}}`;
  };
  await until(isMaskedUnprompted, 'a new item to be masked', 60_000);
});

test('a launched browser that hangs is killed, and the next client gets a new one', async (t) => {
  const home = new Home([directLogin(site.origin)]);
  home.configure('ping_interval = "3s"');
  const proxy = await home.serve({ args: MONITOR });
  t.after(() => proxy.stop());
  const monitor = await monitorOf(proxy);
  const client = await Cdp.connect(proxy.endpoint);
  const { processInfo } = await client.send('SystemInfo.getProcessInfo');
  const { id } = processInfo.find(({ type }) => type === 'browser');
  process.kill(id, 'SIGSTOP');
  assert.deepEqual(await client.closed, { code: 1011, reason: 'fillgate: the browser has gone' });
  await proxy.says('stderr', /has not answered for 18s/);
  assert.equal((await monitor.metrics()).browser_up, 0);
  await until(() => !existsSync(`/proc/${id}`));

  const tab = await (await Cdp.connect(proxy.endpoint)).newTab(site.origin);
  await tab.enter('#password', PLACEHOLDER);
  assert.equal(await tab.spell('#password'), PASSWORD);
  assert.equal(await monitor.status('readyz'), 200);
  assert.equal((await proxy.stop()).status, 0);
});
