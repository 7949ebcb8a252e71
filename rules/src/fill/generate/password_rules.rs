//! The `passwordrules` attribute, such as `minlength: 16; required: upper, digit; allowed: [-_]`.

use super::Demands;
use super::characters::{ALL, Characters, DIGITS, LOWER, PLAIN_SYMBOLS, SYMBOLS, UPPER};

pub struct PasswordRules {
    pub min_length: usize,
    pub max_length: usize,
    pub max_consecutive: Option<usize>,
    allowed: Characters,
    required: Vec<Characters>,
}

impl PasswordRules {
    pub const ANY: Self = Self {
        min_length: 0,
        max_length: usize::MAX,
        max_consecutive: None,
        allowed: ALL,
        required: Vec::new(),
    };

    /// Reads a box's rules and lengths. Like a browser, it skips what it does not know.
    pub fn of(demands: &Demands) -> Self {
        let mut rules = Self {
            min_length: demands.min_length.unwrap_or(0),
            max_length: demands.max_length.unwrap_or(usize::MAX),
            ..Self::ANY
        };
        let mut named: Option<Characters> = None;
        for rule in split(&demands.password_rules, ';') {
            let Some((name, value)) = rule.split_once(':') else { continue };
            let classes = split(value, ',').into_iter().filter_map(class).reduce(|a, b| a | b);
            let number = value.trim().parse::<usize>().ok().filter(|number| *number > 0);
            match (name.trim().to_ascii_lowercase().as_str(), classes, number) {
                (name @ ("allowed" | "required"), Some(set), _) => {
                    named = Some(named.unwrap_or_default() | set);
                    rules.required.extend((name == "required").then_some(set));
                }
                ("minlength", _, Some(min)) => rules.min_length = rules.min_length.max(min),
                ("maxlength", _, Some(max)) => rules.max_length = rules.max_length.min(max),
                ("max-consecutive", _, Some(_)) => {
                    rules.max_consecutive = lower(rules.max_consecutive, number);
                }
                _ => {}
            }
        }
        Self { allowed: named.unwrap_or(ALL), ..rules }
    }

    pub fn and(mut self, other: Self) -> Self {
        // A confirmation box repeats the rules, and asks for no further characters.
        let more: Vec<_> =
            other.required.into_iter().filter(|set| !self.required.contains(set)).collect();
        self.required.extend(more);
        Self {
            min_length: self.min_length.max(other.min_length),
            max_length: self.max_length.min(other.max_length),
            max_consecutive: lower(self.max_consecutive, other.max_consecutive),
            allowed: self.allowed & other.allowed,
            required: self.required,
        }
    }

    /// Returns the allowed part of `wanted`, and the sets that a password needs a character of. A
    /// site may ask for each class without saying so, so each that is allowed is required.
    pub fn narrowed_to(&self, wanted: Characters) -> Option<(Characters, Vec<Characters>)> {
        let alphabet = self.allowed & wanted;
        let usable = |set: &Characters| {
            let choices = [alphabet, alphabet | PLAIN_SYMBOLS, ALL];
            choices.map(|it| it & *set & self.allowed).into_iter().find(|it| !it.is_empty())
        };
        let mut required = self.required.iter().map(usable).collect::<Option<Vec<_>>>()?;
        for class in [LOWER, UPPER, DIGITS, SYMBOLS] {
            let is_required = required.iter().any(|set| set.without(class).is_empty());
            required.extend(Some(class & alphabet).filter(|set| !set.is_empty() && !is_required));
        }
        Some((alphabet, required))
    }
}

fn lower(one: Option<usize>, other: Option<usize>) -> Option<usize> {
    one.into_iter().chain(other).min()
}

fn class(text: &str) -> Option<Characters> {
    let text = text.trim();
    Some(match text.to_ascii_lowercase().as_str() {
        "lower" => LOWER,
        "upper" => UPPER,
        "digit" => DIGITS,
        "special" => SYMBOLS,
        "ascii-printable" | "unicode" => ALL,
        _ => Characters::of(text.strip_prefix('[')?.strip_suffix(']')?) & ALL,
    })
}

/// Splits at each `separator` that is outside square brackets.
fn split(text: &str, separator: char) -> Vec<&str> {
    let mut is_in_class = false;
    let is_separator = |character| {
        is_in_class = character == '[' || is_in_class && character != ']';
        character == separator && !is_in_class
    };
    text.split(is_separator).collect()
}
