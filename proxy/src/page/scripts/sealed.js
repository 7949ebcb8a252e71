// Watches a box that holds a stand-in, for events that only the page can see. It knows no secret.
/* global rootsOf, erase */
/* exported formOf, positionOf, fetchAgain, watchSealed, nextPageEvents, endWatch */

/**
 * Larger files stay on the disk, since each byte of an intercepted body passes through fillgate.
 */
const MAX_SHOWN_FILE_BYTES = 16 << 20;
const TOGGLE_TAKES_MS = 300;
const BUTTONS = 'button, [role=button], a, input:is([type=submit], [type=button], [type=image])';
const CONTROLS = 'input, label, select, textarea';
const SIGN_IN_WORDS =
  /^\W*(sign ?[io]n|log ?[io]n|submit|continue|next|verify|unlock|anmelden|connexion|entrar)\W*$/i;

/** @typedef {'pressed' | 'submitted' | 'edited' | 'page_left'} PageEvent */

/** @type {PageEvent[]} */
const pageEvents = [];
let wake = () => {};
let holders = () => /** @type {HTMLInputElement[]} */ ([]);
const watch = new AbortController();

/**
 * @param {HTMLInputElement} field
 * @param {string[]} standIns the candidates; if there are none, `choice` is 0
 */
function formOf({ form, pattern }, standIns) {
  const probe = document.createElement('input');
  if (pattern && !form?.noValidate) probe.pattern = pattern;
  const choice = standIns.findIndex((text) => ((probe.value = text), probe.validity.valid));
  // A control that is named `action` hides the form's own property.
  const own = (/** @type {string} */ name) =>
    form && /** @type {string} */ (Reflect.get(HTMLFormElement.prototype, name, form));
  const entry = /** @type {PerformanceNavigationTiming | undefined} */ (
    performance.getEntriesByType('navigation')[0]
  );
  return {
    charset:
      own('acceptCharset')
        ?.split(/[\s,]+/)
        .find(isCharset) ?? document.characterSet,
    action: own('action'),
    // A script can choose what a service worker serves from its cache.
    isServed:
      document.contentType === 'text/html' && !entry?.workerStart && entry?.responseStatus !== 206,
    choice: standIns.length === 0 ? 0 : choice < 0 ? null : choice,
    url: location.href.split('#')[0],
  };
}

/**
 * Says where a box is, so that it can be found in the served markup even if it has been renamed.
 * @param {HTMLInputElement} field
 */
function positionOf(field) {
  const all = /** @type {HTMLInputElement[]} */ ([...document.querySelectorAll('input, textarea')]);
  const actionOf = (/** @type {HTMLInputElement} */ { form }) =>
    (form && Element.prototype.getAttribute.call(form, 'action')) ?? '';
  const [index, action] = [all.indexOf(field), actionOf(field)];
  const served = performance.getEntriesByType('navigation')[0]?.name ?? '';
  const isSamePage = served.split('#')[0] === location.href.split('#')[0];
  return {
    index: index >= 0 && isSamePage ? [index, all.length] : null,
    action,
    names: all.filter((box) => actionOf(box) === action).map((box) => box.name),
  };
}

/**
 * @param {string} label
 * @returns {boolean}
 */
function isCharset(label) {
  try {
    return Boolean(new TextDecoder(label));
  } catch {
    return false;
  }
}

/**
 * Fetches a page again, for fillgate to intercept the response. It sends no cookies, so that the
 * page's own token stays valid.
 * @param {string} url
 * @returns {Promise<void>}
 */
async function fetchAgain(url) {
  const headers = { accept: 'text/html' };
  const answer = fetch(url, { credentials: 'omit', cache: 'no-store', redirect: 'error', headers });
  await answer.catch(() => {});
}

/**
 * @param {string} standIn
 * @param {HTMLInputElement[]} fields one box, or a row that has a character each
 */
function watchSealed(standIn, ...fields) {
  const [{ form }] = fields;
  const bare = (/** @type {string} */ text) => text.replace(/[ -]/g, '').toLowerCase();
  holders = () => (bare(fields.map(({ value }) => value).join('')) === bare(standIn) ? fields : []);
  const isOwn = (/** @type {unknown} */ target) => fields.some((field) => field === target);
  /**
   * @param {string} type
   * @param {(event: Event, target: EventTarget | undefined) => PageEvent | false} judge
   */
  const on = (type, judge) => {
    for (const root of rootsOf(fields[0])) {
      const listener = (/** @type {Event} */ event) => emit(judge(event, event.composedPath()[0]));
      root.addEventListener(type, listener, { capture: true, signal: watch.signal });
    }
  };

  on('submit', (_, target) => target === form && 'submitted');
  on('keydown', (event, target) => {
    return /** @type {KeyboardEvent} */ (event).key === 'Enter' && isOwn(target) && 'submitted';
  });
  on('click', (_, target) => {
    // Any element can be a site's button.
    const button = target instanceof Element ? (target.closest(BUTTONS) ?? target) : null;
    if (!button || (!button.matches(BUTTONS) && button.closest(CONTROLS))) return false;
    const words = button instanceof HTMLInputElement ? button.value : button.textContent;
    if (SIGN_IN_WORDS.test(words ?? '')) return 'submitted';
    // A show-password button is known only by what it does.
    const { type } = fields[0];
    setTimeout(() => emit(fields[0].type === type && 'pressed'), TOGGLE_TAKES_MS);
    return false;
  });
  on('input', (event, target) => {
    if (!(target instanceof HTMLInputElement)) {
      return event.isTrusted && isOwn(target) && holders().length === 0 && 'edited';
    }
    if (form && target.form === form) showFiles(target);
    const isOtherPassword =
      target.type === 'password' && (target.form !== form || !fields[0].isConnected);
    return (
      event.isTrusted && (isOwn(target) ? holders().length === 0 : isOtherPassword) && 'edited'
    );
  });
  addEventListener('pagehide', () => emit('page_left'), { signal: watch.signal });
  for (const root of rootsOf(fields[0])) {
    const inputs = [...root.querySelectorAll('input')];
    inputs.filter((input) => form && input.form === form).forEach(showFiles);
  }
}

/**
 * Turns an input's files into blobs. An intercepted body includes a file only if it is a blob, and
 * a body can only be replaced whole.
 * @param {HTMLInputElement} input
 */
function showFiles(input) {
  const files = [...(input.files ?? [])];
  const size = files.reduce((sum, file) => sum + file.size, 0);
  if (files.length === 0 || size > MAX_SHOWN_FILE_BYTES || input.webkitdirectory) return;
  const blobs = new DataTransfer();
  for (const file of files) blobs.items.add(new File([file], file.name, file));
  input.files = blobs.files;
}

/** @param {PageEvent | false} pageEvent */
function emit(pageEvent) {
  if (!pageEvent || pageEvents.includes(pageEvent)) return;
  pageEvents.push(pageEvent);
  wake();
}

/** @returns {Promise<PageEvent[]>} empty once the watch has ended */
async function nextPageEvents() {
  if (pageEvents.length === 0 && !watch.signal.aborted) {
    await new Promise((resolve) => (wake = () => resolve(null)));
  }
  return pageEvents.splice(0);
}

/** @param {boolean} mustErase whether to empty the box, which would now send a wrong password */
function endWatch(mustErase) {
  watch.abort();
  wake();
  if (mustErase) erase(...holders());
}
