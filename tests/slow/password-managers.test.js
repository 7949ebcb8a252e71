// Fills from 1Password and Bitwarden, against stand-ins for their programs.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { connectPlaywright } from '../support/clients.js';
import {
  MASTER_PASSWORD,
  SERVICE_TOKEN,
  bwItem,
  bwLogin,
  homeWithManagers,
  opItem,
  opLogin,
} from '../support/managers.js';
import { ALLOW, answering, attend } from '../support/person.js';
import {
  CARD_NUMBER,
  PASSWORD,
  assertNoLeak,
  assertStandIn,
  login,
  refusal,
} from '../support/secrets.js';
import { Site } from '../support/site.js';
import { sleep, until } from '../support/wait.js';

const SEED = 'JBSWY3DPEHPK3PXP';
const NEW_PASSWORD = 'N3wErPw8Vq!x';
const MASTER_PROMPT = /Master password/;

let site, chromium, shop;
before(async () => {
  [site, chromium] = await Promise.all([Site.start(), startChromium()]);
  const values = { username: 'octo', password: PASSWORD, totp: SEED };
  shop = {
    op: opLogin('Shop', `${site.origin}/login`, values),
    bw: bwLogin('Shop', `${site.origin}/login`, values),
  };
});
after(() => Promise.all([site.stop(), chromium.stop()]));

async function start(t, home, env) {
  const proxy = await home.serve({ upstream: chromium.endpoint, env });
  const client = await Cdp.connect(proxy.endpoint);
  const tab = await client.newTab(site.origin);
  t.after(() => tab.close().finally(() => proxy.stop()));
  return { proxy, client, tab };
}

async function personAt(t, home) {
  const person = await attend(home);
  t.after(() => person.leave());
  return person;
}

async function submitted(tab) {
  await tab.evaluate('document.forms[0].submit()');
  return site.takeForm();
}

async function assertStopped(tab, reason) {
  const outcome = await tab.evaluate(`fetch('/stopped', { method: 'POST',
    body: new URLSearchParams({ password: password.value }) }).then(() => 'sent', () => 'stopped')`);
  assert.deepEqual(
    [outcome, site.requests.filter(({ path }) => path === '/stopped')],
    ['stopped', []],
  );
  await assert.rejects(tab.goto(site.origin), reason);
}

function lock(name, { home, op }) {
  if (name === 'op') op.set({ desktop: false });
  else delete home.env.BW_SESSION;
}

