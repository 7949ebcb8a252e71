//! Judges text as a picture shows it: a page's pieces side by side, not each one alone.

use std::collections::BTreeMap;
use std::ops::Range;

use memchr::memmem;
use zeroize::Zeroizing;

use super::decorated;
use super::numbers::Numbers;
use super::ordinary::is_series;
use super::{MaskRule, MatchScope, Scrubber};
use crate::model::{Field, TabId};

/// The marker before each piece of text in a passage.
pub const TEXT: char = '\u{1f}';
/// The marker before each box's value in a passage.
pub const VALUE: char = '\u{1e}';

/// The digits that a receipt may show.
const LAST_DIGITS: usize = 4;
/// This many of a card's digits in a row are no accident.
const CARD_RUN: usize = 8;
/// How many bytes, of a label or of bullets, may lie between a card's groups.
const MAX_GAP: usize = 40;
/// From this length, a value that is no word is rarely in a page by chance.
const BEYOND_CHANCE: usize = 6;
/// How many bytes before a short value may hold its label.
const LABEL_WITHIN: usize = 24;
const LABELS: [&str; 11] =
    ["cvc", "cvv", "cvc2", "cvv2", "csc", "cid", "code", "otp", "pin", "passcode", "password"];

pub struct Judge<'a> {
    scrubber: &'a Scrubber,
    tab: &'a TabId,
    filled: Vec<&'a MaskRule>,
}

/// A passage's pieces with nothing between them.
struct Line {
    text: String,
    /// The offsets are the start of each piece, and then the end of the last.
    starts: Vec<usize>,
    is_value: Vec<bool>,
}

impl<'a> Judge<'a> {
    /// `filled` lists the values that were filled in any tab of the browser.
    pub fn new(scrubber: &'a Scrubber, filled: &'a [MaskRule], tab: &'a TabId) -> Self {
        // A value that only went into a request is left to the scrubber, which confirms no guess.
        let applies = |rule: &&MaskRule| {
            !matches!(rule.scope, MatchScope::Sent | MatchScope::Labelled { .. })
                && scrubber.applies(&rule.scope, tab)
        };
        Self { scrubber, tab, filled: filled.iter().filter(applies).collect() }
    }

    /// Returns the index of each piece that shows a secret, with the part of it that does.
    ///
    /// A passage is pieces in the page's order, each trimmed and led by [`TEXT`] or [`VALUE`].
    pub fn find(&self, passage: &str) -> BTreeMap<usize, String> {
        let line = Line::of(passage);
        let mut spans = self.in_each_piece(passage, &line);
        self.spare_own_numbers(&line, &mut spans);
        let joined = self.scrubber.spans(&line.text, None).into_iter();
        spans.extend(joined.filter(|span| line.pieces_in(span).len() > 1));
        spans.extend(self.filled_in(&line));
        let mut found: BTreeMap<_, _> = line.parts(&spans).collect();
        // A label between two boxes, such as `Digit 2`, does not separate their values.
        if line.is_value.contains(&true) {
            let boxes = line.values_alone();
            found.extend(boxes.parts(&self.filled_in(&boxes)));
        }
        found
    }

    fn filled_in(&self, line: &Line) -> Vec<Range<usize>> {
        let spans = self.filled.iter().flat_map(|rule| match rule.placeholder.field.base() {
            Field::Number => line.card(rule.secret.expose()),
            Field::Password => self.occurrences(line, rule),
            _ => [self.occurrences(line, rule), line.decorated(rule.secret.expose())].concat(),
        });
        spans.collect()
    }

    /// Searches each piece as a line of its own, which the scrubber judges as in a client's read.
    fn in_each_piece(&self, passage: &str, line: &Line) -> Vec<Range<usize>> {
        let spans = self.scrubber.spans(&passage.replace([TEXT, VALUE], "\n"), Some(self.tab));
        if spans.is_empty() {
            return spans;
        }
        let marks: Vec<_> = passage.match_indices([TEXT, VALUE]).map(|(at, _)| at).collect();
        let moved = |at| (at - marks.partition_point(|&mark| mark < at)).min(line.text.len());
        spans.into_iter().map(|span| moved(span.start)..moved(span.end)).collect()
    }

