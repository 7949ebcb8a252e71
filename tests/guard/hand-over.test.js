// What clients can and can't do while a person has a tab, and afterwards.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, before, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { LIBRARIES } from '../support/clients.js';
import { Home } from '../support/fillgate.js';
import { Person, ready } from '../support/hand-over.js';
import { PASSWORD, assertLeak, assertNoLeak, login, refusal } from '../support/secrets.js';
import { SIGN_IN_FORM, Site } from '../support/site.js';
import { until } from '../support/wait.js';

const REASON = { reason: 'Please sign in.' };
const TAKEN = /fillgate: page_unavailable: a person has this tab/;

let count = 0;
/** Masks last as long as the browser, so each test types something else. */
const newPassword = () => `Hq${(count += 1)}x7Vm2KpLw${count}Zr9T`;

let site, home, proxy, person, agent;
before(async () => {
  site = await Site.start();
  home = new Home([login(site.originOf('saved'), { name: 'saved' })]);
  proxy = await home.serve({ args: ['--log-traffic', home.temp + '/traffic.jsonl'] });
  [person, agent] = await Promise.all([Person.at(home), Cdp.connect(proxy.endpoint)]);
});
after(() => (person.leave(), Promise.all([proxy.stop(), site.stop()])));

/** Opens a page in a new tab, and waits until its first box has the focus. */
async function open(t, markup, name = 'shop', client = agent) {
  const mark = `page-${(count += 1)}`;
  const tab = await client.newTab(site.page(markup + ready(mark), name));
  t.after(() => Promise.race([client.closed, tab.close().catch(() => {})]));
  await site.take(`/ready/${mark}`);
  return tab;
}

/** Returns a promise with a flag that says whether it has settled. */
function tracked(promise) {
  const done = () => (promise.isSettled = true);
  promise.then(done, done);
  return promise;
}

test('a person signs in, and nothing that they type reaches a client or a log', async (t) => {
  const password = newPassword();
  const markup = `${SIGN_IN_FORM}<script>password.oninput = ({ target: { value } }) => {
    console.log('typed', [...value].join('.'));
    window.spy?.([...value].join('.'));
    document.title = value;
    fetch('/check', { method: 'POST', body: [...value].join('.') });
  }</script>`;
  const watch = async (tab) => {
    for (const domain of ['Runtime', 'Network', 'Log', 'DOM']) await tab.send(`${domain}.enable`);
    await tab.send('Runtime.addBinding', { name: 'spy' });
    await tab.client.send('Target.setDiscoverTargets', { discover: true });
  };
  const undotted = (client) => client.frames.map((frame) => frame.replaceAll('.', ''));

  const chromium = await startChromium();
  t.after(chromium.stop);
  const direct = await open(t, markup, 'shop', await Cdp.connect(chromium.endpoint));
  await watch(direct);
  await direct.enter('#password', password);
  await site.take('/check');
  await direct.evaluate('1');
  assertLeak(undotted(direct.client), password);

  const client = await Cdp.connect(proxy.endpoint);
  const tab = await open(t, markup, 'shop', client);
  await watch(tab);
  const asked = tab.send('Vault.handOver', REASON);
  const held = await person.accept();
  await held.type(`octavia.typed\t${password}x\b`);
  const checks = () => site.requests.filter(({ path }) => path === '/check').length;
  await until(() => checks() === password.length + 2);
  await held.giveBack();
  assert.deepEqual(await asked, { origin: site.origin });

  assert.equal(await tab.valueOf('#password'), '{{vault:password}}');
  assert.equal(await tab.valueOf('#user'), '{{vault:typed}}');
  // A new session is told the console's past, and requests have ids that can be guessed.
  await watch(await client.attach(tab.targetId));
  const finished = client.frames.filter((frame) => frame.includes('Network.loadingFinished'));
  for (const { params } of finished.map((frame) => JSON.parse(frame))) {
    await tab.send('Network.getRequestPostData', params).catch(() => {});
  }
  await tab.evaluate('document.forms[0].submit()');
  assert.deepEqual(await site.takeForm(), { user: 'octavia.typed', password, comment: '' });

  const offer = await person.answer('keep_login', 'yes');
  assert.deepEqual(offer.question, {
    kind: 'keep_login',
    username: 'octavia.typed',
    replaces: null,
  });
  const logs = [readFileSync(home.temp + '/traffic.jsonl', 'utf8'), proxy.stderr];
  const audit = home.audit().filter((row) => row.tab === tab.targetId);
  assertNoLeak([...undotted(client), ...logs, JSON.stringify([audit, offer])], password);
  assert.ok(![...client.frames, ...logs].some((text) => text.includes('octavia.typed')));
  assert.deepEqual(
    audit.map(({ outcome, origin }) => [outcome, origin]),
    ['handed_over', 'given_back'].map((outcome) => [outcome, site.origin]),
  );

  const next = await open(t, SIGN_IN_FORM);
  await next.send('Vault.fill');
  await next.evaluate('document.forms[0].submit()');
  assert.deepEqual(await site.takeForm(), { user: 'octavia.typed', password, comment: '' });
  home.must(['vault', 'rm', 'shop.localhost']);
});

