// What the person can rule out in config.toml.
import assert from 'node:assert/strict';
import { homedir } from 'node:os';
import { dirname } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { LIBRARIES, connectPlaywright } from '../support/clients.js';
import { Home, serveArguments } from '../support/fillgate.js';
import { PASSWORD, PLACEHOLDER, login } from '../support/secrets.js';
import { SIGN_IN_FORM, Site } from '../support/site.js';
import { sleep } from '../support/wait.js';

let site;
before(async () => {
  site = await Site.start();
  site.route('/to', ({ query }, response) =>
    response.writeHead(302, { location: query.get('url') }).end(),
  );
});
after(() => site.stop());

const rule = (name) => new RegExp(`fillgate: blocked: .* by the rule ${name}: `);

async function serve(t, config) {
  const home = new Home([login(site.origin)]);
  home.configure(config);
  const proxy = await home.serve();
  t.after(() => proxy.stop());
  const client = await Cdp.connect(proxy.endpoint);
  const rules = () => new Set(home.audit().map((row) => row.rule));
  return { proxy, client, tab: await client.newTab(site.origin), rules };
}

const fetched = (tab, url) =>
  tab.evaluate(`fetch('${url}', { mode: 'no-cors' }).then(() => true, () => false)`);

/** The ways for a page to ask for a URL. */
const WAYS = {
  fetch: fetched,
  redirect: (tab, url) => fetched(tab, `/to?url=${url}`),
  image: (tab, url) => tab.goto(site.page(`<img src=${url}>`)),
  frame: (tab, url) => tab.goto(site.page(`<iframe src=${url}></iframe>`)),
  script: (tab, url) => tab.goto(site.page(`<script src=${url}></script>`)),
  worker: (tab, url) =>
    tab.evaluate(`new Promise((resolve) => {
      const code = "fetch('${url}', { mode: 'no-cors' }).catch(() => {}).then(() => postMessage(0))";
      new Worker(URL.createObjectURL(new Blob([code]))).onmessage = () => resolve();
    })`),
};

test('with no site list, each way reaches the other site', async (t) => {
  const { tab } = await serve(t, '');
  for (const [name, ask] of Object.entries(WAYS)) {
    await ask(tab, `${site.originOf('x.ads')}/${name}`);
    await site.take(`/${name}`);
  }
});

const SITE_RULES = {
  'sites.allow': 'allow = ["shop.localhost"]',
  'sites.deny': 'deny = ["*.ads.localhost"]',
  'sites.block_private': 'block_private = true\nprivate_exceptions = ["shop.localhost"]',
};
for (const [name, setting] of Object.entries(SITE_RULES)) {
  test(`${name} stops navigations, redirects and requests`, async (t) => {
    const { client, tab, rules } = await serve(t, `[sites]\n${setting}`);
    const url = `${site.originOf('x.ads')}/ruled-out`;
    await assert.rejects(tab.send('Page.navigate', { url }), rule(name));
    await assert.rejects(client.send('Target.createTarget', { url }), rule(name));

    assert.equal(await fetched(tab, '/allowed'), true);
    assert.equal(await fetched(tab, url), false);
    for (const ask of Object.values(WAYS)) await ask(tab, url);
    const loaded = tab.send('Network.loadNetworkResource', {
      frameId: tab.targetId,
      url: `${site.origin}/to?url=${url}`,
      options: { disableCache: true, includeCredentials: false },
    });
    await assert.rejects(loaded, rule('sites'));
    const proxyServer = new URL(url).host;
    await assert.rejects(client.send('Target.createBrowserContext', { proxyServer }), rule(name));
    const redirected = await tab.send('Page.navigate', { url: `${site.origin}/to?url=${url}` });
    assert.equal(redirected.errorText, 'net::ERR_BLOCKED_BY_CLIENT');

    assert.ok(!site.requests.some(({ path }) => path === '/ruled-out'));
    assert.ok(rules().has(name));
  });
}

test('denied_methods takes names and whole domains', async (t) => {
  const { tab, rules } = await serve(t, 'denied_methods = ["Page.printToPDF", "Storage.*"]');
  await assert.rejects(tab.send('Page.printToPDF'), rule('denied_methods'));
  await assert.rejects(tab.send('Storage.getCookies'), rule('denied_methods'));
  await tab.send('Page.getFrameTree');
  assert.ok(rules().has('denied_methods'));
});

test('denied_methods holds for the /json routes too', async (t) => {
  const { proxy, tab } = await serve(
    t,
    'denied_methods = ["Target.getTargets", "Target.activateTarget"]',
  );
  for (const route of ['', '/list', `/activate/${tab.targetId}`]) {
    const answer = await fetch(`${proxy.http}/json${route}`);
    assert.equal(answer.status, 403);
    assert.match(await answer.text(), rule('denied_methods'));
  }
});

