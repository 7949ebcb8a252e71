// The wording of times, origins and outcomes.
import { h } from './dom.js';

/** @type {Record<string, string>} */
export const MANAGERS = { op: '1Password', bw: 'Bitwarden', cmd: 'Commands' };

/**
 * Where a person changes a manager's items.
 * @param {string} source
 */
export const placeOf = (source) => (source === 'cmd' ? 'config.toml' : MANAGERS[source]);

/** @type {Record<string, string>} */
export const REFUSALS = {
  abandoned: 'The agent stopped waiting for an answer',
  ambiguous_item: 'Several items fit the placeholder',
  approval_timeout: 'Nobody answered in time',
  audit_unavailable: 'The audit log could not be written',
  bad_placeholder: 'The placeholder was malformed',
  blocked: 'Stopped by a rule',
  declined: 'You declined',
  fill_rejected: 'The page did not keep the value',
  headless_card_refused: 'A card, in an unattended session or a headless browser',
  limit_exceeded: 'Over a limit',
  no_field: 'There was no field to fill',
  no_strong_password: 'The box allows no strong password',
  nothing_to_commit: 'There was no new password to commit',
  origin_changed: 'The page changed during the fill',
  origin_mismatch: 'The item is not saved for this site',
  page_unavailable: 'The page did not answer',
  prompt_unavailable: 'Nobody was there to ask',
  save_declined: 'You chose not to save a login',
  stand_in_not_found: 'The page did not send the sealed stand-in as it was',
  unavailable_in_this_session: 'The item can’t be used in this session',
  unknown_field: 'The item has no such field',
  unknown_item: 'There is no such item',
  unscrubbable: 'The answer could have held a secret',
  untrusted_document: 'The page may not really come from its site',
  vault_unavailable: 'The vault could not be read',
  wrong_field: 'The field can’t take this value',
};

/** @param {string} code */
export const explained = (code) => REFUSALS[code] ?? 'Refused';

/** @param {string} field */
export const noun = (field) => (field === 'otp' ? 'one-time code' : field);

/** @param {string} text */
export const sentence = (text) =>
  text.replace(/^[a-z](?!illgate)/, (c) => c.toUpperCase()).replace(/(?<![.?])$/, '.');

/**
 * Sets the commands that a message has between backticks as code.
 * @param {string} text
 */
export const withCode = (text) =>
  text.split(/`([^`]+)`/).map((piece, index) => (index % 2 ? h('code', {}, piece) : piece));

/**
 * @param {number} count
 * @param {string} thing
 */
export const counted = (count, thing) =>
  `${count.toLocaleString()} ${thing}${count === 1 ? '' : 's'}`;

/**
 * Strips `https://`. Any other scheme stays, since it makes another origin.
 * @param {string} origin
 */
export const short = (origin) => origin.replace(/^https:\/\//, '');

/**
 * Highlights the registrable domain, since a look-alike can hide behind a long host name.
 * @param {Place} place
 */
export function highlightSite({ origin, site }) {
  const at = origin.replace(/:\d+$/, '').lastIndexOf(site);
  if (at < 0) return h('span', { className: 'origin' }, origin);
  const [before, after] = [origin.slice(0, at), origin.slice(at + site.length)];
  return h('span', { className: 'origin' }, before, h('strong', {}, site), after);
}

/** @param {number} milliseconds */
export function minutes(milliseconds) {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, '0')}`;
}

/** @param {string} time */
export function day(time) {
  const date = new Date(time);
  const yesterday = new Date();
  yesterday.setDate(yesterday.getDate() - 1);
  if (date.toDateString() === new Date().toDateString()) return 'Today';
  if (date.toDateString() === yesterday.toDateString()) return 'Yesterday';
  return date.toLocaleDateString(undefined, { dateStyle: 'medium' });
}

/**
 * @param {string} time
 * @param {'short' | 'medium'} timeStyle
 */
export const clock = (time, timeStyle = 'short') =>
  new Date(time).toLocaleTimeString(undefined, { timeStyle });

/** @param {string} time */
export const when = (time) => `${day(time)}, ${clock(time)}`;

/**
 * Names a client, after its agent if that has a name.
 * @param {string} agent
 * @param {string} client
 */
export const who = (agent, client) => (agent === 'default' ? client : `${agent} · ${client}`);
