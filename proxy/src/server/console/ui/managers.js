// A password manager's switch and state.
import { call, isReadOnly } from './api.js';
import { showError, openDialog, toast } from './dialogs.js';
import { button, field, h, secretBox } from './dom.js';
import { sourceOf } from './editor.js';
import { tile } from './icons.js';
import { MANAGERS, counted, sentence, withCode } from './words.js';

/** @type {Set<Source>} */
const refreshing = new Set();
/** @type {Map<Source, {enabled: boolean, isOver: boolean}>} where a person has put a switch */
const switching = new Map();

/**
 * Fetches the items and the managers. A switch stays where the person put it until an answer comes
 * that was asked for after its change.
 */
export async function listItems() {
  const over = [...switching].filter(([, change]) => change.isOver);
  const listed = await call('items/list');
  for (const [source, change] of over)
    if (switching.get(source) === change) switching.delete(source);
  return listed;
}

/**
 * @param {Manager} manager
 * @param {Item[]} items
 * @param {{draw(): void, load(): void}} view
 */
export function managerCard({ source, enabled, state, trouble }, items, { draw, load }) {
  const name = MANAGERS[source];
  const count = items.filter((item) => sourceOf(item) === source).length;
  const detail = {
    missing: 'Not installed',
    unused: 'Off for this proxy',
    off: 'Off',
    listing: 'Listing its items…',
    locked: 'Locked',
    unlocked: `${source === 'cmd' ? 'In config.toml' : 'Unlocked'} · ${counted(count, 'item')}`,
    signed_out: 'Not signed in',
    trouble: 'Not listed',
  }[refreshing.has(source) && enabled ? 'listing' : state];
  const toggle = h('input', {
    type: 'checkbox',
    role: 'switch',
    ariaLabel: `Use ${name}`,
    key: `switch ${source}`,
    checked: switching.get(source)?.enabled ?? enabled,
  });
  toggle.disabled = isReadOnly();
  toggle.onchange = async ({ target }) => {
    const change = { enabled: /** @type {HTMLInputElement} */ (target).checked, isOver: false };
    switching.set(source, change);
    draw();
    await call('managers/switch', { source, enabled: change.enabled }).catch(showError);
    change.isOver = true;
    load();
  };
  const refresh = async () => {
    if (refreshing.has(source)) return;
    refreshing.add(source);
    draw();
    const report = (/** @type {number} */ count) => toast(`${name} has ${counted(count, 'item')}.`);
    await call('managers/refresh', { source }).then(report, showError);
    refreshing.delete(source);
    draw();
  };
  // 1Password may have been unlocked in its desktop app.
  const mayRefresh =
    ['unlocked', 'signed_out', 'trouble'].includes(state) ||
    (state === 'locked' && source === 'op');
  return h(
    'li',
    { className: 'card', key: source },
    tile('lock', state === 'unlocked' ? 'good' : ''),
    h(
      'span',
      { className: 'text' },
      h('strong', {}, name),
      h('span', { className: 'detail' }, detail),
    ),
    state === 'locked' && button('Unlock', () => unlock(source), '', `unlock ${source}`),
    mayRefresh && source !== 'cmd' && button('Refresh', refresh, '', `refresh ${source}`),
    !['missing', 'unused'].includes(state) && toggle,
    trouble && h('p', { className: 'detail' }, ...withCode(sentence(trouble))),
  );
}

/** @param {Source} source */
function unlock(source) {
  const password = secretBox({ required: true });
  openDialog({
    title: `Unlock ${MANAGERS[source]}`,
    content: [field('Master password', password, 'It goes to its program, and is not kept.')],
    action: 'Unlock',
    submit: (closed) =>
      call('managers/unlock', { source, password: password.value }, closed).catch((error) => {
        if (closed.aborted) return toast(`The unlock of ${MANAGERS[source]} was stopped.`);
        password.select();
        throw error;
      }),
  });
}
