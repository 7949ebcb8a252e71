// Which secrets are masked, when and for whom, and that masking disturbs nothing else.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { after, before, describe, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { connectPlaywright, connectPuppeteer } from '../support/clients.js';
import { decrypt, encrypt } from '../support/fernet.js';
import { Home } from '../support/fillgate.js';
import { bwLogin, homeWithManagers } from '../support/managers.js';
import {
  CARD_NUMBER,
  PASSWORD,
  PLACEHOLDER,
  assertNoLeak,
  card,
  directLogin,
  login,
  refusal,
} from '../support/secrets.js';
import { SIGN_IN_FORM, Site } from '../support/site.js';
import { tap } from '../support/tap.js';
import { until } from '../support/wait.js';

const GUESSABLE = 'Summer2024!';
let site, chromium;
before(async () => ([site, chromium] = await Promise.all([Site.start(), startChromium()])));
after(() => Promise.all([site.stop(), chromium.stop()]));

async function openTab(t, home, upstream = chromium.endpoint) {
  const proxy = await home.serve({ upstream });
  t.after(() => proxy.stop());
  const tab = await (await Cdp.connect(proxy.endpoint)).newTab(site.origin);
  return { proxy, tab, echo: (text) => tab.evaluate(JSON.stringify(text)) };
}

test('before a fill, only what is too strong to guess is masked, and only whole', async (t) => {
  const { echo } = await openTab(
    t,
    new Home([
      login(site.origin),
      login(site.origin, { name: 'weak', password: GUESSABLE }),
      card(site.origin),
    ]),
  );
  assert.equal(await echo(PASSWORD), PLACEHOLDER);
  for (const guess of [GUESSABLE, CARD_NUMBER, '123', PASSWORD.slice(0, 12)])
    assert.equal(await echo(guess), guess);
});

test('a released secret stays masked across a restart, without its item, while the browser lives', async (t) => {
  const home = new Home([directLogin(site.origin, { password: GUESSABLE })]);
  const [first, beside] = [await openTab(t, home), await openTab(t, home)];
  await first.tab.enter('#password', PLACEHOLDER);
  await until(async () => (await beside.echo(GUESSABLE)) === PLACEHOLDER);
  await first.proxy.stop('SIGKILL');
  home.must(['vault', 'rm', 'shop']);
  assert.ok(!readFileSync(home.path('armed.enc'), 'utf8').includes(GUESSABLE));

  const again = await openTab(t, home);
  const filled = await again.tab.client.attach(first.tab.targetId);
  assert.equal(await filled.valueOf('#password'), PLACEHOLDER);
  await assert.rejects(filled.send('HeapProfiler.takeHeapSnapshot'), refusal('unscrubbable'));

  const another = await startChromium();
  t.after(another.stop);
  assert.equal(await (await openTab(t, home, another.endpoint)).echo(GUESSABLE), GUESSABLE);
});

for (const password of ['password', '1234']) {
  test(`a password of ${password} reads back as its placeholder, and disturbs nothing else`, async (t) => {
    const { proxy, tab, echo } = await openTab(
      t,
      new Home([directLogin(site.origin, { password })]),
    );
    const browser = await connectPlaywright(proxy.endpoint);
    t.after(() => browser.close());
    const page = await browser.newPage();
    await page.goto(
      site.page(`${SIGN_IN_FORM}<p id=x1234>Your password costs $1234.50, or 12345 points</p>`),
    );
    const look = async () => [await page.content(), await page.evaluate(() => ({ password: 1 }))];
    const before = await look();
    await page.fill('#password', PLACEHOLDER);
    assert.equal(await page.inputValue('#password'), PLACEHOLDER);
    assert.deepEqual(await look(), before);
    const session = await page.context().newCDPSession(page);
    const { targetInfo } = await session.send('Target.getTargetInfo');
    const direct = await (await Cdp.connect(chromium.endpoint)).attach(targetInfo.targetId);
    // The caret blinks.
    await page.locator('#password').blur();
    const picture = await session.send('Page.captureScreenshot');
    assert.deepEqual(await direct.send('Page.captureScreenshot'), picture);
    assert.match(
      await page.locator('body').ariaSnapshot(),
      /textbox.*\{\{vault:shop\.password\}\}/,
    );
    assert.equal(await echo(password), PLACEHOLDER, 'in another tab of its site');
    const foreign = await tab.client.newTab(site.originOf('other'));
    assert.equal(await foreign.evaluate(JSON.stringify(password)), password, 'on another site');
    await page.click('button');
    assert.equal((await site.takeForm()).password, password);
  });
}

