import { PASSWORD } from '../../support/secrets.js';
import { local } from './server.js';

const SITE = ['python', local('sites/django_site.py')];

/** Runs one of the site's own commands, and gives its answer. */
export const manage = (server, command, username, password = PASSWORD) =>
  server.run([...SITE, command, username], password).trim();

export function startDjango(server) {
  server.run([...SITE, 'migrate']);
  manage(server, 'add-user', 'octo');
  return server.start([...SITE, 'runserver', '--noreload', server.address]);
}
