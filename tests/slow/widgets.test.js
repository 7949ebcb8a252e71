// Code and password widgets from npm, as their packages ship them.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import { connectPlaywright } from '../support/clients.js';
import { KEY, assertCurrent } from '../support/codes.js';
import { Home } from '../support/fillgate.js';
import { PASSWORD, directLogin, login } from '../support/secrets.js';
import { Site } from '../support/site.js';

let site, home, proxy, page, session;
before(async () => {
  site = await Site.start();
  const entryPoints = [fileURLToPath(new URL('../fixtures/widgets.js', import.meta.url))];
  const [script] = buildSync({ entryPoints, bundle: true, minify: true, write: false }).outputFiles;
  site.route('/widgets.js', (_, response) =>
    response.setHeader('content-type', 'text/javascript').end(script.text),
  );
  home = new Home([
    login(site.origin, { totp: KEY }),
    directLogin(site.origin, { name: 'direct', totp: KEY }),
  ]);
  proxy = await home.serve();
  page = await (await connectPlaywright(proxy.endpoint)).newPage();
  session = await page.context().newCDPSession(page);
});
after(() => Promise.all([site.stop(), proxy.stop()]));

async function enterInto(name, enter) {
  home.forgetCodes();
  await page.goto(`${site.page('<div id=app></div><script src=/widgets.js></script>')}#${name}`);
  await page.locator('input').first().waitFor();
  await enter(page.locator('input').first());
  await page.click('button');
  return site.takeForm();
}

for (const name of [
  'antd',
  'input-otp',
  'radix',
  'react-auth-code-input',
  'react-otp-input',
  'react-pin-field',
  'react-verification-input',
]) {
  for (const item of ['shop', 'direct']) {
    for (const [way, enter] of Object.entries({
      fill: (box) => box.fill(`{{vault:${item}.otp}}`),
      keys: (box) => box.pressSequentially(`{{vault:${item}.otp}}`),
      'Vault.enterCode': () => session.send('Vault.enterCode', { item }),
    })) {
      test(`${name} gets the code of ${item} by ${way}`, async () => {
        const since = Date.now();
        assertCurrent((await enterInto(name, enter)).code, since);
      });
    }
  }
}

test('Material Web gets a password from Vault.fill', async () => {
  const { password } = await enterInto('material', () =>
    session.send('Vault.fill', { item: 'shop' }),
  );
  assert.equal(password, PASSWORD);
});
