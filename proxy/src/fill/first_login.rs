//! The saving of a login that a person enters for a site that has none.

use fillgate_rules::{Ask, Code, Field, Item, Kind, Origin, Refusal, Scope, Secret};
use fillgate_vault::{Draft, Vault};

use crate::services::agents::Agent;

/// This leaves room for a numeric suffix within the limit on a name's length.
const MAX_STEM_CHARS: usize = 56;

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
    }
}

pub fn save(
    vault: &Vault,
    agent: &Agent,
    item: &Item,
    username: &str,
    password: Secret,
) -> Result<(), Refusal> {
    // A number in the name would tell an agent with a scope that another item has that name.
    let stem = match agent.scope() {
        Scope::All => item.name.clone(),
        Scope::Only(_) => {
            let host = item.name.chars().take(MAX_STEM_CHARS - agent.name.len() - 1);
            format!("{}-{}", String::from_iter(host), agent.name)
        }
    };
    let saved = vault.update(|contents| {
        let numbered = (2..).map(|number| format!("{stem}-{number}"));
        let name =
            [stem.clone()].into_iter().chain(numbered).find(|name| contents.find(name).is_err());
        let values = [(Field::Username, Secret::new(username)), (Field::Password, password)];
        let origins = Some(item.origins.clone());
        Ok(contents.add(Draft { name, origins, values: values.into(), ..Draft::default() })?)
    });
    let saved = saved.and_then(|item| agent.add_item(&item.handle).map(|()| item));
    saved.map(|item| tracing::info!("saved the login {}", item.name)).map_err(|error| {
        tracing::error!("{error}");
        Code::VaultUnavailable.because("the login could not be saved; fillgate's log says why")
    })
}
