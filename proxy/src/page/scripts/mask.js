// Keeps secrets out of pictures, by having the page draw them as dots.
/* exported keepMasked, rootsOf, inputsAround, isMasked, conceal, reveal */

const SECURITY = '-webkit-text-security';

/** @type {HTMLElement[]} */
const concealed = [];

/**
 * Masks a field now, and from then on each field near it while that holds the secret. A
 * show-password button may change the field's type, swap it for another, or restyle it; observers
 * run before the next paint.
 * @param {HTMLInputElement} field
 * @param {string} secret
 * @param {string} signal the name of the event by which a later fill takes over the field
 */
function keepMasked(field, secret, signal) {
  const roots = rootsOf(field);
  const masked = new WeakSet([field]);
  const update = () => {
    for (const input of inputsAround(field, roots)) {
      if (sharesRun(input.value, secret, masked.has(input) ? 4 : 8)) {
        masked.add(input);
        mask(input);
      } else if (masked.delete(input)) {
        unmask(input);
      }
    }
  };
  field.dispatchEvent(new Event(signal));
  const observer = new MutationObserver(update);
  const retired = new AbortController();
  for (const root of roots) {
    observer.observe(root, { subtree: true, childList: true, attributes: true });
    root.addEventListener('input', update, { capture: true, signal: retired.signal });
  }
  const retire = () => {
    observer.disconnect();
    retired.abort();
  };
  field.addEventListener(signal, retire, { once: true });
  mask(field);
}

/**
 * @param {Element} field
 * @returns {(Document | ShadowRoot)[]}
 */
function rootsOf(field) {
  return [...new Set([document, /** @type {ShadowRoot} */ (field.getRootNode())])];
}

/**
 * @param {Element} field
 * @param {(Document | ShadowRoot)[]} [roots]
 * @returns {HTMLInputElement[]}
 */
function inputsAround(field, roots = rootsOf(field)) {
  return roots.flatMap((root) => [...root.querySelectorAll('input')]);
}

/**
 * @param {string} value
 * @param {string} secret
 * @param {number} length a secret that is shorter than this must be the whole value
 * @returns {boolean}
 */
function sharesRun(value, secret, length) {
  const text = /^\d+$/.test(secret) ? value.replace(/[^\p{L}\p{N}]/gu, '') : value;
  if (secret.length < length) return text === secret;
  for (let at = 0; at + length <= secret.length; at += 1) {
    if (text.includes(secret.slice(at, at + length))) return true;
  }
  return false;
}

/**
 * Hides the elements' text until `reveal`.
 * @param {HTMLElement[]} elements
 */
function conceal(...elements) {
  concealed.push(...elements.filter(mask));
}

function reveal() {
  concealed.splice(0).forEach(unmask);
}

/**
 * @param {HTMLElement} element
 * @returns {boolean} whether it had to be changed
 */
function mask(element) {
  if (isMasked(element) || element.matches('input[type=password]')) return false;
  element.style.setProperty(SECURITY, 'disc', 'important');
  return true;
}

/** @param {HTMLElement} element */
function unmask(element) {
  if (!isMasked(element)) return;
  element.style.removeProperty(SECURITY);
  if (element.getAttribute('style') === '') element.removeAttribute('style');
}

/**
 * @param {HTMLElement} element
 * @returns {boolean}
 */
function isMasked({ style }) {
  return style.getPropertyValue(SECURITY) === 'disc' && style.getPropertyPriority(SECURITY) !== '';
}
