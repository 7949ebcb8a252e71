// No slip on the command line loses a value or adds an origin.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { storedItems } from '../support/fernet.js';
import { Home } from '../support/fillgate.js';
import { card, login } from '../support/secrets.js';

const SITE = 'https://shop.example';
const shop = login(SITE, { totp: 'JBSWY3DPEHPK3PXP', label: 'Shop', note: 'For work' });

test('white space replaces no stored value, and an empty text removes one', () => {
  const home = new Home([shop, card(SITE)]);
  const edit = (item, changes) =>
    home.run(['vault', 'edit', item, '--stdin'], { input: JSON.stringify(changes) });
  const stored = storedItems(home);
  for (const [item, keys] of [
    ['shop', ['username', 'password', 'totp', 'label', 'note']],
    ['visa', ['number', 'cvc', 'holder']],
  ]) {
    for (const key of keys) {
      const { status, stderr } = edit(item, { [key]: ' \t\u00a0' });
      assert.equal(status, 1, key);
      assert.match(stderr, new RegExp(`${key} is only white space`));
    }
  }
  assert.match(home.run(['vault', 'edit', 'shop', '--note', ' ']).stderr, /only white space/);
  assert.deepEqual(storedItems(home), stored);
  assert.equal(edit('shop', { totp: '' }).status, 0);
  assert.deepEqual(home.items()[0].fields, ['username', 'password']);
});

test('the wizard asks again after white space', async () => {
  const home = new Home([shop]);
  const stored = storedItems(home);
  const terminal = home.terminal(['vault', 'edit', 'shop']);
  for (const [prompt, answer] of [
    [/Name/, ''],
    [/Sites/, ''],
    [/Username/, ''],
    [/Password/, ' '],
    [/password is only white space/, ''],
    [/Authenticator/, ' '],
    [/totp is only white space/, ''],
  ]) {
    await terminal.answer(prompt, answer);
  }
  assert.equal((await terminal.ended).status, 0);
  assert.deepEqual(storedItems(home), stored);
});

test('the wizard makes no origin of a piece of a URL, or of a stray word', async () => {
  const home = new Home();
  const terminal = home.terminal(['vault', 'add']);
  for (const [prompt, answer] of [
    [/Name/, 'bank'],
    [/Sites/, 'my bank.com'],
    [/word 1 does not look like a site/, 'https://id.test/in?scope=openid,email, bank.test'],
    [/Username/, 'octo'],
    [/Password/, 'a password'],
    [/Authenticator/, ''],
  ]) {
    await terminal.answer(prompt, answer);
  }
  assert.equal((await terminal.ended).status, 0);
  assert.deepEqual(home.items()[0].origins, ['https://id.test', 'https://bank.test']);
});
