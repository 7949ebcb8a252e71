import { Child } from './child.js';

export const ALLOW = /Allow\? \[[^\]]*\] /;

/** A person at `fillgate approve`. */
export async function attend(home) {
  const person = home.terminal(['approve']);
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
