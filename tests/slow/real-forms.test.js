// Forms as real sites have them: ones that wait for keys, change their boxes, or mislead a guess.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { connectPlaywright, connectPuppeteer } from '../support/clients.js';
import { KEY, assertCurrent } from '../support/codes.js';
import { Home } from '../support/fillgate.js';
import { answering, attend } from '../support/person.js';
import {
  CARD_NUMBER,
  PASSWORD,
  PLACEHOLDER,
  card,
  directLogin,
  login,
  refusal,
} from '../support/secrets.js';
import { Site } from '../support/site.js';
import { sleep } from '../support/wait.js';

const DIRECT = 'Hm3PdY6c_Jn5RfA7s';
const OTP = '{{vault:shop.otp}}';
let site, home, proxy, page, session;
before(async () => {
  site = await Site.start();
  const brief = `otpauth://totp/x?secret=${KEY}&period=3`;
  home = new Home([
    login(site.origin, { totp: KEY }),
    directLogin(site.origin, { name: 'direct', password: DIRECT, totp: KEY }),
    login(site.origin, { name: 'pin', password: '492817' }),
    login(site.origin, { name: 'brief', totp: brief }),
    directLogin(site.origin, { name: 'brief-direct', totp: brief }),
    card(site.origin),
  ]);
  home.configure('cards.allow_headless_browser = true');
  proxy = await home.serve();
  page = await (await connectPlaywright(proxy.endpoint)).newPage();
  page.setDefaultTimeout(20_000);
  session = await page.context().newCDPSession(page);
});
after(() => Promise.all([site.stop(), proxy.stop()]));

const form = (html) => `<form method=post action=/session>${html}<button id=b>Go</button></form>`;
function open(html) {
  home.forgetCodes();
  return page.goto(site.page(form(html)));
}
const fill = (item = 'shop') => session.send('Vault.fill', { item });
async function submit(within = page) {
  await within.click('#b');
  return site.takeForm();
}
const row = (count, box) => Array.from({ length: count }, (_, at) => box(at + 1)).join('');
const rowsFor = (field) =>
  home.audit().filter((it) => it.outcome === 'filled' && it.field === field).length;

describe('ends up as after plain typing', () => {
  const box = (more) => `<input id=p name=password type=password ${more}>`;
  const text = (more) => `<input id=p name=password placeholder=Password ${more}>`;
  const hidden = (value) => `<input type=hidden id=seen name=seen value="${value}">`;
  for (const [name, html] of Object.entries({
    'waits for a real key': box(`onkeydown="if (event.isTrusted) seen.value = 'yes'"`) + hidden(''),
    'checks the value at keyup':
      box(`onkeyup="seen.value = value.length > 8 ? 'yes' : ''"`) + hidden(''),
    'counts key presses':
      box(`onkeypress="if ((self.n = (self.n ?? 0) + 1) > 8) seen.value = 'yes'"`) + hidden(''),
    'is clear until it has the focus': `<style>p:not(:focus-within) { opacity: 0 }</style><p>${box('')}</p>${hidden('yes')}`,
    'is read-only until it has the focus': `${box('readonly')}<script>p.onfocus = () => (p.readOnly = false)</script>${hidden('yes')}`,
    'becomes a password box on focus':
      text(`onfocus="type = 'password'" onblur="if (!value) type = 'text'"`) + hidden('yes'),
    'becomes one when it is typed in':
      text(`oninput="type = value ? 'password' : 'text'"`) + hidden('yes'),
    'gives way to a password box': `<input id=p placeholder=Password onfocus="hidden = true; q.hidden = false; q.focus()">
      <input id=q name=password type=password hidden>${hidden('yes')}`,
  })) {
    test(`a box that ${name}`, async () => {
      for (const [enter, password] of [
        [() => page.locator('#p').pressSequentially('plain text'), 'plain text'],
        [() => page.locator('#p').pressSequentially(PLACEHOLDER), PASSWORD],
        [() => fill(), PASSWORD],
        [() => fill('direct'), DIRECT],
      ]) {
        await open(html);
        await enter();
        assert.deepEqual(await submit(), { password, seen: 'yes' }, String(enter));
      }
    });
  }
});

