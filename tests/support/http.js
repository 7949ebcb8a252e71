import { get as getPlain } from 'node:http';
import { get as getSecure } from 'node:https';
import { text } from 'node:stream/consumers';

/** Unlike `fetch`, takes a `Host` header and a `ca`, and keeps no connection open. */
export function get(url, options = {}) {
  return new Promise((resolve, reject) => {
    const answered = async (r) =>
      resolve({ status: r.statusCode, headers: r.headers, body: await text(r) });
    const send = url.startsWith('https:') ? getSecure : getPlain;
    send(url, { agent: false, ...options }, answered).on('error', reject);
  });
}

/** The probes and metrics of a proxy that was started with `--monitor`. */
export async function monitorOf(proxy) {
  const [, port] = await proxy.says('stderr', /metrics are at http:\/\/[\d.]+:(\d+)/);
  const ask = (path) => get(`http://127.0.0.1:${port}/${path}`);
  const metrics = async () => {
    const samples = (await ask('metrics')).body.matchAll(/^fillgate_(\S+) (\d+)$/gm);
    return Object.fromEntries([...samples].map(([, name, value]) => [name, Number(value)]));
  };
  return { port, ask, metrics, status: async (path) => (await ask(path)).status };
}
