// What a page draws from a filled secret, in each kind of picture.
// Two secrets of one length look the same exactly when neither can be read.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { after, before, describe, test } from 'node:test';
import { PNG } from 'pngjs';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { connectPlaywright } from '../support/clients.js';
import { Home } from '../support/fillgate.js';
import { answering, attend } from '../support/person.js';
import { CARD_NUMBER, card, directLogin, refusal } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { until } from '../support/wait.js';

const [ONE, TWIN] = ['Zq7xK2mV-w9LpT4hR', 'Hm3PdY6c_Jn5RfA7s'];

const CARDS = { visa: [CARD_NUMBER, '737'], other: ['4916338506082832', '482'] };

let site, chromium, proxy, person, direct, proxied;
before(async () => {
  [site, chromium] = await Promise.all([Site.start(), startChromium()]);
  const home = new Home([
    directLogin(site.origin, { name: 'one', password: ONE }),
    directLogin(site.origin, { name: 'twin', password: TWIN }),
    ...Object.entries(CARDS).map(([name, [number, cvc]]) =>
      card(site.origin, { name, number, cvc }),
    ),
  ]);
  home.configure('cards.allow_headless_browser = true');
  proxy = await home.serve();
  person = await attend(home);
  site.route(
    '/echo',
    `<p id=out></p><script>onmessage = async ({ data }) => {
    out.textContent = data;
    for (let frame = 0; frame < 5; frame += 1) await new Promise(requestAnimationFrame);
    parent.postMessage('', '*') }</script>`,
  );
  site.route('/drawn.css', ({ url }, response) =>
    response
      .setHeader('content-type', 'text/css')
      .end(`#out::after { content: "${url.split('?')[1]}" }`),
  );
  [direct, proxied] = await Promise.all([chromium, proxy].map((it) => Cdp.connect(it.endpoint)));
});
after(() => Promise.all([site, chromium, proxy].map((part) => part.stop())));

const pixels = (base64) => PNG.sync.read(Buffer.from(base64, 'base64')).data;
const screenshot = async (tab) => pixels((await tab.send('Page.captureScreenshot')).data);
async function print(tab) {
  const input = Buffer.from((await tab.send('Page.printToPDF')).data, 'base64');
  return execFileSync('pdftotext', ['-', '-'], { input }).toString();
}

const FORM = `<style>* { font: 16px monospace; caret-color: transparent; outline: 0 }</style>
  <input id=password type=password><h1>Sign in</h1><div id=out></div>`;

/** A tab whose password box has been filled. `draw` then gets its value, as the page has it. */
async function filled(client, text, more = '') {
  const tab = await client.newTab(site.page(FORM + more));
  await tab.enter('#password', text);
  tab.draw = (script) => tab.evaluate(`{ const v = password.value; ${script} }; 0`);
  return tab;
}

async function withPairs(run) {
  const [plain, masked] = [[], []];
  for (const text of [ONE, TWIN]) plain.push(await run(await filled(direct, text)));
  for (const name of ['one', 'twin']) {
    masked.push(await run(await filled(proxied, `{{vault:${name}.password}}`)));
  }
  return { plain, masked };
}

