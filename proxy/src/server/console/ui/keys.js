// The keyboard shortcuts. F2, which no text holds, leads into a question from anywhere. The others
// work outside boxes, dialogs and questions, and any other character counts as stray typing.
import { openDialog } from './dialogs.js';
import { byId, byKey, h } from './dom.js';
import { enterNextPrompt } from './prompts.js';
import { catchTyping } from './stray.js';

const HELP = [
  ['F2', 'Go into the next question'],
  ['Ctrl Enter', 'In a question: approve. Tab leads to its boxes and its other answers'],
  ['1 2 3 4 5', 'Activity, items, recordings, agents, tabs'],
  ['/', 'Search'],
  ['j k', 'Next and previous in a list'],
  ['a', 'Among the items or the agents: add one'],
  ['Space ← →', 'In a recording: play or pause, and step'],
  ['t', 'Light or dark'],
  ['Esc', 'Leave a box, or close a dialog or a notice'],
];

export function showKeys() {
  const rows = HELP.map(([keys, does]) => {
    const caps = keys.split(' ').map((key) => h('kbd', {}, key));
    return h('tr', {}, h('td', {}, ...caps), h('td', {}, does));
  });
  openDialog({ title: 'Keys', content: [h('table', { className: 'keys' }, ...rows)] });
}

/** @param {Record<string, () => unknown>} more */
export function listenForKeys(more) {
  /** @type {typeof more} */
  const actions = {
    ...more,
    j: () => step(1),
    k: () => step(-1),
    a: () => byKey('add')?.click(),
    '/': () => byKey('search')?.focus(),
    '?': showKeys,
  };
  document.addEventListener('keydown', (event) => {
    const { key, ctrlKey, metaKey, altKey } = event;
    const target = /** @type {HTMLElement} */ (event.target);
    if (byId('app').hidden || ctrlKey || metaKey || altKey) return;
    const isInDialog = Boolean(document.querySelector('dialog'));
    if (key === 'F2') {
      event.preventDefault();
      enterNextPrompt();
    } else if (target.matches(':read-write, select')) {
      if (key === 'Escape' && !isInDialog) target.blur();
      if (key === 'ArrowDown' && target.matches('[type=search]')) step(1);
    } else if (Object.hasOwn(actions, key) && !isInDialog && !target.closest('.prompt')) {
      event.preventDefault();
      actions[key]();
    } else if (/^\S$/u.test(key)) {
      event.preventDefault();
      catchTyping();
    }
  });
}

/** @param {number} by */
function step(by) {
  /** @type {HTMLElement[]} */
  const stops = Array.from(byId('view').querySelectorAll('a.row, button.row, .offer button'));
  stops[Math.max(0, stops.findIndex((stop) => stop.matches(':focus')) + by)]?.focus();
}
