//! The boxes of a page as its server sent them, before any script could rename one.

use std::collections::HashMap;

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};
use serde::Deserialize;

use crate::fill::form::Control;
use crate::model::{Code, Field, Item, Refusal};

/// Longer text before a box is not its label.
const MAX_TEXT_BEFORE: usize = 40;
/// No box inside these is in the document.
const UNRENDERED: [&str; 2] = ["template", "noscript"];

pub struct ServedBoxes(Vec<ServedBox>);

struct ServedBox {
    control: Control,
    has_label: bool,
    action: String,
}

/// Where a box is in its document now.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Position {
    /// These are the box's index among the inputs and text areas, and their number. They are unset
    /// if the page has changed its URL since it was served.
    pub index: Option<(usize, usize)>,
    /// This is its form's `action` attribute.
    pub action: String,
    /// The controls of the forms with that action have these names.
    pub names: Vec<String>,
}

/// An element whose end matters, and how many of its tag are open inside it.
struct Inside(String, usize);

impl ServedBoxes {
    pub fn of(html: &[u8]) -> Self {
        let mut emitter = DefaultEmitter::default();
        emitter.naively_switch_states(true);
        let (mut boxes, mut labels) = (Vec::new(), HashMap::<String, String>::new());
        let (mut action, mut last_text, mut label_for) = (String::new(), String::new(), None);
        let (mut search, mut unrendered) = (None, None);
        for Ok(token) in Tokenizer::new_with_emitter(html, emitter) {
            match token {
                Token::StartTag(tag) => {
                    let (name, role) = (text(&tag.name), attribute(&tag, "role"));
                    let is_box = name == "input" || name == "textarea";
                    if is_box && unrendered.is_none() {
                        let control = describe(&tag, &last_text, search.is_some());
                        let has_label =
                            label_for.is_some() || !attribute(&tag, "aria-label").is_empty();
                        boxes.push(ServedBox { control, has_label, action: action.clone() });
                        last_text.clear();
                    } else if name == "form" {
                        action = attribute(&tag, "action");
                    } else if name == "label" {
                        label_for = Some(attribute(&tag, "for"));
                    }
                    let is_search = !is_box && (name == "search" || role == "search");
                    Inside::open(&mut search, &name, is_search);
                    Inside::open(&mut unrendered, &name, UNRENDERED.contains(&name.as_str()));
                }
                Token::EndTag(tag) => {
                    let name = text(&tag.name);
                    Inside::close(&mut search, &name);
                    Inside::close(&mut unrendered, &name);
                    match name.as_str() {
                        "form" => action.clear(),
                        "label" => label_for = None,
                        "button" | "a" | "textarea" | "script" | "style" | "title" => {
                            last_text.clear();
                        }
                        _ => {}
                    }
                }
                Token::String(own) if !own.trim_ascii().is_empty() => {
                    last_text = text(own.trim_ascii());
                    if let Some(id) = label_for.clone().filter(|id| !id.is_empty()) {
                        labels.entry(id).or_default().extend([" ", &last_text]);
                    }
                }
                _ => {}
            }
        }
        for ServedBox { control, has_label, .. } in &mut boxes {
            if let Some(label) = labels.get(&control.id) {
                (control.label, *has_label) = (label.trim().to_owned(), true);
            }
        }
        Self(boxes)
    }

    /// Returns whether the server gave this name to a box that is plainly for the field.
    pub fn has_box_for(&self, field: Field, name: &str) -> bool {
        self.0.iter().any(|it| it.control.name == name && it.control.suits_custom(field))
    }

    /// Refuses a box that was served as a comment or a search, and that a script has disguised.
    pub fn check(
        &self,
        item: &Item,
        field: Field,
        live: &Control,
        position: &Position,
    ) -> Result<(), Refusal> {
        let texts = |it: &Control| [it.name.clone(), it.id.clone()];
        let by_id = self.0.iter().find(|it| !live.id.is_empty() && it.control.id == live.id);
        let by_index = position.index.filter(|(_, count)| *count == self.0.len());
        let by_index = by_index.and_then(|(index, _)| self.0.get(index));
        let in_form =
            || self.0.iter().filter(|it| !it.action.is_empty() && it.action == position.action);
        let is_new = !in_form().any(|it| it.control.name == live.name);
        let gone = in_form().filter(|it| {
            is_new && !it.control.name.is_empty() && !position.names.contains(&it.control.name)
        });
        let mut served = by_id.into_iter().chain(by_index).chain(gone);
        let is_disguised = |ServedBox { control, has_label, .. }: &ServedBox| {
            // The text before a box is only a guess at its label, so alone it refuses nothing.
            let is_sure = *has_label
                || texts(control) != texts(live)
                || Control { label: String::new(), ..control.clone() }.is_open_text(field);
            is_sure
                && control.is_open_text(field)
                && control.as_known_to(item, |it| it == field).confirmed.is_none()
        };
        match served.any(is_disguised) {
            true => Err(Code::WrongField.because(format!(
                "the site sent this box as a comment or a search, and a script has changed it; \
                 the {field} of {:?} never goes there",
                item.name
            ))),
            false => Ok(()),
        }
    }
}

impl Inside {
    fn open(inside: &mut Option<Self>, tag: &str, begins: bool) {
        match inside {
            Some(Self(own, depth)) => *depth += usize::from(own == tag),
            None => *inside = begins.then(|| Self(tag.to_owned(), 1)),
        }
    }

    fn close(inside: &mut Option<Self>, tag: &str) {
        inside.take_if(|Self(own, depth)| {
            *depth -= usize::from(own == tag);
            *depth == 0
        });
    }
}

fn describe(tag: &StartTag<()>, text_before: &str, is_in_search: bool) -> Control {
    let own = |name| attribute(tag, name);
    let kind = match own("type").to_ascii_lowercase() {
        _ if tag.name.as_slice() == b"textarea" => "textarea".to_owned(),
        kind if kind.is_empty() => "text".to_owned(),
        kind => kind,
    };
    let before = Some(text_before.to_owned()).filter(|text| text.len() <= MAX_TEXT_BEFORE);
    let mut labels = [own("aria-label"), own("title")].into_iter().chain(before);
    Control {
        kind,
        name: own("name"),
        id: own("id"),
        label: labels.find(|label| !label.is_empty()).unwrap_or_default(),
        hint: own("placeholder"),
        in_search: is_in_search || own("role") == "searchbox",
        ..Control::default()
    }
}

fn attribute(tag: &StartTag<()>, name: &str) -> String {
    tag.attributes.get(name.as_bytes()).map(|value| text(value)).unwrap_or_default()
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
