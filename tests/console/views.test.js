// The console's views say what is so, and lose nothing that a person has begun.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { after, afterEach, before, describe, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { connectPlaywright } from '../support/clients.js';
import { Calls, openConsole } from '../support/console.js';
import { storedItems } from '../support/fernet.js';
import { MASTER_PASSWORD, bwLogin, homeWithManagers, opLogin } from '../support/managers.js';
import { isRunning } from '../support/processes.js';
import { scratch } from '../support/scratch.js';
import { PASSWORD, card, login } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { until } from '../support/wait.js';

const BOOKS = 'https://xn--bcher-kva.example';
const SEED = 'JBSWY3DPEHPK3PXP';

let site, chromium, browser, home, op, bw, proxy, page, calls;
before(async () => {
  site = await Site.start();
  const webmail = Array.from({ length: 120 }, (_, index) =>
    login(`https://webmail${index}.example`, { name: `a-mail-${index}`, password: 'x' }),
  );
  ({ home, op, bw } = homeWithManagers({
    local: [
      login('https://shop.example'),
      card('https://pay.example'),
      login(BOOKS, { name: 'books', totp: SEED }),
      login('https://post.example', { name: 'mail' }),
      ...webmail,
    ],
    op: [
      opLogin('Keyless', site.origin, { username: 'ann', password: PASSWORD }),
      opLogin('Keyed', site.origin, { username: 'bob', password: PASSWORD, totp: SEED }),
    ],
    bw: [bwLogin('Wiki', 'https://wiki.example', { password: PASSWORD })],
  }));
  delete home.env.BW_SESSION;
  home.configure('recordings.max_age = "100years"');
  [chromium, proxy] = await Promise.all([startChromium(), home.serve()]);
  browser = await connectPlaywright(chromium.endpoint);
  [page, calls] = [await openConsole(browser, home), await Calls.enter(home)];
});
afterEach(() => assert.deepEqual(page.faults, []));
after(() => Promise.all([site.stop(), chromium.stop(), proxy.stop()]));

const role = (role, name, within = page) => within.getByRole(role, { name });
const press = (name, within = page) => within.getByRole('button', { name, exact: true }).click();
const shows = (text, within = page) => within.getByText(text).first().waitFor();
const dialog = () => page.locator('dialog').last();
const box = (name) => dialog().getByLabel(name).and(page.locator(':not([type=checkbox])')).first();
const itemRow = (name) => page.locator('.row', { has: page.getByText(name, { exact: true }) });
const search = (text) => page.locator('.bar [type=search]').fill(text);
const becomes = (locator, texts) =>
  until(async () => `${await locator.allTextContents()}` === `${texts}`, `${texts}`);

async function open(view) {
  await page.locator('#views a', { hasText: view }).click();
  await page.locator('h1', { hasText: view }).waitFor();
}

async function cancel() {
  await press('Cancel', dialog());
  await page.locator('dialog').waitFor({ state: 'detached' });
}

function audit(...rows) {
  const usual = { version: 1, time: new Date().toISOString(), client: 'client 9' };
  const lines = rows.map((row) => `${JSON.stringify({ ...usual, outcome: 'filled', ...row })}\n`);
  fs.appendFileSync(home.path('audit.jsonl'), lines.join(''), { mode: 0o600 });
}

const handleOf = (name) => storedItems(home).find((item) => item.name === name).handle;

/** Does `what`, and waits until the page has handled its next answer to a call. */
async function answered(name, what) {
  await page.evaluate(() => {
    const { json } = Response.prototype;
    window.handled = [];
    Response.prototype.json = async function () {
      const body = await json.call(this);
      setTimeout(() => window.handled.push(this.url));
      return body;
    };
  });
  what();
  await until(async () => (await page.evaluate('handled')).some((url) => url.endsWith(name)));
}

describe('while an agent works', () => {
  test('an item keeps its element, the focus and a click that has begun', async () => {
    await open('Items');
    // The managers' cards are above the list, and grow when their programs answer.
    await Promise.all([shows('Unlocked · 2 items'), shows(/^Locked$/)]);
    await search('shop');
    await shows('Not used yet', itemRow('shop'));
    const element = await itemRow('shop').elementHandle();
    await element.focus();
    audit({ item: 'shop', handle: handleOf('shop'), field: 'password', origin: 'https://a.test' });
    await shows(/Today|Yesterday/, itemRow('shop'));
    assert.ok(await element.evaluate((it) => it === document.activeElement));

    await element.hover();
    await page.mouse.down();
    await answered('activity/uses', () => audit({ origin: 'https://a.test' }));
    await page.mouse.up();
    await shows('a.test', dialog());
    await cancel();
  });

  test('the activity holds still under a press, and keeps a selection', async () => {
    await open('Activity');
    const miss = { item: 'shop', handle: handleOf('shop'), outcome: 'origin_mismatch' };
    audit({ ...miss, field: 'password', origin: 'https://www.shop.example' });
    await page.locator('.offer button').hover();
    await page.mouse.down();
    await answered('activity/list', () => audit({ origin: 'https://b.test' }));
    await page.mouse.up();
    await shows('Add an origin to “shop”?');
    await cancel();
    await shows('b.test');

    await page.getByText('b.test').selectText();
    audit({ origin: 'https://c.test' });
    await shows('c.test');
    assert.equal(await page.evaluate('getSelection().toString()'), 'b.test');
  });
});

