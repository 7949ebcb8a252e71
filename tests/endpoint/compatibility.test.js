// What works on a direct connection gives the same results through fillgate.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { startChromium } from '../support/chromium.js';
import { connectPlaywright, connectPuppeteer } from '../support/clients.js';
import { Home } from '../support/fillgate.js';
import { scratch } from '../support/scratch.js';
import { login } from '../support/secrets.js';
import { Site } from '../support/site.js';

let site, chromium, proxies;
before(async () => {
  [site, chromium] = await Promise.all([Site.start(), startChromium()]);
  const home = new Home([login(site.origin)]);
  proxies = await Promise.all([home.serve(), home.serve({ upstream: chromium.endpoint })]);
  site.route('/file', (_, response) => {
    response.setHeader('content-disposition', 'attachment; filename=report.bin');
    response.end(Buffer.from([0, 1, 2, 255]));
  });
  site.route(
    '/work',
    `<a id=popup href=/ target=_blank>popup</a> <a id=download href=/file>download</a>
     <input id=upload type=file> <textarea id=text></textarea>
     <iframe src="${site.originOf('other')}"></iframe>
     <script>keys = []; text.onkeydown = text.onkeyup = (e) => keys.push(e.type + e.key)</script>`,
  );
});
after(() => Promise.all([site, ...proxies, chromium].map((part) => part.stop())));

const JSON_TEXT = '{"a":{"b":"{{c}}"},"d":"{{vault"}';
const upload = join(scratch(), 'notes.txt');
writeFileSync(upload, 'some notes');
const uploaded = (page) => page.$eval('#upload', (input) => input.files[0].text());
const typed = (page) => page.$eval('#text', (box) => [box.value, window.keys]);

async function withPlaywright(endpoint) {
  const browser = await connectPlaywright(endpoint);
  const [context, other] = [await browser.newContext(), await browser.newContext()];
  const page = await context.newPage();
  await page.route('**/api', (route) => route.fulfill({ body: 'routed' }));
  await page.goto(site.origin);
  const results = { picture: await page.screenshot() };
  await page.goto(`${site.origin}/work`);
  // Chromium stores a script's cookie in the background. Reading it back waits for that.
  await page.evaluate("document.cookie = 'a=1'; document.cookie");
  results.cookies = [(await context.cookies()).length, (await other.cookies()).length];
  results.routed = await page.evaluate(() => fetch('/api').then((response) => response.text()));
  results.frame = await page.frameLocator('iframe').locator('button').innerText();
  const [download] = await Promise.all([page.waitForEvent('download'), page.click('#download')]);
  results.download = [download.suggestedFilename(), readFileSync(await download.path())];
  await page.setInputFiles('#upload', upload);
  results.upload = await uploaded(page);
  await page.locator('#text').pressSequentially(JSON_TEXT);
  results.typed = await typed(page);
  page.once('dialog', (dialog) => dialog.accept('answer'));
  results.dialog = await page.evaluate(() => prompt('question'));
  await page.exposeFunction('double', (number) => 2 * number);
  results.binding = await page.evaluate(() => window.double(21));
  const session = await context.newCDPSession(page);
  results.session = await session.send('Runtime.evaluate', { expression: '1 + 1' });
  const [popup] = await Promise.all([page.waitForEvent('popup'), page.click('#popup')]);
  results.popup = await popup.innerText('button');
  await browser.close();
  return results;
}

async function withPuppeteer(endpoint) {
  const browser = await connectPuppeteer(endpoint);
  const context = await browser.createBrowserContext();
  const page = await context.newPage();
  await page.setRequestInterception(true);
  page.on('request', (request) =>
    request.url().endsWith('/api') ? request.respond({ body: 'routed' }) : request.continue(),
  );
  await page.goto(site.origin);
  const results = { picture: await page.screenshot() };
  await page.goto(`${site.origin}/work`);
  results.routed = await page.evaluate(() => fetch('/api').then((response) => response.text()));
  results.frame = await page.frames()[1].$eval('button', (button) => button.innerText);
  await (await page.$('#upload')).uploadFile(upload);
  results.upload = await uploaded(page);
  await page.type('#text', JSON_TEXT);
  results.typed = await typed(page);
  results.pdf = Buffer.from(await page.pdf()).toString('latin1', 0, 5);
  const opened = new Promise((resolve) => page.once('popup', resolve));
  await page.click('#popup');
  const button = await (await opened).waitForSelector('button');
  results.popup = await button.evaluate((element) => element.innerText);
  await context.close();
  await browser.disconnect();
  return results;
}

for (const work of [withPlaywright, withPuppeteer]) {
  test(`${work.name}, in launch and upstream mode`, async () => {
    const direct = await work(chromium.endpoint);
    assert.equal(direct.typed[0], JSON_TEXT);
    for (const proxy of proxies) assert.deepEqual(await work(proxy.endpoint), direct);
  });
}

test('both libraries work side by side on one link', async () => {
  const results = await Promise.all(
    [withPlaywright, withPuppeteer].map((work) => work(proxies[0].endpoint)),
  );
  for (const { typed, routed } of results)
    assert.deepEqual([typed[0], routed], [JSON_TEXT, 'routed']);
});
