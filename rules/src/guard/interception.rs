//! Decides whether a client's proxy or TLS exception could read what a browser context sends, or
//! answer in a site's name.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::cdp::Command;
use crate::cdp::methods::TlsSwitch;
use crate::model::{Code, ContextId, Origin, Refusal, SEALED, SessionId};

/// Past this many risks, a bad certificate casts doubt on each host in its context.
pub const MAX_NAMED_HOSTS: usize = 4096;

/// A risk that lasts as long as a browser context, and so must be known after a restart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InterceptionRisk {
    Proxy(ContextId),
    /// The context may hold a connection to any host whose certificate was not checked. `None` is
    /// only read from a record of version 1, where it stands for each proxy in that record.
    UncheckedTls(Option<ContextId>),
    /// A connection outlives the exception that let it through, and a click through the browser's
    /// warning holds for each port of the host.
    BadCertificate {
        context: ContextId,
        host: String,
    },
}

/// What the browser says of a tab's top document.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Certificate {
    /// The certificate is valid, or pinned by the owner. The browser keeps `had_bad_parts` for the
    /// host, so a frame or script with a bad certificate may have been in an earlier page.
    Good {
        had_bad_parts: bool,
    },
    Bad,
    /// The page is http, another page is loading, or the browser does not report certificates.
    Unknown,
}

/// The risks of one run of a browser.
#[derive(Default)]
pub struct InterceptionRisks {
    lasting: BTreeSet<InterceptionRisk>,
    /// The key is the session and method that set an exception. The value is its context, or `None`
    /// for all contexts.
    exceptions: HashMap<(SessionId, TlsSwitch), Option<ContextId>>,
    /// A sealed value was allowed through a client's proxy for these contexts and hosts.
    tunnels: BTreeSet<(ContextId, String)>,
    /// The owner started the browser with no certificate checks.
    never_checks: bool,
    /// The browser reports each bad certificate that it meets.
    pub reports_errors: bool,
    /// A client launched the browser with this flag, which is not known to be harmless.
    pub unsafe_flag: Option<String>,
}

/// Returns whether a command turns a TLS exception on or off, or `None` if it does neither.
pub fn sets_exception(command: &Command, switch: TlsSwitch) -> Option<bool> {
    command.params().get(match switch {
        TlsSwitch::Ignore => "ignore",
        TlsSwitch::Override => "override",
    })
}

/// Narrows a stored exception for all contexts to the proxies that were stored with it.
pub fn narrow(risks: &mut BTreeSet<InterceptionRisk>) {
    if risks.remove(&InterceptionRisk::UncheckedTls(None)) {
        let opened: Vec<_> = proxied(risks).map(unchecked).collect();
        risks.extend(opened);
    }
}

pub fn untrusted(detail: &str) -> Refusal {
    Code::UntrustedDocument.because(detail)
}

impl InterceptionRisks {
    pub fn new(mut lasting: BTreeSet<InterceptionRisk>, never_checks: bool) -> Self {
        narrow(&mut lasting);
        Self { lasting, never_checks, ..Self::default() }
    }

    pub fn lasting(&self) -> &BTreeSet<InterceptionRisk> {
        &self.lasting
    }

    pub fn add_proxy(&mut self, context: &ContextId) {
        self.lasting.insert(InterceptionRisk::Proxy(context.clone()));
        if self.has_exception(context) {
            self.lasting.insert(unchecked(context));
        }
    }

    /// Refuses an exception that would let a proxy read a sealed value that was already allowed,
    /// since the proxy can hold the connection back until then. With no context, it covers all.
    pub fn add_exception(
        &mut self,
        session: &SessionId,
        switch: TlsSwitch,
        context: Option<&ContextId>,
    ) -> Result<(), Refusal> {
        if self.tunnels.iter().any(|(own, _)| covers(context, own)) {
            return Err(SEALED.refusal(
                "turning off certificate checks during a sealed sign-in through a proxy",
            ));
        }
        let covered = proxied(&self.lasting).filter(|it| covers(context, it));
        let opened: Vec<_> = covered.map(unchecked).collect();
        self.lasting.extend(opened);
        self.exceptions.insert((session.clone(), switch), context.cloned());
        Ok(())
    }

    pub fn remove_exception(&mut self, session: &SessionId, switch: TlsSwitch) {
        self.exceptions.remove(&(session.clone(), switch));
    }

    /// An exception ends with the session that set it.
    pub fn keep_sessions(&mut self, is_attached: impl Fn(&SessionId) -> bool) {
        self.exceptions.retain(|(session, _), _| is_attached(session));
    }

    /// The browser does not say which context met the certificate, so it counts for all of them.
    pub fn add_bad_certificate(&mut self, contexts: &BTreeSet<ContextId>, host: &str) {
        for context in contexts {
            let named = bad_certificate(context, host);
            if self.lasting.len() < MAX_NAMED_HOSTS {
                self.lasting.insert(named);
            } else if !self.lasting.contains(&named) {
                self.lasting.insert(unchecked(context));
            }
        }
    }

