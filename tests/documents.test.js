// A document that holds an item's origin, but did not really come from it, gets no secret.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:https';
import { after, afterEach, before, beforeEach, test } from 'node:test';
import { X509Certificate, createHash } from 'node:crypto';
import { Cdp } from './support/cdp.js';
import { connectPlaywright } from './support/clients.js';
import { Home } from './support/fillgate.js';
import { PASSWORD, PLACEHOLDER, login, refusal } from './support/secrets.js';
import { SIGN_IN_FORM, Site } from './support/site.js';
import { certificate } from './support/tls.js';
import { until } from './support/wait.js';

let site, genuine, impostor, proxy, client, tab;

async function startSecureSite() {
  const { key, cert } = certificate();
  const server = createServer({ key, cert }, (_, response) =>
    response.writeHead(200, { 'content-type': 'text/html' }).end(SIGN_IN_FORM),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const publicKey = new X509Certificate(cert).publicKey.export({ type: 'spki', format: 'der' });
  return {
    origin: `https://shop.localhost:${server.address().port}`,
    pin: createHash('sha256').update(publicKey).digest('base64'),
    stop: () => server.close().closeAllConnections(),
  };
}

before(async () => {
  [site, genuine, impostor] = await Promise.all([
    Site.start(),
    startSecureSite(),
    startSecureSite(),
  ]);
  const origins = [site, genuine, impostor].map(({ origin }) => origin);
  const home = new Home([login(site.origin, { origins })]);
  proxy = await home.serve({
    browserArgs: [`--ignore-certificate-errors-spki-list=${genuine.pin}`],
  });
});
after(() => Promise.all([site, genuine, impostor, proxy].map((part) => part.stop())));
beforeEach(async () => {
  client = await Cdp.connect(proxy.endpoint);
  const context = await client.send('Target.createBrowserContext', { disposeOnDetach: true });
  tab = await client.newTab(site.origin, context);
});
afterEach(() => client.close());

const FORGED = `<title>Forged</title>${SIGN_IN_FORM}`;

async function assertRefused() {
  await assert.rejects(tab.enter('#password', PLACEHOLDER), refusal('untrusted_document'));
  await assert.rejects(tab.send('Vault.fill', { item: 'shop' }), refusal('untrusted_document'));
  assert.equal(await tab.valueOf('#password'), '');
}

async function assertFills(url) {
  await tab.goto(url);
  await tab.enter('#password', PLACEHOLDER);
  assert.equal(await tab.evaluate('password.value.length'), PASSWORD.length);
}

async function reloadAnswering(method, params) {
  await tab.send('Fetch.enable', { patterns: [{ resourceType: 'Document' }] });
  const paused = tab.next('Fetch.requestPaused');
  const loaded = tab.goto(site.origin);
  await tab.send(method, { requestId: (await paused).requestId, ...params });
  await loaded;
  await tab.send('Fetch.disable');
}

const FORGERIES = {
  'Fetch.fulfillRequest': () =>
    reloadAnswering('Fetch.fulfillRequest', {
      responseCode: 200,
      responseHeaders: [{ name: 'content-type', value: 'text/html' }],
      body: btoa(FORGED),
    }),
  'a redirect that leads nowhere': () =>
    reloadAnswering('Fetch.fulfillRequest', {
      responseCode: 302,
      responseHeaders: [
        { name: 'content-type', value: 'text/html' },
        { name: 'location', value: '' },
      ],
      body: btoa(FORGED),
    }),
  'Fetch.continueRequest with a URL': () =>
    reloadAnswering('Fetch.continueRequest', { url: site.page(FORGED, 'evil') }),
  'Page.setDocumentContent': () =>
    tab.send('Page.setDocumentContent', { frameId: tab.targetId, html: FORGED }),
  'a javascript: URL': () =>
    tab.send('Page.navigate', { url: ` JavaScript:${JSON.stringify(FORGED)}` }),
};
for (const [way, forge] of Object.entries(FORGERIES)) {
  test(`one written by ${way}, until the real one is loaded`, async () => {
    await tab.send('Network.enable');
    await forge();
    await until(async () => (await tab.evaluate('document.title').catch(String)) === 'Forged');
    assert.equal(await tab.evaluate('origin'), site.origin);
    await assertRefused();
    await assertFills(site.origin);
  });
}

test('with no Network events to name the document, its frame stays untrusted', async () => {
  await FORGERIES['Fetch.fulfillRequest']();
  await assertRefused();
  await tab.goto(site.origin);
  await assertRefused();
});

test('a request that a client only lets through is genuine', async () => {
  await reloadAnswering('Fetch.continueRequest', {});
  await tab.enter('#password', PLACEHOLDER);
});

test('a forged frame in a genuine page, by Playwright', async () => {
  const browser = await connectPlaywright(proxy.endpoint);
  const page = await browser.newPage();
  await page.route('**/inner', (route) =>
    route.fulfill({ contentType: 'text/html', body: FORGED }),
  );
  await page.goto(site.page('<iframe src=/inner></iframe>'));
  const field = page.frameLocator('iframe').locator('#password');
  await assert.rejects(field.fill(PLACEHOLDER), refusal('untrusted_document'));
  await browser.close();
});

test('an https page with a trusted certificate is filled', () => assertFills(genuine.origin));

test('one whose certificate checks a client turned off, even after they are on again', async () => {
  await tab.send('Security.setIgnoreCertificateErrors', { ignore: true });
  await tab.goto(impostor.origin);
  await tab.send('Security.setIgnoreCertificateErrors', { ignore: false });
  await assertRefused();
});

test("one reached by clicking through the browser's warning", async () => {
  await tab.goto(impostor.origin);
  await until(() => tab.evaluate(`!!document.querySelector('#proceed-link')`));
  await tab.evaluate(`document.querySelector('#proceed-link').click()`);
  await until(() => tab.evaluate('!!self.password').catch(() => false));
  await assertRefused();
});
