// A request waits up to five seconds for the next code, which is longer than an emptied box is given.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { KEY, assertCurrent } from '../support/codes.js';
import { fill, withSealedProxy } from '../support/sealed.js';
import { login } from '../support/secrets.js';
import { sleep } from '../support/wait.js';

let site, tab;
withSealedProxy(
  ({ origin }) => [login(origin, { totp: `otpauth://totp/shop?secret=${KEY}&period=15` })],
  (all) => ({ site, tab } = all),
);

test('a box that empties itself gets the next code, if this one is about to end', async () => {
  await tab.goto(site.page('<input id=code name=answer autocomplete=one-time-code>'));
  await tab.evaluate(`code.oninput = () => {
    if (code.value) fetch('/code', { method: 'POST', body: code.value });
    code.value = '';
  }`);
  await sleep((25_000 - (Date.now() % 15_000)) % 15_000);
  const since = Date.now() + 5000;
  await assert.rejects(fill(tab, '{{vault:shop.otp}}', '#code'), /may have taken the value/);
  assertCurrent((await site.take('/code')).body, since + 100, ['--totp', '-s', '15']);
});
