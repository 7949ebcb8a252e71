import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Child } from '../../support/child.js';
import { get } from '../../support/http.js';
import { scratch } from '../../support/scratch.js';
import { sleep, until } from '../../support/wait.js';

/** A path in tests/apps. */
export const local = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

export async function freePort() {
  const probe = createServer();
  await once(probe.listen(0, '127.0.0.1'), 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  return port;
}

/** An app's port and processes, in a throw-away home with none of the user's settings. */
export class Server {
  folder = scratch();
  env = {
    PATH: [local('.venv/bin'), local('.conda/bin'), process.env.PATH].join(':'),
    LANG: 'C.UTF-8',
    HOME: this.folder,
    TMPDIR: this.folder,
  };
  #children = [];

  constructor(port, host = '127.0.0.1') {
    this.port = port;
    this.address = `127.0.0.1:${port}`;
    this.origin = `http://${host}:${port}`;
  }

  path(name) {
    return join(this.folder, name);
  }

  write(name, text) {
    mkdirSync(dirname(this.path(name)), { recursive: true });
    writeFileSync(this.path(name), text);
  }

  /** Runs a command that must succeed, and gives its stdout. */
  run([command, ...args], input = '') {
    const options = { cwd: this.folder, env: this.env, encoding: 'utf8', stdio: 'pipe', input };
    return execFileSync(command, args, options);
  }

  /** Starts a command, and waits until `port` answers. */
  async start([command, ...args], port = this.port) {
    const child = new Child(command, args, { cwd: this.folder, env: this.env });
    this.#children.push(child);
    const answers = () => {
      if (child.process.exitCode !== null) throw new Error(`${command} ended`);
      return get(`http://127.0.0.1:${port}/`).catch(() => sleep(200));
    };
    await until(answers, command, 180_000).catch((error) => {
      throw new Error(`${error.message}\n${child.stdout}\n${child.stderr}`);
    });
  }

  /** Waits for `pattern` in the app's log. */
  logs(pattern) {
    return this.#children[0].says('stderr', pattern);
  }

  stop() {
    return Promise.all(this.#children.map((child) => child.stop()));
  }
}
