// Where the vault's key is kept, and who can read the process that holds it.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import {
  chmodSync,
  cpSync,
  readFileSync,
  readdirSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { Child } from '../support/child.js';
import { newKey } from '../support/fernet.js';
import { BINARY, Home, serveArguments, withEndpoint } from '../support/fillgate.js';
import { startKeyring } from '../support/keyring.js';
import { scratch } from '../support/scratch.js';
import { PASSWORD, PLACEHOLDER, assertNoLeak, login } from '../support/secrets.js';
import { Site } from '../support/site.js';

const PASSPHRASE = 'Hv5nRq8wYd tulip ünder';

let keyring, site;
before(async () => ([keyring, site] = await Promise.all([startKeyring(), Site.start()])));
after(() => Promise.all([keyring.stop(), site.stop()]));

function fileWith(text) {
  const path = join(scratch(), 'secret');
  writeFileSync(path, text);
  return path;
}

const files = (home) => readdirSync(home.folder).sort();
const contents = (home) => files(home).map((name) => readFileSync(home.path(name), 'utf8'));
const moveArguments = (place) => [
  'vault',
  'key',
  place,
  ...(place === 'passphrase' ? ['--stdin'] : []),
];
const move = (home, place) => home.must(moveArguments(place), { input: `${PASSPHRASE}\n` });
const assertOpens = (home) => assert.equal(home.must(['scrub'], { input: PASSWORD }), PLACEHOLDER);

/** A vault with one login, in reach of the test's keychain and of its passphrase. */
function homeWithKey() {
  const home = new Home([login(site.origin)]);
  Object.assign(home.env, keyring.env, { FILLGATE_PASSPHRASE_FILE: fileWith(`${PASSPHRASE}\r\n`) });
  return { home, key: readFileSync(home.path('vault.key'), 'utf8') };
}

function assertOnlyIn(place, home, key) {
  assert.deepEqual(files(home), ['vault.enc', place === 'file' ? 'vault.key' : 'vault.keyref']);
  assert.equal(contents(home).join().includes(key), place === 'file');
  assert.equal(contents(home).join().includes('argon2id'), place === 'passphrase');
  assert.equal(keyring.holds(key), place === 'keychain');
}

async function assertFills(proxy, placeholder = PLACEHOLDER) {
  const client = await Cdp.connect(proxy.endpoint);
  const tab = await client.newTab(site.origin);
  await tab.enter('#password', placeholder);
  await tab.evaluate('document.forms[0].submit()');
  assert.equal((await site.takeForm()).password, PASSWORD);
  await client.close();
}

const EACH_MOVE = ['keychain', 'passphrase', 'file', 'passphrase', 'keychain', 'file'];

test('the key moves between each two places, and leaves no copy behind', () => {
  const { home, key } = homeWithKey();
  for (const place of EACH_MOVE) {
    assert.match(move(home, place), new RegExp(place));
    assertOnlyIn(place, home, key);
    assertOpens(home);
    home.must(['vault', 'edit', 'shop', '--note', place]);
  }
});

test('a kill before any change of a file leaves a vault that opens, and a move that ends', () => {
  const { home, key } = homeWithKey();
  EACH_MOVE.forEach((place, index) => {
    const from = EACH_MOVE.at(index - 1);
    // Each change of a name in the folder is followed by a sync, and each new file has one too.
    for (let sync = 1; ; sync++) {
      const inject = ['-o', '/dev/null', '-e', `inject=fsync:signal=KILL:when=${sync}`];
      const options = { env: home.env, input: PASSPHRASE, encoding: 'utf8' };
      const ended = spawnSync('strace', [...inject, BINARY, ...moveArguments(place)], options);
      if (ended.status === 0) return assert.ok(sync > 2, `${from} to ${place} was never killed`);
      assert.equal(ended.signal, 'SIGKILL', ended.stderr);
      assertOpens(home);
      move(home, from);
      assertOnlyIn(from, home, key);
    }
  });
});

