// Screenshots, screencasts and PDFs, and what can be neither scrubbed nor masked.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { PNG } from 'pngjs';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { connectPlaywright } from '../support/clients.js';
import { Home } from '../support/fillgate.js';
import { scratch } from '../support/scratch.js';
import {
  PASSWORD,
  PLACEHOLDER,
  assertLeak,
  assertNoLeak,
  directLogin,
  refusal,
} from '../support/secrets.js';
import { Site } from '../support/site.js';
import { readStream } from '../support/streams.js';
import { until } from '../support/wait.js';

/** As long as the password, so that the two look the same exactly when both are dots. */
const TWIN = 'Hm3PdY6c-Tb9_Ke2+Ux8=Jn5RfA7s';

let site, chromium, proxy;
before(async () => {
  [site, chromium] = await Promise.all([Site.start(), startChromium()]);
  const frame_origins = [site.originOf('sso')];
  proxy = await new Home([
    directLogin(site.origin, { frame_origins }),
    directLogin(site.origin, { frame_origins, name: 'twin', password: TWIN }),
  ]).serve();
  site.route('/form', `${STYLE}${FIELDS}`);
});
after(() => Promise.all([site, chromium, proxy].map((part) => part.stop())));

const STYLE = '<style>input { width: 400px; caret-color: transparent; outline: 0 }</style>';
const FIELDS =
  '<input id=user spellcheck=false><br><input id=password type=password spellcheck=false>';
const pixels = (png) => PNG.sync.read(png).data;
const pdfText = (pdf) => execFileSync('pdftotext', ['-', '-'], { input: pdf }).toString();

describe('a field that holds a secret', () => {
  let direct, proxied;
  before(async () => {
    [direct, proxied] = await Promise.all(
      [chromium, proxy].map((b) => connectPlaywright(b.endpoint)),
    );
  });
  after(() => Promise.all([direct.close(), proxied.close()]));

  const PLACES = {
    'the page': () => `${site.origin}/form`,
    'an out-of-process frame': () =>
      site.page(`<iframe width=600 src=${site.originOf('sso')}/form></iframe>`),
    'a shadow root': () =>
      site.page(`<p><template shadowrootmode=open>${STYLE}${FIELDS}</template></p>`),
  };
  const TOGGLES = {
    'changes its type': (field) => (field.type = 'text'),
    'also resets its style': (field) =>
      Object.assign(field, { type: 'text', style: '-webkit-text-security: none !important' }),
    'swaps it for a text box': (field) =>
      field.replaceWith(
        Object.assign(document.createElement('input'), { value: field.value, spellcheck: false }),
      ),
  };

  async function capture(browser, url, toggle, password, take, user = 'octo') {
    const page = await browser.newPage({ viewport: { width: 640, height: 200 } });
    await page.goto(url);
    const frame = page.frames().at(-1);
    await frame.fill('#password', password);
    await frame.fill('#user', user);
    await frame.locator('#password').evaluate(toggle);
    const picture = await take(page);
    await page.close();
    return picture;
  }

  const screenshot = async (page) => pixels(await page.screenshot());
  async function screencast(page) {
    const session = await page.context().newCDPSession(page);
    await page.evaluate(
      () => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))),
    );
    const frame = new Promise((resolve) => session.once('Page.screencastFrame', resolve));
    await session.send('Page.startScreencast', { format: 'png' });
    return pixels(Buffer.from((await frame).data, 'base64'));
  }

  async function assertMasked(url, toggle, take) {
    const same = async (browser, one, other, user) =>
      (await capture(browser, url, toggle, one, take)).equals(
        await capture(browser, url, toggle, other, take, user),
      );
    assert.ok(!(await same(direct, PASSWORD, TWIN)), 'it should show without the proxy');
    assert.ok(await same(proxied, PLACEHOLDER, '{{vault:twin.password}}'), 'it shows');
    assert.ok(
      !(await same(proxied, PLACEHOLDER, PLACEHOLDER, 'otto')),
      'the other field is unreadable',
    );
  }

  for (const [place, url] of Object.entries(PLACES)) {
    test(`in ${place} is masked in a screenshot`, () =>
      assertMasked(url(), TOGGLES['changes its type'], screenshot));
    test(`in ${place} is masked in a PDF`, async () => {
      const print = async (browser, password) =>
        pdfText(
          await capture(browser, url(), TOGGLES['changes its type'], password, (page) =>
            page.pdf(),
          ),
        );
      assertLeak(await print(direct, PASSWORD));
      const text = await print(proxied, PLACEHOLDER);
      assertNoLeak(text);
      assert.match(text, /octo/);
    });
  }
  for (const [how, toggle] of Object.entries(TOGGLES)) {
    test(`is masked in a screencast when a toggle ${how}`, () =>
      assertMasked(`${site.origin}/form`, toggle, screencast));
  }

  test('is readable again once it holds other text', async () => {
    const retyped = async (page) => {
      await page.fill('#password', 'plain words');
      return pdfText(await page.pdf());
    };
    const text = await capture(
      proxied,
      `${site.origin}/form`,
      TOGGLES['changes its type'],
      PLACEHOLDER,
      retyped,
    );
    assert.match(text, /plain words/);
  });

  test('is masked where the next page shows it, which is then left as it was', async () => {
    site.route('/shown', ({ body }, response) => {
      const value = new URLSearchParams(body)
        .get('p')
        .replace(/[&<"]/g, (c) => `&#${c.charCodeAt()};`);
      response.end(`<h1>Sorry</h1><p>${value}</p><input size=50 value="${value}">
        <div><template shadowrootmode=closed><b>${value}</b></template></div>`);
    });
    const url = site.page(
      '<form method=post action=/shown><input id=password name=p type=password></form>',
    );
    const print = async (browser, password) => {
      const page = await browser.newPage();
      await page.goto(url);
      await page.fill('#password', password);
      await page.press('#password', 'Enter');
      await page.waitForSelector('h1');
      const text = pdfText(await page.pdf());
      await until(async () => (await page.locator('[style]').count()) === 0);
      await page.close();
      return text;
    };
    assertLeak(await print(direct, PASSWORD));
    const text = await print(proxied, PLACEHOLDER);
    assertNoLeak(text);
    assert.match(text, /Sorry/);
  });

  test("Playwright's snapshot, trace and HAR are usable and clean", async () => {
    const record = async (browser, password) => {
      const [har, trace] = ['session.har', 'trace.zip'].map((name) => join(scratch(), name));
      const context = await browser.newContext({ recordHar: { path: har } });
      await context.tracing.start({ screenshots: true, snapshots: true });
      const page = await context.newPage();
      await page.goto(site.origin);
      await page.fill('#password', password);
      const aria = await page.locator('body').ariaSnapshot();
      await page.click('button');
      await page.waitForSelector('#done');
      await context.tracing.stop({ path: trace });
      await context.close();
      const unzip = (files) =>
        execFileSync('unzip', ['-p', trace, ...files], { encoding: 'latin1' });
      unzip(['*.trace', '*.network'])
        .trimEnd()
        .split('\n')
        .forEach((line) => JSON.parse(line));
      return [aria, execFileSync('cat', [har]).toString(), unzip([])];
    };
    (await record(direct, PASSWORD)).forEach((text) => assertLeak(text));
    const [aria, har, trace] = await record(proxied, PLACEHOLDER);
    assertNoLeak([aria, har, trace]);
    const { request } = JSON.parse(har).log.entries.find(
      (entry) => entry.request.method === 'POST',
    );
    assert.equal(new URLSearchParams(request.postData.text).get('password'), PLACEHOLDER);
  });
});