const spans = `[...v].map((c) => '<b>' + c + '</b>').join('\\n')`;
const WAYS = {
  'an element for each character': `out.innerHTML = ${spans}`,
  'a box for each character': `out.innerHTML = '<input size=1>'.repeat(v.length);
    [...v].forEach((c, at) => (out.children[at].value = c))`,
  'a closed list': `out.innerHTML = '<select><option>' + v + '</select>'`,
  'an open list': `out.innerHTML = '<select size=3><option>' + v + '<option label=' + v + '>'`,
  'a placeholder': `out.innerHTML = '<input size=30 placeholder=' + v + '>'`,
  'alt text': `out.innerHTML = '<img width=300 height=40 src="data:," alt=' + v + '>'`,
  'a text area': `out.innerHTML = '<textarea></textarea>'; out.firstChild.value = v`,
  'SVG text': `out.innerHTML = '<svg><text y=20>' + v + '</text></svg>'`,
  'an attribute that a style draws': `out.innerHTML =
    '<style>p::after { content: attr(data-v) }</style><p data-v=' + v + '>'`,
  'a style sheet': `out.innerHTML = '<style>#out::after { content: "' + v + '" }</style>'`,
  'an imported style sheet': `out.innerHTML = '<style>@import "/drawn.css?' + v + '";</style>';
    window.ready = new Promise((done) => (out.firstChild.onload = done))`,
  'text beside an empty rule': `out.innerHTML = '<style>#out::after { color: red }</style>' + v`,
  'that rule once a script has edited it': `out.lastChild.remove();
    out.firstChild.sheet.cssRules[0].style.content = '"' + v + '"'`,
  'a late open shadow root': `out.innerHTML = '<p>';
    setTimeout(() => (out.firstChild.attachShadow({ mode: 'open' }).innerHTML = ${spans}))`,
  'a closed shadow root': `out.innerHTML = '<p>';
    out.firstChild.attachShadow({ mode: 'closed' }).append(v)`,
  'a frame with no scripts': `out.innerHTML = '<iframe sandbox=allow-same-origin srcdoc=' + v + '></iframe>';
    window.ready = new Promise((done) => (out.firstChild.onload = done))`,
  "another site's frame": `out.innerHTML = '<iframe src=//other.localhost:' + location.port + '/echo>';
    window.ready = new Promise((done) => (onmessage = done));
    out.firstChild.onload = () => frames[0].postMessage(v, '*')`,
  'a node that is redrawn for each frame': `(function redraw() {
    out.innerHTML = '<p>' + v + '<i hidden>' + Math.random();
    window.again = requestAnimationFrame(redraw) })()`,
  'a node whose style is reset': `out.innerHTML = '<p>' + v;
    window.again = setInterval(() => out.firstChild.removeAttribute('style'))`,
};

describe('a password', () => {
  let pictures;
  before(async () => {
    pictures = await withPairs(async (tab) => {
      const taken = { before: await screenshot(tab) };
      for (const [way, script] of Object.entries(WAYS)) {
        await tab.draw(script);
        await tab.evaluate(
          'new Promise((done) => setTimeout(() => done(window.ready))).then(() => 0)',
        );
        taken[way] = await screenshot(tab).catch((error) => error);
        await tab.evaluate('cancelAnimationFrame(window.again), clearInterval(window.again)');
      }
      await tab.draw(`out.innerHTML = ''`);
      taken.after = await screenshot(tab);
      await until(() => tab.evaluate('!document.querySelector("[style]")'));
      await tab.close();
      return taken;
    });
  });

  for (const way of Object.keys(WAYS)) {
    test(`in ${way} is dots in a screenshot`, () => {
      const [plain, masked] = Object.values(pictures).map((pair) => pair.map((it) => it[way]));
      assert.ok(!plain[0].equals(plain[1]), 'it should show without the proxy');
      for (const picture of masked) assert.ifError(picture instanceof Error ? picture : null);
      assert.ok(masked[0].equals(masked[1]), 'it shows');
      assert.ok(!masked[0].equals(pictures.masked[0].before), 'nothing is drawn');
    });
  }

  test('leaves the rest of the page as it is', () => {
    for (const when of ['before', 'after']) {
      assert.ok(pictures.masked[0][when].equals(pictures.plain[0][when]), when);
    }
  });
});

