// Where a site can't be sealed, the agent hears why, and one yes or one command mends it.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { describe, test } from 'node:test';
import { WebSocketServer } from 'ws';
import { LIBRARIES, connectPlaywright } from '../support/clients.js';
import { ALLOW, answering, attend } from '../support/person.js';
import { assertNeverAsked, assertNoRefusal, fill, lastRefusal } from '../support/sealed.js';
import { post, submit, withSealedProxy } from '../support/sealed.js';
import { PASSWORD, assertNoLeak, login, refusal } from '../support/secrets.js';
import { SIGN_IN_FORM } from '../support/site.js';
import { sleep, until } from '../support/wait.js';

/** Longer than any suspicion takes to be reported. */
const RIPE = 2500;

let site, home, proxy, tab, name, placeholder;
let count = 0;
withSealedProxy(
  () => [],
  (all) => {
    ({ site, home, proxy, tab } = all);
    name = `item-${++count}`;
    placeholder = `{{vault:${name}.password}}`;
    home.add(login(site.origin, { name, totp: 'JBSWY3DPEHPK3PXP' }));
  },
);

const scripted = (script) =>
  site.page(`<form><input id=password name=password type=password><button>Sign in</button></form>
    <script>
      const post = (url, value) => fetch(url, { method: 'POST', body: JSON.stringify(value) });
      const sha = async (text) => [...new Uint8Array(
        await crypto.subtle.digest('SHA-256', new TextEncoder().encode(text)))]
        .map((byte) => byte.toString(16).padStart(2, '0')).join('');
      const socket = new WebSocket('/socket');
      document.forms[0].onsubmit = async (event) => { event.preventDefault(); ${script} };
    </script>`);
const sha = (text) => createHash('sha256').update(text).digest('hex');
const item = () => home.items().find((item) => item.name === name);
const press = () => tab.evaluate('document.forms[0].requestSubmit()');

async function playwright(t, url) {
  const browser = await connectPlaywright(proxy.endpoint);
  t.after(() => browser.close());
  const page = await browser.newPage();
  await page.goto(url);
  return page;
}

async function signIn(page) {
  await page.fill('#password', placeholder);
  await page.click('button');
}

/** The error of an action that waits for the sign-in's outcome. */
const heard = (page) =>
  page.waitForSelector('#welcome', { timeout: 15_000 }).then(assert.fail, ({ message }) => message);

async function attending(t) {
  const person = await attend(home);
  t.after(() => person.leave());
  return person;
}

describe('a member with no name', () => {
  const rpc = (method) => `post('/rpc', { method: '${method}', params: [password.value] })`;
  const taken = async () => JSON.parse((await site.take('/rpc')).body).params[0];

  test('is stopped with nobody there, and its command serves that method alone', async (t) => {
    const page = await playwright(t, scripted(rpc('signIn')));
    await signIn(page);
    const message = await heard(page);
    assert.match(message, refusal('prompt_unavailable'));
    assert.ok(message.includes(`vault edit ${name} --add-member '/rpc params[0] of signIn'`));
    assertNeverAsked(site, '/rpc');

    home.must(['vault', 'edit', name, '--add-member', '/rpc params[0] of signIn']);
    await signIn(page);
    assert.equal(await taken(), PASSWORD);
    assert.equal(await page.evaluate(`${rpc('echo')}.catch(() => 'failed')`), 'failed');
    assertNeverAsked(site, '/rpc');
  });

  test('waits for one yes, which the item keeps', async (t) => {
    const [person, page] = [await attending(t), await playwright(t, scripted(rpc('signIn')))];
    await signIn(page);
    await person.shows(/path: +\/rpc\s+as: +params\[0\] of signIn/);
    await sleep(RIPE);
    assertNeverAsked(site, '/rpc');
    await person.answer(ALLOW, 'y');
    assert.equal(await taken(), PASSWORD);
    await signIn(page);
    assert.equal(await taken(), PASSWORD);
    assert.equal(person.prompts(), 1);
    assert.deepEqual([item().sealed, item().sealed_members], [true, ['/rpc params[0] of signIn']]);
  });

  test('is stopped by a no, and a retry does not ask again', async (t) => {
    const [person, page] = [await attending(t), await playwright(t, scripted(rpc('signIn')))];
    await answering(person, 'n', signIn(page));
    assert.match(await heard(page), refusal('declined'));
    await signIn(page);
    assert.match(await heard(page), refusal('declined'));
    assert.equal(person.prompts(), 1);
    assertNeverAsked(site, '/rpc');
  });
});

