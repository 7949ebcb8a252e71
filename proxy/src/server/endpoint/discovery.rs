//! Chrome's `/json` routes. They are answered over the link, so that they never name the upstream.

use std::sync::Arc;

use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::{any, put};
use axum::{Extension, Router};
use fillgate_rules::TargetId;
use fillgate_rules::cdp::taken;
use fillgate_rules::guard::admission::Admitted;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::answer::{Answer, Failure};
use crate::browser::CallError;
use crate::browser::cdp::Call;
use crate::browser::cdp::target::{
    ActivateTarget, CloseTarget, CreateTarget, GetTargetInfo, GetTargets, TargetInfo,
};
use crate::browser::repeat_close;
use crate::guard::GuardedBrowser;

type Browser = Extension<Arc<GuardedBrowser>>;

pub fn routes() -> Router {
    let not_put = async || Failure::new(StatusCode::METHOD_NOT_ALLOWED, "/json/new takes PUT");
    Router::new()
        .route("/json", any(list))
        .route("/json/list", any(list))
        .route("/json/version", any(version))
        .route("/json/protocol", any(protocol))
        .route("/json/new", put(open).fallback(not_put))
        .route("/json/activate/{target}", any(activate))
        .route("/json/close/{target}", any(close))
}

async fn list(browser: Browser, admitted: Extension<Admitted>) -> Result<Answer, Failure> {
    let mut targets = call_guarded(&browser, GetTargets::ALL).await?.target_infos;
    for target in targets.iter_mut().filter(|target| browser.link.is_taken_target(target)) {
        (target.url, target.title) = (taken::cut_url(&target.url), String::new());
    }
    // Simple clients take the first entry for the page to drive.
    targets.sort_by_key(|target| !target.is_page());
    Ok(pretty(targets.iter().map(|target| describe(target, &admitted)).collect()))
}

async fn version(browser: Browser, admitted: Extension<Admitted>) -> Answer {
    let about = &browser.about.version;
    pretty(json!({
        "Browser": about.product,
        "Protocol-Version": about.protocol_version,
        "User-Agent": about.user_agent,
        "V8-Version": about.js_version,
        // Blink froze this number, and Chrome reports it as a constant.
        "WebKit-Version": format!("537.36 ({})", about.revision),
        "webSocketDebuggerUrl": format!("{}/devtools/browser", admitted.socket_base),
    }))
}

/// Chrome serves this over HTTP alone, so a browser on a pipe can't provide it.
async fn protocol(browser: Browser) -> Result<Answer, Failure> {
    let upstream = browser.about.upstream.as_ref().ok_or_else(|| {
        Failure::new(StatusCode::NOT_IMPLEMENTED, "a browser on a pipe has no /json/protocol")
    })?;
    let text = upstream.protocol().await.map_err(|_| {
        Failure::new(StatusCode::BAD_GATEWAY, "the browser did not give its protocol")
    })?;
    Ok(Answer::json(text))
}

async fn open(browser: Browser, admitted: Extension<Admitted>) -> Result<Answer, Failure> {
    let url = percent_decode_str(admitted.query.split('&').next().unwrap_or_default());
    let url = Some(url.decode_utf8_lossy()).filter(|url| url::Url::parse(url).is_ok());
    let create = CreateTarget { url: url.as_deref().unwrap_or("about:blank") };
    let target_id = &call_guarded(&browser, create).await?.target_id;
    let target = browser.link.call_browser(GetTargetInfo { target_id }).await?.target_info;
    Ok(pretty(describe(&target, &admitted)))
}

async fn activate(browser: Browser, Path(target): Path<TargetId>) -> Result<Answer, Failure> {
    call_guarded(&browser, ActivateTarget { target_id: &target }).await?;
    Ok(Answer::text("Target activated"))
}

async fn close(browser: Browser, Path(target): Path<TargetId>) -> Result<Answer, Failure> {
    call_guarded(&browser, CloseTarget { target_id: &target }).await?;
    repeat_close(&browser.link, target);
    Ok(Answer::text("Target is closing"))
}

async fn call_guarded<C: Call>(browser: &GuardedBrowser, call: C) -> Result<C::Reply, Failure> {
    browser.check_call(&call, "http client")?;
    Ok(browser.link.call_browser(call).await?)
}

fn describe(target: &TargetInfo, admitted: &Admitted) -> Value {
    let id = &target.target_id;
    json!({
        "description": "",
        "id": id,
        "title": target.title,
        "type": target.r#type,
        "url": target.url,
        "webSocketDebuggerUrl": format!("{}/devtools/page/{id}", admitted.socket_base),
    })
}

fn pretty(value: Value) -> Answer {
    Answer::json(format!("{value:#}\n"))
}

impl From<CallError> for Failure {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Refused => Self::no_such_target(),
            other => Self::new(StatusCode::BAD_GATEWAY, other),
        }
    }
}
