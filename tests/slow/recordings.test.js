// Recordings: masked, owner-only, bounded, and played beside the audit rows.
import assert from 'node:assert/strict';
import { appendFileSync, cpSync, existsSync, readFileSync, readdirSync, statSync } from 'node:fs';
import { after, before, describe, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { connectPlaywright } from '../support/clients.js';
import { Calls, openConsole } from '../support/console.js';
import { Home } from '../support/fillgate.js';
import { PASSWORD, PLACEHOLDER, assertNoLeak, directLogin } from '../support/secrets.js';
import { SIGN_IN_FORM, Site } from '../support/site.js';
import { until } from '../support/wait.js';

let site, chromium, browser;
before(async () => {
  [site, chromium] = await Promise.all([Site.start(), startChromium()]);
  browser = await connectPlaywright(chromium.endpoint);
});
after(() => Promise.all([site.stop(), chromium.stop()]));

const filesOf = (home) =>
  existsSync(home.path('recordings'))
    ? readdirSync(home.path('recordings')).map((name) => home.path(`recordings/${name}`))
    : [];

/** Each frame of a tab, read from the files as the docs describe them. */
function framesOf(home, { targetId }) {
  const indexes = filesOf(home).filter((file) => file.endsWith(`${targetId}.jsonl`));
  return indexes.flatMap((index) => {
    const lines = readFileSync(index, 'utf8').split('\n').slice(1, -1);
    const pictures = readFileSync(index.replace(/jsonl$/, 'mjpeg'));
    const cut = ({ offset, length }) => pictures.subarray(offset, offset + length);
    const frames = lines.map((line) => JSON.parse(line));
    return frames.map((frame) => ({ ...frame, jpeg: frame.picture && cut(frame.picture) }));
  });
}

describe('with record_sessions', () => {
  // Its letters are far wider than dots, so a red block after the text shows how it was drawn.
  const WIDE = 'WWMMQWWMWQQMWWMQWMWW';
  const echo = (text) => `<title>Welcome ${text}</title><body style="margin: 0; background: blue">
    <p style="font: 40px sans-serif; white-space: nowrap; margin: 0">${text}<b style="position:
    absolute; width: 60px; height: 99px; background: red"></b></p>`;

  let home, proxy, agent, decoder;
  before(async () => {
    home = new Home([
      directLogin(site.origin),
      directLogin(site.origin, { name: 'wide', password: WIDE }),
    ]);
    home.configure('record_sessions = true');
    proxy = await home.serve();
    [agent, decoder] = await Promise.all([Cdp.connect(proxy.endpoint), browser.newPage()]);
  });
  after(() => proxy.stop());

  /** Where the red block begins, or -1. */
  const blockAt = (jpeg) =>
    decoder.evaluate(async (base64) => {
      const image = Object.assign(new Image(), { src: `data:image/jpeg;base64,${base64}` });
      await image.decode();
      const context = new OffscreenCanvas(image.width, 99).getContext('2d');
      context.drawImage(image, 0, 0);
      const { data } = context.getImageData(0, 80, image.width, 1);
      return [...Array(image.width).keys()].findIndex((x) => data[4 * x] - data[4 * x + 2] > 150);
    }, jpeg.toString('base64'));
  const blocksIn = async (tab) => {
    const pictures = framesOf(home, tab).flatMap(({ jpeg }) => jpeg ?? []);
    return (await Promise.all(pictures.map(blockAt))).filter((at) => at >= 0);
  };

  test('a secret that the site sends back is dots in each frame', async () => {
    const welcome = site.page(echo(WIDE));
    const direct = await browser.newPage();
    await direct.goto(welcome);
    const legible = await blockAt(await direct.screenshot({ type: 'jpeg' }));
    await direct.addStyleTag({ content: 'p { -webkit-text-security: disc }' });
    const dots = await blockAt(await direct.screenshot({ type: 'jpeg' }));
    await direct.close();
    assert.ok(legible - dots > 200, 'the secret should show without the proxy');

    const tab = await agent.newTab(site.origin);
    await tab.enter('#password', '{{vault:wide.password}}');
    await tab.goto(welcome);
    await until(async () => (await blocksIn(tab)).length > 0);
    await until(() => tab.evaluate('!document.querySelector("p").style.webkitTextSecurity'));

    // A page that draws it afresh all the time still gets pictures.
    const count = (await blocksIn(tab)).length;
    await tab.evaluate(`setInterval(() => {
      const old = document.querySelector('p'), fresh = old.cloneNode(true);
      fresh.style.webkitTextSecurity = '';
      fresh.id = performance.now();
      old.replaceWith(fresh);
      document.body.style.borderBottom = Math.random() * 50 + 'px solid';
    })`);
    await until(async () => (await blocksIn(tab)).length > count + 1);

    // One that undoes each concealment gets a gap.
    await tab.evaluate(`new MutationObserver(() => {
      document.querySelector('p').style.webkitTextSecurity = '';
    }).observe(document, { subtree: true, attributes: true })`);
    await until(() => framesOf(home, tab).some(({ picture }) => picture === null));
    for (const at of await blocksIn(tab)) assert.ok(Math.abs(at - dots) < 9, `${at}, not ${dots}`);
    assertNoLeak(JSON.stringify(framesOf(home, tab).map(({ title }) => title)), WIDE);
    await tab.close();
  });

  test('a tab that outlives its client gets a last frame, which is masked', async () => {
    const direct = await browser.newPage();
    await direct.setContent(`${echo(WIDE)}<style>p { -webkit-text-security: disc }</style>`);
    const dots = await blockAt(await direct.screenshot({ type: 'jpeg' }));
    await direct.close();

    const hasty = await Cdp.connect(proxy.endpoint);
    const tab = await hasty.newTab(site.origin);
    await tab.enter('#password', '{{vault:wide.password}}');
    const since = new Date().toISOString();
    await tab.evaluate('setInterval(() => document.forms[0]?.append(Math.random()), 100)');
    await until(() => framesOf(home, tab).some(({ time }) => time > since));
    // The camera now pauses.
    await tab.evaluate(`document.documentElement.innerHTML =
      ${JSON.stringify(echo('SECRET'))}.replaceAll('SECRET', password.value)`);
    await hasty.close();
    const at = await until(async () => (await blocksIn(tab))[0]);
    assert.ok(Math.abs(at - dots) < 9, `${at}, not ${dots}`);
    await agent.send('Target.closeTarget', { targetId: tab.targetId });
  });

  test("one that has ended says when, and takes none of its tab's later rows", async () => {
    const tab = await agent.newTab(site.origin);
    await until(() => framesOf(home, tab).length > 0);
    await tab.enter('#password', PLACEHOLDER);
    await tab.close();
    const end = await until(() => framesOf(home, tab).find((frame) => frame.until));
    const row = { ...home.audit().at(-1), item: 'later', time: end.until };
    appendFileSync(home.path('audit.jsonl'), `${JSON.stringify(row)}\n`);
    const calls = await Calls.enter(home);
    const { id } = (await calls.call('recordings/list')).find((it) => it.tab === tab.targetId);
    const { frames, rows } = await calls.call('recordings/show', { id });
    assert.deepEqual(
      [frames.length, rows.map(({ item }) => item)],
      [framesOf(home, tab).length - 1, ['shop']],
    );
  });

  test('a title that Chrome makes from the address is left out', async () => {
    const pixel =
      'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';
    site.route('/t0ken.png', (_, response) => {
      response.setHeader('content-type', 'image/png').end(Buffer.from(pixel, 'base64'));
    });
    site.route('/t0ken', 'No title');
    for (const [url, made] of [
      [`${site.originOf('xn--bcher-kva')}/t0ken?t0ken`, /^bücher.*t0ken/],
      [`${site.origin}/t0ken.png`, /^t0ken.png \(1×1\)/],
    ]) {
      const tab = await agent.newTab(url);
      const info = () => agent.send('Target.getTargetInfo', { targetId: tab.targetId });
      await until(async () => made.test((await info()).targetInfo.title));
      const since = new Date().toISOString();
      await tab.evaluate('setInterval(() => document.body.prepend(Math.random()), 100)');
      await until(() => framesOf(home, tab).some(({ time }) => time > since));
      await tab.close();
      for (const { title } of framesOf(home, tab)) assert.doesNotMatch(title, /t0ken/);
    }
  });

  test('a tab is played beside its own audit rows, and can be deleted', async () => {
    const title = '<i>Shop</i>';
    const untitled = `${site.origin}/?reset=s3cretQuery`;
    const tab = await agent.newTab(untitled);
    await until(() => framesOf(home, tab).length > 0);
    await tab.goto(site.page(`<title>${title}</title><body bgcolor=lime>${SIGN_IN_FORM}`));
    await tab.enter('#password', PLACEHOLDER);
    const [{ time }] = home.audit().slice(-1);
    await tab.enter('#user', 'octo');
    await until(() => framesOf(home, tab).some((frame) => frame.time > time));
    await tab.close();

    const written = filesOf(home).map((file) => readFileSync(file, 'latin1'));
    for (const secret of [PASSWORD, 's3cretQuery']) assertNoLeak(written, secret);
    const modes = [home.path('recordings'), ...filesOf(home)].map(
      (it) => statSync(it).mode & 0o777,
    );
    assert.deepEqual(new Set(modes), new Set([0o700, 0o600]));

    const page = await openConsole(browser, home);
    await page.keyboard.press('3');
    await page.getByRole('link', { name: title }).click();
    const isGreen = () =>
      page.locator('canvas').evaluate((canvas) => {
        const [red, green] = canvas.getContext('2d').getImageData(9, canvas.height - 9, 1, 1).data;
        return green > 200 && red < 60;
      });
    await page.locator('.player .row').waitFor();
    assert.deepEqual(await page.locator('.player .title').allTextContents(), [
      `Filled shop.password on ${site.origin}`,
    ]);
    assert.equal(await isGreen(), false);
    await page.keyboard.press('Space');
    await page.locator('.player .row[aria-current]').waitFor();
    await until(isGreen);

    await page.getByRole('button', { name: 'Delete…' }).click();
    await page.getByRole('button', { name: 'Delete', exact: true }).click();
    await page.getByRole('heading', { name: 'Recordings' }).waitFor();
    assert.deepEqual([framesOf(home, tab), page.faults], [[], []]);
    await page.close();
  });
});

async function start(t, config, home = new Home()) {
  home.configure(config);
  const proxy = await home.serve({ upstream: chromium.endpoint });
  t.after(() => proxy.stop());
  return { home, agent: await Cdp.connect(proxy.endpoint) };
}

test('the oldest frames give way at the size limit', async (t) => {
  const { home, agent } = await start(t, 'record_sessions = true\nrecordings.max_mib = 1');
  const noise = `<canvas width=700 height=400></canvas><script>setInterval(() => {
    const image = new ImageData(700, 400);
    image.data.forEach((_, at) => (image.data[at] = at % 4 === 3 ? 255 : Math.random() * 256));
    document.querySelector('canvas').getContext('2d').putImageData(image, 0, 0);
  }, 300)</script>`;
  const tab = await agent.newTab(site.page(noise));
  const first = await until(() => filesOf(home)[0]);
  const sizeOf = (file) => statSync(file, { throwIfNoEntry: false })?.size ?? 0;
  await until(() => {
    assert.ok(filesOf(home).reduce((sum, file) => sum + sizeOf(file), 0) <= 1 << 20);
    return !existsSync(first);
  });
  await tab.close();
  assert.ok(filesOf(home).some((file) => sizeOf(file) > 50_000));
});

function homeWithFixture() {
  const home = new Home([directLogin(site.origin)]);
  const fixture = new URL('../fixtures/recordings-v1', import.meta.url);
  cpSync(fixture, home.path('recordings'), { recursive: true });
  return home;
}

test('with it off, nothing is recorded, and old recordings still expire', async (t) => {
  const { home, agent } = await start(t, 'recordings.max_age = "1s"', homeWithFixture());
  const tab = await agent.newTab(site.origin);
  await tab.enter('#password', PLACEHOLDER);
  await until(() => filesOf(home).length === 0);
  await tab.close();
});

test('a recording of version 1 is read, even with a torn line; a newer one is left alone', async (t) => {
  const home = homeWithFixture();
  const index = filesOf(home).find((file) => file.endsWith('.jsonl'));
  appendFileSync(index, '{"time":"20');
  const newer = index.replace(/-\w+\.jsonl$/, '-NEWER.jsonl');
  appendFileSync(newer, readFileSync(index, 'utf8').replace('"version":1', '"version":2'));
  await start(t, 'recordings.max_age = "100years"', home);
  const calls = await Calls.enter(home);
  const [{ id, last }, ...others] = await calls.call('recordings/list');
  assert.deepEqual([last.title, others, existsSync(newer)], ['Second', [], true]);
  const { frames } = await calls.call('recordings/show', { id });
  assert.deepEqual(
    frames.map(({ title }) => title),
    ['First', 'Second'],
  );
  const body = JSON.stringify({ id, picture: frames[1].picture });
  const jpeg = Buffer.concat(await (await calls.open('/api/recordings/frame', { body })).toArray());
  assert.match(jpeg.toString('hex'), /^ffd8.*ffd9$/);
});
