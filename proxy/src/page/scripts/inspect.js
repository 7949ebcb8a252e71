// Looks at a document from fillgate's isolated world.
/* exported ownOrigin, focusedIn, describe */

/**
 * The document's origin, if its URL and its security context agree on one. They differ in
 * sandboxed, about:blank and srcdoc frames.
 * @returns {string | null}
 */
function ownOrigin() {
  const isWeb = location.protocol === 'https:' || location.protocol === 'http:';
  return isWeb && self.origin === location.origin ? self.origin : null;
}

/**
 * The focused element below a root, through open shadow roots.
 * @param {Document | ShadowRoot} [root]
 * @returns {Element | null}
 */
function focusedIn(root = document) {
  let element = root.activeElement;
  while (element?.shadowRoot?.activeElement) element = element.shadowRoot.activeElement;
  return element ?? (root === document ? document.documentElement : null);
}

/**
 * What the rules need to know about a control.
 * @param {Element} element
 * @returns {{kind: string, visible: boolean, enabled: boolean}}
 */
function describe(element) {
  return {
    kind: element instanceof HTMLInputElement ? element.type : element.localName,
    visible: isVisible(element),
    enabled: !element.matches(':disabled, [readonly]'),
  };
}

/**
 * Whether a person could see the element, perhaps after scrolling.
 * @param {Element} element
 * @returns {boolean}
 */
function isVisible(element) {
  if (!element.checkVisibility({ opacityProperty: true, visibilityProperty: true })) return false;
  const box = element.getBoundingClientRect();
  const isRightToLeft = getComputedStyle(document.documentElement).direction === 'rtl';
  const isOffPage = box.bottom + scrollY <= 0 || (!isRightToLeft && box.right + scrollX <= 0);
  return box.width > 2 && box.height > 2 && !isOffPage;
}
