import { createInterface } from 'node:readline';
import { Child } from '../../support/child.js';
import { PYTHON, confined, isolated, local } from './environment.js';

/** A process that speaks JSON-RPC on its standard streams, and ends with its input. */
export class Server {
  #waiting = new Map();
  #lastId = 0;

  constructor(child) {
    this.child = child;
    createInterface(this.child.process.stdout).on('line', (line) => {
      const message = JSON.parse(line);
      if (!message.method) this.#waiting.get(message.id)(message);
    });
  }

  send(message) {
    this.child.process.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  }

  async call(method, params) {
    const id = ++this.#lastId;
    this.send({ id, method, params });
    const { result, error } = await Promise.race([
      new Promise((resolve) => this.#waiting.set(id, resolve)),
      this.child.ended.then(({ stderr }) => ({ error: { message: `it ended\n${stderr}` } })),
    ]);
    if (error) throw new Error(error.message);
    return result;
  }

  output() {
    return [this.child.stdout, this.child.stderr];
  }

  stop() {
    this.child.process.stdin.end();
    return this.child.ended;
  }
}

const start = (command, args, env) =>
  new Server(new Child(...confined(command, args), isolated(env)));

/** Starts a script in `drivers/`. Its methods are called with `call(name, [arguments])`. */
export const startDriver = (script, endpoint, env) =>
  start(PYTHON, [local(`drivers/${script}`), endpoint], env);

export const startMcp = (program, args, env) =>
  initializeMcp(start(local(`node_modules/.bin/${program}`), args, env));

/** Adds `tool`, which gives a tool's text, or throws it if it is marked as an error. */
export async function initializeMcp(server) {
  await server.call('initialize', {
    protocolVersion: '2025-06-18',
    capabilities: {},
    clientInfo: { name: 'fillgate-tests', version: '1' },
  });
  server.send({ method: 'notifications/initialized' });
  server.tool = async (name, input = {}) => {
    const { content, isError } = await server.call('tools/call', { name, arguments: input });
    const text = content.map((part) => part.text).join('\n');
    if (isError) throw new Error(text);
    return text;
  };
  return server;
}
