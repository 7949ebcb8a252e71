// Each command explains itself with an example, and a shell can complete it.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { test } from 'node:test';
import { BINARY, Home } from '../support/fillgate.js';

const home = new Home();

/** A command's words and help, then those of each command below it. */
function walk(words = []) {
  const help = home.must([...words, '--help']);
  const list = help.match(/^Commands:\n((?: .*\n)+)/m)?.[1] ?? '';
  const names = (list.match(/(?<=^ {2})\S+/gm) ?? []).filter((name) => name !== 'help');
  return [{ words, help, names }, ...names.flatMap((name) => walk([...words, name]))];
}
const commands = walk();

test('each command has an example of itself, which the parser accepts', () => {
  const found = commands.map(({ words }) => words.join(' '));
  for (const name of ['serve', 'vault key', 'mcp', 'doctor']) assert.ok(found.includes(name), name);
  for (const { words, help } of commands) {
    const [, section = ''] = help.split(/^Examples?:$/m);
    const examples = [...section.matchAll(/^ {2}(?:\w+=\S+ )*fillgate ([^<>|#\n]+)/gm)];
    assert.ok(examples.length > 0, `${words.join(' ')} has no example`);
    for (const [example, text] of examples) {
      const args = text.split(' -- ')[0].trim().split(/ +/);
      assert.deepEqual(args.slice(0, words.length), words, example);
      // A wrong flag or value is an error before --help is reached, and nothing runs.
      home.must([...args, '--help']);
    }
  }
  assert.equal(home.run(['serve', '--headles', '--help']).status, 2);
});

test('bash completes each command, and flags and their values', () => {
  const script = home.must(['completions', 'bash']);
  const complete = (...words) => {
    const input = `${script}
      COMP_WORDS=(fillgate "$@") COMP_CWORD=$#
      _fillgate fillgate "\${COMP_WORDS[-1]}" "\${COMP_WORDS[-2]}"
      echo "\${COMPREPLY[@]}"`;
    const output = execFileSync('bash', ['-s', '--', ...words], { input, encoding: 'utf8' });
    return output.trim().split(' ');
  };
  for (const { words, names } of commands.filter(({ names }) => names.length > 0)) {
    const offered = complete(...words, '');
    for (const name of names) assert.ok(offered.includes(name), name);
  }
  assert.deepEqual(complete('serve', '--headl'), ['--headless']);
  assert.deepEqual(complete('vault', 'add', '--kind', 'pa'), ['payment']);
});

test('each other shell gets a script with each command, and no state folder is made', () => {
  for (const shell of ['zsh', 'fish', 'elvish', 'powershell']) {
    const script = home.must(['completions', shell]);
    for (const { words } of commands.slice(1)) assert.ok(script.includes(words.at(-1)), shell);
  }
  assert.equal(home.run(['completions', 'csh']).status, 2);
  const early = ['-o', 'pipefail', '-c', '"$0" completions bash | true', BINARY];
  execFileSync('bash', early, { env: home.env });
  assert.equal(existsSync(home.folder), false);
});