test('with no keychain a move fails and changes nothing, and a key there is not replaced', () => {
  const { home } = homeWithKey();
  const env = { DBUS_SESSION_BUS_ADDRESS: `unix:path=${join(scratch(), 'none')}` };
  const assertRefused = (args) => {
    const before = contents(home);
    const { status, stderr } = home.run(args, { env, input: JSON.stringify(login('b.test')) });
    assert.equal(status, 1);
    assert.match(stderr, /the OS keychain can't be used: it is not running/);
    assert.deepEqual(contents(home), before);
  };
  assertRefused(['vault', 'key', 'keychain']);
  move(home, 'keychain');
  assertRefused(['vault', 'add', '--stdin']);
  assertRefused(['vault', 'key', 'file']);
});

test("a restored vault's moves leave the keychain entry of the one that it replaced", () => {
  for (const place of ['keychain', 'file']) {
    const [{ home, key }, backup] = [homeWithKey(), homeWithKey()];
    move(home, 'keychain');
    for (const name of files(backup.home)) cpSync(backup.home.path(name), home.path(name));
    move(home, place);
    assertOnlyIn(place, home, backup.key);
    assertOpens(home);
    assert.ok(keyring.holds(key), place);
  }
});

for (const place of ['keychain', 'passphrase']) {
  test(`a new vault can start with its key in the ${place}`, () => {
    const home = new Home();
    Object.assign(home.env, keyring.env, { FILLGATE_PASSPHRASE_FILE: fileWith(PASSPHRASE) });
    move(home, place);
    home.add(login(site.origin));
    assert.deepEqual(files(home), ['vault.enc', 'vault.keyref']);
    assertOpens(home);
  });
}

test('a passphrase is asked for hidden, and again after a slip', async () => {
  const home = new Home([login(site.origin)]);
  const setting = home.terminal(['vault', 'key', 'passphrase']);
  await setting.answer(/New passphrase/, 'short');
  await setting.answer(/at least 8 characters/, PASSPHRASE);
  await setting.answer(/Once more/, PASSPHRASE);
  assert.equal((await setting.ended).status, 0);

  const listing = home.terminal(['vault', 'list']);
  await listing.answer(/passphrase/, 'a wrong one');
  await listing.answer(/not the vault's passphrase/, PASSPHRASE);
  assert.match((await listing.ended).stdout, /shop +login/);
  assertNoLeak([setting.stdout, listing.stdout, ...contents(home)], PASSPHRASE);

  assert.match(home.run(['vault', 'list']).stderr, /no terminal .* FILLGATE_PASSPHRASE_FILE/);
  const env = { FILLGATE_PASSPHRASE_FILE: fileWith('a wrong one') };
  assert.match(home.run(['serve'], { env }).stderr, /not the vault's passphrase/);
  assert.match(home.must(['vault', 'key']), /under a passphrase/);
});

test('a running proxy keeps the key, wherever it moves', async (t) => {
  const { home } = homeWithKey();
  move(home, 'keychain');
  const proxy = await home.serve({ env: { FILLGATE_PASSPHRASE_FILE: '' } });
  t.after(() => proxy.stop());
  move(home, 'passphrase');
  home.add(login(site.origin, { name: 'later' }));
  await assertFills(proxy, '{{vault:later.password}}');
});

test('a running proxy follows a vault and a mounted key that are replaced together', async (t) => {
  const [home, next] = [new Home([login('old.test')]), new Home([login(site.origin)])];
  const mounted = join(scratch(), 'key');
  renameSync(home.path('vault.key'), mounted);
  const proxy = await home.serve({ env: { FILLGATE_KEY_FILE: mounted } });
  t.after(() => proxy.stop());
  renameSync(next.path('vault.key'), mounted);
  renameSync(next.path('vault.enc'), home.path('vault.enc'));
  await assertFills(proxy);
});

test('a read-only folder opens with a mounted key', async (t) => {
  const home = new Home([login(site.origin)]);
  const mounted = join(scratch(), 'key');
  renameSync(home.path('vault.key'), mounted);
  chmodSync(mounted, 0o444);
  const wrong = { FILLGATE_KEY_FILE: fileWith(newKey()) };
  assert.match(home.run(['vault', 'rm', 'shop'], { env: wrong }).stderr, /wrong key/);
  home.env.FILLGATE_KEY_FILE = mounted;
  assert.match(home.run(['vault', 'key', 'file']).stderr, /can't move it/);
  home.add(login(site.origin, { name: 'second', password: 'another' }));
  assert.deepEqual(files(home), ['vault.enc']);

  symlinkSync(join(scratch(), 'audit.jsonl'), home.path('audit.jsonl'));
  const script = 'mount --bind -o ro "$FILLGATE_HOME" "$FILLGATE_HOME" && exec "$@"';
  const command = ['--map-root-user', '--mount', 'sh', '-c', script, 'sh', BINARY];
  const proxy = new Child('unshare', [...command, ...serveArguments()], { env: home.env });
  t.after(() => proxy.stop());
  await assertFills(withEndpoint(proxy, (await proxy.says('stdout', /^(\S+)\n/))[1]));
  assert.deepEqual(files(home), ['audit.jsonl', 'vault.enc']);
});

test('format version 1 of vault.keyref opens, and a newer or absurd one is refused', () => {
  const home = Home.fromFixture('keyref-v1');
  home.env.FILLGATE_PASSPHRASE_FILE = fileWith(PASSPHRASE);
  assertOpens(home);
  const original = readFileSync(home.path('vault.keyref'), 'utf8');
  for (const [spoiled, cause] of [
    [original.replace('"version":1', '"version":2'), /needs a newer fillgate/],
    [original.replace('65536', '4000000000'), /vault\.keyref is damaged/],
    [original.slice(0, 40), /vault\.keyref is damaged/],
  ]) {
    writeFileSync(home.path('vault.keyref'), spoiled);
    assert.match(home.run(['vault', 'list']).stderr, cause);
  }
});

test('format version 1 of vault.keyref finds its key in the keychain', () => {
  const home = Home.fromFixture('vault-v1');
  Object.assign(home.env, keyring.env);
  const key = readFileSync(home.path('vault.key'), 'utf8');
  rmSync(home.path('vault.key'));
  writeFileSync(home.path('vault.keyref'), '{"version":1,"keychain":"vault-01"}', { mode: 0o600 });
  assert.match(home.run(['vault', 'list']).stderr, /no entry for this vault's key/);
  keyring.store('vault-01', key);
  assertOpens(home);
});

test("the process leaves no core dump, and its user can't read its memory", () => {
  // Root may read any process, so then the test runs as nobody, from a folder that nobody can reach.
  const user = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};
  const folder = scratch();
  for (const path of [folder, join(folder, '..')]) chmodSync(path, 0o755);
  cpSync(BINARY, join(folder, 'fillgate'));
  // A write that is larger than a pipe ends only once the program has started to read.
  const script = `exec 3> >(exec "$@" >/dev/null); id=$!; head -c 200000 /dev/zero >&3
    grep 'core file' /proc/$id/limits; cat /proc/$id/environ; : </proc/$id/mem`;
  const look = (...command) => {
    const env = {
      PATH: process.env.PATH,
      FILLGATE_HOME: join(folder, 'none'),
      FILLGATE_MANAGERS: 'off',
    };
    const args = ['-c', script, 'bash', ...command];
    return spawnSync('bash', args, { ...user, env, cwd: folder, encoding: 'utf8' });
  };
  assert.match(look('cat').stdout, /FILLGATE_HOME=/);
  const { stdout, stderr } = look('./fillgate', 'scrub');
  assert.match(stdout, /core file size +0 +0 /);
  assert.match(stderr, /environ: Permission denied[^]*mem: Permission denied/);
});
