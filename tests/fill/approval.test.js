// A person is asked exactly when they should be, on a real pseudo-terminal.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { connectPlaywright, connectPuppeteer } from '../support/clients.js';
import { Home, serveArguments } from '../support/fillgate.js';
import { ALLOW, GO_ON, answering, attend, startDisplay } from '../support/person.js';
import {
  CARD_NUMBER,
  PASSWORD,
  PLACEHOLDER,
  assertNoLeak,
  assertStandIn,
  card,
  login,
  refusal,
} from '../support/secrets.js';
import { SIGN_IN_FORM, Site } from '../support/site.js';
import { sleep, until } from '../support/wait.js';

const NUMBER = '{{vault:visa.number}}';
let site, chromium, checkout;
before(async () => {
  [site, chromium] = await Promise.all([Site.start(), startChromium()]);
  checkout = site.page(
    '<form method=post action=/pay><input id=number name=number autocomplete=cc-number></form>',
  );
});
after(() => Promise.all([site.stop(), chromium.stop()]));

async function start(t, items, { config, looks, ...options } = {}) {
  const home = new Home(items);
  if (config) home.configure(config);
  const proxy = await home.serve({ upstream: chromium.endpoint, ...options });
  t.after(() => proxy.stop());
  const person = await attend(home, { looks });
  return { home, proxy, person, client: await Cdp.connect(proxy.endpoint) };
}

