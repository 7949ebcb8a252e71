//! The stream that an open page reads: a line of JSON with the whole state, each time that it
//! changes. Sessions are attended while it is read. A space between two lines shows that the proxy
//! is still running.

use std::convert::Infallible;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use fillgate_rules::Origin;
use fillgate_vault::managers::ManagerOverrides;
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio::time::sleep;

use super::call::{ConsoleState, Failure, Outcome};
use super::{Console, MAX_PAGES, tabs};
use crate::hand_over::HandOver;
use crate::services::approval::{Approver, Prompt};
use crate::services::audit::Audit;
use crate::services::clients::Connected;
use crate::services::console_tokens::Proof;

/// Other processes write the vault and the audit log too, so their files are polled.
const FILE_POLL_INTERVAL: Duration = Duration::from_millis(250);
const HEARTBEAT: Duration = Duration::from_secs(1);
/// A reload must not refuse the prompts that are open.
const RELOAD_GRACE: Duration = Duration::from_secs(2);

struct Page {
    console: Arc<Console>,
    proof: Proof,
    approver: Option<Approver>,
    prompts: watch::Receiver<Vec<Prompt>>,
    clients: watch::Receiver<Connected>,
    hand_overs: watch::Receiver<Vec<Arc<HandOver>>>,
    shown: Value,
    _permit: OwnedSemaphorePermit,
}

pub async fn watch(
    State(console): ConsoleState,
    Extension(proof): Extension<Proof>,
) -> Outcome<impl IntoResponse> {
    let permit = console.pages.clone().try_acquire_owned().map_err(|_| {
        let reason = format!("the console is open in {MAX_PAGES} tabs already; close one");
        Failure::new(StatusCode::TOO_MANY_REQUESTS, reason)
    })?;
    let approver = console.parts.approvals.attend();
    let page = Page {
        proof,
        prompts: approver.prompts(),
        approver: Some(approver),
        clients: console.parts.clients.watch(),
        hand_overs: console.parts.hand_overs.watch(),
        console,
        shown: Value::Null,
        _permit: permit,
    };
    let lines = futures_util::stream::unfold(page, async |mut page| {
        Some((Ok::<_, Infallible>(page.next_line().await?), page))
    });
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], axum::body::Body::from_stream(lines)))
}

impl Page {
    async fn next_line(&mut self) -> Option<String> {
        let silent_since = Instant::now();
        while self.console.parts.console_tokens.is_valid(&self.proof) {
            let mut state = self.state();
            if state != self.shown {
                self.shown = state.clone();
                // The page may be at the far end of a tunnel, with another clock.
                state["now"] =
                    humantime::format_rfc3339_millis(SystemTime::now()).to_string().into();
                return Some(format!("{state}\n"));
            }
            if silent_since.elapsed() >= HEARTBEAT {
                return Some(" ".into());
            }
            tokio::select! {
                Ok(()) = self.prompts.changed() => {}
                Ok(()) = self.clients.changed() => {}
                Ok(()) = self.hand_overs.changed() => {}
                () = sleep(FILE_POLL_INTERVAL) => {}
            }
        }
        None
    }

    fn state(&mut self) -> Value {
        let parts = &self.console.parts;
        let home = parts.vault.home();
        let managers = parts.managers.installed().iter();
        let errors: Vec<_> = managers.map(|it| it.error().map(|why| why.to_string())).collect();
        let items = (
            parts.vault.revision(),
            ManagerOverrides::revision(home),
            parts.managers.revision(),
            errors,
        );
        let prompts = self.prompts.borrow_and_update();
        // The list of hand-overs stands for the terminal's question about each.
        let is_shown = |prompt: &&Prompt| !prompt.question.is_standing();
        json!({
            "proof": self.proof,
            "listen": parts.listen,
            "unattended": parts.unattended,
            "read_only": home.is_read_only(),
            "recording": parts.record_sessions,
            "prompts": prompts.iter().filter(is_shown).map(shown).collect::<Value>(),
            "hand_overs": self.hand_overs.borrow_and_update().iter().map(tabs::shown).collect::<Value>(),
            "clients": self.clients.borrow_and_update().values().collect::<Vec<_>>(),
            "revisions": {
                "items": digest(items),
                "agents": digest(parts.vault.agents_revision()),
                "activity": digest(Audit::new(home.clone()).revision()),
            },
        })
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        let approver = self.approver.take();
        tokio::spawn(async move {
            sleep(RELOAD_GRACE).await;
            drop(approver);
        });
    }
}

/// Returns an origin with its registrable domain, since a look-alike can hide behind a long host
/// name.
pub fn place(origin: &Origin) -> Value {
    json!({ "origin": origin, "site": origin.site() })
}

fn shown(prompt: &Prompt) -> Value {
    let mut shown = json!(prompt);
    shown["page"] = prompt.page.as_ref().map(place).into();
    shown["frames"] = prompt.frames.iter().map(place).collect();
    shown
}

fn digest(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:x}", hasher.finish())
}
