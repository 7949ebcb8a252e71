//! What a control is for: by its autocomplete token, then its name, then its label.
//!
//! The word lists are English, German, French, Spanish, Italian, Portuguese, Dutch, Polish and
//! Swedish, without accents. An entry must be a whole word, but one that starts with `*` may be any
//! part of the text with its spaces taken out.

use super::Control;
use crate::model::Field::{self, *};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    For(Field),
    /// Sites say this of both a card's code and a one-time code.
    SecurityCode,
    /// Sites say this of both a short password and a one-time code.
    Passcode,
    /// A password box is named like a user. That may be the username, or `user[pin]`.
    MaskedUsername,
    /// The control is for something that no item fills.
    Other,
}

const TOKENS: [(&str, Field); 20] = [
    ("username", Username),
    ("email", Username),
    ("current-password", Password),
    ("new-password", Password),
    ("one-time-code", Otp),
    ("cc-number", Number),
    ("cc-exp", Expiry),
    ("cc-exp-month", ExpMonth),
    ("cc-exp-year", ExpYear),
    ("cc-csc", Cvc),
    ("cc-name", Holder),
    ("street-address", Line1),
    ("address-line1", Line1),
    ("address-line2", Line2),
    ("address-level2", City),
    ("address-level1", State),
    ("postal-code", PostalCode),
    ("country", Country),
    ("country-name", Country),
    ("webauthn", Username),
];

const OTHER: &str = "*promo *coupon *voucher *discount *gift *referr *invit *captcha *loyalty \
    *birth dob search *areacode *sortcode *countrycode *dialcode *gutschein \
    *rabatt *geschenk *empfehl *geburt suche *reduction *parrain *cadeau *naissance *cupon \
    *descuento *regalo *nacimiento *sconto *nascita *cupom *desconto *korting *rabat";
const RECOVERY: &str = "*recovery *backup *wiederherstell *recuperation *recuperacion *recupero";
const EITHER: &str = "or oder ou o lub eller";
const OLD: &str = "old current existing *oldpass *oldpw *currentpass *currentpw altes aktuelles \
    bisheriges ancien actuel actual antigua attuale vecchia atual antiga huidig oud obecne stare \
    nuvarande gammalt";
const NEW: &str = "new *newpass *newpw neues nouveau nueva nuova nova nieuw nowe nytt";
const PASSCODE: &str = "*passcode *pincode";
const POSTAL_CODE: &str = "zip *zipcode *postal *postcode plz *postleitzahl cap cep cp \
    *pocztowy *postnummer";

/// The first list that matches wins.
const PLAIN: [(Purpose, &str); 12] = [
    (
        Purpose::For(Cvc),
        "*cvc *cvv csc cvn cid *cardcode *cardverification *cardsecurity *prufnummer *prufziffer \
         *pruefnummer *cryptogramme",
    ),
    (
        Purpose::For(Otp),
        "otp totp mfa otc *otpcode *2fa *onetime *twofactor *twostep *verificationcode *authcode \
         *authenticationcode *authenticator *smscode *digitcode *logincode *einmal \
         *bestatigungscode *verifizierungscode \
         *codedeverification *usageunique *codigodeverificac *codicediverifica *verificatiecode \
         *weryfikacyjny *jednorazow *engangs *verifieringskod",
    ),
    (
        Purpose::SecurityCode,
        "*securitycode *sicherheitscode *codedesecurite *codigodesegur *codicedisicurezza \
         *beveiligingscode *kodbezpieczenstwa *sakerhetskod",
    ),
    (
        Purpose::For(Password),
        "*password *passwd pwd pass *passwort *kennwort *motdepasse *codesecret *accesscode \
         *contrasena senha *wachtwoord haslo *losenord",
    ),
    (Purpose::For(PostalCode), POSTAL_CODE),
    (
        Purpose::For(Holder),
        "holder *cardholder *nameoncard *nameonthecard *ccname *cardname *cardowner *inhaber \
         *nameaufderkarte *titulaire *nomsurlacarte *titular *nombreenlatarjeta *titolare \
         *intestatario *kaarthouder *posiadacz *innehavare",
    ),
    (
        Purpose::For(Number),
        "*cardnum *cardno *ccnum ccno pan *kartennummer *numerodecarte *numerodelacarte \
         *numerodetarjeta *numerodelatarjeta *numerocarta *numerodellacarta *numerodicarta \
         *numerodocartao *kaartnummer *numerkarty *kortnummer",
    ),
    (
        Purpose::For(Username),
        "user *username *userid *email mail *benutzer *utilisateur *identifiant *courriel *usuario \
         correo *utente *gebruiker *uzytkownik *anvandar",
    ),
    (
        Purpose::For(Line2),
        "*address2 *addr2 *line2 *street2 apt apartment suite *zusatz *complement piso interno \
         *toevoeging",
    ),
    (
        Purpose::For(City),
        "city town *locality ort stadt *wohnort ville ciudad *localidad *poblacion citta comune \
         cidade *plaats miasto *miejscowosc stad",
    ),
    (Purpose::For(Country), "*country land pays pais paese nazione kraj"),
    (
        Purpose::For(State),
        "state *provinc region county *bundesland kanton departement estado regione *wojewodztwo",
    ),
];

