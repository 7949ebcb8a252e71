//! While the link to an upstream browser is lost, that browser is not guarded, and a person could
//! open the console in it.

use url::Url;

use crate::browser::Link;
use crate::browser::cdp::target::GetTargets;
use crate::services::console_tokens::ConsoleTokens;

/// Revokes all console keys if the browser shows the console, or can't list its targets. It runs
/// before a new link admits a client.
pub async fn evict_console(link: &Link, port: u16, tokens: &ConsoleTokens) {
    let found = link.call_browser(GetTargets::ALL).await.ok();
    let is_console = |url: Url| {
        matches!(url.host_str(), Some("127.0.0.1" | "localhost")) && url.port() == Some(port)
    };
    let may_show_it = found.is_none_or(|found| {
        found.target_infos.iter().filter_map(|target| Url::parse(&target.url).ok()).any(is_console)
    });
    if may_show_it && tokens.revoke_keys() {
        tracing::warn!("the console may be open in the agents' browser, so its keys were revoked");
    }
}
