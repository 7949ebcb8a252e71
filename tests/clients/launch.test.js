// Each client launches its own browser under `fillgate run`, and signs in.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { Child } from '../support/child.js';
import { CHROMIUM } from '../support/chromium.js';
import { BINARY, Home, runArguments } from '../support/fillgate.js';
import { PASSWORD, PLACEHOLDER, assertNoLeak, login } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { PYTHON, isolated, local } from './support/environment.js';
import { Server, initializeMcp } from './support/server.js';

let site, home;
before(async () => {
  site = await Site.start();
  home = new Home([login(site.origin)]);
});
after(() => site.stop());

const underRun = (...command) => withFlags([], command);
const withFlags = (flags, command) =>
  new Child(
    BINARY,
    runArguments(flags, ...command),
    isolated({ FILLGATE_HOME: home.folder, FILLGATE_MANAGERS: 'off', TMPDIR: home.temp }),
  );

async function assertSignedIn(child) {
  const { status, stdout, stderr } = await child.ended;
  assert.equal(status, 0, stdout + stderr);
  assert.equal((await site.takeForm()).password, PASSWORD);
  assertNoLeak([stdout, stderr]);
}

for (const library of ['playwright', 'playwright, persistent', 'selenium', 'browser-use']) {
  test(`Python: ${library}`, () =>
    assertSignedIn(underRun(PYTHON, local('drivers/launching.py'), library, site.origin)));
}

// With no mount namespace, only the variables lead to the relay.
for (const library of ['selenium', 'browser-use']) {
  test(`Python: ${library}, unconfined`, () =>
    assertSignedIn(
      withFlags(['--no-confine'], [PYTHON, local('drivers/launching.py'), library, site.origin]),
    ));
}

test('@playwright/mcp', async () => {
  const server = await initializeMcp(
    new Server(underRun(local('node_modules/.bin/playwright-mcp'))),
  );
  await server.tool('browser_navigate', { url: site.origin });
  await server.tool('browser_type', { target: '#password', text: PLACEHOLDER, submit: true });
  await server.stop();
  await assertSignedIn(server.child);
});

// It has no variable for a browser, and launches Google Chrome by its path. This machine has Chromium.
for (const path of ['"$CHROME_PATH"', CHROMIUM]) {
  test(`chrome-devtools-mcp at ${path}`, async () => {
    const command = `exec ${local('node_modules/.bin/chrome-devtools-mcp')} --no-performance-crux --executable-path ${path}`;
    const server = await initializeMcp(new Server(underRun('sh', '-c', command)));
    const pageId = Number((await server.tool('list_pages')).match(/^(\d+): /m)[1]);
    await server.tool('navigate_page', { pageId, type: 'url', url: site.origin });
    const snapshot = await server.tool('take_snapshot', { pageId });
    const uids = (role) =>
      [...snapshot.matchAll(new RegExp(`uid=(\\S+) ${role}`, 'g'))].map((it) => it[1]);
    await server.tool('fill', { pageId, uid: uids('textbox')[1], value: PLACEHOLDER });
    await server.tool('click', { pageId, uid: uids('button')[0] });
    await server.stop();
    await assertSignedIn(server.child);
  });
}

test('agent-browser', () => {
  const steps = [
    `open ${site.origin}`,
    `fill '#password' '${PLACEHOLDER}'`,
    'click button',
    "wait '#done'",
    'close',
  ];
  const script = steps
    .map((step) => `${local('node_modules/.bin/agent-browser')} ${step}`)
    .join(' && ');
  return assertSignedIn(underRun('sh', '-c', script));
});
