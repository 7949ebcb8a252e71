// A sealed sign-in that was stopped is heard by Playwright's and Puppeteer's next action.
import assert from 'node:assert/strict';
import { after, before, describe } from 'node:test';
import { LIBRARIES } from '../support/clients.js';
import { Home } from '../support/fillgate.js';
import { testNotices } from '../support/notices.js';
import { PLACEHOLDER, login } from '../support/secrets.js';
import { Site } from '../support/site.js';
import { sleep } from '../support/wait.js';

const PLAYWRIGHT = {
  enter: ({ page }, id, text) => page.fill(`#${id}`, text),
  loud: {
    ariaSnapshot: ({ page }) => page.locator('body').ariaSnapshot(),
    content: ({ page }) => page.content(),
    evaluate: ({ page }) => page.evaluate(() => document.body.innerText),
    isVisible: ({ page }) => page.isVisible('#help'),
    waitFor: ({ page }) => page.locator('#help').waitFor(),
    waitForSelector: ({ page }) => page.waitForSelector('#help'),
    waitForFunction: ({ page }) => page.waitForFunction(() => true),
    click: ({ page }) => page.click('#help'),
    reload: ({ page }) => page.reload(),
    screenshot: ({ page }) => page.screenshot(),
    'a second fill': ({ page }) => page.fill('#password', PLACEHOLDER),
  },
  quiet: {
    'mouse.click': ({ page }) => page.mouse.click(300, 300),
    title: ({ page }) => page.title(),
    'a waitForURL that times out': ({ page }) =>
      assert.rejects(page.waitForURL('**/home', { timeout: 500 }), /Timeout/),
  },
};

const PUPPETEER = {
  enter: ({ page }, id, text) => page.type(`#${id}`, text),
  loud: {
    content: ({ page }) => page.content(),
    evaluate: ({ page }) => page.evaluate(() => document.title),
    'evaluate with a string': ({ page }) => page.evaluate('1 + 1'),
    $eval: ({ page }) => page.$eval('#help', (button) => button.id),
    'accessibility.snapshot': ({ page }) => page.accessibility.snapshot(),
    click: ({ page }) => page.click('#help'),
    reload: ({ page }) => page.reload(),
    screenshot: ({ page }) => page.screenshot(),
    'a second fill': ({ page }) => page.type('#password', PLACEHOLDER),
  },
  quiet: {
    waitForSelector: ({ page }) => page.waitForSelector('#help'),
    'a waitForSelector that times out': ({ page }) =>
      assert.rejects(page.waitForSelector('#home', { timeout: 500 }), /Waiting for selector/),
    'a second locator.fill, which times out': async ({ page }) => {
      const fill = page.locator('#password').setTimeout(3000).fill(PLACEHOLDER);
      await assert.rejects(fill, /Timed out/);
      // Its last try goes on typing, and must not run into the next test's keys.
      await sleep(3000);
    },
    'locator.click': ({ page }) => page.locator('#help').click(),
    'locator.fill': ({ page }) => page.locator('#comment').fill('text'),
  },
};

const startTracing = (page) => page.context().tracing.start({ screenshots: true, snapshots: true });

for (const [name, { connect, leave }, actions, prepare] of [
  ['Playwright', LIBRARIES.Playwright, PLAYWRIGHT],
  ['Playwright, with tracing on', LIBRARIES.Playwright, PLAYWRIGHT, startTracing],
  ['Puppeteer', LIBRARIES.Puppeteer, PUPPETEER],
]) {
  describe(name, () => {
    const running = {};
    let browser;
    before(async () => {
      running.site = await Site.start();
      running.proxy = await new Home([login(running.site.origin)]).serve();
      browser = await connect(running.proxy.endpoint);
      const page = await browser.newPage();
      await prepare?.(page);
      running.client = { page, open: (url) => page.goto(url), click: (id) => page.click(`#${id}`) };
    });
    after(async () => {
      await leave(browser);
      await Promise.all([running.site.stop(), running.proxy.stop()]);
    });
    testNotices(running, actions);
  });
}
