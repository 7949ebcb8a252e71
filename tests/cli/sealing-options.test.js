// What an item remembers about sealing: on the command line, in the lists and in the files.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { decrypt, encrypt, storedItems } from '../support/fernet.js';
import { Home } from '../support/fillgate.js';
import { bwLogin, homeWithManagers } from '../support/managers.js';
import { PASSWORD, card, login } from '../support/secrets.js';

const SITE = 'https://shop.example';
const MEMBER = '/json params[0] of auth.login';
const inBitwarden = (name) => bwLogin(name, SITE, { username: name, password: PASSWORD });
const read = (home, file) => readFileSync(home.path(file), 'utf8');
const opened = (home, file) => JSON.parse(decrypt(read(home, 'vault.key'), read(home, file)));

/** An item's choices as they are listed, with no key for what the list leaves out. */
function choices(home, name) {
  const entries = Object.entries(home.items().find((item) => item.name === name));
  return Object.fromEntries(entries.filter(([key]) => /^(sealed|direct)/.test(key)));
}

/** Whether each item is sealed, where the config's default is on and where it is off. */
function sealedByName(home) {
  const [on, off] = [true, false].map((byDefault) => {
    home.configure(`sealed_by_default = ${byDefault}`);
    return home.items();
  });
  return Object.fromEntries(on.map(({ name, sealed }, at) => [name, [sealed, off[at].sealed]]));
}

function fixtureWith(name, titles) {
  const home = Home.fromFixture(name);
  const { env } = homeWithManagers({ bw: titles.map(inBitwarden) }).home;
  home.env = { ...env, FILLGATE_HOME: home.folder };
  return home;
}

for (const name of ['shop', 'bw:shop']) {
  const start = () => {
    const { home } = homeWithManagers({ local: [login(SITE)], bw: [inBitwarden('shop')] });
    home.configure('sealed_by_default = true');
    return home;
  };

  test(`${name} keeps direct fields and members, and --sealed true undoes the former`, () => {
    const home = start();
    const edit = (...flags) => (home.must(['vault', 'edit', name, ...flags]), choices(home, name));
    assert.deepEqual(choices(home, name), { sealed: true });
    assert.deepEqual(edit('--direct', 'otp'), { sealed: true, direct: ['otp'] });
    const all = { sealed: true, direct: ['password', 'otp'], sealed_members: [MEMBER, '/in key'] };
    edit('--direct', 'password', '--direct', 'otp', '--add-member', MEMBER);
    assert.deepEqual(edit('--add-member', '/in key', '--add-member', MEMBER), all);
    assert.deepEqual(edit('--ask', 'session'), all);
    assert.deepEqual(sealedByName(home)[name], [true, false], 'it still follows the config');
    assert.deepEqual(edit('--sealed', 'true', '--direct', 'otp'), { ...all, direct: ['otp'] });
    assert.deepEqual(edit('--sealed', 'true', '--remove-member', MEMBER), {
      sealed: true,
      sealed_members: ['/in key'],
    });
    assert.deepEqual(edit('--sealed', 'false', '--remove-member', '/in key'), { sealed: false });
  });

  test(`${name} takes no bad field or member, and none past the limits`, () => {
    const home = start();
    const longest = `/ ${'é'.repeat(255)}`;
    const members = [longest, ...Array.from({ length: 31 }, (_, index) => `/in key${index}`)];
    home.must(['vault', 'edit', name, ...members.flatMap((member) => ['--add-member', member])]);
    for (const [flag, value, error] of [
      ['--direct', 'username', /possible values: password, otp/],
      ['--add-member', 'in key', /a path, a space and the member/],
      ['--add-member', '/in', /a path, a space and the member/],
      ['--add-member', '/in ', /a path, a space and the member/],
      ['--add-member', '/in \x1b[2Jkey', /control characters/],
      ['--add-member', `${longest}x`, /at most 512 bytes/],
      ['--add-member', '/in more', /at most 32 sealed members/],
      ['--remove-member', '/in more', /has no member "\/in more"/],
    ]) {
      const { status, stderr } = home.run(['vault', 'edit', name, '--sealed=false', flag, value]);
      assert.notEqual(status, 0);
      assert.match(stderr, error);
    }
    assert.deepEqual(choices(home, name), { sealed: true, sealed_members: members });
  });
}

