//! The origin of a URL that another program saved with a login.

use std::net::Ipv4Addr;

use fillgate_rules::Origin;

/// Returns `None` for an app's address, and for a pattern: as a URL, `a\.test` would be host `a`.
pub fn origin_of(url: &str) -> Option<Origin> {
    let url = url.trim();
    let scheme = url.find("://").filter(|end| !url[..*end].contains(['/', '?', '#']));
    let start = scheme.map_or(0, |end| end + "://".len());
    let end = url[start..].find(['/', '?', '#']).map_or(url.len(), |length| start + length);
    let site = &url[..end];
    let host = site.rsplit('@').next()?;
    if site.contains('\\') || host.contains(['^', '$', '(', ')', '|', '+', '{', '}']) {
        return None;
    }
    site.parse().ok().filter(|origin| scheme.is_some() || is_bare_host(site, origin))
}

/// With no scheme, nearly any text parses as a host: `n/a`, `1234`, or an app's `com.shop.app`.
fn is_bare_host(text: &str, origin: &Origin) -> bool {
    let host = origin.host();
    if host.parse::<Ipv4Addr>().is_ok() {
        return text.starts_with(&host);
    }
    let is_generic = |label: &str| matches!(label, "com" | "org");
    let is_app = matches!(host.split('.').collect::<Vec<_>>()[..], [first, _, .., last]
        if is_generic(first) && !is_generic(last) && last.len() > 2);
    !is_app && (host.contains('.') || host == "localhost" || text.contains(':'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_web_address_has_an_origin() {
        for (url, origin) in [
            ("https://A.test:443/a b?c=*", Some("https://a.test")),
            ("http://a.test:8080", Some("http://a.test:8080")),
            ("a.test/go?to=http://b.test", Some("https://a.test")),
            ("https://me:pa$$@a.test/", Some("https://a.test")),
            ("android://aGFzaA==@test.app/", None),
            ("chrome://FirefoxAccounts", None),
            ("^https://a", None),
            (r"a\.test/", None),
            ("https://(a|b).test", None),
            ("https://*.a.test", None),
            ("me@a.test", None),
            ("nas:5000", Some("https://nas:5000")),
            ("192.0.2.1:8443/admin", Some("https://192.0.2.1:8443")),
            ("http://router", Some("http://router")),
            ("org.shop.com", Some("https://org.shop.com")),
            ("n/a", None),
            ("1234", None),
            ("https?://a.test/.*", None),
            ("com.shop.app", None),
            ("", None),
        ] {
            assert_eq!(origin_of(url).map(|found| found.to_string()).as_deref(), origin, "{url}");
        }
    }
}