describe('a code reaches', () => {
  const spreads = `<script>document.forms[0].oninput = ({ target, currentTarget }) =>
    target.value.length === 6 && [...target.value].forEach((digit, at) => (currentTarget[at].value = digit))</script>`;
  const byKeys = `<script>document.forms[0].onkeydown = (event) => { event.preventDefault();
    if (/^\\d$/.test(event.key)) setTimeout(() => (event.target.value = event.key)) }</script>`;
  for (const [name, html] of Object.entries({
    'a box that also takes a recovery code':
      '<label>Authentication code or recovery code <input name=code autocomplete=one-time-code></label>',
    'a row with only labels': row(
      6,
      (at) => `<input size=1 name=${'abcdef'[at - 1]} aria-label="Character ${at} of 6">`,
    ),
    'a row that spreads a whole code':
      row(6, (at) => `<input size=1 name=${'abcdef'[at - 1]} autocomplete=one-time-code>`) +
      spreads,
    'a row that handles keys itself': row(6, (at) => `<input maxlength=1 name=d${at}>`) + byKeys,
  })) {
    test(name, async () => {
      for (const enter of [
        () => page.locator('input').first().fill(OTP),
        () => session.send('Vault.enterCode', { item: 'direct' }),
      ]) {
        await open(html);
        const since = Date.now();
        await enter();
        assertCurrent(Object.values(await submit()).join(''), since);
      }
    });
  }

  test('a box that nothing explains, after one yes that the item keeps', async (t) => {
    const html = '<input id=a type=tel name=answer>';
    await open(html);
    await assert.rejects(page.fill('#a', OTP), /wrong_field: .*edit shop --add-box 'otp answer'/);
    const person = await attend(home);
    t.after(() => person.leave());
    await assert.rejects(answering(person, 'n', page.fill('#a', OTP)), refusal('declined'));
    await open(html);
    await answering(person, 'y', session.send('Vault.enterCode', { item: 'shop' }));
    assert.match(person.stdout, /one-time code of "shop" in a box[^]*box: +answer/);
    await open(html);
    const since = Date.now();
    await page.fill('#a', OTP);
    assertCurrent((await submit()).answer, since);
    await open('<input id=a name=promo_code>');
    await assert.rejects(page.fill('#a', OTP), refusal('wrong_field'));
    assert.equal(person.prompts(), 2);
    home.must(['vault', 'edit', 'shop', '--remove-box', 'otp answer']);
    assert.equal(home.items().find(({ name }) => name === 'shop').boxes, undefined);
  });
});

test('an input mask that acts on keys later does not spoil the value', async (t) => {
  const person = await attend(home);
  t.after(() => person.leave());
  await open(`<input name=number autocomplete=cc-number><input name=expiry autocomplete=cc-exp
    onkeypress="if (!value && event.key > 1) { event.preventDefault(); setTimeout(() => (value = '0' + event.key + '/')) }">`);
  await answering(person, 'y', fill('visa'));
  assert.deepEqual(await submit(), { number: CARD_NUMBER, expiry: '07/29' });
});

test('a numeric passcode box takes a password', async () => {
  const html =
    '<label>Passcode <input id=p type=password name=passcode inputmode=numeric maxlength=6></label>';
  for (const enter of [() => page.fill('#p', '{{vault:pin.password}}'), () => fill('pin')]) {
    await open(html);
    await enter();
    assert.deepEqual(await submit(), { passcode: '492817' });
  }
});

test('a username goes into a masked box', async () => {
  const html = `<label>User name <input id=u name=user type=password></label>
    <label>Password <input id=p name=pin type=password></label>`;
  const typeBoth = () =>
    page.fill('#u', '{{vault:shop.username}}').then(() => page.fill('#p', PLACEHOLDER));
  for (const enter of [typeBoth, fill]) {
    await open(html);
    await enter();
    assert.deepEqual(await submit(), { user: 'octo', pin: PASSWORD });
  }
});