describe('a sign-in without the stand-in is stopped:', () => {
  const PAGES = {
    'a salted hash as the password': `post('/in', { password: await sha('s' + password.value) })`,
    'a salted hash under its own name': `post('/in', { pwdHash: await sha('s' + password.value) })`,
    'a plain hash under any name': `post('/in', { k: await sha(password.value) })`,
    'a hash beside the password': `post('/in', { password: password.value, k: await sha(password.value) })`,
    base64: `post('/in', { k: btoa(password.value) })`,
    'base64 around it': `post('/in', { k: btoa(JSON.stringify([password.value])) })`,
    XML: `fetch('/in', { method: 'POST', body: '<call><s>' + password.value + '</s></call>' })`,
    'a header': `fetch('/in', { headers: { 'x-key': password.value } })`,
    'a form that empties its box': `password.value = '';
      Object.assign(event.target, { method: 'post', action: '/in' }).submit()`,
  };
  for (const [what, script] of Object.entries(PAGES)) {
    test(what, async (t) => {
      const page = await playwright(t, scripted(script));
      await signIn(page);
      const message = await heard(page);
      assert.match(message, /stand_in_not_found: .* the request was stopped/);
      assert.ok(message.includes(`\`fillgate vault edit ${name} --direct password\``), message);
      assertNeverAsked(site, '/in');
    });
  }
});

describe('a page that hashes', () => {
  const HASHES = `post('/in', { password: await sha(password.value) })`;

  test('is reported to the console, stderr and the audit log too', async () => {
    await tab.goto(scripted(HASHES));
    await tab.send('Log.enable');
    const complaint = tab.next('Log.entryAdded', ({ entry }) => entry.source === 'other');
    await fill(tab, placeholder);
    await press();
    const told = new RegExp(`stand_in_not_found: .*hashes.* ${name} --direct password`);
    assert.match(await lastRefusal(tab), told);
    assert.match((await complaint).entry.text, told);
    await proxy.says('stderr', told);
    assert.equal(home.audit().at(-1).outcome, 'stand_in_not_found');
  });

  for (const [library, { connect, leave }] of Object.entries(LIBRARIES)) {
    test(`fails the next action of ${library}, once`, async (t) => {
      const browser = await connect(proxy.endpoint);
      t.after(() => leave(browser));
      const page = await browser.newPage();
      await page.goto(scripted(HASHES));
      await page.type('#password', placeholder);
      await page.click('button');
      await proxy.says('stderr', new RegExp(`stand_in_not_found: .* ${name} `));
      await assert.rejects(page.evaluate('1 + 1'), refusal('stand_in_not_found'));
      assert.equal(await page.evaluate('1 + 1'), 2);
      await page.close();
    });
  }

  test('is filled directly after one yes, and its code stays sealed', async (t) => {
    const [person, page] = [await attending(t), await playwright(t, scripted(HASHES))];
    await signIn(page);
    assert.match(await heard(page), /is being asked/);
    await answering(person, 'y', signIn(page));
    assert.equal(JSON.parse((await site.take('/in')).body).password, sha(PASSWORD));
    assert.match(person.stdout, /scripts could read it/);
    assert.equal(person.prompts(), 1);
    assert.deepEqual([item().sealed, item().direct], [true, ['password']]);
  });

  test('stays sealed after a no', async (t) => {
    const person = await attending(t);
    await tab.goto(scripted(HASHES));
    await fill(tab, placeholder);
    await answering(person, 'n', press());
    await until(() =>
      fill(tab, placeholder)
        .then(assertNoLeak)
        .then(
          () => true,
          () => false,
        ),
    );
    await press();
    await until(async () => /person (has )?declined/.test(await lastRefusal(tab)));
    assert.equal(person.prompts(), 1);
    assert.equal(item().direct, undefined);
  });
});

