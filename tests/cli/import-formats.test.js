// What each program's export gives, and what the report says of the rest.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { Home } from '../support/fillgate.js';
import {
  NOTE,
  OTPAUTH,
  SEED,
  assertLeft,
  csv,
  imported,
  run,
  summary,
  table,
  zip,
} from '../support/imports.js';
import { CARD_NUMBER, PASSWORD, assertNoLeak } from '../support/secrets.js';

const [A, B, C] = ['https://a.test', 'https://b.test', 'https://c.test'];
const DELETE = /plaintext: delete it/;
const KEEPASS = 'Account,Login Name,Password,Web Site,Comments'.split(',');
const SAFARI = csv([
  ['Title', 'URL', 'Username', 'Password', 'Notes', 'OTPAuth'],
  ['Shop', A, 'octo', PASSWORD, '', OTPAUTH],
]);

const shop = (more) => ({
  name: 'shop',
  origins: [A],
  username: 'octo',
  password: PASSWORD,
  ...more,
});
const passwords = ({ items }) => items.map(({ values }) => values.password);

test("KeePass's backslashes are read as escapes only in a file as KeePass writes it", () => {
  const values = [PASSWORD, 'ab\\cd', 'ends\\', '\\\\two', 'a\\"b', '","'];
  const rows = values.map((value, n) => [`Bank ${n}`, `corp\\u${n}`, value, A, 'the "good"\none']);
  const quoted = (cell) => `"${cell.replace(/["\\]/g, '\\$&')}"`;
  const original = [KEEPASS, ...rows].map((row) => `${row.map(quoted).join()}\r\n`).join('');
  const { items, report } = imported(`\ufeff${original}`);
  assert.deepEqual(
    items.map(summary),
    rows.map(([, username, password], n) => ({
      name: `bank ${n}`,
      origins: [A],
      username,
      password,
    })),
  );
  assert.match(report, /KeePass CSV: 6 added/);
  assertLeft(report, 'Comments');
  assert.match(run(new Home(), original.slice(0, -6)).stderr, /opens a quote/);

  const shorter = `"Account","Password","Web Site","Comments"\n"Bank","a\\\\b","${A}",""`;
  assert.deepEqual(passwords(imported(shorter)), ['a\\b']);

  const cells = ['ab\\\\cd', 'a\\b"', 'one\\slash', PASSWORD];
  const resaved = [KEEPASS, ...cells.map((cell, n) => ['Bank', `u${n}`, cell, A, ''])];
  for (const quoteAll of [false, true]) {
    const result = imported(csv(resaved, { quoteAll }));
    assert.deepEqual(passwords(result), cells.slice(2));
    assert.match(result.report, /^Skipped line 2 \(Bank\): another program saved this file/m);
  }
});

test("KeePassXC's recycle bin and placeholders stay out", () => {
  const bins = ['Papierkorb', 'Corbeille/Banques', 'Корзина', 'ゴミ箱', 'Κάδος Ανακύκλωσης'];
  const placeholders = '{S:pin} pw{TOTP} {totp} {REF:P@I:0A} {USERNAME}1 {URL:HOST} {DT_YEAR}';
  const literal = ['a{b}c', '{TOTP', '{S:open', '{é}{{}', '{TITLES}'];
  const row = (Password, n, Group = 'Root') => ({ Group, Username: `u${n}`, Password, URL: A });
  const content = table(
    'Group,Title,Username,Password,URL',
    ...bins.map((bin) => row('deleted', 0, `Root/${bin}`)),
    ...[...placeholders.split(' '), ...literal].map((value, n) => row(value, n)),
    { ...row('x'), Username: '{S:login}' },
    { ...row('x'), URL: 'https://{S:host}.a.test' },
  );
  const result = imported(content);
  assert.deepEqual(passwords(result), literal);
  assert.equal(result.report.match(/in the recycle bin/g).length, bins.length);
  assert.equal(result.report.match(/has a placeholder/g).length, 8);
});

