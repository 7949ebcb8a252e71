// Confinement keeps the person's certificate store from being changed, and must leave it in use.
/* global chromium */
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Home } from '../support/fillgate.js';
import { agent, resultOf, underRun } from '../support/launching.js';
import { scratch } from '../support/scratch.js';
import { PASSWORD, login } from '../support/secrets.js';
import { startSecureSite } from '../support/secure-site.js';

test("a site under the person's own authority gets its password, and no download adds one", async (t) => {
  const [site, folder] = [await startSecureSite(), scratch()];
  t.after(() => site.stop());
  const home = new Home([login(site.origin)]);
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
  const run = () => resultOf(underRun(home, agent(signIn, site.origin), { env: { HOME: folder } }));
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
    await resultOf(underRun(home, command, { flags, env: { HOME: folder } }));
    return readFileSync(join(store, 'cert9.db'), 'latin1') === 'planted';
  };
  assert.deepEqual([await isPlanted([]), await isPlanted(['--no-confine'])], [false, true]);
});
