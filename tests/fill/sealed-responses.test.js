// A sealed value does not come back into the page, and so needs no mask.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { connectPlaywright } from '../support/clients.js';
import { fill, post, send, spell, submit, withSealedProxy } from '../support/sealed.js';
import { PASSWORD, login } from '../support/secrets.js';
import { SIGN_IN_FORM } from '../support/site.js';

const WEAK = 'Summer2026!';
const VALUES = { strong: PASSWORD, weak: WEAK };

let site, proxy, tab;
withSealedProxy(
  ({ origin, port }) => [
    ...Object.entries(VALUES).map(([name, password]) => login(origin, { name, password })),
    login(origin, { name: 'direct', password: 'Winter2026!', sealed: false }),
    login(`http://jupyter.localhost:${port}`, { name: 'lab', password: 'jupyter' }),
  ],
  (all) => ({ site, proxy, tab } = all),
);

const escaped = (text) => text.replace(/[&<>"']/g, (c) => `&#${c.charCodeAt(0)};`);
const sent = ({ body }) => new URLSearchParams(body);
const formWith = (value) =>
  SIGN_IN_FORM.replace('type=password', () => `type=password value="${escaped(value)}"`);
const answerOf = (members) => `await (await fetch('/echo', {
  method: 'POST', body: new URLSearchParams(${members}) })).text()`;

test('a form that returns filled in gives a direct fill to any script', async () => {
  site.route('/session', (request, response) =>
    response.end(formWith(sent(request).get('password'))),
  );
  await fill(tab, '{{vault:direct.password}}');
  await submit(tab);
  assert.equal(await spell(tab), 'Winter2026!');
});

for (const [name, password] of Object.entries(VALUES)) {
  describe(`a ${name} password`, () => {
    const placeholder = `{{vault:${name}.password}}`;

    test('comes back in its form as the stand-in, which serves the next try', async () => {
      site.route('/session', (request, response) => {
        const headers = { 'content-encoding': 'gzip', 'set-cookie': ['a=1', `try=${name}`] };
        response.writeHead(401, headers).end(gzipSync(formWith(sent(request).get('password'))));
      });
      const standIn = await fill(tab, placeholder);
      for (let tries = 0; tries < 2; tries++) {
        await submit(tab);
        assert.equal((await site.takeForm()).password, password);
        assert.equal(await spell(tab), standIn);
      }
      assert.match(await tab.evaluate('document.cookie'), new RegExp(`try=${name}`));
    });

    test('stays out of the page that a redirect leads to, its address and the cache', async () => {
      site.route('/session', (request, response) => {
        const query = new URLSearchParams({ password: sent(request).get('password') });
        response.writeHead(303, { location: `/again?${query}` }).end();
      });
      await tab.send('Network.enable');
      let flash = password;
      site.route('/again', (_, response) => {
        response.writeHead(200, { 'cache-control': 'max-age=600' }).end(formWith(flash));
        flash = '';
      });
      const standIn = await fill(tab, placeholder);
      await submit(tab);
      assert.equal(await spell(tab), standIn);
      assert.equal(await spell(tab, `new URL(location).searchParams.get('password')`), standIn);
      const cached = await spell(tab, `await (await fetch('', { cache: 'force-cache' })).text()`);
      assert.equal(cached, formWith(''));
      const inAddress = String(new URLSearchParams({ password }));
      assert.ok(!tab.client.frames.some((frame) => frame.includes(inAddress)));
    });

    test('stays out of that page when a script keeps the redirect back, and asks by itself', async () => {
      site.route('/flash', (_, response) => response.end(formWith(password)));
      const standIn = await fill(tab, placeholder);
      const init = `{ redirect: 'manual', body: new URLSearchParams({ password: password.value }) }`;
      await send(tab, '/303?to=/flash', init);
      assert.equal((await site.takeForm('/303')).password, password);
      await fill(tab, placeholder);
      assert.equal(await spell(tab, `await (await fetch('/flash')).text()`), formWith(standIn));
    });

    test("comes back in JSON as the stand-in, as its member's value", async () => {
      const echo = (value) => ({ old: { password: value }, errors: [{ path: 'password', value }] });
      site.route('/echo', (request, response) =>
        response.end(JSON.stringify(echo(sent(request).get('password')))),
      );
      const standIn = await fill(tab, placeholder);
      const answer = await spell(tab, answerOf('{ password: password.value }'));
      assert.deepEqual(JSON.parse(answer), echo(standIn));
    });
  });
}

test('a strong password is taken out wherever the answer has it', async () => {
  const echo = (value) => `<p>No ${escaped(value)}</p><a href="?x=${encodeURIComponent(value)}">`;
  site.route('/echo', (request, response) => response.end(echo(sent(request).get('password'))));
  const standIn = await fill(tab, '{{vault:strong.password}}');
  const answer = await spell(tab, answerOf('{ password: password.value }'));
  assert.equal(answer, `<p>No ${standIn}</p><a href="?x=${standIn}">`);
});

test('a compressed trace, which could hold a raw header, is refused after a sealed sign-in', async () => {
  await fill(tab, '{{vault:strong.password}}');
  await post(tab, '/in');
  const start = tab.client.send('Tracing.start', { streamCompression: 'gzip' });
  await assert.rejects(start, /unscrubbable/);
});

test('guesses that the site repeats all come back alike', async () => {
  site.route('/echo', (request, response) => {
    const boxes = [...sent(request)].map(([n, v]) => `<input name=${n} value="${escaped(v)}">`);
    response.end(boxes.join(''));
  });
  const standIn = await fill(tab, '{{vault:weak.password}}');
  const guesses = [WEAK, 'Autumn2026!'];
  const members = ['user', 'password'].flatMap((name) => guesses.map((guess) => [name, guess]));
  const list = `[['password', password.value], ...${JSON.stringify(members)}]`;
  const values = [...(await spell(tab, answerOf(list))).matchAll(/value="(.*?)"/g)];
  assert.deepEqual(
    values.map(([, value]) => value),
    [standIn, ...guesses, standIn, standIn],
  );
});

test('a word list shows which word was filled directly, and not which was sealed', async () => {
  const words = ['Spring2026!', WEAK, 'Winter2026!'];
  for (const name of ['direct', 'weak']) {
    await fill(tab, `{{vault:${name}.password}}`);
    await post(tab, '/in');
  }
  await site.take('/in');
  assert.equal((await site.takeForm('/in')).password, WEAK);
  assert.deepEqual(await tab.evaluate(JSON.stringify(words)), [
    ...words.slice(0, 2),
    '{{vault:direct.password}}',
  ]);
});

test('a password that is also the name of the host leaves that alone', async () => {
  site.route('/session', '<title>jupyter</title><p>jupyter</p>');
  const browser = await connectPlaywright(proxy.endpoint);
  const page = await browser.newPage();
  await page.goto(site.originOf('jupyter'));
  await page.fill('#password', '{{vault:lab.password}}');
  await page.click('button');
  assert.equal((await site.takeForm()).password, 'jupyter');
  assert.equal(await page.textContent('p'), 'jupyter');
  assert.equal(page.url(), `${site.originOf('jupyter')}/session`);
  await browser.close();
});