test('one account with two passwords is pointed out', () => {
  const row = (Group, Password) => ({ Group, Title: 'Bank', Username: 'octo', Password, URL: A });
  const rows = [row('Root/Old', 'first'), row('Root', PASSWORD)];
  const { report } = imported(table('Group,Title,Username,Password,URL', ...rows));
  assert.match(report, /^Check bank-2 \(line 3\): bank is the same account with another password/m);
});

test('Proton Pass gives each account and each URL that it fills on', () => {
  const base = { type: 'login', name: 'Shop', url: `${A}/`, password: PASSWORD, vault: 'Own' };
  const modes = [0, 1, 2, 3, 4, 5, 6].map((mode) => ({ url: `https://m${mode}.test/`, mode }));
  const { items, report } = imported(
    table(
      'type,name,url,autofillUrls,email,username,password,note,totp,createTime,modifyTime,vault',
      { ...base, email: 'al@mail.test', totp: OTPAUTH },
      { ...base, email: 'bo@mail.test', url: `${A}/?to=1,https://query.test, ${B}/` },
      {
        ...base,
        email: 'cy@mail.test',
        username: 'cy',
        url: '',
        autofillUrls: JSON.stringify(modes),
      },
      { ...base, type: 'wifi' },
    ),
  );
  const origins = [0, 1, 3, 6].map((mode) => `https://m${mode}.test`);
  assert.deepEqual(items.map(summary), [
    shop({ username: 'al@mail.test', totp: OTPAUTH }),
    shop({ name: 'shop-2', username: 'bo@mail.test', origins: [A, B] }),
    shop({ name: 'shop-3', username: 'cy', origins }),
  ]);
  assert.match(report, /Proton Pass CSV: 3 added, 0 already there, 1 skipped/);
  assertLeft(report, 'email', 'URLs that name no site to fill on');
});

test('Dashlane gives its authenticator key, and a later username if the first is empty', () => {
  for (const [column, totp] of Object.entries({ otpUrl: OTPAUTH, otpSecret: SEED })) {
    const header = `username,username2,username3,title,password,note,url,category,${column}`;
    const row = { username2: 'octo', title: 'Shop', password: PASSWORD, url: A, [column]: totp };
    const { items, report } = imported(table(header, row));
    assert.deepEqual(items.map(summary), [shop({ totp })]);
    assert.match(report, DELETE);
    assertLeft(imported(table(header, { ...row, username: 'first' })).report, 'username2');
  }
});

test('NordPass gives its further URLs, and its folders are no items', () => {
  const { items, report } = imported(
    table(
      'name,url,additional_urls,username,password,note,cardholdername,cardnumber,folder,type',
      { name: 'Work', type: 'folder' },
      { name: 'Home' },
      {
        ...{ name: 'Shop', url: A, additional_urls: JSON.stringify([`${B}/a,b.test`, C]) },
        ...{ username: 'octo', password: PASSWORD, folder: 'Work', type: 'password' },
      },
    ),
  );
  assert.deepEqual(items.map(summary), [shop({ origins: [A, B, C] })]);
  assert.match(report, /NordPass CSV: 1 added, 0 already there, 0 skipped.\nNot needed: folder\n/);
  assert.match(report, DELETE);
});

test("Keeper's CSV is read with no header, but no other file is taken for it", () => {
  const rows = [
    ['Work', 'Memo', '', '', '', '', '', 'Website', 'none', 'Password', 'x'],
    ['Work', 'Shop', 'octo', PASSWORD, A, '', '', 'PIN', '4711', 'TFC:Keeper', OTPAUTH],
    ['', 'Mail', 'al', 'other', B, NOTE, ''],
  ];
  const header = 'Folder,Title,Login,Password,Website Address,Notes,Shared Folder'.split(',');
  for (const content of [csv(rows, { quoteAll: true }), csv([header, ...rows.slice(1)])]) {
    const { items, report } = imported(content);
    assert.deepEqual(items.map(summary), [
      shop({ totp: OTPAUTH }),
      { name: 'mail', origins: [B], username: 'al', password: 'other' },
    ]);
    assert.match(report, /Keeper CSV: 2 added/);
    assertLeft(report, 'Notes', 'custom fields');
  }
  assert.match(run(new Home(), csv(rows.slice(1))).stderr, new RegExp(`Keeper.*${header}`));
  for (const row of [
    ['1', 'Work', 'Shop', A, 'first.last', PASSWORD, ''],
    ['Shop', A, 'octo', PASSWORD, B],
  ]) {
    assert.match(run(new Home(), csv([row], { quoteAll: true })).stderr, /needs the header/);
  }
});

