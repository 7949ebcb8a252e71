//! What agents and people do to a login's passwords. Each step is audited before it is saved.

use fillgate_rules::fill::new_password::choose_to_commit;
use fillgate_rules::{ClientId, Code, Field, Item, Refusal, Scope, Secret};
use fillgate_vault::managers::Source;
use fillgate_vault::{Contents, Draft, Home, Vault, VaultError};

use super::Services;
use super::audit::{self, Audit, ScrubbedRow, Subject};
use super::secrets::Secrets;

/// Refuses a new password that could not be saved.
pub fn check_writable(home: &Home, item: Option<&str>) -> Result<(), Refusal> {
    let why = match item.and_then(Source::of_item) {
        Some(source) => format!("fillgate changes nothing in {source}"),
        None if home.is_read_only() => "the vault is read-only here".to_owned(),
        None => return Ok(()),
    };
    Err(Code::UnavailableInThisSession
        .because(format!("{why}, so a new password could not be saved; a person must set it")))
}

/// Changes the vault for an agent. It may wait for the lock.
pub fn update<R>(
    vault: &Vault,
    change: impl FnOnce(&mut Contents) -> Result<R, VaultError>,
) -> Result<R, Refusal> {
    vault.update(change).map_err(|error| match error {
        VaultError::Refused(refusal) => refusal,
        VaultError::NoSuchItem => Code::UnknownItem.because("the item is no longer there"),
        error => {
            tracing::error!("{error}");
            Code::VaultUnavailable
                .because("the new password can't be saved; fillgate's log says why")
        }
    })
}

/// Notes that a new password is about to leave, with the username that goes with it.
pub async fn note_sent(
    secrets: &Secrets,
    item: &Item,
    password: &Secret,
    username: Option<String>,
) -> Result<(), Refusal> {
    let (handle, password) = (item.handle.clone(), password.clone());
    let note = move |contents: &mut Contents| {
        contents.note_password_sent(&handle, &password, username.as_deref())
    };
    secrets.write(|vault| update(vault, note)).await
}

/// Carries out `Vault.commit`, and returns the item as it then is.
pub fn commit(
    vault: &Vault,
    services: &Services,
    client: &ClientId,
    name: Option<&str>,
    username: Option<String>,
) -> Result<Item, Refusal> {
    check_writable(vault.home(), name)?;
    let (agent, permissions) = (&services.agent.name, services.agent.permissions());
    update(vault, |contents| {
        let items = contents.items();
        let own = items.iter().filter(|item| permissions.scope.has(&item.handle));
        let item = choose_to_commit(own, name, agent, permissions.change_passwords)?;
        if let Some(username) = username.filter(|name| item.username.as_ref() != Some(name)) {
            if !item.is_sign_up_of(agent) {
                let detail = "only a sign-up takes a username; leave it out";
                return Err(Code::Blocked.because(detail).into());
            }
            let values = [(Field::Username, Secret::new(username))].into();
            contents.edit(&item.handle, Draft { values, ..Draft::default() })?;
        }
        contents.commit_password(&item.handle)?;
        services.reporter.record_commit(client, &subject(item))?;
        contents.find(&item.handle)
    })
}

/// Takes a person's step on an item. `place` names where they took it, for the audit log.
pub fn by_person<R>(
    vault: &Vault,
    place: &'static str,
    name_or_handle: &str,
    outcome: &'static str,
    step: impl FnOnce(&mut Contents, &str) -> Result<R, VaultError>,
) -> Result<(Item, R), VaultError> {
    vault.update(|contents| {
        let item = contents.find(name_or_handle)?;
        let masks = contents.masks_from_start(&Scope::All);
        let result = step(contents, &item.handle)?;
        let row = ScrubbedRow::of_person(place, &subject(&item), outcome, &masks);
        let path = vault.home().path(audit::FILE);
        let audit = Audit::new(vault.home().clone());
        audit.record(&row).map_err(|cause| VaultError::Io { path, cause })?;
        Ok((contents.find(&item.handle)?, result))
    })
}

fn subject(item: &Item) -> Subject {
    let (item, handle) = (Some(item.name.clone()), Some(item.handle.clone()));
    Subject { item, handle, field: Some(Field::Password), ..Subject::default() }
}