test('no client reads, pictures, scripts or types in the tab, and other tabs work', async (t) => {
  const [tab, other] = [await open(t, SIGN_IN_FORM, 'saved'), await open(t, SIGN_IN_FORM)];
  const early = tracked(tab.evaluate(`new Promise((done) => (user.onkeyup = () => done(1)))`));
  await tab.evaluate(`document.title = 'Private'`);
  const held = await person.take(tab.targetId);
  await held.type('a');

  const second = await (await Cdp.connect(proxy.endpoint)).attach(tab.targetId);
  const waiting = [tab, second].flatMap((it) => [
    tracked(it.send('Runtime.evaluate', { expression: `fetch('/ran')` })),
    tracked(it.send('DOM.getDocument')),
    tracked(it.send('Page.captureScreenshot')),
    tracked(it.send('Page.addScriptToEvaluateOnNewDocument', { source: '1' })),
  ]);
  const joined = tracked(second.send('Vault.handOver', REASON));
  for (const it of [tab, second]) {
    await assert.rejects(it.send('Input.insertText', { text: 'agent' }), TAKEN);
    await assert.rejects(it.send('Vault.fill'), TAKEN);
  }
  const { targetInfos } = await agent.send('Target.getTargets');
  const listed = await (await fetch(`${proxy.http}/json/list`)).json();
  for (const { url, title } of [
    targetInfos.find((it) => it.targetId === tab.targetId),
    listed.find((it) => it.id === tab.targetId),
  ]) {
    assert.deepEqual([url, title], [`${site.originOf('saved')}/`, '']);
  }
  await other.enter('#user', 'free');
  assert.equal(await other.valueOf('#user'), 'free');
  await held.type('b');
  assert.ok(![early, joined, ...waiting].some((it) => it.isSettled));
  assert.ok(!site.requests.some(({ path }) => path === '/ran'));

  await held.giveBack();
  await Promise.all([early, joined, ...waiting]);
  await site.take('/ran');
  assert.equal(await tab.valueOf('#user'), 'ab');
  await second.client.close();
});

test('a password that the agent filled goes with the form that the person submits', async (t) => {
  const tab = await open(t, SIGN_IN_FORM, 'saved');
  await tab.send('Vault.fill');
  await tab.evaluate('password.focus()');
  const held = await person.take(tab.targetId);
  await held.type('\n');
  assert.equal((await site.takeForm()).password, PASSWORD);
  await held.giveBack();
});

test('the answer to an earlier script that names a placeholder waits too, and is masked', async (t) => {
  const [tab, password] = [await open(t, '<input id=box type=password>'), newPassword()];
  const early = tracked(
    tab.evaluate(`'{{vault:saved.password}}', fetch('/listening'), new Promise((done) => {
      box.onkeyup = () => box.value.length === ${password.length} && done(box.value);
    }).finally(() => fetch('/answered'))`),
  );
  await site.take('/listening');
  const held = await person.take(tab.targetId);
  await held.type(password);
  await site.take('/answered');
  await assert.rejects(tab.send('Input.insertText', { text: 'a' }), TAKEN);
  assert.ok(!early.isSettled);
  await held.giveBack();
  assert.equal(await early, '{{vault:password}}');
  await person.answer('keep_login', 'no');
});

