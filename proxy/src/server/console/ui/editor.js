// The form for one item. It sends only what was changed, and never holds a stored value.
import { call, isReadOnly } from './api.js';
import { openDialog, readOnlyContent, toast } from './dialogs.js';
import { button, field, h, redraw, secretBox, segments } from './dom.js';
import { extraPart, linesPart } from './extra.js';
import { sentAs } from './faults.js';
import { passwordsSection } from './passwords.js';
import { counted, noun, placeOf, short, when } from './words.js';

/**
 * Each value's key, title and traits.
 * @type {Record<Kind, [string, string, {secret?: true, required?: true, hint?: string}?][]>}
 */
const VALUES = {
  login: [
    ['username', 'Username'],
    ['password', 'Password', { secret: true, required: true }],
    ['totp', 'Authenticator key', { secret: true, hint: 'A key or an otpauth:// link, for 2FA' }],
  ],
  secret: [],
  payment: [
    ['number', 'Card number', { secret: true, required: true }],
    ['cvc', 'Security code', { secret: true }],
    ['exp_month', 'Expiry month', { required: true }],
    ['exp_year', 'Expiry year', { required: true }],
    ['holder', 'Name on the card'],
    ['postal_code', 'Postal code'],
  ],
  address: [
    ['line1', 'Address line 1', { required: true }],
    ['line2', 'Address line 2'],
    ['city', 'City'],
    ['state', 'State or region'],
    ['postal_code', 'Postal code'],
    ['country', 'Country'],
  ],
};
const ASK_RULES = { never: 'Never', session: 'Once a session', always: 'Before each fill' };

/**
 * A part of the form: a control, and the changes that it contributes.
 * @typedef {{element: HTMLElement, changes(): object | false}} Part
 */

/** @param {Item} item */
export const sourceOf = ({ handle }) => handle.match(/^(op|bw|cmd):/)?.[1];

/**
 * @param {boolean} sealedByDefault
 * @param {boolean} isByShortcut if set, no box gets the focus, since the key may have begun a text
 */
export function newItem(sealedByDefault, isByShortcut) {
  const texts = { handle: '', name: '', origins: [], frame_origins: [], fields: [] };
  /** @type {Item} */
  const item = { ...texts, kind: 'login', ask: 'never', sealed: sealedByDefault, codes: true };
  const [common, grid] = [commonParts(item), h('div', { className: 'grid' })];
  /** @type {Part[]} */
  let parts = [];
  /** @param {string} kind */
  const choose = (kind) => {
    item.kind = /** @type {Kind} */ (kind);
    parts = partsOf(item, common);
    redraw(grid, ...parts.map((part) => part.element));
  };
  choose('login');
  const kinds = segments(
    'Kind',
    { login: 'Login', secret: 'Secret', payment: 'Card', address: 'Address' },
    choose,
  );
  const submit = async () => {
    const { name } = await call('items/add', { kind: item.kind, ...changesIn(parts) });
    toast(`Added “${name}”.`);
  };
  openDialog({ title: 'Add an item', content: [kinds, grid], action: 'Add', submit, isKept: true });
  if (!isByShortcut) grid.querySelector('input')?.focus();
}

/**
 * @param {Item} item
 * @param {Uses | undefined} uses if they are known
 */
export function editItem(item, uses) {
  const [source, parts] = [sourceOf(item), partsOf(item, commonParts(item))];
  const remove = () => confirmRemoval(item, () => dialog.close());
  const content = [
    source && h('p', {}, `Its name, values and own sites are changed in ${placeOf(source)}.`),
    !source && item.kind === 'login' && passwordsSection(item),
    h('div', { className: 'grid' }, ...parts.map((part) => part.element)),
    uses && h('h3', {}, 'Where it was used'),
    uses && usesTable(uses),
  ];
  if (isReadOnly())
    return void openDialog({ title: item.name, content: readOnlyContent(...content) });
  const dialog = openDialog({
    title: item.name,
    content,
    isKept: true,
    aside: !source && button('Delete…', remove, 'quiet-danger'),
    action: 'Save',
    submit: async () => {
      const { handle, origins, frame_origins, direct, sealed_members, boxes } = item;
      const shown = { origins, frame_origins, direct, sealed_members, boxes };
      const edit = { handle, changes: changesIn(parts), shown };
      const { name } = await call('items/edit', edit);
      toast(`Saved “${name}”.`);
    },
  });
}

