// Secrets and extra fields in `fillgate vault`, in imports, and in the stored files.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { decrypt, storedItems } from '../support/fernet.js';
import { Home } from '../support/fillgate.js';
import { assertLeft, imported, summary, table, zip } from '../support/imports.js';
import { API_KEY, KEY_PART, PIN, middleOf, newKeyFile, secret } from '../support/keys.js';
import { PASSWORD, assertNoLeak, login } from '../support/secrets.js';

const [SITE, OTHER] = ['https://shop.example', 'https://api.example'];
const KEY_FILE = newKeyFile();
const valuesOf = (home) => storedItems(home).map(({ values }) => values);
const edit = (home, changes) =>
  home.run(['vault', 'edit', 'shop', '--stdin'], { input: JSON.stringify(changes) });

test('values are stored with one kind of line break, listed by name, and scrubbed', () => {
  const home = new Home([
    secret(SITE, { value: `${API_KEY}\n` }),
    secret(SITE, { name: 'pem', value: KEY_FILE.replaceAll('\n', '\r\n') }),
    login(SITE, { extra: { pin: '0042' } }),
  ]);
  assert.deepEqual(valuesOf(home), [
    { value: API_KEY },
    { value: KEY_FILE },
    { username: 'octo', password: PASSWORD, pin: '0042' },
  ]);
  assert.deepEqual(
    home.items().map(({ kind, fields, sealed }) => [kind, fields.join(), sealed]),
    [
      ['secret', 'value', true],
      ['secret', 'value', true],
      ['login', 'username,password,pin', true],
    ],
  );
  assertNoLeak([home.must(['vault', 'list']), JSON.stringify(home.items())], KEY_PART);
  const input = `${API_KEY} sk_live_4eC39Zz8Lk2mQw7Rt5Yx pin=0042 ${JSON.stringify(KEY_FILE)}`;
  assert.equal(
    home.must(['scrub', '--credentials=false'], { input }),
    '{{vault:api.value}} sk_live_4eC39Zz8Lk2mQw7Rt5Yx pin={{vault:shop.pin}} "{{vault:pem.value}}"',
  );
});

test('what does not fit is refused with its cause, and is not quoted', () => {
  const home = new Home();
  const many = Object.fromEntries(Array.from({ length: 33 }, (_, at) => [`f${at}`, 'x']));
  for (const [item, cause] of [
    [secret(SITE, { value: 'x'.repeat(16 * 1024 + 1) }), /value is over 16 KiB/],
    [secret(SITE, { value: ' \n' }), /value is missing/],
    [secret(SITE, { extra: { pin: PIN } }), /kind secret has no pin/],
    [login(SITE, { pin: PIN }), /unknown key "pin"/],
    [login(SITE, { extra: API_KEY }), /extra must be an object/],
    [login(SITE, { extra: { [API_KEY]: 'pin' } }), /name must be lower-case/],
    [login(SITE, { extra: { password: PIN } }), /built-in field/],
    [login(SITE, { extra: { new_password: PIN } }), /built-in field/],
    [login(SITE, { extra: { pin: '1\n2' } }), /line break/],
    [login(SITE, { extra: many }), /at most 32 extra fields/],
  ]) {
    const { status, stderr } = home.run(['vault', 'add', '--stdin'], {
      input: JSON.stringify(item),
    });
    assert.equal(status, 1);
    assert.match(stderr, cause);
    assertNoLeak(stderr, KEY_PART);
  }
});

test("an edit changes one extra field, and a removed one's exceptions go with it", () => {
  const home = new Home([login(SITE, { extra: { pin: PIN, answer: 'Fluffy' } })]);
  const flags = (...all) => home.run(['vault', 'edit', 'shop', ...all]);
  assert.equal(edit(home, { extra: { pin: '7305' } }).status, 0);
  assert.match(edit(home, { extra: { pin: ' ' } }).stderr, /only white space/);
  assert.match(flags('--direct', 'pim').stderr, /shop has no field pim/);
  flags('--direct', 'answer', '--add-box', 'answer a1', '--add-member', 'answer /rpc arg');
  const exceptions = () => home.items().map((it) => [it.direct, it.boxes, it.sealed_members]);
  assert.deepEqual(exceptions(), [[['answer'], ['answer a1'], ['answer /rpc arg']]]);
  flags('--remove-extra', 'answer');
  assert.deepEqual(exceptions(), [[undefined, undefined, undefined]]);
  assert.deepEqual(valuesOf(home), [{ username: 'octo', password: PASSWORD, pin: '7305' }]);
});

