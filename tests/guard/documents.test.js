// A document that holds an item's origin, but did not really come from it, gets no secret.
import assert from 'node:assert/strict';
import { after, afterEach, before, beforeEach, describe, test } from 'node:test';
import puppeteer from 'puppeteer-core';
import { Cdp } from '../support/cdp.js';
import { connectPlaywright } from '../support/clients.js';
import { Home } from '../support/fillgate.js';
import { PASSWORD, PLACEHOLDER, assertNoLeak, login, refusal } from '../support/secrets.js';
import { startSecureSite, startTunnel } from '../support/secure-site.js';
import { SIGN_IN_FORM, Site } from '../support/site.js';
import { until } from '../support/wait.js';

const SEALED = '{{vault:sealed.password}}';
let site, genuine, partner, impostor, tunnel, proxy, client, tab;

before(async () => {
  [site, genuine, partner, impostor] = await Promise.all([
    Site.start(),
    ...['shop', 'partner', 'impostor'].map((name) => startSecureSite(name)),
  ]);
  tunnel = await startTunnel([genuine, impostor]);
  const origins = [site, genuine, partner, impostor].map(({ origin }) => origin);
  const home = new Home([
    login(site.origin, { origins, sealed: false }),
    login(site.origin, { origins, sealed: true, name: 'sealed' }),
  ]);
  proxy = await home.serve({
    browserArgs: [`--ignore-certificate-errors-spki-list=${genuine.pin},${partner.pin}`],
  });
});
after(() =>
  Promise.all([site, genuine, partner, impostor, tunnel, proxy].map((part) => part.stop())),
);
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

/** `params` may be a function of the paused request. */
async function reloadAnswering(method, params, url = site.origin) {
  const requestStage = method === 'Fetch.continueResponse' ? 'Response' : 'Request';
  await tab.send('Fetch.enable', { patterns: [{ resourceType: 'Document', requestStage }] });
  const paused = tab.next('Fetch.requestPaused');
  const loaded = tab.goto(url);
  const event = await paused;
  const own = typeof params === 'function' ? params(event) : params;
  await tab.send(method, { requestId: event.requestId, ...own });
  await tab.send('Fetch.disable');
  await loaded;
}

const AS_HTML = [{ name: 'Content-Type', value: 'text/html' }];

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
  'Fetch.continueResponse for a download': () =>
    reloadAnswering(
      'Fetch.continueResponse',
      { responseCode: 200, responseHeaders: AS_HTML },
      site.page((_, response) =>
        response
          .writeHead(200, { 'content-type': 'text/html', 'content-disposition': 'attachment' })
          .end(FORGED),
      ),
    ),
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

test('so is a response whose type a client passes on, whatever else it changes', async () => {
  const answers = [
    {},
    ({ responseHeaders }) => ({ responseCode: 200, responseHeaders }),
    ({ responseHeaders }) => ({
      responseCode: 200,
      responseHeaders: [
        ...responseHeaders.map(({ name, value }) => ({ name: name.toUpperCase(), value })),
        { name: 'x-seen', value: '1' },
      ],
    }),
  ];
  for (const answer of answers) {
    await reloadAnswering('Fetch.continueResponse', answer);
    await tab.enter('#password', PLACEHOLDER);
    assert.equal(await tab.evaluate('password.value.length'), PASSWORD.length);
  }
});

test("so is the page that the site's redirect leads to", async () => {
  const url = site.page((_, response) => response.writeHead(302, { location: '/' }).end());
  const responseHeaders = [{ name: 'location', value: '/' }];
  await reloadAnswering('Fetch.continueResponse', { responseCode: 302, responseHeaders }, url);
  await tab.enter('#password', PLACEHOLDER);
  assert.equal(await tab.evaluate('password.value.length'), PASSWORD.length);
});

