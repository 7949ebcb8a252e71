//! The end of an attempt, which gets a grant and a value for each step, and has it written.

use std::time::{Duration, Instant, SystemTime};

use fillgate_rules::fill::form::{Control, Step};
use fillgate_rules::fill::{CodeShape, Release, Verdict, judge};
use fillgate_rules::{Code, Field, Item, Kind, Placeholder, Refusal, VerifiedDocument};
use fillgate_vault::managers::Source;
use fillgate_vault::{CodeLife, ValueSource, VaultItem};

use super::attempt::{Next, item_changed};
use super::form_view::FormView;
use super::prompts::PendingPrompt;
use super::write::{Failure, FieldWrite, Granted};
use super::{Fill, FillRequest, order};
use crate::page::TabLock;
use crate::services::used_codes;

/// This pause lets a page replace the fields that depend on one that was just filled or focused.
const SETTLE: Duration = Duration::from_millis(100);
const MAX_CODE_WAIT: Duration = Duration::from_secs(120);

/// Why a step has no value yet.
enum Pending {
    Approval,
    Code,
}

impl Fill<'_> {
    /// Writes each step. A field that can't be written does not stop the others.
    pub(super) async fn write_all(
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
            let typed = match &self.request {
                FillRequest::Typed { placeholder, .. } => placeholder.clone(),
                _ => Placeholder::new(&item.name, step.field),
            };
            // Each field may change the total, as a card's number does where it adds a fee.
            if item.kind == Kind::Payment {
                let totals = order::totals(self.caller, self.tab, item).await?;
                self.caller.consents.lock().note_totals(item, &view.top.loader, &totals);
            }
            // These checks come after each long wait, since the person could leave meanwhile.
            let control = view.control(step);
            // A box that a code shares with the password says nothing about the code.
            let shape = match step.field {
                Field::Otp => CodeShape::of(&control, step.controls.len()),
                _ => CodeShape::default(),
            };
            let value = self.grant(stored, step.field, &control, document, view, &shape)?;
            let shared = Control { confirmed: Some(Field::Otp), ..control };
            let code =
                typed.code.map(|_| self.grant(stored, Field::Otp, &shared, document, view, &shape));
            let (value, code) = match (value, code.transpose()?.transpose()) {
                (Ok(value), Ok(code)) => (value, code),
                (Err(Pending::Approval), _) | (_, Err(Pending::Approval)) => {
                    return Ok(Next::After(Duration::ZERO));
                }
                _ => return PendingPrompt::code(item, shape, lock, view, steps).map(Next::Ask),
            };
            let by_default = self.caller.services.process.config.sealed_by_default();
            let is_sealed = item.is_sealed(step.field, by_default);
            let life = code.as_ref().unwrap_or(&value).value.life();
            if let Some(wait) = life.and_then(|life| code_wait(item, life, is_sealed, view, step)) {
                return (wait <= MAX_CODE_WAIT).then_some(Next::After(wait)).ok_or_else(|| {
                    Code::LimitExceeded
                        .because("the code has been used, and the next is minutes away")
                });
            }
            if step.field.is_secret() && !self.is_continued {
                let (tab, page) = (self.tab.clone(), view.top.loader.clone());
                let release = Release { tab, page, handle: item.handle.clone(), field: step.field };
                self.caller.repeats.lock().admit(release, Instant::now())?;
            }
            let by_keys = !matches!(self.request, FillRequest::Typed { by_keys: false, .. });
            let (caller, subject, stand_in) = (self.caller, &self.subject, self.stand_in.as_ref());
            let job = FieldWrite {
                caller,
                lock,
                view,
                step,
                item,
                typed: &typed,
                subject,
                by_keys,
                stand_in,
            };
            let outcome = job.write(value, code, is_sealed).await;
            if outcome.as_ref().err().is_none_or(|failure| failure.reached_page) {
                for field in [step.field].into_iter().chain(typed.code.map(|_| Field::Otp)) {
                    self.caller.consents.lock().spend(item, field, document);
                    // The next fill must ask again, also if the page did not keep this code.
                    if field == Field::Otp {
                        self.caller.prompts.lock().forget_code(item, &view.top.loader);
                    }
                    if field == Field::Otp && !is_sealed && self.command_runs.code().is_some() {
                        used_codes::spend_printed(&item.handle, self.tab);
                    }
                }
            }
            match outcome {
                Ok(()) => self.note_done(typed, view),
                Err(Failure { has_changed: true, .. })
                    if !matches!(self.request, FillRequest::Typed { .. })
                        && !self.has_restarted =>
                {
                    self.has_restarted = true;
                    return Ok(Next::After(SETTLE));
                }
                Err(Failure { refusal, reached_page, .. }) => {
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

    fn grant(
        &self,
        stored: &VaultItem,
        field: Field,
        control: &Control,
        document: &VerifiedDocument,
        view: &FormView,
        shape: &CodeShape,
    ) -> Result<Result<Granted, Pending>, Refusal> {
        let (item, scope) = (stored.item(), self.caller.services.agent.scope());
        let intent = self.intent(&scope, field, control);
        let verdict = judge(item, intent, document, &self.caller.consents.lock(), Instant::now())?;
        let Verdict::Allow(grant) = verdict else { return Ok(Err(Pending::Approval)) };
        let is_printed =
            field == Field::Otp && Source::of_item(&item.handle) == Some(Source::Command);
        let source = match item.fields.contains(&field) || field == Field::NewPassword {
            true if is_printed => self.command_runs.code().map(ValueSource::Typed),
            true => Some(ValueSource::Stored(SystemTime::now())),
            false => self
                .caller
                .prompts
                .lock()
                .code(item, &view.top.loader, shape)
                .map(ValueSource::Typed),
        };
        let Some(source) = source else { return Ok(Err(Pending::Code)) };
        let renewal = grant.renewal();
        let value = stored.release(grant, &source).ok_or_else(item_changed)?;
        Ok(Ok(Granted { value, renewal, source }))
    }

    fn note_done(&mut self, typed: Placeholder, view: &FormView) {
        let field = typed.field;
        *self.caller.last_typed.lock() = Some((view.identity(), typed));
        self.missing.retain(|missing| *missing != field);
        self.failures.remove(&field);
        self.done.push(field);
    }
}

/// Returns how long a fill must wait for a code that the site will take. A sealed code is computed
/// and taken when its request is sent, and waits here too, where no page's timeout is running.
fn code_wait(
    item: &Item,
    life: CodeLife,
    is_sealed: bool,
    view: &FormView,
    step: &Step,
) -> Option<Duration> {
    let handle = &view.handles[step.controls.start];
    let owner = format!("{} {}", handle.document.loader, handle.node);
    match is_sealed {
        true => used_codes::wait_if_used(&item.handle, life),
        false => used_codes::take_or_wait(&item.handle, life, &owner),
    }
}
