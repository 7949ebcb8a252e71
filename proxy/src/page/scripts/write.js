// Puts a value into a field that was already judged.
/* global ownOrigin, describe, keepMasked */
/* exported write */

// Chrome still delivers a call that fillgate has given up on and reported as refused.
const WRITE_DEADLINE = performance.now() + 9000;

/**
 * Checks, selects and inserts in one synchronous run, so that no script of the page can move the
 * focus or the selection in between.
 * @param {HTMLInputElement} field
 * @param {{value: string, page: string, frame: string, kind: string, maskSignal: string}} order
 * @returns {'filled' | 'origin_changed' | 'field_changed' | 'too_short' | 'altered' | 'late'}
 */
function write(field, { value, page, frame, kind, maskSignal }) {
  if (performance.now() > WRITE_DEADLINE) return 'late';
  if (ownOrigin() !== frame || !isBelow(page)) return 'origin_changed';
  if (field.maxLength >= 0 && field.maxLength < value.length) return 'too_short';
  if (!isReady(field, kind)) return 'field_changed';
  // Insertion follows the selection, not the focus. Selecting can run the page's handlers.
  field.select();
  if (!isReady(field, kind)) return 'field_changed';

  if (maskSignal) keepMasked(field, value, maskSignal);
  const previous = field.value;
  document.execCommand('insertText', false, value);
  if (field.value === value) return 'filled';
  field.value = previous;
  field.dispatchEvent(new Event('input', { bubbles: true, composed: true }));
  return 'altered';
}

/**
 * @param {string} page the origin that the top frame must have
 * @returns {boolean}
 */
function isBelow(page) {
  const top = [location.origin, ...location.ancestorOrigins].at(-1);
  // A referrer policy can hide an ancestor. The browser has vouched for it all the same.
  return top === page || top === 'null';
}

/**
 * @param {HTMLElement} field
 * @param {string} kind
 * @returns {boolean}
 */
function isReady(field, kind) {
  const now = describe(field);
  const root = /** @type {Document | ShadowRoot} */ (field.getRootNode());
  return root.activeElement === field && now.kind === kind && now.visible && now.enabled;
}
