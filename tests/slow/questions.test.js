// Questions on a terminal: totals on real layouts, answers that don't work, and a changing vault.
import assert from 'node:assert/strict';
import { chmodSync } from 'node:fs';
import { after, before, describe, test } from 'node:test';
import { Cdp } from '../support/cdp.js';
import { startChromium } from '../support/chromium.js';
import { KEY } from '../support/codes.js';
import { Calls } from '../support/console.js';
import { Home } from '../support/fillgate.js';
import { MASTER_PASSWORD, bwItem, bwLogin, homeWithManagers } from '../support/managers.js';
import { ALLOW, answering, attend } from '../support/person.js';
import { scratch } from '../support/scratch.js';
import { lastRefusal, post, submit } from '../support/sealed.js';
import {
  CARD_NUMBER,
  PASSWORD,
  PLACEHOLDER,
  assertNoLeak,
  card,
  login,
  refusal,
} from '../support/secrets.js';
import { Site } from '../support/site.js';

const NUMBER = '{{vault:visa.number}}';
const FIELDS = '<input id=number autocomplete=cc-number><input id=cvc autocomplete=cc-csc>';
const codeForm = (more = '') =>
  `<form method=post action=/session><input id=code name=code autocomplete=one-time-code ${more}></form>`;

let site, chromium;
before(async () => ([site, chromium] = await Promise.all([Site.start(), startChromium()])));
after(() => Promise.all([site.stop(), chromium.stop()]));

/** Gives the tests of a suite one proxy, a person at its terminal, and a tab. */
function withProxy(makeHome, env = {}) {
  const all = {};
  before(async () => {
    all.home = makeHome();
    all.home.configure('approval_timeout = "5m"\ncards.allow_headless_browser = true');
    Object.assign(all.home.env, env);
    all.proxy = await all.home.serve({ upstream: chromium.endpoint });
    all.person = await attend(all.home);
    all.tab = await (await Cdp.connect(all.proxy.endpoint)).newTab();
  });
  after(async () => {
    await all.tab.close();
    await all.proxy.stop();
    assertNoLeak([all.person.stdout, all.proxy.stderr]);
  });
  return all;
}

const submitted = (tab) => submit(tab).then(() => site.takeForm());

