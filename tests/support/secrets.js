import assert from 'node:assert/strict';

/** Its two ends are letters and digits, which nearly every encoding leaves as they are. */
export const PASSWORD = `Zq7xK2mV "a'&b%41 ü€<w9LpT4hR`;
export const PLACEHOLDER = '{{vault:shop.password}}';
export const CARD_NUMBER = '4539148803436467';

export const login = (origin, more = {}) => ({
  kind: 'login',
  name: 'shop',
  origins: [origin],
  username: 'octo',
  password: PASSWORD,
  ...more,
});

/** For a test of what guards a value that is in the page. A stand-in would pass it unguarded. */
export const directLogin = (origin, more) => login(origin, { sealed: false, ...more });

/** The login for each kind of fill. */
export const LOGINS = { sealed: login, direct: directLogin };

export const card = (origin, more = {}) => ({
  kind: 'payment',
  name: 'visa',
  origins: [origin],
  number: CARD_NUMBER,
  exp_month: '7',
  exp_year: '2029',
  cvc: '123',
  holder: 'Octo Cat',
  ...more,
});

/**
 * Whether a reader could recover 8 letters or digits in a row of `secret` from `text`. It shares
 * nothing with the product's scrubber: it decodes all that might be base64, and looks.
 */
export function leaks(text, secret = PASSWORD) {
  const runs = secret.toLowerCase().match(/[a-z\d]{8,}/g);
  const marks = runs.flatMap((run) => [...run.slice(7)].map((_, at) => run.slice(at, at + 8)));
  const holds = (encoded, depth) => {
    const plain = encoded.replace(/=(\\r\\n|\r\n)|\0|\\u0000/g, '');
    const digitsJoined = plain.replace(/(?<=\d)([ +-]|%20)(?=\d)/g, '');
    if (marks.some((mark) => `${plain}\n${digitsJoined}`.toLowerCase().includes(mark))) return true;
    const decodings = (run) => [0, 1, 2, 3].map((at) => Buffer.from(run.slice(at), 'base64'));
    const candidates = depth < 2 ? (plain.match(/[\w+/-]{12,}/g) ?? []).flatMap(decodings) : [];
    return candidates.length > 0 && holds(Buffer.concat(candidates).toString('latin1'), depth + 1);
  };
  return holds(text, 0);
}

export function assertNoLeak(texts, secret = PASSWORD) {
  const leaking = [texts].flat().filter((text) => leaks(text, secret));
  assert.deepEqual(
    leaking.map((text) => text.slice(0, 1500)),
    [],
  );
}

export function assertLeak(texts, secret = PASSWORD) {
  assert.ok(
    [texts].flat().some((text) => leaks(text, secret)),
    'the secret should show without the proxy',
  );
}

/** Asserts that `held`, which a page had, only stood in for `sent`, which its server got. */
export function assertStandIn(held, sent) {
  assert.equal(held.length, sent.length);
  assert.notEqual(held, sent);
}

/** For `assert.rejects`. */
export const refusal = (code) => new RegExp(`fillgate: ${code}: `);
