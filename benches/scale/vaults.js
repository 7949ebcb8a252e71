// What grows with the number of stored items.
import { Home } from '../../tests/support/fillgate.js';
import { login } from '../../tests/support/secrets.js';
import { compare, milliseconds } from '../measure.js';
import { FILLS, count, lines, open, otherLogins, printHead, printRatio } from './rig.js';
import { scaled, site, vault } from './rig.js';

export async function add() {
  printHead('`vault add --stdin`, ms', 'A tenth of the items', 'All', 'Ratio');
  const sizes = [1, 10, 100].map((factor) => factor * scaled(1000));
  const inputs = sizes.map((size) => lines(otherLogins(size)));
  const [time] = await compare(inputs, 1, (input) =>
    milliseconds(() => new Home().must(['vault', 'add', '--stdin'], { input })),
  );
  for (const at of [1, 2]) printRatio(`${count(sizes[at])} items`, time.slice(at - 1));
}

export async function items() {
  const many = Math.max(10, scaled(100_000));
  printHead('Time, ms', '10 items', `${count(many)} items`, 'Ratio');
  const pair = [];
  for (const size of [10, many]) {
    const sealed = login(site.origin, { name: 'sealed' });
    pair.push(await open(vault([...otherLogins(size - 3), sealed])));
  }
  const standIn = (tab) => tab.enter('#password', '{{vault:sealed.password}}');
  for (const [name, fill] of Object.entries({ ...FILLS, 'a sealed fill': standIn })) {
    const [time] = await compare(pair, scaled(15), async (entrant) => {
      // In a new tab, a fill changes what is masked.
      await entrant.tab.close();
      entrant.tab = await entrant.client.newTab(site.origin);
      return milliseconds(() => fill(entrant.tab));
    });
    printRatio(name.replace('a', 'A'), time);
  }
}