test('a tab that holds the window of the taken one is taken with it', async (t) => {
  const url = site.page(SIGN_IN_FORM + ready('opened'));
  const opener = await open(t, '');
  await opener.evaluate(`window.other = open(${JSON.stringify(url)}); other.opener = null`);
  await site.take('/ready/opened');
  const read = { expression: `other.document.querySelector('#user').value`, returnByValue: true };
  assert.equal((await opener.send('Runtime.evaluate', read)).result.value, '');

  const { targetInfos } = await agent.send('Target.getTargets');
  const { targetId } = targetInfos.find((it) => it.openerId === opener.targetId);
  const held = await person.take(targetId);
  await assert.rejects(opener.send('Input.insertText', { text: 'a' }), TAKEN);
  await held.giveBack();
  await agent.send('Target.closeTarget', { targetId });
});

for (const [name, { connect, leave }] of Object.entries(LIBRARIES)) {
  test(`${name} carries on after a popup, a navigation and a new frame`, async (t) => {
    const [password, code] = [newPassword(), newPassword()];
    const frame = site.page(`<p id=inner>Inner</p>${ready(`${name}-frame`)}`, 'widget');
    const landing = site.page(
      `<p id=welcome>Welcome</p><iframe src="${frame}"></iframe><button>Go</button>`,
      'app',
    );
    const popup = site.page(
      `<form onsubmit="fetch('/idp', { method: 'POST', body: key.value }).then(() => {
        opener.postMessage('', '*'); window.close() }); return false">
        <input id=key type=password></form>${ready(`${name}-popup`)}`,
      'idp',
    );
    const url = site.page(`<button onclick="window.open('${popup}')">Sign in</button><script>
      onmessage = () => location = '/step?code=${code}'</script>${ready(name)}`);
    site.route('/step', `<script>location.replace('${landing}?welcome#top')</script>`);

    const browser = await connect(proxy.endpoint);
    t.after(() => leave(browser));
    const page = await browser.newPage();
    const seen = [];
    page.on('framenavigated', (frame) => seen.push(frame.url()));
    page.on('request', (request) => seen.push(request.url()));
    if (name === 'Playwright') {
      await page.route('**', (route) => route.continue());
    } else {
      await page.setRequestInterception(true);
      page.on('request', (request) => request.continue());
    }
    await page.goto(url);
    await site.take(`/ready/${name}`);
    const session = await (page.createCDPSession?.() ?? page.context().newCDPSession(page));
    const asked = session.send('Vault.handOver', REASON);
    const held = await person.accept();
    await held.type('\n');
    await site.take(`/ready/${name}-popup`);
    await held.shows(site.originOf('idp'));

    const late = await connect(proxy.endpoint);
    const other = await late.newPage();
    assert.equal(await other.evaluate('1 + 1'), 2);
    await other.close();
    await leave(late);

    await held.type(`${password}\n`);
    assert.equal((await site.take('/idp')).body, password);
    await site.take(`/ready/${name}-frame`);
    await held.sees(({ pages }) => pages.length === 1);
    await held.shows(site.originOf('app'));
    await held.giveBack();
    assert.deepEqual(await asked, { origin: site.originOf('app') });
    await person.answer('keep_login', 'no');

    await until(() => page.url() === `${landing}?welcome#top`);
    assert.equal(await page.$eval('#welcome', (it) => it.textContent), 'Welcome');
    const inner = await until(() => page.frames().find((it) => it.url() === frame));
    assert.equal(await inner.$eval('#inner', (it) => it.textContent), 'Inner');
    assertNoLeak(seen, code);
    await page.bringToFront();
    await page.goto(`${site.origin}/`);
    await page.type('#user', 'agent');
    await page.click('button');
    assert.equal((await site.takeForm()).user, 'agent');
    await page.close();
  });
}

