// Vault.fill finds the same form in a large page, and copies the page only if it has to.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { Home } from '../support/fillgate.js';
import { PASSWORD, directLogin } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { tap } from '../support/tap.js';

let site, chromium, link, proxy, client;
before(async () => {
  [site, chromium] = await Promise.all([Site.start(), startChromium()]);
  link = await tap(chromium.endpoint);
  const home = new Home([directLogin(site.origin, { frame_origins: [site.originOf('id')] })]);
  proxy = await home.serve({ upstream: link.endpoint });
  client = await Cdp.connect(proxy.endpoint);
});
after(async () => {
  await proxy.stop();
  await Promise.all([site, link, chromium].map((part) => part.stop()));
});

const ROWS = `${'<i></i>'.repeat(6000)}<p>The last row</p>`;
/** Each box tells the server what it was given. */
const box = (name, attributes) => `<input ${attributes}
  oninput="fetch('/${name}', { method: 'POST', body: value })">`;
const [USER, SECRET] = [box('user', 'name=user'), box('secret', 'type=password')];
const closedRoot = (html, inside = '') =>
  `<div><template shadowrootmode=closed>${html}</template>${inside}</div>`;
const frame = (name) => `<iframe src="${site.page(USER + SECRET, name)}"></iframe>`;

for (const [where, isCopied, html] of [
  ['in the page itself', false, () => `<input name=user hidden>${USER}${SECRET}`],
  ['in a cross-site frame', false, () => frame('id')],
  ['in a frame of the same site', true, () => frame('shop')],
  ['partly in a closed shadow root', true, () => USER + closedRoot(SECRET)],
  [
    'in slots of another order',
    true,
    () => closedRoot('<slot name=a></slot><slot></slot>', SECRET + box('user', 'slot=a')),
  ],
]) {
  test(`a large page has its form filled ${where}`, async () => {
    const tab = await client.newTab(site.page(html() + ROWS));
    link.frames.length = 0;
    await tab.send('Vault.fill', { item: 'shop' });
    assert.equal((await site.take('/user')).body, 'octo');
    assert.equal((await site.take('/secret')).body, PASSWORD);
    assert.equal(
      link.frames.some((text) => text.includes('The last row')),
      isCopied,
    );
    await tab.close();
  });
}
