// `fillgate scrub` on logs that real clients wrote while they held the real password.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readFileSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { Child } from './support/child.js';
import { startChromium } from './support/chromium.js';
import { connectPlaywright } from './support/clients.js';
import { BINARY, Home } from './support/fillgate.js';
import { scratch } from './support/scratch.js';
import { PASSWORD, PLACEHOLDER, assertLeak, assertNoLeak, card, login } from './support/secrets.js';
import { SIGN_IN_FORM, Site } from './support/site.js';

const COOKIE = 'c00kieValue7Qx';
const TOKEN = 'bearerValue3Jd';

let site, chromium, home;
before(async () => {
  [site, chromium] = await Promise.all([Site.start(), startChromium()]);
  home = new Home([login(site.origin), card(site.origin)]);
  site.route('/', (request, response) => {
    response.setHeader('set-cookie', `session=${COOKIE}; HttpOnly`);
    response.end(SIGN_IN_FORM);
  });
});
after(() => Promise.all([site.stop(), chromium.stop()]));

function fileOf(content) {
  const path = join(scratch(), 'log');
  writeFileSync(path, content);
  return path;
}

/** The files of a zip, as `unzip` sees them. */
function unzipped(path) {
  const folder = scratch();
  execFileSync('unzip', ['-q', path, '-d', folder]);
  const names = readdirSync(folder, { recursive: true }).sort();
  const files = names.filter((name) => statSync(join(folder, name)).isFile());
  return new Map(files.map((name) => [name, readFileSync(join(folder, name))]));
}

/** What a library prints under `DEBUG` while it signs in. */
async function debugLog(library, namespaces) {
  const agent = `
    import { LIBRARIES } from '${new URL('support/clients.js', import.meta.url)}';
    const { connect, leave } = LIBRARIES.${library};
    const browser = await connect('${chromium.endpoint}');
    const page = await browser.newPage();
    await page.goto('${site.origin}');
    await page.$eval('#password', (field, value) => (field.value = value), process.env.PASSWORD);
    await page.$eval('#password', (field) => field.value);
    await Promise.all([page.waitForNavigation(), page.click('button')]);
    await page.close();
    await leave(browser);`;
  const env = { ...process.env, DEBUG: namespaces, PASSWORD };
  const child = new Child(process.execPath, ['--input-type=module', '-e', agent], { env });
  const { status, stderr } = await child.ended;
  assert.equal(status, 0, stderr.slice(-2000));
  return stderr;
}

describe('debug output', () => {
  for (const [library, namespaces] of [
    ['Playwright', 'pw:protocol'],
    ['Puppeteer', 'puppeteer:*'],
  ]) {
    test(`of ${library} loses the password, and with --credentials the cookie`, async () => {
      const log = await debugLog(library, namespaces);
      assertLeak(log);
      const scrubbed = home.must(['scrub'], { input: log });
      assertNoLeak(scrubbed.split('\n'));
      const [before, after] = [log, scrubbed].map((text) => text.split('\n'));
      assert.equal(after.length, before.length);
      const changed = after.filter((line, number) => line !== before[number]);
      assert.ok(changed.length > 0 && changed.every((line) => line.includes(PLACEHOLDER)));

      assertLeak(scrubbed, COOKIE);
      assertNoLeak(home.must(['scrub', '--credentials'], { input: log }).split('\n'), COOKIE);
    });
  }
});

