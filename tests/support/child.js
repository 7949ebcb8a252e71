import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { until } from './wait.js';

const running = new Set();
process.on('exit', () => running.forEach((child) => child.kill('SIGKILL')));

/** A process whose output is collected. */
export class Child {
  stdout = '';
  stderr = '';

  constructor(command, args, options = {}) {
    this.process = spawn(command, args, options);
    running.add(this.process);
    this.process.stdout?.setEncoding('utf8').on('data', (text) => (this.stdout += text));
    this.process.stderr?.setEncoding('utf8').on('data', (text) => (this.stderr += text));
    this.process.stdin?.on('error', () => {});
    this.ended = once(this.process, 'close').then(([status, signal]) => {
      running.delete(this.process);
      return { status, signal, stdout: this.stdout, stderr: this.stderr };
    });
  }

  /** Waits for `pattern` on 'stdout' or 'stderr', from offset `from`. */
  says(stream, pattern, from = 0) {
    return until(() => {
      const match = this[stream].slice(from).match(pattern);
      if (!match && !running.has(this.process)) throw new Error('the process ended');
      return match;
    }, String(pattern)).catch((error) => {
      throw new Error(`${error.message}, wanted ${pattern}\n${this.stdout}\n${this.stderr}`);
    });
  }

  stop(signal = 'SIGTERM') {
    this.process.kill(signal);
    return this.ended;
  }
}
