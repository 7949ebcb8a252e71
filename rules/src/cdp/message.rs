//! A reply or an event from the browser, addressed without reading its payload.

use std::ops::Range;

use super::{RawObject, quoted};

const ID_HEAD: &str = r#"{"id":"#;
const METHOD_HEAD: &str = r#"{"method":""#;
const SESSION_TAIL: &str = r#","sessionId":""#;

/// A message whose text is laid out as Chrome does it: `id` or `method` first, `sessionId` last.
pub struct Message {
    text: String,
    id: Option<i32>,
    /// This range covers the id's digits, or the event's name.
    head: Range<usize>,
    session: Option<Range<usize>>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the browser sent a message that is neither a reply nor an event")]
pub struct BadMessage;

impl Message {
    pub fn parse(text: String) -> Result<Self, BadMessage> {
        // Only a `sessionId` at the end proves that there is none elsewhere. Root messages, and
        // those from an upstream that re-serializes the JSON, take the slow path.
        if let (Some((id, head)), Some(session)) = (find_head(&text), find_session(&text)) {
            return Ok(Self { text, id, head, session: Some(session) });
        }
        let text = lay_out(&text).ok_or(BadMessage)?;
        let (id, head) = find_head(&text).ok_or(BadMessage)?;
        let session = find_session(&text);
        Ok(Self { text, id, head, session })
    }

    /// Builds a reply from fillgate itself. `result` is JSON text.
    pub fn reply(id: i32, session: Option<&str>, result: &str) -> String {
        close(format!(r#"{{"id":{id},"result":{result}"#), session)
    }

    pub fn error(id: Option<i32>, session: Option<&str>, code: i32, message: &str) -> String {
        let id = id.map(|id| format!(r#""id":{id},"#)).unwrap_or_default();
        close(format!(r#"{{{id}"error":{{"code":{code},"message":{}}}"#, quoted(message)), session)
    }

    /// Builds an event from fillgate itself. `params` is JSON text.
    pub fn event(method: &str, session: Option<&str>, params: &str) -> String {
        close(format!(r#"{{"method":{},"params":{params}"#, quoted(method)), session)
    }

    /// Returns the id and session of text that this type wrote.
    pub fn address_of(text: &str) -> (Option<i32>, Option<String>) {
        let session = find_session(text).map(|range| text[range].to_owned());
        (find_head(text).and_then(|(id, _)| id), session)
    }

    /// Returns the id of a reply, or `None` for an event.
    pub fn id(&self) -> Option<i32> {
        self.id
    }

    /// Returns the name of an event, or `None` for a reply.
    pub fn method(&self) -> Option<&str> {
        self.id.is_none().then(|| &self.text[self.head.clone()])
    }

    pub fn session(&self) -> Option<&str> {
        self.session.clone().map(|range| &self.text[range])
    }

    /// Returns the length of the message's text, in bytes.
    pub fn size(&self) -> usize {
        self.text.len()
    }

    /// Parses the whole message, so it is not for the fast path.
    pub fn members(&self) -> RawObject<'_> {
        RawObject::parse(&self.text).unwrap_or_default()
    }

    /// Removes the request's body from the message if the message is longer than `limit`.
    pub fn within(self, limit: usize) -> Self {
        let short = (self.text.len() > limit).then(|| super::abridged(&self.text, &self.text));
        short.flatten().and_then(|text| Self::parse(text).ok()).unwrap_or(self)
    }

    /// Returns the text to send to a client. It has the client's own id, and no session if this
    /// session is the client's root.
    pub fn readdress(self, id: Option<i32>, keep_session: bool) -> String {
        let mut text = self.text;
        if let Some(session) = self.session.filter(|_| !keep_session) {
            text.truncate(session.start - SESSION_TAIL.len());
            text.push('}');
        }
        if let (Some(id), Some(_)) = (id, self.id) {
            text.replace_range(self.head, itoa::Buffer::new().format(id));
        }
        text
    }
}

fn close(mut text: String, session: Option<&str>) -> String {
    if let Some(session) = session {
        text += &format!(r#","sessionId":{}"#, quoted(session));
    }
    text + "}"
}

fn find_head(text: &str) -> Option<(Option<i32>, Range<usize>)> {
    if let Some(rest) = text.strip_prefix(ID_HEAD) {
        let digits = &rest[..rest.find([',', '}'])?];
        return Some((Some(digits.parse().ok()?), ID_HEAD.len()..ID_HEAD.len() + digits.len()));
    }
    let rest = text.strip_prefix(METHOD_HEAD)?;
    let length = rest.find(['"', '\\'])?;
    rest[length..].starts_with('"').then_some((None, METHOD_HEAD.len()..METHOD_HEAD.len() + length))
}

/// In valid JSON a quote after a comma is never inside a string, so page text can't forge this.
fn find_session(text: &str) -> Option<Range<usize>> {
    let open = text.strip_suffix(r#""}"#)?;
    let start = open.rfind(['"', '\\'])? + 1;
    open[..start].ends_with(SESSION_TAIL).then_some(start..open.len())
}

fn lay_out(json: &str) -> Option<String> {
    let members = RawObject::parse(json)?;
    let mut text = match members.integer("id") {
        Some(id) => format!("{ID_HEAD}{id}"),
        None => format!(r#"{{"method":{}"#, quoted(&members.text("method")?)),
    };
    for (key, value) in members.iter() {
        if !matches!(key, "id" | "method" | "sessionId") {
            text.extend([",", &quoted(key), ":", value]);
        }
    }
    Some(close(text, members.text("sessionId").filter(|id| !id.is_empty()).as_deref()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Message {
        Message::parse(text.into()).unwrap()
    }

    #[test]
    fn a_reply_takes_the_clients_id() {
        let text = r#"{"id":123456,"result":{"v":"\ud83d"},"sessionId":"AB"}"#;
        assert_eq!((parse(text).id(), parse(text).session()), (Some(123456), Some("AB")));
        assert_eq!(parse(text).readdress(Some(-7), false), r#"{"id":-7,"result":{"v":"\ud83d"}}"#);
        assert_eq!(parse(text).readdress(Some(123456), true), text);
    }

    #[test]
    fn a_session_in_the_payload_is_not_the_envelopes() {
        for text in [
            r#"{"method":"A.b","params":{"x":1,"sessionId":"AB"}}"#,
            r#"{"method":"A.b","x":"\",\"sessionId\":\"AB"}"#,
        ] {
            assert_eq!((parse(text).method(), parse(text).session()), (Some("A.b"), None));
        }
    }

    #[test]
    fn members_may_come_in_any_order() {
        let message = parse(r#"{ "sessionId": "AB", "result": {"a": 1}, "id": 4 }"#);
        assert_eq!(message.session(), Some("AB"));
        assert_eq!(
            message.readdress(Some(9), true),
            r#"{"id":9,"result":{"a": 1},"sessionId":"AB"}"#
        );
    }

    #[test]
    fn an_error_with_no_id_has_no_address() {
        assert!(Message::parse(r#"{"error":{"code":-32700}}"#.into()).is_err());
    }
}
