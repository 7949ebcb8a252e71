// One row of the audit log, and the offer to add the origin of a near miss.
import { call } from './api.js';
import { openDialog, toast } from './dialogs.js';
import { button, h } from './dom.js';
import { tile } from './icons.js';
import { REFUSALS, clock, explained, short, who } from './words.js';

/**
 * The wording of each successful outcome. Any other outcome is a refusal's code.
 * @type {Record<string, {verb: string, to: string, icon: import('./icons.js').IconName, why?: string, what?: string}>}
 */
const SUCCESSES = {
  filled: { verb: 'Filled ', to: ' on ', icon: 'filled' },
  sent: { verb: 'Sent ', to: ' to ', icon: 'lock', why: 'Sealed: it went into the request only' },
  committed: { verb: 'Committed ', to: ' on ', icon: 'lock', why: 'The new password is in use' },
  rolled_back: { verb: 'Rolled back ', to: ' on ', icon: 'lock' },
  revealed: { verb: 'Showed ', to: ' on ', icon: 'lock' },
  forgotten: { verb: 'Removed an earlier ', to: ' on ', icon: 'lock' },
  handed_over: { verb: 'You took ', what: 'a tab', to: ' on ', icon: 'tabs' },
  given_back: { verb: 'You gave ', what: 'a tab back', to: ' on ', icon: 'tabs' },
  lapsed: { verb: 'You left ', what: 'a tab unused', to: ' on ', icon: 'tabs' },
};

/** The words that a row shows for each outcome, so that a search finds them. */
export const WORDING = Object.fromEntries([
  ['', 'Refused on'],
  ...Object.entries(REFUSALS).map(([code, why]) => [code, `Refused on ${why}`]),
  ...Object.entries(SUCCESSES).map(([code, { verb, what = '', to, why = '' }]) => [
    code,
    verb + what + to + why,
  ]),
]);

/**
 * @param {Row} row
 * @returns {HTMLElement[]}
 */
export function rowContent({ time, item, field, origin, frame, agent, client, outcome, rule }) {
  const success = SUCCESSES[outcome];
  const what = [item, field].filter(Boolean).join('.');
  const headline = h(
    'span',
    { className: 'title' },
    success?.verb ?? 'Refused ',
    what ? h('code', {}, what) : (success?.what ?? 'a request'),
    origin && (success?.to ?? (what ? ' on ' : ' for ')),
    origin && h('strong', {}, short(origin)),
    frame && `, in a frame of ${short(frame)}`,
  );
  const why = success ? success.why : `${explained(outcome)} (${rule ?? outcome})`;
  const detail = h(
    'span',
    { className: 'detail' },
    [why, who(agent, client)].filter(Boolean).join(' · '),
  );
  return [
    success ? tile(success.icon, 'good') : tile('refused', 'bad'),
    h('span', { className: 'text' }, headline, detail),
    h('time', { dateTime: time }, clock(time, 'medium')),
  ];
}

/** @param {NearMiss} miss */
export function offer(miss) {
  const key = `offer ${miss.handle} ${miss.origin}`;
  return h(
    'div',
    { className: 'offer' },
    h('p', {}, `A near miss: “${miss.name}” is saved for another origin of the same site.`),
    button(`Add ${short(miss.origin)}…`, () => confirmOrigin(miss), '', key),
  );
}

/** @param {NearMiss} miss */
function confirmOrigin({ handle, name, saved, origin, is_frame }) {
  /** @type {(title: string, origins: string[]) => HTMLElement} */
  const fact = (title, origins) =>
    h('div', {}, h('dt', {}, title), h('dd', { className: 'mono' }, origins.join(' ')));
  openDialog({
    title: `Add ${is_frame ? 'a frame origin' : 'an origin'} to “${name}”?`,
    content: [
      h('dl', {}, fact('Saved for', saved), fact('To add', [origin])),
      h(
        'p',
        {},
        'Agents could then fill this item there. Some sites let strangers publish on their ' +
          'subdomains, so add only an address where you would enter it yourself.',
      ),
    ],
    action: 'Add the origin',
    isRisky: true,
    submit: async () => {
      await call('items/add-origin', { handle, origin, is_frame });
      toast(`Added ${short(origin)} to “${name}”. The agent can try again.`);
    },
  });
}
