// What a person does with pending and earlier passwords. The fixture has a change that was sent,
// after one that was committed, and a sign-up that was sent.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { BINARY, Home, runArguments } from '../support/fillgate.js';
import { assertNotShown, storedPasswords } from '../support/new-passwords.js';
import { scratch } from '../support/scratch.js';
import { PASSWORD } from '../support/secrets.js';

function open() {
  const home = Home.fromFixture('passwords-v3');
  const stored = (name = 'shop') => storedPasswords(home, name);
  const vault = (...args) => home.must(['vault', ...args]);
  const steps = () => home.audit().map((it) => `${it.agent} ${it.client} ${it.item} ${it.outcome}`);
  return { home, stored, vault, steps, ...stored() };
}

test('the fixture opens, and lists show what is pending but no password', () => {
  const { home, vault, inUse, pending, earlier } = open();
  assert.deepEqual(earlier, [PASSWORD]);
  assert.deepEqual(
    home.items().map((it) => it.pending.sent),
    [true, true],
  );
  const [list, all, one] = [
    home.run(['vault', 'list']),
    vault('passwords'),
    vault('passwords', 'shop'),
  ];
  assert.match(list.stderr, /shop has a pending password/);
  assert.match(all, /club\.localhost-rotator +- +pending, sent .* newcomer/);
  assert.match(one, /pending, sent .*\n.* in use .* yes\n.* 1 +was in use .* no\n$/);
  const texts = [list.stdout, all, one, vault('passwords', '--json'), vault('list', '--json')];
  for (const password of [inUse, pending, PASSWORD]) assertNotShown(texts, password);
  const { agents } = JSON.parse(home.must(['agent', 'list', '--json']));
  assert.equal(agents[0].change_passwords, true);
});

test('commits and rollbacks keep each password, and are audited', () => {
  const { home, stored, vault, steps, inUse, pending } = open();
  vault('rollback', 'shop');
  assert.deepEqual(stored(), { inUse, pending: undefined, earlier: [PASSWORD, pending] });
  assert.match(home.run(['vault', 'commit', 'shop']).stderr, /has no pending password/);
  vault('rollback', 'shop');
  assert.deepEqual(stored(), { inUse: PASSWORD, pending: undefined, earlier: [pending, inUse] });
  assert.match(home.run(['vault', 'rollback', 'shop', '--to', '1']).stderr, /of that number/);
  vault('rollback', 'shop', '--to', '2');
  vault('passwords', 'shop', '--forget', '3');
  assert.deepEqual(stored(), { inUse: pending, pending: undefined, earlier: [PASSWORD] });
  const club = 'club.localhost-rotator';
  const signUp = stored(club).pending;
  vault('commit', club);
  assert.equal(stored(club).inUse, signUp);
  const expected = [...Array(3).fill('shop rolled_back'), 'shop forgotten', `${club} committed`];
  assert.deepEqual(
    steps(),
    expected.map((step) => `(person) terminal ${step}`),
  );
  assert.match(home.run(['vault', 'commit', 'bw:shop']).stderr, /Bitwarden/);
});

test('a step that can not be audited is not taken', () => {
  const { home, stored, pending } = open();
  mkdirSync(home.path('audit.jsonl'));
  assert.match(home.run(['vault', 'commit', 'shop']).stderr, /audit\.jsonl/);
  assert.equal(stored().pending, pending);
});

test('an edit, an import and a removal lose no generated password', () => {
  const { home, stored, vault, inUse, pending } = open();
  const csv = join(scratch(), 'export.csv');
  writeFileSync(csv, `name,url,username,password\nshop,${home.items()[0].origins[0]},octo,stale\n`);
  const imported = home.run(['vault', 'import', csv]);
  assert.match(imported.stdout + imported.stderr, /may be the newer/);
  assert.match(home.run(['vault', 'rm', 'shop']).stderr, /commit it or roll it back first/);
  const edit = (input) => home.run(['vault', 'edit', 'shop', '--stdin'], { input });
  assert.match(edit('{"password":""}').stderr, /password is missing/);
  assert.match(edit('{"new_password":"mine"}').stderr, /has no new_password/);
  edit('{"password":"by hand","name":"renamed"}');
  assert.deepEqual(stored('renamed'), { inUse: 'by hand', pending, earlier: [PASSWORD, inUse] });

  vault('edit', 'club.localhost-rotator', '--name', 'club');
  vault('rollback', 'club');
  assert.equal(stored('club').earlier.length, 1);
  vault('rm', 'club');
});

test('a generated password is shown on a terminal, and nowhere else', async () => {
  const { home, steps, inUse, pending } = open();
  const reveal = async (...flags) =>
    (await home.terminal(['vault', 'reveal', 'shop', ...flags]).ended).stdout;
  const piped = home.run(['vault', 'reveal', 'shop']);
  assert.deepEqual([piped.status, piped.stdout], [1, '']);
  assert.match(piped.stderr, /only on a terminal/);
  const command = `'${BINARY}' vault reveal shop | cat`;
  const options = { env: { ...home.env, SHELL: '/bin/sh' }, encoding: 'utf8' };
  assert.match(spawnSync('script', ['-qec', command, '/dev/null'], options).stdout, /only on a/);
  const agent = ['env', `FILLGATE_HOME=${home.folder}`, BINARY, 'vault', 'reveal', 'shop'];
  const { stdout } = await home.terminal(runArguments(['--no-confine'], ...agent)).ended;
  assert.match(stdout, /never shown under `fillgate run`/);
  assertNotShown(stdout, pending);
  assert.match(await reveal('--earlier', '1'), /only the passwords that it generated/);
  assert.deepEqual(steps(), []);

  assert.equal(await reveal(), `The pending password of shop:\r\n${pending}\r\n`);
  assert.equal(await reveal('--in-use'), `The password of shop:\r\n${inUse}\r\n`);
  assert.match(await reveal('--stand-ins'), /stand-ins of shop:(\r\n\S{20}){2}\r\n$/);
  assert.deepEqual(steps(), Array(3).fill('(person) terminal shop revealed'));
});
