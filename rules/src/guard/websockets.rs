//! The site lists, as rules that the browser applies to WebSockets by itself.
//!
//! Chrome pauses no WebSocket, but it can take one offline by URL pattern, where the first match
//! wins. So the hosts are split into classes that the lists can't tell apart, and the guard judges
//! one example of each. A pattern can't name a range of addresses, so where ranges matter each
//! address is blocked until the guard has passed it.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Value, json};
use url::Url;

use super::sites::{Hosts, LOCAL_ENDINGS, SitePattern};
use super::{Guard, UNWATCHED_SOCKETS};
use crate::cdp::Command;
use crate::model::{Refusal, public_suffixes_below};

const BY_RULE: &str = "Network.emulateNetworkConditionsByRule";
/// This label stands for each name that no list mentions.
const UNLISTED: &str = "fillgate-unlisted";

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SocketRule {
    /// The pattern has the syntax of `URLPattern`.
    pub pattern: String,
    pub is_blocked: bool,
}

/// Hosts that get the same verdict.
struct Class {
    pattern: String,
    /// The class is blocked as a whole if this is `None`.
    example: Option<String>,
}

impl Guard {
    /// Compiles the rules. `seen` holds hosts that [`needs_own_rule`] has accepted. A WebSocket that
    /// matches no rule is allowed.
    pub fn websocket_rules<'a>(&self, seen: impl Iterator<Item = &'a str>) -> Vec<SocketRule> {
        let mut ports: BTreeSet<_> = self.listed_sites().filter_map(|site| site.port).collect();
        ports.extend(&self.closed_ports);
        let unlisted_port = (1..=u16::MAX).find(|port| !ports.contains(port)).unwrap_or_default();
        let mut rules = Vec::new();
        for Class { pattern, example } in self.classes(seen) {
            for scheme in ["ws", "wss"] {
                let is_blocked = |port: u16| {
                    let url = example.as_ref().map(|host| format!("{scheme}://{host}:{port}"));
                    let url = url.and_then(|url| Url::parse(&url).ok());
                    url.is_none_or(|url| self.check_site(&url).is_err())
                };
                let usual = is_blocked(unlisted_port);
                let exceptions = ports.iter().filter(|port| is_blocked(**port) != usual);
                rules.extend(exceptions.map(|port| SocketRule {
                    pattern: format!("{scheme}://{pattern}:{port}"),
                    is_blocked: !usual,
                }));
                rules.push(SocketRule {
                    pattern: format!("{scheme}://{pattern}:*"),
                    is_blocked: usual,
                });
            }
        }
        while rules.pop_if(|last| !last.is_blocked).is_some() {}
        rules
    }

    /// Returns the classes, each before those that contain it.
    fn classes<'a>(&self, seen: impl Iterator<Item = &'a str>) -> Vec<Class> {
        let policy = &self.policy;
        let mut exact: BTreeSet<_> = seen.map(str::to_owned).collect();
        exact.extend(self.upstream_host.clone());
        let mut below = Vec::from(LOCAL_ENDINGS.map(|ending| ending[1..].to_owned()));
        for site in self.listed_sites() {
            match &site.hosts {
                Hosts::Name(name) => exact.extend([name.clone()]),
                Hosts::Below(name) => {
                    let names: Vec<_> = public_suffixes_below(name).chain([name.clone()]).collect();
                    exact.extend(names.clone());
                    below.extend(names);
                }
                Hosts::Network(network) if network.prefix_len() < network.max_prefix_len() => {}
                Hosts::Network(network) => exact.extend([match network.addr() {
                    address if address.is_ipv6() => format!("[{address}]"),
                    address => address.to_string(),
                }]),
            }
        }
        below.sort_by_key(|name| (Reverse(name.len()), name.clone()));
        below.dedup();

        let class = |pattern: String, example: String| Class { pattern, example: Some(example) };
        let exact = exact.into_iter().map(|host| match url::Host::parse(&host) {
            Ok(url::Host::Domain(_)) => class(format!("{host}{{.}}*"), host),
            _ => class(host.replace(':', "\\:"), host),
        });
        let below = below.into_iter();
        let mut classes: Vec<_> = exact
            .chain(below.map(|name| class(format!("*.{name}{{.}}*"), format!("{UNLISTED}.{name}"))))
            .collect();
        let is_network = |site: &SitePattern| matches!(site.hosts, Hosts::Network(_));
        let ranges_matter = policy.allow.is_some()
            || policy.agent_sites.is_some()
            || policy.block_private
            || policy.deny.iter().any(is_network);
        let address = (!ranges_matter).then(|| "192.0.2.1".to_owned());
        classes.push(Class { pattern: "[*]".into(), example: address.clone() });
        classes.push(class(":label{.}*".into(), UNLISTED.into()));
        // A name ends in a letter, and an IPv4 address never does.
        let name = format!("{UNLISTED}.example");
        let is_open = ["ws", "wss"].iter().any(|scheme| {
            Url::parse(&format!("{scheme}://{name}")).is_ok_and(|url| self.check_site(&url).is_ok())
        });
        if is_open {
            classes.extend(('a'..='z').map(|last| class(format!("*{last}{{.}}*"), name.clone())));
        }
        classes.push(Class { pattern: "*".into(), example: address });
        classes
    }

    fn listed_sites(&self) -> impl Iterator<Item = &SitePattern> {
        let policy = &self.policy;
        let allowed = policy.allow.iter().chain(&policy.agent_sites).flatten();
        allowed.chain(&policy.deny).chain(&policy.private_exceptions)
    }
}

/// Returns the host of a URL that passed the guard, if the rules could block it all the same.
pub fn needs_own_rule(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    let host = url.host_str()?.trim_end_matches('.');
    let is_plain = host.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:[]".contains(c));
    (is_plain && !host.ends_with(|last: char| last.is_ascii_alphabetic())).then(|| host.to_owned())
}

/// Narrows a client's emulation of network conditions to HTTP, because Chrome may apply a client's
/// rule for a WebSocket in place of fillgate's. It returns the command that sets what the page's
/// `navigator` reports, if the original did that too.
pub fn exempt_from_emulation(command: &mut Command) -> Result<Option<Command>, Refusal> {
    let mut params: Value = serde_json::from_str(command.raw_params()).unwrap_or_default();
    let mut navigator = None;
    if command.method != BY_RULE {
        if params["offline"] == true {
            return Ok(None);
        }
        navigator.insert(command.clone()).method = "Network.overrideNetworkState".into();
        command.method = BY_RULE.into();
        params = json!({ "offline": false, "matchedNetworkConditions": [params] });
    }
    let rules = params.get_mut("matchedNetworkConditions").and_then(Value::as_array_mut);
    for rule in rules.into_iter().flatten().filter_map(Value::as_object_mut) {
        let pattern = rule.get("urlPattern").and_then(Value::as_str).unwrap_or_default();
        let narrowed = match pattern.split_once("://") {
            _ if rule.get("offline") == Some(&Value::Bool(true)) => continue,
            None if pattern.is_empty() => "http{s}?://*:*".to_owned(),
            Some(("http" | "https", _)) => continue,
            Some(("*", rest)) => format!("http{{s}}?://{rest}"),
            _ => return Err(UNWATCHED_SOCKETS.refusal("a rule that could match a WebSocket")),
        };
        rule.insert("urlPattern".into(), narrowed.into());
    }
    command.set_params(if params.is_object() { params.to_string() } else { "{}".into() });
    Ok(navigator)
}
