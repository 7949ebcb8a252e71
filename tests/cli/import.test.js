// `fillgate vault import`.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, readdirSync, rmSync, watch, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { encrypt, newKey, storedItems } from '../support/fernet.js';
import { BINARY, Home } from '../support/fillgate.js';
import { NOTE, OTPAUTH, SEED, csv, imported, run, saved, summary } from '../support/imports.js';
import { scratch } from '../support/scratch.js';
import { CARD_NUMBER, PASSWORD, assertNoLeak, assertStandIn, login } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { until } from '../support/wait.js';

const SITE = 'https://shop.example';
const URL = `${SITE}/login?next=1`;
const AWKWARD = ` ${PASSWORD},;\t `;
const CHROME = ['name', 'url', 'username', 'password', 'note'];

const CELLS = { T: 'My Shop', U: URL, N: 'octo', P: AWKWARD, O: OTPAUTH, S: SEED, X: NOTE };
for (const [format, header, row, differences] of [
  ['Chrome or Edge', 'name,url,username,password,note', 'T,U,N,P,X'],
  ['Chrome or Edge', 'name,url,username,password', 'T,U,N,P'],
  [
    'Firefox',
    'url,username,password,httpRealm,formActionOrigin,guid,timeCreated,timeLastUsed,timePasswordChanged',
    'U,N,P,,https://other.example,{1},1700000000000,1700000000000,1700000000000',
    { name: 'shop.example' },
  ],
  ['Safari', 'Title,URL,Username,Password,Notes,OTPAuth', 'T,U,N,P,X,O', { totp: OTPAUTH }],
  [
    'Bitwarden',
    'folder,favorite,type,name,notes,fields,reprompt,archivedDate,login_uri,login_username,login_password,login_totp',
    'Work,1,login,T,X,X,0.0,,U,N,P,S',
    { totp: SEED },
  ],
  [
    '1Password',
    'Title,Url,Username,Password,OTPAuth,Favorite,Archived,Tags,Notes',
    'T,U,N,P,O,true,false,work,X',
    { totp: OTPAUTH },
  ],
  [
    'KeePassXC',
    'Group,Title,Username,Password,URL,Notes,TOTP,Icon,Last Modified,Created',
    'Root/Web,T,N,P,U,X,O,0,2026-01-01T00:00:00Z,2026-01-01T00:00:00Z',
    { totp: OTPAUTH },
  ],
  [
    'LastPass',
    'url,username,password,totp,extra,name,grouping,fav',
    'U,N,P,S,X,T,Work,0',
    { totp: SEED },
  ],
]) {
  test(`${format} CSV with ${row.split(',').length} columns imports each value exactly`, () => {
    const cells = row.split(',').map((cell) => CELLS[cell] ?? cell);
    const { report, items } = imported(csv([header.split(','), cells]));
    assert.deepEqual(items.map(summary), [
      { name: 'my shop', origins: [SITE], username: 'octo', password: AWKWARD, ...differences },
    ]);
    assert.equal(items[0].ask, 'never');
    assertNoLeak(JSON.stringify(items), NOTE);
    assert.match(report, new RegExp(`${format} CSV: 1 added, 0 already there, 0 skipped`));
    const hasNote = cells.includes(NOTE);
    assert.equal(/^Not imported: (notes?|extra) \(line 2\)$/im.test(report), hasNote);
    assert.match(report, hasNote ? /plaintext, and .*: keep it safe/ : /plaintext: delete it/);
  });
}

