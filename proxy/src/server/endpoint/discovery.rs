//! Chrome's `/json` routes, answered over the link so that they never name the upstream.

use fillgate_rules::ClientId;
use fillgate_rules::cdp::Command;
use hyper::{Method, StatusCode};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::auth::AdmittedRequest;
use super::{Answer, failure};
use crate::browser::CallError;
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
            if let Err(answer) = check(browser, "Target.getTargets", &json!({})) {
                return answer;
            }
            list(browser, admitted).await.map(pretty)
        }
        ["json", "new"] if method == Method::PUT => {
            let url = percent_decode_str(admitted.query.split('&').next().unwrap_or_default());
            let url = Some(url.decode_utf8_lossy()).filter(|url| url::Url::parse(url).is_ok());
            let params = json!({ "url": url.unwrap_or("about:blank".into()) });
            if let Err(answer) = check(browser, "Target.createTarget", &params) {
                return answer;
            }
            open(browser, admitted, params).await.map(pretty)
        }
        ["json", "new"] => return failure(StatusCode::METHOD_NOT_ALLOWED, "/json/new takes PUT"),
        ["json", "activate", target] => {
            if let Err(answer) = check(browser, "Target.activateTarget", &json!({})) {
                return answer;
            }
            on_target(browser, "Target.activateTarget", target)
                .await
                .map(|_| "Target activated".into())
        }
        ["json", "close", target] => {
            if let Err(answer) = check(browser, "Target.closeTarget", &json!({})) {
                return answer;
            }
            on_target(browser, "Target.closeTarget", target)
                .await
                .map(|_| "Target is closing".into())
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
    let about = &browser.about;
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
    let found =
        browser.link.call(browser.link.own_session(), "Target.getTargets", json!({})).await?;
    let mut targets: Vec<_> = found["targetInfos"].as_array().into_iter().flatten().collect();
    // Simple clients take the first entry for the page to drive.
    targets.sort_by_key(|target| target["type"] != "page");
    Ok(targets.into_iter().map(|target| describe(target, admitted)).collect())
}

/// A route is held to the same rules as the command that it stands for.
fn check(browser: &GuardedBrowser, method: &str, params: &Value) -> Result<(), Answer> {
    let command = Command::parse(&Command::encode(0, method, &params.to_string(), None));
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
    params: Value,
) -> Result<Value, CallError> {
    let created =
        browser.link.call(browser.link.own_session(), "Target.createTarget", params).await?;
    let target = created["targetId"].as_str().ok_or(CallError::Malformed)?;
    Ok(describe(&on_target(browser, "Target.getTargetInfo", target).await?["targetInfo"], admitted))
}

async fn on_target(
    browser: &GuardedBrowser,
    method: &str,
    target: &str,
) -> Result<Value, CallError> {
    browser.link.call(browser.link.own_session(), method, json!({ "targetId": target })).await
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

fn describe(target: &Value, admitted: &AdmittedRequest) -> Value {
    let id = target["targetId"].as_str().unwrap_or_default();
    json!({
        "description": "",
        "id": id,
        "title": target["title"],
        "type": target["type"],
        "url": target["url"],
        "webSocketDebuggerUrl": format!("{}/devtools/page/{id}", admitted.socket_base),
    })
}
