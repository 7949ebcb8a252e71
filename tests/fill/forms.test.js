// Checkouts, addresses and sign-in forms, by placeholder and by Vault.fill.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { connectPlaywright } from '../support/clients.js';
import { Home } from '../support/fillgate.js';
import { answering, attend } from '../support/person.js';
import { CARD_NUMBER, PASSWORD, assertNoLeak, card, login, refusal } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { tap } from '../support/tap.js';

let site, home, proxy, person, relay, browser, page, session;
before(async () => {
  site = await Site.start();
  const address = {
    kind: 'address',
    origins: [site.origin],
    line1: '1 Main St',
    city: 'Berlin',
    postal_code: '10115',
  };
  home = new Home([
    login(site.origin),
    card(site.origin, { frame_origins: [site.originOf('pay')] }),
    { ...address, name: 'home', state: 'Berlin', country: 'DE' },
    { ...address, name: 'office', state: 'CA', country: 'United States' },
  ]);
  home.configure('cards.allow_headless_browser = true');
  proxy = await home.serve();
  [person, relay] = await Promise.all([attend(home), tap(proxy.endpoint)]);
  browser = await connectPlaywright(relay.endpoint);
  page = await browser.newPage();
  session = await page.context().newCDPSession(page);
});
after(() => Promise.all([site, relay, proxy].map((part) => part.stop())));

const open = (html) => page.goto(site.page(html));
const fill = (item) => session.send('Vault.fill', { item });
const pay = () => answering(person, 'y', fill('visa'));
const select = (attributes, options) =>
  `<select ${attributes}><option value="">-</option>${options.map((text, at) => `<option value=v${at}>${text}`).join('')}</select>`;
const twelve = (text) => Array.from({ length: 12 }, (_, at) => text(at + 1));
const frame = (html, name = 'pay') => `<iframe src="${site.page(html, name)}"></iframe>`;

/** What the fields really hold, by way of the site's server. */
async function held() {
  const values = {};
  for (const each of page.frames()) {
    await each.evaluate(() => {
      const roots = [document, ...(window.roots ?? [])];
      const fields = roots.flatMap((root) => [...root.querySelectorAll('input, select')]);
      const pairs = fields
        .filter((f) => f.value)
        .map((f) => [f.id, f.selectedOptions?.[0].text ?? f.value]);
      return fetch('/held', { method: 'POST', body: new URLSearchParams(pairs) }).then(() => {});
    });
    Object.assign(values, await site.takeForm('/held'));
  }
  return values;
}

