use super::*;

const OLD: &str = "old-token_0123456789";
const NEW: &str = "new-token_0123456789";
const AGENT: &str = "ann-token_0123456789";
const LOCAL: (&str, &str) = ("host", "localhost:9223");

fn endpoint(address: &str) -> Endpoint {
    Endpoint {
        address: address.parse().unwrap(),
        is_secure: false,
        names: vec!["gate.test".into()],
    }
}

fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
    let value = |text: &str| http::HeaderValue::from_bytes(text.as_bytes()).unwrap();
    pairs.iter().map(|(name, text)| (name.parse().unwrap(), value(text))).collect()
}

fn admit_with(
    tokens: Tokens<'_>,
    uri: &str,
    pairs: &[(&'static str, &str)],
) -> Result<Admitted, Denial> {
    let agent_of = |hash: &TokenHash| {
        (*hash == Token::parse(AGENT).unwrap().hash()).then(|| AgentId::new("ann"))
    };
    endpoint("127.0.0.1:9223").admit(&headers(pairs), &uri.parse().unwrap(), tokens, agent_of)
}

fn admit(uri: &str, pairs: &[(&'static str, &str)]) -> Result<Admitted, Denial> {
    admit_with(Tokens::AnyOf(&[NEW, OLD].map(|it| Token::parse(it).unwrap())), uri, pairs)
}

#[test]
fn only_a_host_that_no_stranger_can_point_here_is_admitted() {
    let base = |address, host| {
        let (headers, uri) = (headers(&[("host", host)]), Uri::from_static("/"));
        endpoint(address)
            .admit(&headers, &uri, Tokens::NotRequired, |_| None)
            .map(|it| it.socket_base)
    };
    for (host, expected) in [
        ("LOCALHOST", "ws://LOCALHOST:9223"),
        ("127.0.0.1:80", "ws://127.0.0.1:80"),
        ("[::1]:9223", "ws://[::1]:9223"),
        ("gate.test", "ws://gate.test"),
        ("Gate.test.:8443", "ws://Gate.test.:8443"),
    ] {
        assert_eq!(base("127.0.0.1:9223", host).as_deref(), Ok(expected));
    }
    for host in ["", "evil.test", "localhost.evil.test", "localhost@evil.test", "a.gate.test"] {
        assert_eq!(base("0.0.0.0:9223", host), Err(Denial::ForeignHost), "{host}");
    }
    assert_eq!(base("127.0.0.1:9223", "192.0.2.1"), Err(Denial::ForeignHost));
    assert_eq!(base("0.0.0.0:9223", "192.0.2.1").as_deref(), Ok("ws://192.0.2.1:9223"));
    assert_eq!(admit(&format!("/{NEW}"), &[]).err(), Some(Denial::ForeignHost));
}

#[test]
fn a_web_page_is_refused_even_with_the_token() {
    let denial = |header| admit(&format!("/{NEW}/json"), &[LOCAL, header]).err();
    for header in [
        ("origin", "http://localhost:9223"),
        ("origin", "null"),
        ("origin", "http://é.test"),
        ("sec-fetch-site", "same-origin"),
        ("sec-fetch-site", "cross-site"),
    ] {
        assert_eq!(denial(header), Some(Denial::WebPage), "{header:?}");
    }
    assert_eq!(denial(("sec-fetch-site", "none")), None);
}

#[test]
fn a_token_counts_in_three_places_and_only_the_one_that_came_is_given_back() {
    for admitted in [
        admit(&format!("/{OLD}/json/list"), &[LOCAL]),
        admit(&format!("/json/list?token=wrong&token={OLD}"), &[LOCAL]),
        admit("//json/list/", &[LOCAL, ("authorization", &format!("bEARER {OLD}"))]),
    ] {
        let Admitted { path, query, socket_base, .. } = admitted.unwrap();
        let expected = format!("ws://localhost:9223/{OLD}");
        assert_eq!([path, query, socket_base], ["/json/list", "", &expected]);
    }
}

#[test]
fn a_token_that_is_nearly_right_or_in_another_place_is_refused() {
    for uri in [
        "/".to_owned(),
        "/?token=".to_owned(),
        format!("/{}", &NEW[..NEW.len() - 1]),
        format!("/{NEW}0"),
        format!("/{}", NEW.to_uppercase()),
        format!("/json/{NEW}"),
        format!("/?xtoken={NEW}"),
    ] {
        assert_eq!(admit(&uri, &[LOCAL]).err(), Some(Denial::WrongToken), "{uri}");
    }
    let basic = admit("/", &[LOCAL, ("authorization", &format!("Basic {NEW}"))]);
    assert_eq!(basic.err(), Some(Denial::WrongToken));
}

#[test]
fn a_bad_or_empty_token_file_admits_nobody() {
    let denial = |tokens| admit_with(tokens, &format!("/{NEW}"), &[LOCAL]).err();
    assert_eq!(denial(Tokens::Unreadable), Some(Denial::TokensUnreadable));
    assert_eq!(denial(Tokens::AnyOf(&[])), Some(Denial::WrongToken));
    assert!(Token::parse("fifteen-letters").is_none());
    assert!(Token::parse("sixteen/letters0").is_none());
    assert!(Token::parse("sixteen-letters0").is_some());
}

#[test]
fn socket_urls_keep_unattended_and_a_load_balancers_tls() {
    let pairs = [("host", "gate.test"), ("x-forwarded-proto", "https")];
    for uri in [format!("/{NEW}/unattended/json?a"), format!("/json?unattended&a&token={NEW}")] {
        let Admitted { path, query, socket_base, unattended, .. } = admit(&uri, &pairs).unwrap();
        let expected = format!("wss://gate.test/{NEW}/unattended");
        assert_eq!([path, query, socket_base], ["/json", "a", &expected]);
        assert!(unattended);
    }
    assert!(!admit(&format!("/{NEW}/json?unattendedly"), &pairs).unwrap().unattended);
    assert_eq!(endpoint("0.0.0.0:9223").url(None), "ws://127.0.0.1:9223/devtools/browser");
}

#[test]
fn the_console_takes_only_json_from_its_own_page_on_its_own_port() {
    let host = |host| check_console_host(&headers(&[("host", host)]), 9223);
    assert_eq!([host("127.0.0.1:9223"), host("localhost:9223")], [Ok(()); 2]);
    for other in ["localhost", "localhost:9224", "evil.test:9223", "127.0.0.2:9223"] {
        assert_eq!(host(other), Err(Denial::NotConsoleHost), "{other}");
    }

    let call = |origin, kind| {
        check_console_call(&headers(&[LOCAL, ("origin", origin), ("content-type", kind)]))
    };
    assert_eq!(call("http://localhost:9223", "application/json; charset=utf-8"), Ok(()));
    assert_eq!(call("http://localhost:9223", "text/plain; application/json"), Err(Denial::NotJson));
    for other in ["null", "http://localhost:9224", "https://localhost:9223"] {
        assert_eq!(call(other, "application/json"), Err(Denial::NotConsoleOrigin), "{other}");
    }
    assert_eq!(check_console_call(&headers(&[LOCAL])), Err(Denial::NotConsoleOrigin));
}

#[test]
fn a_named_agent_is_known_by_its_token_whatever_the_token_file_holds() {
    let own = [Token::parse(NEW).unwrap()];
    for tokens in [Tokens::AnyOf(&own), Tokens::NotRequired, Tokens::Unreadable] {
        for uri in [format!("/{AGENT}/json"), format!("/json?token={AGENT}")] {
            let admitted = admit_with(tokens, &uri, &[LOCAL]).unwrap();
            assert_eq!(admitted.agent, Some(AgentId::new("ann")));
            assert_eq!(admitted.socket_base, format!("ws://localhost:9223/{AGENT}"));
        }
    }
    assert_eq!(admit(&format!("/{NEW}/json"), &[LOCAL]).unwrap().agent, None);
}

#[test]
fn a_removed_agent_is_refused_even_where_no_token_is_needed() {
    let removed = Token::for_agent([7; 24]).to_secret();
    let (removed, denial) = (removed.expose(), Some(Denial::WrongToken));
    for uri in [format!("/{removed}/json"), format!("/json?token={removed}")] {
        assert_eq!(admit_with(Tokens::NotRequired, &uri, &[LOCAL]).err(), denial);
    }
    let with_bearer = |token: &str| {
        let bearer = format!("Bearer {token}");
        admit_with(Tokens::NotRequired, "/json", &[LOCAL, ("authorization", &bearer)]).err()
    };
    assert_eq!((with_bearer(removed), with_bearer(OLD)), (denial, None));
}

#[test]
fn discovery_keeps_both_flags_in_the_path() {
    for uri in ["/json?local&unattended", "/local/unattended/json", "/unattended/json?local=1"] {
        let admitted = admit_with(Tokens::NotRequired, uri, &[LOCAL]).unwrap();
        assert!(admitted.local && admitted.unattended);
        assert_eq!((&*admitted.path, &*admitted.query), ("/json", ""));
        assert_eq!(admitted.socket_base, "ws://localhost:9223/unattended/local");
    }
}
