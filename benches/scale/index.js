// What a fill costs afterwards, and what grows with a page, a vault or a session:
//   scripts/bench scale [app|screenshot|form|codes|stalls|add|items|sealed]...
import { app, codes, form, screenshot, sealed } from './pages.js';
import { site, stopBrowsers } from './rig.js';
import { stalls } from './stalls.js';
import { add, items } from './vaults.js';

const PARTS = { app, screenshot, form, codes, stalls, add, items, sealed };

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS);
try {
  const unknown = chosen.find((name) => !Object.hasOwn(PARTS, name));
  if (unknown) throw new Error(`${unknown} is not one of ${Object.keys(PARTS).join(', ')}`);
  for (const name of chosen) {
    await PARTS[name]();
    await stopBrowsers();
    console.log();
  }
} finally {
  await stopBrowsers();
  site.stop();
}
