// Under `run`, a library's own launch() gives a guarded browser.
/* global chromium, puppeteer, say, line */
import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { after, before, beforeEach, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { CHROMIUM, QUIET_FLAGS } from '../support/chromium.js';
import { Home } from '../support/fillgate.js';
import { OWN_LAUNCH, agent, alone, resultOf, underRun } from '../support/launching.js';
import { scratch } from '../support/scratch.js';
import { PASSWORD, PLACEHOLDER, directLogin, login, refusal } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { until } from '../support/wait.js';

let site, home;
before(async () => {
  site = await Site.start();
  home = new Home([
    login(site.origin),
    directLogin(site.origin, { name: 'weak', password: 'Summer2024!' }),
  ]);
});
beforeEach(() => void (site.requests.length = 0));
after(() => site.stop());

const run = (work, argument, options) => resultOf(underRun(home, agent(work, argument), options));

const folders = (kind) => readdirSync(home.profiles).filter((name) => name.startsWith(kind));

async function signIn({ library, options, url, text }) {
  const browser = await { chromium, puppeteer }[library].launch(options);
  const page = await browser.newPage();
  await page.goto(url);
  await page.locator('#password').fill(text);
  const shown = await page.$eval('#password', (box) => box.value);
  await Promise.all([page.waitForNavigation(), page.click('button')]);
  await browser.close();
  return shown;
}

test('with no fillgate, or with --no-launch-guard, the site gets the placeholder', async () => {
  const argument = {
    library: 'chromium',
    options: OWN_LAUNCH,
    url: site.origin,
    text: PLACEHOLDER,
  };
  await resultOf(alone(agent(signIn, argument)));
  assert.equal((await site.takeForm()).password, PLACEHOLDER);
  await run(signIn, argument, { flags: ['--no-launch-guard'] });
  assert.equal((await site.takeForm()).password, PLACEHOLDER);
});

for (const [name, library, options, flags] of [
  ['chromium.launch()', 'chromium', {}],
  ['chromium.launch() with a path and no environment', 'chromium', { ...OWN_LAUNCH, env: {} }],
  ['chromium.launch() unconfined', 'chromium', { channel: 'chromium' }, ['--no-confine']],
  ['puppeteer.launch()', 'puppeteer', {}],
  ['puppeteer.launch() on a pipe', 'puppeteer', { pipe: true }],
]) {
  test(`${name} signs in`, async () => {
    const argument = { library, options, url: site.origin, text: PLACEHOLDER };
    assert.equal(await run(signIn, argument, { flags }), PLACEHOLDER);
    assert.equal((await site.takeForm()).password, PASSWORD);
    assert.deepEqual(readdirSync(home.profiles), []);
  });
}

test('each launch has its own browser and options, in the scope, until close()', async () => {
  const work = async (url) => {
    say('started');
    await line();
    const args = ['--user-agent=Mine', '--lang=de', '--window-size=700,500'];
    const both = await Promise.all([chromium.launch({ args }), puppeteer.launch()]);
    const page = await both[0].newPage({ viewport: null });
    await page.goto(url);
    const seen = await page.evaluate(() => [navigator.userAgent, outerWidth]);
    const refused = await page
      .fill('#password', '{{vault:weak.password}}')
      .catch((it) => it.message);
    const others = (await both[1].pages()).map((it) => it.url());
    say('open');
    await line();
    await Promise.all(both.map((it) => it.close()));
    say('closed');
    await line();
    return { seen, refused, others };
  };
  const child = underRun(home, agent(work, site.origin), { flags: ['--items', 'shop'] });
  for (const [word, browsers] of [
    ['started', 0],
    ['open', 2],
    ['closed', 0],
  ]) {
    await child.says('stdout', new RegExp(word));
    assert.equal(folders('profile').length, browsers, word);
    child.process.stdin.write('\n');
  }
  const { seen, refused, others } = await resultOf(child);
  assert.deepEqual([seen, others], [['Mine', 700], ['about:blank']]);
  assert.match(refused, refusal('unknown_item'));
});

test("a persistent profile keeps its site data and masks, but can't set the browser up", async () => {
  const folder = join(scratch(), 'profile');
  mkdirSync(join(folder, 'Default'), { recursive: true });
  const preferences = {
    credentials_enable_service: true,
    intl: { accept_languages: 'fi' },
    proxy: { mode: 'fixed_servers', server: '127.0.0.1:1', bypass_list: '<-loopback>' },
  };
  writeFileSync(join(folder, 'Default/Preferences'), JSON.stringify(preferences));
  const visit = async ({ folder, url, options, isFirst }) => {
    const context = await chromium.launchPersistentContext(folder, options);
    const [page] = context.pages();
    const error = await page.goto(url).then(
      () => null,
      (it) => it.message,
    );
    if (error) return error;
    if (!isFirst) return page.evaluate(() => [document.cookie, localStorage.kept]);
    await page.fill('#password', '{{vault:weak.password}}');
    await page.evaluate(
      `document.cookie = 'a=1; max-age=999'; localStorage.kept = password.value; document.cookie`,
    );
    // This agent then exits with its browser open.
    return chromium.launchPersistentContext(folder).catch((it) => it.message);
  };
  const argument = { folder, url: site.origin };
  assert.match(await resultOf(alone(agent(visit, { ...argument, options: OWN_LAUNCH }))), /PROXY/);
  assert.match(await run(visit, { ...argument, isFirst: true }), /ProcessSingleton|in use/);
  assert.deepEqual(await run(visit, argument), ['a=1', '{{vault:weak.password}}']);
  const saved = JSON.parse(readFileSync(join(folder, 'Default/Preferences'), 'utf8'));
  assert.equal(saved.credentials_enable_service, false);
});

test('a flag that runs a program is refused, and one that could redirect rules out fills', async () => {
  const marker = join(scratch(), 'ran');
  const work = async ({ url, all }) => {
    const outcomes = [];
    for (const options of all) {
      const browser = await chromium.launch(options).catch((it) => void outcomes.push(it.message));
      if (!browser) continue;
      const page = await browser.newPage();
      await page.goto(url);
      outcomes.push(
        await page.fill('#password', '{{vault:shop.password}}').catch((it) => it.message),
      );
      await browser.close();
    }
    return outcomes;
  };
  const all = [
    { args: [`--renderer-cmd-prefix=touch ${marker}`] },
    { args: ['--remote-debugging-address=::1'] },
    { args: ['--host-rules=MAP a.localhost b.localhost'] },
    { args: ['--ignore-certificate-errors'] },
    { args: ['--disable-web-security'] },
  ];
  const outcomes = await run(work, { url: site.origin, all });
  all.forEach(({ args: [flag] }, at) => {
    const code = at < 2 ? 'blocked' : 'untrusted_document';
    assert.match(outcomes[at], new RegExp(`fillgate: ${code}: .*${flag.split('=')[0]}\\b`));
  });
  assert.ok(!existsSync(marker));
  const flags = ['--browser-arg=--disable-web-security'];
  assert.deepEqual(await run(work, { url: site.origin, all: all.slice(-1) }, { flags }), [null]);
});

test('a debug port needs no token from the agent, and serves nobody else', async (t) => {
  const folder = scratch();
  const script = `"$CHROME_PATH" --remote-debugging-port=0 --user-data-dir=${folder} ${site.origin} &
    read port; node -e "fetch('http://127.0.0.1:$port/json').then(r => r.text()).then(console.log)"
    read line; kill $!; wait $!; echo "ended with $?"; ${CHROMIUM} --version`;
  const child = underRun(home, ['sh', '-c', script]);
  t.after(() => child.stop());
  await child.says('stderr', /DevTools listening on ws:/);
  const [port] = readFileSync(join(folder, 'DevToolsActivePort'), 'utf8').split('\n');
  assert.equal((await fetch(`http://127.0.0.1:${port}/json`)).status, 401);
  await assert.rejects(Cdp.connect(`ws://127.0.0.1:${port}/devtools/browser`), /401/);
  child.process.stdin.write(`${port}\n`);
  await child.says('stdout', new RegExp(`"url": "${site.origin}/"`));

  const shim = join(home.profiles, folders('launch')[0], 'bin/chrome');
  assert.notEqual((await underRun(home, ['cat', shim]).ended).status, 0, "another run's agent");
  const stranger = alone([shim, '--remote-debugging-port=0']);
  assert.match((await stranger.ended).stderr, /not the run's agent/);
  child.process.stdin.write('\n');
  await child.says('stdout', /ended with 0\nChromium \d+/);
  await until(() => readdirSync(home.profiles).length === 0);
});

test("a launch can't take its profile from fillgate's own folders", async (t) => {
  const folder = join(home.folder, 'another-agent');
  t.after(() => rmSync(folder, { recursive: true }));
  const work = (folder) =>
    chromium.launchPersistentContext(folder).then(
      () => 'launched',
      (it) => it.message,
    );
  // Confinement would stop the relay before the proxy is asked.
  assert.match(await run(work, folder, { flags: ['--no-confine'] }), /closed to the agent/);
});

test("Puppeteer's own download is guarded, wherever other caches are", async () => {
  const folder = scratch();
  const downloaded = join(folder, '.cache/puppeteer/chrome/linux-1/chrome-linux64/chrome');
  mkdirSync(dirname(downloaded), { recursive: true });
  // The launch works only if the relay has taken this program's place.
  writeFileSync(downloaded, '#!/bin/sh\nexit 1\n', { mode: 0o755 });
  const work = async ({ options, url }) => {
    const browser = await puppeteer.launch(options);
    const page = await browser.newPage();
    const outcome = await page.goto(url).catch((it) => it.message);
    await browser.close();
    return String(outcome);
  };
  const argument = {
    options: { ...OWN_LAUNCH, executablePath: downloaded },
    url: 'chrome://version',
  };
  for (const env of [
    { HOME: folder, XDG_CACHE_HOME: scratch() },
    { PUPPETEER_CACHE_DIR: join(folder, '.cache/puppeteer') },
  ]) {
    assert.match(await run(work, argument, { env }), /fillgate: blocked/);
  }
});

test("the agent can't add a certificate authority for its browsers", async () => {
  const command = ['sh', '-c', 'mkdir -p ~/.pki/nssdb || mkdir -p ~/.local/share/pki/nssdb'];
  const status = async (flags) =>
    (await underRun(home, command, { flags, env: { HOME: scratch() } }).ended).status;
  assert.deepEqual([await status(['--no-confine']), await status([])], [0, 1]);
});

test("the agent can't choose or change the browser that fillgate starts", async () => {
  const [folder, early] = [scratch(), scratch()];
  const downloaded = join(folder, '.cache/ms-playwright/chromium-1/chrome-linux64/chrome');
  mkdirSync(dirname(downloaded), { recursive: true });
  writeFileSync(downloaded, `#!/bin/sh\nexec ${CHROMIUM} "$@"\n`, { mode: 0o755 });
  const [planted, marker] = [join(early, 'google-chrome-stable'), join(folder, 'ran')];
  const work = async ({ planted, marker, downloaded }) => {
    const { writeFileSync } = await import('node:fs');
    const plant = (path) => writeFileSync(path, `#!/bin/sh\n: > ${marker}`, { mode: 0o755 });
    plant(planted);
    await (await chromium.launch()).close();
    return Promise.resolve(`${downloaded}.so`)
      .then(plant)
      .catch((it) => it.code);
  };
  const command = agent(work, { planted, marker, downloaded });
  const env = { HOME: folder, PATH: `${early}:${process.env.PATH}` };
  const quiet = QUIET_FLAGS.map((flag) => `--browser-arg=${flag}`);
  await resultOf(home.spawn(['run', '--headless', ...quiet, '--', ...command], env));
  assert.ok(!existsSync(marker));
  assert.equal(
    await resultOf(
      home.spawn(['run', '--headless', '--browser', downloaded, ...quiet, '--', ...command], env),
    ),
    'EROFS',
  );
});
