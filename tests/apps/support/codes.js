import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import { Agent, assertStandIn } from './agent.js';

/** The codes of the last, the current and the next period. */
export function codesOf(key) {
  const args = ['--totp', '--base32', '--window=2', '--now=30 seconds ago', key];
  return execFileSync('oathtool', args, { encoding: 'utf8' }).trim().split('\n');
}

/**
 * For an app that asks for a code after the password. `enrol(username)` adds a user with an
 * authenticator, and gives its key. Each test has its own, because an app takes a code only once.
 */
export function testCodes(app, { enrol, codeBox, button }) {
  async function signIn(t, login) {
    const totp = await enrol(login.username);
    const agent = await Agent.start(t, app, { ...login, totp });
    const password = await agent.signIn();
    const code = await agent.fill(codeBox, '{{vault:app.otp}}');
    const isReal = codesOf(totp).includes(code);
    await agent.page.locator(button).click();
    await agent.sees(app.signedIn);
    return { agent, password, code, isReal };
  }

  test('with sealed: false a script spells out the one-time code', async (t) => {
    const { code, isReal } = await signIn(t, { username: 'direct', sealed: false });
    assert.ok(isReal, code);
  });

  test('it signs in with a one-time code, and no script gets the code', async (t) => {
    const { agent, password, code, isReal } = await signIn(t, { username: 'sealed' });
    assertStandIn(password);
    assert.match(code, /^\d{6}$/);
    assert.ok(!isReal, 'a script read the real code');
    await agent.assertSent('app.password', 'app.otp');
  });
}
