// `fillgate run -- npx playwright test`, with a suite that knows nothing of fillgate.
import assert from 'node:assert/strict';
import { readFileSync, readdirSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { Home } from '../support/fillgate.js';
import { treeWithFfmpeg, underRun } from '../support/launching.js';
import { scratch } from '../support/scratch.js';
import { PASSWORD, PLACEHOLDER, assertNoLeak, directLogin, login } from '../support/secrets.js';
import { Site } from '../support/site.js';

const MODULES = fileURLToPath(new URL('../../node_modules', import.meta.url));
const CONFIG = `export default {
  workers: 2, fullyParallel: true, timeout: 120000, expect: { timeout: 20000 }, reporter: 'line',
  use: { video: 'on', trace: 'on', viewport: { width: 400, height: 300 } },
};`;
const suite = (origin) => `import { expect, test } from '@playwright/test';
for (const [at, text] of ${JSON.stringify([PLACEHOLDER, '{{vault:direct.password}}', PLACEHOLDER])}.entries()) {
  test('signs in ' + at, async ({ page }) => {
    await page.goto('${origin}');
    const box = page.locator('#password');
    await expect(box).not.toHaveValue(text);
    await box.fill(text);
    await expect(box).toHaveValue(text);
    await expect(box).not.toHaveValue('{{vault:other.password}}');
    await expect(box).not.toHaveValue('x' + text);
    await page.getByRole('button').click();
    await expect(page.locator('#done')).toHaveText('Done');
  });
}`;

test('a suite with two workers, video and traces signs in, and records no password', async (t) => {
  const [site, project] = [await Site.start(), scratch()];
  t.after(() => site.stop());
  const direct = 'Hm3PdY6c_Jn5RfA7s';
  const home = new Home([
    login(site.origin),
    directLogin(site.origin, { name: 'direct', password: direct }),
  ]);
  symlinkSync(MODULES, join(project, 'node_modules'));
  writeFileSync(join(project, 'package.json'), '{"type":"module"}');
  writeFileSync(join(project, 'playwright.config.js'), CONFIG);
  writeFileSync(join(project, 'sign-in.spec.js'), suite(site.origin));
  const { browsers } = JSON.parse(readFileSync(join(MODULES, 'playwright-core/browsers.json')));
  const tree = treeWithFfmpeg(browsers.find(({ name }) => name === 'ffmpeg').revision);

  const command = ['sh', '-c', `cd ${project} && node node_modules/@playwright/test/cli.js test`];
  const env = { PLAYWRIGHT_BROWSERS_PATH: tree };
  const { status, stdout, stderr } = await underRun(home, command, { env }).ended;
  assert.equal(status, 0, stdout + stderr);
  assert.match(stdout, /using 2 workers[^]*3 passed/);
  const sent = [await site.takeForm(), await site.takeForm(), await site.takeForm()];
  assert.deepEqual(sent.map((form) => form.password).sort(), [direct, PASSWORD, PASSWORD]);

  const results = readdirSync(join(project, 'test-results')).filter((name) => name[0] !== '.');
  assert.equal(results.length, 3);
  for (const folder of results.map((name) => join(project, 'test-results', name))) {
    assert.ok(statSync(join(folder, 'video.webm')).size > 1000);
    const trace = execFileSync('unzip', ['-p', join(folder, 'trace.zip'), '*.trace', '*.network']);
    assert.match(String(trace), /vault:/);
    for (const secret of [PASSWORD, direct]) assertNoLeak(String(trace), secret);
  }
});
