// A question shows what it is about, and stays open until an answer has worked.
import assert from 'node:assert/strict';
import { chmodSync, readFileSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { after, afterEach, before, describe, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { connectPlaywright } from '../support/clients.js';
import { Calls, openConsole } from '../support/console.js';
import { Home } from '../support/fillgate.js';
import { submit } from '../support/sealed.js';
import { CARD_NUMBER, PASSWORD, assertNoLeak, card, login } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { until } from '../support/wait.js';

const NUMBER = '{{vault:visa.number}}';
/** Each JPEG starts so in base64. */
const JPEG = '/9j/4AAQ';
const CHECKOUT = `<body style="background: #f00; caret-color: transparent">
  <p>Total <b id=total>$42.00</b></p><p id=echo></p>
  <form method=post action=/session><input id=number name=number autocomplete=cc-number>
  <input id=cvc name=cvc autocomplete=cc-csc></form>`;
const SIX_BOXES = `<form method=post action=/session>
  ${[1, 2, 3, 4, 5, 6].map((n) => `<input name=d${n} maxlength=1 size=1>`).join('')}</form>`;

let site, own, upstream, home, proxy, page, agent, tab;
before(async () => {
  [site, own, upstream] = await Promise.all([Site.start(), startChromium(), startChromium()]);
  home = new Home([login(site.origin), card(site.origin)]);
  home.configure('approval_timeout = "5m"\ncards.allow_headless_browser = true');
  const args = ['--log-traffic', `${home.temp}/traffic`];
  proxy = await home.serve({ upstream: upstream.endpoint, args });
  page = await openConsole(await connectPlaywright(own.endpoint), home);
  agent = await Cdp.connect(proxy.endpoint);
  tab = await agent.newTab();
});
afterEach(async () => {
  await page.locator('.prompt').first().waitFor({ state: 'detached' });
  assert.deepEqual(page.faults, []);
});
after(() => Promise.all([site, own, proxy, upstream].map((it) => it.stop())));

const prompt = () => page.locator('.prompt');
const button = (name) => prompt().getByRole('button', { name });
const shows = (text) => prompt().getByText(text).first().waitFor();
const submitted = () => submit(tab).then(() => site.takeForm());

describe("a card's question", () => {
  const colour = () =>
    page.$eval('.page canvas', (canvas) => {
      const [red, , blue] = canvas.getContext('2d').getImageData(5, canvas.height - 5, 1, 1).data;
      return canvas.hidden ? null : red > 200 ? 'red' : blue > 200 ? 'blue' : 'other';
    });

  test('has the total and a current picture, and a double click allows it once', async () => {
    const answers = [];
    page.on('request', (request) => request.url().endsWith('/answer') && answers.push(request));
    await tab.goto(site.page(CHECKOUT));
    const filling = tab.enter('#number', NUMBER);
    assert.equal(await page.locator('.total').textContent(), '$42.00 the page’s claim');
    await until(async () => (await colour()) === 'red');
    await tab.evaluate("document.body.style.background = '#00f'");
    await until(async () => (await colour()) === 'blue');

    const width = async () => (await page.locator('.page canvas').boundingBox()).width;
    const small = await width();
    await button('Enlarge').click();
    assert.ok((await width()) > 2 * small);

    await button('Allow the card').dblclick();
    await filling;
    await prompt().waitFor({ state: 'detached' });
    assert.deepEqual(
      [answers.length, await page.locator('#toasts :visible').allTextContents()],
      [1, []],
    );
    assert.equal((await submitted()).number, CARD_NUMBER);
  });

  test("comes again when the total changes, with a picture masked as an agent's", async () => {
    await tab.goto(site.page(CHECKOUT));
    await tab.evaluate(`number.oninput = () => {
      echo.textContent = number.value;
      total.textContent = '$44.50';
    }`);
    const asked = page.waitForRequest('**/answer');
    const refused = assert.rejects(
      tab.send('Vault.fill', { item: 'visa' }),
      /declined: .*already filled: number/,
    );
    await button('Allow the card').click();
    const first = (await asked).postDataJSON().id;
    await shows('When you allowed this card, it showed $42.00.');
    await shows('$44.50');

    const isSecond = (request) =>
      request.url().endsWith('/picture') && request.postDataJSON().id !== first;
    const body = (await page.waitForRequest(isSecond)).postData();
    const calls = await Calls.enter(home);
    const shown = async () =>
      (await buffer(await calls.open('/api/question/picture', { body }))).toString('base64');
    const shot = async (of) =>
      (await of.send('Page.captureScreenshot', { format: 'jpeg', quality: 80 })).data;
    const direct = await (await Cdp.connect(upstream.endpoint)).attach(tab.targetId);
    assert.ok((await shown()).startsWith(JPEG));
    assert.ok(!agent.frames.some((frame) => frame.includes(JPEG)), 'no client gets a JPEG');
    assert.ok(!`${readFileSync(`${home.temp}/traffic`)}${proxy.stderr}`.includes(JPEG));
    const picture = await until(async () => {
      const [ours, agents] = [await shown(), await shot(tab)];
      return ours === agents && ours;
    }, "a picture that equals the agent's");

    await button('Decline').click();
    await refused;
    // Once no picture is being taken, the page shows the number again.
    await until(async () => (await shot(direct)) !== picture, 'the number, without the proxy');
    await assert.rejects(calls.call('question/picture', JSON.parse(body)), /404/);
    await direct.client.close();
    assert.deepEqual(await submitted(), { number: CARD_NUMBER, cvc: '' });
  });
});

test('a code is checked in its question', async () => {
  await tab.goto(site.page(SIX_BOXES));
  const rows = home.audit().length;
  const filling = tab.send('Vault.enterCode', { item: 'shop' });
  const box = prompt().getByLabel('Code (6 characters)');
  for (const code of ['123', '4938171']) {
    await box.fill(code);
    await button('Enter the code').click();
    await shows(`That has ${code.length} characters, and the page takes 6.`);
    assert.equal(await box.inputValue(), code);
  }
  await box.fill('493-817');
  await button('Enter the code').click();
  await filling;
  assert.equal(Object.values(await submitted()).join(''), '493817');
  assert.ok(
    home
      .audit()
      .slice(rows)
      .every(({ outcome }) => ['filled', 'sent'].includes(outcome)),
  );
});

describe('a question for a login', () => {
  const saved = (origin) => home.items().filter(({ origins }) => origins.includes(origin));

  test('says why a save failed, and keeps what was typed', async (t) => {
    t.after(() => chmodSync(home.path('vault.enc'), 0o600));
    await tab.goto(site.originOf('fresh'));
    const saving = tab.send('Vault.saveLogin');
    await prompt().getByLabel('Username').fill('newt');
    await prompt().getByLabel('Password').fill('x'.repeat(1025));
    await button('Save and fill').click();
    await shows('Nothing was saved: password is over 1024 bytes.');

    await prompt().getByLabel('Password').fill(PASSWORD);
    chmodSync(home.path('vault.enc'), 0o666);
    await button('Save and fill').click();
    await shows("the vault can't be written");
    chmodSync(home.path('vault.enc'), 0o600);
    await button('Save and fill').click();
    await saving;
    assert.deepEqual(await submitted(), { user: 'newt', password: PASSWORD, comment: '' });
  });

  test('follows the vault when several agents ask about one site', async () => {
    const origin = site.originOf('shared');
    const clients = await Promise.all(
      [proxy.endpoint, home.agent(proxy, 'ann')].map((it) => Cdp.connect(it)),
    );
    await tab.goto(origin);
    const tabs = [tab, ...(await Promise.all(clients.map((client) => client.newTab(origin))))];
    const saving = [];
    for (const [index, each] of tabs.entries()) {
      saving.push(each.send('Vault.saveLogin'));
      await prompt().nth(index).waitFor();
    }
    await prompt().first().getByLabel('Username').fill('all');
    await prompt().first().getByLabel('Password').fill(PASSWORD);
    await prompt().first().getByRole('button', { name: 'Save and fill' }).click();
    await Promise.all(saving.slice(0, 2));

    // The new login is outside the named agent's scope, so the person chooses.
    await shows('It is not among this agent’s items');
    await until(async () => (await prompt().count()) === 1);
    assert.equal(await prompt().getByRole('radio', { checked: true }).count(), 0);
    await prompt().getByRole('radio', { name: 'Another login' }).check();
    await prompt().getByLabel('Username').fill('all');
    await prompt().getByLabel('Password').fill(PASSWORD);
    await button('Use and fill').click();
    await shows('already has that username for this site');
    await prompt().getByRole('radio', { name: 'shared.localhost' }).check();
    await button('Use and fill').click();
    await saving[2];
    for (const each of tabs) {
      await submit(each);
      assert.equal((await site.takeForm()).password, PASSWORD);
    }
    assert.equal(saved(origin).length, 1);
    assertNoLeak(clients.flatMap((client) => client.frames));
    await Promise.all(tabs.slice(1).map((each) => each.close()));
    await Promise.all(clients.map((client) => client.close()));
  });

  test('on www offers the origin to the login of the bare domain', async () => {
    const www = site.originOf('www.shop');
    await tab.goto(www);
    const filling = tab.enter('#password', '{{vault:password}}');
    await prompt().getByRole('radio', { name: '“shop” · octo', checked: true }).waitFor();
    await button('Use and fill').click();
    await filling;
    assert.equal((await submitted()).password, PASSWORD);
    assert.deepEqual(
      saved(www).map(({ name, origins }) => [name, origins]),
      [['shop', [site.origin, www]]],
    );
  });
});

test('at 375 px, F2 goes through the questions, and the bar hides no focused control', async () => {
  await page.setViewportSize({ width: 375, height: 600 });
  const client = await Cdp.connect(proxy.endpoint);
  const asks = [
    [site.page(SIX_BOXES), 'Vault.enterCode', { item: 'shop' }],
    [site.originOf('third'), 'Vault.saveLogin'],
    [site.page(CHECKOUT), 'Vault.fill', { item: 'visa' }],
  ];
  const ended = [];
  for (const [index, [url, ...command]] of asks.entries()) {
    ended.push(assert.rejects((await client.newTab(url)).send(...command), /socket closed/));
    await prompt().nth(index).waitFor();
  }
  await until(async () => (await page.locator('.settling').count()) === 0);
  const focus = () =>
    page.evaluate(() => {
      const { activeElement } = document;
      const { top, bottom } = activeElement.getBoundingClientRect();
      const bar = document.querySelector('#views').getBoundingClientRect();
      const index = [...document.querySelectorAll('.prompt')].indexOf(
        activeElement.closest('form'),
      );
      return [index, top >= 0 && bottom <= bar.top];
    });
  for (const [index, tabs] of [
    [0, 2],
    [1, 3],
    [2, 3],
    [0, 1],
  ]) {
    await page.keyboard.press('F2');
    for (let count = 0; count < tabs; count += 1) {
      await page.keyboard.press('Tab');
      assert.deepEqual(await focus(), [index, true]);
    }
  }
  await client.close();
  await Promise.all(ended);
});
