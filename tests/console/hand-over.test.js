// The live view, as a person uses it with a mouse and a keyboard, and on a phone.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { connectPlaywright } from '../support/clients.js';
import { openConsole, typeKeys } from '../support/console.js';
import { Home } from '../support/fillgate.js';
import { ready } from '../support/hand-over.js';
import { refusal } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { until } from '../support/wait.js';

const [RED, BLUE, GREEN] = ['255,0,0', '0,0,255', '0,255,0'];
/** Its four quarters are a box, a box, a list and a slider. It turns green once it has scrolled. */
const FORM = `<title>Checkpoint</title><style>
  body { margin: 0; height: 400vh; background: rgb(${RED}) }
  form { position: fixed; inset: 0 0 50vh; display: grid; grid: 1fr 1fr / 1fr 1fr }
  form > * { margin: 0; width: 100%; height: 100%; box-sizing: border-box }</style>
  <form method=post action=/session><input name=user><input name=password type=password>
  <select name=plan><option>one<option>two</select><input name=level type=range value=0>
  <button hidden></button></form>
  <script>onscroll = () => (document.body.style.background = 'rgb(${GREEN})');
  addEventListener('click', ({ target }) => fetch('/clicked/' + target.name))</script>`;

let site, own, home, proxy, browser, agent;
before(async () => {
  [site, own] = await Promise.all([Site.start(), startChromium()]);
  home = new Home();
  proxy = await home.serve();
  [browser, agent] = await Promise.all([
    connectPlaywright(own.endpoint),
    Cdp.connect(proxy.endpoint),
  ]);
});
after(() => Promise.all([proxy, own, site].map((it) => it.stop())));

async function start(t, markup, options) {
  const [page, tab] = [
    await openConsole(browser, home, options),
    await agent.newTab(site.page(markup)),
  ];
  t.after(async () => {
    await Promise.all([page.close(), tab.close()]);
    assert.deepEqual(page.faults, []);
  });
  return { page, tab };
}

/** Waits until the lower part of the picture has a colour. */
const shows = (page, colour) =>
  page.waitForFunction((wanted) => {
    const canvas = document.querySelector('.live-screen:not([aria-busy]) canvas');
    const { data } = canvas?.getContext('2d').getImageData(20, canvas.height - 20, 1, 1) ?? {};
    return data && wanted.split(',').every((part, at) => Math.abs(data[at] - part) < 30);
  }, colour);

/** Returns the place on the person's screen of a place in the tab, which is given as shares. */
async function placeOf(page, across, down) {
  const { x, y, width, height } = await page.locator('.live-screen canvas').boundingBox();
  return [x + across * width, y + down * height];
}

test('a person takes the tab that an agent offers, and clicks, types, pastes, drags and scrolls', async (t) => {
  const permissions = ['clipboard-read', 'clipboard-write'];
  const { page, tab } = await start(t, FORM, {
    permissions,
    viewport: { width: 1280, height: 900 },
  });
  const reason = '<img src=x> Sign in, please.';
  const asked = tab.send('Vault.handOver', { reason });
  assert.equal(await page.locator('.prompt q').textContent(), reason);
  await page.locator('.prompt:not(.settling) button.primary').click();
  await page.locator('.prompt').waitFor({ state: 'detached' });
  await shows(page, RED);
  assert.equal(await page.locator('.live .place').textContent(), site.origin);
  assert.equal(await page.locator('.reason q').textContent(), reason);

  await page.mouse.click(...(await placeOf(page, 0.25, 0.1)));
  await typeKeys(page, 'a t1/?');
  await page.keyboard.press('Control+a');
  await typeKeys(page, 'Octo\t');
  await page.evaluate(() => navigator.clipboard.writeText('pästed Pw7 Kq2xWm9'));
  await page.keyboard.press('Control+v');
  await page.mouse.move(...(await placeOf(page, 0.52, 0.375)));
  await page.mouse.down();
  await page.mouse.move(...(await placeOf(page, 0.95, 0.375)), { steps: 4 });
  await page.mouse.up();
  await page.mouse.move(...(await placeOf(page, 0.5, 0.9)));
  await page.mouse.wheel(0, 300);
  await shows(page, GREEN);
  await page.getByRole('button', { name: 'Give it back' }).click();
  assert.deepEqual(await asked, { origin: site.origin });

  await tab.evaluate('document.forms[0].submit()');
  const { level, ...sent } = await site.takeForm();
  assert.deepEqual(sent, { user: 'Octo', password: 'pästed Pw7 Kq2xWm9', plan: 'one' });
  assert.ok(level > 80, level);
  await page.locator('.prompt dd', { hasText: 'Octo' }).waitFor();
  await page.locator('.prompt:not(.settling) button.primary').click();
  await until(() => home.items().some(({ username }) => username === 'Octo'));
  await page.getByRole('link', { name: 'Activity' }).click();
  await page.locator('.row', { hasText: 'You took a tab on' }).waitFor();
  await page.locator('.row', { hasText: 'You gave a tab back on' }).waitFor();
});

