// A box that nothing explains, in the console.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { connectPlaywright } from '../support/clients.js';
import { KEY } from '../support/codes.js';
import { openConsole } from '../support/console.js';
import { Home } from '../support/fillgate.js';
import { login } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { until } from '../support/wait.js';

test("a person vouches for a box, sees the page's words as text, and takes it back", async (t) => {
  const [site, own] = await Promise.all([Site.start(), startChromium()]);
  const home = new Home([login(site.origin, { totp: KEY })]);
  const proxy = await home.serve();
  t.after(() => Promise.all([proxy, own, site].map((it) => it.stop())));
  const page = await openConsole(await connectPlaywright(own.endpoint), home);
  const url = site.page('<input name=answer aria-label="<b>Reply</b>">');
  const tab = await (await Cdp.connect(proxy.endpoint)).newTab(url);

  const filled = tab.enter('input', '{{vault:shop.otp}}');
  await page.locator('.prompt dd', { hasText: '<b>Reply</b>' }).waitFor();
  await page.locator('.prompt:not(.settling) button.primary').click();
  await filled;
  assert.deepEqual(home.items()[0].boxes, ['otp answer']);

  await page.getByRole('link', { name: 'Items' }).click();
  await page.getByRole('button', { name: /shop/ }).first().click();
  await page.getByRole('checkbox', { name: 'Remove: one-time code in answer' }).check();
  await page.getByRole('button', { name: 'Save', exact: true }).click();
  await until(() => home.items()[0].boxes === undefined);
});