for (const name of ['op', 'bw']) {
  const placeholder = (field) => `{{vault:${name}:shop.${field}}}`;

  for (const kind of ['sealed', 'direct']) {
    test(`${name}: a ${kind} login and its code are filled and masked, with at most one call each`, async (t) => {
      const { home, [name]: fake } = homeWithManagers({ [name]: [shop[name]] });
      if (kind === 'direct') home.configure('sealed_by_default = false');
      const assertHeld = kind === 'sealed' ? assertStandIn : assert.equal;
      const { proxy, client, tab } = await start(t, home, { RUST_LOG: 'trace' });
      assert.deepEqual(await tab.send('Vault.list'), { items: home.items() });
      const callsOf = async (work) => {
        const earlier = fake.calls.length;
        await work();
        return fake.calls.slice(earlier).filter(({ args }) => args[0] !== 'sync').length;
      };

      const browser = await connectPlaywright(proxy.endpoint);
      const page = await browser.newPage();
      await page.goto(site.origin);
      assert.equal(await callsOf(() => page.fill('#user', '{{vault:username}}')), 0);
      assert.equal(await callsOf(() => page.fill('#password', placeholder('password'))), 1);
      assert.equal(await page.inputValue('#password'), placeholder('password'));
      await page.click('button');
      assert.deepEqual(await site.takeForm(), { user: 'octo', password: PASSWORD, comment: '' });
      await browser.close();

      assert.equal(await callsOf(() => tab.send('Vault.fill', { item: `${name}:shop0id` })), 1);
      assertHeld(await tab.spell('#password'), PASSWORD);
      assert.equal((await submitted(tab)).password, PASSWORD);

      await tab.goto(
        site.page('<form method=post action=/session><input name=code autocomplete=one-time-code>'),
      );
      const earlier = `@${Math.floor(Date.now() / 1000)}`;
      assert.equal(await callsOf(() => tab.enter('input', placeholder('otp'))), 1);
      const codes = execFileSync('oathtool', ['--totp', '-b', '-w2', '-N', earlier, SEED]);
      const [held, { code }] = [await tab.spell('input'), await submitted(tab)];
      assert.ok(String(codes).trim().split('\n').includes(code));
      assertHeld(held, code);
      assertNoLeak([...client.frames, proxy.stderr]);
    });
  }

  test(`${name}: switching it off stops a stand-in that waits`, async (t) => {
    const { home } = homeWithManagers({ [name]: [shop[name]] });
    const { tab } = await start(t, home);
    await tab.enter('#password', placeholder('password'));
    home.must(['vault', 'sources', '--disable', name]);
    await assertStopped(tab, /unavailable_in_this_session: the sign-in was stopped: .* is off/);
  });

  test(`${name}: once it is found locked, a stand-in that waits is stopped`, async (t) => {
    const { home, [name]: fake } = homeWithManagers({ [name]: [shop[name]] });
    const { client, tab } = await start(t, home);
    await tab.enter('#password', placeholder('password'));
    fake.set({ desktop: false, session: null });
    // A lock shows only when the manager is next run.
    const other = await client.newTab(site.origin);
    const fill = other.enter('#password', placeholder('password'));
    await assert.rejects(fill, refusal('unavailable_in_this_session'));
    await other.close();
    await assertStopped(tab, /unavailable_in_this_session: the sign-in was stopped: .* is locked/);
  });

  test(`${name}: a fill goes by the item as the manager has it now`, async (t) => {
    const { home, [name]: fake } = homeWithManagers({ [name]: [shop[name]] });
    const { tab } = await start(t, home);
    const fill = () => tab.enter('#password', placeholder('password'));
    const change = (from, to) => {
      fake.set({ items: JSON.parse(JSON.stringify(fake.state.items).replace(from, to)) });
    };
    await tab.goto(site.originOf('www.shop'));
    await assert.rejects(fill(), refusal('origin_mismatch'));
    assert.ok(fake.calls.every(({ args }) => !args.includes('get')));

    await tab.goto(site.origin);
    change(JSON.stringify(PASSWORD), JSON.stringify(NEW_PASSWORD));
    await fill();
    assert.equal((await submitted(tab)).password, NEW_PASSWORD);

    await tab.goto(site.origin);
    change(site.origin, site.originOf('moved'));
    await assert.rejects(fill(), refusal('origin_mismatch'));
    assert.equal(await tab.valueOf('#password'), '');

    await tab.goto(site.originOf('moved'));
    fake.set({ items: [{ ...fake.state.items[0], deletedDate: '2026-01-01', state: 'ARCHIVED' }] });
    await assert.rejects(fill(), refusal('unknown_item'));
  });

  test(`${name}: locked, it is refused when headless, and otherwise asks once`, async (t) => {
    const managers = homeWithManagers({ local: [login('other.test')], [name]: [shop[name]] });
    const { home, [name]: fake } = managers;
    lock(name, managers);
    const { proxy, client, tab } = await start(t, home, { RUST_LOG: 'trace' });
    const assertUnavailable = async (headless) => {
      for (const text of [placeholder('password'), '{{vault:password}}']) {
        await assert.rejects(
          headless.enter('#password', text),
          refusal('unavailable_in_this_session'),
        );
      }
    };
    await assertUnavailable(tab);
    assert.match((await tab.send('Vault.list')).unlisted[0].reason, /is locked/);
    const person = await personAt(t, home);
    await assertUnavailable(
      await (await Cdp.connect(`${proxy.endpoint}?unattended`)).newTab(site.origin),
    );

    const other = await Cdp.connect(proxy.endpoint);
    await Promise.all([
      tab.enter('#password', placeholder('password')),
      other.send('Vault.unlock', { source: name }),
      person.answer(MASTER_PROMPT, 'a slip').then(async () => {
        await person.shows(/did not take/);
        await person.answer(MASTER_PROMPT, MASTER_PASSWORD);
      }),
    ]);
    await tab.enter('#password', placeholder('password'));
    assert.equal((await submitted(tab)).password, PASSWORD);
    assert.equal(person.stdout.match(/Master password/g).length, 2);

    const files = readdirSync(home.folder, { withFileTypes: true }).filter((it) => it.isFile());
    const written = [
      ...[person.stdout, proxy.stderr, ...client.frames, ...other.frames],
      ...fake.calls.flatMap(({ args }) => args),
      ...files.map((file) => readFileSync(join(home.folder, file.name), 'utf8')),
    ];
    for (const secret of [MASTER_PASSWORD, fake.state.session]) assertNoLeak(written, secret);
  });
}

test('a manager that is locked later asks again, and a no is not asked twice', async (t) => {
  const { home, bw } = homeWithManagers({ bw: [shop.bw] });
  const { tab } = await start(t, home);
  const person = await personAt(t, home);
  const fill = () => tab.enter('#password', '{{vault:bw:shop.password}}');
  await tab.send('Vault.unlock', { source: 'bw' });
  await fill();
  bw.set({ session: null });
  await Promise.all([
    assert.rejects(fill(), refusal('declined')),
    person.answer(MASTER_PROMPT, ''),
  ]);
  await assert.rejects(fill(), refusal('declined'));
  assert.equal(person.stdout.match(/Master password/g).length, 1);
  assert.deepEqual((await tab.send('Vault.list')).items, []);
  await assert.rejects(tab.send('Vault.unlock', { source: 'keepass' }), /source must be op or bw/);
  await assert.rejects(tab.send('Vault.unlock', { source: 'op' }), /not signed in/);
});

