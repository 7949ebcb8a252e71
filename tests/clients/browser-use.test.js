import assert from 'node:assert/strict';
import { test } from 'node:test';
import { PLACEHOLDER } from '../support/secrets.js';
import { connectDriver, driverLooks, driverWays } from './support/driven.js';
import { testClient } from './support/suite.js';

const running = testClient({
  connect: (proxy) => connectDriver('with_browser_use.py', proxy.endpoint),
  looks: driverLooks,
  notices: {
    loud: {
      evaluate: (client) => client.value('comment'),
      search_page: (client) => client.call('search', 'Help'),
      'a second fill': (client) => client.call('input', 'password', PLACEHOLDER),
    },
    quiet: {
      click: (client) => client.click('help'),
      "the page's state": async (client) => assert.match(await client.read(), /Help/),
      'a screenshot': driverLooks['a screenshot'],
    },
  },
  ways: driverWays('input', 'send_keys'),
});

test('its read-back finds the password as typed, and a username as filled', async () => {
  const { site, client } = running;
  await client.open(site.origin);
  const memory = async (id, text) => (await client.call('input', id, text)).long_term_memory;
  assert.equal(await memory('password', PLACEHOLDER), `Typed '${PLACEHOLDER}'`);
  assert.match(await memory('user', '{{vault:shop.username}}'), /actual value 'octo' differs/);
});

// It looks for the first character in an editor, and types it again if it is missing.
test('text that starts with a brace reaches an editor once', async () => {
  const { site, client } = running;
  for (const text of ['{"a":1}', '{{name}}', '{']) {
    await client.open(site.origin);
    await client.call('input', 'editor', text);
    assert.equal(await client.value('editor'), text);
  }
});
