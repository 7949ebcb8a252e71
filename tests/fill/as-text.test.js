// A placeholder that is not typed must not reach a site as text.
import assert from 'node:assert/strict';
import { after, afterEach, before, beforeEach, test } from 'node:test';
import { connectPlaywright, connectPuppeteer } from '../support/clients.js';
import { Home } from '../support/fillgate.js';
import { PASSWORD, PLACEHOLDER, login, refusal } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { sleep } from '../support/wait.js';

const BAD = refusal('bad_placeholder');
let site, proxy, browser, page;
before(async () => {
  site = await Site.start();
  proxy = await new Home([login(site.origin)]).serve();
  browser = await connectPlaywright(proxy.endpoint);
});
beforeEach(async () => {
  page = await browser.newPage();
  await page.goto(site.origin);
});
afterEach(async () => {
  await page.close();
  const shown = site.requests
    .splice(0)
    .map(({ url, body, headers }) => JSON.stringify([url, body, headers]));
  assert.deepEqual(
    shown.filter((text) => text.includes('vault')),
    [],
  );
});
after(() => Promise.all([site.stop(), proxy.stop()]));

async function assertSignsIn() {
  await page.fill('#password', PLACEHOLDER);
  await page.click('button');
  assert.equal((await site.takeForm()).password, PASSWORD);
}

for (const [name, script] of Object.entries({
  'sets a value': `password.value = '${PLACEHOLDER}'`,
  'builds the placeholder': `password.setAttribute('value', '{{vault:' + 'shop.password}}')`,
  'sets a value and submits': `password.value = '${PLACEHOLDER}'; document.forms[0].submit()`,
  'posts it': `fetch('/session', { method: 'POST', body: JSON.stringify({ password: '${PLACEHOLDER}' }) })`,
  'sends it as Basic': `fetch('/session', { headers: { authorization: 'Basic ' + btoa('a:${PLACEHOLDER}') } })`,
})) {
  test(`a script that ${name} is refused, with what to do`, async () => {
    await assert.rejects(page.evaluate(script), /bad_placeholder: .*type it into the field/);
    assert.equal(await page.inputValue('#password'), '');
    assert.ok(!site.requests.some(({ path }) => path === '/session'));
    await assertSignsIn();
  });
}

test('so is one that gets it as an argument, in a frame, or from Puppeteer', async (t) => {
  await page.goto(site.page(`<iframe src=${site.originOf('other')}></iframe>`));
  const set = (box, text) => (box.value = text);
  await assert.rejects(page.frames()[1].$eval('#password', set, PLACEHOLDER), BAD);
  const other = await connectPuppeteer(proxy.endpoint);
  t.after(() => other.disconnect());
  const own = await other.newPage();
  await own.goto(site.origin);
  await assert.rejects(own.$eval('#password', set, PLACEHOLDER), BAD);
  await own.close();
});

test('a value that is set later stops its request, and fails the next action', async () => {
  await page.evaluate(`setTimeout(() => (password.value = '${PLACEHOLDER}'), 700)`);
  await sleep(900);
  await assert.rejects(
    page.click('button').then(() => page.content()),
    BAD,
  );
});

test('a script that only mentions a placeholder runs', async () => {
  assert.equal(await page.evaluate((text) => text.length, PLACEHOLDER), PLACEHOLDER.length);
  assert.equal(await page.getByText(PLACEHOLDER).count(), 0);
  await assertSignsIn();
});

test('prompt() is dismissed, and the answer refused', async () => {
  const answer = page.waitForEvent('dialog').then((dialog) => dialog.accept(PLACEHOLDER));
  const [got] = await Promise.all([page.evaluate(() => prompt()), assert.rejects(answer, BAD)]);
  assert.equal(got, null);
});

test('a URL or a header with one is refused, and names httpCredentials', async () => {
  const advice = /bad_placeholder: .*httpCredentials/;
  await assert.rejects(page.goto(`${site.origin}/?password=${PLACEHOLDER}`), advice);
  await assert.rejects(page.goto(site.origin.replace('//', `//a:${PLACEHOLDER}@`)), advice);
  const authorization = `Basic ${btoa(`a:${PLACEHOLDER}`)}`;
  await assert.rejects(page.setExtraHTTPHeaders({ authorization }), advice);
});

test('a route that edits the masked body is stopped', async () => {
  await page.route('**/session', (route) =>
    route.continue({ postData: `${route.request().postData()}&more=1` }),
  );
  await page.fill('#password', PLACEHOLDER);
  await assert.rejects(
    page.click('button').then(() => page.content()),
    BAD,
  );
});

test('route.fetch() on a sign-in is reported at once, and a mock is not', async () => {
  await page.route('**/session', (route) => route.fulfill({ body: 'Mocked' }));
  await page.fill('#password', PLACEHOLDER);
  await page.click('button');
  assert.equal(await page.innerText('body'), 'Mocked');

  await page.goto(site.origin);
  const url = `http://127.0.0.1:${site.port}/session`;
  await page.route('**/session', async (route) =>
    route.fulfill({ response: await route.fetch({ url }) }),
  );
  await page.fill('#password', PLACEHOLDER);
  await assert.rejects(
    page.click('button').then(() => page.content()),
    /bad_placeholder: .*route\.fetch/,
  );
  assert.equal((await site.takeForm()).password, PLACEHOLDER);
});
