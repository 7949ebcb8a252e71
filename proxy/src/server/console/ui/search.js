// What a search finds, and in which order.
import { MANAGERS } from './words.js';

/** @type {WeakMap<Item, string>} */
const texts = new WeakMap();

/**
 * Splits a query into terms, each with the spellings that count as finding it.
 * @param {string} query
 */
export function termsOf(query) {
  // The punctuation around a word comes along when it is copied from a row.
  const words = bare(query)
    .split(/\s+/)
    .map((word) => word.replace(/^[("“‘·]+|[)"”’,·]+$/g, ''));
  return words.filter(Boolean).map((word) => {
    const host = hostOf(word);
    return host ? [word, host, host.replace(/^www\.(?=.*\.)/, '')] : [word];
  });
}

/**
 * Returns the items that a query finds, the best first. Equally good ones keep their order.
 * @param {Item[]} items
 * @param {string} query
 * @param {(item: Item) => string} [moreText] what else the view shows for an item
 */
export function findItems(items, query, moreText) {
  const [terms, whole] = [termsOf(query), bare(query)];
  if (terms.length === 0) return [...items];
  const host = hostOf(whole) ?? hostOf(`${whole}/`);
  const found = items.filter((item) => {
    const text = texts.get(item) ?? fold(`${textOf(item)} ${moreText?.(item) ?? ''}`);
    texts.set(item, text);
    return terms.every((term) => term.some((it) => text.includes(it) || namesField(item, it)));
  });
  const ranked = found.map((item) => ({ item, rank: rankOf(item, whole, host) }));
  return ranked.sort((one, other) => one.rank - other.rank).map(({ item }) => item);
}

/** @param {string} text */
const fold = (text) => text.normalize('NFC').toLowerCase();

/**
 * Returns the query without the braces of a placeholder.
 * @param {string} query
 */
const bare = (query) => fold(query.replace(/\{\{vault:|\}\}/gi, ' ').trim());

/**
 * Returns the host and port of a pasted URL, which may lack its scheme.
 * @param {string} word
 */
function hostOf(word) {
  const hasScheme = /^https?:\/\//.test(word);
  if (!hasScheme && !/^[^/?#@]+[.:][^/?#@]+[/?#]/.test(word)) return undefined;
  const url = hasScheme ? word : `https://${word}`;
  return URL.canParse(url) ? new URL(url).host : undefined;
}

/** @param {Item} item */
function textOf({ name, kind, username, label, note, origins, frame_origins, unicode_origins }) {
  const kinds = [kind, kind === 'payment' ? 'card' : ''];
  const places = [...origins, ...frame_origins, ...(unicode_origins ?? [])];
  return [name, ...kinds, username, label, note, ...places].join(' ');
}

/**
 * Returns whether a word is the item's handle, or part of a placeholder such as `visa.number`. A
 * field's name alone would find nearly every item.
 * @type {(item: Item, word: string) => boolean}
 */
function namesField({ name, handle, fields }, word) {
  if (word === fold(handle)) return true;
  if (!word.includes('.')) return false;
  return [name, handle].some((it) => fields.some((field) => fold(`${it}.${field}`).includes(word)));
}

/** @type {(item: Item, query: string, host: string | undefined) => number} */
function rankOf(item, query, host) {
  const name = fold(item.name);
  const [prefix, ...rest] = name.split(':');
  const title = Object.hasOwn(MANAGERS, prefix) ? rest.join(':') : name;
  const fits = [
    name === query || item.fields.some((field) => `${name}.${field}` === query),
    title === query || fold(item.label ?? '') === query,
    item.origins.some((origin) => origin.endsWith(`//${host}`)),
    title.startsWith(query),
    name.includes(query),
    true,
  ];
  return fits.indexOf(true);
}
