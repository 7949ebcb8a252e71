// Each party dying at each step of a fill, and writers of the vault that are killed.
import assert from 'node:assert/strict';
import { existsSync, watch } from 'node:fs';
import { after, before, describe, test } from 'node:test';
import { startChromium } from '../../support/chromium.js';
import { Rig, moment } from '../../support/fill-faults.js';
import { Home } from '../../support/fillgate.js';
import { times } from '../../support/resources.js';
import { login, refusal } from '../../support/secrets.js';

describe('at each step of a fill', () => {
  let rig;
  before(async () => (rig = await Rig.start()));
  after(() => rig.stop());

  test('the upstream link is cut', async () => {
    assert.ok((await rig.atEachStep(() => rig.cutLink())).every(({ error }) => error));
  });

  test('the tab crashes', async () => {
    let crashed;
    const crash = (tab) => rig.crashTab((crashed = tab));
    const recover = () => crashed && rig.closeTab(crashed).finally(() => (crashed = undefined));
    assert.ok((await rig.atEachStep(crash, { recover })).every(({ error }) => error));
  });

  test('the tab closes', async () => {
    const outcomes = await rig.atEachStep((tab) => rig.closeTab(tab));
    assert.ok(outcomes.every(({ error }) => error));
  });

  test('the client dies, and no later step is taken for it', async () => {
    const outcomes = await rig.atEachStep((tab) => {
      tab.client.socket.terminate();
      return moment();
    });
    for (const { isWritten, isAtWrite } of outcomes) assert.equal(isWritten, isAtWrite);
  });

  test('the approver dies, and no card is written, even after a yes', async () => {
    let approver;
    const prepare = async () => (approver = await rig.approver());
    const die = () => approver.destroy() && moment();
    const outcomes = await rig.atEachStep(die, { isCard: true, prepare, recover: die });
    for (const { error, isWritten } of outcomes.slice(0, -1)) {
      assert.match(String(error), refusal('headless_card_refused'));
      assert.ok(!isWritten);
    }
  });

  test('the browser is killed, and another takes its place', async () => {
    const replace = async () => {
      await rig.chromium.stop();
      rig.chromium = await startChromium();
    };
    assert.ok((await rig.atEachStep(replace)).every(({ error }) => error));
  });
});

test('200 kills in vault writes, beside another writer, lose no item', async (t) => {
  const item = (name) => login('https://shop.example', { name });
  const home = new Home(times(300, (n) => item(`old${n}`)));
  const saved = new Set(home.items().map(({ name }) => name));
  const add = (name) => {
    const writer = home.spawn(['vault', 'add', '--stdin']);
    writer.process.stdin.end(JSON.stringify(item(name)));
    return writer;
  };
  let [kills, tries, drafts] = [0, 0, 0];
  for (; kills < 200; tries++) {
    assert.ok(tries < 2000, `only ${kills} writes were struck`);
    const [name, rivalName] = [`victim${tries}`, `rival${tries}`];
    const victim = add(name);
    let rival;
    // The draft's first sign, or its second: as it is made, or once it has been written to.
    let signs = 1 + (tries % 2);
    const watcher = watch(home.folder, (_, file) => {
      if (file !== 'vault.enc.new' || --signs !== 0) return;
      victim.stop('SIGKILL');
      if (tries % 4 === 0) rival = add(rivalName);
    });
    const { status, signal } = await victim.ended;
    watcher.close();
    if (signal) kills++;
    if (status === 0) saved.add(name);
    if (rival) {
      assert.equal((await rival.ended).status, 0);
      saved.add(rivalName);
    }
    if (existsSync(home.path('vault.enc.new'))) drafts++;
    const now = new Set(home.items().map(({ name }) => name));
    assert.deepEqual(
      [...saved].filter((name) => !now.has(name)),
      [],
    );
    if (now.has(name)) saved.add(name);
  }
  t.diagnostic(`${kills} kills in ${tries} writes; ${drafts} left a draft behind`);
  assert.ok(drafts > 0);
});
