import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** A TCP hop in front of a loopback port, which can fail as a network does. */
export class Relay {
  accepted = 0;
  /** New connections are dropped at once. */
  isDown = false;
  #sockets = new Set();

  /** With `idle`, a connection that is quiet for that many milliseconds is cut. */
  static async start(port, { idle = 0 } = {}) {
    const relay = new Relay();
    relay.target = port;
    relay.server = createServer({ noDelay: true }, (outer) => relay.#join(outer, idle));
    await once(relay.server.listen(0, '127.0.0.1'), 'listening');
    relay.port = relay.server.address().port;
    return relay;
  }

  /** `url`, by way of this relay. */
  before(url) {
    return url.replace(/:\d+/, `:${this.port}`);
  }

  cut() {
    this.#sockets.forEach((socket) => socket.destroy());
  }

  /** The open connections carry nothing more, and are not closed. */
  freeze() {
    this.#sockets.forEach((socket) => socket.unpipe().pause().setTimeout(0));
  }

  stop() {
    this.server.close();
    this.cut();
  }

  #join(outer, idle) {
    this.accepted++;
    if (this.isDown) return void outer.destroy();
    const inner = connect({ port: this.target, host: '127.0.0.1', noDelay: true });
    outer.setTimeout(idle, () => outer.destroy());
    for (const [from, to] of [
      [outer, inner],
      [inner, outer],
    ]) {
      this.#sockets.add(from);
      from.on('error', () => {}).pipe(to);
      from.on('close', () => {
        this.#sockets.delete(from);
        to.destroy();
      });
    }
  }
}
