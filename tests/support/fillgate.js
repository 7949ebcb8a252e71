import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { chmodSync, cpSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Child } from './child.js';
import { CHROMIUM, QUIET_FLAGS } from './chromium.js';
import { hasBusyChild } from './processes.js';
import { scratch } from './scratch.js';
import { sleep } from './wait.js';

export const BINARY =
  process.env.FILLGATE_BIN ?? fileURLToPath(new URL('../../target/e2e/fillgate', import.meta.url));

const shellQuoted = (word) => `'${word.replaceAll("'", `'\\''`)}'`;

/** A state folder, and the built binary run against it. */
export class Home {
  folder = join(scratch(), 'home');
  temp = scratch();
  /** This holds the temporary browser profiles. */
  profiles = join(this.temp, `fillgate-${process.getuid()}`);

  constructor(items = []) {
    // The `op` and `bw` on this machine, if any, hold somebody's real passwords.
    const own = { FILLGATE_HOME: this.folder, TMPDIR: this.temp, FILLGATE_MANAGERS: 'off' };
    this.env = { ...process.env, ...own };
    if (items.length > 0) this.add(...items);
  }

  /** A copy of a state folder that an earlier release wrote. */
  static fromFixture(name) {
    const home = new Home();
    cpSync(new URL(`../fixtures/${name}`, import.meta.url), home.folder, { recursive: true });
    chmodSync(home.folder, 0o700);
    for (const file of readdirSync(home.folder)) chmodSync(home.path(file), 0o600);
    return home;
  }

  path(name) {
    return join(this.folder, name);
  }

  /** Runs a command to its end. */
  run(args, { env, ...options } = {}) {
    const defaults = { encoding: 'utf8', maxBuffer: 1 << 30, timeout: 120_000 };
    return spawnSync(BINARY, args, { ...defaults, env: { ...this.env, ...env }, ...options });
  }

  /** Runs a command that must succeed, and gives its stdout. */
  must(args, options) {
    const { status, stdout, stderr } = this.run(args, options);
    assert.equal(status, 0, String(stderr));
    return stdout;
  }

  add(...items) {
    const input = items.map((item) => JSON.stringify(item)).join('\n');
    this.must(['vault', 'add', '--stdin'], { input });
  }

  items() {
    return JSON.parse(this.must(['vault', 'list', '--json'])).items;
  }

  /** Adds a named agent, and gives its endpoint on `proxy`. */
  agent(proxy, name, ...flags) {
    const endpoint = this.must(['agent', 'add', name, ...flags]).trim();
    assert.equal(new URL(endpoint).port, String(proxy.port));
    return endpoint;
  }

  /** Lets a test use a one-time code again without waiting for the next. */
  forgetCodes() {
    rmSync(join(this.profiles, 'used-codes'), { recursive: true, force: true });
  }

  audit() {
    const lines = this.must(['audit', '--json']).split('\n').filter(Boolean);
    return lines.map((line) => JSON.parse(line));
  }

  configure(toml) {
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    writeFileSync(this.path('config.toml'), toml, { mode: 0o600 });
  }

  spawn(args, env = {}) {
    return new Child(BINARY, args, { env: { ...this.env, ...env } });
  }

  /** Runs a command on a real pseudo-terminal. All that it shows is on `stdout`. */
  terminal(args, env = {}) {
    const command = `stty cols 200 rows 50; exec ${[BINARY, ...args].map(shellQuoted).join(' ')}`;
    const child = new Child('script', ['-qefc', command, '/dev/null'], {
      env: { ...this.env, SHELL: '/bin/sh', TERM: 'xterm', ...env },
    });
    let seen = 0;
    /** Waits for what was not yet waited for. */
    child.shows = async (pattern) => {
      const match = await child.says('stdout', pattern, seen);
      seen += match.index + match[0].length;
      return match;
    };
    child.type = (text) => child.process.stdin.write(text);
    child.answer = async (pattern, text) => {
      await child.shows(pattern);
      // A prompt shows a moment before the echo goes off, which also discards early input.
      await sleep(150);
      // On a loaded machine that moment can be longer. A proxy may also be busy with other work.
      for (let tries = 0; tries < 300 && hasBusyChild(child.process.pid); tries++) await sleep(15);
      child.type(`${text}\r`);
    };
    return child;
  }

  /** Starts `fillgate serve` on a free port, with a browser of its own unless given an upstream. */
  async serve({ env, ...options } = {}) {
    const proxy = this.spawn(serveArguments(options), env);
    return withEndpoint(proxy, (await proxy.says('stdout', /^(\S+)\n/))[1]);
  }
}

export function serveArguments({ upstream, args = [], browserArgs = [], headed = false } = {}) {
  const launch = ['--browser', CHROMIUM, '--', ...QUIET_FLAGS, ...browserArgs];
  const source = [
    ...(upstream ? ['--upstream', upstream] : headed ? [] : ['--headless']),
    ...launch,
  ];
  return ['serve', '--listen', '127.0.0.1:0', ...args, ...source];
}

/** The arguments of a `fillgate run` with a browser of its own. */
export const runArguments = (flags, ...command) => [
  ...['run', '--headless', '--browser', CHROMIUM, ...flags],
  ...[...QUIET_FLAGS.map((flag) => `--browser-arg=${flag}`), '--', ...command],
];

export function withEndpoint(proxy, endpoint) {
  const { port, pathname } = new URL(endpoint);
  const http = endpoint.replace('ws:', 'http:').replace('/devtools/browser', '');
  return Object.assign(proxy, {
    endpoint,
    http,
    port: Number(port),
    token: pathname.split('/')[1],
  });
}