test("Bitwarden's strong passwords are masked before any fill, and its re-prompt always asks", async (t) => {
  const { home } = homeWithManagers({ bw: [{ ...shop.bw, reprompt: 1 }] });
  const { tab } = await start(t, home);
  const placeholder = '{{vault:bw:shop.password}}';
  await until(async () => (await tab.evaluate(JSON.stringify(PASSWORD))) === placeholder);
  await assert.rejects(tab.enter('#password', placeholder), refusal('prompt_unavailable'));
  const person = await personAt(t, home);
  await answering(person, 'y', tab.enter('#password', placeholder));
  await assert.rejects(
    answering(person, 'n', tab.enter('#password', placeholder)),
    refusal('declined'),
  );
});

test("a manager's card gets its page and frame from the person, once", async (t) => {
  const fields = { ccnum: CARD_NUMBER, cvv: '123', expiry: '202907', cardholder: 'Octo Cat' };
  const { home } = homeWithManagers({
    local: [login('other.test')],
    op: [opItem('CREDIT_CARD', 'Visa', fields)],
  });
  home.configure('[cards]\nallow_headless_browser = true');
  const { tab } = await start(t, home);
  const inputs = ['number', 'csc', 'exp'].map(
    (part) => `<input name=${part} autocomplete=cc-${part}>`,
  );
  const form = `<form method=post action=/session>${inputs.join('')}</form>
    <script>onmessage = () => document.forms[0].submit()</script>`;
  const checkout = site.page(`<iframe src="${site.page(form, 'pay')}" width=700></iframe>`);
  const fill = () => tab.send('Vault.fill', { item: 'op:visa' });
  await tab.goto(checkout);
  await assert.rejects(fill(), refusal('headless_card_refused'));

  const person = await personAt(t, home);
  const agree = async () => {
    await person.shows(/wants to tie "op:visa" to this site[^]*frame: http:\/\/pay\.localhost/);
    await person.answer(ALLOW, 'y');
    await person.shows(/PAY with the card "op:visa"/);
    await person.answer(ALLOW, 'y');
  };
  await Promise.all([fill(), agree()]);
  await tab.evaluate('frames[0].postMessage("", "*")');
  assert.deepEqual(await site.takeForm(), { number: CARD_NUMBER, csc: '123', exp: '07/29' });
  const { origins, frame_origins } = home.items().at(-1);
  assert.deepEqual([origins, frame_origins], [[site.origin], [site.originOf('pay')]]);

  await tab.goto(checkout);
  await answering(person, 'y', fill());
  await tab.goto(checkout.replace('shop.', 'elsewhere.'));
  await assert.rejects(fill(), refusal('origin_mismatch'));
  assert.equal(person.prompts(), 3);
});

test('an address that the person refuses stays without a site', async (t) => {
  const identity = { address1: '1 Main St', city: 'Town' };
  const { home } = homeWithManagers({ bw: [bwItem(4, 'Home', { identity })] });
  const { tab } = await start(t, home);
  const page = site.page('<input id=city autocomplete=address-level2>');
  const fill = () => tab.goto(page).then(() => tab.enter('#city', '{{vault:city}}'));
  await assert.rejects(fill(), refusal('prompt_unavailable'));
  const person = await personAt(t, home);
  await assert.rejects(answering(person, 'n', fill()), refusal('declined'));
  assert.deepEqual(home.items()[0].origins, []);
  await answering(person, 'y', fill());
  await fill();
  assert.equal(await tab.valueOf('#city'), 'Town');
});

test('a page that a client wrote is never offered as the site of an address', async (t) => {
  const { home } = homeWithManagers({ bw: [bwItem(4, 'Home', { identity: { city: 'Town' } })] });
  const { tab } = await start(t, home);
  const person = await personAt(t, home);
  const html = '<input id=city autocomplete=address-level2>';
  await tab.send('Page.setDocumentContent', { frameId: tab.targetId, html });
  await assert.rejects(tab.enter('#city', '{{vault:city}}'), refusal('untrusted_document'));
  assert.equal(person.prompts(), 0);
});

test("a site with a manager's login is not asked for another", async (t) => {
  const { home } = homeWithManagers({ bw: [bwLogin('Shop', site.origin, { password: PASSWORD })] });
  const { tab } = await start(t, home);
  await assert.rejects(tab.enter('#user', '{{vault:username}}'), refusal('unknown_item'));
});

