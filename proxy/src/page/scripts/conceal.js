// Draws pieces of text as dots, blanks frames, and later restores both.
/* global SECURITY, mask, unmask, isMasked */
/* exported holdersOf, isDots, conceal, blank, enforce, revealAllBut, unblankAllBut, painted */

/** Chrome draws these attributes by itself, or passes them down. */
const DRAWN_ATTRIBUTES = new Set(['placeholder', 'alt', 'label', 'style']);

/**
 * Each concealed element maps to whether its mask was added here. A filled field has its own.
 * @type {Map<HTMLElement, boolean>}
 */
const concealed = new Map();
/**
 * Each blanked frame's element maps to its original inline values of the changed properties.
 * @type {Map<HTMLElement, Map<string, [string, string]>>}
 */
const blanked = new Map();
/** @type {Set<Document | ShadowRoot>} */
const restyledRoots = new Set();
/**
 * A placeholder does not inherit its input's dots, so it needs a rule of its own.
 * @type {CSSStyleSheet | undefined}
 */
let placeholderSheet;

/**
 * Returns the elements whose style decides how a piece is drawn, or none for an undrawn attribute.
 * @param {Piece} piece
 * @param {boolean} isPrint
 * @returns {HTMLElement[]}
 */
function holdersOf({ node, source, text }, isPrint) {
  const above = source === '#text' ? node.parentNode : node;
  const element = above instanceof ShadowRoot ? above.host : above;
  if (!(element instanceof Element)) return [];
  if (!source.startsWith('#') && !DRAWN_ATTRIBUTES.has(source)) {
    const draws = (/** @type {string} */ part) => /^"|attr\(/.test(contentOf(element, part));
    // What print styles generate can't be seen beforehand. A short text is there by chance.
    const mayPrint = isPrint && text.length >= 8;
    if (!mayPrint && !['::before', '::after', '::marker'].some(draws)) return [];
  }
  // A closed `<select>` draws the chosen option itself.
  const list = element.closest('select');
  return /** @type {HTMLElement[]} */ (list ? [element, list] : [element]);
}

/**
 * @param {Element} element
 * @param {string} part
 * @returns {string}
 */
function contentOf(element, part) {
  return getComputedStyle(element, part).content.replace(/^""$/, '');
}

/**
 * @param {Piece} piece
 * @returns {boolean}
 */
function isDots(piece) {
  const { node, source } = piece;
  const above = source === '#text' ? node.parentNode : node;
  const element = /** @type {HTMLElement} */ (above instanceof ShadowRoot ? above.host : above);
  if (source === 'placeholder') return concealed.has(element) && restyledRoots.has(rootOf(element));
  return concealed.has(element) || (source === '#value' && isMasked(element));
}

/**
 * @param {Piece} piece
 * @param {HTMLElement[]} holders
 */
function conceal({ source }, holders) {
  for (const element of holders) {
    if (source === 'placeholder') restyle(rootOf(element));
    keepAsDots(element);
  }
}

/** @param {HTMLElement} element */
function keepAsDots(element) {
  concealed.set(element, concealed.get(element) || !isMasked(element));
  mask(element);
}

/** @param {Element} element */
function rootOf(element) {
  const root = element.getRootNode();
  return root instanceof ShadowRoot ? root : document;
}

/** @param {Document | ShadowRoot} root */
function restyle(root) {
  if (!placeholderSheet) {
    placeholderSheet = new CSSStyleSheet();
    const rule = `[style*="${SECURITY}"]::placeholder { ${SECURITY}: disc !important }`;
    placeholderSheet.replaceSync(rule);
  }
  restyledRoots.add(root);
  if (root.adoptedStyleSheets.includes(placeholderSheet)) return;
  root.adoptedStyleSheets = [...root.adoptedStyleSheets, placeholderSheet];
}

/**
 * Hides a frame. A transparent frame keeps its focus and its clicks, but a PDF would keep its text,
 * so for printing it is made invisible too.
 * @param {HTMLElement} element
 * @param {boolean} isPrint
 */
function blank(element, isPrint) {
  const earlier = blanked.get(element) ?? new Map();
  blanked.set(element, earlier);
  const wanted = { transition: 'none', opacity: '0', ...(isPrint && { visibility: 'hidden' }) };
  const { style } = element;
  // A page's copy of a blanked frame comes with these styles, and must lose them too.
  const isCopy =
    earlier.size === 0 &&
    Object.entries(wanted).every(
      ([name, value]) => style.getPropertyValue(name) === value && style.getPropertyPriority(name),
    );
  for (const [name, value] of Object.entries(wanted)) {
    const [own, priority] = [style.getPropertyValue(name), style.getPropertyPriority(name)];
    if (!earlier.has(name)) earlier.set(name, isCopy ? ['', ''] : [own, priority]);
    if (own !== value || !priority) style.setProperty(name, value, 'important');
  }
}

/**
 * Undoes what the page has done to the styles.
 * @param {boolean} isPrint
 */
function enforce(isPrint) {
  for (const element of concealed.keys()) keepAsDots(element);
  restyledRoots.forEach(restyle);
  for (const element of blanked.keys()) blank(element, isPrint);
}

/** @param {Set<HTMLElement>} kept */
function revealAllBut(kept) {
  for (const [element, isOwn] of concealed) {
    if (!kept.has(element) && concealed.delete(element) && isOwn) unmask(element);
  }
  if (concealed.size > 0) return;
  for (const root of restyledRoots) {
    root.adoptedStyleSheets = root.adoptedStyleSheets.filter((it) => it !== placeholderSheet);
  }
  restyledRoots.clear();
}

/** @param {Set<HTMLElement>} kept */
function unblankAllBut(kept) {
  for (const [element, earlier] of blanked) {
    if (kept.has(element)) continue;
    blanked.delete(element);
    for (const [name, [value, priority]] of earlier) {
      element.style.setProperty(name, value, priority);
    }
    if (element.getAttribute('style') === '') element.removeAttribute('style');
  }
}

/** Waits for three animation frames, since two may still be on their way to the screen. */
async function painted() {
  for (let frame = 0; frame < 3; frame += 1) await new Promise(requestAnimationFrame);
}