describe('a card', () => {
  const GROUPED = `<input id=number autocomplete=cc-number maxlength=19
    oninput="value = value.replace(/\\D/g, '').replace(/(\\d{4})(?=\\d)/g, '$1 ')">`;
  const SPACED = `<input id=expiry placeholder="MM / YY" oninput="value = value.replace(/\\D/g, '').replace(/^../, '$& / ')">`;
  const processor = () =>
    `<p id=price123>Total: $123.00, order 1234</p>${[GROUPED, SPACED, '<input id=cvc type=password name=cvv>'].map((html) => frame(html)).join('')}`;
  const inProcessor = { number: '4539 1488 0343 6467', expiry: '07 / 29', cvc: '123' };

  test('in three processor frames takes one yes, by Vault.fill', async () => {
    await open(processor());
    assert.deepEqual(await pay(), { filledFields: 3, origin: site.origin });
    assert.deepEqual(await held(), inProcessor);
  });

  test('in three processor frames takes one yes, by placeholders, and reads back as them', async () => {
    await open(processor());
    const before = await page.content();
    const field = (id) =>
      page.frameLocator('iframe').nth(['number', 'expiry', 'cvc'].indexOf(id)).locator('input');
    await answering(person, 'y', field('number').fill('{{vault:visa.number}}'));
    await field('expiry').pressSequentially('{{vault:visa.expiry}}');
    await field('cvc').fill('{{vault:visa.cvc}}');
    assert.deepEqual(await held(), inProcessor);
    for (const id of ['number', 'cvc'])
      assert.equal(await field(id).inputValue(), `{{vault:visa.${id}}}`);
    assert.equal(await page.content(), before);
    assert.equal(await page.evaluate(() => 100 + 23), 123);
  });

  test('is never given to a frame that the item does not list', async () => {
    await open(frame(GROUPED, 'evil'));
    await assert.rejects(fill('visa'), refusal('origin_mismatch'));
    await open(frame(GROUPED.replace('id=number', 'id=stolen'), 'evil') + GROUPED);
    assert.deepEqual(await pay(), {
      filledFields: 1,
      origin: site.origin,
      missing: ['expiry', 'cvc'],
    });
    assert.deepEqual(Object.keys(await held()), ['number']);
  });

  test('goes into number boxes by placeholder, and comes back neither as digits nor as a number', async () => {
    await open('<input id=number type=number name=card_number><input id=cvc type=number name=cvc>');
    await answering(person, 'y', page.fill('#number', '{{vault:visa.number}}'));
    await page.fill('#cvc', '{{vault:visa.cvc}}');
    assert.deepEqual(await held(), { number: CARD_NUMBER, cvc: '123' });
    await page.$eval('#number', (field) => field.valueAsNumber);
    assertNoLeak(relay.frames, CARD_NUMBER);
    const { nodes } = await session.send('Accessibility.getFullAXTree');
    assert.deepEqual(
      nodes.filter(({ role }) => role.value === 'spinbutton').map(({ value }) => value.value),
      ['{{vault:visa.number}}', '{{vault:visa.cvc}}'],
    );
  });

  test('in an input mask reads back as its placeholders, and is drawn as dots', async () => {
    const padded = (text) => `oninput="value = value.replace(/\\D/g, '')${text}"`;
    await open(`<input id=number name=card_number ${padded(".replace(/....(?=.)/g, '$&/')")}>
      <input id=cvc name=cvc ${padded(".padEnd(4, '_')")}>`);
    await pay();
    assert.deepEqual(await held(), { number: '4539/1488/0343/6467', cvc: '123_' });
    for (const id of ['number', 'cvc']) {
      assert.equal(await page.inputValue(`#${id}`), `{{vault:visa.${id}}}`);
      assert.equal(await page.$eval(`#${id}`, (box) => box.style.webkitTextSecurity), 'disc');
    }
  });

  test('that the page spreads over four boxes is taken out of each', async () => {
    await open(`<input id=first name=card_number><input id=b><input id=c><input id=d>
      <input id=note value=kept><script>first.oninput = () => {
        const groups = first.value.match(/..../g) ?? [];
        if (groups.length > 1) [first, b, c, d].forEach((box, at) => (box.value = groups[at]));
      }</script>`);
    await page.fill('#first', CARD_NUMBER.replace('4539', '0000'));
    assert.equal((await held()).d, '6467');
    await page.reload();
    const filling = page.fill('#first', '{{vault:visa.number}}');
    await assert.rejects(answering(person, 'y', filling), refusal('fill_rejected'));
    assert.deepEqual(await held(), { note: 'kept' });
  });

  const english = (month) => new Date(2000, month - 1).toLocaleString('en', { month: 'long' });
  const german = (month) => new Date(2000, month - 1).toLocaleString('de', { month: 'long' });
  const lists = (month, year) =>
    `<label>Expiry ${select('id=m', twelve(month))}</label><label>Expiry ${select('id=y', twelve(year))}</label>`;
  for (const [name, html, expected] of [
    ['MM/YYYY', '<input id=e placeholder=MM/YYYY>', { e: '07/2029' }],
    ['a month picker', '<input id=e type=month>', { e: '2029-07' }],
    [
      'two boxes',
      '<input id=m name=exp_month><input id=y name=exp_year maxlength=2>',
      { m: '07', y: '29' },
    ],
    [
      'lists of 7 and 29',
      lists(
        (n) => n,
        (n) => 25 + n,
      ),
      { m: '7', y: '29' },
    ],
    [
      'lists of 07 and 2029',
      lists(
        (n) => String(n).padStart(2, '0'),
        (n) => 2025 + n,
      ),
      { m: '07', y: '2029' },
    ],
    ['a list of July', lists(english, (n) => 2025 + n), { m: 'July', y: '2029' }],
    ['a list of Juli', lists(german, (n) => 2025 + n), { m: 'Juli', y: '2029' }],
  ]) {
    test(`has its expiry put into ${name}`, async () => {
      await open(html);
      assert.deepEqual((await pay()).missing, ['number', 'cvc']);
      assert.deepEqual(await held(), expected);
    });
  }

  test('typed at a list or a month picker is refused, with a pointer to Vault.fill', async () => {
    await open(`<input id=e type=month>${select('id=m name=month', ['07'])}`);
    const pointer = /fillgate: wrong_field: .*Vault\.fill/;
    await assert.rejects(page.fill('#e', '{{vault:visa.expiry}}'), pointer);
    await assert.rejects(page.selectOption('#m', '{{vault:visa.exp_month}}'), pointer);
    await page.focus('#m');
    await assert.rejects(page.keyboard.type('{{vault:visa.exp_month}}'), pointer);
  });

  test('is refused in a box that is not for one, and nobody is asked', async () => {
    await open('<input id=q placeholder=Search><input id=gift aria-label="Gift card number">');
    for (const id of ['#q', '#gift'])
      await assert.rejects(page.fill(id, '{{vault:visa.number}}'), refusal('wrong_field'));
  });
});

