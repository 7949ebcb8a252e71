// Modal forms, and toasts that disappear by themselves.
import { button, byId, byKey, h, redraw } from './dom.js';
import { pointAtFault } from './faults.js';
import { sentence, withCode } from './words.js';

const TOAST_LASTS = 5000;

/** @type {Set<HTMLDialogElement>} the forms that wait for the page to connect again */
const setAside = new Set();

/**
 * @param {string} text
 * @param {string} [tone]
 */
export function toast(text, tone = '') {
  const note = h('p', { className: `toast ${tone}` }, ...withCode(text));
  byId('toasts').replaceChildren(note);
  setTimeout(() => note.remove(), TOAST_LASTS);
}

/** @param {Error} error */
export const showError = (error) => toast(sentence(error.message), 'bad');

/**
 * Opens a modal form. If `submit` fails, the form keeps its input, and says why.
 * @param {object} options
 * @param {string} options.title
 * @param {import('./dom.js').Child[]} options.content
 * @param {string} [options.action] the text of the button that submits
 * @param {(closed: AbortSignal) => Promise<unknown>} [options.submit]
 * @param {boolean} [options.isKept] what was typed outlasts a lost connection
 * @param {boolean} [options.isRisky] the focus starts on Cancel
 * @param {import('./dom.js').Child} [options.aside] an element for the footer's other end
 */
export function openDialog({ title, content, action, submit, isKept, isRisky, aside }) {
  const closed = new AbortController();
  const opener = document.activeElement?.getAttribute('data-key');
  const fault = h('p', { className: 'fault', role: 'alert' });
  const cancel = button(action ? 'Cancel' : 'Close', () => dialog.close());
  cancel.autofocus = Boolean(isRisky);
  const go = h('button', { className: isRisky ? 'danger' : 'primary' }, action);
  const form = h(
    'form',
    { autocomplete: 'off' },
    h('h2', {}, title),
    h('div', { className: 'content' }, ...content),
    fault,
    h('footer', {}, aside, h('span', { className: 'gap' }), cancel, action && go),
    // This button is last, so that it never gets the first focus. CSS shows it while a question is
    // open.
    button('A question waits', () => byId('waiting').click(), 'asking'),
  );
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    [form.ariaBusy, fault.textContent] = ['true', ''];
    form.querySelectorAll('[aria-invalid]').forEach((box) => (box.ariaInvalid = null));
    await submit?.(closed.signal).then(
      () => (setAside.delete(dialog), dialog.close()),
      (error) => {
        if (closed.signal.aborted) return showError(error);
        redraw(fault, ...withCode(sentence(pointAtFault(form, error.message))));
      },
    );
    form.ariaBusy = null;
  };
  const dialog = h('dialog', { ariaLabel: title, className: isKept ? 'kept' : '' }, form);
  dialog.onclose = () => {
    if (dialog.open) return;
    dialog.remove();
    if (setAside.has(dialog)) return;
    closed.abort();
    if (opener) byKey(opener)?.focus();
  };
  byId('app').append(dialog);
  dialog.showModal();
  return dialog;
}

/** Marks the open forms that are to come back, and returns whether any will. */
export function setFormsAside() {
  document
    .querySelectorAll('dialog')
    .forEach((it) => it.matches('.kept[open]') && setAside.add(it));
  return setAside.size > 0;
}

export function restoreForms() {
  for (const dialog of setAside) {
    byId('app').append(dialog);
    dialog.showModal();
  }
  setAside.clear();
}

/**
 * Returns a form's content for a read-only proxy, where it can be read but not changed.
 * @param {import('./dom.js').Child[]} content
 */
export function readOnlyContent(...content) {
  const parts = h('div', { className: 'read-only' }, ...content);
  // Unlike a disabled box, a read-only one can be scrolled and copied from.
  for (const control of parts.querySelectorAll('input, textarea, select')) {
    if (control.matches('[type=search]')) continue;
    control.setAttribute(control.matches(':read-write') ? 'readonly' : 'disabled', '');
    const hint = control.getAttribute('placeholder');
    if (hint) control.setAttribute('placeholder', hint.startsWith('Stored') ? 'Stored' : '');
  }
  return [readOnlyNote(), parts];
}

export const readOnlyNote = () =>
  h(
    'p',
    { className: 'notice' },
    'This proxy’s state folder is read-only. Make changes where it is written.',
  );
