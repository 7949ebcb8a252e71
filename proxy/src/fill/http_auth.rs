//! A placeholder in a client's answer to HTTP authentication. The value goes to the browser's
//! network stack, and is never in a page.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use fillgate_rules::fill::form::Step;
use fillgate_rules::fill::{Challenge, Verdict, choose, judge};
use fillgate_rules::{
    Code, ContextId, Field, LoaderId, Origin, Placeholder, Refusal, Secret, TabId,
};
use fillgate_vault::{Released, ValueSource};

use super::attempt::{Next, item_changed};
use super::prompts::{AskingPage, PendingPrompt};
use super::{Caller, Fill, FillRequest, MAX_ATTEMPTS, kept_changing};

/// Returns the username or the password that `text` stands for, and reports a refusal. Text that is
/// no placeholder stands for itself.
pub async fn credential(
    caller: &Arc<Caller>,
    (tab, context): (&TabId, &ContextId),
    challenge: &Challenge,
    field: Field,
    text: String,
) -> Result<Secret, Refusal> {
    if !Placeholder::is_attempted_in(&text) {
        return Ok(Secret::new(text));
    }
    let given = Placeholder::parse(&text).filter(|it| it.field == field && it.code.is_none());
    let placeholder = given.clone().unwrap_or(Placeholder::of(None, field));
    let request =
        FillRequest::Typed { placeholder: placeholder.clone(), hint: None, by_keys: false };
    let mut fill = Fill::new(caller, tab, request);
    let outcome = async {
        given.ok_or_else(|| {
            Code::BadPlaceholder
                .because(format!("give {{{{vault:ITEM.{field}}}}} on its own as the {field}"))
        })?;
        let origin = challenge.origin()?;
        fill.subject.origin = Some(origin.clone());
        for _ in 0..MAX_ATTEMPTS {
            match fill.attempt_challenge(&placeholder, origin, context).await? {
                Ok(value) => return Ok(value),
                Err(next) => drop(next.wait(caller).await?),
            }
        }
        Err(kept_changing())
    };
    let outcome = outcome.await;
    outcome.inspect_err(|refusal| caller.report(Some(tab), refusal, &fill.subject))
}

impl Fill<'_> {
    async fn attempt_challenge(
        &mut self,
        wanted: &Placeholder,
        origin: &Origin,
        context: &ContextId,
    ) -> Result<Result<Secret, Next>, Refusal> {
        let (caller, field) = (self.caller, wanted.field);
        let (vault, managed) = (caller.vaults.local.snapshot().await?, self.manager_items(wanted)?);
        if let Some(next) = self.list_first(&managed, &vault, wanted, Some(origin)) {
            return Ok(Err(next));
        }
        let loader = LoaderId::new(format!("{} {origin}", self.tab));
        let page = AskingPage::of_dialog(origin, &loader);
        let local = vault.candidates(wanted, Some(origin)).into_iter();
        let item = match choose(local.chain(&managed.items), wanted, Some(origin)) {
            Ok(item) => item,
            Err(refusal) if refusal.code != Code::UnknownItem => return Err(refusal),
            Err(refusal) => {
                return self.unlock_first(&managed, wanted, Some(page))?.map(Err).ok_or(refusal);
            }
        };
        (self.subject.item, self.subject.handle) =
            (Some(item.name.clone()), Some(item.handle.clone()));
        let stored = managed.get(&caller.vaults.managers, item).or_else(|| vault.get(&item.handle));
        let stored = stored.ok_or_else(item_changed)?;

        let interceptor = &caller.browser.interceptor;
        let check = || {
            interceptor.provenance.check_challenge(&caller.browser.link, context, origin, &loader)
        };
        let dialog = check()?;
        let (scope, control) = (caller.services.agent.scope(), Challenge::control(item, field)?);
        let intent = self.intent(&scope, field, &control);
        let verdict =
            judge(stored.item(), intent, &dialog, &caller.consents.lock(), Instant::now())?;
        let Verdict::Allow(grant) = verdict else {
            return Ok(Err(Next::Ask(PendingPrompt::approval_on(item, page))));
        };
        if let Some(next) = self.read_first(&managed, item, &[Step { field, controls: 0..0 }]) {
            return Ok(Err(next));
        }
        if self.needs_command(item, field) {
            return self.run_commands(vec![grant]).map(Err);
        }
        let bound = stored.release(grant, &ValueSource::Stored(SystemTime::now()));
        let value = match bound.ok_or_else(item_changed)?.open(&caller.id, &loader)? {
            Released::Public(text) => Secret::new(text),
            Released::Secret { value, .. } => {
                interceptor.seals.raw.note_authenticated(context);
                value
            }
        };
        caller.consents.lock().spend(item, field, &dialog);
        caller.services.reporter.record_fill(&caller.id, self.tab, &self.subject).await?;
        // A client may have turned off certificate checks meanwhile.
        check().map(|_| Ok(value))
    }
}
