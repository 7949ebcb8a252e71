//! One attempt at a fill, which inspects the page and decides the next step.

use std::sync::Arc;
use std::time::{Duration, Instant};

use fillgate_rules::fill::form::{self, Control, Step};
use fillgate_rules::fill::{Intent, check_place, choose, would_allow};
use fillgate_rules::{Code, Field, Item, Kind, Placeholder, Refusal, Scope, VerifiedDocument};
use futures_util::future::BoxFuture;

use super::form_view::FormView;
use super::prompts::{self, PendingPrompt};
use super::{Caller, Fill, FillRequest, commands, first_login};
use crate::guard::sealed;
use crate::page::TabLock;
use crate::services::approval::Question;
use crate::services::audit::Subject;

pub enum Next {
    Done,
    Ask(Box<PendingPrompt>),
    After(Duration),
    Await(BoxFuture<'static, Result<(), Refusal>>),
}

impl Next {
    /// Returns whether the fill is done.
    pub async fn wait(self, caller: &Arc<Caller>) -> Result<bool, Refusal> {
        match self {
            Self::Done => return Ok(true),
            Self::Ask(pending) => prompts::ask(caller, *pending).await?,
            Self::Await(work) => work.await?,
            Self::After(pause) => tokio::time::sleep(pause).await,
        }
        Ok(false)
    }
}

impl Fill<'_> {
    pub(super) async fn attempt(&mut self) -> Result<Next, Refusal> {
        let browser = &self.caller.browser;
        let lock = browser.tabs.lock(&self.tab.target()).await?;
        let view = FormView::inspect(&lock, &self.request).await?;
        self.require_same(&view)?;
        self.join_with_last(&view);
        let vault = self.caller.vaults.local.snapshot().await?;
        let mut wanted = self.wanted();
        if wanted.field == Field::NewPassword
            && let Some(next) = self.find_sign_up(&mut wanted, &vault, &lock, &view).await?
        {
            return Ok(next);
        }
        let managed = self.manager_items(&wanted)?;
        if let Some(next) = self.list_first(&managed, &vault, &wanted, view.page()) {
            return Ok(next);
        }
        if let Some(next) = self.read_for_extra(&managed, &wanted, &view) {
            return Ok(next);
        }
        let local = vault.candidates(&wanted, view.page());
        let items = || local.iter().copied().chain(&managed.items);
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
        let code_item = commands::code_item(item, &managed.items, view.page());
        let item = code_item.filter(|_| wanted.field == Field::Otp).unwrap_or(item);
        self.subject.item = Some(item.name.clone());
        self.subject.handle = Some(item.handle.clone());
        if let Some(next) = self.offer_origins(item, &lock, &view).await? {
            return Ok(next);
        }

        let mut steps = view.steps(&self.request, item)?;
        steps.retain(|step| !self.done.contains(&step.field));
        if matches!(self.request, FillRequest::Form { .. }) {
            self.note_missing(item, &steps);
            // A sign-up's password is refused with its reason, and not left out in silence.
            let is_pending = |step: &Step| step.field == Field::Password && item.is_sign_up();
            steps.retain(|step| item.fields.contains(&step.field) || is_pending(step));
        }
        self.check_served(item, &view, &steps).await?;
        if let Some(next) = self.offer_box(item, &lock, &view, &steps).await? {
            return Ok(next);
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
        if let Some(next) = self.prepare_password(item, &lock, &view, &steps).await? {
            return Ok(next);
        }
        if steps.iter().zip(&documents).any(|(step, to)| self.must_ask(item, step, to)) {
            let pending =
                PendingPrompt::approval(self.caller, item, &self.request, &lock, &view, &steps)
                    .await?;
            return Ok(Next::Ask(pending));
        }
        if let Some(next) = self.read_first(&managed, item, &steps) {
            return Ok(next);
        }
        let stored =
            managed.get(&self.caller.vaults.managers, item).or_else(|| vault.get(&item.handle));
        let stored = stored.ok_or_else(item_changed)?;
        if let Some(next) = self.run_commands_first(&stored, &view, &steps, &documents)? {
            return Ok(next);
        }
        self.write_all(&stored, &lock, &view, &steps, &documents).await
    }

    /// Turns a code that is typed behind its item's password into one fill of both.
    fn join_with_last(&mut self, view: &FormView) {
        let last = self.caller.last_typed.lock();
        if let FillRequest::Typed { placeholder, .. } = &mut self.request
            && let Some((place, earlier)) = &*last
            && *place == view.identity()
            && view.is_appending()
            && let Some(both) = earlier.followed_by(placeholder)
        {
            (*placeholder, self.is_continued) = (both, true);
        }
    }

    /// Refuses a key or an extra field for a box that a script has made to look right.
    async fn check_served(
        &self,
        item: &Item,
        view: &FormView,
        steps: &[Step],
    ) -> Result<(), Refusal> {
        for step in steps.iter().filter(|step| step.field.is_custom()) {
            let control = view.control(step).as_known_to(item, |field| field == step.field);
            let may_go_on = control.admits(item.kind, step.field).is_ok()
                || control.entry_to_confirm(item.kind, step.field).is_some();
            if may_go_on && check_place(item, &view.place(step)).is_ok() {
                let handle = &view.handles[step.controls.start];
                sealed::check_served(&self.caller.browser.interceptor, handle, item, step.field)
                    .await?;
            }
        }
        Ok(())
    }

    /// Asks a person about a box that nothing on the page explains, if the fill could then go on.
    async fn offer_box(
        &mut self,
        item: &Item,
        lock: &TabLock,
        view: &FormView,
        steps: &[Step],
    ) -> Result<Option<Next>, Refusal> {
        let [step] = steps else { return Ok(None) };
        let control = view.control(step).as_known_to(item, |field| field == step.field);
        let entry = control.entry_to_confirm(item.kind, step.field);
        let may_ask = self.caller.presence().attended && !self.caller.vaults.is_read_only();
        let Some(entry) = entry.filter(|_| may_ask) else {
            return Ok(None);
        };
        self.check(&Item { boxes: vec![entry], ..item.clone() }, lock, view, steps).await?;
        let (name, label) = (control.title().to_owned(), control.label.clone());
        let question = Question::Box { item: item.name.clone(), field: step.field, name, label };
        PendingPrompt::new(question, item, lock, view, steps).map(|it| Some(Next::Ask(it)))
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
                self.intent(&self.caller.services.agent.scope(), step.field, &view.control(step)),
                &place,
            )?;
        }
        let documents = steps.iter().map(|step| &*view.handles[step.controls.start].document);
        let provenance = &self.caller.browser.interceptor.provenance;
        provenance.check_page(lock, &view.top, documents.collect()).await
    }

    pub(super) fn intent<'a>(
        &'a self,
        scope: &'a Scope,
        field: Field,
        control: &'a Control,
    ) -> Intent<'a> {
        let (client, presence) = (&self.caller.id, self.caller.presence());
        let may_change_passwords = self.caller.services.agent.permissions().change_passwords;
        Intent { client, scope, presence, may_change_passwords, field, control }
    }

    fn must_ask(&self, item: &Item, step: &Step, document: &VerifiedDocument) -> bool {
        // A new password has a question of its own.
        step.field != Field::NewPassword
            && self.caller.consents.lock().must_ask(item, step.field, document, Instant::now())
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
            FillRequest::Form { item } => Placeholder::of(item.clone(), Field::Password),
            FillRequest::Code { item } => Placeholder::of(item.clone(), Field::Otp),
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
        if self.caller.vaults.is_read_only() {
            return Err(Code::UnknownItem.because(format!(
                "no login is saved for {page}, and the vault is read-only here; where it is \
                 written, {}",
                first_login::remedy(self.caller, page)
            )));
        }
        match first_login::question(self.caller, page)? {
            Some(question) => {
                PendingPrompt::new(question, &item, lock, view, &steps).map(Next::Ask)
            }
            // The vault has changed since this attempt read it.
            None => Ok(Next::After(Duration::ZERO)),
        }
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
}

pub(super) fn item_changed() -> Refusal {
    Code::VaultUnavailable.because("the item changed; try again")
}
