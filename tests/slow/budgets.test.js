// What clients, upstreams and exports may make fillgate hold, and how a WebSocket ends.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { FakeBrowser } from '../support/fake-browser.js';
import { Home } from '../support/fillgate.js';
import { run, zip } from '../support/imports.js';
import { MIB, times } from '../support/resources.js';
import { scratch } from '../support/scratch.js';
import { login, refusal } from '../support/secrets.js';
import { until } from '../support/wait.js';

async function serve(t, { config = '', prepare } = {}) {
  const [home, browser] = [new Home([login('https://shop.example')]), await FakeBrowser.start()];
  home.configure(config);
  t.after(() => browser.stop());
  prepare?.(browser);
  const proxy = await home.serve({ upstream: browser.endpoint });
  t.after(() => proxy.stop());
  return { home, proxy, browser, connect: () => Cdp.connect(proxy.endpoint) };
}

const large = (mib) => ({ text: ' '.repeat(mib * MIB) });
const OVER_BUDGET = /limit_exceeded.*max_incoming_mib/;

test('large frames share one budget, which is free again when their sender leaves', async (t) => {
  const { connect } = await serve(t, { config: 'max_incoming_mib = 4' });
  const senders = [await connect(), await connect()];
  const header = Buffer.from([0x81, 0xff, ...Buffer.alloc(12)]);
  header.writeBigUInt64BE(BigInt(4 * MIB), 2);
  senders.forEach(({ socket }) => socket._socket.write(header));
  const { code, reason } = await Promise.race(senders.map(({ closed }) => closed));
  assert.equal(code, 1013);
  assert.match(reason, OVER_BUDGET);

  const [small, late] = [await connect(), await connect()];
  await small.send('Fake.ignore', large(0.9));
  await assert.rejects(late.send('Fake.ignore', large(2)), /socket closed/);
  assert.match((await late.closed).reason, OVER_BUDGET);

  senders.forEach(({ socket }) => socket.terminate());
  await until(async () => (await connect()).send('Fake.ignore', large(3)).catch(() => {}));
  for (let round = 0; round < 3; round++) await small.send('Fake.ignore', large(3));
});

test('a large command counts against the budget while it waits in a queue', async (t) => {
  const { browser, connect } = await serve(t, { config: 'max_incoming_mib = 4' });
  const [client, other] = [await connect(), await connect()];
  browser.held = [];
  // The session's commands wait while fillgate asks the browser about the target.
  client.attach('TAB').catch(() => {});
  client.send('Fake.ignore', large(3)).catch(() => {});
  // fillgate answers this itself, once it has read the two before it.
  await assert.rejects(client.send('Browser.crash'), refusal('blocked'));
  other.send('Fake.ignore', large(2)).catch(() => {});
  assert.match((await other.closed).reason, OVER_BUDGET);
});

test('a Close frame that is not valid gets the status for its fault', async (t) => {
  const { connect } = await serve(t);
  for (const [payload, code] of [
    [[], 1000],
    [[0x03, 0xe9, 0x6f, 0x6b], 1000],
    [[0x03], 1002],
    [[0x03, 0xed], 1002],
    [[0x03, 0xe8, 0xff], 1007],
  ]) {
    const { socket, closed } = await connect();
    socket._socket.write(Buffer.from([0x88, 0x80 | payload.length, 0, 0, 0, 0, ...payload]));
    assert.equal((await closed).code, code, String(payload));
  }
});

test('an upstream gets a Close frame: after its own, after a fault, and at the stop', async (t) => {
  const { proxy, browser, connect } = await serve(t);
  for (const [end, code] of [
    [(link) => link.close(1001), 1000],
    [(link) => link.send(Buffer.from([0xff]), { binary: false }), 1007],
    [(link) => link.send(Buffer.from([1])), 1003],
    [() => proxy.stop(), 1000],
  ]) {
    const client = await connect();
    const [link] = browser.sockets.clients;
    const closed = once(link, 'close');
    end(link);
    assert.equal((await closed)[0], code);
    await client.closed;
  }
});

