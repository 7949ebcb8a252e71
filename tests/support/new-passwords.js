import assert from 'node:assert/strict';
import { storedItems } from './fernet.js';
import { submit } from './sealed.js';

export const SIGN_UP = '{{vault:new_password}}';

/** `attributes` go on the box for the new password. */
export const signUpForm = (attributes = '') => `<form method=post action=/join>
  <input id=email name=email value=new@example.com> <input id=user name=username value=newcomer>
  <input id=first name=password type=password ${attributes}>
  <input id=second name=retype type=password> <button>Join</button></form>`;

export const changeForm = (attributes = '') => `<form method=post action=/change>
  <input id=old name=old_password type=password>
  <input id=first name=new_password1 type=password ${attributes}>
  <input id=second name=new_password2 type=password> <button>Change</button></form>`;

export async function fillBoth(tab, placeholder) {
  for (const box of ['#first', '#second']) await tab.enter(box, placeholder);
}

/** Fills and submits a change form, and gives the new password that the site got. */
export async function change(site, tab, item, attributes) {
  await tab.goto(site.page(changeForm(attributes)));
  await tab.enter('#old', `{{vault:${item}.password}}`);
  await fillBoth(tab, `{{vault:${item}.new_password}}`);
  await submit(tab);
  const form = await site.takeForm('/change');
  assert.equal(form.new_password1, form.new_password2);
  return form.new_password1;
}

/** An item's passwords, read from the file without the product. */
export function storedPasswords(home, name) {
  const { values, passwords = {} } = storedItems(home).find((item) => item.name === name);
  const earlier = (passwords.earlier ?? []).map(({ value }) => value);
  return { inUse: values.password, pending: passwords.pending?.value, earlier };
}

/** A generated password may lack the long run of letters that `leaks` looks for. */
export function assertNotShown(texts, password) {
  const shows = (text) =>
    [
      password,
      encodeURIComponent(password),
      new URLSearchParams({ '': password }).toString().slice(1),
    ]
      .flatMap((spelling) => [spelling.slice(0, 10), spelling.slice(-10)])
      .some((part) => text.includes(part));
  assert.deepEqual([texts].flat().filter(shows), []);
}