    /// Leaves the page's own numbers, such as a year in a list, that equal a secret by chance.
    fn spare_own_numbers(&self, line: &Line, spans: &mut Vec<Range<usize>>) {
        if spans.is_empty() {
            return;
        }
        let mut groups = line.groups();
        groups.retain(|group| line.fills_pieces(group));
        let text = line.text.as_bytes();
        let numbers = Numbers { texts: groups.iter().map(|it| &text[it.clone()]).collect() };
        let cards = self.filled.iter().filter(|it| it.placeholder.field == Field::Number);
        spans.retain(|span| {
            let Ok(at) = groups.binary_search_by_key(&span.start, |group| group.start) else {
                return true;
            };
            let is_lone_group = |card: &&MaskRule| {
                let card = card.secret.expose();
                span.len() >= LAST_DIGITS
                    && card.contains(&line.text[groups[at].clone()])
                    && numbers.is_lone_group(at, card.as_bytes(), &text[span.end..])
            };
            groups[at] != *span
                || line.is_value[line.pieces_in(span).start]
                || !(numbers.is_counted(at) || cards.clone().any(is_lone_group))
        });
    }

    fn occurrences(&self, line: &Line, rule: &MaskRule) -> Vec<Range<usize>> {
        let secret = rule.secret.expose().trim();
        let mut spans = Vec::new();
        for wording in wordings(secret).iter().filter(|wording| !wording.is_empty()) {
            let starts = memmem::find_iter(line.text.as_bytes(), wording.as_bytes());
            spans.extend(starts.map(|start| start..start + wording.len()));
        }
        if spans.is_empty() {
            return spans;
        }
        // The scrubber leaves some values alone, such as a password that is also the username.
        let is_masked_alone = self.scrubber.finds(secret, Some(self.tab));
        if !matches!(rule.scope, MatchScope::WholeValue { .. }) {
            spans.retain(|span| is_masked_alone && line.pieces_in(span).len() > 1);
            return spans;
        }
        // A row of page links spells `123456`.
        let is_long = secret.chars().count() >= BEYOND_CHANCE
            && !(rule.placeholder.field == Field::Password && is_series(secret.as_bytes()));
        let is_rare = is_long && !secret.chars().all(char::is_alphabetic);
        spans.retain(|span| {
            let is_spread = line.fills_pieces(span)
                && line.pieces_in(span).len() > 1
                && (is_long || line.pieces_in(span).all(|piece| line.is_value[piece]));
            line.stands_apart(span)
                && (line.is_labelled(span) || is_masked_alone && (is_rare || is_spread))
        });
        spans
    }
}

/// Returns the ways in which a secret may be drawn. A passage omits pieces that are only white
/// space, and a code may be drawn in parts.
fn wordings(secret: &str) -> Vec<Zeroizing<String>> {
    let mut wordings = vec![secret.to_owned(), secret.replace(char::is_whitespace, "")];
    if secret.bytes().all(|byte| byte.is_ascii_digit()) {
        let digits: Vec<_> = secret.split_inclusive(|_| true).collect();
        let (first, second) = secret.split_at(secret.len() / 2);
        for gap in [" ", "-"].into_iter().filter(|_| secret.len() >= BEYOND_CHANCE) {
            wordings.extend([digits.join(gap), [first, second].join(gap)]);
        }
    }
    let mut wordings: Vec<_> = wordings.into_iter().map(Zeroizing::new).collect();
    wordings.dedup();
    wordings
}

impl Line {
    fn of(passage: &str) -> Self {
        let is_value = passage.matches([TEXT, VALUE]).map(|mark| mark.starts_with(VALUE)).collect();
        let mut line = Self { text: String::new(), starts: vec![0], is_value };
        for piece in passage.split([TEXT, VALUE]).skip(1) {
            line.text.push_str(piece);
            line.starts.push(line.text.len());
        }
        line
    }

    /// Returns the same pieces, with all but the boxes' values empty.
    fn values_alone(&self) -> Self {
        let mut line =
            Self { text: String::new(), starts: vec![0], is_value: self.is_value.clone() };
        for (piece, is_value) in self.starts.windows(2).zip(&self.is_value) {
            line.text.push_str(if *is_value { &self.text[piece[0]..piece[1]] } else { "" });
            line.starts.push(line.text.len());
        }
        line
    }

