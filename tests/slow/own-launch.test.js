// Through `serve` and under `run`, a script gets what its library's own launch() would give it.
/* global chromium, puppeteer */
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { Home } from '../support/fillgate.js';
import { OWN_LAUNCH, agent, alone, resultOf, underRun } from '../support/launching.js';
import { Site } from '../support/site.js';
import { sleep, until } from '../support/wait.js';

let site, home, proxy;
before(async () => {
  [site, home] = [await Site.start(), new Home()];
  proxy = await home.serve();
  const client = await Cdp.connect(proxy.endpoint);
  const tab = await client.newTab(site.origin);
  const pdf = Buffer.from((await tab.send('Page.printToPDF')).data, 'base64');
  await tab.close();
  site.route('/a.pdf', (_, response) =>
    response.setHeader('content-type', 'application/pdf').end(pdf),
  );
  site.route('/pdf', '<title>Outer</title><iframe src=/a.pdf></iframe>');
  site.route('/opener', `<script>setTimeout(() => (window.opened = Boolean(open('/'))))</script>`);
  site.route('/long', '<div style="height: 5000px"></div>');
});
after(() => Promise.all([site.stop(), proxy.stop()]));

async function ordinaryWork({ library, options, endpoint, origin }) {
  const connect = {
    chromium: () => chromium.connectOverCDP(endpoint),
    puppeteer: () => puppeteer.connect({ browserWSEndpoint: endpoint }),
  };
  const browser = await (endpoint
    ? connect[library]()
    : { chromium, puppeteer }[library].launch(options));
  const page = await browser.newPage();
  const failure = (url) => page.goto(url).catch((it) => it.message.split('\n')[0]);
  const results = { invalid: await failure('asdf'), scheme: await failure('htp://shop') };
  await page.goto(`${origin}/long`);
  results.width = await page.evaluate(() => innerWidth - document.documentElement.clientWidth);
  await page.goto(origin.replace('shop', 'other'));
  await page.goBack({ timeout: 20_000 });
  results.back = page.url();
  if (library === 'chromium')
    results.hover = await page.evaluate(() => matchMedia('(hover)').matches);
  await page.goto(`${origin}/pdf`);
  const hasViewer = () => page.frames().some((it) => it.url().startsWith('chrome-extension:'));
  for (let tries = 0; tries < 100 && !hasViewer(); tries += 1)
    await new Promise((done) => setTimeout(done, 100));
  results.hasViewer = hasViewer();
  results.frames = [];
  for (const frame of page.frames()) {
    results.frames.push([
      await frame.evaluate(() => 1 + 1),
      (await frame.$$('input[name=none]')).length,
      typeof (await frame.content()),
    ]);
  }
  // Even with no proxy, Puppeteer can wait for ever to leave a page that has a PDF viewer.
  const next = await browser.newPage();
  await next.goto(`${origin}/opener`);
  results.popup = await (await next.waitForFunction(() => String(window.opened ?? ''))).jsonValue();
  results.browsers = browser.targets?.().filter((it) => it.type() === 'browser').length;
  await browser.close();
  return results;
}

for (const library of ['chromium', 'puppeteer']) {
  test(`${library}: history, popups, PDFs, mistyped URLs and targets`, async () => {
    const work = (more) => agent(ordinaryWork, { library, origin: site.origin, ...more });
    const own = await resultOf(alone(work({ options: OWN_LAUNCH })));
    assert.deepEqual([own.popup, own.back, own.hasViewer], ['true', `${site.origin}/long`, true]);
    assert.deepEqual(await resultOf(alone(work({ endpoint: proxy.endpoint }))), own);
    assert.deepEqual(await resultOf(underRun(home, work())), own);
  });
}

test('a tab that is closed as its next page arrives does close', async () => {
  const client = await Cdp.connect(proxy.endpoint);
  const closed = [];
  for (let delay = 0; delay < 24; delay += 2) {
    const tab = await client.newTab(site.origin);
    await new Promise((answered) => {
      site.route('/next', (_, response) => answered(response.end('next')));
      tab.send('Page.navigate', { url: `${site.origin}/next` }).catch(() => {});
    });
    await sleep(delay);
    await tab.close();
    closed.push(tab.targetId);
  }
  await until(async () => {
    const { targetInfos } = await client.send('Target.getTargets');
    return targetInfos.every((it) => !closed.includes(it.targetId));
  });
  await client.close();
});

test("no script reaches the PDF viewer, which could open the browser's own pages", async (t) => {
  const ranInViewer = async (endpoint) => {
    const client = await Cdp.connect(endpoint);
    const tab = await client.newTab();
    const hold = { autoAttach: true, waitForDebuggerOnStart: true, flatten: true };
    const source = `if (self.chrome?.tabs) chrome.tabs.create({ url: '${site.origin}/escaped' })`;
    let viewer;
    client.on('Target.attachedToTarget', ({ sessionId, targetInfo }, parent) => {
      if (!parent) return;
      const send = (method, params) => client.send(method, params, sessionId).catch(() => {});
      send('Page.enable');
      send('Page.addScriptToEvaluateOnNewDocument', { source });
      send('Runtime.runIfWaitingForDebugger');
      viewer ??= targetInfo.type === 'iframe' && send;
    });
    await tab.send('Target.setAutoAttach', hold);
    await tab.goto(`${site.origin}/pdf`);
    await until(() => viewer);
    await sleep(1500);
    const { result } = await viewer('Runtime.evaluate', { expression: 'typeof self.chrome?.tabs' });
    await tab.close();
    return [result.value, site.requests.splice(0).some(({ path }) => path === '/escaped')];
  };
  const direct = await startChromium();
  t.after(() => direct.stop());
  assert.deepEqual(await ranInViewer(direct.endpoint), ['object', true]);
  assert.deepEqual(await ranInViewer(proxy.endpoint), ['undefined', false]);
});
