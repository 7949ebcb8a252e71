//! One attempt at a fill, which inspects the page and decides the next step.

use std::time::{Duration, Instant, SystemTime};

use fillgate_rules::fill::form::{self, Control, Step};
use fillgate_rules::fill::{Intent, Verdict, choose, judge, would_allow};
use fillgate_rules::{Code, Field, Item, Kind, Placeholder, Refusal, Scope, VerifiedDocument};
use fillgate_vault::{ValueSource, VaultItem};
use futures_util::future::BoxFuture;

use super::form_view::FormView;
use super::prompts::PendingPrompt;
use super::{Fill, FillRequest, first_login, write};
use crate::guard::sealed;
use crate::page::TabLock;
use crate::services::approval::Question;
use crate::services::audit::Subject;

/// This pause lets a page replace the fields that depend on one that was just filled.
const SETTLE: Duration = Duration::from_millis(100);

pub enum Next {
    Done,
    Ask(Box<PendingPrompt>),
    After(Duration),
    Await(BoxFuture<'static, Result<(), Refusal>>),
}

impl Fill<'_> {
    pub(super) async fn attempt(&mut self) -> Result<Next, Refusal> {
        let browser = &self.caller.browser;
        let lock = browser.tabs.lock(&self.tab.target()).await?;
        let view = FormView::inspect(&lock, &self.request).await?;
        self.require_same(&view)?;
        let vault = self.caller.vaults.local.snapshot()?;
        let wanted = self.wanted();
        let managed = self.manager_items(&wanted)?;
        if let Some(next) = self.list_first(&managed, &vault, &wanted, view.page()) {
            return Ok(next);
        }
        let items = || vault.items().chain(&managed.items);
        let item = match choose(items(), &wanted, view.page()) {
            Ok(item) => item,
            Err(refusal) if refusal.code != Code::UnknownItem => return Err(refusal),
            Err(refusal) => {
                let is_here = |item: &Item| view.page().is_some_and(|p| item.origins.contains(p));
                let has_login = items().any(|item| item.kind == Kind::Login && is_here(item));
                return match self.search_managers(&managed, &wanted, &lock, &view).await? {
                    Some(next) => Ok(next),
                    None if has_login => Err(refusal),
                    None => self.offer_to_save(&lock, &view, &wanted, refusal).await,
                };
            }
        };
        self.subject.item = Some(item.name.clone());
        self.subject.handle = Some(item.handle.clone());
        if let Some(next) = self.offer_origins(item, &lock, &view).await? {
            return Ok(next);
        }

        let mut steps = view.steps(&self.request, item)?;
        steps.retain(|step| !self.done.contains(&step.field));
        if matches!(self.request, FillRequest::Form { .. }) {
            self.note_missing(item, &steps);
            steps.retain(|step| item.fields.contains(&step.field));
        }
        let mut documents = self.check(item, &lock, &view, &steps).await?;
        // A later attempt does not ask the person again for a field that the page just rejected.
        let was_rejected = |step: &Step, document: &VerifiedDocument| {
            self.rejected.contains(&step.field) && self.must_ask(item, step, document)
        };
        (steps, documents) =
            steps.into_iter().zip(documents).filter(|(step, to)| !was_rejected(step, to)).unzip();
        let requester = self.caller.requester(self.caller.library.silent_retries(&self.request));
        for step in &steps {
            let handle = &view.handles[step.controls.start];
            let place = (&handle.document.loader, handle.node);
            let subject = Subject { field: Some(step.field), ..self.subject.clone() };
            if let Some(wait) = sealed::before_fill(
                &browser.interceptor,
                requester,
                self.tab,
                item,
                &subject,
                step.field,
                place,
            )? {
                return Ok(Next::Await(wait));
            }
        }
        if steps.iter().zip(&documents).any(|(step, to)| self.must_ask(item, step, to)) {
            let pending =
                PendingPrompt::approval(item, &self.request, &lock, &view, &steps).await?;
            return Ok(Next::Ask(pending));
        }
        if let Some(next) = self.read_first(&managed, item, &steps) {
            return Ok(next);
        }
        let stored =
            managed.get(&self.caller.vaults.managers, item).or_else(|| vault.get(&item.handle));
        self.write_all(&stored.ok_or_else(item_changed)?, &lock, &view, &steps, &documents).await
    }

