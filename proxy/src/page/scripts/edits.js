// Makes the first edit of a secret replace all of it, since what is left of one is not scrubbed.
/* global rootsOf, isMasked, folded */
/* exported keepWhole, otherInputs */

/** The kinds of edit whose event holds exactly the inserted text. */
const INSERTIONS = ['insertText', 'insertCompositionText', 'insertFromPaste', 'insertFromDrop'];

/** @typedef {HTMLInputElement | HTMLTextAreaElement} Box */

/**
 * Guards a field that was just filled, and each box that the page copies the secret to, as a
 * show-password button may.
 * @param {HTMLInputElement} field
 * @param {string} secret
 * @param {[HTMLInputElement, string][]} others what `otherInputs` returned before the fill
 * @param {string} signal the name of the event by which a later fill takes over the field
 */
function keepWhole(field, secret, others, signal) {
  /**
   * This text did not come from the fill, and so may equal a short secret by chance.
   * @type {WeakMap<Box, string>}
   */
  const typed = new WeakMap(others);
  /**
   * Each box that has held the secret maps to whether it still did when last checked.
   * @type {WeakMap<Box, boolean>}
   */
  const held = new WeakMap([[field, true]]);
  const bare = folded(secret);

  /** @param {Box} box */
  const holds = (box) => {
    const { value } = box;
    const isSecret = value === secret || (bare !== '' && folded(value) === bare);
    const isHeld = isSecret && typed.get(box) !== value;
    if (isHeld || held.has(box)) held.set(box, isHeld);
    return isHeld;
  };

  /** @type {(box: Box, event: Event) => void} */
  const selectAll = (box, event) => {
    if (holds(box) && mayEdit(event)) box.select();
  };

  /** @type {(box: Box, event: Event) => void} */
  const forbid = (box, event) => {
    if (holds(box)) event.preventDefault();
  };

  /**
   * Some edits ignore the selection: a drop, a step in a number box, an undo. They are corrected
   * before the page's handlers see them.
   * @type {(box: Box, event: Event) => void}
   */
  const settle = (box, event) => {
    const { inputType = '', data } = /** @type {InputEvent} */ (event);
    if (inputType.startsWith('history')) {
      // An undo could also bring back an earlier fill's secret, which nothing guards any more.
      if (held.has(box) && !holds(box)) box.value = '';
      return;
    }
    if (held.get(box)) {
      const inserted = (INSERTIONS.includes(inputType) && data) || '';
      if (box.value !== inserted) box.value = inserted;
      held.set(box, false);
    }
    typed.set(box, box.value);
  };

  const takeover = `${signal}-edits`;
  field.dispatchEvent(new Event(takeover));
  const retired = new AbortController();
  field.addEventListener(takeover, () => retired.abort(), { once: true });
  const handlers = {
    // An input mask may do the edit by itself, from the selection that it finds at one of these.
    keydown: selectAll,
    keypress: selectAll,
    paste: selectAll,
    compositionstart: selectAll,
    beforeinput: selectAll,
    copy: forbid,
    cut: forbid,
    dragstart: forbid,
    input: settle,
  };
  // The window gets each event first, but can't see into a closed shadow root.
  for (const target of [window, ...rootsOf(field).filter((root) => root !== document)]) {
    for (const [type, handle] of Object.entries(handlers)) {
      const listener = (/** @type {Event} */ event) => {
        const [box] = event.composedPath();
        const isBox = box instanceof HTMLInputElement || box instanceof HTMLTextAreaElement;
        if (isBox && event.isTrusted) handle(box, event);
      };
      target.addEventListener(type, listener, { capture: true, signal: retired.signal });
    }
  }
}

/**
 * Returns the other inputs that hold no secret of an earlier fill, with their text.
 * @param {HTMLInputElement} field
 * @param {Map<HTMLInputElement, string>} values
 * @returns {[HTMLInputElement, string][]}
 */
function otherInputs(field, values) {
  return [...values].filter(([box]) => box !== field && box.type !== 'password' && !isMasked(box));
}

/**
 * @param {Event} event
 * @returns {boolean} false for a key that only moves or submits
 */
function mayEdit(event) {
  if (!(event instanceof KeyboardEvent)) return true;
  return [...event.key].length === 1 || event.key === 'Backspace' || event.key === 'Delete';
}
