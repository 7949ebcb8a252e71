//! A fill's runs of the commands in the config. Each needs a grant, and runs once for a fill.

use std::sync::Arc;
use std::time::{Duration, Instant};

use fillgate_rules::fill::form::{Control, Step};
use fillgate_rules::fill::{Grant, Verdict, judge};
use fillgate_rules::{Ask, Code, Field, Item, Kind, Origin, Refusal, VerifiedDocument};
use fillgate_vault::managers::Source;
use fillgate_vault::{TypedCode, VaultItem};
use parking_lot::Mutex;

use super::attempt::Next;
use super::form_view::FormView;
use super::{Fill, FillRequest};
use crate::services::used_codes;

#[derive(Default)]
pub struct CommandRuns {
    /// Each is an item's handle and a field.
    started: Vec<(String, Field)>,
    code: Arc<Mutex<Option<TypedCode>>>,
}

impl CommandRuns {
    /// Returns the code that a command printed for this fill.
    pub fn code(&self) -> Option<TypedCode> {
        self.code.lock().clone()
    }
}

impl Fill<'_> {
    /// Runs the commands for the steps' secrets. The next attempt judges the page again.
    pub(super) fn run_commands_first(
        &mut self,
        stored: &VaultItem,
        view: &FormView,
        steps: &[Step],
        documents: &[VerifiedDocument],
    ) -> Result<Option<Next>, Refusal> {
        let (item, scope) = (stored.item(), self.caller.services.agent.scope());
        let has_code = match &self.request {
            FillRequest::Typed { placeholder, .. } => placeholder.code.is_some(),
            _ => false,
        };
        let mut grants = Vec::new();
        for (step, document) in steps.iter().zip(documents) {
            let own = view.control(step);
            let shared = has_code.then(|| Control { confirmed: Some(Field::Otp), ..own.clone() });
            let wanted = [(step.field, own)].into_iter().chain(shared.map(|it| (Field::Otp, it)));
            for (field, control) in wanted.filter(|(field, _)| self.needs_command(item, *field)) {
                let (intent, consents) =
                    (self.intent(&scope, field, &control), self.caller.consents.lock());
                match judge(item, intent, document, &consents, Instant::now())? {
                    Verdict::Allow(grant) => grants.push(grant),
                    Verdict::Ask => return Ok(Some(Next::After(Duration::ZERO))),
                }
            }
        }
        if grants.is_empty() { Ok(None) } else { self.run_commands(grants).map(Some) }
    }

    pub(super) fn needs_command(&self, item: &Item, field: Field) -> bool {
        Source::of_item(&item.handle) == Some(Source::Command)
            && field.is_secret()
            && item.fields.contains(&field)
            && !self.command_runs.started.contains(&(item.handle.clone(), field))
    }

    pub(super) fn run_commands(&mut self, mut grants: Vec<Grant>) -> Result<Next, Refusal> {
        let (manager, _) = self.caller.vaults.managers.one(Source::Command)?;
        grants.dedup_by_key(|grant| grant.field());
        let started = grants.iter().map(|grant| (grant.item().handle.clone(), grant.field()));
        self.command_runs.started.extend(started);
        let (code, tab) = (self.command_runs.code.clone(), self.tab.clone());
        Ok(Next::Await(Box::pin(async move {
            for grant in grants {
                let (item, field) = (grant.item().clone(), grant.field());
                let take = |code: &_| used_codes::take_printed(&item.handle, code, &tab);
                let printed = manager.run_command(grant, take).await.map_err(|error| {
                    let name = &item.name;
                    Code::VaultUnavailable
                        .because(format!("the {field} command of {name:?} {error}"))
                })?;
                if printed.is_some() {
                    *code.lock() = printed;
                }
            }
            Ok(())
        })))
    }
}

/// Returns the item whose command gives a login's code, if the login has none itself. That is the
/// one of the same name, and it is judged by its own origins and rules.
pub fn code_item<'a>(login: &Item, items: &'a [Item], page: Option<&Origin>) -> Option<&'a Item> {
    let is_here = |item: &Item| page.is_some_and(|page| item.origins.contains(page));
    let has_code = |item: &Item| item.fields.contains(&Field::Otp);
    let is_free = login.kind == Kind::Login && login.codes && login.ask == Ask::Never;
    if !is_free || has_code(login) || !is_here(login) {
        return None;
    }
    let name = Source::Command.prefixed(Source::unprefixed(&login.name));
    items.iter().find(|item| item.answers_to(&name) && has_code(item) && is_here(item))
}
