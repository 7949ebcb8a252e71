// Each way in which a filled value comes back from Chrome: it shows on a direct connection, and
// not through fillgate.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, before, test } from 'node:test';
import { WebSocketServer } from 'ws';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { Home } from '../support/fillgate.js';
import {
  PASSWORD,
  PLACEHOLDER,
  assertLeak,
  assertNoLeak,
  directLogin,
} from '../support/secrets.js';
import { Site } from '../support/site.js';
import { readStream } from '../support/streams.js';
import { sleep } from '../support/wait.js';

let site, chromium, proxy, direct, proxied;
before(async () => {
  [site, chromium] = await Promise.all([Site.start(), startChromium()]);
  proxy = await new Home([directLogin(site.origin)]).serve();
  [direct, proxied] = await Promise.all([chromium, proxy].map((b) => Cdp.connect(b.endpoint)));
  new WebSocketServer({ server: site.server }).on('connection', (socket) => {
    socket.on('message', (data, binary) => socket.send(data, { binary }));
  });
  site.route('/echo', ({ bytes, query }, response) => {
    response.setHeader('content-type', query.get('type') ?? 'text/plain; charset=utf-8').end(bytes);
  });
  site.route('/events', ({ query }, response) => {
    response.setHeader('content-type', 'text/event-stream').write(`data: ${query.get('v')}\n\n`);
  });
  site.route('/trickle', async ({ bytes }, response) => {
    response.setHeader('content-type', 'application/octet-stream').flushHeaders();
    await sleep(300);
    for (let at = 0; at < bytes.length; at += 5)
      await sleep(15, response.write(bytes.subarray(at, at + 5)));
    response.end();
  });
});
after(() => Promise.all([site, chromium, proxy].map((part) => part.stop())));

/** Runs a script in which `v` is the filled value, after enabling some domains. */
const script =
  (code, ...domains) =>
  async (tab) => {
    for (const domain of domains) await tab.send(`${domain}.enable`);
    await tab.evaluate(`(async (v) => { ${code} })(password.value)`).catch(() => {});
  };
const then = (first, method, params) => async (tab) => {
  await first(tab);
  await tab.send(method, params);
};
const nothing = () => {};
const shown = script(`document.body.append(v); document.body.title = v`);
const asText = script(`password.type = 'text'`);
const post = (body, path = '/echo') =>
  `await (await fetch('${path}', { method: 'POST', body: ${body} })).arrayBuffer()`;
const utf8 = 'new TextEncoder().encode(v)';

/** Posts `body`, and asks for `method` on that request. Gives the answer. */
async function posted(tab, body, method, path) {
  const sent = tab.next('Network.requestWillBeSent', ({ request }) => request.method === 'POST');
  await script(post(body, path), 'Network')(tab);
  const { requestId } = await sent;
  tab.client.frames.length = 0;
  return tab.send(method, { requestId });
}

async function traced(tab, params) {
  const categories = { includedCategories: ['blink.user_timing', 'devtools.timeline'] };
  await tab.send('Tracing.start', { ...params, traceConfig: categories });
  await script('performance.mark(v, { detail: { v } })')(tab);
  const complete = tab.next('Tracing.tracingComplete');
  await tab.send('Tracing.end');
  return complete;
}

