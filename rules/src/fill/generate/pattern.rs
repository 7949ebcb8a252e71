//! The `pattern` attribute. It is matched here, since a password must not go into the page for it.

use fancy_regex::{Regex, RegexBuilder};

const MAX_BACKTRACKS: usize = 5000;
const MAX_COMPILED_BYTES: usize = 1 << 20;

pub struct Pattern(Regex);

impl Pattern {
    pub fn read(source: &str) -> Option<Self> {
        let mut builder = RegexBuilder::new(&format!("^(?:{})$", translated(source)));
        builder.backtrack_limit(MAX_BACKTRACKS).delegate_size_limit(MAX_COMPILED_BYTES);
        builder.build().ok().map(Self)
    }

    /// Leaves out those that can't be read.
    pub fn read_all(sources: &[String]) -> Vec<Self> {
        sources.iter().filter_map(|source| Self::read(source)).collect()
    }

    /// Returns `None` if the match takes too many steps.
    pub fn matches(&self, text: &str) -> Option<bool> {
        self.0.is_match(text).ok()
    }
}

/// Rewrites the escapes that mean something else in JavaScript.
fn translated(source: &str) -> String {
    let (mut text, mut characters) = (String::new(), source.chars());
    while let Some(character) = characters.next() {
        match (character == '\\').then(|| characters.next()).flatten() {
            None => text.push(character),
            Some('d') => text += "[0-9]",
            Some('D') => text += "[^0-9]",
            Some('w') => text += "[0-9A-Za-z_]",
            Some('W') => text += "[^0-9A-Za-z_]",
            Some(mark) if mark.is_ascii_punctuation() => text += &format!("\\x{:x}", mark as u8),
            Some(other) => text.extend(['\\', other]),
        }
    }
    text
}
