import { execFileSync } from 'node:child_process';
import { readFileSync, readdirSync } from 'node:fs';

export const MIB = 1 << 20;

/** Caps a running child's `data` bytes or `nofile` descriptors. Past the first, it aborts. */
export function cap({ process: { pid } }, limits) {
  const flags = Object.entries(limits).map(([name, value]) => `--${name}=${value}`);
  execFileSync('prlimit', ['--pid', String(pid), ...flags]);
}

/** In MiB: `VmRSS` is what is resident now, and `VmHWM` the most that has been. */
export function memory({ process: { pid } }, name = 'VmRSS') {
  const [, size] = readFileSync(`/proc/${pid}/status`, 'utf8').match(`${name}:\\s+(\\d+)`);
  return Math.round(size / 102.4) / 10;
}

/** fillgate hides its descriptors from all but root. Others rely on a cap, and get 0. */
export function descriptors({ process: { pid } }) {
  return process.getuid() === 0 ? readdirSync(`/proc/${pid}/fd`).length : 0;
}

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
