//! Checks a one-time code that a person typed against the boxes that it is for.

use super::form::Control;
use crate::model::Secret;

const MIN_LENGTH: usize = 4;
const MAX_LENGTH: usize = 64;
const USUAL_LENGTH: usize = 6;
/// A box with more room than this says nothing about the length of its code.
const LONGEST_EXACT_BOX: usize = 8;

/// What a page says about the code that it takes. The default says nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CodeShape {
    least: Option<usize>,
    most: Option<usize>,
    is_numeric: bool,
    /// The browser itself would drop any other character.
    takes_only_digits: bool,
    wants_hyphens: bool,
}

impl CodeShape {
    /// `boxes` is the number of boxes in the control's row.
    pub fn of(control: &Control, boxes: usize) -> Self {
        let (least, most) = match counted(&control.pattern) {
            _ if boxes > 1 => (Some(boxes), Some(boxes)),
            Some((least, most)) => (Some(least), most.into_iter().chain(control.max_length).min()),
            None => (control.min_length, control.max_length),
        };
        // An example such as `000-000` has one character repeated, or only digits.
        let sample: Vec<_> = control.hint.chars().filter(|c| *c != '-').collect();
        let is_sample = sample.iter().all(|c| c.is_ascii_digit() || *c == sample[0]);
        let shows_hyphens = !sample.is_empty() && is_sample && control.hint.contains('-');
        let has_room = most.is_none_or(|most| most >= control.hint.chars().count());
        Self {
            // No code could satisfy a page that contradicts itself.
            least: least.filter(|least| most.is_none_or(|most| *least <= most)),
            most,
            is_numeric: control.numeric,
            takes_only_digits: control.kind == "number",
            wants_hyphens: boxes == 1
                && (control.pattern.contains("}-") || shows_hyphens && has_room),
        }
    }

    /// Returns the code's length, if the page allows only one.
    pub fn length(&self) -> Option<usize> {
        self.least.filter(|_| self.least == self.most)
    }

    /// Returns the code as the page takes it, or tells the person why the page can't.
    pub fn read(&self, typed: &Secret) -> Result<Secret, String> {
        let code = Secret::new(typed.expose().chars().filter_map(plain).collect::<String>());
        let bare = Secret::new(code.expose().replace('-', ""));
        let is_grouped = is_digits(&bare) && !self.wants_hyphens;
        let is_too_long = self.most.is_some_and(|most| length(&code) > most);
        let code = if is_grouped || is_too_long { bare } else { code };
        self.check(&code).map(|()| code)
    }

    /// Returns why a code that the page could take is probably mistyped. This is a guess, which the
    /// person may overrule.
    pub fn doubt(&self, code: &Secret) -> Option<String> {
        let found = length(code);
        if self.is_numeric && code.expose().contains(char::is_alphabetic) {
            return Some("the page seems to want only digits".into());
        }
        let expected = match self.most {
            _ if found == USUAL_LENGTH => return None,
            Some(most) if most <= LONGEST_EXACT_BOX => (found < most).then_some(most)?,
            _ if self.length().is_none() && is_digits(code) => {
                (found.abs_diff(USUAL_LENGTH) == 1).then_some(USUAL_LENGTH)?
            }
            _ => return None,
        };
        Some(format!("that has {found} characters, and the page probably takes {expected}"))
    }

    fn check(&self, code: &Secret) -> Result<(), String> {
        let found = length(code);
        let most = self.most.unwrap_or(MAX_LENGTH).min(MAX_LENGTH);
        let least = self.least.unwrap_or_default().max(MIN_LENGTH);
        let rule = match self.length() {
            Some(length) if found != length => format!("the page takes {length}"),
            _ if found > most && self.most == Some(most) => {
                format!("the page takes at most {most}")
            }
            _ if found > most => format!("a code has at most {most}"),
            _ if found < least && self.least == Some(least) => {
                format!("the page takes at least {least}")
            }
            _ if found < least => format!("a code has at least {least}"),
            _ if code.expose().contains(char::is_control) => {
                return Err("that has a control character, such as an arrow key's".into());
            }
            _ if self.takes_only_digits && !is_digits(code) => {
                return Err("the page takes only digits".into());
            }
            _ => return Ok(()),
        };
        Err(format!("that has {found} character{}, and {rule}", if found == 1 { "" } else { "s" }))
    }
}

/// Drops the spaces and invisible marks that come with a pasted code, and makes the rest ASCII where
/// it only looks different.
fn plain(c: char) -> Option<char> {
    match c {
        '\u{200b}'..='\u{200f}'
        | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{2069}'
        | '\u{feff}' => None,
        '\u{2010}'..='\u{2015}' | '\u{2212}' => Some('-'),
        '０'..='９' => char::from_digit(u32::from(c) - u32::from('０'), 10),
        _ => Some(c).filter(|c| !c.is_whitespace()),
    }
}

/// Returns the least and greatest length of a pattern such as `[0-9]{6}` or `\d{6,8}`.
fn counted(pattern: &str) -> Option<(usize, Option<usize>)> {
    let (class, count) = pattern.trim_matches(['^', '$']).strip_suffix('}')?.split_once('{')?;
    let inside = class.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    if class != r"\d" && inside.is_none_or(|inside| inside.contains(']')) {
        return None;
    }
    let (least, most) = count.split_once(',').unwrap_or((count, count));
    let most = if most.is_empty() { None } else { Some(most.parse().ok()?) };
    Some((least.parse().ok()?, most))
}

fn length(code: &Secret) -> usize {
    code.expose().chars().count()
}

fn is_digits(code: &Secret) -> bool {
    code.expose().bytes().all(|byte| byte.is_ascii_digit())
}