test("a card's preview, the boxes that it is spread over and its code are dots", async () => {
  const checkout = `<input id=number autocomplete=cc-number>
    <input id=cvc autocomplete=cc-csc>`;
  async function picturesOf(client, name) {
    const tab = await filled(client, '', checkout);
    const [number, cvc] =
      client === direct ? CARDS[name] : ['number', 'cvc'].map((it) => `{{vault:${name}.${it}}}`);
    const typed = tab.enter('#number', number);
    await (client === direct ? typed : answering(person, 'y', typed));
    await tab.enter('#cvc', cvc);
    await tab.evaluate(`for (const box of [number, cvc]) box.hidden = true`);
    const pictures = [];
    for (const script of [
      `out.innerHTML = number.value.replace(/..../g, '<span>$&</span> ')`,
      `out.innerHTML = '<label>Group <input size=4></label>'.repeat(4);
        out.querySelectorAll('input').forEach((box, at) => (box.value = number.value.substr(4 * at, 4)))`,
      `out.textContent = 'CVC ' + cvc.value`,
    ]) {
      await tab.draw(script);
      pictures.push(await screenshot(tab));
    }
    await tab.close();
    return pictures;
  }
  for (const client of [direct, proxied]) {
    const [one, other] = [await picturesOf(client, 'visa'), await picturesOf(client, 'other')];
    assert.deepEqual(
      one.map((picture, at) => picture.equals(other[at])),
      Array(3).fill(client === proxied),
    );
  }
});

test('a PDF shows no password that only printing draws', async () => {
  const SCRIPTS = [
    `out.innerHTML = '<style>p { display: none } @media print { p { display: block } }</style><p>' + v`,
    `out.innerHTML = '<input size=30 placeholder=' + v + '>'`,
    `out.innerHTML = ''; onbeforeprint = () => out.append(v); onafterprint = () => out.replaceChildren()`,
  ];
  for (const [client, text] of [
    [direct, ONE],
    [proxied, '{{vault:one.password}}'],
  ]) {
    for (const script of SCRIPTS) {
      const tab = await filled(client, text);
      await tab.draw(script);
      const printed = await print(tab);
      assert.equal(printed.includes(ONE.slice(0, 8)), client === direct, script);
      assert.match(printed, /Sign in/);
      await tab.close();
    }
  }
});

test('a PDF that was asked for before the first fill is taken again', async (t) => {
  const fresh = await new Home([directLogin(site.origin, { password: ONE })]).serve();
  t.after(() => fresh.stop());
  const client = await Cdp.connect(fresh.endpoint);
  const filling = await client.newTab(site.page(FORM));
  // Printing waits in this handler until the other tab has passed its password on.
  const printing = await client.newTab(
    site.page(
      `<p id=out></p><script>onbeforeprint = () => { onbeforeprint = null;
        const request = new XMLHttpRequest(); request.open('GET', '/held', false); request.send();
        out.textContent = 'Receipt ' + request.responseText }</script>`,
      'printer',
    ),
  );
  const isHeld = new Promise((resolve) => site.route('/held', (_, response) => resolve(response)));
  const text = print(printing);
  const response = await isHeld;
  await filling.enter('#password', '{{vault:shop.password}}');
  response.end(ONE);
  assert.match(await text, /^•+$|Receipt •/m);
  assert.doesNotMatch(await text, /Zq7x/);
});

test('a password that comes and goes during screenshots is in none of them', async () => {
  const { plain, masked } = await withPairs(async (tab) => {
    const empty = await screenshot(tab);
    await tab.draw(`out.textContent = v`);
    await tab.draw(
      `let count = 0; setInterval(() => (out.innerHTML = ++count % 3 ? '<p>' + v : ''), 9)`,
    );
    const shown = [];
    await until(async () => {
      const picture = await screenshot(tab);
      return !picture.equals(empty) && shown.push(picture) >= 3;
    });
    await tab.close();
    return shown;
  });
  assert.ok(!plain[0][0].equals(plain[1][0]), 'it should show without the proxy');
  for (const picture of masked.flat()) assert.ok(picture.equals(masked[0][0]));
});

