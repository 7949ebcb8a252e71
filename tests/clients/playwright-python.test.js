import { PLACEHOLDER } from '../support/secrets.js';
import { connectDriver, driverLooks, driverWays } from './support/driven.js';
import { testClient } from './support/suite.js';

testClient({
  connect: (proxy) => connectDriver('with_playwright.py', proxy.endpoint),
  looks: driverLooks,
  notices: {
    loud: {
      aria_snapshot: (client) => client.read(),
      wait_for: (client) => client.call('wait_for', 'help'),
      click: (client) => client.click('help'),
      'a second fill': (client) => client.call('fill', 'password', PLACEHOLDER),
    },
  },
  ways: driverWays('fill', 'press_sequentially', 'keyboard_type', 'keyboard_insert_text'),
});