    /// Writes each step. A field that can't be written does not stop the others.
    async fn write_all(
        &mut self,
        stored: &VaultItem,
        lock: &TabLock,
        view: &FormView,
        steps: &[Step],
        documents: &[VerifiedDocument],
    ) -> Result<Next, Refusal> {
        let (item, done_before) = (stored.item(), self.done.len());
        for (step, document) in steps.iter().zip(documents) {
            self.subject.field = Some(step.field);
            self.subject.frame.clone_from(&document.place().frame);
            // Nothing is awaited between this check and the release, since the person could leave
            // meanwhile.
            let (control, now) = (view.control(step), Instant::now());
            let scope = self.caller.services.agent.scope();
            let intent = self.intent(&scope, step, &control);
            let verdict = judge(item, intent, document, &self.caller.consents.lock(), now)?;
            let Verdict::Allow(grant) = verdict else { return Ok(Next::After(Duration::ZERO)) };
            let Some(source) = self.source_of(item, step.field, view) else {
                let question = Question::Code { item: item.name.clone() };
                return PendingPrompt::new(question, item, lock, view, steps).map(Next::Ask);
            };
            let is_sealed =
                item.is_sealed(step.field, self.caller.services.process.config.sealed_by_default());
            let sealing = is_sealed
                .then(|| write::Sealing { renewal: grant.renewal(), source: source.clone() });
            let value = stored.release(grant, &source).ok_or_else(item_changed)?;
            // A sealed code needs no wait, since it is generated when its request is sent.
            if let Some(wait) = value.wait().filter(|_| !is_sealed) {
                return Ok(Next::After(wait));
            }
            let typed = match &self.request {
                FillRequest::Typed { placeholder, .. } => placeholder.clone(),
                _ => Placeholder::new(&item.name, step.field),
            };
            let write_job = write::FieldWrite {
                caller: self.caller,
                lock,
                view,
                step,
                item,
                typed,
                subject: &self.subject,
            };
            let outcome = write_job.write(value, sealing).await;
            if outcome.as_ref().err().is_none_or(|failure| failure.reached_page) {
                self.caller.consents.lock().spend(item, step.field, document);
            }
            match outcome {
                Ok(()) => self.note_done(item, step.field, view),
                Err(write::Failure { refusal, reached_page }) => {
                    self.rejected.extend(reached_page.then_some(step.field));
                    self.failures.insert(step.field, (refusal, self.subject.clone()));
                }
            }
        }
        if self.done.is_empty() && self.failures.is_empty() {
            return Err(Code::NoField.because("the item has no value for any field of this page"));
        }
        let may_find_more = !self.done.is_empty()
            && !self.missing.is_empty()
            && done_before == 0
            && item.kind != Kind::Login;
        Ok(if may_find_more { Next::After(SETTLE) } else { Next::Done })
    }

    /// Refuses steps that no approval could allow, and returns each one's document. It grants
    /// nothing, so `item` may be one that is only proposed.
    pub(super) async fn check(
        &mut self,
        item: &Item,
        lock: &TabLock,
        view: &FormView,
        steps: &[Step],
    ) -> Result<Vec<VerifiedDocument>, Refusal> {
        for step in steps {
            let place = view.place(step);
            self.subject.frame.clone_from(&place.frame);
            would_allow(
                item,
                self.intent(&self.caller.services.agent.scope(), step, &view.control(step)),
                &place,
            )?;
        }
        let documents = steps.iter().map(|step| &*view.handles[step.controls.start].document);
        let provenance = &self.caller.browser.interceptor.provenance;
        provenance.check_page(lock, &view.top, documents.collect()).await
    }