test('the question for a master password goes with its page or client', async (t) => {
  const managers = homeWithManagers({ bw: [shop.bw] });
  lock('bw', managers);
  const { proxy, tab } = await start(t, managers.home);
  const person = await personAt(t, managers.home);
  const fill = tab.enter('#password', '{{vault:bw:shop.password}}');
  await person.shows(MASTER_PROMPT);
  const leaving = await Cdp.connect(proxy.endpoint);
  leaving.send('Vault.unlock', { source: 'bw' }).catch(() => {});
  await Promise.all([assert.rejects(fill, refusal('origin_changed')), tab.goto(site.origin)]);
  await person.shows(/withdrawn[^]*client 2 needs Bitwarden unlocked[^]*Master password/);
  await leaving.close();
  await person.shows(/withdrawn/);
});

test("a manager's login can be made direct, or be pinned to a path", async (t) => {
  const { home } = homeWithManagers({ bw: [shop.bw] });
  const edit = (...flags) => home.run(['vault', 'edit', 'bw:shop', ...flags]);
  const { tab } = await start(t, home);
  const readBack = async () => {
    await tab.goto(site.origin);
    await tab.enter('#password', '{{vault:bw:shop.password}}');
    return tab.spell('#password');
  };
  assertStandIn(await readBack(), PASSWORD);
  edit('--sealed', 'false');
  assert.equal(await readBack(), PASSWORD);
  assert.match(edit('--sealed-path', 'session').stderr, /must be a path/);
  edit('--sealed-path', '/session');
  assert.equal(home.items()[0].sealed_path, '/session');
});

test('a hung manager holds up only the fill that needs it', async (t) => {
  const local = [login(site.origin, { name: 'own' })];
  const atBank = opLogin('Bank', site.originOf('bank'), { password: NEW_PASSWORD });
  const { home, bw } = homeWithManagers({ local, op: [atBank], bw: [shop.bw] });
  bw.set({ hangs: true });
  const { client, tab } = await start(t, home);
  let hasEnded = false;
  const waiting = tab
    .enter('#password', '{{vault:bw:shop.password}}')
    .finally(() => (hasEnded = true));

  const other = await client.newTab();
  for (const [origin, text, password] of [
    [site.origin, '{{vault:own.password}}', PASSWORD],
    [site.originOf('bank'), '{{vault:password}}', NEW_PASSWORD],
  ]) {
    await other.goto(origin);
    await other.enter('#password', text);
    assert.equal((await submitted(other)).password, password);
  }
  await other.close();
  assert.deepEqual([await tab.valueOf('#password'), hasEnded], ['', false]);
  bw.set({ hangs: false });
  await waiting;
  await assert.rejects(tab.enter('#password', '{{vault:password}}'), refusal('ambiguous_item'));
});

test("a manager's failure is a refusal without its output, and one that is off is not run", async (t) => {
  const { home, bw } = homeWithManagers({ bw: [shop.bw] });
  const { proxy, client, tab } = await start(t, home);
  const fill = () => tab.enter('#password', '{{vault:bw:shop.password}}');
  await tab.send('Vault.list');
  bw.set({ complains: `crashed at ${NEW_PASSWORD}` });
  await assert.rejects(fill(), /vault_unavailable: Bitwarden failed/);
  assertNoLeak([...client.frames, proxy.stderr], NEW_PASSWORD);

  home.must(['vault', 'sources', '--disable', 'bw']);
  const runs = bw.calls.length;
  await assert.rejects(fill(), /unavailable_in_this_session: .* is off/);
  assert.deepEqual([await tab.send('Vault.list'), bw.calls.length], [{ items: [] }, runs]);
});

test("the agent of `run` gets no manager's token, whatever its variable is called", () => {
  const { home } = homeWithManagers({ local: [login(site.origin)] });
  home.configure('[sources.op]\ntoken_variable = "CI_TOKEN"');
  const args = ['run', '--upstream', chromium.endpoint, '--', 'env'];
  const variables = home.must(args, { env: { CI_TOKEN: SERVICE_TOKEN, CI_OTHER: 'kept' } });
  assert.match(variables, /^CI_OTHER=kept$/m);
  assert.doesNotMatch(variables, /CI_TOKEN|BW_SESSION/);
});

test('op: a stand-in that waits outlives a fresh list, which has no secrets', async (t) => {
  const { home, op } = homeWithManagers({ op: [shop.op] });
  const { client, tab } = await start(t, home);
  await tab.enter('#password', '{{vault:op:shop.password}}');
  const lists = () => op.calls.filter(({ args }) => args.includes('list')).length;
  const before = lists();
  // A list is used again for 20 s.
  await sleep(20_000);
  await client.send('Vault.list');
  assert.ok(lists() > before);
  assert.equal((await submitted(tab)).password, PASSWORD);
});
