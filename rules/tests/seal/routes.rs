use fillgate_rules::fill::seal::{may_match, redirect};

use super::*;

#[test]
fn a_redirect_says_where_it_leads_and_whether_the_body_follows() {
    let hop = |method, status, locations: &[&str]| {
        let headers: Vec<_> =
            locations.iter().map(|it| ("Location".into(), (*it).into())).collect();
        redirect(method, URL, status, &headers).map(|hop| (hop.url, hop.keeps_body))
    };
    assert_eq!(hop("POST", 302, &["home"]), Some(("https://shop.test/home".into(), false)));
    assert_eq!(hop("PUT", 302, &["//evil.test"]), Some(("https://evil.test/".into(), true)));
    assert_eq!(hop("POST", 307, &["/\\evil.test"]), Some(("https://evil.test/".into(), true)));
    assert_eq!(hop("PUT", 303, &["/"]), Some(("https://shop.test/".into(), false)));
    assert_eq!(hop("POST", 308, &["/", "//evil.test"]), Some((String::new(), true)));
    assert_eq!([hop("POST", 307, &[]), hop("POST", 201, &["/"])], [None, None]);
}

#[test]
fn a_pattern_counts_if_it_matches_any_url_of_the_origin() {
    let origin = URL.parse().expect("an origin");
    for pattern in
        ["*", "*.png", "http*", "https://shop.test/a", "http??://sh?p.test/", "\\https:*"]
    {
        assert!(may_match(pattern, &origin), "{pattern}");
    }
    for pattern in
        ["", "file:*", "https://shop.test", "https://shop.test:8443/*", "http://*", "\\*"]
    {
        assert!(!may_match(pattern, &origin), "{pattern}");
    }
}
