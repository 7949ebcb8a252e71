import { chmodSync, chownSync, existsSync, mkdtempSync, renameSync } from 'node:fs';
import { symlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';

/**
 * Writes or replaces `files` as Kubernetes does in a secret's volume: each is a link through
 * `..data`, which is swapped in one step, and is readable by `group`.
 */
export function project(folder, files, group = process.getgid()) {
  const version = mkdtempSync(join(folder, '..version-'));
  for (const [name, content] of Object.entries(files)) {
    writeFileSync(join(version, name), content);
    chmodSync(join(version, name), 0o440);
    chownSync(join(version, name), process.getuid(), group);
    if (!existsSync(join(folder, name))) symlinkSync(join('..data', name), join(folder, name));
  }
  for (const path of [folder, version]) chmodSync(path, 0o755);
  symlinkSync(basename(version), join(folder, '..next'));
  renameSync(join(folder, '..next'), join(folder, '..data'));
  return folder;
}
