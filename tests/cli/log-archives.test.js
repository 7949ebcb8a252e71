// `fillgate scrub` on archives that `tar`, `zip` and `gzip` made, read back with the same tools.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { brotliCompressSync, deflateSync, gunzipSync, gzipSync } from 'node:zlib';
import { Home } from '../support/fillgate.js';
import { scratch } from '../support/scratch.js';
import { login } from '../support/secrets.js';

const SECRET = 'Kq2xWm9TzRv3pLm7';
const MASK = '{{vault:shop.password}}';
const home = new Home([login('https://shop.test', { password: SECRET })]);
const sha1 = (bytes) => createHash('sha1').update(bytes).digest('hex');
const LONG_LOG = Array.from({ length: 200 }, (_, n) => `${sha1(`${n}`)} ${SECRET}\n`).join('');

function folderOf(files) {
  const folder = scratch();
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(folder, name)), { recursive: true });
    fs.writeFileSync(join(folder, name), content);
  }
  return folder;
}
const fileOf = (content) => join(folderOf({ input: content }), 'input');
const run = (cwd, command, ...args) => execFileSync(command, args, { cwd, maxBuffer: 1 << 28 });

const tar = (files, ...flags) =>
  run(folderOf(files), 'tar', '-cf', '-', ...flags, ...Object.keys(files));
function zip(files) {
  const path = join(scratch(), 'out.zip');
  run(folderOf(files), 'zip', '-q', path, ...Object.keys(files));
  return fs.readFileSync(path);
}
const fromTar = (bytes, name) => run('.', 'tar', '-xOf', fileOf(bytes), name);
const fromZip = (bytes, name) => run('.', 'unzip', '-p', fileOf(bytes), name);
const scrubbed = (bytes) => home.must(['scrub', fileOf(bytes)], { encoding: 'buffer' });
const check = (bytes, ...flags) => home.run(['scrub', '--check', ...flags, fileOf(bytes)]);

test('gzip comes out as gzip, with each of its members, from a file or a pipe', () => {
  const input = Buffer.concat([gzipSync(`a ${SECRET.slice(0, 5)}`), gzipSync(SECRET.slice(5))]);
  assert.equal(`${gunzipSync(scrubbed(input))}`, `a ${MASK}`);
  assert.equal(`${gunzipSync(home.must(['scrub'], { input, encoding: 'buffer' }))}`, `a ${MASK}`);
});

for (const format of ['gnu', 'pax', 'ustar', 'v7']) {
  test(`a ${format} tar keeps its files, links, modes and times`, () => {
    const deep = `${'folder/'.repeat(format === 'v7' ? 1 : 20)}b`;
    const folder = folderOf({ [`${SECRET}.log`]: `a ${SECRET}`, [deep]: 'clean', empty: '' });
    fs.symlinkSync(`${SECRET}.log`, join(folder, 'link'));
    fs.chmodSync(join(folder, deep), 0o741);
    fs.utimesSync(join(folder, deep), 1e9, 1e9);
    const output = scrubbed(run(folder, 'tar', '-cf', '-', `--format=${format}`, '.'));
    assert.ok(!output.includes(SECRET));

    const after = scratch();
    run(after, 'tar', '-xpf', fileOf(output));
    assert.deepEqual(fs.readdirSync(after).sort(), ['empty', 'folder', 'link', `${MASK}.log`]);
    assert.equal(fs.readFileSync(join(after, 'link'), 'utf8'), `a ${MASK}`);
    const { mode, mtimeMs, size } = fs.statSync(join(after, deep));
    assert.deepEqual([mode & 0o777, mtimeMs, size], [0o741, 1e12, 5]);
    assert.equal(check(output).status, 0);
  });
}

