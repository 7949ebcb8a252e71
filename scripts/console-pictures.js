// Takes a screenshot of each state of the console: light, dark and at phone width.
// Usage: node scripts/console-pictures.js FOLDER [PATTERN]. The README shows question-light.png.
import { once } from 'node:events';
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { Cdp } from '../tests/support/cdp.js';
import { startChromium } from '../tests/support/chromium.js';
import { connectPlaywright } from '../tests/support/clients.js';
import { openConsole } from '../tests/support/console.js';
import { bwLogin, homeWithManagers } from '../tests/support/managers.js';
import { startDisplay } from '../tests/support/person.js';
import { scratch } from '../tests/support/scratch.js';
import { card, login } from '../tests/support/secrets.js';
import { certificate } from '../tests/support/tls.js';
import { sleep } from '../tests/support/wait.js';

const [folder, wanted = ''] = process.argv.slice(2);
const LOOKS = {
  light: ['light', { width: 1180, height: 830 }],
  dark: ['dark', { width: 1180, height: 830 }],
  phone: ['light', { width: 375, height: 760 }],
};
const FORM = `<!doctype html><title>Sign in</title>
  <style>body { font: 20px sans-serif; margin: 60px auto; width: 360px }
    input { display: block; font: inherit; margin: 6px 0 18px; padding: 8px; width: 100% }</style>
  <h1>Sign in</h1><form>Username <input id=user name=user>
  Password <input id=password type=password> Code <input id=code autocomplete=one-time-code>
  Card <input id=number autocomplete=cc-number></form>`;

const CHECKOUT = `<!doctype html><meta charset=utf-8><title>Checkout</title>
  <style>body { font: 26px sans-serif; margin: 40px auto; width: 620px } table { width: 100% }
    td { padding: 10px 0; border-bottom: 1px solid #ccc } td + td { text-align: right }
    input { font: inherit; margin: 24px 12px 0; padding: 8px; width: 110px }</style>
  <h1>Your order</h1><table><tr><td>Wool socks × 2<td>$36.00<tr><td>Shipping<td>$6.00
  <tr><td><b>Total</b><td><b id=total>$42.00</b></table>
  Card <input id=number autocomplete=cc-number style="width: 280px">
  CVC <input id=cvc autocomplete=cc-csc>`;

const site = createServer(certificate(), ({ url }, response) => {
  response.setHeader('content-type', 'text/html').end(url === '/checkout' ? CHECKOUT : FORM);
});
await once(site.listen(0, '127.0.0.1'), 'listening');
const { home, bw } = homeWithManagers({ bw: [bwLogin('wiki', 'https://wiki.example', {})] });
bw.set({ session: 'another' });
home.configure('record_sessions = true');
const [display, chromium] = await Promise.all([
  startDisplay(),
  startChromium(['--hide-scrollbars']),
]);
const toSite = `--host-resolver-rules=MAP *.example 127.0.0.1:${site.address().port}, MAP * ~NOTFOUND`;
const proxy = await home.serve({
  headed: true,
  env: display.env,
  browserArgs: [toSite, '--ignore-certificate-errors', '--window-size=1000,760'],
});
const browser = await connectPlaywright(chromium.endpoint);
let page = await openConsole(browser, home);

async function shoot(name) {
  if (!name.match(wanted)) return;
  for (const [look, [colorScheme, viewport]] of Object.entries(LOOKS).reverse()) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(viewport);
    await sleep(200);
    await page.screenshot({ path: join(folder, `${name}-${look}.png`) });
  }
}

async function shootAfter(name, step) {
  await step;
  await sleep(400);
  await shoot(name);
  await page.keyboard.press('Escape');
}

const click = (name, role = 'button') => page.getByRole(role, { name }).first().click();
const connect = (name, query = '') =>
  Cdp.connect(proxy.endpoint + query, { headers: { 'user-agent': name } });

await shoot('empty');
home.add(
  login('code.example', {
    name: 'code',
    totp: 'JBSWY3DPEHPK3PXP',
    label: 'Work',
    direct: ['otp'],
    sealed_members: ['/json params[0] of auth.login'],
  }),
  login('shop.example', { username: 'octo@mail.example' }),
  login('bank.example', { name: 'bank', sealed: false, ask: 'session' }),
  card('shop.example'),
  { kind: 'address', name: 'home', origins: ['shop.example'], line1: '1 Main Street' },
);
const tab = await (await connect('Playwright')).newTab();
await connect('Puppeteer', '?unattended');
const enter = (selector, name) => tab.enter(selector, `{{vault:${name}}}`).catch(() => {});
for (const [host, selector, name] of [
  ['code', '#user', 'code.username'],
  ['code', '#code', 'code.otp'],
  ['sh0p', '#password', 'shop.password'],
  ['www.shop', '#password', 'shop.password'],
  ['shop', '#password', 'shop.password'],
]) {
  await tab.goto(`https://${host}.example/`);
  await enter(selector, name);
  await sleep(900);
}
await shoot('activity');
await tab.goto('https://shop.example/checkout');
const paying = enter('#number', 'visa.number');
await sleep(9000);
await shoot('question');
await shootAfter('question-enlarged', click('Enlarge'));
await click('Allow the card');
await paying;
await tab.evaluate("total.textContent = '$420.00'");
// The page is now in a tab that its window does not show.
const front = await tab.client.newTab('https://new.example/');
enter('#cvc', 'visa.cvc');
await shootAfter('question-changed', page.getByText('The page now').waitFor());
await page.route('**/picture', (route) =>
  route.fulfill({ status: 503, json: { error: 'the browser gave no picture of the page' } }),
);
await shootAfter('question-no-picture', page.getByText('No picture.').waitFor());
await page.unroute('**/picture');
await click('Decline');

