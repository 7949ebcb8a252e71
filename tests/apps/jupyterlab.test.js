// JupyterLab: a form with no username, and a password that is also a common word.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { PASSWORD } from '../support/secrets.js';
import { Agent } from './support/agent.js';
import { runApp, testSealed } from './support/suite.js';

const HASH = 'from jupyter_server.auth import passwd; print(passwd(input()))';

const jupyterLab = (password) => ({
  host: 'jupyter.localhost',
  login: { password },
  start(server) {
    const config = {
      ServerApp: {
        ip: '127.0.0.1',
        port: server.port,
        port_retries: 0,
        allow_root: true,
        local_hostnames: ['jupyter.localhost'],
      },
      PasswordIdentityProvider: {
        hashed_password: server.run(['python', '-c', HASH], password).trim(),
      },
      LabApp: {
        news_url: null,
        check_for_updates_class: 'jupyterlab.NeverCheckForUpdate',
        extension_manager: 'readonly',
      },
    };
    server.write('config.json', JSON.stringify(config));
    return server.start(['jupyter-lab', '--no-browser', `--config=${server.path('config.json')}`]);
  },
  passwordBox: '#password_input',
  button: '#login_submit',
  signedIn: '#jp-MainMenu',
  rejected: 'text=Invalid credentials',
});

describe('with a strong password', () => testSealed(runApp(jupyterLab(PASSWORD))));

describe('with the password "jupyter"', () => {
  const app = runApp(jupyterLab('jupyter'));

  test('it signs in, and the word is masked nowhere', async (t) => {
    const agent = await Agent.start(t, app);
    const spelled = await agent.signIn();
    await agent.sees(app.signedIn);
    assert.notEqual(spelled, 'jupyter');
    assert.equal(new URL(agent.page.url()).origin, app.server.origin);
    const html = await agent.page.content();
    assert.ok(html.includes('id="jupyter-config-data"'));
    assert.ok(!html.includes('{{vault:'));
    await agent.assertSent('app.password');
  });
});