/// The ambiguous words, which are tried only when `PLAIN` matches neither name nor label.
const VAGUE: [(Purpose, &str); 5] = [
    (Purpose::For(Otp), "code token codigo codice kod"),
    (Purpose::Other, "*phone tel mobile *telefon type brand company"),
    (
        Purpose::For(Line1),
        "*address addr *street *line1 *strasse *adres *anschrift rue *direccion calle *indirizzo \
         via *endereco morada rua *straat ulica",
    ),
    (Purpose::For(Number), "card cc *creditcard *kreditkarte carte tarjeta carta cartao"),
    (Purpose::For(Username), "login account identifier"),
];

const EXPIRY: &str = "exp *expir *expdate *validthru *validuntil *ablauf *gultig *validit \
    *caducidad *vencimiento *scadenza *validade *verval *geldig *waznosc *utgang *giltig";
const MONTH: &str = "*month mm *mmyy monat mois mes mese maand *miesiac manad";
const YEAR: &str = "*year yy yyyy *mmyy jahr jj jjjj annee aa aaaa ano anno jaar rok rr";

impl Control {
    pub(super) fn purpose(&self) -> Option<Purpose> {
        if let Some(field) = self.confirmed {
            return Some(Purpose::For(field));
        }
        let names = Words::of(&[&self.name, &self.id]);
        let labels = Words::of(&[&self.label, &self.hint]);
        let says = |list| names.has(list) || labels.has(list);
        let by_token = TOKENS.iter().find(|(token, _)| self.has_token(token));
        // A box for the usual code often takes a recovery code too, and says so.
        let names_two =
            labels.joined.matches("cod").count() > 1 || labels.plain() == Some(Purpose::For(Otp));
        let takes_both = labels.has(EITHER) || self.has_token("one-time-code") && names_two;
        let is_other = says(OTHER) || names.has(RECOVERY) || labels.has(RECOVERY) && !takes_both;
        let purpose = match by_token.map(|(_, field)| *field) {
            // Sites put these two tokens on any box that they want the browser to leave alone.
            Some(Otp | Password) | None if is_other && !says("*password *country") => {
                return Some(Purpose::Other);
            }
            Some(Otp) if says(POSTAL_CODE) => Purpose::For(PostalCode),
            Some(Password) => names.plain().or(labels.plain()).unwrap_or(Purpose::For(Password)),
            Some(field) => Purpose::For(field),
            None if self.kind == "month" => Purpose::For(Expiry),
            None if self.kind == "email" => Purpose::For(Username),
            None => (names.plain().or(labels.plain()))
                .or_else(|| says(PASSCODE).then_some(Purpose::Passcode))
                .or_else(|| names.first_of(&VAGUE).or(labels.first_of(&VAGUE)))?,
        };
        Some(match purpose {
            Purpose::For(Otp) | Purpose::Passcode if self.is_in_other_group() => Purpose::Other,
            Purpose::For(Username) if self.kind == "password" => match labels.plain() {
                Some(Purpose::For(Password)) => Purpose::For(Password),
                _ => Purpose::MaskedUsername,
            },
            Purpose::For(Expiry) if self.kind == "select" => Purpose::For(self.half_of_expiry()),
            purpose => purpose,
        })
    }

