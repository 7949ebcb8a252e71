//! Makes a password that fits a box.
//!
//! A script can give a box any attributes, so they only choose a [`Recipe`], and no recipe is weak.
//! Nothing that a page can observe depends on a password that has been made: a pattern that was
//! tried on one would answer questions about it.

mod characters;
mod password_rules;
mod pattern;

use serde::{Deserialize, Serialize};

use crate::model::{Code, Refusal, Secret};
use characters::{Characters, DIGITS, LOWER, PLAIN_SYMBOLS, SYMBOLS, UPPER, USUAL_SYMBOLS};
use password_rules::PasswordRules;
use pattern::Pattern;

pub const MIN_LENGTH: usize = 12;
pub const MAX_LENGTH: usize = 128;
/// Each recipe makes any one password with a chance of at most 2 to the minus this.
pub const MIN_BITS: f64 = 60.0;
/// A pattern can pick among this many draws, which costs at most 8 of those bits.
const MAX_DRAWS: usize = 256;
/// A site may look at only the start of a password, so length can't make up for fewer characters.
const MIN_ALPHABET: usize = 10;
const MAX_ATTRIBUTE_BYTES: usize = 1024;
/// The lengths that are tried, best first.
const LENGTHS: [usize; 11] = [20, 16, 15, 14, 13, 12, 24, 32, 18, 40, 64];
/// A recipe is taken if this many of its samples fit.
const SAMPLES: usize = 64;
const FITTING_SAMPLES: usize = 4;

/// What a box's attributes ask of a new password.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Demands {
    pub min_length: Option<usize>,
    pub max_length: Option<usize>,
    pub pattern: String,
    /// The browser ignores a pattern that it can't read, though the site's server may not.
    pub is_pattern_ignored: bool,
    pub password_rules: String,
}

/// How passwords are drawn. It is public, and is stored beside the password that it made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recipe {
    length: usize,
    alphabet: Characters,
    /// The password has a character of each.
    required: Vec<Characters>,
    max_consecutive: Option<usize>,
    /// The recipe was made for these attributes.
    patterns: Vec<String>,
    password_rules: Vec<String>,
}

impl Recipe {
    /// Returns a recipe whose passwords fit all of `boxes`. `random(n)` returns a number below `n`.
    pub fn fitting(
        boxes: &[Demands],
        random: &mut impl FnMut(usize) -> usize,
    ) -> Result<Self, Refusal> {
        if boxes
            .iter()
            .any(|it| it.pattern.len().max(it.password_rules.len()) > MAX_ATTRIBUTE_BYTES)
        {
            return Err(Code::LimitExceeded.because(format!(
                "the box's pattern or passwordrules is over {MAX_ATTRIBUTE_BYTES} bytes"
            )));
        }
        let rules =
            boxes.iter().map(PasswordRules::of).fold(PasswordRules::ANY, PasswordRules::and);
        let (min, max) = (rules.min_length.max(MIN_LENGTH), rules.max_length.min(MAX_LENGTH));
        if min > max {
            return Err(unfit(&format!(
                "the box takes no password of {MIN_LENGTH} to {MAX_LENGTH} characters"
            )));
        }
        let is_unreadable = |it: &&Demands| Pattern::read(&it.pattern).is_none();
        if boxes.iter().filter(is_unreadable).any(|it| !it.is_pattern_ignored) {
            return Err(unfit("fillgate can't read the box's pattern"));
        }
        let texts = |text: fn(&Demands) -> &String| -> Vec<String> {
            boxes.iter().map(text).filter(|it| !it.is_empty()).cloned().collect()
        };
        let (patterns, password_rules) = (texts(|it| &it.pattern), texts(|it| &it.password_rules));
        let compiled = Pattern::read_all(&patterns);
        let mut lengths = LENGTHS.map(|length| length.clamp(min, max)).to_vec();
        lengths.dedup();
        for wanted in alphabets() {
            let Some((alphabet, required)) = rules.narrowed_to(wanted) else { continue };
            for &length in &lengths {
                let recipe = Self {
                    length,
                    alphabet,
                    required: required.clone(),
                    max_consecutive: rules.max_consecutive,
                    patterns: patterns.clone(),
                    password_rules: password_rules.clone(),
                };
                if recipe.is_strong() && recipe.often_fits(&compiled, random)? {
                    return Ok(recipe);
                }
            }
        }
        Err(unfit("no strong password fits the box's length, pattern and passwordrules"))
    }