describe('a card', () => {
  async function assertHeadless(endpoint, person) {
    const tab = await (await Cdp.connect(endpoint)).newTab(checkout);
    await assert.rejects(tab.enter('#number', NUMBER), refusal('headless_card_refused'));
    assert.deepEqual([await tab.valueOf('#number'), person?.prompts() ?? 0], ['', 0]);
  }

  test("in a headed browser asks on serve's terminal each time, and a no writes nothing", async (t) => {
    const display = await startDisplay();
    const person = new Home([card(site.origin)]).terminal(
      serveArguments({ headed: true }),
      display.env,
    );
    t.after(() => (person.type('\x03'), person.ended.then(display.stop)));
    const [endpoint] = await person.shows(/ws:\S+browser/);
    await assertHeadless(`${endpoint}?unattended`);

    const browser = await connectPlaywright(endpoint);
    const page = await browser.newPage();
    await page.goto(checkout);
    person.type('y\r');
    await sleep(100);
    await assert.rejects(answering(person, 'n', page.fill('#number', NUMBER)), refusal('declined'));
    assert.equal(await page.inputValue('#number'), '');
    assert.match(
      person.stdout,
      /client \d+ \(Playwright\) wants to PAY with the card "visa"\s+page: +http:\/\/shop\.localhost:\d+ +\[site: shop\.localhost\]/,
    );

    await page.reload();
    const filling = page.fill('#number', NUMBER);
    await person.answer(ALLOW, 's');
    await answering(person, 'y', filling);
    await answering(person, 'y', page.fill('#number', NUMBER));
    await page.keyboard.press('Enter');
    assert.deepEqual(await site.takeForm('/pay'), { number: CARD_NUMBER });
    await browser.close();
  });

  const config = '[cards]\nallow_headless_browser = true';

  test('is refused in a headless browser, also with a faked user agent', async (t) => {
    const browserArgs = ['--user-agent=Mozilla/5.0 (X11; Linux x86_64) Chrome/156.0.0.0'];
    for (const options of [{}, { upstream: undefined, browserArgs }]) {
      const { proxy, person } = await start(t, [card(site.origin)], options);
      await assertHeadless(proxy.endpoint, person);
    }
  });

  test('is refused with --unattended, whatever the config says', async (t) => {
    const { proxy, person } = await start(t, [card(site.origin)], {
      config,
      args: ['--unattended'],
    });
    await assertHeadless(proxy.endpoint, person);
  });

  test('asks in a headless browser if the config allows, until the approver leaves', async (t) => {
    const { proxy, person, client } = await start(t, [card(site.origin)], { config });
    await assertHeadless(proxy.endpoint.replace('/devtools', '/unattended/devtools'), person);
    const tab = await client.newTab(checkout);
    await answering(person, 'y', tab.enter('#number', NUMBER));
    assert.equal(await tab.valueOf('#number'), NUMBER);

    await tab.goto(checkout);
    const filling = assert.rejects(tab.enter('#number', NUMBER), refusal('headless_card_refused'));
    await person.shows(ALLOW);
    await person.leave();
    await filling;
    await assertHeadless(proxy.endpoint);
  });

  test('lists each frame that the yes covers, and asks again for any other', async (t) => {
    const frame_origins = ['pay', 'late', 'absent'].map((name) => site.originOf(name));
    const { person, client } = await start(t, [card(site.origin, { frame_origins })], { config });
    const frame = (name, part) =>
      `<iframe src=${site.page(`<input autocomplete=cc-${part}>`, name)}></iframe>`;
    const tab = await client.newTab(
      site.page(`<input id=holder autocomplete=cc-name>${frame('pay', 'number')}
        ${frame('advert', 'csc')}`),
    );
    const listed = () => [...person.stdout.matchAll(/frame: (\S+)/g)].map((match) => match[1]);
    await answering(person, 'y', tab.enter('#holder', '{{vault:visa.holder}}'));
    assert.deepEqual(listed(), [site.originOf('pay')]);

    await tab.evaluate(`new Promise((loaded) => {
      holder.remove();
      document.body.insertAdjacentHTML('beforeend', '${frame('late', 'csc')}');
      document.body.lastChild.onload = () => loaded();
    })`);
    const filling = tab.send('Vault.fill', { item: 'visa' });
    await assert.rejects(answering(person, 'n', filling), refusal('declined'));
    assert.deepEqual(listed().slice(1).sort(), [site.originOf('late'), site.originOf('pay')]);
  });

  test('goes to a page once for each yes, also if the page rejects it', async (t) => {
    const { person, client } = await start(t, [card(site.origin)], { config });
    const tab = await client.newTab(
      site.page(`<script>seen = []</script>
        <input id=holder autocomplete=cc-name><input id=short autocomplete=cc-number maxlength=4>
        <input id=number autocomplete=cc-number oninput="if (value) seen.push(value); value = ''">`),
    );
    const enter = (selector) => tab.enter(selector, NUMBER);
    await assert.rejects(answering(person, 'y', enter('#short')), refusal('wrong_field'));
    await assert.rejects(enter('#number'), refusal('fill_rejected'));
    assert.equal(person.prompts(), 1, 'a value that reached no page does not use up the yes');

    await tab.evaluate('short.remove()');
    await assert.rejects(
      answering(person, 'y', tab.send('Vault.fill', { item: 'visa' })),
      /fill_rejected: .*already filled: holder/,
    );
    assert.deepEqual([person.prompts(), await tab.evaluate('seen.length')], [2, 2]);

    await assert.rejects(answering(person, 'n', enter('#number')), refusal('declined'));
    assert.equal(await tab.evaluate('seen.length'), 2);
  });

  test("is never asked about on the terminal of run's agent", async () => {
    const home = new Home([card(site.origin)]);
    home.configure(config);
    const terminal = home.terminal([
      'run',
      '--upstream',
      chromium.endpoint,
      '--',
      'sh',
      '-c',
      'echo $CDP_URL; read line',
    ]);
    await assertHeadless((await terminal.shows(/ws:\S+browser/))[0]);
    terminal.type('\r');
    await terminal.ended;
  });
});

