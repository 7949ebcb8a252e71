// The boxes of a question that asks for a login.
import { field, h, secretBox } from './dom.js';
import { short } from './words.js';

export function newLogin() {
  const username = h('input', { spellcheck: false, autocapitalize: 'none' });
  const password = secretBox({ required: true });
  return {
    fields: [field('Username', username), field('Password', password)],
    answer: () => ({ kind: 'login', username: username.value.trim(), password: password.value }),
  };
}

/**
 * Offers the saved logins, and a new one. Only a login for the same host starts out chosen, so that
 * no click from habit adds a stranger's subdomain or widens an agent's scope.
 * @param {SavedLogin[]} logins
 */
export function loginChoice(logins) {
  const other = newLogin();
  const boxes = h(
    'fieldset',
    { className: 'fields', hidden: true, disabled: true },
    ...other.fields,
  );
  /** @type {SavedLogin | undefined} */
  let chosen = logins[0].is_same_host ? logins[0] : undefined;
  /** @type {(login: SavedLogin | undefined, title: string, detail: string) => HTMLElement} */
  const option = (login, title, detail) => {
    const checked = Boolean(login) && login === chosen;
    const onchange = () => {
      chosen = login;
      boxes.hidden = boxes.disabled = Boolean(login);
    };
    const radio = h('input', { type: 'radio', name: 'login', required: true, checked, onchange });
    const text = h('span', {}, h('strong', {}, title), h('small', {}, detail));
    return h('label', { className: 'option' }, radio, text);
  };
  const options = logins.map((login) =>
    option(login, [`“${login.name}”`, login.username].filter(Boolean).join(' · '), effect(login)),
  );
  const last = option(undefined, 'Another login', 'It is saved as a new item.');
  const group = { className: 'logins', role: 'radiogroup', ariaLabel: 'Login' };
  return {
    fields: [h('div', group, ...options, last, boxes)],
    answer: () => (chosen ? { kind: 'use', handle: chosen.handle } : other.answer()),
  };
}

/** @param {SavedLogin} login */
function effect({ origins, is_same_host, joins_scope }) {
  if (joins_scope) return 'It is not among this agent’s items. The agent gets it from now on.';
  const added = `It is saved for ${origins.map(short).join(', ')}. This page’s origin is added.`;
  const warning =
    'Some sites let strangers publish on their subdomains, so choose it only if you would enter ' +
    'it here yourself.';
  return is_same_host ? added : `${added} ${warning}`;
}
