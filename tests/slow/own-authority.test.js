// Confinement keeps the person's certificate store from being changed, and must leave it in use.
/* global chromium */
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { Child } from '../support/child.js';
import { NO_NAMESPACES } from '../support/confined.js';
import { BINARY, Home, runArguments } from '../support/fillgate.js';
import { agent, resultOf } from '../support/launching.js';
import { scratch } from '../support/scratch.js';
import { PASSWORD, login } from '../support/secrets.js';
import { startSecureSite } from '../support/secure-site.js';

async function useOwnAuthority(t, prefix) {
  const site = await startSecureSite();
  t.after(() => site.stop());
  const home = new Home([login(site.origin)]);
  const folder = dirname(home.folder);
  const underRun = (command, flags = []) => {
    const [program, ...args] = [...prefix, BINARY, ...runArguments(flags, ...command)];
    return resultOf(new Child(program, args, { env: { ...home.env, HOME: folder } }));
  };
  const signIn = async (url) => {
    const page = await (await chromium.launch()).newPage();
    const error = await page.goto(url).then(
      () => null,
      (it) => it.message,
    );
    if (error) return error;
    await page.fill('#password', '{{vault:password}}');
    await page.click('button');
  };
  const run = () => underRun(agent(signIn, site.origin));
  assert.match(await run(), /ERR_CERT_AUTHORITY_INVALID/);
  const store = join(folder, '.pki/nssdb');
  mkdirSync(store, { recursive: true });
  const certutil = (...args) => execFileSync('certutil', ['-d', `sql:${store}`, ...args]);
  certutil('-N', '--empty-password');
  certutil('-A', '-n', 'own', '-t', 'C,,', '-i', site.authority);
  assert.equal(await run(), null);
  assert.equal((await site.takeForm()).password, PASSWORD);

  site.route('/store', (_, response) =>
    response.setHeader('content-disposition', 'attachment; filename=cert9.db').end('planted'),
  );
  const plant = async ({ url, link, store }) => {
    const browser = await chromium.launch();
    const [page, session] = [await browser.newPage(), await browser.newBrowserCDPSession()];
    const {
      browserContextIds: [browserContextId],
    } = await session.send('Target.getBrowserContexts');
    const options = {
      behavior: 'allow',
      downloadPath: link,
      eventsEnabled: true,
      browserContextId,
    };
    await session.send('Browser.setDownloadBehavior', options);
    (await import('node:fs')).symlinkSync(store, link);
    const ended = new Promise((done) =>
      session.on('Browser.downloadProgress', ({ state }) => state !== 'inProgress' && done(state)),
    );
    await page.goto(url).catch(() => {});
    return ended;
  };
  const isPlanted = async (flags) => {
    const command = agent(plant, {
      url: `${site.origin}/store`,
      link: join(scratch(), 'link'),
      store,
    });
    await underRun(command, flags);
    return readFileSync(join(store, 'cert9.db'), 'latin1') === 'planted';
  };
  assert.equal(await isPlanted([]), false);
  assert.equal(await isPlanted(['--no-confine']), true);
}

for (const [mechanism, prefix] of Object.entries({ mounts: [], Landlock: NO_NAMESPACES })) {
  test(`under ${mechanism}, the person's own authority works, and no download adds one`, (t) =>
    useOwnAuthority(t, prefix));
}