describe('ask rules', () => {
  const asking = (ask, more) => [login(site.origin, { ask, ...more })];

  test('session: y serves one page, and s one client', async (t) => {
    const { proxy, person, client } = await start(t, asking('session'));
    const tab = await client.newTab(site.origin);
    await answering(person, 'y', tab.enter('#user', '{{vault:shop.username}}'));
    await tab.enter('#password', PLACEHOLDER);
    await tab.evaluate('document.forms[0].submit()');
    assert.deepEqual(await site.takeForm(), { user: 'octo', password: PASSWORD, comment: '' });
    await tab.goto(site.origin);
    await answering(person, 's', tab.enter('#password', PLACEHOLDER));
    await (await client.newTab(site.origin)).enter('#password', PLACEHOLDER);
    assert.equal(person.prompts(), 2);
    const other = await (await Cdp.connect(proxy.endpoint)).newTab(site.origin);
    await assert.rejects(
      answering(person, 'n', other.enter('#password', PLACEHOLDER)),
      refusal('declined'),
    );
    await person.leave();
    await other.goto(site.origin);
    await assert.rejects(other.enter('#password', PLACEHOLDER), refusal('prompt_unavailable'));
  });

  test('prompts queue and name a foreign frame, while other tabs keep working', async (t) => {
    const frame_origins = [site.originOf('sso')];
    const { person, client } = await start(
      t,
      asking('always', { frame_origins, name: 'shop\u202e' }),
    );
    const [one, two, free] = [
      await client.newTab(site.origin),
      await client.newTab(site.page(`<iframe src=${frame_origins[0]}></iframe>`)),
      await client.newTab(site.origin),
    ];
    const first = one.enter('#password', '{{vault:password}}');
    await until(() => person.prompts() === 1);
    const second = assert.rejects(two.send('Vault.fill'), refusal('declined'));
    await free.enter('#comment', 'typed meanwhile');
    assert.deepEqual(
      [await free.valueOf('#comment'), await one.valueOf('#password'), person.prompts()],
      ['typed meanwhile', '', 1],
    );
    await answering(person, 'y', first);
    await answering(person, 'n', second);
    assert.match(person.stdout, /frame: http:\/\/sso\.localhost:\d+ +\[site: sso\.localhost\]/);
    assert.ok(!person.stdout.includes('\u202e'));
  });

  test('a prompt expires, and is withdrawn when its page or client goes', async (t) => {
    const { person, client } = await start(t, asking('always'), {
      config: 'approval_timeout = "4s"',
    });
    const tab = await client.newTab(site.origin);
    for (const [code, event] of [
      ['approval_timeout', () => {}],
      ['origin_changed', () => tab.goto(site.origin)],
      [undefined, () => client.close()],
    ]) {
      await tab.goto(site.origin);
      const refused = assert.rejects(
        tab.enter('#password', PLACEHOLDER),
        code ? refusal(code) : /closed/,
      );
      await person.shows(ALLOW);
      await Promise.all([event(), refused, person.shows(/withdrawn/)]);
    }
  });

  test('a yes after the client gave up writes nothing, and serves its retry', async (t) => {
    const { proxy, person } = await start(t, asking('always'));
    const browser = await connectPlaywright(proxy.endpoint);
    const page = await browser.newPage();
    await page.goto(site.origin);
    await assert.rejects(page.fill('#password', PLACEHOLDER, { timeout: 1500 }), /Timeout/);
    await proxy.says('stderr', /abandoned/);
    await person.answer(ALLOW, 'y');
    await sleep(500);
    assert.equal(await page.inputValue('#password'), '');
    await page.fill('#password', PLACEHOLDER);
    assert.deepEqual([await page.inputValue('#password'), person.prompts()], [PLACEHOLDER, 1]);
    await page.click('button');
    assert.deepEqual([(await site.takeForm()).password, person.prompts()], [PASSWORD, 1]);
    await browser.close();
  });

  test('a yes after the focus moved writes nothing', async (t) => {
    const { person, client } = await start(t, asking('always'));
    const tab = await client.newTab(site.page(`${SIGN_IN_FORM}<input id=other type=password>`));
    const refused = assert.rejects(tab.enter('#password', PLACEHOLDER), refusal('wrong_field'));
    await until(() => person.prompts() === 1);
    await tab.evaluate('other.focus()');
    await answering(person, 'y', refused);
    assert.equal(await tab.evaluate('password.value + other.value'), '');
  });

  test("a locator's retries add no prompt and no audit row", async (t) => {
    const { home, proxy, person } = await start(t, asking('always'));
    const page = await (await connectPuppeteer(proxy.endpoint)).newPage();
    await page.goto(site.origin);
    await assert.rejects(
      answering(person, 'n', page.locator('#password').setTimeout(3000).fill(PLACEHOLDER)),
    );
    assert.deepEqual(
      [person.prompts(), home.audit().map(({ outcome }) => outcome)],
      [1, ['declined']],
    );
  });
});

