// Reads what a form asks of a new password.
/* global describe, formAround, inputsAround, isVisible */
/* exported passwordBoxes */

const MAX_OTHER_PASSWORD_BOXES = 3;
/** This is over the rules' own limit, so that they can tell a text that was cut. */
const MAX_DEMAND_LENGTH = 2048;

/**
 * Returns a box, and then the other password boxes of its form.
 * @param {HTMLInputElement} field
 */
function passwordBoxes(field) {
  const form = formAround(field);
  const others = inputsAround(field).filter(
    (box) => box !== field && box.type === 'password' && formAround(box) === form && isVisible(box),
  );
  const asksForAccount = inputsAround(field).some(
    (box) => /^(text|email|tel)$/.test(box.type) && formAround(box) === form && isVisible(box),
  );
  return [field, ...others.slice(0, MAX_OTHER_PASSWORD_BOXES)].map((box) => ({
    control: describe(box),
    asksForAccount,
    demands: {
      minLength: box.minLength >= 0 ? box.minLength : null,
      maxLength: box.maxLength >= 0 ? box.maxLength : null,
      pattern: box.pattern.slice(0, MAX_DEMAND_LENGTH),
      isPatternIgnored: !isPattern(box.pattern),
      passwordRules: (box.getAttribute('passwordrules') ?? '').slice(0, MAX_DEMAND_LENGTH),
    },
  }));
}

/**
 * @param {string} source
 * @returns {boolean}
 */
function isPattern(source) {
  try {
    return Boolean(new RegExp(source, 'v'));
  } catch {
    return false;
  }
}
