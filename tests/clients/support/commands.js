import { Child } from '../../support/child.js';
import { confined } from './environment.js';

/** Runs a command-line client, once for each step, and keeps all that it prints. */
export class Commands {
  output = [];

  constructor(program, options) {
    Object.assign(this, { program, options });
  }

  async run(args, input = '') {
    const child = new Child(...confined(this.program, args), this.options);
    child.process.stdin.end(input);
    const { status, stdout, stderr } = await child.ended;
    this.output.push(stdout, stderr);
    if (status !== 0) throw new Error(stdout + stderr);
    return stdout.trim();
  }
}