describe('hide_credentials', () => {
  const [COOKIE, BEARER] = ['c00k1e-5f3a9d', 'b3arer-77e1c0'];
  async function browse(t, config) {
    site.route('/account', (_, response) => {
      response.setHeader('set-cookie', `session=${COOKIE}; HttpOnly`);
      const bearer = [...BEARER].map((letter) => letter.charCodeAt(0));
      response.end(`${SIGN_IN_FORM}<script>call = () => fetch('/api', {
        headers: { authorization: 'Bearer ' + String.fromCharCode(${bearer}) } }).then(() => {})
      </script>`);
    });
    const { client, tab } = await serve(t, config);
    tab.on('Fetch.requestPaused', ({ requestId, request }) => {
      const headers = Object.entries(request.headers).map(([name, value]) => ({ name, value }));
      tab.send('Fetch.continueRequest', { requestId, headers }).catch(() => {});
    });
    await tab.send('Network.enable');
    await tab.send('Fetch.enable');
    await tab.goto(`${site.origin}/account`);
    await tab.evaluate('call()');
    const { headers } = await site.take('/api');
    assert.deepEqual(
      [headers.cookie, headers.authorization],
      [`session=${COOKIE}`, `Bearer ${BEARER}`],
    );
    for (const method of ['Network.getCookies', 'Network.getAllCookies', 'Storage.getCookies']) {
      assert.equal((await tab.send(method)).cookies[0].name, 'session');
    }
    return [COOKIE, BEARER].filter((value) => client.frames.join().includes(value));
  }

  test('off, a client sees both', async (t) =>
    assert.deepEqual(await browse(t, ''), [COOKIE, BEARER]));
  test('on, it sees neither, and the server still gets them', async (t) =>
    assert.deepEqual(await browse(t, 'hide_credentials = true'), []));
});

test("restrict_evaluate refuses an agent's scripts, and not the libraries' own", async (t) => {
  const { proxy, tab, rules } = await serve(t, 'restrict_evaluate = true');
  for (const script of ['document.cookie', 'localStorage.a', 'navigator.clipboard', 'fetch("/")']) {
    await assert.rejects(tab.evaluate(script), rule('restrict_evaluate'));
  }
  for (const { connect, leave } of Object.values(LIBRARIES)) {
    const browser = await connect(proxy.endpoint);
    const page = await browser.newPage();
    await page.exposeFunction('double', (number) => 2 * number);
    await page.goto(site.origin);
    assert.equal(await page.evaluate(() => window.double(21)), 42);
    await assert.rejects(
      page.evaluate(() => document.cookie),
      rule('restrict_evaluate'),
    );
    await page.locator('#password').fill(PLACEHOLDER);
    await page.screenshot();
    if (connect === connectPlaywright) await page.locator('body').ariaSnapshot();
    await page.locator('button').click();
    assert.equal((await site.takeForm()).password, PASSWORD);
    await leave(browser);
  }
  assert.ok(rules().has('restrict_evaluate'));
});

test('idle_timeout drops a silent client, and keeps a busy one', async (t) => {
  const { proxy, client, rules } = await serve(t, 'idle_timeout = "3s"');
  const busy = await Cdp.connect(proxy.endpoint);
  let ending;
  client.closed.then((closed) => (ending = closed));
  while (!ending) await busy.send('Browser.getVersion').then(() => sleep(100));
  assert.match(ending.reason, /blocked: .*idle_timeout/);
  await busy.send('Browser.getVersion');
  assert.ok(rules().has('idle_timeout'));
});

test('a mistake in the config stops the start, and names its line', () => {
  const home = new Home();
  for (const [text, expected] of [
    ['# mine\n\nhide_credential = true', /line 3: unknown field `hide_credential`/],
    ['[sites]\nalow = []', /line 2: unknown field `alow`/],
    ['[sites]\nallow = ["*.co.uk"]', /line 2: .*public suffix/],
    ['[sites]\nallow = ["*.github.io"]', /line 2: .*public suffix/],
    ['[sites]\ndeny = ["example.com/path"]', /line 2: .*no path/],
    ['denied_methods = ["getCookies"]', /line 1: .*Network.getCookies/],
    ['idle_timeout = "soon"', /line 1: /],
    ...['/', '~', homedir(), dirname(homedir()), `${homedir()}/a/..`].map((folder) => [
      `[files]\nfolders = ["${folder}"]`,
      /line 2: .*can't be listed/,
    ]),
  ]) {
    home.configure(text);
    const { status, stderr } = home.run(serveArguments());
    assert.match(stderr, expected);
    assert.equal(status, 1);
  }
});
