// Radicale: a script builds a Basic header, and sends it with each request.
import { ASCII_PASSWORD } from './support/agent.js';
import { runApp, testSealed } from './support/suite.js';

const app = runApp({
  login: { password: ASCII_PASSWORD },
  start(server) {
    server.write('users', `octo:${ASCII_PASSWORD}\n`);
    const flags = [
      `--server-hosts=${server.address}`,
      `--storage-filesystem-folder=${server.path('collections')}`,
      '--auth-type=htpasswd',
      `--auth-htpasswd-filename=${server.path('users')}`,
      '--auth-htpasswd-encryption=plain',
    ];
    return server.start(['radicale', '--config=', ...flags]);
  },
  path: '/.web/',
  usernameBox: '#loginscene [data-name=user]',
  passwordBox: '#loginscene [data-name=password]',
  button: '#loginscene [data-name=form] [type=submit]',
  // This shows only after a second request, for the user's collections.
  signedIn: '#collectionsscene [data-name=new]',
  // The page shows nothing, because its 401 leaves the browser waiting at its own dialog.
  rejected: /Failed login attempt/,
});
testSealed(app);