test('archives inside archives are scrubbed and checked', () => {
  const big = LONG_LOG.repeat(500);
  const inner = zip({ 'a.tar': tar({ 'a.log.gz': gzipSync(LONG_LOG) }) });
  const input = gzipSync(tar({ 'a.zip': inner, big }));
  const output = scrubbed(input);
  const outer = gunzipSync(output);
  const log = gunzipSync(fromTar(fromZip(fromTar(outer, 'a.zip'), 'a.tar'), 'a.log.gz'));
  assert.equal(`${log}`, LONG_LOG.replaceAll(SECRET, MASK));
  assert.ok(`${fromTar(outer, 'big')}` === big.replaceAll(SECRET, MASK));
  assert.equal(check(output).status, 0);
  assert.match(check(tar({ 'a.gz': gzipSync(SECRET) })).stderr, /would mask {{vault:shop/);
});

test('a sparse file, and a tar after the end of another, are scrubbed too', () => {
  const folder = folderOf({ a: `${SECRET}\n` });
  fs.truncateSync(join(folder, 'a'), 1 << 20);
  const output = scrubbed(
    Buffer.concat([run(folder, 'tar', '-cSf', '-', 'a'), tar({ b: SECRET })]),
  );
  assert.ok(`${fromTar(output, 'a')}` === `${MASK}\n${'\0'.repeat((1 << 20) - SECRET.length - 1)}`);
  assert.equal(`${fromTar(output, 'b')}`, MASK);
});

test('a secret in a comment, an attribute or a stored name fails the check, and is left out', () => {
  const commented = join(folderOf({ 'a.zip': zip({ a: 'clean' }) }), 'a.zip');
  execFileSync('zip', ['-qz', commented], { input: SECRET });
  for (const input of [
    fs.readFileSync(commented),
    run(folderOf({ [SECRET]: 'clean' }), 'gzip', '-c', SECRET),
    tar({ a: 'clean' }, '--format=pax', `--pax-option=comment=${SECRET}`),
    tar({ a: 'clean' }, '--format=pax', `--pax-option=comment:=${SECRET}`),
  ]) {
    assert.ok(input.includes(SECRET) && !scrubbed(input).includes(SECRET));
    assert.equal(check(input).status, 1);
  }
});

test("--check fails on whatever it can't see into", () => {
  const png = Buffer.concat([Buffer.from('\x89PNG\r\n\x1a\n', 'latin1'), deflateSync(LONG_LOG)]);
  const inJson = (bytes) => JSON.stringify({ body: bytes.toString('base64') });
  for (const input of [
    deflateSync(LONG_LOG),
    Buffer.concat([Buffer.from('a line\n'.repeat(1000)), gzipSync(LONG_LOG)]),
    tar({ 'a.br': brotliCompressSync(LONG_LOG) }),
    zip({ 'a.pdf': '%PDF-1.7\n' }),
    inJson(gzipSync(LONG_LOG)),
    inJson(zip({ a: LONG_LOG })),
  ]) {
    const { status, stderr } = check(input, '--allow-media');
    assert.equal(status, 1);
    assert.match(stderr, /would mask nothing\nnot searched: PDFs, or compressed .* in 1 file\n/);
  }
  for (const input of [tar({ 'a.png': png }), inJson(png)]) {
    assert.deepEqual([check(input).status, check(input, '--allow-media').status], [1, 0]);
  }
  for (const text of [Buffer.from('é'.repeat(99), 'latin1'), '\0\x01\x07 Жук\x1b[2J'.repeat(99)]) {
    assert.equal(check(text).status, 0);
  }
});

test('an archive that is damaged, locked or too deep is an error, and writes no file', () => {
  const nested = (depth) => (depth === 0 ? SECRET : gzipSync(nested(depth - 1)));
  assert.match(check(nested(8)).stderr, /would mask {{vault/);
  const folder = folderOf({ a: LONG_LOG });
  run(folder, 'zip', '-qP', 'word', 'locked.zip', 'a');
  for (const [input, message] of [
    [nested(9), /nested over 8 deep/],
    [gzipSync(LONG_LOG).subarray(0, -20), /can't scrub the gzip data/],
    [Buffer.concat([gzipSync('a'), Buffer.from(SECRET)]), /can't scrub the gzip data/],
    [tar({ a: LONG_LOG }).subarray(0, 2000), /file 1 of the tar.*cut short/s],
    [Buffer.concat([tar({ a: 'a' }), Buffer.from(`${SECRET} `.repeat(99))]), /damaged at file 2/],
    [tar({ a: 'a', b: zip({ a: LONG_LOG }).subarray(0, -30) }), /file 2 of the tar.*damaged/s],
    [Buffer.concat([zip({ a: LONG_LOG }), zip({ b: 'b' })]), /other data before or after/],
    [Buffer.concat([zip({ b: 'b' }), Buffer.from(SECRET)]), /other data before or after/],
    [fs.readFileSync(join(folder, 'locked.zip')), /file 1 of the zip.*[Pp]assword/s],
  ]) {
    const output = scratch();
    const { status, stderr } = home.run(['scrub', fileOf(input), '--output', join(output, 'out')]);
    assert.deepEqual([status, fs.readdirSync(output)], [1, []], `${message}`);
    assert.match(stderr, message);
    assert.ok(!stderr.includes(SECRET), stderr);
    assert.equal(check(input).status, 1);
  }
});

test('a tar that would unpack to over 64 GiB is refused at once', () => {
  const folder = folderOf({ a: '' });
  fs.truncateSync(join(folder, 'a'), 65 * 2 ** 30);
  assert.match(check(run(folder, 'tar', '-cSf', '-', 'a')).stderr, /unpacks to over 64 GiB/);
});

test("only a file that a trace or a HAR names by its content's hash is renamed", () => {
  const [old, fresh, source] = [sha1(SECRET), sha1(MASK), `src/${sha1('a path')}.js`];
  const output = scrubbed(
    zip({ 'a.har': `"${old}.dat"`, [`${old}.dat`]: SECRET, [source]: SECRET }),
  );
  assert.deepEqual(
    ['a.har', `${fresh}.dat`, source].map((name) => `${fromZip(output, name)}`),
    [`"${fresh}.dat"`, MASK, MASK],
  );
  assert.equal(`${fromZip(scrubbed(zip({ [old]: SECRET })), old)}`, MASK);
});
