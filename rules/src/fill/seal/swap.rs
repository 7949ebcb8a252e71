//! Puts values in the places of their stand-ins.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use encoding_rs::Encoding;
use url::form_urlencoded;
use zeroize::Zeroizing;

use super::request::{Member, Part, Request, Spelling, basic_credentials};
use crate::model::Secret;

/// What a page may put between the digits of a code.
const SEPARATORS: [u8; 2] = [b' ', b'-'];

/// The members of one request that get one value.
#[derive(Debug, PartialEq, Eq)]
pub struct Placement {
    pub(super) slots: Vec<Slot>,
    pub(super) charset: &'static Encoding,
    /// This is false if another member keeps the stand-in.
    pub is_whole: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Slot {
    pub member: usize,
    shape: Shape,
}

#[derive(Debug, PartialEq, Eq)]
enum Shape {
    Whole,
    /// The member is several lines, which a form ends with CRLF and a script may trim.
    Lines {
        is_trimmed: bool,
    },
    /// The member is a code, with the page's separators between its characters.
    Grouped,
    /// The member is the code's character at this index.
    Character(usize),
}

/// The parts of a request that have changed.
#[derive(Default)]
pub struct Swapped {
    pub url: Option<Zeroizing<String>>,
    pub body: Option<Zeroizing<Vec<u8>>>,
    /// Each new value comes with its header's index.
    pub headers: Vec<(usize, Zeroizing<String>)>,
}

impl Placement {
    /// Returns whether all slots are in `Basic` credentials, which a page sends with each request.
    pub fn is_basic(&self, request: &Request<'_>) -> bool {
        self.parts(request).all(|part| matches!(part, Part::Basic(_)))
    }

    pub fn has_body(&self, request: &Request<'_>) -> bool {
        self.parts(request).any(|part| part == Part::Body)
    }

    /// Returns whether any slot is in `Basic` credentials.
    pub fn has_basic(&self, request: &Request<'_>) -> bool {
        self.parts(request).any(|part| matches!(part, Part::Basic(_)))
    }

    /// Returns whether the browser will show the value to clients, as it does raw request headers.
    pub fn is_shown(&self, request: &Request<'_>) -> bool {
        self.parts(request).any(|part| matches!(part, Part::Url | Part::Header(_)))
    }

    fn parts(&self, request: &Request<'_>) -> impl Iterator<Item = Part> {
        self.slots.iter().map(|slot| request.members[slot.member].part)
    }
}

impl Request<'_> {
    pub fn swap<'a>(
        &self,
        values: impl IntoIterator<Item = (&'a Placement, &'a Secret)>,
    ) -> Swapped {
        let (mut swapped, mut in_url, mut in_body) = (Swapped::default(), Vec::new(), Vec::new());
        for (placement, value) in values {
            for slot in &placement.slots {
                let member = &self.members[slot.member];
                let text = slot.shape.applied_to(value.expose(), &member.value);
                let bytes = spelled(&text, member.spelling, placement.charset);
                match member.part {
                    Part::Body => in_body.push((member.span.clone(), bytes)),
                    Part::Url => in_url.push((member.span.clone(), bytes)),
                    Part::Header(index) => swapped.headers.push((index, text)),
                    Part::Basic(index) => {
                        swapped.headers.push((index, basic(&self.sent.headers[index].1, &text)));
                    }
                }
            }
        }
        swapped.body = spliced(self.sent.body, in_body);
        swapped.url = spliced(self.sent.url.as_bytes(), in_url)
            .map(|url| Zeroizing::new(String::from_utf8_lossy(&url).into_owned()));
        swapped
    }
}

pub(super) fn slots_of_whole(members: &[Member], stand_in: &str) -> Vec<Slot> {
    let holders = members.iter().enumerate().filter(|(_, it)| it.value == stand_in.as_bytes());
    holders.map(|(member, _)| Slot { member, shape: Shape::Whole }).collect()
}

pub(super) fn slots_of_lines(members: &[Member], stand_in: &str) -> Vec<Slot> {
    let slot = |(member, own): (usize, &Member)| {
        let lines = str::from_utf8(&own.value).ok()?.replace("\r\n", "\n");
        let is_trimmed = lines != stand_in;
        (!is_trimmed || lines == stand_in.trim())
            .then_some(Slot { member, shape: Shape::Lines { is_trimmed } })
    };
    members.iter().enumerate().filter_map(slot).collect()
}

