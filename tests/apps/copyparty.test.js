// copyparty: a multipart form whose box is named `cppwd`.
import { PASSWORD } from '../support/secrets.js';
import { runApp, testSealed } from './support/suite.js';

const app = runApp({
  start(server) {
    server.write('shared/notes.txt', '');
    const flags = ['-i', '127.0.0.1', '-p', server.port, '--http-only', '--no-crt', '--no-thumb'];
    return server.start(['copyparty', ...flags, '-a', `octo:${PASSWORD}`, '-v', 'shared::r,octo']);
  },
  passwordBox: '[name=cppwd]',
  button: '#ls',
  signedIn: 'text=notes.txt',
  rejected: 'text=naw dude',
});
testSealed(app);
