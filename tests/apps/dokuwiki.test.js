// DokuWiki: a form whose password box is named `p`.
import { readFileSync } from 'node:fs';
import { PASSWORD } from '../support/secrets.js';
import { local } from './support/server.js';
import { runApp, testSealed } from './support/suite.js';

const CODE = 'usr/share/dokuwiki';
/** Debian's package names its folders outright in these. */
const WITH_PATHS = [
  'etc/dokuwiki/dokuwiki.php',
  `${CODE}/inc/preload.php`,
  `${CODE}/lib/exe/jquery.php`,
  `${CODE}/lib/exe/js.php`,
  `${CODE}/vendor/composer/autoload_static.php`,
];

const app = runApp({
  start(server) {
    server.run(['cp', '-a', `${local('.debian')}/.`, '.']);
    for (const file of WITH_PATHS) {
      const text = readFileSync(server.path(file), 'utf8');
      server.write(file, text.replace(/(?<=['"])(?=\/(etc|usr|var)\/)/g, server.folder));
    }
    const hash = server.run(['php', '-r', 'echo password_hash(fgets(STDIN), null);'], PASSWORD);
    server.write('etc/dokuwiki/users.auth.php', `octo:${hash}:Octo:octo@example.com:user\n`);
    server.write('etc/dokuwiki/acl.auth.php', '* @ALL 1\n');
    server.write('etc/dokuwiki/local.php', `<?php $conf['useacl'] = 1; $conf['updatecheck'] = 0;`);
    return server.start(['php', '-d', 'display_errors=0', '-S', server.address, '-t', CODE]);
  },
  path: '/doku.php?do=login',
  usernameBox: '[name=u]',
  passwordBox: '[name=p]',
  button: '#dw__login [type=submit]',
  signedIn: 'text=Logged in as',
  rejected: 'text=username or password was wrong',
});
testSealed(app);
