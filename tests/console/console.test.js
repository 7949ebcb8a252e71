// The console, as a person uses it in a browser of their own.
import assert from 'node:assert/strict';
import { appendFileSync } from 'node:fs';
import { after, afterEach, before, describe, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { connectPlaywright } from '../support/clients.js';
import { Calls, linkFor, openConsole, typeKeys } from '../support/console.js';
import { storedItems } from '../support/fernet.js';
import { MASTER_PASSWORD, bwItem, bwLogin, homeWithManagers } from '../support/managers.js';
import {
  CARD_NUMBER,
  PASSWORD,
  PLACEHOLDER,
  assertNoLeak,
  card,
  login,
  refusal,
} from '../support/secrets.js';
import { SIGN_IN_FORM, Site } from '../support/site.js';
import { until } from '../support/wait.js';

const NUMBER = '{{vault:visa.number}}';
const DEBIT = '{{vault:bw:debit.number}}';
const SEED = 'JBSWY3DPEHPK3PXP';
const FORM = `<form method=post action=/session><input id=number name=number autocomplete=cc-number>
  <input id=code name=code autocomplete=one-time-code></form>`;

let site, chromium, home, proxy, page, agent, tab;
/** All that the console's page was sent. */
const answers = [];
let streamed = '';

/** That request never finishes, so its body is copied in the page as it comes. */
function tapLiveStream() {
  const { fetch } = window;
  window.fetch = async (url, options) => {
    const response = await fetch(url, options);
    if (url !== 'api/live') return response;
    const decoder = new TextDecoder();
    const transform = async (bytes, stream) => {
      await window.overhear(decoder.decode(bytes, { stream: true }));
      stream.enqueue(bytes);
    };
    return new Response(response.body.pipeThrough(new TransformStream({ transform })), response);
  };
}

before(async () => {
  site = await Site.start();
  site.route('/form', FORM);
  ({ home } = homeWithManagers({
    local: [login(site.origin), card(site.origin)],
    bw: [
      bwLogin('Wiki', site.originOf('wiki'), { username: 'ann', password: PASSWORD }),
      bwItem(3, 'Debit', { card: { number: CARD_NUMBER } }),
    ],
  }));
  delete home.env.BW_SESSION;
  home.configure('[cards]\nallow_headless_browser = true');
  [chromium, proxy] = await Promise.all([startChromium(), home.serve()]);
  const browser = await connectPlaywright(chromium.endpoint);
  page = await openConsole(browser, home, { permissions: ['notifications'] });
  page.on('requestfinished', (request) => {
    answers.push(request.response().then((response) => response.text().catch(() => '')));
  });
  await page.exposeFunction('overhear', (text) => void (streamed += text));
  await page.addInitScript(tapLiveStream);
  await page.reload();
  await shows('Attending');
  agent = await Cdp.connect(proxy.endpoint);
  tab = await agent.newTab();
});
afterEach(() => assert.deepEqual(page.faults, []));
after(() => Promise.all([site.stop(), chromium.stop(), proxy.stop()]));

const role = (role, name, within = page) => within.getByRole(role, { name });
const click = (name, within) => role('button', name, within).click();
const shows = (text, within = page) => within.getByText(text).first().waitFor();
const prompt = () => page.locator('.prompt');
const dialog = () => page.locator('dialog').last();
const box = (name) => dialog().getByLabel(name).and(page.locator(':not([type=checkbox])')).first();
const itemNamed = (name) => home.items().find((item) => item.name === name);

async function submit(action) {
  await click(new RegExp(`^${action}$`), dialog());
  await page.locator('dialog').first().waitFor({ state: 'detached' });
}

async function submitted() {
  await tab.evaluate('document.forms[0].submit()');
  return site.takeForm();
}

describe('a prompt', () => {
  test('for a card shows the site and a countdown, notifies, and fills on a yes', async () => {
    await page.evaluate(() => {
      const Real = Notification;
      window.notified = [];
      document.hasFocus = () => false;
      window.Notification = new Proxy(Real, {
        construct: (_, [title, options]) => {
          window.notified.push([title, options.body]);
          return new Real(title, options);
        },
      });
    });
    await tab.goto(`${site.origin}/form`);
    const filling = tab.enter('#number', NUMBER);
    await shows('Pay with the card “visa”?');
    assert.equal(await prompt().locator('.origin').textContent(), site.origin);
    assert.equal(await prompt().locator('.origin strong').textContent(), 'shop.localhost');
    assert.equal(await role('button', /session/).count(), 0);
    assert.match(await page.title(), /^\(1\)/);
    assert.deepEqual(await page.evaluate('notified'), [
      ['Pay with the card “visa”?', `client 1, on ${site.origin}`],
    ]);
    const first = await page.getByRole('timer').textContent();
    await until(async () => (await page.getByRole('timer').textContent()) < first);

    await page.keyboard.press('y');
    await page.reload();
    await click('Allow the card');
    await filling;
    assert.equal((await submitted()).number, CARD_NUMBER);
    await until(async () => (await page.title()) === 'fillgate');
  });

  test('is dead when it appears, and a no by keyboard writes nothing', async () => {
    await tab.goto(`${site.origin}/form`);
    await page.evaluate(() => {
      const clickAtOnce = () => document.querySelector('.prompt .primary')?.click();
      window.hasty = new MutationObserver(clickAtOnce);
      window.hasty.observe(document.querySelector('#prompts'), { childList: true });
    });
    const refused = assert.rejects(tab.enter('#number', NUMBER), refusal('declined'));
    await prompt().locator('.primary:enabled').waitFor();
    await page.evaluate('hasty.disconnect()');
    await page.keyboard.press('F2');
    await typeKeys(page, '\t\n');
    await refused;
    assert.equal(await tab.valueOf('#number'), '');
  });

  test('takes a one-time code', async () => {
    await tab.goto(`${site.origin}/form`);
    const filling = tab.enter('#code', '{{vault:shop.otp}}');
    await role('textbox', 'Code', prompt()).fill('493 817');
    await click('Enter the code');
    await filling;
    assert.equal((await submitted()).code, '493817');
  });

  test('unlocks a manager, after a slip', async () => {
    await tab.goto(site.originOf('wiki'));
    const filling = tab.enter('#password', '{{vault:bw:wiki.password}}');
    await prompt().getByLabel('Master password').fill('a slip');
    await click('Unlock', prompt());
    await shows('It did not take that password');
    await prompt().getByLabel('Master password').fill(MASTER_PASSWORD);
    await click('Unlock', prompt());
    await filling;
    assert.equal((await submitted()).password, PASSWORD);
  });

  test("ties a manager's card to a site, and then asks to pay", async () => {
    await tab.goto(`${site.origin}/form`);
    const filling = tab.enter('#number', DEBIT);
    await shows('Tie “bw:debit” to this site?');
    assert.equal(await prompt().locator('.origin').textContent(), site.origin);
    await click('Add the site');
    await shows('Pay with the card “bw:debit”?');
    assert.equal(await tab.valueOf('#number'), '');
    await click('Allow the card');
    await filling;
    assert.equal((await submitted()).number, CARD_NUMBER);

    await tab.goto(site.page(FORM, 'evil'));
    await assert.rejects(tab.enter('#number', DEBIT), refusal('origin_mismatch'));
  });

  test('saves a login', async () => {
    await tab.goto(site.originOf('fresh'));
    const saving = tab.send('Vault.saveLogin');
    await prompt().getByLabel('Username').fill('newt');
    await prompt().getByLabel('Password').fill('N3wErPw8Vq!x');
    await click('Save and fill');
    await saving;
    assert.deepEqual(await submitted(), { user: 'newt', password: 'N3wErPw8Vq!x', comment: '' });
    assert.deepEqual(itemNamed('fresh.localhost').origins, [site.originOf('fresh')]);
  });
});

describe('the activity', () => {
  test('lists the clients, and whether each is attended', async () => {
    const options = { headers: { 'user-agent': 'Cron' } };
    const other = await Cdp.connect(`${proxy.endpoint}?unattended`, options);
    const clients = role('list', 'Clients').getByRole('listitem');
    await shows('client 2 (Cron)');
    assert.deepEqual(await clients.allTextContents(), [
      'client 1AttendedHeadless browser · cards ask you',
      'client 2 (Cron)UnattendedHeadless browser · cards are refused',
    ]);
    await other.close();
    await clients.nth(1).waitFor({ state: 'detached' });
  });

  test('offers the origin of a near miss, and never of another site', async () => {
    const www = site.originOf('www.shop');
    for (const origin of [site.originOf('evil'), www]) {
      await tab.goto(origin);
      await assert.rejects(tab.enter('#password', PLACEHOLDER), refusal('origin_mismatch'));
    }
    await shows(`Refused shop.password on ${www}`);
    assert.deepEqual(await page.locator('.offer button').allTextContents(), [`Add ${www}…`]);
    await click(`Add ${www}`);
    await submit('Add the origin');
    await tab.enter('#password', PLACEHOLDER);
    assert.equal((await submitted()).password, PASSWORD);
    await shows(`Filled shop.password on ${www}`);
    assert.equal(await page.locator('.offer').count(), 0);
  });

  test("offers a near miss's frame as a frame origin", async () => {
    await tab.goto(site.page(`<iframe src=${site.page(SIGN_IN_FORM, 'id.shop')}></iframe>`));
    await assert.rejects(tab.send('Vault.fill', { item: 'shop' }), refusal('origin_mismatch'));
    await click(`Add ${site.originOf('id.shop')}`);
    await submit('Add the origin');
    const { origins, frame_origins } = itemNamed('shop');
    assert.deepEqual([origins.length, frame_origins], [2, [site.originOf('id.shop')]]);
  });

  test('can be filtered and searched', async () => {
    const titles = () => page.locator('.row .title').allTextContents();
    await role('radio', 'Refusals').click();
    await role('searchbox').fill('VISA');
    await until(async () => (await titles()).length === 1);
    assert.deepEqual(await titles(), [`Refused visa.number on ${site.origin}`]);
    await role('searchbox').fill('');
    await role('radio', 'All').click();
  });

  test('shows a sealed value that was sent among the fills, and counts it once', async () => {
    const titles = () => page.locator('.row .title').allTextContents();
    const last = home.audit().findLast(({ outcome }) => outcome === 'filled');
    const row = {
      ...last,
      item: 'gone',
      handle: 'vault_0',
      field: 'password',
      origin: 'https://sent.test',
    };
    for (const outcome of ['filled', 'sent']) {
      appendFileSync(home.path('audit.jsonl'), `${JSON.stringify({ ...row, outcome })}\n`);
    }
    await role('searchbox').fill('sent.test');
    await role('radio', 'Refusals').click();
    await shows('Nothing matches');
    await role('radio', 'Fills').click();
    await until(async () => (await titles()).length === 2);
    assert.deepEqual(await titles(), [
      'Sent gone.password to sent.test',
      'Filled gone.password on sent.test',
    ]);
    const uses = await (await Calls.enter(home)).call('activity/uses');
    assert.equal(uses.vault_0[row.origin].fills, 1);
    await role('searchbox').fill('');
    await role('radio', 'All').click();
  });

  test("shows an agent's words as text", async () => {
    await tab.goto(site.origin);
    await assert.rejects(tab.enter('#password', '{{vault:<img src=x>\u202eab.password}}'));
    await shows('<img src=x>\\u{202e}ab.password');
    assert.equal(await page.locator('main img').count(), 0);
  });
});

describe('the items', () => {
  const row = (name) => role('list', 'Items').locator('.row', { hasText: name });
  before(() => page.keyboard.press('2'));

  test('one is added; a mistake is named, and loses nothing', async () => {
    await row('shop').first().waitFor();
    await page.keyboard.press('a');
    await box('Name').fill('mail');
    await box('Label').fill('<b>Post</b>');
    await box('Sites').fill('*.mail.localhost');
    await box('Username').fill('ann');
    await box(/^Password\b/).fill(PASSWORD);
    await box('Authenticator key').fill(SEED);
    await click(/^Add$/, dialog());
    await shows('Sites, line 1: wildcards are not allowed', dialog());
    await box('Sites').fill(site.originOf('mail'));
    await submit('Add');
    await shows('2FA', row('<b>Post</b>'));
    await tab.goto(site.originOf('mail'));
    await tab.send('Vault.fill', { item: 'mail' });
    assert.deepEqual(await submitted(), { user: 'ann', password: PASSWORD, comment: '' });
  });

  test('an edit shows the uses and no secret, and keeps what it does not change', async () => {
    await shows('Today', row('mail'));
    // The page may have looked between the two fields, and a dialog keeps what it opened with.
    await until(async () => {
      await row('mail').click();
      const uses = await dialog().getByRole('row').textContent();
      return /mail\.localhost:\d+2 fillsToday/.test(uses) || submit('Cancel');
    });
    assert.equal(await box(/^Password\b/).inputValue(), '');
    home.must(['vault', 'edit', 'mail', '--add-origin', 'meanwhile.test']);
    await box('Ask me').selectOption('session');
    await role('checkbox', 'Remove: Authenticator key').check();
    await submit('Save');
    const { ask, fields, origins } = itemNamed('mail');
    assert.deepEqual([ask, fields, origins.length], ['session', ['username', 'password'], 2]);
    const stored = storedItems(home).find(({ name }) => name === 'mail');
    assert.equal(stored.sealed, null, 'neither form chose for the person');

    await tab.goto(site.originOf('mail'));
    const filling = tab.send('Vault.fill', { item: 'mail' });
    await click('Allow for this session');
    await filling;
    assert.equal((await submitted()).password, PASSWORD);
  });

  test('an edit of the origins keeps what was added and removed meanwhile', async () => {
    const urls = (names) => names.split(' ').map((name) => `https://${name}.test`);
    const edit = (changes) =>
      home.must(['vault', 'edit', 'lists', '--stdin'], { input: JSON.stringify(changes) });
    const both = (names) => ({ origins: urls(names), frame_origins: urls(names) });
    home.add(login('', { name: 'lists', ...both('kept revoked dropped') }));
    await row('lists').click();
    edit(both('kept dropped meanwhile'));
    await box('Sites').fill('kept.test\nREVOKED.test\n*.new.test');
    await box('Frame origins').fill(urls('kept revoked new').join('\n'));
    await click('Save', dialog());
    await shows('Sites, line 3: wildcards', dialog());
    await box('Sites').fill('kept.test\nREVOKED.test\nnew.test');
    await submit('Save');
    const { origins, frame_origins } = itemNamed('lists');
    assert.deepEqual({ origins, frame_origins }, both('kept new meanwhile'));
  });

  test('what is direct is marked, and a removal keeps what was allowed meanwhile', async () => {
    const sealed_members = ['/json <img src=x> of login', '/in key'];
    home.add(login('rpc.test', { name: 'rpc', sealed: true, direct: ['otp'], sealed_members }));
    const badges = () => row('rpc').locator('.badge').allTextContents();
    const marked = (...texts) => until(async () => `${await badges()}` === `${texts}`);
    const choices = () =>
      ['sealed', 'direct', 'sealed_members'].map((key) => itemNamed('rpc')[key]);
    await marked('Direct one-time code');
    await row('rpc').click();
    await shows('to /json as <img src=x> of login', dialog());
    home.must(['vault', 'edit', 'rpc', '--direct', 'password', '--add-member', '/new key']);
    await role('checkbox', 'Remove: one-time code').check();
    await role('checkbox', 'Remove: to /json').check();
    await submit('Save');
    assert.deepEqual(choices(), [true, ['password'], ['/in key', '/new key']]);
    await marked('Direct password');

    await row('rpc').click();
    await role('switch', 'Sealed').uncheck();
    await submit('Save');
    await marked('Direct');
    await row('rpc').click();
    await role('switch', 'Sealed').check();
    await submit('Save');
    assert.deepEqual(choices(), [true, undefined, ['/in key', '/new key']]);
    await marked();
  });

  test('a question is answered from a dialog, which keeps what was typed', async () => {
    await click('Add an item');
    await box('Name').fill('halfway');
    await box('Sites').fill('halfway.test');
    await box(/^Password\b/).fill(PASSWORD);
    assert.equal(await role('button', 'A question waits').count(), 0);
    await tab.goto(`${site.origin}/form`);
    const filling = tab.enter('#number', NUMBER);
    await role('button', 'A question waits').waitFor();
    assert.ok(await box(/^Password\b/).evaluate((it) => it === document.activeElement));
    await click('A question waits');
    await click('Allow the card', dialog());
    await filling;
    assert.equal((await submitted()).number, CARD_NUMBER);
    await shows('No question is waiting', dialog());
    await click('Back');
    await page.locator('main #prompts').waitFor({ state: 'attached' });

    await tab.goto(`${site.origin}/form`);
    const refused = assert.rejects(tab.enter('#number', NUMBER), refusal('declined'));
    await role('button', 'A question waits').waitFor();
    await box(/^Password\b/).press('F2');
    await dialog().locator('.prompt .primary:enabled').waitFor();
    await typeKeys(page, '\t\n');
    await refused;
    await page.keyboard.press('Escape');
    await page.locator('main #prompts').waitFor({ state: 'attached' });
    assert.equal(await box(/^Password\b/).inputValue(), PASSWORD);
    await submit('Add');
    assert.deepEqual(itemNamed('halfway').origins, ['https://halfway.test']);
  });

  test('they are searched, and one is deleted', async () => {
    await page.keyboard.press('/');
    await page.keyboard.type('post ann');
    assert.equal(await row('').count(), 1);
    await page.keyboard.press('ArrowDown');
    await page.keyboard.press('Enter');
    await click('Delete…');
    await submit('Delete');
    await shows('No item matches');
    assert.equal(itemNamed('mail'), undefined);
    await role('searchbox').fill('');
  });

  test('a manager is switched off and on, unlocked, and its item given a rule', async () => {
    await role('switch', 'Use Bitwarden').uncheck();
    await row('bw:wiki').waitFor({ state: 'detached' });
    await tab.goto(site.originOf('wiki'));
    const fill = () => tab.send('Vault.fill', { item: 'bw:wiki' });
    await assert.rejects(fill(), /Bitwarden is not installed, is off/);

    await role('switch', 'Use Bitwarden').check();
    await click('Unlock');
    await box('Master password').fill(MASTER_PASSWORD);
    await submit('Unlock');
    await row('bw:wiki').click();
    await box('Ask me').selectOption('always');
    await submit('Save');
    await Promise.all([fill(), click('Allow once')]);
    assert.equal((await submitted()).password, PASSWORD);
  });

  test('no answer to the page, no frame to the agent and no log line held a secret', async () => {
    const seen = [...(await Promise.all(answers)), streamed, ...agent.frames, proxy.stderr];
    for (const kind of ['approve', 'code', 'unlock', 'save_login']) {
      assert.ok(streamed.includes(`"kind":"${kind}"`), kind);
    }
    assert.ok(seen.some((text) => text.includes('<b>Post</b>')));
    for (const secret of [PASSWORD, CARD_NUMBER, SEED, MASTER_PASSWORD]) assertNoLeak(seen, secret);
  });
});

test('a fresh link in a tab that is already in leaves it attending', async () => {
  const pass = () => page.evaluate('sessionStorage.pass');
  const first = await pass();
  await page.goto(linkFor(home));
  await until(async () => (await pass()) !== first);
  await tab.goto(`${site.origin}/form`);
  await Promise.all([tab.enter('#number', NUMBER), click('Allow the card')]);
  assert.equal((await submitted()).number, CARD_NUMBER);
});

test('at phone width, nothing sticks out', async () => {
  home.add(login(`${'long.'.repeat(20)}test`, { name: 'x'.repeat(64), label: 'y'.repeat(300) }));
  await page.setViewportSize({ width: 360, height: 700 });
  for (const [view, text] of [
    ['Items', 'yyy'],
    ['Activity', 'Filled'],
    ['Recordings', 'Recording is off'],
  ]) {
    await role('link', view).click();
    await shows(text);
    const excess = 'document.documentElement.scrollWidth - document.documentElement.clientWidth';
    assert.equal(await page.evaluate(excess), 0, view);
  }
});

test('a prompt out of sight is pointed to; once the page is closed, sessions are headless', async () => {
  await role('link', 'Activity').click();
  await page.locator('.row').last().scrollIntoViewIfNeeded();
  await tab.goto(`${site.origin}/form`);
  const refused = assert.rejects(tab.enter('#number', NUMBER), refusal('headless_card_refused'));
  await click('A question is waiting for you');
  await role('button', 'A question is waiting for you').waitFor({ state: 'hidden' });
  await page.goto(site.origin);
  await refused;
});

test('the page says so when the proxy stops', async () => {
  await page.goBack();
  await shows('Attending');
  await proxy.stop();
  await shows('The proxy has stopped');
});
