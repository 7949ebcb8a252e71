// What is asked of every client.
import assert from 'node:assert/strict';
import { after, afterEach, before, test } from 'node:test';
import { Home } from '../../support/fillgate.js';
import { testNotices } from '../../support/notices.js';
import {
  PASSWORD,
  PLACEHOLDER,
  assertNoLeak,
  assertStandIn,
  directLogin,
  login,
  refusal,
} from '../../support/secrets.js';
import { Site } from '../../support/site.js';
import { until } from '../../support/wait.js';
import { hidden } from './environment.js';

export const POSTAL_CODE = '94107';
const PLACEHOLDERS = { sealed: PLACEHOLDER, direct: '{{vault:direct.password}}' };
/** Its own, so that each password has one placeholder. */
const DIRECT_PASSWORD = `Hm3PdY6c "a'&b%41 ü€<Jn5RfA7s`;
const PASSWORDS = { sealed: PASSWORD, direct: DIRECT_PASSWORD };

/** `held` has the character codes of the last text in the password box, however brief. */
const FORM = `<form method=post action=/session>
  <input id=user name=user aria-label=user>
  <input id=password name=password aria-label=password type=password
    oninput="if (value) held.value = [...value].map((c) => c.codePointAt(0)).join(' ')">
  <input id=zip name=zip aria-label=zip type=number autocomplete=postal-code>
  <input id=comment name=comment aria-label=comment>
  <div id=editor aria-label=editor role=textbox contenteditable style="border: solid"></div>
  <input id=held name=held type=hidden>
  <button id=submit aria-label=submit>Sign in</button></form>`;

/** A careless site, which shows the password back. */
function welcome({ body }, response) {
  const password = new URLSearchParams(body).get('password') ?? '';
  response.end(`<p>Welcome, ${password.replaceAll('&', '&amp;').replaceAll('<', '&lt;')}</p>`);
}

/**
 * Declares the common tests, and gives the running `{site, proxy, client}` for further ones.
 *
 * - `connect(proxy)` gives a client with `open(url)`, `click(id)`, `value(id)`, `read()` for the
 *   page as an agent sees it, `output()` for all that it has returned or logged, and `stop()`.
 * - `ways` holds each `(client, id, text)` that enters text, and throws what the client reports.
 * - `looks` holds each further `(client, member)` by which an agent inspects a page after a
 *   sign-in. `member` is the password as the client's network log should show it.
 * - `assertRefused` holds, by way, a check of an entry whose error does not give the reason.
 * - `notices` is as for `testNotices`.
 */
export function testClient({
  connect,
  ways,
  notices,
  looks = {},
  assertRefused = {},
  serveArgs = [],
}) {
  const running = {};
  before(async () => {
    const site = (running.site = await Site.start());
    site.route('/', FORM);
    site.route('/session', welcome);
    const address = {
      kind: 'address',
      name: 'home',
      origins: [site.origin],
      line1: '1 Main Street',
      city: 'San Francisco',
      postal_code: POSTAL_CODE,
      country: 'US',
    };
    running.home = new Home([
      login(site.origin),
      directLogin(site.origin, { name: 'direct', password: DIRECT_PASSWORD }),
      address,
    ]);
    running.proxy = await running.home.serve({ args: serveArgs });
    hidden.push(running.home.folder, running.home.profiles);
    running.client = await connect(running.proxy);
  });
  afterEach(() => {
    running.site.requests.length = 0;
    for (const password of Object.values(PASSWORDS))
      assertNoLeak(running.client.output(), password);
  });
  after(async () => {
    try {
      await running.client?.stop();
    } finally {
      await Promise.all([running.proxy?.stop(), running.site.stop()]);
    }
  });

  for (const [way, enter] of Object.entries(ways)) {
    for (const [kind, placeholder] of Object.entries(PLACEHOLDERS)) {
      test(`${way} signs in with a ${kind} fill, and reads back only the placeholder`, async () => {
        const { site, client } = running;
        await client.open(site.origin);
        await enter(client, 'user', '{{vault:shop.username}}');
        await enter(client, 'password', placeholder);
        assert.equal(await client.value('password'), placeholder);
        assertNoLeak(await client.read(), PASSWORDS[kind]);
        const { user, password, held } = await submit(running);
        assert.deepEqual({ user, password }, { user: 'octo', password: PASSWORDS[kind] });
        const inPage = String.fromCodePoint(...held.split(' '));
        (kind === 'sealed' ? assertStandIn : assert.equal)(inPage, password);
        const isWelcome = (page) => page.includes('Welcome') && page;
        const page = await until(() => client.read().then(isWelcome), 'the next page', 120_000);
        assert.ok(page.includes(`Welcome, ${placeholder}`), page);
      });
    }

    test(`${way} shows a refusal, writes nothing, and types on`, async () => {
      const { site, client } = running;
      await client.open(site.originOf('evil'));
      const entry = enter(client, 'password', PLACEHOLDER);
      await (assertRefused[way]?.(entry, client) ??
        assert.rejects(entry, refusal('origin_mismatch')));
      await enter(client, 'comment', '{{a}}');
      assert.deepEqual(await submit(running), onlyComment('{{a}}'));
    });

    test(`${way} fills a number box`, async () => {
      const { site, client } = running;
      await client.open(site.origin);
      await enter(client, 'zip', '{{vault:home.postal_code}}');
      assert.equal((await submit(running)).zip, POSTAL_CODE);
    });
  }

  for (const [name, look] of Object.entries(looks)) {
    for (const [kind, placeholder] of Object.entries(PLACEHOLDERS)) {
      test(`${name} works after a ${kind} sign-in, and shows no password`, async () => {
        const { site, client } = running;
        await client.open(site.origin);
        await Object.values(ways)[0](client, 'password', placeholder);
        await submit(running);
        await look(client, `password=${placeholder}`);
      });
    }
  }

  testNotices(running, { enter: Object.values(ways)[0], ...notices });

  test('nothing that the client sends by itself is blocked', () => {
    const isOwn = ({ outcome }) =>
      ['filled', 'sent', 'origin_mismatch', 'stand_in_not_found'].includes(outcome);
    assert.deepEqual(
      running.home.audit().filter((row) => !isOwn(row)),
      [],
    );
  });
  return running;
}

export function assertPng(base64) {
  assert.equal(Buffer.from(base64, 'base64').toString('latin1', 1, 4), 'PNG');
}

export function assertShows(text, part) {
  assert.ok(text.includes(part), text);
}

/** Gives the first form that the server has received in this test. */
export async function submit({ client, site }) {
  await client.click('submit');
  return site.takeForm();
}

export const onlyComment = (comment) => ({ user: '', password: '', zip: '', comment, held: '' });