    /// Returns each piece that a span lies in, with the part of it that the span covers.
    fn parts(&self, spans: &[Range<usize>]) -> impl Iterator<Item = (usize, String)> {
        spans.iter().flat_map(move |span| {
            self.pieces_in(span).filter_map(move |piece| {
                let whole = self.starts[piece]..self.starts[piece + 1];
                let part = self.text.get(span.start.max(whole.start)..span.end.min(whole.end));
                let part = part.unwrap_or(&self.text[whole]);
                (!part.is_empty()).then(|| (piece, part.to_owned()))
            })
        })
    }

    fn pieces_in(&self, span: &Range<usize>) -> Range<usize> {
        let first = self.starts.partition_point(|&start| start <= span.start) - 1;
        first..self.starts.partition_point(|&start| start < span.end)
    }

    fn is_edge(&self, at: usize) -> bool {
        self.starts.binary_search(&at).is_ok()
    }

    fn fills_pieces(&self, span: &Range<usize>) -> bool {
        self.is_edge(span.start) && self.is_edge(span.end)
    }

    /// Returns whether the span is not part of a longer word or number, such as `737.50`.
    fn stands_apart(&self, span: &Range<usize>) -> bool {
        fn goes_on(mut outward: impl Iterator<Item = char>) -> bool {
            match outward.next() {
                Some('.' | ',') => outward.next().is_some_and(|next| next.is_ascii_digit()),
                next => next.is_some_and(char::is_alphanumeric),
            }
        }
        (self.is_edge(span.start) || !goes_on(self.text[..span.start].chars().rev()))
            && (self.is_edge(span.end) || !goes_on(self.text[span.end..].chars()))
    }

    /// Returns whether the word before the span names a secret, as in `CVC 737` or
    /// `Your code is: 737`.
    fn is_labelled(&self, span: &Range<usize>) -> bool {
        let from = span.start.saturating_sub(LABEL_WITHIN);
        let mut before = Vec::new();
        for at in from..span.start {
            before.extend(self.is_edge(at).then_some(b' '));
            before.push(self.text.as_bytes()[at].to_ascii_lowercase());
        }
        let mut words = before.rsplit(|byte| !byte.is_ascii_alphanumeric());
        let word = words.find(|word| !matches!(*word, b"" | b"is" | b"was"));
        word.is_some_and(|word| LABELS.iter().any(|label| label.as_bytes() == word))
    }

    /// Returns the groups of digits that show more of a card's number than its end.
    fn card(&self, number: &str) -> Vec<Range<usize>> {
        let number = Zeroizing::new(number.replace(|c: char| !c.is_ascii_digit(), ""));
        let last = &number[number.len().saturating_sub(LAST_DIGITS)..];
        let groups = self.groups();
        let mut spans = Vec::new();
        for first in 0..groups.len() {
            let mut digits = String::new();
            for (at, group) in groups.iter().enumerate().skip(first) {
                if at > first && group.start - groups[at - 1].end > MAX_GAP {
                    break;
                }
                let text = &self.text[group.clone()];
                // The page may hide only the middle, as in `4539 14•• •••• 6467`.
                if digits.len() >= LAST_DIGITS && number.starts_with(&digits) && text == last {
                    spans.extend_from_slice(&groups[first..at]);
                }
                digits.push_str(text);
                if !number.contains(&digits) {
                    break;
                }
                if digits.len() >= CARD_RUN {
                    spans.extend_from_slice(&groups[first..=at]);
                }
            }
        }
        spans
    }

    /// Finds where a piece has a code's digits with an input mask's separators between them.
    fn decorated(&self, code: &str) -> Vec<Range<usize>> {
        let spans = self.starts.windows(2).flat_map(|piece| {
            let found = decorated::find(&self.text.as_bytes()[piece[0]..piece[1]], code.as_bytes());
            found.map(|span| piece[0] + span.start..piece[0] + span.end)
        });
        spans.collect()
    }

    /// Returns each run of digits within a piece.
    fn groups(&self) -> Vec<Range<usize>> {
        let mut groups = Vec::new();
        for piece in self.starts.windows(2) {
            let mut at = piece[0];
            let bytes = &self.text.as_bytes()[at..piece[1]];
            for run in bytes.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
                groups.extend(run[0].is_ascii_digit().then_some(at..at + run.len()));
                at += run.len();
            }
        }
        groups
    }
}
