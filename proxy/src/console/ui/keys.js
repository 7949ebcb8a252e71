// The keys that work outside a box. In a dialog, only the way to a question does.
import { openDialog } from './dialogs.js';
import { byId, byKey, h } from './dom.js';
import { focusPrompt } from './prompts.js';

const HELP = [
  ['p', 'Go to the next question'],
  ['y s n', 'In a question: allow, allow for the session, decline'],
  ['1 2 3', 'Activity, items, recordings'],
  ['/', 'Search'],
  ['j k', 'Next and previous in a list'],
  ['a', 'Among the items: add one'],
  ['Space ← →', 'In a recording: play or pause, and step'],
  ['t', 'Light or dark'],
  ['Esc', 'Leave a box, or close a dialog'],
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
    p: focusPrompt,
    j: () => step(1),
    k: () => step(-1),
    a: () => byKey('add')?.click(),
    '/': () => byKey('search')?.focus(),
    '?': showKeys,
  };
  document.addEventListener('keydown', (event) => {
    const { key, ctrlKey, metaKey, altKey } = event;
    const target = /** @type {HTMLElement} */ (event.target);
    const isForQuestion = key === 'p' && !target.matches(':read-write, select');
    const isBusy = byId('app').hidden || (document.querySelector('dialog') && !isForQuestion);
    if (isBusy || ctrlKey || metaKey || altKey) return;
    if (target.matches('input:read-write')) {
      if (key === 'Escape') target.blur();
      if (key === 'ArrowDown' && target.matches('[type=search]')) step(1);
    } else if (actions[key]) {
      event.preventDefault();
      actions[key]();
    }
  });
}

/** @param {number} by */
function step(by) {
  /** @type {HTMLElement[]} */
  const stops = Array.from(byId('view').querySelectorAll('a.row, button.row, .offer button'));
  stops[Math.max(0, stops.findIndex((stop) => stop.matches(':focus')) + by)]?.focus();
}
