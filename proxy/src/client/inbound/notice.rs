//! Notices, which fail an agent's next action if a sealed fill has gone wrong since its last one.
//!
//! A notice is delivered once, so it must go to a command whose error the client's library passes
//! on. Each library also sends commands whose errors it ignores, retries or caches; those leave the
//! notice pending.

use fillgate_rules::Refusal;
use fillgate_rules::cdp::methods::Notice;
use fillgate_rules::cdp::{Command, error_code};

use super::focus;
use crate::client::{Client, Request};
use crate::fill::Library;

/// Markers of the scripts whose errors Playwright ignores: those for a click's end, a title,
/// WebMCP's tools, a log line, a screenshot and a trace.
const IGNORED_BY_PLAYWRIGHT: [&str; 9] = [
    "h.stop()",
    "document.title",
    "const module = {};",
    "setTimeout(f,",
    "JSHandle@",
    "inPagePrepareForScreenshots",
    "document.fonts.ready",
    "__pwCleanupScreenshot",
    "__playwright_snapshot_streamer",
];
/// Puppeteer ends each script with its name and the place in the code that it was run from.
const PUPPETEER_SOURCE: &str = "//# sourceURL=pptr:";
/// Puppeteer's helpers would cache an error, and a locator retries whatever it runs from these
/// places.
const PUPPETEER_INTERNALS: [&str; 3] = ["puppeteer-core", "chrome-devtools-mcp", "WaitTask."];
/// Puppeteer runs these from those places only for a query, for `content` and for the tool
/// `evaluate_script`, so their errors reach the agent.
const REPORTED_BY_PUPPETEER: [&str; 4] =
    [".queryOne%20", ".queryAll%20", "XMLSerializer", "performEvaluation%20"];
/// agent-browser adds these scripts' values to other commands' results, and ignores their errors.
const IGNORED_BY_AGENT_BROWSER: [&str; 2] = ["location.href", "document.title"];
/// browser-harness's recorder ignores the first script's error, and `page_info` passes on the
/// second one's.
const HARNESS_RECORDER: &str = "dpr:devicePixelRatio";
const HARNESS_PAGE_INFO: &str = "JSON.stringify({url:location.href";

/// Returns whether the request was answered with a refusal.
pub fn answers(client: &Client, request: &Request) -> bool {
    let Some(tab) = &request.session.tab else { return false };
    let is_reported = || passes_on_error_of(client.caller.library, request);
    let Some(refusal) = client.browser.interceptor.seals.notices.take_if(tab, is_reported) else {
        return false;
    };
    throw(client, request, &refusal);
    true
}

/// Answers a request with a refusal, in the form that the client's library passes on.
pub fn throw(client: &Client, request: &Request, refusal: &Refusal) {
    match focus::is_playwright_script(request) || puppeteer_source(&request.command).is_some() {
        true => client.reply(request, &focus::exception(refusal)),
        false => client.fail(request, error_code::SERVER_ERROR, &refusal.to_string()),
    }
}

pub fn passes_on_error_of(library: Library, request: &Request) -> bool {
    let command = &request.command;
    match command.policy.notice {
        Notice::Never => false,
        Notice::Always => true,
        Notice::InPlaywrightOrPuppeteer => {
            matches!(library, Library::Playwright | Library::Puppeteer)
        }
        Notice::InPuppeteerOrUnknown => matches!(library, Library::Puppeteer | Library::Other),
        Notice::OnMousePress => {
            matches!(library, Library::Other)
                && command.params().text("type").is_some_and(|kind| kind == "mousePressed")
        }
        Notice::ByScript if focus::is_playwright_script(request) => {
            !contains_any(command.raw_params(), &IGNORED_BY_PLAYWRIGHT)
        }
        Notice::ByScript => match puppeteer_source(command) {
            Some(source) => {
                contains_any(command.raw_params(), &REPORTED_BY_PUPPETEER)
                    || !source.starts_with("internal")
                        && !contains_any(source, &PUPPETEER_INTERNALS)
            }
            None => is_agents_script(command),
        },
    }
}

fn puppeteer_source(command: &Command) -> Option<&str> {
    let (_, source) = command.raw_params().rsplit_once(PUPPETEER_SOURCE)?;
    source.split('"').next().filter(|_| command.policy.notice == Notice::ByScript)
}

/// Recognizes an agent's script from any other client. Those clients await an agent's scripts but
/// not their own probes, and simulate no user gesture for them.
fn is_agents_script(command: &Command) -> bool {
    let params = command.params();
    let is_set = |flag| params.get(flag) == Some(true);
    let script = params.text("expression").unwrap_or_default();
    let is_ignored =
        IGNORED_BY_AGENT_BROWSER.contains(&script.as_str()) || script.contains(HARNESS_RECORDER);
    script.starts_with(HARNESS_PAGE_INFO)
        || is_set("awaitPromise") && !is_set("userGesture") && !is_ignored
}

fn contains_any(text: &str, marks: &[&str]) -> bool {
    marks.iter().any(|mark| text.contains(mark))
}
