// What is asked of every client when a sealed sign-in is stopped: its agent hears why, once.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { PASSWORD, PLACEHOLDER, refusal } from './secrets.js';
import { until } from './wait.js';

const NOTICE = refusal('stand_in_not_found');

const FORM = `<form method=post action=/session>
  <input id=password name=password aria-label=password type=password>
  <input id=comment name=comment aria-label=comment>
  <button id=submit aria-label=submit>Sign in</button></form>
  <button id=help aria-label=help onclick="textContent = 'Helped'">Help</button>`;

/** It posts a hash of the password, once `wait` is over. */
const hashing = (wait) => `${FORM}<script>document.forms[0].onsubmit = async (event) => {
  event.preventDefault();
  const digest = await crypto.subtle.digest('SHA-256', new TextEncoder().encode(password.value));
  const body = new URLSearchParams({ password: new Uint8Array(digest).toHex() });
  await ${wait};
  fetch('/hashed', { method: 'POST', body }).catch(() => {});
}</script>`;

/**
 * Declares the tests. `running` has the `site`, `proxy` and `client` by the time that they run.
 *
 * - `enter(client, id, text)` types. The client has `open(url)` and `click(id)`.
 * - `loud` holds each `(client, running)` that must fail with the notice, and then work.
 * - `quiet` holds each that can show no error, and so must work and leave the notice to the next.
 */
export function testNotices(running, { enter, loud, quiet = {} }) {
  const navigate = (client) => client.open(running.site.page(FORM));

  /** The page sends only after the click has returned, so the next action is the first to hear. */
  async function stopSignIn() {
    const { site, proxy, client } = running;
    let release;
    site.route('/wait', (_, response) => (release = () => response.end()));
    await client.open(
      site.page(
        hashing(`new Promise((done) => {
      const events = new EventSource('/wait');
      events.onerror = () => done(events.close());
    })`),
      ),
    );
    await enter(client, 'password', PLACEHOLDER);
    await client.click('submit');
    const since = proxy.stderr.length;
    (await until(() => release))();
    await proxy.says('stderr', NOTICE, since);
  }

  function check(name, work) {
    test(`a stopped sign-in ${name}`, async () => {
      await work(running.client);
      assert.ok(!running.site.requests.some(({ path }) => path === '/hashed'));
    });
  }

  for (const [name, act] of Object.entries({ navigation: navigate, ...loud })) {
    check(`is heard once, at ${name}`, async (client) => {
      await stopSignIn();
      await assert.rejects(act(client, running), hasNotice);
      await act(client, running);
    });
  }

  for (const [name, act] of Object.entries(quiet)) {
    check(`is still heard after ${name}`, async (client) => {
      await stopSignIn();
      await act(client, running);
      await assert.rejects(navigate(client), hasNotice);
    });
  }

  check('is heard if it is stopped during its click, and the next one works', async (client) => {
    const { site, proxy } = running;
    await client.open(site.page(hashing('0')));
    await enter(client, 'password', PLACEHOLDER);
    const since = proxy.stderr.length;
    const clickAndGoOn = async () => {
      await client.click('submit');
      await proxy.says('stderr', NOTICE, since);
      await navigate(client);
    };
    await assert.rejects(clickAndGoOn(), hasNotice);
    await navigate(client);
    await enter(client, 'password', PLACEHOLDER);
    await client.click('submit');
    assert.equal((await site.takeForm()).password, PASSWORD);
  });
}

/** The whole of it, with the command that a person needs. */
function hasNotice(error) {
  assert.match(error.message, /fillgate: stand_in_not_found: .*hashes.*--direct password/);
  return true;
}