describe('a total', () => {
  const all = withProxy(
    () => new Home([card(site.origin, { frame_origins: [site.originOf('pay')] })]),
  );
  /** Waits for a card's question, and gives its text. */
  const question = async () => (await all.person.shows(/wants to PAY[^]*?picture of the page/))[0];

  test('is shown only where a person would plainly see one', async () => {
    const frame = (name, html) => `<iframe src=${site.page(html, name)}></iframe>`;
    for (const [html, total] of [
      ['<table><tr><td>Subtotal<td>$40.00<tr><th>Total<td><b>$42.00</b></table>', '$42.00'],
      ['<div><span style="float: right">12,50 €</span>Gesamt</div>', '12,50 €'],
      ['<dl><dt>Amount due<dd>£7.20</dl>', '£7.20'],
      ['<p>Total: <s>$20.00</s> $15.00', '$15.00'],
      ['<p>Total $12<sup>99</sup>', '$12.99'],
      ['<style>b::before { content: "$" }</style><p>Total <b>3.10</b>', '$3.10'],
      ['<div><template shadowrootmode=closed>Total $8.00</template></div>', '$8.00'],
      ['<button>Pay $9.00</button>', '$9.00'],
      ["<p>Total $2.50</p><script>document.body.append('\\ud800')</script>", '$2.50'],
      [
        `<p hidden>Total $1<p style="opacity: 0"><b>Total $2</b><p style="visibility: hidden">Total $3
        <div style="height: 0; overflow: hidden"><p>Total $4</div>
        <p style="position: absolute; left: -9999px">Total $5</p><p style="margin-top: 200vh">Total $6`,
        '$6',
      ],
      [frame('pay', 'Total $30.00') + frame('advert', 'Total $1.00'), '$30.00'],
      ['<p>Total $40.00<p>Amount due $30.00', undefined],
      ['<p>Socks $10.00', undefined],
    ]) {
      await all.tab.goto(site.page(`<div>${FIELDS}</div>${html}`));
      const refused = assert.rejects(all.tab.enter('#number', NUMBER), refusal('declined'));
      assert.equal(
        (await question()).match(/total: (.*) {3}\[the page's claim\]/)?.[1],
        total,
        html,
      );
      await answering(all.person, 'n', refused);
    }
  });

  test('that changes before a later field asks again, and one that stays does not', async () => {
    const { tab, person } = all;
    await tab.goto(
      site.page(
        `<p>Total <b id=total>$5.00</b></p>${FIELDS}<input id=holder autocomplete=cc-name>`,
      ),
    );
    await answering(person, 'y', tab.enter('#holder', '{{vault:visa.holder}}'));
    await tab.evaluate("total.textContent = '$5'");
    await tab.enter('#number', NUMBER);

    await tab.evaluate("total.textContent = '$500.00'");
    const filling = tab.enter('#cvc', '{{vault:visa.cvc}}');
    assert.match(await question(), /total: \$500\.00[^]*CHANGED.* It showed \$5\.00/);
    assert.equal(await tab.spell('#cvc'), '');
    await answering(person, 'y', filling);
    assert.equal(await tab.spell('#cvc'), '123');
  });

  test('that disappears after the yes asks again', async () => {
    const { tab, person } = all;
    await tab.goto(site.page(`<p id=total>Total $5.00</p>${FIELDS}`));
    await answering(person, 'y', tab.enter('#number', NUMBER));
    await tab.evaluate('total.hidden = true');
    const refused = assert.rejects(tab.enter('#cvc', '{{vault:visa.cvc}}'), refusal('declined'));
    assert.match(await question(), /CHANGED.* It showed \$5\.00/);
    await answering(person, 'n', refused);
    assert.equal(await tab.spell('#cvc'), '');
  });

  test('that changes while the question is open replaces it', async () => {
    const { tab, person } = all;
    await tab.goto(site.page(`<p>Total <b id=total>$5.00</b></p>${FIELDS}`));
    const filling = tab.enter('#number', NUMBER);
    await question();
    await person.shows(ALLOW);
    await tab.evaluate("total.textContent = '$6.00'");
    assert.match(await question(), /total: \$6\.00/);
    await answering(person, 'y', filling);
    assert.equal(await tab.spell('#number'), CARD_NUMBER);
  });
});

describe('an answer that does not work', () => {
  const all = withProxy(() => new Home([login(site.origin)]));
  const enterCode = () => all.tab.enter('#code', '{{vault:shop.otp}}');

  test('is a code that the box cannot take, or one that is doubted once', async () => {
    const { tab, person } = all;
    await tab.goto(site.page(codeForm('maxlength=6')));
    const filling = enterCode();
    for (const [code, why] of [
      ['123', /a code has at least 4/],
      ['4938171', /the page takes at most 6/],
      ['49381', /probably takes 6; if it is right, enter it again/],
    ]) {
      await person.answer(/Code \(/, code);
      await person.shows(why);
    }
    await person.answer(/Code \(/, '49381');
    await filling;
    assert.equal((await submitted(tab)).code, '49381');
    assert.ok(!person.stdout.includes('49381'));
  });

  test('is a code that the page threw out, so the next fill asks again', async () => {
    const { tab, person } = all;
    await tab.goto(site.page(codeForm(`oninput="value = ''"`)));
    await Promise.all([
      assert.rejects(enterCode(), refusal('fill_rejected')),
      person.answer(/Code \(/, '111222'),
    ]);
    await tab.evaluate('code.oninput = null');
    await Promise.all([enterCode(), person.answer(/Code \(/, '333-444')]);
    assert.equal((await submitted(tab)).code, '333444');
  });

  test('is a login that is not saved, which can be tried again or given up', async (t) => {
    const { home, tab, person } = all;
    const setMode = (mode) => chmodSync(home.path('vault.enc'), mode);
    t.after(() => setMode(0o600));
    const enter = async (password, meanwhile = () => {}) => {
      await person.answer(/Username/, 'newt');
      meanwhile();
      await person.answer(/Password \(/, password);
    };
    await tab.goto(site.originOf('fresh'));
    const saving = tab.send('Vault.saveLogin');
    await enter('x'.repeat(1025));
    await person.shows(/did not work: nothing was saved: password is over 1024 bytes/);
    await enter(PASSWORD, () => setMode(0o666));
    await person.shows(/the vault can't be written/);
    setMode(0o600);
    await person.answer(/same login again/, 'y');
    await saving;
    assert.equal((await submitted(tab)).password, PASSWORD);

    await tab.goto(site.originOf('other'));
    const refused = assert.rejects(tab.send('Vault.saveLogin'), refusal('vault_unavailable'));
    await enter(PASSWORD, () => setMode(0o666));
    await Promise.all([refused, person.answer(/same login again/, 'n')]);
  });
});

describe('a question goes when the vault settles it', () => {
  const all = withProxy(() => {
    const wiki = bwLogin('Wiki', site.originOf('wiki'), { username: 'ann', password: PASSWORD });
    return homeWithManagers({ local: [login(site.origin), card(site.origin)], bw: [wiki] }).home;
  });
  const edit = (...flags) => all.home.must(['vault', 'edit', 'shop', ...flags]);
  /** Changes the vault once the question is on the terminal, and gives the outcome of `work`. */
  async function meanwhile(work, asked, change) {
    const changed = all.person.shows(asked).then(change);
    const [outcome] = await Promise.all([work, changed.then(() => all.person.shows(/withdrawn/))]);
    return outcome;
  }

  test('for a login, a code, a box, a member and a card', async () => {
    const { home, tab } = all;
    await tab.goto(site.originOf('late'));
    const add = () => home.add(login(site.originOf('late'), { name: 'late' }));
    await meanwhile(tab.send('Vault.saveLogin'), /Username/, add);
    assert.equal((await submitted(tab)).password, PASSWORD);

    await tab.goto(site.page(`${codeForm()}<input id=answer name=answer>`));
    const input = JSON.stringify({ totp: KEY });
    const addKey = () => home.must(['vault', 'edit', 'shop', '--stdin'], { input });
    await meanwhile(tab.enter('#code', '{{vault:shop.otp}}'), /Code \(/, addKey);
    const addBox = () => edit('--add-box', 'otp answer');
    await meanwhile(tab.enter('#answer', '{{vault:shop.otp}}'), ALLOW, addBox);

    await tab.goto(site.origin);
    await tab.enter('#password', PLACEHOLDER);
    const addMember = () => edit('--add-member', '/rpc x');
    await meanwhile(post(tab, '/rpc', '{ x: password.value }'), ALLOW, addMember);
    assert.equal((await site.takeForm('/rpc')).x, PASSWORD);

    await tab.goto(site.page(FIELDS));
    const refused = assert.rejects(tab.enter('#number', NUMBER), refusal('unknown_item'));
    await meanwhile(refused, ALLOW, () => home.must(['vault', 'rm', 'visa']));
  });

  test("and a subdomain is offered a manager's login, with a warning", async () => {
    const { home, tab, person } = all;
    await tab.goto(site.originOf('id.wiki'));
    const filling = tab.enter('#password', '{{vault:password}}');
    await person.shows(/1: "bw:wiki" \(ann\), saved for http:\/\/wiki[^]*strangers/);
    await person.answer(/Use which/, '1');
    await filling;
    assert.equal((await submitted(tab)).password, PASSWORD);
    assert.ok(!home.items().some(({ name }) => name.startsWith('id.')));
  });
});

describe('a master password', () => {
  const all = withProxy(() => {
    const { home } = homeWithManagers({ bw: [] });
    delete home.env.BW_SESSION;
    return home;
  });

  test('is not asked for once the console has unlocked the manager', async () => {
    const { home, tab, person } = all;
    const unlocking = tab.send('Vault.unlock', { source: 'bw' });
    await person.shows(/Master password/);
    const calls = await Calls.enter(home);
    await calls.call('managers/unlock', { source: 'bw', password: MASTER_PASSWORD });
    await Promise.all([unlocking, person.shows(/withdrawn/)]);

    for (const enabled of [false, true])
      await calls.call('managers/switch', { source: 'bw', enabled });
    const refused = assert.rejects(tab.send('Vault.unlock', { source: 'bw' }), /did not take/);
    for (let count = 0; count < 3; count += 1) await person.answer(/Master password \(/, 'a slip');
    await Promise.all([
      refused,
      person.shows(/did not work: Bitwarden did not take .* stays locked/),
    ]);
  });
});

describe('a read-only proxy', () => {
  const all = withProxy(
    () => {
      const debit = bwItem(3, 'Debit', { card: { number: CARD_NUMBER } });
      return homeWithManagers({ local: [login(site.origin, { totp: KEY })], bw: [debit] }).home;
    },
    { FILLGATE_READ_ONLY: 'true', FILLGATE_RUNTIME_DIR: scratch() },
  );

  test('asks nothing that it would have to save', async () => {
    const { tab, person } = all;
    await tab.goto(site.originOf('www.shop'));
    await assert.rejects(tab.send('Vault.saveLogin'), /unknown_item: .*read-only.*--add-origin/);
    await tab.goto(site.page(`${FIELDS}<input id=answer name=answer>`));
    await assert.rejects(tab.enter('#number', '{{vault:bw:debit.number}}'), /read-only/);
    await assert.rejects(tab.enter('#answer', '{{vault:shop.otp}}'), /wrong_field: .*--add-box/);
    await tab.goto(site.page('<input id=password type=password pattern="x">'));
    await assert.rejects(tab.enter('#password', PLACEHOLDER), /--direct password`$/);
    await tab.goto(site.origin);
    await tab.enter('#password', PLACEHOLDER);
    assert.equal(await post(tab, '/rpc', '{ x: password.value }'), 'failed');
    assert.match(await lastRefusal(tab), /read-only.*--add-member/);
    assert.equal(person.prompts(), 0);
  });
});
