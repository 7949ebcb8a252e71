import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';

export const KEY = 'JBSWY3DPEHPK3PXP';

/** Asserts that `code` was current at some time since `since`, by oathtool. */
export function assertCurrent(code, since, flags = ['--totp']) {
  const at = (time) =>
    execFileSync('oathtool', [...flags, '-b', KEY, `--now=@${Math.floor(time / 1000)}`])
      .toString()
      .trim();
  assert.ok([at(since), at(Date.now())].includes(code), code);
}