/// A page may group a code, change its case, or send each character as a member.
pub(super) fn slots_of_code(members: &[Member], stand_in: &str) -> Vec<Slot> {
    let is_it = |characters: &mut dyn Iterator<Item = &u8>| {
        characters.map(u8::to_ascii_lowercase).eq(stand_in.bytes().map(|b| b.to_ascii_lowercase()))
    };
    let numbered = || members.iter().enumerate();
    let whole = numbered().filter(|(_, member)| {
        is_it(&mut member.value.iter().filter(|byte| !SEPARATORS.contains(byte)))
    });
    let mut slots: Vec<_> =
        whole.map(|(member, _)| Slot { member, shape: Shape::Grouped }).collect();
    let singles: Vec<_> = numbered().filter(|(_, member)| member.value.len() == 1).collect();
    let mut rows = singles.windows(stand_in.len());
    let row = rows.find(|row| is_it(&mut row.iter().map(|(_, member)| &member.value[0])));
    let row = row.into_iter().flatten().enumerate();
    slots
        .extend(row.map(|(at, (member, _))| Slot { member: *member, shape: Shape::Character(at) }));
    slots
}

impl Slot {
    pub fn is_in_row(&self) -> bool {
        matches!(self.shape, Shape::Character(_))
    }
}

impl Shape {
    fn applied_to(&self, value: &str, sent: &[u8]) -> Zeroizing<String> {
        let mut characters = value.chars();
        let next = |byte: &u8| match SEPARATORS.contains(byte) {
            true => Some(char::from(*byte)),
            false => characters.next(),
        };
        Zeroizing::new(match self {
            Self::Whole => value.to_owned(),
            Self::Lines { is_trimmed } => {
                let lines = if *is_trimmed { value.trim() } else { value };
                lines.replace('\n', if sent.contains(&b'\r') { "\r\n" } else { "\n" })
            }
            Self::Grouped => sent.iter().filter_map(next).collect(),
            Self::Character(index) => value.chars().skip(*index).take(1).collect(),
        })
    }
}

/// Encodes `text` as the page would have. A character that the charset lacks becomes `&#…;`, as in
/// a browser.
pub(super) fn spelled(
    text: &str,
    spelling: Spelling,
    charset: &'static Encoding,
) -> Zeroizing<Vec<u8>> {
    let encoded = Zeroizing::new(charset.encode(text).0.into_owned());
    let is_number = text.bytes().all(|byte| byte.is_ascii_digit());
    Zeroizing::new(match spelling {
        Spelling::Bare => encoded.to_vec(),
        Spelling::UrlEncoded => {
            form_urlencoded::byte_serialize(&encoded).collect::<String>().into()
        }
        Spelling::JsonNumber if is_number => match text.trim_start_matches('0') {
            "" => b"0".to_vec(),
            digits => digits.into(),
        },
        Spelling::JsonString | Spelling::JsonNumber => serde_json::to_vec(text).unwrap_or_default(),
    })
}

/// Returns a `Basic` header's value with another password.
pub(super) fn basic(header: &str, password: &str) -> Zeroizing<String> {
    let (user, _) = basic_credentials(header).unwrap_or_default();
    let credentials = Zeroizing::new([&user, password.as_bytes()].concat());
    let mut value = Zeroizing::new("Basic ".to_owned());
    BASE64_STANDARD.encode_string(&*credentials, &mut value);
    value
}

/// Applies the changes, or returns `None` if there are none. Of two that overlap, the first wins.
pub(super) fn spliced(
    text: &[u8],
    mut changes: Vec<(Range<usize>, Zeroizing<Vec<u8>>)>,
) -> Option<Zeroizing<Vec<u8>>> {
    changes.sort_by_key(|(span, _)| span.start);
    let (mut pieces, mut at) = (Vec::new(), 0);
    for (span, with) in &changes {
        if span.start >= at {
            pieces.extend([&text[at..span.start], with]);
            at = span.end;
        }
    }
    pieces.push(&text[at..]);
    (!changes.is_empty()).then(|| Zeroizing::new(pieces.concat()))
}
