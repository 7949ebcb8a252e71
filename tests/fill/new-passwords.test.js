// Sign-ups and changes of password, by an agent.
import assert from 'node:assert/strict';
import { after, afterEach, before, beforeEach, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { connectPlaywright } from '../support/clients.js';
import { Home } from '../support/fillgate.js';
import {
  SIGN_UP,
  assertNotShown,
  change,
  changeForm,
  fillBoth,
  signUpForm,
  storedPasswords,
} from '../support/new-passwords.js';
import { answering, attend } from '../support/person.js';
import { assertNeverAsked, lastRefusal, post, send, submit } from '../support/sealed.js';
import { PASSWORD, assertStandIn, login, refusal } from '../support/secrets.js';
import { Site } from '../support/site.js';

const OWN = ['retried', 'moved', 'direct', 'stale', 'named', 'revoked', 'narrow'];

// `tab` is the default agent's, and `trusted` that of an agent which may change passwords.
let site, home, proxy, endpoint, tab, trusted;
before(async () => {
  site = await Site.start();
  const more = { direct: { direct: ['password'] }, narrow: { sealed_path: '/session' } };
  home = new Home(['shop', ...OWN].map((name) => login(site.origin, { name, ...more[name] })));
  proxy = await home.serve();
  endpoint = home.agent(proxy, 'rotator', '--items', OWN.join(), '--change-passwords');
});
after(() => Promise.all([site.stop(), proxy.stop()]));
beforeEach(async () => {
  site.requests.length = 0;
  const open = async (at) => (await Cdp.connect(at)).newTab();
  [tab, trusted] = await Promise.all([proxy.endpoint, endpoint].map(open));
});
afterEach(() => Promise.all([tab, trusted].map((it) => it.close().then(() => it.client.close()))));

const stored = (name) => storedPasswords(home, name);
const outcomes = (name) =>
  home.audit().flatMap(({ item, field, outcome }) => (item === name ? `${field} ${outcome}` : []));

test('a sign-up makes a login, which signs in once it is committed', async (t) => {
  const browser = await connectPlaywright(proxy.endpoint);
  t.after(() => browser.close());
  const page = await browser.contexts()[0].newPage();
  const session = await page.context().newCDPSession(page);
  // The site sends the form back filled in.
  site.route('/join', ({ body }, response) =>
    response.end(`<input id=back value="${new URLSearchParams(body).get('password')}">`),
  );
  const spell = (box) => page.locator(box).evaluate(({ value }) => [...value].join(' '));
  await page.goto(site.page(signUpForm('pattern="[A-Z]\\w{13}"'), 'club'));
  await page.locator('#second').fill(SIGN_UP);
  await page.locator('#first').pressSequentially(SIGN_UP);
  const { pending } = stored('club.localhost');
  assert.match(pending, /^[A-Z]\w{13}$/);
  assert.equal(await page.inputValue('#first'), SIGN_UP);
  const standIn = await spell('#first');
  assert.equal(await spell('#second'), standIn);
  assertStandIn(standIn.replaceAll(' ', ''), pending);
  await assert.rejects(session.send('Vault.commit'), /nothing_to_commit: .* never sent/);

  await page.click('button');
  const { password, retype } = await site.takeForm('/join');
  assert.deepEqual([password, retype], [pending, pending]);
  assert.equal(await spell('#back'), standIn);
  await page.goto(site.originOf('club'));
  for (const item of ['club.localhost', undefined]) {
    await assert.rejects(session.send('Vault.fill', { item }), /Vault.commit first/);
  }
  const { item, username } = await session.send('Vault.commit');
  assert.deepEqual([item, username], ['club.localhost', 'newcomer']);
  await page.reload();
  await session.send('Vault.fill');
  await page.click('button');
  assert.deepEqual(await site.takeForm(), { user: 'newcomer', password: pending, comment: '' });
  assert.deepEqual(home.items().find(({ name }) => name === item).origins, [site.originOf('club')]);
  await page.close();
});

test("a named agent's sign-up joins its scope, and a retry keeps each name", async () => {
  const name = 'forum.localhost-rotator';
  const passwords = [];
  for (const user of ['first', 'second']) {
    await trusted.goto(site.page(signUpForm().replace('newcomer', user), 'forum'));
    await fillBoth(trusted, SIGN_UP);
    await submit(trusted);
    passwords.push((await site.takeForm('/join')).password);
  }
  assert.equal(passwords[0], passwords[1]);
  await assert.rejects(tab.send('Vault.commit', { item: name }), /another agent/);
  await assert.rejects(trusted.send('Vault.commit', { item: name, username: SIGN_UP }), /one line/);
  const { username } = await trusted.send('Vault.commit', { item: name, username: 'third' });
  assert.equal(username, 'third');
  const [{ earlier }] = JSON.parse(home.must(['vault', 'passwords', name, '--json'])).items;
  assert.deepEqual(
    earlier.map((it) => it.username),
    ['first'],
  );
});

test('a change needs a yes, which covers that change and no other', async (t) => {
  const NEW = '{{vault:shop.new_password}}';
  await tab.goto(site.page(changeForm()));
  await assert.rejects(tab.enter('#first', NEW), /prompt_unavailable: .*--change-passwords/);
  const person = await attend(home);
  t.after(person.leave);
  await assert.rejects(answering(person, 'n', tab.enter('#first', NEW)), refusal('declined'));
  assert.match(person.stdout, /CHANGE the password of "shop"/);
  assert.equal(stored('shop').pending, undefined);

  await tab.goto(site.page(changeForm()));
  await answering(person, 'y', tab.enter('#first', NEW));
  await tab.goto(site.page(changeForm()));
  await fillBoth(tab, NEW);
  await tab.enter('#old', '{{vault:shop.password}}');
  await submit(tab);
  const { pending, inUse } = stored('shop');
  const form = { old_password: PASSWORD, new_password1: pending, new_password2: pending };
  assert.deepEqual(await site.takeForm('/change'), form);
  assert.equal(inUse, PASSWORD);
  assert.equal(person.prompts(), 2);
  await tab.goto(site.page(`<p>${pending}</p>`));
  assert.equal(await tab.evaluate('document.body.innerText'), NEW);

  await assert.rejects(trusted.send('Vault.commit', { item: 'shop' }), refusal('unknown_item'));
  await assert.rejects(tab.send('Vault.commit', { item: 'shop', username: 'x' }), /only a sign-up/);
  await tab.send('Vault.commit', { item: 'shop' });
  assert.deepEqual(stored('shop'), { inUse: pending, pending: undefined, earlier: [PASSWORD] });
  await assert.rejects(tab.send('Vault.commit', { item: 'shop' }), refusal('nothing_to_commit'));
  await tab.goto(site.page(changeForm()));
  await assert.rejects(answering(person, 'n', tab.enter('#first', NEW)), refusal('declined'));
  for (const row of ['new_password filled', 'new_password sent', 'password committed']) {
    assert.ok(outcomes('shop').includes(row), row);
  }
  assertNotShown([...tab.client.frames, proxy.stderr, person.stdout], pending);
});

test('a retry sends the same password, and other rules keep the one that was sent', async () => {
  const first = await change(site, trusted, 'retried');
  assert.equal(await change(site, trusted, 'retried', 'minlength=8 maxlength=64'), first);
  const rules = 'passwordrules="maxlength: 16; required: [#]; allowed: lower, digit"';
  const second = await change(site, trusted, 'retried', rules);
  assert.match(second, /^(?=.*#)[a-z\d#]{16}$/);
  assert.deepEqual(stored('retried'), { inUse: PASSWORD, pending: second, earlier: [first] });
  const scrubbed = home.must(['scrub'], { input: `a ${first} b ${second}\n` });
  assert.equal(scrubbed, 'a {{vault:retried.password}} b {{vault:retried.new_password}}\n');
});

test('no attribute gets a weak password, and no other box or origin gets a new one', async () => {
  const items = home.items().length;
  for (const attributes of ['maxlength=8', 'pattern="Known-to-the-agent-.."']) {
    await tab.goto(site.page(signUpForm(attributes), 'weak'));
    await assert.rejects(tab.enter('#first', SIGN_UP), refusal('no_strong_password'));
    assert.equal(await tab.valueOf('#first'), '');
  }
  await assert.rejects(tab.enter('#user', SIGN_UP), refusal('wrong_field'));
  await tab.goto(site.page(changeForm()));
  await assert.rejects(tab.enter('#first', SIGN_UP), /bad_placeholder: .* name its item/);
  await tab.evaluate(`document.querySelector('#old').remove()`);
  await assert.rejects(tab.enter('#first', SIGN_UP), /bad_placeholder: .* name its item/);
  assert.equal(home.items().length, items);

  await trusted.goto(site.page(changeForm()));
  const NEW = '{{vault:moved.new_password}}';
  await assert.rejects(trusted.enter('#old', NEW), refusal('wrong_field'));
  await trusted.goto(site.page(changeForm(), 'other'));
  await assert.rejects(trusted.enter('#first', NEW), refusal('origin_mismatch'));
  assert.equal(stored('moved').pending, undefined);
});

test("a sign-up's password does not go with an account's old one", async () => {
  await tab.goto(site.page(signUpForm().replace('retype', 'pwd')));
  await tab.enter('#first', SIGN_UP);
  await tab.enter('#second', '{{vault:moved.password}}');
  assert.equal(await post(tab, '/join', 'new FormData(document.forms[0])'), 'failed');
  assert.match(await lastRefusal(tab), /name its item/);
  assertNeverAsked(site, '/join');
});

test('a stand-in is stopped wherever the site could make it the password', async () => {
  const cases = [
    [`${site.originOf('other')}/change`, '{ password: first.value }', /another origin/],
    [`${site.originOf('api.shop')}/change`, '{ password: first.value }', /stopped.*--add-origin/],
    ['/change', '{ blob: `<new>${first.value}</new>` }', /inside other text/],
    ['/change', '{ password: first.value, check: second.value }', /--add-member '\/change check'/],
    ['/change', '{ password: first.value }', /sealed_path/, 'narrow'],
  ];
  for (const [url, members, why, item = 'moved'] of cases) {
    const own = await trusted.client.newTab(site.page(changeForm()));
    await fillBoth(own, `{{vault:${item}.new_password}}`);
    assert.equal(await post(own, url, members), 'failed');
    assert.match(await lastRefusal(own), why);
    await own.close();
  }
  assertNeverAsked(site, '/change');
  await assert.rejects(trusted.send('Vault.commit', { item: 'moved' }), /never sent/);
});

test("a script's request gets it under the usual names, with a pattern made from it", async () => {
  const mirror = 'oninput="second.pattern = this.value.replace(/[$*]/g, `\\\\$&`)"';
  await trusted.goto(site.page(changeForm(mirror)));
  await fillBoth(trusted, '{{vault:named.new_password}}');
  assert.equal(await trusted.evaluate('document.forms[0].checkValidity()'), true);
  const body = 'JSON.stringify({ newPassword: first.value, confirm: second.value })';
  assert.equal(await send(trusted, '/change', `{ body: ${body} }`), 'sent');
  const { pending } = stored('named');
  const got = JSON.parse((await site.take('/change')).body);
  assert.deepEqual(got, { newPassword: pending, confirm: pending });
});

test('a direct fill counts as sent before the page has it, and is masked', async () => {
  const NEW = '{{vault:direct.new_password}}';
  await trusted.goto(site.page(changeForm()));
  await fillBoth(trusted, NEW);
  assert.equal(await trusted.spell('#second'), stored('direct').pending);
  assert.equal(await trusted.valueOf('#second'), NEW);
  assert.equal(home.items().find(({ name }) => name === 'direct').pending.sent, true);
});

test('a rollback or a lost permission stops the request', async () => {
  const cases = [
    ['stale', ['vault', 'rollback', 'stale'], /changed since the fill/],
    ['revoked', ['agent', 'edit', 'rotator', '--change-passwords=false'], /no longer change/],
  ];
  for (const [name, command, why] of cases) {
    const own = await trusted.client.newTab(site.page(changeForm()));
    await fillBoth(own, `{{vault:${name}.new_password}}`);
    home.must(command);
    assert.equal(await post(own, '/change', 'new FormData(document.forms[0])'), 'failed');
    assert.match(await lastRefusal(own), why);
    await own.close();
  }
  assertNeverAsked(site, '/change');
});
