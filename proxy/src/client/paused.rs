//! Requests that a client has paused. It sees them scrubbed, so what it sends back unchanged is
//! turned into the original again.

use std::collections::HashMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use fillgate_rules::cdp::{Members, without_lone_surrogates};
use fillgate_rules::{Code, Origin, Refusal};
use serde::Deserialize;
use serde_json::Value;

use super::Request;
use crate::browser::SessionInfo;

/// Past this many, those that the page has given up are not worth keeping.
const MAX_PAUSED: usize = 10_000;

/// By session and request id. Only those that the scrubber changed are kept.
#[derive(Default)]
pub struct PausedRequests(HashMap<(Arc<str>, String), Paused>);

struct Paused {
    real: Parts,
    shown: Parts,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Parts {
    url: String,
    headers: HashMap<String, String>,
    post_data: Option<String>,
    post_data_entries: Vec<Value>,
}

impl PausedRequests {
    /// Takes a `Fetch.requestPaused` event before and after scrubbing.
    pub fn note(&mut self, session: &SessionInfo, real: &str, shown: &str) {
        let read = |event| {
            let params = Members::parse(event)?.object("params");
            let request = without_lone_surrogates(params.raw("request")?);
            Some((params.text("requestId")?, serde_json::from_str::<Parts>(&request).ok()?))
        };
        if let (Some((id, real)), Some((_, shown))) = (read(real), read(shown)) {
            if self.0.len() >= MAX_PAUSED {
                self.0.clear();
            }
            self.0.insert((session.id.clone(), id), Paused { real, shown });
        }
    }

    /// Takes each `Fetch` command.
    pub fn restore(&mut self, request: &mut Request) -> Result<(), Refusal> {
        let command = &mut request.command;
        if self.0.is_empty() || !command.method.ends_with("Request") {
            return Ok(());
        }
        let id = command.params().text("requestId").unwrap_or_default();
        let key = (request.session.id.clone(), id);
        if let Some(paused) = self.0.get(&key).filter(|_| command.method == "Fetch.continueRequest")
            && let Ok(mut params) =
                serde_json::from_str(&without_lone_surrogates(command.raw_params()))
        {
            paused.restore(&mut params)?;
            command.set_params(Value::Object(params).to_string());
        }
        self.0.remove(&key);
        Ok(())
    }
}

impl Paused {
    fn restore(&self, params: &mut serde_json::Map<String, Value>) -> Result<(), Refusal> {
        let Self { real, shown } = self;
        match params.get("url").and_then(Value::as_str) {
            Some(url) if url == shown.url => drop(params.remove("url")),
            // Chrome would send the real body and headers there.
            Some(url) if Origin::of_url(url) != Origin::of_url(&real.url) => {
                return Err(Code::Blocked.because(
                    "rule secret_in_request: this request holds a secret, so it can't go to another origin",
                ));
            }
            _ => {}
        }
        let body = params.get("postData").and_then(Value::as_str);
        let body = body.and_then(|body| BASE64_STANDARD.decode(body).ok());
        if body.is_some_and(|body| shown.has_body(&body)) {
            params.remove("postData");
        }
        for header in params.get_mut("headers").and_then(Value::as_array_mut).into_iter().flatten()
        {
            let name = header["name"].as_str().unwrap_or_default();
            if let Some(value) =
                real.header(name).filter(|_| shown.header(name) == header["value"].as_str())
            {
                header["value"] = value.into();
            }
        }
        Ok(())
    }
}

impl Parts {
    fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    /// Clients take the body from either of its two forms.
    fn has_body(&self, body: &[u8]) -> bool {
        let pieces = self.post_data_entries.iter().filter_map(|entry| entry["bytes"].as_str());
        let bytes: Vec<_> =
            pieces.flat_map(|piece| BASE64_STANDARD.decode(piece)).flatten().collect();
        self.post_data.as_ref().is_some_and(|text| text.as_bytes() == body)
            || !bytes.is_empty() && bytes == body
    }
}
