// Treats a box as a person at a keyboard would, for pages that wait for the focus or for keys.
/* global describe, isVisible, isEnabled, kindOf, erase */
/* exported keysFor, press, release, wakeBox, probe, focusedBeside, comesToHold */

const WAKE_MS = 300;
const POLL_MS = 20;

/**
 * @param {string} value
 * @param {boolean} isSecret a page may log each key, and no single character can be masked
 * @returns {string[]}
 */
function keysFor(value, isSecret) {
  const keys = [...value];
  return isSecret && keys.length > 1 ? keys.fill('x') : keys;
}

/**
 * @param {Element} field
 * @param {string} key
 * @returns {boolean} false if the page has taken the key for itself
 */
function press(field, key) {
  return sendKey(field, 'keydown', key) && sendKey(field, 'keypress', key);
}

/**
 * @param {Element} field
 * @param {string} key
 */
function release(field, key) {
  sendKey(field, 'keyup', key);
}

/**
 * @param {Element} field
 * @param {string} type
 * @param {string} key
 * @returns {boolean}
 */
function sendKey(field, type, key) {
  const upper = key.toUpperCase();
  const code = /\d/.test(key) ? `Digit${key}` : /[A-Z]/.test(upper) ? `Key${upper}` : '';
  const charCode = type === 'keypress' ? key.charCodeAt(0) : 0;
  // A symbol's character code is another key's, such as End or an arrow.
  const keyCode = charCode || (code ? upper.charCodeAt(0) : 0);
  const flags = { bubbles: true, cancelable: true, composed: true };
  return field.dispatchEvent(new KeyboardEvent(type, { key, code, keyCode, charCode, ...flags }));
}

/**
 * Focuses a box, and waits until it, or the one that takes its place, can be used.
 * @param {HTMLElement} opener
 * @param {boolean} isForPassword whether to wait for a password box, and to type a letter to get one
 * @returns {Promise<HTMLInputElement | null>} the box that now holds that letter
 */
async function wakeBox(opener, isForPassword) {
  const root = opener.getRootNode();
  openerRoots.set(opener, openerRoots.get(opener) ?? root);
  opener.focus();
  const isAwake = () => {
    const field = focusedBeside(opener);
    return isVisible(field) && isEnabled(field) && (!isForPassword || kindOf(field) === 'password');
  };
  if ((await comesTrue(isAwake)) || !isForPassword) return null;
  const field = focusedBeside(opener);
  if (!(field instanceof HTMLInputElement) || field.value || !field.matches(':focus')) return null;
  if (press(field, 'x')) document.execCommand('insertText', false, 'x');
  release(field, 'x');
  await comesTrue(isAwake);
  return field;
}

/**
 * A box that the page has replaced no longer knows its root.
 * @type {WeakMap<Element, Node>}
 */
const openerRoots = new WeakMap();

/**
 * Describes a box as it is once it has been woken, and leaves nothing in it.
 * @param {HTMLElement} opener
 * @param {boolean} isForPassword
 */
async function probe(opener, isForPassword) {
  const typedIn = await wakeBox(opener, isForPassword);
  const control = describe(focusedBeside(opener));
  if (typedIn) erase(typedIn);
  return { ...control, appending: false };
}

/**
 * @param {Element} opener
 * @returns {Element} the input that has the focus in the opener's tree, or else the opener
 */
function focusedBeside(opener) {
  const { activeElement } = /** @type {Document} */ (openerRoots.get(opener) ?? document);
  const isReplaced = !opener.checkVisibility() && activeElement instanceof HTMLInputElement;
  return isReplaced ? activeElement : opener;
}

/**
 * @param {HTMLInputElement} field
 * @param {string} text
 * @returns {Promise<boolean>}
 */
function comesToHold(field, text) {
  return comesTrue(() => field.value === text);
}

/**
 * @param {() => boolean} isTrue
 * @returns {Promise<boolean>}
 */
async function comesTrue(isTrue) {
  const deadline = performance.now() + WAKE_MS;
  while (!isTrue() && performance.now() < deadline) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
  return isTrue();
}
