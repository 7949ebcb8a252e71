// One client's round trips while another keeps the proxy busy.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { FILLS, count, figure, grow, open, otherLogins, printHead, printRow } from './rig.js';
import { scaled, site, stopBrowsers, vault } from './rig.js';

export async function stalls() {
  const columns = ['p99, no proxy', 'p99, fillgate', 'Difference', 'Longest, fillgate'];
  printHead("Another client's round trip, ms", ...columns);
  const [nodes, replyBytes, logs] = [scaled(200_000), scaled(50e6), scaled(100)];

  let pair = await openPair(vault());
  for (const fill of Object.values(FILLS)) await fill(pair[1].tab);
  await row(`A reply of ${replyBytes / 1e6} MB`, pair, (tab) =>
    tab.evaluate(`'<li>Your order was sent on time.</li>'.padEnd(50).repeat(${replyBytes / 50})`),
  );
  await row(`${logs} MB of escapes in the console`, pair, async (tab) => {
    await tab.send('Runtime.enable');
    const log = `console.log('%25'.repeat(333_333))`;
    for (let n = 0; n < logs; n++) await tab.evaluate(log);
    await tab.send('Runtime.discardConsoleEntries');
  });
  for (const { tab } of pair) await grow(tab, nodes);
  await row(`A screenshot of ${count(nodes)} nodes`, pair, async (tab) => {
    await tab.send('Page.bringToFront');
    await tab.send('Page.captureScreenshot');
  });
  await stopBrowsers();

  const size = Math.max(3, scaled(100_000));
  const home = vault(otherLogins(size - 2));
  pair = await openPair(home);
  let edits = 0;
  await row(`An edit of a vault of ${count(size)} items`, pair, async () => {
    const origin = `https://edit${++edits}.test`;
    const edit = home.spawn(['vault', 'edit', 'shop', '--add-origin', origin]);
    assert.equal((await edit.ended).status, 0, edit.stderr);
    // A fill waits until the proxy has read the new vault.
    await FILLS['a direct fill'](pair[1].tab);
  });
}

/** Each browser's second client has a thread of its own here, and a process of its own there. */
async function openPair(home) {
  const pair = [await open(), await open(home)];
  for (const entrant of pair) {
    const workerData = { endpoint: entrant.endpoint, url: `${site.originOf('other')}/idle` };
    entrant.prober = new Worker(new URL('prober.js', import.meta.url), { workerData });
    await once(entrant.prober, 'message');
  }
  return pair;
}

async function row(name, pair, load) {
  const results = [];
  for (const { tab, prober } of pair) {
    prober.postMessage('start');
    await once(prober, 'message');
    await load(tab);
    prober.postMessage('stop');
    const [times] = await once(prober, 'message');
    results.push(times.sort((a, b) => a - b));
  }
  const [direct, proxied] = results.map((times) => times[Math.floor(times.length * 0.99)]);
  printRow(name, ...[direct, proxied, proxied - direct, results[1].at(-1)].map(figure));
}
