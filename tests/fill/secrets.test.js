// API keys, key files and PINs, from the box to the request, and on the pages that show them again.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { PNG } from 'pngjs';
import { Cdp } from '../support/cdp.js';
import { connectPlaywright } from '../support/clients.js';
import { Home } from '../support/fillgate.js';
import { API_KEY, KEY_PART, PIN, middleOf, newKeyFile, secret } from '../support/keys.js';
import { answering, attend } from '../support/person.js';
import { fill, lastRefusal, post, spell, submit } from '../support/sealed.js';
import { PASSWORD, assertLeak, assertNoLeak, login, refusal } from '../support/secrets.js';
import { Site } from '../support/site.js';

const [KEY_FILE, OTHER_FILE] = [newKeyFile(), newKeyFile()];
const [API, PEM, BANK_PIN] = ['api.value', 'pem.value', 'bank.pin'].map((it) => `{{vault:${it}}}`);
const DIRECT_KEY = 'ghp_Wm9Tz4pQ8rLx2Vb7Nc5Kd3Hf6Js1Ya0Ge';
const LONGEST = 'Lq8Zx3Nv7Bc2Md9Kf4Hs6Jw1Py5Tg0R\n'.repeat(512);

let site, home, proxy, client;
before(async () => {
  site = await Site.start();
  const extra = { pin: PIN, security_answer: 'Fluffy' };
  home = new Home([
    secret(site.origin),
    secret(site.origin, { name: 'pem', value: KEY_FILE }),
    secret(site.origin, { name: 'long', value: LONGEST }),
    secret(site.origin, { name: 'direct', value: DIRECT_KEY, sealed: false }),
    login(site.origin, { name: 'bank', extra }),
  ]);
  proxy = await home.serve();
  client = await Cdp.connect(proxy.endpoint);
});
after(() => Promise.all([site.stop(), proxy.stop()]));

/** A tab with a form that posts to a path of its own. `sent` gives what that path received. */
async function formWith(t, boxes, answer) {
  const path = `/save-${crypto.randomUUID()}`;
  if (answer) site.route(path, answer);
  const url = site.page(`<form method=post action=${path}>${boxes}<button>Save</button></form>`);
  const tab = await client.newTab(url);
  t.after(() => tab.close());
  const sent = async () => (await submit(tab), site.takeForm(path));
  return Object.assign(tab, { path, url, sent });
}

const wasAsked = (path) => site.requests.some((request) => request.path === path);

test('a key is sealed, passes a check of its prefix, and is audited', async (t) => {
  const tab = await formWith(t, '<input id=box name=api_key pattern="sk_live_[A-Za-z0-9]{32}">');
  assertNoLeak(await fill(tab, API, '#box'), KEY_PART);
  assert.equal(await tab.valueOf('#box'), API);
  assert.deepEqual(await tab.sent(), { api_key: API_KEY });
  const rows = home.audit().map(({ outcome, item, field }) => `${outcome} ${item}.${field}`);
  assert.deepEqual(rows.sort(), ['filled api.value', 'sent api.value']);
});

test("what can't be scrubbed is refused once a key has been sent", async (t) => {
  const { browserContextId } = await client.send('Target.createBrowserContext');
  t.after(() => client.send('Target.disposeBrowserContext', { browserContextId }));
  const tab = await client.newTab(site.page('<input id=box name=api_key>'), { browserContextId });
  await tab.enter('#box', API);
  await tab.send('HeapProfiler.takeHeapSnapshot');
  await post(tab, '/keys', '{ api_key: box.value }');
  assert.deepEqual(await site.takeForm('/keys'), { api_key: API_KEY });
  await assert.rejects(tab.send('HeapProfiler.takeHeapSnapshot'), refusal('unscrubbable'));
});

test('another origin gets nothing, and nor does an agent without the item', async (t) => {
  const page = '<input id=box name=api_key>';
  const elsewhere = await client.newTab(site.page(page, 'evil'));
  t.after(() => elsewhere.close());
  await assert.rejects(elsewhere.enter('#box', API), refusal('origin_mismatch'));
  const other = await Cdp.connect(home.agent(proxy, 'narrow', '--items', 'bank'));
  t.after(() => other.close());
  const tab = await other.newTab(site.page(page));
  await assert.rejects(tab.enter('#box', API), refusal('unknown_item'));
});

test('a key file goes out with the line breaks of a form, and comes back as its stand-in', async (t) => {
  const box = (text) => `<textarea id=box name=private_key>\n${text}</textarea>`;
  const tab = await formWith(t, box(''), ({ body }, response) => {
    const key = new URLSearchParams(body).get('private_key');
    response.end(`${box(key)}<script>window.state = ${JSON.stringify({ saved: key })}</script>`);
  });
  const standIn = await fill(tab, PEM, '#box');
  assert.match(standIn, /^-----BEGIN PRIVATE KEY-----\n[^]*\n-----END PRIVATE KEY-----\n$/);
  assertNoLeak(standIn, middleOf(KEY_FILE));
  assert.equal(await tab.valueOf('#box'), PEM);
  assert.deepEqual(await tab.sent(), { private_key: KEY_FILE.replaceAll('\n', '\r\n') });
  assert.equal((await tab.spell('#box')).trim(), standIn.trim());
  assert.equal(await spell(tab, 'state.saved'), standIn.replaceAll('\n', '\r\n'));
});

