// The client of the proxy's API. The key is in `sessionStorage`, which, unlike a cookie, belongs to
// this tab and this port alone.

const STORAGE_KEY = 'pass';

export class Failure extends Error {
  /**
   * @param {string} message
   * @param {number} status 0 if the proxy did not answer
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @returns {{key: string, proof: string} | null} */
const credentials = () => JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? 'null');

let readOnly = false;
/** Returns whether the proxy's state folder is read-only, so that no change can be offered. */
export const isReadOnly = () => readOnly;

export const hasKey = () => credentials() !== null;

/** @param {string} ticket */
export async function enter(ticket) {
  sessionStorage.setItem(STORAGE_KEY, await (await post('enter', {}, ticket)).text());
}

/**
 * @param {string} name
 * @param {object} [body]
 * @param {AbortSignal} [signal] closes the call's connection
 * @returns {Promise<any>}
 */
export const call = async (name, body = {}, signal) =>
  (await post(name, body, undefined, signal)).json();

/**
 * @param {string} id
 * @param {Frame['picture']} picture
 */
export const fetchPicture = async (id, picture) =>
  createImageBitmap(await (await post('recordings/frame', { id, picture })).blob());

/**
 * Calls `take` with each state until the stream ends.
 * @param {(state: State) => void} take
 * @param {() => void} hear is called for any sign of life
 * @returns {Promise<void>}
 */
export async function watch(take, hear) {
  // A new login link may replace the key while this stream still uses the old one.
  const held = credentials();
  const response = await post('live', {}, held?.key).catch((error) =>
    held?.key === credentials()?.key ? Promise.reject(error) : undefined,
  );
  if (!response) return watch(take, hear);
  const body = /** @type {ReadableStream} */ (response.body);
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  try {
    for (let rest = '', piece; !(piece = await reader.read()).done; ) {
      hear();
      const lines = (rest + piece.value).trimStart().split('\n');
      rest = lines.pop() ?? '';
      for (const state of lines.map((line) => JSON.parse(line))) {
        // Another program that took the port after the proxy could ask for a master password.
        if (state.proof !== held?.proof) throw new Failure('this is not the same proxy', 401);
        readOnly = state.read_only;
        take(state);
      }
    }
  } finally {
    // A page that shows no prompts must not count as attending.
    reader.cancel().catch(() => {});
  }
}

/**
 * Makes a loader that never runs twice at once, and always runs after its last request.
 * @param {() => Promise<void>} load
 * @param {(error: Error) => void} fail
 */
export function coalesced(load, fail) {
  let [isRunning, isWanted] = [false, false];
  return async () => {
    isWanted = true;
    if (isRunning) return;
    isRunning = true;
    while (isWanted) {
      isWanted = false;
      await load().catch(fail);
    }
    isRunning = false;
  };
}

/**
 * @param {string} name
 * @param {object} body
 * @param {string} [credential]
 * @param {AbortSignal} [signal]
 */
export async function post(name, body, credential = credentials()?.key, signal) {
  const headers = { authorization: `Bearer ${credential}`, 'content-type': 'application/json' };
  const request = { method: 'POST', headers, body: JSON.stringify(body), signal };
  const response = await fetch(`api/${name}`, request).catch(() => {
    throw new Failure('the proxy does not answer', 0);
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: 'the call failed' }));
  const reason = response.status === 413 ? error.replace('a body is', 'a form holds') : error;
  throw new Failure(reason, response.status);
}
