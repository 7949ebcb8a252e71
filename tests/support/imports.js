import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { storedItems } from './fernet.js';
import { Home } from './fillgate.js';
import { scratch } from './scratch.js';
import { CARD_NUMBER, PASSWORD, assertNoLeak } from './secrets.js';

export const SEED = 'JBSWY3DPEHPK3PXP';
export const OTPAUTH = `otpauth://totp/Shop:octo?secret=${SEED}&issuer=Shop`;
export const NOTE = 'recovery codes:\nRk4mWz82Qp, "Tn7vXc35Lb"';

export function csv(rows, { separator = ',', newline = '\n', quoteAll = false } = {}) {
  const needsQuotes = (cell) => quoteAll || cell.includes(separator) || /["\n]/.test(cell);
  const written = (cell) => (needsQuotes(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  return rows.map((row) => row.map(written).join(separator)).join(newline) + newline;
}

export function saved(content) {
  const path = join(scratch(), 'export');
  writeFileSync(path, content);
  return path;
}

export const run = (home, content, ...flags) =>
  home.run(['vault', 'import', saved(content), ...flags]);
export const summary = ({ name, origins, values }) => ({ name, origins, ...values });

export function imported(content, ...flags) {
  const home = new Home();
  const { status, stdout, stderr } = run(home, content, ...flags);
  assert.equal(status, 0, stderr);
  for (const secret of [PASSWORD, SEED, NOTE, CARD_NUMBER]) assertNoLeak([stdout, stderr], secret);
  return { home, report: stdout, items: storedItems(home) };
}

/** A CSV with these columns, whose rows give only the cells that are not empty. */
export function table(header, ...rows) {
  const names = header.split(',');
  return csv([names, ...rows.map((row) => names.map((name) => row[name] ?? ''))]);
}

export function assertLeft(report, ...names) {
  const found = [...report.matchAll(/^Not imported: (.*) \(/gm)].map(([, name]) => name);
  assert.deepEqual(found.sort(), names.sort(), report);
  assert.doesNotMatch(report, /delete/);
}

/** A zip of `{ name: content }`. Written here so that a test can set the flags of a protected one. */
export function zip(files, { flags = 0 } = {}) {
  const number = (bytes, value) => Buffer.from(new Uint32Array([value]).buffer, 0, bytes);
  const shorts = (...values) => values.map((value) => number(2, value));
  const [entries, index] = [[], []];
  for (const [path, content] of Object.entries(files)) {
    // Between its header and its length, a gzip file is the deflated bytes and their CRC.
    const [name, gzip] = [Buffer.from(path), gzipSync(content)];
    const [packed, crc, size] = [gzip.subarray(10, -8), gzip.subarray(-8, -4), gzip.subarray(-4)];
    const sizes = [number(4, packed.length), size, ...shorts(name.length, 0)];
    const header = [...shorts(20, flags | 0x800, 8, 0, 33), crc, ...sizes];
    const place = [...shorts(0, 0, 0, 0, 0), number(4, Buffer.concat(entries).length)];
    index.push(Buffer.from('PK\x01\x02\x14\0'), ...header, ...place, name);
    entries.push(Buffer.from('PK\x03\x04'), ...header, name, packed);
  }
  const [body, list] = [entries, index].map((parts) => Buffer.concat(parts));
  const count = Object.keys(files).length;
  const end = [...shorts(0, 0, count, count), number(4, list.length), number(4, body.length)];
  return Buffer.concat([body, list, Buffer.from('PK\x05\x06'), ...end, ...shorts(0)]);
}
