// The cards and addresses that NordPass, Proton Pass, Dashlane and Safari export with their logins.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertLeft, imported, summary, table, zip } from '../support/imports.js';
import { CARD_NUMBER, PASSWORD } from '../support/secrets.js';

const [A, SHOP] = ['https://a.test', 'https://shop.test'];
const LOGIN = { name: 'a', origins: [A], username: 'octo', password: PASSWORD };
const BARE_CARD = {
  ...{ name: 'visa', origins: [SHOP], holder: 'O Cat', number: CARD_NUMBER },
  ...{ exp_month: '07', exp_year: '2031' },
};
const CARD = { ...BARE_CARD, cvc: '012' };
const ADDRESS = {
  ...{ name: 'home', origins: [SHOP], line1: '1 Main St' },
  ...{ city: 'Town', state: 'IL', postal_code: '02134', country: 'US' },
};

function importedForShop(content) {
  const { items, report } = imported(content, '--origin', SHOP);
  return { items: items.map(summary), report };
}

const NORDPASS =
  'name,url,username,password,note,cardholdername,cardnumber,cvc,pin,expirydate,zipcode,folder,' +
  'full_name,phone_number,email,address1,address2,city,country,state';
const nordLogin = { type: 'password', name: 'A', url: A, username: 'octo', password: PASSWORD };
const nordCard = {
  ...{ type: 'credit_card', name: 'Visa', cardholdername: 'O Cat', cvc: '012' },
  ...{ cardnumber: CARD_NUMBER.replace(/\d{4}(?=\d)/g, '$& '), expirydate: '07/31' },
};

test('NordPass gives cards and addresses, with or without a type column', () => {
  const address = {
    ...{ type: 'identity', name: 'Home', full_name: 'O Cat', address1: '1 Main St' },
    ...{ address2: 'Flat 2', city: 'Town', state: 'IL', zipcode: '02134', country: 'US' },
  };
  for (const header of [NORDPASS, `${NORDPASS},type`]) {
    const card = { ...nordCard, zipcode: '02134', pin: '4711' };
    const { items, report } = importedForShop(table(header, nordLogin, card, address));
    assert.deepEqual(items, [
      LOGIN,
      { ...CARD, postal_code: '02134' },
      { ...ADDRESS, line2: 'Flat 2' },
    ]);
    assertLeft(report, 'pin', 'full_name');
  }
});

test('a card that is not imported is named, and the export is to be kept', () => {
  const rows = (card) => table(`${NORDPASS},type`, nordLogin, { ...nordCard, ...card });
  assert.match(importedForShop(rows({})).report, /delete it/);
  const [header, login, card] = rows({}).split('\n');
  for (const [{ report }, line] of [
    [imported(rows({})), /^Skipped line 3 \(Visa\): it names no site; .* --origin/m],
    [importedForShop(rows({ expirydate: '31-Jul' })), /^Skipped line 3 \(Visa\): its expiry/m],
    [importedForShop(rows({ expirydate: '' })), /^Skipped line 3 \(Visa\): exp_month is missing/m],
    [importedForShop(rows({ cardnumber: '4.24242E+15' })), /^Skipped line 3 \(Visa\): number/m],
    [importedForShop(rows({ cvc: '12' })), /^Left out of visa \(line 3\): cvc/m],
    [importedForShop([card, header, login].join('\n')), /^Skipped line 1: it stands above/m],
  ]) {
    assert.match(report, line);
    assert.match(report, /keep it safe/);
  }
});

