// The list of items, from the vault and from the managers.
import { call, coalesced } from './api.js';
import { showError, toast } from './dialogs.js';
import { badge, button, empty, h, redraw, searchBox } from './dom.js';
import { editItem, newItem, sourceOf } from './editor.js';
import { icon, tile } from './icons.js';
import { managerCard } from './managers.js';
import { MANAGERS, counted, noun, short, when } from './words.js';

const PAGE = 100;
const MAIN_FIELDS = { login: 'password', payment: 'number', address: 'line1' };
const inOrder = new Intl.Collator(undefined, { numeric: true }).compare;

/** @returns {View} */
export function itemsView() {
  /** @type {{items: Item[], managers: Manager[], sealed_by_default: boolean} | undefined} */
  let listed;
  /** @type {Record<string, Uses>} by handle */
  let uses = {};
  let [limit, revisions] = [PAGE, { items: '', activity: '' }];
  const [list, managers] = [h('div'), h('ul', { className: 'managers', ariaLabel: 'Managers' })];

  const draw = () => {
    if (!listed) return;
    const { items } = listed;
    const words = search.value.toLowerCase().split(/\s+/);
    const found = items.filter((item) => words.every((word) => searchText(item).includes(word)));
    const rows = found.slice(0, limit).map((item) => itemRow(item, uses[item.handle] ?? {}));
    const showMore = () => ((limit += 4 * PAGE), draw());
    redraw(
      list,
      found.length === 0 && nothing(items.length > 0),
      found.length > 0 && h('h2', { className: 'group' }, counted(found.length, 'item')),
      found.length > 0 && h('ul', { className: 'card list', ariaLabel: 'Items' }, ...rows),
      found.length > limit && button('Show more', showMore, 'more', 'more'),
    );
    redraw(managers, ...listed.managers.map((manager) => managerCard(manager, items)));
  };
  const loadItems = coalesced(async () => {
    listed = await call('items/list');
    listed?.items.sort((one, other) => inOrder(one.name, other.name));
    draw();
  }, showError);
  const loadUses = coalesced(async () => {
    uses = await call('activity/uses');
    draw();
  }, showError);
  const search = searchBox('Search the items', draw);
  // The form must show the real default, even before the list has loaded.
  const openForm = async (/** @type {Event} */ { isTrusted }) =>
    newItem((listed ?? (await call('items/list'))).sealed_by_default, !isTrusted);
  const add = button('Add an item', (click) => openForm(click).catch(showError), 'primary', 'add');

  return {
    element: h(
      'section',
      {},
      h('header', { className: 'bar' }, h('h1', {}, 'Items'), search, add),
      managers,
      list,
    ),
    update(state) {
      if (state.revisions.items !== revisions.items) loadItems();
      if (state.revisions.activity !== revisions.activity) loadUses();
      revisions = state.revisions;
    },
  };
}

/** @param {Item} item */
const searchText = ({ name, kind, username, label, note, origins }) =>
  [name, kind, username, label, note, ...origins].join(' ').toLowerCase();

/**
 * @param {Item} item
 * @param {Uses} uses
 */
function itemRow(item, uses) {
  const { handle, name, kind, origins, username, label, ask } = item;
  const source = sourceOf(item);
  const sites = origins.slice(0, 2).map(short).join(', ') || 'No site yet';
  const more = origins.length > 2 ? ` and ${origins.length - 2} more` : '';
  const times = Object.values(uses).map((use) => use.last);
  const last = times.sort().at(-1);
  const open = h(
    'button',
    { className: 'row', key: handle, onclick: () => editItem(item, uses) },
    tile(kind),
    h(
      'span',
      { className: 'text' },
      h(
        'span',
        { className: 'title' },
        h('strong', {}, name),
        kind === 'login' &&
          item.fields.includes('otp') &&
          badge('2FA', 'good', 'An authenticator key is stored'),
        kind === 'login' && directBadge(item),
        kind === 'payment' || ask === 'always'
          ? badge('Always asks', 'warn')
          : ask === 'session' && badge('Asks once', 'warn', 'Once for each session'),
        source && badge(MANAGERS[source]),
      ),
      h(
        'span',
        { className: 'detail' },
        [label, username, sites + more].filter(Boolean).join(' · '),
      ),
    ),
    h('span', { className: 'aside' }, last ? when(last) : 'Not used yet'),
  );
  const placeholder = `{{vault:${name}.${MAIN_FIELDS[kind]}}}`;
  const onclick = () =>
    navigator.clipboard
      .writeText(placeholder)
      .then(() => toast(`Copied ${placeholder}`), showError);
  const title = `Copy ${placeholder}`;
  const copy = h('button', { className: 'icon', title, onclick, key: title }, icon('copy'));
  return h('li', { className: 'split' }, open, copy);
}

/** @param {Item} login */
function directBadge({ sealed, direct = [] }) {
  const fields = sealed ? direct : ['password', 'otp'];
  if (fields.length === 0) return false;
  const text = fields.length > 1 ? 'Direct' : `Direct ${noun(fields[0])}`;
  const values = fields.map(noun).join(' and the ');
  return badge(text, 'warn', `The agent’s scripts could read the ${values} in the page`);
}

/** @param {boolean} hasItems */
function nothing(hasItems) {
  if (hasItems) return empty(icon('login'), 'No item matches', 'Try a name, a site or a username.');
  return empty(
    icon('login'),
    'The vault is empty',
    'Add a login here, or bring in an export with ',
    h('code', {}, 'fillgate vault import'),
    '.',
  );
}
