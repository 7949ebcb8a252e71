import assert from 'node:assert/strict';
import { once } from 'node:events';
import WebSocket, { WebSocketServer } from 'ws';
import { Cdp } from './cdp.js';
import { startChromium } from './chromium.js';
import { Home } from './fillgate.js';
import { approveAll } from './person.js';
import { times } from './resources.js';
import { CARD_NUMBER, card, directLogin } from './secrets.js';
import { SIGN_IN_FORM, Site } from './site.js';
import { sleep, until } from './wait.js';

const MAX_STEPS = 30;
/** Guessable, so that only its own release can have armed it. */
const passwordOf = (number) => `Summer${1900 + number}!`;

/**
 * A proxy whose link to a real browser can be stopped at any command of a fill, so that something
 * dies just before the browser gets that command.
 */
export class Rig {
  #used = 0;
  /** Sees each command on its way to the browser, and is waited for. */
  #onCommand = () => {};

  static async start() {
    const rig = new Rig();
    [rig.site, rig.chromium] = await Promise.all([Site.start(), startChromium()]);
    const { origin } = rig.site;
    const logins = times(5 * MAX_STEPS, (n) =>
      directLogin(origin, { name: `item${n}`, password: passwordOf(n) }),
    );
    rig.home = new Home([...logins, card(origin)]);
    rig.home.configure('[cards]\nallow_headless_browser = true');
    rig.url = rig.site.page(`${SIGN_IN_FORM}<input id=card autocomplete=cc-number>`);
    rig.links = new WebSocketServer({ host: '127.0.0.1', port: 0 });
    rig.links.on('connection', (near) => rig.#join(near));
    await once(rig.links, 'listening');
    rig.proxy = await rig.home.serve({ upstream: `ws://127.0.0.1:${rig.links.address().port}` });
    return rig;
  }

  async stop() {
    await this.proxy.stop();
    this.links.close();
    this.site.stop();
    await this.chromium.stop();
  }

  cutLink() {
    this.links.clients.forEach((socket) => socket.terminate());
  }

  connect() {
    return until(() => Cdp.connect(this.proxy.endpoint).catch(() => {}), 'the proxy to serve');
  }

  approver() {
    return approveAll(this.home);
  }

  /**
   * Fills once for each step, with `fault(tab)` at that step, until a fill outlasts them all.
   * `prepare` comes before each fill. Gives `{error, isWritten, isAtWrite}` for each step.
   */
  async atEachStep(fault, { isCard = false, prepare = () => {}, recover = () => {} } = {}) {
    const outcomes = [];
    for (let step = 0; step < MAX_STEPS; step++) {
      const [item, field, selector, secret] = isCard
        ? ['visa', 'number', '#card', CARD_NUMBER]
        : [`item${this.#used}`, 'password', '#password', passwordOf(this.#used++)];
      const placeholder = `{{vault:${item}.${field}}}`;
      const client = await this.connect();
      const tab = await client.newTab(this.url);
      await tab.evaluate(`document.querySelector('${selector}').focus()`);
      if (!isCard) assert.equal(await tab.evaluate(`'${secret}'`), secret, 'not yet armed');
      client.frames.length = 0;
      await prepare();

      const fills = () => this.home.audit().filter((row) => row.outcome === 'filled').length;
      const [before, outcome] = [fills(), { isWritten: false }];
      let [count, struck] = [0, undefined];
      this.#onCommand = (text) => {
        if (outcome.isWritten) return;
        outcome.isWritten = text.includes(secret);
        if (count++ !== step) return;
        outcome.isAtWrite = outcome.isWritten;
        return (struck = Promise.resolve(fault(tab)));
      };
      await tab.send('Input.insertText', { text: placeholder }).catch((e) => (outcome.error = e));
      await struck;
      await recover();
      const witness = await this.connect();
      // Its answer comes behind all that the fill sent.
      await witness.send('Browser.getVersion');
      this.#onCommand = () => {};

      const at = `step ${step}: ${outcome.error}`;
      assert.match(String(outcome.error), /^undefined$|fillgate: |socket closed|Session with/, at);
      assert.ok(outcome.error || outcome.isWritten, at);
      assert.equal(fills() - before, Number(outcome.isWritten), at);
      assert.ok(!client.frames.join().includes(secret), at);
      await this.#assertMasked(witness, tab.targetId, selector, outcome.isWritten && placeholder);
      await Promise.all([client.close(), witness.close()]);
      if (!struck) {
        assert.ifError(outcome.error);
        assert.ok(outcomes.length >= 8 && outcomes.at(-1).isAtWrite);
        return outcomes;
      }
      outcomes.push(outcome);
    }
    assert.fail(`a fill takes over ${MAX_STEPS} steps`);
  }

  async #assertMasked(client, targetId, selector, placeholder) {
    const tab = await client.attach(targetId).catch(() => {});
    if (!tab) return;
    assert.ok(['', placeholder].includes(await tab.valueOf(selector)));
    await tab.close();
  }

  /** Does something to the browser behind fillgate's back. */
  async directly(work) {
    const direct = await Cdp.connect(this.chromium.endpoint);
    await work(direct);
    await direct.close();
  }

  crashTab({ targetId }) {
    return this.directly(async (direct) => {
      const tab = await direct.attach(targetId);
      const crashed = tab.next('Inspector.targetCrashed');
      tab.send('Page.crash').catch(() => {});
      await crashed;
    });
  }

  closeTab({ targetId }) {
    return this.directly(async (direct) => {
      await direct.send('Target.closeTarget', { targetId });
      const info = () => direct.send('Target.getTargetInfo', { targetId });
      await until(() => info().then(() => false, Boolean));
    });
  }

  #join(near) {
    const far = new WebSocket(this.chromium.endpoint, { perMessageDeflate: false });
    let turn = new Promise((resolve) => far.on('open', resolve));
    near.on('message', (data) => {
      turn = turn.then(async () => {
        await this.#onCommand(String(data));
        if (near.readyState === WebSocket.OPEN) far.send(String(data));
      });
    });
    far.on('message', (data) => near.send(String(data)));
    near.on('error', () => {}).on('close', () => far.terminate());
    far.on('error', () => {}).on('close', () => near.terminate());
  }
}

/** Lets fillgate notice a socket that has closed. */
export const moment = () => sleep(50);
