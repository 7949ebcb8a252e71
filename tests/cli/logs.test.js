// `fillgate scrub` on logs that real clients wrote while they held the real password.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { createHash, generateKeyPairSync } from 'node:crypto';
import { existsSync, readFileSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { extname, join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { stripVTControlCharacters } from 'node:util';
import { Child } from '../support/child.js';
import { startChromium } from '../support/chromium.js';
import { connectPlaywright } from '../support/clients.js';
import { BINARY, Home } from '../support/fillgate.js';
import { scratch } from '../support/scratch.js';
import {
  PASSWORD,
  PLACEHOLDER,
  assertLeak,
  assertNoLeak,
  card,
  leaks,
  login,
} from '../support/secrets.js';
import { SIGN_IN_FORM, Site } from '../support/site.js';
import { until } from '../support/wait.js';

const COOKIE = 'c00kieValue7Qx';
const TOKEN = 'bearerValue3Jd';

let site, chromium, home;
before(async () => {
  [site, chromium] = await Promise.all([Site.start(), startChromium()]);
  home = new Home([login(site.origin), card(site.origin)]);
  site.route('/', (request, response) => {
    response.setHeader('set-cookie', `session=${COOKIE}; HttpOnly`);
    response.end(`<link rel=stylesheet href=/style.css>${SIGN_IN_FORM}`);
  });
  site.route('/style.css', (request, response) => {
    response.setHeader('content-type', 'text/css');
    response.end(`/* /font?token=${TOKEN} */ button { color: rgb(1, 2, 3) }`);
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
    import { LIBRARIES } from '${new URL('../support/clients.js', import.meta.url)}';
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
    test(`of ${library} loses the password and, unless told not to, the cookie`, async () => {
      const log = await debugLog(library, namespaces);
      assertLeak(log);
      const scrubbed = home.must(['scrub', '--credentials=false'], { input: log });
      assertNoLeak(scrubbed.split('\n'));
      const [before, after] = [log, scrubbed].map((text) => text.split('\n'));
      assert.equal(after.length, before.length);
      const changed = after.filter((line, number) => line !== before[number]);
      assert.ok(changed.length > 0 && changed.every((line) => line.includes(PLACEHOLDER)));

      assertLeak(scrubbed, COOKIE);
      assertNoLeak(home.must(['scrub'], { input: log }).split('\n'), COOKIE);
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
    // These two bodies are the same once they are scrubbed.
    for (const body of ['token=one', 'token=two'])
      await page.evaluate(
        (body) => fetch('/', { method: 'POST', body }).then((it) => it.text()),
        body,
      );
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

  test('credentials need no vault, and --credentials FILE is still understood', () => {
    const scrubbed = new Home().must(['scrub', '--credentials', har]);
    assert.equal(new Home().must(['scrub', har]), scrubbed);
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
    const { status, stderr } = home.run(['scrub', trace, '--output', output]);
    assert.equal(status, 0, stderr);
    assert.match(stderr, /not searched: images/);
    const [before, after] = [trace, output].map(unzipped);
    const sha1 = (bytes) => createHash('sha1').update(bytes).digest('hex');
    const gone = [...before.keys()].filter((name) => !after.has(name));
    const added = [...after.keys()].filter((name) => !before.has(name));
    assert.ok(gone.some((name) => leaks(`${before.get(name)}`)));
    assert.equal(added.length, gone.length - 1);
    for (const name of added) assert.ok(name.includes(sha1(after.get(name))), name);
    const all = [...after].join('\n');
    for (const name of gone) assert.ok(!all.includes(sha1(before.get(name))), name);
    const used = all.match(/(?<=")resources\/[^"]+/g);
    assert.deepEqual(
      used.filter((name) => !after.has(name)),
      [],
    );
    assert.deepEqual(
      added.filter((name) => !used.includes(name)),
      [],
    );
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
    assert.equal(home.run(['scrub', '--check', '--allow-media', output]).status, 0);
    assert.equal(home.run(['scrub', '--check', output]).status, 1);
    assert.equal(home.run(['scrub', '--check', '--allow-media', trace]).status, 1);
  });

  test("Playwright's viewer shows a scrubbed trace, with a stylesheet that was renamed", async (t) => {
    const output = join(folder, 'viewed.zip');
    home.must(['scrub', trace, '--output', output]);
    const sheets = (path) => [...unzipped(path).keys()].filter((name) => name.endsWith('.css'));
    assert.notDeepEqual(sheets(output), sheets(trace));

    const viewer = new URL(
      '../../node_modules/playwright-core/lib/vite/traceViewer/',
      import.meta.url,
    );
    const types = { '.js': 'text/javascript', '.css': 'text/css', '.html': 'text/html' };
    const serve = (path, file) =>
      site.route(path, (request, response) => {
        response.setHeader('content-type', types[extname(path)] ?? 'application/octet-stream');
        response.end(readFileSync(file));
      });
    for (const name of readdirSync(viewer, { recursive: true }))
      serve(`/viewer/${name}`, new URL(name, viewer));
    serve('/trace.zip', output);

    const browser = await connectPlaywright(chromium.endpoint);
    t.after(() => browser.close());
    const page = await browser.newPage();
    const origin = site.originOf('viewer');
    await page.goto(`${origin}/viewer/index.html?trace=${origin}/trace.zip`);
    await page.getByRole('treeitem').filter({ hasText: 'Click' }).click();
    const snapshot = page.frameLocator('iframe.snapshot-visible');
    const colour = () => snapshot.locator('button').evaluate((it) => getComputedStyle(it).color);
    await until(async () => (await colour().catch(() => '')) === 'rgb(1, 2, 3)', 'the stylesheet');
    assert.equal(await snapshot.locator('#password').inputValue(), PLACEHOLDER);
  });

  test('a zip that is cut short or would go to a terminal is refused, and one in a pipe is not', async () => {
    const bytes = readFileSync(trace);
    const output = join(folder, 'never.zip');
    const cut = home.run(['scrub', fileOf(bytes.subarray(0, -100)), '--output', output]);
    assert.deepEqual([cut.status, existsSync(output)], [1, false]);
    assert.match(cut.stderr, /the zip is damaged/);
    assert.deepEqual(
      readdirSync(folder).filter((name) => name.startsWith('.')),
      [],
    );
    const piped = home.must(['scrub'], { input: bytes, encoding: 'buffer' });
    assert.ok(piped.equals(home.must(['scrub', trace], { encoding: 'buffer' })));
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

test('the traffic log has no cookie, token or guessable sealed password; the client has the first two', async (t) => {
  const [log, weak] = [join(scratch(), 'traffic.jsonl'), 'sunshine1'];
  const proxy = await new Home([login(site.origin, { password: weak })]).serve({
    upstream: chromium.http,
    args: ['--log-traffic', log],
  });
  t.after(() => proxy.stop());
  const browser = await connectPlaywright(proxy.endpoint);
  const context = await browser.newContext({ extraHTTPHeaders: { 'x-api-key': TOKEN } });
  const page = await context.newPage();
  site.requests.length = 0;
  await page.goto(site.origin);
  await page.fill('#password', PLACEHOLDER);
  await Promise.all([page.waitForNavigation(), page.click('button')]);
  const { headers, body } = await site.take('/session');
  assert.deepEqual(
    [headers.cookie, headers['x-api-key'], new URLSearchParams(body).get('password')],
    [`session=${COOKIE}`, TOKEN, weak],
  );
  const cookies = await context.cookies();
  assert.equal(cookies[0].value, COOKIE);
  await context.addCookies([...cookies, { name: 'other', value: COOKIE, url: site.origin }]);
  await browser.close();
  await proxy.stop();

  const lines = readFileSync(log, 'utf8').trim().split('\n');
  for (const secret of [COOKIE, TOKEN, weak]) assertNoLeak(lines, secret);
  const frames = lines.map((line) => JSON.parse(line).frame);
  assert.ok(frames.every((frame) => typeof frame === 'object'));
  assert.equal(frames.find((it) => it.result?.cookies).result.cookies[0].value, '[redacted]');
});

test('the colours of grep and jq hide nothing', () => {
  const strong = 'Kq2xWm9TzRv3pL';
  const own = new Home([login(site.origin, { password: strong })]);
  const input = JSON.stringify({
    typed: strong,
    Cookie: COOKIE,
    list: [{ name: 'Cookie', value: COOKIE }],
  });
  const expected = input.replace(strong, PLACEHOLDER).replaceAll(COOKIE, '[redacted]');
  for (const [command, ...args] of [
    ['grep', '--color=always', '[mo3]'],
    ['jq', '-C', '.'],
  ]) {
    const coloured = execFileSync(command, args, { input, encoding: 'utf8' });
    const scrubbed = own.must(['scrub'], { input: coloured });
    assert.notEqual(stripVTControlCharacters(scrubbed), scrubbed);
    assert.deepEqual(JSON.parse(stripVTControlCharacters(scrubbed)), JSON.parse(expected));
  }
});

test('a log in UTF-16 loses its cookie, and stays UTF-16', () => {
  const log = (value) => Buffer.from(`\ufeffGET /\r\nCookie: ${value}\r\nЖ上\r\n`, 'utf16le');
  const scrubbed = home.must(['scrub', fileOf(log(COOKIE))], { encoding: 'buffer' });
  assert.deepEqual(scrubbed, log('[redacted]'));
  assert.equal(home.run(['scrub', '--check', fileOf(scrubbed)]).status, 0);
});

test('real private keys go, and their public keys stay', () => {
  for (const [kind, options, type, more] of [
    ['rsa', { modulusLength: 2048 }, 'pkcs1', { cipher: 'aes-128-cbc', passphrase: 'a' }],
    ['ec', { namedCurve: 'P-256' }, 'sec1'],
    ['ed25519', {}, 'pkcs8'],
  ]) {
    const pair = generateKeyPairSync(kind, options);
    const key = pair.privateKey.export({ format: 'pem', type, ...more });
    const open = pair.publicKey.export({ format: 'pem', type: 'spki' });
    const log = (key) => `${key}${open}${JSON.stringify({ key })}\n`;
    const masked = key.replace(/^[\w+/=]+$/gm, '[redacted]');
    assert.equal(home.must(['scrub'], { input: log(key) }), log(masked));
  }
});

describe('a live pipe', () => {
  test('gives each line before the next is written, and holds half a secret back', async () => {
    const child = home.spawn(['scrub']);
    const { stdin } = child.process;
    stdin.write('a\n');
    await child.says('stdout', /^a\n$/);
    stdin.write(`Cookie: ${COOKIE}\nb ${PASSWORD.slice(0, 5)}`);
    await child.says('stdout', /redacted]\n$/);
    stdin.write(`${PASSWORD.slice(5)}\n`);
    await child.says('stdout', /}}\n$/);
    stdin.end('c');
    const { status, stdout } = await child.ended;
    assert.deepEqual([status, stdout], [0, `a\nCookie: [redacted]\nb ${PLACEHOLDER}\nc`]);
  });

  const lines = (text) => Array.from({ length: 2000 }, (_, n) => `${n} ${text}\n`).join('');

  test('loses nothing on Ctrl-C, not even the last words of the program that writes', async () => {
    const child = home.spawn(['scrub']);
    child.process.stdin.write(`${lines(PASSWORD)}half a `);
    await child.says('stdout', /1999 .*\n/);
    child.process.kill('SIGINT');
    child.process.stdin.write(`line ${PASSWORD.slice(0, 5)}`);
    const { status, stdout, stderr } = await child.ended;
    assert.deepEqual([status, stdout], [130, `${lines(PLACEHOLDER)}half a line ${PLACEHOLDER}`]);
    assert.match(stderr, /2001 times/);
  });

  test('that is stopped still writes its --output', async () => {
    const output = join(scratch(), 'clean.log');
    const child = home.spawn(['scrub', '--output', output]);
    // More than a pipe holds, so it has been read from once the write ends.
    await new Promise((done) => child.process.stdin.write(lines(PASSWORD).repeat(20), done));
    assert.equal((await child.stop('SIGTERM')).status, 143);
    assert.ok(readFileSync(output, 'utf8') === lines(PLACEHOLDER).repeat(20));
  });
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

test("input that is missing or can't be seen into is refused, not passed as clean", () => {
  for (const [path, message] of [
    [fileOf('%PDF-1.7\n'), /the input is a PDF/],
    [join(scratch(), 'missing'), /can't read .*missing/],
    [scratch(), /can't read .*directory/],
  ]) {
    const { status, stdout, stderr } = home.run(['scrub', path]);
    assert.deepEqual([status, stdout], [1, '']);
    assert.match(stderr, message);
  }
});

test('a log of many blocks keeps its order, with a secret across each seam', () => {
  const BLOCK = 1 << 20;
  const filler = (n) => `\n${n} `.padEnd(BLOCK - Buffer.byteLength(PASSWORD) - 1, '.');
  const log = (text) => Array.from({ length: 25 }, (_, n) => text + filler(n)).join('');
  const lead = ' '.repeat(BLOCK - 1);
  const { stdout, stderr } = home.run(['scrub', fileOf(lead + log(PASSWORD))]);
  assert.ok(stdout === lead + log(PLACEHOLDER));
  assert.ok(home.must(['scrub'], { input: lead + log(PASSWORD) }) === stdout);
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
