import { readFileSync, readdirSync } from 'node:fs';

/** Gives `read()`, or `otherwise` if the process has gone. */
function unlessGone(read, otherwise) {
  try {
    return read();
  } catch {
    return otherwise;
  }
}

const ofEachThread = (pid, file) =>
  unlessGone(() => readdirSync(`/proc/${pid}/task`), []).map((thread) =>
    unlessGone(() => readFileSync(`/proc/${pid}/task/${thread}/${file}`, 'utf8'), ''),
  );

export const isRunning = (pid) =>
  unlessGone(() => !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8')), false);

/** Whether a child of `pid` has a thread that runs, or waits for a core or for the disk. */
export const hasBusyChild = (pid) =>
  (ofEachThread(pid, 'children').join(' ').match(/\d+/g) ?? [])
    .flatMap((child) => ofEachThread(child, 'stat'))
    .some((stat) => /\) [RD] /.test(stat));