    fn intent<'a>(&'a self, scope: &'a Scope, step: &Step, control: &'a Control) -> Intent<'a> {
        let (client, presence) = (&self.caller.id, self.caller.presence());
        Intent { client, scope, presence, field: step.field, control }
    }

    fn must_ask(&self, item: &Item, step: &Step, document: &VerifiedDocument) -> bool {
        self.caller.consents.lock().must_ask(item, step.field, document, Instant::now())
    }

    /// Returns where the field's value comes from, or `None` for a code that a person has yet to
    /// type.
    fn source_of(&self, item: &Item, field: Field, view: &FormView) -> Option<ValueSource> {
        match item.fields.contains(&field) {
            true => Some(ValueSource::Stored(SystemTime::now())),
            false => {
                self.caller.prompts.lock().code(item, &view.top.loader).map(ValueSource::Typed)
            }
        }
    }

    fn require_same(&mut self, view: &FormView) -> Result<(), Refusal> {
        let now = view.identity();
        let first = self.identity.get_or_insert_with(|| now.clone());
        if first.0 != now.0 {
            return Err(Refusal::from(crate::browser::CallError::Closed));
        }
        if *first != now {
            return Err(
                Code::WrongField.because("the focus moved while the fill waited; try again")
            );
        }
        self.subject.origin = view.page().cloned();
        self.subject.document = Some(now.0);
        Ok(())
    }

    /// Returns the placeholder that would choose the same item as the request.
    fn wanted(&self) -> Placeholder {
        match &self.request {
            FillRequest::Typed { placeholder, .. } => placeholder.clone(),
            FillRequest::Form { item } => {
                Placeholder { item: item.clone(), field: Field::Password }
            }
            FillRequest::Code { item } => Placeholder { item: item.clone(), field: Field::Otp },
        }
    }

    /// Offers to save a login for the page, but only if that login could then be filled.
    async fn offer_to_save(
        &mut self,
        lock: &TabLock,
        view: &FormView,
        wanted: &Placeholder,
        refusal: Refusal,
    ) -> Result<Next, Refusal> {
        let is_sign_in =
            wanted.item.is_none() && matches!(wanted.field, Field::Username | Field::Password);
        let Some(page) = view.page().filter(|_| is_sign_in) else {
            return Err(refusal);
        };
        let item = first_login::unsaved(page);
        let steps = view.steps(&self.request, &item)?;
        self.check(&item, lock, view, &steps).await?;
        PendingPrompt::new(Question::SaveLogin, &item, lock, view, &steps).map(Next::Ask)
    }

    fn note_missing(&mut self, item: &Item, steps: &[Step]) {
        let is_wanted = |field: &Field| item.fields.contains(field) || *field == Field::Cvc;
        let on_page: Vec<_> = steps.iter().map(|step| step.field).filter(is_wanted).collect();
        let is_split = |field: &Field| matches!(field, Field::ExpMonth | Field::ExpYear);
        let mut missing = [form::essential_fields(item), on_page].concat();
        if missing.iter().chain(&self.done).any(is_split) {
            missing.retain(|field| *field != Field::Expiry);
            missing.extend([Field::ExpMonth, Field::ExpYear]);
        }
        missing.retain(|field| !self.done.contains(field));
        missing.sort();
        missing.dedup();
        self.missing = missing;
    }

    fn note_done(&mut self, item: &Item, field: Field, view: &FormView) {
        if field == Field::Otp {
            self.caller.prompts.lock().forget_code(item, &view.top.loader);
        }
        self.missing.retain(|missing| *missing != field);
        self.failures.remove(&field);
        self.done.push(field);
    }
}

fn item_changed() -> Refusal {
    Code::VaultUnavailable.because("the item changed; try again")
}
