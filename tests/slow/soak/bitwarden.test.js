// Runs the tests of the real `bw` in a network of their own, where it can reach only loopback.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { Child } from '../../support/child.js';

test('the real bw', async (t) => {
  const tests = fileURLToPath(new URL('real-bitwarden.js', import.meta.url));
  const inside = ['sh', '-c', 'ip link set lo up && exec "$@"', 'sh', process.execPath];
  const args = ['--map-root-user', '--net', ...inside, '--test-reporter=spec', tests];
  const env = {
    ...process.env,
    PATH: `${process.env.PATH}:/usr/sbin`,
    NODE_TEST_CONTEXT: undefined,
  };
  const { status, stdout, stderr } = await new Child('unshare', args, { env }).ended;
  t.diagnostic(stdout);
  assert.equal(status, 0, stderr);
});
