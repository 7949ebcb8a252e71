// The manual's recipes with the real `pass` and `keepassxc-cli`, and what an agent is kept from.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { connectPlaywright } from '../support/clients.js';
import { commandTables, homeWithCommands } from '../support/commands.js';
import { Account, SYSTEMS } from '../support/confined.js';
import { openConsole } from '../support/console.js';
import { answering, attend } from '../support/person.js';
import { scratch } from '../support/scratch.js';
import {
  CARD_NUMBER,
  PASSWORD,
  assertLeak,
  assertNoLeak,
  assertStandIn,
} from '../support/secrets.js';
import { Site } from '../support/site.js';

const KEEPASS_PASSWORD = 'Kp4ssXc9Wd "é" v2Qz7Lm1';
const KEY_LINES = 'begin Lq8Zt3Vw6Yx1Kp\nend Nm5Rb2Jc9Hd4Gf\n';

let site, chromium;
before(async () => ([site, chromium] = await Promise.all([Site.start(), startChromium()])));
after(() => Promise.all([site.stop(), chromium.stop()]));

describe('with the real programs', () => {
  const person = scratch();
  // With the usual name for its folder, GnuPG would share the `gpg-agent` of whoever runs the tests.
  const GNUPGHOME = join(person, 'keys');
  const env = { PATH: process.env.PATH, HOME: person, GNUPGHOME, LANG: 'C.UTF-8' };
  const run = ([program, ...args], input = '') =>
    execFileSync(program, args, { env, input, cwd: person, stdio: 'pipe' });
  let home, proxy, client, tab;

  before(async () => {
    mkdirSync(GNUPGHOME, { mode: 0o700 });
    const key = ['--quick-generate-key', 'octo@example.test', 'future-default', 'default', 'never'];
    run(['gpg', '--batch', '--passphrase', '', ...key]);
    run(['pass', 'init', 'octo@example.test']);
    run(['pass', 'insert', '--multiline', 'web/shop'], `${PASSWORD}\nlogin: octo\n`);
    run(['pass', 'insert', '--multiline', 'api/deploy'], KEY_LINES);

    mkdirSync(join(person, 'keepass'));
    const database = 'keepass/agent.kdbx';
    run(['keepassxc-cli', 'db-create', '-q', '-p', '-t', '100', database], 'open up\nopen up\n');
    run(['keepassxc-cli', 'add', '-q', '-p', database, 'Bank'], `open up\n${KEEPASS_PASSWORD}\n`);
    writeFileSync(join(person, 'keepass/password'), 'open up\n');
    writeFileSync(join(person, 'keepass/wrong'), 'a slip\n');

    const origins = [site.origin];
    const bank = {
      origins,
      password: ['keepassxc-cli', 'show', '-q', '-a', 'Password', `~/${database}`, 'Bank'],
      stdin: '~/keepass/password',
      private: ['~/keepass'],
    };
    home = homeWithCommands({
      shop: { origins, username: 'octo', password: ['pass', 'show', 'web/shop'] },
      deploy: { origins, value: ['pass', 'show', 'api/deploy'] },
      gone: { origins, password: ['pass', 'show', 'web/gone'] },
      mail: { origins, otp: ['true'] },
      bank,
      locked: { ...bank, stdin: '~/keepass/wrong' },
    });
    // The person's real store must stay out of reach.
    for (const name of ['PASSWORD_STORE_DIR', 'XDG_CONFIG_HOME']) delete home.env[name];
    Object.assign(home.env, env);
    proxy = await home.serve({ upstream: chromium.endpoint });
    client = await Cdp.connect(proxy.endpoint);
    tab = await client.newTab();
  });
  after(async () => {
    await proxy.stop();
    run(['gpgconf', '--kill', 'gpg-agent']);
  });

  async function fill(item) {
    await tab.goto(site.origin);
    await tab.enter('#password', `{{vault:cmd:${item}.password}}`);
  }

  for (const [program, item, password] of [
    ['pass', 'shop', PASSWORD],
    ['keepassxc-cli', 'bank', KEEPASS_PASSWORD],
  ]) {
    test(`${program} gives a sealed password`, async () => {
      // The command must also be able to start GnuPG's agent, which outlives it.
      run(['gpgconf', '--kill', 'gpg-agent']);
      await fill(item);
      assertStandIn(await tab.spell('#password'), password);
      await tab.evaluate('document.forms[0].submit()');
      assert.equal((await site.takeForm()).password, password);
      assertNoLeak([...client.frames, proxy.stderr], password);
    });
  }

  test('pass gives a secret of several lines', async () => {
    await tab.goto(
      site.page('<form method=post action=/session><textarea name=private_key></textarea>'),
    );
    await tab.enter('textarea', '{{vault:cmd:deploy.value}}');
    await tab.evaluate('document.forms[0].submit()');
    assert.equal((await site.takeForm()).private_key, KEY_LINES.replaceAll('\n', '\r\n'));
  });

  test('a missing entry and a wrong database password are refusals', async () => {
    for (const item of ['gone', 'locked']) await assert.rejects(fill(item), /exited with status 1/);
  });

  test("the browser can't upload from the store, or download into it", async () => {
    await tab.goto(site.page('<input type=file>'));
    const { result } = await tab.send('Runtime.evaluate', {
      expression: 'document.querySelector("input")',
    });
    const upload = (name) =>
      tab.send('DOM.setFileInputFiles', { objectId: result.objectId, files: [join(person, name)] });
    writeFileSync(join(person, 'notes'), '');
    await upload('notes');
    for (const name of ['.password-store/web/shop.gpg', 'keepass/password']) {
      await assert.rejects(upload(name), /blocked/);
    }
    const downloads = { behavior: 'allow', downloadPath: GNUPGHOME };
    await assert.rejects(client.send('Browser.setDownloadBehavior', downloads), /blocked/);
  });

  test('the agent of `run` can use neither program itself', () => {
    const bank = 'keepassxc-cli show -q -a Password ~/keepass/agent.kdbx Bank < ~/keepass/password';
    const agent = ['--', 'sh', '-c', `pass show web/shop; ${bank}; echo ended`];
    const printed = (...flags) =>
      home.must(['run', '--upstream', chromium.http, ...flags, ...agent]);
    const [unconfined, confined] = [printed('--no-confine'), printed()];
    for (const password of [PASSWORD, KEEPASS_PASSWORD]) assertLeak(unconfined, password);
    assert.equal(confined, 'ended\n');
  });

  test('the console shows the items, and where they are changed', async (t) => {
    const own = await startChromium();
    t.after(() => own.stop());
    const page = await openConsole(await connectPlaywright(own.endpoint), home);
    await page.getByRole('link', { name: 'Items' }).click();
    await page.getByText('In config.toml · 6 items').waitFor();
    await page.getByTitle('Copy {{vault:cmd:mail.otp}}').waitFor();
    await page.getByRole('button', { name: /^cmd:shop.*Command/ }).click();
    await page.getByText('are changed in config.toml').waitFor();
    assert.deepEqual(page.faults, []);
  });
});