describe('stray typing on a terminal', () => {
  const options = { config: '[cards]\nallow_headless_browser = true', looks: false };

  test('for a question that went answers no other, and never shows', async (t) => {
    const items = [card(site.origin), login(site.origin)];
    const { person, client } = await start(t, items, options);
    const form = site.page(`<input id=number autocomplete=cc-number>
      <input id=code autocomplete=one-time-code>`);
    const [fresh, tab] = [await client.newTab(), await client.newTab(form)];
    for (const [selector, placeholder, question, no] of [
      ['#number', NUMBER, ALLOW, 'n'],
      ['#code', '{{vault:shop.otp}}', /Code \(/, ''],
    ]) {
      await fresh.goto(site.originOf('fresh'));
      const withdrawn = assert.rejects(fresh.send('Vault.saveLogin'), refusal('origin_changed'));
      await person.shows(/Username/);
      const declined = assert.rejects(tab.enter(selector, placeholder), refusal('declined'));
      await fresh.goto(site.origin);
      await Promise.all([withdrawn, person.shows(/withdrawn/)]);
      for (const text of ['y', '', 'Zq7xK2mVrest', 'next']) await person.answer(GO_ON, text);
      await person.answer(question, no);
      await declined;
    }
    assertNoLeak(person.stdout);
  });

  test('that began before a question does not answer it', async (t) => {
    const { person, client } = await start(t, [card(site.origin)], options);
    const tab = await client.newTab(checkout);
    person.type('happ');
    await person.shows(/happ/);
    const declined = assert.rejects(tab.enter('#number', NUMBER), refusal('declined'));
    for (const text of ['y', 'next']) await person.answer(GO_ON, text);
    await answering(person, 'n', declined);
  });
});

describe('a site with nothing saved', () => {
  test('asks for the login, saves it for that origin, and fills it sealed', async (t) => {
    const { home, person, client } = await start(t, []);
    for (const [name, fill] of [
      ['shop', (tab) => tab.enter('#password', '{{vault:password}}')],
      ['other', (tab) => tab.send('Vault.saveLogin')],
    ]) {
      const tab = await client.newTab(site.originOf(name));
      const filling = fill(tab);
      await person.answer(/Username/, 'octo');
      await person.answer(/Password/, PASSWORD);
      await filling;
      await tab.enter('#user', '{{vault:username}}');
      assertStandIn(await tab.spell('#password'), PASSWORD);
      await tab.evaluate('document.forms[0].submit()');
      assert.deepEqual(await site.takeForm(), { user: 'octo', password: PASSWORD, comment: '' });
      const { name: saved, origins } = home.items().at(-1);
      assert.deepEqual([saved, origins], [`${name}.localhost`, [site.originOf(name)]]);
    }
    assertNoLeak([person.stdout, ...client.frames]);
  });

  test('asks once, only for a password box, and only with someone there', async (t) => {
    const { home, person, client } = await start(t, []);
    const tab = await client.newTab(site.origin);
    const fill = (selector = '#password') => tab.enter(selector, '{{vault:password}}');
    await assert.rejects(fill('#comment'), refusal('wrong_field'));
    await Promise.all([
      assert.rejects(fill(), refusal('save_declined')),
      person.answer(/Username/, 'n'),
    ]);
    await tab.goto(site.origin);
    await assert.rejects(fill(), refusal('save_declined'));
    assert.deepEqual([person.prompts(), home.items()], [1, []]);
    await person.leave();
    await tab.goto(site.originOf('other'));
    await assert.rejects(fill(), refusal('prompt_unavailable'));
  });
});

test('approve needs a terminal and a proxy, or waits for one', async (t) => {
  const home = new Home([login(site.origin)]);
  assert.match(home.run(['approve'], { input: 'y\n' }).stderr, /no terminal/);
  assert.match((await home.terminal(['approve']).ended).stdout, /no proxy is running/);
  const person = home.terminal(['approve', '--wait']);
  await person.shows(/Waiting/);
  const proxy = await home.serve({ upstream: chromium.endpoint });
  t.after(() => (person.type('\x03'), proxy.stop()));
  await person.shows(/now answers/);
});
