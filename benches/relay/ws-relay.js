// The usual small proxy: node ws-relay.js UPSTREAM. It replaces one literal, and prints its port.
import WebSocket, { WebSocketServer } from 'ws';

const options = { maxPayload: 0, perMessageDeflate: false };
const server = new WebSocketServer({ host: '127.0.0.1', port: 0, ...options });
server.on('listening', () => console.log(server.address().port));
server.on('connection', (client) => {
  const browser = new WebSocket(process.argv[2], options);
  client.pause();
  browser.on('open', () => client.resume());
  client.on('message', (data) => browser.send(data, { binary: false }));
  browser.on('message', (data) => client.send(data.toString().replaceAll('hunter2', 'X')));
  client.on('close', () => browser.close());
});
