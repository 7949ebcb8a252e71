// Guards that keep typing outside a box from reaching a question, a shortcut or another box.
import { h } from './dom.js';

/**
 * Takes a question's controls out of the tab order, except while the person is in it. A text can
 * hold Tab and Enter, so the only ways in are a click on a box and the function that this returns.
 * @param {HTMLFormElement} form
 */
export function guardEntry(form) {
  /** @type {HTMLElement[]} */
  const controls = Array.from(form.querySelectorAll('input, button'));
  /** @param {boolean} isIn */
  const mark = (isIn) => {
    form.classList.toggle('entered', isIn);
    controls.forEach((control) => (control.tabIndex = isIn ? 0 : -1));
  };
  mark(false);
  form.addEventListener('focusin', ({ target }) => target !== form && mark(true));
  form.addEventListener('focusout', ({ relatedTarget }) => {
    if (!(relatedTarget instanceof Node && form.contains(relatedTarget))) mark(false);
  });
  // A press that slid off a button would leave the focus there, for the next space to answer.
  form.querySelectorAll('button').forEach((it) => (it.onmousedown = (e) => e.preventDefault()));
  return () => {
    const box = form.querySelector('input:checked') ?? form.querySelector('input');
    /** @type {HTMLElement} */ (box ?? form).focus();
    mark(true);
  };
}

// A person who comes back from another window may type before looking, so no answer button keeps
// the focus.
addEventListener('blur', () => {
  const focused = document.activeElement;
  if (!(focused instanceof HTMLElement && focused.matches('.prompt, .prompt button'))) return;
  focused.blur();
  focused.closest('form')?.focus({ preventScroll: true });
});

// The first click of a double click may remove a question. The second must not reach what takes its
// place.
let wasInQuestion = false;
addEventListener(
  'click',
  (event) => {
    if (!event.isTrusted) return;
    const target = /** @type {Element} */ (event.target);
    if (event.detail <= 1)
      wasInQuestion = Boolean(target.closest('.prompt :is(button, canvas), .gone'));
    else if (wasInQuestion) {
      event.preventDefault();
      event.stopPropagation();
    }
  },
  true,
);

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

/** Swallows the rest of a text that is being typed outside any box. */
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
  // The note stays while another window has the focus, since the typing may go on afterwards.
  note.onblur = () => document.activeElement === note || setTimeout(() => note.remove());
  // Nothing outside the topmost dialog can take the focus.
  ([...document.querySelectorAll('dialog')].at(-1) ?? document.body).append(note);
  note.focus({ preventScroll: true });
}
