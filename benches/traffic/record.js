// Records what Chromium sends to an agent, for the benchmarks:
//   node benches/traffic/record.js [URL...]
// With no URL it visits a local site. Each line of the output is a method, a tab and a frame.
import { mkdirSync, writeFileSync } from 'node:fs';
import { startSite } from './site.js';
import { tappedBrowser } from './tap.js';

const OUTPUT = new URL('../../target/traffic/', import.meta.url);

const KINDS = [
  ['screenshots', /^Page\.captureScreenshot/],
  ['bodies', /^Network\.getResponseBody/],
  ['network', /^Network\./],
  ['dom', /^(DOM|DOMSnapshot|Accessibility)\./],
  ['scripting', /./],
];

const recorded = new Map(KINDS.map(([kind]) => [kind, []]));
const { browser, close } = await tappedBrowser((method, frame) => {
  const [kind] = KINDS.find(([, pattern]) => pattern.test(method));
  recorded.get(kind).push(`${method}\t${frame}\n`);
});
const site = await startSite();

for (const url of process.argv.length > 2 ? process.argv.slice(2) : site.urls) {
  const page = await browser.newPage();
  const bodies = [];
  page.on('response', (response) => bodies.push(response.body()));
  await page.goto(url, { waitUntil: 'networkidle' });
  await Promise.allSettled(bodies);

  const cdp = await page.context().newCDPSession(page);
  const { root } = await cdp.send('DOM.getDocument', { depth: -1, pierce: true });
  await cdp.send('DOM.getOuterHTML', { nodeId: root.nodeId });
  await cdp.send('DOMSnapshot.captureSnapshot', { computedStyles: ['display', 'visibility'] });
  await cdp.send('Accessibility.getFullAXTree');
  await page.locator('body').ariaSnapshot();
  await page.locator('body').innerText();
  for (const link of (await page.getByRole('link').all()).slice(0, 20)) await link.boundingBox();
  await page.screenshot();
  await page.screenshot({ type: 'jpeg' });
  await page.close();
}
await close();
site.close();

mkdirSync(OUTPUT, { recursive: true });
for (const [kind, lines] of recorded) {
  const text = lines.join('');
  writeFileSync(new URL(`${kind}.tsv`, OUTPUT), text);
  console.log(`${kind}: ${lines.length} frames, ${(text.length / 1e6).toFixed(1)} MB`);
}