describe('a sign-in that can not be stopped is reported:', () => {
  test('over a WebSocket', async (t) => {
    const sockets = new WebSocketServer({ server: site.server, path: '/socket' });
    t.after(() => sockets.close());
    const url = scripted(`socket.send(new TextEncoder().encode('\\n\\x1d' + password.value))`);
    const page = await playwright(t, url);
    await page.waitForFunction('socket.readyState === 1');
    await signIn(page);
    assert.match(await heard(page), /stand_in_not_found: .*WebSocket/);
  });

  test('to another origin, with the command that adds one of the same site', async (t) => {
    const [app, api] = ['app', 'api'].map((host) => site.originOf(`${host}.shop`));
    home.must(['vault', 'edit', name, '--add-origin', app]);
    const url = scripted(`post('${api}/in', { password: password.value })`);
    const page = await playwright(t, url.replace(site.origin, app));
    await signIn(page);
    assert.ok((await heard(page)).includes(`--add-origin ${api}`));
    assertNoLeak((await site.take('/in')).body);
    home.must(['vault', 'edit', name, '--add-origin', api]);
    await signIn(page);
    assert.equal(JSON.parse((await site.take('/in')).body).password, PASSWORD);
  });

  test('with the username and something else', async (t) => {
    const script = `post('/in', { user: 'octo', k: await sha('s' + password.value) })`;
    const page = await playwright(t, scripted(script));
    await signIn(page);
    assert.match(await heard(page), /stand_in_not_found: .*seemed to sign in/);
  });

  test('in any form, when the site turns it down', async (t) => {
    site.route('/strict', (_, response) => response.writeHead(401).end());
    const page = await playwright(
      t,
      scripted(`post('/strict', [await sha('s' + password.value)])`),
    );
    await signIn(page);
    assert.match(await heard(page), /stand_in_not_found: .*seemed to sign in/);
  });

  test("as the password of XHR's own authentication", async (t) => {
    const script = `const xhr = new XMLHttpRequest();
      xhr.open('GET', '/in', true, 'octo', password.value);
      xhr.send()`;
    const page = await playwright(t, scripted(script));
    await signIn(page);
    assert.match(await heard(page), /stand_in_not_found: .*in a URL/);
  });

  const signed = (path) =>
    scripted(
      `post('${path}?sig=' + await sha('s' + password.value), { password: password.value })`,
    );

  test('signed, as soon as the site turns it down', async (t) => {
    site.route('/strict', (_, response) => response.writeHead(403).end());
    const page = await playwright(t, signed('/strict'));
    await signIn(page);
    assert.match(await heard(page), /stand_in_not_found: .*signs its requests/);
  });

  test('signed, at a second fill if the status does not tell', async (t) => {
    const page = await playwright(t, signed('/in'));
    await signIn(page);
    await site.take('/in');
    await assert.rejects(signIn(page), /stand_in_not_found: .*sealed.*signs its requests/);
    await signIn(page);
    await site.take('/in');
  });

  test('turned down for no known reason, beside a second fill that goes ahead', async () => {
    site.route('/strict', (_, response) => response.writeHead(401).end());
    await fill(tab, placeholder);
    await post(tab, '/strict');
    await assertNoRefusal(tab);
    await fill(tab, placeholder);
    assert.match(await lastRefusal(tab), /sealed.*turned the last sign-in down/);
  });
});

describe('no alarm is raised', () => {
  const signInPlainly = async () => {
    await tab.enter('#password', 'typed by the agent');
    await submit(tab);
    assert.equal((await site.takeForm()).password, 'typed by the agent');
    await assertNoRefusal(tab);
  };

  test('by a stand-in that was left on an earlier page', async () => {
    await fill(tab, placeholder);
    await tab.goto(site.origin);
    await signInPlainly();
  });

  test('by one that was typed over', async () => {
    await fill(tab, placeholder);
    await tab.evaluate('password.select()');
    await signInPlainly();
  });

  test('by one whose form the page has replaced', async () => {
    await fill(tab, placeholder);
    await tab.evaluate(`document.body.innerHTML = ${JSON.stringify(SIGN_IN_FORM)}`);
    await signInPlainly();
  });

  test('by one in another tab', async () => {
    const other = await tab.client.newTab(site.origin);
    await fill(other, placeholder);
    await signInPlainly();
    await assertNoRefusal(other);
    await other.close();
  });

  test('by another form of the page', async () => {
    await tab.goto(site.page(`<form method=post action=/language></form>${SIGN_IN_FORM}`));
    await fill(tab, placeholder);
    await submit(tab);
    await assertNoRefusal(tab);
  });

  test("by a check of another password's strength", async () => {
    await fill(tab, placeholder);
    assert.equal(await post(tab, '/strength', `{ password: 'My-new-one1' }`), 'sent');
    await assertNoRefusal(tab);
  });

  test("by the page's other requests, or by a socket that checks each key", async (t) => {
    const sockets = new WebSocketServer({ server: site.server, path: '/socket' });
    t.after(() => sockets.close());
    await tab.goto(
      scripted(`post('/metrics', { event: 'submit' });
        await new Promise((resolve) => setTimeout(resolve, 300));
        await post('/slow', { user: 'octo' });
        post('/in', { user: 'octo', password: password.value })`),
    );
    await until(() => tab.evaluate('socket.readyState === 1'));
    await tab.evaluate('password.oninput = () => socket.send(password.value)');
    site.route('/slow', (_, response) => setTimeout(() => response.end(), RIPE));
    await fill(tab, placeholder);
    await tab.evaluate(`const eye = document.body.appendChild(document.createElement('button'));
      eye.onclick = () => (password.type = 'text');
      eye.click()`);
    await sleep(RIPE);
    await press();
    assert.equal(JSON.parse((await site.take('/in')).body).password, PASSWORD);
    await sleep(RIPE);
    await assertNoRefusal(tab);
  });
});
