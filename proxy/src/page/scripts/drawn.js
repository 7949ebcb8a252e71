// Reads what a document can draw, in document order, through shadow roots. It knows no secret.
/* exported closedRoots, readAround, readStyled, valueIn, asPassage */

/** How much of the text on each side of a change is read with it: characters, and nodes. */
const CONTEXT = 96;
const CONTEXT_NODES = 400;
/** The children of these elements are not drawn. */
const UNDRAWN_PARENTS = new Set(['script', 'style', 'textarea']);
const WITHOUT_TEXT = new Set(['password', 'hidden', 'checkbox', 'radio']);

/**
 * @typedef {object} Piece
 * @property {Node} node
 * @property {string} source `#text`, `#value`, `#style`, or an attribute's name
 * @property {string} text
 * @property {boolean} [wasDots] whether it was concealed when it was read
 */

/**
 * Each host's closed root, for the roots that fillgate has found through the browser.
 * @type {WeakMap<Node, ShadowRoot>}
 */
const closedRoots = new WeakMap();

/** @type {WeakMap<CSSStyleSheet, {rules: number, texts: string[]}>} */
const sheetTexts = new WeakMap();

/**
 * @param {Node} node
 * @returns {ShadowRoot | undefined}
 */
function shadowOf(node) {
  return /** @type {Element} */ (node).shadowRoot ?? closedRoots.get(node);
}

/**
 * Reads the text at a node, the text on each side of it, and separately the node's attributes.
 * @param {Node} start
 * @param {boolean} isDeep whether to read all that is inside it
 * @param {(node: Node) => void} track called for each node that is read, except the neighbours
 * @returns {{before: Piece[], own: Piece[], after: Piece[], attributes: Piece[]}}
 */
function readAround(start, isDeep, track) {
  /** @type {Piece[][]} */
  const [own, attributes] = [[], []];
  const end = isDeep ? nodeBeyond(start) : nodeAfter(start);
  /** @type {Node | null} */
  let node = start;
  for (; node && node !== end; node = nodeAfter(node)) {
    track(node);
    addText(own, node);
    if (node instanceof Element && node.hasAttributes()) addAttributes(attributes, node);
  }
  const before = neighbours(nodeBefore(start), nodeBefore).reverse();
  return { before, own, after: neighbours(end, nodeAfter), attributes };
}

/**
 * @param {Node | null} node
 * @param {(node: Node) => Node | null} step
 * @returns {Piece[]}
 */
function neighbours(node, step) {
  /** @type {Piece[]} */
  const pieces = [];
  for (let count = 0, length = 0; node && count < CONTEXT_NODES && length < CONTEXT; count += 1) {
    length += addText(pieces, node);
    node = step(node);
  }
  return pieces;
}

/**
 * @param {Piece[]} pieces
 * @param {Node} node
 * @returns {number} the length of what was added
 */
function addText(pieces, node) {
  const isText = node instanceof Text;
  const text = (isText ? node.data : valueIn(node))?.trim();
  if (!text || (isText && isUndrawnParent(node.parentNode))) return 0;
  pieces.push({ node, source: isText ? '#text' : '#value', text });
  return text.length;
}

/**
 * Adds an element's attributes, since a style sheet can draw any of them.
 * @param {Piece[]} pieces
 * @param {Element} node
 */
function addAttributes(pieces, node) {
  for (const source of node.getAttributeNames()) {
    if (source === 'class' || source === 'id' || source === 'd') continue;
    const text = node.getAttribute(source)?.trim();
    if (!text || text.startsWith('data:') || (source === 'style' && !/["']/.test(text))) continue;
    pieces.push({ node, source, text });
  }
  // A box may have no label but these, and a guessable value is found only after its label.
  const value = node instanceof HTMLInputElement && valueIn(node)?.trim();
  for (const name of value ? ['name', 'id', 'placeholder', 'aria-label'] : []) {
    const label = node.getAttribute(name);
    if (label) pieces.push({ node, source: '#value', text: `${label}: ${value};` });
  }
}

/**
 * @param {Node} node
 * @returns {string | undefined} what a box shows, and nothing for another node
 */
function valueIn(node) {
  if (node instanceof HTMLInputElement) return WITHOUT_TEXT.has(node.type) ? '' : node.value;
  return node instanceof HTMLTextAreaElement ? node.value : undefined;
}

/**
 * Returns the strings that a root's own style sheets draw.
 * @param {Document | ShadowRoot} root
 * @returns {Piece[]}
 */
function readStyled(root) {
  const node = root instanceof ShadowRoot ? root.host : root.documentElement;
  const texts = [...root.styleSheets, ...root.adoptedStyleSheets].flatMap(stringsIn);
  return texts.map((text) => ({ node, source: '#style', text }));
}

/**
 * @param {CSSStyleSheet} sheet
 * @returns {string[]}
 */
function stringsIn(sheet) {
  let rules;
  try {
    rules = sheet.cssRules;
  } catch {
    return []; // It came from another origin.
  }
  // A linked sheet is large and the same for everyone. Scripts edit the others in place.
  const known = sheet.href ? sheetTexts.get(sheet) : undefined;
  if (known?.rules === rules.length) return known.texts;
  const all = [...rules].map((rule) => rule.cssText).join('\n');
  const found = all.matchAll(/[ ;{](?:content|--[\w-]+): "((?:[^"\\]|\\.){4,})"/g);
  const texts = [...found].map(([, text]) => text.replace(/\\(["\\])/g, '$1'));
  for (const rule of rules) {
    if (rule instanceof CSSImportRule && rule.styleSheet) texts.push(...stringsIn(rule.styleSheet));
  }
  sheetTexts.set(sheet, { rules: rules.length, texts });
  return texts;
}

/**
 * Joins pieces in the format that `rules/src/scrub/drawn.rs` reads.
 * @param {Piece[]} pieces
 * @returns {string}
 */
function asPassage(pieces) {
  const led = (/** @type {Piece} */ { source, text }) =>
    (source === '#value' ? '\x1e' : '\x1f') + text.replaceAll('\x1e', ' ').replaceAll('\x1f', ' ');
  return pieces.map(led).join('');
}

/** @param {Node | null} node */
function isUndrawnParent(node) {
  return node instanceof Element && UNDRAWN_PARENTS.has(node.localName);
}

/**
 * Returns the next node in document order. A host's shadow root comes before its children.
 * @param {Node} node
 * @returns {Node | null}
 */
function nodeAfter(node) {
  return shadowOf(node) ?? node.firstChild ?? nodeBeyond(node);
}

/**
 * @param {Node} node
 * @returns {Node | null} the first node after all that is inside this one
 */
function nodeBeyond(node) {
  /** @type {Node | null} */
  let at = node;
  while (at) {
    const next = at instanceof ShadowRoot ? at.host.firstChild : at.nextSibling;
    if (next) return next;
    at = at instanceof ShadowRoot ? at.host : at.parentNode;
  }
  return null;
}

/**
 * @param {Node} node
 * @returns {Node | null}
 */
function nodeBefore(node) {
  if (node instanceof ShadowRoot) return node.host;
  const parent = node.parentNode;
  /** @type {Node | null | undefined} */
  let at = node.previousSibling ?? (parent && shadowOf(parent));
  let last = /** @type {Node | null} */ (parent);
  for (; at; at = at.lastChild ?? shadowOf(at)) last = at;
  return last;
}
