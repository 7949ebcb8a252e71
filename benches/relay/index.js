// Compares fillgate with a direct connection, nginx and a Node relay, taking turns on one browser:
//   scripts/bench relay [trip|workflow|reply|fill|sealed|start]...
import { once } from 'node:events';
import { Cdp } from '../../tests/support/cdp.js';
import { startChromium } from '../../tests/support/chromium.js';
import { connectPlaywright } from '../../tests/support/clients.js';
import { serveArguments } from '../../tests/support/fillgate.js';
import { PLACEHOLDER } from '../../tests/support/secrets.js';
import { Site } from '../../tests/support/site.js';
import { sleep } from '../../tests/support/wait.js';
import { compare, median, milliseconds } from '../measure.js';
import { cpuTime, fullVault, memory, startRivals } from './rivals.js';

const [site, chromium] = await Promise.all([Site.start(), startChromium()]);
const home = fullVault(site.origin);
const rivals = await startRivals(chromium, home);
const all = Object.values(rivals);

/** The last value is fillgate's. */
function row(name, values, peer) {
  const cell = (value) => (value >= 0 ? Number(value.toPrecision(3)) : '');
  const ratio = values.at(-1) / values[Object.keys(rivals).indexOf(peer)];
  const last = peer ? `${ratio.toFixed(2)} × ${peer}` : '';
  console.log(`| ${[name, ...values.map(cell), last].join(' | ')} |`);
}

const only = (value) => [NaN, NaN, NaN, value];

async function inTabs(work) {
  const tabs = [];
  for (const { endpoint } of all) tabs.push(await (await Cdp.connect(endpoint)).newTab());
  await work(tabs);
  for (const tab of tabs) await tab.close().then(() => tab.client.close());
}

const BENCHES = {
  trip: () =>
    inTabs(async (tabs) => {
      const [time, cpu] = await compare(tabs, 60, async (tab, index) => {
        const [before, times] = [cpuTime(all[index]), []];
        const ask = () => tab.send('Runtime.evaluate', { expression: '1' });
        while (times.length < 200) times.push(await milliseconds(ask));
        tab.client.frames.length = 0;
        return [1000 * median(times), (cpuTime(all[index]) - before) / times.length];
      });
      row('Round trip, µs', time, 'nginx');
      row('CPU for a round trip, µs', cpu, 'nginx');
    }),

  async workflow() {
    const rows = Array.from({ length: 200 }, (_, n) => `<li><a href=/${n}>Order ${n}</a>`);
    site.route('/session', `<ul>${rows.join('')}</ul>`);
    const [time] = await compare(all, 20, async ({ endpoint }) => {
      const browser = await connectPlaywright(endpoint);
      const page = await browser.newPage();
      const elapsed = await milliseconds(async () => {
        await page.goto(site.origin);
        await page.fill('#user', 'octo');
        await page.locator('#comment').pressSequentially('Twenty keys in a row');
        await page.click('button');
        await page.locator('ul').ariaSnapshot();
        for (let n = 0; n < 20; n++) await page.locator('a').nth(n).innerText();
        await page.content();
        await page.screenshot();
      });
      await browser.close();
      return elapsed;
    });
    row('Playwright workflow, ms', time, 'direct');
  },

  reply: () =>
    inTabs(async (tabs) => {
      const resident = (name) => all.map((rival) => memory(rival, name));
      row('Resident when idle, MB', resident('VmRSS'));
      const expression = `Array.from({ length: 1000 }, (_, n) => '<li id=n' + n + '>Order ' + n
        + ' was sent on time.</li>').join('').repeat(1200).slice(0, 50e6)`;
      const [time] = await compare(tabs, 8, async (tab) => {
        const elapsed = await milliseconds(() => tab.evaluate(expression));
        tab.client.frames.length = 0;
        return elapsed;
      });
      row('A 50 MB reply, ms', time, 'direct');
      row('Peak, MB', resident('VmHWM'));
      await sleep(2000);
      row('Resident afterwards, MB', resident('VmRSS'));
    }),

  async fill() {
    const entrants = [];
    for (const [rival, text] of [
      [rivals.direct, 'A plain password'],
      [rivals.fillgate, PLACEHOLDER],
    ]) {
      const browser = await connectPlaywright(rival.endpoint);
      entrants.push({ browser, page: await browser.newPage(), text });
    }
    const [[plain, placeholder]] = await compare(entrants, 100, async ({ page, text }) => {
      await page.goto(site.origin);
      await page.fill('#user', 'octo');
      return milliseconds(() => page.fill('#password', text));
    });
    row('`fill`: plain, and a placeholder, ms', [plain, NaN, NaN, placeholder], 'direct');
    for (const { browser } of entrants) await browser.close();
  },

  async sealed() {
    const client = await Cdp.connect(rivals.fillgate.endpoint);
    const [[none, waiting]] = await compare(['shop', 'sealed'], 10, async (item) => {
      const tab = await client.newTab(site.origin);
      await tab.enter('#password', `{{vault:${item}.password}}`);
      const elapsed = await milliseconds(() =>
        tab.evaluate(`(async () => { for (let n = 0; n < 100; n++) await fetch('/ping') })()`),
      );
      // The interception ends with the tab.
      await tab.close().then(() => sleep(500));
      return elapsed / 100;
    });
    row('A `fetch` after a direct fill, ms', only(none));
    row('A `fetch` while a stand-in waits, ms', only(waiting));
    await client.close();
  },

  async start() {
    const [[time]] = await compare([home], 10, async () => {
      const proxy = home.spawn(serveArguments({ upstream: chromium.endpoint }));
      const elapsed = await milliseconds(() => once(proxy.process.stdout, 'data'));
      await proxy.stop();
      return elapsed;
    });
    row('Ready, ms', only(time));
  },
};

console.log(`| | ${Object.keys(rivals).join(' | ')} | fillgate's ratio |\n${'|---'.repeat(6)}|`);
const chosen = process.argv.slice(2);
for (const name of chosen.length > 0 ? chosen : Object.keys(BENCHES)) await BENCHES[name]();
await Promise.all([site, ...all.slice(1)].map((part) => part.stop()));
await chromium.stop();