test('the wizard hides a key, a pasted key file and a PIN', async () => {
  const home = new Home([login(SITE)]);
  const long = API_KEY.repeat(150);
  for (const [args, answers, typed] of [
    [['add', '--kind', 'secret'], { Name: 'api', Sites: 'api.example' }, `${long}\r`],
    [['add', '--kind', 'secret'], { Name: 'pem', Sites: 'api.example' }, KEY_FILE],
    [['add', '--kind', 'secret'], { Name: 'two', Sites: 'api.example' }, 'one\rtwo\x04'],
    [['edit', 'shop', '--extra', 'pin'], {}, `${PIN}\r`],
  ]) {
    const terminal = home.terminal(['vault', ...args]);
    for (const [prompt, answer] of Object.entries(answers)) {
      await terminal.answer(new RegExp(prompt), answer);
    }
    await terminal.shows(/\(hidden\): /);
    terminal.type(typed);
    const { status, stdout } = await terminal.ended;
    assert.equal(status, 0, stdout);
    assertNoLeak(stdout, `${KEY_PART} ${middleOf(KEY_FILE)}`);
  }
  const stored = valuesOf(home).map(({ pin, value }) => pin ?? value);
  assert.deepEqual(stored, [PIN, long, KEY_FILE, 'one\ntwo']);
});

test("Bitwarden's hidden fields are imported, and a key only for a site of its own", () => {
  const hidden = (name, value) => ({ name, value, type: 1 });
  const fields = [hidden('PIN', PIN), hidden('Pin', '7305'), { name: 'Town', value: 'x', type: 0 }];
  const content = JSON.stringify({
    items: [
      { type: 1, name: 'Shop', login: { uris: [{ uri: SITE }], password: PASSWORD }, fields },
      { type: 2, name: 'API', secureNote: { type: 0 }, fields: [hidden('Key', API_KEY)] },
    ],
  });
  const shop = { name: 'shop', origins: [SITE], password: PASSWORD, pin: PIN, pin_2: '7305' };
  const { items, report } = imported(content, '--origin', SITE);
  assert.deepEqual(items.map(summary), [shop]);
  assert.match(report, /^Skipped item 2 \(API\): .*--secret-origin/m);
  assertLeft(report, 'fields');
  const both = imported(content, '--secret-origin', OTHER).items.map(summary);
  assert.deepEqual(both, [shop, { name: 'api', origins: [OTHER], value: API_KEY }]);
});

test("1Password's concealed fields and API credentials, and NordPass's hidden fields", () => {
  const item = (categoryUuid, title, url, details, field) => ({
    categoryUuid,
    overview: { title, url },
    details: { ...details, sections: [{ fields: [field] }] },
  });
  const answer = { id: 'x', title: "Mother's name", value: { concealed: 'Ada' } };
  const loginFields = [{ name: 'pin', fieldType: 'P', value: PIN }];
  const items = [
    item('001', 'Shop', SITE, { password: PASSWORD, loginFields }, answer),
    item('112', 'API', OTHER, {}, { id: 'credential', value: { concealed: API_KEY } }),
  ];
  const data = JSON.stringify({ accounts: [{ vaults: [{ items }] }] });
  const shop = { name: 'shop', origins: [SITE], password: PASSWORD, pin: PIN };
  assert.deepEqual(imported(zip({ 'export.data': data })).items.map(summary), [
    { ...shop, mothers_name: 'Ada' },
    { name: 'api', origins: [OTHER], value: API_KEY },
  ]);

  const header =
    'name,url,additional_urls,username,password,note,cardholdername,type,custom_fields';
  const custom_fields = JSON.stringify([{ type: 'hidden', label: 'PIN', value: PIN }]);
  const row = { name: 'Shop', url: SITE, password: PASSWORD, type: 'password', custom_fields };
  const nordPass = imported(table(header, row));
  assert.deepEqual(nordPass.items.map(summary), [shop]);
  assert.doesNotMatch(nordPass.report, /Not imported/);
});

test('a version 3 vault with a secret and extra fields opens whole, and version 2 becomes 3', () => {
  const home = Home.fromFixture('secrets-v3');
  assert.deepEqual(
    home.items().map(({ fields, direct, sealed_members }) => [fields, direct, sealed_members]),
    [
      [['value'], undefined, undefined],
      [['password', 'answer', 'pin'], ['answer'], ['pin /rpc arg']],
    ],
  );
  const masked = home.must(['scrub', '--credentials=false'], { input: `${API_KEY} pin=${PIN}` });
  assert.equal(masked, '{{vault:api.value}} pin={{vault:bank.pin}}');

  const older = Home.fromFixture('vault-v2');
  const before = older.items();
  older.add(secret(SITE));
  assert.deepEqual(older.items().slice(0, -1), before);
  const [key, token] = ['vault.key', 'vault.enc'].map((it) => readFileSync(older.path(it), 'utf8'));
  assert.equal(JSON.parse(decrypt(key, token)).version, 3);
});
