//! The fuzzer includes this file for `oracle`, and leaves out the modules that hold tests.

#[cfg(test)]
mod answers;
#[cfg(test)]
mod bodies;

#[cfg(test)]
#[path = "../common/mod.rs"]
mod common;
#[path = "../common/granting.rs"]
mod granting;
#[cfg(test)]
mod keys;
#[cfg(test)]
mod lifecycle;
pub mod oracle;
#[cfg(test)]
mod requests;
#[cfg(test)]
mod routes;

use fillgate_rules::fill::form::Control;
use fillgate_rules::fill::seal::{Finding, Form, Outgoing, Request, Seal, stand_ins_for};
use fillgate_rules::fill::{Consents, Verdict};
use fillgate_rules::{Ask, Field, Item, Kind, Origin, Place, Secret, StoredItem};

const FORM: &str = "application/x-www-form-urlencoded";
const JSON: &str = "application/json";
const URL: &str = "https://shop.test/session";

fn item() -> Item {
    Item {
        handle: "vault_1".into(),
        name: "shop".into(),
        kind: Kind::Login,
        origins: vec![URL.parse().expect("an origin")],
        frame_origins: Vec::new(),
        fields: vec![Field::Password, Field::Otp],
        username: Some("octo".into()),
        label: None,
        note: None,
        ask: Ask::Never,
        sealed: None,
        direct: Vec::new(),
        sealed_members: Vec::new(),
        boxes: Vec::new(),
        sealed_path: None,
        codes: true,
        pending: None,
    }
}

/// A seal, and the value that it stands for.
struct Sealed(Seal, Secret);

/// A request to `URL`, in whose parts `@` is the stand-in.
#[derive(Clone, Default)]
struct Sent {
    url: String,
    headers: Vec<(String, String)>,
    body: String,
    is_navigation: bool,
    is_partial: bool,
    confirmed: Vec<String>,
}

fn sent(content_type: &str, body: &str) -> Sent {
    let headers = vec![("Content-Type".into(), content_type.into())];
    Sent { url: URL.into(), headers, body: body.into(), ..Sent::default() }
}

fn password(value: &str, box_name: &str) -> Sealed {
    Sealed::new(&item(), Field::Password, value, box_name, Form::default())
}

impl Sealed {
    fn new(item: &Item, field: Field, value: &str, name: &str, form: Form) -> Self {
        let (kind, autocomplete) =
            if field == Field::Otp { ("text", "one-time-code") } else { ("password", "") };
        let control = Control {
            kind: kind.into(),
            autocomplete: autocomplete.into(),
            name: name.into(),
            visible: true,
            enabled: true,
            ..Control::default()
        };
        let place = Place { page: Origin::of_url(URL), frame: Origin::of_url(URL) };
        let verdict = granting::verdict(
            item,
            field,
            &place,
            &control,
            granting::NOBODY,
            &Consents::default(),
        );
        let Ok(Verdict::Allow(grant)) = verdict else { panic!("the fill is refused") };
        let (value, mut state) = (Secret::new(value), 1_usize);
        let mut stand_ins = stand_ins_for(&value, |below| {
            state = (state * 48_271) % 0x7fff_ffff;
            state % below
        });
        let seal = Seal::new(item, grant.renewal(), stand_ins.remove(0), &control, form);
        Self(seal, value)
    }

    fn stand_in(&self) -> &str {
        self.0.stand_in().expose()
    }

    fn read<T>(&self, sent: &Sent, take: impl FnOnce(&Request<'_>, Finding) -> T) -> T {
        let filled = |text: &str| text.replace('@', self.stand_in());
        let (url, body) = (filled(&sent.url), filled(&sent.body));
        let headers: Vec<_> = sent.headers.iter().map(|(n, v)| (n.clone(), filled(v))).collect();
        let Sent { is_navigation, is_partial, .. } = *sent;
        let (method, body) = ("POST", body.as_bytes());
        let outgoing =
            Outgoing { method, url: &url, headers: &headers, body, is_partial, is_navigation };
        let request = Request::read(outgoing);
        take(&request, self.0.find(&request, &sent.confirmed, &[]))
    }

    /// Returns the part of the request that changes.
    fn swap(&self, sent: &Sent) -> Result<String, Finding> {
        self.read(sent, |request, finding| {
            let Finding::Fits(placement) = finding else { return Err(finding) };
            let swapped = request.swap([(&placement, &self.1)]);
            let body = swapped.body.map(|body| String::from_utf8_lossy(&body).into_owned());
            let header = swapped.headers.first().map(|(_, value)| value.to_string());
            Ok(body.or(header).or(swapped.url.map(|url| url.to_string())).expect("a change"))
        })
    }
}
