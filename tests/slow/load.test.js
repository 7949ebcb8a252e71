// Many clients at once, and clients that misbehave beside one that does not.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect } from 'node:net';
import { test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { FakeBrowser } from '../support/fake-browser.js';
import { Home } from '../support/fillgate.js';
import { MIB, cap, times } from '../support/resources.js';
import { directLogin, login, refusal } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { sleep, until } from '../support/wait.js';

/** The bystander's, and fillgate's for its calls and for certificate errors. */
const LASTING_SESSIONS = 3;

/** A proxy on a fake browser, under a memory cap, with a bystander who must not be disturbed. */
async function serve(t, limits = { data: 200 * MIB }, config = 'max_unread_mib = 32') {
  const [home, browser] = [new Home([login('https://shop.example')]), await FakeBrowser.start()];
  home.configure(config);
  t.after(() => browser.stop());
  const proxy = await home.serve({ upstream: browser.endpoint });
  t.after(() => proxy.stop());
  cap(proxy, limits);
  const join = () => Cdp.connect(proxy.endpoint);
  const bystander = await join();
  const assertUndisturbed = async () => {
    for (const client of [bystander, await join()]) {
      assert.deepEqual(await client.send('Fake.echo', { a: 1 }), { a: 1 });
    }
  };
  return { proxy, browser, join, bystander, assertUndisturbed };
}

test('200 clients get each reply and event, in order, and only their own', async (t) => {
  const { browser, join } = await serve(t);
  const clients = await Promise.all(times(200, join));
  const run = async (client, who) => {
    const { sessionId } = await client.attach('SAME-TAB');
    client.frames.length = 0;
    const expected = [];
    const send = (n) => {
      const session = n % 3 ? sessionId : undefined;
      if (n % 10 === 0) {
        expected.push(['Fake.event', session], ['Fake.event', session], [{}, session]);
        return client.send('Fake.emit', { count: 2, size: 100 }, session);
      }
      const params = { who, n, text: 'x '.repeat((who * n) % 300) };
      expected.push([params, session]);
      return client.send('Fake.echo', params, session);
    };
    await Promise.all(times(60, send));
    const got = client.frames.map((frame) => JSON.parse(frame));
    assert.deepEqual(
      got.map((it) => [it.method ?? it.result, it.sessionId]),
      expected,
    );
    await client.close();
  };
  await Promise.all(clients.map(run));
  await until(
    () => browser.sessions.size === LASTING_SESSIONS,
    "only fillgate's and the bystander's sessions",
  );
});

test('20 clients on a real browser each sign in with their own password, sealed or direct', async (t) => {
  const site = await Site.start();
  t.after(() => site.stop());
  const password = (who) => `Vq${who}xK2mZ7-w9LpT4hR${who}`;
  const items = times(20, (who) =>
    (who % 2 ? login : directLogin)(site.origin, { name: `n${who}`, password: password(who) }),
  );
  const proxy = await new Home(items).serve();
  t.after(() => proxy.stop());
  const open = async () => (await Cdp.connect(proxy.endpoint)).newTab(site.origin);
  const run = async (tab, who) => {
    const placeholder = `{{vault:n${who}.password}}`;
    await tab.enter('#password', placeholder);
    const order = [];
    const count = async () => order.push(await tab.evaluate('self.count = (self.count ?? -1) + 1'));
    await Promise.all(times(25, count));
    assert.deepEqual(order, times(25, Number));
    assert.equal(await tab.valueOf('#password'), placeholder);
    await tab.evaluate(`fetch('/of-${who}', { method: 'POST',
      body: new URLSearchParams({ password: password.value }) })`);
    assert.equal((await site.takeForm(`/of-${who}`)).password, password(who));
    assert.doesNotMatch(tab.client.frames.join(), /xK2mZ7/);
  };
  await Promise.all((await Promise.all(times(20, open))).map(run));
});

test('clients that stop reading are dropped, however many share the memory', async (t) => {
  const { proxy, join, bystander, assertUndisturbed } = await serve(t);
  const stalled = await Promise.all(times(12, join));
  for (const client of stalled) {
    client.socket.pause();
    client.send('Fake.emit', { count: 24, size: MIB }).catch(() => {});
    await bystander.send('Fake.emit', { count: 1, size: MIB });
  }
  await proxy.says('stderr', /(too much was left unread[^]*){9}/);
  await assertUndisturbed();
  stalled.forEach((client) => client.socket.terminate());
});

test('a client that floods with bad commands and reads no answer is dropped', async (t) => {
  const { proxy, join, assertUndisturbed } = await serve(
    t,
    { data: 64 * MIB },
    'max_unread_mib = 8',
  );
  const { socket } = await join();
  socket.pause();
  const frames = Buffer.concat(times(10_000, () => maskedFrame('x')));
  for (let round = 0; round < 200 && !/left unread/.test(proxy.stderr); round++) {
    await new Promise((resolve) => socket._socket.write(frames, resolve));
  }
  await proxy.says('stderr', /left unread/);
  await assertUndisturbed();
  socket.terminate();
});

/** A short frame whose mask is all zeros. */
function maskedFrame(text, first = 0x81) {
  return Buffer.concat([Buffer.from([first, 0x80 | text.length, 0, 0, 0, 0]), Buffer.from(text)]);
}

test('malformed, deep and oversized frames hurt only their sender', async (t) => {
  const { join, assertUndisturbed } = await serve(t);
  const client = await join();
  for (const text of ['', 'null', '[]', '{"id":1e99}', '{"id":"1"}', '\0', '['.repeat(MIB)]) {
    assert.ok((await client.raw(text, undefined)).error, text.slice(0, 20));
  }
  const nested = '['.repeat(MIB) + ']'.repeat(MIB);
  const deep = await client.raw(`{"id":7,"method":"Fake.echo","params":{"a":${nested}}}`, 7);
  assert.match(deep.error.message, refusal('limit_exceeded'));

  const claiming = (bytes) => {
    const header = Buffer.from([0x81, 0xff, ...Buffer.alloc(12)]);
    header.writeBigUInt64BE(bytes, 2);
    return header;
  };
  for (const [bytes, code] of [
    [claiming(257n << 20n), 1009],
    [claiming((1n << 63n) - 1n), 1009],
    [maskedFrame(Buffer.from([0xff, 0xfe])), 1007],
    [maskedFrame('{}', 0x82), 1003],
    [maskedFrame('{}', 0x80), 1002],
    [maskedFrame('{}', 0xf3), 1002],
    [Buffer.from([0x81, 0x02, 0x7b, 0x7d]), 1002],
  ]) {
    const sender = await join();
    sender.socket._socket.write(bytes);
    assert.equal((await sender.closed).code, code);
  }
  await assertUndisturbed();
});

test('clients that leave during their handshake leave no session in the browser', async (t) => {
  const { proxy, browser, assertUndisturbed } = await serve(t);
  const handshake = [
    `GET ${new URL(proxy.endpoint).pathname} HTTP/1.1`,
    ...['Host: localhost', 'Connection: Upgrade', 'Upgrade: websocket'],
    ...['Sec-WebSocket-Version: 13', `Sec-WebSocket-Key: ${btoa('0123456789abcdef')}`, '\r\n'],
  ];
  browser.held = [];
  const sockets = times(20, () => connect(proxy.port, '127.0.0.1'));
  sockets.forEach((socket) => socket.write(handshake.join('\r\n')));
  await until(() => browser.held.length === 20);
  sockets.forEach((socket) => socket.destroy());
  await sleep(100);
  browser.resume();
  await until(() => browser.sessions.size === LASTING_SESSIONS);
  await assertUndisturbed();
});

test('silent connections do not keep a client out', async (t) => {
  const { proxy, assertUndisturbed } = await serve(t, { data: 200 * MIB, nofile: 1100 });
  const sockets = [];
  t.after(() => sockets.forEach((socket) => socket.destroy()));
  while (sockets.length < 1300) {
    sockets.push(connect(proxy.port, '127.0.0.1').on('error', () => {}));
    await once(sockets.at(-1), 'connect');
  }
  await assertUndisturbed();
  assert.doesNotMatch(proxy.stderr, /can't accept/);
});
