// django-allauth: a form, a one-time code, and forms with several password boxes.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertNoLeak } from '../support/secrets.js';
import { Agent, OTHER_PASSWORD, assertStandIn } from './support/agent.js';
import { testCodes } from './support/codes.js';
import { manage, startDjango } from './support/django.js';
import { runApp, testSealed } from './support/suite.js';

const app = runApp({
  start: startDjango,
  path: '/accounts/login/',
  usernameBox: '#id_login',
  passwordBox: '#id_password',
  button: 'form [type=submit]',
  signedIn: 'text=Successfully signed in as',
  rejected: 'text=you specified are not correct',
});
testSealed(app);
testCodes(app, {
  enrol: (username) => manage(app.server, 'add-user-with-key', username),
  codeBox: '#id_code',
  button: 'button:text-is("Sign In")',
});

const NEW_LOGIN = { name: 'new', password: OTHER_PASSWORD };

/** Enters the second item's password twice, submits, and asserts that the user then has it. */
async function setNewPassword(agent, username, done) {
  const spelled = [];
  for (const box of ['#id_password1', '#id_password2']) {
    spelled.push(await agent.fill(box, '{{vault:new.password}}'));
  }
  await agent.submit();
  await agent.sees(done);
  assert.equal(manage(app.server, 'has-password', username, OTHER_PASSWORD), 'True');
  for (const text of spelled) assertStandIn(text, OTHER_PASSWORD);
  assertNoLeak(await agent.spellPage(), OTHER_PASSWORD);
  await agent.assertSent('new.password');
}

test('a password change sends the old password and the new one', async (t) => {
  manage(app.server, 'add-user', 'changer');
  const agent = await Agent.start(t, app, { username: 'changer' }, NEW_LOGIN);
  await agent.signIn();
  await agent.sees(app.signedIn);
  await agent.open('/accounts/password/change/');
  const spelled = await agent.fill('#id_oldpassword', '{{vault:app.password}}');
  await setNewPassword(agent, 'changer', 'text=Password successfully changed');
  assertStandIn(spelled);
});

test('a sign-up sends the password in both boxes', async (t) => {
  const agent = await Agent.start(t, app, NEW_LOGIN);
  await agent.open('/accounts/signup/');
  await agent.page.locator('#id_username').fill('newcomer');
  await setNewPassword(agent, 'newcomer', app.signedIn);
});

test('it signs up with a generated password', async (t) => {
  const agent = await Agent.start(t, app, { origins: ['elsewhere.example'] });
  await agent.open('/accounts/signup/');
  await agent.page.locator('#id_username').fill('generated');
  const boxes = {
    '#id_password1': '{{vault:new_password}}',
    '#id_password2': '{{vault:new_password}}',
  };
  const { username, password } = await agent.setNewPassword(boxes, app.button, app.signedIn);
  assert.equal(username, 'generated');
  assert.equal(manage(app.server, 'has-password', 'generated', password), 'True');
  await agent.assertSignsInAgain();
});