test("ordinary text in a version 1 vault's or a manager's password field is not masked", async (t) => {
  const notes = ['Sign in with Google', 'jane.doe1987@fastmail.com', 'xq_Wombat_7731_zk'];
  const passwords = [...notes, PASSWORD];

  // Version 1 stored each of these as strong, and knew nothing of what is ordinary.
  const old = Home.fromFixture('vault-v1');
  const key = readFileSync(old.path('vault.key'), 'utf8');
  const vault = JSON.parse(decrypt(key, readFileSync(old.path('vault.enc'), 'utf8')));
  const [first] = vault.items;
  assert.deepEqual([vault.version, first.strengths.password], [1, 'strong']);
  vault.items = passwords.map((password, at) => ({
    ...first,
    handle: `vault_00000000000${at}`,
    name: `n${at}`,
    values: { username: notes[2], password },
    strengths: { password: 'strong' },
  }));
  writeFileSync(old.path('vault.enc'), encrypt(key, JSON.stringify(vault)));

  const bw = passwords.map((password, at) =>
    bwLogin(`n${at}`, site.origin, { username: notes[2], password }),
  );
  for (const [home, mask] of [
    [old, '{{vault:n3.password}}'],
    [homeWithManagers({ bw }).home, '{{vault:bw:n3.password}}'],
  ]) {
    const { echo } = await openTab(t, home);
    await until(async () => (await echo(PASSWORD)) === mask);
    assert.deepEqual(await echo(notes), notes);
    // In a log, an address may be a password that was filled.
    const log = (password) => `${notes[0]}\n${notes[2]}\n${password}\n`;
    assert.equal(home.must(['scrub'], { input: log(PASSWORD) }), log(mask));
  }
});

test("a common password in a tab's URL is masked in each list of targets", async (t) => {
  const proxy = await new Home([directLogin(site.origin, { password: 'hunter2' })]).serve();
  t.after(() => proxy.stop());
  const client = await Cdp.connect(proxy.endpoint);
  await client.send('Target.setDiscoverTargets', { discover: true, filter: [{}] });
  const tab = await client.newTab(site.page('<form action=/get><input name=p type=password>'));
  await tab.enter('input', PLACEHOLDER);
  await Promise.all([tab.next('Page.loadEventFired'), tab.evaluate('document.forms[0].submit()')]);
  assert.equal((await site.take('/get')).query.get('p'), 'hunter2');
  const listed = await (await fetch(`${proxy.http}/json/list`)).text();
  for (const list of [listed, JSON.stringify(await client.send('Target.getTargets'))]) {
    assert.ok(list.includes(`/get?p=${PLACEHOLDER}`), list);
  }
  assert.deepEqual(
    [listed, ...client.frames].filter((text) => text.includes('hunter2')),
    [],
  );
});

describe('a request that a client intercepts', () => {
  let proxy;
  before(
    async () =>
      (proxy = await new Home([directLogin(site.origin)]).serve({ upstream: chromium.endpoint })),
  );
  after(() => proxy.stop());

  async function send(t, connect, intercept) {
    const relay = await tap(proxy.endpoint);
    t.after(relay.stop);
    const page = await (await connect(relay.endpoint)).newPage();
    await page.goto(site.origin);
    await page.locator('#password').fill(PLACEHOLDER);
    await intercept(page);
    await page.evaluate(() => {
      const { value } = document.querySelector('#password');
      const headers = { 'x-proof': encodeURIComponent(value) };
      fetch(`/api?${new URLSearchParams({ value })}`, {
        method: 'POST',
        headers,
        body: JSON.stringify({ value }),
      });
    });
    const { query, headers, body } = await site.take('/api');
    assertNoLeak(relay.frames);
    return [query.get('value'), decodeURIComponent(headers['x-proof']), JSON.parse(body).value];
  }
  const unchanged = (r) => ({
    url: r.url(),
    headers: { ...r.headers(), 'x-more': '1' },
    postData: r.postData(),
  });

  test('goes out with the original if Playwright continues it unchanged', async (t) => {
    const route = (page) =>
      page.route(/api/, (route, request) => route.continue(unchanged(request)));
    assert.deepEqual(await send(t, connectPlaywright, route), [PASSWORD, PASSWORD, PASSWORD]);
  });

  test('goes out with the original if Puppeteer continues it unchanged', async (t) => {
    const route = (page) =>
      page.on('request', (r) => r.continue(unchanged(r))).setRequestInterception(true);
    assert.deepEqual(await send(t, connectPuppeteer, route), [PASSWORD, PASSWORD, PASSWORD]);
  });

  test('goes out with the original on a second try, after Chrome rejected the first', async (t) => {
    const retry = (request) =>
      assert
        .rejects(request.continue({ headers: { 'no name': '1' } }), /Invalid header/)
        .then(() => request.continue(unchanged(request)));
    const route = (page) => page.on('request', retry).setRequestInterception(true);
    assert.deepEqual(await send(t, connectPuppeteer, route), [PASSWORD, PASSWORD, PASSWORD]);
  });

  test('has the placeholder if the client replays it by itself', async (t) => {
    const url = (request) => request.url().replace('shop.localhost', '127.0.0.1');
    const route = (page) =>
      page.route(/api/, async (route, request) =>
        route.fulfill({ response: await route.fetch({ url: url(request) }) }).catch(() => {}),
      );
    assert.deepEqual(await send(t, connectPlaywright, route), [
      PLACEHOLDER,
      PLACEHOLDER,
      PLACEHOLDER,
    ]);
  });

  test('cannot be sent to another origin with its secret', async () => {
    const tab = await (await Cdp.connect(proxy.endpoint)).newTab(site.origin);
    await tab.enter('#password', PLACEHOLDER);
    await tab.send('Fetch.enable', { patterns: [{ urlPattern: '*/session' }] });
    const paused = tab.next('Fetch.requestPaused');
    await tab.evaluate('document.forms[0].submit()');
    const params = { requestId: (await paused).requestId, url: `${site.originOf('evil')}/session` };
    await assert.rejects(tab.send('Fetch.continueRequest', params), refusal('blocked'));
    await tab.close();
  });
});
