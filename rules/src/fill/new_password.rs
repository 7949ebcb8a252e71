//! Decides who may change a password, and which pending one an agent may commit.

use std::time::{Duration, Instant};

use super::choose;
use crate::model::{Code, Field, Item, Placeholder, Refusal};

/// An approval lasts this long, so that a form which comes back with an error can be filled again.
const APPROVAL_LIFETIME: Duration = Duration::from_secs(600);

/// The changes of password that a person has approved for one client.
#[derive(Debug, Default)]
pub(super) struct ChangeConsents(Vec<ChangeConsent>);

#[derive(Debug)]
struct ChangeConsent {
    handle: String,
    given: Instant,
    /// The approval was used for the change that began at this time, and covers no other.
    since: Option<String>,
}

impl ChangeConsents {
    pub fn approve(&mut self, item: &Item, now: Instant) {
        self.0.retain(|old| old.is_live(now) && old.handle != item.handle);
        self.0.push(ChangeConsent { handle: item.handle.clone(), given: now, since: None });
    }

    pub fn cover(&self, item: &Item, now: Instant) -> bool {
        let since = item.pending.as_ref().map(|pending| &pending.since);
        let mut own = self.0.iter().filter(|it| it.handle == item.handle && it.is_live(now));
        own.any(|it| it.since.is_none() || it.since.as_ref() == since)
    }

    pub fn spend(&mut self, item: &Item) {
        for consent in self.0.iter_mut().filter(|it| it.handle == item.handle && it.since.is_none())
        {
            consent.since = item.pending.as_ref().map(|pending| pending.since.clone());
        }
    }
}

impl ChangeConsent {
    fn is_live(&self, now: Instant) -> bool {
        now.duration_since(self.given) < APPROVAL_LIFETIME
    }
}

/// Finds the item that `Vault.commit` means. With no name, that is the agent's only pending one.
pub fn choose_to_commit<'a>(
    items: impl IntoIterator<Item = &'a Item>,
    name: Option<&str>,
    agent: &str,
    may_change_passwords: bool,
) -> Result<&'a Item, Refusal> {
    let item = match name {
        Some(name) => choose(items, &Placeholder::new(name, Field::NewPassword), None)?,
        None => only_pending(items, agent)?,
    };
    let why = match &item.pending {
        None => "has no pending password; it may have been committed or rolled back already",
        Some(pending) if !pending.sent => {
            "has a new password that was never sent to the site; submit the form, and wait for \
             the site's answer"
        }
        Some(pending) if pending.agent != agent && !may_change_passwords => {
            "has a new password that another agent made; leave it to that agent or the person"
        }
        Some(_) => return Ok(item),
    };
    Err(Code::NothingToCommit.because(format!("{:?} {why}", item.name)))
}

fn only_pending<'a>(
    items: impl IntoIterator<Item = &'a Item>,
    agent: &str,
) -> Result<&'a Item, Refusal> {
    let is_own = |item: &&Item| item.pending.as_ref().is_some_and(|it| it.agent == agent);
    let own: Vec<_> = items.into_iter().filter(is_own).collect();
    match own[..] {
        [item] => Ok(item),
        [] => Err(Code::NothingToCommit.because(
            "no new password is pending; it may have been committed or rolled back already",
        )),
        _ => {
            let names: Vec<_> = own.iter().map(|item| format!("{:?}", item.name)).collect();
            Err(Code::AmbiguousItem.because(format!(
                "several items have a pending password; name one of {}",
                names.join(", ")
            )))
        }
    }
}

pub fn change_as_sign_up() -> Refusal {
    Code::BadPlaceholder.because(
        "{{vault:new_password}} is for a sign-up, and this form is for an account that exists; to \
         change a password, name its item, as in {{vault:ITEM.new_password}}",
    )
}
