import assert from 'node:assert/strict';
import { PLACEHOLDER, refusal } from '../support/secrets.js';
import { startMcp } from './support/server.js';
import { assertShows, testClient } from './support/suite.js';

async function connect(proxy) {
  const args = ['--ws-endpoint', proxy.endpoint, '--no-performance-crux'];
  const server = await startMcp('chrome-devtools-mcp', args);
  const pageId = Number((await server.tool('list_pages')).match(/^(\d+): /m)[1]);
  const tool = (name, input) => server.tool(name, { pageId, ...input });
  let snapshot;
  const read = async () => (snapshot = await tool('take_snapshot'));
  const lastUid = (id) => snapshot.match(new RegExp(`uid=(\\S+) \\w+ "${id}"`))[1];
  const uid = (id) => read().then(() => lastUid(id));
  return {
    tool,
    uid,
    lastUid,
    open: async (url) => {
      const text = await tool('navigate_page', { type: 'url', url, timeout: 120_000 });
      if (text.includes('Unable to navigate')) throw new Error(text);
    },
    click: async (id) => tool('click', { uid: await uid(id) }),
    value: async (id) => {
      const text = await tool('evaluate_script', { function: `() => ${id}.value` });
      return JSON.parse(text.match(/^".*"$/m)[0]);
    },
    read,
    output: () => server.output(),
    stop: () => server.stop(),
  };
}

/** Puppeteer's locator swallows each error, and retries until its time is up. */
async function timesOutWithReasonInConsole(entry, client) {
  await assert.rejects(entry, /did not become interactive/);
  assert.match(await client.tool('list_console_messages'), refusal('origin_mismatch'));
}

testClient({
  connect,
  looks: {
    take_screenshot: async (client) => assert.match(await client.tool('take_screenshot'), /Took/),
    async get_network_request(client, member) {
      const [, id] = (await client.tool('list_network_requests')).match(/reqid=(\d+) POST/);
      assertShows(await client.tool('get_network_request', { reqid: Number(id) }), member);
    },
    async 'a performance trace'(client) {
      await client.tool('performance_start_trace', { reload: false, autoStop: false });
      assert.match(await client.tool('performance_stop_trace'), /has been stopped/);
    },
  },
  notices: {
    loud: {
      take_snapshot: (client) => client.read(),
      evaluate_script: (client) => client.value('comment'),
      wait_for: (client) => client.tool('wait_for', { text: ['Sign in'] }),
      take_screenshot: (client) => client.tool('take_screenshot'),
    },
    quiet: {
      'a second fill, which times out': (client) =>
        assert.rejects(
          client.tool('fill', { uid: client.lastUid('password'), value: PLACEHOLDER }),
          /did not become interactive/,
        ),
      click: (client) => client.tool('click', { uid: client.lastUid('help') }),
      fill: (client) => client.tool('fill', { uid: client.lastUid('comment'), value: 'text' }),
    },
  },
  ways: {
    fill: async (client, id, value) => client.tool('fill', { uid: await client.uid(id), value }),
    fill_form: async (client, id, value) =>
      client.tool('fill_form', { elements: [{ uid: await client.uid(id), value }] }),
    type_text: async (client, id, text) => {
      await client.click(id);
      await client.tool('type_text', { text });
    },
  },
  assertRefused: { fill: timesOutWithReasonInConsole, fill_form: timesOutWithReasonInConsole },
});
