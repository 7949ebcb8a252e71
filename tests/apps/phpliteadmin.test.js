// phpLiteAdmin: a PHP form with no username.
import { copyFileSync } from 'node:fs';
import { PASSWORD } from '../support/secrets.js';
import { local } from './support/server.js';
import { runApp, testSealed } from './support/suite.js';

const app = runApp({
  start(server) {
    server.env.PASSWORD = PASSWORD;
    const code = local('.debian/usr/share/phpliteadmin/phpliteadmin.php');
    copyFileSync(code, server.path('index.php'));
    server.write('phpliteadmin.config.php', `<?php $password = getenv('PASSWORD');`);
    server.run(['php', '-r', `(new SQLite3('shop.db'))->exec('create table orders (id)');`]);
    return server.start(['php', '-d', 'display_errors=0', '-S', server.address]);
  },
  passwordBox: '[name=password]',
  button: '[type=submit]',
  signedIn: '[name=logout]',
  rejected: 'text=Incorrect password',
});
testSealed(app);
