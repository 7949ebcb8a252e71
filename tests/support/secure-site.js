import { X509Certificate, createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { createServer } from 'node:https';
import { connect } from 'node:net';
import { Site } from './site.js';
import { certificate } from './tls.js';

/** A `Site` on https, whose certificate is good only in a browser that is given its `pin`. */
export async function startSecureSite(name = 'shop') {
  const site = await Site.start();
  const [answer] = site.server.listeners('request');
  site.stop();
  const { key, cert, authority } = certificate();
  site.authority = authority;
  site.server = createServer({ key, cert, keepAliveTimeout: 0 }, answer);
  await once(site.server.listen(0, '127.0.0.1'), 'listening');
  site.port = site.server.address().port;
  site.originOf = (host) => `https://${host}.localhost:${site.port}`;
  site.origin = site.originOf(name);
  site.page = (html) => Site.prototype.page.call(site, html, name);
  const publicKey = new X509Certificate(cert).publicKey.export({ type: 'spki', format: 'der' });
  site.pin = createHash('sha256').update(publicKey).digest('base64');
  return site;
}

/** A client's proxy, which tunnels to the given sites alone and records what it was asked for. */
export async function startTunnel(sites) {
  const [asked, sockets] = [[], []];
  const server = createHttpServer((_, response) => response.writeHead(502).end());
  server.on('connect', ({ url }, outer) => {
    sockets.push(outer.on('error', () => {}));
    const site = sites.find(({ origin }) => origin === `https://${url}`);
    if (!site) return outer.destroy();
    asked.push(site.origin);
    const inner = connect(site.port, '127.0.0.1').on('error', () => outer.destroy());
    outer.write('HTTP/1.1 200 OK\r\n\r\n');
    outer.on('close', () => inner.destroy());
    outer.pipe(inner).pipe(outer);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    asked,
    context: { proxyServer: `127.0.0.1:${server.address().port}`, proxyBypassList: '<-loopback>' },
    stop: () => (server.close(), sockets.forEach((socket) => socket.destroy())),
  };
}
