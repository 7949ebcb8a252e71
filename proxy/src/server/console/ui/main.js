// The page's shell: signing in, reconnecting, and routing between the views.
import { activityView } from './activity.js';
import { agentsView } from './agents.js';
import { mayAskToNotify } from './alerts.js';
import { Failure, enter, hasKey, watch } from './api.js';
import { restoreForms, setFormsAside } from './dialogs.js';
import { button, byId, h, redraw } from './dom.js';
import { icon } from './icons.js';
import { itemsView } from './items.js';
import { listenForKeys, showKeys } from './keys.js';
import { showPrompts } from './prompts.js';
import { recordingsView } from './recordings.js';
import { heardFromProxy, stopListening } from './status.js';
import { showTaken, tabsView } from './tabs.js';
import { sentence } from './words.js';

/** A change of network can cut even a loopback stream. */
const RETRIES = 3;
const RETRY_AFTER = 400;

const VIEWS = /** @type {const} */ ([
  { name: 'activity', title: 'Activity', picture: 'activity', view: activityView() },
  { name: 'items', title: 'Items', picture: 'login', view: itemsView() },
  { name: 'recordings', title: 'Recordings', picture: 'recordings', view: recordingsView() },
  { name: 'agents', title: 'Agents', picture: 'client', view: agentsView() },
  { name: 'tabs', title: 'Tabs', picture: 'tabs', view: tabsView() },
]);

/** @type {State | undefined} */
let state;
/** @type {View | undefined} */
let shown;
let isConnecting = false;

async function connect() {
  const ticket = location.hash.match(/^#ticket=(\w+)$/)?.[1];
  if (ticket) history.replaceState(null, '', '/');
  try {
    if (ticket) await enter(ticket).catch((error) => hasKey() || Promise.reject(error));
  } catch (error) {
    return showClosed('This link no longer works', error);
  }
  if (!hasKey()) return showClosed('The console is locked');
  if (isConnecting) return;
  isConnecting = true;
  heardFromProxy();
  const error = await stayConnected();
  isConnecting = false;
  if (error?.status === 429) showClosed('Too many tabs', error, true);
  else if (error?.status === 401) showClosed('The console is locked', error);
  else showClosed('The proxy has stopped', undefined, true);
}

/** @returns {Promise<Failure | undefined>} the proxy's refusal, if it gave one */
async function stayConnected() {
  for (let failures = 0; failures < RETRIES; failures += 1) {
    try {
      await watch((next) => ((failures = 0), show(next)), heardFromProxy);
    } catch (error) {
      if (error instanceof Failure && error.status > 0) return error;
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_AFTER));
  }
}

/** @param {State} next */
function show(next) {
  state = next;
  [byId('app').hidden, byId('closed').hidden] = [false, true];
  heardFromProxy(state);
  restoreForms();
  showPrompts(state.prompts, Date.parse(state.now));
  route();
}

function route() {
  if (!state) return;
  const [, name, detail = ''] = location.hash.split('/');
  const current = VIEWS.find((entry) => entry.name === name) ?? VIEWS[0];
  if (current.view !== shown) {
    shown?.leave?.();
    shown = current.view;
    byId('view').replaceChildren(shown.element);
    const links = VIEWS.map((entry, index) => {
      const ariaCurrent = entry === current ? 'page' : null;
      const link = { href: `#/${entry.name}`, ariaCurrent, key: entry.name };
      const key = h('kbd', { ariaHidden: 'true' }, `${index + 1}`);
      return h('a', link, icon(entry.picture), h('span', {}, entry.title), key);
    });
    redraw(byId('views'), ...links);
  }
  shown.update(state, detail);
  showTaken(state.hand_overs);
}

/**
 * @param {string} title
 * @param {unknown} [error]
 * @param {boolean} [mayRetry]
 */
function showClosed(title, error, mayRetry) {
  shown?.leave?.();
  state = shown = undefined;
  showPrompts([], 0);
  stopListening();
  const hasForm = setFormsAside();
  document.querySelectorAll('dialog').forEach((dialog) => dialog.close());
  [byId('app').hidden, byId('closed').hidden] = [true, false];
  redraw(
    byId('closed'),
    icon('lock'),
    h('h1', {}, title),
    error instanceof Error && h('p', {}, sentence(error.message)),
    h('p', {}, 'No questions come to this page. To open the console, run'),
    h('code', {}, 'fillgate console'),
    hasForm && h('p', {}, 'Your form comes back as you left it when this tab connects again.'),
    mayRetry && button('Try again', connect),
  );
}

function switchTheme() {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  const { dataset } = document.documentElement;
  const wanted = (dataset.theme || system) === 'dark' ? 'light' : 'dark';
  dataset.theme = wanted === system ? '' : wanted;
  localStorage.setItem('theme', dataset.theme);
}

function drawTools() {
  /** @type {(picture: import('./icons.js').IconName, title: string, onclick: () => unknown) => Node} */
  const tool = (picture, title, onclick) =>
    h('button', { title, onclick, key: picture }, icon(picture), h('span', {}, title));
  const allow = () => Notification.requestPermission().then(drawTools);
  redraw(
    byId('tools'),
    mayAskToNotify() && tool('bell', 'Notify me', allow),
    tool('theme', 'Light or dark', switchTheme),
    tool('keyboard', 'Keys', showKeys),
  );
}

document.documentElement.dataset.theme = localStorage.getItem('theme') ?? '';
drawTools();
const jumps = VIEWS.map(({ name }, index) => [index + 1, () => (location.hash = `#/${name}`)]);
listenForKeys({ ...Object.fromEntries(jumps), t: switchTheme });
addEventListener('hashchange', () => (location.hash.startsWith('#ticket=') ? connect() : route()));
// A browser does not freeze a background tab that holds a lock.
navigator.locks.request('attending', { mode: 'shared' }, () => new Promise(() => {}));
connect();
