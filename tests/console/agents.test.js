// Named agents in the console.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { connectPlaywright } from '../support/clients.js';
import { openConsole } from '../support/console.js';
import { Home } from '../support/fillgate.js';
import { PLACEHOLDER, login } from '../support/secrets.js';
import { Site } from '../support/site.js';

test('a person adds an agent, sees its name at work, edits it and removes it', async (t) => {
  const [site, upstream, own] = await Promise.all([Site.start(), startChromium(), startChromium()]);
  const home = new Home([
    login(site.origin, { ask: 'always' }),
    login(site.origin, { name: 'bank' }),
  ]);
  const proxy = await home.serve({ upstream: upstream.endpoint });
  t.after(() => Promise.all([proxy, upstream, own, site].map((it) => it.stop())));
  const page = await openConsole(await connectPlaywright(own.endpoint), home);
  const press = (name) => page.getByRole('button', { name, exact: true }).last().click();
  const stored = () => JSON.parse(home.must(['agent', 'list', '--json'])).agents;

  await page.getByRole('link', { name: 'Agents' }).click();
  await press('Add an agent');
  await page.getByLabel('Name').fill('ann');
  await page.getByRole('checkbox', { name: 'shop' }).check();
  await page.getByLabel('Sites').fill('*.com');
  await press('Add');
  await page.getByText(/wildcard can.t cover a public suffix/).waitFor();
  await page.getByLabel('Sites').fill('shop.localhost\n');
  await press('Add');
  const client = await Cdp.connect(
    await page.getByRole('textbox', { name: 'Endpoint' }).inputValue(),
  );
  await press('Close');

  const filled = (await client.newTab(site.origin)).enter('#password', PLACEHOLDER);
  await page.locator('.prompt dd', { hasText: /^ann$/ }).waitFor();
  await page.locator('.prompt:not(.settling) button.primary').click();
  await filled;
  await page.getByRole('link', { name: 'Activity' }).click();
  await page.locator('.row', { hasText: /Filled.*ann · client/ }).waitFor();

  await page.getByRole('link', { name: 'Agents' }).click();
  await page.locator('button.row', { hasText: 'ann' }).click();
  home.must(['agent', 'edit', 'ann', '--add-items', 'bank']);
  await page.getByRole('checkbox', { name: 'shop' }).uncheck();
  await page.getByRole('switch', { name: 'Always unattended' }).check();
  await press('Save');
  await page.locator('button.row', { hasText: /Unattended.*bank · 1 site/ }).click();
  const ann = { name: 'ann', items: ['bank'], sites: ['shop.localhost'], unattended: true };
  assert.deepEqual(stored(), [{ ...ann, keep_profile: false }]);

  await press('Remove…');
  await press('Remove');
  await client.closed;
  assert.deepEqual([stored(), page.faults], [[], []]);
});