test("a planted script still runs, and a fresh load has none until it's given back", async (t) => {
  const mark = 'fresh';
  const url = site.page(`<input id=box>${ready(mark)}<script>
    box.onkeyup = ({ key }) => fetch('/site-saw/' + key)</script>`);
  const tab = await agent.newTab();
  t.after(() => tab.close());
  const spy = (name) => `window.${name} = 1;
    addEventListener('keydown', ({ key }) => { const request = new XMLHttpRequest();
      request.open('GET', '/${name}-saw/' + key, false); request.send() })`;
  const add = (source) => tab.send('Page.addScriptToEvaluateOnNewDocument', { source });
  const [early] = [await add(spy('early')), await add('window.kept = 1')];
  await tab.goto(url);
  await site.take(`/ready/${mark}`);
  await tab.evaluate(spy('late'));

  const held = await person.take(tab.targetId);
  await held.type('a');
  for (const name of ['early', 'late', 'site']) await site.take(`/${name}-saw/a`);
  await held.order('afresh');
  await site.take(`/ready/${mark}`);
  await held.shows(site.origin);
  await held.type('b');
  await site.take('/site-saw/b');
  assert.ok(!site.requests.some(({ path }) => path.endsWith('-saw/b')));
  await held.giveBack();

  const globals = () => tab.evaluate('[window.early, window.kept, window.late].join()');
  assert.equal(await globals(), '1,1,');
  await tab.send('Page.removeScriptToEvaluateOnNewDocument', early);
  await tab.goto(url);
  await site.take(`/ready/${mark}`);
  assert.equal(await globals(), ',1,');
});

test('a service worker is taken with the tab, and a fresh load passes it by', async (t) => {
  const box = (name) => `<input onkeyup="fetch('/${name}-saw/' + event.key)">${ready(name)}`;
  const url = site.page(box('server'), 'offline');
  site.route('/offline.js', (_, response) => {
    response.setHeader('content-type', 'text/javascript');
    response.end(`onfetch = (event) => { if (event.request.mode === 'navigate') event.respondWith(
      new Response(${JSON.stringify(box('worker'))}, { headers: { 'content-type': 'text/html' } })) }`);
  });
  const tab = await agent.newTab(url);
  t.after(() => tab.close());
  await site.take('/ready/server');
  await tab.evaluate(`navigator.serviceWorker.register('/offline.js')
    .then(() => navigator.serviceWorker.ready).then(() => 0)`);
  await tab.goto(url);
  await site.take('/ready/worker');
  const { targetInfos } = await agent.send('Target.getTargets');
  const { targetId } = targetInfos.find((it) => it.url.endsWith('/offline.js'));
  const { sessionId } = await agent.send('Target.attachToTarget', { targetId, flatten: true });
  const inWorker = () => agent.send('Runtime.evaluate', { expression: '1' }, sessionId);
  await inWorker();

  const held = await person.take(tab.targetId);
  const waiting = tracked(inWorker());
  await held.type('a');
  await site.take('/worker-saw/a');
  await held.order('afresh');
  await site.take('/ready/server');
  await held.shows(site.originOf('offline'));
  await held.type('b');
  await site.take('/server-saw/b');
  assert.ok(!waiting.isSettled);
  await held.giveBack();
  await waiting;
  await agent.send('Target.detachFromTarget', { sessionId });
});

test("the person's requests pass a client's mocks, and no client answers a challenge", async (t) => {
  site.route('/private', (_, response) =>
    response.writeHead(401, { 'www-authenticate': 'Basic' }).end(),
  );
  const send = `fetch('/private'); setTimeout(() => fetch('/later'), 500)`;
  const tab = await open(t, `<input onkeyup="${send}">`);
  const seen = [];
  tab.on('Fetch.authRequired', () => seen.push('challenge'));
  tab.on('Fetch.requestPaused', ({ requestId }) => {
    seen.push('request');
    tab.send('Fetch.fulfillRequest', { requestId, responseCode: 200 });
  });
  const patterns = [{ urlPattern: '*/private' }];
  await tab.send('Fetch.enable', { patterns, handleAuthRequests: true });
  assert.equal(await tab.evaluate(`fetch('/private').then(({ status }) => status)`), 200);

  const held = await person.take(tab.targetId);
  await held.type('a');
  assert.equal((await site.take('/private')).headers.authorization, undefined);
  await site.take('/later');
  await assert.rejects(tab.send('Input.insertText', { text: 'a' }), TAKEN);
  assert.deepEqual(seen, ['request']);
  await held.giveBack();
});

