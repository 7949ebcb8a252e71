// The site, browsers, vaults and tables that the parts share.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { Cdp } from '../../tests/support/cdp.js';
import { startChromium } from '../../tests/support/chromium.js';
import { Home } from '../../tests/support/fillgate.js';
import { approveAll } from '../../tests/support/person.js';
import { times } from '../../tests/support/resources.js';
import { PLACEHOLDER, card, directLogin, login } from '../../tests/support/secrets.js';
import { Site } from '../../tests/support/site.js';

const SCALE = Number(process.env.BENCH_SCALE ?? 1);
assert.ok(SCALE > 0 && SCALE <= 1, 'BENCH_SCALE must be over 0, and at most 1');
export const scaled = (size) => Math.ceil(size * SCALE);
export const count = (number) => number.toLocaleString('en');

export const site = await Site.start();
site.route(
  '/',
  `<form id=signIn method=post action=/session><input id=user name=user>
    <input id=password name=password type=password></form>
  <form><input id=code autocomplete=one-time-code></form>
  <form><input id=number autocomplete=cc-number><input id=cvc autocomplete=cc-csc></form>`,
);

export const digest = (text) => createHash('sha256').update(text).digest();

/** Their passwords are strong, so all are masked from the start. */
export const otherLogins = (number) =>
  times(number, (n) => {
    const password = digest(`site${n}`).toString('base64').slice(0, 20);
    return login(`https://site${n}.test`, { name: `site${n}`, password });
  });

export const lines = (items) => items.map((item) => JSON.stringify(item)).join('\n');

/** A vault with the direct login `shop`, the card `visa` and `more`. */
export function vault(more = []) {
  const home = new Home();
  const items = [...more, directLogin(site.origin), card(site.origin, { cvc: '737' })];
  home.must(['vault', 'add', '--stdin'], { input: lines(items) });
  home.configure('cards.allow_headless_browser = true');
  return home;
}

const running = [];

/** Opens the forms in a new browser: behind fillgate if there is a `home`, or else with no proxy. */
export async function open(home) {
  const chromium = await startChromium();
  running.push(chromium.stop);
  const proxy = await home?.serve({ upstream: chromium.endpoint });
  if (proxy) {
    const approver = await approveAll(home);
    running.push(() => (approver.destroy(), proxy.stop()));
  }
  const { endpoint } = proxy ?? chromium;
  const client = await Cdp.connect(endpoint);
  // Kept frames would fill this process's memory.
  client.socket.on('message', () => (client.frames.length = 0));
  return { proxy, endpoint, client, tab: await client.newTab(site.origin) };
}

export async function stopBrowsers() {
  while (running.length > 0) await running.pop()();
}

export const FILLS = {
  'a direct fill': (tab) => tab.enter('#password', PLACEHOLDER),
  async 'a card'(tab) {
    await tab.enter('#number', '{{vault:visa.number}}');
    await tab.enter('#cvc', '{{vault:visa.cvc}}');
  },
};

/** Adds rows of five nodes each, and frames of which one in ten is cross-site. */
export function grow(tab, nodes, frames = 0) {
  const urls = times(frames, (n) => `${site.originOf(n % 10 ? 'shop' : `ad${n}`)}/frame`);
  return tab.evaluate(`(async () => {
    const row = (_, n) => '<p><b>Order ' + n + '</b><i>was sent on time</i></p>';
    const loads = ${JSON.stringify(urls)}.map((src) => new Promise((onload) =>
      document.body.append(Object.assign(document.createElement('iframe'), { src, onload }))));
    const rows = document.body.appendChild(document.createElement('div'));
    rows.innerHTML = Array.from({ length: ${Math.ceil(nodes / 5)} }, row).join('');
    await Promise.all(loads);
    return rows.offsetHeight;
  })()`);
}

export const figure = (value) => count(Number(value.toPrecision(3)));
export const printRow = (...cells) => console.log(`| ${cells.join(' | ')} |`);

export function printHead(...names) {
  printRow(...names);
  console.log(`${'|---'.repeat(names.length)}|`);
}

export function printRatio(name, [baseline, measured]) {
  printRow(name, figure(baseline), figure(measured), (measured / baseline).toFixed(2));
}
