// Django's admin: a plain form.
import { startDjango } from './support/django.js';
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
