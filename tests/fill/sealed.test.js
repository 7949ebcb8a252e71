// A sealed value reaches the site's server, in each way that sites send one.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { connectPlaywright, connectPuppeteer } from '../support/clients.js';
import { Home } from '../support/fillgate.js';
import { scratch } from '../support/scratch.js';
import { assertNoRefusal, fill, post, send, spell, submit } from '../support/sealed.js';
import { withSealedProxy } from '../support/sealed.js';
import { PASSWORD, PLACEHOLDER, assertNoLeak, login } from '../support/secrets.js';
import { SIGN_IN_FORM } from '../support/site.js';
import { sleep, until } from '../support/wait.js';

const KEY = 'JBSWY3DPEHPK3PXP';
const NEXT_PASSWORD = 'Hn5cW8sD-y3RfB6gJ';

let site, home, proxy, client, tab;
withSealedProxy(
  ({ origin, port }) => [
    login(origin, { totp: KEY }),
    login(origin, { name: 'direct', sealed: false }),
    login(origin, { name: 'api', origins: [origin, `http://api.localhost:${port}`] }),
    login(origin, { name: 'next', password: NEXT_PASSWORD }),
    login(origin, { name: 'weak', password: 'hunter2' }),
    login(origin, { name: 'wide', password: 'pässwörd€-漢-1' }),
  ],
  (all) => {
    ({ site, home, proxy, client, tab } = all);
    site.route('/worker.js', (_, response) => {
      response.setHeader('content-type', 'text/javascript');
      response.end(`onmessage = ({ data }) => fetch(data.url, data.init);`);
    });
  },
);

const multipart = ({ bytes, headers }) => new Response(bytes, { headers }).formData();

test('a script can spell out a direct fill, and by default gets only a stand-in', async () => {
  assert.equal(await fill(tab, '{{vault:direct.password}}'), PASSWORD);
  const [first, second] = [await fill(tab), await fill(tab)];
  assert.notEqual(first, second);
  for (const standIn of [first, second]) {
    assertNoLeak(standIn);
    assert.equal(standIn.length, PASSWORD.length);
    for (const kind of [/[a-z]/, /[A-Z]/, /\d/, /[^a-zA-Z\d]/]) assert.match(standIn, kind);
  }
  assert.equal(await tab.valueOf('#password'), PLACEHOLDER);
  await submit(tab);
  assert.equal((await site.takeForm()).password, PASSWORD);
  await assertNoRefusal(tab);
  const rows = home.audit().slice(-2);
  assert.deepEqual(
    rows.map(({ item, field, origin, outcome }) => [item, field, origin, outcome]),
    ['filled', 'sent'].map((outcome) => ['shop', 'password', site.origin, outcome]),
  );
});

test('Backspace leaves nothing of the password', async () => {
  const standIn = await fill(tab);
  const key = { type: 'rawKeyDown', key: 'Backspace', windowsVirtualKeyCode: 8 };
  for (let left = standIn.length; left > 7; left--) await tab.send('Input.dispatchKeyEvent', key);
  assert.equal(await spell(tab), standIn.slice(0, 7));
  assert.notEqual(standIn.slice(0, 7), PASSWORD.slice(0, 7));
});

test('sealed_by_default = false fills directly, but for a login that is set to sealed', async (t) => {
  const other = new Home([login(site.origin), login(site.origin, { name: 'own', sealed: true })]);
  other.configure('sealed_by_default = false');
  const direct = await other.serve();
  t.after(() => direct.stop());
  const page = await (await Cdp.connect(direct.endpoint)).newTab(site.origin);
  assert.equal(await fill(page), PASSWORD);
  assertNoLeak(await fill(page, '{{vault:own.password}}'));
  await post(page, '/session');
  assert.equal((await site.takeForm()).password, PASSWORD);
});