test("RoboForm's fields run past the header, and only its own site's match URL is bound", () => {
  const old = imported(
    csv([
      'Name,Url,Login,Pwd,Note,Folder,Rf_fields'.split(','),
      ['Shop', A, 'octo', PASSWORD, '', '/', 'User ID$:txt:octo', `Password$:pwd:${PASSWORD}`],
    ]),
  );
  assert.deepEqual(old.items.map(summary), [shop()]);
  assert.match(old.report, DELETE);

  const { items, report } = imported(
    csv([
      'Name,Url,MatchUrl,Login,Pwd,Note,Folder,RfFieldsV2'.split(','),
      ['Shop', A, 'https://id.a.test', 'octo', PASSWORD, '', '', `TOTP KEY$,,,txt,${SEED}`],
      [
        'Mail',
        B,
        C,
        '$DefaultValue$',
        "'plain",
        '$DefaultValue$',
        '',
        'PIN,,,pwd,4711',
        'Town,,,txt,Ulm',
      ],
      ['Sum', C, '', 'octo', "'=1+1", '', '', ''],
    ]),
  );
  assert.deepEqual(items.map(summary), [
    shop({ origins: [A, 'https://id.a.test'], totp: SEED }),
    { name: 'mail', origins: [B], password: "'plain", pin: '4711' },
  ]);
  assert.match(report, /^Left out of mail \(line 3\): https:..c.test,/m);
  assert.match(report, /^Skipped line 4 \(Sum\): RoboForm may have added the apostrophe/m);
  assertLeft(report, 'custom fields');
});

test('other names of a column are known, and give way to the usual ones', () => {
  for (const [header, row, more] of [
    ['uuid,group,title,url,user,password', ['1', 'Web', 'Shop', A, 'octo', PASSWORD]],
    ['Title,Login,Password,URL,OTP', ['Shop', 'octo', PASSWORD, A, SEED], { totp: SEED }],
    ['name,url,E-mail,password', ['Shop', A, 'octo', PASSWORD]],
    ['name,uri,url,login,username,pwd,password', ['Shop', B, A, 'yes', 'octo', 'x', PASSWORD]],
  ]) {
    assert.deepEqual(imported(csv([header.split(','), row])).items.map(summary), [shop(more)]);
  }
});

test("LastPass's HTML escapes are not stored", () => {
  const rows = ['a&amp;b', 'a&b'].map((password) => ({ url: A, username: 'octo', password }));
  const result = imported(table('url,username,password,extra,name,grouping', ...rows));
  assert.deepEqual(passwords(result), ['a&b']);
  assert.match(result.report, /Skipped line 2: .* HTML escape/);
});

