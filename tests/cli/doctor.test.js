// `fillgate doctor` finds each fault, gives a fix that works, and changes nothing.
import assert from 'node:assert/strict';
import { execSync } from 'node:child_process';
import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { CHROMIUM, QUIET_FLAGS, startChromium } from '../support/chromium.js';
import { linkFor } from '../support/console.js';
import { Home } from '../support/fillgate.js';
import { bwLogin, homeWithManagers } from '../support/managers.js';
import { scratch } from '../support/scratch.js';
import { PASSWORD, assertNoLeak, login } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { certificate, tlsGateway } from '../support/tls.js';

const ORIGIN = 'https://shop.example';
let chromium;
before(async () => (chromium = await startChromium()));
after(() => chromium.stop());

function stateOf({ folder }) {
  if (!existsSync(folder)) return null;
  return ['.', ...readdirSync(folder, { recursive: true }).sort()].map((name) => {
    const { mode, size, ctimeNs } = lstatSync(join(folder, name), { bigint: true });
    return [name, mode, size, ctimeNs];
  });
}

/** Gives the text of each check by its name, with its mark first. */
async function doctor(home, { env, port = 0, args = ['--upstream', chromium.http] } = {}) {
  const before = stateOf(home);
  const run = home.spawn(['doctor', '--listen', String(port), ...args], env);
  const { status, stdout, stderr } = await run.ended;
  assert.deepEqual(stateOf(home), before);
  assertNoLeak([stdout, stderr]);
  const report = { stdout };
  for (const [, mark, check, text] of stdout.matchAll(/^(\w+) +([a-z]+) {2,}(.*(?:\n .*)*)/gm)) {
    assert.equal(/\n +fix: \S/.test(text), mark === 'FAIL' || mark === 'warn', text);
    report[check] = `${report[check] ?? ''}${mark} ${text}\n`;
  }
  assert.equal(status, /^FAIL/m.test(stdout) ? 1 : 0, stdout + stderr);
  return report;
}

test('a new machine passes, with a real start of the browser, and nothing is left', async () => {
  const [home, profile] = [new Home(), scratch()];
  const flags = [...QUIET_FLAGS, `--user-data-dir=${profile}`, '--remote-debugging-port=0'];
  const env = { DISPLAY: '', WAYLAND_DISPLAY: '' };
  const report = await doctor(home, { env, args: ['--browser', CHROMIUM, '--', ...flags] });
  for (const check of ['folder', 'config', 'key', 'vault', 'token', 'audit', 'port', 'managers']) {
    assert.match(report[check], /^ok /);
  }
  assert.match(report.browser, /^ok \w+\/[\d.]+ starts/);
  assert.match(report.browser, /^warn --remote-debugging-port/m);
  assert.match(report.browser, /no display.*\n +fix: add --headless/);
  assert.match(report.stdout, /\n0 failures, \d warnings\.\n$/);
  assert.deepEqual([readdirSync(home.profiles), readdirSync(profile)], [[], []]);
});

