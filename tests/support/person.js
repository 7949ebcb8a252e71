import { once } from 'node:events';
import { readFileSync, readdirSync } from 'node:fs';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { Child } from './child.js';

export const ALLOW = /Allow\? \[[^\]]*\] /;

export const GO_ON = /first type "next" \(hidden\): /;

/** A person at `fillgate approve`, who notices a new question after one that went, if `looks`. */
export async function attend(home, { looks = true } = {}) {
  const person = home.terminal(['approve']);
  let noticed = 0;
  person.process.stdout.on('data', () => {
    for (; looks && noticed < person.stdout.split(GO_ON).length - 1; noticed += 1) {
      person.type('next\r');
    }
  });
  await person.shows(/now answers/);
  person.prompts = () => person.stdout.match(/ {2}page: /g)?.length ?? 0;
  person.leave = () => {
    person.type('\x03');
    return person.ended;
  };
  return person;
}

/** Does `work` while the person gives one answer. */
export async function answering(person, answer, work) {
  const [outcome] = await Promise.allSettled([work, person.answer(ALLOW, answer)]).then((both) => {
    const failed = both.find(({ status }) => status === 'rejected');
    return failed ? Promise.reject(failed.reason) : both;
  });
  return outcome.value;
}

export async function startDisplay() {
  const server = new Child('Xvfb', ['-displayfd', '1', '-nolisten', 'tcp']);
  const [, number] = await server.says('stdout', /^(\d+)\n/);
  return { env: { DISPLAY: `:${number}` }, stop: () => server.stop() };
}

/** Someone at the approvers' socket who says yes to all. */
export async function approveAll(home) {
  const name = readdirSync(home.path('run')).find((it) => it.endsWith('.sock'));
  const key = readFileSync(home.path(`run/.${name}.key`), 'utf8');
  const socket = connect(home.path(`run/${name}`));
  socket.on('error', () => {}).write(`"${key}"\n"approve"\n`);
  const lines = createInterface(socket).on('error', () => {});
  lines.on('line', (line) => {
    for (const { id } of JSON.parse(line).prompts ?? []) {
      socket.write(`${JSON.stringify({ id, answer: { kind: 'yes' } })}\n`);
    }
  });
  await once(lines, 'line');
  return socket;
}
