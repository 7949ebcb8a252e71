//! Chooses the controls that an item fills, out of a tab's visible ones in the page's order.

use std::ops::Range;

use super::purpose::Purpose;
use super::{Control, card_groups_around, series_around};
use crate::model::{Code, Field, Item, Kind, Refusal};

pub(super) const NO_CODE_BOX: &str = "there is no box for a code; if the site wants a passkey or \
    an approval in an app, the person must finish on their device";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub field: Field,
    /// The range covers one control, or a row of boxes that take a part each.
    pub controls: Range<usize>,
}

/// Returns the steps of [`plan`], and one for each of the item's extra fields that has a box.
pub fn plan_for(item: &Item, controls: &[Control]) -> Result<Vec<Step>, Refusal> {
    let (mut others, mut extra) = (controls.to_vec(), Vec::new());
    for &field in item.fields.iter().filter(|field| field.is_extra()) {
        let row_or_box = |(index, control): (usize, &Control)| {
            let row = series_around(&others, index);
            let judged = Control { in_series: row.is_some(), ..control.clone() };
            let is_taken = is_for(control, Field::Password) || control.has_token("username");
            let is_free = !is_taken || control.confirmed == Some(field);
            (is_free && judged.suits(item.kind, field)).then(|| row.unwrap_or(index..index + 1))
        };
        let Some(found) = usable(&others).find_map(row_or_box) else { continue };
        others[found.clone()].fill(Control::default());
        extra.push(Step { field, controls: found });
    }
    match plan(item.kind, &others) {
        Ok(steps) => Ok([steps, extra].concat()),
        Err(refusal) if extra.is_empty() => Err(refusal),
        Err(_) => Ok(extra),
    }
}

/// Returns the steps that fill a form. They may include fields that the item has no value for.
pub fn plan(kind: Kind, controls: &[Control]) -> Result<Vec<Step>, Refusal> {
    use Field::*;
    let steps = match kind {
        Kind::Login => login(controls)?,
        Kind::Payment => by_purpose(
            kind,
            &[Number, Expiry, ExpMonth, ExpYear, Cvc, Holder, PostalCode],
            controls,
        ),
        // A country often decides which other fields there are.
        Kind::Address => {
            by_purpose(kind, &[Country, Line1, Line2, City, State, PostalCode], controls)
        }
        Kind::Secret => secret(controls)?,
    };
    if steps.is_empty() || kind == Kind::Payment && steps[0].field == PostalCode {
        return Err(Code::NoField.because(format!(
            "the page shows no field for this {}; open its form, or type placeholders",
            kind.name()
        )));
    }
    Ok(steps)
}

/// Returns the fields without which a fill of this item is partial.
pub fn essential_fields(item: &Item) -> Vec<Field> {
    use Field::*;
    let all: &[Field] = match item.kind {
        Kind::Login => &[Password],
        Kind::Payment => &[Number, Expiry, Cvc],
        Kind::Address => &[Line1, City, PostalCode, Country],
        Kind::Secret => &[Value],
    };
    all.iter().copied().filter(|field| item.fields.contains(field)).collect()
}

pub fn code_step(controls: &[Control]) -> Result<Step, Refusal> {
    let has_card = controls.iter().any(|control| is_for(control, Field::Number));
    let row = (0..controls.len()).find_map(|index| series_around(controls, index));
    let mut boxes = usable(controls).filter(|(_, control)| {
        control.suits(Kind::Login, Field::Otp) && (is_for(control, Field::Otp) || !has_card)
    });
    let marked = boxes.clone().find(|(_, control)| control.has_token("one-time-code"));
    // A page's only box may be offered to a person, though nothing says what it is for.
    let all: Vec<_> = usable(controls).filter(|(_, control)| control.is_text_box()).collect();
    let only = all
        .first()
        .copied()
        .filter(|(_, it)| all.len() == 1 && it.purpose().is_none() && it.kind != "password");
    let single = marked.or_else(|| boxes.next()).or(only);
    let found = row.or(single.map(|(index, _)| index..index + 1));
    let controls = found.ok_or_else(|| Code::NoField.because(NO_CODE_BOX))?;
    Ok(Step { field: Field::Otp, controls })
}

