// Writes chromium.jsonl: what a real Chromium sends back once secrets are in a page.
//   node rules/tests/scrub/record.js
// A line is a surface's name, a method, and a frame exactly as it came.
import assert from 'node:assert';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { WebSocketServer } from 'ws';
import { tappedBrowser } from '../../../benches/traffic/tap.js';

const here = (name) => new URL(name, import.meta.url);
const secrets = JSON.parse(readFileSync(here('secrets.json')));
const { password, long, card, cvc, weak } = secrets;

const FORM = `<form method=post action=/sink>
  <input type=password name=password id=password aria-label=Password>
  <input name=text id=text aria-label=Text><input name=cvc id=cvc aria-label=CVC maxlength=${cvc}>
  <button>Go</button></form><p id=out></p><p>Only ${cvc} left, at $${cvc}.00</p>`;

const server = createServer((request, response) => {
  const type = {
    '/echo': 'text/plain; charset=utf-8',
    '/no-charset': 'text/html',
    '/binary': 'application/octet-stream',
    '/slow': 'application/octet-stream',
  }[request.url];
  if (request.url === '/events') {
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    response.end(`data: ${password}\n\n`);
  } else if (type) {
    const echo = { 'x-echo': Buffer.from(password).toString('latin1') };
    response.writeHead(200, { 'content-type': type, ...(type === 'text/html' && echo) });
    setTimeout(() => request.pipe(response), request.url === '/slow' ? 500 : 0);
  } else {
    const charset = request.url === '/legacy' ? 'windows-1252' : 'utf-8';
    response.writeHead(200, { 'content-type': `text/html; charset=${charset}` }).end(FORM);
  }
}).listen(0, '127.0.0.1');
new WebSocketServer({ server }).on('connection', (socket) =>
  socket.on('message', (data, binary) => socket.send(data, { binary })),
);
await once(server, 'listening');
const origin = `http://127.0.0.1:${server.address().port}`;

let frames = [];
const { browser, close } = await tappedBrowser((method, frame) => frames.push([method, frame]));
const page = await browser.newPage();
const cdp = await page.context().newCDPSession(page);
page.on('dialog', (dialog) => dialog.dismiss());
for (const domain of ['Runtime', 'Log', 'Audits', 'Debugger', 'DOMStorage', 'DOM']) {
  await cdp.send(`${domain}.enable`);
}

const evaluate = (expression, options) =>
  cdp.send('Runtime.evaluate', { expression, awaitPromise: true, ...options });
const P = JSON.stringify(password);
const show = (text, style = '') =>
  page.locator('#out').evaluate(
    (out, [text, style]) => {
      Object.assign(out, { textContent: text, style });
    },
    [text, style],
  );
const snapshot = () => cdp.send('DOMSnapshot.captureSnapshot', { computedStyles: [] });
const tree = () => cdp.send('Accessibility.getFullAXTree');
const submit = async (attributes) => {
  await page.fill('#password', password);
  await page.locator('form').evaluate((form, it) => Object.assign(form, it), attributes);
  await Promise.all([page.waitForNavigation(), page.click('button')]);
};
async function post(path, body) {
  const [response] = await Promise.all([
    page.waitForResponse(origin + path),
    evaluate(`void await (await fetch('${path}', { method: 'POST', body: ${body} })).bytes()`, {
      replMode: true,
    }),
  ]);
  await response.body();
}
const atEachAlignment = async (bytes) => {
  for (const lead of ['', 'a', 'ab'])
    await post('/binary', `await new Blob(['${lead}', ${bytes}, '!']).bytes()`);
};

