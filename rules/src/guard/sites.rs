//! Entries of the person's site lists, and which hosts are private.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;
use serde::Deserialize;
use url::{Host, Url};

use crate::model::registrable_domain;

pub(super) const LOCAL_ENDINGS: [&str; 5] =
    [".localhost", ".local", ".internal", ".home.arpa", ".lan"];

/// A site such as `example.com`, `*.example.com`, `https://example.com:8443` or `10.0.0.0/8`, or an
/// address.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct SitePattern {
    scheme: Option<String>,
    pub(super) hosts: Hosts,
    pub(super) port: Option<u16>,
}

#[derive(Clone, Debug)]
pub(super) enum Hosts {
    Name(String),
    /// The pattern covers a name and all its subdomains.
    Below(String),
    Network(IpNet),
}

impl TryFrom<String> for SitePattern {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, &'static str> {
        let text = text.trim();
        if let Ok(network) = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)) {
            return Ok(Self { scheme: None, hosts: Hosts::Network(network), port: None });
        }
        let (scheme, rest) =
            text.split_once("://").map_or((None, text), |(s, rest)| (Some(s), rest));
        let (is_wildcard, rest) =
            rest.strip_prefix("*.").map_or((false, rest), |rest| (true, rest));
        // A scheme with no default port keeps a port that was written.
        let url = Url::parse(&format!("site://{rest}")).ok();
        let url = url.filter(|url| {
            url.path().len() <= 1 && url.username().is_empty() && !rest.contains('*')
        });
        let host = url.as_ref().and_then(|url| Host::parse(url.host_str()?).ok());
        let hosts = match host
            .ok_or("a site is a host such as example.com or *.example.com, with no path")?
        {
            Host::Domain(name) if !is_wildcard => Hosts::Name(name.trim_end_matches('.').into()),
            Host::Domain(name) if registrable_domain(&name).is_some() => {
                Hosts::Below(name.trim_end_matches('.').into())
            }
            Host::Domain(_) => return Err("a wildcard can't cover a public suffix"),
            _ if is_wildcard => return Err("a wildcard can't cover an address"),
            Host::Ipv4(address) => Hosts::Network(IpAddr::from(address).into()),
            Host::Ipv6(address) => Hosts::Network(IpAddr::from(address).into()),
        };
        Ok(Self {
            scheme: scheme.map(str::to_ascii_lowercase),
            hosts,
            port: url.and_then(|url| url.port()),
        })
    }
}

impl SitePattern {
    pub(super) fn covers(&self, url: &Url) -> bool {
        let name = url.domain().unwrap_or_default().trim_end_matches('.');
        let has_host = match &self.hosts {
            Hosts::Name(own) => name == own,
            Hosts::Below(own) => {
                name.strip_suffix(own).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
            }
            Hosts::Network(network) => {
                address_of(url).is_some_and(|address| network.contains(&address))
            }
        };
        has_host
            && self.scheme.as_ref().is_none_or(|scheme| as_http(scheme) == as_http(url.scheme()))
            && self.port.is_none_or(|port| Some(port) == url.port_or_known_default())
    }

    /// Matches as `covers` does, except that a wildcard stops at any public suffix below it, where
    /// other people's sites begin.
    pub(super) fn vouches_for(&self, url: &Url) -> bool {
        let site = url.domain().and_then(registrable_domain);
        self.covers(url)
            && !matches!(&self.hosts, Hosts::Below(own) if site.is_none_or(|site| site.len() > own.len()))
    }
}

/// A site's WebSockets count as its requests.
fn as_http(scheme: &str) -> &str {
    match scheme {
        "ws" => "http",
        "wss" => "https",
        other => other,
    }
}

pub(super) fn is_private(url: &Url) -> bool {
    match address_of(url) {
        Some(IpAddr::V4(address)) => {
            let [first, second, ..] = address.octets();
            let is_shared = first == 100 && second & 0xc0 == 64;
            address.is_private()
                || address.is_loopback()
                || address.is_link_local()
                || first == 0
                || is_shared
        }
        Some(IpAddr::V6(address)) => {
            address.is_loopback()
                || address.is_unspecified()
                || address.is_unique_local()
                || address.is_unicast_link_local()
        }
        None => {
            let name = url.domain().unwrap_or_default().trim_end_matches('.');
            !name.contains('.') || LOCAL_ENDINGS.iter().any(|ending| name.ends_with(ending))
        }
    }
}

/// Returns a URL's IP address. An IPv4 address inside an IPv6 one, mapped or by NAT64, is
/// unwrapped.
pub(super) fn address_of(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Domain(_) => None,
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) if address.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            Some(Ipv4Addr::from_bits(address.to_bits() as u32).into())
        }
        Host::Ipv6(address) => Some(address.to_canonical()),
    }
}