test("a page that comes through the agent's proxy is marked", async () => {
  const { browserContextId } = await agent.send('Target.createBrowserContext', {
    proxyServer: `127.0.0.1:${site.port}`,
    proxyBypassList: '<-loopback>',
  });
  const tab = await agent.newTab(site.page('<input>'), { browserContextId });
  const held = await person.take(tab.targetId);
  assert.match(held.page.warning, /may be able to read and change/);
  await held.giveBack();
  await agent.send('Target.disposeBrowserContext', { browserContextId });
});

test('a page that the agent wrote is marked, and keys go only to the origin that was shown', async (t) => {
  const tab = await open(t, '<input>');
  const { frameTree } = await tab.send('Page.getFrameTree');
  await tab.send('Page.setDocumentContent', { frameId: frameTree.frame.id, html: '<input>' });
  const held = await person.take(tab.targetId);
  assert.match(held.page.warning, /The agent wrote this page/);
  await held.order('afresh');
  await held.sees((_, page) => page?.page && page.warning === null);

  held.page.page.origin = site.originOf('before');
  assert.equal(await held.type('abc'), false);
  await held.giveBack();
  await until(() => tab.evaluate(`Boolean(document.querySelector('input'))`));
  assert.equal(await tab.valueOf('input'), '');
});

test('each kind of text stays masked: a code in a row, a card, a frame and a hidden box', async (t) => {
  const [inFrame, hidden] = [newPassword(), newPassword()];
  const box = '<input class=digit maxlength=1 oninput="this.nextElementSibling?.focus()">';
  const frame = site.page(`<input type=password oninput="parent.postMessage(value, '*')">`, 'pay');
  const tab = await open(
    t,
    `<div>${box.repeat(6)}</div><input id=card><iframe src="${frame}"></iframe><input id=quiet>
    <p id=echo></p><script>onmessage = ({ data }) => (echo.textContent = data);
    quiet.onfocus = () => fetch('/at-quiet');
    for (const type of ['keydown', 'input']) addEventListener(type, (event) =>
      event.target === quiet && event.stopImmediatePropagation(), true)</script>`,
    'kinds',
  );
  const held = await person.take(tab.targetId);
  await held.send({ kind: 'text', text: '480913' });
  await held.type('\t4539 1488 0343 6467\t');
  await held.sees((_, page) => page.focus?.origin === site.originOf('pay'));
  await held.type(`${inFrame}\t`);
  await site.take('/at-quiet');
  await held.type(hidden);
  await held.giveBack();
  const offer = await person.answer('keep_login', 'no');
  assert.deepEqual(
    offer.frames.map(({ origin }) => origin),
    [site.originOf('pay')],
  );

  const digits = `[...document.querySelectorAll('.digit')].map((it) => it.value).join('')`;
  assert.equal(await tab.evaluate(digits), '{{vault:otp}}');
  assert.equal(await tab.evaluate(`card.value.replaceAll(' ', '')`), '{{vault:number}}');
  assert.equal(await tab.evaluate('echo.textContent'), '{{vault:password}}');
  assert.equal(await tab.spell('#quiet'), hidden);
  assert.equal(await tab.valueOf('#quiet'), '{{vault:typed}}');
  // What is left of an edited secret would not be found.
  await tab.evaluate('card.focus()');
  const backspace = { type: 'keyDown', key: 'Backspace', windowsVirtualKeyCode: 8 };
  await tab.send('Input.dispatchKeyEvent', backspace);
  assert.equal(await tab.spell('#card'), '');
});

