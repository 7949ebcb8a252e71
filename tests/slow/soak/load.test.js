// Long runs, in which memory and descriptors must stay flat, and the limits that take long to reach.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Cdp } from '../../support/cdp.js';
import { FakeBrowser } from '../../support/fake-browser.js';
import { Home } from '../../support/fillgate.js';
import { MIB, cap, descriptors, memory, times } from '../../support/resources.js';
import { LOGINS, PLACEHOLDER, assertNoLeak, refusal } from '../../support/secrets.js';
import { Site } from '../../support/site.js';
import { until } from '../../support/wait.js';

async function serve(t, limits) {
  const browser = await FakeBrowser.start();
  t.after(() => browser.stop());
  const proxy = await new Home().serve({ upstream: browser.endpoint });
  t.after(() => proxy.stop());
  cap(proxy, limits);
  return { proxy, browser, join: () => Cdp.connect(proxy.endpoint) };
}

/** Runs `round` ten times. The first two are the warm-up. */
async function assertFlat(t, proxy, round) {
  const idle = descriptors(proxy);
  const sizes = [];
  for (let number = 0; number < 10; number++) {
    await round();
    await until(() => descriptors(proxy) <= idle, 'the descriptors to be given back');
    sizes.push(memory(proxy));
  }
  t.diagnostic(`MiB resident: ${sizes.join(' ')}; descriptors: ${idle}, ${descriptors(proxy)}`);
  assert.ok(Math.min(...sizes.slice(-2)) - Math.max(...sizes.slice(0, 2)) < 2, sizes.join(' '));
}

const works = async (client) =>
  assert.deepEqual(await client.send('Fake.echo', { a: 1 }), { a: 1 });
const write = (client, text) => new Promise((resolve) => client.socket.send(text, resolve));

test('10,000 connections, half of which end abruptly', async (t) => {
  const { proxy, browser, join } = await serve(t, { nofile: 128 });
  const visit = async (number) => {
    const client = await join();
    const tab = await client.attach(`TAB${Math.random()}`);
    await works(tab);
    tab.send('Fake.hang').catch(() => {});
    client.socket[number % 2 ? 'close' : 'terminate']();
    await client.closed;
  };
  await assertFlat(t, proxy, async () => {
    for (let batch = 0; batch < 100; batch++) await Promise.all(times(10, visit));
  });
  await until(() => browser.sessions.size === 2);
});

test('1,000 lost links', async (t) => {
  const { proxy, browser, join } = await serve(t, { nofile: 64 });
  await assertFlat(t, proxy, async () => {
    for (let count = 0; count < 100; count++) {
      const client = await join();
      await works(client);
      browser.cut();
      await client.closed;
    }
  });
});

for (const kind of Object.keys(LOGINS)) {
  test(`2,000 ${kind} fills, in 100 tabs`, async (t) => {
    const site = await Site.start();
    t.after(() => site.stop());
    const home = new Home([LOGINS[kind](site.origin)]);
    const proxy = await home.serve();
    t.after(() => proxy.stop());
    cap(proxy, { nofile: 64 });
    await assertFlat(t, proxy, async () => {
      const client = await Cdp.connect(proxy.endpoint);
      for (let tabs = 0; tabs < 10; tabs++) {
        const tab = await client.newTab(site.origin);
        for (let fills = 0; fills < 20; fills++) {
          await tab.evaluate('password.value = ""');
          await tab.enter('#password', PLACEHOLDER);
          assert.equal(await tab.valueOf('#password'), PLACEHOLDER);
        }
        await tab.close();
      }
      assertNoLeak(client.frames);
      await client.close();
    });
    assert.equal(home.audit().filter(({ outcome }) => outcome === 'filled').length, 2000);
  });
}

test('1,000 clients are served, and the next is told to wait for a seat', async (t) => {
  const { proxy, join } = await serve(t, { data: 512 * MIB });
  const clients = [];
  while (clients.length < 1000) clients.push(...(await Promise.all(times(50, join))));
  await Promise.all(clients.map(works));
  t.diagnostic(`${memory(proxy)} MiB resident`);
  await assert.rejects(join(), /503/);
  await clients[0].close();
  await works(await until(() => join().catch(() => {})));
});

test("a client whose commands are never answered does not use up the others' room", async (t) => {
  const { proxy, join } = await serve(t, { data: 512 * MIB });
  const [greedy, bystander] = [await join(), await join()];
  const command = '{"id":1,"method":"Fake.hang"}';
  for (let round = 0; round < 105; round++) {
    times(9999, () => greedy.socket.send(command));
    await write(greedy, command);
    await works(bystander);
  }
  assert.match((await greedy.closed).reason, /unanswered/);
  await works(bystander);
  t.diagnostic(`${memory(proxy, 'VmHWM')} MiB at most, ${memory(proxy)} after`);
});

test('a flood of large commands waits for a browser that has stopped reading', async (t) => {
  const { proxy, browser, join } = await serve(t, { data: 256 * MIB });
  const [client, [link]] = [await join(), browser.sockets.clients];
  link.pause();
  const text = 'x '.repeat(MIB / 2);
  const replies = Promise.all(times(400, () => client.send('Fake.ignore', { text })));
  await until(() => memory(proxy) > 64, 'the backlog to fill');
  await assert.rejects(
    until(() => client.socket.bufferedAmount === 0, 'it', 3000),
    /timed out/,
  );
  link.resume();
  assert.equal((await replies).length, 400);
});

test('large commands that wait behind a fill are refused before they fill the memory', async (t) => {
  const { browser, join } = await serve(t, { data: 300 * MIB });
  const client = await join();
  const tab = await client.attach('TAB');
  browser.held = [];
  const text = 'x '.repeat(4 * MIB);
  const errors = [];
  const enter = (text) => tab.send('Input.insertText', { text }).catch((e) => errors.push(e));
  const sent = [enter(PLACEHOLDER), ...times(50, () => enter(text))];
  await until(() => errors.length > 0);
  assert.match(errors[0].message, refusal('limit_exceeded'));
  browser.resume();
  await Promise.all(sent);
  await works(client);
});