test('a file that went through a spreadsheet gives the same items', () => {
  const rows = [
    ['Shop', URL, 'octo', AWKWARD, NOTE],
    ['Bücher', 'bücher.example', '007', '=1+1', ''],
  ];
  const all = [CHROME, ...rows];
  const blank = ['', '', '', '', ''];
  const expected = imported(csv(all)).items.map(summary);
  assert.equal(expected.length, 2);
  for (const [change, content] of Object.entries({
    'a BOM and CRLF': `\ufeff${csv(all, { newline: '\r\n' })}`,
    'UTF-16 with tabs': Buffer.from(`\ufeff${csv(all, { separator: '\t' })}`, 'utf16le'),
    semicolons: csv(all, { separator: ';' }),
    'a sep= line': `sep=;\n${csv(all, { separator: ';' })}`,
    'all quoted, with no last newline': csv(all, { quoteAll: true }).trimEnd(),
    'header case': csv([['Name', 'URL ', 'User Name', ' PASSWORD ', 'Note'], ...rows]),
    'blank rows': csv([[], CHROME, blank, rows[0], [], rows[1], blank]),
    'a title row': csv([['Passwords; March, 2026', '', '', '', ''], blank, ...all]),
    'moved and empty columns': csv(all.map((row) => ['', ...row.toReversed(), ''])),
    'a repeated header': csv([CHROME, rows[0], CHROME, rows[1]]),
  })) {
    const { items, report } = imported(content);
    assert.deepEqual(items.map(summary), expected, change);
    assert.match(report, / 0 skipped/, change);
  }
});

test('a file that is ambiguous or no export names the cause, and changes nothing', () => {
  const home = new Home([login(SITE)]);
  const before = readFileSync(home.path('vault.enc'));
  const good = ['Good', 'good.example', 'octo', PASSWORD, ''];
  for (const [content, cause] of [
    ['', /is empty/],
    [csv([CHROME]), /holds no items/],
    [csv([good]), /no row names both a URL column and a password column/],
    [csv([[...CHROME, 'Password'], good]), /columns 4 and 6 could both be the password/],
    [Buffer.from(csv([CHROME, good]), 'latin1'), /line 2 is not UTF-8/],
    [`${csv([CHROME, good])}Cut,a.example,octo,"Zq7xK2mV`, /line 3 opens a quote/],
    [`${csv([CHROME, good])}A,a.example,octo,"Zq7x"K2mV,`, /line 3 opens a quote/],
    [`${csv([CHROME])}A,a.example,a,x,"note\nB,b.example,b,"Zq7xK2mV",`, /line 2 opens a quote/],
    [csv([CHROME, good, ['url', 'username', 'password'], good]), /line 3 is a second header/],
    ['name, url, username, password\nA, a.example, octo, Zq7xK2mV', /padded with spaces/],
    ['PK\x03\x04', /zip archive/],
    ['{"encrypted":true,"data":"2.x"}', /export is encrypted/],
    ['{"items":[{"name":"Zq7xK2mV', /not valid JSON/],
    [JSON.stringify({ items: PASSWORD }), /no Bitwarden export/],
  ]) {
    const { status, stderr } = run(home, content);
    assert.equal(status, 1, String(cause));
    assert.match(stderr, cause);
    assertNoLeak(stderr);
  }
  assert.match(home.run(['vault', 'import', home.path('absent')]).stderr, /absent: No such file/);
  assert.deepEqual(readFileSync(home.path('vault.enc')), before);
});

