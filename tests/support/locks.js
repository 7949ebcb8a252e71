import { Child } from './child.js';

/** Locks a file or a folder from another process, and returns a function that unlocks it. */
export async function lock(t, path) {
  const holder = new Child('flock', [path, 'sh', '-c', 'echo held; cat']);
  const unlock = () => (holder.process.stdin.end(), holder.ended);
  t.after(unlock);
  await holder.says('stdout', /held/);
  return unlock;
}
