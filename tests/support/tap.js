import { once } from 'node:events';
import WebSocket, { WebSocketServer } from 'ws';

/** A relay in front of `endpoint` that keeps each frame on its way to the client. */
export async function tap(endpoint) {
  const frames = [];
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0, maxPayload: 0 });
  server.on('connection', (client) => {
    const far = new WebSocket(endpoint, { maxPayload: 0, perMessageDeflate: false });
    client.pause();
    far.on('open', () => client.resume());
    client.on('message', (data) => far.send(data, { binary: false }));
    far.on('message', (data) => {
      frames.push(data.toString());
      client.send(data, { binary: false });
    });
    for (const [one, other] of [
      [client, far],
      [far, client],
    ]) {
      one.on('close', () => other.close());
      one.on('error', () => other.terminate());
    }
  });
  await once(server, 'listening');
  const stop = () => {
    server.clients.forEach((client) => client.terminate());
    server.close();
  };
  return { endpoint: `ws://127.0.0.1:${server.address().port}/`, frames, stop };
}
