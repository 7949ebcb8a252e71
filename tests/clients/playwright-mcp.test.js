import assert from 'node:assert/strict';
import { PLACEHOLDER } from '../support/secrets.js';
import { startMcp } from './support/server.js';
import { assertShows, testClient } from './support/suite.js';

async function connect(proxy) {
  const args = ['--cdp-endpoint', proxy.endpoint, '--timeout-action', '60000'];
  const server = await startMcp('playwright-mcp', args);
  const { tool } = server;
  return {
    tool,
    open: (url) => tool('browser_navigate', { url }),
    click: (id) => tool('browser_click', { target: `#${id}` }),
    value: async (id) => {
      const text = await tool('browser_evaluate', { function: `() => ${id}.value` });
      return JSON.parse(text.match(/^".*"$/m)[0]);
    },
    read: () => tool('browser_snapshot'),
    output: () => server.output(),
    stop: () => server.stop(),
  };
}

testClient({
  connect,
  looks: {
    async browser_take_screenshot(client) {
      assert.match(await client.tool('browser_take_screenshot'), /\.png/);
    },
    async browser_network_request(client, member) {
      const list = await client.tool('browser_network_requests', { static: true });
      const index = Number([...list.matchAll(/^(\d+)\. \[POST/gm)].at(-1)[1]);
      const input = { index, part: 'request-body' };
      assertShows(await client.tool('browser_network_request', input), member);
    },
  },
  notices: {
    loud: {
      browser_snapshot: (client) => client.read(),
      browser_wait_for: (client) => client.tool('browser_wait_for', { text: 'Sign in' }),
      browser_click: (client) => client.click('help'),
      browser_evaluate: (client) => client.value('comment'),
      browser_take_screenshot: (client) => client.tool('browser_take_screenshot'),
      'a second fill': (client) =>
        client.tool('browser_type', { target: '#password', text: PLACEHOLDER }),
    },
  },
  ways: {
    browser_type: (client, id, text) => client.tool('browser_type', { target: `#${id}`, text }),
    'browser_type slowly': (client, id, text) =>
      client.tool('browser_type', { target: `#${id}`, text, slowly: true }),
    browser_fill_form: (client, id, value) =>
      client.tool('browser_fill_form', {
        fields: [{ name: id, target: `#${id}`, type: 'textbox', value }],
      }),
  },
});
