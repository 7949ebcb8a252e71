// Reports what a person types while they have a tab, so that it can be masked before they leave.
/* global keepMasked, keepWhole, otherInputs, inputsAround, isMasked, ownOrigin */
/* exported watchTyping */

const MAX_TYPED = 65_536;
const MIN_ROW = 4;
const MAX_ROW_DEPTH = 3;
/** A list that the browser draws outside the page is missing from the console's live view. */
const LISTS_IN_PAGE =
  'select:not([multiple], [size]):is(:hover, :focus, :open), ::picker(select) ' +
  '{ appearance: base-select !important }';

/**
 * @typedef {object} Edit
 * @property {Element} place a box, the holder of a row of boxes, or any other element that got text
 * @property {() => string} read
 * @property {string} value
 * @property {'password' | 'code' | 'text'} kind
 */

/**
 * @param {(report: string) => void} send
 * @param {string} signal the name of the event by which a later fill takes over a box
 * @returns {() => void} ends the watch, after a last report
 */
function watchTyping(send, signal) {
  const ended = new AbortController();
  /** @type {Edit | undefined} */
  let edit;
  /** @type {Map<HTMLInputElement, Edit>} */
  const edited = new Map();
  /** A show-password button changes a box's type. */
  const passwords = new WeakSet();
  let hasHadKey = false;

  /** @type {(edit: Edit, value: string, isDone: boolean) => void} */
  const report = ({ place, kind }, value, isDone) => {
    const username = kind === 'password' ? usernameFor(place) : null;
    const text = value.slice(0, MAX_TYPED).toWellFormed();
    const isName = place.matches('[type=email], [autocomplete*=username], [name*=user i]');
    send(JSON.stringify({ origin: ownOrigin(), typed: { text, kind, username, isName, isDone } }));
  };

  const reportFocus = (isPress = false) => send(JSON.stringify({ origin: ownOrigin(), isPress }));

  const finish = () => {
    if (!edit) return;
    // An input mask may have regrouped the text since.
    const now = edit.read();
    report(edit, edit.value, true);
    if (now && now !== edit.value) report(edit, now, true);
    edit = undefined;
  };

  /** @param {Box} box */
  const noteBox = (box) => {
    const row = rowAround(box);
    const place = row?.holder ?? box;
    if (edit?.place !== place) finish();
    const read = () => (row?.boxes ?? [box]).map(({ value }) => value).join('');
    const isCode = row || box.autocomplete.includes('one-time-code');
    const isPassword = passwords.has(box) || isMasked(box) || /password/.test(box.autocomplete);
    edit = { place, read, value: read(), kind: isCode ? 'code' : isPassword ? 'password' : 'text' };
    if (!row && box instanceof HTMLInputElement) edited.set(box, edit);
    report(edit, edit.value, false);
  };

  /**
   * Follows an element whose value can't be read: an editor, or the host of a closed shadow root.
   * @type {(place: Element, event: InputEvent) => void}
   */
  const noteText = (place, { inputType, data, dataTransfer }) => {
    if (edit?.place !== place) finish();
    const before = edit?.value ?? '';
    const added = data ?? dataTransfer?.getData('text/plain') ?? '';
    const value = inputType === 'deleteContentBackward' ? before.slice(0, -1) : before + added;
    edit = { place, read: () => '', value, kind: 'text' };
    report(edit, value, false);
  };

  /**
   * An input mask may change the box by itself, with no input event.
   * @param {EventTarget} target
   */
  const noteIfChanged = (target) => {
    if (!isTextBox(target)) return;
    const before = target.value;
    // The page has emptied the box, as it does when it sends a message.
    if (before === '' && edit?.place === target) finish();
    setTimeout(() => {
      if (!ended.signal.aborted && ![before, ''].includes(target.value)) noteBox(target);
    });
  };

  /** @type {Record<string, (target: EventTarget, event: Event) => void>} */
  const handlers = {
    input(target, event) {
      if (isTextBox(target)) noteBox(target);
      else if (target instanceof Element && event instanceof InputEvent) noteText(target, event);
    },
    keydown(target, event) {
      const { key } = /** @type {KeyboardEvent} */ (event);
      // The focus may have been here before anyone listened for reports.
      if (key.length === 1 && !hasHadKey) reportFocus();
      hasHadKey ||= key.length === 1;
      if (key === 'Enter') finish();
      else noteIfChanged(target);
    },
    paste: noteIfChanged,
    focusin: () => reportFocus(),
    focusout: (target) => edit?.place === target && finish(),
    pointerdown() {
      finish();
      reportFocus(true);
    },
  };
  for (const [type, handle] of Object.entries(handlers)) {
    const listener = (/** @type {Event} */ event) => {
      const [target] = event.composedPath();
      if (target instanceof HTMLInputElement && target.type === 'password') passwords.add(target);
      if (event.isTrusted) handle(target, event);
    };
    addEventListener(type, listener, { capture: true, signal: ended.signal });
  }
  // The focus may have come into a frame before this script did.
  if (document.hasFocus() && document.activeElement?.matches('input, textarea')) reportFocus();
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(LISTS_IN_PAGE);
  document.adoptedStyleSheets.push(sheet);

  return () => {
    finish();
    ended.abort();
    document.adoptedStyleSheets = document.adoptedStyleSheets.filter((other) => other !== sheet);
    for (const [box, { kind }] of edited) {
      if (!box.isConnected || box.value.length < MIN_ROW - 1) continue;
      const values = new Map(inputsAround(box).map((input) => [input, input.value]));
      if (kind === 'password') keepMasked(box, box.value, signal);
      keepWhole(box, box.value, otherInputs(box, values), signal);
    }
    edited.clear();
  };
}

/**
 * @param {EventTarget} target
 * @returns {target is Box}
 */
function isTextBox(target) {
  if (target instanceof HTMLTextAreaElement) return true;
  return (
    target instanceof HTMLInputElement && !/^(checkbox|radio|range|file|color)$/.test(target.type)
  );
}

/**
 * Finds the row of one-character boxes that a box is in, if any.
 * @param {Box} box
 */
function rowAround(box) {
  let holder = box.parentElement;
  for (let depth = 0; holder && depth < MAX_ROW_DEPTH; depth += 1, holder = holder.parentElement) {
    const boxes = [...holder.querySelectorAll('input')].filter((it) => it.type !== 'hidden');
    const isSingle = (/** @type {HTMLInputElement} */ it) =>
      it.value.length <= 1 && (it.maxLength === 1 || it.offsetWidth < 2 * it.offsetHeight);
    if (boxes.length >= MIN_ROW) return boxes.every(isSingle) ? { holder, boxes } : undefined;
  }
}

/**
 * Returns the text of the last box before a password box that could hold a username.
 * @param {Element} box
 */
function usernameFor(box) {
  const { form } = /** @type {HTMLInputElement} */ (box);
  const inputs = inputsAround(box).filter((input) => input.form === form);
  const before = inputs.slice(0, inputs.indexOf(/** @type {HTMLInputElement} */ (box)));
  const isName = (/** @type {HTMLInputElement} */ input) =>
    /^(text|email|tel)$/.test(input.type) && input.value && !/password/.test(input.autocomplete);
  return before.findLast(isName)?.value.toWellFormed() ?? null;
}
