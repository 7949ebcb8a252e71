import { fileURLToPath } from 'node:url';
import { scratch } from '../../support/scratch.js';

export const local = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
export const PYTHON = local('.venv/bin/python');

/** Spawn options for a client: a throw-away home, and none of the user's settings or keys. */
export function isolated(env = {}) {
  const cwd = scratch();
  return { cwd, env: { PATH: process.env.PATH, LANG: 'C.UTF-8', HOME: cwd, TMPDIR: cwd, ...env } };
}
