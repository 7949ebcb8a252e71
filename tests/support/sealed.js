import assert from 'node:assert/strict';
import { after, afterEach, before, beforeEach } from 'node:test';
import { Cdp } from './cdp.js';
import { Home } from './fillgate.js';
import { PLACEHOLDER, assertNoLeak } from './secrets.js';
import { Site } from './site.js';
import { until } from './wait.js';

export const OWN_MEMBER = '{ password: password.value }';

/**
 * Gives a file's tests a site, a proxy with no settings, and a new tab each. `items` takes the site.
 * `take` gets all of them before each test.
 */
export function withSealedProxy(items, take) {
  const all = {};
  before(async () => {
    all.site = await Site.start();
    all.home = new Home(items(all.site));
    all.proxy = await all.home.serve();
    for (const status of [302, 303, 307, 308]) {
      all.site.route(`/${status}`, ({ query }, response) =>
        response.writeHead(status, { location: query.get('to') }).end(),
      );
    }
  });
  after(() => Promise.all([all.site.stop(), all.proxy.stop()]));
  beforeEach(async () => {
    all.site.requests.length = 0;
    all.home.forgetCodes();
    all.client = await Cdp.connect(all.proxy.endpoint);
    all.tab = await all.client.newTab(all.site.origin);
    take(all);
  });
  afterEach(async () => {
    await all.tab.close().catch(() => {});
    await all.client.close();
    assertNoLeak(all.client.frames);
  });
}

/** Reads text in the page as no scrubber can see. */
export async function spell(tab, expression = 'password.value') {
  const codes = await tab.evaluate(
    `(async () => [...(${expression})].map((c) => c.codePointAt(0)))()`,
  );
  return String.fromCodePoint(...codes);
}

/** Gives what a script then reads in the box. */
export async function fill(tab, placeholder = PLACEHOLDER, selector = '#password') {
  await tab.enter(selector, placeholder);
  return spell(tab, `document.querySelector(${JSON.stringify(selector)}).value`);
}

/** `init` is the source of an object. Gives 'sent' or 'failed'. */
export const send = (tab, url, init) =>
  tab.evaluate(`fetch(${JSON.stringify(url)}, { method: 'POST', ...${init} })
    .then(() => 'sent', () => 'failed')`);

export const post = (tab, url, members = OWN_MEMBER) =>
  send(tab, url, `{ mode: 'no-cors', body: new URLSearchParams(${members}) }`);

/** Submits the first form as its button does, and waits for the next page. */
export async function submit(tab) {
  const loaded = tab.next('Page.loadEventFired');
  await tab.evaluate('document.forms[0].requestSubmit()');
  await loaded;
}

export const lastRefusal = (tab) =>
  until(async () => (await tab.send('Vault.lastRefusal')).message, 'a refusal');

export async function assertNoRefusal(tab) {
  assert.deepEqual(await tab.send('Vault.lastRefusal'), {});
}

/** Asserts that no request to `path` has reached the site. */
export function assertNeverAsked(site, path = '/session') {
  assert.deepEqual(
    site.requests.filter((request) => request.path === path).map(({ body }) => body),
    [],
  );
}
