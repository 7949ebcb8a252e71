// Turns the person's mouse, touches and keys into input for a taken tab.
import { call } from './api.js';
import { showError, toast } from './dialogs.js';

const MAX_BATCH = 100;
const MAX_PASTE = 32_768;
/** A touch that moves further scrolls the page. */
const TAP_PIXELS = 8;
/** A touch that rests this long first drags instead, as a slider needs. */
const HOLD = 400;
const DOUBLE_CLICK = 400;
const LINE_PIXELS = 40;
const BACKSPACE = { key: 'Backspace', code: 'Backspace', number: 8, modifiers: 0, types: false };
const ENTER = { ...BACKSPACE, key: 'Enter', code: 'Enter', number: 13 };
/** A phone's keyboard reports a Backspace only if there is something to delete. */
const PADDING = '  ';

/**
 * Sends input in order, each with the origin that the person saw when they made it.
 * @param {number} id the hand-over's
 * @param {() => LivePage | undefined} shown
 */
export function inputQueue(id, shown) {
  /** @type {{tab: string, origin: string | null, inputs: LiveInput[]}[]} */
  const batches = [];
  let sending = Promise.resolve();

  const sendNext = async () => {
    const isWhole = await call('tabs/input', { id, ...batches.shift() });
    if (!isWhole) toast('The tab went to another site, so some typing was not sent.', 'bad');
  };

  /** @param {LiveInput} input */
  const send = (input) => {
    const page = shown();
    if (!page) return;
    const [{ tab }, origin, last] = [page, page.page?.origin ?? null, batches.at(-1)];
    const isFull = !last || last.inputs.length >= MAX_BATCH || input.kind === 'text';
    if (isFull || last.tab !== tab || last.origin !== origin) {
      batches.push({ tab, origin, inputs: [input] });
      sending = sending.then(sendNext).catch((error) => {
        if (error.status !== 404) showError(error);
      });
    } else if (!merge(last.inputs[last.inputs.length - 1], input)) {
      last.inputs.push(input);
    }
  };
  return { send, emptied: () => sending };
}

/**
 * Folds a move or a scroll into the one that still waits, so that the page never lags behind.
 * @param {LiveInput} waiting
 * @param {LiveInput} next
 */
function merge(waiting, next) {
  if (waiting.kind === 'wheel' && next.kind === 'wheel') {
    const [across, down] = [waiting.across + next.across, waiting.down + next.down];
    return Object.assign(waiting, next, { across, down });
  }
  const isMove = (/** @type {LiveInput} */ it) => it.kind === 'mouse' && it.action === 'move';
  return isMove(waiting) && isMove(next) && Object.assign(waiting, next);
}

/** @typedef {{canvas: HTMLCanvasElement, pane: HTMLElement, keyboard: HTMLTextAreaElement, send: (input: LiveInput) => void}} Parts */

/** @param {Parts} parts */
export function listenForInput(parts) {
  listenForPointers(parts);
  listenForTyping(parts);
}

/** @param {MouseEvent | KeyboardEvent} event */
const modifiersOf = ({ altKey, ctrlKey, metaKey, shiftKey }) =>
  +altKey + 2 * +ctrlKey + 4 * +metaKey + 8 * +shiftKey;

