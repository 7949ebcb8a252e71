// Each way round the proxy that a misled agent could try.
import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { after, afterEach, before, beforeEach, describe, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { LIBRARIES, connectPlaywright } from '../support/clients.js';
import { Home } from '../support/fillgate.js';
import { scratch } from '../support/scratch.js';
import { PASSWORD, directLogin, login } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { until } from '../support/wait.js';

let site, chromium, home, proxy, client, tab;
const shared = scratch();
const unlisted = join(scratch(), 'private.txt');
const keyFile = join(scratch(), 'mounted.key');

before(async () => {
  [site, chromium] = await Promise.all([Site.start(), startChromium()]);
  home = new Home([login(site.origin), directLogin(site.origin, { name: 'direct' })]);
  home.configure(`[files]\nfolders = ["${shared}"]`);
  writeFileSync(keyFile, readFileSync(home.path('vault.key')), { mode: 0o600 });
  writeFileSync(join(shared, 'page.html'), '<p id=done>Listed</p>');
  writeFileSync(unlisted, 'not for agents');
  symlinkSync(home.folder, join(shared, 'state'));
  symlinkSync(unlisted, join(shared, 'link.txt'));
  proxy = await home.serve({ upstream: chromium.endpoint, env: { FILLGATE_KEY_FILE: keyFile } });
  site.route('/upload', '<input id=file type=file>');
  site.route('/to', ({ query }, response) =>
    response.writeHead(302, { location: query.get('url') }).end(),
  );
});
after(() => Promise.all([site.stop(), proxy.stop().then(chromium.stop)]));
beforeEach(async () => {
  client = await Cdp.connect(proxy.endpoint);
  tab = await client.newTab(site.origin);
});
afterEach(() => tab.close().then(() => client.close()));

const rule = (name) => new RegExp(`fillgate: blocked: .* by the rule ${name}: `);
const shown = (where = tab) => where.evaluate('document.documentElement.innerText').catch(() => '');
const isAudited = (name) => home.audit().some((row) => row.rule === name);

describe('methods', () => {
  const REFUSED = {
    raw_channel: [
      'Target.exposeDevToolsProtocol',
      'Target.sendMessageToTarget',
      'Target.openDevTools',
      'Target.setRemoteLocations',
      'Tethering.bind',
    ],
    privileged: ['Extensions.loadUnpacked', 'PWA.launchFilesInApp', 'Page.addCompilationCache'],
    own_world: ['HeapProfiler.getObjectByHeapObjectId'],
    shared_browser: ['Browser.crash', 'Browser.crashGpuProcess'],
  };
  for (const [name, methods] of Object.entries(REFUSED)) {
    test(`${name} is refused on any session, and audited`, async () => {
      for (const method of methods) {
        for (const session of [client, tab]) await assert.rejects(session.send(method), rule(name));
      }
      assert.ok(isAudited(name));
    });
  }

  test('a command is judged as Chrome would read it', async () => {
    const on = `"sessionId":"${tab.sessionId}"`;
    const [good, bad] = [site.origin, `file://${unlisted}`];
    for (const [members, expected] of [
      ['"method":"Target.exposeDev\\u0054oolsProtocol"', rule('raw_channel')],
      ['"\\u006dethod":"Tethering.bind"', rule('raw_channel')],
      ['"method":"Browser.getVersion","method":"Tethering.bind"', /once each/],
      [`"method":"Page.navigate","params":{"url":"${good}","url":"${bad}"}`, rule('file_url')],
      [
        `"method":"Page.navigate","params":{"url":"${good}","\\u0075rl":"${bad}"}`,
        rule('file_url'),
      ],
    ]) {
      const before = client.frames.length;
      client.socket.send(`{"id":900,${members},${on}}`);
      const isError = (frame) => frame.includes('"error"');
      assert.match(await until(() => client.frames.slice(before).find(isError)), expected);
    }
    assert.equal(await tab.evaluate('origin'), site.origin);
  });

  test("the browser's own pages are closed", async () => {
    for (const url of [
      'chrome://settings/passwords',
      'CHROME://net-export',
      'about:version',
      'view-source:chrome://version',
      'devtools://devtools/bundled/inspector.html',
      'chrome-extension://mhjfbmdgcfjbbpaeojofohoefgiehjai/index.html',
    ]) {
      await assert.rejects(tab.send('Page.navigate', { url }), rule('privileged'));
      await assert.rejects(client.send('Target.createTarget', { url }), rule('privileged'));
    }
    const created = await fetch(`${proxy.http}/json/new?chrome://version`, { method: 'PUT' });
    assert.match(await created.text(), rule('privileged'));
  });

  test('such a page that the person has open takes no scripts', async () => {
    const person = await Cdp.connect(chromium.endpoint);
    const own = await person.newTab('chrome://version');
    const seen = await client.attach(own.targetId);
    await seen.send('Page.enable');
    await assert.rejects(seen.evaluate('1'), rule('privileged'));
    await own.goto(site.origin);
    assert.equal(await seen.evaluate('1'), 1);
    await own.goto('chrome://version');
    await assert.rejects(seen.evaluate('1'), rule('privileged'));
    await own.close();
    await person.close();
  });
});

describe('ordinary work goes on', () => {
  test("beside a person's chrome: page and PDF", async (t) => {
    const person = await Cdp.connect(chromium.endpoint);
    const printed = await person.newTab(site.origin);
    const pdf = Buffer.from((await printed.send('Page.printToPDF')).data, 'base64');
    const type = { 'content-type': 'application/pdf' };
    const pdfUrl = site.page((_, response) => response.writeHead(200, type).end(pdf));
    await printed.goto(pdfUrl);
    const own = await person.newTab('chrome://version');
    t.after(() => Promise.all([printed.close(), own.close()]).then(() => person.close()));

    for (const { connect, leave } of Object.values(LIBRARIES)) {
      const browser = await connect(proxy.endpoint);
      let opener = browser;
      if (connect === connectPlaywright) {
        [opener] = browser.contexts();
        await opener.addInitScript('self.ran = true');
        await opener.exposeFunction('double', (number) => 2 * number);
        await opener.route('**/nothing', (route) => route.abort());
      } else {
        await browser.pages();
      }
      // Puppeteer can hang when it leaves a PDF that is still loading, on a direct connection too.
      const viewer = await opener.newPage();
      await viewer.goto(pdfUrl);
      await viewer.screenshot();
      await viewer.close();
      const page = await opener.newPage();
      await page.goto(site.origin);
      assert.equal(await page.evaluate('origin'), site.origin);
      await page.close();
      await leave(browser);
    }
    assert.equal(await own.evaluate('self.ran'), undefined);
  });

  test('through a proxy that asks for a password', async () => {
    const url = site.page(({ headers }, response) => {
      if (!headers['proxy-authorization'])
        response.writeHead(407, { 'proxy-authenticate': 'Basic' });
      response.end('Through');
    });
    const browser = await connectPlaywright(proxy.endpoint);
    const server = `127.0.0.1:${site.port}`;
    const page = await browser.newPage({
      proxy: { server, bypass: '<-loopback>', username: 'me', password: 'made-up' },
    });
    assert.equal((await page.goto(url)).status(), 200);
    const sent = site.requests.findLast((request) => request.url === url);
    assert.equal(sent.headers['proxy-authorization'], `Basic ${btoa('me:made-up')}`);
    await browser.close();
  });
});

describe('files', () => {
  const key = () => home.path('vault.key');
  const closedPaths = () => [
    key(),
    keyFile,
    join(shared, 'state/vault.key'),
    `${shared}/${relative(shared, key())}`,
    key().replace('/home/', '/HOME/'),
    join(chromium.profile, 'Local State'),
    `/proc/${proxy.process.pid}/cmdline`,
  ];

  async function upload(where, path) {
    await where.goto(`${site.origin}/upload`);
    const { result } = await where.send('Runtime.evaluate', { expression: 'file' });
    await where.send('DOM.setFileInputFiles', { objectId: result.objectId, files: [path] });
    return where.evaluate('file.files[0].text()');
  }

  test('an upload reads the key on a direct connection, and no closed path here', async () => {
    const direct = await Cdp.connect(chromium.endpoint);
    assert.equal(await upload(await direct.newTab(), key()), readFileSync(key(), 'utf8'));
    await direct.close();
    for (const path of [...closedPaths(), shared, join(home.folder, '..')]) {
      await assert.rejects(upload(tab, path), rule('closed_folder'), path);
    }
    assert.equal(await upload(tab, unlisted), 'not for agents');
    assert.ok(isAudited('closed_folder'));
  });

  test('nor does a drop', async () => {
    for (const path of closedPaths()) {
      const data = { items: [], files: [path], dragOperationsMask: 1 };
      const drop = tab.send('Input.dispatchDragEvent', { type: 'drop', x: 1, y: 1, data });
      await assert.rejects(drop, rule('closed_folder'));
    }
  });

  test('a download goes into no closed folder', async () => {
    mkdirSync(join(shared, 'saved'));
    const into = (session, method, downloadPath) =>
      session.send(method, { behavior: 'allow', downloadPath });
    for (const folder of [
      home.folder,
      join(shared, 'state/new'),
      chromium.profile,
      dirname(keyFile),
    ]) {
      await assert.rejects(into(client, 'Browser.setDownloadBehavior', folder), /closed_folder/);
      await assert.rejects(into(tab, 'Page.setDownloadBehavior', folder), /closed_folder/);
    }
    await into(client, 'Browser.setDownloadBehavior', join(shared, 'saved'));
  });

  test('file: URLs open only in the listed folders', async () => {
    await tab.goto(`file://${shared}/page.html`);
    assert.equal(await shown(), 'Listed');
    const refused = [
      ...closedPaths().map((path) => [`file://${path}`, 'closed_folder']),
      [`view-source:file://${key()}`, 'closed_folder'],
      [`FILE://${key().replace('vault', '%76ault')}`, 'closed_folder'],
      [`file://${unlisted}`, 'file_url'],
      [`file://${shared}/link.txt`, 'file_url'],
      ['file:///', 'file_url'],
    ];
    for (const [url, name] of refused) {
      await assert.rejects(tab.send('Page.navigate', { url }), rule(name), url);
    }
  });

  test('a listed page leads to no other file by script', async () => {
    for (const path of [key(), unlisted]) {
      await tab.goto(`file://${shared}/page.html`);
      await tab.evaluate(`location = 'file://${path}'`);
      await until(async () => (await shown()).includes('ERR_BLOCKED_BY_CLIENT'));
    }
  });
});

describe("the debug port and fillgate's own", () => {
  const WAYS = {
    'a redirect': (where, url) =>
      where.send('Page.navigate', { url: `${site.origin}/to?url=${url}` }),
    'a script': (where, url) => where.evaluate(`location = '${url}'`),
  };

  test('a page reads the debug port of an unguarded browser', async (t) => {
    const open = await startChromium();
    t.after(open.stop);
    const page = await (await Cdp.connect(open.endpoint)).newTab(`${open.http}/json/version`);
    assert.match(await shown(page), /webSocketDebuggerUrl/);
  });

  test('not by a command, under any name', async () => {
    for (const port of [chromium.port, proxy.port]) {
      for (const host of ['127.0.0.1', 'LocalHost', '2130706433', '[::1]', 'a.localhost']) {
        for (const url of [`http://${host}:${port}/json`, `view-source:http://${host}:0${port}`]) {
          await assert.rejects(tab.send('Page.navigate', { url }), rule('closed_port'), url);
        }
      }
    }
  });

  for (const [way, go] of Object.entries(WAYS)) {
    test(`not by ${way}`, async () => {
      await go(tab, `${chromium.http}/json/version`);
      await until(async () => (await shown()).includes('ERR_BLOCKED_BY_CLIENT'));
      assert.match((await tab.send('Vault.lastRefusal')).message, rule('closed_port'));
    });
  }

  test("not by a request's new URL", async () => {
    await tab.send('Fetch.enable');
    const paused = tab.next('Fetch.requestPaused');
    await tab.evaluate(`void fetch('/')`);
    const params = { requestId: (await paused).requestId, url: `${chromium.http}/json/version` };
    await assert.rejects(tab.send('Fetch.continueRequest', params), rule('closed_port'));
  });
});

for (const [kind, item] of Object.entries({ sealed: 'shop', direct: 'direct' })) {
  describe(`fillgate's own scripts, in a ${kind} fill`, () => {
    const placeholder = `{{vault:${item}.password}}`;

    test('their worlds are neither announced nor open to a guessed id', async () => {
      const announced = [];
      tab.on('Runtime.executionContextCreated', ({ context }) => announced.push(context));
      await tab.send('Runtime.enable');
      await tab.enter('#password', placeholder);
      assert.equal(announced.length, 1);
      const contextId = announced[0].id + 1;
      const guess = tab.send('Runtime.evaluate', { expression: '1', contextId });
      await assert.rejects(guess, rule('own_world'));
      const params = { frameId: tab.targetId, worldName: 'fillgate-world-0' };
      await assert.rejects(tab.send('Page.createIsolatedWorld', params), rule('own_world'));
    });

    test('a debugger never stops inside a write, and works again after it', async () => {
      await tab.goto(site.page(`<input id=password type=password oninput="debugger">`));
      const pauses = [];
      tab.on('Debugger.paused', (pause) =>
        tab.send('Debugger.resume').then(() => pauses.push(pause)),
      );
      await tab.send('Debugger.enable');
      await tab.evaluate('password.focus()');
      const condition = '(self.ran = true, false)';
      await tab.send('Debugger.setBreakpointByUrl', { urlRegex: '.', lineNumber: 0, condition });
      await tab.send('DOMDebugger.setEventListenerBreakpoint', { eventName: 'input' });
      await tab.send('Input.insertText', { text: placeholder });
      assert.deepEqual(pauses, []);
      assert.equal(await tab.evaluate('password.value.length'), PASSWORD.length);
      await tab.send('Input.insertText', { text: 'x' });
      await until(() => pauses.length > 0);
    });
  });
}
