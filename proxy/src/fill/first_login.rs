//! A sign-in page for which the agent has no login. A person chooses one that is saved, or enters a
//! new one.

use fillgate_rules::fill::is_near_miss;
use fillgate_rules::{Ask, Field, Item, Kind, Origin, Refusal, Scope, Secret};
use fillgate_vault::managers::Source;
use fillgate_vault::{Contents, Draft, Vault, VaultError};

use super::Caller;
use crate::services::agents::Agent;
use crate::services::approval::{Question, Rejection, SavedLogin};
use crate::services::managers;

/// This leaves room for a numeric suffix within the limit on a name's length.
const MAX_STEM_CHARS: usize = 56;
const MAX_OFFERS: usize = 8;
/// An item may have hundreds of origins, and a question must fit a line of the control socket.
const MAX_SHOWN_ORIGINS: usize = 3;

/// Returns the item as it would be saved, so that the page can be judged before anyone is asked.
pub fn unsaved(page: &Origin) -> Item {
    let host = page.host();
    let stem = host.trim_start_matches("www.").trim_start_matches('-').replace(['{', '}'], "");
    Item {
        handle: page.to_string(),
        name: stem.chars().take(MAX_STEM_CHARS).collect(),
        kind: Kind::Login,
        origins: vec![page.clone()],
        frame_origins: Vec::new(),
        fields: vec![Field::Username, Field::Password],
        username: None,
        label: None,
        note: None,
        ask: Ask::Never,
        sealed: None,
        direct: Vec::new(),
        sealed_members: Vec::new(),
        boxes: Vec::new(),
        sealed_path: None,
        codes: true,
        pending: None,
    }
}

/// Returns the question that the vault calls for now, or `None` if the agent has a login for the
/// page.
pub fn question(caller: &Caller, page: &Origin) -> Result<Option<Question>, Refusal> {
    let (own, others) = logins(caller, page)?;
    if own.iter().any(|item| item.origins.contains(page)) {
        return Ok(None);
    }
    // One answer never both widens an agent's scope and adds an origin.
    let near = own.iter().filter(|item| is_near_miss(item, page));
    let exact = others.iter().filter(|item| item.origins.contains(page));
    let mut logins: Vec<_> = near.chain(exact).map(|item| offer(item, page)).collect();
    logins.sort_by_key(|login| (!login.is_same_host, !login.joins_scope));
    logins.truncate(MAX_OFFERS);
    Ok(Some(if logins.is_empty() { Question::SaveLogin } else { Question::UseLogin { logins } }))
}

/// Tells an agent how a person can give it a login. It names none outside the agent's scope.
pub fn remedy(caller: &Caller, page: &Origin) -> String {
    let own = logins(caller, page).map(|(own, _)| own).unwrap_or_default();
    match own.iter().find(|item| is_near_miss(item, page)) {
        Some(item) => format!(
            "{:?} is saved for the same site, so if that is right a person can run `{}`",
            item.name,
            item.edit_command("--add-origin", &page.to_string())
        ),
        None => "a person can run `fillgate vault add`".into(),
    }
}

/// Lets the agent fill a login that the question offered.
pub async fn choose(caller: &Caller, login: &SavedLogin, page: &Origin) -> Result<(), Rejection> {
    let (agent, handle, page) = (caller.services.agent.clone(), login.handle.clone(), page.clone());
    let joins_scope = login.joins_scope;
    let allow = move |vault: &Vault| match Source::of_item(&handle) {
        _ if joins_scope => agent.add_item(&handle),
        Some(_) => managers::bind(vault, &handle, &page, &[]),
        None => vault.update(|contents| {
            let origins = Some([contents.find(&handle)?.origins, vec![page]].concat());
            contents.edit(&handle, Draft { origins, ..Draft::default() }).map(drop)
        }),
    };
    Ok(caller.vaults.local.write(allow).await?)
}

/// Saves a new login. `offered` are the logins that the person has passed over.
pub async fn save(
    caller: &Caller,
    item: &Item,
    offered: &[SavedLogin],
    username: &str,
    password: Secret,
) -> Result<(), Rejection> {
    let (agent, item) = (caller.services.agent.clone(), item.clone());
    let (offered, username) = (offered.to_vec(), username.to_owned());
    let save = move |vault: &Vault| {
        let conflict = |rivals: &[Item]| conflict(rivals, &offered, &username);
        add(vault, &agent, &item, (&username, password), conflict)
    };
    caller.vaults.local.write(save).await
}

