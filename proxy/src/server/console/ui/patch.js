// Updates a list in place. An element that stays the same element keeps a click that has begun on
// it, the focus, a selection, its tooltip and the scroll position.
import { byKey, nodes } from './dom.js';

/** @type {Map<Element, Node[]> | undefined} the updates that wait for the end of a press */
let held;

// A row that moved between a press and its release would lose the click.
addEventListener('pointerdown', ({ target, button }) => {
  if (button === 0 && target instanceof Element && target.closest('#view')) held ??= new Map();
});
for (const type of ['pointerup', 'pointercancel', 'contextmenu', 'blur']) {
  // The click comes after these, and before any timer.
  addEventListener(type, () => setTimeout(release));
}
// Not every browser reports the release of a scrollbar.
addEventListener('pointermove', ({ buttons }) => held && buttons === 0 && setTimeout(release));

function release() {
  const updates = held;
  held = undefined;
  updates?.forEach((children, parent) => patch(parent, ...children));
}

/**
 * Makes the content look like `children`. These may be used only as a model, so their handlers must
 * reach their own element through the event. Siblings are matched by key, and then in order.
 * @param {Element} parent
 * @param {import('./dom.js').Child[]} children
 */
export function patch(parent, ...children) {
  if (held) return void held.set(parent, nodes(children).map(asNode));
  const focused = parent.querySelector(':focus')?.getAttribute('data-key');
  matchChildren(parent, nodes(children).map(asNode));
  if (focused && !parent.querySelector(':focus')) {
    byKey(focused, parent)?.focus({ preventScroll: true });
  }
}

/** @param {Node | string} child */
const asNode = (child) => (typeof child === 'string' ? new Text(child) : child);

/** @param {Node} node */
const identity = (node) =>
  node instanceof Element ? `${node.tagName} ${node.getAttribute('data-key')}` : '';

/**
 * @param {Element} parent
 * @param {Node[]} models
 */
function matchChildren(parent, models) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of parent.childNodes) {
    const alike = spare.get(identity(node)) ?? [];
    spare.set(identity(node), alike);
    alike.push(node);
  }
  const wanted = models.map((model) => {
    const node = spare.get(identity(model))?.shift();
    if (node) match(node, model);
    return node ?? model;
  });
  spare.forEach((unused) => unused.forEach((node) => node.remove()));
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * @param {Node} node
 * @param {Node} model
 */
function match(node, model) {
  if (!(node instanceof Element && model instanceof Element)) {
    if (node.nodeValue !== model.nodeValue) node.nodeValue = model.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!model.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  for (const name of ['onclick', 'onchange', 'checked']) {
    if (name in model) Reflect.set(node, name, Reflect.get(model, name));
  }
  matchChildren(node, [...model.childNodes]);
}