describe('the swap', () => {
  const BODIES = {
    urlencoded: {
      type: 'application/x-www-form-urlencoded',
      body: `new URLSearchParams({ user: 'octo', 'user[password]': password.value }).toString()`,
      read: ({ body }) => new URLSearchParams(body).get('user[password]'),
    },
    'nested JSON': {
      type: 'application/json',
      body: `JSON.stringify({ steps: [{ login: { user: 'octo', password: password.value } }] })`,
      read: ({ body }) => JSON.parse(body).steps[0].login.password,
    },
    GraphQL: {
      type: 'application/json',
      body: `JSON.stringify({
        query: 'mutation($p: String!) { signIn(user: "octo", password: $p) { ok } }',
        variables: { p: password.value } })`,
      read: ({ body }) => JSON.parse(body).variables.p,
    },
    multipart: {
      body: 'new FormData(document.forms[0])',
      read: async (request) => (await multipart(request)).get('password'),
    },
  };
  const SENDERS = {
    fetch: `fetch('/session', { method: 'POST', headers, body })`,
    XHR: `const xhr = new XMLHttpRequest();
      xhr.open('POST', '/session');
      for (const name in headers) xhr.setRequestHeader(name, headers[name]);
      xhr.send(body)`,
    'a service worker': `await navigator.serviceWorker.register('/worker.js');
      const whole = new Request('/', { method: 'POST', headers, body });
      const init = { method: 'POST', headers: [...whole.headers], body: await whole.text() };
      (await navigator.serviceWorker.ready).active.postMessage({ url: '/session', init })`,
  };

  for (const [format, { type, body, read }] of Object.entries(BODIES)) {
    for (const [sender, send] of Object.entries(SENDERS)) {
      test(`${format}, by ${sender}`, async () => {
        await tab.send('Network.enable');
        await fill(tab);
        const headers = JSON.stringify(type ? { 'content-type': type } : {});
        await tab.evaluate(`(async (headers, body) => { ${send} })(${headers}, ${body})`);
        assert.equal(await read(await site.take('/session')), PASSWORD);
      });
    }
  }

  test('multipart, by a form', async () => {
    await tab.goto(site.page(SIGN_IN_FORM.replace('<form', '<form enctype=multipart/form-data')));
    await fill(tab);
    await tab.evaluate('document.forms[0].submit()');
    assert.equal((await multipart(await site.take('/session'))).get('password'), PASSWORD);
  });

  test('through a 307 within the origin', async () => {
    await fill(tab);
    await post(tab, '/307?to=/session');
    assert.equal((await site.takeForm()).password, PASSWORD);
  });

  test('and then a 303 to another origin', async () => {
    await fill(tab);
    assert.equal(await post(tab, `/303?to=${site.originOf('app')}/home`), 'sent');
    assert.equal((await site.takeForm('/303')).password, PASSWORD);
    assert.equal((await site.take('/home')).body, '');
  });

  test("after a CORS preflight, to another of the item's origins", async () => {
    site.route('/token', (_, response) => {
      const open = { 'access-control-allow-origin': '*', 'access-control-allow-headers': '*' };
      response.writeHead(200, open).end();
    });
    await fill(tab, '{{vault:api.password}}');
    await tab.evaluate(`fetch('${site.originOf('api')}/token', {
      method: 'POST', headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ password: password.value }) }).then(() => {})`);
    assert.equal((await site.take('/token')).method, 'OPTIONS');
    assert.equal(JSON.parse((await site.take('/token')).body).password, PASSWORD);
  });

  test('after a round trip for a CSRF token, and with a slow server', async () => {
    site.route('/slow', (_, response) => setTimeout(() => response.end(), 1500));
    await fill(tab);
    await tab.send('Input.dispatchKeyEvent', { type: 'rawKeyDown', key: 'Enter' });
    await post(tab, '/csrf', '{ want: 1 }');
    assert.equal(await post(tab, '/slow'), 'sent');
    assert.equal((await site.takeForm('/slow')).password, PASSWORD);
    assert.deepEqual(await tab.send('Vault.lastRefusal'), {});
  });

  test('in each of two tabs', async () => {
    const other = await client.newTab(site.origin);
    for (const each of [tab, other]) await fill(each);
    for (const each of [tab, other]) {
      await post(each, '/session');
      assert.equal((await site.takeForm()).password, PASSWORD);
      assert.deepEqual(await each.send('Vault.lastRefusal'), {});
    }
    await other.close();
  });

  test('by a form that is answered in a frame', async () => {
    const form = SIGN_IN_FORM.replace('<form', '<form target=answer');
    await tab.goto(site.page(`${form}<iframe name=answer></iframe>`));
    await fill(tab);
    await tab.evaluate('document.forms[0].submit()');
    assert.equal((await site.takeForm()).password, PASSWORD);
  });

  test("beside Playwright's page.route", async () => {
    const browser = await connectPlaywright(proxy.endpoint);
    const page = await browser.newPage();
    const seen = [];
    await page.route('**/session', (route) => {
      seen.push(route.request().postDataJSON().password);
      return route.continue();
    });
    await page.goto(site.origin);
    await page.fill('#password', PLACEHOLDER);
    await page.click('button');
    assert.equal((await site.takeForm()).password, PASSWORD);
    assert.deepEqual(seen, [PLACEHOLDER]);
    await browser.close();
  });

  test("beside Puppeteer's interception", async () => {
    const browser = await connectPuppeteer(proxy.endpoint);
    const page = await browser.newPage();
    await page.setRequestInterception(true);
    page.on('request', (request) => request.continue());
    await page.goto(site.origin);
    await page.type('#password', PLACEHOLDER);
    await page.click('button');
    assert.equal((await site.takeForm()).password, PASSWORD);
    await page.close();
    await browser.disconnect();
  });

  test('in a page that was open before fillgate attached', async (t) => {
    const chromium = await startChromium();
    const early = await (await Cdp.connect(chromium.endpoint)).newTab(site.origin);
    await early.client.close();
    const attached = await home.serve({ upstream: chromium.endpoint });
    t.after(() => attached.stop().then(chromium.stop));
    const page = await (await Cdp.connect(attached.endpoint)).attach(early.targetId);
    await fill(page);
    await post(page, '/session');
    assert.equal((await site.takeForm()).password, PASSWORD);
  });
});

