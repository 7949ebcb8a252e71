// Inspects a document from fillgate's isolated world.
/* global isVisible, isTransparent */
/* exported ownOrigin, focusedIn, describe, describeAll, countPlainControls, plainControls */

const MAX_TEXT = 200;
const NARROW_PIXELS = 80;
/** A common way to keep the browser's autofill out of a box. */
const READ_ONLY_UNTIL_FOCUS = '[onfocus*=readonly i]:not(:focus)';

/**
 * Returns the document's origin, if its URL and its security context agree on one. They differ in a
 * sandboxed frame. A blank frame has the origin that it inherited.
 * @returns {string | null}
 */
function ownOrigin() {
  if (location.protocol === 'about:') return self.origin;
  const isWeb = location.protocol === 'https:' || location.protocol === 'http:';
  return isWeb && self.origin === location.origin ? self.origin : null;
}

/**
 * Returns the focused element below a root, through open shadow roots.
 * @param {Document | ShadowRoot} [root]
 * @returns {Element | null}
 */
function focusedIn(root = document) {
  let element = root.activeElement;
  while (element?.shadowRoot?.activeElement) element = element.shadowRoot.activeElement;
  return element ?? (root === document ? document.documentElement : null);
}

/**
 * Returns what the rules need to know about a control.
 * @param {Element} element
 */
function describe(element) {
  const input = element instanceof HTMLInputElement ? element : null;
  const options = element instanceof HTMLSelectElement ? [...element.options] : [];
  const text = (/** @type {string} */ name) => brief(element.getAttribute(name));
  const group = element.closest('fieldset, [role=group]');
  return {
    kind: kindOf(element),
    visible: isVisible(element),
    enabled: isEnabled(element),
    autocomplete: text('autocomplete'),
    name: text('name'),
    id: text('id'),
    label: labelOf(element) || textBefore(element),
    hint: text('placeholder'),
    group: group ? brief(group.querySelector('legend')?.textContent) || labelOf(group) : '',
    inSearch: element.matches('[role=searchbox]') || isInSearch(element),
    numeric: element.matches(
      '[type=number], [type=tel], [inputmode=numeric], [pattern*="0-9"], [pattern*="\\\\d"]',
    ),
    minLength: input && input.minLength >= 0 ? input.minLength : null,
    maxLength: input && input.maxLength >= 0 ? input.maxLength : null,
    pattern: text('pattern'),
    narrow: element.getBoundingClientRect().width <= NARROW_PIXELS,
    transparent: Boolean(input) && isTransparent(element),
    appending: Boolean(input?.value) && input?.selectionStart === input?.selectionEnd,
    options: options.length,
    lastOption: brief(options.at(-1)?.text),
    top: Math.round(element.getBoundingClientRect().top) | 0,
  };
}

/**
 * @param {Element} element
 * @returns {boolean}
 */
function isInSearch(element) {
  const search = 'search, [role~=search i]';
  const { form } = /** @type {HTMLInputElement} */ (element);
  if (element.closest(search) || (form && Element.prototype.closest.call(form, search)))
    return true;
  const root = element.getRootNode();
  return root instanceof ShadowRoot && isInSearch(root.host);
}

/**
 * @param {Element} element
 * @returns {string}
 */
function kindOf(element) {
  return element instanceof HTMLInputElement ? element.type : element.localName;
}

/**
 * @param {Element} element
 * @returns {boolean}
 */
function isEnabled(element) {
  return !element.matches(`:disabled, [readonly]:not(${READ_ONLY_UNTIL_FOCUS})`);
}

/**
 * Returns how many controls a large document has outside its shadow roots, or null for a small one.
 * @param {number} large a number of elements
 * @returns {number | null}
 */
function countPlainControls(large) {
  const isLarge = document.getElementsByTagName('*').item(large) !== null;
  return isLarge ? document.querySelectorAll('input, select, textarea').length : null;
}

/**
 * Returns the first of those controls that are drawn, in their order, and all that is above them.
 * @param {number} most
 * @returns {Element[]}
 */
function plainControls(most) {
  const all = [...document.querySelectorAll('input, select, textarea')];
  const found = new Set(all.filter((it) => it.getClientRects().length > 0).slice(0, most));
  for (const { parentElement } of found) if (parentElement) found.add(parentElement);
  return [...found];
}

/** @param {HTMLInputElement[]} elements */
function describeAll(...elements) {
  const forms = elements.map(formAround);
  return elements.map((element, at) => ({ ...describe(element), form: forms.indexOf(forms[at]) }));
}

/**
 * @param {Element} element
 * @returns {Element | null}
 */
function formAround(element) {
  const root = element.getRootNode();
  const own = ('form' in element && element.form) || element.closest('form');
  if (own instanceof Element) return own;
  return root instanceof ShadowRoot ? formAround(root.host) : null;
}

/**
 * @param {Element} element
 * @returns {string}
 */
function labelOf(element) {
  const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  const ids = element.getAttribute('aria-labelledby')?.split(/\s+/) ?? [];
  const labels = /** @type {HTMLInputElement} */ (element).labels ?? [];
  const texts = [...labels, ...ids.map((id) => root.getElementById(id))].map(ownText);
  return brief(
    [...texts, element.getAttribute('aria-label'), element.getAttribute('title')].join(' '),
  );
}

/**
 * Returns the words just before a control that has no label.
 * @param {Element} element
 * @returns {string}
 */
function textBefore(element) {
  const first = element.previousSibling ?? element.parentElement?.previousSibling;
  for (let node = first; node; node = node.previousSibling) {
    const controls = 'input, select, textarea, button';
    if (node instanceof Element && (node.matches(controls) || node.querySelector(controls))) break;
    const text = brief(ownText(node));
    if (text) return text.length <= 40 ? text : '';
  }
  return '';
}

/**
 * Returns a node's text, without that of the options and scripts in it.
 * @param {Node | null} node
 * @returns {string}
 */
function ownText(node) {
  if (node instanceof Text) return node.data;
  if (!(node instanceof Element) || node.matches('select, textarea, script, style')) return '';
  return [...node.childNodes].map(ownText).join(' ');
}

/**
 * @param {string | null | undefined} text
 * @returns {string}
 */
function brief(text) {
  return (text ?? '').replace(/\s+/g, ' ').trim().slice(0, MAX_TEXT);
}
