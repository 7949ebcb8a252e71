// Keeps typing that has lost its box from reaching a shortcut, a button or another box.
import { h } from './dom.js';

/**
 * While the focus is in `note`, Esc is the only key that does anything in the page.
 * @param {HTMLElement} note
 * @param {() => void} dismiss
 */
export function swallowKeys(note, dismiss) {
  note.tabIndex = -1;
  note.role = 'alert';
  note.onkeydown = (event) => {
    event.stopPropagation();
    const isForBrowser = event.ctrlKey || event.metaKey || /^F\d/.test(event.key);
    if (!isForBrowser) event.preventDefault();
    if (event.key === 'Escape') dismiss();
  };
}

/** Takes the rest of a text that is being typed outside any box. */
export function catchTyping() {
  const before = document.activeElement;
  const text = 'You are typing outside a box, so keys are ignored. Press Esc, or click anywhere.';
  const note = h('p', { className: 'toast stray' }, text);
  const dismiss = () => {
    note.blur();
    if (before instanceof HTMLElement) before.focus({ preventScroll: true });
  };
  swallowKeys(note, dismiss);
  note.onclick = dismiss;
  // It stays while another window has the focus, since the typing may go on afterwards.
  note.onblur = () => document.activeElement === note || setTimeout(() => note.remove());
  // Nothing outside the topmost dialog can take the focus.
  ([...document.querySelectorAll('dialog')].at(-1) ?? document.body).append(note);
  note.focus({ preventScroll: true });
}