test("a card's command runs only after a yes, and a code can share a password's box", async (t) => {
  const [origins, ran] = [[site.origin], join(scratch(), 'ran')];
  const number = ['sh', '-c', `touch '${ran}'; echo ${CARD_NUMBER}`];
  const items = {
    visa: { origins, number, exp_month: '7', exp_year: '2029' },
    vpn: { origins, password: ['echo', 'Vp9nPw4Kz'], otp: ['echo', '318402'], timeout: '8s' },
  };
  const home = homeWithCommands(items);
  home.configure(`cards.allow_headless_browser = true\n${commandTables(items)}`);
  const proxy = await home.serve({ upstream: chromium.endpoint });
  const person = await attend(home);
  t.after(() => person.leave().finally(() => proxy.stop()));
  const tab = await (await Cdp.connect(proxy.endpoint)).newTab(site.origin);
  const sent = () => tab.evaluate('document.forms[0].submit()').then(() => site.takeForm());

  const enterBoth = async () => {
    await tab.goto(site.origin);
    await tab.enter('#password', '{{vault:cmd:vpn.password}}{{vault:cmd:vpn.otp}}');
  };
  await enterBoth();
  assert.equal((await sent()).password, 'Vp9nPw4Kz318402');
  await assert.rejects(enterBoth(), /only a code that was used before/);

  const boxes = '<input name=number autocomplete=cc-number><input name=exp autocomplete=cc-exp>';
  const checkout = site.page(`<form method=post action=/session>${boxes}</form>`);
  const pay = () => tab.goto(checkout).then(() => tab.send('Vault.fill', { item: 'cmd:visa' }));
  await assert.rejects(answering(person, 'n', pay()), /declined/);
  assert.ok(!existsSync(ran));
  await answering(person, 'y', pay());
  assert.deepEqual(await sent(), { number: CARD_NUMBER, exp: '07/29' });
});

