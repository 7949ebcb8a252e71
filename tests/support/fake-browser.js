import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { WebSocketServer } from 'ws';

const newId = () => randomBytes(16).toString('hex').toUpperCase();

/**
 * A browser endpoint with sessions and no pages, for loads and faults that a real one can't give.
 *
 * `Runtime.evaluate` takes JSON and returns it. `Fake.echo` returns its parameters, `Fake.hang`
 * never answers, and `Fake.emit {count, size}` sends events before its answer.
 */
export class FakeBrowser {
  /** The headers of each HTTP request and handshake. */
  requests = [];
  /** For each session's id, its parent's. */
  sessions = new Map();
  /** Decides on a request by its headers. */
  admits = () => true;
  /** While this is an array, commands wait in it as functions that carry them out. */
  held = undefined;

  /** `tls` is a `{key, cert}`. */
  static async start({ context = newId(), tls } = {}) {
    const browser = Object.assign(new FakeBrowser(), { context });
    const admit = ({ headers }) => browser.requests.push(headers) && browser.admits(headers);
    const discover = (request, response) => {
      response.statusCode = admit(request) ? 200 : 401;
      response.end(JSON.stringify({ webSocketDebuggerUrl: browser.endpoint }));
    };
    const server = tls ? createTlsServer(tls, discover) : createServer(discover);
    const sockets = new WebSocketServer({ server, verifyClient: ({ req }) => admit(req) });
    sockets.on('connection', (socket) => browser.#serve(socket));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const rest = `${tls ? 's' : ''}://127.0.0.1:${server.address().port}`;
    const endpoint = `ws${rest}/devtools/browser`;
    return Object.assign(browser, { server, sockets, endpoint, http: `http${rest}` });
  }

  /** Carries out the commands that were held, and holds no more. */
  resume() {
    const { held } = this;
    this.held = undefined;
    held.forEach((carryOut) => carryOut());
  }

  cut() {
    this.sockets.clients.forEach((socket) => socket.terminate());
    this.sessions.clear();
  }

  stop() {
    this.cut();
    this.server.close();
    this.server.closeAllConnections();
  }

  #serve(socket) {
    const send = (message) => socket.send(JSON.stringify(message));
    socket.on('error', () => {});
    socket.on('message', (data) => {
      const { id, method, params, sessionId } = JSON.parse(data);
      const emit = (method, params) => send({ method, params, sessionId });
      const carryOut = () => {
        const result = this.#answer(method, params, sessionId, emit);
        if (result) send({ id, result, sessionId });
      };
      if (this.held) this.held.push(carryOut);
      else carryOut();
    });
  }

  #answer(method, params, session, emit) {
    const attach = (targetInfo) => {
      const sessionId = newId();
      this.sessions.set(sessionId, session);
      emit('Target.attachedToTarget', { sessionId, targetInfo });
      return { sessionId };
    };
    switch (method) {
      case 'Browser.getVersion':
        return { product: 'FakeChrome/1.0' };
      case 'Target.getBrowserContexts':
        return { browserContextIds: [], defaultBrowserContextId: this.context };
      case 'Target.attachToBrowserTarget':
        return attach({ type: 'browser', targetId: newId() });
      case 'Target.attachToTarget':
        return attach({ type: 'page', targetId: params.targetId, browserContextId: this.context });
      case 'Target.getTargetInfo': {
        const page = {
          type: 'page',
          title: '',
          url: 'about:blank',
          browserContextId: this.context,
        };
        return { targetInfo: { ...page, targetId: params.targetId } };
      }
      case 'Target.detachFromTarget':
        for (const [id, parent] of this.sessions) {
          if ([id, parent].includes(params.sessionId)) this.sessions.delete(id);
        }
        emit('Target.detachedFromTarget', params);
        return {};
      case 'Runtime.evaluate':
        return { result: { type: 'string', value: JSON.parse(params.expression) } };
      case 'Fake.echo':
        return params;
      case 'Fake.hang':
        return undefined;
      case 'Fake.emit':
        for (let n = 0; n < params.count; n++) {
          emit('Fake.event', { n, text: 'x '.repeat(params.size / 2) });
        }
        return {};
      default:
        return {};
    }
  }
}
