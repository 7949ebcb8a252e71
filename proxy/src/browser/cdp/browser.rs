//! The browser as a whole, and its streams.

use serde::Deserialize;

use super::Done;

calls! {
    "Browser.close": Close {} -> Done;
    "Browser.getVersion": GetVersion {} -> Version;
    "Browser.setDownloadBehavior": SetDownloadBehavior<'a> {
        behavior: &'static str,
        download_path: &'a str,
    } -> Done;
    "IO.close": CloseStream<'a> { handle: &'a str } -> Done;
    "IO.read": ReadStream<'a> { handle: &'a str, size: usize } maybe { offset: usize } -> Chunk;
    "SystemInfo.getInfo": GetSystemInfo {} -> SystemInfo;
}

/// The browser's version. A gateway in front of a browser may report only the product.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Version {
    pub product: String,
    #[serde(default)]
    pub protocol_version: String,
    #[serde(default)]
    pub revision: String,
    #[serde(default)]
    pub user_agent: String,
    #[serde(default)]
    pub js_version: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Chunk {
    pub data: String,
    #[serde(default)]
    pub base64_encoded: bool,
    pub eof: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SystemInfo {
    pub command_line: String,
}
