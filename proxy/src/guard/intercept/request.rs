//! A request as the browser's events show it, and one that is paused on fillgate's own session.

use base64::prelude::{BASE64_STANDARD, Engine};
use fillgate_rules::FrameId;
use fillgate_rules::cdp::{Message, RawObject};
use fillgate_rules::fill::seal::{Answer, Outgoing, Swapped};

use crate::browser::cdp::network::{
    ContinueRequest, ErrorReason, FailRequest, FulfillRequest, GetPausedBody, Header,
};
use crate::browser::{CallError, Link};

pub struct Shown {
    pub method: String,
    pub url: String,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    /// Chrome leaves out a file on the disk, a stream, and a body that is too big.
    is_partial: bool,
    pub is_navigation: bool,
}

pub struct Paused {
    pub id: String,
    /// The request that this one is a redirect of.
    pub previous: Option<String>,
    /// A frame's id, or a service worker's target.
    pub frame: FrameId,
    /// What `Network` events call it, if any session has those on.
    pub network_id: Option<String>,
    pub request: Shown,
    /// Set once the answer has come, or 0 if it failed.
    pub status: Option<i32>,
    status_text: String,
    pub answer_headers: Vec<(String, String)>,
}

impl Shown {
    /// Takes a `Network.Request`, and its resource type.
    pub fn of(request: &RawObject<'_>, kind: Option<String>) -> Self {
        let headers = request.object("headers");
        let pieces = request.objects("postDataEntries").into_iter();
        let pieces: Vec<_> =
            pieces.map(|piece| BASE64_STANDARD.decode(piece.text("bytes")?).ok()).collect();
        let has_body = request.get("hasPostData").unwrap_or(false);
        Self {
            method: request.text("method").unwrap_or_default(),
            url: request.text("url").unwrap_or_default(),
            headers: (headers.iter())
                .filter_map(|(name, _)| Some((name.to_owned(), headers.text(name)?)))
                .collect(),
            is_partial: has_body && (pieces.is_empty() || pieces.contains(&None)),
            body: pieces.into_iter().flatten().collect::<Vec<_>>().concat(),
            is_navigation: kind.is_some_and(|kind| kind == "Document"),
        }
    }

    pub fn outgoing(&self) -> Outgoing<'_> {
        let Self { method, url, headers, body, is_partial, is_navigation } = self;
        Outgoing {
            method,
            url,
            headers,
            body,
            is_partial: *is_partial,
            is_navigation: *is_navigation,
        }
    }
}

impl Paused {
    /// Takes the event's `params`.
    pub fn of(event: &Message, params: &str) -> Option<Self> {
        event.method().filter(|method| *method == "Fetch.requestPaused")?;
        let params = RawObject::parse(params)?;
        let headers = params.objects("responseHeaders");
        Some(Self {
            id: params.text("requestId")?,
            previous: params.text("redirectedRequestId"),
            frame: FrameId::new(params.text("frameId").unwrap_or_default()),
            network_id: params.text("networkId"),
            request: Shown::of(&params.object("request"), params.text("resourceType")),
            status: params
                .integer("responseStatusCode")
                .or(params.raw("responseErrorReason").map(|_| 0)),
            status_text: params.text("responseStatusText").unwrap_or_default(),
            answer_headers: (headers.iter())
                .filter_map(|header| header.text("name").zip(header.text("value")))
                .collect(),
        })
    }

    pub fn proceed(&self, link: &Link) {
        link.notify(
            link.own_session(),
            ContinueRequest { request_id: &self.id, ..Default::default() },
        );
    }

    /// Sends it on with these changes, and pauses again at its answer.
    pub fn proceed_watched(&self, link: &Link, Swapped { url, body, headers }: Swapped) {
        let headers = (!headers.is_empty()).then(|| {
            let mut all = entries(&self.request.headers);
            headers.iter().for_each(|(index, value)| all[*index].value = value);
            // Chrome shows the cookies that it will add. As a header they would follow redirects.
            all.retain(|header| !header.name.eq_ignore_ascii_case("cookie"));
            all
        });
        let call = ContinueRequest {
            request_id: &self.id,
            url: url.as_ref().map(|url| url.as_str()),
            post_data: body.map(|body| BASE64_STANDARD.encode(body)),
            headers,
            intercept_response: Some(true),
        };
        link.notify(link.own_session(), call);
    }

    /// Waits for the whole body of its answer, which the page can still be given afterwards.
    pub async fn read_body(&self, link: &Link) -> Result<Vec<u8>, CallError> {
        let body = link.call_untimed(link.own_session(), GetPausedBody { request_id: &self.id });
        body.await?.into_bytes().ok_or(CallError::Malformed)
    }

    /// Gives the page this in place of the site's answer.
    pub fn answer_with(&self, link: &Link, Answer { mut headers, body }: Answer) {
        headers.retain(|(name, _)| {
            !["content-length", "content-encoding"].iter().any(|it| it.eq_ignore_ascii_case(name))
        });
        let call = FulfillRequest {
            request_id: &self.id,
            response_code: self.status,
            response_phrase: Some(self.status_text.as_str()).filter(|text| !text.is_empty()),
            response_headers: entries(&headers),
            body: BASE64_STANDARD.encode(body),
        };
        link.notify(link.own_session(), call);
    }

    pub fn fail(&self, link: &Link) {
        link.notify(link.own_session(), self.failure(ErrorReason::BlockedByClient));
    }

    /// As `fail`. False if the page had already given the request up.
    pub async fn fail_if_wanted(&self, link: &Link) -> bool {
        link.call_browser(self.failure(ErrorReason::BlockedByClient)).await.is_ok()
    }

    /// As `fail`, but a form stays on its page, where it can be filled again.
    pub fn stop(&self, link: &Link) {
        match self.request.is_navigation {
            true => link.notify(link.own_session(), self.failure(ErrorReason::Aborted)),
            false => self.fail(link),
        }
    }

    fn failure(&self, error_reason: ErrorReason) -> FailRequest<'_> {
        FailRequest { request_id: &self.id, error_reason }
    }
}

fn entries(headers: &[(String, String)]) -> Vec<Header<'_>> {
    headers.iter().map(|(name, value)| Header { name, value }).collect()
}
