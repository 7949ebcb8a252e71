// Text reads of a card or a direct fill, and the text of a page that must stay as it is.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { connectPlaywright } from '../support/clients.js';
import { Home } from '../support/fillgate.js';
import { answering, attend } from '../support/person.js';
import {
  CARD_NUMBER,
  PASSWORD,
  PLACEHOLDER,
  card,
  directLogin,
  login,
  refusal,
} from '../support/secrets.js';
import { SIGN_IN_FORM, Site } from '../support/site.js';
import { until } from '../support/wait.js';

const NOTES = ['Sign in with Google', 'jane.doe1987@fastmail.com'];
let site, chromium, home, proxy, person, client, direct, browser;
before(async () => {
  [site, chromium] = await Promise.all([Site.start(), startChromium()]);
  home = new Home([
    card(site.origin, { cvc: '737', frame_origins: [site.originOf('pay')] }),
    directLogin(site.origin, { name: 'crm', password: 'Salesforce2024!' }),
    directLogin(site.origin, { name: 'weak', password: 'hunter2' }),
    directLogin(site.origin, { name: 'word', password: 'dragon' }),
    directLogin(site.origin),
    directLogin(site.origin, { name: 'router', username: 'admin', password: 'admin' }),
    ...NOTES.map((password, at) => login(site.originOf('other'), { name: `n${at}`, password })),
  ]);
  home.configure('cards.allow_headless_browser = true');
  proxy = await home.serve({ upstream: chromium.endpoint });
  person = await attend(home);
  [client, direct] = await Promise.all([proxy, chromium].map((it) => Cdp.connect(it.endpoint)));
});
after(async () => {
  await browser?.close();
  await Promise.all([site, proxy, chromium].map((part) => part.stop()));
});

const CARD_FORM = '<input id=number autocomplete=cc-number><input id=cvc autocomplete=cc-csc>';
const pay = (tab) => answering(person, 'y', tab.send('Vault.fill', { item: 'visa' }));

test('a client that attaches straight to a nested frame reads no security code', async () => {
  const inner = site.page(CARD_FORM, 'pay');
  const outer = site.page(`<iframe src="${inner}" width=500></iframe>`, 'shop');
  const between = site.page(`<iframe src="${outer}" width=600></iframe>`, 'pay');
  const tab = await client.newTab(site.page(`<iframe src="${between}" width=700></iframe>`));
  const { targetId } = await until(async () => {
    const { targetInfos } = await client.send('Target.getTargets');
    return targetInfos.find(({ url }) => url === inner);
  });
  const frame = await client.attach(targetId);
  const socket = await Cdp.connect(proxy.endpoint.replace(/browser$/, `page/${targetId}`));
  await pay(tab);
  assert.equal(await (await direct.attach(targetId)).valueOf('#cvc'), '737');
  assert.equal(await frame.valueOf('#cvc'), '{{vault:visa.cvc}}');
  const { result } = await socket.send('Runtime.evaluate', { expression: 'cvc.value' });
  assert.equal(result.value, '{{vault:visa.cvc}}');
  await Promise.all([socket.close(), tab.close()]);
});

const texts = (node) => [node.nodeValue, ...(node.children ?? []).flatMap(texts)];
const READS = {
  innerHTML: (tab) => tab.evaluate('preview.innerHTML'),
  innerText: (tab) => tab.evaluate('preview.innerText'),
  values: (tab) => tab.evaluate(`[...preview.children].map((it) => it.value ?? it.textContent)`),
  'the DOM tree': async (tab) => texts((await tab.send('DOM.getDocument', { depth: -1 })).root),
  'a DOM snapshot': async (tab) => {
    const snapshot = await tab.send('DOMSnapshot.captureSnapshot', { computedStyles: [] });
    const { nodeValue, inputValue } = snapshot.documents[0].nodes;
    return [...nodeValue, ...inputValue.value].map((entry) => snapshot.strings[entry]);
  },
  'the accessibility tree': async (tab) => {
    const { nodes } = await tab.send('Accessibility.getFullAXTree');
    return nodes.flatMap(({ name, value }) => [name?.value, value?.value]);
  },
};
const PREVIEWS = {
  'a span for each group': `number.value.replace(/.{4}/g, '<span>$&</span> ')`,
  'a block for each digit': `number.value.replace(/./g, '<div>$&</div>')`,
  'a box for each group': `number.value.replace(/.{4}/g, '<input value=$&>')`,
};
/** The digits of a read, each once where it repeats, as it does in the accessibility tree. */
const digitsOf = (read) =>
  String(read)
    .replace(/\D/g, '')
    .replace(/(.)\1+/g, '$1');

