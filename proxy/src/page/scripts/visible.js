// Distinguishes a field that a person could see from a decoy.
/* exported isVisible, isTransparent */

/** No page asks a person to scroll this far to the side. */
const FAR_ASIDE = 5000;
const LONGEST_FADE_MS = 3000;

/**
 * Returns whether a person could see the element, perhaps after scrolling.
 * @param {Element} element
 * @param {number} [leastOpacity]
 * @returns {boolean}
 */
function isVisible(element, leastOpacity = 0.05) {
  if (!element.checkVisibility({ visibilityProperty: true })) return false;
  const box = element.getBoundingClientRect();
  const isRightToLeft = getComputedStyle(document.documentElement).direction === 'rtl';
  const inset = isRightToLeft ? innerWidth - box.left - scrollX : box.right + scrollX;
  const isOffPage = box.bottom + scrollY <= 0 || inset <= 0 || inset - box.width > FAR_ASIDE;
  return (
    box.width > 2 && box.height > 2 && !isOffPage && !isHiddenByStyle(element, box, leastOpacity)
  );
}

/**
 * Returns whether only its opacity hides the element. Some widgets show their box once it has the
 * focus.
 * @param {Element} element
 * @returns {boolean}
 */
function isTransparent(element) {
  return !isVisible(element) && isVisible(element, 0) && !element.matches('[tabindex="-1"]');
}

/**
 * @param {Element} element
 * @param {DOMRect} box
 * @param {number} leastOpacity
 * @returns {boolean}
 */
function isHiddenByStyle(element, box, leastOpacity) {
  let opacity = 1;
  let position = 'static';
  let scrolls = false;
  for (let /** @type {Element | null} */ at = element; at; at = parentOf(at)) {
    const style = getComputedStyle(at);
    opacity *= at === element && isCodeOverlay(element, box) ? 1 : settledOpacity(at, style);
    if (opacity < leastOpacity || isClippedAway(style)) return true;
    // A positioned box escapes the overflow of those above it that don't contain it.
    const contains = position === 'absolute' ? style.position !== 'static' : position !== 'fixed';
    if (!contains) continue;
    const isRoot = at === document.body || at === document.documentElement;
    if (at !== element && !isRoot && style.display !== 'contents' && style.display !== 'inline') {
      const frame = at.getBoundingClientRect();
      const cuts = style.overflow !== 'visible';
      if (cuts && (frame.width <= 2 || frame.height <= 2)) return true;
      scrolls ||= /auto|scroll/.test(style.overflow);
      if (cuts && !scrolls && !overlaps(box, frame)) return true;
    }
    position = style.position;
  }
  const viewport = new DOMRect(0, 0, innerWidth, innerHeight);
  return position === 'fixed' && !scrolls && !overlaps(box, viewport);
}

/**
 * A common code box is a transparent input that lies over cells which the page draws.
 * @param {Element} element
 * @param {DOMRect} box
 * @returns {boolean}
 */
function isCodeOverlay(element, { left, top, width, height }) {
  const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  return (
    element.matches('input[autocomplete=one-time-code i]') &&
    root.elementFromPoint(left + width / 2, top + height / 2) === element
  );
}

/**
 * Returns the opacity after any brief fade, since a client may reach a dialog before it fades in.
 * @param {Element} element
 * @param {CSSStyleDeclaration} style
 * @returns {number}
 */
function settledOpacity(element, style) {
  const now = Number(style.opacity);
  if (now === 1) return now;
  const ends = element.getAnimations().map(({ effect, playState }) => {
    const isBrief = Number(effect?.getComputedTiming().endTime) <= LONGEST_FADE_MS;
    const isFade = isBrief && playState === 'running' && effect instanceof KeyframeEffect;
    return isFade ? Number(effect.getKeyframes().at(-1)?.opacity ?? 0) : 0;
  });
  return Math.max(now, ...ends);
}

/**
 * @param {CSSStyleDeclaration} style
 * @returns {boolean}
 */
function isClippedAway(style) {
  const clips =
    /absolute|fixed/.test(style.position) && /^rect\(([01]px,? ?){4}\)$/.test(style.clip);
  return clips || /^(inset\((50|100)%\)|circle\(0(px|%))/.test(style.clipPath);
}

/**
 * @param {DOMRect} one
 * @param {DOMRect} other
 * @returns {boolean}
 */
function overlaps(one, other) {
  const isBeside = one.right <= other.left || one.left >= other.right;
  return !isBeside && one.bottom > other.top && one.top < other.bottom;
}

/**
 * @param {Element} element
 * @returns {Element | null}
 */
function parentOf({ assignedSlot, parentElement, parentNode }) {
  return (
    assignedSlot ?? parentElement ?? (parentNode instanceof ShadowRoot ? parentNode.host : null)
  );
}
