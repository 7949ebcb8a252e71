// Several replicas on one read-only vault, and the command lines in deploy/ as another user.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { chmodSync, chownSync, cpSync, readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { after, before, test } from 'node:test';
import { parse } from 'yaml';
import { Cdp } from '../support/cdp.js';
import { Child } from '../support/child.js';
import { CHROMIUM, QUIET_FLAGS, startChromium } from '../support/chromium.js';
import { BINARY, Home } from '../support/fillgate.js';
import { monitorOf } from '../support/http.js';
import { answering, attend } from '../support/person.js';
import { scratch } from '../support/scratch.js';
import {
  PASSWORD,
  PLACEHOLDER,
  assertNoLeak,
  directLogin,
  login,
  refusal,
} from '../support/secrets.js';
import { Site } from '../support/site.js';
import { project } from '../support/volume.js';
import { until } from '../support/wait.js';

const TOKEN = 'fleet-token-0123456789';
const GUESSABLE = 'Summer2024!';
let site;
before(async () => (site = await Site.start()));
after(() => site.stop());

const deployed = (name) => readFileSync(new URL(`../../deploy/${name}`, import.meta.url), 'utf8');
const vaultOf = (home) =>
  Object.fromEntries(
    ['vault.enc', 'vault.key'].map((name) => [name, readFileSync(home.path(name))]),
  );
