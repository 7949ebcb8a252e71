// Kills, errors and a full disk in a write of the vault.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { test } from 'node:test';
import { BINARY, Home } from '../support/fillgate.js';
import { scratch } from '../support/scratch.js';
import { login } from '../support/secrets.js';

const SITE = 'https://shop.example';
const names = (home) => home.items().map(({ name }) => name);

test('a kill or an error at each call of a vault write loses no item', () => {
  const home = new Home([login(SITE)]);
  let known = names(home);
  for (const fault of ['signal=KILL', 'error=EIO']) {
    for (const call of ['flock', 'write', 'fsync', '/^rename']) {
      for (let when = 1; ; when++) {
        const name = `item${known.length}`;
        const args = ['-o', '/dev/null', '-e', `inject=${call}:${fault}:when=${when}`];
        const options = { env: home.env, input: JSON.stringify(login(SITE, { name })) };
        const { status } = spawnSync(
          'strace',
          [...args, BINARY, 'vault', 'add', '--stdin'],
          options,
        );
        const now = names(home);
        assert.deepEqual(
          now.filter((other) => other !== name),
          known,
        );
        known = now;
        if (status !== 0) continue;
        assert.ok(now.includes(name) && when > 1, `${call} was never struck`);
        break;
      }
    }
  }
  assert.deepEqual(readdirSync(home.folder).sort(), ['vault.enc', 'vault.key']);
});

test('a full disk fails a write with its cause, and loses no item', () => {
  const script = `mount -t tmpfs -o size=64k,mode=700 none "$FILLGATE_HOME"
    echo "$FIRST" | "$0" vault add --stdin
    cat /dev/zero >"$FILLGATE_HOME/ballast" 2>/dev/null
    echo "$SECOND" | "$0" vault add --stdin; echo "status $?"
    "$0" vault rm first; echo "status $?"
    rm "$FILLGATE_HOME/ballast"; ls "$FILLGATE_HOME" | xargs
    echo "$SECOND" | "$0" vault add --stdin
    "$0" vault list --json`;
  const [FIRST, SECOND] = ['first', 'second'].map((name) => JSON.stringify(login(SITE, { name })));
  const env = { ...new Home().env, FILLGATE_HOME: scratch(), FIRST, SECOND };
  const args = ['--map-root-user', '--mount', 'sh', '-c', script, BINARY];
  const { stdout, stderr } = spawnSync('unshare', args, { env, encoding: 'utf8' });
  assert.equal(stderr.match(/vault\.enc: No space left/g)?.length, 2, stderr);
  assert.match(stdout, /status 1\nstatus 1\nvault.enc vault.key\n/);
  const { items } = JSON.parse(stdout.slice(stdout.search(/^\{/m)));
  assert.deepEqual(
    items.map(({ name }) => name),
    ['first', 'second'],
  );
});
