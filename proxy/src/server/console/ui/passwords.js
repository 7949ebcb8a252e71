// A login's pending and earlier passwords. The console never gets their text.
import { call, isReadOnly } from './api.js';
import { openDialog, showError, toast } from './dialogs.js';
import { button, h, redraw } from './dom.js';
import { when } from './words.js';

const FATES = {
  replaced: 'In use until',
  retried: 'Sent, then retried',
  rolled_back: 'Rolled back',
};

/**
 * Returns the part of an item's form that shows its passwords. It stays empty if there is only one.
 * @param {Item} item
 */
export function passwordsSection(item) {
  const section = h('section', { className: 'passwords', ariaLabel: 'Passwords' });
  /** @type {(text: string, step: Step, number?: number) => HTMLElement | false} */
  const offer = (text, step, number) =>
    !isReadOnly() && button(text, () => confirmStep(item, step, number, load));
  /** @param {PasswordHistory} history */
  const draw = ({ pending, generated, earlier }) => {
    const rows = earlier.map(({ number, until, fate, username }) =>
      row(
        `${number}. ${FATES[fate]}: ${when(until)}`,
        username && username !== item.username ? `For ${username}` : '',
        offer('Use again…', RESTORE, number),
        offer('Remove…', FORGET, number),
      ),
    );
    if (pending) {
      const state = pending.sent ? 'The site may have taken it.' : 'It has not been sent.';
      const actions = [offer('Commit…', COMMIT), offer('Roll back…', ROLL_BACK)];
      rows.unshift(row(`A new one is pending: ${when(pending.since)}`, state, ...actions));
    }
    const command = h('code', {}, `fillgate vault reveal ${item.handle}`);
    redraw(
      section,
      (rows.length > 0 || Boolean(generated)) && h('h3', {}, 'Passwords'),
      rows.length > 0 && h('ul', {}, ...rows),
      Boolean(pending || generated) && h('p', {}, 'To see the generated one, run ', command, '.'),
    );
  };
  const load = () => call('passwords/list', { handle: item.handle }).then(draw, showError);
  load();
  return section;
}

/** @type {(title: string, detail: string, ...actions: (HTMLElement | false)[]) => HTMLElement} */
const row = (title, detail, ...actions) =>
  h('li', {}, h('span', {}, title, detail && h('small', {}, detail)), ...actions);

/** @typedef {{path: string, title: string, text: string, action: string, done: string}} Step */

/** @type {Step} */
const COMMIT = {
  path: 'commit',
  title: 'Commit the new password of',
  text: 'Do this if the site has taken it. Agents then sign in with it, and the old one is kept.',
  action: 'Commit',
  done: 'Committed the new password of',
};
/** @type {Step} */
const ROLL_BACK = {
  path: 'roll-back',
  title: 'Roll back the new password of',
  text: 'Do this if the site has not taken it. It is kept, and nothing changes on the site.',
  action: 'Roll back',
  done: 'Rolled back the new password of',
};
/** @type {Step} */
const RESTORE = {
  path: 'roll-back',
  title: 'Use this earlier password for',
  text: 'Agents then sign in with it. The others are kept, and nothing changes on the site.',
  action: 'Use it',
  done: 'An earlier password is in use for',
};
/** @type {Step} */
const FORGET = {
  path: 'forget',
  title: 'Remove this earlier password of',
  text: 'It goes from the vault for good. Be sure that the site does not have it.',
  action: 'Remove',
  done: 'Removed an earlier password of',
};

/** @type {(item: Item, step: Step, number: number | undefined, then: () => void) => void} */
function confirmStep({ handle, name }, { path, title, text, action, done }, number, then) {
  openDialog({
    title: `${title} “${name}”?`,
    content: [h('p', {}, text)],
    action,
    isRisky: true,
    submit: async () => {
      await call(`passwords/${path}`, { handle, number }).finally(then);
      toast(`${done} “${name}”.`);
    },
  });
}