test('--stdin sets both lists whole, and only for a login', () => {
  const given = { sealed: true, direct: ['otp'], sealed_members: [MEMBER] };
  const home = new Home([login(SITE, given), card(SITE)]);
  const edit = (name, changes) =>
    home.run(['vault', 'edit', name, '--stdin'], { input: JSON.stringify(changes) }).stderr;
  assert.match(edit('shop', { direct: ['cvc'] }), /direct takes only password and otp/);
  assert.match(edit('shop', { direct: true }), /direct must be a list/);
  assert.match(edit('shop', { sealed_members: [7] }), /sealed_members must be a list/);
  assert.match(edit('visa', { direct: ['password'] }), /only a login/);
  assert.match(edit('visa', { sealed_members: [MEMBER] }), /only a login/);
  assert.deepEqual(choices(home, 'shop'), given);
  assert.equal(edit('shop', { direct: ['password'], sealed_members: [] }), '');
  assert.deepEqual(choices(home, 'shop'), { sealed: true, direct: ['password'] });
});

test('an item that is added, imported or edited with no word on sealing follows the config', () => {
  const home = new Home([login(SITE), card(SITE)]);
  const file = `${home.temp}/export.csv`;
  writeFileSync(file, 'name,url,username,password\nmail,https://mail.example,ann,made up\n');
  home.must(['vault', 'import', file]);
  home.must(['vault', 'edit', 'shop', '--label', 'The shop']);
  assert.deepEqual(
    storedItems(home).map(({ sealed }) => sealed),
    [null, null, null],
  );
  const follows = [true, false];
  assert.deepEqual(sealedByName(home), { shop: follows, visa: [false, false], mail: follows });
});

test("Vault.list applies the config's default, as the command line does", async (t) => {
  const local = [login(SITE, { direct: ['otp'], sealed_members: [MEMBER] }), card(SITE)];
  const { home } = homeWithManagers({ local, bw: [inBitwarden('shop')] });
  home.configure('sealed_by_default = true');
  const proxy = await home.serve();
  t.after(() => proxy.stop());
  const tab = await (await Cdp.connect(proxy.endpoint)).newTab();
  const { items } = await tab.send('Vault.list');
  assert.deepEqual(items, home.items());
  assert.deepEqual(
    items.map(({ sealed }) => sealed),
    [true, false, true],
  );
});

test('version 1 of both files keeps unset, true and false, also once it is written anew', () => {
  const home = fixtureWith('sealing-v1', ['unset', 'on', 'off']);
  const own = { unset: [true, false], on: [true, true], off: [false, false] };
  const expected = { ...own, 'bw:unset': own.unset, 'bw:on': own.on, 'bw:off': own.off };
  const versions = () => ['vault.enc', 'sources.enc'].map((file) => opened(home, file).version);
  assert.deepEqual(sealedByName(home), expected);
  assert.deepEqual(versions(), [1, 1]);
  const before = home.items();
  assert.equal(before.filter((item) => item.sealed_path === '/session').length, 2);
  for (const name of ['on', 'bw:on']) home.must(['vault', 'edit', name, '--ask', 'never']);
  assert.deepEqual(versions(), [3, 3]);
  assert.deepEqual(home.items(), before);
  assert.deepEqual(sealedByName(home), expected);
});

for (const [fixture, file, prefix, titles] of [
  ['vault-v2', 'vault.enc', '', []],
  ['sources-v2', 'sources.enc', 'bw:', ['unset', 'on', 'off']],
]) {
  test(`format version 2 of ${file} opens whole, and a newer one is left alone`, () => {
    const home = fixtureWith(fixture, titles);
    const {
      [`${prefix}unset`]: unset,
      [`${prefix}on`]: on,
      [`${prefix}off`]: off,
    } = sealedByName(home);
    assert.deepEqual(
      { unset, on, off },
      { unset: [true, false], on: [true, true], off: [false, false] },
    );
    assert.deepEqual(choices(home, `${prefix}on`), {
      sealed: true,
      direct: ['otp'],
      sealed_members: [MEMBER],
      sealed_path: '/json',
    });

    const document = JSON.stringify({ ...opened(home, file), version: 999 });
    const newer = encrypt(read(home, 'vault.key'), document);
    writeFileSync(home.path(file), newer);
    const { stderr } = home.run(['vault', 'edit', `${prefix}on`, '--direct', 'password']);
    assert.match(stderr, /version 999, which needs a newer fillgate/);
    assert.equal(read(home, file), newer);
  });
}