// An unnamed placeholder asks for the locked manager first.
const locked = front.send('Vault.saveLogin').catch(() => {});
await page.getByLabel('Master password').waitFor();
await click('Decline');
await locked;
front.send('Vault.saveLogin').catch(() => {});
await page.getByLabel('Password', { exact: true }).fill('x'.repeat(2000));
await shootAfter('question-failed-save', click('Save and fill'));
await click('Decline');
for (const host of ['www', 'id']) {
  await front.goto(`https://${host}.shop.example/`);
  front.send('Vault.saveLogin').catch(() => {});
  await page
    .locator('.origin', { hasText: `${host}.shop` })
    .first()
    .waitFor();
  await shootAfter(`question-${host}`, host === 'id' && click('Another login', 'radio'));
  await click('Decline');
}
await front.close();
await tab.goto('https://shop.example/');
enter('#code', 'shop.otp');
await page.locator('.prompt').getByLabel('Code').fill('49381');
await shootAfter('question-code', click('Enter the code'));
await click('Decline');
await tab.goto('https://shop.example/');
await shootAfter('near-miss', click('Add www.shop.example'));

const other = await (await connect('browser-use')).newTab('https://bank.example/');
other.enter('#user', '{{vault:bank.username}}').catch(() => {});
enter('#code', 'shop.otp');
other.send('Vault.unlock', { source: 'bw' }).catch(() => {});
await shootAfter('questions', sleep(1500));
await other.client.close();
while (await page.locator('.prompt').count()) await click('Decline').then(() => sleep(500));

await shootAfter('tabs', click('Tabs', 'link'));
const handedOver = tab.send('Vault.handOver', { reason: 'Please sign in: it wants a passkey.' });
await shootAfter('question-hand-over', page.locator('.prompt').waitFor());
await click('Take the tab');
await page.locator('.live-screen:not([aria-busy]) canvas').click({ position: { x: 9, y: 9 } });
await page.keyboard.press('Tab');
await page.keyboard.type('octo');
await page.keyboard.press('Tab');
await page.keyboard.type('typed by the person');
await shootAfter('live', sleep(500));
await shootAfter('afresh', click('Load it afresh'));
await click('Give it back');
await handedOver;
await shootAfter('question-keep', page.locator('.prompt').waitFor());
await click('Decline');

await shootAfter('items', click('Items', 'link'));
await shootAfter('edit', click(/^code/));
await shootAfter(
  'add',
  click('Add an item').then(() => click('Card', 'radio')),
);
await click(/^code/);
await page.getByLabel(/^Sites/).fill('code.example\n\n*.code.example');
await shootAfter('refused-save', click('Save'));
bw.set({ hangs: true });
await page.getByRole('switch', { name: 'Use Bitwarden' }).uncheck();
await page.getByText('Off', { exact: true }).waitFor();
home.must(['vault', 'sources', '--enable', 'bw']);
await shootAfter('listing', page.getByText('Listing its items').waitFor());
bw.set({ hangs: false });
home.must(['agent', 'add', 'invoices', '--items', 'shop,visa']);
await shootAfter('agents', click('Agents', 'link'));
await shootAfter('agent', click(/^invoices/));
await shootAfter('recordings', click('Recordings', 'link'));
await page.locator('a.row').last().click();
await shootAfter('player', click(/Filled shop.password/));
await shootAfter('keys', page.keyboard.press('?'));
const vault = readFileSync(home.path('vault.enc'));
writeFileSync(home.path('vault.enc'), 'damaged');
await shootAfter('damaged-vault', click('Items', 'link'));
writeFileSync(home.path('vault.enc'), vault);
appendFileSync(home.path('audit.jsonl'), 'damaged\n');
await shootAfter('damaged-log', click('Activity', 'link'));
proxy.process.kill('SIGSTOP');
await shootAfter('suspended', page.getByText('Not answering').waitFor());
proxy.process.kill('SIGCONT');
await proxy.stop();
await shootAfter('stopped', page.getByText('The proxy has stopped').waitFor());

const { faults } = page;
Object.assign(home.env, { FILLGATE_READ_ONLY: 'true', FILLGATE_RUNTIME_DIR: scratch() });
const replica = await home.serve();
page = await openConsole(browser, home);
await shootAfter('read-only', click('Items', 'link'));
await shootAfter('read-only-item', click(/^code/));
faults.push(...page.faults);
await replica.stop();
await Promise.all([chromium.stop(), display.stop()]);
console.log(faults.join('\n'));
process.exit(faults.length);
