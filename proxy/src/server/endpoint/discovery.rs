//! Chrome's `/json` routes, answered over the link so that they never name the upstream.

use fillgate_rules::cdp::Command;
use fillgate_rules::{ClientId, TargetId};
use hyper::{Method, StatusCode};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::auth::AdmittedRequest;
use super::{Answer, failure};
use crate::browser::CallError;
use crate::browser::cdp::Call;
use crate::browser::cdp::target::{
    ActivateTarget, CloseTarget, CreateTarget, GetTargetInfo, GetTargets, TargetInfo,
};
use crate::guard::GuardedBrowser;
use crate::services::audit::Subject;

pub async fn answer(
    browser: &GuardedBrowser,
    method: &Method,
    admitted: &AdmittedRequest,
) -> Answer {
    let pretty = |value: Value| format!("{value:#}\n");
    let result = match admitted.route()[..] {
        ["json", "version"] => Ok(pretty(version(browser, admitted))),
        ["json"] | ["json", "list"] => {
            if let Err(answer) = check(browser, &GetTargets::ALL) {
                return answer;
            }
            list(browser, admitted).await.map(pretty)
        }
        ["json", "new"] if method == Method::PUT => {
            let url = percent_decode_str(admitted.query.split('&').next().unwrap_or_default());
            let url = Some(url.decode_utf8_lossy()).filter(|url| url::Url::parse(url).is_ok());
            let create = CreateTarget { url: url.as_deref().unwrap_or("about:blank") };
            if let Err(answer) = check(browser, &create) {
                return answer;
            }
            open(browser, admitted, create).await.map(pretty)
        }
        ["json", "new"] => return failure(StatusCode::METHOD_NOT_ALLOWED, "/json/new takes PUT"),
        ["json", "activate", target] => {
            let call = ActivateTarget { target_id: &TargetId::new(target) };
            if let Err(answer) = check(browser, &call) {
                return answer;
            }
            browser.link.call_browser(call).await.map(|_| "Target activated".into())
        }
        ["json", "close", target] => {
            let call = CloseTarget { target_id: &TargetId::new(target) };
            if let Err(answer) = check(browser, &call) {
                return answer;
            }
            browser.link.call_browser(call).await.map(|_| "Target is closing".into())
        }
        ["json", "protocol"] => return protocol(browser).await,
        _ => return failure(StatusCode::NOT_FOUND, "there is no such route"),
    };
    match result {
        Ok(text) => (StatusCode::OK, text),
        Err(CallError::Refused) => failure(StatusCode::NOT_FOUND, "there is no such target"),
        Err(error) => failure(StatusCode::BAD_GATEWAY, &error.to_string()),
    }
}

fn version(browser: &GuardedBrowser, admitted: &AdmittedRequest) -> Value {
    let about = &browser.about.version;
    json!({
        "Browser": about.product,
        "Protocol-Version": about.protocol_version,
        "User-Agent": about.user_agent,
        "V8-Version": about.js_version,
        // Blink froze this number, and Chrome reports it as a constant.
        "WebKit-Version": format!("537.36 ({})", about.revision),
        "webSocketDebuggerUrl": format!("{}/devtools/browser", admitted.socket_base),
    })
}

async fn list(browser: &GuardedBrowser, admitted: &AdmittedRequest) -> Result<Value, CallError> {
    let mut targets = browser.link.call_browser(GetTargets::ALL).await?.target_infos;
    // Simple clients take the first entry for the page to drive.
    targets.sort_by_key(|target| !target.is_page());
    Ok(targets.iter().map(|target| describe(target, admitted)).collect())
}

/// A route is held to the same rules as the command that it stands for.
fn check<C: Call>(browser: &GuardedBrowser, call: &C) -> Result<(), Answer> {
    let command = Command::parse(&Command::encode(0, C::METHOD, &json!(call).to_string(), None));
    let command = command.map_err(|bad| failure(StatusCode::BAD_REQUEST, &bad.message))?;
    browser.check(&command, None).map_err(|refusal| {
        browser.interceptor.report(
            &ClientId::new("http client"),
            None,
            &refusal,
            &Subject::default(),
        );
        (StatusCode::FORBIDDEN, format!("{refusal}\n"))
    })
}

async fn open(
    browser: &GuardedBrowser,
    admitted: &AdmittedRequest,
    create: CreateTarget<'_>,
) -> Result<Value, CallError> {
    let target_id = &browser.link.call_browser(create).await?.target_id;
    Ok(describe(
        &browser.link.call_browser(GetTargetInfo { target_id }).await?.target_info,
        admitted,
    ))
}

/// Chrome serves this over HTTP alone, so a browser on a pipe can't give it.
async fn protocol(browser: &GuardedBrowser) -> Answer {
    let Some(upstream) = &browser.about.upstream else {
        return failure(StatusCode::NOT_IMPLEMENTED, "a browser on a pipe has no /json/protocol");
    };
    match upstream.protocol().await {
        Ok(text) => (StatusCode::OK, text),
        Err(_) => failure(StatusCode::BAD_GATEWAY, "the browser did not give its protocol"),
    }
}

fn describe(target: &TargetInfo, admitted: &AdmittedRequest) -> Value {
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
