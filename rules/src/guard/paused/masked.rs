//! A paused request that a client saw with secrets masked. What the client sends back unchanged is
//! turned into the original again.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::Secrets;
use crate::cdp::{Command, RawObject, without_lone_surrogates};
use crate::guard::SECRET_IN_REQUEST;
use crate::model::{Origin, Refusal};

/// A `Fetch.requestPaused` event before and after scrubbing.
pub struct Masked {
    real: Event,
    shown: Event,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Event {
    request: Parts,
    response_headers: Vec<Header>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Parts {
    url: String,
    headers: BTreeMap<String, String>,
    post_data: Option<String>,
    post_data_entries: Vec<Value>,
}

#[derive(Deserialize)]
struct Header {
    name: String,
    value: String,
}

impl Masked {
    pub fn read(real: &str, shown: &str) -> Option<Self> {
        let read = |event| {
            let params = RawObject::parse(event)?.raw("params")?;
            serde_json::from_str(&without_lone_surrogates(params)).ok()
        };
        Some(Self { real: read(real)?, shown: read(shown)? })
    }

    pub fn secrets(&self) -> Secrets {
        self.real.request.masked_in(&self.shown.request)
    }

    /// Returns whether a secret is masked where a sign-in has it: in the body, the URL or `Basic`
    /// credentials.
    pub fn is_sign_in(&self) -> bool {
        let (real, shown) = (&self.real.request, &self.shown.request);
        let is_masked_basic = |(name, value): (&String, &String)| {
            value.starts_with("Basic ")
                && !value.ends_with(']')
                && real.headers.get(name) != Some(value)
        };
        self.secrets().in_body || real.url != shown.url || shown.headers.iter().any(is_masked_basic)
    }

    /// Puts the real values back into an answer, and refuses one that goes to another origin.
    pub fn restore(&self, answer: &mut Command) -> Result<(), Refusal> {
        let params = serde_json::from_str(&without_lone_surrogates(answer.raw_params()));
        let mut params = params.map_err(|_| SECRET_IN_REQUEST.refusal(&answer.method))?;
        restore(&mut params, &self.real, &self.shown)?;
        answer.set_params(Value::Object(params).to_string());
        Ok(())
    }
}

fn restore(params: &mut Map<String, Value>, real: &Event, shown: &Event) -> Result<(), Refusal> {
    match params.get("url").and_then(Value::as_str) {
        Some(url) if url == shown.request.url => drop(params.remove("url")),
        // Chrome would send the real body and headers there.
        Some(url) if Origin::of_url(url) != Origin::of_url(&real.request.url) => {
            return Err(SECRET_IN_REQUEST.refusal("this change of URL"));
        }
        _ => {}
    }
    let body = params.get("postData").and_then(Value::as_str);
    let body = body.and_then(|body| BASE64_STANDARD.decode(body).ok());
    if body.is_some_and(|body| shown.request.has_body(&body)) {
        params.remove("postData");
    }
    let of_request = shown
        .request
        .headers
        .iter()
        .filter_map(|(name, value)| Some((name, value, real.request.headers.get(name)?)));
    restore_headers(params.get_mut("headers"), of_request.collect());
    let of_response = shown.response_headers.iter().zip(&real.response_headers);
    let of_response = of_response.map(|(shown, real)| (&shown.name, &shown.value, &real.value));
    restore_headers(params.get_mut("responseHeaders"), of_response.collect());
    Ok(())
}

/// Restores masked headers. Each of `known` is a name, the value shown, and the real value.
fn restore_headers(sent: Option<&mut Value>, mut known: Vec<(&String, &String, &String)>) {
    for header in sent.and_then(Value::as_array_mut).into_iter().flatten() {
        let is_it = |(name, shown, _): &(&String, &String, &String)| {
            header["name"].as_str().is_some_and(|own| own.eq_ignore_ascii_case(name))
                && header["value"] == **shown
        };
        if let Some(index) = known.iter().position(is_it) {
            header["value"] = known.remove(index).2.as_str().into();
        }
    }
}

impl Parts {
    fn masked_in(&self, shown: &Self) -> Secrets {
        // The browser drops or recomputes these at a redirect to another origin.
        let is_kept = |name: &str| {
            !["authorization", "cookie", "referer"].iter().any(|it| it.eq_ignore_ascii_case(name))
        };
        Secrets {
            in_body: self.post_data != shown.post_data
                || self.post_data_entries != shown.post_data_entries,
            in_header: (self.headers.iter())
                .any(|(name, value)| is_kept(name) && shown.headers.get(name) != Some(value)),
        }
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
