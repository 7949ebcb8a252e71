// The list of items, from the vault and from the managers.
import { call, coalesced, isReadOnly } from './api.js';
import { readOnlyNote, showError, toast } from './dialogs.js';
import { badge, button, empty, h, searchBox } from './dom.js';
import { editItem, newItem, sourceOf } from './editor.js';
import { loader } from './faults.js';
import { extraFields } from './extra.js';
import { icon, tile } from './icons.js';
import { listItems, managerCard } from './managers.js';
import { patch } from './patch.js';
import { findItems } from './search.js';
import { MANAGERS, counted, noun, sentence, short, when } from './words.js';

const PAGE = 100;
const MAIN_FIELDS = { login: 'password', secret: 'value', payment: 'number', address: 'line1' };
const inOrder = new Intl.Collator(undefined, { numeric: true }).compare;

/** @returns {View} */
export function itemsView() {
  /** @type {{items: Item[], managers: Manager[], sealed_by_default: boolean} | undefined} */
  let listed;
  /** @type {Record<string, Uses> | undefined} by handle, while the audit log can be read */
  let uses;
  let [limit, activity] = [PAGE, ''];
  const [list, managers] = [h('div'), h('ul', { className: 'managers', ariaLabel: 'Managers' })];
  const [note, noUses] = [readOnlyNote(), h('div')];

  const draw = () => {
    if (!listed) return;
    const { items } = listed;
    const found = findItems(items, search.value, badgeText);
    const rows = found.slice(0, limit).map((it) => itemRow(it, uses && (uses[it.handle] ?? {})));
    const showMore = () => ((limit += 4 * PAGE), draw());
    patch(
      list,
      found.length === 0 && nothing(items.length > 0),
      found.length > 0 && h('h2', { className: 'group' }, counted(found.length, 'item')),
      found.length > 0 && h('ul', { className: 'card list', ariaLabel: 'Items' }, ...rows),
      found.length > limit && button('Show more', showMore, 'more', 'more'),
    );
    patch(
      managers,
      ...listed.managers.map((manager) => managerCard(manager, items, { draw, load })),
    );
  };
  const loadItems = async () => {
    listed = await listItems();
    listed?.items.sort((one, other) => inOrder(one.name, other.name));
    draw();
  };
  const forget = () => ((listed = undefined), patch(managers));
  const { follow, load } = loader(list, 'The items can’t be shown', loadItems, forget);
  const loadUses = coalesced(
    async () => {
      uses = await call('activity/uses');
      patch(noUses);
      draw();
    },
    ({ message }) => {
      [uses, activity] = [undefined, ''];
      const text = `The items’ uses are unknown. ${sentence(message)}`;
      patch(noUses, h('p', { className: 'notice' }, text));
      draw();
    },
  );
  const search = searchBox('Search the items', () => ((limit = PAGE), draw()));
  // The form must show the real default, even before the list has loaded.
  const openForm = async (/** @type {Event} */ { isTrusted }) =>
    newItem((listed ?? (await call('items/list'))).sealed_by_default, !isTrusted);
  const add = button('Add an item', (click) => openForm(click).catch(showError), 'primary', 'add');

  return {
    element: h(
      'section',
      {},
      h('header', { className: 'bar' }, h('h1', {}, 'Items'), search, add),
      note,
      noUses,
      managers,
      list,
    ),
    update({ revisions }) {
      add.hidden = add.disabled = isReadOnly();
      note.hidden = !isReadOnly();
      follow(revisions.items);
      // A read-only proxy's fills are not in the log.
      if (revisions.activity !== activity && !isReadOnly()) loadUses();
      activity = revisions.activity;
    },
  };
}

/**
 * @param {Item} item
 * @param {Uses | undefined} uses if they are known
 */
function itemRow(item, uses) {
  const { handle, name, kind, origins, username, label } = item;
  const sites = origins.slice(0, 2).map(short).join(', ') || 'No site yet';
  const more = origins.length > 2 ? ` and ${origins.length - 2} more` : '';
  const times = Object.values(uses ?? {}).map((use) => use.last);
  const last = times.sort().at(-1);
  const open = h(
    'button',
    { className: 'row', key: handle, onclick: () => editItem(item, uses) },
    tile(kind),
    h(
      'span',
      { className: 'text' },
      h('span', { className: 'title' }, h('strong', {}, name), ...badges(item)),
      h(
        'span',
        { className: 'detail' },
        [label, username, sites + more].filter(Boolean).join(' · '),
      ),
    ),
    uses && h('span', { className: 'aside' }, last ? when(last) : 'Not used yet'),
  );
  // A login of the config may have only a code or a PIN.
  const lacksPassword = kind === 'login' && !item.fields.includes('password');
  const other = lacksPassword && item.fields.find((field) => field !== 'username');
  const placeholder = `{{vault:${name}.${other || MAIN_FIELDS[kind]}}}`;
  const onclick = () =>
    navigator.clipboard
      .writeText(placeholder)
      .then(() => toast(`Copied ${placeholder}`), showError);
  const title = `Copy ${placeholder}`;
  const copy = h('button', { className: 'icon', title, onclick, key: title }, icon('copy'));
  return h('li', { className: 'split', key: `row ${handle}` }, open, copy);
}

/** @param {Item} item */
function badges(item) {
  const [{ kind, ask, has_key }, source] = [item, sourceOf(item)];
  return [
    has_key && badge('2FA', 'good', 'An authenticator key is stored'),
    (kind === 'login' || kind === 'secret') && directBadge(item),
    ...extraFields(item).map((field) => badge(field, '', `{{vault:${name}.${field}}}`)),
    kind === 'payment' || ask === 'always'
      ? badge('Always asks', 'warn')
      : ask === 'session' && badge('Asks once', 'warn', 'Once for each session'),
    item.pending && badge('New password pending', 'warn', 'Open it to commit or roll back'),
    source && badge(source === 'cmd' ? 'Command' : MANAGERS[source]),
  ];
}

/** @param {Item} item */
const badgeText = (item) =>
  badges(item)
    .map((it) => (it ? it.textContent : ''))
    .join(' ');

/** @param {Item} item */
function directBadge(item) {
  const { kind, sealed, direct = [] } = item;
  const all = kind === 'secret' ? ['value'] : ['password', 'otp', ...extraFields(item)];
  const fields = sealed ? direct : all;
  if (fields.length === 0) return false;
  const text = fields.length > 1 ? 'Direct' : `Direct ${noun(fields[0])}`;
  const values = fields.map(noun).join(' and the ');
  return badge(text, 'warn', `The agent’s scripts could read the ${values} in the page`);
}

/** @param {boolean} hasItems */
function nothing(hasItems) {
  if (hasItems) return empty(icon('login'), 'No item matches', 'Try a name, a site or a username.');
  if (isReadOnly()) return empty(icon('login'), 'The vault is empty');
  return empty(
    icon('login'),
    'The vault is empty',
    'Add a login here, or bring in an export with ',
    h('code', {}, 'fillgate vault import'),
    '.',
  );
}
