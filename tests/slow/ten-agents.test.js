import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { serveAgents, signInAll } from '../support/many-agents.js';
import { Site } from '../support/site.js';

test('ten agents sign in at once, each to its own item, while an eleventh hangs', async (t) => {
  const site = await Site.start();
  const { home, proxy, endpoints } = await serveAgents(site, 11, 11);
  t.after(() => Promise.all([proxy.stop(), site.stop()]));
  const hanging = await Cdp.connect(endpoints.pop());
  const { processInfo } = await hanging.send('SystemInfo.getProcessInfo');
  process.kill(processInfo.find(({ type }) => type === 'browser').id, 'SIGSTOP');
  for (let count = 0; count < 1000; count += 1) hanging.send('Browser.getVersion').catch(() => {});

  await signInAll(site, endpoints);
  const sent = home.audit().filter((row) => row.outcome === 'sent');
  assert.deepEqual(
    sent.map((row) => `${row.agent} ${row.item}`).sort(),
    endpoints.map((_, index) => `agent${index} item${index}`),
  );
});
