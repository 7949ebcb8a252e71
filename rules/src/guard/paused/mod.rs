//! What a client's answer to a paused request does: where it sends what the request holds, and
//! whether the document that follows is still the site's.

mod masked;
mod requests;

use base64::prelude::{BASE64_STANDARD, Engine};
use url::Url;

pub use requests::PausedRequests;

use crate::cdp::methods::{Handling, PausedAnswer};
use crate::cdp::{Command, RawObject};
use crate::guard;
use crate::model::{Origin, Refusal};

/// The headers that say where a response redirects, and whether its bytes are shown as a page.
const DECISIVE_HEADERS: [&str; 4] =
    ["location", "content-type", "content-disposition", "x-content-type-options"];

/// A request that a client has paused, as the browser has it.
pub struct Paused {
    url: String,
    is_post: bool,
    /// The site's own response is here once it has arrived.
    response: Option<Head>,
    secrets: Secrets,
}

/// The parts of a request that may hold a secret.
#[derive(Clone, Copy, Default)]
pub struct Secrets {
    pub in_body: bool,
    /// A secret is in a header that the browser keeps through any redirect.
    pub in_header: bool,
}

#[derive(Clone, Default)]
struct Head {
    status: i32,
    /// Only the [`DECISIVE_HEADERS`] are kept, with their names in lower case.
    headers: Vec<(String, String)>,
    /// The browser might parse headers out of it that this code does not see.
    is_unclear: bool,
}

impl Paused {
    /// Reads a request from the parameters of `Fetch.requestPaused`.
    pub fn of(event: &RawObject<'_>, secrets: Secrets) -> Option<Self> {
        let request = event.object("request");
        let response = event.integer("responseStatusCode");
        Some(Self {
            url: request.text("url")?,
            is_post: request.text("method").is_some_and(|method| method == "POST"),
            response: response.map(|status| Head::new(status, listed_headers(event))),
            secrets,
        })
    }

    /// Returns how many bytes of text it holds.
    fn size(&self) -> usize {
        let headers = self.response.iter().flat_map(|head| &head.headers);
        self.url.len() + headers.map(|(name, value)| name.len() + value.len()).sum::<usize>()
    }

    /// Refuses an answer that would take a secret to another origin.
    pub fn check(&self, answer: &Command) -> Result<(), Refusal> {
        let Secrets { in_body, in_header } = self.secrets;
        let is_elsewhere = |url: String| Origin::of_url(&url) != Origin::of_url(&self.url);
        if (in_body || in_header) && answer.params().text("url").is_some_and(is_elsewhere) {
            return Err(guard::SECRET_IN_REQUEST.refusal("this change of URL"));
        }
        let Some(head) = self.head_after(answer) else { return Ok(()) };
        let carries = |status| match status {
            307 | 308 => in_header || in_body,
            301 | 302 => in_header || in_body && !self.is_post,
            303 => in_header,
            _ => false,
        };
        let is_sites_own = self.response.as_ref().is_some_and(|own| {
            own.status == head.status && own.values("location").eq(head.values("location"))
        });
        let is_harmless = is_sites_own || head.values("location").all(|to| self.stays_at(to));
        match carries(head.status) && (head.is_unclear || !is_harmless) {
            true => Err(guard::SECRET_IN_REQUEST.refusal("this redirect")),
            false => Ok(()),
        }
    }

    /// Returns whether the answer would make a document that the site did not serve as one.
    pub fn is_authored_by(&self, answer: &Command) -> bool {
        let params = answer.params();
        let Some(head) = self.head_after(answer) else {
            return params.text("url").is_some_and(|url| url != self.url);
        };
        let is_fulfilled = answer.policy.handling == Handling::AnswerPaused(PausedAnswer::Fulfill);
        let body = params.text("body").filter(|_| is_fulfilled);
        match (&self.response, body) {
            // With no new body, Chrome follows the site's redirect and no other.
            (Some(own), None) => {
                !self.is_followed(own) && (is_fulfilled || !head.is_shown_like(own))
            }
            (_, body) => {
                is_fulfilled
                    && (!self.is_followed(&head) || body.is_some_and(|body| !body.is_empty()))
            }
        }
    }

