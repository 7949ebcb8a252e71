//! What a relay and its proxy say to each other. The relay sends one [`Request`]. Its next line, or
//! its end, ends the browser.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// This first argument makes fillgate a relay.
pub const RELAY: &str = "__browser";
pub const SOCKET: &str = "socket";
/// The browser takes these variables from the library that launches it, and no others.
pub const VARIABLES: [&str; 13] = [
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "LANG",
    "LANGUAGE",
    "LC_ALL",
    "TZ",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
];

#[derive(Serialize, Deserialize)]
pub struct Request {
    /// One of these must be the proxy's endpoint, which only its agent knows.
    pub endpoints: Vec<String>,
    pub arguments: Vec<String>,
    pub variables: Vec<(String, String)>,
    /// This is the client's profile, such as `Default` in its user data folder.
    pub profile: Option<PathBuf>,
    pub preferences: Value,
    pub downloads: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// The URL has a token for this browser alone.
    Ready {
        url: String,
        port: u16,
    },
    Failed(String),
    /// The browser has ended, and the client's profile has been saved.
    Ended,
}
