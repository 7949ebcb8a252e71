//! The prompts that ask a person on behalf of one client. A retry joins the open prompt, or gets
//! the same refusal.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use fillgate_rules::fill::form::Step;
use fillgate_rules::fill::{CodeShape, Consents, check_place};
use fillgate_rules::{Code, Field, Item, Kind, LoaderId, Origin, Refusal, Scope, Secret, TabId};
use fillgate_vault::managers::Source;
use fillgate_vault::{Exception, TypedCode};
use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::form_view::FormView;
use super::order::Checkout;
use super::{Caller, FillRequest, first_login};
use crate::browser::CallError;
use crate::browser::cdp::page::GetFrameTree;
use crate::page::TabLock;
use crate::services::approval::{Answer, Order, Prompt, Question, Rejection, Unanswered};
use crate::services::managers;
use crate::services::reporter::RETRY_WINDOW;

const PAGE_POLL_INTERVAL: Duration = Duration::from_millis(200);
const TYPED_CODE_LIFETIME: Duration = Duration::from_secs(120);

pub struct PendingPrompt {
    question: Question,
    item: Item,
    page: AskingPage,
    frames: Vec<Origin>,
    details: Details,
}

/// What only some kinds of question need.
#[derive(Default)]
struct Details {
    checkout: Option<Checkout>,
    code_shape: CodeShape,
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
    codes: HashMap<(String, LoaderId), (Secret, Instant)>,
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
        if pending.is_for_first_login() && prompts.not_to_be_saved.contains(&pending.page.origin) {
            return Err(pending.declined());
        }
        if !caller.presence().attended {
            return match pending.question {
                // The person left while the total was read, and the verdict says what that means.
                Question::Approve { is_card: true, .. } => Ok(()),
                _ => Err(pending.nobody_to_ask(caller)),
            };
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
    /// Returns the code that a person typed for this item on this page, if it fits the boxes
    /// that the page has now.
    pub fn code(
        &mut self,
        item: &Item,
        document: &LoaderId,
        shape: &CodeShape,
    ) -> Option<TypedCode> {
        self.codes.retain(|_, (_, given)| given.elapsed() < TYPED_CODE_LIFETIME);
        let (code, _) = self.codes.get(&(item.handle.clone(), document.clone()))?;
        Some(TypedCode::new(item, shape.read(code).ok()?))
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
        let mut pending = Self::on(page, question, item);
        pending.list_frames(view, steps);
        Ok(pending)
    }

    fn on(page: AskingPage, question: Question, item: &Item) -> Box<Self> {
        let (item, frames, details) = (item.clone(), Vec::new(), Details::default());
        Box::new(Self { question, item, page, frames, details })
    }

    pub fn code(
        item: &Item,
        shape: CodeShape,
        lock: &TabLock,
        view: &FormView,
        steps: &[Step],
    ) -> Result<Box<Self>, Refusal> {
        let question = Question::Code { item: item.name.clone(), length: shape.length() };
        let mut pending = Self::new(question, item, lock, view, steps)?;
        pending.details.code_shape = shape;
        Ok(pending)
    }

    pub fn approval_on(item: &Item, page: AskingPage) -> Box<Self> {
        let (is_card, may_last) = (item.kind == Kind::Payment, Consents::may_last(item));
        let question =
            Question::Approve { item: item.name.clone(), is_card, may_last, order: None };
        Self::on(page, question, item)
    }

    /// Builds the prompt for an approval. An approval covers the item's other fields too, so the
    /// prompt also lists the frames that hold those. A frame that is missed here, or that loads
    /// later, gets a question of its own.
    pub async fn approval(
        caller: &Caller,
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
        if let Question::Approve { is_card: true, order, .. } = &mut pending.question {
            let checkout = Checkout::read(caller, lock, item).await?;
            let mut consents = caller.consents.lock();
            let earlier = consents.note_totals(item, &view.top.loader, &checkout.totals);
            *order = Some(Order {
                total: checkout.totals.plain().map(str::to_owned),
                has_changed: earlier.is_some(),
                earlier_total: earlier.and_then(|it| it.plain()).map(str::to_owned),
            });
            pending.details.checkout = Some(checkout);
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

    /// The total is left out, so that changing it does not undo a refusal.
    fn key(&self) -> (Question, LoaderId) {
        let mut question = self.question.clone();
        if let Question::Approve { order, .. } = &mut question {
            *order = None;
        }
        (question, self.page.document.clone())
    }

    fn is_for_first_login(&self) -> bool {
        matches!(self.question, Question::SaveLogin | Question::UseLogin { .. })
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
        let is_needed = |scope: &Scope| self.is_for_first_login() || scope.has(&self.item.handle);
        let checkout = self.details.checkout.as_ref();
        let total_changed = OptionFuture::from(checkout.map(|it| it.changed(&caller, &self.item)));
        let withdrawn = async {
            tokio::select! {
                () = caller.vaults.until(|| self.is_outdated(&caller).then_some(())) => Ok(()),
                Some(()) = total_changed => Ok(()),
                () = self.page.gone(&caller) => Err(Refusal::from(CallError::Closed)),
                () = caller.gone.cancelled() => Ok(()),
                () = caller.services.agent.may_no_longer_ask(is_needed) => Ok(()),
            }
        };
        let outcome = self.put(&caller, prompt, withdrawn).await;
        let recent = &mut caller.prompts.lock().recent;
        match &outcome {
            Ok(()) => recent.remove(&self.key()),
            Err(refusal) => {
                recent.insert(self.key(), State::Refused(refusal.clone(), Instant::now()))
            }
        };
        outcome
    }

    /// Returns whether the vault has changed so that this is no longer the thing to ask.
    fn is_outdated(&self, caller: &Caller) -> bool {
        let (then, page) = (&self.item, &self.page.origin);
        let changed = |matters: &dyn Fn(&Item) -> bool| {
            let is_placed_alike = |now: &Item| {
                let allows = |item: &Item, frame| item.frame_origins.contains(frame);
                now.origins.contains(page) == then.origins.contains(page)
                    && self.frames.iter().all(|frame| allows(now, frame) == allows(then, frame))
            };
            caller.vaults.current(&then.handle).is_some_and(|now| {
                now.is_none_or(|now| {
                    now.name != then.name || !is_placed_alike(&now) || matters(&now)
                })
            })
        };
        match &self.question {
            Question::SaveLogin | Question::UseLogin { .. } => first_login::question(caller, page)
                .is_ok_and(|now| now.as_ref() != Some(&self.question)),
            Question::Approve { .. } | Question::ChangePassword { .. } => {
                changed(&|now| now.ask != then.ask)
            }
            Question::Code { .. } => changed(&|now| !now.codes || now.fields.contains(&Field::Otp)),
            Question::Box { field, name, .. } => {
                changed(&|now| now.boxes.contains(&format!("{field} {name}")))
            }
            Question::Bind { .. } => {
                changed(&|now| now.origins.is_empty() != then.origins.is_empty())
            }
            _ => false,
        }
    }

    /// Shows the prompt until an answer works, or it is withdrawn.
    async fn put(
        &self,
        caller: &Arc<Caller>,
        prompt: Prompt,
        withdrawn: impl Future<Output = Result<(), Refusal>>,
    ) -> Result<(), Refusal> {
        let (doubted, has_failed) = (&Mutex::default(), &AtomicBool::new(false));
        // The outcome is `None` if the person says no.
        let outcome = async {
            let open = caller.services.process.approvals.open(prompt)?;
            if let Some(checkout) = &self.details.checkout {
                open.show_pictures(checkout.camera(caller));
            }
            let take = move |answer| async move {
                if matches!(answer, Answer::No) {
                    return Ok(None);
                }
                let taken = self.take(caller, answer, doubted).await;
                has_failed.store(matches!(taken, Err(Rejection::Failed(_))), Ordering::Relaxed);
                taken.map(|()| Some(Ok(())))
            };
            open.until_taken(withdrawn.map(Some), take).await
        };
        let (outcome, has_failed) = (outcome.await, has_failed.load(Ordering::Relaxed));
        match outcome {
            Ok(Some(outcome)) => outcome,
            Err(Unanswered::Unattended) => Ok(()),
            // The person agreed, and gave up only because the vault failed.
            Ok(None) | Err(Unanswered::TimedOut) if has_failed => Err(Code::VaultUnavailable
                .because("the person's answer could not be saved; fillgate's log says why")),
            Ok(None) => {
                if self.is_for_first_login() {
                    caller.prompts.lock().not_to_be_saved.insert(self.page.origin.clone());
                }
                Err(self.declined())
            }
            Err(Unanswered::TimedOut) => Err(Code::ApprovalTimeout
                .because("nobody answered in time; tell the person, then try again")),
            Err(Unanswered::TooMany) => {
                Err(Code::LimitExceeded.because("too many questions are waiting for the person"))
            }
        }
    }

    /// Carries out any answer but a no. `doubted` is the last code that looked mistyped.
    async fn take(
        &self,
        caller: &Caller,
        answer: Answer,
        doubted: &Mutex<Option<Secret>>,
    ) -> Result<(), Rejection> {
        let Self { item, page: AskingPage { document, origin, .. }, details, .. } = self;
        let offered = match &self.question {
            Question::UseLogin { logins } => &logins[..],
            _ => &[],
        };
        let (local, handle) = (&caller.vaults.local, item.handle.clone());
        match (&self.question, answer) {
            (Question::Bind { .. }, Answer::Yes) => {
                let (page, frames) = (origin.clone(), self.frames.clone());
                local.write(move |vault| managers::bind(vault, &handle, &page, &frames)).await?;
            }
            (Question::Box { field, name, .. }, Answer::Yes) => {
                let exception = Exception::Box(format!("{field} {name}"));
                local.write(move |vault| vault.allow(&handle, exception)).await?;
            }
            (Question::Approve { .. }, Answer::Yes) => {
                let shown = self.frames.iter().chain([origin]).cloned().collect();
                let totals = details.checkout.as_ref().map(|it| it.totals.clone());
                let (totals, now) = (totals.unwrap_or_default(), Instant::now());
                caller.consents.lock().approve_order(item, document, shown, totals, now);
            }
            (Question::ChangePassword { .. }, Answer::Yes) => {
                caller.consents.lock().approve_change(item, Instant::now());
            }
            (_, Answer::Session) => caller.consents.lock().approve_for_session(item),
            (_, Answer::Login { username, password }) => {
                first_login::save(caller, item, offered, &username, password).await?;
            }
            (_, Answer::Use { handle }) => {
                let login = offered.iter().find(|login| login.handle == handle);
                first_login::choose(caller, login.ok_or_else(Rejection::gone)?, origin).await?;
            }
            (Question::Code { .. }, Answer::Text { text }) => {
                let code = details.code_shape.read(&text).map_err(Rejection::Invalid)?;
                if let Some(doubt) = details.code_shape.doubt(&code)
                    && doubted.lock().replace(code.clone()).as_ref() != Some(&code)
                {
                    let reason = format!("{doubt}; if it is right, enter it again");
                    return Err(Rejection::Invalid(reason));
                }
                let key = (item.handle.clone(), document.clone());
                caller.prompts.lock().codes.insert(key, (code, Instant::now()));
            }
            _ => return Err(Rejection::gone()),
        }
        Ok(())
    }

    fn declined(&self) -> Refusal {
        match self.is_for_first_login() {
            true => Code::SaveDeclined.because(format!(
                "the person chose not to save a login for {}; do not ask again",
                self.page.origin
            )),
            false => {
                Code::Declined.because("the person declined; do not try again unless they ask")
            }
        }
    }

    fn nobody_to_ask(&self, caller: &Caller) -> Refusal {
        Code::PromptUnavailable.because(match self.is_for_first_login() {
            true => format!(
                "no login is saved for {}, and nobody can be asked for one; {}, or answer in \
                 `fillgate approve`",
                self.page.origin,
                first_login::remedy(caller, &self.page.origin)
            ),
            false if matches!(self.question, Question::ChangePassword { .. }) => format!(
                "changing the password of {:?} needs a person's approval, and nobody can be asked; \
                 they can run `fillgate approve`, or give a named agent --change-passwords",
                self.item.name
            ),
            false => format!(
                "{:?} needs an answer from a person, and nobody can be asked; they can run `fillgate approve` or `fillgate console`",
                self.item.name
            ),
        })
    }
}