test('a browser that is missing, broken or unreachable fails, with its own words as text', async () => {
  const [home, broken] = [new Home(), join(scratch(), 'chrome')];
  const check = async (...args) => (await doctor(home, { args })).browser;
  assert.match(await check('--browser', broken), /^FAIL .*not an executable[^]*--browser/);
  writeFileSync(broken, '#!/bin/sh\nprintf "no libnss3.so \\033[2J" >&2', { mode: 0o755 });
  assert.match(await check('--browser', broken), /^FAIL [^]*no libnss3\.so \\u\{1b\}/);
  const gone = await Site.start();
  gone.stop();
  const url = `ws://127.0.0.1:${gone.port}/?key=${encodeURIComponent(PASSWORD)}`;
  assert.match(await check('--upstream', url), /^FAIL can't connect[^]*FILLGATE_UPSTREAM/);
});

test("it warns of an upstream's open debug port, also behind a gateway with a key", async (t) => {
  const warning = new RegExp(`^warn 127.0.0.1:${chromium.port} needs no key`, 'm');
  const gateway = await tlsGateway(chromium.port, 'key=Gat3wayK3yZq7xK2');
  t.after(gateway.stop);
  const path = new URL(chromium.endpoint).pathname;
  const guarded = `wss://127.0.0.1:${gateway.port}${path}?key=Gat3wayK3yZq7xK2`;
  const check = async (url) => {
    const env = { FILLGATE_UPSTREAM: url, SSL_CERT_FILE: gateway.authority };
    return (await doctor(new Home(), { env, args: [] })).browser;
  };
  for (const url of [chromium.http, chromium.endpoint, guarded]) {
    assert.match(await check(url), warning);
  }

  // As with a cloud browser, nothing then tells of a port but the gateway's.
  rmSync(join(chromium.profile, 'DevToolsActivePort'));
  assert.match(await check(guarded), new RegExp(`^ok .* answers at 127.0.0.1:${gateway.port}\n$`));
});

test('open permissions fail, and the fix as printed mends them', async () => {
  const home = new Home();
  home.folder = home.env.FILLGATE_HOME = join(scratch(), "Octo's $state");
  home.add(login(ORIGIN));
  for (const path of [home.folder, home.path('vault.key')]) {
    chmodSync(path, 0o755);
    const report = await doctor(home);
    assert.ok(report.folder.startsWith(`FAIL ${path} is open to other users (mode 755)`));
    assert.match(report.vault, /^skip /);
    execSync(report.folder.match(/fix: (.*)/)[1]);
    assert.match((await doctor(home)).vault, /^ok opens, with 1 item\n/);
  }
});

test('faults in the config, key, vault, token and audit log are each named, in one run', async () => {
  const home = new Home([login(ORIGIN)]);
  const write = (name, text) => writeFileSync(home.path(name), text, { mode: 0o600 });
  home.configure(`sealed_by_default = true\npasword = '''${PASSWORD}'''`);
  write('token', 'short');
  mkdirSync(home.path('audit.jsonl'));
  renameSync(home.path('vault.key'), home.path('mislaid'));
  const report = await doctor(home);
  assert.match(report.config, /^FAIL .*line 2: unknown field `pasword`/);
  assert.match(report.key, /^FAIL there is a vault, but no key\n.*restore/);
  assert.match(report.token, /^FAIL [^]*delete the file/);
  assert.match(report.audit, /^FAIL .*each fill would be refused/);
  assert.match(report.stdout, /\n4 failures, 1 warning\.\n$/);

  const mounted = (name) => doctor(home, { env: { FILLGATE_KEY_FILE: home.path(name) } });
  assert.match((await mounted('mislaid')).vault, /^ok /);
  assert.match((await mounted('token')).key, /^FAIL [^]*FILLGATE_KEY_FILE/);
  write('vault.enc', 'damaged');
  assert.match((await mounted('mislaid')).vault, /^FAIL .*can't be decrypted/);
});

test('a passphrase is checked if it is in a file, and never asked for', async () => {
  const [home, file] = [new Home([login(ORIGIN)]), join(scratch(), 'passphrase')];
  home.must(['vault', 'key', 'passphrase', '--stdin'], { input: PASSWORD });
  assert.match((await doctor(home)).key, /^skip .*FILLGATE_PASSPHRASE_FILE/);
  const withPassphrase = (text) => {
    writeFileSync(file, text);
    return doctor(home, { env: { FILLGATE_PASSPHRASE_FILE: file } });
  };
  assert.match((await withPassphrase('another one')).key, /^FAIL that is not/);
  assert.match((await withPassphrase(PASSWORD)).vault, /^ok opens/);
});

test("a taken port fails, unless it is this folder's own proxy that has it", async () => {
  const home = new Home([login(ORIGIN)]);
  const proxy = await home.serve({ upstream: chromium.endpoint });
  const { port } = proxy;
  const own = await doctor(home, { port });
  assert.match(own.port, /^ok fillgate is running/);
  assert.ok(!own.stdout.includes(proxy.token));
  assert.match((await doctor(new Home(), { port })).port, /^FAIL .*is taken[^]*--listen/);
  await proxy.stop('SIGKILL');
  assert.match((await doctor(home, { port })).port, /^ok .* is free/);
});

test('it fails just where serve, with the same options, does not start', async (t) => {
  const taken = await Site.start();
  t.after(() => taken.stop());
  const [own, other] = [certificate(), certificate()];
  const write = (path, mode = 0o600) => (writeFileSync(path, 'junk'), chmodSync(path, mode), path);
  const runtimeWith = (folder, name, mode) => {
    write(join(folder, name));
    chmodSync(folder, mode);
    return ['--runtime-dir', folder];
  };
  const tls = (key) => ['--tls-cert', own.certFile, '--tls-key', key];
  const cases = [
    ['tls', /^FAIL can't read[^]*--tls-key/, (at) => tls(`${at}/none`)],
    ['tls', /^FAIL .*is not the key of/, () => tls(other.keyFile)],
    ['tls', /^ok /, () => tls(own.keyFile)],
    ['traffic', /^FAIL [^]*--log-traffic/, (at) => ['--log-traffic', `${at}/no/log`]],
    ['traffic', /^FAIL /, (at) => ['--log-traffic', at]],
    ['traffic', /^ok /, (at) => ['--log-traffic', `${at}/log`]],
    ['traffic', /^ok /, (at) => ['--log-traffic', `${at}/new/log`, '--runtime-dir', `${at}/new`]],
    ['monitor', /^FAIL .*is taken[^]*--monitor/, () => ['--monitor', String(taken.port)]],
    ['monitor', /^ok /, () => ['--monitor', '0']],
    ['runtime', /^FAIL an upstream[^]*--runtime-dir/, () => ['--read-only']],
    ['runtime', /^ok /, (at) => ['--read-only', '--runtime-dir', `${at}/new`]],
    ['runtime', /^FAIL /, (at) => ['--runtime-dir', write(`${at}/file`)]],
    ['runtime', /^FAIL /, (at) => ['--runtime-dir', `${write(`${at}/file`)}/below`]],
    ['runtime', /^FAIL .*open to other users/, (at) => runtimeWith(at, 'other', 0o755)],
    ['armed', /^FAIL [^]*delete armed.enc/, (at) => runtimeWith(at, 'armed.enc', 0o700)],
    ['armed', /^FAIL .*can't be decrypted/, (_, home) => void write(home.path('armed.enc'))],
    [
      'console',
      /^warn .*is taken[^]*\[console\]/,
      (_, home) => home.configure(`console.port = ${taken.port}`),
    ],
    ['folder', /^warn .*toml~ is open/, (_, home) => void write(home.path('config.toml~'), 0o644)],
  ];
  for (const [check, expected, prepare] of cases) {
    const [home, folder] = [new Home([login(ORIGIN)]), scratch()];
    const args = ['--upstream', chromium.http, ...(prepare(folder, home) ?? [])];
    const before = stateOf({ folder });
    const report = await doctor(home, { args });
    assert.deepEqual(stateOf({ folder }), before);
    assert.match(report[check] ?? '', expected, report.stdout);
    assert.match(report.vault, /^ok /);

    const serve = home.spawn(['serve', '--listen', '0', ...args]);
    const starts = await Promise.race([
      serve.says('stdout', /^ws/).then(Boolean, () => false),
      serve.ended.then(() => false),
    ]);
    if (starts) await serve.stop();
    assert.equal(starts, !/^FAIL/m.test(report.stdout), report.stdout + serve.stderr);
  }
});

test("the running proxy's monitor and console are no fault", async (t) => {
  const home = new Home([login(ORIGIN)]);
  const proxy = await home.serve({ upstream: chromium.endpoint, args: ['--monitor', '0'] });
  t.after(() => proxy.stop());
  const [, monitor] = await proxy.says('stderr', /metrics are at http:\/\/([\d.:]+)/);
  home.configure(`console.port = ${new URL(linkFor(home)).port}`);
  const args = ['--upstream', chromium.http, '--monitor', monitor];
  const report = await doctor(home, { port: proxy.port, args });
  for (const check of ['monitor', 'console']) assert.match(report[check], /^skip .*running proxy/);
});

test('each manager gets its state, and one that is off is not run', async () => {
  const { home, bw } = homeWithManagers({ bw: [bwLogin('Shop', ORIGIN, { password: PASSWORD })] });
  const check = async () => (await doctor(home)).managers;
  assert.match(
    await check(),
    /^warn 1Password is not signed in\n.*op account add.*\nok .*1 item\n/,
  );
  bw.set({ session: null });
  home.configure(`[sources.op]\npath = "${scratch()}/op"`);
  assert.match(await check(), /^FAIL 1Password can't be run.*\n.*sources\.op.*\nok .* is locked/);
  for (const name of ['op', 'bw']) home.must(['vault', 'sources', '--disable', name]);
  const runs = bw.calls.length;
  assert.equal(await check(), 'ok 1Password is off\nok Bitwarden is off\n');
  assert.equal(bw.calls.length, runs);
});