fn by_purpose(kind: Kind, fields: &[Field], controls: &[Control]) -> Vec<Step> {
    let mut anchor: Option<&Control> = None;
    let step_for = |&field| {
        let mut rows =
            usable(controls).filter_map(|(index, _)| card_groups_around(controls, index));
        if let Some(row) = (field == Field::Number).then(|| rows.next()).flatten() {
            anchor = Some(&controls[row.start]);
            return Some(Step { field, controls: row });
        }
        let fitting = usable(controls).filter(|(_, control)| {
            control.suits(kind, field) && (is_for(control, field) || field == Field::Cvc)
        });
        // A delivery address above has a postal code too, so a card takes the last that is near.
        let nearness = |(index, control): &(usize, &Control)| {
            let order = if kind == Kind::Payment && field == Field::PostalCode {
                usize::MAX - index
            } else {
                *index
            };
            (!anchor.is_some_and(|anchor| anchor.is_beside(control)), order)
        };
        let (index, control) = fitting.min_by_key(nearness)?;
        let is_for_delivery = control.has_token("shipping");
        if kind == Kind::Payment && is_for_delivery {
            return None;
        }
        anchor.get_or_insert(control);
        Some(step(field, index))
    };
    fields.iter().filter_map(step_for).collect()
}

fn secret(controls: &[Control]) -> Result<Vec<Step>, Refusal> {
    let such_that = |fits: &dyn Fn(&Control) -> bool| {
        let found = usable(controls).filter(|(_, control)| fits(control));
        Some(found.map(|(index, _)| step(Field::Value, index)).collect::<Vec<_>>())
            .filter(|steps| !steps.is_empty())
    };
    let plain = such_that(&|it| it.confirmed == Some(Field::Value))
        .or_else(|| such_that(&|it| it.suits(Kind::Secret, Field::Value)));
    if plain.as_ref().is_some_and(|steps| steps.len() > 1) {
        return Err(Code::NoField.because(
            "the page has several boxes for a key; type the placeholder into the right one",
        ));
    }
    // A page's only box may be offered to a person, though nothing says what it is for.
    let only = || such_that(&|it| it.entry_to_confirm(Kind::Secret, Field::Value).is_some());
    Ok(plain.or_else(|| only().filter(|steps| steps.len() == 1)).unwrap_or_default())
}

fn login(controls: &[Control]) -> Result<Vec<Step>, Refusal> {
    let boxes: Vec<_> = usable(controls)
        .filter(|(index, control)| {
            control.suits(Kind::Login, Field::Password) && series_around(controls, *index).is_none()
        })
        .collect();
    // Beside another password box, one with an ambiguous name is for a code or the username.
    let has_username = |near: &Control| {
        usable(controls)
            .any(|(_, it)| it.is_beside(near) && it.kind != "password" && is_username(it))
    };
    let gives_way = |&(index, control): &(usize, &Control)| {
        let mut others = boxes.iter().filter(|(at, it)| *at != index && it.is_beside(control));
        match control.purpose() {
            Some(Purpose::Passcode) => others.any(|(_, it)| is_for(it, Field::Password)),
            Some(Purpose::MaskedUsername) => {
                !has_username(control) && others.any(|(at, _)| *at > index)
            }
            _ => false,
        }
    };
    let boxes: Vec<_> = boxes.iter().copied().filter(|it| !gives_way(it)).collect();
    let is_alone =
        |control: &Control| boxes.iter().filter(|(_, b)| b.is_beside(control)).count() == 1;
    let rank = |control: &Control| match () {
        () if control.has_token("current-password") => Some(0),
        () if !is_alone(control) => None,
        () if !control.has_token("new-password") => Some(1),
        () => Some(2),
    };
    let best = boxes.iter().filter_map(|&(index, control)| Some((rank(control)?, index))).min();
    let Some((_, password)) = best else {
        if !boxes.is_empty() {
            return Err(Code::NoField.because(
                "the password boxes here ask for a new password and its confirmation, not a sign-in",
            ));
        }
        let username = usable(controls).find(|(_, control)| is_username(control));
        return Ok(username.map(|(index, _)| step(Field::Username, index)).into_iter().collect());
    };
    let before =
        || usable(&controls[..password]).rev().filter(|(_, c)| c.is_beside(&controls[password]));
    let is_unnamed =
        |c: &Control| c.purpose().is_none() && matches!(c.kind.as_str(), "text" | "tel");
    let username = before()
        .find(|(_, c)| is_username(c) || c.purpose() == Some(Purpose::MaskedUsername))
        .or(before().next().filter(|(_, c)| is_unnamed(c)));
    let username = username.map(|(index, _)| step(Field::Username, index));
    Ok(username.into_iter().chain([step(Field::Password, password)]).collect())
}

fn usable(controls: &[Control]) -> impl DoubleEndedIterator<Item = (usize, &Control)> + Clone {
    controls.iter().enumerate().filter(|(_, control)| control.visible && control.enabled)
}

fn is_username(control: &Control) -> bool {
    let is_text = matches!(control.kind.as_str(), "text" | "email" | "tel");
    is_for(control, Field::Username) && (is_text || control.confirmed.is_some())
}

fn is_for(control: &Control, field: Field) -> bool {
    control.purpose() == Some(Purpose::For(field))
}

fn step(field: Field, index: usize) -> Step {
    Step { field, controls: index..index + 1 }
}
