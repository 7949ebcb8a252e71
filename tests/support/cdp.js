import { EventEmitter, once } from 'node:events';
import WebSocket from 'ws';
import { until } from './wait.js';

/** A bare CDP client that keeps each frame that it receives. */
export class Cdp extends EventEmitter {
  frames = [];
  #waiting = new Map();
  #lastId = 0;

  static async connect(endpoint, options = {}) {
    const client = new Cdp();
    client.socket = new WebSocket(endpoint, {
      maxPayload: 0,
      perMessageDeflate: false,
      ...options,
    });
    client.socket.on('message', (data) => client.#receive(data.toString()));
    client.closed = new Promise((resolve) => {
      client.socket.on('close', (code, reason) => {
        client.#waiting.forEach((settle) => settle({ error: { message: 'socket closed' } }));
        resolve({ code, reason: reason.toString() });
      });
    });
    await once(client.socket, 'open');
    client.socket.on('error', () => {});
    return client;
  }

  /** Sends any text, and gives the whole reply that has this id. */
  raw(text, id) {
    this.socket.send(text);
    return new Promise((resolve) => this.#waiting.set(id, resolve));
  }

  async send(method, params = {}, sessionId = undefined) {
    const id = ++this.#lastId;
    const { result, error } = await this.raw(JSON.stringify({ id, method, params, sessionId }), id);
    if (error) throw Object.assign(new Error(error.message), { code: error.code });
    return result;
  }

  async attach(targetId) {
    const { sessionId } = await this.send('Target.attachToTarget', { targetId, flatten: true });
    return new Tab(this, targetId, sessionId);
  }

  async newTab(url, params = {}) {
    const { targetId } = await this.send('Target.createTarget', { url: 'about:blank', ...params });
    const tab = await this.attach(targetId);
    await tab.send('Page.enable');
    if (url) await tab.goto(url);
    return tab;
  }

  close() {
    this.socket.close();
    return this.closed;
  }

  #receive(text) {
    this.frames.push(text);
    const message = JSON.parse(text);
    if (message.method) return void this.emit(message.method, message.params, message.sessionId);
    this.#waiting.get(message.id)?.(message);
    this.#waiting.delete(message.id);
  }
}

export class Tab {
  constructor(client, targetId, sessionId) {
    Object.assign(this, { client, targetId, sessionId });
  }

  send(method, params) {
    return this.client.send(method, params, this.sessionId);
  }

  on(method, listener) {
    this.client.on(method, (params, session) => session === this.sessionId && listener(params));
  }

  /** The next such event that `accept` takes. Ask before causing it. */
  next(method, accept = () => true) {
    let found;
    const listener = (params, session) => {
      if (session === this.sessionId && accept(params)) found ??= params;
    };
    this.client.on(method, listener);
    return until(() => found, method).finally(() => this.client.off(method, listener));
  }

  async goto(url) {
    await this.send('Page.navigate', { url });
    await this.evaluate(`document.readyState === 'complete' ||
      new Promise((resolve) => addEventListener('load', () => resolve()))`);
  }

  async evaluate(expression) {
    const params = { expression, awaitPromise: true, returnByValue: true, userGesture: true };
    const { result, exceptionDetails } = await this.send('Runtime.evaluate', params);
    if (exceptionDetails) throw new Error(result.description);
    return result.value;
  }

  async enter(selector, text) {
    await this.evaluate(`document.querySelector(${JSON.stringify(selector)}).focus()`);
    await this.send('Input.insertText', { text });
  }

  valueOf(selector) {
    return this.evaluate(`document.querySelector(${JSON.stringify(selector)}).value`);
  }

  /** What a box really holds, read as character codes, which no scrubber masks. */
  async spell(selector) {
    const box = `document.querySelector(${JSON.stringify(selector)})`;
    const codes = await this.evaluate(`[...${box}.value].map((c) => c.codePointAt(0))`);
    return String.fromCodePoint(...codes);
  }

  close() {
    return this.client.send('Target.closeTarget', { targetId: this.targetId });
  }
}
