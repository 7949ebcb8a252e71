import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { until } from './wait.js';

export const SIGN_IN_FORM = `<form method=post action=/session>
  <input id=user name=user> <input id=password name=password type=password>
  <input id=comment name=comment> <button>Sign in</button></form>`;

/**
 * A web server on loopback that records what it receives. Each `NAME.localhost` is another site
 * to the browser, so a frame from one runs in another process.
 */
export class Site {
  requests = [];
  #routes = new Map([['/', SIGN_IN_FORM]]);

  static async start() {
    const site = new Site();
    site.server = createServer((request, response) => site.#answer(request, response));
    await once(site.server.listen(0, '127.0.0.1'), 'listening');
    site.port = site.server.address().port;
    site.origin = site.originOf('shop');
    return site;
  }

  originOf(name) {
    return `http://${name}.localhost:${this.port}`;
  }

  /** `answer` is HTML, or a function of the recorded request and the response. */
  route(path, answer) {
    this.#routes.set(path, answer);
  }

  /** Serves `answer` at a new path, and gives its URL. */
  page(answer, name = 'shop') {
    const path = `/page-${this.#routes.size}`;
    this.route(path, answer);
    return this.originOf(name) + path;
  }

  /** Waits for a request to `path`, and takes it off the record. */
  async take(path) {
    const request = await until(() => this.requests.find((r) => r.path === path), path);
    this.requests.splice(this.requests.indexOf(request), 1);
    return request;
  }

  async takeForm(path = '/session') {
    return Object.fromEntries(new URLSearchParams((await this.take(path)).body));
  }

  stop() {
    this.server.close();
    this.server.closeAllConnections();
  }

  async #answer(request, response) {
    const bytes = await buffer(request).catch(() => Buffer.alloc(0));
    const { pathname: path, searchParams: query } = new URL(request.url, this.origin);
    const { method, headers, url } = request;
    const record = { method, url, path, query, headers, bytes, body: bytes.toString() };
    this.requests.push(record);
    const answer = this.#routes.get(path) ?? '<p id=done>Done</p>';
    response.setHeader('content-type', 'text/html; charset=utf-8');
    if (typeof answer === 'function') answer(record, response);
    else response.end(`<!doctype html>${answer}`);
  }
}