test('a response whose type a client changed is not, in any spelling', async () => {
  const latin = 'text/html; charset=iso-8859-2';
  const responseHeaders = [{ name: 'content-type', value: latin }];
  await tab.send('Network.enable');
  for (const answer of [
    { responseCode: 200, responseHeaders },
    { responseCode: 200, responseHeaders: [{ name: 'x-no-type', value: '1' }] },
    { responseCode: 200, binaryResponseHeaders: btoa(`content-type: ${latin}`) },
    { responseCode: 302, responseHeaders: [...responseHeaders, { name: 'location', value: '/a' }] },
  ]) {
    await reloadAnswering('Fetch.continueResponse', answer);
    await assertRefused();
    await assertFills(site.origin);
  }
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

async function clickThrough(page) {
  await page.goto(impostor.origin);
  await until(() => page.evaluate(`!!document.querySelector('#proceed-link')`));
  await page.evaluate(`document.querySelector('#proceed-link').click()`);
  await until(() => page.evaluate('!!self.password').catch(() => false));
}

test("one reached by clicking through the browser's warning", async () => {
  await clickThrough(tab);
  await assertRefused();
});

const framing = (outer, inner) => outer.page(`<iframe src="${inner.origin}"></iframe>`);

/** Takes a page of either library. The field is in its last frame. */
async function type(page, url, placeholder) {
  await page.goto(url);
  const frame = page.frames().at(-1);
  await frame.focus('#password');
  const { keyboard } = page;
  await (keyboard.insertText ?? keyboard.sendCharacter).call(keyboard, placeholder);
  return frame;
}

async function assertSignsIn(page, url, server, placeholder) {
  await type(page, url, placeholder);
  await page.keyboard.press('Enter');
  assert.equal((await server.takeForm()).password, PASSWORD);
  await page.frames().at(-1).waitForSelector('#done');
}

async function assertGetsNothing(page, url, placeholder) {
  await assert.rejects(type(page, url, placeholder), refusal('untrusted_document'));
  await page.keyboard.press('Enter');
  assert.equal((await impostor.takeForm()).password, '');
  await page.frames().at(-1).waitForSelector('#done');
}

const CARELESS = {
  "Playwright's ignoreHTTPSErrors": async () => {
    const browser = await connectPlaywright(proxy.endpoint);
    return [await browser.newPage({ ignoreHTTPSErrors: true }), () => browser.close()];
  },
  "Puppeteer's acceptInsecureCerts": async () => {
    const options = { browserWSEndpoint: proxy.endpoint, acceptInsecureCerts: true };
    const browser = await puppeteer.connect(options);
    const page = await browser.newPage();
    return [page, () => page.close().then(() => browser.disconnect())];
  },
};
for (const [option, open] of Object.entries(CARELESS)) {
  for (const [mode, placeholder] of Object.entries({ direct: PLACEHOLDER, sealed: SEALED })) {
    test(`under ${option}, a ${mode} fill goes by the real certificate`, async (t) => {
      const [page, leave] = await open();
      t.after(leave);
      await assertGetsNothing(page, impostor.origin, placeholder);
      await assertGetsNothing(page, framing(genuine, impostor), placeholder);
      await assertGetsNothing(page, framing(site, impostor), placeholder);

      await assertSignsIn(page, site.origin, site, placeholder);
      await assertSignsIn(page, genuine.origin, genuine, placeholder);
      await assertSignsIn(page, framing(genuine, partner), partner, placeholder);
      await assertSignsIn(page, framing(site, partner), partner, placeholder);
    });
  }
}

/** Signs in on the genuine site, with a form that is sent to `server`. */
async function submitTo(server, page = tab, meanwhile = () => {}) {
  await page.goto(genuine.page(SIGN_IN_FORM.replace('/session', `${server.origin}/session`)));
  await page.enter('#password', SEALED);
  await meanwhile();
  await page.evaluate('document.forms[0].submit()');
}

/** The same. Gives the password that `server` got. */
async function sendTo(server, ...rest) {
  await submitTo(server, ...rest);
  return (await server.takeForm()).password;
}

describe('a sealed sign-in that goes to another origin than its page', () => {
  const ignore = (session, ignore = true) =>
    session.send('Security.setIgnoreCertificateErrors', { ignore });
  const assertHeldBack = async (server, reason) => {
    await submitTo(server);
    await until(async () => reason.test(JSON.stringify(await tab.send('Vault.lastRefusal'))));
    await assert.rejects(tab.goto(site.origin), reason);
    assertNoLeak(server.requests.map(({ body }) => body));
  };

  test('is held back while an exception lasts', async () => {
    await ignore(tab);
    await assertHeldBack(impostor, /nothing vouches/);
  });

  test('goes ahead once the exception is taken back, or its session has ended', async () => {
    await ignore(tab);
    await ignore(tab, false);
    const other = await client.attach(tab.targetId);
    await ignore(other);
    await client.send('Target.detachFromTarget', { sessionId: other.sessionId });
    assert.equal(await sendTo(partner), PASSWORD);
  });

  test('is held back from a connection that outlived the exception', async () => {
    await ignore(tab);
    await tab.goto(impostor.origin);
    await ignore(tab, false);
    await assertHeldBack(impostor, /has shown a certificate that is not valid/);
  });
});

describe("a client's proxy", () => {
  const IGNORE = ['Security.setIgnoreCertificateErrors', { ignore: true }];
  async function proxiedTab(url) {
    const params = { ...tunnel.context, disposeOnDetach: true };
    const context = await client.send('Target.createBrowserContext', params);
    return Object.assign(await client.newTab(url, context), { context });
  }
  async function assertBothRefused(page) {
    for (const placeholder of [PLACEHOLDER, SEALED]) {
      await assert.rejects(page.enter('#password', placeholder), refusal('untrusted_document'));
    }
  }

  test('may carry https, sealed or direct, from Playwright', async (t) => {
    const browser = await connectPlaywright(proxy.endpoint);
    t.after(() => browser.close());
    const options = { proxy: { server: tunnel.context.proxyServer, bypass: '<-loopback>' } };
    const page = await browser.newPage(options);
    tunnel.asked.length = 0;
    await assertSignsIn(page, genuine.origin, genuine, PLACEHOLDER);
    await assertSignsIn(page, genuine.origin, genuine, SEALED);
    assert.ok(tunnel.asked.includes(genuine.origin));

    const careless = await browser.newPage({ ...options, ignoreHTTPSErrors: true });
    await assert.rejects(type(careless, genuine.origin, SEALED), refusal('untrusted_document'));
  });

  test('may not carry http', async () => {
    const viaSite = { ...tunnel.context, proxyServer: `127.0.0.1:${site.port}` };
    const context = await client.send('Target.createBrowserContext', viaSite);
    await assertBothRefused(await client.newTab(site.origin, context));
    await client.send('Target.disposeBrowserContext', context);
  });

  test("is ruled out by an exception during its context's life, and by no earlier one", async () => {
    const earlier = await proxiedTab(genuine.origin);
    await client.send(...IGNORE);
    const during = await proxiedTab(genuine.origin);
    await client.send(IGNORE[0], { ignore: false });
    await assertBothRefused(earlier);
    await assertBothRefused(during);
    assert.equal(await sendTo(genuine, await proxiedTab()), PASSWORD);
  });

  test('gets no exception while a sealed sign-in is under way', async () => {
    const page = await proxiedTab();
    const tryBoth = async () => {
      for (const session of [page, client]) {
        await assert.rejects(session.send(...IGNORE), /rule sealed/);
      }
      await tab.send(...IGNORE);
    };
    assert.equal(await sendTo(genuine, page, tryBoth), PASSWORD);
  });

  /** The impostor's certificate under the genuine site's name, on another port. */
  const lookAlike = () => impostor.originOf('shop');

  test('is ruled out for a host whose warning could have been clicked through', async () => {
    const page = await proxiedTab(genuine.origin);
    await tab.goto(lookAlike());
    await page.goto(genuine.origin);
    await assertBothRefused(page);
  });

  test('loses its context if that warning comes during a sealed sign-in', async () => {
    const page = await proxiedTab(genuine.origin);
    await page.enter('#password', SEALED);
    await tab.goto(lookAlike());
    await proxy.says('stderr', /browser context was closed/);
    await until(async () => {
      const { browserContextIds } = await client.send('Target.getBrowserContexts');
      return !browserContextIds.includes(page.context.browserContextId);
    });
  });
});
