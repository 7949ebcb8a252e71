// Writes a value into a field that the rules have already approved.
/* global ownOrigin, kindOf, isEnabled, isVisible, keepMasked, inputsAround, optionFor, folded */
/* global keepWhole, otherInputs, keysFor, press, release */
/* exported write, erase */

// Chrome still delivers a call that fillgate has given up on and reported as refused.
const WRITE_DEADLINE = performance.now() + 9000;
/** How many characters an input mask may add to a value. */
const MAX_DECORATION = 64;

/**
 * @typedef {object} WriteRequest
 * @property {string} value
 * @property {string} field the name of the item's field
 * @property {string[]} spellings for a list
 * @property {string} page the origin that the top frame must have
 * @property {string} frame the origin that this document must have
 * @property {string} kind the kind of control that was judged
 * @property {boolean} focus whether to focus the field, or to require that it has the focus
 * @property {boolean} keys whether the page gets key events, as from typing
 * @property {string | null} maskSignal set for a secret
 */

/** @typedef {'origin_changed' | 'field_changed' | 'too_short' | 'no_option' | 'late'} Unwritten */

/**
 * Checks, selects and inserts in one synchronous run, so that no script of the page can move the
 * focus or the selection in between.
 * @param {HTMLInputElement | HTMLSelectElement} field
 * @param {WriteRequest} request
 * @returns {'filled' | {decorated: string} | 'key_taken' | 'altered' | 'emptied' | Unwritten}
 */
function write(field, request) {
  const { value, kind } = request;
  if (performance.now() > WRITE_DEADLINE) return 'late';
  if (ownOrigin() !== request.frame || !isBelow(request.page)) return 'origin_changed';
  if (request.focus) field.focus();
  if (!isReady(field, kind)) return 'field_changed';

  if (field instanceof HTMLSelectElement) {
    const option = optionFor(field, request.field, request.spellings);
    if (!option) return 'no_option';
    option.selected = true;
    announce(field);
    return option.selected ? 'filled' : 'altered';
  }
  if (field.maxLength >= 0 && field.maxLength < value.length) return 'too_short';
  // A page may spread what is inserted over the boxes beside this one.
  const previous = new Map([field, ...inputsAround(field)].map((input) => [input, input.value]));
  const others = otherInputs(field, previous);
  let lastKey;
  if (kind === 'month') {
    field.value = value;
    announce(field);
  } else {
    // The page gets each key, and the text only with the last, so it never holds part of a value.
    const keys = request.keys ? keysFor(value, request.maskSignal !== null) : [];
    field.select();
    if (request.maskSignal) keepMasked(field, value, request.maskSignal);
    for (const key of keys) {
      if (lastKey) release(field, lastKey);
      lastKey = key;
      // An input mask that acts on a key would build something else of keys that insert nothing.
      if (!press(field, key) || field.value !== previous.get(field)) {
        release(field, key);
        return 'key_taken';
      }
    }
    // Insertion follows the selection, not the focus. Selecting can run the page's handlers.
    field.select();
    if (!isReady(field, kind)) return 'field_changed';
    document.execCommand('insertText', false, value);
  }
  const held = field.value;
  if (lastKey) release(field, lastKey);
  // An input mask may regroup a card number or a date, and fill its empty places.
  const isSame = folded(held) === folded(value) && held.length <= value.length + MAX_DECORATION;
  if (held === value || (isSame && !['password', 'value'].includes(request.field))) {
    if (request.maskSignal) keepWhole(field, value, others, request.maskSignal);
    return held === value ? 'filled' : { decorated: held };
  }
  const changed = [...previous].filter(([input, text]) => input === field || input.value !== text);
  for (const [input, text] of changed) {
    input.value = text;
    announce(input);
  }
  return held === '' ? 'emptied' : 'altered';
}

/** @param {HTMLInputElement[]} fields */
function erase(...fields) {
  for (const field of fields) {
    field.value = '';
    announce(field);
  }
}

/** @param {Element} field */
function announce(field) {
  field.dispatchEvent(new Event('input', { bubbles: true, composed: true }));
  field.dispatchEvent(new Event('change', { bubbles: true }));
}

/**
 * @param {string} page the origin that the top frame must have
 * @returns {boolean}
 */
function isBelow(page) {
  const top = [location.origin, ...location.ancestorOrigins].at(-1);
  // A referrer policy can hide an ancestor, but fillgate has checked it through the browser.
  return top === page || top === 'null';
}

/**
 * @param {HTMLElement} field
 * @param {string} kind
 * @returns {boolean}
 */
function isReady(field, kind) {
  const root = /** @type {Document | ShadowRoot} */ (field.getRootNode());
  return (
    root.activeElement === field && kindOf(field) === kind && isEnabled(field) && isVisible(field)
  );
}