/// Saves a new login for the agent, unless `conflict` objects to the origin's other logins.
pub fn add(
    vault: &Vault,
    agent: &Agent,
    item: &Item,
    (username, password): (&str, Secret),
    conflict: impl Fn(&[Item]) -> Option<Rejection>,
) -> Result<(), Rejection> {
    // The check is under the vault's lock, since another proxy may be saving for the same site.
    let saved = vault.update(|contents| {
        let mut rivals = contents.items();
        rivals.retain(|it| {
            it.kind == Kind::Login && it.origins.iter().any(|o| item.origins.contains(o))
        });
        if let Some(conflict) = conflict(&rivals) {
            return Ok(Err(conflict));
        }
        let name = Some(free_name(contents, agent, item));
        let values = [(Field::Username, Secret::new(username)), (Field::Password, password)];
        let (origins, frame_origins) =
            (Some(item.origins.clone()), Some(item.frame_origins.clone()));
        let draft =
            Draft { name, origins, frame_origins, values: values.into(), ..Draft::default() };
        Ok(Ok(contents.add(draft)?))
    })??;
    tracing::info!("saved the login {}", saved.name);
    agent.add_item(&saved.handle).map_err(|error: VaultError| {
        tracing::error!("{error}");
        Rejection::Failed(format!(
            "{:?} was saved, but could not be given to the agent; fillgate's log says why",
            saved.name
        ))
    })
}

/// Returns why a new login would duplicate one of `rivals`, which are saved for the same origin.
fn conflict(rivals: &[Item], offered: &[SavedLogin], username: &str) -> Option<Rejection> {
    let is_unseen = |item: &&Item| offered.iter().all(|login| login.handle != item.handle);
    if let Some(duplicate) = duplicate(rivals, username) {
        return Some(duplicate);
    }
    let unseen = rivals.iter().find(is_unseen).filter(|_| offered.len() < MAX_OFFERS)?;
    Some(Rejection::Invalid(format!(
        "{:?} has just been saved for this site, so this login was not",
        unseen.name
    )))
}

pub fn duplicate(rivals: &[Item], username: &str) -> Option<Rejection> {
    let name = &with_username(rivals, username)?.name;
    let why = format!("{name:?} already has that username for this site, so nothing was saved");
    Some(Rejection::Invalid(why))
}

pub fn with_username<'a>(logins: &'a [Item], username: &str) -> Option<&'a Item> {
    logins.iter().find(|item| Item::same_name(item.username.as_deref().unwrap_or(""), username))
}

/// Returns the logins of the page's site that are in the agent's scope, and the vault's others.
pub fn logins(caller: &Caller, page: &Origin) -> Result<(Vec<Item>, Vec<Item>), Refusal> {
    let (pool, scope) = (&caller.vaults.managers, caller.services.agent.scope());
    let (managers, overrides) = pool.enabled()?;
    let listings = managers.iter().filter_map(|manager| manager.cached());
    let managed = listings.flat_map(|listing| pool.items(&listing, &overrides));
    let (stored, site) = (caller.vaults.local.last_read()?, page.site());
    let is_here = |item: &Item| {
        item.kind == Kind::Login && item.origins.iter().any(|origin| origin.is_on(&site))
    };
    let all = stored.items().filter(|it| is_here(it)).cloned().chain(managed.filter(is_here));
    Ok(all.partition(|item| scope.has(&item.handle)))
}

fn offer(item: &Item, page: &Origin) -> SavedLogin {
    let bare = |origin: &Origin| origin.to_string().replacen("://www.", "://", 1);
    let joins_scope = item.origins.contains(page);
    let mut origins = item.origins.clone();
    origins.retain(|origin| origin.site() == page.site());
    origins.sort_by_key(|origin| bare(origin) != bare(page));
    origins.truncate(MAX_SHOWN_ORIGINS);
    SavedLogin {
        handle: item.handle.clone(),
        name: item.name.clone(),
        username: item.username.clone(),
        is_same_host: !joins_scope && origins.iter().any(|origin| bare(origin) == bare(page)),
        origins,
        joins_scope,
    }
}

/// Returns a name that no item has, for the login that [`unsaved`] proposed.
pub fn free_name(contents: &Contents, agent: &Agent, item: &Item) -> String {
    // A number in the name would tell an agent with a scope that another item has that name.
    let stem = match agent.scope() {
        Scope::All => item.name.clone(),
        Scope::Only(_) => {
            let host = item.name.chars().take(MAX_STEM_CHARS - agent.name.len() - 1);
            format!("{}-{}", String::from_iter(host), agent.name)
        }
    };
    let numbered = (2..).map(|number| format!("{stem}-{number}"));
    let mut names = [stem.clone()].into_iter().chain(numbered);
    names.find(|name| contents.find(name).is_err()).unwrap_or_default()
}
