//! A request as the browser's events show it, and one that is paused on fillgate's own session.

use base64::prelude::{BASE64_STANDARD, Engine};
use fillgate_rules::FrameId;
use fillgate_rules::cdp::{Message, RawObject};
use fillgate_rules::fill::seal::{Answer, Outgoing, Swapped};

use crate::browser::cdp::network::{
    ContinueRequest, ErrorReason, FailRequest, FulfillRequest, GetPausedBody, Header,
};
use crate::browser::{CallError, Link};

pub struct RequestInfo {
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
    /// For a redirect, this is the id of the request that was redirected.
    pub previous: Option<String>,
    /// The id is a frame's, or a service worker's target id.
    pub frame: FrameId,
    /// `Network` events use this id, if any session has them enabled.
    pub network_id: Option<String>,
    pub request: RequestInfo,
    /// The status is set once the response has come, and is 0 if the request failed.
    pub status: Option<i32>,
    status_text: String,
    pub answer_headers: Vec<(String, String)>,
}

impl RequestInfo {
    /// Reads a `Network.Request`. `kind` is its resource type.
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
    /// Reads a `Fetch.requestPaused` event and its `params`. Any other event returns `None`.
    pub fn of(event: &Message, params: &str) -> Option<Self> {
        event.method().filter(|method| *method == "Fetch.requestPaused")?;
        let params = RawObject::parse(params)?;
        let headers = params.objects("responseHeaders");
        Some(Self {
            id: params.text("requestId")?,
            previous: params.text("redirectedRequestId"),
            frame: FrameId::new(params.text("frameId").unwrap_or_default()),
            network_id: params.text("networkId"),
            request: RequestInfo::of(&params.object("request"), params.text("resourceType")),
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

    /// Continues the request with these changes, and pauses it again at its response.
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

    /// Waits for the whole body of the response, which the page can still receive afterwards.
    pub async fn read_body(&self, link: &Link) -> Result<Vec<u8>, CallError> {
        let body = link.call_untimed(link.own_session(), GetPausedBody { request_id: &self.id });
        body.await?.into_bytes().ok_or(CallError::Malformed)
    }

    /// Fulfils the request with this response in place of the site's.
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

    /// Fails the request, and returns false if the page had already cancelled it.
    pub async fn fail_if_pending(&self, link: &Link) -> bool {
        link.call_browser(self.failure(ErrorReason::BlockedByClient)).await.is_ok()
    }

    /// Fails the request, but aborts a navigation, so that the form stays and can be filled again.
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
