//! The envelope of the Chrome DevTools Protocol, read as Chrome reads it.
//!
//! Payloads stay raw text: they can be hundreds of megabytes, and can hold lone surrogates,
//! which no JSON tree accepts.

mod abridge;
mod command;
mod message;
mod method_policy;
pub mod methods;
mod raw_object;
mod surrogates;
pub mod taken;

pub use abridge::abridged;
pub use command::{BadCommand, Command, MAX_COMMAND_BYTES, MAX_COMMAND_DEPTH};
pub use message::{BadMessage, Message};
pub use raw_object::RawObject;
pub use surrogates::without_lone_surrogates;

/// JSON-RPC error codes, as Chrome uses them.
pub mod error_code {
    pub const PARSE_ERROR: i32 = -32700;
    pub const INVALID_REQUEST: i32 = -32600;
    pub const METHOD_NOT_FOUND: i32 = -32601;
    pub const INVALID_PARAMS: i32 = -32602;
    pub const SERVER_ERROR: i32 = -32000;
    pub const SESSION_NOT_FOUND: i32 = -32001;
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Appends `text` as a JSON string. A real method name or session id needs no escaping.
fn push_quoted(json: &mut String, text: &str) {
    match text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'.') {
        true => json.extend(["\"", text, "\""]),
        false => json.push_str(&quoted(text)),
    }
}
