//! Sealed fill: the page gets a stand-in, and only one member of one request gets the password.

mod body;
mod member;

use percent_encoding::percent_decode;
use url::Url;
use zeroize::Zeroizing;

use crate::form::Control;
use crate::{Item, Origin, Secret};
use body::Body;

const CLASSES: [&[u8]; 4] =
    [b"abcdefghijkmnopqrstuvwxyz", b"ABCDEFGHJKLMNPQRSTUVWXYZ", b"0123456789", b"!@#$"];

pub struct Seal {
    pub stand_in: Secret,
    password: Secret,
    origins: Vec<Origin>,
    path: Option<String>,
    /// The field's `name` and `id`.
    names: Vec<String>,
}

pub struct Outgoing<'a> {
    pub url: &'a str,
    pub content_type: &'a str,
    pub body: &'a [u8],
}

/// Why a request does not get the password.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    /// It holds no stand-in, and shows no sign of being the sign-in.
    Unrelated,
    /// Its password member holds something else, so the page has hashed or encrypted it.
    Transformed,
    Destination,
    Member,
}

impl Seal {
    /// `random(n)` gives a number below `n`. `frame` is the origin of the field's document.
    pub fn new(
        item: &Item,
        password: Secret,
        control: &Control,
        frame: Option<Origin>,
        mut random: impl FnMut(usize) -> usize,
    ) -> Self {
        let stand_in = loop {
            let stand_in = stand_in(password.expose(), &mut random);
            if stand_in != password {
                break stand_in;
            }
        };
        let names = [&control.name, &control.id]
            .into_iter()
            .filter(|name| !name.is_empty())
            .cloned()
            .collect();
        let origins = item.origins.iter().cloned().chain(frame).collect();
        Self { stand_in, password, origins, path: item.sealed_path.clone(), names }
    }

    pub fn may_go_to(&self, url: &str) -> bool {
        let is_at_path = |path: &String| Url::parse(url).is_ok_and(|url| url.path() == path);
        Origin::of_url(url).is_some_and(|origin| self.origins.contains(&origin))
            && self.path.as_ref().is_none_or(is_at_path)
    }

    /// The request's body, with the password in place of one stand-in.
    pub fn swap(&self, request: &Outgoing<'_>) -> Result<Zeroizing<Vec<u8>>, Miss> {
        let stand_in = self.stand_in.expose().as_bytes();
        let body = Body::read(request.content_type, request.body);
        let mut own =
            body.members.iter().filter(|member| member.is_for_password(&self.names)).peekable();
        let has_own = own.peek().is_some();
        let shows = |bytes| {
            memchr::memmem::find(&percent_decode(bytes).collect::<Vec<_>>(), stand_in).is_some()
        };
        let is_misplaced = || shows(request.body) || shows(request.url.as_bytes());
        match (own.find(|member| member.value == stand_in), self.may_go_to(request.url)) {
            (Some(member), true) => {
                let (before, after) =
                    (&request.body[..member.span.start], &request.body[member.span.end..]);
                Ok(Zeroizing::new(
                    [before, (body.encode)(self.password.expose()).as_bytes(), after].concat(),
                ))
            }
            (_, false) if is_misplaced() => Err(Miss::Destination),
            (_, true) if is_misplaced() => Err(Miss::Member),
            (_, true) if has_own => Err(Miss::Transformed),
            _ => Err(Miss::Unrelated),
        }
    }
}

/// As long as the password, with the same classes of character, in other places and numbers.
fn stand_in(password: &str, random: &mut impl FnMut(usize) -> usize) -> Secret {
    let class_of = |c: char| match c {
        'a'..='z' => 0,
        'A'..='Z' => 1,
        '0'..='9' => 2,
        _ => 3,
    };
    let classes: Vec<_> = (0..CLASSES.len())
        .filter(|class| password.chars().any(|c| class_of(c) == *class))
        .collect();
    let mut text = String::new();
    for count in 0..password.encode_utf16().count() {
        let class =
            CLASSES[classes.get(count).copied().unwrap_or_else(|| classes[random(classes.len())])];
        let character = class[random(class.len())];
        text.insert(random(count + 1), character.into());
    }
    Secret::new(text)
}