/**
 * @param {Item} item
 * @param {() => void} then
 */
function confirmRemoval({ handle, name }, then) {
  openDialog({
    title: `Delete “${name}”?`,
    content: [h('p', {}, 'Its secrets go from the vault for good. Its rows stay in the activity.')],
    action: 'Delete',
    isRisky: true,
    submit: async () => {
      await call('items/remove', { handle });
      then();
      toast(`Deleted “${name}”.`);
    },
  });
}

/** @param {Part[]} parts */
const changesIn = (parts) => Object.assign({}, ...parts.map((part) => part.changes()));

/**
 * Returns the parts that all kinds share. They keep what was typed when the kind changes.
 * @param {Item} item
 */
function commonParts(item) {
  const name = h('input', { value: item.name, required: true, placeholder: 'github' });
  const sites = 'One a line. Each must match exactly: www.example.com is not example.com.';
  const frames = 'For a card processor or a sign-in frame inside one of the sites.';
  return {
    name: part('name', name, field('Name', name, 'Placeholders use it')),
    label: textPart('label', 'Label', item.label),
    note: wide(textPart('note', 'Note', item.note, 'Agents can read it')),
    origins: originsPart('origins', 'Sites', item.origins, sites),
    frames: originsPart('frame_origins', 'Frame origins', item.frame_origins, frames),
  };
}

/**
 * @param {Item} item
 * @param {ReturnType<typeof commonParts>} common
 * @returns {Part[]}
 */
function partsOf(item, { name, label, note, origins, frames }) {
  const [isOwn, isLogin] = [!sourceOf(item), item.kind === 'login'];
  const isSecret = item.kind === 'secret';
  const sealed = isSecret
    ? 'The page gets a stand-in for the value. If this is off, the agent’s scripts can read it.'
    : 'The page gets a stand-in for the password, the codes and the extra fields. If this is off, the agent’s scripts can read them.';
  const codes = 'Agents may enter one-time codes for this login.';
  const path = `The one path that may get a sealed ${isSecret ? 'value' : 'password'}`;
  const members = `The ${isSecret ? 'value' : 'password'} may also be sent`;
  const parts = [
    ...(isOwn ? [name, label] : []),
    origins,
    ...(isOwn ? VALUES[item.kind].map((value) => valuePart(item, ...value)) : []),
    isOwn && isSecret && wide(linesPart(item)),
    isOwn && isLogin && wide(extraPart(item)),
    item.kind !== 'payment' && askPart(item.ask),
    (isLogin || isSecret) && switchPart('sealed', 'Sealed', item.sealed, sealed),
    // Turning the switch on leaves no field direct, so these matter only while it is on.
    item.sealed &&
      allowedPart('direct', 'Filled directly, so scripts can read it', item.direct, noun),
    allowedPart('sealed_members', members, item.sealed_members, memberText),
    allowedPart('boxes', 'Boxes that you have confirmed', item.boxes, boxText),
    isLogin && switchPart('codes', 'Codes', item.codes, codes),
  ].filter((part) => part !== false);
  const rare = [
    frames,
    (isLogin || isSecret) && wide(textPart('sealed_path', 'Sealed path', item.sealed_path, path)),
    isOwn && note,
  ].filter((part) => part !== false);
  const open = Boolean(
    item.kind === 'payment' || item.frame_origins.length || item.sealed_path || item.note,
  );
  const grid = h('div', { className: 'grid' }, ...rare.map((part) => part.element));
  const element = h('details', { open }, h('summary', {}, 'More'), grid);
  return [...parts, wide({ element, changes: () => changesIn(rare) })];
}

/**
 * @template {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Control
 * @param {string} key
 * @param {Control} control
 * @param {HTMLElement} element
 * @param {(control: Control) => unknown} read
 * @returns {Part}
 */
function part(key, control, element, read = ({ value }) => value) {
  sentAs(key, control);
  const now = () => JSON.stringify(read(control));
  const before = now();
  return { element, changes: () => now() !== before && { [key]: read(control) } };
}

/** @param {Part} part */
function wide(part) {
  part.element.classList.add('wide');
  return part;
}