test('a page that undoes each concealment gets no screenshot, and does not hang', async () => {
  const tab = await filled(proxied, '{{vault:one.password}}');
  await tab.draw(`out.innerHTML = '<p>' + v;
    new MutationObserver(() => out.firstChild.removeAttribute('style'))
      .observe(out, { subtree: true, attributes: true })`);
  await assert.rejects(screenshot(tab), refusal('unscrubbable'));
  await tab.draw(`out.innerHTML = 'Gone'`);
  await screenshot(tab);
  await tab.close();
});

// The echo is red, and only legible text reaches as low as its underscore.
const lowestRed = (base64) => {
  const { data, width } = PNG.sync.read(Buffer.from(base64, 'base64'));
  for (let at = data.length - 4; at >= 0; at -= 4) {
    if (data[at] - data[at + 1] > 150) return Math.floor(at / 4 / width);
  }
  return 0;
};
const echo = (text, more = '') =>
  `<p style="position: fixed; top: 0; margin: 0; font: 50px monospace; color: red; ${more}">${text}`;

test('no frame of a screencast shows a password, on its page or the next', async () => {
  async function rowsOf(tab, more) {
    const rows = [];
    tab.on('Page.screencastFrame', ({ data, sessionId }) => {
      rows.push(lowestRed(data));
      tab.send('Page.screencastFrameAck', { sessionId }).catch(() => {});
    });
    await tab.send('Page.startScreencast', { format: 'png' });
    await until(() => rows.length > 0);
    await tab.draw(`out.innerHTML = ${JSON.stringify(echo('', more))} + v`);
    await until(() => rows.at(-1) > 0);
    await tab.goto(site.page('Empty'));
    await until(() => rows.at(-1) === 0);
    await tab.goto(site.page(echo(TWIN, more)));
    await until(() => rows.at(-1) > 0);
    await tab.close();
    return Math.max(...rows);
  }
  const legible = await rowsOf(await filled(direct, TWIN));
  const dots = await rowsOf(await filled(direct, TWIN), '-webkit-text-security: disc');
  assert.ok(legible > dots + 5, 'it should show without the proxy');
  assert.equal(await rowsOf(await filled(proxied, '{{vault:twin.password}}')), dots);
});

test('a password is dots in a second context that took over the session', async () => {
  site.route('/account', ({ headers }, response) => {
    const text = headers.cookie === 'who=one' ? ONE : TWIN;
    response.setHeader('content-type', 'text/html').end(`<pre>${text}</pre>`);
  });
  async function looksAlike({ endpoint }, textOf) {
    const browser = await connectPlaywright(endpoint);
    const pictures = [];
    for (const who of ['one', 'twin']) {
      const first = await browser.newPage();
      await first.goto(site.page(`${FORM}<script>document.cookie = 'who=${who}; path=/'</script>`));
      await first.fill('#password', textOf(who));
      const second = await browser.newPage({ storageState: await first.context().storageState() });
      await second.goto(`${site.origin}/account`);
      pictures.push(PNG.sync.read(await second.screenshot()).data);
    }
    await browser.close();
    return pictures[0].equals(pictures[1]);
  }
  assert.equal(await looksAlike(chromium, () => 'any'), false);
  assert.equal(await looksAlike(proxy, (who) => `{{vault:${who}.password}}`), true);
});

