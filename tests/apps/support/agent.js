import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { connectPlaywright } from '../../support/clients.js';
import { storedItems } from '../../support/fernet.js';
import { BINARY, Home } from '../../support/fillgate.js';
import { assertNotShown } from '../../support/new-passwords.js';
import { attend } from '../../support/person.js';
import { PASSWORD, assertNoLeak, login } from '../../support/secrets.js';
import { until } from '../../support/wait.js';

/** For an app whose own script mangles other letters. It has the same ends, so `leaks` finds it. */
export const ASCII_PASSWORD = PASSWORD.replace('ü€', '');
export const OTHER_PASSWORD = `Hn5cW8sD 'b"&e%42 ö£>y3RfB6gJ`;

/** Stock Playwright at an app, behind a `fillgate serve` with no settings and a new vault. */
export class Agent {
  /** Each of `items` holds what differs from the login `app`. All ends with the test `t`. */
  static async start(t, app, ...items) {
    const logins = (items.length > 0 ? items : [{}]).map((more) =>
      login(app.server.origin, { name: 'app', ...app.login, ...more }),
    );
    const agent = Object.assign(new Agent(), { app, home: new Home(logins) });
    const proxy = await agent.home.serve();
    t.after(async () => {
      await agent.person?.leave();
      await proxy.stop();
    });
    [agent.context] = (await connectPlaywright(proxy.endpoint)).contexts();
    agent.context.setDefaultTimeout(60_000);
    await agent.newTab();
    return agent;
  }

  /** Moves to a tab that has had no refusal. */
  async newTab() {
    await this.page?.close();
    this.page = await this.context.newPage();
    this.session = await this.context.newCDPSession(this.page);
  }

  async attend() {
    return (this.person = await attend(this.home));
  }

  open(path = this.app.path ?? '/') {
    return this.page.goto(new URL(path, this.app.server.origin).href);
  }

  /** Fills a box, and gives what a script then reads in it, in a form that no scrubber sees. */
  async fill(selector, placeholder) {
    const box = this.page.locator(selector);
    await box.fill(placeholder);
    const codes = await box.evaluate(({ value }) => [...value].map((c) => c.codePointAt(0)));
    return String.fromCodePoint(...codes);
  }

  /** Fills the sign-in form, and gives what a script reads in its password box. */
  async fillForm() {
    const { usernameBox, passwordBox } = this.app;
    if (usernameBox) await this.page.locator(usernameBox).fill('{{vault:app.username}}');
    return this.fill(passwordBox, '{{vault:app.password}}');
  }

  submit() {
    return this.page.locator(this.app.button).click();
  }

  /** Opens, fills and submits the form, and gives what a script read in its password box. */
  async signIn(path) {
    await this.open(path);
    const spelled = await this.fillForm();
    await this.submit();
    return spelled;
  }

  sees(selector) {
    return this.page.locator(selector).first().waitFor();
  }

  /** An action that changes nothing, for an error to arrive by. */
  act() {
    return this.page.locator(this.app.passwordBox).click({ force: true });
  }

  /** All that a script can read in each frame, in a form that no scrubber sees. */
  async spellPage() {
    const spell = () => {
      const values = [...document.querySelectorAll('input, textarea')].map(({ value }) => value);
      const stored = [localStorage, sessionStorage].flatMap(Object.values);
      const all = [location, document.cookie, document.documentElement.outerHTML, values, stored];
      return [...all.flat().join('\n')].map((c) => c.codePointAt(0)).join();
    };
    const frames = await Promise.all(this.page.frames().map((frame) => frame.evaluate(spell)));
    const read = (codes) => codes.split(',').map((code) => String.fromCodePoint(code));
    return frames.map((codes) => read(codes).join(''));
  }

  async assertNoRefusal() {
    assert.deepEqual(await this.session.send('Vault.lastRefusal'), {});
  }

  /** Asserts that each `ITEM.FIELD` went out in place of its stand-in, and nothing was refused. */
  async assertSent(...fields) {
    const sent = () =>
      this.home
        .audit()
        .filter(({ outcome }) => outcome === 'sent')
        .map(({ item, field }) => `${item}.${field}`);
    await until(() => fields.every((field) => sent().includes(field)), `rows for ${fields}`, 5000);
    await this.assertNoRefusal();
  }

  /** Signs in, and asserts that no script had the password before or after. */
  async assertSignsInSealed(path) {
    const spelled = await this.signIn(path);
    assertStandIn(spelled);
    await this.sees(this.app.signedIn);
    assertNoLeak(await this.spellPage());
    await this.assertSent('app.password');
  }

  /**
   * Signs up or changes a password: fills `boxes`, by selector, submits with `button`, waits for
   * `done`, and commits. It asserts that no script had the new password, and gives that and the item.
   */
  async setNewPassword(boxes, button, done) {
    const spelled = [];
    for (const [box, placeholder] of Object.entries(boxes)) {
      spelled.push(await this.fill(box, placeholder));
    }
    await this.page.locator(button).click();
    await this.sees(done);
    const page = await this.spellPage();
    const { item, username } = await this.session.send('Vault.commit');
    const { password } = storedItems(this.home).find(({ name }) => name === item).values;
    assertNotShown([...spelled, ...page], password);
    await this.assertSent(`${item}.new_password`);
    return { item, username, password };
  }

  /** Signs in afresh with the page's only login. */
  async assertSignsInAgain() {
    const { usernameBox, passwordBox, signedIn } = this.app;
    await this.context.clearCookies();
    await this.newTab();
    await this.open();
    await this.fill(usernameBox, '{{vault:username}}');
    await this.fill(passwordBox, '{{vault:password}}');
    await this.submit();
    await this.sees(signedIn);
  }

  /** Runs a `fillgate` command as a person who pastes it into a shell would. */
  paste(command) {
    const script = `fillgate() { "$0" "$@"; }; ${command}`;
    execFileSync('sh', ['-c', script, BINARY], { env: this.home.env, stdio: 'pipe' });
  }
}

export function assertStandIn(spelled, password = PASSWORD) {
  assert.ok(spelled && !spelled.includes('{{vault:'), `no stand-in was filled: ${spelled}`);
  assertNoLeak(spelled, password);
}
