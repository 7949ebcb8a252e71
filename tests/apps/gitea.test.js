// Gitea: a form, a one-time code, and the same form as the identity provider of oauth2-proxy.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { request } from 'playwright-core';
import { assertNotShown } from '../support/new-passwords.js';
import { answering } from '../support/person.js';
import { PASSWORD } from '../support/secrets.js';
import { Agent, assertStandIn } from './support/agent.js';
import { codesOf, testCodes } from './support/codes.js';
import { freePort } from './support/server.js';
import { runApp, testSealed } from './support/suite.js';

const config = ({ port, origin }) => `
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = ${origin}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[oauth2]
JWT_SIGNING_ALGORITHM = ES256
[cron.update_checker]
ENABLED = false
`;

const app = runApp({
  start(server) {
    server.env.GITEA_WORK_DIR = server.folder;
    server.env.GITEA_CUSTOM = server.path('custom');
    server.write('custom/conf/app.ini', config(server));
    server.run(['gitea', 'migrate']);
    addUser('octo');
    return server.start(['gitea', 'web']);
  },
  path: '/user/login',
  usernameBox: '#user_name',
  passwordBox: '#password',
  button: 'form button.primary',
  signedIn: 'text=Signed in as >> xpath=ancestor::nav',
  rejected: 'text=Username or password is incorrect',
});
testSealed(app);
testCodes(app, { enrol, codeBox: '#passcode', button: 'form button.primary' });

test('it signs in to a site behind oauth2-proxy', async (t) => {
  const site = await startOauth2Proxy();
  const agent = await Agent.start(t, app);
  const spelled = await agent.signIn(`${site}/oauth2/start?rd=/oauth2/userinfo`);
  await agent.page.locator('#authorize-app').click();
  await agent.sees('text=octo@example.com');
  assert.equal(agent.page.url(), `${site}/oauth2/userinfo`);
  assertStandIn(spelled);
  await agent.assertSent('app.password');
});

const hasPassword = async (username, password) => {
  const authorization = `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
  return (await fetch(`${app.server.origin}/api/v1/user`, { headers: { authorization } })).ok;
};

test('it signs up with a generated password, after a name that is taken', async (t) => {
  const agent = await Agent.start(t, app, { origins: ['elsewhere.example'] });
  const boxes = { '#password': '{{vault:new_password}}', '#retype': '{{vault:new_password}}' };
  await agent.open('/user/sign_up');
  await agent.page.locator('#user_name').fill('octo');
  await agent.page.locator('#email').fill('newcomer@example.com');
  for (const [box, placeholder] of Object.entries(boxes)) await agent.fill(box, placeholder);
  await agent.submit();
  await agent.sees('text=already taken');
  const returned = await agent.spellPage();

  await agent.page.locator('#user_name').fill('newcomer');
  const { username, password } = await agent.setNewPassword(boxes, app.button, app.signedIn);
  assertNotShown(returned, password);
  assert.equal(username, 'newcomer');
  assert.ok(await hasPassword('newcomer', password));
  await agent.assertSignsInAgain();
});

test('it changes a password to a generated one, after one yes', async (t) => {
  addUser('changer');
  const agent = await Agent.start(t, app, { username: 'changer' });
  await agent.signIn();
  await agent.sees(app.signedIn);
  await agent.open('/user/settings/account');
  const boxes = {
    '#old_password': '{{vault:app.password}}',
    '#password': '{{vault:app.new_password}}',
    '#retype': '{{vault:app.new_password}}',
  };
  const change = () =>
    agent.setNewPassword(boxes, 'button:text("Update Password")', 'text=has been updated');
  const { password } = await answering(await agent.attend(), 'y', change());
  assert.ok(await hasPassword('changer', password));
  assert.ok(!(await hasPassword('changer', PASSWORD)));
  await agent.assertSignsInAgain();
});

function addUser(name) {
  const flags = [`--username=${name}`, `--password=${PASSWORD}`, `--email=${name}@example.com`];
  app.server.run(['gitea', 'admin', 'user', 'create', '--must-change-password=false', ...flags]);
}

/** Gitea has no command for this, so it goes through the settings page, with no browser. */
async function enrol(name) {
  addUser(name);
  const client = await request.newContext({ baseURL: app.server.origin, failOnStatusCode: true });
  await client.post('/user/login', { form: { user_name: name, password: PASSWORD } });
  const path = '/user/settings/security/two_factor/enroll';
  const html = await (await client.get(path)).text();
  const [, key] = html.match(/enter the secret: (\w+)/);
  const [, _csrf] = html.match(/name="_csrf" value="([^"]+)"/);
  await client.post(path, { form: { _csrf, passcode: codesOf(key)[1] } });
  await client.dispose();
  return key;
}

async function startOauth2Proxy() {
  const port = await freePort();
  const site = `http://localhost:${port}`;
  const callback = `${site}/oauth2/callback`;
  const answer = await fetch(`${app.server.origin}/api/v1/user/applications/oauth2`, {
    method: 'POST',
    headers: {
      authorization: `Basic ${Buffer.from(`octo:${PASSWORD}`).toString('base64')}`,
      'content-type': 'application/json',
    },
    body: JSON.stringify({ name: 'site', redirect_uris: [callback], confidential_client: true }),
  });
  const client = await answer.json();
  const flags = [
    `--http-address=127.0.0.1:${port}`,
    '--provider=oidc',
    `--oidc-issuer-url=${app.server.origin}`,
    `--client-id=${client.client_id}`,
    `--client-secret=${client.client_secret}`,
    `--redirect-url=${callback}`,
    `--cookie-secret=${randomBytes(16).toString('hex')}`,
    '--cookie-secure=false',
    '--email-domain=*',
    '--upstream=static://200',
  ];
  await app.server.start(['oauth2-proxy', ...flags], port);
  return site;
}