test('deleting is advised only once all that matters is in the vault', () => {
  const header = `name,url,username,password,totp,folder,PIN,,${SEED}`;
  const good = { name: 'Shop', url: A, username: 'octo', password: PASSWORD, folder: 'Work' };
  assert.match(imported(table(header, good)).report, /^Not needed: folder\n.*: delete it/m);
  assert.doesNotMatch(run(new Home(), table(header, good), '--dry-run').stdout, /delete/);
  for (const [rows, line] of [
    [Array(7).fill({ ...good, PIN: '1' }), /^Not imported: PIN \(line 2, .*line 6 and 2 more\)$/m],
    [[{ ...good, '': 'x' }], /^Not imported: column 8 /m],
    [[{ ...good, [SEED]: 'x' }], /^Not imported: column 9 /m],
    [[{ ...good, totp: 'steam://x' }], /^Left out of shop \(line 2\): totp/m],
    [[{ ...good, url: `${A}/ not ${B}` }], /^Left out of shop \(line 2\): https:..b.test,/m],
    [[good, { ...good, url: '' }], /^Skipped line 3/m],
  ]) {
    const content = table(header, ...rows);
    const { home, report, items } = imported(content);
    assert.deepEqual(items.map(summary), [shop()]);
    for (const each of [report, run(home, content).stdout]) {
      assert.match(each, line);
      assert.match(each, /keep it safe/);
      assert.doesNotMatch(each, /delete/);
    }
  }
  const { status, stdout, stderr } = run(new Home(), table(header, { ...good, url: '' }));
  assert.equal(status, 1);
  assert.match(stdout + stderr, /Skipped line 2[^]*each item was skipped/);
});

test("Bitwarden's JSON names the members that were not imported", () => {
  const login = { username: 'octo', password: PASSWORD, uris: [{ uri: A }], fido2Credentials: [] };
  const item = { type: 1, name: 'Shop', id: '1', notes: null, fields: [], login };
  const report = (more) =>
    imported(JSON.stringify({ items: [{ ...item, ...more }] }, null, 2)).report;
  assert.match(report(), DELETE);
  const passkey = { ...login, fido2Credentials: [{ keyValue: SEED }] };
  const more = { notes: NOTE, fields: [{ name: 'PIN', value: SEED }], login: passkey };
  assertLeft(report(more), 'notes', 'fields', 'fido2Credentials');
  assertLeft(report({ notes: '{}' }), 'notes');
});

test('the export in a zip is imported, and the other files are named', () => {
  const alone = imported(zip({ 'Safari/Passwörter.csv': SAFARI, '__MACOSX/._a.csv': '\0\x05' }));
  assert.deepEqual(alone.items.map(summary), [shop({ totp: OTPAUTH })]);
  assert.match(alone.report, DELETE);
  const files = { 'notes.csv': 'title,note\na,b', 'Passwords.csv': SAFARI, 'Cards.json': '{}' };
  const { items, report } = imported(zip(files));
  assert.deepEqual(items.map(summary), [shop({ totp: OTPAUTH })]);
  assert.match(report, /^Not imported from the archive: notes.csv, Cards.json\n.*keep it safe/m);
});

test('a .1pux gives logins, cards and addresses', () => {
  const item = (categoryUuid, title, details, overview) => {
    return { categoryUuid, state: 'active', details, overview: { title, ...overview } };
  };
  const fields = (values) => {
    const list = Object.entries(values).map(([id, value]) => ({ id, value }));
    return { sections: [{ fields: list }] };
  };
  const loginFields = [
    { designation: 'username', value: 'octo' },
    { designation: 'password', value: PASSWORD },
    { fieldType: 'P', value: PASSWORD },
  ];
  const urls = [{ url: C, mode: 'never' }, { url: `${A}/in`, mode: 'default' }, { url: B }];
  const keys = fields({ TOTP_1: { totp: OTPAUTH }, TOTP_2: { totp: SEED } });
  const card = fields({
    cardholder: { string: 'O Cat' },
    ccnum: { creditCardNumber: CARD_NUMBER },
    cvv: { concealed: '123' },
    expiry: { monthYear: 203007 },
    pin: { concealed: '4711' },
    bank: { string: '' },
  });
  const address = { street: '1 Main St\nFlat 2', city: 'Town', zip: '12345', state: '' };
  const twoPasswords = [...loginFields, { designation: 'password', value: 'other' }];
  const items = [
    item('001', 'Shop', { loginFields, notesPlain: NOTE, ...keys }, { url: C, urls }),
    item('005', 'Router', { password: ' pin ' }, { url: B }),
    item('002', 'Visa', card, { url: B }),
    item('004', 'Home', fields({ address: { address } })),
    { ...item('001', 'Old', { loginFields }, { url: C }), state: 'archived' },
    item('001', 'Two', { loginFields: twoPasswords }, { url: C }),
    item('003', 'Note', { notesPlain: NOTE }),
    { categoryUuid: PASSWORD },
  ];
  const content = zip({
    'export.attributes': '{"version":3}',
    'files/1__other.csv': SAFARI,
    'export.data': JSON.stringify({ accounts: [{ vaults: [{ items }] }] }),
  });
  const { items: stored, report } = imported(content, '--origin', C);
  const expiry = { exp_month: '07', exp_year: '2030' };
  const lines = { line1: '1 Main St', line2: 'Flat 2' };
  assert.deepEqual(stored.map(summary), [
    shop({ origins: [A, B], totp: OTPAUTH }),
    { name: 'router', origins: [B], password: ' pin ' },
    { name: 'visa', origins: [C], holder: 'O Cat', number: CARD_NUMBER, cvc: '123', ...expiry },
    { name: 'home', origins: [C], ...lines, city: 'Town', postal_code: '12345' },
  ]);
  assert.match(report, /1Password 1PUX: 4 added, 0 already there, 4 skipped/);
  assert.match(report, /^Not imported from the archive: files.1__other.csv$/m);
  assertLeft(report, 'notesPlain', 'custom fields', 'pin', 'URLs that name no site to fill on');
});

