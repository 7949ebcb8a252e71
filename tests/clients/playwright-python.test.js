import { connectDriver, driverLooks, driverWays } from './support/driven.js';
import { testClient } from './support/suite.js';

testClient({
  connect: (proxy) => connectDriver('with_playwright.py', proxy.endpoint),
  looks: driverLooks,
  ways: driverWays('fill', 'press_sequentially', 'keyboard_type', 'keyboard_insert_text'),
});