    /// Draws a password, or a stand-in for one.
    pub fn draw(&self, random: &mut impl FnMut(usize) -> usize) -> Result<Secret, Refusal> {
        let patterns = Pattern::read_all(&self.patterns);
        for _ in (0..MAX_DRAWS).filter(|_| self.is_strong()) {
            let candidate = self.candidate(random);
            if self.fits(&candidate, &patterns)? {
                return Ok(candidate);
            }
        }
        Err(unfit("too few strong passwords fit the box's pattern"))
    }

    /// Returns whether each password of this recipe is known to fit a box.
    pub fn covers(&self, demands: &Demands) -> bool {
        let is_among = |text: &String, known: &[String]| text.is_empty() || known.contains(text);
        (demands.min_length.unwrap_or(0)..=demands.max_length.unwrap_or(usize::MAX))
            .contains(&self.length)
            && is_among(&demands.pattern, &self.patterns)
            && is_among(&demands.password_rules, &self.password_rules)
    }

    /// Returns a lower bound on a candidate's min-entropy. It counts nothing for the order.
    pub fn bits(&self) -> f64 {
        let bits = |set: &Characters| (set.len() as f64).log2();
        let free = self.length.saturating_sub(self.required.len());
        self.required.iter().map(bits).sum::<f64>() + free as f64 * bits(&self.alphabet)
    }

    fn is_strong(&self) -> bool {
        (MIN_LENGTH.max(self.required.len())..=MAX_LENGTH).contains(&self.length)
            && self.alphabet.len() >= MIN_ALPHABET
            && self.bits() >= MIN_BITS
    }

    fn often_fits(
        &self,
        patterns: &[Pattern],
        random: &mut impl FnMut(usize) -> usize,
    ) -> Result<bool, Refusal> {
        let mut fitting = 0;
        for sample in 0..SAMPLES {
            fitting += usize::from(self.fits(&self.candidate(random), patterns)?);
            if fitting == FITTING_SAMPLES || fitting == 0 && sample >= SAMPLES / 2 {
                break;
            }
        }
        Ok(fitting == FITTING_SAMPLES)
    }

    fn candidate(&self, random: &mut impl FnMut(usize) -> usize) -> Secret {
        let mut text = String::with_capacity(self.length);
        for count in 0..self.length {
            let character = self.required.get(count).unwrap_or(&self.alphabet).pick(random);
            text.insert(random(count + 1), character);
        }
        Secret::new(text)
    }

    fn fits(&self, candidate: &Secret, patterns: &[Pattern]) -> Result<bool, Refusal> {
        let text = candidate.expose();
        if self.max_consecutive.is_some_and(|limit| has_run_over(text, limit)) {
            return Ok(false);
        }
        patterns.iter().try_fold(true, |fits, pattern| match fits {
            true => pattern.matches(text).ok_or_else(|| unfit("the box's pattern is too slow")),
            false => Ok(false),
        })
    }
}

/// Returns the alphabets that are tried, best first.
fn alphabets() -> impl Iterator<Item = Characters> {
    let (letters, both) = (LOWER | UPPER, LOWER | UPPER | DIGITS);
    let singles = PLAIN_SYMBOLS.each().chain(SYMBOLS.without(PLAIN_SYMBOLS).each());
    let fewer = [LOWER | DIGITS, UPPER | DIGITS, letters, LOWER, UPPER, DIGITS, both | SYMBOLS];
    [both | USUAL_SYMBOLS, both].into_iter().chain(singles.map(move |one| both | one)).chain(fewer)
}

/// `max-consecutive` limits both `aaa` and `abc`.
fn has_run_over(text: &str, limit: usize) -> bool {
    let is_run = |run: &[u8], step: i16| {
        run.windows(2).all(|pair| i16::from(pair[1]) - i16::from(pair[0]) == step)
    };
    let mut runs = text.as_bytes().windows(limit.saturating_add(1));
    runs.any(|run| [-1, 0, 1].into_iter().any(|step| is_run(run, step)))
}

fn unfit(why: &str) -> Refusal {
    Code::NoStrongPassword.because(format!("{why}; a person must choose this password"))
}