describe('a form with', () => {
  test('several sealed boxes gets the value of each', async () => {
    await tab.goto(
      site.page(`<form method=post action=/change><input type=password name=oldpassword>
        <input type=password name=new_password1><input type=password name=new_password2></form>`),
    );
    await fill(tab, PLACEHOLDER, '[name=oldpassword]');
    for (const box of [1, 2]) {
      await fill(tab, '{{vault:next.password}}', `[name=new_password${box}]`);
    }
    const [first, second] = await Promise.all(
      [1, 2].map((box) => spell(tab, `document.forms[0].new_password${box}.value`)),
    );
    assert.equal(first, second, "the page's own check that they match must pass");
    assert.equal(await fill(tab, '{{vault:next.password}}', '[name=new_password2]'), first);
    await submit(tab);
    assert.deepEqual(await site.takeForm('/change'), {
      oldpassword: PASSWORD,
      new_password1: NEXT_PASSWORD,
      new_password2: NEXT_PASSWORD,
    });
    await assertNoRefusal(tab);
  });

  for (const [charset, how] of [
    ['windows-1252', 'its page'],
    ['shift_jis', 'accept-charset'],
  ]) {
    for (const type of ['application/x-www-form-urlencoded', 'multipart/form-data']) {
      test(`${charset} from ${how} sends, as ${type}, the bytes of a direct fill`, async () => {
        const own = how === 'its page' ? '' : `accept-charset="bogus ${charset}"`;
        const url = site.page((_, response) => {
          response.setHeader('content-type', `text/html; charset=${own ? 'utf-8' : charset}`);
          response.end(SIGN_IN_FORM.replace('<form', `<form enctype=${type} ${own}`));
        });
        const bodies = [];
        for (const text of ['pässwörd€-漢-1', '{{vault:wide.password}}']) {
          await tab.goto(url);
          await fill(tab, text);
          await submit(tab);
          const { bytes } = await site.take('/session');
          bodies.push(bytes.toString('latin1').replace(/FormBoundary\w+/g, ''));
        }
        assert.equal(bodies[1], bodies[0]);
      });
    }
  }

  for (const when of ['before', 'after']) {
    for (const sender of ['the form', 'a script']) {
      test(`a file that was chosen ${when} the fill is sent whole by ${sender}`, async () => {
        const [path, bytes] = [join(scratch(), 'face.png'), Buffer.alloc(300_000, '\x00\xff\r\n-')];
        writeFileSync(path, bytes);
        const form = '<form enctype=multipart/form-data';
        await tab.goto(
          site.page(
            SIGN_IN_FORM.replace('<form', form).replace('<b', '<input type=file id=f name=f><b'),
          ),
        );
        const { result } = await tab.send('Runtime.evaluate', { expression: 'f' });
        const choose = () =>
          tab.send('DOM.setFileInputFiles', { files: [path], objectId: result.objectId });
        if (when === 'before') await choose();
        await fill(tab);
        if (when === 'after') await choose();
        if (sender === 'the form') await submit(tab);
        else await send(tab, '/session', '{ body: new FormData(document.forms[0]) }');
        const sent = await multipart(await site.take('/session'));
        assert.equal(sent.get('password'), PASSWORD);
        assert.deepEqual([sent.get('f').name, sent.get('f').type], ['face.png', 'image/png']);
        assert.ok(bytes.equals(Buffer.from(await sent.get('f').arrayBuffer())));
      });
    }
  }
});