const SURFACES = {
  'a DOM snapshot': then(nothing, 'DOMSnapshot.captureSnapshot', { computedStyles: [] }),
  'the pierced document': then(nothing, 'DOM.getDocument', { depth: -1, pierce: true }),
  'a described node': async (tab) => {
    const { result } = await tab.send('Runtime.evaluate', { expression: 'password' });
    await tab.send('DOM.describeNode', { objectId: result.objectId, depth: -1, pierce: true });
  },
  'an unasked DOM event': async (tab) => {
    await tab.send('DOM.getDocument', { depth: -1 });
    tab.client.frames.length = 0;
    await shown(tab);
  },
  'a value': script('return v'),
  'an object key': script('return { [v]: [{ [v]: 1 }] }'),
  'the console': script('console.log(v, { v }, [v])', 'Runtime'),
  'the console, replayed': then(script('console.log(v)'), 'Runtime.enable'),
  'a dialog': async (tab) => {
    tab.on('Page.javascriptDialogOpening', () =>
      tab.send('Page.handleJavaScriptDialog', { accept: true }),
    );
    await script('alert(v)')(tab);
  },
  'the accessibility tree': then(shown, 'Accessibility.getFullAXTree'),
  'wrapped lines': then(
    script(
      `document.body.style = 'width: 13ch; word-break: break-all; font-family: monospace'; document.body.textContent = v`,
    ),
    'Accessibility.getFullAXTree',
  ),
  'text upper-cased by CSS': then(
    script(`document.body.style.textTransform = 'uppercase'; document.body.textContent = v`),
    'Accessibility.getFullAXTree',
  ),
  'a multipart body': script(`const f = new FormData(); f.set('p', v); ${post('f')}`, 'Network'),
  'a form body': script(post('new URLSearchParams({ v })'), 'Network'),
  'a windows-1252 form': async (tab) => {
    const sent = tab.next('Network.requestWillBeSent');
    await script(
      `document.forms[0].acceptCharset = 'windows-1252'; document.forms[0].submit()`,
      'Network',
    )(tab);
    await sent;
  },
  'JSON in JSON, twice': script(post('JSON.stringify({ a: JSON.stringify({ v }) })'), 'Network'),
  'WebSocket text and binary frames': script(
    `const s = new WebSocket('/'); await new Promise((r) => (s.onopen = r));
     s.send(v); s.send(${utf8}); await new Promise((r) => (s.onmessage = (e) => e.data.size && r()))`,
    'Network',
  ),
  'a server-sent event': script(
    `const s = new EventSource('/events?v=' + encodeURIComponent(v)); await new Promise((r) => (s.onmessage = r)); s.close()`,
    'Network',
  ),
  // Chromium stores a script's cookie in the background. Reading it back waits for that.
  'a cookie': then(
    script(`document.cookie = 'a=' + escape(v); document.cookie = 'b=' + v; document.cookie`),
    'Network.getCookies',
  ),
  'UTF-8 misread in a header': script(
    `document.cookie = 'b=' + v; document.cookie; await fetch('/'); await fetch('/')`,
    'Network',
  ),
  storage: script('localStorage.a = v; sessionStorage.a = JSON.stringify([v])', 'DOMStorage'),
  'a title': then(script('document.title = v; await fetch("/")'), 'Page.getNavigationHistory'),
  'a binding': async (tab) => {
    await tab.send('Runtime.addBinding', { name: 'tell' });
    await script('tell(JSON.stringify({ args: [JSON.stringify(v)] }))', 'Runtime')(tab);
  },
  'script source': async (tab) => {
    await tab.send('Debugger.enable');
    const parsed = tab.next('Debugger.scriptParsed', ({ url }) => url === 'made');
    await script(`(0, eval)(JSON.stringify(v) + '//# sourceURL=made')`)(tab);
    await tab.send('Debugger.getScriptSource', { scriptId: (await parsed).scriptId });
  },
  'each part of a URL, the Referer and the log': script(
    `for (const e of [String, escape, encodeURI, encodeURIComponent, (t) => encodeURIComponent(encodeURIComponent(t))]) {
       history.pushState(0, '', '/' + e(v) + '?' + e(v) + '#' + e(v));
       await fetch('//nowhere.test/?' + e(v)).catch(() => {}); await fetch('/');
     }
     const url = new URL(origin); url.password = v; return url.href`,
    'Network',
    'Log',
    'Audits',
  ),
  'target info': then(
    script(`history.pushState(0, '', '/x?' + encodeURIComponent(v)); await fetch('/')`),
    'Target.getTargetInfo',
  ),
  'HTML entities': async (tab) => {
    await shown(tab);
    await tab.send('DOM.getOuterHTML', {
      nodeId: (await tab.send('DOM.getDocument', { depth: 0 })).root.nodeId,
    });
  },
  'numeric entities in a body': (tab) =>
    posted(
      tab,
      String.raw`v.replace(/\W/g, (c) => '&#' + c.charCodeAt() + ';')`,
      'Network.getResponseBody',
    ),
  'a body with no charset': (tab) =>
    posted(tab, 'v', 'Network.getResponseBody', '/echo?type=text/html'),
  'a binary request body': (tab) =>
    posted(tab, `new Uint8Array([255, ...${utf8}])`, 'Network.getRequestPostData'),
  'Basic auth, at each alignment': script(
    `for (const user of ['a', 'ab', 'abc']) {
       await fetch('/', { headers: { authorization: 'Basic ' + btoa(user + ':' + String.fromCharCode(...${utf8})) } });
     }`,
    'Network',
  ),
  'base64 over UTF-16, percent and JSON': script(
    `const wide = String.fromCharCode(...new Uint8Array(Uint16Array.from(v, (c) => c.charCodeAt()).buffer));
     return [wide, encodeURIComponent(v), unescape(encodeURIComponent(JSON.stringify(v)))].map((t) => btoa('x' + t))`,
  ),
  CacheStorage: async (tab) => {
    await script(`await (await caches.open('c')).put('/kept', new Response(v))`)(tab);
    const { caches } = await tab.send('CacheStorage.requestCacheNames', {
      storageKey: `${site.origin}/`,
    });
    const params = {
      cacheId: caches[0].cacheId,
      requestURL: `${site.origin}/kept`,
      requestHeaders: [],
    };
    await tab.send('CacheStorage.requestCachedResponse', params);
  },
  'annotated page content': then(shown, 'Page.getAnnotatedPageContent'),
  MHTML: then(
    script(`for (let n = 0; n < 80; n++) document.body.append('x'.repeat(n) + v + '\\n')`),
    'Page.captureSnapshot',
  ),
  'a cut-off preview': script(
    `console.log({ v: 'x'.repeat(35) + v + 'x'.repeat(200) + v + 'x'.repeat(37) })`,
    'Runtime',
  ),
  'a JSON.parse error': script('JSON.parse(v)'),
  'a trace, in events': (tab) => traced(tab, { transferMode: 'ReportEvents' }),
  'a trace, as a stream': async (tab) => {
    const { stream } = await traced(tab, { transferMode: 'ReturnAsStream' });
    const text = (await readStream(tab, stream, { size: 1001 })).toString();
    assert.ok(JSON.parse(text).traceEvents);
    return text;
  },
  'a text field': then(asText, 'DOMSnapshot.captureSnapshot', { computedStyles: [] }),
  'a stream, read three bytes at a time': async (tab) =>
    (await readStream(tab, await blobStream(tab), { size: 3 })).toString(),
  'a stream, read backwards by offset': async (tab) => {
    const handle = await blobStream(tab);
    const pieces = [];
    for (let offset = 60; offset >= 0; offset -= 4) {
      const { data, base64Encoded } = await tab.send('IO.read', { handle, offset, size: 4 });
      pieces.unshift(Buffer.from(data, base64Encoded ? 'base64' : 'utf8'));
    }
    return Buffer.concat(pieces).toString();
  },
  'a body that trickles in': async (tab) => {
    const answered = tab.next('Network.responseReceived', ({ response }) =>
      response.url.endsWith('trickle'),
    );
    const pieces = [];
    tab.on('Network.dataReceived', ({ data }) => pieces.push(data ?? ''));
    const finished = tab.next('Network.loadingFinished');
    const fetching = script(post('`<${v}>`', '/trickle'), 'Network')(tab);
    const { requestId } = await answered;
    pieces.unshift((await tab.send('Network.streamResourceContent', { requestId })).bufferedData);
    await Promise.all([fetching, finished]);
    const text = Buffer.concat(pieces.map((piece) => Buffer.from(piece, 'base64'))).toString();
    assert.ok([`<${PASSWORD}>`, `<${PLACEHOLDER}>`].includes(text), text);
    return text;
  },
};

