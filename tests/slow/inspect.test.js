// An everyday Chrome whose person has turned debugging on in chrome://inspect, as the upstream.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { Child } from '../support/child.js';
import { CHROMIUM, QUIET_FLAGS } from '../support/chromium.js';
import { Home } from '../support/fillgate.js';
import { startDisplay } from '../support/person.js';
import { scratch } from '../support/scratch.js';
import { post } from '../support/sealed.js';
import { PASSWORD, PLACEHOLDER, login } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { sleep, until } from '../support/wait.js';

test('one click on Allow serves each client, and the usual profile is closed', async (t) => {
  const [site, display, config] = [await Site.start(), await startDisplay(), scratch()];
  const profile = join(config, 'chromium');
  mkdirSync(profile);
  const state = { devtools: { remote_debugging: { 'user-enabled': true } } };
  writeFileSync(join(profile, 'Local State'), JSON.stringify(state));
  const portFile = join(profile, 'DevToolsActivePort');
  // Chrome takes its last port again if it can, and otherwise any.
  writeFileSync(portFile, `${site.port}\n/devtools/browser`);
  const env = { ...process.env, ...display.env, XDG_CONFIG_HOME: config };
  const flags = [
    '--no-first-run',
    '--no-sandbox',
    '--disable-background-networking',
    '--password-store=basic',
  ];
  const chrome = new Child(
    CHROMIUM,
    [...QUIET_FLAGS, ...flags, '--window-position=0,0', 'about:blank'],
    { env },
  );
  t.after(() => chrome.stop().then(() => Promise.all([site.stop(), display.stop()])));
  const port = await until(() => {
    const number = existsSync(portFile) && parseInt(readFileSync(portFile, 'utf8'));
    return number !== site.port && number;
  });
  assert.equal((await fetch(`http://127.0.0.1:${port}/json/version`)).status, 404);

  const home = new Home([login(site.origin)]);
  let proxy;
  const starting = home.serve({
    upstream: `http://127.0.0.1:${port}`,
    env: { XDG_CONFIG_HOME: config },
  });
  starting.then((it) => (proxy = it));
  await until(async () => {
    await sleep(1500);
    if (!proxy)
      execFileSync('xdotool', ['mousemove', '300', '300', 'key', 'Tab', 'key', 'space'], { env });
    return proxy;
  }, 'the click');
  t.after(() => proxy.stop());
  assert.match(proxy.stderr, /click Allow/);
  for (let count = 0; count < 2; count += 1) {
    const tab = await (await Cdp.connect(proxy.endpoint)).newTab(site.origin);
    await tab.enter('#password', PLACEHOLDER);
    await post(tab, '/session');
    assert.equal((await site.takeForm()).password, PASSWORD);
    const files = [join(profile, 'Local State')];
    await assert.rejects(tab.send('DOM.setFileInputFiles', { files, nodeId: 1 }), /closed_folder/);
  }
});
