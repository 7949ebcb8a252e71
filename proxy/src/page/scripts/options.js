// Finds a value among a list's options.
/* exported optionFor, folded */

const LANGUAGES = ['en', 'de', 'fr', 'es', 'it', 'pt', 'nl', 'pl', 'sv'];

/**
 * An option's text counts before its value, since some lists number their months from zero.
 * @param {HTMLSelectElement} select
 * @param {string} field
 * @param {string[]} spellings
 * @returns {HTMLOptionElement | undefined}
 */
function optionFor(select, field, spellings) {
  const more =
    field === 'exp_month'
      ? monthNames(Number(spellings[0]))
      : field === 'country'
        ? countryNames(spellings)
        : [];
  const wanted = new Set([...spellings, ...more].map(folded));
  const options = [...select.options].filter((option) => !option.disabled);
  const hasPart = (/** @type {string} */ text) =>
    text.split(/\s+[-–/]\s+|[()]/).some((part) => wanted.has(folded(part)));
  return (
    options.find((option) => wanted.has(folded(option.text))) ??
    options.find((option) => hasPart(option.text)) ??
    options.find((option) => wanted.has(folded(option.value.replace(/^[A-Z]{2}-/, ''))))
  );
}

/**
 * @param {number} month from 1
 * @returns {string[]}
 */
function monthNames(month) {
  const date = new Date(2000, month - 1, 15);
  return languages().flatMap((language) => [
    date.toLocaleString(language, { month: 'long' }),
    date.toLocaleString(language, { month: 'short' }),
  ]);
}

/**
 * Returns the code and names of the country that one of the spellings stands for.
 * @param {string[]} spellings
 * @returns {string[]}
 */
function countryNames(spellings) {
  const namers = languages().flatMap((language) => [
    new Intl.DisplayNames(language, { type: 'region' }),
    new Intl.DisplayNames(language, { type: 'region', style: 'short' }),
  ]);
  const letters = [...'ABCDEFGHIJKLMNOPQRSTUVWXYZ'];
  const codes = letters.flatMap((first) => letters.map((second) => first + second));
  const current = codes.filter((code) => new Intl.Locale(`und-${code}`).region === code);
  const namesOf = (/** @type {string} */ code) => [
    code,
    ...namers.map((namer) => namer.of(code) ?? code),
  ];
  const given = new Set(spellings.map(folded));
  const code =
    current.find((code) => given.has(folded(code))) ??
    current.find((code) => namesOf(code).some((name) => given.has(folded(name))));
  return code ? namesOf(code) : [];
}

/** @returns {string[]} */
function languages() {
  const own = /^[a-z]{2,3}(?![a-z])/i.exec(document.documentElement.lang) ?? [];
  return [...own, ...LANGUAGES];
}

/**
 * @param {string} text
 * @returns {string} its letters and digits, with no case and no accents
 */
function folded(text) {
  return text
    .normalize('NFD')
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, '');
}