describe("Playwright's HAR and trace", () => {
  const folder = scratch();
  const [har, trace] = [join(folder, 'session.har'), join(folder, 'trace.zip')];
  before(async () => {
    const browser = await connectPlaywright(chromium.endpoint);
    const extraHTTPHeaders = { authorization: `Bearer ${TOKEN}` };
    const context = await browser.newContext({ recordHar: { path: har }, extraHTTPHeaders });
    await context.tracing.start({ screenshots: true, snapshots: true });
    const page = await context.newPage();
    await page.goto(site.origin);
    await page.fill('#password', PASSWORD);
    await Promise.all([page.waitForNavigation(), page.click('button')]);
    await context.tracing.stop({ path: trace });
    await context.close();
    await browser.close();
  });

  test('a HAR keeps its requests', () => {
    assertLeak(readFileSync(har, 'utf8'));
    const scrubbed = home.must(['scrub', har]);
    assertNoLeak(scrubbed);
    const { postData } = JSON.parse(scrubbed).log.entries.find((it) => it.request.postData).request;
    assert.equal(new URLSearchParams(postData.text).get('password'), PLACEHOLDER);
    assert.equal(postData.params.find(({ name }) => name === 'password').value, PLACEHOLDER);
  });

  test('--credentials needs no vault', () => {
    const scrubbed = new Home().must(['scrub', '--credentials', har]);
    for (const secret of [PASSWORD, COOKIE, TOKEN]) {
      assertLeak(readFileSync(har, 'utf8'), secret);
      assertNoLeak(scrubbed, secret);
    }
    const { request } = JSON.parse(scrubbed).log.entries.find((it) => it.request.postData);
    assert.deepEqual(request.cookies, [{ name: 'session', value: '[redacted]' }]);
    assert.match(request.headers.find(({ name }) => name === 'User-Agent').value, /Chrome/);
  });

  test('a trace keeps its files, its events and its pictures', () => {
    const output = join(folder, 'clean.zip');
    const { status, stderr } = home.run(['scrub', '--credentials', trace, '--output', output]);
    assert.equal(status, 0, stderr);
    assert.match(stderr, /not seen into: pictures/);
    const [before, after] = [trace, output].map(unzipped);
    assert.deepEqual([...after.keys()], [...before.keys()]);
    for (const secret of [PASSWORD, COOKIE, TOKEN]) {
      assertLeak([...before.values()].map(String), secret);
      assertNoLeak([...after.values()].map(String), secret);
    }
    const pictures = [...before.keys()].filter((name) => name.endsWith('.jpeg'));
    assert.ok(pictures.length > 0 && pictures.every((it) => after.get(it).equals(before.get(it))));
    for (const name of ['trace.trace', 'trace.network']) {
      const types = (files) =>
        `${files.get(name)}`
          .trim()
          .split('\n')
          .map((it) => JSON.parse(it).type);
      assert.deepEqual(types(after), types(before));
    }
    assert.equal(home.run(['scrub', '--credentials', '--check', output]).status, 0);
    assert.equal(home.run(['scrub', '--check', trace]).status, 1);
  });

  test('a zip that is cut short, comes from a pipe or would go to a terminal is refused', async () => {
    const bytes = readFileSync(trace);
    const output = join(folder, 'never.zip');
    const cut = home.run(['scrub', fileOf(bytes.subarray(0, -100)), '--output', output]);
    assert.deepEqual([cut.status, existsSync(output)], [1, false]);
    assert.match(cut.stderr, /the zip is damaged/);
    assert.deepEqual(
      readdirSync(folder).filter((name) => name.startsWith('.')),
      [],
    );
    assert.match(home.run(['scrub'], { input: bytes }).stderr, /can't be read from a pipe/);
    assert.match((await home.terminal(['scrub', trace]).ended).stdout, /give --output/);
  });
});

test("fillgate's own traffic log loses a password that was saved after it was written", async () => {
  const log = join(scratch(), 'traffic.jsonl');
  const proxy = await new Home().serve({ upstream: chromium.http, args: ['--log-traffic', log] });
  const browser = await connectPlaywright(proxy.endpoint);
  const page = await browser.newPage();
  await page.goto(site.origin);
  await page.fill('#password', PASSWORD);
  await Promise.all([page.waitForNavigation(), page.click('button')]);
  await browser.close();
  await proxy.stop();

  const before = readFileSync(log, 'utf8').trim().split('\n');
  const after = home.must(['scrub', log]).trim().split('\n');
  assertLeak(before);
  assertNoLeak(after);
  const ids = (lines) => lines.map((line) => JSON.parse(line).frame.id);
  assert.deepEqual(ids(after), ids(before));
});

test('bytes that need no change stay, and stderr says what was masked', () => {
  const log = (password, cvc) =>
    Buffer.concat([
      Buffer.from('\xff\xfe\0 a\r\n', 'latin1'),
      Buffer.from(`${password}\r\ncvc=${cvc}&n=1234 costs $123 {"requestId":"123"} ${password}`),
      Buffer.from([0xc3]),
    ]);
  const { stdout, stderr } = home.run(['scrub'], { input: log(PASSWORD, 123), encoding: 'buffer' });
  assert.deepEqual(stdout, log(PLACEHOLDER, '{{vault:visa.cvc}}'));
  assert.match(
    `${stderr}`,
    /^masked {{vault:shop.password}} 2 times\nmasked {{vault:visa.cvc}} once\nnot looked for: past/,
  );
  assert.equal(home.must(['scrub'], { input: '' }), '');
});

test('--check writes nothing, and exits with 1 only if something would be masked', () => {
  const leaking = home.run(['scrub', '--check'], { input: PASSWORD });
  assert.deepEqual([leaking.status, leaking.stdout], [1, '']);
  assert.match(leaking.stderr, /would mask {{vault:shop.password}} once/);
  assert.equal(home.run(['scrub', '--check'], { input: PLACEHOLDER }).status, 0);
  assert.equal(home.run(['scrub', '--check', '--output', 'unused']).status, 2);
});

test('--output may be the input, and is private', () => {
  const path = fileOf(`a ${PASSWORD} b`);
  assert.equal(home.must(['scrub', path, '--output', path]), '');
  assert.equal(readFileSync(path, 'utf8'), `a ${PLACEHOLDER} b`);
  assert.equal(statSync(path).mode & 0o777, 0o600);
});

test('input that is missing or compressed is refused, not passed as clean', () => {
  for (const [path, message] of [
    [fileOf(gzipSync(PASSWORD)), /the input is gzip data/],
    [join(scratch(), 'missing'), /can't read .*missing/],
    [scratch(), /can't read .*directory/],
  ]) {
    const { status, stdout, stderr } = home.run(['scrub', path]);
    assert.deepEqual([status, stdout], [1, '']);
    assert.match(stderr, message);
  }
});

test('a log of many blocks keeps its order, with a secret across each seam', () => {
  const BLOCK = 512 << 10;
  const filler = (n) => `\n${n} `.padEnd(BLOCK - Buffer.byteLength(PASSWORD) - 1, '.');
  const log = (text) => Array.from({ length: 25 }, (_, n) => text + filler(n)).join('');
  const lead = ' '.repeat(BLOCK - 1);
  const { stdout, stderr } = home.run(['scrub', fileOf(lead + log(PASSWORD))]);
  assert.ok(stdout === lead + log(PLACEHOLDER));
  assert.match(stderr, /password}} 25 times/);
});

test('an output that fails partway is an error that names the cause', () => {
  const script = `trap '' XFSZ; ulimit -f 4000; exec "$0" scrub "$1" --output "$1"`;
  const path = fileOf(Buffer.alloc(20 << 20, 'a line\n'));
  const options = { env: home.env, encoding: 'utf8' };
  const { status, stderr } = spawnSync('sh', ['-c', script, BINARY, path], options);
  assert.deepEqual([status, statSync(path).size], [1, 20 << 20]);
  assert.match(stderr, /File too large/);
});

test('one line of 200 MB goes through in 32 MB of memory', () => {
  const script = `{ head -c 200000000 /dev/zero | tr '\\0' x; cat; } |
    (ulimit -d 32768; exec "$0" scrub) | tail -c 30`;
  const options = { env: home.env, input: ` ${PASSWORD}`, encoding: 'utf8' };
  const { stdout, stderr } = spawnSync('sh', ['-c', script, BINARY], options);
  assert.equal(stdout, `xxxxxx ${PLACEHOLDER}`, stderr);
});

test('a big file shows progress on a terminal, and only there', async () => {
  const path = fileOf(Buffer.alloc(40 << 20, 'a line\n'));
  const { stdout } = await home.terminal(['scrub', '--check', path]).ended;
  assert.match(stdout, /of 40\.00 MiB/);
  assert.doesNotMatch(home.run(['scrub', '--check', path]).stderr, /MiB/);
});
