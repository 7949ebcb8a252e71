//! The steps that come before a new password's fill: the approval, and saving it as pending.

use std::time::{Duration, Instant};

use fillgate_rules::fill::check_place;
use fillgate_rules::fill::form::{Control, Step};
use fillgate_rules::fill::generate::{Demands, Recipe};
use fillgate_rules::fill::new_password::change_as_sign_up;
use fillgate_rules::{Code, Field, Item, Kind, Placeholder, Refusal};
use fillgate_vault::{PasswordBox, Vault};
use serde::Deserialize;

use super::attempt::Next;
use super::form_view::FormView;
use super::prompts::PendingPrompt;
use super::{Fill, first_login};
use crate::browser::CallError;
use crate::os::threads::off_thread;
use crate::page::{Argument, TabLock};
use crate::services::agents::Agent;
use crate::services::approval::Question;
use crate::services::passwords;
use crate::services::vault_cache::ScopedVault;

/// One password box of a form, as the page script's `passwordBoxes` describes it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DescribedBox {
    control: Control,
    /// The form has a box in which a new account could be named.
    asks_for_account: bool,
    demands: Demands,
}

impl Fill<'_> {
    /// Checks that a new password could be saved. If `wanted` names no item, it gets the agent's
    /// pending sign-up on this origin, which is made first if there is none.
    pub(super) async fn find_sign_up(
        &mut self,
        wanted: &mut Placeholder,
        vault: &ScopedVault,
        lock: &TabLock,
        view: &FormView,
    ) -> Result<Option<Next>, Refusal> {
        let (local, agent) = (&self.caller.vaults.local, &self.caller.services.agent);
        passwords::check_writable(local.home(), wanted.item.as_deref())?;
        if wanted.item.is_some() {
            return Ok(None);
        }
        let page = view.page().ok_or_else(|| {
            Code::OriginMismatch.because("the page has no web origin to sign up on")
        })?;
        let known =
            vault.items().find(|it| it.is_sign_up_of(&agent.name) && it.origins.contains(page));
        let item = known.cloned().unwrap_or_else(|| first_login::unsaved(page));
        let steps = view.steps(&self.request, &item)?;
        // The usual refusals would tell a person to edit an item that does not exist.
        if known.is_none() {
            check_place(&item, &view.place(&steps[0])).map_err(|_| {
                Code::OriginMismatch.because(
                    "the box is in a frame of another origin; open that sign-up as a page of its own",
                )
            })?;
            view.control(&steps[0]).admits(Kind::Login, Field::NewPassword)?;
        }
        self.check(&item, lock, view, &steps).await?;
        let boxes = boxes_of(view, &steps[0]).await?;
        // A reset form takes no old password, and changes one all the same.
        let is_login =
            |it: &Item| it.origins.contains(page) && it.fields.contains(&Field::Password);
        let is_reset = known.is_none() && !boxes[0].asks_for_account && vault.items().any(is_login);
        if is_reset || boxes[1..].iter().any(|it| it.control.is_named_for_old_password()) {
            return Err(change_as_sign_up());
        }
        if known.is_some() {
            wanted.item = Some(item.handle);
            return Ok(None);
        }
        let target = self.target(view, &steps[0], boxes).await?;
        let agent = agent.clone();
        local.write(move |vault| save_sign_up(vault, &agent, &item, target)).await?;
        Ok(Some(Next::After(Duration::ZERO)))
    }

    /// Has a change approved, and then saves a pending password that fits the box. The attempt
    /// after that finds it in the vault.
    pub(super) async fn prepare_password(
        &mut self,
        item: &Item,
        lock: &TabLock,
        view: &FormView,
        steps: &[Step],
    ) -> Result<Option<Next>, Refusal> {
        let [step @ Step { field: Field::NewPassword, .. }] = steps else { return Ok(None) };
        let may_change = self.caller.services.agent.permissions().change_passwords;
        if self.caller.consents.lock().must_ask_to_change(item, may_change, Instant::now()) {
            let question = Question::ChangePassword { item: item.name.clone() };
            return PendingPrompt::new(question, item, lock, view, steps).map(Next::Ask).map(Some);
        }
        if self.stand_in.is_some() {
            return Ok(None);
        }
        let target = self.target(view, step, boxes_of(view, step).await?).await?;
        let handle = item.handle.clone();
        let prepare = move |vault: &Vault| {
            passwords::update(vault, |contents| {
                Ok((contents.prepare_password(&handle, target)?, contents.find(&handle)?))
            })
        };
        let (stand_in, item) = self.caller.vaults.local.write(prepare).await?;
        self.caller.consents.lock().begin_change(&item);
        self.stand_in = Some(stand_in);
        Ok(Some(Next::After(Duration::ZERO)))
    }

    async fn target(
        &self,
        view: &FormView,
        step: &Step,
        boxes: Vec<DescribedBox>,
    ) -> Result<PasswordBox, Refusal> {
        let handle = &view.handles[step.controls.start];
        let demands = boxes[0].demands.clone();
        let others = boxes.into_iter().skip(1).filter(|it| !it.control.is_for_old_password());
        let all: Vec<_> =
            [demands.clone()].into_iter().chain(others.map(|it| it.demands)).collect();
        // A page chooses the patterns, so the search must not hold up the proxy's one thread.
        let recipe = off_thread(move || {
            let random = &mut |below| rand::random_range(..below);
            // Another box may turn out to be for something else, such as a PIN.
            Recipe::fitting(&all, random).or_else(|refusal| match all.len() {
                1 => Err(refusal),
                _ => Recipe::fitting(&all[..1], random),
            })
        });
        Ok(PasswordBox {
            agent: self.caller.services.agent.name.clone(),
            document: handle.document.loader.clone(),
            node: handle.node,
            demands,
            recipe: recipe.await,
        })
    }
}

/// Saves the login that [`first_login::unsaved`] proposed as a pending sign-up, and gives it to the
/// agent.
fn save_sign_up(
    vault: &Vault,
    agent: &Agent,
    item: &Item,
    target: PasswordBox,
) -> Result<(), Refusal> {
    let page = &item.origins[0];
    let saved = passwords::update(vault, |contents| {
        // Another tab may have begun this sign-up meanwhile.
        let is_it = |it: &Item| {
            it.is_sign_up_of(&agent.name)
                && it.origins.contains(page)
                && agent.scope().has(&it.handle)
        };
        match contents.items().into_iter().find(is_it) {
            Some(item) => Ok(item),
            None => {
                let name = first_login::free_name(contents, agent, item);
                contents.sign_up(name, page.clone(), target)
            }
        }
    })?;
    agent.add_item(&saved.handle).map_err(|error| {
        tracing::error!("{error}");
        Code::VaultUnavailable.because("the login could not be saved; fillgate's log says why")
    })
}

/// Returns the step's box, and then the other password boxes of its form.
async fn boxes_of(view: &FormView, step: &Step) -> Result<Vec<DescribedBox>, CallError> {
    let handle = &view.handles[step.controls.start];
    let boxes: Vec<_> =
        handle.document.value("passwordBoxes", [Argument::Object(&handle.element)]).await?;
    if boxes.is_empty() { Err(CallError::Malformed) } else { Ok(boxes) }
}
