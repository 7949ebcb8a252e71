//! The prompts that ask a person on behalf of one client. A retry joins the open prompt, or gets
//! the same refusal.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use fillgate_rules::fill::form::Step;
use fillgate_rules::fill::{Consents, check_place};
use fillgate_rules::{Code, Item, Kind, LoaderId, Origin, Refusal, Scope, Secret, TabId};
use fillgate_vault::managers::Source;
use fillgate_vault::{Exception, TypedCode};
use tokio::sync::watch;

use super::form_view::FormView;
use super::{Caller, FillRequest, first_login};
use crate::browser::CallError;
use crate::browser::cdp::page::GetFrameTree;
use crate::page::TabLock;
use crate::services::approval::{Answer, Prompt, Question, Unanswered};
use crate::services::reporter::RETRY_WINDOW;

const PAGE_POLL_INTERVAL: Duration = Duration::from_millis(200);
const TYPED_CODE_LIFETIME: Duration = Duration::from_secs(120);
const CODE_LENGTH: std::ops::RangeInclusive<usize> = 4..=64;

pub struct PendingPrompt {
    question: Question,
    item: Item,
    page: AskingPage,
    frames: Vec<Origin>,
}

/// The page load that a question is about.
#[derive(Clone)]
pub struct AskingPage {
    pub origin: Origin,
    /// The browser's own dialog for HTTP authentication has no page whose end could be seen.
    tab: Option<TabId>,
    document: LoaderId,
}

#[derive(Default)]
pub struct Prompts {
    /// These questions are open or were just refused. Each belongs to one page load.
    recent: HashMap<(Question, LoaderId), State>,
    /// A person typed these codes. The key is the item's handle and the page load.
    codes: HashMap<(String, LoaderId), (TypedCode, Instant)>,
    not_to_be_saved: HashSet<Origin>,
    /// A placeholder that names no item does not ask to unlock these again.
    pub left_locked: HashSet<Source>,
}

enum State {
    Open(watch::Receiver<Result<(), Refusal>>),
    Refused(Refusal, Instant),
}

/// Asks a person the question. `Ok` means that the fill should be judged again.
pub async fn ask(caller: &Arc<Caller>, pending: PendingPrompt) -> Result<(), Refusal> {
    let mut outcome = {
        let mut prompts = caller.prompts.lock();
        if pending.question == Question::SaveLogin
            && prompts.not_to_be_saved.contains(&pending.page.origin)
        {
            return Err(pending.declined());
        }
        if !caller.presence().attended {
            return Err(pending.nobody_to_ask());
        }
        prompts.recent.retain(
            |_, state| !matches!(state, State::Refused(_, at) if at.elapsed() > RETRY_WINDOW),
        );
        let state = prompts.recent.entry(pending.key()).or_insert_with(|| {
            // The prompt runs in its own task, so that it outlives a client's timeout.
            let (sender, outcome) = watch::channel(Ok(()));
            let caller = caller.clone();
            tokio::spawn(async move { sender.send(pending.settle(caller).await) });
            State::Open(outcome)
        });
        match state {
            State::Open(outcome) => outcome.clone(),
            State::Refused(refusal, last_tried) => {
                *last_tried = Instant::now();
                return Err(refusal.clone());
            }
        }
    };
    let _ = outcome.changed().await;
    outcome.borrow().clone()
}

impl Prompts {
    /// Returns the code that a person typed for this item on this page.
    pub fn code(&mut self, item: &Item, document: &LoaderId) -> Option<TypedCode> {
        self.codes.retain(|_, (_, given)| given.elapsed() < TYPED_CODE_LIFETIME);
        let (code, _) = self.codes.get(&(item.handle.clone(), document.clone()))?;
        Some(code.clone())
    }

    pub fn forget_code(&mut self, item: &Item, document: &LoaderId) {
        self.codes.remove(&(item.handle.clone(), document.clone()));
    }
}

