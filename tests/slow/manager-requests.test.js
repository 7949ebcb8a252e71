// What fillgate asks of 1Password and Bitwarden, and how often, against stand-ins for their programs.
import assert from 'node:assert/strict';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { after, before, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { Calls } from '../support/console.js';
import {
  MASTER_PASSWORD,
  SERVICE_TOKEN,
  bwLogin,
  homeWithManagers,
  opLogin,
} from '../support/managers.js';
import { isRunning } from '../support/processes.js';
import { PASSWORD } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { until } from '../support/wait.js';

const LEDGER = 'op-requests.json';
const NEW_PASSWORD = 'N3wErPw8Vq!x';
const RATE_LIMITS = [
  'Too many requests. Your client has been rate-limited. Try again in  seconds',
  '(429) Too Many Requests: try again later',
];

let site, chromium;
before(async () => ([site, chromium] = await Promise.all([Site.start(), startChromium()])));
after(() => Promise.all([site.stop(), chromium.stop()]));

const states = (home) => home.must(['vault', 'sources']);
const runsOf = (fake, word) => fake.calls.filter(({ args }) => args.includes(word)).length;
const ledger = (home) => JSON.parse(readFileSync(home.path(LEDGER), 'utf8'));
const spent = (home) => Object.values(ledger(home).hours).reduce((sum, count) => sum + count);
const writeLedger = (home, text) => writeFileSync(home.path(LEDGER), text, { mode: 0o600 });

function withOnePassword({ config = '', isService = false } = {}) {
  const item = opLogin('Shop', site.origin, { username: 'octo', password: PASSWORD });
  const { home, op } = homeWithManagers({ op: [item] });
  home.must(['vault', 'sources', '--disable', 'bw']);
  home.configure(config);
  if (isService) home.env.OP_SERVICE_ACCOUNT_TOKEN = SERVICE_TOKEN;
  return { home, op };
}

async function inProxy(home, work) {
  const proxy = await home.serve({ upstream: chromium.endpoint });
  const tab = await (await Cdp.connect(proxy.endpoint)).newTab(site.origin);
  try {
    return await work(tab, proxy);
  } finally {
    await tab.close().finally(() => proxy.stop());
  }
}

async function sentPassword(tab, item) {
  await tab.goto(site.origin);
  await tab.enter('#password', `{{vault:${item}.password}}`);
  await tab.evaluate('document.forms[0].submit()');
  return (await site.takeForm()).password;
}

test('an `op` that is too old is named, and is asked nothing', () => {
  const { home, op } = withOnePassword();
  for (const version of ['1.12.4', '2.9.0', '2.29.1']) {
    op.set({ version });
    assert.match(states(home), /1Password +needs `op` 2\.30 or later, and this one is [12]\./);
  }
  assert.deepEqual(op.calls, []);
  for (const version of ['2.100.0-beta.01', '3.0.0']) {
    op.set({ version });
    assert.match(states(home), /1Password +is unlocked/);
  }
});

test('only a wrong master password is reported as one', async () => {
  const { home, op } = withOnePassword();
  op.set({ desktop: false });
  for (const [signInComplains, reason] of [
    ['(401) Unauthorized', /did not take that master password/],
    ['authorization prompt dismissed, please try again', /was dismissed/],
    ['error initializing client: authorization timeout', /nobody answered/],
    ['connecting to desktop app: read: connection reset', /can't reach its desktop app/],
    ['Post "https://my.1password.test": dial tcp: no such host', /can't reach its server/],
    ...RATE_LIMITS.map((text) => [text, /limit of requests/]),
  ]) {
    rmSync(home.path(LEDGER), { force: true });
    op.set({ signInComplains });
    const terminal = home.terminal(['vault', 'list', '--unlock']);
    await terminal.answer(/Master password for 1Password/, 'whichever');
    assert.match((await terminal.ended).stdout, reason);
  }
});

test("the desktop app's `op signin` prints no token, and that unlocks it", async () => {
  const { home, op } = withOnePassword();
  op.set({ desktop: false, appSignsIn: true });
  const terminal = home.terminal(['vault', 'list', '--unlock']);
  await terminal.answer(/Master password for 1Password/, 'whichever');
  assert.match((await terminal.ended).stdout, /op:shop +login/);
  assert.ok(!Object.keys(op.calls.at(-1).env).some((name) => name.startsWith('OP_SESSION')));
});

test("a dismissed prompt is the person's no", async () => {
  const { home, op } = withOnePassword();
  await inProxy(home, async (tab) => {
    assert.equal(await sentPassword(tab, 'op:shop'), PASSWORD);
    op.set({ complains: 'authorization prompt dismissed, please try again' });
    for (let tries = 0; tries < 2; tries++) {
      await assert.rejects(sentPassword(tab, 'op:shop'), /declined: 1Password .* was dismissed/);
    }
    assert.equal(runsOf(op, 'get'), 2);
  });
});

test('a rate limit pauses every process, for twice as long each time', async () => {
  const { home, op } = withOnePassword({ isService: true });
  // The test begins with a long pause, so that none can run out while it is checked.
  assert.match(states(home), /is unlocked/);
  const endPause = (more) =>
    writeLedger(home, JSON.stringify({ ...ledger(home), paused_until: 0, ...more }));
  endPause({ refusals: 4 });
  for (const [index, complains] of RATE_LIMITS.entries()) {
    op.set({ complains });
    assert.match(states(home), new RegExp(`limit of requests, .* for ${16 << index} min`));
    op.set({ complains: undefined });
    const runs = op.calls.length;
    await inProxy(home, (tab) =>
      assert.rejects(sentPassword(tab, 'op:shop'), /vault_unavailable: .*limit of requests/),
    );
    assert.equal(op.calls.length, runs);
    endPause();
  }
  assert.match(states(home), /is unlocked/);
  assert.equal(ledger(home).refusals, 0);
});

test('lists in one process after another leave requests for a fill', async () => {
  // An agent's lists then have room for 4 requests, and all lists for 6. Each list costs 2.
  const config = '[sources.op]\ndaily_requests = 21';
  const { home, op } = withOnePassword({ config, isService: true });
  for (let run = 0; run < 2; run++) assert.match(states(home), /is unlocked/);
  await inProxy(home, async (tab) => {
    assert.match((await tab.send('Vault.list')).unlisted[0].reason, /listed too often/);
    assert.equal(runsOf(op, 'list'), 2);
    assert.equal(await sentPassword(tab, 'op:shop'), PASSWORD);
    assert.match(states(home), /listed too often .* `daily_requests`/);
    assert.equal(await sentPassword(tab, 'op:shop'), PASSWORD);
    assert.equal((await tab.send('Vault.list')).items.length, 1);
  });
  assert.deepEqual([runsOf(op, 'list'), runsOf(op, 'get'), spent(home)], [3, 2, 8]);
});

test('processes that list at once lose no count, and a list costs a request for each vault', async () => {
  const { home, op } = withOnePassword();
  const [item] = op.state.items;
  op.set({ items: ['a', 'b', 'c'].map((id) => ({ ...item, id, vault: { id } })) });
  await Promise.all([1, 2, 3].map(() => home.spawn(['vault', 'list']).ended));
  assert.equal(spent(home), 12);
  const doctor = ['doctor', '--listen', '0', '--upstream', chromium.http];
  assert.match(home.run(doctor).stdout, /had 16 of 1000 requests .* "never fill"/);
  op.set({ desktop: false });
  assert.match(states(home), /is locked/);
  assert.equal(spent(home), 12);
});

test('format version 1 of the count opens, a damaged one begins again, and a newer one is kept', () => {
  const { home } = withOnePassword();
  const fixture = new URL(`../fixtures/requests-v1/${LEDGER}`, import.meta.url);
  // Its pause ends in 2100, and no pause lasts over an hour.
  writeLedger(home, readFileSync(fixture));
  assert.match(states(home), /asks it nothing for 60 min/);
  assert.deepEqual([ledger(home).list_cost, ledger(home).refusals], [3, 2]);

  writeLedger(home, '{"version":1,');
  assert.match(home.run(['vault', 'list']).stderr, /op-requests\.json is damaged/);
  assert.equal(spent(home), 2);

  writeLedger(home, '{"version":99}');
  const { stdout, stderr } = home.run(['vault', 'list']);
  assert.match(stdout, /op:shop/);
  assert.match(stderr, /for this process only: .* needs a newer fillgate/);
  assert.deepEqual(ledger(home), { version: 99 });
});

test('a change that Bitwarden has from another device arrives with no `bw sync`', async () => {
  const shop = (password) => bwLogin('Shop', site.origin, { password });
  const { home, bw } = homeWithManagers({ bw: [] });
  home.must(['vault', 'sources', '--disable', 'op']);
  bw.set({ onServer: [shop(PASSWORD)] });
  home.configure('[sources.bw]\nsync = false');
  assert.deepEqual(home.items(), []);
  home.configure('[sources.bw]\nsync_interval = "1h"');
  await inProxy(home, async (tab) => {
    assert.equal(await sentPassword(tab, 'bw:shop'), PASSWORD);
    assert.equal(runsOf(bw, 'sync'), 1);
  });

  home.configure('[sources.bw]\nsync_interval = "0s"');
  await inProxy(home, async (tab, proxy) => {
    assert.equal(await sentPassword(tab, 'bw:shop'), PASSWORD);
    bw.set({ onServer: [shop(NEW_PASSWORD)] });
    assert.equal(await sentPassword(tab, 'bw:shop'), NEW_PASSWORD);
    bw.set({ offline: true });
    assert.equal(await sentPassword(tab, 'bw:shop'), NEW_PASSWORD);
    await proxy.says('stderr', /may be out of date: for a sync, it can't reach its server/);
  });
});

test('an unlock that is cancelled during `bw sync` lets that end, and stays locked', async () => {
  const { home, bw } = homeWithManagers({ bw: [] });
  delete home.env.BW_SESSION;
  home.configure('[sources.bw]\nsync_interval = "0s"');
  await inProxy(home, async () => {
    const calls = await Calls.enter(home);
    const state = async () =>
      (await calls.call('items/list')).managers.find(({ source }) => source === 'bw').state;
    await until(async () => (await state()) === 'locked');
    const [earlier, cancel] = [bw.calls.length, new AbortController()];
    bw.set({ hangs: 'sync' });
    const body = JSON.stringify({ source: 'bw', password: MASTER_PASSWORD });
    const unlock = calls.open('/api/managers/unlock', { body, signal: cancel.signal });
    const sync = await until(() => bw.calls.slice(earlier).find(({ args }) => args[0] === 'sync'));
    cancel.abort();
    await assert.rejects(unlock);
    // The proxy has forgotten the session, and its next list waits for the sync.
    await until(async () => (await state()) === 'listing');
    assert.ok(sync.processes.every(isRunning));
    bw.set({ hangs: false });
    await until(async () => (await state()) === 'locked');
  });
});
