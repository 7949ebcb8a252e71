//! A stored date or country, written as a control wants it. None of these is a secret.

use isocountry::CountryCode;

use super::Control;
use super::purpose::Words;
use crate::model::Field;

const LONG_YEAR: &str = "*yyyy *jjjj *aaaa *rrrr";
const SHORT_YEAR: &str = "*yy jj aa rr";

/// Formats a date for a control, or returns `None` if the value needs no change. An expiry comes in
/// as `YYYY-MM`, and a year as four digits.
pub fn in_format_of(control: &Control, field: Field, value: &str) -> Option<String> {
    let words = || Words::of(&[&control.hint, &control.label]);
    match field {
        Field::ExpYear => {
            let is_short = control.max_length.is_some_and(|length| length < 4)
                || words().has(SHORT_YEAR) && !words().has(LONG_YEAR);
            value.get(2..).filter(|_| is_short).map(str::to_owned)
        }
        Field::Expiry if control.kind != "month" => {
            let (year, month) = value.split_once('-')?;
            let room = control.max_length.unwrap_or(usize::MAX);
            let year = if words().has(LONG_YEAR) && room >= 6 { year } else { year.get(2..)? };
            let has_separator = control.kind != "number" && room > month.len() + year.len();
            Some([month, year].join(if has_separator { "/" } else { "" }))
        }
        _ => None,
    }
}

/// Returns the ways in which a list's option may spell a value. The page adds the names of months
/// and countries in its own language.
pub fn spellings(field: Field, value: &str) -> Vec<String> {
    let others = match field {
        Field::ExpMonth => vec![value.trim_start_matches('0')],
        Field::ExpYear => value.get(2..).into_iter().collect(),
        Field::Country => {
            let is_it = |country: &&CountryCode| {
                let names = [country.alpha2(), country.alpha3(), country.name()];
                names.iter().any(|name| name.eq_ignore_ascii_case(value))
            };
            let country = CountryCode::iter().find(is_it);
            country.map(|it| vec![it.alpha2(), it.alpha3(), it.name()]).unwrap_or_default()
        }
        _ => Vec::new(),
    };
    [value].into_iter().chain(others).map(str::to_owned).collect()
}
