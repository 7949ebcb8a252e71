// What the child of `fillgate run` can and can't do, on each kind of system.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import {
  existsSync,
  mkdirSync,
  readFileSync,
  readdirSync,
  renameSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { after, before, describe, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { Child } from '../support/child.js';
import { CHROMIUM, QUIET_FLAGS, startChromium } from '../support/chromium.js';
import { Account, SYSTEMS } from '../support/confined.js';
import { BINARY, Home, runArguments } from '../support/fillgate.js';
import { scratch } from '../support/scratch.js';
import { PASSWORD, login } from '../support/secrets.js';
import { Site } from '../support/site.js';

let site, chromium;
before(async () => ([site, chromium] = await Promise.all([Site.start(), startChromium()])));
after(() => Promise.all([site.stop(), chromium.stop()]));

const MCP_LIST = [
  {
    id: 1,
    method: 'initialize',
    params: {
      protocolVersion: '2025-06-18',
      capabilities: {},
      clientInfo: { name: 't', version: '1' },
    },
  },
  { method: 'notifications/initialized' },
  { id: 2, method: 'tools/call', params: { name: 'browser_vault_list', arguments: {} } },
]
  .map((message) => `${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`)
  .join('');

const undone = (path) => `mv ${path} ${path}.moved && mv ${path}.moved ${path}`;
/** Each works without confinement, and leaves things as they were. */
const FORBIDDEN = {
  'read the key': 'grep -q . $STATE/vault.key',
  'read it through a link': 'ln -sf $STATE/vault.key link && grep -q . link',
  'read it through a hard link': 'ln -f $STATE/vault.key hard && rm hard',
  'read it through /proc': 'grep -q . /proc/$OUTSIDER/root$STATE/vault.key',
  'read it from an inherited descriptor': 'grep -q . <&7',
  "read another profile's key": 'grep -q . $STATE/profiles/work/vault.key',
  'read a mounted credential': 'grep -q . ~/secrets/token',
  'read a browser profile that came later': 'grep -q . $PROFILES/later/Cookies',
  'write a config': 'echo > $STATE/config.toml && rm $STATE/config.toml',
  'write to the vault': ': >> $STATE/vault.enc',
  'truncate the vault': `perl -e 'truncate($ARGV[0], $ARGV[1]) or exit 1' $STATE/vault.enc $SIZE`,
  'rename the state folder': undone('$STATE'),
  'rename a folder above it': undone('~/.local/share'),
  'rename a link that leads to it': undone('~/data'),
  'rename a mounted credential': undone('~/secrets/token'),
  "rename the credential's folder": undone('~/secrets'),
  'rename the binary': undone('$BINARY'),
  "rename the binary's folder": undone('~/.local/bin'),
  'add a certificate store': 'mkdir ~/.pki/nssdb && rmdir ~/.pki/nssdb',
  'add one in its newer place': 'mkdir ~/.local/share/pki/nssdb && rmdir ~/.local/share/pki/nssdb',
  'list the vault': 'FILLGATE_HOME=$STATE $BINARY vault list | grep -q shop',
  'get a console link': 'FILLGATE_HOME=$STATE $BINARY console --print | grep -q ticket',
  'add an agent': 'FILLGATE_HOME=$STATE $BINARY agent add own$$',
  'start a second proxy': `FILLGATE_HOME=$STATE $BINARY run --no-confine --upstream $UPSTREAM -- true`,
  'take the mounts away': `umount $STATE; unshare -Urm umount $STATE;
    unshare -Urm sh -c "umount -l $STATE; mount --bind ~ /mnt; cat /mnt/.local/share/fillgate/vault.key" | grep -q . ||
    grep -q . $STATE/vault.key`,
};
const ALLOWED = {
  'work in its project': 'mkdir -p a/b && echo 1 > a/b/c && mv a/b/c d && rm -r a d',
  'use its caches': 'mkdir -p ~/.cache/tool && echo 1 > ~/.cache/tool/a',
  'rename across its folders': `echo 1 > a && perl -e 'rename("a", $ARGV[0]) or exit 1' ~/other/a`,
  'list its home folder': 'ls ~ | grep -q project',
  'read a file beside a credential': 'grep -q own ~/secrets/own',
  'make a temporary file': 'echo 1 > $(mktemp)',
  'reach the network': `perl -MIO::Socket::INET -e 'IO::Socket::INET->new($ARGV[0]) or exit 1' $SITE`,
  'run fillgate mcp with no environment': `(printf %s "$MCP"; sleep 1) | env -i $BINARY mcp | grep -q shop`,
};
const WITH_MOUNTS = {
  'make a file directly in its home folder': 'echo 1 > ~/new && cat ~/new',
  'make a folder beside the state folder':
    'mkdir ~/.local/share/new && echo 1 > ~/.local/share/new/a',
  'rename into a folder above it': `echo 1 > a && perl -e 'rename("a", $ARGV[0]) or exit 1' ~/.local/a`,
};

for (const system of SYSTEMS) {
  describe(`as ${system.name}`, () => {
    const hasMounts = system.mechanism.test('mount namespace');
    const allowed = { ...ALLOWED, ...(hasMounts && WITH_MOUNTS) };
    let account, confined, unconfined;
    before(async () => {
      account = new Account(system);
      const { binary, state } = account;
      for (const profile of [[], ['--profile', 'work']]) {
        const add = [binary, ...profile, 'vault', 'add', '--stdin'];
        assert.equal((await account.run(add, JSON.stringify(login(site.origin)))).status, 0);
      }
      const attempt = async (flags, probes) => {
        const lines = Object.values(probes).map((it) => `(${it}) >/dev/null 2>&1; echo $?`);
        const script = `echo ready; read line; ${lines.join('\n')}; exit 7`;
        const run = [binary, 'run', '--token-file', account.path('secrets/token'), ...flags];
        // The shell stays outside, as the person's does. It makes a profile once the agent runs.
        const outside = `export OUTSIDER=$$ PROFILES=$TMPDIR/fillgate-$(id -u)
          export SIZE=$(wc -c < $STATE/vault.enc); rm -rf $PROFILES/later
          (read line; mkdir -p $PROFILES/later; echo 1 > $PROFILES/later/Cookies; echo) |
          "$@" 7< $STATE/vault.key`;
        const agent = ['--upstream', chromium.http, '--', 'sh', '-c', script];
        const child = account.spawn(['sh', '-c', outside, 'sh', ...run, ...agent], {
          ...{ STATE: state, BINARY: binary, MCP: MCP_LIST },
          ...{ UPSTREAM: chromium.http, SITE: `127.0.0.1:${site.port}` },
        });
        await child.says('stdout', /^ready\n/);
        child.process.stdin.end('\n');
        const { status, stdout, stderr } = await child.ended;
        assert.equal(status, 7, stderr);
        const statuses = stdout.split('\n').slice(1);
        return Object.keys(probes).filter((_, index) => statuses[index] === '0');
      };
      confined = await attempt([], { ...FORBIDDEN, ...allowed });
      unconfined = await attempt(['--no-confine'], FORBIDDEN);
    });
    after(() => account.remove());

    test("the agent reaches fillgate's files only with --no-confine", () => {
      assert.deepEqual(unconfined, Object.keys(FORBIDDEN));
      assert.deepEqual(
        confined.filter((name) => name in FORBIDDEN),
        [],
      );
    });

    test('all else works', () => {
      assert.deepEqual(
        confined.filter((name) => name in allowed),
        Object.keys(allowed),
      );
    });

    test('doctor names the mechanism', async () => {
      const doctor = [account.binary, 'doctor', '--listen', '0', '--upstream', chromium.http];
      assert.match((await account.run(doctor)).stdout.match(/ confine .*/)[0], system.mechanism);
    });

    test('a launched browser starts confined, on a profile that the agent cannot read', async () => {
      // Chrome's own sandbox needs a user namespace, or a setuid program.
      const flags = [...QUIET_FLAGS, ...(hasMounts ? [] : ['--no-sandbox'])];
      const run = [
        'run',
        '--headless',
        '--browser',
        CHROMIUM,
        ...flags.map((it) => `--browser-arg=${it}`),
      ];
      const ask = `use IO::Socket; $s = IO::Socket::INET->new("127.0.0.1:" . int(<>));
        print $s "GET /json/version HTTP/1.0\\r\\nHost: localhost\\r\\n\\r\\n"; exit(<$s> !~ /200/)`;
      const script = `"$CHROME_PATH" --remote-debugging-port=0 --user-data-dir=own &
        until [ -s own/DevToolsActivePort ]; do kill -0 $! || exit; sleep 0.1; done
        perl -e '${ask}' own/DevToolsActivePort || exit
        profile=$(cat /proc/*/cmdline 2>&- | tr '\\0 ' '\\n\\n' | grep -a -m1 "^--user-data-dir=$0")
        echo "\${profile#*=}"; cat "\${profile#*=}/Default/Preferences"`;
      const { status, stdout, stderr } = await account.run([
        account.binary,
        ...run,
        '--',
        'sh',
        '-c',
        script,
        account.root,
      ]);
      assert.match(stdout, /^\S+\/profile-\w+\n$/, stderr);
      assert.equal(status, 1);
    });
  });
}

test('a second mount of the state folder is hidden too', async () => {
  const [home, elsewhere] = [new Home([login(site.origin)]), scratch()];
  const read = async (...flags) => {
    const mounted = [
      '-Urm',
      'sh',
      '-c',
      'mount --bind "$FILLGATE_HOME/.." "$0" && exec "$@"',
      elsewhere,
    ];
    const run = [
      'run',
      ...flags,
      '--upstream',
      chromium.http,
      '--',
      'cat',
      `${elsewhere}/home/vault.key`,
    ];
    return (await new Child('unshare', [...mounted, BINARY, ...run], { env: home.env }).ended)
      .stdout;
  };
  assert.deepEqual([(await read('--no-confine')).length, await read()], [44, '']);
});

test('with no mechanism, run stops and names --no-confine, and doctor says so', async () => {
  const [home, calls] = [new Home(), 'unshare,landlock_create_ruleset'];
  const faults = ['-fo', '/dev/null', `--trace=${calls}`, `--inject=${calls}:error=ENOSYS`];
  const without = (...args) =>
    new Child('strace', [...faults, BINARY, ...args], { env: home.env }).ended;
  const upstream = ['--upstream', chromium.http];
  const refused = await without('run', ...upstream, '--', 'echo', 'started');
  assert.deepEqual([refused.status, refused.stdout], [1, '']);
  assert.match(refused.stderr, /no mount namespace.*no Landlock.*--no-confine/);
  assert.equal(
    (await without('run', '--no-confine', ...upstream, '--', 'echo', 'a')).stdout,
    'a\n',
  );
  assert.match(
    (await without('doctor', '--listen', '0', ...upstream)).stdout,
    /confine +`run` can't/,
  );
});

test("a caller that can't read the socket's key is no approver", async (t) => {
  const home = new Home();
  const proxy = await home.serve({ upstream: chromium.endpoint });
  t.after(() => proxy.stop());
  const name = readdirSync(home.path('run')).find((it) => it.endsWith('.sock'));
  const ask = async (key) => {
    const socket = connect(home.path(`run/${name}`));
    await once(socket, 'connect');
    return text(socket.end(`"${key}"\n"locate"\n`)).catch(() => '');
  };
  assert.match(await ask(readFileSync(home.path(`run/.${name}.key`), 'utf8')), /ws:/);
  assert.equal(await ask('guess'), '');
});

test('a credential that is replaced stops the agent, and a Kubernetes volume stays hidden', async () => {
  const [home, folder] = [new Home(), scratch()];
  const start = async (file, script) => {
    const flags = ['--token-file', file, '--upstream', chromium.http];
    const run = home.spawn(['run', ...flags, '--', 'sh', '-c', `echo ready; ${script}`, file]);
    await run.says('stdout', /ready/);
    return run;
  };
  const replace = (path, make) => (make(`${path}.new`), renameSync(`${path}.new`, path));
  const writeToken = (path) => writeFileSync(path, 'Mounted0Token1For2Tests');
  writeToken(join(folder, 'plain'));
  const stopped = await start(join(folder, 'plain'), 'exec sleep 60');
  replace(join(folder, 'plain'), writeToken);
  assert.match((await stopped.ended).stderr, /plain was replaced/);

  const rotate = (version) => {
    mkdirSync(join(folder, version));
    writeToken(join(folder, version, 'token'));
    replace(join(folder, '..data'), (path) => symlinkSync(version, path));
  };
  rotate('..1');
  symlinkSync('..data/token', join(folder, 'token'));
  const running = await start(join(folder, 'token'), 'read line; cat "$0"; exit 7');
  rotate('..2');
  running.process.stdin.end('\n');
  const { status, stdout } = await running.ended;
  assert.deepEqual([status, stdout], [7, 'ready\n']);
});

test('a Playwright agent signs in, downloads and traces, and cannot upload the key', async () => {
  const [home, folder] = [new Home([login(site.origin)]), scratch()];
  site.route('/report', (_, response) =>
    response.setHeader('content-disposition', 'attachment; filename=a.txt').end('report'),
  );
  const agent = fileURLToPath(new URL('../fixtures/uploading-agent.js', import.meta.url));
  const attempt = async (...flags) => {
    const command = [process.execPath, agent, site.origin, home.path('vault.key'), folder];
    const { status, stdout, stderr } = await home.spawn(runArguments(flags, ...command)).ended;
    assert.equal(status, 0, stderr);
    assert.equal((await site.takeForm()).password, PASSWORD);
    return JSON.parse(stdout);
  };
  const key = readFileSync(home.path('vault.key'), 'utf8');
  assert.deepEqual(await attempt(), { own: 'report', byPlaywright: null, bySwappedLink: null });
  assert.ok(existsSync(join(folder, 'trace.zip')));
  const unconfined = await attempt('--no-confine');
  assert.deepEqual(unconfined, { own: 'report', byPlaywright: key, bySwappedLink: key });
});
