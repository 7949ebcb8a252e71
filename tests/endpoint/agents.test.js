// What exists for a named agent, and how a change reaches one that is at work.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { Calls } from '../support/console.js';
import { Home } from '../support/fillgate.js';
import { SESSION, bwLogin, homeWithManagers } from '../support/managers.js';
import { ALLOW, attend } from '../support/person.js';
import { scratch } from '../support/scratch.js';
import { lastRefusal, post } from '../support/sealed.js';
import { PASSWORD, PLACEHOLDER, card, directLogin, login, refusal } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { until } from '../support/wait.js';

const THEIRS = 'Hm3PdY6c_Jn5RfA7s';
const names = async (client) => (await client.send('Vault.list')).items.map((it) => it.name).sort();

let site, chromium, home, bw, proxy, endpoint, ann;
const edit = (...flags) => home.must(['agent', 'edit', 'ann', ...flags]);
const log = join(scratch(), 'traffic');
before(async () => {
  [site, chromium] = await Promise.all([Site.start(), startChromium()]);
  const managed = (name) =>
    bwLogin(name, site.originOf('work'), { username: name, password: `${name}-${THEIRS}` });
  ({ home, bw } = homeWithManagers({
    local: [
      login(site.origin),
      login(site.origin, { name: 'payroll', password: THEIRS }),
      login(site.origin, { name: 'asking', password: 'Qw8ErT5yUi2oPa9s', ask: 'always' }),
      directLogin(site.origin, { name: 'direct', password: 'Lk9JhG4fDs7aZx2c' }),
      card(site.origin),
    ],
    bw: [managed('Work'), managed('Boss')],
  }));
  home.configure('cards.allow_headless_browser = true');
  proxy = await home.serve({ upstream: chromium.endpoint, args: ['--log-traffic', log] });
  endpoint = home.agent(proxy, 'ann', '--items', 'shop');
  ann = await Cdp.connect(endpoint);
});
after(() => Promise.all([proxy.stop(), chromium.stop(), site.stop()]));

describe('an item outside the scope', () => {
  test('is in no list, placeholder, refusal or mask', async () => {
    const all = await Cdp.connect(proxy.endpoint);
    const own = await all.newTab(site.origin);
    await assert.rejects(own.enter('#password', '{{vault:password}}'), /ambiguous_item.*payroll/);
    assert.equal(await own.evaluate(`'${THEIRS}'`), '{{vault:payroll.password}}');

    const reads = () => bw.calls.filter(({ args }) => args[0] !== 'sync').length;
    const calls = reads();
    assert.deepEqual(await names(ann), ['shop']);
    const tab = await ann.newTab(
      site.page(`<input id=password name=password type=password>${THEIRS}`),
    );
    assert.equal(await tab.evaluate('document.body.innerText'), '{{vault:password}}');
    await tab.enter('#password', '{{vault:password}}');
    await post(tab, '/session');
    assert.equal((await site.takeForm()).password, PASSWORD);
    assert.doesNotMatch(ann.frames.join(), /payroll|visa|asking|bw:/);

    const { handle } = home.items().find((item) => item.name === 'payroll');
    const why = (name) =>
      tab
        .enter('#password', `{{vault:${name}.password}}`)
        .catch((it) => it.message.replace(name, ''));
    assert.match(await why('nothing'), refusal('unknown_item'));
    assert.deepEqual(
      [await why('payroll'), await why(handle)],
      Array(2).fill(await why('nothing')),
    );
    assert.equal(await why('bw:work'), await why('bw:nothing'));
    assert.ok(reads() <= calls + 1, "only the test's own list may run the manager");
    await Promise.all([tab.close(), all.close()]);
  });

  test("may be a manager's, beside one that is in the scope", async () => {
    edit('--items', 'shop,bw:work');
    assert.deepEqual(await names(ann), ['bw:work', 'shop']);
    const tab = await ann.newTab(site.originOf('work'));
    await assert.rejects(
      tab.enter('#password', '{{vault:bw:boss.password}}'),
      refusal('unknown_item'),
    );
    assert.equal(await tab.evaluate(`'Boss-${THEIRS}'`), '{{vault:password}}');
    await tab.enter('#password', '{{vault:password}}');
    await post(tab, '/session');
    assert.equal((await site.takeForm()).password, `Work-${THEIRS}`);
    await tab.close();
  });
});

test('the audit log has its name, and no log has its token', async () => {
  await (await ann.newTab(site.page(`<title>${endpoint}</title>`))).evaluate('document.title');
  const agents = new Set(home.audit().map((row) => row.agent));
  assert.deepEqual([...agents].sort(), ['ann', 'default']);
  const token = new URL(endpoint).pathname.split('/')[1];
  assert.ok(![readFileSync(log, 'utf8'), proxy.stderr].join().includes(token));
});

