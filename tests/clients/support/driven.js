import { startDriver } from './server.js';
import { assertPng } from './suite.js';

/** A client whose steps are the methods of a Python driver. */
export async function connectDriver(script, endpoint, env) {
  const driver = startDriver(script, endpoint, env);
  await driver.call('connect', []);
  const call = (method, ...args) => driver.call(method, args);
  return {
    call,
    open: (url) => call('open', url),
    click: (id) => call('click', id),
    value: (id) => call('value', id),
    read: () => call('read'),
    output: () => driver.output(),
    stop: () => driver.stop(),
  };
}

/** The ways of entering text that are the driver's methods of these names. */
export const driverWays = (...methods) =>
  Object.fromEntries(
    methods.map((method) => [method, (client, id, text) => client.call(method, id, text)]),
  );

export const driverLooks = {
  'a screenshot': async (client) => assertPng(await client.call('screenshot')),
};
