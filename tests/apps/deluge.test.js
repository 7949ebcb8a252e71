// Deluge's web interface: JSON-RPC, in which the password has a place but no name.
import { createHash } from 'node:crypto';
import { PASSWORD } from '../support/secrets.js';
import { runApp, testUnnamedMember } from './support/suite.js';

const app = runApp({
  start(server) {
    const pwd_sha1 = createHash('sha1').update(`salt${PASSWORD}`).digest('hex');
    const config = { pwd_salt: 'salt', pwd_sha1, first_login: false };
    server.write('web.conf', JSON.stringify({ file: 2, format: 1 }) + JSON.stringify(config));
    // With no daemon to connect to, nothing goes near a torrent network.
    server.write('hostlist.conf', '{"file": 3, "format": 1}{"hosts": []}');
    const flags = ['--config', server.folder, '--interface', '127.0.0.1', '--port', server.port];
    return server.start(['deluge-web', '--do-not-daemonize', ...flags]);
  },
  passwordBox: '[type=password]',
  button: 'button:text-is("Login")',
  signedIn: '.x-window-header:has-text("Connection Manager")',
});
testUnnamedMember(app, { path: '/json', member: 'params[0] of auth.login' });
