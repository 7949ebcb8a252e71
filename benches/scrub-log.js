// Compares `fillgate scrub` with 1,000 secrets to `sed` with one literal, on two logs of 300 MB:
//   scripts/bench log
// The two take turns, and each writes to a file.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  appendFileSync,
  closeSync,
  openSync,
  readFileSync,
  readdirSync,
  rmSync,
  statSync,
} from 'node:fs';
import { join } from 'node:path';
import { BINARY, Home } from '../tests/support/fillgate.js';
import { scratch } from '../tests/support/scratch.js';

const TRAFFIC = new URL('../target/traffic/', import.meta.url);
const LOG_BYTES = 300e6;
const SECRETS_ONLY = ['scrub', '--credentials=false'];
const ROUNDS = 7;
const LEAKED = 'Kq2xWm9TzRv3pLm7';

const recorded = (name) => readFileSync(new URL(name, TRAFFIC), 'utf8');
const words = [...new Set(recorded('scripting.tsv').match(/(?<= )[a-z]{4,9}(?= )/g))].sort();

function randomPassword(number) {
  const [length, ...bytes] = createHash('sha256').update(`${number}`).digest();
  return String.fromCharCode(...bytes.slice(0, 12 + (length % 13)).map((it) => 33 + (it % 94)));
}

/** Returns a passphrase of the recorded pages' words, so that its parts turn up in the log. */
function passphrase(number) {
  const bytes = createHash('sha256').update(`${number}`).digest();
  return [0, 2, 4, 6].map((at) => words[bytes.readUInt16LE(at) % words.length]).join('-');
}

function vault(passwordOf) {
  const passwords = [LEAKED, ...Array.from({ length: 999 }, (_, number) => passwordOf(number))];
  const origins = ['https://example.test'];
  return new Home(
    passwords.map((password, n) => ({ kind: 'login', name: `site${n}`, origins, password })),
  );
}

/** Returns a page's links as CDP reports them, with an escape for every 25 bytes or so. */
function links(_, number) {
  const [a, b, c, d, e, f] = [...passphrase(number).split('-'), ...passphrase(-number).split('-')];
  const url = `https://shop.example/search?q=${a}%20${b}%20${c}&amp;in=${d}%20${e}&amp;page=${number}`;
  const result = { outerHTML: `<a href="${url}">${f}</a>` };
  return `${JSON.stringify({ id: number, result })}\n`;
}

const folder = scratch();
const [log, output] = [join(folder, 'log'), join(folder, 'output')];
const SESSIONS = {
  'Recorded traffic': readdirSync(TRAFFIC).map(recorded),
  'Links with `%20` and `&amp;`': Array.from({ length: 50_000 }, links),
};

const generated = vault(randomPassword);
const mixed = vault((number) => (number % 10 === 9 ? passphrase : randomPassword)(number));
const rivals = [
  ['`sed`, one literal', 'sed', [`s/${LEAKED}/X/g`, log], { ...process.env, LC_ALL: 'C' }],
  ['`fillgate scrub`, 1,000 random passwords', BINARY, [...SECRETS_ONLY, log], generated.env],
  ['The same, 100 of them passphrases', BINARY, [...SECRETS_ONLY, log], mixed.env],
  ['The same, with credentials (the default)', BINARY, ['scrub', log], mixed.env],
];

function seconds([, command, args, env]) {
  const file = openSync(output, 'w');
  const start = performance.now();
  execFileSync(command, args, { env, stdio: ['ignore', file, 'ignore'] });
  const elapsed = (performance.now() - start) / 1000;
  closeSync(file);
  if (readFileSync(output).includes(LEAKED)) throw new Error(`${command} left the secret`);
  rmSync(output);
  return elapsed;
}

for (const [title, pieces] of Object.entries(SESSIONS)) {
  const session = `${pieces.join('')}typed ${LEAKED}\n`;
  do appendFileSync(log, session);
  while (statSync(log).size < LOG_BYTES);
  const rounds = Array.from({ length: ROUNDS }, () => rivals.map(seconds));
  const best = rivals.map((_, rival) => Math.min(...rounds.map((round) => round[rival])));
  const megabytes = Math.round(statSync(log).size / 1e6);
  console.log(`| ${title}, ${megabytes} MB | Seconds | × sed |\n|---|---|---|`);
  rivals.forEach(([name], rival) => {
    console.log(`| ${name} | ${best[rival].toFixed(2)} | ${(best[rival] / best[0]).toFixed(2)} |`);
  });
  console.log();
  rmSync(log);
}
