// The parts of an item's form for a secret's value and a login's extra fields.
import { button, field, h, secretBox } from './dom.js';
import { sentAs } from './faults.js';

const BUILT_IN = ['username', 'password', 'otp', 'new_password'];
const STORED = 'Stored. Type to replace it';

/** @param {Item} item */
export const extraFields = ({ kind, fields }) =>
  kind === 'login' ? fields.filter((name) => !BUILT_IN.includes(name)) : [];

/**
 * A password box would drop a key file's line breaks, so this is a text area that is drawn as dots.
 * @param {Item} item
 * @returns {import('./editor.js').Part}
 */
export function linesPart({ fields }) {
  const isStored = fields.includes('value');
  const box = h('textarea', {
    className: 'mono dots',
    rows: 3,
    required: !isStored,
    placeholder: isStored ? STORED : '',
    ariaLabel: 'Value',
    autocomplete: 'off',
    autocapitalize: 'none',
    spellcheck: false,
  });
  const element = field(
    'Value',
    sentAs('value', box),
    'An API key, a key file or any text, up to 16 KiB',
  );
  return { element, changes: () => box.value !== '' && { value: box.value } };
}

/**
 * @param {Item} login
 * @returns {import('./editor.js').Part}
 */
export function extraPart(login) {
  const rows = extraFields(login).map(storedRow);
  const list = h('div', { className: 'grid' }, ...rows.flatMap((row) => row.elements));
  const add = button('Add an extra field', () => {
    const row = newRow(() => rows.filter((other) => other !== row).map((other) => other.name()));
    rows.push(row);
    list.append(...row.elements);
    row.elements[0].querySelector('input')?.focus();
  });
  const changes = () => {
    const entries = rows.flatMap((row) => row.entries());
    return entries.length > 0 && { extra: Object.fromEntries(entries) };
  };
  return { element: h('div', { className: 'extra' }, list, add), changes };
}

/** @typedef {{elements: HTMLElement[], name(): string, entries(): [string, string][]}} Row */

/** @type {(name: string) => Row} */
function storedRow(name) {
  const box = secretBox({ placeholder: STORED, ariaLabel: name });
  const clear = h('input', { type: 'checkbox', ariaLabel: `Remove: ${name}` });
  clear.onchange = () => (box.disabled = clear.checked);
  const remove = h('label', { className: 'clear' }, clear, 'Remove');
  return {
    elements: [h('div', { className: 'value' }, field(name, box), remove)],
    name: () => name,
    entries: () => (clear.checked ? [[name, '']] : box.value ? [[name, box.value]] : []),
  };
}

/** @type {(otherNames: () => string[]) => Row} */
function newRow(otherNames) {
  const name = h('input', {
    placeholder: 'pin',
    pattern: '[a-z][a-z0-9_]*',
    maxLength: 24,
    ariaLabel: 'Extra field',
    autocapitalize: 'none',
    spellcheck: false,
  });
  const box = secretBox({ ariaLabel: 'Its value' });
  // A row that is left empty is ignored, but half of one is not.
  name.oninput = box.oninput = () => {
    name.required = box.required = Boolean(name.value || box.value);
    const isTaken = name.value !== '' && otherNames().includes(name.value);
    name.setCustomValidity(isTaken ? 'The login has a field of this name already.' : '');
  };
  return {
    elements: [
      field('Extra field', name, 'Lower-case letters, digits and _'),
      field('Its value', box, 'A PIN, a security answer or the like'),
    ],
    name: () => name.value,
    entries: () => (name.value ? [[name.value, box.value]] : []),
  };
}
