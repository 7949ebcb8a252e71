// fillgate's own memory with ten named agents signed in, beside the same proxy with none.
import { serveAgents, signInAll } from '../tests/support/many-agents.js';
import { memory } from '../tests/support/resources.js';
import { Site } from '../tests/support/site.js';

const [AGENTS, ITEMS] = [10, 300];
const megabytes = (proxy, name) => (memory(proxy, name) * 1.048576).toFixed(1);

const site = await Site.start();
const { proxy, endpoints } = await serveAgents(site, AGENTS, ITEMS);
try {
  const idle = megabytes(proxy, 'VmRSS');
  await signInAll(site, endpoints);
  const [now, peak] = ['VmRSS', 'VmHWM'].map((name) => megabytes(proxy, name));
  console.log(
    '| No agent connected | Ten signed in | Peak | Peak over the first |\n|---|---|---|---|',
  );
  console.log(`| ${idle} MB | ${now} MB | ${peak} MB | ${(peak / idle).toFixed(2)}× |`);
} finally {
  await Promise.all([proxy.stop(), site.stop()]);
}
