import { fileURLToPath } from 'node:url';
import { BINARY } from '../../support/fillgate.js';
import { scratch } from '../../support/scratch.js';

export const local = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
export const PYTHON = local('.venv/bin/python');

/** Spawn options for a client: a throw-away home, and none of the user's settings or keys. */
export function isolated(env = {}) {
  const cwd = scratch();
  return { cwd, env: { PATH: process.env.PATH, LANG: 'C.UTF-8', HOME: cwd, TMPDIR: cwd, ...env } };
}

/** The suite adds the folders that `fillgate run` would hide. */
export const hidden = [];

/**
 * Gives the program and arguments that start a client as `fillgate run` does, by the same helper.
 * Set CONFINEMENT to `landlock` for the other mechanism.
 */
export function confined(program, args) {
  const paths = [...hidden.flatMap((path) => ['--hide', path]), '--binary', BINARY];
  const mechanism = process.env.CONFINEMENT ?? 'namespace';
  return [BINARY, ['__confine', mechanism, ...paths, '--', program, ...args]];
}