    /// Returns whether a password box is marked for the password that the account has now.
    pub fn is_for_old_password(&self) -> bool {
        self.is_named_for_old_password()
            || self.has_token("current-password") && !self.own_words().has(NEW)
    }

    /// Returns whether its words say so, as they do in a form that changes a password.
    pub fn is_named_for_old_password(&self) -> bool {
        let (names, words) = (Words::of(&[&self.name, &self.id]), self.own_words());
        !names.has(NEW) && (names.has(OLD) || words.has(OLD) && !words.has(NEW))
    }

    fn own_words(&self) -> Words {
        Words::of(&[&self.name, &self.id, &self.label, &self.hint])
    }

    /// Returns whether the name or the label says plainly that the box is for a one-time code.
    pub(super) fn is_for_code(&self) -> bool {
        let texts = [[self.name.as_str(), &self.id], [&self.label, &self.hint]];
        texts.iter().any(|texts| Words::of(texts).plain() == Some(Purpose::For(Otp)))
    }

    pub(super) fn is_in_other_group(&self) -> bool {
        let group = Words::of(&[&self.group]);
        group.has(OTHER) || group.has(POSTAL_CODE) || group.has(RECOVERY) && !group.has(EITHER)
    }

    pub(super) fn is_in_card_number_group(&self) -> bool {
        Words::of(&[&self.group]).plain() == Some(Purpose::For(Number))
    }

    /// Tells a month list from a year list by its options, since the two often share one label.
    fn half_of_expiry(&self) -> Field {
        let ends_in_year = self.last_option.parse::<u32>().is_ok_and(|number| number > 12);
        if (12..=13).contains(&self.options) && !ends_in_year { ExpMonth } else { ExpYear }
    }
}

pub(crate) struct Words {
    all: Vec<String>,
    joined: String,
}

impl Words {
    /// Splits at punctuation, and in `camelCase`.
    pub fn of(texts: &[&str]) -> Self {
        let mut spaced = String::new();
        for c in deunicode::deunicode(&texts.join(" ")).chars() {
            if c.is_ascii_uppercase() && spaced.ends_with(|last: char| last.is_ascii_lowercase()) {
                spaced.push(' ');
            }
            spaced.push(if c.is_ascii_alphanumeric() { c } else { ' ' });
        }
        let all: Vec<_> = spaced.split_whitespace().map(str::to_ascii_lowercase).collect();
        Self { joined: all.concat(), all }
    }

    pub fn all(&self) -> &[String] {
        &self.all
    }

    /// Returns all the words with nothing between them.
    pub fn joined(&self) -> &str {
        &self.joined
    }

    pub fn has(&self, list: &str) -> bool {
        list.split_whitespace().any(|entry| match entry.strip_prefix('*') {
            Some(part) => self.joined.contains(part),
            None => self.all.iter().any(|word| word.trim_end_matches(char::is_numeric) == entry),
        })
    }

    fn plain(&self) -> Option<Purpose> {
        let date = match (self.has(MONTH), self.has(YEAR)) {
            (true, false) => Some(ExpMonth),
            (false, true) => Some(ExpYear),
            (both, _) => (both || self.has(EXPIRY)).then_some(Expiry),
        };
        self.first_of(&PLAIN).or(date.map(Purpose::For))
    }

    fn first_of(&self, lists: &[(Purpose, &str)]) -> Option<Purpose> {
        lists.iter().find(|(_, list)| self.has(list)).map(|(purpose, _)| *purpose)
    }
}
