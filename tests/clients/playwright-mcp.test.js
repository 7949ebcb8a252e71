import { startMcp } from './support/server.js';
import { testClient } from './support/suite.js';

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
