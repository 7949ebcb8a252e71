//! The parts of an HTML document that can hold a value, with their places in it.

use std::ops::Range;

use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Span, Tokenizer};

use super::request::header;

pub(super) struct Element {
    pub tag: Vec<u8>,
    attributes: Vec<(Vec<u8>, Piece)>,
    /// The text runs up to the next tag.
    pub text: Piece,
}

#[derive(Default)]
pub(super) struct Piece {
    /// Character references are decoded.
    pub value: Vec<u8>,
    pub span: Range<usize>,
}

/// Returns whether the markup has a password box of this name, outside scripts and comments.
pub fn has_password_box(html: &[u8], name: &str) -> bool {
    let mut is_found = false;
    each_element(html, |element| {
        is_found |= element.tag == b"input"
            && element.attribute("name").is_some_and(|own| own.value == name.as_bytes())
            && element
                .attribute("type")
                .is_some_and(|it| it.value.eq_ignore_ascii_case(b"password"));
    });
    is_found
}

/// Returns whether an answer is HTML from its first byte, so that it parses as in a browser.
pub fn is_whole_page(status: i32, headers: &[(String, String)]) -> bool {
    let kind = header(headers, "content-type").unwrap_or_default().to_ascii_lowercase();
    matches!(status, 200 | 400..=499) && kind.starts_with("text/html")
}

pub(super) fn each_element(html: &[u8], mut take: impl FnMut(&Element)) {
    let mut open: Option<Element> = None;
    let mut emitter = CallbackEmitter::new(|event: CallbackEvent<'_>, span: Span<usize>| {
        let piece = |value: &[u8]| Piece { value: value.to_vec(), span: span.start..span.end };
        match (event, &mut open) {
            (CallbackEvent::OpenStartTag { name }, open) => {
                let (attributes, text) = Default::default();
                open.replace(Element { tag: name.to_vec(), attributes, text })
                    .as_ref()
                    .map(&mut take)
            }
            (CallbackEvent::EndTag { .. }, open) => open.take().as_ref().map(&mut take),
            (CallbackEvent::AttributeName { name }, Some(element)) => {
                element.attributes.push((name.to_vec(), Piece::default()));
                None
            }
            (CallbackEvent::AttributeValue { value }, Some(element)) => {
                element.attributes.last_mut().map(|(_, own)| *own = piece(value))
            }
            (CallbackEvent::String { value }, Some(element)) if element.text.span.is_empty() => {
                element.text = piece(value);
                None
            }
            _ => None,
        }
    });
    emitter.naively_switch_states(true);
    Tokenizer::new_with_emitter(html, emitter).for_each(drop);
    open.inspect(|element| take(element));
}

impl Element {
    pub fn values(&self) -> impl Iterator<Item = &Piece> {
        self.attributes.iter().map(|(_, piece)| piece)
    }

    /// Returns the first attribute of that name, which is the one that a browser keeps.
    pub fn attribute(&self, name: &str) -> Option<&Piece> {
        self.attributes.iter().find(|(own, _)| own == name.as_bytes()).map(|(_, piece)| piece)
    }
}