/** @type {(key: string, title: string, value?: string, hint?: string) => Part} */
function textPart(key, title, value = '', hint = '') {
  // An input would drop a note's line breaks.
  const box = key === 'note' ? h('textarea', { value, rows: 2 }) : h('input', { value });
  return part(key, box, field(title, box, hint));
}

/** @type {(key: string, title: string, origins: string[], hint: string) => Part} */
function originsPart(key, title, origins, hint) {
  const box = h('textarea', { value: origins.join('\n'), className: 'mono', spellcheck: false });
  // Only a line break separates origins, since a pasted URL may hold commas, and a typo a space.
  const read = () => box.value.split('\n').filter((line) => line.trim());
  return wide(part(key, box, field(title, box, hint), read));
}

/** @param {string} rule */
function askPart(rule) {
  const options = Object.entries(ASK_RULES).map(([value, title]) =>
    h('option', { value, selected: value === rule }, title),
  );
  const list = h('select', {}, ...options);
  return part('ask', list, field('Ask me', list));
}

/** @type {(key: string, title: string, checked: boolean, hint: string) => Part} */
function switchPart(key, title, checked, hint) {
  const toggle = h('input', { type: 'checkbox', role: 'switch', checked, ariaLabel: title });
  const text = h('span', {}, h('strong', {}, title), h('small', {}, hint));
  return wide(
    part(key, toggle, h('label', { className: 'option' }, toggle, text), (it) => it.checked),
  );
}

/**
 * Lists the exceptions that a person has approved. Entries can be removed here, but not added.
 * @type {(key: string, title: string, entries: string[] | undefined, show: (entry: string) => string) => Part | false}
 */
function allowedPart(key, title, entries, show) {
  if (!entries) return false;
  const boxes = entries.map((entry) =>
    h('input', { type: 'checkbox', ariaLabel: `Remove: ${show(entry)}` }),
  );
  const rows = entries.map((entry, index) =>
    h(
      'li',
      {},
      h('code', {}, show(entry)),
      h('label', { className: 'clear' }, boxes[index], 'Remove'),
    ),
  );
  const list = h('ul', { className: 'allowed', ariaLabel: title }, ...rows);
  const element = h('div', { className: 'field' }, h('span', {}, title), list);
  const kept = () => entries.filter((_, index) => !boxes[index].checked);
  return wide({ element, changes: () => kept().length < entries.length && { [key]: kept() } });
}

/** @param {string} entry a path, a space and the member, after the name of an extra field if any */
function memberText(entry) {
  const path = entry.indexOf('/');
  return `${path > 0 ? `only the ${entry.slice(0, path)}` : ''}to ${entry.slice(path).replace(' ', ' as ')}`;
}

/** @type {(item: Item, ...value: (typeof VALUES)[Kind][number]) => Part} */
function valuePart(item, key, title, { secret, required, hint } = {}) {
  if (key === 'username') return textPart(key, title, item.username);
  const isStored = item.fields.includes(key === 'totp' ? 'otp' : key);
  const traits = {
    // A sign-up has no password until it is committed, and can be edited all the same.
    required: Boolean(required) && !item.handle,
    placeholder: isStored ? 'Stored. Type to replace it' : required ? '' : 'Optional',
    ariaLabel: title,
  };
  const box = sentAs(key, secret ? secretBox(traits) : h('input', traits));
  const clear = h('input', { type: 'checkbox', ariaLabel: `Remove: ${title}` });
  clear.onchange = () => (box.disabled = clear.checked);
  const element = h(
    'div',
    { className: 'value' },
    field(title, box, hint),
    isStored && !required && h('label', { className: 'clear' }, clear, 'Remove'),
  );
  const changes = () => (clear.checked ? { [key]: '' } : box.value !== '' && { [key]: box.value });
  return { element, changes };
}

/** @param {Uses} uses */
function usesTable(uses) {
  const rows = Object.entries(uses).map(([origin, { fills, last }]) =>
    h(
      'tr',
      {},
      ...[short(origin), counted(fills, 'fill'), when(last)].map((it) => h('td', {}, it)),
    ),
  );
  return rows.length > 0 ? h('table', {}, ...rows) : h('p', {}, 'Nowhere yet.');
}

/** @param {string} entry a field, a space and the name of a box */
function boxText(entry) {
  const [field, ...name] = entry.split(' ');
  return `${noun(field)} in ${name.join(' ')}`;
}
