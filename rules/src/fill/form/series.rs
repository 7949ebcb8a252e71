//! Rows of boxes that take a code one digit each.

use std::ops::Range;

use super::Control;
use super::purpose::Purpose;
use crate::model::Field;

/// No one-time code is shorter.
const MIN_BOXES: usize = 4;
const ROW_TOLERANCE: i32 = 12;

/// Returns the row of digit boxes that `controls[index]` is in, if it is unmistakably one.
/// `controls` are the visible ones, in the page's order.
pub fn series_around(controls: &[Control], index: usize) -> Option<Range<usize>> {
    let linked = |at: &usize| continues(&controls[at - 1], &controls[*at]);
    let start = index - (1..=index).rev().take_while(linked).count();
    let end = index + 1 + (index + 1..controls.len()).take_while(linked).count();
    let is_for_code = |control: &Control| {
        let purpose = control.purpose();
        matches!(purpose, None | Some(Purpose::For(Field::Otp) | Purpose::SecurityCode))
            && !control.is_in_other_group()
    };
    (end - start >= MIN_BOXES && controls[start..end].iter().all(is_for_code)).then_some(start..end)
}

fn continues(left: &Control, right: &Control) -> bool {
    let is_numbered_on = |text: fn(&Control) -> &str| {
        numbered(text(left)).zip(numbered(text(right))).is_some_and(|(left, right)| {
            left.0 == right.0 && left.1.checked_add(1) == Some(right.1)
        })
    };
    let is_numbered = is_numbered_on(|control| &control.name)
        || is_numbered_on(|control| &control.id)
        || is_numbered_on(|control| &control.label);
    let takes_one = |control: &Control| control.max_length == Some(1);
    left.is_beside(right)
        && left.top.abs_diff(right.top) <= ROW_TOLERANCE.unsigned_abs()
        && (takes_one(left) && takes_one(right) || left.numeric && right.numeric && is_numbered)
}

/// Returns the text around the first number, and that number.
fn numbered(text: &str) -> Option<((&str, &str), u32)> {
    let (before, rest) = text.split_at(text.find(|c: char| c.is_ascii_digit())?);
    let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    Some(((before, after), rest[..rest.len() - after.len()].parse().ok()?))
}