for (const [name, markup] of Object.entries(PREVIEWS)) {
  test(`a card that a page shows with ${name} reads as its last four digits`, async () => {
    browser ??= await connectPlaywright(proxy.endpoint);
    const opened = browser.contexts()[0].waitForEvent('page');
    const tab = await client.newTab(site.page(`${CARD_FORM}<div id=preview></div>`));
    const [page, plain] = await Promise.all([opened, direct.attach(tab.targetId)]);
    await pay(tab);
    await tab.evaluate(`void (preview.innerHTML = ${markup} + '<p>CVC ' + cvc.value)`);
    for (const [read, take] of Object.entries(READS)) {
      assert.match(digitsOf(await take(plain)), /737/, read);
      // A snapshot has one entry for each `4`, so the last is masked with the first.
      assert.match(digitsOf(await take(tab)), /^((6467)*|67)$/, read);
    }
    assert.ok(digitsOf(await READS.innerHTML(plain)).startsWith(digitsOf(CARD_NUMBER)));
    assert.match(digitsOf(await page.locator('body').ariaSnapshot()), /^(6467)?$/);
    await tab.close();
  });
}

test('a password with an element or a box for each character is masked in each read', async () => {
  browser ??= await connectPlaywright(proxy.endpoint);
  const opened = browser.contexts()[0].waitForEvent('page');
  const tab = await client.newTab(site.page('<input type=password><div id=preview></div>'));
  const [page, plain] = await Promise.all([opened, direct.attach(tab.targetId)]);
  /** The password's letters and digits that a read has one by one, each once. */
  const alone = (read, secret) => {
    const found = String(read).match(/(?<=^|[\s,>"])[a-zA-Z\d](?=$|[\s,<"])/g) ?? [];
    return new Set(found.filter((it) => secret.includes(it)));
  };
  const libraryReads = {
    ariaSnapshot: () => page.locator('#preview').ariaSnapshot(),
    allTextContents: () => page.locator('#preview > *').allTextContents(),
    content: () => page.content(),
  };
  for (const [mask, secret] of [
    [PLACEHOLDER, PASSWORD],
    ['{{vault:weak.password}}', 'hunter2'],
  ]) {
    for (const tag of ['b', 'div', 'input']) {
      await tab.enter('input', mask);
      await tab.evaluate(`preview.replaceChildren(...[...document.querySelector('input').value].map(
        (it) => Object.assign(document.createElement('${tag}'),
          { ['${tag}' === 'input' ? 'defaultValue' : 'textContent']: it })));
        document.querySelector('input').value = ''`);
      assert.ok(alone(await READS.innerHTML(plain), secret).size >= 7);
      for (const [read, take] of Object.entries({ ...READS, ...libraryReads })) {
        assert.deepEqual([...alone(await take(tab), secret)], [], `${read} of ${tag}`);
      }
    }
  }
  await tab.close();
});

test('a weak password is masked in each tab of its site, and on no other site', async () => {
  const form = `<form method=post target=_blank action=${site.page('<pre>dragon</pre>', 'sso')}>`;
  const account = site.page('<pre>dragon</pre><script>console.log("dragon")</script>');
  browser ??= await connectPlaywright(proxy.endpoint);
  const first = await browser.newPage();
  await first.goto(site.page(`${form}<input type=password name=p></form>`));
  await first.fill('input', '{{vault:word.password}}');
  await first.evaluate(() => void (document.cookie = `kept=${document.forms[0].p.value}`));
  const [popup] = await Promise.all([first.waitForEvent('popup'), first.press('input', 'Enter')]);

  const second = await browser.newPage({ storageState: await first.context().storageState() });
  const [logged] = await Promise.all([second.waitForEvent('console'), second.goto(account)]);
  const [framing, foreign] = [await browser.newPage(), await browser.newPage()];
  await framing.goto(site.page(`<iframe src=${account}></iframe>`, 'other'));
  await foreign.goto(site.page('<pre>dragon</pre>', 'other'));

  assert.equal(logged.text(), '{{vault:word.password}}');
  for (const frame of [popup.mainFrame(), second.mainFrame(), framing.frames()[1], foreign]) {
    const isMasked = frame !== foreign;
    const pre = frame.locator('pre');
    assert.equal(await pre.textContent(), isMasked ? '{{vault:word.password}}' : 'dragon');
    const picture = await pre.screenshot();
    await pre.evaluate((it) => (it.textContent = '••••••'));
    assert.equal(picture.equals(await pre.screenshot()), isMasked, frame.url());
  }
  await Promise.all([first, second, framing, foreign].map((page) => page.context().close()));
});