describe('what cannot be scrubbed', () => {
  let own, client;
  before(async () => {
    own = await new Home([directLogin(site.origin)]).serve();
    client = await Cdp.connect(own.endpoint);
  });
  after(() => own.stop());

  const BINARY = {
    transferMode: 'ReturnAsStream',
    streamCompression: 'gzip',
    categories: 'blink.user_timing',
  };
  async function endTrace(tab) {
    const complete = tab.next('Tracing.tracingComplete');
    await tab.send('Tracing.end');
    return readStream(tab, (await complete).stream);
  }
  const hits = async (tab, query) => {
    await tab.send('DOM.getDocument');
    return (await tab.send('DOM.performSearch', { query, includeUserAgentShadowDOM: true }))
      .resultCount;
  };
  async function heapSnapshot(tab) {
    let text = '';
    tab.on('HeapProfiler.addHeapSnapshotChunk', ({ chunk }) => (text += chunk));
    await tab.send('HeapProfiler.takeHeapSnapshot');
    return text;
  }

  test('gives the secret away on a direct connection', async () => {
    const plain = await Cdp.connect(chromium.endpoint);
    const tab = await plain.newTab(site.origin);
    await tab.enter('#password', PASSWORD);
    await tab.evaluate('kept = password.value, 0');
    assert.deepEqual([await hits(tab, 'q7x'), await hits(tab, 'q7y')], [1, 0]);
    assert.ok((await heapSnapshot(tab)).includes(PASSWORD.slice(0, 8)));
    await plain.close();
  });

  test('works before a fill, is refused after it, and works in another context', async () => {
    const tab = await client.newTab(site.origin);
    assert.ok(JSON.parse(await heapSnapshot(tab)).snapshot);
    assert.equal(await hits(tab, 'Sign in'), 1);
    await tab.send('Tracing.start', BINARY);
    assert.deepEqual([...(await endTrace(tab)).subarray(0, 2)], [0x1f, 0x8b]);

    await tab.send('Tracing.start', BINARY);
    await tab.enter('#password', PLACEHOLDER);
    await assert.rejects(endTrace(tab), refusal('unscrubbable'));
    await assert.rejects(tab.send('Tracing.start', BINARY), refusal('unscrubbable'));
    await assert.rejects(heapSnapshot(tab), refusal('unscrubbable'));

    const elsewhere = await client.newTab(
      site.origin,
      await client.send('Target.createBrowserContext'),
    );
    assert.ok(JSON.parse(await heapSnapshot(elsewhere)).snapshot);
  });

  test('a JSON trace loses its screenshots after a fill, also one that began before it', async (t) => {
    const fresh = await new Home([directLogin(site.origin)]).serve();
    t.after(() => fresh.stop());
    const tab = await (await Cdp.connect(fresh.endpoint)).newTab(site.origin);
    await tab.evaluate('setInterval(() => (comment.value = Math.random()), 50)');
    const traceConfig = { includedCategories: ['disabled-by-default-devtools.screenshot'] };
    const collected = [];
    tab.on('Tracing.dataCollected', ({ value }) => collected.push(...value));
    /** Traces until a trace has screenshots, and gives the size of the largest. */
    const largest = (transferMode, during) =>
      until(
        async () => {
          await tab.send('Tracing.start', { transferMode, traceConfig });
          await during?.();
          await tab.evaluate('new Promise((done) => setTimeout(done, 400))');
          const complete = tab.next('Tracing.tracingComplete');
          await tab.send('Tracing.end');
          const { stream } = await complete;
          const events = stream
            ? JSON.parse(await readStream(tab, stream)).traceEvents
            : collected.splice(0);
          return Math.max(0, ...events.map(({ args }) => args?.snapshot?.length ?? 0));
        },
        'a screenshot in a trace',
        120_000,
      );
    assert.ok((await largest('ReturnAsStream')) > 1000);
    let filled;
    const fill = () => (filled ??= tab.enter('#password', PLACEHOLDER));
    assert.ok((await largest('ReturnAsStream', fill)) < 1000);
    assert.ok((await largest('ReportEvents')) < 1000);
  });

  test("Chrome's own video is refused after a fill, also one that began before it", async (t) => {
    const fresh = await new Home([directLogin(site.origin)]).serve();
    t.after(() => fresh.stop());
    const agent = await Cdp.connect(fresh.endpoint);
    const tab = await agent.newTab(site.origin);
    await tab.evaluate('setInterval(() => (comment.value = Math.random()), 50)');
    await tab.send('Page.startScreenRecording');
    const { stream: handle } = await tab.send('Page.stopScreenRecording');
    await tab.send('IO.read', { handle });

    const { stream } = await tab.send('Page.startScreenRecording');
    await tab.enter('#password', PLACEHOLDER);
    await assert.rejects(tab.send('IO.read', { handle: stream }), refusal('unscrubbable'));
    await assert.rejects(tab.send('Page.stopScreenRecording'), refusal('unscrubbable'));
    const other = await agent.newTab(site.origin, await agent.send('Target.createBrowserContext'));
    await assert.rejects(other.send('Page.startScreenRecording'), refusal('unscrubbable'));
  });

  test('a search finds elements and says nothing about a secret', async () => {
    const tab = await client.newTab(site.origin);
    await tab.evaluate(`password.value = ''`);
    await tab.enter('#password', PLACEHOLDER);
    for (const query of ['q7x', 'q7y'])
      await assert.rejects(hits(tab, query), refusal('unscrubbable'));
    await tab.evaluate(`password.value += '#q7x/q7'`);
    for (const [query, count] of [
      ['#password', 1],
      ['form > input', 3],
      ['button', 1],
      ['//input[@id="user"]', 1],
      ['#q7x', 0],
      ['/q7', 0],
    ]) {
      assert.equal(await hits(tab, query), count, query);
    }
    await tab.goto(site.origin);
    assert.equal(await hits(tab, 'Sign in'), 1);
  });

  test('a PDF is refused if its title would hold a secret', async () => {
    const tab = await client.newTab(site.origin);
    await tab.enter('#password', PLACEHOLDER);
    await tab.evaluate('document.title = password.value');
    await assert.rejects(tab.send('Page.printToPDF'), refusal('unscrubbable'));
  });
});