test('each skipped row is reported with its line and its reason', () => {
  const rows = [
    ['Title', 'Url', 'Username', 'Password', 'OTPAuth', 'Archived', 'Notes'],
    ['Kept', URL, 'octo', PASSWORD, 'Zq7xK2mV!', 'FALSE', NOTE],
    [],
    ['App', 'android://aGFzaA==@com.shop/', 'octo', PASSWORD, '', '', ''],
    ['Passkey', URL, 'a', '', '', '', ''],
    ['Old', URL, 'b', PASSWORD, '', 'TRUE', ''],
    ['Rounded', URL, 'c', '1.23457E+11', '', '', ''],
    [PASSWORD, URL, 'd', 'half', 'of it', '', '', 'spilled'],
    [PASSWORD],
    ['\x1b[2JLong', URL, 'e', 'x'.repeat(1025), '', '', ''],
  ];
  const { report, items } = imported(csv(rows, { newline: '\r\n' }));
  assert.deepEqual(items.map(summary), [
    { name: 'kept', origins: [SITE], username: 'octo', password: PASSWORD },
  ]);
  for (const line of [
    /^Left out of kept \(line 2\): totp is not base32/m,
    /^Skipped line 5 \(App\): it has no http or https address/m,
    /^Skipped line 6 \(Passkey\): password is missing/m,
    /^Skipped line 7 \(Old\): it is archived/m,
    /^Skipped line 8 \(Rounded\): a spreadsheet has turned its password/m,
    /^Skipped line 9: it has more cells than the header/m,
    /^Skipped line 10: it ends before the password column/m,
    /^Skipped line 11 \(\\u\{1b\}\[2JLong\): password is over 1024 bytes/m,
    /1 added, 0 already there, 7 skipped/,
  ]) {
    assert.match(report, line);
  }
});

test('no row is lost for standing above the header, or for looking like one', () => {
  const { items, report } = imported(
    csv([
      ['Passwords', 'of March', '', ''],
      ['Bank', 'https://bank.example', 'octo', PASSWORD],
      CHROME,
      ['Website', URL, 'admin', 'Password!', ''],
    ]),
  );
  assert.deepEqual(items.map(summary), [
    { name: 'website', origins: [SITE], username: 'admin', password: 'Password!' },
  ]);
  assert.match(report, /^Skipped line 2: it stands above the header.*\n.*1 added.* 1 skipped/m);
});

test('what a spreadsheet or KeePass left in place of a value is not taken for it', () => {
  const spoiled = ['#N/A', '#NOM?', '#¿NOMBRE?', 'Err:509', '1E+15', '4,47911E+11', '{REF:P@I:0A}'];
  spoiled.push('{S:pin}', 'pw{TOTP}');
  const real = ['#SECRET!', '12E+15', 'Err:5', '{S:9#}'];
  const rows = [...spoiled, ...real].flatMap((cell, n) => [
    [`p${n}`, `p${n}.example`, 'octo', cell, ''],
    [`u${n}`, `u${n}.example`, cell, 'x', ''],
  ]);
  const { items, report } = imported(csv([CHROME, ...rows]));
  assert.deepEqual(
    items.map(({ values }) => [values.username, values.password]),
    real.flatMap((cell) => [
      ['octo', cell],
      [cell, 'x'],
    ]),
  );
  assert.match(report, / 18 skipped/);
});

test('secure notes and the recycle bin stay out', () => {
  for (const [content, reason] of [
    ['url,password,extra,name,grouping\nhttp://sn,x,,Note,\na.test,x,,A,', /not a login/],
    ['type,name,login_uri,login_password\nnote,Note,b.test,x\nlogin,A,a.test,x', /not a login/],
    ['Group,Title,Password,URL\nRoot/Recycle Bin,B,x,b.test\nRoot,A,x,a.test', /recycle bin/],
  ]) {
    const { items, report } = imported(content);
    assert.deepEqual(
      items.map(({ name }) => name),
      ['a'],
    );
    assert.match(report, reason);
  }
});

test('names are unique, a dry run writes nothing, and a second import adds nothing', () => {
  const home = new Home([login(SITE)]);
  const content = csv([
    CHROME,
    ['SHOP', URL, 'octo', PASSWORD],
    ['Shop', URL, 'work', PASSWORD],
    ['Shop', `${SITE}/other`, 'work', PASSWORD],
    ['{Shop}', URL, 'work', 'an older one'],
    ['Shop', URL, 'octo', 'not the one in the vault'],
  ]);
  const file = () => readFileSync(home.path('vault.enc'), 'utf8');
  const original = file();
  const preview = run(home, content, '--dry-run').stdout;
  assert.match(preview, /Would add shop-2 for .*\nWould add shop-3 for /);
  assert.match(preview, /2 to add, 2 already there, 1 skipped/);
  assert.equal(file(), original);

  const report = run(home, content).stdout;
  assert.match(report, /Already there: shop \(line 2\)\nAlready there: shop-2 \(line 4\)/);
  assert.match(report, /Skipped line 6: "shop" is that account, and differs in: password/);
  assert.deepEqual(
    storedItems(home).map(({ name, values }) => [name, values.username, values.password]),
    [
      ['shop', 'octo', PASSWORD],
      ['shop-2', 'work', PASSWORD],
      ['shop-3', 'work', 'an older one'],
    ],
  );

  home.must(['vault', 'edit', 'shop-2', '--name', 'renamed']);
  const afterFirst = file();
  assert.match(run(home, content).stdout, /0 added, 4 already there, 1 skipped/);
  assert.equal(file(), afterFirst);

  const untouched = new Home();
  assert.equal(run(untouched, content, '--dry-run').status, 0);
  assert.equal(existsSync(untouched.folder), false);
});

test('an import whose write fails changes nothing', () => {
  const home = new Home([login(SITE)]);
  const rows = Array.from({ length: 50 }, (_, n) => [`Site ${n}`, `s${n}.example`, 'octo', 'x']);
  const script = 'trap "" XFSZ; ulimit -f 4; exec "$0" vault import "$1"';
  const args = ['-c', script, BINARY, saved(csv([CHROME, ...rows]))];
  const { status, stdout, stderr } = spawnSync('sh', args, { env: home.env, encoding: 'utf8' });
  assert.deepEqual([status, stdout], [1, '']);
  assert.match(stderr, /nothing was imported: .*File too large/);
  assert.deepEqual(readdirSync(home.folder).sort(), ['vault.enc', 'vault.key']);
  assert.equal(home.items().length, 1);
});

test("Bitwarden's CSV gives each listed site, and no pattern or part of a path or query", () => {
  const header = ['type', 'name', 'reprompt', 'login_uri', 'login_password'];
  for (const [urls, hosts, doubtful = []] of [
    ['a.test,b.test,https://c.test/x,https://d.test', ['a.test', 'b.test', 'c.test', 'd.test']],
    ['https://a.test/x,^https://e,f\\.test/,app://g', ['a.test']],
    ['https://www.a.test/login,a.test', ['www.a.test', 'a.test']],
    ['https://a.test/login,main.do,next.pl', ['a.test'], ['main.do', 'next.pl']],
    ['https://a.test/?to=1,d.test,https://e.test,f.test', ['a.test'], ['e.test', 'f.test']],
    ['android://aGFzaA==@com.shop.app/,a.test', ['a.test']],
    ['https://a.test/?to=1,https://id.a.test', ['a.test', 'id.a.test']],
  ]) {
    const { items, report } = imported(csv([header, ['login', 'Many', '1', urls, PASSWORD]]));
    const leftOut = [...report.matchAll(/^Left out of many \(line 2\): https:..(\S+),/gm)];
    assert.deepEqual(
      [items[0].origins, leftOut.map(([, host]) => host)],
      [hosts.map((host) => `https://${host}`), doubtful],
      urls,
    );
    assert.equal(items[0].ask, 'always');
    assert.match(report, /does not say which URLs are set to "never"/);
  }
});

test("Bitwarden's JSON gives logins by their match rules, and cards and addresses a site", () => {
  const uris = [null, 0, 1, 2, 3, 4, 5].map((match) => ({ uri: `m${match}.test/x`, match }));
  const card = { number: CARD_NUMBER, expMonth: '3', expYear: '2030', code: '123', brand: null };
  const identity = { address1: '1 Main St', address2: 'Flat 2', address3: 'Rear', city: 'Town' };
  const content = JSON.stringify({
    encrypted: false,
    items: [
      { type: 1, name: 'Shop', reprompt: 1, notes: NOTE, login: { uris, password: AWKWARD } },
      { type: 1, name: 'Gone', archivedDate: '2026-01-01', login: { uris, password: 'x' } },
      { type: 3, name: 'Visa', card },
      { type: 4, name: 'Home', identity },
      { type: 5, name: 'SSH', sshKey: { privateKey: PASSWORD } },
      { type: PASSWORD },
    ],
  });
  const { home, report, items } = imported(content);
  const origins = ['null', 0, 1, 2, 3].map((match) => `https://m${match}.test`);
  assert.deepEqual(items.map(summary), [{ name: 'shop', origins, password: AWKWARD }]);
  assert.equal(items[0].ask, 'always');
  assert.match(report, /Skipped item 3 \(Visa\): .* --origin/);
  assert.match(report, /Bitwarden JSON: 1 added, 0 already there, 5 skipped/);

  assert.match(run(home, content, '--origin', SITE).stdout, /2 added, 1 already there, 3 skipped/);
  const expiry = { exp_month: '03', exp_year: '2030' };
  assert.deepEqual(storedItems(home).slice(1).map(summary), [
    { name: 'visa', origins: [SITE], number: CARD_NUMBER, cvc: '123', ...expiry },
    { name: 'home', origins: [SITE], line1: '1 Main St', line2: 'Flat 2, Rear', city: 'Town' },
  ]);
});

test('a Hermes vault is read, and left as it was', () => {
  const [folder, key, home] = [scratch(), newKey(), new Home()];
  const loginSecret = { password: PASSWORD, otp_secret: `${SEED}|8|60|SHA256` };
  const cardSecret = { card_number: CARD_NUMBER, exp_month: 7, exp_year: '29', cvc: '123' };
  const items = [
    { kind: 'login', label: 'Books', origin: 'https://bücher.example', identifier: 'octo' },
    { kind: 'payment', label: 'Visa', origin: SITE, secret: cardSecret },
    { kind: 'address', label: 'Home', origin: SITE, secret: { address_line1: '1 Main St' } },
    { kind: 'passport', label: 'Passport', origin: null },
  ].map((item) => ({ secret: loginSecret, ...item }));
  const attempt = () => home.run(['vault', 'import', folder]);
  const write = (name, text) => writeFileSync(join(folder, name), text);

  assert.match(attempt().stderr, /no vault\.json\.enc/);
  write('vault.json.enc', encrypt(key, JSON.stringify({ version: 1, items })));
  write('vault.keyref', '');
  assert.match(attempt().stderr, /key in the OS keychain/);
  rmSync(join(folder, 'vault.keyref'));
  write('vault.key', newKey());
  assert.match(attempt().stderr, /wrong key/);
  write('vault.key', `${key}\n`);

  const files = () => readdirSync(folder).map((name) => readFileSync(join(folder, name)));
  const before = files();
  const { stdout } = attempt();
  assert.match(stdout, /Skipped item 4 \(Passport\): .*\nHermes vault: 3 added/);
  assert.doesNotMatch(stdout, /plaintext/);
  assert.deepEqual(files(), before);
  const totp = `otpauth://totp/?secret=${SEED}&digits=8&period=60&algorithm=SHA256`;
  const [origins, expiry] = [
    ['https://xn--bcher-kva.example'],
    { exp_month: '07', exp_year: '2029' },
  ];
  assert.deepEqual(storedItems(home).map(summary), [
    { name: 'books', origins, username: 'octo', password: PASSWORD, totp },
    { name: 'visa', origins: [SITE], number: CARD_NUMBER, cvc: '123', ...expiry },
    { name: 'home', origins: [SITE], line1: '1 Main St' },
  ]);
});

test('10,000 rows import with one write, and a terminal shows progress', async () => {
  const home = new Home([login(SITE)]);
  const row = (_, n) => ['Login', `https://s${n}.example`, 'octo', `Zq7#${n}xK2mV`];
  const path = saved(csv([CHROME, ...Array.from({ length: 10_000 }, row)]));
  const changed = [];
  const watcher = watch(home.folder, (event, name) => changed.push(`${event} ${name}`));
  const { status, stdout } = await home.terminal(['vault', 'import', path]).ended;
  await until(() => changed.includes('rename vault.enc')).finally(() => watcher.close());
  assert.equal(status, 0);
  assert.match(stdout, /Checking \d+\/10000/);
  assert.equal(changed.filter((change) => change === 'rename vault.enc').length, 1);
  const items = storedItems(home);
  assert.equal(new Set(items.map(({ name }) => name)).size, 10_001);
  assert.equal(items.at(-1).values.password, 'Zq7#9999xK2mV');
});

test('an imported login signs in sealed, with no settings', async (t) => {
  const site = await Site.start();
  t.after(() => site.stop());
  const { home } = imported(csv([CHROME, ['Shop', site.origin, 'octo', AWKWARD, '']]));
  const proxy = await home.serve();
  t.after(() => proxy.stop());
  const tab = await (await Cdp.connect(proxy.endpoint)).newTab(site.origin);
  await tab.send('Vault.fill');
  assertStandIn(await tab.spell('#password'), AWKWARD);
  await tab.evaluate('document.forms[0].submit()');
  assert.deepEqual(await site.takeForm(), { user: 'octo', password: AWKWARD, comment: '' });
});