    /// Checks that a page and its frames with fields came from their origins, unread by any client.
    pub fn check_page(
        &self,
        context: &ContextId,
        top: Option<&Origin>,
        certificate: Certificate,
        frames: &[&Origin],
    ) -> Result<(), Refusal> {
        self.check_flags()?;
        let all = || top.into_iter().chain(frames.iter().copied());
        all().try_for_each(|origin| self.check_proxy(context, origin))?;
        let in_doubt: Vec<_> = match certificate {
            _ if self.never_checks => return Ok(()),
            Certificate::Bad => return Err(untrusted("the site's certificate is not valid")),
            Certificate::Good { had_bad_parts: false } => return Ok(()),
            Certificate::Good { had_bad_parts: true } => frames.to_vec(),
            Certificate::Unknown => all().collect(),
        };
        in_doubt.into_iter().try_for_each(|origin| self.check_history(context, origin))
    }

    /// Checks that a sealed value may go from a context to `destination`. `is_verified` says that a
    /// document of that very origin was seen with a good certificate.
    pub fn check_route(
        &mut self,
        context: &ContextId,
        destination: &Origin,
        is_verified: bool,
    ) -> Result<(), Refusal> {
        self.check_flags()?;
        self.check_proxy(context, destination)?;
        if destination.is_secure() && !is_verified && !self.never_checks {
            if self.has_exception(context) {
                return Err(untrusted(&format!(
                    "a client turned off certificate checks, so nothing vouches for {destination}; \
                     turn them on again"
                )));
            }
            self.check_history(context, destination)?;
        }
        if self.has_proxy(context) {
            self.tunnels.insert((context.clone(), destination.host()));
        }
        Ok(())
    }

    /// Returns the contexts in which a click through the warning for `host` would let a proxy read
    /// a sealed value that was already allowed.
    pub fn tunnels_to(&self, host: &str) -> Vec<ContextId> {
        let to_host = self.tunnels.iter().filter(|(_, own)| own == host);
        to_host.map(|(context, _)| context.clone()).collect()
    }

    /// Forgets the tunnels of each context in which no sealed value waits or is on its way.
    pub fn keep_tunnels(&mut self, is_under_way: impl Fn(&ContextId) -> bool) {
        self.tunnels.retain(|(context, _)| is_under_way(context));
    }

    fn check_flags(&self) -> Result<(), Refusal> {
        let Some(flag) = &self.unsafe_flag else { return Ok(()) };
        Err(untrusted(&format!(
            "a client launched this browser with {flag}, which could let it pass for a site or read \
             what is sent; launch without it, or a person can give `fillgate run` the same flag with \
             --browser-arg"
        )))
    }

    fn check_proxy(&self, context: &ContextId, origin: &Origin) -> Result<(), Refusal> {
        if !self.has_proxy(context) {
            Ok(())
        } else if !origin.is_secure() {
            Err(untrusted(
                "a client set a proxy for this context, and it can read http; \
                 use a context with none",
            ))
        } else if self.never_checks || self.lasting.contains(&unchecked(context)) {
            // The proxy could pass the page on honestly, and read the next connection.
            Err(untrusted(
                "a client set a proxy for this context, and certificate checks have been off in it; \
                 use a new context with only one of the two",
            ))
        } else {
            self.check_history(context, origin)
        }
    }

    /// Refuses a host with which the context may have a connection under a bad certificate.
    fn check_history(&self, context: &ContextId, origin: &Origin) -> Result<(), Refusal> {
        let host = origin.host();
        if !origin.is_secure() {
            Ok(())
        } else if self.lasting.contains(&bad_certificate(context, &host)) {
            Err(untrusted(&format!(
                "{host} has shown a certificate that is not valid; \
                 if it has a good one now, use a new context"
            )))
        } else if !self.reports_errors || self.lasting.contains(&unchecked(context)) {
            Err(untrusted(&format!("the browser does not vouch for the certificate of {host}")))
        } else {
            Ok(())
        }
    }

    fn has_proxy(&self, context: &ContextId) -> bool {
        self.lasting.contains(&InterceptionRisk::Proxy(context.clone()))
    }

    fn has_exception(&self, context: &ContextId) -> bool {
        self.exceptions.values().any(|own| covers(own.as_ref(), context))
    }
}

fn covers(exception: Option<&ContextId>, context: &ContextId) -> bool {
    exception.is_none_or(|own| own == context)
}

fn proxied(risks: &BTreeSet<InterceptionRisk>) -> impl Iterator<Item = &ContextId> {
    risks.iter().filter_map(|risk| match risk {
        InterceptionRisk::Proxy(context) => Some(context),
        _ => None,
    })
}

fn unchecked(context: &ContextId) -> InterceptionRisk {
    InterceptionRisk::UncheckedTls(Some(context.clone()))
}

fn bad_certificate(context: &ContextId, host: &str) -> InterceptionRisk {
    InterceptionRisk::BadCertificate { context: context.clone(), host: host.to_owned() }
}
