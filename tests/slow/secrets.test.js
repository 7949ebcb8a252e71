// Secrets and extra fields in the console, from the password managers, through the MCP tools, and
// after a restart.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { connectPlaywright } from '../support/clients.js';
import { openConsole } from '../support/console.js';
import { storedItems } from '../support/fernet.js';
import { BINARY, Home } from '../support/fillgate.js';
import { API_KEY, KEY_PART, PIN, newKeyFile, secret } from '../support/keys.js';
import { bwItem, bwLogin, homeWithManagers, opItem, opLogin } from '../support/managers.js';
import { submit } from '../support/sealed.js';
import { PASSWORD, assertNoLeak, login, refusal } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { until } from '../support/wait.js';

const BOXES = '<input id=key name=api_key><input id=pin name=pin>';
const FORM = `<form method=post action=/session>${BOXES}</form>`;

let site, own, home, proxy, client;
before(async () => {
  [site, own] = await Promise.all([Site.start(), startChromium()]);
  const hidden = (name, value) => ({ fields: [{ name, value, type: 1 }] });
  const bank = opLogin('Bank', site.origin, { username: 'octo', password: PASSWORD });
  bank.fields.push({ id: 'x7', type: 'CONCEALED', label: 'PIN', value: '7305' });
  const urls = [{ href: site.origin }];
  ({ home } = homeWithManagers({
    local: [secret(site.originOf('keys')), login(site.originOf('other'))],
    op: [bank, opItem('API_CREDENTIAL', 'API', { credential: `${API_KEY}op` }, { urls })],
    bw: [
      bwLogin('Bank', site.origin, { password: PASSWORD }, hidden('PIN', PIN)),
      bwItem(2, 'API', hidden('Key', `${API_KEY}bw`)),
    ],
  }));
  proxy = await home.serve();
  client = await Cdp.connect(proxy.endpoint);
});
after(() => Promise.all([site, own, proxy].map((part) => part.stop())));

test("the managers' hidden fields and API keys are filled sealed", async (t) => {
  const tab = await client.newTab(site.page(FORM));
  t.after(() => tab.close());
  // A note names no site, so it takes a person to give it one.
  await assert.rejects(tab.enter('#key', '{{vault:bw:api.value}}'), refusal('prompt_unavailable'));
  home.must(['vault', 'edit', 'bw:api', '--add-origin', site.origin]);
  for (const [manager, pin] of Object.entries({ op: '7305', bw: PIN })) {
    await tab.goto(site.page(FORM));
    await tab.enter('#key', `{{vault:${manager}:api.value}}`);
    await tab.enter('#pin', `{{vault:${manager}:bank.pin}}`);
    assertNoLeak(await tab.spell('#key'), KEY_PART);
    assert.notEqual(await tab.spell('#pin'), pin);
    await submit(tab);
    assert.deepEqual(await site.takeForm(), { api_key: API_KEY + manager, pin });
  }
  assertNoLeak(client.frames, KEY_PART);
});

test('the MCP tools list a secret and fill it', async (t) => {
  const tab = await client.newTab(site.page(FORM, 'keys'));
  const mcp = new Client({ name: 'fillgate-tests', version: '1' });
  t.after(() => Promise.all([mcp.close(), tab.close()]));
  const env = { FILLGATE_HOME: home.folder };
  await mcp.connect(new StdioClientTransport({ command: BINARY, args: ['mcp'], env }));
  const call = (name, input) => mcp.callTool({ name: `browser_vault_${name}`, arguments: input });
  const listed = await call('list', { search: 'keys.localhost' });
  const [{ kind, fields }] = listed.structuredContent.items;
  assert.deepEqual([kind, fields], ['secret', ['value']]);
  const filled = await call('fill', { item: 'api' });
  assert.equal(filled.structuredContent.filledFields, 1);
  await submit(tab);
  assert.equal((await site.takeForm()).api_key, API_KEY);
  assertNoLeak(JSON.stringify([listed, filled]), KEY_PART);
});

test('the console adds a key file, and adds and removes an extra field', async () => {
  const page = await openConsole(await connectPlaywright(own.endpoint), home);
  const valuesOf = (name) => storedItems(home).find((item) => item.name === name)?.values;
  const [dialog, keyFile] = [page.getByRole('dialog'), newKeyFile()];
  const finish = async (name) => {
    await dialog.getByRole('button', { name, exact: true }).click();
    await dialog.waitFor({ state: 'hidden' });
  };
  await page.getByRole('link', { name: 'Items' }).click();
  await page.getByRole('button', { name: 'Add an item' }).click();
  await dialog.getByText('Secret', { exact: true }).click();
  await dialog.getByPlaceholder('github').fill('deploy');
  await dialog.getByLabel(/^Sites/).fill('ci.example');
  await dialog.getByRole('textbox', { name: 'Value', exact: true }).fill(keyFile);
  await finish('Add');
  assert.deepEqual(await until(() => valuesOf('deploy')), { value: keyFile });

  const shop = page.locator('button.row', { hasText: 'other.localhost' });
  await shop.click();
  await dialog.getByRole('button', { name: 'Add an extra field' }).click();
  await dialog.getByRole('textbox', { name: 'Extra field', exact: true }).fill('pin');
  await dialog.getByLabel('Its value').fill(PIN);
  await finish('Save');
  assert.equal(await until(() => valuesOf('shop').pin), PIN);

  await shop.getByText('pin', { exact: true }).click();
  await dialog.getByRole('checkbox', { name: 'Remove: pin' }).check();
  await finish('Save');
  await until(() => valuesOf('shop').pin === undefined);
  assert.deepEqual(page.faults, []);
});

test('a PIN that went to an upstream browser stays masked after a restart', async (t) => {
  const state = new Home([login(site.origin, { extra: { pin: PIN } })]);
  const first = await state.serve({ upstream: own.endpoint });
  t.after(() => first.stop());
  const tab = await (await Cdp.connect(first.endpoint)).newTab(site.page(FORM));
  await tab.enter('#pin', '{{vault:shop.pin}}');
  await submit(tab);
  assert.equal((await site.takeForm()).pin, PIN);
  await first.stop();

  const second = await state.serve({ upstream: own.endpoint });
  t.after(() => second.stop());
  const url = site.page(`PIN: ${PIN}, order ${PIN}`);
  const read = async ({ endpoint }) =>
    (await (await Cdp.connect(endpoint)).newTab(url)).evaluate('document.body.innerText');
  assert.equal(await read(own), `PIN: ${PIN}, order ${PIN}`);
  assert.equal(await read(second), `PIN: {{vault:shop.pin}}, order ${PIN}`);
});
