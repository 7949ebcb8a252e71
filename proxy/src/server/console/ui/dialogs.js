// Modal forms, and toasts that disappear by themselves.
import { button, byId, byKey, h } from './dom.js';
import { sentence } from './words.js';

const TOAST_LASTS = 5000;

/**
 * @param {string} text
 * @param {string} [tone]
 */
export function toast(text, tone = '') {
  const note = h('p', { className: `toast ${tone}` }, text);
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
 * @param {() => Promise<unknown>} [options.submit]
 * @param {boolean} [options.isRisky] the focus starts on Cancel
 * @param {import('./dom.js').Child} [options.aside] an element for the footer's other end
 */
export function openDialog({ title, content, action, submit, isRisky, aside }) {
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
    await submit?.().then(
      () => dialog.close(),
      (error) => fault.append(sentence(error.message)),
    );
    form.ariaBusy = null;
  };
  const dialog = h('dialog', { ariaLabel: title }, form);
  dialog.onclose = () => {
    dialog.remove();
    if (opener) byKey(opener)?.focus();
  };
  byId('app').append(dialog);
  dialog.showModal();
  return dialog;
}
