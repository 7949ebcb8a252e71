// A new password is never lost, and none is made that could not be saved.
import assert from 'node:assert/strict';
import { mkdirSync, rmdirSync } from 'node:fs';
import { after, before, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { connectPlaywright } from '../support/clients.js';
import { homeWithCommands } from '../support/commands.js';
import { Home } from '../support/fillgate.js';
import { bwLogin, homeWithManagers } from '../support/managers.js';
import {
  SIGN_UP,
  changeForm,
  fillBoth,
  signUpForm,
  storedPasswords,
} from '../support/new-passwords.js';
import { scratch } from '../support/scratch.js';
import { assertNeverAsked, lastRefusal, post, submit } from '../support/sealed.js';
import { PASSWORD, login, refusal } from '../support/secrets.js';
import { Site } from '../support/site.js';

const FORM = 'new FormData(document.forms[0])';

let site, chromium;
before(async () => ([site, chromium] = await Promise.all([Site.start(), startChromium()])));
after(() => Promise.all([site.stop(), chromium.stop()]));

async function start(t, home, args = []) {
  const proxy = await home.serve({ upstream: chromium.endpoint, args });
  t.after(() => proxy.stop());
  const tab = await (await Cdp.connect(proxy.endpoint)).newTab(site.page(signUpForm()));
  return { proxy, tab };
}

test('a kill after each step leaves the password that the site has', async (t) => {
  const home = new Home();
  const stored = () => storedPasswords(home, 'shop.localhost');
  let { proxy, tab } = await start(t, home);
  const restart = async () => {
    await proxy.stop('SIGKILL');
    ({ proxy, tab } = await start(t, home));
  };
  await tab.enter('#first', SIGN_UP);
  const standIn = await tab.spell('#first');
  await restart();
  const { pending } = stored();
  // The browser has outlived the proxy, so nothing could stop that page from sending its stand-in.
  const shown = home.terminal(['vault', 'reveal', 'shop.localhost', '--stand-ins']);
  assert.ok((await shown.ended).stdout.includes(standIn));

  // The site has the request, and has not answered.
  site.route('/join', () => {});
  await fillBoth(tab, SIGN_UP);
  await tab.evaluate(`void fetch('/join', { method: 'POST', body: new URLSearchParams(${FORM}) })`);
  assert.equal((await site.takeForm('/join')).password, pending);
  await restart();
  assert.equal(home.items()[0].pending.sent, true);

  site.route('/join', 'Welcome');
  await fillBoth(tab, SIGN_UP);
  await submit(tab);
  assert.equal((await site.takeForm('/join')).password, pending);
  await restart();
  await tab.send('Vault.commit');
  await proxy.stop('SIGKILL');
  assert.deepEqual(stored(), { inUse: pending, pending: undefined, earlier: [] });
  assert.equal(home.items().length, 1);
});

test('nothing is filled or sent while the vault can not be written', async (t) => {
  const home = new Home([login(site.originOf('other'))]);
  const { tab } = await start(t, home);
  const blocker = home.path('vault.enc.new');
  mkdirSync(blocker);
  await assert.rejects(tab.enter('#first', SIGN_UP), refusal('vault_unavailable'));
  assert.equal(await tab.valueOf('#first'), '');
  rmdirSync(blocker);
  await fillBoth(tab, SIGN_UP);
  mkdirSync(blocker);
  assert.equal(await post(tab, '/join', FORM), 'failed');
  assert.match(await lastRefusal(tab), /request was stopped: the new password can't be saved/);
  assertNeverAsked(site, '/join');
});

test('a read-only vault gets no new password', async (t) => {
  const home = new Home([login(site.origin)]);
  const { tab } = await start(t, home, ['--read-only', '--runtime-dir', `${scratch()}/run`]);
  for (const placeholder of [SIGN_UP, '{{vault:shop.new_password}}']) {
    await assert.rejects(
      tab.enter('#first', placeholder),
      /unavailable_in_this_session: .*read-only/,
    );
  }
});

test("a manager's item gets no new password", async (t) => {
  const work = bwLogin('Work', site.origin, { username: 'emp', password: PASSWORD });
  const { tab } = await start(t, homeWithManagers({ bw: [work] }).home);
  await tab.goto(site.page(changeForm()));
  const why = /unavailable_in_this_session: fillgate changes nothing in Bitwarden/;
  await assert.rejects(tab.enter('#first', '{{vault:bw:work.new_password}}'), why);
  await assert.rejects(tab.send('Vault.commit', { item: 'bw:work' }), why);
});

test("a command's item gets no new password", async (t) => {
  const home = homeWithCommands({ work: { origins: [site.origin], password: ['echo', 'old'] } });
  const { tab } = await start(t, home);
  await tab.goto(site.page(changeForm()));
  const why = /unavailable_in_this_session: fillgate changes nothing in the command source/;
  await assert.rejects(tab.enter('#first', '{{vault:cmd:work.new_password}}'), why);
  await assert.rejects(tab.send('Vault.commit', { item: 'cmd:work' }), why);
});

test('a sign-up in a frame of another origin makes no item', async (t) => {
  const home = new Home();
  const { proxy } = await start(t, home);
  const browser = await connectPlaywright(proxy.endpoint);
  const page = await browser.newPage();
  await page.goto(site.page(`<iframe src=${site.page(signUpForm(), 'other')}></iframe>`));
  const box = page.frameLocator('iframe').locator('#first');
  await assert.rejects(box.fill(SIGN_UP), /origin_mismatch: .*frame of another origin/);
  assert.deepEqual(home.items(), []);
  await browser.close();
});

test("a person can allow a pending sign-up's confirmation under an unusual name", async (t) => {
  const home = new Home();
  const { tab } = await start(t, home);
  const members = '{ password: first.value, check: second.value }';
  await fillBoth(tab, SIGN_UP);
  assert.equal(await post(tab, '/enrol', members), 'failed');
  home.must(['vault', 'edit', 'shop.localhost', '--add-member', '/enrol check']);
  const again = await tab.client.newTab(site.page(signUpForm()));
  await fillBoth(again, SIGN_UP);
  assert.equal(await post(again, '/enrol', members), 'sent');
  const { pending } = storedPasswords(home, 'shop.localhost');
  assert.deepEqual(await site.takeForm('/enrol'), { password: pending, check: pending });
});
