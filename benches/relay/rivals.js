// The ways of connecting to one browser that the benchmark compares.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Child } from '../../tests/support/child.js';
import { Home } from '../../tests/support/fillgate.js';
import { scratch } from '../../tests/support/scratch.js';
import { directLogin, login } from '../../tests/support/secrets.js';
import { until } from '../../tests/support/wait.js';

/**
 * Returns 1,000 logins with strong passwords, so all are masked from the start. Two are for
 * `origin`: `sealed`, and `shop`, which is filled directly.
 */
export function fullVault(origin) {
  const passwordOf = (name) => createHash('sha256').update(name).digest('base64').slice(0, 20);
  const others = Array.from({ length: 998 }, (_, n) => `site${n}`).map((name) =>
    login(`https://${name}.test`, { name, password: passwordOf(name) }),
  );
  const sealed = login(origin, { name: 'sealed', password: passwordOf('sealed') });
  return new Home([directLogin(origin), sealed, ...others]);
}

async function freePort() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

async function nginx(chromium) {
  const [folder, port] = [scratch(), await freePort()];
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'];
  const config = `daemon off; master_process off; pid nginx.pid; events {}
    http { access_log off; ${temporary.map((name) => `${name}_temp_path .;`).join(' ')}
      server { listen 127.0.0.1:${port}; location / {
        proxy_pass ${chromium.http}; proxy_http_version 1.1; proxy_read_timeout 1h;
        proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade; } } }`;
  writeFileSync(join(folder, 'nginx.conf'), config);
  const child = new Child('/usr/sbin/nginx', ['-p', folder, '-c', 'nginx.conf', '-e', 'stderr']);
  await until(() => fetch(`http://127.0.0.1:${port}/json/version`).catch(() => false));
  return Object.assign(child, { endpoint: chromium.endpoint.replace(/:\d+/, `:${port}`) });
}

async function wsRelay(chromium) {
  const script = fileURLToPath(new URL('ws-relay.js', import.meta.url));
  const child = new Child(process.execPath, [script, chromium.endpoint]);
  const [port] = await child.says('stdout', /\d+/);
  return Object.assign(child, { endpoint: `ws://127.0.0.1:${port}` });
}

export async function startRivals(chromium, home) {
  return {
    direct: { endpoint: chromium.endpoint },
    nginx: await nginx(chromium),
    'Node `ws`': await wsRelay(chromium),
    fillgate: await home.serve({ upstream: chromium.endpoint }),
  };
}

/** Returns the time that all of a rival's threads have run, in microseconds. */
export function cpuTime({ process }) {
  if (!process) return NaN;
  const tasks = `/proc/${process.pid}/task`;
  const nanoseconds = (task) => parseInt(readFileSync(`${tasks}/${task}/schedstat`, 'utf8'));
  return readdirSync(tasks).reduce((sum, task) => sum + nanoseconds(task), 0) / 1000;
}

/** Returns `VmRSS` (now) or `VmHWM` (the peak), in MB. */
export function memory({ process }, name) {
  if (!process) return NaN;
  const status = readFileSync(`/proc/${process.pid}/status`, 'utf8');
  return (status.match(`${name}:\\s+(\\d+)`)[1] * 1024) / 1e6;
}