const SURFACES = {
  'password field in a snapshot': () => page.fill('#password', password).then(snapshot),
  'password field in the document': async () => {
    await page.fill('#password', password);
    await cdp.send('DOM.getDocument', { depth: -1, pierce: true });
  },
  'password field in an event': async () => {
    await cdp.send('DOM.getDocument', { depth: -1, pierce: true });
    await page.fill('#password', password);
  },
  'aria snapshot': async () => {
    await page.fill('#password', password);
    await page.locator('form').ariaSnapshot();
  },
  'accessibility tree': () => page.fill('#text', password).then(tree),
  'value and key': () => evaluate(`({ [${P}]: [${P}] })`, { returnByValue: true }),
  'card as a number': async () => {
    await evaluate(card);
    await evaluate(`({ card: ${card}, text: JSON.stringify({ all: [1, ${card}] }) })`, {
      returnByValue: true,
    });
  },
  console: () => evaluate(`console.log('typed', ${P}, { ${P}: 1 })`),
  dialog: () => evaluate(`alert(${P})`),
  'cookies and storage': async () => {
    await evaluate(`localStorage.kept = ${P}; document.cookie = 'a=' + encodeURIComponent(${P})`);
    await page.context().cookies();
    await page.context().clearCookies();
  },
  title: () => evaluate(`document.title = ${P}`).then(() => cdp.send('Target.getTargetInfo')),
  websocket: () =>
    evaluate(`new Promise((done) => {
      const socket = new WebSocket('/');
      socket.onopen = () => [${P}, new Blob([${P}])].forEach((it) => socket.send(it));
      socket.onmessage = ({ data }) => data.size && done();
    })`),
  'server-sent events': () =>
    evaluate(
      `new Promise((done) => { new EventSource('/events').onmessage = (it) => done(it.target.close()) })`,
    ),
  'multipart form': () => submit({ enctype: 'multipart/form-data' }),
  form: () => submit({}),
  'form in a query': async () => {
    await submit({ method: 'get' });
    await evaluate(`fetch('/sink').then(() => {})`);
    await cdp.send('Target.getTargetInfo');
    await cdp.send('Page.getNavigationHistory');
  },
  'form in windows-1252': () => page.goto(`${origin}/legacy`).then(() => submit({})),
  'parts of a URL': async () => {
    for (const part of ['pathname', 'search', 'hash', 'password']) {
      await evaluate(`Object.assign(new URL('http://a@b.test/'), { ${part}: ${P} }).href`);
    }
    await page.goto(`${origin}/${encodeURIComponent(password)}#${password}`);
    await cdp.send('Target.getTargetInfo');
  },
  'percent encoders': () =>
    evaluate(
      `[encodeURI, escape, encodeURIComponent].flatMap((f) => [f(${P}), f(f(${P})), f(JSON.stringify(${P}))]).join()`,
    ),
  'JSON in JSON': () => post('/echo', `JSON.stringify({ inner: JSON.stringify({ it: ${P} }) })`),
  binding: async () => {
    await page.exposeFunction('report', () => {});
    await evaluate(`report(${P})`);
  },
  'script source': async () => {
    const script = { expression: `let it = ${P}`, sourceURL: 'a.js', persistScript: true };
    const { scriptId } = await cdp.send('Runtime.compileScript', script);
    await cdp.send('Debugger.getScriptSource', { scriptId });
  },
  'outer HTML': async () => {
    await show(password);
    await evaluate(`void (out.title = ${P})`);
    await page.content();
    const { root } = await cdp.send('DOM.getDocument');
    await cdp.send('DOM.getOuterHTML', { nodeId: root.nodeId });
  },
  'basic auth': () =>
    evaluate(
      `fetch('/sink', { headers: { authorization: 'Basic ' + new TextEncoder().encode('octo:' + ${P}).toBase64() } }).then(() => {})`,
    ),
  'base64 of UTF-8': () => atEachAlignment(P),
  'base64 of UTF-16': () =>
    atEachAlignment(`Uint16Array.from(${P}.split(''), (it) => it.charCodeAt())`),
  'base64 of Latin-1': () =>
    evaluate(`['', 'a', 'ab'].map((lead) => btoa(lead + ${JSON.stringify(long)})).join()`),
  'base64 of escapes': () => atEachAlignment(`encodeURIComponent(${P}), ' ', JSON.stringify(${P})`),
  'streamed body': async () => {
    await cdp.send('Network.enable');
    cdp.once('Network.requestWillBeSent', async ({ requestId }) => {
      await cdp.send('Network.streamResourceContent', { requestId });
      await cdp.send('Network.getRequestPostData', { requestId });
    });
    await post('/slow', P);
    await cdp.send('Network.disable');
  },
  'cache storage': async () => {
    await evaluate(`caches.open('c').then((cache) => cache.put('/kept', new Response(${P})))`);
    const { caches } = await cdp.send('CacheStorage.requestCacheNames', { securityOrigin: origin });
    const request = {
      cacheId: caches[0].cacheId,
      requestURL: `${origin}/kept`,
      requestHeaders: [],
    };
    await cdp.send('CacheStorage.requestCachedResponse', request);
  },
  'annotated page content': async () => {
    await page.fill('#text', password);
    await cdp.send('Page.getAnnotatedPageContent');
  },
  'body with no charset': () => post('/no-charset', P),
  'upper-cased by CSS': async () => {
    await show(password, 'text-transform: uppercase');
    await snapshot();
    await tree();
  },
  MHTML: async () => {
    await show(Array.from({ length: 40 }, (_, gap) => password + '.'.repeat(gap)).join(' '));
    await cdp.send('Page.captureSnapshot');
  },
  'regrouped card': async () => {
    await page.fill('#text', card.replace(/(\d{4})\B/g, '$1 '));
    await page.locator('form').ariaSnapshot();
    await submit({});
  },
  'wrapped lines': () => show(long, 'width: 150px; word-break: break-all').then(tree),
  preview: () => evaluate(`({ it: ${JSON.stringify(long)} })`, { generatePreview: true }),
  'JSON.parse error': () => evaluate(`JSON.parse(${JSON.stringify(long)})`),
  'short values': async () => {
    await page.fill('#password', weak);
    await page.fill('#cvc', cvc);
    await page.inputValue('#password');
    await page.inputValue('#cvc');
    await page.locator('body').ariaSnapshot({ mode: 'ai' });
    await page.content();
    await cdp.send('DOM.getDocument', { depth: -1, pierce: true });
    await snapshot();
    await tree();
    await Promise.all([page.waitForNavigation(), page.click('button')]);
  },
};

/** Returns whether a frame shows a secret to a reader who knows only base64. */
function leaks(frame, signs) {
  const decoded = (frame.match(/[\w+/]{12,}/g) ?? []).flatMap((run) =>
    [0, 1, 2, 3].map((skip) => Buffer.from(run.slice(skip), 'base64').toString('latin1')),
  );
  const visible = [frame, ...decoded].join().replaceAll('\0', '').toLowerCase();
  return signs.some((sign) => visible.includes(sign.toLowerCase()));
}

const lines = [];
for (const [surface, provoke] of Object.entries(SURFACES)) {
  await page.goto(origin);
  frames = [];
  await provoke();
  await page.waitForTimeout(100);
  const signs = surface === 'short values' ? [weak, `"${cvc}"`] : secrets.signs;
  // Playwright's session and ours get the same events.
  const distinct = new Map(frames.map((it) => [it[1].replace(/"sessionId":.*/, ''), it]));
  const leaking = [...distinct.values()].filter(
    ([, frame]) => frame.length < 30_000 && leaks(frame, signs),
  );
  assert(leaking.length > 0, `no leak in: ${surface}`);
  lines.push(...leaking.map((it) => `${JSON.stringify([surface, ...it])}\n`));
}
await close();
server.close().closeAllConnections();
writeFileSync(here('chromium.jsonl'), lines.join(''));
