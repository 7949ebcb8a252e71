//! A client's command, decoded so that it is judged as Chrome will read it.

use super::error_code::{INVALID_REQUEST, PARSE_ERROR, SERVER_ERROR};
use super::methods::{self, MethodPolicy};
use super::{RawObject, push_quoted};
use crate::model::Code;

/// Chrome closes the link, for every client, on a message over 100 MiB.
pub const MAX_COMMAND_BYTES: usize = 99 << 20;
/// Near 300 levels Chrome answers with an error that has no id, which no client could be given.
pub const MAX_COMMAND_DEPTH: usize = 295;
/// The space reserved for the keys, an id and one of Chrome's session ids.
const ENVELOPE_BYTES: usize = 96;

#[derive(Clone, PartialEq, Eq)]
pub struct Command {
    pub id: i32,
    pub method: String,
    /// The method table has this entry for the method.
    pub policy: MethodPolicy,
    /// `None` stands for the client's root session.
    pub session: Option<String>,
    params: String,
}

/// The error with which to answer an invalid command. Its message never quotes the command.
#[derive(Debug, PartialEq, Eq)]
pub struct BadCommand {
    pub id: Option<i32>,
    pub session: Option<String>,
    pub code: i32,
    pub message: String,
}

impl Command {
    pub fn parse(text: &str) -> Result<Self, BadCommand> {
        let members = RawObject::parse(text).ok_or_else(|| BadCommand {
            id: None,
            session: None,
            code: PARSE_ERROR,
            message: "Message must be a valid JSON object".into(),
        })?;
        let id = members.integer("id");
        let session = members.text("sessionId").filter(|session| !session.is_empty());
        let bad = |code, message: &str| BadCommand {
            id,
            session: session.clone(),
            code,
            message: message.into(),
        };
        let invalid = |message| bad(INVALID_REQUEST, message);
        let over_limit =
            |detail| bad(SERVER_ERROR, &Code::LimitExceeded.because(detail).to_string());

        let id = id.ok_or_else(|| invalid("Message must have integer 'id' property"))?;
        let method = members
            .text("method")
            .filter(|method| !method.is_empty())
            .ok_or_else(|| invalid("Message must have string 'method' property"))?;
        let known = ["id", "method", "sessionId", "params"];
        if members.iter().count() != known.iter().filter_map(|key| members.raw(key)).count() {
            return Err(invalid(
                "Message must have no properties but 'id', 'method', 'sessionId' and 'params', once each",
            ));
        }
        if members.raw("sessionId").is_some_and(|raw| !raw.starts_with('"')) {
            return Err(invalid("Message may have string 'sessionId' property"));
        }
        let params = members.raw("params").filter(|raw| *raw != "null").unwrap_or("{}");
        if !params.starts_with(['{', '[']) {
            return Err(invalid("Message may have object 'params' property"));
        }
        if text.len() > MAX_COMMAND_BYTES {
            let limit = MAX_COMMAND_BYTES >> 20;
            return Err(over_limit(format!("the command is over {limit} MiB, too big for Chrome")));
        }
        if is_too_deep(params) {
            return Err(over_limit(format!("the command nests over {MAX_COMMAND_DEPTH} deep")));
        }
        Ok(Self {
            id,
            policy: methods::lookup(&method),
            method,
            session,
            params: params.to_owned(),
        })
    }

    /// Returns the parameters, which are empty if `params` is not an object.
    pub fn params(&self) -> RawObject<'_> {
        RawObject::parse(&self.params).unwrap_or_default()
    }

    pub fn raw_params(&self) -> &str {
        &self.params
    }

    /// Replaces the parameters with the JSON text of an object.
    pub fn set_params(&mut self, params: String) {
        self.params = params;
    }

    /// Sets one parameter to the JSON text `value`.
    pub fn set_param(&mut self, key: &str, value: &str) {
        self.params = self.params().with(key, value);
    }

    /// Writes a command's envelope afresh, so that Chrome can't read in it what was not judged.
    pub fn encode(id: i32, method: &str, params: &str, session: Option<&str>) -> String {
        let mut text = String::with_capacity(method.len() + params.len() + ENVELOPE_BYTES);
        text.extend([r#"{"id":"#, itoa::Buffer::new().format(id), r#","method":"#]);
        push_quoted(&mut text, method);
        text.extend([r#","params":"#, params]);
        if let Some(session) = session {
            text.push_str(r#","sessionId":"#);
            push_quoted(&mut text, session);
        }
        text + "}"
    }
}

fn is_too_deep(json: &str) -> bool {
    if json.len() <= MAX_COMMAND_DEPTH
        || memchr::memchr2_iter(b'{', b'[', json.as_bytes()).nth(MAX_COMMAND_DEPTH).is_none()
    {
        return false;
    }
    let (mut depth, mut in_string) = (0, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth -= 1,
            _ => {}
        }
        if depth > MAX_COMMAND_DEPTH {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(text: &str) -> (Option<i32>, i32) {
        let bad = Command::parse(text).err().unwrap();
        (bad.id, bad.code)
    }

    #[test]
    fn decodes_escapes_and_keeps_the_last_parameter() {
        let text = r#"{"id":1e2,"m\u0065thod":"Input.insert\u0054ext","sessionId":"",
            "params":{"text":"first","t\u0065xt":"last\ud83d"}}"#;
        let command = Command::parse(text).unwrap();
        assert_eq!((command.id, command.method.as_str()), (100, "Input.insertText"));
        assert_eq!(command.session, None);
        assert!(command.params().text("text").unwrap().starts_with("last\u{fffd}"));
        assert!(command.raw_params().ends_with(r#"last\ud83d"}"#));
    }

    #[test]
    fn refuses_what_chrome_would_not_answer_by_id() {
        assert_eq!(error("[1]"), (None, PARSE_ERROR));
        assert_eq!(error("{\"id\":1,\"method\":\"a\0\"}"), (None, PARSE_ERROR));
        assert_eq!(error(r#"{"id":2147483648,"method":"a"}"#), (None, INVALID_REQUEST));
        assert_eq!(error(r#"{"id":1.5,"method":"a"}"#), (None, INVALID_REQUEST));
        assert_eq!(error(r#"{"id":-1,"method":"a","method":"b"}"#), (Some(-1), INVALID_REQUEST));
        assert_eq!(error(r#"{"id":0,"method":"a","extra":1}"#), (Some(0), INVALID_REQUEST));
        assert_eq!(error(r#"{"id":1,"method":"a","sessionId":7}"#), (Some(1), INVALID_REQUEST));
    }

    #[test]
    fn depth_counts_structure_and_not_text() {
        let command = |params: String| format!(r#"{{"id":1,"method":"a","params":{params}}}"#);
        let nested = |depth| command("[".repeat(depth) + &"]".repeat(depth));
        assert!(Command::parse(&nested(MAX_COMMAND_DEPTH)).is_ok());
        assert_eq!(error(&nested(MAX_COMMAND_DEPTH + 1)), (Some(1), SERVER_ERROR));
        assert!(Command::parse(&command(format!(r#"{{"a":"\"{}"}}"#, "[".repeat(999)))).is_ok());
    }
}