test('a file that fillgate does not read is named, with what to do', () => {
  const json = JSON.stringify;
  const enpass = { category: 'login', trashed: 0, fields: [{ value: PASSWORD }] };
  const half = Buffer.alloc(129 << 20, `${'x'.repeat(1 << 16)}\n`);
  for (const [content, cause] of [
    [Buffer.from('03d9a29a67fb4bb50100', 'hex'), /KeePass database .* export it as CSV/],
    ['<?xml version="1.0"?>\n<KeePassFile></KeePassFile>', /KeePass's XML export; export as CSV/],
    ['<!doctype html><p>', /XML or HTML; export/],
    ['SQLite format 3\0', /SQLite database/],
    [gzipSync(SAFARI), /gzip file; unpack it/],
    [Buffer.from('fa0102ff', 'hex'), /not text/],
    [json({ folders: [], items: [enpass] }), /Enpass's JSON export; export as CSV/],
    [json({ records: [{ password: PASSWORD }] }), /Keeper's JSON/],
    [json({ items: [{ password: PASSWORD }] }), /no Bitwarden export/],
    [json([{ password: PASSWORD }]), /no Bitwarden export/],
    ['{"uuid":"1"}\n***5642bee8-a5ff***\n', /\.1pif export/],
    [
      zip({ 'Proton Pass/data.json': json({ encrypted: false, vaults: {} }) }),
      /Proton Pass's JSON/,
    ],
    [zip({ 'xl/workbook.xml': '<a/>' }), /spreadsheet .* save it as "CSV UTF-8"/],
    [zip({ 'Bookmarks.html': '<a>' }), /holds no CSV of passwords/],
    [zip({ 'a.csv': SAFARI, 'b.csv': SAFARI }), /several exports/],
    [zip({ 'a.csv': `${SAFARI}"cut` }), /"a.csv" in the archive: line 3 opens a quote/],
    [zip({ 'a.csv': SAFARI }, { flags: 1 }), /has a password; unpack it/],
    [zip({ 'a.csv': SAFARI }).subarray(0, -30), /archive is damaged/],
    [zip({ 'a.csv': half, 'b.csv': half }), /unpacks to over 256 MiB/],
  ]) {
    const home = new Home();
    const { status, stdout, stderr } = run(home, content);
    assert.match(stderr, cause);
    assert.deepEqual([status, stdout, existsSync(home.folder)], [1, '', false], String(cause));
    assertNoLeak(stderr);
  }
});

test('an id is named as left behind if no column is known to be the username', () => {
  const row = { name: 'Shop', url: 'https://shop.example', id: 'octo', password: PASSWORD };
  assertLeft(imported(table('name,url,id,password', row)).report, 'id');
});
