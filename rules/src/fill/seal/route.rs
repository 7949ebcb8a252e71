//! Where a request that holds a sealed value may go, and who could see it on its way.

use url::Url;

use super::request::header;
use crate::model::Origin;

/// The next hop of a request.
#[derive(Debug, PartialEq, Eq)]
pub struct Redirect {
    /// The URL is empty unless the answer names exactly one valid location.
    pub url: String,
    pub keeps_body: bool,
}

/// Returns the next hop, or `None` if the answer is not a redirect.
pub fn redirect(
    method: &str,
    url: &str,
    status: i32,
    headers: &[(String, String)],
) -> Option<Redirect> {
    let location =
        header(headers, "location").filter(|_| matches!(status, 301..=303 | 307 | 308))?;
    let mut locations = headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case("location"));
    let is_single = locations.all(|(_, other)| other == location);
    let next = Url::parse(url).and_then(|url| url.join(location)).ok().filter(|_| is_single);
    let keeps_body = match status {
        303 => false,
        301 | 302 => method != "POST",
        _ => true,
    };
    Some(Redirect { url: next.map(String::from).unwrap_or_default(), keeps_body })
}

/// Returns whether a status is one with which sites answer a script's failed sign-in.
pub fn is_rejected(status: i32) -> bool {
    matches!(status, 400 | 401 | 403 | 422)
}

/// Returns the `Fetch` pattern that matches this text and no other.
pub fn exact_pattern(url: &str) -> String {
    url.replace('\\', "\\\\").replace('*', "\\*").replace('?', "\\?")
}

/// Returns whether a `Fetch` pattern matches any URL of the origin. `*` is any text, `?` is one
/// character or none, and a backslash escapes.
pub fn may_match(pattern: &str, origin: &Origin) -> bool {
    let start: Vec<_> = format!("{origin}/").chars().collect();
    // The pattern so far can reach these offsets in `start`.
    let mut reached = vec![0];
    let mut pattern = pattern.chars();
    while let Some(character) = pattern.next() {
        if reached.contains(&start.len()) || character == '*' {
            return !reached.is_empty();
        }
        let literal = if character == '\\' { pattern.next() } else { Some(character) };
        reached = match character {
            '?' => reached.iter().flat_map(|at| [*at, at + 1]).collect(),
            _ => {
                reached.iter().filter(|at| Some(start[**at]) == literal).map(|at| at + 1).collect()
            }
        };
        reached.dedup();
    }
    reached.contains(&start.len())
}

/// Returns whether a URL is on one of the origins and on `path`. A URL with user info never is,
/// since it would bypass the `Fetch` patterns that name the origin.
pub(super) fn is_within(url: &str, origins: &[Origin], path: Option<&str>) -> bool {
    let is_plain = |url: Url| {
        url.username().is_empty()
            && url.password().is_none()
            && path.is_none_or(|path| url.path() == path)
    };
    Origin::of_url(url).is_some_and(|origin| origins.contains(&origin))
        && Url::parse(url).is_ok_and(is_plain)
}

pub(super) fn has_user_at(url: &str, origins: &[Origin]) -> bool {
    Origin::of_url(url).is_some_and(|origin| origins.contains(&origin))
        && Url::parse(url).is_ok_and(|url| url.password().is_some())
}

pub(super) fn is_same_path(one: &str, other: &str) -> bool {
    one.split(['?', '#']).next() == other.split(['?', '#']).next()
}
