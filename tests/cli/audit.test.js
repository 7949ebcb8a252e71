// The audit log, and the commands that read it.
import assert from 'node:assert/strict';
import { appendFileSync, mkdirSync, readFileSync, statSync } from 'node:fs';
import { after, before, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { Home } from '../support/fillgate.js';
import {
  PASSWORD,
  PLACEHOLDER,
  assertNoLeak,
  directLogin,
  login,
  refusal,
} from '../support/secrets.js';
import { Site } from '../support/site.js';

let site, chromium;
before(async () => ([site, chromium] = await Promise.all([Site.start(), startChromium()])));
after(() => Promise.all([site.stop(), chromium.stop()]));

async function start(t) {
  const home = new Home([login(site.origin), directLogin(site.origin, { name: 'other' })]);
  const proxy = await home.serve({ upstream: chromium.endpoint });
  t.after(() => proxy.stop());
  const tab = await (await Cdp.connect(proxy.endpoint)).newTab(`${site.origin}/?reset=s3cretQuery`);
  return { home, tab, fill: (text = PLACEHOLDER) => tab.enter('#password', text) };
}

test('each fill, sending and refusal is a row, with no value and no query', async (t) => {
  const { home, tab, fill } = await start(t);
  await fill();
  await tab.evaluate(`fetch('/session' + location.search, {
    method: 'POST', body: new URLSearchParams({ password: password.value }) })`);
  assert.equal((await site.takeForm()).password, PASSWORD);
  await fill('{{vault:other.password}}');
  await assert.rejects(fill(`{{vault:${PASSWORD}.password}}`));
  await tab.goto(site.originOf('evil'));
  await assert.rejects(fill());
  const rows = home.audit();
  assert.deepEqual(
    rows.map(({ outcome }) => outcome),
    ['filled', 'sent', 'filled', 'unknown_item', 'origin_mismatch'],
  );
  for (const { time, item, field, origin, client } of rows.slice(0, 2)) {
    assert.deepEqual([item, field, origin, client], ['shop', 'password', site.origin, 'client 1']);
    assert.ok(Date.parse(time) > 0);
  }
  const text = readFileSync(home.path('audit.jsonl'), 'utf8');
  assertNoLeak(text);
  assertNoLeak(text, 's3cretQuery');
  assert.equal(statSync(home.path('audit.jsonl')).mode & 0o777, 0o600);

  home.must(['vault', 'edit', 'shop', '--name', 'store']);
  assert.match(
    home.must(['vault', 'history', 'store']),
    /^TIME.*\n.*shop +password.*filled\n.*shop +password.*sent\n.*evil.*origin_mismatch\n$/,
  );
});

test('a fill that cannot be recorded is refused', async (t) => {
  const { home, tab, fill } = await start(t);
  mkdirSync(home.path('audit.jsonl'));
  await assert.rejects(fill(), refusal('audit_unavailable'));
  assert.equal(await tab.valueOf('#password'), '');
});

test('the log survives a torn line, and rotates', async (t) => {
  const { home, fill } = await start(t);
  await fill();
  appendFileSync(home.path('audit.jsonl'), '{"version":1,"time":"20');
  await fill();
  assert.equal(home.audit().length, 2);
  appendFileSync(home.path('audit.jsonl'), `${'x'.repeat(10 << 20)}\n`);
  await fill();
  assert.ok(statSync(home.path('audit.jsonl')).size < 1000);
  assert.equal(home.audit().length, 3);
  assert.match(home.run(['audit']).stderr, /skipped: 2/);
});

test('format version 1 opens whole', () => {
  const home = Home.fromFixture('state-v1');
  const lines = readFileSync(home.path('audit.jsonl'), 'utf8').trimEnd().split('\n');
  assert.deepEqual(
    home.audit(),
    lines.map((line) => ({ agent: 'default', ...JSON.parse(line) })),
  );
});

test('a flood of refusals is cut short, and hides neither fills nor other refusals', async (t) => {
  const { home, tab, fill } = await start(t);
  for (let number = 0; number < 200; number++) {
    await assert.rejects(tab.send(`Extensions.method${number}`), refusal('blocked'));
  }
  await assert.rejects(tab.send('Tethering.bind'));
  await fill();
  const kinds = home.audit().map(({ rule, outcome }) => rule ?? outcome);
  assert.deepEqual(kinds, [...Array(120).fill('privileged'), 'raw_channel', 'filled']);
});
