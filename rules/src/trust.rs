//! Whether a client's proxy or TLS exception could read what a browser context sends.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::cdp::Command;
use crate::{Code, Origin, Refusal};

/// What lasts as long as a browser context, and so must be known after a restart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tap {
    Proxy(String),
    /// The context's proxy may hold a connection whose certificate was not checked. `None` is only
    /// read from a stored record, where it stands for each proxy in that record.
    UncheckedTls(Option<String>),
}

/// Of one run of a browser.
#[derive(Default)]
pub struct Taps {
    lasting: BTreeSet<Tap>,
    /// The context of each exception, or `None` for all, by the session and method that set it.
    exceptions: HashMap<(String, String), Option<String>>,
    /// The owner started the browser with no certificate checks.
    never_checks: bool,
}

/// Whether a command turns a TLS exception on or off, if it does either.
pub fn sets_exception(command: &Command) -> Option<bool> {
    match command.method.as_str() {
        "Security.setIgnoreCertificateErrors" => command.params().get("ignore"),
        "Security.setOverrideCertificateErrors" => command.params().get("override"),
        _ => None,
    }
}

/// Narrows a stored exception for all contexts to the proxies that were stored with it.
pub fn narrow(taps: &mut BTreeSet<Tap>) {
    if taps.remove(&Tap::UncheckedTls(None)) {
        let opened: Vec<_> = proxied(taps).map(unchecked).collect();
        taps.extend(opened);
    }
}

pub fn untrusted(detail: &str) -> Refusal {
    Code::UntrustedDocument.because(detail)
}

impl Taps {
    pub fn new(mut lasting: BTreeSet<Tap>, never_checks: bool) -> Self {
        narrow(&mut lasting);
        Self { lasting, never_checks, ..Self::default() }
    }

    pub fn lasting(&self) -> &BTreeSet<Tap> {
        &self.lasting
    }

    pub fn add_proxy(&mut self, context: &str) {
        self.lasting.insert(Tap::Proxy(context.to_owned()));
        if self.has_exception(context) {
            self.lasting.insert(unchecked(context));
        }
    }

    pub fn add_exception(&mut self, session: &str, method: &str, context: Option<&str>) {
        let covered = proxied(&self.lasting).filter(|it| context.is_none_or(|own| own == *it));
        let opened: Vec<_> = covered.map(unchecked).collect();
        self.lasting.extend(opened);
        self.exceptions.insert((session.into(), method.into()), context.map(Into::into));
    }

    pub fn take_back(&mut self, session: &str, method: &str) {
        self.exceptions.remove(&(session.into(), method.into()));
    }

    /// An exception ends with the session that set it.
    pub fn keep_sessions(&mut self, is_attached: impl Fn(&str) -> bool) {
        self.exceptions.retain(|(session, _), _| is_attached(session));
    }

    /// Whether a value may go from a context to `destination`. `is_verified` says that a document
    /// of that very origin was seen with a good certificate.
    pub fn check_route(
        &self,
        context: &str,
        destination: &Origin,
        is_verified: bool,
    ) -> Result<(), Refusal> {
        let has_proxy = self.lasting.contains(&Tap::Proxy(context.to_owned()));
        if !destination.is_secure() {
            return match has_proxy {
                true => Err(untrusted(
                    "a client set a proxy for this context, and it can read http; \
                     use a context with none",
                )),
                false => Ok(()),
            };
        }
        if has_proxy && (self.never_checks || self.lasting.contains(&unchecked(context))) {
            // The proxy could pass the page on honestly, and read the next connection.
            Err(untrusted(
                "a client set a proxy for this context, and certificate checks have been off in it; \
                 use a new context with only one of the two",
            ))
        } else if !is_verified && !self.never_checks && self.has_exception(context) {
            Err(untrusted(&format!(
                "a client turned off certificate checks, so nothing vouches for {destination}; \
                 turn them on again"
            )))
        } else {
            Ok(())
        }
    }

    fn has_exception(&self, context: &str) -> bool {
        self.exceptions.values().any(|own| own.as_deref().is_none_or(|own| own == context))
    }
}

fn proxied(taps: &BTreeSet<Tap>) -> impl Iterator<Item = &str> {
    taps.iter().filter_map(|tap| match tap {
        Tap::Proxy(context) => Some(context.as_str()),
        Tap::UncheckedTls(_) => None,
    })
}

fn unchecked(context: &str) -> Tap {
    Tap::UncheckedTls(Some(context.to_owned()))
}
