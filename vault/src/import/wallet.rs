//! The cards and addresses of NordPass, Proton Pass, Dashlane and Safari.

use fillgate_rules::{Field, Kind};
use serde_json::value::RawValue;

use super::cells::Cells;
use super::format::Format;
use super::{Export, Row, json};
use crate::item::external::ExternalItem;

/// The column or member that holds each field. `Expiry` is the month and the year in one.
type Layout = &'static [(Field, &'static str)];

const NORDPASS_CARD: Layout = &[
    (Field::Holder, "cardholdername"),
    (Field::Number, "cardnumber"),
    (Field::Cvc, "cvc"),
    (Field::Expiry, "expirydate"),
    (Field::PostalCode, "zipcode"),
];
const NORDPASS_ADDRESS: Layout = &[
    (Field::Line1, "address1"),
    (Field::Line2, "address2"),
    (Field::City, "city"),
    (Field::State, "state"),
    (Field::PostalCode, "zipcode"),
    (Field::Country, "country"),
];
const PROTON_CARD: Layout = &[
    (Field::Holder, "cardholderName"),
    (Field::Number, "number"),
    (Field::Cvc, "verificationNumber"),
    (Field::Expiry, "expirationDate"),
];
const PROTON_ADDRESS: Layout = &[
    (Field::Line1, "streetAddress"),
    (Field::City, "city"),
    (Field::State, "stateOrProvince"),
    (Field::PostalCode, "zipOrPostalCode"),
    (Field::Country, "countryOrRegion"),
];
const DASHLANE_CARD: Layout = &[
    (Field::Holder, "accountname"),
    (Field::Number, "ccnumber"),
    (Field::Cvc, "code"),
    (Field::ExpMonth, "expirationmonth"),
    (Field::ExpYear, "expirationyear"),
];
const DASHLANE_ADDRESS: Layout = &[
    (Field::Line1, "address"),
    (Field::Line2, "addressapartment"),
    (Field::City, "city"),
    (Field::State, "state"),
    (Field::PostalCode, "zip"),
    (Field::Country, "country"),
];
const SAFARI_CARD: Layout = &[
    (Field::Holder, "cardholder_name"),
    (Field::Number, "card_number"),
    (Field::ExpMonth, "card_expiration_month"),
    (Field::ExpYear, "card_expiration_year"),
];

/// `kind` is a card or an address. The error says why the row is skipped.
pub fn from_row(cells: &mut Cells<'_>, kind: Kind) -> Result<ExternalItem, &'static str> {
    let mut item = ExternalItem::new(kind, cells.text(cells.columns.title));
    let is_card = kind == Kind::Payment;
    let layout = match cells.columns.format {
        // Proton Pass writes the whole item as JSON in the note's cell.
        Format::ProtonPass => {
            let members = serde_json::from_str(cells.named("note"))
                .map_err(|_| "its note does not hold its values, as Proton Pass writes them")?;
            copy_members(&mut item, members, if is_card { PROTON_CARD } else { PROTON_ADDRESS })?;
            return Ok(item);
        }
        Format::NordPass if is_card => NORDPASS_CARD,
        Format::NordPass => NORDPASS_ADDRESS,
        _ if is_card => DASHLANE_CARD,
        _ => DASHLANE_ADDRESS,
    };
    layout.iter().try_for_each(|&(field, key)| set(&mut item, field, cells.named(key)))?;
    Ok(item)
}

/// Reads `payment_cards`, and returns `None` if that is some other program's.
pub fn read_safari(cards: &RawValue) -> Option<Export> {
    let cards: Vec<json::Members<'_>> = serde_json::from_str(cards.get()).ok()?;
    if !cards.is_empty() && !cards.iter().any(|card| card.contains_key("card_number")) {
        return None;
    }
    let caveat = (!cards.is_empty())
        .then_some("Safari's export has no security codes; add each with `fillgate vault edit`.");
    let rows = cards.into_iter().zip(1..).map(|(mut card, number)| {
        let title = card.remove("card_name").and_then(json::text).unwrap_or_default();
        let mut item = ExternalItem::new(Kind::Payment, &title);
        let copied = copy_members(&mut item, card, SAFARI_CARD);
        let (place, title) = (format!("card {number}"), item.title.clone());
        Row { place, title, item: copied.map(|()| item) }
    });
    Some(Export { caveat, is_wallet: true, ..Export::new("Safari JSON", rows) })
}

fn copy_members(
    item: &mut ExternalItem,
    mut members: json::Members<'_>,
    layout: Layout,
) -> Result<(), &'static str> {
    for &(field, name) in layout {
        if let Some(value) = members.get(name).copied().and_then(json::text) {
            members.remove(name);
            set(item, field, &value)?;
        }
    }
    json::mark_rest_unused(item, &members, "");
    Ok(())
}

fn set(item: &mut ExternalItem, field: Field, value: &str) -> Result<(), &'static str> {
    if field != Field::Expiry {
        item.set(field, Some(value));
    } else if !value.is_empty() {
        let (month, year) = split_expiry(value)
            .ok_or("its expiry is not a month and a year, such as 07/29; add this card by hand")?;
        item.set(Field::ExpMonth, Some(month));
        item.set(Field::ExpYear, Some(year));
    }
    Ok(())
}

/// A whole date is refused: a spreadsheet makes one of `07/29`, and takes the year for the day.
fn split_expiry(text: &str) -> Option<(&str, &str)> {
    let (month, year) = match text.split_once(['/', '-', '.']) {
        Some((year, month)) if year.trim().len() == 4 => (month.trim(), year.trim()),
        Some((month, year)) => (month.trim(), year.trim()),
        None => text.split_at_checked(2)?,
    };
    let is_digits = month.bytes().chain(year.bytes()).all(|byte| byte.is_ascii_digit());
    (is_digits && matches!((month.len(), year.len()), (1 | 2, 2 | 4))).then_some((month, year))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expiry_is_a_month_and_a_year_and_never_a_whole_date() {
        for text in ["07/29", "07 / 29", "07-29", "07.29", "0729"] {
            assert_eq!(split_expiry(text), Some(("07", "29")), "{text}");
        }
        for text in ["07/2029", "2029-07", "072029"] {
            assert_eq!(split_expiry(text), Some(("07", "2029")), "{text}");
        }
        for text in ["29-Jul", "Jul-29", "07/29/2026", "2026-07-29", "729", "72029", "7", "é/29"] {
            assert_eq!(split_expiry(text), None, "{text}");
        }
    }
}