test('a page may send the password twice, in one request and in two', async () => {
  await fill(tab);
  await post(tab, '/check');
  await post(tab, '/session', '{ password: password.value, password_confirm: password.value }');
  assert.equal((await site.takeForm('/check')).password, PASSWORD);
  assert.deepEqual(await site.takeForm(), { password: PASSWORD, password_confirm: PASSWORD });
  await assertNoRefusal(tab);
});

test('a page may send it again much later, also from its next page', async () => {
  await fill(tab);
  await post(tab, '/strength');
  const other = await client.newTab(site.origin);
  await fill(other);
  await other.evaluate('sessionStorage.kept = password.value');
  await submit(other);
  await site.take('/session');
  await sleep(11_000);
  await post(tab, '/sign-up');
  assert.equal((await site.takeForm('/sign-up')).password, PASSWORD);
  await post(other, '/session?step=2', '{ password: sessionStorage.kept }');
  assert.equal((await site.takeForm()).password, PASSWORD);
  await other.close();
});

test("the stand-in fits its box's pattern, or the fill is refused", async () => {
  const withPattern = (pattern) =>
    tab.goto(site.page(SIGN_IN_FORM.replace('type=password', `$& pattern="${pattern}"`)));
  await withPattern('[A-Za-z0-9\\-]+');
  await fill(tab, '{{vault:next.password}}');
  await submit(tab);
  assert.equal((await site.takeForm()).password, NEXT_PASSWORD);
  await withPattern('Hn.*');
  await assert.rejects(fill(tab, '{{vault:next.password}}'), /pattern.*--direct password/);
});

describe('a box whose name says nothing', () => {
  const FORM =
    '<form method=post action=/in><input name=u><input id=password type=password name=p>';
  const uncached = (html) => (_, response) => {
    response.setHeader('cache-control', 'no-store');
    response.setHeader('set-cookie', `token=${Math.random()}`);
    response.end(html);
  };

  test("is known by the markup that a client's session kept, also of a POST's answer", async () => {
    site.route('/step', ({ method }, response) => response.end(method === 'POST' ? FORM : ''));
    await tab.send('Network.enable');
    await tab.goto(site.page('<form method=post action=/step></form>'));
    await tab.evaluate('document.forms[0].submit()');
    await until(() => tab.evaluate(`'password' in self`).catch(() => false));
    await fill(tab);
    await tab.evaluate('document.forms[0].submit()');
    assert.equal((await site.takeForm('/in')).p, PASSWORD);
    assert.equal(site.requests.filter(({ path }) => path === '/step').length, 1);
  });

  test('is otherwise known by fetching the page again, with no change to its cookies', async () => {
    const url = site.page(uncached(FORM));
    await tab.goto(url);
    const cookie = await tab.evaluate('document.cookie');
    await fill(tab);
    await submit(tab);
    const { body, headers } = await site.take('/in');
    assert.equal(new URLSearchParams(body).get('p'), PASSWORD);
    assert.equal(headers.cookie, cookie);
  });
});

describe('Basic credentials', () => {
  const BASIC = `{ headers: { authorization: 'Basic ' + btoa('octo:' + password.value) } }`;
  const credentialsOf = ({ headers }) => Buffer.from(headers.authorization.slice(6), 'base64');

  test('are swapped in each request, with one audit row, and no client sees them', async () => {
    await tab.send('Network.enable');
    await tab.evaluate(`document.cookie = 'session=1'`);
    await fill(tab, '{{vault:weak.password}}');
    const rows = home.audit().length;
    for (let count = 0; count < 8; count++) {
      await send(tab, '/api', BASIC);
      const request = await site.take('/api');
      assert.equal(String(credentialsOf(request)), 'octo:hunter2');
      assert.match(request.headers.cookie, /session=1/);
    }
    assert.equal(home.audit().length, rows + 1);
    await until(() => client.frames.some((frame) => frame.includes('Basic [hidden]')));
    assert.ok(!client.frames.some((frame) => frame.includes(btoa('octo:hunter2'))));
  });

  test('do not hold up a stream', async () => {
    site.route('/stream', (_, response) =>
      response.writeHead(200, { 'content-type': 'application/x-ndjson' }).write('{}\n'),
    );
    await fill(tab);
    assert.equal(await send(tab, '/stream', BASIC), 'sent');
  });

  test('follow a redirect within the origin, and not to another', async () => {
    site.route('/open', (_, response) => {
      const open = { 'access-control-allow-origin': '*' };
      response.writeHead(200, { ...open, 'access-control-allow-headers': 'authorization' }).end();
    });
    await fill(tab);
    for (const status of [302, 307]) {
      await send(tab, `/${status}?to=/open`, BASIC);
      assert.equal(String(credentialsOf(await site.take('/open'))), `octo:${PASSWORD}`);
      await send(tab, `/${status}?to=${site.originOf('evil')}/open`, BASIC);
      assert.equal((await site.take('/open')).headers.authorization, undefined);
    }
  });
});

