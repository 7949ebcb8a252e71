import { request } from 'node:http';
import { text } from 'node:stream/consumers';

/** A link that works once. */
export const linkFor = (home, ...args) => home.must(['console', '--print', ...args]).trim();
export const ticketOf = (link) => link.split('#ticket=')[1];

/** The console's calls, as its own page makes them. */
export class Calls {
  constructor(link, key = ticketOf(link)) {
    Object.assign(this, { origin: new URL(link).origin, key });
  }

  static async enter(home) {
    const calls = new Calls(linkFor(home));
    return Object.assign(calls, await calls.call('enter'));
  }

  /** A header that is `null` is left out. Gives the response with its body unread. */
  open(path, { method = 'POST', body = '{}', headers = {}, signal } = {}) {
    const { origin, key } = this;
    const usual = { origin, authorization: `Bearer ${key}`, 'content-type': 'application/json' };
    const sent = Object.entries({ ...usual, ...headers }).filter(([, value]) => value !== null);
    return new Promise((resolve, reject) => {
      request(
        origin + path,
        { method, headers: Object.fromEntries(sent), agent: false, signal },
        resolve,
      )
        .on('error', reject)
        .end(method === 'POST' ? body : undefined);
    });
  }

  async send(path, options) {
    const response = await this.open(path, options);
    return { status: response.statusCode, headers: response.headers, text: await text(response) };
  }

  async call(name, body = {}) {
    const { status, text } = await this.send(`/api/${name}`, { body: JSON.stringify(body) });
    if (status !== 200) throw new Error(`${status} ${text}`);
    return JSON.parse(text);
  }
}

/** The console in a person's own browser. `faults` collects script errors and CSP reports. */
export async function openConsole(browser, home, options = {}) {
  const page = await browser.newPage(options);
  page.setDefaultTimeout(20_000);
  page.faults = [];
  page.on('pageerror', (error) => page.faults.push(error.message));
  page.on('console', (message) => {
    if (/Content.Security|Trusted/i.test(message.text())) page.faults.push(message.text());
  });
  await page.goto(linkFor(home));
  await page.locator('#status strong').waitFor();
  return page;
}

/** Playwright's own `type` inserts a tab as text, where a person's moves the focus. */
export async function typeKeys(page, text) {
  for (const key of text) await page.keyboard.press(key === '\t' ? 'Tab' : key);
}