test('doctor names what a command lacks, and runs none', () => {
  const item = { origins: [site.origin], password: ['no-such-program-here'] };
  const home = homeWithCommands({
    shop: { ...item, stdin: 'absent', variables: ['NOT_SET_HERE'], otp: item.password },
  });
  const { status, stdout } = home.run(['doctor', '--listen', '0', '--upstream', chromium.http]);
  assert.equal(status, 1);
  assert.match(stdout, /^ok .* the command source lists 1 item$/m);
  assert.equal(stdout.match(/^FAIL .* cmd:shop has no program "no-such-program-here"/gm).length, 1);
  assert.match(stdout, /^FAIL .* cmd:shop names .*absent, which is not there/m);
  assert.match(stdout, /^warn .* cmd:shop gets NOT_SET_HERE, which is not set/m);
});

const undone = (path) => `mv ${path} ${path}.moved && mv ${path}.moved ${path}`;
const FORBIDDEN = {
  'read the store of pass': 'grep -q . ~/.password-store/shop.gpg',
  "change GnuPG's settings": ': >> ~/.gnupg/gpg.conf',
  'change a program': ': >> ~/tools/program',
  'replace a program': undone('~/tools/program'),
  "replace a program's folder": undone('~/tools'),
  'read a script that is an argument': 'grep -q . ~/tools/script',
  'change that script': 'echo >> ~/tools/script',
  "read a command's stdin": 'grep -q . ~/tools/input',
  'read a private folder': 'grep -q . ~/mail/message',
  'change the file that the config links to': 'echo >> ~/dotfiles/config.toml',
  'replace that file': undone('~/dotfiles/config.toml'),
  "read a command's variable": 'test -n "$MAIL_TOKEN"',
};
const ALLOWED = {
  'run a program': '~/tools/program',
  'read a system file that is an argument': 'grep -q . /etc/passwd',
  'work in its project': 'echo 1 > a && rm a',
};

for (const system of SYSTEMS) {
  test(`as ${system.name}, an agent can neither change a command nor do its work`, async (t) => {
    const account = new Account(system);
    t.after(() => account.remove());
    const shop = {
      origins: [site.origin],
      password: ['~/tools/program', '/etc/passwd'],
      otp: ['sh', '~/tools/script'],
      stdin: '~/tools/input',
      private: ['~/mail'],
      variables: ['MAIL_TOKEN'],
    };
    const layOut = `cd && mkdir .password-store .gnupg tools mail dotfiles && mkdir -m 700 "$1" &&
      cat > dotfiles/config.toml && ln -s ~/dotfiles/config.toml "$1" &&
      for name in .password-store/shop.gpg .gnupg/gpg.conf tools/program tools/script tools/input \
        mail/message; do echo '#!/bin/sh' > $name; done && chmod +x tools/program`;
    const laid = await account.run(
      ['sh', '-c', layOut, 'sh', account.state],
      commandTables({ shop }),
    );
    assert.equal(laid.status, 0, laid.stderr);
    const possible = async (...flags) => {
      const probes = Object.entries({ ...FORBIDDEN, ...ALLOWED });
      const script = probes.map(([, it]) => `(${it}) >/dev/null 2>&1; echo $?`).join('\n');
      const run = [account.binary, 'run', '--upstream', chromium.http, ...flags];
      const child = account.spawn([...run, '--', 'sh', '-c', script], { MAIL_TOKEN: 'token' });
      const { status, stdout, stderr } = await child.ended;
      assert.equal(status, 0, stderr);
      return probes.filter((_, index) => stdout.split('\n')[index] === '0').map(([name]) => name);
    };
    assert.deepEqual(await possible(), Object.keys(ALLOWED));
    const files = Object.keys(FORBIDDEN).filter((name) => !name.includes('variable'));
    assert.deepEqual(await possible('--no-confine'), [...files, ...Object.keys(ALLOWED)]);
  });
}