test('Proton Pass gives the cards and addresses that it writes into the note', () => {
  const row = (type, name, values) => ({ type, name, note: JSON.stringify(values) });
  const card = {
    ...{ cardholderName: 'O Cat', cardType: 1, number: CARD_NUMBER, verificationNumber: '012' },
    ...{ expirationDate: '2031-07', pin: '', note: '' },
  };
  const address = {
    ...{ streetAddress: '1 Main St', city: 'Town', stateOrProvince: 'IL', countryOrRegion: 'US' },
    ...{ zipOrPostalCode: '02134', passportNumber: 'X1', extraSections: [], note: 'mine' },
  };
  const { items, report } = importedForShop(
    table(
      'type,name,url,email,username,password,note,totp,createTime,modifyTime,vault',
      row('creditCard', 'Visa', card),
      row('identity', 'Home', address),
      { type: 'creditCard', name: 'Old', note: CARD_NUMBER },
    ),
  );
  assert.deepEqual(items, [CARD, ADDRESS]);
  assert.match(report, /^Skipped line 4 \(Old\): its note does not hold its values/m);
  assertLeft(report, 'passportNumber', 'note');
});

test("Dashlane's files give cards and addresses, in its zip or by themselves", () => {
  const payments = table(
    'type,account_name,account_holder,cc_number,code,expiration_month,expiration_year,' +
      'routing_number,account_number,country,issuing_bank,note,name',
    { type: 'bank', account_name: 'Savings', account_holder: 'O Cat', account_number: '1' },
    {
      ...{ type: 'payment_card', name: 'Visa', account_name: 'O Cat', cc_number: CARD_NUMBER },
      ...{ code: '012', expiration_month: '07', expiration_year: '2031' },
    },
  );
  const personal = table(
    'type,title,first_name,login,email,item_name,address,country,state,city,zip,' +
      'address_recipient,address_apartment,address_door_code,url',
    { type: 'website', item_name: 'Blog', login: 'octo', url: A },
    {
      ...{ type: 'address', item_name: 'Home', address: '1 Main St', address_door_code: '4711' },
      ...{ city: 'Town', state: 'IL', zip: '02134', country: 'US' },
    },
  );
  const { items, report } = importedForShop(
    zip({
      'payments.csv': payments,
      'personalInfo.csv': personal,
      'securenotes.csv': 'title,note\na,b',
      'credentials.csv': table('username,username2,username3,title,password,url', {
        ...{ username: 'octo', title: 'A', password: PASSWORD, url: A },
      }),
    }),
  );
  assert.deepEqual(items, [LOGIN, CARD, ADDRESS]);
  assert.match(report, /^Skipped line 2 of payments.csv: it is not a login, a card or an/m);
  assert.match(report, /^Dashlane CSV: 3 added, 0 already there, 2 skipped/m);
  assert.match(report, /^Not imported from the archive: securenotes.csv$/m);
  assertLeft(report, 'address_door_code');
  assert.deepEqual(importedForShop(payments).items, [CARD]);
  assert.deepEqual(importedForShop(personal).items, [ADDRESS]);
});

test("Safari's cards are found under any name, in its zip or by themselves", () => {
  const card = {
    ...{ card_number: CARD_NUMBER, card_name: 'Visa', cardholder_name: 'O Cat' },
    ...{ card_expiration_month: 7, card_expiration_year: 2031, card_last_used_time_usec: 1 },
  };
  const cards = JSON.stringify({ metadata: { data_type: 'payment_cards' }, payment_cards: [card] });
  const logins = table('Title,URL,Username,Password,Notes,OTPAuth', {
    ...{ Title: 'A', URL: A, Username: 'octo', Password: PASSWORD },
  });
  const files = { 'Zahlungskarten.json': cards, 'Passwörter.csv': logins };
  const { items, report } = importedForShop(zip(files));
  assert.deepEqual(items, [LOGIN, BARE_CARD]);
  assert.match(report, /no security codes.*\n.*delete it/);
  assert.match(imported(zip(files)).report, /^Skipped card 1 of Zahlungskarten.json \(Visa\)/m);
  for (const content of [cards, zip({ 'a.json': cards, 'History.json': '{"history":[]}' })]) {
    assert.deepEqual(importedForShop(content).items, [BARE_CARD]);
  }
});
