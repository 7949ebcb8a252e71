// Makes the page draw a filled field as dots, also for someone who watches the browser itself.
/* exported keepMasked, rootsOf, inputsAround, isMasked */

const SECURITY = '-webkit-text-security';

/**
 * Masks a field for as long as it holds the secret. A show-password button may change its type or
 * restyle it; observers run before the next paint. Only the field is observed, so the rest of the
 * page is not slowed.
 * @param {HTMLInputElement} field
 * @param {string} secret
 * @param {string} signal the name of the event by which a later fill takes over the field
 */
function keepMasked(field, secret, signal) {
  const hide = () => field.type === 'password' || mask(field);
  const update = () => (sharesRun(field.value, secret, 4) ? hide() : unmask(field));
  field.dispatchEvent(new Event(signal));
  const observer = new MutationObserver(update);
  observer.observe(field, { attributes: true });
  field.addEventListener('input', update);
  const retire = () => {
    observer.disconnect();
    field.removeEventListener('input', update);
  };
  field.addEventListener(signal, retire, { once: true });
  hide();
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
 * @returns {HTMLInputElement[]}
 */
function inputsAround(field) {
  return rootsOf(field).flatMap((root) => [...root.querySelectorAll('input')]);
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

/** @param {HTMLElement} element */
function mask(element) {
  if (!isMasked(element)) element.style.setProperty(SECURITY, 'disc', 'important');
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
