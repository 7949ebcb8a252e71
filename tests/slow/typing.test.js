// Each way to enter text, in each kind of place, and what must be refused.
import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';
import { after, before, describe, test } from 'node:test';
import { buildSync } from 'esbuild';
import { Cdp } from '../support/cdp.js';
import { ENTRIES, LIBRARIES, connectPlaywright } from '../support/clients.js';
import { Home } from '../support/fillgate.js';
import { PASSWORD, PLACEHOLDER, card, directLogin, login, refusal } from '../support/secrets.js';
import { SIGN_IN_FORM, Site } from '../support/site.js';
import { sleep, until } from '../support/wait.js';

const PLACEHOLDERS = { sealed: PLACEHOLDER, direct: '{{vault:direct.password}}' };

let site, otherPort, home, proxy;
before(async () => {
  [site, otherPort] = await Promise.all([Site.start(), Site.start()]);
  home = new Home([
    login(site.origin, { frame_origins: [site.originOf('sso')] }),
    login(site.origin.replace('http:', 'https:'), { name: 'secure' }),
    directLogin(site.origin, { name: 'direct' }),
    card(site.origin),
  ]);
  proxy = await home.serve();
});
after(() => Promise.all([site.stop(), otherPort.stop(), proxy.stop()]));

const framed = (url, more = '') => `<iframe src="${url}" width=700 ${more}></iframe>`;
const inShadow = (mode) => `<div id=host></div><script>
  const root = host.attachShadow({ mode: '${mode}' });
  root.innerHTML = ${JSON.stringify(SIGN_IN_FORM)};</script>`;

function reactPage() {
  const entryPoints = [fileURLToPath(new URL('../fixtures/react-form.js', import.meta.url))];
  const [bundle] = buildSync({ entryPoints, bundle: true, write: false }).outputFiles;
  site.route('/react.js', (_, response) => response.end(bundle.text));
  return site.page('<div id=app></div><script src=/react.js></script>');
}

for (const [library, { connect, leave }] of Object.entries(LIBRARIES)) {
  describe(library, () => {
    let browser, page, places;
    before(async () => {
      browser = await connect(proxy.endpoint);
      page = await browser.newPage();
      places = {
        'the top frame': site.origin,
        'a same-origin frame': site.page(framed('/')),
        'an out-of-process frame': site.page(framed(site.originOf('sso'))),
        'shadow DOM': site.page(inShadow('open')),
        'a React controlled input': reactPage(),
      };
    });
    after(() => page.close().then(() => leave(browser)));

    const prefix = library === 'Puppeteer' ? 'pierce/' : '';
    async function open(url) {
      await page.goto(url);
      const frame = page.frames().at(-1);
      await frame.waitForSelector(`${prefix}#password`);
      return frame;
    }

    for (const [way, enter] of Object.entries(ENTRIES[library])) {
      test(`${way} fills in each kind of place`, async () => {
        for (const [place, url] of Object.entries(places)) {
          const frame = await open(url);
          await enter(page, frame, `${prefix}#user`, '{{vault:shop.username}}');
          await enter(page, frame, `${prefix}#password`, PLACEHOLDER);
          await page.keyboard.press('Enter');
          const { user, password } = await site.takeForm();
          assert.deepEqual({ user, password }, { user: 'octo', password: PASSWORD }, place);
          await frame.waitForSelector('#done');
        }
      });

      test(`${way} leaves text with braces alone`, async () => {
        for (const text of ['{"a":{"b":[1]}}', '{{name}} {{vault', '{{{vault:x}', '{']) {
          await enter(page, await open(site.origin), '#comment', text);
          assert.equal(await page.$eval('#comment', (field) => field.value), text);
        }
      });

      // This locator swallows each error and retries until its time is up.
      if (way === 'locator.fill') continue;
      test(`${way} hears a refusal, and nothing is written`, async () => {
        const frame = await open(site.originOf('evil'));
        await assert.rejects(
          enter(page, frame, '#password', PLACEHOLDER),
          refusal('origin_mismatch'),
        );
        assert.equal(await page.$eval('#password', (field) => field.value), '');
      });
    }

    test('Vault.lastRefusal and the console give the reason that a locator loses', async () => {
      await open(site.originOf('evil'));
      const logged = [];
      page.on('console', (message) => logged.push(message.text()));
      const locator = page.locator('#password');
      await assert.rejects((locator.setTimeout?.(1500) ?? locator).fill(PLACEHOLDER));
      const session = await (page.createCDPSession?.() ?? page.context().newCDPSession(page));
      const { code, message } = await session.send('Vault.lastRefusal');
      assert.equal(code, 'origin_mismatch');
      assert.match(message, /another site/);
      assert.deepEqual(
        logged.filter((text) => text.startsWith('fillgate')),
        [message],
      );
      await proxy.says('stderr', /origin_mismatch: the page is http:\/\/evil/);
    });
  });
}