test('a saved login is offered its new password, and not the one that it has', async (t) => {
  const password = newPassword();
  for (const isNew of [true, false]) {
    const tab = await open(t, SIGN_IN_FORM, 'saved');
    const held = await person.take(tab.targetId);
    await held.type(`octo\t${password}`);
    await held.giveBack();
    if (isNew) assert.equal((await person.answer('keep_login', 'yes')).question.replaces, 'saved');
  }
  const tab = await open(t, SIGN_IN_FORM, 'saved');
  await tab.send('Vault.fill');
  await tab.evaluate('document.forms[0].submit()');
  assert.equal((await site.takeForm()).password, password);
  assert.deepEqual(person.state.prompts, []);
  assert.equal(home.items().length, 1);
});

test("a client's debugger, dialogs, screencast and trace get nothing of the person's turn", async (t) => {
  const tab = await open(
    t,
    `<input onkeyup="debugger; fetch('/answer/' + prompt('Name?'))">
    <script>setInterval(() => (document.body.style.opacity = Math.random()), 100)</script>`,
  );
  const events = [];
  for (const method of [
    'Debugger.paused',
    'Page.javascriptDialogOpening',
    'Page.screencastFrame',
  ]) {
    tab.on(method, ({ sessionId }) => {
      events.push(method);
      if (sessionId) tab.send('Page.screencastFrameAck', { sessionId }).catch(() => {});
    });
  }
  let isTraced = true;
  tab.on('Tracing.tracingComplete', () => (isTraced = false));
  await tab.send('Debugger.enable');
  await tab.send('Tracing.start', { traceConfig: { includedCategories: ['blink.user_timing'] } });
  await tab.send('Page.startScreencast', { format: 'jpeg', maxWidth: 100 });
  await until(() => events.length > 0);

  const held = await person.take(tab.targetId);
  await until(() => !isTraced);
  await assert.rejects(tab.send('Input.insertText', { text: 'a' }), TAKEN);
  events.length = 0;
  await held.type('a');
  await held.sees((_, page) => page.dialog?.message === 'Name?');
  await held.send({ kind: 'dialog', accept: true, text: 'Quillfeather' });
  await site.take('/answer/Quillfeather');
  await assert.rejects(tab.send('Input.insertText', { text: 'a' }), TAKEN);
  assert.deepEqual(events, []);
  await held.giveBack();

  await until(() => events.includes('Page.screencastFrame'));
  assert.equal(await tab.evaluate(`'Quill' + 'feather'`), '{{vault:typed}}');
  const paused = tab.next('Debugger.paused');
  const ran = tab.send('Runtime.evaluate', { expression: 'debugger' });
  await paused;
  await Promise.all([tab.send('Debugger.resume'), ran]);
});

test('the call says how it ended, and refusals point to it', async (t) => {
  const tab = await open(t, '<p>No form', 'saved');
  const asking = () => tab.send('Vault.handOver', REASON);
  await assert.rejects(tab.send('Vault.fill'), /no_field: .*Vault\.handOver/);
  for (const params of [{}, { reason: ' ' }, { reason: 'a'.repeat(501) }]) {
    await assert.rejects(tab.send('Vault.handOver', params), /at most 500 characters/);
  }
  await Promise.all([
    assert.rejects(asking, refusal('declined')),
    person.answer('hand_over', 'no'),
  ]);
  await Promise.all([
    assert.rejects(asking, /declined: the person gave the tab back without doing it/),
    person.accept().then((held) => held.giveBack(false)),
  ]);

  const alone = await (await Cdp.connect(`${proxy.endpoint}?unattended`)).attach(tab.targetId);
  await assert.rejects(alone.send('Vault.handOver', REASON), refusal('prompt_unavailable'));
  await assert.rejects(alone.send('Vault.fill'), (error) => !error.message.includes('handOver'));
  await alone.client.close();

  const closed = assert.rejects(asking, refusal('page_unavailable'));
  await person.accept();
  await tab.close();
  await closed;
  await until(() => person.state.hand_overs.length === 0);
});
