// No slip in the console answers a question, loses a value, adds an origin or hides a domain.
import assert from 'node:assert/strict';
import { after, afterEach, before, describe, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { connectPlaywright } from '../support/clients.js';
import { openConsole, typeKeys } from '../support/console.js';
import { storedItems } from '../support/fernet.js';
import { Home } from '../support/fillgate.js';
import { card, login, refusal } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { until } from '../support/wait.js';

const FORM = `<input id=number autocomplete=cc-number><input id=code autocomplete=one-time-code>`;
const LONG_HOST = 'accounts.mybank.example.sign-in.secure.customers.evil';
const QUESTIONS = [
  { kind: 'approve', item: 'visa', is_card: true, may_last: false },
  { kind: 'approve', item: 'shop', is_card: false, may_last: true },
  { kind: 'bind', item: 'bw:debit' },
  { kind: 'member', item: 'shop', path: '/rpc'.repeat(30), member: 'params[0] of auth.login' },
  { kind: 'direct', item: 'shop', field: 'password', reason: 'the page hashes it' },
  { kind: 'code', item: 'shop' },
  { kind: 'unlock', source: 'bw', was_wrong: false },
  { kind: 'save_login' },
];

let site, chromium, home, proxy, page;
before(async () => {
  site = await Site.start();
  home = new Home([
    login(site.origin, { totp: 'JBSWY3DPEHPK3PXP' }),
    login(site.origin, { name: 'keyless' }),
    login(site.originOf(`www.${LONG_HOST}`), { name: 'long' }),
    card(site.origin),
  ]);
  home.configure('record_sessions = true\n[cards]\nallow_headless_browser = true');
  [chromium, proxy] = await Promise.all([startChromium(), home.serve()]);
  page = await openConsole(await connectPlaywright(chromium.endpoint), home);
});
afterEach(() => assert.deepEqual(page.faults, []));
after(() => Promise.all([site.stop(), chromium.stop(), proxy.stop()]));

const click = (name, role = 'button') => page.getByRole(role, { name }).first().click();
const shows = (text) => page.getByText(text).first().waitFor();
const settled = () => until(async () => (await page.locator('.settling').count()) === 0);
const typedInQuestions = () =>
  page.$$eval('.prompt input', (boxes) =>
    boxes.map((box) => (box.type === 'checkbox' ? box.checked || '' : box.value)).join(''),
  );

/** Shows questions as the proxy would send them, since some take a whole sign-in to raise. */
const showQuestions = (questions, more = {}) =>
  page.evaluate(
    async ([questions, more]) => {
      const { showPrompts } = await import('/prompts.js');
      const expires = new Date(Date.now() + 600_000).toISOString();
      const usual = { page: null, frames: [], client: 'client 1', expires, ...more };
      const prompts = Object.entries(questions).map(([id, question]) => {
        return { id: Number(id), question, ...usual };
      });
      showPrompts(prompts, Date.now());
    },
    [questions, more],
  );

describe('stray typing', () => {
  const answers = [];
  const record = (route) => {
    answers.push(route.request().postDataJSON());
    return route.fulfill({ json: {} });
  };

  test('in any kind of question that goes reaches no other, of any kind', async (t) => {
    await page.route('**/api/answer', record);
    t.after(() => page.unroute('**/api/answer', record));
    const others = Object.fromEntries(QUESTIONS.map((question, index) => [index + 1, question]));
    for (const question of QUESTIONS) {
      await showQuestions({});
      await showQuestions({ 0: question, ...others });
      await page.keyboard.press('F2');
      const place = () => page.$eval('.prompt:last-child', (last) => last.offsetTop);
      const placeBefore = await place();
      await showQuestions(others);
      await settled();
      assert.ok(Math.abs((await place()) - placeBefore) <= 1, 'no question moves');
      await typeKeys(page, 'py\t \tp\t\n');
      await page.keyboard.insertText('pasted');
      await page.keyboard.press('Control+Enter');
      assert.match(await page.locator('.gone:focus').textContent(), /was withdrawn/);
      assert.deepEqual([answers, await typedInQuestions()], [[], ''], question.kind);
      await page.keyboard.press('Escape');
    }
    await showQuestions({});
    assert.equal(await page.locator('.gone').count(), 0);
  });

  test('in the page answers no kind of question, and F2 and Ctrl+Enter do', async (t) => {
    await page.route('**/api/answer', record);
    t.after(() => page.unroute('**/api/answer', record));
    for (const [id, question] of QUESTIONS.entries()) {
      await showQuestions({ [id]: question });
      await settled();
      for (const text of ['py\n', 'ps\n', 'pn\n', 'p \nw\t \n', 'me\tp4\t\t\n']) {
        await page.evaluate('document.activeElement.blur()');
        await typeKeys(page, text);
        await page.locator('.stray:focus').waitFor();
        await page.keyboard.press('Escape');
      }
      assert.deepEqual([answers, await typedInQuestions()], [[], ''], question.kind);

      await page.keyboard.press('F2');
      await page.keyboard.press('Control+Enter');
      if (await page.locator('.prompt input').count()) {
        // The empty box that it needs now has the focus.
        await page.keyboard.type(question.kind === 'direct' ? ' \n' : '4711\n');
      }
      await until(() => answers.length > 0);
      assert.equal(answers.pop().id, id);
    }
    await showQuestions({});
    assert.equal(await page.locator('.gone').count(), 0, 'an answered question leaves no notice');
  });

  test('with Tab reaches no box or answer of a question that the person is not in', async (t) => {
    await page.route('**/api/answer', record);
    t.after(() => page.unroute('**/api/answer', record));
    await showQuestions(QUESTIONS);
    await settled();
    const first = page.locator('.prompt').first();
    const isOnControl = () => page.evaluate("document.activeElement.matches('.prompt *')");
    async function assertOutOfReach(how) {
      await page.keyboard.press('Control+Enter');
      for (const key of ['Tab', 'Shift+Tab'].flatMap((it) => Array(12).fill(it))) {
        await page.keyboard.press(key);
        assert.equal(await isOnControl(), false, how);
      }
      assert.deepEqual(answers, [], how);
    }
    await assertOutOfReach('from the page');
    await first.getByRole('heading').click();
    await assertOutOfReach('after a click on its text');
    await page.$eval('#waiting', (it) => it.click());
    await assertOutOfReach('after the button that points to it');

    await page.evaluate('document.activeElement.blur()');
    await first.locator('.primary').hover();
    await page.mouse.down();
    await page.mouse.move(0, 0);
    await page.mouse.up();
    await page.keyboard.press('Space');
    await assertOutOfReach('after a press that slid off');

    await page.keyboard.press('F2');
    await typeKeys(page, '\t\t');
    assert.equal(await first.locator('.primary:focus').count(), 1);
    // The button that enlarges the picture comes last.
    await typeKeys(page, '\t\t');
    await assertOutOfReach('after the last answer of another');

    await page.keyboard.press('F2');
    await typeKeys(page, '\t\t');
    await page.evaluate("dispatchEvent(new Event('blur'))");
    await typeKeys(page, ' \n');
    await assertOutOfReach('after a visit to another window');

    await page.keyboard.press('F2');
    await typeKeys(page, '\t\n');
    await until(() => answers.length > 0);
    assert.deepEqual(answers.pop(), { id: 0, answer: { kind: 'no' } });
    await showQuestions({ 1: QUESTIONS[1] });
    await settled();
    await assertOutOfReach('after the one above was answered');
    await showQuestions({});
  });

  test('is told of a question that has expired', async () => {
    await showQuestions([QUESTIONS[0]], { expires: new Date().toISOString() });
    await showQuestions([]);
    await shows('The question ‘Pay with the card “visa”?’ has expired.');
  });

  test('that starts with a shortcut lands in no box of a form', async () => {
    await click('Items', 'link');
    await shows('keyless');
    await typeKeys(page, 'apple\tpie\n');
    assert.equal(await page.getByLabel(/^Name/).inputValue(), '');
    await page.keyboard.press('Escape');
    await click('Cancel');
  });

  test("of a password allows no other agent's card, and is no other site's code", async () => {
    const [one, other] = [await Cdp.connect(proxy.endpoint), await Cdp.connect(proxy.endpoint)];
    const fresh = await one.newTab(site.originOf('fresh'));
    const [paying, coding] = [
      await other.newTab(site.page(FORM)),
      await other.newTab(site.page(FORM)),
    ];
    const withdrawn = assert.rejects(fresh.send('Vault.saveLogin'), refusal('origin_changed'));
    await page.locator('.prompt').getByLabel('Password').pressSequentially('ha');
    const declined = [
      assert.rejects(paying.enter('#number', '{{vault:visa.number}}'), refusal('declined')),
      assert.rejects(coding.enter('#code', '{{vault:keyless.otp}}'), refusal('declined')),
    ];
    await page.locator('.prompt').nth(2).waitFor();
    await fresh.goto(site.origin);
    await Promise.all([withdrawn, shows('This question was withdrawn')]);
    await settled();
    await page.keyboard.type('ppy-p1234\n');
    assert.deepEqual([await page.locator('.prompt').count(), await typedInQuestions()], [2, '']);
    await click('Dismiss');
    await page.getByRole('button', { name: 'Decline' }).nth(1).click();
    await page.locator('.prompt').nth(1).waitFor({ state: 'detached' });
    await click('Decline');
    await Promise.all(declined);
    await Promise.all([one.close(), other.close()]);
  });
});

describe("an item's form", () => {
  const box = (name) =>
    page.locator('dialog').getByLabel(name).and(page.locator(':not([type=checkbox])')).first();
  const open = async (name) => {
    await click('Items', 'link');
    await click(new RegExp(`^${name}`));
  };

  test('keeps a stored value when its box holds only white space, and says so', async () => {
    const stored = storedItems(home);
    for (const [item, title] of [
      ['shop', 'Authenticator key'],
      ['shop', 'Password'],
      ['visa', 'Security code'],
    ]) {
      await open(item);
      await box(new RegExp(`^${title}\\b`)).fill(' ');
      await click('Save');
      await shows(`${title} is only white space`);
      await click('Cancel');
    }
    assert.deepEqual(storedItems(home), stored);
  });

  test('takes one origin from each line', async () => {
    await open('keyless');
    await box('Sites').fill(`${site.origin}\nmy bank.com`);
    await click('Save');
    await shows('Sites, line 2: it holds a space');
    await box('Sites').fill(`${site.origin}\n\n https://id.test/in?scope=openid,email,a.test `);
    await click('Save');
    await shows('Saved “keyless”');
    const { origins } = home.items().find(({ name }) => name === 'keyless');
    assert.deepEqual(origins, [site.origin, 'https://id.test']);
  });
});

describe('at 390 px, each letter of a domain shows', () => {
  before(() => page.setViewportSize({ width: 390, height: 800 }));

  /** For each text that holds `part`, whether it lies within the page and all that clips it. */
  function findWhole(part) {
    const root = [...document.querySelectorAll('dialog')].at(-1) ?? document.body;
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    const found = [];
    while (walker.nextNode()) {
      const text = walker.currentNode;
      if (!text.data.includes(part) || !text.parentElement.checkVisibility()) continue;
      const range = new Range();
      range.selectNodeContents(text);
      const { left, right } = range.getBoundingClientRect();
      let isWhole = left >= 0 && right <= document.documentElement.clientWidth;
      for (let around = text.parentElement; around; around = around.parentElement) {
        if (getComputedStyle(around).overflowX === 'visible') continue;
        const edge = around.getBoundingClientRect();
        isWhole &&= left >= edge.left && right <= edge.right;
      }
      found.push(isWhole);
    }
    return found;
  }
  async function assertWhole(where) {
    const look = () => page.evaluate(findWhole, 'evil');
    await until(async () => (await look()).length > 0, `a domain in ${where}`);
    assert.ok((await look()).every(Boolean), where);
  }

  test('in each kind of question, also over a dialog', async () => {
    const place = (host) => ({ origin: `https://${host}.example`, site: 'evil.example' });
    for (const host of ['accounts.mybank.example.evil', LONG_HOST]) {
      for (const [id, question] of QUESTIONS.entries()) {
        await showQuestions({ [id]: question }, { page: place(host), frames: [place(host)] });
        await assertWhole(question.kind);
      }
    }
    await page.keyboard.press('?');
    await page.keyboard.press('F2');
    await page.locator('dialog .prompt').waitFor();
    await assertWhole('the dialog of questions');
    await showQuestions({});
    await page.reload();
  });

  test('in each view and dialog', async () => {
    const tab = await (await Cdp.connect(proxy.endpoint)).newTab(site.originOf(LONG_HOST));
    const fill = () => tab.enter('#user', '{{vault:long.username}}');
    await assert.rejects(fill(), refusal('origin_mismatch'));
    await click('Activity', 'link');
    await shows('A near miss');
    await assertWhole('the activity');
    await click(/^Add http/);
    await assertWhole('the offer of an origin');
    await click('Add the origin');
    await shows('The agent can try again');
    await assertWhole('the toast');
    await fill();
    await click('Items', 'link');
    await page.locator('.row', { hasText: /^long.*Today/ }).waitFor();
    await assertWhole('the items');
    await click(/^long/);
    await assertWhole("an item's uses");
    await click('Cancel');
    await click('Recordings', 'link');
    const recording = page.locator('a.row', { hasText: 'evil' });
    await recording.waitFor();
    await assertWhole('the recordings');
    await recording.click();
    await page.getByRole('slider').press('End');
    await page.locator('figcaption', { hasText: 'evil' }).waitFor();
    await assertWhole('the player');
  });
});
