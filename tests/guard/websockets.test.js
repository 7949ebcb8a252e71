// The site lists apply to WebSockets, wherever a script opens one.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { connectPlaywright } from '../support/clients.js';
import { Home } from '../support/fillgate.js';
import { Site } from '../support/site.js';
import { until } from '../support/wait.js';

let site, chromium;
const handshakes = [];
before(async () => {
  [site, chromium] = await Promise.all([Site.start(), startChromium()]);
  site.server.on('upgrade', ({ headers, url }, socket) => {
    handshakes.push(headers.host.replace(/(\.localhost)?:.*/, '') + url);
    socket.destroy();
  });
});
after(() => Promise.all([site.stop(), chromium.stop()]));

/** A script that tries each host in turn, and tells the site when it has finished. */
const open = (path, hosts = ['evil.localhost', 'shop.localhost'], maker = 'WebSocket') =>
  `(async () => {
  for (const host of ${JSON.stringify(hosts)}) {
    await new Promise((done) => {
      const socket = new ${maker}('ws://' + host + ':${site.port}/${path}');
      socket.onclose = done;
      socket.opened?.catch(done);
    }).catch(() => {});
  }
})()`.replaceAll('"', "'");

async function serve(t, config, source = { upstream: chromium.endpoint }) {
  const home = new Home();
  home.configure(config);
  const proxy = await home.serve(source);
  t.after(() => proxy.stop());
  handshakes.length = 0;
  return { home, proxy };
}

test('no page, frame, popup or worker reaches a site that is off the list', async (t) => {
  const script = (path, text) =>
    site.route(path, (_, response) =>
      response.setHeader('content-type', 'text/javascript').end(text),
    );
  script('/worker.js', `${open('worker')}; new Worker('/nested.js')`);
  for (const name of ['nested', 'shared', 'service']) script(`/${name}.js`, open(name));
  const url = site.page(`<script>${open('page')}; ${open('stream', undefined, 'WebSocketStream')};
      new Worker('/worker.js'); new SharedWorker('/shared.js');
      navigator.serviceWorker.register('/service.js')</script>
    <iframe src=${site.page(`<script>${open('frame')}</script>`, 'other')}></iframe>
    <iframe sandbox=allow-scripts srcdoc="<script>${open('sandbox')}</script>"></iframe>`);
  const places = 'frame nested page popup sandbox service shared stream worker'.split(' ');
  const reached = async (endpoint) => {
    const browser = await connectPlaywright(endpoint);
    const page = await browser.newPage();
    await page.goto(url);
    await page.evaluate(`{ const popup = open(); ${open('popup', undefined, 'popup.WebSocket')} }`);
    await until(() => places.every((place) => handshakes.includes(`shop/${place}`)), 'each place');
    await browser.close();
    return [...new Set(handshakes.splice(0))].filter((it) => it.startsWith('evil/')).sort();
  };
  assert.deepEqual(
    await reached(chromium.endpoint),
    places.map((place) => `evil/${place}`),
  );
  const config = 'sites.allow = ["shop.localhost", "other.localhost"]';
  const launched = await serve(t, config, {});
  assert.deepEqual(await reached(launched.proxy.endpoint), []);
  // An upstream with Chrome's defaults does not hold a sandboxed `srcdoc` frame at its start.
  const { home, proxy } = await serve(t, config);
  const escaped = (await reached(proxy.endpoint)).filter((place) => place !== 'evil/sandbox');
  assert.deepEqual(escaped, []);
  assert.ok(home.audit().some((row) => row.rule === 'sites.allow' && row.origin.includes('evil')));
});

test('a private address is blocked, and an exception by range works', async (t) => {
  const config = 'sites.block_private = true\nsites.private_exceptions = ["127.0.0.0/8"]';
  const { proxy } = await serve(t, config);
  const tab = await (await Cdp.connect(proxy.endpoint)).newTab(`http://127.0.0.1:${site.port}`);
  await tab.evaluate(open('a', ['localhost', 'evil.localhost', '127.0.0.1']));
  assert.deepEqual(handshakes, ['127.0.0.1/a']);
  assert.match((await tab.send('Vault.lastRefusal')).message, /sites.block_private/);
  await tab.close();
});

test("a client's own network conditions work, and don't take the place of the lists", async (t) => {
  const { proxy } = await serve(t, 'sites.deny = ["evil.localhost"]');
  const client = await Cdp.connect(proxy.endpoint);
  const tab = await client.newTab(site.origin);
  const slow = { offline: false, latency: 1, downloadThroughput: -1, uploadThroughput: -1 };
  // Chrome takes the sessions' rules in a random order.
  for (let count = 0; count < 10; count += 1) {
    const session = await client.attach(tab.targetId);
    await session.send('Network.enable');
    await session.send('Network.emulateNetworkConditions', slow);
    const matchedNetworkConditions = [{ ...slow, urlPattern: '' }];
    if (count % 2)
      await session.send('Network.emulateNetworkConditionsByRule', { matchedNetworkConditions });
  }
  await tab.evaluate(open('a'));
  assert.deepEqual(handshakes, ['shop/a']);

  const other = await client.newTab(site.origin);
  await other.send('Network.enable');
  const state = `fetch('/').then(() => 'sent', () => 'failed').then((it) => it + navigator.onLine)`;
  for (const [offline, expected] of [
    [true, 'failedfalse'],
    [false, 'senttrue'],
  ]) {
    await other.send('Network.emulateNetworkConditions', { ...slow, offline });
    assert.equal(await other.evaluate(state), expected);
  }
  await Promise.all([tab.close(), other.close()]);
});