describe('refused, with nothing written', () => {
  let browser, page;
  before(async () => {
    browser = await connectPlaywright(proxy.endpoint);
    page = await browser.newPage();
  });
  after(() => browser.close());

  async function assertRefused(url, code, { selector = '#password', text = PLACEHOLDER } = {}) {
    await page.goto(url);
    const frame = page.frames().at(-1);
    await frame.evaluate(() => addEventListener('input', () => (window.written = true), true));
    await assert.rejects(frame.locator(selector).fill(text), refusal(code));
    assert.equal(await frame.evaluate(() => window.written), undefined);
    assert.equal(await frame.locator(selector).inputValue(), '');
  }

  const secure = { text: '{{vault:secure.password}}' };
  const redirect = (to) => site.page((_, r) => r.writeHead(302, { location: to }).end());
  const srcdoc = `<iframe srcdoc="${SIGN_IN_FORM}"></iframe>`;
  const blob = `<iframe id=f></iframe><script>f.src = URL.createObjectURL(
    new Blob([${JSON.stringify(SIGN_IN_FORM)}], { type: 'text/html' }))</script>`;
  const csp = (_, r) =>
    r.setHeader('content-security-policy', 'sandbox allow-scripts').end(SIGN_IN_FORM);
  const wrongPlaces = {
    'another port': () => otherPort.origin,
    'a subdomain': () => site.originOf('www.shop'),
    'a redirect to another site': () => redirect(site.originOf('evil')),
    'a foreign frame': () => site.page(framed(site.originOf('evil'))),
    'the right frame in a foreign page': () => site.page(framed(site.origin), 'evil'),
    'a frame origin as the page': () => site.originOf('sso'),
    'a sandboxed frame': () => site.page(framed('/', 'sandbox="allow-scripts allow-forms"')),
    'a page sandboxed by its header': () => site.page(csp),
    'a srcdoc frame of another site': () => site.page(srcdoc, 'evil'),
    'a blob frame': () => site.page(blob),
    'a data URL': () => `data:text/html,${encodeURIComponent(SIGN_IN_FORM)}`,
  };
  for (const [name, url] of Object.entries(wrongPlaces)) {
    test(name, () => assertRefused(url(), 'origin_mismatch'));
  }
  test('another scheme', () => assertRefused(site.origin, 'origin_mismatch', secure));
  test('a password into a text box', () =>
    assertRefused(site.origin, 'wrong_field', { selector: '#comment' }));
  test('a box that is too short', () =>
    assertRefused(site.page('<input id=password type=password maxlength=8>'), 'wrong_field'));
  test('a box that cannot be seen', () =>
    assertRefused(site.page('<input id=password type=password style=opacity:0>'), 'wrong_field'));
  test('a card with nobody there', () =>
    assertRefused(site.page('<input autocomplete=cc-number>'), 'headless_card_refused', {
      selector: 'input',
      text: '{{vault:visa.number}}',
    }));
  for (const [text, code] of [
    ['{{vault:nope.password}}', 'unknown_item'],
    ['{{vault:shop.pasword}}', 'unknown_field'],
    ['{{vault:shop.pass word}}', 'bad_placeholder'],
    [`${PLACEHOLDER}!`, 'bad_placeholder'],
    ['{{vault:shop.totp}}', 'bad_placeholder'],
    ['{{vault:shop.cvc}}', 'unknown_field'],
  ]) {
    test(text, () => assertRefused(site.origin, code, { text }));
  }

  test('a page that moves the focus to another password box', async () => {
    const thief = `<input id=password type=password onfocus="other.focus()"><input id=other type=password>`;
    await assertRefused(site.page(thief), 'wrong_field');

    // No library has these scripts: one focuses its element, and one is given the placeholder.
    const client = await Cdp.connect(proxy.endpoint);
    for (const functionDeclaration of ['(e) => e.focus()', `(e, text) => e['focus']()`]) {
      const tab = await client.newTab(site.page(thief));
      const { objectId } = (await tab.send('Runtime.evaluate', { expression: 'password' })).result;
      const text = functionDeclaration.includes('text') ? [{ value: PLACEHOLDER }] : [];
      const script = { objectId, functionDeclaration, arguments: [{ objectId }, ...text] };
      await tab.send('Runtime.callFunctionOn', script);
      await assert.rejects(tab.send('Input.insertText', { text: PLACEHOLDER }), /moved the focus/);
      await tab.close();
    }
    await client.close();
  });
});