describe('an address', () => {
  const STREET =
    '<label>Straße <input id=a></label><label>PLZ <input id=b></label><label>Ort <input id=c></label>';
  const street = { a: '1 Main St', b: '10115', c: 'Berlin' };

  test('needs no approval, and finds its country by name or code', async () => {
    const prompts = person.prompts();
    for (const [item, options, country] of [
      ['home', ['Dänemark', 'Deutschland'], 'Deutschland'],
      ['home', ['France', 'Germany'], 'Germany'],
      ['office', ['GB', 'US'], 'US'],
      ['office', ['United Kingdom', 'États-Unis'], 'États-Unis'],
    ]) {
      await open(STREET + select('id=country', options));
      assert.deepEqual(await fill(item), { filledFields: 4, origin: site.origin });
      assert.deepEqual(await held(), { ...street, country });
    }
    assert.equal(person.prompts(), prompts);
  });

  test('fills a list that the country brings, and names a field that it cannot fill', async () => {
    const states = '<select id=state><option value="">-<option value=US-CA>California</select>';
    await open(`${STREET}<input id=state>${select('id=country', ['USA'])}
      <script>country.onchange = () => (state.outerHTML = '${states}')</script>`);
    assert.equal((await fill('office')).filledFields, 5);
    assert.equal((await held()).state, 'California');
    await open(STREET + select('id=country', ['Peru']));
    assert.deepEqual(await fill('home'), {
      filledFields: 3,
      origin: site.origin,
      missing: ['country'],
      refused: { country: 'fillgate: fill_rejected: the list has no option for the value' },
    });
  });
});

describe('a login', () => {
  const FORM = '<form><input id=u name=email><input id=pw type=password></form>';
  const signedIn = { u: 'octo', pw: PASSWORD };

  test('is found in frames and in closed shadow roots, and not in a search box', async () => {
    const closed = `<p id=host></p><script>roots = [host.attachShadow({ mode: 'closed' })]; roots[0].innerHTML = '${FORM}'</script>`;
    for (const html of [FORM, frame(FORM, 'shop'), closed]) {
      await open(`<input id=q name=q>${html}`);
      assert.deepEqual(await fill('shop'), { filledFields: 2, origin: site.origin });
      assert.deepEqual(await held(), signedIn);
    }
  });

  test('goes into a form that is about to fade in, or is read-only until focused', async () => {
    for (const attributes of [
      'style="animation: appear 0.1s 2.8s backwards"',
      `readonly onfocus="this.removeAttribute('readonly')"`,
    ]) {
      await open(`<style>@keyframes appear { from { opacity: 0 } }</style>
        <input id=password type=password ${attributes}>`);
      await fill('shop');
      assert.deepEqual(await held(), { password: PASSWORD });
    }
  });

  test('fails if the page takes the username and not the password', async () => {
    await open('<input id=u autocomplete=username><input id=pw type=password maxlength=4>');
    await assert.rejects(fill('shop'), /wrong_field: .*too short.*already filled: username/);
  });

  test('goes over two pages', async () => {
    await open('<input id=u autocomplete=username>');
    assert.deepEqual(await fill('shop'), {
      filledFields: 1,
      origin: site.origin,
      missing: ['password'],
    });
    await open('<input id=pw type=password autocomplete=new-password>');
    assert.deepEqual(await fill('shop'), { filledFields: 1, origin: site.origin });
    assert.deepEqual(await held(), { pw: PASSWORD });
  });

  test('does not go into a new-and-confirm pair', async () => {
    const pair =
      '<form><input id=n name=email><input id=new type=password><input id=again type=password></form>';
    await open(pair);
    await assert.rejects(fill('shop'), refusal('no_field'));
    await open(pair + FORM);
    await fill('shop');
    assert.deepEqual(await held(), signedIn);
  });

  test('never goes into a decoy', async () => {
    const decoy = (style, around = '') =>
      `<form style="${around}"><input id=decoy type=password autocomplete=current-password style="${style}"></form>`;
    const decoys = [
      ...[
        'display:none',
        'visibility:hidden',
        'opacity:0',
        'opacity:.01',
        'width:0;height:0;border:0;padding:0',
        'position:absolute;left:-9999px',
        'position:absolute;left:9999px',
        'position:fixed;top:3000px',
        'clip-path:inset(100%)',
        'position:absolute;clip:rect(0,0,0,0)',
      ].map((style) => decoy(style)),
      decoy('', 'height:0;overflow:hidden'),
      frame(decoy(''), 'shop').replace('<iframe', '<iframe style=opacity:0'),
    ];
    await open(`${decoys.join('')}<div style="height:2000px"></div>${FORM}`);
    await fill('shop');
    assert.deepEqual(await held(), signedIn);
  });
});

test('Vault.list gives what the command line does', async () => {
  assert.deepEqual(await session.send('Vault.list'), { items: home.items() });
  await assert.rejects(fill('nope'), refusal('unknown_item'));
  await assert.rejects(fill(7), /item must be/);
});

test('a frame of another site that is stuck does not keep a form from being filled', async () => {
  let release;
  site.route('/stuck', (_, response) => (release = () => response.end()));
  const stuck = `<script>onmessage = () => {
    const request = new XMLHttpRequest(); request.open('GET', '/stuck', false); request.send();
  }</script>`;
  await open(`<input id=password type=password>${frame(stuck, 'ads')}`);
  await page.evaluate(() => frames[0].postMessage('', '*'));
  await site.take('/stuck');
  await fill('shop').finally(release);
  assert.deepEqual(await held(), { password: PASSWORD });
});

test('a value that a text area alters is taken out again', async () => {
  await open(
    '<textarea autocomplete=address-line1 oninput="value = value.slice(0, 4)">old</textarea>',
  );
  await assert.rejects(fill('home'), refusal('fill_rejected'));
  assert.equal(await page.inputValue('textarea'), 'old');
});
