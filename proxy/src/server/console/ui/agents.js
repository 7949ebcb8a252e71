// The named agents: their list, and the form for one.
import { call, isReadOnly } from './api.js';
import { openDialog, readOnlyContent, readOnlyNote, showError, toast } from './dialogs.js';
import { badge, button, empty, field, h, redraw, searchBox } from './dom.js';
import { loader, sentAs } from './faults.js';
import { icon, tile } from './icons.js';
import { patch } from './patch.js';
import { findItems } from './search.js';
import { counted, short } from './words.js';

/** The picker draws this many items. A search finds the others. */
const PAGE = 100;
/** @type {Agent} */
const NEW_AGENT = { name: '', items: [], sites: [], unattended: false, keep_profile: false };

/** @returns {View} */
export function agentsView() {
  const [note, list] = [readOnlyNote(), h('div')];
  /** @returns {Promise<{agents: Agent[], items: Item[]}>} */
  const fetchAll = () => call('agents/list');
  const { follow } = loader(list, 'The agents can’t be shown', async () => {
    const { agents, items } = await fetchAll();
    const rows = agents.map((agent) => agentRow(agent, items));
    patch(
      list,
      rows.length === 0 &&
        empty(
          icon('client'),
          'There are no named agents',
          'Each gets an endpoint and a browser of its own, and only the items that you choose.',
        ),
      rows.length > 0 && h('h2', { className: 'group' }, counted(rows.length, 'agent')),
      rows.length > 0 && h('ul', { className: 'card list', ariaLabel: 'Agents' }, ...rows),
    );
  });
  const openForm = async (/** @type {Event} */ { isTrusted }) =>
    editAgent(NEW_AGENT, (await fetchAll()).items, !isTrusted);
  const add = button('Add an agent', (click) => openForm(click).catch(showError), 'primary', 'add');

  return {
    element: h(
      'section',
      {},
      h('header', { className: 'bar' }, h('h1', {}, 'Agents'), add),
      note,
      list,
    ),
    update({ revisions }) {
      add.hidden = add.disabled = isReadOnly();
      note.hidden = !isReadOnly();
      follow(revisions.agents + revisions.items);
    },
  };
}

/**
 * @param {Agent} agent
 * @param {Item[]} items
 */
function agentRow(agent, items) {
  const own = new Set(agent.items);
  const names = items.filter((item) => own.has(item.handle)).map((item) => item.name);
  const more = names.length > 3 ? ` and ${names.length - 3} more` : '';
  // A manager that is locked or off lists nothing, but the agent keeps its items there.
  items.forEach((item) => own.delete(item.handle));
  const unlisted = [...own].filter((handle) => handle.includes(':')).length;
  const reach = [
    names.slice(0, 3).join(', ') + more,
    unlisted > 0 && `${counted(unlisted, 'item')} that no manager lists now`,
  ];
  const sites = agent.sites.length > 0 ? counted(agent.sites.length, 'site') : 'any site';
  const title = h(
    'span',
    { className: 'title' },
    h('strong', {}, agent.name),
    agent.unattended && badge('Unattended', 'warn', 'You are asked nothing on its behalf'),
    agent.keep_profile && badge('Stays signed in'),
    agent.change_passwords && badge('Changes passwords', 'warn', 'It does not ask you first'),
  );
  const detail = `${reach.filter(Boolean).join(' · ') || 'No items'} · ${sites}`;
  const text = h('span', { className: 'text' }, title, h('span', { className: 'detail' }, detail));
  const onclick = () => editAgent(agent, items, false);
  return h(
    'li',
    { key: `row ${agent.name}` },
    h('button', { className: 'row', key: agent.name, onclick }, tile('client'), text),
  );
}

/**
 * @param {Agent} agent
 * @param {Item[]} items
 * @param {boolean} isByShortcut if set, no box gets the focus, since the key may have begun a text
 */
