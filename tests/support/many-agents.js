// Named agents that each sign in to an item of their own, all at once.
import assert from 'node:assert/strict';
import { Cdp } from './cdp.js';
import { Home } from './fillgate.js';
import { times } from './resources.js';
import { post } from './sealed.js';
import { login, refusal } from './secrets.js';

const passwordOf = (index) => `Zq7x${index}K2mV-${(index * 7919).toString(36)}-w9LpT4hR`;

/** Starts a proxy whose vault has `itemCount` logins, of which each agent has one. */
export async function serveAgents(site, agentCount, itemCount) {
  const origin = (index) => (index < agentCount ? site.origin : `https://site${index}.example`);
  const home = new Home(
    times(itemCount, (it) => login(origin(it), { name: `item${it}`, password: passwordOf(it) })),
  );
  const proxy = await home.serve();
  const endpoints = times(agentCount, (it) =>
    home.agent(proxy, `agent${it}`, '--items', `item${it}`),
  );
  return { home, proxy, endpoints };
}

/** Gives the clients, still connected. */
export async function signInAll(site, endpoints) {
  const tabs = await Promise.all(
    endpoints.map(async (endpoint, index) => {
      const tab = await (await Cdp.connect(endpoint)).newTab(site.origin);
      const next = `{{vault:item${(index + 1) % endpoints.length}.password}}`;
      await assert.rejects(tab.enter('#password', next), refusal('unknown_item'));
      await tab.enter('#password', '{{vault:password}}');
      await post(tab, `/session/${index}`);
      assert.equal((await site.takeForm(`/session/${index}`)).password, passwordOf(index));
      return tab;
    }),
  );
  for (const [index, { client, targetId }] of tabs.entries()) {
    const { items } = await client.send('Vault.list');
    const { targetInfos } = await client.send('Target.getTargets');
    const pages = targetInfos.filter(({ url }) => url.startsWith(site.origin));
    assert.deepEqual(
      [items.map((item) => item.name), pages.map((page) => page.targetId)],
      [[`item${index}`], [targetId]],
    );
  }
  return tabs.map((tab) => tab.client);
}
