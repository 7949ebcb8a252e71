// What a page and its reader pay for a fill.
import assert from 'node:assert/strict';
import { memory, times } from '../../tests/support/resources.js';
import { PASSWORD, PLACEHOLDER, directLogin, login } from '../../tests/support/secrets.js';
import { sleep, until } from '../../tests/support/wait.js';
import { compare, milliseconds } from '../measure.js';
import { FILLS, count, digest, grow, open, printHead, printRatio } from './rig.js';
import { scaled, site, vault } from './rig.js';

/** This many nodes are 1.2 MB of HTML. */
const READ_NODES = 123_000;

/** Each change waits for the page's observers. The page's own clock leaves out the round trip. */
const ownWork = ({ tab }) =>
  tab.evaluate(`(async () => {
    const start = performance.now();
    const list = document.body.appendChild(document.createElement('ul'));
    for (let n = 0; n < 1000; n++) {
      await list.insertAdjacentHTML('beforeend', '<li><input type=checkbox> Task ' + n);
    }
    for (let n = 0; n < 500; n++) await list.children[n].setAttribute('class', 'done');
    list.remove();
    return performance.now() - start;
  })()`);
const picture = ({ tab }) => milliseconds(() => tab.send('Page.captureScreenshot'));
const read = ({ tab }) => milliseconds(() => tab.evaluate('document.documentElement.outerHTML'));
const request = ({ tab }) => milliseconds(() => tab.evaluate(`fetch('/ping').then(() => {})`));

/** A screenshot waits for the display's next frame, so the median of single ones jumps by a frame. */
const meanOfTen = (measure) => async (entrant) => {
  let sum = 0;
  for (let n = 0; n < 10; n++) sum += await measure(entrant);
  return sum / 10;
};

async function row(name, pair, rounds, measure) {
  printRatio(name, (await compare(pair, rounds, measure))[0]);
}

export async function app() {
  printHead("A page's own work, ms", 'No proxy', 'fillgate', 'Ratio');
  const pair = [await open(), await open(vault())];
  const tenFills = async (tab) => {
    for (let n = 0; n < 10; n++) {
      await tab.evaluate('password.replaceWith(password.cloneNode()), password.value = ""');
      await FILLS['a direct fill'](tab);
    }
  };
  for (const [name, fill] of Object.entries({ ...FILLS, 'ten direct fills': tenFills })) {
    for (const { tab } of pair) await tab.goto(site.origin);
    await fill(pair[1].tab);
    for (const { tab } of pair) await tab.evaluate('document.body.replaceChildren()');
    await row(`After ${name}`, pair, scaled(150), ownWork);
  }
}

export async function screenshot() {
  printHead('A screenshot, ms', 'No proxy', 'fillgate', 'Ratio');
  const pair = [await open(), await open(vault())];
  for (const [name, fill] of Object.entries(FILLS)) {
    for (const [nodes, frames] of [
      [scaled(50_000), 0],
      [scaled(200_000), scaled(50)],
    ]) {
      for (const { tab } of pair) await tab.goto(site.origin);
      await fill(pair[1].tab);
      for (const { tab } of pair) await grow(tab, nodes, frames);
      const title = `After ${name}, ${count(nodes)} nodes, ${frames} frames`;
      printRatio(`${title}: the first`, [await picture(pair[0]), await picture(pair[1])]);
      await row('A later one', pair, 7, meanOfTen(picture));
      const afterChange = async (entrant) => {
        await entrant.tab.evaluate(`document.forms[0].append('A note')`);
        return picture(entrant);
      };
      await row('One after a change', pair, 7, meanOfTen(afterChange));
    }
  }
}

export async function form() {
  const nodes = scaled(200_000);
  printHead('`Vault.fill`, ms', 'The form alone', `${count(nodes)} nodes`, 'Ratio');
  const pair = [await open(vault()), await open(vault())];
  await grow(pair[1].tab, nodes);
  const fill = (item) => async (entrant) => {
    await entrant.tab.evaluate('[...document.forms].forEach((form) => form.reset())');
    return milliseconds(() => entrant.tab.send('Vault.fill', { item }));
  };
  await row('A direct login', pair, 5, fill('shop'));
  await row('A card', pair, 3, fill('visa'));
  for (const { tab } of pair) {
    await tab.evaluate(`document.body.appendChild(document.createElement('div'))
      .attachShadow({ mode: 'closed' }).innerHTML = '<input type=search>'`);
  }
  await row('A direct login, with a box in a shadow root', pair, 3, fill('shop'));
}

export async function codes() {
  const many = scaled(1000);
  printHead('', 'After one sign-in', `After ${count(many)}`, 'Ratio');
  const base32 = (byte) => 'ABCDEFGHIJKLMNOPQRSTUVWXYZ234567'[byte % 32];
  const logins = times(many, (n) => {
    const totp = [...digest(`key${n}`)].map(base32).join('');
    return directLogin(site.origin, { name: `user${n}`, totp });
  });
  const pair = [];
  for (const signIns of [1, many]) {
    const home = vault(logins);
    const entrant = await open(home);
    for (let n = 0; n < signIns; n++) {
      // A new tab for each would take most of the time.
      if (n % 20 === 19) {
        await entrant.tab.close();
        entrant.tab = await entrant.client.newTab(site.origin);
      }
      await entrant.tab.evaluate('document.body.innerHTML += ""');
      await entrant.tab.enter('#password', `{{vault:user${n}.password}}`);
      await entrant.tab.enter('#code', `{{vault:user${n}.otp}}`);
    }
    await entrant.tab.goto(site.origin);
    await grow(entrant.tab, scaled(READ_NODES));
    pair.push(entrant);
  }
  const resident = pair.map(({ proxy }) => memory(proxy));
  await row('Reading the HTML, ms', pair, 25, read);
  printRatio('Resident, MiB', resident);
}

export async function sealed() {
  printHead('Time, ms', 'Nothing filled', 'After a sealed sign-in', 'Ratio');
  const home = () => vault([login(site.origin, { name: 'sealed' })]);
  const pair = [await open(home()), await open(home())];
  const typed = ['A plain password', PLACEHOLDER.replace('shop', 'sealed')];
  for (const [index, { tab }] of pair.entries()) {
    await tab.enter('#password', typed[index]);
    await tab.evaluate('signIn.submit()');
    assert.equal((await site.takeForm()).password, [typed[0], PASSWORD][index]);
    await until(() => tab.evaluate('Boolean(self.done)').catch(() => false));
  }
  await row('A `fetch` in the first ten seconds', pair, scaled(200), request);
  await row("A page's own work", pair, scaled(150), ownWork);
  await sleep(10_000);
  await row('A later `fetch`', pair, scaled(200), request);
  for (const { tab } of pair) await grow(tab, scaled(READ_NODES));
  await row('Reading the HTML', pair, 25, read);
  await row('A screenshot', pair, 15, meanOfTen(picture));
}
