// A change of password, in the console.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { connectPlaywright } from '../support/clients.js';
import { openConsole } from '../support/console.js';
import { Home } from '../support/fillgate.js';
import { assertNotShown, change, storedPasswords } from '../support/new-passwords.js';
import { PASSWORD, login } from '../support/secrets.js';
import { Site } from '../support/site.js';

test('a person allows a change, commits it, goes back, and lets an agent do it alone', async (t) => {
  const [site, own] = await Promise.all([Site.start(), startChromium()]);
  const home = new Home([login(site.origin)]);
  const proxy = await home.serve();
  t.after(() => Promise.all([proxy, own, site].map((it) => it.stop())));
  home.agent(proxy, 'rotator');
  const page = await openConsole(await connectPlaywright(own.endpoint), home);
  const tab = await (await Cdp.connect(proxy.endpoint)).newTab();
  const press = (name) => page.getByRole('button', { name, exact: true }).click();

  const changed = change(site, tab, 'shop');
  await page.getByRole('heading', { name: 'Change the password of “shop”?' }).waitFor();
  await page.locator('.prompt:not(.settling) button.danger').click();
  const password = await changed;

  await page.getByRole('link', { name: 'Items' }).click();
  await page.getByRole('button', { name: /New password pending/ }).click();
  await page.getByText('The site may have taken it.').waitFor();
  assertNotShown(await page.content(), password);
  await press('Commit…');
  await press('Commit');
  await page.getByText('1. In use until').waitFor();
  assert.equal(storedPasswords(home, 'shop').inUse, password);
  await press('Use again…');
  await press('Use it');
  await page.getByText('2. In use until').waitFor();
  const expected = { inUse: PASSWORD, pending: undefined, earlier: [password] };
  assert.deepEqual(storedPasswords(home, 'shop'), expected);
  await page.getByRole('dialog', { name: 'shop', exact: true }).getByText('Cancel').click();

  await page.getByRole('link', { name: 'Activity' }).click();
  for (const verb of ['Committed', 'Rolled back']) {
    await page
      .locator('.row', { hasText: `${verb} shop.password` })
      .getByText('console')
      .waitFor();
  }

  await page.getByRole('link', { name: 'Agents' }).click();
  await page.getByRole('button', { name: /rotator/ }).click();
  await page.getByRole('switch', { name: 'Change passwords' }).check();
  await press('Save');
  await page.getByText('Changes passwords').waitFor();
  assert.equal(JSON.parse(home.must(['agent', 'list', '--json'])).agents[0].change_passwords, true);
  assert.deepEqual(page.faults, []);
});
