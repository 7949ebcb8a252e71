import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PLACEHOLDER } from '../support/secrets.js';
import { Commands } from './support/commands.js';
import { isolated, local } from './support/environment.js';
import { assertPng, assertShows, testClient } from './support/suite.js';

function connect(proxy) {
  const options = isolated({ AGENT_BROWSER_CDP: proxy.endpoint });
  const commands = new Commands(local('node_modules/.bin/agent-browser'), options);
  const run = (...args) => commands.run(args);
  return {
    run,
    folder: options.cwd,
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
      const file = join(client.folder, 'page.png');
      await client.run('screenshot', file);
      assertPng(readFileSync(file, 'base64'));
      await client.run('network', 'requests');
    },
    async 'network requests'(client, member) {
      assertShows(await client.run('--json', 'network', 'requests'), member);
    },
  },
  notices: {
    loud: {
      snapshot: (client) => client.read(),
      click: (client) => client.click('help'),
      'a second fill': (client) => client.run('fill', '#password', PLACEHOLDER),
      eval: (client) => client.run('eval', 'document.body.innerText'),
      wait: (client) => client.run('wait', '#help'),
    },
    quiet: {
      'get text': (client) => client.run('get', 'text', '#help'),
      'get url': (client) => client.run('get', 'url'),
      press: (client) => client.run('press', 'Tab'),
      screenshot: (client) => client.run('screenshot', join(client.folder, 'page.png')),
    },
  },
  ways: {
    fill: (client, id, text) => client.run('fill', `#${id}`, text),
    type: (client, id, text) => client.run('type', `#${id}`, text),
    'keyboard type': byKeyboard('type'),
    'keyboard inserttext': byKeyboard('inserttext'),
  },
});