function editAgent(agent, items, isByShortcut) {
  const isNew = agent === NEW_AGENT;
  const name = h('input', { required: true, placeholder: 'invoices' });
  const chosen = new Set(agent.items);
  const sites = h('textarea', {
    value: agent.sites.join('\n'),
    className: 'mono',
    spellcheck: false,
  });
  const [unattended, unattendedOption] = option(
    'Always unattended',
    agent.unattended,
    'You are never asked on its behalf, so it can never pay.',
  );
  const [keeps, keepsOption] = option(
    'Keep its profile',
    agent.keep_profile,
    'It stays signed in between runs. Turning this off deletes the profile.',
  );
  const mayChange = Boolean(agent.change_passwords);
  const [changer, changerOption] = option(
    'Change passwords',
    mayChange,
    'It may change the passwords of its items without asking you.',
  );
  // Only what the person changed is sent, so that an edit from elsewhere is kept.
  const changes = () => ({
    add_items: [...chosen].filter((handle) => !agent.items.includes(handle)),
    remove_items: agent.items.filter((handle) => !chosen.has(handle)),
    ...(sites.value !== agent.sites.join('\n') && {
      sites: sites.value.split('\n').filter((line) => line.trim()),
    }),
    ...(unattended.checked !== agent.unattended && { unattended: unattended.checked }),
    ...(keeps.checked !== agent.keep_profile && { keep_profile: keeps.checked }),
    ...(changer.checked !== mayChange && { change_passwords: changer.checked }),
  });
  const close = () => dialog.close();
  const sitesHint = 'One a line, such as *.example.com. Leave it empty to allow any site.';
  const content = [
    // The dialog gives the focus to the first thing that takes it.
    h('p', { tabIndex: -1, autofocus: true }, 'Items that you leave out do not exist for it.'),
    isNew && field('Name', sentAs('name', name), 'Questions and the activity show it'),
    itemPicker(items, chosen),
    field('Sites', sentAs('sites', sites), sitesHint),
    unattendedOption,
    keepsOption,
    changerOption,
  ];
  if (isReadOnly())
    return void openDialog({ title: agent.name, content: readOnlyContent(...content) });
  const dialog = openDialog({
    title: isNew ? 'Add an agent' : agent.name,
    content,
    isKept: true,
    aside:
      !isNew &&
      h(
        'span',
        {},
        button('Remove…', () => confirmRemoval(agent, close), 'quiet-danger'),
        button('New token…', () => confirmNewToken(agent, close), 'quiet-danger'),
      ),
    action: isNew ? 'Add' : 'Save',
    submit: async () => {
      const edit = { name: isNew ? name.value.trim() : agent.name, changes: changes() };
      if (isNew) return showEndpoint(edit.name, await call('agents/add', edit));
      await call('agents/edit', edit);
      toast(`Saved “${agent.name}”.`);
    },
  });
  if (isNew && !isByShortcut) name.focus();
}

/**
 * @param {Item[]} items
 * @param {Set<string>} chosen the handles, which the picker changes in place
 */
function itemPicker(items, chosen) {
  const list = h('ul', { className: 'picker', ariaLabel: 'Its items' });
  const draw = () => {
    const chosenFirst = items.toSorted(
      (one, other) => Number(chosen.has(other.handle)) - Number(chosen.has(one.handle)),
    );
    const found = findItems(chosenFirst, search.value);
    const rows = found.slice(0, PAGE).map(({ handle, name, origins }) => {
      const box = h('input', { type: 'checkbox', checked: chosen.has(handle), ariaLabel: name });
      box.disabled = isReadOnly();
      box.onchange = () => (box.checked ? chosen.add(handle) : chosen.delete(handle));
      return h(
        'li',
        {},
        h('label', {}, box, name, h('small', {}, origins.slice(0, 1).map(short).join())),
      );
    });
    const rest = found.length > PAGE && `Search to find the other ${found.length - PAGE}.`;
    redraw(list, ...rows, (rows.length === 0 || rest) && h('li', {}, rest || 'No item matches.'));
  };
  const search = searchBox('Search the items', draw);
  search.onkeydown = (event) => event.key !== 'Enter';
  draw();
  return h('div', { className: 'field' }, h('span', {}, 'Items'), search, list);
}

/** @type {(title: string, checked: boolean, hint: string) => [HTMLInputElement, HTMLElement]} */
function option(title, checked, hint) {
  const toggle = h('input', { type: 'checkbox', role: 'switch', checked, ariaLabel: title });
  const text = h('span', {}, h('strong', {}, title), h('small', {}, hint));
  return [toggle, h('label', { className: 'option' }, toggle, text)];
}

/** @type {(name: string, answer: {endpoint: string}) => void} */
function showEndpoint(name, { endpoint }) {
  const box = h('textarea', { value: endpoint, readOnly: true, className: 'mono' });
  const copy = () =>
    navigator.clipboard.writeText(endpoint).then(() => toast('Copied.'), showError);
  openDialog({
    title: `The endpoint of “${name}”`,
    content: [field('Endpoint', box, 'Give it to the agent now. It can’t be shown again.')],
    aside: button('Copy', copy),
    isKept: true,
  });
}

/** @type {(agent: Agent, then: () => void) => void} */
function confirmNewToken({ name }, then) {
  openDialog({
    title: `Give “${name}” a new token?`,
    content: [h('p', {}, 'Its old endpoint stops working, and its clients are disconnected.')],
    action: 'Replace the token',
    isRisky: true,
    submit: async () => {
      const answer = await call('agents/new-token', { name });
      then();
      showEndpoint(name, answer);
    },
  });
}

/** @type {(agent: Agent, then: () => void) => void} */
function confirmRemoval({ name }, then) {
  openDialog({
    title: `Remove “${name}”?`,
    content: [
      h('p', {}, 'Its clients are disconnected, and its profile is deleted. Its items stay.'),
    ],
    action: 'Remove',
    isRisky: true,
    submit: async () => {
      await call('agents/remove', { name });
      then();
      toast(`Removed “${name}”.`);
    },
  });
}
