//! Requests that a client has paused. It sees them scrubbed, so what it sends back unchanged is
//! turned into the original again.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use fillgate_rules::cdp::{RawObject, without_lone_surrogates};
use fillgate_rules::guard::paused::{self, Secrets};
use fillgate_rules::guard::provenance::Authored;
use fillgate_rules::{FrameId, LoaderId, Origin, Refusal, SessionId, guard};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::browser::SessionInfo;
use crate::client::Request;
use crate::guard::Provenance;

/// Requests that a page gives up are never answered. Past this many, all are forgotten.
const MAX_PAUSED: usize = 100_000;

/// A session, and the id of a request in it.
type Key = (SessionId, String);

#[derive(Default)]
pub struct PausedRequests {
    /// A client can answer only those that it was shown.
    shown: HashMap<Key, Paused>,
    /// By session and command id. If Chrome rejects the answer, the request is still paused.
    answered: HashMap<(SessionId, i32), (Key, Paused)>,
}

struct Paused {
    /// What an answer of the client's own would write, if this is a navigation.
    document: Option<Authored>,
    request: paused::Paused,
    /// The event before and after scrubbing, if that changed it.
    versions: Option<Box<(Event, Event)>>,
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
    headers: std::collections::BTreeMap<String, String>,
    post_data: Option<String>,
    post_data_entries: Vec<Value>,
}

#[derive(Deserialize)]
struct Header {
    name: String,
    value: String,
}

impl PausedRequests {
    /// Takes a `Fetch.requestPaused` event before and after scrubbing, and whether its browser
    /// context has had a secret.
    pub fn note(
        &mut self,
        session: &SessionInfo,
        real: &str,
        shown: &str,
        is_exposed: bool,
    ) -> Option<()> {
        if self.shown.len() + self.answered.len() >= MAX_PAUSED {
            *self = Self::default();
        }
        let params = RawObject::parse(real)?.object("params");
        let read = |event| {
            serde_json::from_str(&without_lone_surrogates(RawObject::parse(event)?.raw("params")?))
                .ok()
        };
        let is_document = params.text("resourceType").is_some_and(|kind| kind == "Document");
        let versions: Option<Box<(Event, Event)>> =
            if real == shown { None } else { Some(Box::new((read(real)?, read(shown)?))) };
        let mut secrets = versions
            .as_deref()
            .map(|(real, shown)| real.request.masked_in(&shown.request))
            .unwrap_or_default();
        secrets.in_body |= is_exposed && hides_body(&params.object("request"));
        let load = params.text("networkId").map(LoaderId::new).map(Authored::Load);
        let frame = params.text("frameId").map(FrameId::new).map(Authored::Frame);
        let paused = Paused {
            document: load.or(frame).filter(|_| is_document),
            request: paused::Paused::of(&params, secrets)?,
            versions,
        };
        self.shown.insert((session.id.clone(), params.text("requestId")?), paused);
        Some(())
    }

    /// Takes each command that lets a paused request go.
    pub fn restore(
        &mut self,
        request: &mut Request,
        provenance: &Provenance,
    ) -> Result<(), Refusal> {
        let command = &mut request.command;
        let key =
            (request.session.id.clone(), command.params().text("requestId").unwrap_or_default());
        let Some(paused) = self.shown.get(&key) else {
            // Ids can be guessed. Chrome's own error for an unknown one is what clients expect.
            command.set_param("requestId", r#""unknown""#);
            return Ok(());
        };
        if let Some((real, shown)) = paused.versions.as_deref() {
            let params = serde_json::from_str(&without_lone_surrogates(command.raw_params()));
            let mut params =
                params.map_err(|_| guard::SECRET_IN_REQUEST.refusal(&command.method))?;
            restore(&mut params, real, shown)?;
            command.set_params(Value::Object(params).to_string());
        }
        paused.request.check(command)?;
        if let Some(document) =
            paused.document.clone().filter(|_| paused.request.is_authored_by(command))
        {
            provenance.note_authored(document);
        }
        let sent = (request.session.id.clone(), command.id);
        self.answered.extend(self.shown.remove_entry(&key).map(|entry| (sent, entry)));
        Ok(())
    }

    /// Takes the reply to each of those.
    pub fn settle(&mut self, session: &SessionInfo, reply: &str) -> Option<()> {
        let reply = RawObject::parse(reply)?;
        let (key, paused) = self.answered.remove(&(session.id.clone(), reply.integer("id")?))?;
        if reply.raw("error").is_some() {
            self.shown.entry(key).or_insert(paused);
        }
        Some(())
    }
}

/// Chrome leaves out the parts of a body that are files, blobs or streams.
fn hides_body(request: &RawObject<'_>) -> bool {
    let pieces = request.objects("postDataEntries");
    request.get("hasPostData") == Some(true)
        && (pieces.is_empty() || pieces.iter().any(|piece| piece.raw("bytes").is_none()))
}

fn restore(params: &mut Map<String, Value>, real: &Event, shown: &Event) -> Result<(), Refusal> {
    match params.get("url").and_then(Value::as_str) {
        Some(url) if url == shown.request.url => drop(params.remove("url")),
        // Chrome would send the real body and headers there.
        Some(url) if Origin::of_url(url) != Origin::of_url(&real.request.url) => {
            return Err(guard::SECRET_IN_REQUEST.refusal("this change of URL"));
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

/// Each of `known` is a name, the value that was shown, and the real one.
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
        // The browser drops these at a redirect to another origin, or works them out anew.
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
