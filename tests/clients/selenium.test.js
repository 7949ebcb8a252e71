import assert from 'node:assert/strict';
import { test } from 'node:test';
import { answering, attend } from '../support/person.js';
import { PASSWORD, PLACEHOLDER, refusal } from '../support/secrets.js';
import { connectDriver, driverLooks, driverWays } from './support/driven.js';
import { onlyComment, submit, testClient } from './support/suite.js';

const [TAB, ENTER] = ['\uE004', '\uE007'];
const ways = driverWays('send_keys', 'action_chain');

const running = testClient({
  serveArgs: ['--no-token'],
  connect: (proxy) => connectDriver('with_selenium.py', `127.0.0.1:${proxy.port}`),
  looks: driverLooks,
  notices: {
    loud: {
      page_source: (client) => client.read(),
      WebDriverWait: (client) => client.call('wait_for', 'help'),
      click: (client) => client.click('help'),
      execute_script: (client) => client.call('script', 'return 1'),
      'a second fill': (client) => ways.send_keys(client, 'password', PLACEHOLDER),
      current_url: (client) => client.call('url'),
    },
    quiet: driverLooks,
  },
  ways,
});

for (const [way, enter] of Object.entries(ways)) {
  test(`${way} signs in with one run of keys`, async () => {
    const { site, client } = running;
    await client.open(site.origin);
    await enter(client, 'user', `{{vault:shop.username}}${TAB}${PLACEHOLDER}${ENTER}`);
    const { user, password } = await site.takeForm();
    assert.deepEqual({ user, password }, { user: 'octo', password: PASSWORD });
  });

  test(`${way} does not submit with the Enter that trails a refusal`, async () => {
    const { site, client } = running;
    await client.open(site.originOf('evil'));
    await assert.rejects(
      enter(client, 'password', PLACEHOLDER + ENTER),
      refusal('origin_mismatch'),
    );
    await enter(client, 'comment', 'still here');
    assert.deepEqual(await submit(running), onlyComment('still here'));
  });
}

test('a trailing Enter waits for the person, and submits only after a yes', async (t) => {
  const { site, home, client } = running;
  home.must(['vault', 'edit', 'shop', '--ask', 'always']);
  const person = await attend(home);
  t.after(() => person.leave());
  const signIn = async (answer) => {
    await client.open(site.origin);
    await answering(person, answer, ways.send_keys(client, 'password', PLACEHOLDER + ENTER));
  };
  await assert.rejects(signIn('n'), refusal('declined'));
  await signIn('y');
  assert.equal((await site.takeForm()).password, PASSWORD);
});