test('a stand-in that came back in a form is never saved in place of the key', async (t) => {
  const box = (value) => `<input id=box name=api_key value="${value}">`;
  const tab = await formWith(t, box(''), ({ body }, response) =>
    response.end(box(new URLSearchParams(body).get('api_key'))),
  );
  const first = await fill(tab, API, '#box');
  await tab.sent();
  // A second fill ends the first stand-in, as five minutes would.
  await fill(tab, API, '#box');
  const codes = JSON.stringify([...Buffer.from(first)]);
  const members = `{ api_key: String.fromCharCode(...${codes}) }`;
  assert.equal(await post(tab, '/stale', members), 'failed');
  assert.match(await lastRefusal(tab), /used up/);
  assert.ok(!wasAsked('/stale'));
});

test('16 KiB fit, and several lines are refused by a box for one', async (t) => {
  const tab = await formWith(
    t,
    '<textarea id=box name=secret></textarea><input id=one name=token>',
  );
  await assert.rejects(tab.enter('#one', PEM), /wrong_field: the value has several lines/);
  await tab.enter('#box', '{{vault:long.value}}');
  assert.deepEqual(await tab.sent(), { secret: LONGEST.replaceAll('\n', '\r\n'), token: '' });
});

test("Vault.fill finds a secret's box, and a login's extra fields", async (t) => {
  const keys = await formWith(t, '<input name=token_name><input name=f1 aria-label="API key">');
  await keys.send('Vault.fill', { item: 'api' });
  assert.deepEqual(await keys.sent(), { token_name: '', f1: API_KEY });

  const boxes = `<input name=user><input name=pin type=password><input name=password type=password>
    <input name=answer>`;
  const bank = await formWith(t, boxes);
  assert.equal((await bank.send('Vault.fill', { item: 'bank' })).filledFields, 4);
  assert.notEqual(await bank.spell('[name=pin]'), PIN);
  const expected = { user: 'octo', pin: PIN, password: PASSWORD, answer: 'Fluffy' };
  assert.deepEqual(await bank.sent(), expected);
});

test('a PIN fills a row of boxes, and a box with its confirmation', async (t) => {
  const digits = [1, 2, 3, 4].map((at) => `<input name=pin${at} maxlength=1 size=1>`).join('');
  const row = await formWith(t, digits);
  await row.enter('input', BANK_PIN);
  assert.equal(Object.values(await row.sent()).join(''), PIN);

  const twice = await formWith(t, '<input id=one name=pin><input id=two name=pin_confirm>');
  assert.equal(await fill(twice, BANK_PIN, '#one'), await fill(twice, '{{vault:pin}}', '#two'));
  assert.deepEqual(await twice.sent(), { pin: PIN, pin_confirm: PIN });
});

describe('a comment or a search', () => {
  test('gets nothing, and no command is offered for it', async (t) => {
    const tab = await formWith(
      t,
      `<textarea id=a name=comment></textarea><input id=b name=q><input id=c type=search name=token>
      <search><input id=d name=api_key></search><p role=search><input id=e name=pin></p>`,
    );
    for (const box of ['#a', '#b', '#c', '#d', '#e']) {
      for (const placeholder of [API, BANK_PIN]) {
        await assert.rejects(tab.enter(box, placeholder), /wrong_field: .* never a .*try again$/);
      }
      assert.equal(await tab.spell(box), '');
    }
  });

  test('gets nothing once a script has renamed it, even from a direct fill', async (t) => {
    for (const [boxes, disguise] of [
      ['<textarea name=comment></textarea>', "Object.assign(box, { name: 'api_key' })"],
      ['<p role=search><input name=token></p>', "box.parentNode.removeAttribute('role')"],
    ]) {
      const tab = await formWith(t, boxes);
      await tab.evaluate(`{ const box = document.forms[0][0]; box.id = 'box'; ${disguise}; 0 }`);
      for (const placeholder of [API, '{{vault:direct.value}}']) {
        await assert.rejects(tab.enter('#box', placeholder), /wrong_field: .*script has changed/);
      }
      assert.equal(await tab.spell('#box'), '');
    }
  });

  test('gets nothing as a member of a request', async (t) => {
    const tab = await formWith(t, '<input id=box name=api_key>');
    await tab.enter('#box', API);
    assert.equal(await post(tab, '/notes', '{ comment: box.value }'), 'failed');
    assert.match(await lastRefusal(tab), /wrong_field: .*as "comment"/);
    assert.ok(!wasAsked('/notes'));
  });
});

