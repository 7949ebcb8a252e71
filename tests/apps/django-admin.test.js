// Django's admin: a plain form.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { answering } from '../support/person.js';
import { Agent } from './support/agent.js';
import { manage, startDjango } from './support/django.js';
import { runApp, testSealed } from './support/suite.js';

const app = runApp({
  start: startDjango,
  path: '/admin/',
  usernameBox: '#id_username',
  passwordBox: '#id_password',
  button: '[type=submit]',
  signedIn: '#user-tools:has-text("octo")',
  rejected: '.errornote',
});
testSealed(app);

test('it changes a password to a generated one, after one yes', async (t) => {
  manage(app.server, 'add-user', 'octo2');
  const agent = await Agent.start(t, app, { username: 'octo2' });
  await agent.signIn();
  await agent.sees(app.signedIn);
  await agent.open('/admin/password_change/');
  const boxes = {
    '#id_old_password': '{{vault:app.password}}',
    '#id_new_password1': '{{vault:app.new_password}}',
    '#id_new_password2': '{{vault:app.new_password}}',
  };
  const change = () => agent.setNewPassword(boxes, 'input[type=submit]', 'text=was changed');
  const { password } = await answering(await agent.attend(), 'y', change());
  assert.equal(manage(app.server, 'has-password', 'octo2', password), 'True');
  await agent.assertSignsInAgain();
});