describe('a search', () => {
  test('of the activity finds what its rows show, a URL and a Unicode host', async () => {
    audit(
      { item: 'visa', field: 'number', origin: 'https://pay.example', outcome: 'declined' },
      { item: 'books', field: 'otp', origin: BOOKS },
    );
    const [visa, books, shop] = [
      'Refused visa.number on pay.example',
      'Filled books.otp on xn--bcher-kva.example',
      'Refused shop.password on www.shop.example',
    ];
    await open('Activity');
    for (const [query, ...titles] of [
      ['visa.number', visa],
      ['refused', visa, shop],
      ['BÜCH', books],
      ['you declined', visa],
      ['https://bücher.example/konto?next=/', books],
      ['{{vault:visa.number}}', visa],
      ['www.shop.example/login', shop],
      [`${visa} You declined (declined) · client 9`, visa],
      ['visa filled'],
    ]) {
      await search(query);
      await becomes(page.locator('.row .title'), titles);
    }
    await search('');
  });

  test('of the items does too, and puts an exact name first', async () => {
    await open('Items');
    const names = page.locator('.row strong');
    for (const [query, ...found] of [
      ['visa.number', 'visa'],
      ['büch', 'books'],
      ['{{vault:shop.password}}', 'shop'],
      ['2fa', 'books'],
      ['https://www.shop.example/login?a=b', 'shop'],
      ['card always asks', 'visa'],
      ['1password', 'op:keyed', 'op:keyless'],
      ['visa.password'],
    ]) {
      await search(query);
      await becomes(names, found);
    }
    await search('Mail');
    await shows('121 items');
    assert.equal(await names.first().textContent(), 'mail');
  });

  test("of an agent's items is the same", async () => {
    await open('Agents');
    await press('Add an agent');
    const first = dialog().locator('.picker input').first();
    for (const [query, name] of [
      ['mail', 'mail'],
      ['https://bücher.example/', 'books'],
    ]) {
      await role('searchbox', 'Search', dialog()).fill(query);
      await until(async () => (await first.getAttribute('aria-label')) === name, name);
    }
    await cancel();
  });
});

describe('a manager', () => {
  const cardOf = (name) => page.locator('.managers li', { hasText: name });
  before(() => open('Items').then(() => search('op:')));

  test('marks a 1Password login 2FA only once it is known to have a key', async () => {
    const marked = page.locator('.row', { hasText: '2FA' }).locator('strong');
    await becomes(page.locator('.row strong'), ['op:keyed', 'op:keyless']);
    assert.equal(await marked.count(), 0);
    const agent = await Cdp.connect(proxy.endpoint);
    for (const name of ['keyless', 'keyed']) {
      await (await agent.newTab(site.origin)).enter('#password', `{{vault:op:${name}.password}}`);
    }
    await becomes(marked, ['op:keyed']);
    await agent.close();
  });

  test('is listed by each Refresh, and a failure is told', async () => {
    for (const name of ['third', 'fourth']) {
      op.set({ items: [...op.state.items, opLogin(name, site.origin, { password: PASSWORD })] });
      await press('Refresh', cardOf('1Password'));
      await shows(`1Password has ${op.state.items.length} items.`);
      await itemRow(`op:${name}`).waitFor();
    }
    op.set({ complains: 'Too many requests' });
    await press('Refresh', cardOf('1Password'));
    await shows('1Password has reached its limit of requests');
    op.set({ complains: null });
    // This ends the pause that follows a rate limit.
    fs.rmSync(home.path('op-requests.json'));
  });

  test('follows a switch on the command line', async () => {
    home.must(['vault', 'sources', '--disable', 'op']);
    await shows('Off', cardOf('1Password'));
    home.must(['vault', 'sources', '--enable', 'op']);
    await shows('Unlocked · 4 items', cardOf('1Password'));
  });

  test("that is off still counts among an agent's items", async () => {
    await calls.call('agents/add', { name: 'bob', changes: { add_items: ['op:keyed0id'] } });
    await calls.call('managers/switch', { source: 'op', enabled: false });
    await open('Agents');
    await shows('1 item that no manager lists now', itemRow('bob'));
    await calls.call('agents/remove', { name: 'bob' });
    await open('Items');
    await shows(/^Off$/, cardOf('1Password'));
  });

  for (const step of ['unlock', 'list']) {
    test(`stays locked if its unlock is cancelled during \`bw ${step}\``, async () => {
      await press('Unlock', cardOf('Bitwarden'));
      await box('Master password').fill(MASTER_PASSWORD);
      const earlier = bw.calls.length;
      bw.set({ hangs: step });
      await press('Unlock', dialog());
      const run = await until(() => bw.calls.slice(earlier).find(({ args }) => args[0] === step));
      await cancel();
      await until(() => !run.processes.some(isRunning));
      bw.set({ hangs: false });
      await assert.rejects(calls.call('managers/refresh', { source: 'bw' }), /is locked/);
      await shows(/^Locked$/, cardOf('Bitwarden'));
    });
  }
});

