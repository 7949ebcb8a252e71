// The console's live view of a page that animates, beside a screencast straight from the browser.
import { Cdp } from '../tests/support/cdp.js';
import { startChromium } from '../tests/support/chromium.js';
import { connectPlaywright } from '../tests/support/clients.js';
import { openConsole } from '../tests/support/console.js';
import { Home } from '../tests/support/fillgate.js';
import { Site } from '../tests/support/site.js';
import { sleep } from '../tests/support/wait.js';

const [SECONDS, KEYS] = [8, 31];
const SIZE = { width: 1280, height: 720, deviceScaleFactor: 1, mobile: false };
const TEXT = `<p>${'A page with some text in it. '.repeat(300)}`;
const MOVING = `${TEXT}<div style="position: fixed; top: 99px; width: 200px; height: 200px;
  background: teal; animation: slide 2s linear infinite"></div>
  <style>@keyframes slide { to { translate: 900px } }</style>`;
const FLIPPING = `<div id=mark style="position: fixed; inset: 0 90% 90% 0; background: black"></div>
  ${TEXT}<script>onkeydown = ({ key }) => (mark.style.background = key === 'w' ? 'white' : 'black')</script>`;

const [site, chromium, own] = await Promise.all([Site.start(), startChromium(), startChromium()]);
const home = new Home();
const proxy = await home.serve({ upstream: chromium.endpoint });

async function open(endpoint, markup) {
  const tab = await (await Cdp.connect(endpoint)).newTab(site.page(markup));
  await tab.send('Emulation.setDeviceMetricsOverride', SIZE);
  return tab;
}

async function directRate() {
  const tab = await open(chromium.endpoint, MOVING);
  let frames = 0;
  tab.on('Page.screencastFrame', ({ sessionId }) => {
    frames += 1;
    tab.send('Page.screencastFrameAck', { sessionId }).catch(() => {});
  });
  await tab.send('Page.startScreencast', { format: 'jpeg', quality: 70 });
  await sleep(SECONDS * 1000);
  const rate = frames / SECONDS;
  await tab.close();
  return rate;
}

async function inLiveView(page, markup, measure) {
  const tab = await open(proxy.endpoint, markup);
  await page.getByRole('link', { name: 'Tabs' }).click();
  await page.locator(`[data-key="${tab.targetId}"]`).click();
  await page.locator('.live-screen:not([aria-busy]) canvas').click();
  const result = await measure();
  await page.getByRole('button', { name: 'Give it back' }).click();
  await page.getByRole('heading', { name: 'Tabs' }).waitFor();
  await tab.close();
  return result;
}

try {
  const direct = await directRate();
  const page = await openConsole(await connectPlaywright(own.endpoint), home);
  await page.evaluate(() => {
    const { drawImage } = CanvasRenderingContext2D.prototype;
    CanvasRenderingContext2D.prototype.drawImage = function (...all) {
      drawImage.apply(this, all);
      window.ondraw?.(this);
    };
    addEventListener('keydown', () => (window.pressed = performance.now()), true);
  });
  const rate = await inLiveView(page, MOVING, () =>
    page.evaluate(async (seconds) => {
      let frames = 0;
      window.ondraw = () => (frames += 1);
      await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
      return frames / seconds;
    }, SECONDS),
  );
  const delays = await inLiveView(page, FLIPPING, async () => {
    const all = [];
    for (let count = 0; count < KEYS; count += 1) {
      const isWhite = count % 2 === 0;
      await page.evaluate((wanted) => {
        window.delay = new Promise((resolve) => {
          window.ondraw = (picture) => {
            const isShown = picture.getImageData(9, 9, 1, 1).data[0] > 128 === wanted;
            if (isShown) resolve(performance.now() - window.pressed);
          };
        });
      }, isWhite);
      await page.keyboard.press(isWhite ? 'w' : 'b');
      all.push(await page.evaluate(() => window.delay));
      await sleep(100);
    }
    return all.sort((a, b) => a - b);
  });
  console.log('| Direct screencast | Live view | Ratio | From a key to its picture |');
  console.log('|---|---|---|---|');
  const [perSecond, ratio] = [(it) => `${it.toFixed(0)} frames/s`, (rate / direct).toFixed(2)];
  const median = delays[KEYS >> 1].toFixed(0);
  console.log(`| ${perSecond(direct)} | ${perSecond(rate)} | ${ratio}× | ${median} ms |`);
} finally {
  await Promise.all([proxy, chromium, own, site].map((it) => it.stop()));
}