test("frames that arrive with an upstream's handshake are read", async (t) => {
  let pong;
  const prepare = ({ sockets }) => {
    sockets.on('headers', (_, request) => request.socket.cork());
    sockets.on('connection', (link, request) => {
      link.on('pong', (data) => (pong = String(data)));
      link.ping('early\r\n\r\n');
      request.socket.uncork();
    });
  };
  await serve(t, { prepare });
  assert.equal(await until(() => pong), 'early\r\n\r\n');
});

test("an upload's paths are limited, and its session's commands keep their order", async (t) => {
  const { home, connect } = await serve(t);
  const tab = await (await connect()).attach('TAB');
  const upload = (files) => tab.send('DOM.setFileInputFiles', { files });
  const folder = scratch();
  times(100, (name) => writeFileSync(join(folder, String(name)), ''));
  const order = [];
  await Promise.all([
    upload([folder]).then(() => order.push('upload')),
    tab.send('Fake.echo').then(() => order.push('echo')),
  ]);
  assert.deepEqual(order, ['upload', 'echo']);

  await assert.rejects(upload(times(10_001, () => '/a')), /limit_exceeded.*10000 paths/);
  await assert.rejects(upload(['/a'.repeat(2049)]), /limit_exceeded.*4096 bytes/);
  await assert.rejects(upload(times(1000, () => folder)), refusal('blocked'));
  mkdirSync(join(folder, 'inner'));
  symlinkSync(home.path('vault.key'), join(folder, 'inner/key'));
  await assert.rejects(upload([folder]), /closed_folder/);
  const drag = { type: 'drop', x: 1, y: 1, data: { files: [folder] } };
  await assert.rejects(tab.send('Input.dispatchDragEvent', drag), /closed_folder/);
  // This key is held as the start of a placeholder, and the drop goes out behind it.
  await Promise.all([
    tab.send('Input.dispatchKeyEvent', { type: 'keyDown', key: '{', text: '{' }),
    assert.rejects(tab.send('Input.dispatchDragEvent', drag), /closed_folder/),
  ]);
});

test('open streams are limited, and unknown handles and ended sessions do not count', async (t) => {
  const { browser, connect } = await serve(t);
  const [link] = browser.sockets.clients;
  link.prependListener('message', (data) => {
    const { id, params, sessionId } = JSON.parse(data);
    const result = { data: '', eof: true };
    if (params?.handle?.startsWith('real')) link.send(JSON.stringify({ id, result, sessionId }));
  });
  const client = await connect();
  const tab = await client.attach('TAB');
  const readMany = async (name) => {
    for (let batch = 0; batch < 10; batch++) {
      await Promise.all(
        times(1000, (n) => tab.send('IO.read', { handle: `${name}${batch}-${n}` })),
      );
    }
  };
  await readMany('unknown');
  await readMany('real');
  await assert.rejects(client.send('IO.read', { handle: 'real' }), /limit_exceeded.*IO\.close/);
  await client.send('Target.detachFromTarget', { sessionId: tab.sessionId });
  assert.equal((await client.send('IO.read', { handle: 'real' })).eof, true);
});

test('an export with too many rows or values is refused, and blank rows are not counted', () => {
  const home = new Home();
  const header = 'name,url,username,password\n';
  const half = header + 'a,b,c,d\n'.repeat(100_001);
  for (const [content, limit] of [
    [header + 'a\n'.repeat(200_001), '200000 rows'],
    [`{"items":[{"type":1,"name":"a"}${',0'.repeat(200_000)}]}`, '200000 rows'],
    [zip({ 'a.csv': half, 'b.csv': half }), '200000 rows'],
    [header + ','.repeat(10_000_000), '10000000 values'],
    [zip({ 'a.csv': header + ','.repeat(10_000_000) }), '10000000 values'],
  ]) {
    const { status, stderr } = run(home, content);
    assert.equal(status, 1, stderr);
    assert.match(stderr, new RegExp(`nothing was imported.*over ${limit}; split it`));
  }
  const padded = `${header}${',,,\n'.repeat(200_001)}shop,https://shop.example,octo,Zq7xK2mVw9Lp\n`;
  assert.equal(run(home, padded).status, 0);
  assert.equal(home.items().length, 1);
});