impl AskingPage {
    pub(super) fn of(lock: &TabLock, view: &FormView) -> Option<Self> {
        let (tab, document) = (Some(lock.id.clone()), view.top.loader.clone());
        Some(Self { origin: view.page()?.clone(), tab, document })
    }

    pub(super) fn of_dialog(origin: &Origin, document: &LoaderId) -> Self {
        Self { origin: origin.clone(), tab: None, document: document.clone() }
    }

    pub async fn gone(&self, caller: &Caller) {
        let link = &caller.browser.link;
        let Some(tab) = &self.tab else { return std::future::pending().await };
        let Ok(session) = link.own_session_on(&tab.target()).await else { return };
        loop {
            tokio::time::sleep(PAGE_POLL_INTERVAL).await;
            match link.call(&session, GetFrameTree {}).await {
                Ok(tree) if tree.frame_tree.frame.loader_id == self.document => {}
                Err(CallError::Timeout) => {}
                _ => return,
            }
        }
    }
}

impl PendingPrompt {
    pub fn new(
        question: Question,
        item: &Item,
        lock: &TabLock,
        view: &FormView,
        steps: &[Step],
    ) -> Result<Box<Self>, Refusal> {
        let page = AskingPage::of(lock, view).ok_or_else(|| Refusal::from(CallError::Closed))?;
        let mut pending = Box::new(Self { question, item: item.clone(), page, frames: Vec::new() });
        pending.list_frames(view, steps);
        Ok(pending)
    }

    pub fn approval_on(item: &Item, page: AskingPage) -> Box<Self> {
        let (is_card, may_last) = (item.kind == Kind::Payment, Consents::may_last(item));
        let question = Question::Approve { item: item.name.clone(), is_card, may_last };
        Box::new(Self { question, item: item.clone(), page, frames: Vec::new() })
    }

    /// Builds the prompt for an approval. An approval covers the item's other fields too, so the
    /// prompt also lists the frames that hold those. A frame that is missed here, or that loads
    /// later, gets a question of its own.
    pub async fn approval(
        item: &Item,
        request: &FillRequest,
        lock: &TabLock,
        view: &FormView,
        steps: &[Step],
    ) -> Result<Box<Self>, Refusal> {
        let page = AskingPage::of(lock, view).ok_or_else(|| Refusal::from(CallError::Closed))?;
        let mut pending = Self::approval_on(item, page);
        pending.list_frames(view, steps);
        let has_other_origins = item.origins.len() + item.frame_origins.len() > 1;
        let whole = FillRequest::Form { item: None };
        if has_other_origins
            && matches!(request, FillRequest::Typed { .. })
            && let Ok(form) = FormView::of_form(lock, false).await
            && let Ok(mut steps) = form.steps(&whole, item)
        {
            steps.retain(|step| {
                item.fields.contains(&step.field) && check_place(item, &form.place(step)).is_ok()
            });
            pending.list_frames(&form, &steps);
        }
        Ok(pending)
    }

    fn list_frames(&mut self, view: &FormView, steps: &[Step]) {
        for frame in steps.iter().filter_map(|step| view.place(step).frame) {
            if frame != self.page.origin && !self.frames.contains(&frame) {
                self.frames.push(frame);
            }
        }
    }

    fn key(&self) -> (Question, LoaderId) {
        (self.question.clone(), self.page.document.clone())
    }

