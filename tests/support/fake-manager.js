// Plays `op` or `bw`: `node fake-manager.js NAME FOLDER ARGUMENTS...`. FOLDER holds its state and
// its log. It is strict: an argument or a variable that the real one would trip over is a failure.
import { spawn } from 'node:child_process';
import { appendFileSync, fstatSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';

const [name, folder, ...args] = process.argv.slice(2);
const { env } = process;
const read = () => JSON.parse(readFileSync(join(folder, `${name}.json`), 'utf8'));
if (name === 'op' && args.join() === '--version') {
  console.log(read().version ?? '2.30.0');
  process.exit(0);
}
const hasInput = !fstatSync(0).isCharacterDevice();
const input = hasInput ? readFileSync(0, 'utf8') : null;
// `hangs` is true, or the one command that hangs.
const hangs = () => [true, args[0]].includes(read().hangs);
const helper = hangs() ? spawn('sleep', ['600']) : undefined;
const call = { args, env, input, processes: [process.pid, helper?.pid] };
appendFileSync(join(folder, `${name}.log`), `${JSON.stringify(call)}\n`);
while (hangs()) await sleep(30);
helper?.kill();
const state = read();

function fail(message) {
  console.error(name === 'op' ? `[ERROR] 2026/01/01 00:00:00 ${message}` : message);
  process.exit(1);
}

/** Parses `args` as exactly these flags, and gives their values. */
function flags(strings, booleans) {
  const typed = (names, type) => names.map((flag) => [flag, { type }]);
  const options = Object.fromEntries([...typed(strings, 'string'), ...typed(booleans, 'boolean')]);
  return parseArgs({ args, options, allowPositionals: true }).values;
}

function save(changes) {
  const draft = join(folder, `${name}.${process.pid}`);
  writeFileSync(draft, JSON.stringify({ ...state, ...changes }));
  renameSync(draft, join(folder, `${name}.json`));
}

function newSession() {
  const session = `Sess${process.pid}Kx93mQv7Lw`;
  save({ session });
  return session;
}

function op() {
  const command = args.slice(0, args[0] === 'signin' ? 1 : 2).join(' ');
  const { account, format, categories, vault, raw, reveal } = flags(
    ['account', 'format', 'categories', 'vault'],
    ['raw', 'reveal'],
  );
  if (command !== 'signin' && format !== 'json') fail('a table is of no use');
  if (command === 'account list') return JSON.stringify(state.accounts);

  const service = env.OP_SERVICE_ACCOUNT_TOKEN;
  const user = account ? state.accounts.find((a) => a.shorthand === account) : state.accounts[0];
  if (service && service !== state.serviceToken) fail('failed to DecodeSACCredentials');
  if (!service && account && !user) fail(`no account found for filter ${account}`);
  if (command === 'signin') {
    if (!raw) fail('the output of signin is meant to be executed by your terminal');
    if (state.signInComplains) fail(state.signInComplains);
    // The desktop app holds the session, so there is no token to print.
    if (state.appSignsIn) return (save({ desktop: true }), '');
    return input === `${state.password}\n` ? `${newSession()}\n` : fail('(401) Unauthorized');
  }
  const hasSession = state.session && env[`OP_SESSION_${user?.user_uuid}`] === state.session;
  if (!service && !hasSession && !state.desktop) fail('You are not currently signed in.');

  const find = (id) => state.items.find((item) => item.id === id) ?? fail(`"${id}" isn't an item`);
  if (command === 'item list') {
    const wanted = categories.toUpperCase().replaceAll(' ', '_').split(',');
    const items = state.items.filter((item) => wanted.includes(item.category));
    return JSON.stringify(items.map((item) => ({ ...item, fields: undefined })));
  }
  if (command !== 'item get' || !reveal) fail('unknown command');
  if (args[2] === '-') {
    const items = JSON.parse(input).map(({ id }) => find(id));
    return items.map((item) => JSON.stringify(item, null, 2)).join('\n');
  }
  if (hasInput) fail('stdin names no item');
  if (vault !== find(args[2]).vault.id) fail('a vault query must be provided');
  return JSON.stringify(find(args[2]));
}

function bw() {
  const { nointeraction, passwordenv, raw } = flags(['passwordenv'], ['nointeraction', 'raw']);
  if (!nointeraction || env.BW_CLEANEXIT) return '';
  if (state.accounts.length === 0) fail('You are not logged in.');
  if (args[0] === 'sync') {
    if (state.offline) fail('Syncing failed: FetchError');
    if (state.onServer) save({ items: state.onServer, onServer: undefined });
    return 'Syncing complete.';
  }
  if (args[0] === 'unlock' && raw) {
    return env[passwordenv] === state.password ? newSession() : fail('Invalid master password.');
  }
  if (!state.session || env.BW_SESSION !== state.session) fail('Vault is locked.');
  if (args[0] === 'list' && args[1] === 'items') {
    return JSON.stringify(state.items.filter((item) => !item.deletedDate));
  }
  if (args[0] !== 'get' || args[1] !== 'item') fail('Invalid command');
  return JSON.stringify(state.items.find((item) => item.id === args[2]) ?? fail('Not found.'));
}

if (state.complains) fail(state.complains);
process.stdout.write(state.prints ?? { op, bw }[name]());