describe('a change counts at once', () => {
  test('for a stand-in that waits', async () => {
    const tab = await ann.newTab(site.origin);
    await tab.enter('#password', PLACEHOLDER);
    edit('--remove-items', 'shop');
    assert.equal(await post(tab, '/session'), 'failed');
    assert.match(await lastRefusal(tab), refusal('unknown_item'));
    assert.ok(!site.requests.some(({ path }) => path === '/session'));
    await tab.close();
  });

  test('for the name in the mask of a secret that it filled', async () => {
    edit('--items', 'direct');
    const tab = await ann.newTab(site.origin);
    await tab.enter('#password', '{{vault:direct.password}}');
    assert.equal(await tab.evaluate('password.value'), '{{vault:direct.password}}');
    edit('--remove-items', 'direct');
    assert.equal(await tab.evaluate('password.value'), '{{vault:password}}');
    await tab.close();
  });

  test("for a question about a manager's master password", async (t) => {
    edit('--items', 'bw:work');
    const [person, tab] = await Promise.all([attend(home), ann.newTab(site.originOf('work'))]);
    t.after(() => Promise.all([person.leave(), tab.close(), bw.set({ session: SESSION })]));
    bw.set({ session: null });
    const refused = assert.rejects(tab.enter('#password', '{{vault:bw:work.password}}'));
    await person.shows(/Master password/);
    edit('--items', 'shop');
    await Promise.all([refused, person.shows(/withdrawn/)]);
  });

  test('for an open question, which shows its name', async (t) => {
    const person = await attend(home);
    t.after(() => person.leave());
    const tab = await ann.newTab(site.origin);
    for (const [change, code] of [
      ['--items=shop', 'unknown_item'],
      ['--unattended', 'prompt_unavailable'],
    ]) {
      edit('--items', 'asking,visa');
      const refused = assert.rejects(
        tab.enter('#password', '{{vault:asking.password}}'),
        refusal(code),
      );
      await person.shows(/agent ann, client \d+ wants to fill "asking"/);
      await person.shows(ALLOW);
      edit(change);
      await Promise.all([refused, person.shows(/was withdrawn/)]);
    }
    await assert.rejects(
      tab.enter('#comment', '{{vault:visa.number}}'),
      refusal('headless_card_refused'),
    );
    edit('--unattended=false');
    await tab.close();
  });

  test('for its sites, in pages that are open', async () => {
    const tab = await ann.newTab(site.origin);
    const handshakes = [];
    site.server.on('upgrade', (request, socket) =>
      handshakes.push(socket.destroy() && request.url),
    );
    const other = site.originOf('other');
    const reach = async (path) => {
      const socket = `new WebSocket('${other.replace('http', 'ws')}${path}')`;
      await tab.evaluate(`new Promise((done) => (${socket}.onclose = () => done()))`);
      return [await post(tab, other + path, '{}'), handshakes.includes(path)];
    };
    assert.deepEqual(await reach('/a'), ['sent', true]);
    edit('--sites', 'shop.localhost');
    await assert.rejects(tab.goto(other), /blocked: .* agent.sites/);
    await until(async () => !(await reach(`/${Math.random()}`))[1], 'the rules');
    assert.deepEqual(await reach('/b'), ['failed', false]);
    edit('--any-site');
    assert.deepEqual(await reach('/c'), ['sent', true]);
    await tab.close();
  });
});

test('a login that the person saves for it joins its scope', async () => {
  const calls = await Calls.enter(home);
  const live = await calls.open('/api/live');
  live.on('data', (lines) => {
    for (const { id } of JSON.parse(String(lines).split('\n').at(-2)).prompts) {
      const answer = { kind: 'login', username: 'new', password: 'Zx4CvB7nMq1wEr6t' };
      calls.send('/api/answer', { body: JSON.stringify({ id, answer }) });
    }
  });
  edit('--items=');
  const tab = await ann.newTab(site.origin);
  await tab.enter('#password', '{{vault:password}}');
  live.destroy();
  await post(tab, '/session');
  assert.equal((await site.takeForm()).password, 'Zx4CvB7nMq1wEr6t');
  assert.deepEqual(await names(ann), ['shop.localhost-ann']);
});

test('run gives one scope, by a token that opens nothing else', async () => {
  edit('--items', 'visa');
  for (const [flags, expected] of [
    [
      ['--items', 'shop,payroll'],
      ['payroll', 'shop'],
    ],
    [['--agent', 'ann'], ['visa']],
  ]) {
    const agent = ['--upstream', chromium.endpoint, '--', 'sh', '-c', 'echo $CDP_URL; read line'];
    const run = home.spawn(['run', ...flags, ...agent]);
    const [url, token] = await run.says('stdout', /ws:..[\d.:]+.(\w+)\S+/);
    assert.deepEqual(await names(await Cdp.connect(url)), expected);
    await assert.rejects(Cdp.connect(proxy.endpoint.replace(proxy.token, token)), /401/);
    await assert.rejects(Cdp.connect(url.replace(token, proxy.token)), /401/);
    run.process.stdin.end('\n');
    await run.ended;
  }
});

test('a new token, a damaged file and a removal each disconnect it', async () => {
  const old = endpoint;
  endpoint = edit('--new-token').trim();
  assert.match((await ann.closed).reason, /removed, or its token/);
  await assert.rejects(Cdp.connect(old), /401/);
  const saved = readFileSync(home.path('agents.enc'));
  for (const end of [
    () => writeFileSync(home.path('agents.enc'), 'x'),
    () => home.must(['agent', 'rm', 'ann']),
  ]) {
    writeFileSync(home.path('agents.enc'), saved);
    const client = await Cdp.connect(endpoint);
    end();
    await assert.rejects(client.send('Browser.getVersion'), /socket closed/);
    await assert.rejects(Cdp.connect(endpoint), /401/);
  }
  assert.ok((await names(await Cdp.connect(proxy.endpoint))).includes('shop'));
});

test('a read-only replica carries agents', async (t) => {
  const shared = new Home([login(site.origin), card(site.origin)]);
  const path = new URL(shared.must(['agent', 'add', 'bob', '--items', 'shop', '--keep-profile']))
    .pathname;
  const args = ['--read-only', '--runtime-dir', join(scratch(), 'runtime')];
  const replica = await shared.serve({ upstream: chromium.endpoint, args });
  t.after(() => replica.stop());
  const client = await Cdp.connect(`ws://127.0.0.1:${replica.port}${path}`);
  await (await client.newTab(site.origin)).enter('#password', PLACEHOLDER);
  assert.deepEqual(await names(client), ['shop']);
  await replica.says('stderr', /"audit".*"agent":"bob"/);
});
