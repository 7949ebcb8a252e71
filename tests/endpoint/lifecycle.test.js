// Starting and stopping: fillgate ends what it started, and nothing else.
import assert from 'node:assert/strict';
import {
  chownSync,
  mkdirSync,
  readFileSync,
  readdirSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { basename, join } from 'node:path';
import { describe, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { Child } from '../support/child.js';
import { CHROMIUM, QUIET_FLAGS, startChromium } from '../support/chromium.js';
import { Home, runArguments } from '../support/fillgate.js';
import { scratch } from '../support/scratch.js';
import { until } from '../support/wait.js';

/** The processes that use a profile in this home's temporary folder. */
function browserProcesses(home) {
  const commandOf = (id) => {
    try {
      return readFileSync(`/proc/${id}/cmdline`, 'utf8');
    } catch {
      return '';
    }
  };
  const ids = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  return ids
    .map((id) => ({ id: Number(id), command: commandOf(id) }))
    .filter(({ command }) => command.includes(`--user-data-dir=${home.temp}`));
}

async function assertNothingLeft(home) {
  await until(() => browserProcesses(home).length === 0, 'the browser to end');
  assert.deepEqual(readdirSync(home.temp, { recursive: true }), [basename(home.profiles)]);
}

const run = (...command) => runArguments([], ...command);

for (const signal of ['SIGINT', 'SIGTERM']) {
  test(`${signal} leaves no browser and no profile`, async () => {
    const home = new Home();
    const proxy = await home.serve();
    const client = await Cdp.connect(proxy.endpoint);
    assert.ok(browserProcesses(home).length > 0);
    assert.ok(browserProcesses(home).every(({ command }) => !command.includes('debugging-port')));
    assert.equal((await proxy.stop(signal)).status, 0);
    assert.match((await client.closed).reason, /stopping/);
    await assertNothingLeft(home);
  });
}

test('when the browser dies, clients are told and fillgate fails', async () => {
  const home = new Home();
  const proxy = await home.serve();
  const client = await Cdp.connect(proxy.endpoint);
  const { processInfo } = await client.send('SystemInfo.getProcessInfo');
  process.kill(processInfo.find(({ type }) => type === 'browser').id, 'SIGKILL');
  assert.deepEqual(await client.closed, { code: 1011, reason: 'fillgate: the browser has gone' });
  assert.equal((await proxy.ended).status, 1);
  await assertNothingLeft(home);
});

describe('after kill -9, the next start', () => {
  const startAndFail = (home) => home.spawn(['serve', '--listen', '0', '--browser', 'false']).ended;

  test('removes the profile of a browser that has ended by itself', async () => {
    const home = new Home();
    await (await home.serve()).stop('SIGKILL');
    await until(() => browserProcesses(home).length === 0, 'the browser to end');
    assert.match(readdirSync(home.profiles).join(), /^profile-/);
    await startAndFail(home);
    await assertNothingLeft(home);
  });

  test("removes the profile, the browser and the socket, and not a living proxy's", async (t) => {
    const home = new Home();
    const living = await home.serve();
    t.after(() => living.stop());
    const sockets = () =>
      readdirSync(home.folder, { recursive: true }).filter((name) => name.endsWith('.sock'));
    const folders = () =>
      [home.temp, home.profiles]
        .flatMap((it) => readdirSync(it))
        .filter((name) => !/^(\.|fillgate-)/.test(name));
    const [ownSockets, ownFolders] = [sockets(), folders()];
    const profile = ownFolders.find((name) => name.startsWith('profile-'));
    const strangers = () =>
      browserProcesses(home).filter(({ command }) => !command.includes(profile));

    // This browser never learns that its pipe has closed, as one that hangs would not.
    const hanging = join(scratch(), 'browser');
    const script = `#!/bin/sh
      exec 5<&3
      { cat <&5; sleep 120; } | '${CHROMIUM}' "$@" 3<&0 0</dev/null`;
    writeFileSync(hanging, script, { mode: 0o700 });
    const flags = ['--headless', '--browser', hanging, '--', ...QUIET_FLAGS];
    const killed = home.spawn(['serve', '--listen', '0', ...flags]);
    await killed.says('stdout', /^ws:/);
    await killed.stop('SIGKILL');
    assert.ok(strangers().length > 0);
    assert.deepEqual([folders().length, sockets().length], [2 * ownFolders.length, 2]);

    await (await home.serve()).stop();
    await until(() => strangers().length === 0, 'the browser to end');
    assert.deepEqual([folders(), sockets()], [ownFolders, ownSockets]);
    assert.ok(await (await Cdp.connect(living.endpoint)).newTab());
    await living.stop();
    await assertNothingLeft(home);
  });

  test('follows no link, and leaves what is not its own', async (t) => {
    const [home, elsewhere] = [new Home(), scratch()];
    mkdirSync(home.profiles, { mode: 0o700 });
    const bystander = new Child('sleep', ['120'], { detached: true });
    t.after(() => bystander.stop());
    const leftover = (name, { within = home.profiles, lock = name } = {}) => {
      const folder = join(within, name);
      mkdirSync(folder, { mode: 0o700 });
      writeFileSync(join(folder, 'Cookies'), 'session');
      if (lock) writeFileSync(join(folder, `${lock}.lock`), `${bystander.process.pid}`);
      return folder;
    };
    const target = leftover('profile-link', { within: elsewhere });
    writeFileSync(join(target, 'SingletonSocket'), '');
    symlinkSync('1', join(target, 'SingletonCookie'));
    symlinkSync(target, join(home.profiles, 'profile-link'));
    leftover('profile-a.copy', { lock: 'profile-a' });
    const linkedLock = join(leftover('b', { lock: null }), 'b.lock');
    symlinkSync(join(target, 'Cookies'), linkedLock);
    // Only root can make another user's folder, and only root could remove one.
    if (process.getuid() === 0) chownSync(leftover('profile-other'), 65534, 65534);
    const all = () =>
      [home.temp, elsewhere].map((it) => readdirSync(it, { recursive: true }).sort());
    const kept = all();

    const dead = leftover('profile-dead');
    symlinkSync(target, join(dead, 'Default'));
    symlinkSync(join(target, 'SingletonSocket'), join(dead, 'SingletonSocket'));
    symlinkSync('2', join(dead, 'SingletonCookie'));
    leftover('demo-dead');
    assert.match((await startAndFail(home)).stderr, /removing \S+profile-dead/);
    assert.deepEqual(all(), kept);
    assert.equal((await bystander.stop()).signal, 'SIGTERM');
  });
});

test('an upstream browser outlives fillgate', async (t) => {
  const chromium = await startChromium();
  t.after(chromium.stop);
  await (await new Home().serve({ upstream: chromium.endpoint })).stop();
  const client = await Cdp.connect(chromium.endpoint);
  assert.match((await client.send('Browser.getVersion')).product, /Chrome/);
});

test("run gives the agent the endpoint and no credentials, and the agent's output and status", async () => {
  const home = new Home();
  const agent = `
    const url = process.env.CDP_URL.replace('ws:', 'http:').replace('devtools/browser', 'json/version');
    const names = Object.keys(process.env).filter((name) => /^(FILLGATE|BW|OP)_/.test(name));
    fetch(url).then((answer) => { console.log(answer.status, names); process.exit(7); });`;
  const credentials = { BW_SESSION: 'x', OP_SERVICE_ACCOUNT_TOKEN: 'y' };
  const { status, stdout } = await home.spawn(run('node', '-e', agent), credentials).ended;
  assert.deepEqual([status, stdout], [7, '200 []\n']);
  await assertNothingLeft(home);
});

test('run passes SIGTERM on to the agent', async () => {
  const home = new Home();
  const proxy = home.spawn(run('sh', '-c', 'echo started; exec sleep 60'));
  await proxy.says('stdout', /started/);
  assert.equal((await proxy.stop()).status, 143);
  await assertNothingLeft(home);
});

test('Ctrl-C on the terminal of run ends the agent and the browser', async () => {
  const home = new Home();
  const terminal = home.terminal(run('sh', '-c', 'echo started; exec sleep 60'));
  await terminal.shows(/started/);
  terminal.type('\x03');
  assert.equal((await terminal.ended).status, 130);
  await assertNothingLeft(home);
});

test('a start that fails says why, and leaves nothing', async () => {
  const home = new Home();
  for (const [args, reason] of [
    [['serve', '--listen', '0', '--browser', '/no/such/chrome'], /is not an executable file/],
    [['serve', '--listen', '0', '--browser', 'false'], /the browser did not start/],
    [run('/no/such/agent'), /can't start \/no\/such\/agent/],
  ]) {
    const { status, stdout, stderr } = await home.spawn(args).ended;
    assert.deepEqual([status, stdout], [1, '']);
    assert.match(stderr, reason);
  }
  await assertNothingLeft(home);
});
