// The endpoint, discovery, and frames at the edges of what Chrome takes.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { after, before, describe, test } from 'node:test';
import { Cdp, Tab } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { connectPlaywright } from '../support/clients.js';
import { Home } from '../support/fillgate.js';
import { PLACEHOLDER, assertNoLeak, directLogin, refusal } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { until } from '../support/wait.js';

let site, chromium, home;
before(async () => {
  [site, chromium] = await Promise.all([Site.start(), startChromium()]);
  home = new Home([directLogin(site.origin)]);
});
after(() => Promise.all([site.stop(), chromium.stop()]));

function ask(url, options = {}) {
  return new Promise((resolve, reject) => {
    const answered = async (r) => resolve({ status: r.statusCode, body: await text(r) });
    request(url, { agent: false, ...options }, answered)
      .on('error', reject)
      .end();
  });
}
const askJson = async (url, options) => JSON.parse((await ask(url, options)).body);

for (const mode of ['launch', 'upstream']) {
  describe(`in ${mode} mode`, () => {
    let proxy, client;
    before(async () => {
      proxy = await home.serve({ upstream: mode === 'upstream' && chromium.endpoint });
      client = await Cdp.connect(proxy.endpoint);
    });
    after(() => proxy.stop());

    test('discovery leads to fillgate and never to the browser', async () => {
      for (const route of ['json', 'json/', 'json/list', 'json/version', 'json/version/']) {
        const { status, body } = await ask(`${proxy.http}/${route}`);
        assert.equal(status, 200);
        for (const [url] of body.matchAll(/ws:[^"]+/g)) assert.ok(url.includes(proxy.token));
        assert.ok(!body.includes(`:${chromium.port}`));
      }
      await (await connectPlaywright(proxy.http)).close();
    });

    test('a per-page socket fills, and the list of targets is scrubbed', async () => {
      const target = await askJson(`${proxy.http}/json/new?about:blank`, { method: 'PUT' });
      const socket = await Cdp.connect(target.webSocketDebuggerUrl);
      const tab = new Tab(socket, target.id, undefined);
      await tab.send('Page.enable');
      await tab.goto(site.origin);
      await tab.enter('#password', PLACEHOLDER);
      await tab.evaluate('document.title = location.hash = password.value');
      const listed = await until(async () => {
        const { body } = await ask(`${proxy.http}/json/list`);
        assertNoLeak(body);
        return JSON.parse(body).find(({ id, title }) => id === target.id && title === PLACEHOLDER);
      });
      assert.match(listed.url, /#.*vault.*shop\.password/);
      assert.equal((await ask(`${proxy.http}/json/close/${target.id}`)).status, 200);
      assert.match((await socket.closed).reason, /target has closed/);
    });

    test('a 200 MB reply and a lone surrogate pass', async () => {
      const own = await Cdp.connect(proxy.endpoint);
      const tab = await own.newTab();
      assert.equal(await tab.evaluate('"a\ud83d" + "\\ude00b\\udc00"'), 'a\ud83d\ude00b\udc00');
      assert.equal((await tab.evaluate('"some text ".repeat(20e6)')).length, 200e6);
      await tab.close();
      await own.close();
    });

    test('a command too big for Chrome is refused, and the link lives', async () => {
      const expression = ' '.repeat(101 << 20);
      await assert.rejects(
        client.send('Runtime.evaluate', { expression }),
        refusal('limit_exceeded'),
      );
      assert.match((await client.send('Browser.getVersion')).product, /Chrome/);
    });

    test("a client cannot use another's session, and Browser.close ends only its sender", async () => {
      const tab = await client.newTab();
      const other = await Cdp.connect(proxy.endpoint);
      await assert.rejects(other.send('Page.reload', {}, tab.sessionId), { code: -32001 });
      await assert.rejects(other.send('Target.detachFromTarget', { sessionId: tab.sessionId }));
      const { browserContextId } = await other.send('Target.createBrowserContext', {
        disposeOnDetach: true,
      });
      await other.send('Browser.close');
      await other.closed;
      assert.equal(await tab.evaluate('1 + 1'), 2);
      const contexts = () => client.send('Target.getBrowserContexts');
      await until(async () => !(await contexts()).browserContextIds.includes(browserContextId));
      await tab.close();
    });

    test('a message in fragments, with a ping between them, and then a clean close', async () => {
      const own = await Cdp.connect(proxy.endpoint);
      const tab = await own.newTab();
      const params = { expression: '"é😀"' };
      const command = { id: 900, method: 'Runtime.evaluate', params, sessionId: tab.sessionId };
      const bytes = Buffer.from(JSON.stringify(command));
      const insideCharacter = bytes.indexOf('😀') + 1;
      own.socket.send(bytes.subarray(0, insideCharacter), { binary: false, fin: false });
      own.socket.ping('still there?');
      assert.equal(String(await once(own.socket, 'pong')), 'still there?');
      own.socket.send('', { fin: false });
      assert.equal(
        (await own.raw(bytes.subarray(insideCharacter), 900)).result.result.value,
        'é😀',
      );
      await tab.close();
      assert.equal((await own.close()).code, 1000);
    });

    test('ids come back as they were sent, and bad frames get errors', async () => {
      for (const id of [0, -5, 2147483647]) {
        assert.ok((await client.raw(`{"id":${id},"method":"Browser.getVersion"}`, id)).result);
      }
      assert.equal((await client.raw('{"id":', undefined)).error.code, -32700);
      assert.equal((await client.raw('{"id":-1}', -1)).error.code, -32600);
      await assert.rejects(client.send('No.suchMethod'), { code: -32601 });
    });
  });
}

describe('the door', () => {
  let proxy, bare;
  before(async () => {
    proxy = await home.serve({ upstream: chromium.endpoint });
    bare = `http://127.0.0.1:${proxy.port}`;
  });
  after(() => proxy.stop());

  test('prints one line, with a token that outlives a restart', async () => {
    assert.match(proxy.stdout, /^ws:\/\/127\.0\.0\.1:\d+\/\w{48}\/devtools\/browser\n$/);
    const again = await home.serve({ upstream: chromium.endpoint });
    await again.stop();
    assert.equal(again.token, proxy.token);
  });

  test('takes the token in the path, the query or a Bearer header, and no other', async () => {
    const status = async (path, headers) => (await ask(bare + path, { headers })).status;
    assert.equal(await status(`/json/version?token=${proxy.token}`), 200);
    assert.equal(await status('/json/version', { authorization: `Bearer ${proxy.token}` }), 200);
    for (const path of ['/json/version', '/json?token=', `/${proxy.token.slice(1)}/json`]) {
      assert.equal(await status(path), 401);
    }
    await assert.rejects(Cdp.connect(`ws://127.0.0.1:${proxy.port}/devtools/browser`), /401/);
  });

  test("refuses a foreign Host and any page's Origin", async () => {
    for (const headers of [{ host: 'evil.test' }, { origin: site.origin }, { origin: 'null' }]) {
      assert.equal((await ask(`${proxy.http}/json`, { headers })).status, 403);
      await assert.rejects(Cdp.connect(proxy.endpoint, { headers }), /403/);
    }
  });

  test('answers discovery for a client that offers HTTP/2', async () => {
    const headers = { connection: 'Upgrade', upgrade: 'h2c' };
    assert.equal((await ask(`${proxy.http}/json/version`, { headers })).status, 200);
  });

  test('carries ?unattended into the path that discovery returns', async () => {
    const { webSocketDebuggerUrl } = await askJson(`${proxy.http}/json/version?unattended`);
    assert.match(new URL(webSocketDebuggerUrl).pathname, /\/unattended\/devtools/);
    await (await Cdp.connect(webSocketDebuggerUrl)).close();
  });

  test('goes without a token only when told to, and only on loopback', async () => {
    const open = await home.serve({ upstream: chromium.endpoint, args: ['--no-token'] });
    assert.equal((await ask(`http://127.0.0.1:${open.port}/json/version`)).status, 200);
    await open.stop();
    const { status, stderr } = home.run(['serve', '--listen', '0.0.0.0:0', '--no-token']);
    assert.equal(status, 2);
    assert.match(stderr, /only on a loopback/);
  });

  test('names a port that is taken', () => {
    const { status, stderr } = home.run(['serve', '--listen', `127.0.0.1:${proxy.port}`]);
    assert.equal(status, 1);
    assert.match(stderr, /can't listen on .* --listen/);
  });
});
