//! Requests: pausing them, answering them, and reading their bodies.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::Done;

calls! {
    #[derive(Default)]
    "Fetch.continueRequest": ContinueRequest<'a> { request_id: &'a str } maybe {
        url: &'a str,
        /// The body is in base64.
        post_data: String,
        headers: Vec<Header<'a>>,
        intercept_response: bool,
    } -> Done;
    "Fetch.disable": DisableFetch {} -> Done;
    "Fetch.enable": EnableFetch { patterns: Vec<Pattern> } -> Done;
    "Fetch.failRequest": FailRequest<'a> { request_id: &'a str, error_reason: ErrorReason } -> Done;
    "Fetch.fulfillRequest": FulfillRequest<'a> {
        request_id: &'a str,
        response_headers: Vec<Header<'a>>,
        /// The body is in base64.
        body: String,
    } maybe {
        response_code: i32,
        response_phrase: &'a str,
    } -> Done;
    "Fetch.getResponseBody": GetPausedBody<'a> { request_id: &'a str } -> Body;
    "Network.emulateNetworkConditionsByRule": EmulateConditions<'a> {
        matched_network_conditions: Vec<Conditions<'a>>,
    } -> Done;
    /// This enables `Network` for its events alone, with no body kept or reported.
    #[derive(Default)]
    "Network.enable": EnableEvents {
        max_total_buffer_size: u32,
        max_resource_buffer_size: u32,
        max_post_data_size: u32,
    } -> Done;
    "Network.clearBrowserCache": ClearBrowserCache {} -> Done;
    "Network.enable": EnableNetwork {
        max_post_data_size: usize,
        max_total_buffer_size: usize,
        max_resource_buffer_size: usize,
    } -> Done;
    "Network.getResponseBody": GetResponseBody<'a> { request_id: &'a str } -> Body;
    "Network.setBypassServiceWorker": BypassServiceWorker { bypass: bool } -> Done;
    "Security.disable": DisableSecurity {} -> Done;
    "Security.enable": EnableSecurity {} -> Done;
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pattern {
    pub url_pattern: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_type: Option<&'static str>,
}

impl Pattern {
    /// Matches each kind of request to these URLs.
    pub fn of(url_pattern: impl Into<String>) -> Self {
        Self { url_pattern: url_pattern.into(), resource_type: None }
    }
}

#[derive(Serialize)]
pub struct Header<'a> {
    pub name: &'a str,
    pub value: &'a str,
}

#[derive(Serialize)]
pub enum ErrorReason {
    Aborted,
    BlockedByClient,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Body {
    body: String,
    base64_encoded: bool,
}

impl Body {
    pub fn into_bytes(self) -> Option<Vec<u8>> {
        match self.base64_encoded {
            true => BASE64_STANDARD.decode(self.body).ok(),
            false => Some(self.body.into_bytes()),
        }
    }
}

/// A throughput of zero is no limit.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Conditions<'a> {
    pub url_pattern: &'a str,
    pub offline: bool,
    pub latency: u32,
    pub download_throughput: u32,
    pub upload_throughput: u32,
}
