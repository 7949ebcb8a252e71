//! Shortens messages that are too big to hold. A request's body can grow severalfold in an event.

use super::{Message, error_code};

/// Returns a substitute for a message of which only the start and the end were kept: the same event
/// without its request's body, or an error in place of a reply. Any other event yields `None`.
pub fn abridged(head: &str, tail: &str) -> Option<String> {
    if let (Some(id), _) = Message::address_of(head) {
        let (_, session) = Message::address_of(tail);
        let message = "fillgate: limit_exceeded: the browser's answer is too big";
        return Some(Message::error(
            Some(id),
            session.as_deref(),
            error_code::SERVER_ERROR,
            message,
        ));
    }
    // A quote after a brace and a comma is never inside a string, so a page can't forge these.
    let starts = [r#"},"postData":"#, r#"},"hasPostData":"#].map(|key| head.find(key));
    let before = &head[..starts.into_iter().flatten().min()?];
    let after = &tail[tail.find(r#","initialPriority":"#)?..];
    Some(format!(r#"{before}}},"hasPostData":true{after}"#))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn abridge(text: &str) -> Option<Value> {
        let abridged = abridged(&text[..200], &text[text.len() - 200..])?;
        Some(serde_json::from_str(&abridged).unwrap())
    }

    #[test]
    fn an_event_loses_only_its_body() {
        let body = r#"},\"initialPriority\":"#.repeat(100);
        let event = format!(
            r#"{{"method":"Fetch.requestPaused","params":{{"requestId":"1","request":{{"url":"u",
            "headers":{{"postData":"x"}},"postData":"{body}","hasPostData":true,
            "postDataEntries":[{{"bytes":"AA"}}],"initialPriority":"High"}}}},"sessionId":"S"}}"#
        );
        let request = json!({
            "url": "u", "headers": { "postData": "x" }, "hasPostData": true, "initialPriority": "High",
        });
        assert_eq!(
            abridge(&event),
            Some(json!({
                "method": "Fetch.requestPaused", "sessionId": "S",
                "params": { "requestId": "1", "request": request },
            }))
        );
    }

    #[test]
    fn a_reply_becomes_an_error_and_another_event_is_dropped() {
        let long = "x".repeat(500);
        let reply = abridge(&format!(r#"{{"id":7,"result":"{long}","sessionId":"S"}}"#)).unwrap();
        assert_eq!((&reply["id"], &reply["sessionId"]), (&json!(7), &json!("S")));
        assert!(reply["error"]["message"].as_str().unwrap().contains("limit_exceeded"));
        assert_eq!(abridge(&format!(r#"{{"method":"A.b","params":"{long}"}}"#)), None);
    }
}
