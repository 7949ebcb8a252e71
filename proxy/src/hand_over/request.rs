//! `Vault.handOver`: asks the person to take a tab, and waits until they have given it back.

use std::future::pending;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use fillgate_rules::{ClientId, Code, Origin, Refusal, TabId};
use futures_util::future::ok;
use serde_json::{Value, json};

use super::{Ending, HandOver, HandOvers, Host, tab_closed};
use crate::browser::cdp::target::{ActivateTarget, GetTargetInfo};
use crate::fill::Caller;
use crate::services::approval::{Answer, Prompt, Question, Unanswered};

pub const MAX_REASON_CHARS: usize = 500;
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// The hand-over's own timeout ends this question first.
const GIVE_BACK_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

/// Returns the command's result. Dropping the future withdraws the question, but leaves a tab that
/// has been taken with the person.
pub async fn request(
    all: &Arc<HandOvers>,
    caller: &Caller,
    tab: &TabId,
    reason: &str,
) -> Result<Value, Refusal> {
    let is_callers = |host: &Host| Arc::ptr_eq(&host.browser, caller.browser());
    let host = all.hosts().into_iter().find(is_callers).ok_or_else(tab_closed)?;
    let hand_over = match all.having(&host, tab) {
        Some(known) => known,
        None => ask(all, host, caller, tab, reason).await?,
    };
    match hand_over.ended().await {
        (Ending::GivenBack, origin) => Ok(json!({ "origin": origin })),
        (Ending::Declined, _) => Err(Code::Declined
            .because("the person gave the tab back without doing it; do not ask again")),
        (Ending::Lapsed, _) => Err(Code::ApprovalTimeout.because(
            "the person took the tab and did not give it back in time; look at the page again",
        )),
        (Ending::Closed, _) => Err(tab_closed()),
        (Ending::Unmaskable, _) => Err(Code::VaultUnavailable.because(
            "what the person typed can't be masked, so the tab was closed; fillgate's log says why",
        )),
    }
}

async fn ask(
    all: &Arc<HandOvers>,
    host: Host,
    caller: &Caller,
    tab: &TabId,
    reason: &str,
) -> Result<Arc<HandOver>, Refusal> {
    let nobody = || {
        Code::PromptUnavailable
            .because("nobody is there to take the tab; the person can run `fillgate console`")
    };
    if !caller.presence().attended {
        return Err(nobody());
    }
    let (link, about, target_id) = (&host.browser.link, &host.browser.about, &tab.target());
    let describe = || link.call_browser(GetTargetInfo { target_id });
    let page = Origin::of_url(&describe().await.map_err(|_| tab_closed())?.target_info.url);
    let reason = host.services.masks.live().text(reason.to_owned()).into_string();
    let has_window = !about.headless && !about.is_remote();
    let question = Question::HandOver { reason: reason.clone(), tab: tab.clone(), has_window };
    let prompt =
        host.prompt(question, page, &caller.id, host.services.process.config.approval_timeout());
    // The person may take the tab unasked, or for another client's question.
    let settled_elsewhere = async {
        while all.having(&host, tab).is_none() && describe().await.is_ok() {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    };
    let answer = tokio::select! {
        answer = host.ask(prompt) => answer,
        () = settled_elsewhere => return all.having(&host, tab).ok_or_else(tab_closed),
        () = host.services.agent.may_no_longer_ask(|_| true) => return Err(nobody()),
    };
    let in_window = match answer {
        Ok(Answer::Yes) => None,
        Ok(Answer::InWindow { afresh }) => Some(afresh),
        Ok(_) => {
            return Err(
                Code::Declined.because("the person declined; do not ask again unless they say so")
            );
        }
        Err(Unanswered::Unattended) => return Err(nobody()),
        Err(Unanswered::TimedOut) => {
            return Err(Code::ApprovalTimeout
                .because("nobody took the tab in time; tell the person, then try again"));
        }
        Err(Unanswered::TooMany) => {
            return Err(
                Code::LimitExceeded.because("too many questions are waiting for the person")
            );
        }
    };
    let hand_over = all.take(host, tab, caller.id.clone(), Some(reason)).await?;
    if let Some(afresh) = in_window {
        let it = hand_over.clone();
        tokio::spawn(async move { it.closing.run_until_cancelled(it.use_window(afresh)).await });
    }
    Ok(hand_over)
}

impl HandOver {
    /// Brings the tab to the front, and asks at the terminal when the person is done.
    async fn use_window(&self, afresh: bool) {
        let is_ready = match afresh {
            true => self.load_afresh().await.is_ok(),
            false => self.wait_for(|view| view.page(&self.tab).is_some()).await.is_ok(),
        };
        let link = self.link();
        link.notify(link.own_session(), ActivateTarget { target_id: &self.tab.target() });
        loop {
            let question = Question::GiveBack { is_ready };
            let prompt = self.host.prompt(question, None, &self.client, GIVE_BACK_TIMEOUT);
            match self.host.ask(prompt).await {
                Ok(Answer::Yes) => return self.end(Ending::GivenBack),
                Ok(_) => return self.end(Ending::Declined),
                // The person may still be at the window, and open another terminal.
                Err(_) => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
    }
}

impl Host {
    async fn ask(&self, prompt: Prompt) -> Result<Answer, Unanswered> {
        self.services.process.approvals.open(prompt)?.until_taken(pending(), ok).await
    }

    pub(super) fn prompt(
        &self,
        question: Question,
        page: Option<Origin>,
        client: &ClientId,
        lasts: Duration,
    ) -> Prompt {
        Prompt {
            id: rand::random(),
            question,
            page,
            frames: Vec::new(),
            agent: self.services.agent.name.clone(),
            client: client.clone(),
            expires: SystemTime::now() + lasts,
        }
    }
}
