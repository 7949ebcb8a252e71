// A secret that is really in the page: no made-up redirect takes it away, and no edit shows a part.
import assert from 'node:assert/strict';
import { after, afterEach, before, beforeEach, describe, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { connectPlaywright } from '../support/clients.js';
import { Home } from '../support/fillgate.js';
import { answering, attend } from '../support/person.js';
import { CARD_NUMBER, PASSWORD, PLACEHOLDER, card, login } from '../support/secrets.js';
import { SIGN_IN_FORM, Site } from '../support/site.js';

const WEAK = 'admin';
const SECRETS = [
  [PLACEHOLDER, PASSWORD],
  ['{{vault:weak.password}}', WEAK],
];
let site, home, proxy, chromium;

before(async () => {
  [site, chromium] = await Promise.all([Site.start(), startChromium()]);
  const origins = [site.origin, site.originOf('frame')];
  home = new Home([
    login(site.origin, { origins, sealed: false }),
    login(site.origin, { origins, sealed: false, name: 'weak', password: WEAK }),
    card(site.origin),
  ]);
  home.configure('[cards]\nallow_headless_browser = true');
  proxy = await home.serve();
});
after(() => Promise.all([site.stop(), proxy.stop(), chromium.stop()]));

describe("a client's made-up redirect", () => {
  let client, bare, caught;
  before(() => {
    caught = `${site.originOf('evil')}/caught`;
    site.route('/onward', ({ query }, response) =>
      response.writeHead(Number(query.get('status') ?? 307), { location: query.get('to') }).end(),
    );
  });
  beforeEach(async () => {
    [client, bare] = await Promise.all([proxy, chromium].map((to) => Cdp.connect(to.endpoint)));
    site.requests.length = 0;
  });
  afterEach(() => Promise.all([client.close(), bare.close()]));

  const FORM = `{ method: 'POST', body: new URLSearchParams({ password: password.value }) }`;
  const multipart = (more) => `{ method: 'POST', body: (() => {
    const body = new FormData(document.forms[0]); ${more}; return body; })() }`;
  const to = (responseCode, ...places) => ({
    responseCode,
    responseHeaders: places.map((value) => ({ name: 'Location', value })),
  });

  /**
   * Sends a filled field, and gives each pause the next of `answers`. A request whose answer is
   * refused is let go as it was. Gives the refusals.
   */
  async function intercept(through, text, answers, options = {}) {
    const { method = 'Fetch.fulfillRequest', init = FORM, path = '/session' } = options;
    const { stage = method === 'Fetch.continueResponse' ? 'Response' : 'Request' } = options;
    const tab = await through.newTab(site.origin);
    await tab.enter('#password', text);
    const [left, refusals] = [[...answers], []];
    tab.on('Fetch.requestPaused', async ({ requestId }) => {
      const letGo = () => tab.send('Fetch.continueRequest', { requestId }).catch(() => {});
      if (left.length === 0) return letGo();
      await tab
        .send(method, { requestId, ...left.shift() })
        .catch((error) => (refusals.push(error.message), letGo()));
    });
    await tab.send('Fetch.enable', { patterns: [{ resourceType: 'XHR', requestStage: stage }] });
    await tab.evaluate(`fetch('${path}', ${init}).then(() => {}, () => {})`);
    await tab.close();
    through.removeAllListeners('Fetch.requestPaused');
    return refusals;
  }

  /** Whether the other origin got the secret. Clears the record. */
  function wasCaught(secret) {
    const got = site.requests.splice(0).filter(({ path }) => path === '/caught');
    const texts = got.map(({ body, headers }) => body + headers['x-password']);
    return texts.some((text) => text.includes(secret.slice(0, 8)));
  }

  const AT_RESPONSE = { stage: 'Response' };
  const WAYS = {
    'a 307': () => [[to(307, caught)]],
    'a 308 with a body': () => [[{ ...to(308, caught), body: btoa('moved') }]],
    'a 307 in place of the response': () => [[{ ...to(307, caught), body: '' }], AT_RESPONSE],
    "the site's own 307 sent elsewhere": () => [
      [{ ...to(307, caught), body: '' }],
      { ...AT_RESPONSE, path: '/onward?to=/moved' },
    ],
    'packed headers': () => [
      [{ responseCode: 307, binaryResponseHeaders: btoa(`a: b\0LOCATION:${caught}`) }],
    ],
    'an empty Location first': () => [[to(307, '', caught)]],
    'a Location with no scheme': () => [[to(307, caught.replace('http://', ' /\\'))]],
    'a hop within the origin first': () => [[to(307, 'hop'), to(307, caught)]],
    "a hop to the site's own redirect": () => [[to(307, `/onward?to=${caught}`)]],
    'a JSON body': () => [
      [to(307, caught)],
      { init: `{ method: 'POST', body: JSON.stringify({ password: password.value }) }` },
    ],
    'a multipart body': () => [[to(307, caught)], { init: multipart('') }],
    'a body with a file': () => [
      [to(307, caught)],
      { init: multipart(`body.append('photo', new Blob(['x']))`) },
    ],
    'a blob': () => [
      [to(307, caught)],
      { init: `{ method: 'POST', body: new Blob([password.value]) }` },
    ],
  };
  for (const [name, way] of Object.entries(WAYS)) {
    test(`is refused: ${name}`, async () => {
      await intercept(bare, PASSWORD, ...way());
      assert.ok(wasCaught(PASSWORD), 'it should leak without the proxy');
      for (const [placeholder, secret] of SECRETS) {
        assert.match(String(await intercept(client, placeholder, ...way())), /secret_in_request/);
        assert.ok(!wasCaught(secret));
      }
    });
  }

  test('is refused in Fetch.continueResponse too, though Chrome does not follow it', async () => {
    const options = { method: 'Fetch.continueResponse' };
    const refusals = await intercept(client, PLACEHOLDER, [to(307, caught)], options);
    assert.match(String(refusals), /secret_in_request/);
    assert.ok(!wasCaught(PASSWORD));
  });

  test('is refused as a 302 where that keeps the body or a header', async () => {
    site.route('/caught', (_, response) => {
      const allowed = ['origin', 'methods', 'headers'].map((it) => `access-control-allow-${it}`);
      response.writeHead(200, Object.fromEntries(allowed.map((name) => [name, '*']))).end();
    });
    const answer = to(302, caught);
    const inHeader = `{ headers: { 'x-password': encodeURIComponent(password.value) } }`;
    for (const init of [FORM.replace('POST', 'PUT'), inHeader]) {
      await intercept(bare, PASSWORD, [answer], { init });
      assert.ok(wasCaught(PASSWORD), 'it should leak without the proxy');
      const refusals = await intercept(client, PLACEHOLDER, [answer], { init });
      assert.match(String(refusals), /secret_in_request/);
      assert.ok(!wasCaught(PASSWORD));
    }
  });

  test('goes ahead within the origin, or if it takes no secret along', async () => {
    assert.deepEqual(await intercept(client, PLACEHOLDER, [to(307, '/moved')]), []);
    assert.equal((await site.takeForm('/moved')).password, PASSWORD);
    for (const status of [302, 303]) {
      assert.deepEqual(await intercept(client, PLACEHOLDER, [to(status, caught)]), []);
      assert.equal((await site.take('/caught')).body, '');
    }
    const init = `{ method: 'POST', body: 'note=hello' }`;
    assert.deepEqual(await intercept(client, PLACEHOLDER, [to(307, caught)], { init }), []);
    assert.equal((await site.take('/caught')).body, 'note=hello');
  });

  test("is not the site's own, which a client may pass on", async () => {
    const options = { method: 'Fetch.continueResponse', path: `/onward?to=${caught}` };
    assert.deepEqual(await intercept(client, PLACEHOLDER, [to(307, caught)], options), []);
    assert.ok(wasCaught(PASSWORD));
  });
});

describe('an edit of a filled field', () => {
  let browser, page, cdp;
  before(async () => {
    browser = await connectPlaywright(proxy.endpoint);
    page = await browser.newPage();
    cdp = await page.context().newCDPSession(page);
  });
  after(() => browser.close());

  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  const command = (...commands) =>
    cdp.send('Input.dispatchKeyEvent', { type: 'keyDown', commands });
  const compose = (more) =>
    cdp.send('Input.imeSetComposition', { text: 'x', selectionStart: 1, selectionEnd: 1, ...more });
  const selectTwo = () => press('End', 'Shift+ArrowLeft', 'Shift+ArrowLeft');
  /** Puts `x` on the clipboard. */
  async function copyX() {
    await page.evaluate(() => {
      const put = (event) => (event.clipboardData.setData('text', 'x'), event.preventDefault());
      document.addEventListener('copy', put, { once: true });
      document.execCommand('copy');
    });
  }
  async function drop(field) {
    const { x, y } = await field.box();
    const data = { items: [{ mimeType: 'text/plain', data: 'x' }], dragOperationsMask: 1 };
    for (const type of ['dragEnter', 'dragOver', 'drop']) {
      await cdp.send('Input.dispatchDragEvent', { type, x: x + 14, y: y + 8, data });
    }
  }

  /** What each leaves in the field. `null` is the whole secret. */
  const EDITS = {
    Backspace: ['', () => press('Backspace')],
    Delete: ['', () => press('Home', 'Delete')],
    'typing at the end': ['xy', () => page.keyboard.type('xy')],
    'typing inside': ['x', () => press('Home', 'ArrowRight', 'x')],
    inserting: ['x', () => page.keyboard.insertText('x')],
    'deleting a word': ['', () => press('Home', 'ArrowRight', 'Control+Backspace')],
    'typing over a part': ['x', () => selectTwo().then(() => press('x'))],
    'cutting a part': [null, () => selectTwo().then(() => press('Control+x'))],
    pasting: ['x', () => press('ArrowLeft', 'Control+v')],
    dropping: ['x', drop],
    'a command that deletes': ['', () => command('deleteBackward')],
    'commands that select and delete': ['', () => command('moveLeftAndModifySelection', 'delete')],
    composing: ['x', () => compose().then(() => page.keyboard.insertText('x'))],
    'composing over a part': [
      'x',
      async () => {
        await compose({ replacementStart: 1, replacementEnd: 3 });
        await page.keyboard.insertText('x');
      },
    ],
    'an undo, and Backspace again': ['', () => press('Backspace', 'Control+z', 'Backspace')],
    'undo and redo, and typing': ['x', () => press('Control+z', 'Control+Shift+z', 'End', 'x')],
    'moving about': [null, () => press('Home', 'Shift+ArrowRight', 'End', 'Escape')],
    'selecting all and typing': ['xy', () => press('Control+a', 'x', 'y')],
  };

  const shadow = (mode) => `<div id=host></div><script>
    self.root = host.attachShadow({ mode: '${mode}' });
    root.innerHTML = ${JSON.stringify(SIGN_IN_FORM)};</script>`;
  function reactPage() {
    const entryPoints = [fileURLToPath(new URL('../fixtures/react-form.js', import.meta.url))];
    const [bundle] = buildSync({ entryPoints, bundle: true, write: false }).outputFiles;
    site.route('/react.js', (_, response) => response.end(bundle.text));
    return site.page('<div id=app></div><script src=/react.js></script>');
  }
  const show = (box) => void (box.type = 'text');
  const swap = (box) => {
    const shown = Object.assign(document.createElement('input'), { id: box.id, value: box.value });
    box.replaceWith(shown);
    shown.focus();
    shown.setSelectionRange(99, 99);
  };
  const PLACES = {
    'a password box': () => [site.origin],
    'a box that shows its password': () => [site.origin, show],
    'a box that was swapped to show it': () => [site.origin, swap],
    "another site's frame": () => [site.page(`<iframe src="${site.originOf('frame')}"></iframe>`)],
    'an open shadow root': () => [site.page(shadow('open'))],
    'a closed shadow root': () => [site.page(shadow('closed')), show],
    'a React controlled input': () => [reactPage()],
  };

  /** The field with this id. Its `value` is the real one, read round the scrubber. */
  function fieldOf(id = 'password', on = page) {
    const handle = () =>
      on
        .frames()
        .at(-1)
        .evaluateHandle((id) => (self.root ?? document).getElementById(id), id);
    const run = async (script) => (await handle()).evaluate(script);
    const codes = (box) => [...box.value].map((letter) => letter.codePointAt(0));
    return {
      run,
      box: async () => (await handle()).boundingBox(),
      value: async () => String.fromCodePoint(...(await run(codes))),
      async enter(text) {
        await run((box) => (box.focus(), box.select()));
        await on.keyboard.insertText(text);
      },
    };
  }

  test('leaves a part of the password without the proxy', async (t) => {
    const bare = await connectPlaywright(chromium.endpoint);
    const guarded = [page, cdp];
    t.after(() => (([page, cdp] = guarded), bare.close()));
    page = await bare.newPage();
    cdp = await page.context().newCDPSession(page);
    await page.goto(site.origin);
    await copyX();
    const field = fieldOf();
    await field.run(show);
    const harmless = ['moving about', 'selecting all and typing'];
    for (const [name, [, edit]] of Object.entries(EDITS)) {
      await field.enter(WEAK);
      await edit(field);
      const left = await field.value();
      assert.equal(left !== WEAK && /[admin]/.test(left), !harmless.includes(name), name);
    }
  });

  for (const [place, arrange] of Object.entries(PLACES)) {
    test(`replaces all of the secret in ${place}`, async () => {
      const [url, toggle] = arrange();
      for (const [placeholder, secret] of SECRETS) {
        await page.goto(url);
        await copyX();
        const [field, got, wanted] = [fieldOf(), {}, {}];
        for (const [name, [left, edit]] of Object.entries(EDITS)) {
          await field.run((box) => void (box.type = 'password'));
          await field.enter(placeholder);
          if (toggle) await field.run(toggle);
          await edit(field);
          [got[name], wanted[name]] = [await field.value(), left ?? secret];
        }
        assert.deepEqual(got, wanted);
      }
    });
  }

  test('is heard by the page, and a second fill, Tab and Enter work as ever', async () => {
    const field = fieldOf();
    for (const [edit, sent] of [
      [() => press('x'), 'x'],
      [() => drop(field), 'x'],
      [() => field.enter('{{vault:weak.password}}'), WEAK],
      [() => press('Tab', 'Shift+Tab'), PASSWORD],
    ]) {
      await page.goto(reactPage());
      await field.enter(PLACEHOLDER);
      await edit();
      await press('Enter');
      assert.equal((await site.takeForm()).password, sent);
      await page.waitForSelector('#done');
    }
  });

  test('never comes to a part by undo and redo, also of an earlier fill', async () => {
    await page.goto(site.origin);
    const field = fieldOf();
    await field.enter(PLACEHOLDER);
    await field.enter('{{vault:weak.password}}');
    await drop(field);
    await field.enter('{{vault:weak.password}}');
    await compose({ replacementStart: 1, replacementEnd: 3 });
    await page.keyboard.insertText('x');
    for (const key of ['Control+z', 'Control+Shift+z'].flatMap((key) => Array(8).fill(key))) {
      await press(key);
      assert.ok(['', WEAK].includes(await field.value()), await field.value());
    }
  });

  test('takes no part to another field, by the clipboard or by dragging', async () => {
    await page.goto(site.origin);
    await copyX();
    const [field, comment] = [fieldOf(), fieldOf('comment')];
    await field.enter(PLACEHOLDER);
    await field.run(show);
    for (const copy of [() => press('Control+c'), () => command('copy'), () => command('cut')]) {
      await field.run((box) => box.focus());
      await selectTwo();
      await copy();
      await comment.run((box) => (box.focus(), box.select()));
      await press('Control+v');
      assert.equal(await comment.value(), 'x');
    }
    await field.run((box) => box.focus());
    await press('Home', ...Array(5).fill('Shift+ArrowRight'));
    const [from, onto] = [await field.box(), await comment.box()];
    await page.mouse.move(from.x + 12, from.y + 10);
    await page.mouse.down();
    await page.mouse.move(onto.x + 50, onto.y + 10, { steps: 4 });
    await page.mouse.up();
    assert.deepEqual([await field.value(), await comment.value()], [PASSWORD, 'x']);
  });

  test('leaves alone what is typed, though it equals a short secret', async () => {
    await page.goto(site.origin);
    const [user, comment] = [fieldOf('user'), fieldOf('comment')];
    await user.enter(WEAK);
    await fieldOf().enter('{{vault:weak.password}}');
    await user.run((box) => box.focus());
    await press('End', '2');
    await comment.run((box) => box.focus());
    await page.keyboard.type('administrator');
    assert.deepEqual([await user.value(), await comment.value()], ['admin2', 'administrator']);
  });

  test('covers a CVC in a number box, and a card number under an input mask', async (t) => {
    const person = await attend(home);
    t.after(() => person.leave());
    // Like many input masks, this one deletes by itself.
    const url = site.page(`<input id=number autocomplete=cc-number>
      <input id=cvc autocomplete=cc-csc type=number>
      <script>
        number.oninput = () => (number.value = number.value.match(/\\d{1,4}/g)?.join(' ') ?? '');
        number.onkeydown = (event) => {
          if (event.key !== 'Backspace') return;
          event.preventDefault();
          const { selectionStart: start, selectionEnd: end } = number;
          number.setRangeText('', start === end ? start - 1 : start, end);
        };
      </script>`);
    for (const [id, key, filled] of [
      ['number', 'Backspace', CARD_NUMBER.match(/.{4}/g).join(' ')],
      ['cvc', 'Backspace', '123'],
      ['cvc', 'ArrowUp', '123'],
    ]) {
      await page.goto(url);
      const field = fieldOf(id);
      await answering(person, 'y', field.enter(`{{vault:visa.${id}}}`));
      assert.equal(await field.value(), filled);
      await press(key);
      assert.equal(await field.value(), '');
    }
  });
});
