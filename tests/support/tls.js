import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createServer } from 'node:tls';
import { scratch } from './scratch.js';

/** A certificate for loopback and `*.localhost`, from an authority made for the test. */
export function certificate() {
  const cwd = scratch();
  const request = (words) => {
    const common = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2';
    execFileSync('openssl', `${common} ${words}`.split(' '), { cwd, stdio: 'pipe' });
  };
  request('-subj /CN=authority -keyout ca.key -out ca.pem');
  request(
    '-subj /CN=site -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key ' +
      '-addext basicConstraints=CA:FALSE ' +
      '-addext subjectAltName=IP:127.0.0.1,DNS:localhost,DNS:shop.localhost',
  );
  const [authority, keyFile, certFile] = ['ca', 'key', 'cert'].map((f) => join(cwd, `${f}.pem`));
  return { authority, keyFile, certFile, key: readFileSync(keyFile), cert: readFileSync(certFile) };
}

/** Stands in for a cloud browser's front: TLS that prefers HTTP/2, and a key in the query. */
export async function tlsGateway(port, query) {
  const { authority, key, cert } = certificate();
  const server = createServer({ key, cert, ALPNProtocols: ['h2', 'http/1.1'] }, (outer) => {
    outer.on('error', () => {});
    outer.once('data', (head) => {
      if (outer.alpnProtocol === 'h2' || !head.includes(`?${query} `)) {
        return outer.end('HTTP/1.1 401 Unauthorized\r\n\r\n');
      }
      const inner = connect(port, '127.0.0.1').on('error', () => outer.destroy());
      inner.write(head.toString().replace(`?${query}`, ''));
      outer.pipe(inner).pipe(outer);
      outer.on('close', () => inner.destroy());
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { port: server.address().port, authority, stop: () => server.close() };
}