test('a card that an input mask decorates in a timer is masked', async () => {
  const tab = await client.newTab(
    site.page(`${CARD_FORM}<script>oninput = ({ target }) => setTimeout(() => {
      target.value = target.value.match(target === cvc ? /\\d/g : /\\d{4}/g).join(' / ');
      console.log(target.value) }, 50)</script>`),
  );
  const plain = await direct.attach(tab.targetId);
  await tab.send('Runtime.enable');
  const logged = [];
  tab.on('Runtime.consoleAPICalled', ({ args }) => logged.push(args[0].value));
  await pay(tab);
  await until(() => logged.length === 2);
  assert.deepEqual(await plain.evaluate('[number.value, cvc.value]'), [
    '4539 / 1488 / 0343 / 6467',
    '7 / 3 / 7',
  ]);
  const masks = ['{{vault:visa.number}}', '{{vault:visa.cvc}}'];
  assert.deepEqual([logged, await tab.evaluate('[number.value, cvc.value]')], [masks, masks]);
  await tab.close();
});

test("a page's own number stays, though it equals a group of the card or its code", async () => {
  const own = '<p>Total<p>1488</p><select><option>736<option>737<option>738</select>';
  const tab = await client.newTab(site.page(`${CARD_FORM}<div id=preview>${own}</div>`));
  const plain = await direct.attach(tab.targetId);
  await pay(tab);
  for (const read of ['innerHTML', 'innerText']) {
    assert.equal(await READS[read](tab), await READS[read](plain));
  }
  assert.match(String(await READS['the DOM tree'](tab)), /1488.*736.*737.*738/);
  assert.equal(await tab.valueOf('#cvc'), '{{vault:visa.cvc}}');
  await tab.close();
});

test('a weak password is masked in a list of values and after its label', async () => {
  const tab = await client.newTab(site.origin);
  await tab.enter('#user', 'octo');
  await tab.enter('#password', '{{vault:weak.password}}');
  const read = `[[...document.querySelectorAll('input')].map((it) => it.value).join(),
    '[password] "' + password.value + '"']`;
  const shown = (text) => [`octo,${text},`, `[password] "${text}"`];
  assert.deepEqual(await (await direct.attach(tab.targetId)).evaluate(read), shown('hunter2'));
  assert.deepEqual(await tab.evaluate(read), shown('{{vault:weak.password}}'));
});

test("a page's own words stay, whatever the vault's passwords share with them", async () => {
  const own = ['Welcome to Salesforce', 'admin', ...NOTES];
  const tab = await client.newTab(site.page(SIGN_IN_FORM + own.map((it) => `<p>${it}`).join('')));
  await tab.enter('#password', '{{vault:crm.password}}');
  assert.equal(await tab.valueOf('#password'), '{{vault:crm.password}}');
  await tab.enter('#user', '{{vault:router.username}}');
  await tab.enter('#password', '{{vault:router.password}}');
  assert.deepEqual(
    await tab.evaluate(`[...document.querySelectorAll('p')].map((p) => p.innerText)`),
    own,
  );
  assert.equal(
    await tab.evaluate('String(new URLSearchParams(new FormData(document.forms[0])))'),
    'user=admin&password={{vault:router.password}}&comment=',
  );
});

test('a refusal after the first field fails the fill, and says what was filled', async () => {
  const leaves = `oninput="setTimeout(() => location.replace('/'))"`;
  const tab = await client.newTab(site.page(`<input autocomplete=cc-number ${leaves}>`));
  await assert.rejects(pay(tab), /fillgate: \w+: .*\(already filled: number\)/);
  const { code, message } = await tab.send('Vault.lastRefusal');
  assert.match(message, /already filled: number/);
  assert.ok(home.audit().some((row) => row.outcome === code));
});

test('secrets stay masked in a profile that outlives its launched browser', async (t) => {
  const kept = new Home([
    directLogin(site.origin, { password: 'Summer2024!' }),
    directLogin(site.origin, { name: 'weak', password: 'dragon' }),
  ]);
  const browserArgs = [`--user-data-dir=${new Home([]).path('profile')}`];
  const open = async () => {
    const proxy = await kept.serve({ browserArgs });
    t.after(() => proxy.stop());
    return { proxy, tab: await (await Cdp.connect(proxy.endpoint)).newTab(site.origin) };
  };
  const masks = [PLACEHOLDER, '{{vault:weak.password}}'];
  const first = await open();
  for (const [at, mask] of masks.entries()) {
    await first.tab.enter('#password', mask);
    await first.tab.evaluate(`void (localStorage[${at}] = password.value)`);
  }
  await first.proxy.stop();

  const { tab } = await open();
  const pictureOf = async (text) => {
    await tab.evaluate(`void (document.body.innerHTML = '<pre>' + ${text})`);
    return (await tab.send('Page.captureScreenshot')).data;
  };
  for (const [at, mask] of masks.entries()) {
    assert.equal(await tab.evaluate(`localStorage[${at}]`), mask);
    const picture = await pictureOf(`localStorage[${at}]`);
    assert.ok(picture === (await pictureOf(`'•'.repeat(localStorage[${at}].length)`)), mask);
  }
  await assert.rejects(tab.send('HeapProfiler.takeHeapSnapshot'), refusal('unscrubbable'));
});
