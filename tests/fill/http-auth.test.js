// Placeholders in httpCredentials and authenticate().
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { after, afterEach, before, beforeEach, test } from 'node:test';
import { connectPlaywright, connectPuppeteer } from '../support/clients.js';
import { Home } from '../support/fillgate.js';
import { answering, attend } from '../support/person.js';
import { assertNoLeak, login, refusal } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { tap } from '../support/tap.js';

/** Nothing masks a weak password from the start, so only the header's own mask can hide it. */
const WEAK = 'password1234';
const credentials = (item = 'shop') => ({
  username: `{{vault:${item}.username}}`,
  password: `{{vault:${item}.password}}`,
});
const md5 = (...parts) => createHash('md5').update(parts.join(':')).digest('hex');
const BASIC = `Basic ${btoa(`octo:${WEAK}`)}`;
const digestOf = (path) => md5(md5('octo', 'shop', WEAK), 'once', md5('GET', path));
const SCHEMES = {
  basic: ['Basic realm="shop"', (header) => header === BASIC],
  digest: ['Digest realm="shop", nonce="once"', (header) => header.includes(digestOf('/digest'))],
};

let site, home, proxy, relay, browser;
before(async () => {
  site = await Site.start();
  home = new Home([
    login(site.origin, { password: WEAK }),
    login(site.origin, { name: 'asking', password: WEAK, ask: 'always' }),
  ]);
  proxy = await home.serve();
  relay = await tap(proxy.endpoint);
  browser = await connectPlaywright(relay.endpoint);
  for (const [name, [challenge, isRight]] of Object.entries(SCHEMES)) {
    site.route(`/${name}`, ({ headers }, response) => {
      if (isRight(headers.authorization ?? '')) response.end('Welcome');
      else response.writeHead(401, { 'www-authenticate': challenge }).end('Who?');
    });
  }
  site.route('/away', (_, response) =>
    response.writeHead(302, { location: `${site.originOf('evil')}/basic` }).end(),
  );
});
beforeEach(() => void (site.requests.length = 0));
afterEach(() => {
  assertNoLeak(relay.frames, WEAK);
  assert.ok(!relay.frames.join().includes(digestOf('/digest')));
});
after(() => Promise.all([site, relay, proxy].map((part) => part.stop())));

const sentCredentials = () =>
  site.requests.flatMap(
    ({ headers }) => headers.authorization ?? headers['proxy-authorization'] ?? [],
  );

for (const name of Object.keys(SCHEMES)) {
  test(`httpCredentials signs in with ${name}, and the header is hidden`, async () => {
    const page = await browser.newPage({ httpCredentials: credentials() });
    await page.goto(`${site.origin}/${name}`);
    assert.equal(await page.innerText('body'), 'Welcome');
    const { authorization } = await (await page.reload()).request().allHeaders();
    assert.match(authorization, new RegExp(`^${name} \\[hidden]$`, 'i'));
    await page.evaluate(
      `new Promise((done) => (new WebSocket('ws://' + location.host + '/socket').onclose = done))`,
    );
    await page.close();
  });

  test(`authenticate() signs in with ${name}`, async (t) => {
    const other = await connectPuppeteer(relay.endpoint);
    t.after(() => other.disconnect());
    const context = await other.createBrowserContext();
    const page = await context.newPage();
    await page.authenticate({ ...credentials(), username: 'octo' });
    assert.equal(await (await page.goto(`${site.origin}/${name}`)).text(), 'Welcome');
    await context.close();
  });
}

test('another origin gets nothing, also after a redirect, and the agent hears why', async () => {
  for (const url of [`${site.originOf('evil')}/basic`, `${site.origin}/away`]) {
    const page = await browser.newPage({ httpCredentials: credentials() });
    const visit = page.goto(url).then(() => page.innerText('body'));
    await assert.rejects(visit, refusal('origin_mismatch'));
    assert.deepEqual(sentCredentials(), []);
    await page.close();
  }
});

test("a proxy's challenge gets nothing, even from the item's own address", async () => {
  const url = site.page((_, response) =>
    response.writeHead(407, { 'proxy-authenticate': 'Basic' }).end('No'),
  );
  const server = `shop.localhost:${site.port}`;
  const page = await browser.newPage({
    proxy: { server, bypass: '<-loopback>', ...credentials() },
  });
  await assert.rejects(
    page
      .goto(url)
      .catch(() => {})
      .then(() => page.content()),
    /origin_mismatch: a proxy/,
  );
  assert.deepEqual(sentCredentials(), []);
  await page.close();
});

test('a page that repeats the header shows no password, and confirms no guess', async () => {
  const url = site.page(({ headers: { authorization } }, response) =>
    response
      .writeHead(authorization ? 200 : 401, { 'www-authenticate': 'Basic' })
      .end(authorization),
  );
  const page = await browser.newPage({ httpCredentials: credentials() });
  assert.equal(await (await page.goto(url)).text(), 'Basic [hidden]');
  assert.equal(await page.innerText('body'), 'Basic [hidden]');
  assert.equal(await page.evaluate(`'Basic ' + btoa('octo:a wrong guess')`), 'Basic [hidden]');
  assert.deepEqual(sentCredentials().slice(0, 1), [BASIC]);
  await page.close();
});

test('an ask rule holds, and the fill is audited', async (t) => {
  const open = async () => {
    const page = await browser.newPage({ httpCredentials: credentials('asking') });
    await page.goto(`${site.origin}/basic`);
    return page.innerText('body');
  };
  await assert.rejects(open(), refusal('prompt_unavailable'));
  const person = await attend(home);
  t.after(() => person.leave());
  assert.equal(await answering(person, 'y', open()), 'Welcome');
  const { item, field, origin, outcome } = home.audit().at(-1);
  assert.deepEqual([item, field, origin, outcome], ['asking', 'password', site.origin, 'filled']);
});
