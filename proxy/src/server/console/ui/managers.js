// A password manager's switch and state.
import { call } from './api.js';
import { showError, openDialog, toast } from './dialogs.js';
import { button, field, h, secretBox } from './dom.js';
import { sourceOf } from './editor.js';
import { tile } from './icons.js';
import { MANAGERS, counted, sentence } from './words.js';

/**
 * @param {Manager} manager
 * @param {Item[]} items
 */
export function managerCard({ source, enabled, state, trouble }, items) {
  const name = MANAGERS[source];
  const count = items.filter((item) => sourceOf(item) === source).length;
  const detail = {
    missing: 'Not installed',
    off: 'Off',
    locked: 'Locked',
    unlocked: `Unlocked · ${counted(count, 'item')}`,
    signed_out: 'Not signed in',
    trouble: 'Not listed',
  }[state];
  const toggle = h('input', {
    type: 'checkbox',
    role: 'switch',
    ariaLabel: `Use ${name}`,
    key: `switch ${source}`,
    checked: enabled,
  });
  toggle.onchange = () =>
    call('managers/switch', { source, enabled: toggle.checked }).catch((error) => {
      toggle.checked = enabled;
      showError(error);
    });
  const refresh = () =>
    call('managers/refresh', { source }).then(() => toast(`${name} is listed.`), showError);
  return h(
    'li',
    { className: 'card' },
    tile('lock', state === 'unlocked' ? 'good' : ''),
    h(
      'span',
      { className: 'text' },
      h('strong', {}, name),
      h('span', { className: 'detail' }, detail),
    ),
    state === 'locked' && button('Unlock', () => unlock(source), '', `act ${source}`),
    ['unlocked', 'signed_out', 'trouble'].includes(state) &&
      button('Refresh', refresh, '', `act ${source}`),
    state !== 'missing' && toggle,
    trouble && h('p', { className: 'detail' }, sentence(trouble)),
  );
}

/** @param {Source} source */
function unlock(source) {
  const password = secretBox({ required: true });
  openDialog({
    title: `Unlock ${MANAGERS[source]}`,
    content: [field('Master password', password, 'It goes to its program, and is not kept.')],
    action: 'Unlock',
    submit: () => call('managers/unlock', { source, password: password.value }),
  });
}
