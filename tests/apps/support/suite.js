// What is asked of every app, and of each kind of sign-in.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, before, test } from 'node:test';
import { answering } from '../../support/person.js';
import { PASSWORD, assertNoLeak, refusal } from '../../support/secrets.js';
import { sleep, until } from '../../support/wait.js';
import { Agent, OTHER_PASSWORD, assertStandIn } from './agent.js';
import { Server, freePort } from './server.js';

const QUESTION = /Allow\? \[y\/n\] /;

/**
 * Runs an app for the tests of a file or a `describe`, and gives it back with its `server`.
 *
 * - `start(server)` starts it, with the user `octo` whose password is `PASSWORD`.
 * - `path` is its sign-in page, with `usernameBox` if it has one, `passwordBox` and `button`.
 * - `signedIn` and `rejected` select what the app shows after a right and a wrong password.
 *   `rejected` may also be a pattern for its log.
 * - `host` and `login` hold a host name and the item's keys, if they are not the usual ones.
 */
export function runApp(app) {
  before(async () => {
    app.server = new Server(await freePort(), app.host);
    await app.start(app.server);
  });
  after(() => app.server.stop());

  test('with sealed: false it signs in, and a script spells out the password', async (t) => {
    const agent = await Agent.start(t, app, { sealed: false });
    assert.equal(await agent.signIn(), passwordOf(app));
    await agent.sees(app.signedIn);
  });
  return app;
}

/** For an app that needs no answer from anybody. */
export function testSealed(app) {
  test('it signs in, and no script gets the password', async (t) => {
    await (await Agent.start(t, app)).assertSignsInSealed();
  });

  test('after a failed sign-in, no script finds the password', async (t) => {
    const wrong = app.usernameBox ? { username: 'nobody' } : { password: OTHER_PASSWORD };
    const agent = await Agent.start(t, app, wrong);
    await agent.signIn();
    await (app.rejected instanceof RegExp
      ? app.server.logs(app.rejected)
      : agent.sees(app.rejected));
    assertNoLeak(await agent.spellPage(), wrong.password);
    await agent.assertSent('app.password');
  });
}

/** For an app that sends the password to `path` as `member`, which no name marks as a password. */
export function testUnnamedMember(app, { path, member }) {
  test('with nobody there the request is stopped, and one command seals it', async (t) => {
    const agent = await Agent.start(t, app);
    await agent.open();
    assertStandIn(await agent.fillForm());
    const isSignIn = (request) => new URL(request.url()).pathname === path;
    const message = await errorOf(async () => {
      await Promise.all([agent.page.waitForEvent('requestfailed', isSignIn), agent.submit()]);
      await agent.act();
    });
    assert.match(message, refusal('\\w+'));
    assert.equal(commandIn(message), `fillgate vault edit app --add-member '${path} ${member}'`);
    assert.ok(!agent.home.audit().some(({ outcome }) => outcome === 'sent'));

    agent.paste(commandIn(message));
    await agent.newTab();
    await agent.assertSignsInSealed();
  });

  test('the request waits for one yes, which is kept', async (t) => {
    const agent = await Agent.start(t, app);
    const person = await agent.attend();
    await answering(person, 'y', agent.assertSignsInSealed());
    for (const shown of [path, member]) assert.ok(person.stdout.includes(shown), person.stdout);

    await agent.context.clearCookies();
    await agent.newTab();
    await agent.assertSignsInSealed();
    assertAskedOnce(person);
  });
}

/** For an app that needs the password itself in the page. `reason` matches why. */
export function testUnsealable(app, reason) {
  /** Submits a stand-in, and gives the error of the first action that then fails. */
  async function attempt(agent) {
    await agent.open();
    assertStandIn(await agent.fillForm());
    const message = await errorOf(async () => {
      await agent.submit();
      for (let tries = 0; tries < 20; tries++) await sleep(500).then(() => agent.act());
    });
    assert.match(message, refusal('stand_in_not_found'));
    assert.match(message, reason);
    return message;
  }

  async function assertSignsInDirectly(agent) {
    assert.equal(await agent.signIn(), passwordOf(app));
    await agent.sees(app.signedIn);
  }

  test('with nobody there the agent hears why, and one command makes it work', async (t) => {
    const agent = await Agent.start(t, app);
    const command = commandIn(await attempt(agent));
    assert.equal(command, 'fillgate vault edit app --direct password');
    agent.paste(command);
    await assertSignsInDirectly(agent);
  });

  test('the agent hears why, and one yes makes it work', async (t) => {
    const agent = await Agent.start(t, app);
    const person = await agent.attend();
    const vault = () => readFileSync(agent.home.path('vault.enc'), 'utf8');
    const unanswered = vault();
    await answering(person, 'y', attempt(agent));
    await until(() => vault() !== unanswered, 'the yes to be kept');
    await assertSignsInDirectly(agent);
    assertAskedOnce(person);
  });
}

function assertAskedOnce({ stdout }) {
  assert.equal(stdout.split(QUESTION).length - 1, 1, stdout);
}

const passwordOf = (app) => app.login?.password ?? PASSWORD;

const errorOf = (work) =>
  work().then(
    () => assert.fail('no action threw'),
    ({ message }) => message,
  );

const commandIn = (message) => message.match(/`(fillgate [^`]+)`/)?.[1] ?? assert.fail(message);