describe('a save that fails', () => {
  const fault = () => dialog().getByRole('alert');
  const isAtFault = (name) =>
    box(name).evaluate((it) => it === document.activeElement && it.ariaInvalid === 'true');

  test("names the box by its title, goes to it, and keeps the item's form", async () => {
    await open('Items');
    await press('Add an item');
    await box('Name').fill('fresh');
    await box(/^Password\b/).fill(PASSWORD);
    for (const [name, wrong, right, message] of [
      ['Sites', '', 'a.test', 'Sites is empty'],
      ['Sites', 'a.test\n\n*.b.test', 'a.test', 'Sites, line 3: wildcards'],
      [/^Password\b/, 'x'.repeat(1025), PASSWORD, /^Password is over \d+ bytes/],
      ['Authenticator key', '1!', '', 'Authenticator key is not base32'],
      ['Name', 'shop', 'fresh', 'An item named "shop" is already there'],
    ]) {
      await box(name).fill(wrong);
      await press('Add', dialog());
      await shows(message, fault());
      assert.ok(await isAtFault(name), String(message));
      assert.equal(await box(name).inputValue(), wrong);
      await box(name).fill(right);
    }
    await cancel();
  });

  test("does so in an agent's form, which also outlasts a lost connection", async () => {
    await page.addInitScript(() => {
      const { fetch } = window;
      window.fetch = (url, options) => {
        if (url !== 'api/live') return fetch(url, options);
        if (window.isCut) return Promise.reject(new TypeError('cut'));
        window.live = new AbortController();
        return fetch(url, { ...options, signal: window.live.signal });
      };
    });
    await page.reload();
    await open('Agents');
    await press('Add an agent');
    await box('Name').fill('ann');
    await box('Sites').fill('\n*.com');
    await press('Add', dialog());
    await shows('Sites, line 2: ', fault());
    assert.ok(await isAtFault('Sites'));
    await box('Sites').fill('shop.example');

    await page.evaluate('isCut = true, live.abort()');
    await shows('Your form comes back');
    await page.evaluate('isCut = false');
    await press('Try again');
    await press('Add', dialog());
    await press('Close', dialog());
    const [{ name, sites }] = JSON.parse(home.must(['agent', 'list', '--json'])).agents;
    assert.deepEqual([name, sites], ['ann', ['shop.example']]);
  });
});

