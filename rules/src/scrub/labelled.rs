//! Masks a guessable value, such as a PIN, that a site shows again after a sealed fill.
//!
//! A search for the value would confirm a guess, and would change each year or price that equals
//! it. So the value is never looked for. Whatever follows its label and has its shape is masked,
//! and the shape is what the stand-in has told the page already.

use std::ops::Range;

use memchr::memmem;

use super::{escape, json, vocabulary};

/// How far a value may be from its label, markup included.
const MAX_GAP: usize = 400;
const MAX_HINT: usize = 40;
/// The words that may stand between the two, in a sentence or in an accessibility snapshot.
const FILLERS: &str = "is was now set to has been changed reset number no nr id code value v \
    cell code definition generic paragraph spinbutton strong text textbox";
/// The words that follow a label in a form that shows no value.
const PAGE_TEXT: &str = "back cancel change close correct delete done edit empty error help hide \
    incorrect invalid login logout missing needed next optional remove save saved show submit \
    update updated verify wrong";
/// What follows one of these tags is not the last label's value.
const OTHER_TAGS: [&[u8]; 4] = [b"<input", b"<button", b"<label", b"<a "];
/// The protocol has a page's text under these keys, and in lists.
const TEXT_KEYS: [&[u8]; 6] = [b"\"value\":", b"\"v\":", b"\"s\":", b"\"nodeValue\":", b"[", b","];

pub struct Labelled {
    /// This is the index in `Index::masks`.
    pub mask: usize,
    labels: Vec<String>,
    shape: Shape,
}

/// A value's length in UTF-16, and its classes of character. Marks at its ends don't count.
#[derive(Clone, Copy, Default, PartialEq)]
struct Shape {
    length: usize,
    has_lower: bool,
    has_upper: bool,
    has_digit: bool,
    has_other: bool,
}

/// What lies between a label and a word.
#[derive(Default)]
struct Gap {
    /// It has a colon, a quote, a tag or a verb, which a phrase such as `PIN reset` lacks.
    introduces: bool,
    /// The word is in another line or element.
    is_broken: bool,
}

impl Labelled {
    pub fn new(mask: usize, labels: &[String], value: &str) -> Self {
        let mut shape = Shape::default();
        value.trim_matches(|c: char| !c.is_alphanumeric()).bytes().for_each(|it| shape.add(it));
        Self { mask, labels: labels.to_vec(), shape }
    }

    /// Returns each span that has the value's shape and follows one of its labels.
    pub fn find(&self, text: &[u8]) -> Vec<Range<usize>> {
        let labels = self.labels.iter().flat_map(|label| occurrences(text, label.as_bytes()));
        labels.filter_map(|label| self.value_after(text, label)).collect()
    }

    /// Returns whether `value` is a whole string of the shape, in a member that `name` labels.
    pub fn is_member(&self, name: &[u8], value: &[u8]) -> bool {
        let ends_name = |label: Range<usize>| {
            let rest = name[label.end..].split(|byte| !byte.is_ascii_alphabetic());
            rest.into_iter().all(|word| word.is_empty() || is_among(FILLERS, word))
        };
        self.end_of_shape(value, 0) == Some(value.len())
            && self.labels.iter().flat_map(|it| occurrences(name, it.as_bytes())).any(ends_name)
    }

    /// Returns each string of a CDP message that is a page's text, and has the shape and no more.
    pub fn bare_strings(&self, frame: &[u8]) -> Vec<Range<usize>> {
        let (mut found, mut at) = (Vec::new(), 0);
        while let Some(open) = memchr::memchr(b'"', &frame[at..]).map(|offset| at + offset)
            && let Some(close) = json::string_end(frame, open + 1)
        {
            at = close + 1;
            let (string, is_key) = (&frame[..close], frame.get(at) == Some(&b':'));
            if is_key || !TEXT_KEYS.iter().any(|key| frame[..open].ends_with(key)) {
                continue;
            }
            let start = after_space(string, open + 1);
            let end = self.end_of_shape(string, start);
            found
                .extend(end.filter(|end| after_space(string, *end) == close).map(|end| start..end));
        }
        found
    }

    fn value_after(&self, text: &[u8], label: Range<usize>) -> Option<Range<usize>> {
        let text = &text[..text.len().min(label.end + MAX_GAP + self.shape.length * 12)];
        let before = &text[label.start.saturating_sub(MAX_GAP)..label.start];
        let tag = memchr::memrchr2(b'<', b'>', before).filter(|at| {
            before[*at] == b'<' && before.get(at + 1).is_some_and(u8::is_ascii_lowercase)
        });
        // A label in an attribute names its element, whose value may come before it.
        let mut at = tag.map_or(label.end, |open| label.start - before.len() + open);
        let mut gap = Gap::default();
        while at < label.end + MAX_GAP {
            let (byte, next) = read(text, at)?;
            let closing = |close: u8, within: usize| {
                memchr::memchr(close, &text[at..text.len().min(at + within)]).map(|it| at + it + 1)
            };
            at = match byte {
                b'<' => {
                    let tag = &text[at..closing(b'>', MAX_GAP)?];
                    let is_own = at < label.start && !tag.starts_with(b"<input");
                    gap = Gap { introduces: true, is_broken: true };
                    match memmem::find(tag, b" value=") {
                        Some(offset) => return self.in_attribute(text, at + offset + 7),
                        None if !is_own && OTHER_TAGS.iter().any(|it| tag.starts_with(it)) => {
                            return None;
                        }
                        None => at + tag.len(),
                    }
                }
                b'(' | b'[' if text.get(next).is_some_and(|it| *it != b'"' && *it != b'\\') => {
                    let end = closing(if byte == b'(' { b')' } else { b']' }, MAX_HINT)?;
                    match self.end_of_shape(text, next) {
                        Some(close) if close + 1 == end && self.shape.has_digit => {
                            return Some(next..close);
                        }
                        _ => end,
                    }
                }
                b'{' | b'}' | b';' | b'/' | b'$' | b'&' | b'?' | b'!' | b'.' => return None,
                _ if is_in_word(byte) => {
                    let length =
                        text[at..].iter().take_while(|it| it.is_ascii_alphabetic()).count();
                    let word = &text[at..at + length];
                    let is_alone = !text.get(at + length).is_some_and(u8::is_ascii_digit);
                    if !(is_alone && is_among(FILLERS, word)) {
                        // `pin1234` is a name, and `PIN1234` the text of two elements.
                        let is_name = at == label.end && text[at - 1].is_ascii_lowercase();
                        return self.value_at(text, at, &gap).filter(|_| !is_name);
                    }
                    gap.introduces |= is_among("is was to", word);
                    at + length
                }
                _ => {
                    gap.introduces |= b":=\"'\n\t".contains(&byte);
                    gap.is_broken |= byte == b'\n';
                    next
                }
            };
        }
        None
    }