/** @param {Parts} parts */
function listenForPointers({ canvas, pane, keyboard, send }) {
  /** @type {{first: PointerEvent, last: PointerEvent, does?: 'scroll' | 'drag'} | undefined} */
  let touch;
  let click = { count: 0, time: -Infinity, x: 0, y: 0 };

  /** @param {MouseEvent} event */
  const placeOf = ({ clientX, clientY }) => {
    const { left, top, width, height } = canvas.getBoundingClientRect();
    return { x: (clientX - left) / width, y: (clientY - top) / height };
  };
  /** @type {(action: 'down' | 'up' | 'move', event: PointerEvent, buttons?: number) => void} */
  const mouse = (action, event, buttons = event.buttons) => {
    const { timeStamp: time, clientX: x, clientY: y } = event;
    if (action === 'down') {
      const isNear = Math.hypot(x - click.x, y - click.y) < TAP_PIXELS;
      const isRepeat = isNear && time - click.time < DOUBLE_CLICK;
      click = { count: isRepeat ? (click.count % 3) + 1 : 1, time, x, y };
    }
    const [button, count] = [Math.max(0, event.button), action === 'move' ? 0 : click.count];
    const modifiers = modifiersOf(event);
    send({ kind: 'mouse', action, ...placeOf(event), button, buttons, count, modifiers });
  };
  /**
   * Pans an enlarged picture, and scrolls the page by what is left over.
   * @type {(event: MouseEvent, across: number, down: number, scale: number) => void}
   */
  const scroll = (event, across, down, scale) => {
    const { scrollLeft, scrollTop } = pane;
    pane.scrollBy(across, down);
    across = pane.scrollLeft === scrollLeft ? across * scale : 0;
    down = pane.scrollTop === scrollTop ? down * scale : 0;
    if (across || down) send({ kind: 'wheel', ...placeOf(event), across, down });
  };

  canvas.onpointerdown = (event) => {
    if (!event.isPrimary) return;
    canvas.setPointerCapture(event.pointerId);
    if (event.pointerType === 'touch') return void (touch = { first: event, last: event });
    keyboard.focus({ preventScroll: true });
    mouse('down', event);
  };
  canvas.onpointermove = (event) => {
    if (!event.isPrimary) return;
    if (!touch) return mouse('move', event);
    const { first, last } = touch;
    if (!touch.does) {
      const distance = Math.hypot(event.clientX - first.clientX, event.clientY - first.clientY);
      if (distance < TAP_PIXELS) return;
      touch.does = event.timeStamp - first.timeStamp < HOLD ? 'scroll' : 'drag';
      if (touch.does === 'drag') mouse('down', first, 1);
    }
    touch.last = event;
    if (touch.does === 'drag') return mouse('move', event, 1);
    const [across, down] = [last.clientX - event.clientX, last.clientY - event.clientY];
    scroll(first, across, down, canvas.width / canvas.offsetWidth);
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => {
    if (!event.isPrimary) return;
    if (touch && !touch.does && event.type === 'pointerup') {
      mouse('move', touch.first, 0);
      mouse('down', touch.first, 1);
      mouse('up', touch.first, 0);
    } else if (!touch || touch.does === 'drag') {
      mouse('up', touch?.last ?? event, 0);
    }
    touch = undefined;
  };
  // The focus must stay in the box that takes the keys.
  canvas.oncontextmenu = canvas.onmousedown = (event) => event.preventDefault();
  const turn = (/** @type {WheelEvent} */ event) => {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : LINE_PIXELS;
    scroll(event, event.deltaX * unit, event.deltaY * unit, 1);
  };
  canvas.addEventListener('wheel', turn, { passive: false });
}

/** @param {Parts} parts */
function listenForTyping({ keyboard, send }) {
  /** The box held this when its last change was sent. */
  let known = PADDING;
  const reset = () => (keyboard.value = known = PADDING);
  /** @param {typeof BACKSPACE} key */
  const press = (key) => [true, false].forEach((is_down) => send({ kind: 'key', is_down, ...key }));

  keyboard.onkeydown = keyboard.onkeyup = (event) => {
    const { key, code, keyCode: number, ctrlKey, metaKey } = event;
    if (key === 'F2') return;
    event.stopPropagation();
    if (key === 'Escape' && event.shiftKey) return keyboard.blur();
    const isCommand = (ctrlKey || metaKey) && !event.getModifierState('AltGraph');
    const isPaste =
      (isCommand && key.toLowerCase() === 'v') || (key === 'Insert' && event.shiftKey);
    // These reach the box, and are sent as its text.
    if (isPaste || event.isComposing || number === 229 || key === 'Dead') return;
    event.preventDefault();
    const [is_down, types] = [event.type === 'keydown', [...key].length === 1 && !isCommand];
    const modifiers = types ? 8 * +event.shiftKey : modifiersOf(event);
    send({ kind: 'key', is_down, key, code, number, modifiers, types });
    if (is_down) reset();
  };
  keyboard.onpaste = (event) => {
    event.preventDefault();
    const text = event.clipboardData?.getData('text/plain') ?? '';
    if (text.length > MAX_PASTE) {
      toast(`Paste at most ${MAX_PASTE.toLocaleString()} characters at a time.`, 'bad');
    } else if (text) {
      send({ kind: 'text', text: text.toWellFormed() });
    }
  };
  // A phone's keyboard and an input method rewrite the word that is being typed.
  keyboard.oninput = (event) => {
    const [before, after] = [[...known], [...keyboard.value]];
    const differs = before.findIndex((character, at) => character !== after[at]);
    const kept = differs < 0 ? before.length : differs;
    before.slice(kept).forEach(() => press(BACKSPACE));
    const added = after.slice(kept).join('');
    if (added === '\n') press(ENTER);
    else if (added) send({ kind: 'text', text: added });
    known = keyboard.value;
    if (!(/** @type {InputEvent} */ (event).isComposing)) reset();
  };
  keyboard.addEventListener('compositionend', reset);
  keyboard.onfocus = keyboard.onblur = reset;
}