describe('a recording', () => {
  const FIXTURE = '../fixtures/recordings-v1/1798269386447-71F1AE4C7072FB19D1D9FBE4E4FA1D1E';
  const read = (ending) => fs.readFileSync(new URL(`${FIXTURE}.${ending}`, import.meta.url));
  const start = Date.parse('2020-01-01T00:00:00Z');
  const at = (second) => new Date(start + second * 1000).toISOString();

  /** Writes one with no end, as a killed proxy leaves it. It has a frame a second, and two fills. */
  function record(tab, from, count) {
    const id = `${start + from * 1000}-${tab}`;
    const frame = JSON.parse(read('jsonl').toString().split('\n')[1]);
    const seconds = Array.from({ length: count }, (_, index) => from + index);
    const frames = seconds.map((second) => ({ ...frame, time: at(second) }));
    const lines = [{ version: 1, tab, started: at(from) }, ...frames].map((it) =>
      JSON.stringify(it),
    );
    fs.mkdirSync(home.path('recordings'), { recursive: true, mode: 0o700 });
    fs.writeFileSync(home.path(`recordings/${id}.jsonl`), `${lines.join('\n')}\n{"time":"20`);
    fs.writeFileSync(home.path(`recordings/${id}.mjpeg`), read('mjpeg'));
    const fills = (second) =>
      ['a', 'b'].map((field) => ({ tab, time: at(second), item: `at${second}`, field }));
    audit(...seconds.flatMap(fills));
    return id;
  }

  test("keeps to its own rows when the tab's next one is deleted", async () => {
    const [first, second] = [record('ONE', 0, 2), record('ONE', 10, 1)];
    const earlier = await calls.call('recordings/show', { id: first });
    assert.deepEqual([earlier.frames.length, earlier.rows.length], [2, 4]);
    await calls.call('recordings/remove', { id: second });
    assert.deepEqual(await calls.call('recordings/show', { id: first }), earlier);
  });

  test('that has ended is read from its fixture, without the rows that came later', async () => {
    const fixture = new URL('../fixtures/recordings-v1-ended', import.meta.url);
    fs.cpSync(fixture, home.path('recordings'), { recursive: true });
    const listed = await calls.call('recordings/list');
    const { id, tab, started, last } = listed.find((it) => it.last.title === 'Ended');
    audit({ tab, time: started, item: 'own' }, { tab, time: last.until, item: 'later' });
    const { rows } = await calls.call('recordings/show', { id });
    assert.deepEqual(
      rows.map(({ item }) => item),
      ['own'],
    );
  });

  test('is followed by its list of rows, and marks the row that was clicked', async () => {
    const id = record('TWO', 100, 30);
    await page.evaluate(`location.hash = '#/recordings/${id}'`);
    const current = page.locator('.player .row[aria-current]');
    const isInSight = () =>
      current.evaluate((row) => {
        const [inner, outer] = [row, row.closest('ul')].map((it) => it.getBoundingClientRect());
        return inner.top >= outer.top - 1 && inner.bottom <= outer.bottom + 1 && scrollY === 0;
      });
    for (const [key, text] of [
      ['End', 'at129.b'],
      ['Home', 'at100.b'],
    ]) {
      await role('slider', 'Frame').press(key);
      await shows(text, current);
      assert.ok(await isInSight(), key);
    }
    await page.getByText('at101.a').click();
    await shows('at101.a', current);
  });
});

describe('the page says so, and recovers,', () => {
  test('when the vault is damaged', async () => {
    const whole = fs.readFileSync(home.path('vault.enc'));
    await open('Items');
    await itemRow('a-mail-0').waitFor();
    fs.writeFileSync(home.path('vault.enc'), 'damaged');
    for (const view of ['Agents', 'Items']) {
      await open(view);
      await shows(/vault\.enc .*damaged/, page.locator('.failed'));
      assert.equal(await page.locator('.row').count(), 0);
    }
    fs.writeFileSync(home.path('vault.enc'), whole);
    await itemRow('a-mail-0').waitFor();
  });

  test("when the audit log is damaged or can't be read", async () => {
    const log = home.path('audit.jsonl');
    fs.rmSync(log);
    fs.mkdirSync(log);
    await shows('The items’ uses are unknown');
    await page.getByText('Not used yet').first().waitFor({ state: 'detached' });
    await open('Activity');
    await shows("The audit log, audit.jsonl, can't be read", page.locator('.failed'));
    fs.rmdirSync(log);
    fs.writeFileSync(log, 'one\n{"two":\n', { mode: 0o600 });
    await shows('The audit log has 2 damaged lines');
    assert.equal(await page.locator('.empty').count(), 0);
    audit({ origin: 'https://after.test' });
    await shows('after.test');
  });

  test('when the proxy is suspended', async (t) => {
    const live = await calls.open('/api/live');
    let streamed = '';
    live.on('data', (text) => (streamed += text));
    await until(() => streamed.includes('\n '), 'a sign of life from an idle proxy');
    live.destroy();

    t.after(() => proxy.process.kill('SIGCONT'));
    proxy.process.kill('SIGSTOP');
    await shows('Not answering', page.locator('#status'));
    await shows('It may be suspended');
    proxy.process.kill('SIGCONT');
    await shows('Attending', page.locator('#status'));
    await page.getByText('It may be suspended').waitFor({ state: 'hidden' });
  });
});

test('a read-only proxy shows its items and agents, and offers no change', async (t) => {
  await page.close();
  Object.assign(home.env, { FILLGATE_READ_ONLY: 'true', FILLGATE_RUNTIME_DIR: scratch() });
  const replica = await home.serve();
  t.after(() => replica.stop());
  page = await openConsole(browser, home);
  for (const [view, name] of [
    ['Agents', 'ann'],
    ['Items', 'a-mail-0'],
  ]) {
    await open(view);
    await itemRow(name).click();
    await shows('state folder is read-only', dialog());
    assert.deepEqual(await dialog().getByRole('button').allTextContents(), ['Close']);
    const editable = ':is(:read-write, select:enabled, [type=checkbox]:enabled):not([type=search])';
    assert.equal(await dialog().locator(editable).count(), 0);
    await press('Close');
    await page.locator('dialog').waitFor({ state: 'detached' });
    assert.equal(await role('button', /^Add an/).count(), 0);
  }
  assert.ok(await role('switch', 'Use Bitwarden').isDisabled());
  assert.equal(await page.getByText('Not used yet').count(), 0);
});