    fn in_attribute(&self, text: &[u8], at: usize) -> Option<Range<usize>> {
        let start = read(text, at).filter(|(byte, _)| b"\"'".contains(byte)).map_or(at, |it| it.1);
        let end = self.end_of_shape(text, start)?;
        read(text, end).filter(|(byte, _)| b"\"' >".contains(byte)).map(|_| start..end)
    }

    fn value_at(&self, text: &[u8], start: usize, gap: &Gap) -> Option<Range<usize>> {
        let end = self.end_of_shape(text, start)?;
        let next = read(text, end);
        let second = next.and_then(|(_, at)| read(text, at)).map(|(byte, _)| byte);
        let must_end_line = gap.is_broken || !self.shape.has_digit;
        let goes_on = match next.map(|(byte, _)| byte) {
            Some(b' ') => must_end_line && second.is_some_and(is_in_word),
            Some(b'.' | b',' | b':' | b'/' | b'-') => second.is_some_and(|it| it.is_ascii_digit()),
            // `textContent` puts nothing between elements.
            Some(b'A'..=b'Z') => text[end - 1].is_ascii_uppercase(),
            next => next.is_some_and(is_in_word),
        };
        (!goes_on && (self.shape.has_digit || gap.introduces)).then_some(start..end)
    }

    /// Returns where the text from `start` ends, if it has the shape and is none of a page's words.
    fn end_of_shape(&self, text: &[u8], start: usize) -> Option<usize> {
        let (mut shape, mut at, mut last) = (Shape::default(), start, 0);
        let is_continuation = |at: usize| text.get(at).is_some_and(|byte| byte & 0xc0 == 0x80);
        while shape.length < self.shape.length || is_continuation(at) {
            (last, at) = read(text, at).filter(|(byte, _)| !b"<>\"\n\r".contains(byte))?;
            (shape.length > 0 || is_in_word(last)).then_some(())?;
            shape.add(last);
        }
        let own = &text[start..at];
        let is_page_text = is_among(PAGE_TEXT, own) || vocabulary::is_everyday(own);
        (shape == self.shape && is_in_word(last) && !is_page_text).then_some(at)
    }
}

impl Shape {
    /// Takes a byte of UTF-8. A character's first byte counts for all of it.
    fn add(&mut self, byte: u8) {
        self.length += match byte {
            0x80..0xc0 => 0,
            0xf0.. => 2,
            _ => 1,
        };
        match byte {
            b'a'..=b'z' => self.has_lower = true,
            b'A'..=b'Z' => self.has_upper = true,
            b'0'..=b'9' => self.has_digit = true,
            _ => self.has_other = true,
        }
    }
}

/// Returns where a lower-case label is a word of the text, in any case, and not in a URL's path.
fn occurrences<'a>(text: &'a [u8], label: &'a [u8]) -> impl Iterator<Item = Range<usize>> {
    let first = label.first().copied().unwrap_or_default();
    let starts = memchr::memchr2_iter(first, first.to_ascii_uppercase(), text);
    starts.map(|start| start..start + label.len()).filter(|span| {
        let Some(word) = text.get(span.clone()).filter(|it| it.eq_ignore_ascii_case(label)) else {
            return false;
        };
        let starts_word = match text[..span.start] {
            [.., b'\\', b'n' | b't' | b'r'] => true,
            [.., b'a'..=b'z'] => word.first().is_some_and(u8::is_ascii_uppercase),
            [.., b'A'..=b'Z' | b'/'] => false,
            _ => true,
        };
        starts_word && !text.get(span.end).is_some_and(u8::is_ascii_lowercase)
    })
}

/// Returns the first byte of the character at `at`, with its escapes decoded, and where that ends.
fn read(text: &[u8], at: usize) -> Option<(u8, usize)> {
    // `pin=4821` would read as quoted-printable.
    if *text.get(at)? == b'=' {
        return Some((b'=', at + 1));
    }
    let reading = escape::deepest(text, at)?;
    Some(match reading.bytes() {
        [0xc2, 0xa0] | [] => (b' ', reading.end),
        _ if text[at..].starts_with(&[0xc2, 0xa0]) => (b' ', at + 2),
        [first, ..] => (*first, reading.end),
    })
}

fn after_space(text: &[u8], mut at: usize) -> usize {
    while let Some((_, next)) = read(text, at).filter(|(byte, _)| byte.is_ascii_whitespace()) {
        at = next;
    }
    at
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii()
}

fn is_among(list: &str, word: &[u8]) -> bool {
    list.split_whitespace().any(|known| known.as_bytes().eq_ignore_ascii_case(word))
}