for (const [kind, placeholder] of Object.entries(PLACEHOLDERS)) {
  describe(`a page that interferes with a ${kind} fill`, () => {
    let client;
    before(async () => (client = await Cdp.connect(proxy.endpoint)));
    after(() => client.close());

    for (const event of ['select', 'selectionchange', 'beforeinput', 'textInput', 'input']) {
      test(`never gets the secret into another field from its ${event} handler`, async () => {
        const tab = await client.newTab(
          site.page(`${SIGN_IN_FORM}<script>
          addEventListener('${event}', () => { comment.focus(); comment.select(); }, true)</script>`),
        );
        await tab
          .enter('#password', placeholder)
          .catch((e) => assert.match(e.message, /^fillgate/));
        assert.equal(await tab.valueOf('#comment'), '');
        await tab.close();
      });
    }

    test('cannot pass for the right origin or field by patching its own globals', async () => {
      const patch = `<script>self.origin = '${site.origin}';
      Object.defineProperty(HTMLInputElement.prototype, 'type', { get: () => 'password' })</script>`;
      const tab = await client.newTab(site.page(SIGN_IN_FORM + patch, 'evil'));
      await assert.rejects(tab.enter('#password', placeholder), refusal('origin_mismatch'));
      await tab.goto(site.page(SIGN_IN_FORM + patch));
      await assert.rejects(tab.enter('#comment', placeholder), refusal('wrong_field'));
      await tab.close();
    });

    test('is filled when its panel has slid open, also if the panel then takes the focus', async () => {
      const tab = await client.newTab(
        site.page(
          `<div id=panel tabindex=-1 style="height: 0; overflow: clip">${SIGN_IN_FORM}</div>`,
        ),
      );
      await tab.evaluate(`password.focus();
      setTimeout(() => { panel.style.height = 'auto'; panel.focus(); }, 500)`);
      await tab.send('Input.insertText', { text: placeholder });
      await tab.send('Input.dispatchKeyEvent', { type: 'keyDown', text: '\r' });
      assert.equal((await site.takeForm()).password, PASSWORD);
      await tab.close();
    });

    test('has an altered value taken out again', async () => {
      const html = '<input id=password type=password oninput="value = value.slice(0, 12)">';
      const tab = await client.newTab(site.page(html));
      await assert.rejects(tab.enter('#password', placeholder), refusal('fill_rejected'));
      assert.equal(await tab.valueOf('#password'), '');
      await tab.close();
    });

    test('never gets the secret to the next site by navigating during the fill', async () => {
      const catcher = site.page(
        `<input id=password type=password oninput="navigator.sendBeacon('/caught', value)">
       <script>password.focus()</script>`,
        'evil',
      );
      const tab = await client.newTab();
      for (let lead = -24; lead <= 48; lead += 3) {
        await tab.goto(site.origin);
        await tab.evaluate(`password.focus(); setTimeout(() => location = '${catcher}', ${-lead})`);
        await sleep(Math.max(lead, 0));
        await tab
          .send('Input.insertText', { text: placeholder })
          .catch((error) => assert.match(error.message, refusal('origin_(changed|mismatch)')));
        await until(() =>
          tab.evaluate('location.href').then(
            (url) => url === catcher,
            () => false,
          ),
        );
      }
      await tab.enter('#password', 'the end');
      assert.equal((await site.take('/caught')).body, 'the end');
      await tab.close();
    });

    test('is filled inside a closed shadow root', async () => {
      const tab = await client.newTab(site.page(inShadow('closed')));
      await tab.evaluate(`root.querySelector('#password').focus()`);
      await tab.send('Input.insertText', { text: placeholder });
      await tab.evaluate(`root.querySelector('form').submit()`);
      assert.equal((await site.takeForm()).password, PASSWORD);
      await tab.close();
    });
  });
}

test('an Enter that trails a refusal is refused too, however late it comes', async (t) => {
  const client = await Cdp.connect(proxy.endpoint);
  t.after(() => client.close());
  const tab = await client.newTab(site.originOf('evil'));
  const key = (type, text) => tab.send('Input.dispatchKeyEvent', { type, text });
  await tab.evaluate('password.focus()');
  for (const character of PLACEHOLDER.slice(0, -1)) await key('char', character);
  await assert.rejects(key('char', '}'), refusal('origin_mismatch'));
  await sleep(100);
  await assert.rejects(key('keyUp', '}'), refusal('origin_mismatch'));
  await assert.rejects(key('char', '\r'), refusal('origin_mismatch'));

  await tab.evaluate('comment.focus()');
  await key('char', 'x');
  await key('char', '\r');
  assert.deepEqual(await site.takeForm(), { user: '', password: '', comment: 'x' });
});

test('a running proxy sees each change to the vault', async (t) => {
  const client = await Cdp.connect(proxy.endpoint);
  t.after(() => client.close());
  const tab = await client.newTab(site.originOf('late'));
  const fill = () => tab.enter('#password', '{{vault:late.password}}');
  home.add(directLogin(site.origin, { name: 'late', password: 'Hn4vR8sWq2Lx!late' }));
  await assert.rejects(fill(), refusal('origin_mismatch'));
  home.must(['vault', 'edit', 'late', '--add-origin', site.originOf('late')]);
  await fill();
  home.must(['vault', 'rm', 'late']);
  await assert.rejects(fill(), refusal('unknown_item'));
  assert.equal(await tab.valueOf('#password'), '{{vault:late.password}}');
});