describe('a frame that cannot be judged is blank, and the picture is taken', () => {
  const isBlank = (picture) =>
    !picture.some((red, at) => at % 4 === 0 && red - picture[at + 1] > 150);
  const embed = (tab, url) =>
    tab.evaluate(`out.innerHTML = '<iframe src=${url}></iframe>';
      new Promise((done) => (out.firstChild.onload = () => done()))`);

  test('if it is stuck', async () => {
    let free;
    const isStuck = new Promise((resolve) => {
      site.route('/wait', (_, response) => resolve((free = () => response.end())));
    });
    site.route(
      '/advert',
      `<body bgcolor=red><script>onmessage = () => {
        const request = new XMLHttpRequest(); request.open('GET', '/wait', false); request.send() }
      </script>`,
    );
    const tab = await filled(proxied, '{{vault:one.password}}');
    await embed(tab, `${site.originOf('adverts')}/advert`);
    await until(async () => !isBlank(await screenshot(tab)));
    await tab.evaluate(`frames[0].postMessage('', '*')`);
    await isStuck;
    assert.ok(isBlank(await screenshot(tab)));
    free();
    await until(async () => !isBlank(await screenshot(tab)));
    await tab.close();
  });

  test("if it is stuck at the first screenshot, under a client's debugger", async () => {
    const tab = await filled(proxied, '{{vault:one.password}}');
    await embed(tab, `${site.originOf('adverts')}/advert`);
    const { targetInfos } = await proxied.send('Target.getTargets');
    const advert = await proxied.attach(targetInfos.find((it) => it.type === 'iframe').targetId);
    await advert.send('Debugger.enable');
    const isStuck = new Promise((resolve) =>
      site.route('/wait', (_, response) => resolve(response)),
    );
    await tab.evaluate(`frames[0].postMessage('', '*')`);
    const response = await isStuck;
    assert.ok(isBlank(await screenshot(tab)));
    response.end();
    await tab.close();
  });

  test('if it keeps loading', async () => {
    const lowest = async () => lowestRed((await tab.send('Page.captureScreenshot')).data);
    const tab = await filled(proxied, '{{vault:twin.password}}');
    await embed(tab, site.page(echo(TWIN, '-webkit-text-security: disc')));
    const dots = await lowest();
    await embed(
      tab,
      site.page(`${echo(TWIN)}<script>setTimeout(() => location.reload(), 30)</script>`),
    );
    for (let take = 0; take < 3; take += 1) assert.ok((await lowest()) <= dots);
    await tab.close();
  });

  const RESTLESS = {
    reloads: 'out.firstChild.src += ""',
    'is replaced': 'out.firstChild.replaceWith(out.firstChild.cloneNode())',
  };
  for (const [how, stir] of Object.entries(RESTLESS)) {
    test(`in a screenshot and a screencast if it ${how} all the time, and until it rests`, async () => {
      const tab = await filled(proxied, '{{vault:twin.password}}');
      await embed(tab, site.page(echo(TWIN, '-webkit-text-security: disc')));
      const dots = lowestRed((await tab.send('Page.captureScreenshot')).data);
      await embed(tab, site.page(echo(TWIN)));
      await tab.evaluate(`window.again = setInterval(() => ${stir}, 30);
        setInterval(() => (document.querySelector('h1').textContent = Math.random()), 100)`);
      const rows = [lowestRed((await tab.send('Page.captureScreenshot')).data)];
      tab.on('Page.screencastFrame', ({ data, sessionId }) => {
        rows.push(lowestRed(data));
        tab.send('Page.screencastFrameAck', { sessionId }).catch(() => {});
      });
      await tab.send('Page.startScreencast', { format: 'png' });
      await until(() => rows.length >= 5, 'frames');
      await tab.evaluate('clearInterval(window.again)');
      await until(() => rows.at(-1) > 0, 'the frame at rest');
      assert.equal(Math.max(...rows), dots);
      await tab.close();
    });
  }
});

test('a piece that changes between screenshots is judged with its neighbours', async () => {
  const tab = await filled(proxied, '{{vault:one.password}}');
  await tab.draw(`out.innerHTML = '<p>Row</p>'.repeat(3000)`);
  const first = await screenshot(tab);
  await tab.draw(
    `out.children[0].textContent = v.slice(0, 7); out.children[1].textContent = v.slice(7, 14)`,
  );
  const second = await screenshot(tab);
  await tab.draw(`out.children[0].textContent = out.children[1].textContent = '•'.repeat(7)`);
  assert.ok(!second.equals(first));
  assert.ok(second.equals(await screenshot(tab)));
  await tab.close();
});
