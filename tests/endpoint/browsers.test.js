// Each agent's own browser: what it shares with no other, and when it starts and ends.
import assert from 'node:assert/strict';
import { existsSync, readFileSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { Home, runArguments } from '../support/fillgate.js';
import { scratch } from '../support/scratch.js';
import { post } from '../support/sealed.js';
import { PASSWORD, PLACEHOLDER, directLogin, login } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { until } from '../support/wait.js';

let site, chromium;
before(async () => ([site, chromium] = await Promise.all([Site.start(), startChromium()])));
after(() => Promise.all([site.stop(), chromium.stop()]));

async function processOf(client) {
  const { processInfo } = await client.send('SystemInfo.getProcessInfo');
  return processInfo.find(({ type }) => type === 'browser').id;
}
/** Under `run`, the browser at CDP_URL starts for its first client. */
const USE_BROWSER = [
  process.execPath,
  '-e',
  `fetch(process.env.CDP_URL.replace(/^ws(.*)devtools.*/, 'http$1json'))`,
];
const hasEnded = (id) => !existsSync(`/proc/${id}`);

describe('two agents and the default one', () => {
  const folder = scratch();
  let home, proxy, endpoints, ann, bob, own;
  before(async () => {
    home = new Home([
      login(site.origin),
      directLogin(site.origin, { name: 'weak', password: 'Summer2024!' }),
    ]);
    proxy = await home.serve({ env: { HOME: folder } });
    endpoints = ['ann', 'bob'].map((name) => home.agent(proxy, name, '--items', 'shop,weak'));
    assert.equal(readdirSync(home.profiles).length, 1, 'no browser starts before its client');
    [ann, bob, own] = await Promise.all(
      [...endpoints, proxy.endpoint].map((it) => Cdp.connect(it)),
    );
  });
  after(() => proxy.stop());

  test('share no tab, cookie or mask, while clients of one agent do', async () => {
    const tab = await ann.newTab(site.origin);
    await tab.evaluate(`document.cookie = 'session=ann'`);
    await tab.enter('#password', '{{vault:weak.password}}');
    const seen = async (client) => {
      const { targetInfos } = await client.send('Target.getTargets');
      const { cookies } = await client.send('Storage.getCookies');
      const guess = await (await client.newTab()).evaluate(`'Summer2024!'`);
      return [targetInfos.some((it) => it.targetId === tab.targetId), cookies.length, guess];
    };
    assert.deepEqual(await seen(await Cdp.connect(endpoints[0])), [
      true,
      1,
      '{{vault:weak.password}}',
    ]);
    for (const other of [bob, own]) assert.deepEqual(await seen(other), [false, 0, 'Summer2024!']);
    const list = await fetch(
      endpoints[1].replace('ws:', 'http:').replace('devtools/browser', 'json'),
    );
    assert.ok(!(await list.text()).includes(tab.targetId));
    await assert.rejects(bob.attach(tab.targetId));
  });

  test("can't upload one another's profiles or downloads", async () => {
    site.route('/report', (_, response) =>
      response.setHeader('content-disposition', 'attachment; filename=a.txt').end('report'),
    );
    const [tab, chosen] = [await ann.newTab(site.origin), scratch()];
    writeFileSync(join(chosen, 'older'), '');
    const files = [join(folder, 'Downloads/fillgate/ann/a.txt'), join(chosen, 'a.txt')];
    for (const file of files) {
      await tab.evaluate(`location = '/report'`);
      await until(() => existsSync(file), file);
      await ann.send('Browser.setDownloadBehavior', { behavior: 'allow', downloadPath: chosen });
    }
    const uploader = async (client) => {
      const page = await client.newTab(site.page('<input type=file id=file>'));
      const { objectId } = (await page.send('Runtime.evaluate', { expression: 'file' })).result;
      return (file) => page.send('DOM.setFileInputFiles', { files: [file], objectId });
    };
    const [byAnn, byBob] = await Promise.all([ann, bob].map(uploader));
    for (const file of files) {
      await byAnn(file);
      await assert.rejects(byBob(file), /other_agent/);
    }
    await byBob(join(chosen, 'older'));
    for (const profile of readdirSync(home.profiles)) {
      await assert.rejects(
        byBob(join(home.profiles, profile, 'Default/Preferences')),
        /closed_folder/,
      );
    }
  });

  test("go on when one's browser hangs or crashes, and it gets a new one", async () => {
    const signIn = async (client) => {
      const tab = await client.newTab(site.origin);
      await tab.enter('#password', PLACEHOLDER);
      await post(tab, '/session');
      assert.equal((await site.takeForm()).password, PASSWORD);
    };
    const ids = await Promise.all([ann, own].map(processOf));
    process.kill(ids[0], 'SIGSTOP');
    const stuck = assert.rejects(
      ann.send('Runtime.evaluate', { expression: ' '.repeat(20 << 20) }),
    );
    await signIn(bob);
    ids.forEach((id) => process.kill(id, 'SIGKILL'));
    await Promise.all([stuck, ann.closed, own.closed]);
    await signIn(bob);
    await signIn(await Cdp.connect(endpoints[0]));
    await signIn(await Cdp.connect(proxy.endpoint));
    assert.equal((await proxy.stop()).status, 0);
    assert.deepEqual(readdirSync(home.profiles), []);
  });
});

test('an idle browser ends, or gives way at the limit, and a busy one does not', async (t) => {
  const home = new Home();
  home.configure('browsers.max = 1\nbrowsers.idle_timeout = "3s"');
  const proxy = await home.serve({ upstream: chromium.endpoint });
  t.after(() => proxy.stop());
  const [ann, bob] = ['ann', 'bob'].map((name) => home.agent(proxy, name));
  const first = await Cdp.connect(ann);
  await assert.rejects(Cdp.connect(bob), /503/);
  const old = await processOf(first);
  await first.close();
  const second = await until(() => Cdp.connect(bob).catch(() => {}));
  await until(() => hasEnded(old));
  assert.doesNotMatch(proxy.stderr, /is idle/);
  const id = await processOf(second);
  await second.close();
  await proxy.says('stderr', /bob: its browser ends, since it is idle/);
  await until(() => hasEnded(id) && readdirSync(home.profiles).length === 0);
});

test('a kept profile stays signed in and masked, saves no password, and goes with its agent', async () => {
  const home = new Home([directLogin(site.origin, { password: 'Summer2024!' })]);
  const path = new URL(home.must(['agent', 'add', 'ann', '--items', 'shop', '--keep-profile']))
    .pathname;
  const visit = async (work) => {
    const proxy = await home.serve({ upstream: chromium.endpoint });
    try {
      const client = await Cdp.connect(`ws://127.0.0.1:${proxy.port}${path}`);
      const { targetInfos } = await client.send('Target.getTargets');
      assert.ok(!targetInfos.some(({ url }) => url.startsWith(site.origin)), 'no tab is restored');
      await work(await client.newTab(site.origin), client);
    } finally {
      await proxy.stop();
    }
  };
  await visit(async (tab) => {
    await tab.enter('#password', PLACEHOLDER);
    await tab.evaluate(`document.cookie = 'session=1'; localStorage.kept = password.value; 0`);
  });
  const [id] = readdirSync(home.path('browsers'));
  const preferences = readFileSync(home.path(`browsers/${id}/Default/Preferences`), 'utf8');
  assert.equal(JSON.parse(preferences).credentials_enable_service, false);
  // A killed container leaves a lock that names its host.
  rmSync(home.path(`browsers/${id}/SingletonLock`), { force: true });
  symlinkSync('another-host-1', home.path(`browsers/${id}/SingletonLock`));
  await visit(async (tab, client) => {
    assert.deepEqual(await tab.evaluate('[document.cookie, localStorage.kept]'), [
      'session=1',
      PLACEHOLDER,
    ]);
    const second = await home.spawn(runArguments(['--agent', 'ann'], ...USE_BROWSER)).ended;
    assert.match(second.stderr, /another proxy is using it/);
    home.must(['agent', 'rm', 'ann']);
    await client.closed;
    await until(() => readdirSync(home.path('browsers')).length === 0, 'the profile to go');
  });
});

test("the browser of run --agent has that agent's folders, and ends with it", async (t) => {
  const [home, other, folder, runtime] = [new Home(), new Home(), scratch(), scratch()];
  for (const it of [home, other]) {
    it.env.FILLGATE_RUNTIME_DIR = join(runtime, 'shared');
    it.must(['agent', 'add', 'ann', '--keep-profile']);
  }
  const profiles = () => readdirSync(join(runtime, 'shared/browsers'));
  assert.equal(other.run(runArguments(['--agent', 'ann'], ...USE_BROWSER)).status, 0);
  const theirs = profiles();

  const agent = ['sh', '-c', 'echo $CDP_URL; read line'];
  const run = home.spawn(runArguments(['--agent', 'ann'], ...agent), { HOME: folder });
  t.after(() => run.stop());
  const client = await Cdp.connect((await run.says('stdout', /ws:\S+/))[0]);
  site.route('/report', (_, response) =>
    response.setHeader('content-disposition', 'attachment; filename=a.txt').end('report'),
  );
  await (await client.newTab(site.origin)).evaluate(`location = '/report'`);
  await until(() => existsSync(join(folder, 'Downloads/fillgate/ann/a.txt')), 'the download');

  const id = await processOf(client);
  assert.equal(profiles().length, 2);
  home.must(['agent', 'rm', 'ann']);
  await until(() => hasEnded(id) && profiles().length < 2, 'the browser and its profile to go');
  assert.deepEqual(profiles(), theirs, "another vault's profile stays");
});

describe('?local beside an upstream', () => {
  /** Only an address or `localhost` itself counts as this machine. */
  const serve = async (t, config) => {
    const home = new Home([login(site.origin)]);
    home.configure(config);
    const upstream = chromium.endpoint.replace('127.0.0.1', '[::ffff:127.0.0.1]');
    const proxy = await home.serve({ upstream });
    t.after(() => proxy.stop());
    return proxy;
  };

  test('reaches a private address that the upstream never hears of', async (t) => {
    const proxy = await serve(t, 'sites.deny = ["evil.localhost"]');
    const [url, watcher] = [
      site.page('<input id=password name=password type=password>'),
      await Cdp.connect(chromium.endpoint),
    ];
    await watcher.send('Target.setDiscoverTargets', { discover: true });
    const remote = await (await Cdp.connect(proxy.endpoint)).newTab();
    await assert.rejects(remote.goto(url), /sites.block_private.*Add \?local/);

    const { webSocketDebuggerUrl } = await (await fetch(`${proxy.http}/json/version?local`)).json();
    const tab = await (await Cdp.connect(webSocketDebuggerUrl)).newTab(url);
    await tab.enter('#password', PLACEHOLDER);
    await post(tab, '/session');
    assert.equal((await site.takeForm()).password, PASSWORD);
    await assert.rejects(tab.goto(site.originOf('evil')), /sites.deny/);
    await assert.rejects(tab.goto(chromium.http), /closed_port/);
    assert.ok(!watcher.frames.join().includes(url));
    await watcher.close();
  });

  test('is blocked too if the person has set block_private', async (t) => {
    const proxy = await serve(t, 'sites.block_private = true');
    const [remote, local] = await Promise.all(
      ['', '?local'].map((it) => Cdp.connect(proxy.endpoint + it)),
    );
    await assert.rejects(remote.newTab(site.origin), /block_private.*for \?local too/);
    await assert.rejects(local.newTab(site.origin), /block_private/);
  });
});
