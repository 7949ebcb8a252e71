// One-time codes, from a stored key or from the person.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { KEY, assertCurrent } from '../support/codes.js';
import { Home } from '../support/fillgate.js';
import { attend } from '../support/person.js';
import { PLACEHOLDER, assertStandIn, login, refusal } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { sleep } from '../support/wait.js';

const OTP = '{{vault:shop.otp}}';
const OTPS = { sealed: OTP, direct: '{{vault:direct.otp}}' };
const BOX = '<input id=code autocomplete=one-time-code>';
const row = (count, attributes) =>
  Array.from({ length: count }, (_, at) => `<input size=1 ${attributes(at + 1)}>`).join('');

let site, home, proxy, tab;
before(async () => {
  site = await Site.start();
  const keyed = (name, totp, more) => login(site.origin, { name, totp, ...more });
  home = new Home([
    keyed('shop', 'jbsw y3dp ehpk 3pxp'),
    keyed('long', `otpauth://totp/Shop:octo?secret=${KEY}&algorithm=SHA512&digits=8&period=6`),
    keyed('seven', `otpauth://totp/?secret=${KEY}&algorithm=SHA256&digits=7`),
    keyed('off', KEY, { codes: false }),
    keyed('keyless'),
    keyed('direct', KEY, { sealed: false }),
  ]);
  proxy = await home.serve();
  tab = await (await Cdp.connect(proxy.endpoint)).newTab();
});
after(() => Promise.all([site.stop(), proxy.stop()]));

function open(html, name) {
  home.forgetCodes();
  return tab.goto(site.page(`<form>${html}</form>`, name));
}
/** Posts a member for each box, and gives what the server got. */
async function sent() {
  await tab.evaluate(`fetch('/sent', { method: 'POST',
    body: new URLSearchParams([...document.forms[0]].map((box, at) => ['box' + at, box.value])) })`);
  return Object.values(await site.takeForm('/sent')).join('');
}

test('a stored key gives what oathtool gives, and the code reads back as its placeholder', async () => {
  for (const [item, flags] of [
    ['shop', ['--totp']],
    ['seven', ['--totp=sha256', '-d7']],
    ['direct', ['--totp']],
  ]) {
    await open(BOX);
    const since = Date.now();
    await tab.enter('#code', `{{vault:${item}.otp}}`);
    const [held, code] = [await tab.spell('#code'), await sent()];
    assertCurrent(code, since, flags);
    (item === 'direct' ? assert.equal : assertStandIn)(held, code);
    assert.equal(await tab.valueOf('#code'), `{{vault:${item}.otp}}`);
  }
});

test("a code's last seconds are waited out", async () => {
  await open(BOX);
  await sleep(6000 - ((Date.now() + 1500) % 6000));
  const next = Math.ceil(Date.now() / 6000) * 6000;
  await tab.send('Vault.enterCode', { item: 'long' });
  assertCurrent(await sent(), next, ['--totp=sha512', '-d8', '-s6']);
});

for (const [kind, placeholder] of Object.entries(OTPS)) {
  test(`a ${kind} code that its box regroups arrives, and reads back as its placeholder`, async () => {
    await open(`<input name=otp oninput="value = value.slice(0, 3) + ' ' + value.slice(3)">`);
    const since = Date.now();
    await tab.enter('input', placeholder);
    const code = await sent();
    assert.match(code, /^\d{3} \d{3}$/);
    assertCurrent(code.replace(' ', ''), since);
    assert.equal(await tab.valueOf('input'), placeholder);
  });
}

test('a box that takes a direct code and empties itself is said to have done so', async () => {
  await open(
    `<input name=otp oninput="value && fetch('/code', { method: 'POST', body: value }); value = ''">`,
  );
  const since = Date.now();
  await assert.rejects(
    tab.enter('input', OTPS.direct),
    /fill_rejected: .*may have taken the value/,
  );
  assertCurrent((await site.take('/code')).body, since);
});

test('a transparent box over drawn cells gets the code, unless something covers it', async () => {
  const over = 'position: absolute; top: 0; left: 0; width: 200px; height: 40px';
  const box = `<input id=code autocomplete=one-time-code style="${over}; opacity: 0">`;
  await open(box);
  const since = Date.now();
  await tab.enter('#code', OTP);
  assertCurrent(await sent(), since);
  await open(`${box}<div style="${over}"></div>`);
  await assert.rejects(tab.enter('#code', OTP), refusal('wrong_field'));
});

test('an unmistakable row gets a digit a box', async () => {
  const advancing = row(6, () => 'maxlength=1 oninput="nextSibling?.focus()"');
  for (const html of [advancing, row(6, (n) => `name=digit${n} inputmode=numeric`)]) {
    for (const enter of [
      () => tab.enter('input', OTP),
      () => tab.enter('input', OTPS.direct),
      () => tab.send('Vault.enterCode', { item: 'shop' }),
    ]) {
      await open(html);
      const since = Date.now();
      await enter();
      assertCurrent(await sent(), since);
      assert.equal(await tab.evaluate('document.forms[0][5].value.length'), 1);
    }
  }
});

test('any other box gets nothing', async () => {
  for (const html of [
    row(5, () => 'maxlength=1'),
    row(6, (n) => `name=part${n} style=width:100px`),
    '<label>Promo code <input name=code></label>',
    '<div>ZIP code</div><input name=code>',
    '<input placeholder="Referral code" autocomplete=one-time-code>',
    '<input type=password name=password>',
  ]) {
    await open(html);
    await assert.rejects(tab.enter('input', OTP), refusal('wrong_field'), html);
    await assert.rejects(
      tab.send('Vault.enterCode', { item: 'shop' }),
      refusal('(no|wrong)_field'),
      html,
    );
    assert.equal(await sent(), '');
  }
});

test('a password never lands in a code box', async () => {
  await open('<input type=password autocomplete=one-time-code>');
  await assert.rejects(tab.enter('input', PLACEHOLDER), refusal('wrong_field'));
  await assert.rejects(tab.send('Vault.fill', { item: 'shop' }), refusal('no_field'));
});

test('a code is bound to the origin, can be turned off, and needs a box', async () => {
  await open(BOX, 'evil');
  await assert.rejects(tab.enter('#code', OTP), refusal('origin_mismatch'));
  await open(BOX);
  await assert.rejects(tab.enter('#code', '{{vault:off.otp}}'), /codes are turned off/);
  await open('<p>Approve the sign-in in the app</p>');
  await assert.rejects(
    tab.send('Vault.enterCode', { item: 'shop' }),
    /no_field: .*finish on their device/,
  );
});

test('with no key the person is asked for a code that is sealed, and with no person the agent is told', async () => {
  await open(BOX);
  const enter = () => tab.enter('#code', '{{vault:keyless.otp}}');
  await assert.rejects(enter(), refusal('prompt_unavailable'));
  const person = await attend(home);
  await Promise.all([enter(), person.answer(/one-time code for "keyless"[^]*Code/, '048 151')]);
  assertStandIn(await tab.spell('#code'), '048151');
  assert.deepEqual([await sent(), await tab.valueOf('#code')], ['048151', '{{vault:keyless.otp}}']);
  assert.ok(!person.stdout.includes('048'));
});