    async fn settle(self, caller: Arc<Caller>) -> Result<(), Refusal> {
        let prompt = Prompt {
            id: rand::random(),
            question: self.question.clone(),
            page: Some(self.page.origin.clone()),
            frames: self.frames.clone(),
            agent: caller.services.agent.name.clone(),
            client: caller.id.clone(),
            expires: SystemTime::now() + caller.services.process.config.approval_timeout(),
        };
        let is_needed =
            |scope: &Scope| self.question == Question::SaveLogin || scope.has(&self.item.handle);
        let outcome = tokio::select! {
            answer = caller.services.process.approvals.ask(prompt) => self.take(&caller, answer),
            () = self.page.gone(&caller) => Err(Refusal::from(CallError::Closed)),
            () = caller.gone.cancelled() => Ok(()),
            () = caller.services.agent.may_no_longer_ask(is_needed) => Ok(()),
        };
        let recent = &mut caller.prompts.lock().recent;
        match &outcome {
            Ok(()) => recent.remove(&self.key()),
            Err(refusal) => {
                recent.insert(self.key(), State::Refused(refusal.clone(), Instant::now()))
            }
        };
        outcome
    }

    fn take(&self, caller: &Caller, answer: Result<Answer, Unanswered>) -> Result<(), Refusal> {
        let Self { item, page: AskingPage { document, .. }, .. } = self;
        match answer {
            Ok(Answer::Yes) if matches!(self.question, Question::Bind { .. }) => {
                caller.vaults.managers.bind(item, &self.page.origin, &self.frames)?;
            }
            Ok(Answer::Yes) if matches!(self.question, Question::Box { .. }) => {
                self.save_box(caller)?
            }
            Ok(Answer::Yes) => {
                let shown = self.frames.iter().chain([&self.page.origin]).cloned().collect();
                caller.consents.lock().approve(item, document, shown, Instant::now());
            }
            Ok(Answer::Session) => caller.consents.lock().approve_for_session(item),
            Ok(Answer::Login { username, password }) => {
                first_login::save(
                    &caller.vaults.local.vault,
                    &caller.services.agent,
                    item,
                    &username,
                    password,
                )?;
            }
            Ok(Answer::Text { text }) => {
                let code = Secret::new(text.expose().replace(char::is_whitespace, ""));
                if !CODE_LENGTH.contains(&code.expose().len()) {
                    return Err(
                        Code::Declined.because("what the person gave is no code; try again")
                    );
                }
                let key = (item.handle.clone(), document.clone());
                caller
                    .prompts
                    .lock()
                    .codes
                    .insert(key, (TypedCode::new(item, code), Instant::now()));
            }
            Ok(Answer::No) => {
                if self.question == Question::SaveLogin {
                    caller.prompts.lock().not_to_be_saved.insert(self.page.origin.clone());
                }
                return Err(self.declined());
            }
            Err(Unanswered::Unattended) => {}
            Err(Unanswered::TimedOut) => {
                return Err(Code::ApprovalTimeout
                    .because("nobody answered in time; tell the person, then try again"));
            }
            Err(Unanswered::TooMany) => {
                return Err(
                    Code::LimitExceeded.because("too many questions are waiting for the person")
                );
            }
        }
        Ok(())
    }

    fn save_box(&self, caller: &Caller) -> Result<(), Refusal> {
        let Question::Box { field, name, .. } = &self.question else { return Ok(()) };
        let exception = Exception::Box(format!("{field} {name}"));
        caller.vaults.local.vault.allow(&self.item.handle, exception).map_err(|error| {
            tracing::error!("{error}");
            Code::VaultUnavailable.because("the approval can't be saved; fillgate's log says why")
        })
    }

    fn declined(&self) -> Refusal {
        match self.question {
            Question::SaveLogin => Code::SaveDeclined.because(format!(
                "the person chose not to save a login for {}; do not ask again",
                self.page.origin
            )),
            _ => Code::Declined.because("the person declined; do not try again unless they ask"),
        }
    }

    fn nobody_to_ask(&self) -> Refusal {
        Code::PromptUnavailable.because(match self.question {
            Question::SaveLogin => format!(
                "no login is saved for {}, and nobody can be asked for one; a person can run \
                 `fillgate vault add` or `fillgate approve`",
                self.page.origin
            ),
            _ => format!(
                "{:?} needs an answer from a person, and nobody can be asked; they can run `fillgate approve` or `fillgate console`",
                self.item.name
            ),
        })
    }
}
