//! A request, read into the values that a server would find in it.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode;
use url::{Url, form_urlencoded};

use super::{body, derived, names};

/// A request as the browser shows it.
#[derive(Clone, Copy, Default)]
pub struct Outgoing<'a> {
    pub method: &'a str,
    pub url: &'a str,
    pub headers: &'a [(String, String)],
    pub body: &'a [u8],
    /// The body has parts that the browser does not show, so it can't be rewritten.
    pub is_partial: bool,
    /// The request is a form's submission, and not a script's request.
    pub is_navigation: bool,
}

pub struct Request<'a> {
    pub(super) sent: Outgoing<'a>,
    pub(super) members: Vec<Member>,
    path: String,
}

pub(super) struct Member {
    /// The server knows the member by these names. GraphQL can give it several, and an array none.
    pub names: Vec<String>,
    /// The label lets a person tell the member from the body's others.
    pub label: String,
    pub value: Vec<u8>,
    pub part: Part,
    /// The encoded value has this range in its part.
    pub span: Range<usize>,
    pub spelling: Spelling,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Body,
    Url,
    /// The member is the whole value of the header with this index.
    Header(usize),
    /// The member is the password in the `Basic` credentials of the header with this index.
    Basic(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spelling {
    Bare,
    UrlEncoded,
    JsonString,
    JsonNumber,
}

impl<'a> Request<'a> {
    pub fn read(sent: Outgoing<'a>) -> Self {
        let content_type = header(sent.headers, "content-type").unwrap_or_default();
        let mut members = body::members(content_type, sent.body);
        members.extend(url_members(sent.url));
        members.extend(sent.headers.iter().enumerate().map(header_member));
        let path = Url::parse(sent.url).map(|url| url.path().to_owned()).unwrap_or_default();
        Self { sent, members, path }
    }

    /// Returns whether the page has added a signature, which may be made from the stand-in.
    pub fn is_signed(&self) -> bool {
        self.members.iter().any(derived::is_signature)
    }

    /// Returns the username that a sign-up sends, or else its e-mail address.
    pub fn username(&self) -> Option<&str> {
        let in_body = self.members.iter().filter(|member| member.part == Part::Body);
        let ranked = in_body.filter_map(|member| {
            let value = str::from_utf8(&member.value).ok()?;
            Some((names::username_rank(member.names.first()?, value)?, value))
        });
        ranked.min_by_key(|(rank, _)| *rank).map(|(_, value)| value)
    }

    pub(super) fn path(&self) -> &str {
        &self.path
    }

    /// Returns `PATH MEMBER`, the form in which an item stores a confirmed member.
    pub(super) fn label(&self, member: &Member) -> String {
        format!("{} {}", self.path, member.label)
    }

    pub(super) fn shows(&self, text: &str) -> bool {
        self.texts().any(|own| derived::holds(&own, text))
    }

    /// Returns the URL, the body and each header, percent-decoded.
    pub(super) fn texts(&self) -> impl Iterator<Item = std::borrow::Cow<'a, [u8]>> {
        let headers = self.sent.headers.iter().map(|(_, value)| value.as_bytes());
        let raw = [self.sent.url.as_bytes(), self.sent.body].into_iter().chain(headers);
        raw.map(|bytes| percent_decode(bytes).into())
    }
}

impl Member {
    pub fn named(name: &str, value: Vec<u8>, span: Range<usize>, spelling: Spelling) -> Self {
        let names = vec![name.to_owned()];
        Self { names, label: name.to_owned(), value, part: Part::Body, span, spelling }
    }

    pub fn is_text(&self) -> bool {
        self.spelling != Spelling::JsonNumber
    }
}

pub(super) fn header<'a>(headers: &'a [(String, String)], name: &str) -> Option<&'a str> {
    headers.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| &**value)
}

/// Returns the user, with its colon, and the password of an `Authorization: Basic` value.
pub(super) fn basic_credentials(value: &str) -> Option<(Vec<u8>, Vec<u8>)> {
    let (_, token) = value.split_once(' ').filter(|(it, _)| it.eq_ignore_ascii_case("basic"))?;
    let mut user = BASE64_STANDARD.decode(token.trim()).ok()?;
    let password = user.split_off(memchr::memchr(b':', &user)? + 1);
    Some((user, password))
}

fn header_member((index, (name, value)): (usize, &(String, String))) -> Member {
    let basic = basic_credentials(value).filter(|_| name.eq_ignore_ascii_case("authorization"));
    let (part, own) = match basic {
        Some((_, password)) => (Part::Basic(index), password),
        None => (Part::Header(index), value.clone().into_bytes()),
    };
    Member { part, ..Member::named(name, own, 0..value.len(), Spelling::Bare) }
}

/// Returns the members of the query, and the segments of the path.
pub(super) fn url_members(url: &str) -> Vec<Member> {
    let before_fragment = url.split('#').next().unwrap_or_default();
    let (path, query) = before_fragment.split_once('?').unwrap_or((before_fragment, ""));
    let whole = url.as_bytes();
    let segments = path.split('/').skip(3).map(|segment| {
        let span = body::span_of(whole, segment.as_bytes());
        let value = percent_decode(segment.as_bytes()).collect();
        Member { names: Vec::new(), ..Member::named("", value, span, Spelling::UrlEncoded) }
    });
    let members = segments.chain(form_members(whole, query.as_bytes()));
    members.map(|member| Member { part: Part::Url, ..member }).collect()
}

/// Parses URL-encoded pairs. `form` must be a slice of `whole`.
pub(super) fn form_members(whole: &[u8], form: &[u8]) -> impl Iterator<Item = Member> {
    form.split(|byte| *byte == b'&').filter_map(|pair| {
        let (name, value) = form_urlencoded::parse(pair).next()?;
        let span = body::span_of(whole, &pair[memchr::memchr(b'=', pair)? + 1..]);
        Some(Member::named(&name, value.as_bytes().to_vec(), span, Spelling::UrlEncoded))
    })
}
