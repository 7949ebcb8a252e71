import { Home } from './fillgate.js';

/** `items` maps each name to the keys of its table. A JSON string or list is also valid TOML. */
export const commandTables = (items) =>
  Object.entries(items)
    .flatMap(([name, keys]) => [
      `[sources.cmd.${name}]`,
      ...Object.entries(keys).map(([key, value]) => `${key} = ${JSON.stringify(value)}`),
    ])
    .join('\n');

/** A home with these commands, in which this machine's own `op` and `bw` are never run. */
export function homeWithCommands(items, local = []) {
  const home = new Home(local);
  for (const name of ['op', 'bw']) home.must(['vault', 'sources', '--disable', name]);
  home.env.FILLGATE_MANAGERS = 'on';
  home.configure(commandTables(items));
  return home;
}