test('a person confirms a box once, and a member for that field alone', async (t) => {
  const tab = await formWith(t, '<input id=box name=f7>');
  await assert.rejects(tab.enter('#box', BANK_PIN), /--add-box 'pin f7'/);
  await tab.goto(tab.url);
  const person = await attend(home);
  t.after(() => person.leave());
  await answering(person, 'y', tab.enter('#box', BANK_PIN));
  await answering(person, 'y', post(tab, '/rpc', '{ arg: box.value }'));
  assert.deepEqual(await site.takeForm('/rpc'), { arg: PIN });
  assert.deepEqual(await tab.sent(), { f7: PIN });
  const { boxes, sealed_members } = home.items().find(({ name }) => name === 'bank');
  assert.deepEqual([boxes, sealed_members], [['pin f7'], ['pin /rpc arg']]);
});

describe('a later page', () => {
  let browser, page;
  before(async () => {
    browser = await connectPlaywright(proxy.endpoint);
    page = await browser.newPage({ viewport: { width: 640, height: 240 } });
    const boxes = `<input name=api_key><textarea name=private_key></textarea><input name=pin>
      <input name=answer><input name=token><button>Save</button>`;
    await page.goto(site.page(`<form method=post action=/all>${boxes}</form>`));
    for (const [name, placeholder] of Object.entries({
      api_key: API,
      private_key: PEM,
      pin: BANK_PIN,
      answer: '{{vault:bank.security_answer}}',
      token: '{{vault:direct.value}}',
    })) {
      await page.fill(`[name=${name}]`, placeholder);
    }
    await page.click('button');
    await page.waitForURL('**/all');
    assert.equal((await site.takeForm('/all')).token, DIRECT_KEY);
  });
  after(() => browser.close());

  const show = (html) => page.goto(site.page(html));
  const details = (pin) => `<p>Your PIN is ${pin}.</p><dl><dt>PIN<dd>${pin}</dl>
    <input placeholder=PIN value=${pin}>`;

  test('shows no key, whole or line by line, and other keys as they are', async () => {
    const lines = (text) => text.replace(/.+/g, '<div>$&</div>');
    const others = `sk_live_4eC3Zz8Lk2mQw7Rt5Yx ghp_Wm9aaBB11ccDD22 ${OTHER_FILE.trim()}`;
    const html = `<code>${API_KEY}</code>${lines(KEY_FILE)}<pre>${others}</pre>${DIRECT_KEY}`;
    await show(html);
    assert.equal(await page.textContent('code'), API);
    assert.equal(await page.textContent('pre'), others);
    const reads = [await page.content(), await page.locator('body').ariaSnapshot()];
    for (const part of [KEY_PART, middleOf(KEY_FILE), DIRECT_KEY.slice(4)]) {
      assertLeak(html, part);
      assertNoLeak(reads, part);
    }
  });

  test('shows no PIN or answer under its label, however it is read', async () => {
    await show(`${details(PIN)}<p>Security answer: <b>Fluffy</b>`);
    assert.equal(await page.textContent('p'), `Your PIN is ${BANK_PIN}.`);
    assert.equal(await page.textContent('dd'), BANK_PIN);
    assert.equal(await page.inputValue('input'), BANK_PIN);
    assert.equal(await page.textContent('b'), '{{vault:bank.security_answer}}');
    const body = page.locator('body');
    for (const read of [await page.content(), await body.innerText(), await body.ariaSnapshot()]) {
      assert.doesNotMatch(read, /4821|Fluffy/);
    }
  });

  test('treats a right guess at the PIN as it does a wrong one', async () => {
    for (const guess of [PIN, '7305']) {
      await show(`<p>Order ${guess}</p><b>${guess}</b>`);
      assert.equal(await page.textContent('p'), `Order ${guess}`);
      const labelled = await page.evaluate((text) => `PIN: ${text}`, guess);
      assert.equal(labelled, `PIN: ${BANK_PIN}`);
    }
    // A stand-in is never the PIN, but could be any other number.
    await show(`<b>${PIN}</b>`);
    assert.equal(await page.textContent('b'), PIN);
  });

  test('has neither a key nor a PIN in a screenshot', async () => {
    const picture = async (html) => {
      await show(`<style>* { font-family: monospace }</style>${html}`);
      return PNG.sync.read(await page.screenshot()).data;
    };
    const isSame = async (one, other) => (await picture(one)).equals(await picture(other));
    assert.ok(await isSame(details(PIN), details('7305')));
    assert.ok(!(await isSame(`Order ${PIN}`, 'Order 7305')));
    const dots = `<p style="-webkit-text-security: disc">${API_KEY.replace(/./g, 'x')}</p>`;
    assert.ok(await isSame(`<p>${API_KEY}</p>`, dots));
  });
});
