//! Rows of boxes that take a code one digit each, or a card number one group each.

use std::ops::{Range, RangeInclusive};

use super::Control;
use super::purpose::Purpose;
use crate::model::Field;

/// No one-time code is shorter.
const MIN_BOXES: usize = 4;
const GROUP_DIGITS: RangeInclusive<usize> = 3..=8;
const CARD_DIGITS: RangeInclusive<usize> = 14..=20;
const ROW_TOLERANCE: i32 = 12;

/// Returns the row of digit boxes that `controls[index]` is in, if it is unmistakably one.
/// `controls` are the visible ones, in the page's order.
pub fn series_around(controls: &[Control], index: usize) -> Option<Range<usize>> {
    let Range { start, end } = run_around(controls, index, continues);
    let is_for_code = |control: &Control| {
        let purpose = control.purpose();
        matches!(
            purpose,
            None | Some(Purpose::For(Field::Otp) | Purpose::SecurityCode | Purpose::Passcode)
        ) && !control.is_in_other_group()
    };
    (end - start >= MIN_BOXES && controls[start..end].iter().all(is_for_code)).then_some(start..end)
}

/// Returns the row that `controls[index]` is in, if that takes a card number a group to a box.
pub fn card_groups_around(controls: &[Control], index: usize) -> Option<Range<usize>> {
    let takes_group = |control: &Control| {
        control.max_length.is_some_and(|length| GROUP_DIGITS.contains(&length))
            && matches!(control.purpose(), None | Some(Purpose::For(Field::Number)))
    };
    let range = run_around(controls, index, |left, right| takes_group(left) && takes_group(right));
    let row = &controls[range.clone()];
    let is_named = row[0].purpose().is_some() || row[0].is_in_card_number_group();
    let digits: usize = row.iter().filter_map(|control| control.max_length).sum();
    (row.len() > 1 && is_named && CARD_DIGITS.contains(&digits)).then_some(range)
}

fn run_around(
    controls: &[Control],
    index: usize,
    continues: impl Fn(&Control, &Control) -> bool,
) -> Range<usize> {
    let linked = |at: &usize| {
        let (left, right) = (&controls[at - 1], &controls[*at]);
        left.is_beside(right)
            && [left, right].iter().all(|it| it.takes_digits())
            && left.top.abs_diff(right.top) <= ROW_TOLERANCE.unsigned_abs()
            && continues(left, right)
    };
    let start = index - (1..=index).rev().take_while(linked).count();
    start..index + 1 + (index + 1..controls.len()).take_while(linked).count()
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
    let both = |is_so: fn(&Control) -> bool| is_so(left) && is_so(right);
    // A row that takes a pasted code in any box has no `maxlength` of one.
    let asks_for_code = |control: &Control| control.numeric || control.has_token("one-time-code");
    both(|it| it.max_length == Some(1))
        || is_numbered && (both(|it| it.numeric) || both(|it| it.narrow))
        || both(|it| it.narrow)
            && (asks_for_code(left) || asks_for_code(right) || left.purpose().is_some())
        || both(|it| it.narrow && it.name.is_empty() && it.max_length.is_none())
}

/// Returns the text around the first number, and that number.
fn numbered(text: &str) -> Option<((&str, &str), u32)> {
    let (before, rest) = text.split_at(text.find(|c: char| c.is_ascii_digit())?);
    let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    Some(((before, after), rest[..rest.len() - after.len()].parse().ok()?))
}
