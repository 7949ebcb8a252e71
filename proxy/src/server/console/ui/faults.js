// What the page shows when a view can't be loaded or a form is refused.
import { coalesced } from './api.js';
import { button, h } from './dom.js';
import { icon } from './icons.js';
import { patch } from './patch.js';
import { sentence, withCode } from './words.js';

/**
 * Makes the loader of a view's list. While it fails, the list says why, and shows nothing stale.
 * @param {HTMLElement} list
 * @param {string} title the heading over an error
 * @param {() => Promise<void>} fill
 * @param {() => void} [forget] drops what was loaded before
 */
export function loader(list, title, fill, forget) {
  /** @type {string | undefined} */
  let loaded;
  const load = coalesced(fill, ({ message }) => {
    loaded = undefined;
    forget?.();
    patch(
      list,
      h(
        'div',
        { className: 'empty failed', role: 'alert', key: 'failed' },
        icon('refused'),
        h('h3', {}, title),
        h('p', {}, ...withCode(sentence(message))),
        button('Try again', () => load(), '', 'retry'),
      ),
    );
  });
  /** @param {string} revision */
  const follow = (revision) => {
    if (revision === loaded) return;
    loaded = revision;
    load();
  };
  return { load, follow };
}

/**
 * Ties a control to its key in the proxy's calls and errors.
 * @template {HTMLElement} Control
 * @param {string} key
 * @param {Control} control
 */
export function sentAs(key, control) {
  control.dataset.sentAs = key;
  return control;
}

/**
 * Returns the proxy's reason for refusing a form in the form's own words, and goes to the box that
 * it is about. The proxy's reasons start with a key, such as `totp` or `entry 2 of origins`.
 * @param {HTMLFormElement} form
 * @param {string} reason
 */
export function pointAtFault(form, reason) {
  const listed = reason.replace(/^site (\d+):/, 'entry $1 of sites:');
  const [, entry, key = '', rest = ''] = listed.match(/^(?:entry (\d+) of )?([\w.]+)(.*)$/s) ?? [];
  const isName = /^(an \w+ named|an agent's name|the name) /.test(reason);
  const box = form.querySelector(`[data-sent-as="${CSS.escape(isName ? 'name' : key)}"]`);
  const title = box?.closest('.field')?.firstChild?.textContent;
  if (!(box instanceof HTMLInputElement || box instanceof HTMLTextAreaElement)) return reason;

  box.ariaInvalid = 'true';
  box.addEventListener('input', () => (box.ariaInvalid = null), { once: true });
  box.closest('details')?.setAttribute('open', '');
  box.focus();
  if (isName || !title) return reason;
  if (!entry) return title + rest.replace(/^ is missing/, ' is empty');
  // Blank lines are not sent, but the person counts them.
  const lines = box.value.split('\n').flatMap((line, index) => (line.trim() ? [index + 1] : []));
  return `${title}, line ${lines[Number(entry) - 1] ?? entry}${rest}`;
}