test("the page's own blank frame is filled, and no other", async () => {
  const inner = form('<input id=p name=password type=password>');
  const built = `<iframe id=f></iframe><script>f.contentDocument.body.innerHTML = '${inner}'</script>`;
  const srcdoc = (more = '') => `<iframe ${more} srcdoc="${inner}"></iframe>`;
  const own = await page.context().browser().newPage();
  const enter = () => own.frames().at(-1).fill('#p', PLACEHOLDER);
  for (const html of [built, srcdoc()]) {
    await own.goto(site.page(html));
    await enter();
    assert.equal((await submit(own.frames()[1])).password, PASSWORD);
  }
  for (const html of [
    srcdoc('sandbox=allow-scripts'),
    `<iframe src=${site.page(srcdoc(), 'evil')}></iframe>`,
  ]) {
    await own.goto(site.page(html));
    await assert.rejects(enter(), refusal('origin_mismatch'));
  }
  await own.goto(site.page('<iframe></iframe>'));
  await own.frames()[1].setContent(inner);
  await assert.rejects(enter(), refusal('untrusted_document'));
  await own.close();
});

test('a card number goes into four boxes, which give only its last group back', async (t) => {
  const person = await attend(home);
  t.after(() => person.leave());
  const html = `<fieldset><legend>Card number</legend>${row(4, (at) => `<input id=n${at} name=part${at} maxlength=4>`)}</fieldset>
    <input name=cvv maxlength=3>`;
  for (const enter of [() => fill('visa'), () => page.fill('#n1', '{{vault:visa.number}}')]) {
    await open(html);
    await answering(person, 'y', enter());
    for (const at of [1, 2, 3])
      assert.equal(await page.inputValue(`#n${at}`), '{{vault:visa.number}}');
    const { part1, part2, part3, part4 } = await submit();
    assert.deepEqual([part1, part2, part3, part4], CARD_NUMBER.match(/..../g));
  }
});

describe('a password and its code in one box', () => {
  const html = '<input id=p name=password type=password>';
  for (const [item, password] of [
    ['shop', PASSWORD],
    ['direct', DIRECT],
  ]) {
    const [secret, code] = [`{{vault:${item}.password}}`, `{{vault:${item}.otp}}`];
    test(`are sent together for ${item}`, async () => {
      for (const [way, text] of [
        ['fill', secret + code],
        ['pressSequentially', secret + code],
        ['fill', code + secret],
      ]) {
        await open(html);
        const since = Date.now();
        await page.locator('#p')[way](text);
        assert.equal(await page.inputValue('#p'), text);
        const parts = (await submit()).password.split(password);
        assert.equal(parts[text.startsWith(code) ? 1 : 0], '');
        assertCurrent(parts.join(''), since);
      }
    });
  }

  test('a refusal of the second part is heard, and no retry releases the first again and again', async (t) => {
    const text = '{{vault:direct.password}}{{vault:nothing.otp}}';
    await open(html);
    const before = rowsFor('password');
    await assert.rejects(page.locator('#p').pressSequentially(text), refusal('unknown_item'));
    assert.equal(rowsFor('password'), before + 1);

    const other = await connectPuppeteer(proxy.endpoint);
    t.after(() => other.disconnect());
    const own = await other.newPage();
    await own.goto(site.page(html));
    await assert.rejects(own.locator('#p').setTimeout(4000).fill(text), /Timed out/);
    assert.ok([2, 3].includes(rowsFor('password') - before));

    // Here the first part fits, and both together do not.
    await own.goto(site.page(`<input id=p type=password maxlength=${DIRECT.length}>`));
    const codes = rowsFor('otp');
    const both = text.replace('nothing', 'direct');
    await assert.rejects(own.locator('#p').setTimeout(4000).fill(both), /Timed out/);
    assert.ok(rowsFor('otp') - codes <= 2);
    await own.close();
  });
});

for (const item of ['brief', 'brief-direct']) {
  test(`a second sign-in within a time step waits for a fresh code, for ${item}`, async () => {
    const url = site.page(form('<input id=c name=code autocomplete=one-time-code>'));
    const codes = [];
    await sleep(3000 - (Date.now() % 3000));
    for (let count = 0; count < 3; count += 1) {
      await page.goto(url);
      await page.fill('#c', `{{vault:${item}.otp}}`);
      codes.push((await submit()).code);
    }
    assert.equal(new Set(codes).size, 3);
  });
}

test('a key for codes of another kind is refused', () => {
  const totp = `otpauth://totp/Steam:octo?secret=${KEY}&encoder=steam`;
  const input = JSON.stringify(login(site.origin, { name: 'steam', totp }));
  assert.match(home.run(['vault', 'add', '--stdin'], { input }).stderr, /codes of another kind/);
});
