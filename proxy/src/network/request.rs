//! A request that is paused on fillgate's own session.

use base64::prelude::{BASE64_STANDARD, Engine};
use fillgate_rules::cdp::Message;
use serde_json::json;

use crate::browser::Link;

pub struct Paused {
    pub id: String,
    /// The request that this one is a redirect of.
    pub previous: Option<String>,
    /// A frame's id, or a service worker's target.
    pub frame: String,
    pub is_document: bool,
    pub url: String,
    pub content_type: String,
    /// `None` if it has none, or one with a file or a stream in it, which Chrome does not show.
    pub body: Option<Vec<u8>>,
    pub has_body: bool,
    /// Set once the answer has come, or 0 if it failed.
    pub status: Option<i32>,
    has_location: bool,
}

impl Paused {
    pub fn of(event: &Message) -> Option<Self> {
        let params = (event.method() == Some("Fetch.requestPaused"))
            .then(|| event.members().object("params"))?;
        let request = params.object("request");
        let headers = request.object("headers");
        let content_type =
            headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        let pieces = request.objects("postDataEntries").into_iter();
        let pieces: Option<Vec<_>> =
            pieces.map(|piece| BASE64_STANDARD.decode(piece.text("bytes")?).ok()).collect();
        let has_location = params.objects("responseHeaders").iter().any(|header| {
            header.text("name").is_some_and(|name| name.eq_ignore_ascii_case("location"))
        });
        Some(Self {
            id: params.text("requestId")?,
            previous: params.text("redirectedRequestId"),
            frame: params.text("frameId").unwrap_or_default(),
            is_document: params.text("resourceType").is_some_and(|kind| kind == "Document"),
            url: request.text("url").unwrap_or_default(),
            content_type: content_type.and_then(|(name, _)| headers.text(name)).unwrap_or_default(),
            body: pieces.filter(|pieces| !pieces.is_empty()).map(|pieces| pieces.concat()),
            has_body: request.get("hasPostData").unwrap_or(false),
            status: params
                .integer("responseStatusCode")
                .or(params.raw("responseErrorReason").map(|_| 0)),
            has_location,
        })
    }

    /// Whether the answer is a redirect that may send the body on.
    pub fn forwards_body(&self) -> bool {
        self.has_location && matches!(self.status, Some(300..=399)) && self.status != Some(303)
    }

    pub fn proceed(&self, link: &Link) {
        self.tell(link, "Fetch.continueRequest", json!({}));
    }

    /// Sends it on, with another body if one is given, and pauses again at its answer.
    pub fn proceed_watched(&self, link: &Link, body: Option<&[u8]>) {
        let mut params = json!({ "interceptResponse": true });
        if let Some(body) = body {
            params["postData"] = BASE64_STANDARD.encode(body).into();
        }
        self.tell(link, "Fetch.continueRequest", params);
    }

    pub fn fail(&self, link: &Link) {
        self.tell(link, "Fetch.failRequest", json!({ "errorReason": "BlockedByClient" }));
    }

    fn tell(&self, link: &Link, method: &str, mut params: serde_json::Value) {
        params["requestId"] = self.id.as_str().into();
        link.notify(link.own_session(), method, &params.to_string());
    }
}