describe('a one-time code', () => {
  const OTP = '{{vault:shop.otp}}';
  const BOX =
    '<form method=post action=/code><input id=code name=answer autocomplete=one-time-code>';
  const json = (value) => `{ body: JSON.stringify(${value}) }`;
  function assertIsCode(text) {
    const around = ['--totp', '-b', '-w', '2', '--now', '30 seconds ago', KEY];
    assert.ok(String(execFileSync('oathtool', around)).split('\n').includes(text), text);
  }

  const WAYS = {
    'under any name': ['/code', json('[{ v: code.value }]'), ({ body }) => JSON.parse(body)[0].v],
    'as a number': [
      '/code',
      json('{ v: Number(code.value) }'),
      ({ body }) => JSON.parse(body).v.toFixed().padStart(6, '0'),
    ],
    'as a list of digits': ['/code', json('[...code.value]'), (r) => JSON.parse(r.body).join('')],
    'in two halves': [
      '/code',
      json(`{ v: code.value.replace(/.../, '$& ') }`),
      ({ body }) =>
        JSON.parse(body)
          .v.match(/^(...) (...)$/)
          .slice(1)
          .join(''),
    ],
    'in a header': ['/code', `{ headers: { 'x-otp': code.value } }`, (r) => r.headers['x-otp']],
  };
  for (const [name, [path, init, read]] of Object.entries(WAYS)) {
    test(`is swapped ${name}`, async () => {
      await tab.goto(site.page(BOX));
      const standIn = await fill(tab, OTP, '#code');
      await send(tab, path, init);
      const code = read(await site.take(path));
      assertIsCode(code);
      assert.notEqual(standIn, code);
    });
  }

  test('is swapped for a box that empties itself and sends it', async () => {
    await tab.goto(site.page(BOX));
    await tab.evaluate(`code.oninput = () => {
      if (code.value) fetch('/code', { method: 'POST', body: code.value });
      code.value = '';
    }`);
    await assert.rejects(fill(tab, OTP, '#code'), /may have taken the value/);
    assertIsCode((await site.take('/code')).body);
  });

  test('is swapped in a query', async () => {
    await tab.goto(site.page(BOX.replace('post', 'get')));
    const standIn = await fill(tab, OTP, '#code');
    await submit(tab);
    assertIsCode((await site.take('/code')).query.get('answer'));
    assert.equal(await spell(tab, 'location.search'), `?answer=${standIn}`);
  });

  test("in a row of boxes is not in Playwright's snapshot, and goes with the password", async () => {
    const boxes = [1, 2, 3, 4, 5, 6].map((at) => `<input name=d${at} maxlength=1 size=1>`);
    const browser = await connectPlaywright(proxy.endpoint);
    const page = await browser.newPage();
    await page.goto(site.page(SIGN_IN_FORM.replace('<button', `<p>${boxes.join('')}</p><button`)));
    await page.fill('#password', PLACEHOLDER);
    await page.fill('[name=d1]', OTP);
    const shown = (await page.locator('p').ariaSnapshot()).replace(/\D/g, '');
    const codes = await page.$$eval('p input', (all) => all.map((box) => box.value.charCodeAt(0)));
    const spelled = String.fromCharCode(...codes);
    await page.click('button');
    const { password, d1, d2, d3, d4, d5, d6 } = await site.takeForm();
    const code = [d1, d2, d3, d4, d5, d6].join('');
    assert.equal(password, PASSWORD);
    assertIsCode(code);
    assert.match(spelled, /^\d{6}$/);
    assert.ok(![shown, spelled].includes(code));
    await browser.close();
  });
});

describe('while a stand-in waits, a 75 MiB upload', () => {
  for (const name of ['other', 'shop']) {
    test(`to ${name === 'shop' ? "the item's" : 'another'} origin harms nobody`, async () => {
      await fill(tab);
      const other = await client.newTab(site.originOf(name));
      assert.equal(await send(other, '/upload', '{ body: new Uint8Array(75 << 20) }'), 'sent');
      assert.equal((await site.take('/upload')).bytes.length, 75 << 20);
      await other.close();
      await submit(tab);
      assert.equal((await site.takeForm()).password, PASSWORD);
    });
  }
});