async function blobStream(tab) {
  const expression = `globalThis.blob = new Blob(['<', password.value, '>'], { type: 'application/octet-stream' })`;
  const { result } = await tab.send('Runtime.evaluate', { expression });
  return `blob:${(await tab.send('IO.resolveBlob', { objectId: result.objectId })).uuid}`;
}

/** All that a client gets from `read`, after `text` was entered. */
async function observe(client, text, read) {
  const { browserContextId } = await client.send('Target.createBrowserContext');
  const tab = await client.newTab(site.origin, { browserContextId });
  await tab.enter('#password', text);
  client.frames.length = 0;
  const assembled = await read(tab);
  await client.send('Target.disposeBrowserContext', { browserContextId });
  return [...client.frames, typeof assembled === 'string' ? assembled : ''];
}

for (const [name, read] of Object.entries(SURFACES)) {
  test(name, async () => {
    const [plain, scrubbed] = await Promise.all([
      observe(direct, PASSWORD, read),
      observe(proxied, PLACEHOLDER, read),
    ]);
    assertLeak(plain);
    assertNoLeak(scrubbed);
    assert.deepEqual(
      scrubbed.filter((frame) => frame.includes('unscrubbable')),
      [],
    );
  });
}

test('a body that was base64 still decodes', async () => {
  await observe(proxied, PLACEHOLDER, async (tab) => {
    const body = `new Uint8Array([255, 0, ...${utf8}, 254])`;
    const answer = await posted(
      tab,
      body,
      'Network.getResponseBody',
      '/echo?type=application/octet-stream',
    );
    const expected = Buffer.from([255, 0, ...Buffer.from(PLACEHOLDER), 254]);
    assert.deepEqual(answer, { body: expected.toString('base64'), base64Encoded: true });
  });
});

test("each binary or streamed method in the browser's protocol is decided", async () => {
  const { domains } = await (await fetch(`${chromium.http}/json/protocol`)).json();
  const types = new Map(
    domains.flatMap((d) => (d.types ?? []).map((t) => [`${d.domain}.${t.id}`, t])),
  );
  const carries = (domain, member, seen) => {
    const { type, $ref, properties = [] } = member.items ?? member;
    if (type === 'binary' || /base64|chunk/i.test(member.name ?? '')) return true;
    if (!$ref) return properties.some((property) => carries(domain, property, seen));
    const name = $ref.includes('.') ? $ref : `${domain}.${$ref}`;
    if (name === 'IO.StreamHandle') return true;
    return !seen.has(name) && carries(name.split('.')[0], types.get(name), seen.add(name));
  };
  const carriers = domains.flatMap(({ domain, commands = [], events = [] }) =>
    [...commands.map((c) => [c.name, c.returns]), ...events.map((e) => [e.name, e.parameters])]
      .filter(([, members = []]) => members.some((member) => carries(domain, member, new Set())))
      .map(([name]) => `${domain}.${name}`),
  );
  assert.ok(carriers.includes('IO.read') && carriers.includes('Fetch.requestPaused'));
  // A Rust test holds the table of methods to the same list.
  const list = new URL('../../rules/tests/binary-methods.json', import.meta.url);
  const decided = Object.values(JSON.parse(readFileSync(list, 'utf8'))).flat();
  assert.deepEqual(
    carriers.filter((method) => !decided.includes(method)),
    [],
  );
});
