// `fillgate agent`, and the file that it keeps.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { decrypt, encrypt } from '../support/fernet.js';
import { Home } from '../support/fillgate.js';
import { login } from '../support/secrets.js';

const ORIGIN = 'https://shop.example';
const newHome = () => new Home(['shop', 'bank', 'mail'].map((name) => login(ORIGIN, { name })));
const list = (home) => JSON.parse(home.must(['agent', 'list', '--json'])).agents;
const read = (home, name) => readFileSync(home.path(name), 'utf8');
const ANN = { name: 'ann', items: [], sites: null, unattended: false, keep_profile: false };

test('add prints an endpoint, and only the hash of its token is stored', () => {
  const home = newHome();
  const endpoint = home.must(['agent', 'add', 'ann']);
  const [, token] = endpoint.match(/^ws:..127.0.0.1:9223.(agent_\w{48}).devtools.browser\n$/);
  const stored = decrypt(read(home, 'vault.key'), read(home, 'agents.enc'));
  assert.ok(!stored.includes(token));
  assert.ok(stored.includes(createHash('sha256').update(token).digest('hex')));
  assert.deepEqual(list(home), [ANN]);
});

test('edit changes what it is told and no more', () => {
  const home = newHome();
  home.must([
    'agent',
    'add',
    'ann',
    '--items',
    'Shop, bank',
    '--sites',
    '*.a.com,b.org',
    '--unattended',
  ]);
  let expected = { ...ANN, items: ['bank', 'shop'], sites: ['*.a.com', 'b.org'], unattended: true };
  for (const [flags, changes] of [
    ['--add-items mail --remove-items shop', { items: ['bank', 'mail'] }],
    ['--unattended=false --keep-profile', { unattended: false, keep_profile: true }],
    ['--any-site --items shop', { sites: null, items: ['shop'] }],
    ['--items=', { items: [] }],
  ]) {
    home.must(['agent', 'edit', 'ANN', ...flags.split(' ')]);
    assert.deepEqual(list(home), [(expected = { ...expected, ...changes })]);
  }
  assert.match(home.must(['agent', 'list']), /^ann +none +any +no +yes/m);
  home.must(['agent', 'rm', 'ann']);
  assert.deepEqual(list(home), []);
});

test('a scope follows a rename, and does not pass to a new item of the same name', () => {
  const home = newHome();
  home.must(['agent', 'add', 'ann', '--items', 'shop,bank']);
  home.must(['vault', 'edit', 'shop', '--name', 'store']);
  home.must(['vault', 'rm', 'bank']);
  home.add(login(ORIGIN, { name: 'bank' }));
  assert.deepEqual(list(home)[0].items, ['store']);
});

test('a mistake names its cause, and changes nothing', () => {
  const home = newHome();
  home.must(['agent', 'add', 'ann']);
  for (const [command, status, reason] of [
    ['agent add Ann', 1, /already there/],
    ['agent add default', 1, /taken/],
    ['agent add ../bob', 1, /letters, digits/],
    ['agent add bob --items shop,shpo', 1, /can't find "shpo"/],
    ['agent add bob --sites a.com,*.co.uk', 1, /site 2: .*public suffix/],
    ['agent edit ann --sites=', 1, /site 1: a site is a host/],
    ['agent edit ann --remove-items shop', 1, /does not have "shop"/],
    ['agent edit ann', 2, /say what to change/],
    ['agent rm bob', 1, /no agent has that name/],
    ['run --agent bob -- true', 1, /no agent has that name/],
    ['run --items shpo -- true', 1, /can't find "shpo"/],
    ['run --items shop --no-token -- true', 2, /cannot be used with/],
    ['run --items shop --agent ann -- true', 2, /cannot be used with/],
  ]) {
    const outcome = home.run(command.split(' '));
    assert.deepEqual([outcome.status, outcome.stdout], [status, ''], command);
    assert.match(outcome.stderr, reason);
  }
  assert.deepEqual(list(home), [ANN]);
});

test('version 1 opens whole, and a newer version is left alone', () => {
  const home = Home.fromFixture('agents-v1');
  const bob = {
    name: 'bob',
    items: ['shop'],
    sites: ['*.shop.example'],
    unattended: true,
    keep_profile: true,
  };
  assert.deepEqual(list(home), [ANN, bob]);
  const newer = encrypt(read(home, 'vault.key'), '{"version":3}');
  writeFileSync(home.path('agents.enc'), newer);
  assert.match(home.run(['agent', 'add', 'cat']).stderr, /needs a newer fillgate/);
  assert.equal(read(home, 'agents.enc'), newer);
});
