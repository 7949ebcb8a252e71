import { fileURLToPath } from 'node:url';
import { BINARY } from '../../support/fillgate.js';
import { scratch } from '../../support/scratch.js';

export const local = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
export const PYTHON = local('.venv/bin/python');

/** These turn off each client's telemetry, update checks and downloads. */
const OFFLINE = {
  AGENT_BROWSER_NO_VERSION_CHECK: '1',
  // Its daemon must not outlive a test run that is killed.
  AGENT_BROWSER_IDLE_TIMEOUT_MS: '120000',
  ANONYMIZED_TELEMETRY: 'false',
  BROWSER_USE_CLOUD_SYNC: 'false',
  BROWSER_USE_DISABLE_EXTENSIONS: 'true',
  BROWSER_USE_VERSION_CHECK: 'false',
  CHROME_DEVTOOLS_MCP_NO_CONFIG_DISCOVERY: '1',
  CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS: '1',
  CHROME_DEVTOOLS_MCP_NO_USAGE_STATISTICS: '1',
  SE_AVOID_STATS: 'true',
  SE_OFFLINE: 'true',
};

/** Spawn options for a client: a throw-away home, and none of the user's settings or keys. */
export function isolated(env = {}) {
  const cwd = scratch();
  return {
    cwd,
    env: { PATH: process.env.PATH, LANG: 'C.UTF-8', HOME: cwd, TMPDIR: cwd, ...OFFLINE, ...env },
  };
}

/** The suite adds the folders that `fillgate run` would hide. */
export const hidden = [];

/**
 * Gives the program and arguments that start a client as `fillgate run` does, by the same helper.
 * Set CONFINEMENT to `landlock` for the other mechanism.
 */
export function confined(program, args) {
  const paths = [...hidden.flatMap((path) => ['--hide', path]), '--read-only', BINARY];
  const mechanism = process.env.CONFINEMENT ?? 'namespace';
  return [BINARY, ['__confine', mechanism, ...paths, '--', program, ...args]];
}
