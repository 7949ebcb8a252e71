import { chromium } from 'playwright-core';
import puppeteer from 'puppeteer-core';

export const connectPlaywright = (endpoint) => chromium.connectOverCDP(endpoint);
export const connectPuppeteer = (endpoint) => puppeteer.connect({ browserWSEndpoint: endpoint });

/** What the two libraries spell differently. */
export const LIBRARIES = {
  Playwright: { connect: connectPlaywright, leave: (browser) => browser.close() },
  Puppeteer: { connect: connectPuppeteer, leave: (browser) => browser.disconnect() },
};

/** Each way to enter text. `frame` may be the page itself. */
export const ENTRIES = {
  Playwright: {
    fill: (page, frame, selector, text) => frame.locator(selector).fill(text),
    pressSequentially: (page, frame, selector, text) =>
      frame.locator(selector).pressSequentially(text),
    'keyboard.type': async (page, frame, selector, text) => {
      await frame.locator(selector).click();
      await page.keyboard.type(text);
    },
    'keyboard.insertText': async (page, frame, selector, text) => {
      await frame.locator(selector).focus();
      await page.keyboard.insertText(text);
    },
  },
  Puppeteer: {
    type: (page, frame, selector, text) => frame.type(selector, text),
    'locator.fill': (page, frame, selector, text) => frame.locator(selector).fill(text),
    sendCharacter: async (page, frame, selector, text) => {
      await frame.focus(selector);
      await page.keyboard.sendCharacter(text);
    },
  },
};
