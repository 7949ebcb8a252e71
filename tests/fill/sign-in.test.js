// The main job: a stock client signs in, the site gets the password, and the client never does.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { startChromium } from '../support/chromium.js';
import { LIBRARIES, connectPlaywright } from '../support/clients.js';
import { Home } from '../support/fillgate.js';
import { scratch } from '../support/scratch.js';
import {
  LOGINS,
  PASSWORD,
  PLACEHOLDER,
  assertLeak,
  assertNoLeak,
  assertStandIn,
} from '../support/secrets.js';
import { Site } from '../support/site.js';
import { tap } from '../support/tap.js';
import { tlsGateway } from '../support/tls.js';

const KINDS = Object.keys(LOGINS);

let site, chromium;
before(async () => {
  [site, chromium] = await Promise.all([Site.start(), startChromium()]);
});
after(() => Promise.all([site.stop(), chromium.stop()]));

const serve = (kind, options) => new Home([LOGINS[kind](site.origin)]).serve(options);

async function signIn({ connect, leave }, endpoint, password) {
  const relay = await tap(endpoint);
  const browser = await connect(relay.endpoint);
  try {
    const page = await browser.newPage();
    await page.goto(site.origin);
    await page.locator('#user').fill('octo');
    await page.locator('#password').fill(password);
    const readBack = await page.$eval('#password', (field) => field.value);
    const codes = await page.$eval('#password', ({ value }) =>
      [...value].map((c) => c.codePointAt(0)),
    );
    await page.click('button');
    await page.waitForSelector('#done');
    await page.close();
    return {
      readBack,
      held: String.fromCodePoint(...codes),
      frames: relay.frames,
      form: await site.takeForm(),
    };
  } finally {
    await leave(browser);
    relay.stop();
  }
}

async function assertSignsInUnseen(library, proxy, kind) {
  const { readBack, held, frames, form } = await signIn(library, proxy.endpoint, PLACEHOLDER);
  assert.deepEqual(form, { user: 'octo', password: PASSWORD, comment: '' });
  assert.equal(readBack, PLACEHOLDER);
  (kind === 'sealed' ? assertStandIn : assert.equal)(held, PASSWORD);
  assertNoLeak(frames);
}

for (const [name, library] of Object.entries(LIBRARIES)) {
  describe(name, () => {
    test('sees the password on a direct connection', async () => {
      assertLeak((await signIn(library, chromium.endpoint, PASSWORD)).frames);
    });

    for (const mode of ['launch', 'ws upstream', 'http upstream']) {
      for (const kind of KINDS) {
        test(`signs in unseen with a ${kind} fill, in ${mode} mode`, async (t) => {
          const upstream = { 'ws upstream': chromium.endpoint, 'http upstream': chromium.http }[
            mode
          ];
          const proxy = await serve(kind, { upstream });
          t.after(() => proxy.stop());
          await assertSignsInUnseen(library, proxy, kind);
        });
      }
    }
  });
}

describe('an upstream behind TLS and an API key', () => {
  const KEY = 'k3yOfTheCloudBrowser';
  let gateway;
  before(async () => (gateway = await tlsGateway(chromium.port, `apiKey=${KEY}`)));
  after(() => gateway.stop());

  for (const scheme of ['wss', 'https']) {
    for (const kind of KINDS) {
      test(`works over ${scheme} with a ${kind} fill, and its key is never logged`, async (t) => {
        const path = scheme === 'wss' ? new URL(chromium.endpoint).pathname : '/';
        const log = join(scratch(), 'traffic.jsonl');
        const proxy = await serve(kind, {
          upstream: `${scheme}://127.0.0.1:${gateway.port}${path}?apiKey=${KEY}`,
          args: ['--log-traffic', log],
          env: { SSL_CERT_FILE: gateway.authority, RUST_LOG: 'trace' },
        });
        t.after(() => proxy.stop());
        await assertSignsInUnseen(LIBRARIES.Playwright, proxy, kind);
        assertNoLeak([proxy.stderr, readFileSync(log, 'utf8')], KEY);
      });
    }
  }

  test('is refused if its certificate is not trusted', async () => {
    const url = `wss://127.0.0.1:${gateway.port}/?apiKey=${KEY}`;
    const { status, stderr } = await new Home().spawn(['serve', '--listen', '0', '--upstream', url])
      .ended;
    assert.equal(status, 1);
    assert.match(stderr, /can't connect to the upstream.*certificate/);
    assertNoLeak(stderr, KEY);
  });
});

for (const kind of KINDS) {
  test(`RUST_LOG=trace and the traffic log hold no ${kind} password and no token`, async (t) => {
    const log = join(scratch(), 'traffic.jsonl');
    const proxy = await serve(kind, {
      upstream: chromium.endpoint,
      args: ['--log-traffic', log],
      env: { RUST_LOG: 'trace' },
    });
    t.after(() => proxy.stop());
    await assertSignsInUnseen(LIBRARIES.Playwright, proxy, kind);
    const browser = await connectPlaywright(proxy.endpoint);
    await (await browser.newPage()).evaluate((both) => both, [proxy.endpoint, PASSWORD]);
    await browser.close();

    const text = readFileSync(log, 'utf8');
    assertNoLeak([proxy.stderr, text]);
    assertNoLeak([proxy.stderr, text], proxy.token);
    const rows = text.trimEnd().split('\n').map(JSON.parse);
    for (const row of rows)
      assert.deepEqual(Object.keys(row), ['time', 'client', 'direction', 'frame']);
    const typed = rows.findLast((row) => row.frame.method === 'Input.insertText');
    assert.deepEqual([typed.direction, typed.frame.params.text], ['from_client', PLACEHOLDER]);
    assert.ok(rows.some((row) => row.direction === 'to_client' && row.frame.id === typed.frame.id));
  });
}

test('the demo tells its story', async () => {
  const { status, stdout } = await new Home().spawn(['demo']).ended;
  assert.equal(status, 0);
  assert.match(
    stdout,
    /signed in[^]*It sees: \{\{vault:[^]*gets a stand-in[^]*origin_mismatch[^]*headless_card_refused/,
  );
});
