// Helpers that build elements. Text only ever becomes a text node, so nothing that a page or an
// agent chose is parsed as markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]> & {key?: string}} properties
 *   `key` identifies the element across redraws.
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, { key, ...properties } = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  if (key) element.dataset.key = key;
  element.append(...nodes(children));
  return element;
}

/**
 * Replaces the content, and keeps the focus on the element that has the same key.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function redraw(parent, ...children) {
  const focused = parent.querySelector(':focus')?.getAttribute('data-key');
  parent.replaceChildren(...nodes(children));
  if (focused) byKey(focused, parent)?.focus({ preventScroll: true });
}

/**
 * @param {string} key
 * @param {ParentNode} parent
 * @returns {HTMLElement | null}
 */
export const byKey = (key, parent = document) =>
  parent.querySelector(`[data-key="${CSS.escape(key)}"]`);

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Spells out the characters that could reorder or hide the text around them.
 * @param {string} text
 */
export const plain = (text) =>
  text.replace(
    /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu,
    (mark) => `\\u{${mark.charCodeAt(0).toString(16)}}`,
  );

/** @param {Child[]} children */
export const nodes = (children) =>
  children.flatMap((child) => (!child ? [] : [typeof child === 'string' ? plain(child) : child]));

/**
 * @param {string} text
 * @param {string} [tone] good, warn or bad
 * @param {string} [title]
 */
export const badge = (text, tone = '', title = '') =>
  h('span', { className: `badge ${tone}`, title }, text);

/**
 * @param {string} text
 * @param {(click: Event) => unknown} onclick
 * @param {string} [className]
 * @param {string} [key]
 */
export const button = (text, onclick, className = '', key = '') =>
  h('button', { type: 'button', onclick, className, key }, text);

/**
 * @param {string} title
 * @param {HTMLElement} control
 * @param {string} [hint]
 */
export const field = (title, control, hint) =>
  h('label', { className: 'field' }, h('span', {}, title), control, hint && h('small', {}, hint));

/**
 * Returns a box for a secret, which the browser is asked neither to fill nor to check.
 * @param {Partial<HTMLInputElement>} [more]
 */
export const secretBox = (more) =>
  h('input', { type: 'password', autocomplete: 'new-password', spellcheck: false, ...more });

/**
 * @param {string} label
 * @param {() => unknown} oninput
 */
export const searchBox = (label, oninput) =>
  h('input', { type: 'search', placeholder: label, ariaLabel: label, oninput, key: 'search' });

/**
 * Returns a row of radio buttons.
 * @param {string} label
 * @param {Record<string, string>} choices titles by value; the first is chosen
 * @param {(value: string) => unknown} choose
 */
export function segments(label, choices, choose) {
  const options = Object.entries(choices).map(([value, title], index) => {
    const onchange = () => choose(value);
    const radio = h('input', { type: 'radio', name: label, checked: index === 0, onchange });
    return h('label', {}, radio, title);
  });
  return h('div', { className: 'segments', role: 'radiogroup', ariaLabel: label }, ...options);
}

/**
 * @param {Node} picture
 * @param {string} title
 * @param {Child[]} text
 */
export const empty = (picture, title, ...text) =>
  h('div', { className: 'empty' }, picture, h('h3', {}, title), h('p', {}, ...text));
