// Starting and stopping: fillgate ends what it started, and nothing else.
import assert from 'node:assert/strict';
import { readFileSync, readdirSync } from 'node:fs';
import { test } from 'node:test';
import { Cdp } from './support/cdp.js';
import { QUIET_FLAGS, startChromium } from './support/chromium.js';
import { Home } from './support/fillgate.js';
import { until } from './support/wait.js';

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
  assert.deepEqual(readdirSync(home.temp), []);
}

const run = (...command) => [
  ...['run', '--headless', ...QUIET_FLAGS.map((flag) => `--browser-arg=${flag}`), '--'],
  ...command,
];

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