    /// Returns whether Chrome will follow a redirect. It shows the body of one that it can't
    /// follow.
    fn is_followed(&self, head: &Head) -> bool {
        matches!(head.status, 301..=303 | 307 | 308)
            && !head.is_unclear
            && head
                .values("location")
                .find(|to| !to.is_empty())
                .is_some_and(|to| self.resolve(to).is_some())
    }

    /// Returns the status and headers that the answer sets, or `None` if it leaves them to the
    /// site.
    fn head_after(&self, answer: &Command) -> Option<Head> {
        let params = answer.params();
        let has = |name| params.raw(name).is_some();
        let is_listed = has("responseHeaders");
        let sets_headers = is_listed || has("binaryResponseHeaders");
        let Handling::AnswerPaused(kind) = answer.policy.handling else { return None };
        match kind {
            PausedAnswer::Fulfill => {}
            PausedAnswer::ContinueResponse if sets_headers || has("responseCode") => {}
            PausedAnswer::ContinueResponse | PausedAnswer::Other => return None,
        }
        let own = self.response.clone().unwrap_or_default();
        let status = params.integer("responseCode").unwrap_or(own.status);
        let packed = packed_headers(&params);
        let is_unread = packed.is_none() || is_listed && has("binaryResponseHeaders");
        let mut head = match sets_headers {
            true => {
                Head::new(status, [listed_headers(&params), packed.unwrap_or_default()].concat())
            }
            false => Head { status, ..own },
        };
        head.is_unclear |=
            is_unread || params.text("responsePhrase").is_some_and(|text| breaks_line(&text));
        Some(head)
    }

    /// Returns whether a redirect stays on the origin and adds no query. A new query could name the
    /// target for a redirect of the site's own.
    fn stays_at(&self, location: &str) -> bool {
        self.resolve(location).zip(Url::parse(&self.url).ok()).is_some_and(|(to, from)| {
            to.origin() == from.origin() && (to.query().is_none() || to.query() == from.query())
        })
    }

    fn resolve(&self, location: &str) -> Option<Url> {
        let url = Url::parse(&self.url).ok()?.join(location).ok()?;
        (!location.is_empty() && matches!(url.scheme(), "http" | "https")).then_some(url)
    }
}

impl Head {
    fn new(status: i32, all: Vec<(String, String)>) -> Self {
        let is_unclear = all.iter().any(|(name, value)| breaks_line(name) || breaks_line(value));
        let tidy = |(name, value): (String, String)| {
            (name.trim_ascii().to_ascii_lowercase(), value.trim_ascii().to_owned())
        };
        let headers =
            all.into_iter().map(tidy).filter(|(name, _)| DECISIVE_HEADERS.contains(&&**name));
        Self { status, headers: headers.collect(), is_unclear }
    }

    fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.headers.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    fn is_shown_like(&self, served: &Self) -> bool {
        let is_same = |name| {
            let of = |head: &Self| head.values(name).map(str::to_lowercase).collect::<Vec<_>>();
            of(self) == of(served)
        };
        // The browser never sniffs a `text/` type as HTML.
        let is_typed = served.values("content-type").any(|kind| kind.starts_with("text/"));
        !self.is_unclear
            && is_same("content-type")
            && is_same("content-disposition")
            && (is_typed || is_same("x-content-type-options"))
    }
}

fn listed_headers(params: &RawObject<'_>) -> Vec<(String, String)> {
    let read = |header: &RawObject<'_>| header.text("name").zip(header.text("value"));
    params.objects("responseHeaders").iter().filter_map(read).collect()
}

/// Parses `binaryResponseHeaders`, and returns `None` if they are malformed.
fn packed_headers(params: &RawObject<'_>) -> Option<Vec<(String, String)>> {
    if params.raw("binaryResponseHeaders").is_none() {
        return Some(Vec::new());
    }
    let bytes = BASE64_STANDARD.decode(params.text("binaryResponseHeaders")?).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let lines = text.split('\0').filter(|line| !line.is_empty());
    lines
        .map(|line| line.split_once(':').map(|(name, value)| (name.into(), value.into())))
        .collect()
}

fn breaks_line(text: &str) -> bool {
    text.contains(['\0', '\r', '\n'])
}
