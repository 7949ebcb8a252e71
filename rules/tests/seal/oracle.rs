//! Checks a swap against other parsers of the same body. The fuzzer shares this file.

use serde_json::Value;
use url::form_urlencoded;

use super::*;

const MULTIPART: &str = "multipart/form-data; boundary=b";
pub const CONTENT_TYPES: [&str; 4] = [FORM, JSON, MULTIPART, "text/plain"];
/// Each format has to escape some of these characters.
const VALUE: &str = "Q\"&=+%41 \\é,}Z";

/// Each `@` in `body` is the stand-in. A server must read the value where a whole member held the
/// stand-in, and all else as it was sent. Returns whether there was a swap.
pub fn check_swap(content_type: &str, body: &[u8]) -> bool {
    let headers = [("Content-Type".to_owned(), content_type.to_owned())];
    let code = Sealed::new(&item(), Field::Otp, "123456", "code", Form::default());
    // A code can also be swapped outside a whole member, so this checks only that nothing panics.
    swap(&code, &headers, &replace(body, "@", code.stand_in()), "654321");

    let sealed = password("therealpassword", "password");
    let stand_in = sealed.stand_in();
    let sent = replace(body, "@", stand_in);
    let Some(swapped) = swap(&sealed, &headers, &sent, VALUE) else { return false };
    assert_ne!(swapped, sent);
    match content_type {
        FORM => {
            let [sent, swapped] = [&sent, &swapped]
                .map(|it| Value::from_iter(form_urlencoded::parse(it).map(|it| [it.0, it.1])));
            assert_same_json(&sent, &swapped, stand_in);
        }
        MULTIPART => {
            let member = |value| format!("\"\r\n\r\n{value}\r\n--b");
            let restore = |body| replace(body, &member(VALUE), &member(stand_in));
            assert_eq!(restore(&swapped), restore(&sent));
        }
        _ if sent == stand_in.as_bytes() => assert_eq!(swapped, VALUE.as_bytes()),
        _ => {
            // `Value` refuses some valid JSON, such as a huge number or half a surrogate pair.
            let Ok(sent) = serde_json::from_slice(&sent) else { return true };
            let swapped = serde_json::from_slice(&swapped).expect("the body is still JSON");
            assert_same_json(&sent, &swapped, stand_in);
        }
    }
    true
}

/// A person confirms whichever member the seal asks about.
fn swap(sealed: &Sealed, headers: &[(String, String)], body: &[u8], to: &str) -> Option<Vec<u8>> {
    let outgoing = Outgoing { method: "POST", url: URL, headers, body, ..Outgoing::default() };
    let request = Request::read(outgoing);
    let finding = match sealed.0.find(&request, &[], &[]) {
        Finding::Unconfirmed(member) => sealed.0.find(&request, &[member], &[]),
        other => other,
    };
    let Finding::Fits(placement) = finding else { return None };
    Some(request.swap([(&placement, &Secret::new(to))]).body?.to_vec())
}

fn assert_same_json(sent: &Value, swapped: &Value, stand_in: &str) {
    match (sent, swapped) {
        (Value::Array(sent), Value::Array(swapped)) => {
            assert_eq!(sent.len(), swapped.len());
            sent.iter().zip(swapped).for_each(|(a, b)| assert_same_json(a, b, stand_in));
        }
        (Value::Object(sent), Value::Object(swapped)) => {
            assert!(sent.keys().eq(swapped.keys()));
            sent.values().zip(swapped.values()).for_each(|(a, b)| assert_same_json(a, b, stand_in));
        }
        _ if sent == stand_in && swapped == VALUE => {}
        _ => assert_eq!(sent, swapped),
    }
}

fn replace(mut bytes: &[u8], from: &str, to: &str) -> Vec<u8> {
    let mut replaced = Vec::new();
    while let Some(at) = memchr::memmem::find(bytes, from.as_bytes()) {
        replaced.extend([&bytes[..at], to.as_bytes()].concat());
        bytes = &bytes[at + from.len()..];
    }
    [&replaced, bytes].concat()
}
