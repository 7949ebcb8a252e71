import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch } from '../support/scratch.js';
import { Commands } from './support/commands.js';
import { isolated, local } from './support/environment.js';
import { MASKED_BODY, assertPng, testClient } from './support/suite.js';

function connect(proxy) {
  const options = isolated({
    AGENT_BROWSER_CDP: proxy.endpoint,
    AGENT_BROWSER_NO_VERSION_CHECK: '1',
    // Its daemon must not outlive a test run that is killed.
    AGENT_BROWSER_IDLE_TIMEOUT_MS: '120000',
  });
  const commands = new Commands(local('node_modules/.bin/agent-browser'), options);
  const run = (...args) => commands.run(args);
  return {
    run,
    open: (url) => run('open', url),
    click: (id) => run('click', `#${id}`),
    value: (id) => run('get', 'value', `#${id}`),
    read: () => run('snapshot'),
    output: () => commands.output,
    stop: () => run('close'),
  };
}

const byKeyboard = (command) => async (client, id, text) => {
  await client.run('focus', `#${id}`);
  await client.run('keyboard', command, text);
};

testClient({
  connect,
  looks: {
    async screenshot(client) {
      const file = join(scratch(), 'page.png');
      await client.run('screenshot', file);
      assertPng(readFileSync(file, 'base64'));
      await client.run('network', 'requests');
    },
    async 'network requests'(client) {
      assert.match(await client.run('--json', 'network', 'requests'), MASKED_BODY);
    },
  },
  ways: {
    fill: (client, id, text) => client.run('fill', `#${id}`, text),
    type: (client, id, text) => client.run('type', `#${id}`, text),
    'keyboard type': byKeyboard('type'),
    'keyboard inserttext': byKeyboard('inserttext'),
  },
});
