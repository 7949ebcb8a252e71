// What lapses after minutes, on the real clock. The tests wait side by side.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { Cdp } from '../../support/cdp.js';
import { Calls, linkFor } from '../../support/console.js';
import { Home } from '../../support/fillgate.js';
import { PASSWORD, PLACEHOLDER, login } from '../../support/secrets.js';
import { Site } from '../../support/site.js';
import { sleep } from '../../support/wait.js';

const MINUTE = 60_000;
const MARGIN = 20_000;

let site, home, proxy;
before(async () => {
  site = await Site.start();
  home = new Home([login(site.origin)]);
  proxy = await home.serve();
});
after(() => Promise.all([site.stop(), proxy.stop()]));

describe('after its time', { concurrency: true }, () => {
  test('a link to the console is void', async () => {
    const [early, late] = [new Calls(linkFor(home)), new Calls(linkFor(home))];
    await sleep(2 * MINUTE - MARGIN);
    assert.ok((await early.call('enter')).key);
    await sleep(MARGIN);
    await assert.rejects(late.call('enter'), /401/);
  });

  test('a stand-in is worth no password', async () => {
    const client = await Cdp.connect(proxy.endpoint);
    const [early, late] = [await client.newTab(site.origin), await client.newTab(site.origin)];
    for (const tab of [early, late]) await tab.enter('#password', PLACEHOLDER);
    const signIn = async (tab) => {
      await tab.evaluate('document.forms[0].submit()');
      return (await site.takeForm()).password;
    };
    await sleep(5 * MINUTE - MARGIN);
    assert.equal(await signIn(early), PASSWORD);
    await sleep(MARGIN + 2000);
    assert.equal(await signIn(late), '');
    assert.match((await late.send('Vault.lastRefusal')).message, /not sent in time/);
  });
});

test('an answer that never ends is reported, unless its page has given it up', async () => {
  site.route('/endless', (_, response) => response.write('<p>'));
  const client = await Cdp.connect(proxy.endpoint);
  const [waits, leaves] = [await client.newTab(site.origin), await client.newTab(site.origin)];
  for (const tab of [waits, leaves]) {
    await tab.enter('#password', PLACEHOLDER);
    await tab.evaluate(`self.request = new AbortController();
      const body = new URLSearchParams({ password: password.value });
      void fetch('/endless', { method: 'POST', body, signal: request.signal })`);
    await site.take('/endless');
  }
  await sleep(1000);
  await leaves.evaluate('request.abort()');
  await sleep(MINUTE + 5000);
  assert.match((await waits.send('Vault.lastRefusal')).message, /could not be read whole/);
  assert.deepEqual(await leaves.send('Vault.lastRefusal'), {});
});