test("a list opens inside the picture, and the page's dialog and popup are shown", async (t) => {
  const popup = site.page(
    `<body style="background: rgb(${BLUE})"><button onclick=window.close()>
    </button>${ready('popup')}`,
    'idp',
  );
  const markup = `${FORM}<script>document.forms[0].plan.onchange = () => {
    if (confirm('<b>Go on?</b>')) document.forms[0].user.onclick = () => open('${popup}');
    fetch('/confirmed') }</script>`;
  const { page, tab } = await start(t, markup, { viewport: { width: 1280, height: 900 } });
  const asked = assert.rejects(
    tab.send('Vault.handOver', { reason: 'Choose.' }),
    refusal('declined'),
  );
  await page.locator('.prompt:not(.settling) button.primary').click();
  await page.locator('.prompt').waitFor({ state: 'detached' });
  await shows(page, RED);

  // The open list covers the red below it.
  const isListOpen = () =>
    page.evaluate(() => {
      const canvas = document.querySelector('.live-screen canvas');
      const row = canvas
        .getContext('2d')
        .getImageData(canvas.width / 3, canvas.height / 2 + 10, 1, 1);
      return row.data[2] > 150;
    });
  assert.equal(await isListOpen(), false);
  await page.mouse.click(...(await placeOf(page, 0.25, 0.375)));
  await until(isListOpen);
  await page.keyboard.press('ArrowDown');
  await page.keyboard.press('Enter');
  await page.locator('.page-dialog p', { hasText: '<b>Go on?</b>' }).waitFor();
  await page.getByRole('button', { name: 'OK' }).click();
  await site.take('/confirmed');
  await page.locator('.page-dialog form').waitFor({ state: 'detached' });

  await page.mouse.click(...(await placeOf(page, 0.25, 0.1)));
  await site.take('/ready/popup');
  await shows(page, BLUE);
  assert.equal(await page.locator('.live .place').textContent(), site.originOf('idp'));
  assert.equal(await page.locator('.popups button').count(), 2);
  await page.keyboard.press('Enter');
  await shows(page, RED);
  assert.equal(await page.locator('.live .place').textContent(), site.origin);
  await page.getByRole('button', { name: 'I couldn’t do it' }).click();
  await asked;
  assert.equal(await tab.valueOf('select'), 'two');
  assert.equal(await tab.evaluate('document.adoptedStyleSheets.length'), 0);
});

test('at phone width a person takes a tab unasked, taps, types, zooms and scrolls', async (t) => {
  const phone = { viewport: { width: 375, height: 700 }, hasTouch: true, isMobile: true };
  const { page, tab } = await start(t, FORM, phone);
  await page.getByRole('link', { name: 'Tabs' }).tap();
  await page.locator(`[data-key="${tab.targetId}"]`).tap();
  await shows(page, RED);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375);

  site.requests.length = 0;
  await page.touchscreen.tap(...(await placeOf(page, 0.25, 0.1)));
  await site.take('/clicked/user');
  await page.getByRole('button', { name: 'Keyboard' }).tap();
  await page.locator('.live-screen textarea:focus').waitFor({ state: 'attached' });
  // A phone's keyboard sends no keys. It rewrites the word that is being typed.
  const input = await page.context().newCDPSession(page);
  for (const text of ['wm', 'wmbt', 'wombat']) {
    await input.send('Input.imeSetComposition', { text, selectionStart: 9, selectionEnd: 9 });
  }
  await input.send('Input.insertText', { text: 'wombats' });

  const swipe = async (from, to) => {
    const touches = [
      ['touchStart', from],
      ['touchMove', to],
    ];
    for (const [type, [x, y]] of touches) {
      await input.send('Input.dispatchTouchEvent', {
        type,
        touchPoints: [{ x, y }],
        timestamp: 1e9,
      });
    }
    await input.send('Input.dispatchTouchEvent', {
      type: 'touchEnd',
      touchPoints: [],
      timestamp: 1e9,
    });
  };
  await swipe(await placeOf(page, 0.5, 0.95), await placeOf(page, 0.5, 0.6));
  await shows(page, GREEN);
  // Chrome may take a tap after a swipe for the end of a fling.
  await page.getByRole('button', { name: 'Zoom' }).click();
  await page.waitForFunction(
    () => document.querySelector('.live-screen canvas').offsetWidth === 750,
  );
  await page.getByRole('button', { name: 'Give it back' }).click();
  await page.getByRole('heading', { name: 'Tabs' }).waitFor();
  assert.equal(await tab.spell('[name=user]'), 'wombats');
});
