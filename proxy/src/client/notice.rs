//! Fails an agent's next action with what went wrong with a sealed fill since its last.
//!
//! It is said once, so it must go to a command whose error the client's library passes on.

use fillgate_rules::cdp::error_code;

use super::{Client, Request, aim};

/// Playwright ignores the errors of these scripts of its own.
const IGNORED_BY_PLAYWRIGHT: [&str; 4] =
    [".stop()", "document.title", "setTimeout(f,", "__playwright_snapshot_streamer"];
const PUPPETEER_SCRIPT: &str = "sourceURL=pptr:";
/// Puppeteer evaluates its helpers once for each page, and would keep the error.
const PUPPETEER_HELPERS: &str = "sourceURL=pptr:internal";

/// True if the request was answered with a refusal.
pub fn answers(client: &Client, request: &Request) -> bool {
    let Some(tab) = &request.session.tab else { return false };
    let Some(refusal) = client.gate.seals.notices.take_if(tab, || is_action(request)) else {
        return false;
    };
    match request.command.method.starts_with("Runtime.") {
        true => client.reply(request, &aim::exception(&refusal)),
        false => client.fail(request, error_code::SERVER_ERROR, &refusal.to_string()),
    }
    true
}

fn is_action(request: &Request) -> bool {
    let script = request.command.raw_params();
    match request.command.method.as_str() {
        "Page.navigate" | "Page.reload" | "Page.navigateToHistoryEntry" => true,
        "Input.dispatchMouseEvent" => {
            request.command.params().text("type").is_some_and(|kind| kind == "mousePressed")
        }
        _ if aim::is_playwright_script(request) => {
            !IGNORED_BY_PLAYWRIGHT.iter().any(|ignored| script.contains(ignored))
        }
        "Runtime.callFunctionOn" => script.contains(PUPPETEER_SCRIPT),
        "Runtime.evaluate" => {
            script.contains(PUPPETEER_SCRIPT) && !script.contains(PUPPETEER_HELPERS)
        }
        _ => false,
    }
}
