// A home folder laid out like a person's, and each kind of system that `fillgate run` confines on.
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Child } from './child.js';
import { BINARY } from './fillgate.js';

const IS_ROOT = process.getuid() === 0;
const AS_USER = IS_ROOT ? ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups'] : [];
/** The inner namespace uses up the only one that the outer allows. */
export const NO_NAMESPACES = [
  ...['unshare', '-Ur', 'sh', '-c'],
  'echo 1 > /proc/sys/user/max_user_namespaces; exec unshare --map-user=7 --map-group=7 "$@"',
  'sh',
];

/** Each system's `prefix` starts a command as it would run there. */
export const SYSTEMS = [
  { name: 'an ordinary user', prefix: AS_USER, mechanism: /mount namespace/ },
  {
    name: 'an ordinary user with no user namespaces',
    prefix: [...AS_USER, ...NO_NAMESPACES],
    mechanism: /Landlock/,
  },
  ...(IS_ROOT
    ? [
        { name: 'root', prefix: [], mechanism: /mount namespace/ },
        {
          name: 'root in a container',
          prefix: ['setpriv', '--bounding-set=-sys_admin'],
          mechanism: /Landlock/,
        },
      ]
    : []),
];

export class Account {
  constructor({ prefix }) {
    this.prefix = prefix;
    this.root = mkdtempSync(join(tmpdir(), 'fg-account-'));
    for (const name of ['project', '.local/share', '.local/bin', 'secrets', 'other/profile']) {
      mkdirSync(this.path(name), { recursive: true });
    }
    for (const name of ['.pki', '.local/share/pki']) mkdirSync(this.path(name));
    mkdirSync(join(this.root, 'tmp'));
    this.binary = this.path('.local/bin/fillgate');
    copyFileSync(BINARY, this.binary);
    symlinkSync('.local/share', this.path('data'));
    writeFileSync(this.path('secrets/token'), 'Mounted0Token1For2Tests');
    writeFileSync(this.path('secrets/own'), "the agent's own");
    this.state = this.path('.local/share/fillgate');
    this.env = {
      PATH: '/usr/bin:/bin:/usr/sbin',
      HOME: this.path(''),
      TMPDIR: join(this.root, 'tmp'),
      FILLGATE_HOME: this.path('data/fillgate'),
      FILLGATE_MANAGERS: 'off',
    };
    if (prefix.includes('--clear-groups')) execFileSync('chown', ['-hR', '65534:65534', this.root]);
  }

  path(name) {
    return join(this.root, 'home', name);
  }

  spawn(command, env = {}) {
    const [program, ...args] = [...this.prefix, ...command];
    return new Child(program, args, { cwd: this.path('project'), env: { ...this.env, ...env } });
  }

  /** Runs a command to its end, with `input` on its stdin. */
  run(command, input = '') {
    const child = this.spawn(command);
    child.process.stdin.end(input);
    return child.ended;
  }

  remove() {
    rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }
}