const auditOf = (proxy) =>
  [...proxy.stderr.matchAll(/^\{"audit".*/gm)].map(([line]) => JSON.parse(line).audit);

async function signIn(endpoint, placeholder = PLACEHOLDER) {
  const tab = await (await Cdp.connect(endpoint)).newTab(site.origin);
  await tab.enter('#password', placeholder);
  assert.equal(await tab.valueOf('#password'), placeholder);
  await tab.evaluate('document.forms[0].submit()');
  return (await site.takeForm()).password;
}

/** A replica's view of a vault that is written elsewhere. */
function replicaOn(volume, env = {}) {
  const home = new Home();
  Object.assign(home.env, { FILLGATE_HOME: volume, FILLGATE_READ_ONLY: '1', ...env });
  return home;
}

test('three replicas fill from one read-only vault, follow its changes and write nothing', async (t) => {
  const source = new Home([login(site.origin)]);
  const volume = project(scratch(), { ...vaultOf(source), token: TOKEN });
  const start = () => replicaOn(volume, { RUST_LOG: 'off' }).serve();
  const replicas = await Promise.all([start(), start(), start()]);
  t.after(() => Promise.all(replicas.map((replica) => replica.stop())));
  source.add(login(site.origin, { name: 'later', password: GUESSABLE }));
  project(volume, { ...vaultOf(source), token: TOKEN });
  const files = readdirSync(volume, { recursive: true });

  for (const replica of replicas) {
    assert.equal(replica.token, TOKEN);
    assert.equal(await signIn(replica.endpoint, '{{vault:later.password}}'), GUESSABLE);
    const rows = auditOf(replica).map(({ item, origin, outcome }) => [item, origin, outcome]);
    assert.deepEqual(rows, [
      ['later', site.origin, 'filled'],
      ['later', site.origin, 'sent'],
    ]);
  }
  assert.equal(replicaOn(volume).items().length, 2);
  assert.match(replicaOn(volume).run(['vault', 'rm', 'shop']).stderr, /read-only/);
  assert.deepEqual(readdirSync(volume, { recursive: true }), files);
  chmodSync(join(volume, 'vault.key'), 0o644);
  assert.match(replicaOn(volume).run(['vault', 'list']).stderr, /open to other users.*chmod 640/);
});

test("the runtime folder takes a replica's masks and approvers, and metrics name nothing", async (t) => {
  const chromium = await startChromium();
  t.after(chromium.stop);
  const source = new Home([directLogin(site.origin, { password: GUESSABLE, ask: 'always' })]);
  const runtime = join(scratch(), 'runtime');
  const home = replicaOn(project(scratch(), vaultOf(source)), { FILLGATE_RUNTIME_DIR: runtime });
  const serve = async () => {
    const proxy = await home.serve({ upstream: chromium.endpoint, args: ['--monitor', '0'] });
    t.after(() => proxy.stop());
    return [proxy, await Cdp.connect(proxy.endpoint), await monitorOf(proxy)];
  };
  const [proxy, client, monitor] = await serve();
  const [tab, foreign] = [
    await client.newTab(site.origin),
    await client.newTab(site.originOf('evil')),
  ];
  const person = await attend(home);
  await answering(person, 'y', tab.enter('#password', PLACEHOLDER));
  await person.leave();
  await assert.rejects(foreign.enter('#password', PLACEHOLDER), refusal('origin_mismatch'));
  await assert.rejects(Cdp.connect(proxy.endpoint.replace(proxy.token, 'wrong')), /401/);
  assert.deepEqual(readdirSync(runtime).sort(), ['armed.enc', 'run']);

  const { body, headers } = await monitor.ask('metrics');
  assert.match(headers['content-type'], /openmetrics/);
  assert.doesNotMatch(body, /shop|evil|localhost|vault_[\da-f]{4}|client \d/);
  const counts = await monitor.metrics();
  for (const name of [
    'clients',
    'connections_total',
    'fills_total',
    'refusals_total{code="origin_mismatch"}',
    'http_errors_total{status="401"}',
  ]) {
    assert.equal(counts[name], 1, name);
  }
  await assert.rejects(
    foreign.goto(`http://127.0.0.1:${monitor.port}/metrics`),
    refusal('blocked'),
  );
  const upload = { files: [join(runtime, 'armed.enc')], nodeId: 1 };
  await assert.rejects(foreign.send('DOM.setFileInputFiles', upload), refusal('blocked'));
  await client.close();
  await until(async () => (await monitor.metrics()).clients === 0);

  await proxy.stop('SIGKILL');
  const [, again] = await serve();
  assert.equal(await (await again.attach(tab.targetId)).valueOf('#password'), PLACEHOLDER);
});

test('a replica whose vault is not mounted is not ready', async (t) => {
  const volume = scratch();
  const proxy = await replicaOn(volume).serve({ args: ['--monitor', '0'] });
  t.after(() => proxy.stop());
  const monitor = await monitorOf(proxy);
  assert.equal(await monitor.status('readyz'), 503);
  project(volume, vaultOf(new Home([login(site.origin)])));
  assert.equal(await monitor.status('readyz'), 200);
});

test('a fill that stderr cannot record is refused', async (t) => {
  const home = replicaOn(project(scratch(), vaultOf(new Home([login(site.origin)]))));
  const proxy = await home.serve();
  t.after(() => proxy.stop());
  proxy.process.stderr.destroy();
  await assert.rejects(signIn(proxy.endpoint), refusal('audit_unavailable'));
});

const [NOBODY, AGENT] = [65534, 1];
const asRoot = { skip: process.getuid() !== 0 && 'only root can run as other users' };

function folderOfNobody() {
  const folder = scratch();
  chmodSync(dirname(folder), 0o755);
  chownSync(folder, NOBODY, NOBODY);
  return folder;
}

/** A copy of the binary that any user can run. */
function installed() {
  const path = join(folderOfNobody(), 'fillgate');
  cpSync(BINARY, path);
  chmodSync(dirname(path), 0o755);
  return path;
}

/** Runs a deployed command line as nobody, with `paths` moved to scratch and any free ports. */
async function deploy(t, words, variables, paths) {
  const binary = installed();
  const moved = (text) =>
    text
      .replace(/[\d.]+:922\d/, '127.0.0.1:0')
      .replace(new RegExp(Object.keys(paths).join('|')), (path) => paths[path]);
  const env = { PATH: process.env.PATH, FILLGATE_MANAGERS: 'off', TMPDIR: paths['/tmp'] };
  for (const [name, value] of variables) env[name] = moved(value);
  const args = [...words.map(moved), '--browser', CHROMIUM, '--', ...QUIET_FLAGS];
  const user = { env, cwd: dirname(binary), uid: NOBODY, gid: NOBODY };
  const proxy = new Child(binary, args, user);
  t.after(() => proxy.stop('SIGINT'));
  const [base] = await proxy.says('stdout', /^ws:\/\/[\d.:]+/);
  assert.equal(await (await monitorOf(proxy)).status('readyz'), 200);
  return Object.assign(proxy, { endpoint: `${base}/${TOKEN}/devtools/browser` });
}

function assertHiddenFromAgent(paths) {
  for (const path of paths) {
    const { stderr } = spawnSync('cat', [path], { uid: AGENT, gid: AGENT, env: { LC_ALL: 'C' } });
    assert.match(String(stderr), /Permission denied/, path);
  }
}

test(
  "the systemd unit's command signs in, and another user can't read its state",
  asRoot,
  async (t) => {
    const unit = deployed('fillgate.service');
    const [state, etc, temp] = [folderOfNobody(), folderOfNobody(), folderOfNobody()];
    writeFileSync(join(etc, 'token'), TOKEN);
    const env = { FILLGATE_HOME: state, FILLGATE_MANAGERS: 'off' };
    const input = JSON.stringify(login(site.origin));
    chmodSync(state, 0o755);
    execFileSync(installed(), ['vault', 'add', '--stdin'], {
      env,
      input,
      uid: NOBODY,
      gid: NOBODY,
    });
    const proxy = await deploy(
      t,
      unit.match(/^ExecStart=\S+ (.*)/m)[1].split(' '),
      [...unit.matchAll(/^Environment=(\w+)=(.*)/gm)].map((match) => match.slice(1)),
      { '/var/lib/fillgate': state, '/etc/fillgate': etc, '/tmp': temp },
    );
    assert.equal(await signIn(proxy.endpoint), PASSWORD);
    const memory = ['environ', 'mem'].map((name) => `/proc/${proxy.process.pid}/${name}`);
    assertHiddenFromAgent([...['vault.key', 'run'].map((name) => join(state, name)), ...memory]);
    assert.doesNotMatch(proxy.stdout + proxy.stderr, new RegExp(`${TOKEN}|sandbox`));
  },
);

test("the manifest's sidecar signs in, and its agent gets only the endpoint", asRoot, async (t) => {
  const pod = parse(deployed('kubernetes.yaml')).spec.template.spec;
  const [[sidecar], [agent]] = [pod.initContainers, pod.containers];
  assert.deepEqual(
    [agent.volumeMounts, pod.shareProcessNamespace, pod.automountServiceAccountToken],
    [undefined, false, false],
  );
  const vault = project(scratch(), vaultOf(new Home([login(site.origin)])), NOBODY);
  const proxy = await deploy(
    t,
    sidecar.args,
    [['HOME', '/tmp'], ...sidecar.env.map(({ name, value }) => [name, value])],
    {
      '/secrets/vault': vault,
      '/secrets/token': project(scratch(), { token: TOKEN }, NOBODY),
      '/tmp': folderOfNobody(),
    },
  );
  assert.equal(await signIn(proxy.endpoint), PASSWORD);
  assert.equal(auditOf(proxy)[0].outcome, 'filled');
  assertNoLeak(proxy.stderr);
  const { commandLine } = await (await Cdp.connect(proxy.endpoint)).send('SystemInfo.getInfo');
  assert.match(commandLine, /--remote-debugging-pipe/);
  assert.doesNotMatch(commandLine, /--remote-debugging-port|--no-sandbox/);
});
