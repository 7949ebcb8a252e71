//! `agents.enc`: the named agents, each with the hash of its token and what it may use.

use std::collections::BTreeSet;

use fillgate_rules::AgentId;
use fillgate_rules::guard::SitePattern;
use fillgate_rules::guard::admission::{Token, TokenHash};
use serde::{Deserialize, Serialize};

use super::{Revision, Vault};
use crate::error::{Invalid, VaultError};
use crate::key::cipher::{self, Document};

/// This is the name of whoever has the proxy's own token.
pub const DEFAULT_AGENT: &str = "default";
const MAX_AGENTS: usize = 1000;
const MAX_NAME_BYTES: usize = 32;
const MAX_SITES: usize = 256;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredAgent {
    pub id: AgentId,
    pub name: String,
    pub token_hash: TokenHash,
    /// The set holds handles, of the vault's items and of the managers'.
    pub items: BTreeSet<String>,
    /// An empty list allows each site.
    pub sites: Vec<String>,
    pub unattended: bool,
    pub keep_profile: bool,
    /// It may change the passwords of its items without asking.
    #[serde(default)]
    pub change_passwords: bool,
}

/// What a person sets or changes. Items are added and removed, so that two edits at once both count.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentChanges {
    #[serde(skip)]
    pub clears_items: bool,
    pub add_items: Vec<String>,
    pub remove_items: Vec<String>,
    pub sites: Option<Vec<String>>,
    pub unattended: Option<bool>,
    pub keep_profile: Option<bool>,
    pub change_passwords: Option<bool>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct AgentList {
    /// Each id that this list gives out starts with this. It is chosen with the first agent.
    id_prefix: Option<String>,
    agents: Vec<StoredAgent>,
}

impl Document for AgentList {
    const FILE: &'static str = "agents.enc";
    const VERSION: u32 = 2;
}

impl Vault {
    pub fn agents(&self) -> Result<AgentList, VaultError> {
        cipher::load(&self.keys)
    }

    /// Applies all of `change` or none of it.
    pub fn update_agents<R>(
        &self,
        change: impl FnOnce(&mut AgentList) -> Result<R, VaultError>,
    ) -> Result<R, VaultError> {
        cipher::update(&self.keys, change)
    }

    pub fn agents_revision(&self) -> Revision {
        Revision::of(&self.home().path(AgentList::FILE))
    }
}

impl AgentList {
    pub fn all(&self) -> &[StoredAgent] {
        &self.agents
    }

    pub fn find(&self, name: &str) -> Result<&StoredAgent, VaultError> {
        Ok(&self.agents[self.position(name)?])
    }

    pub fn by_id(&self, id: &AgentId) -> Option<&StoredAgent> {
        self.agents.iter().find(|agent| agent.id == *id)
    }

    /// Returns whether `id` is that of an agent that this list once had. Any other id that it lacks
    /// may be another vault's.
    pub fn has_removed(&self, id: &AgentId) -> bool {
        let is_own = self.id_prefix.as_ref().is_some_and(|it| id.as_str().starts_with(it));
        is_own && self.by_id(id).is_none()
    }

    /// Returns the new agent's token, which can't be had again.
    pub fn add(&mut self, name: &str, changes: AgentChanges) -> Result<Token, VaultError> {
        check_name(name)?;
        if self.position(name).is_ok() {
            let reason = format!("an agent named {name:?} is already there; edit it instead");
            return Err(Invalid::new(reason).into());
        }
        if self.agents.len() >= MAX_AGENTS {
            return Err(Invalid::new(format!("there can be at most {MAX_AGENTS} agents")).into());
        }
        let random = || hex::encode(rand::random::<[u8; 6]>());
        let prefix = self.id_prefix.get_or_insert_with(|| format!("agent_{}_", random()));
        let token = Token::for_agent(rand::random());
        self.agents.push(StoredAgent {
            id: AgentId::new(format!("{prefix}{}", random())),
            name: name.to_owned(),
            token_hash: token.hash(),
            items: BTreeSet::new(),
            sites: Vec::new(),
            unattended: false,
            keep_profile: false,
            change_passwords: false,
        });
        self.edit(name, changes).map(|()| token)
    }

    pub fn edit(&mut self, name: &str, changes: AgentChanges) -> Result<(), VaultError> {
        let index = self.position(name)?;
        let agent = &mut self.agents[index];
        if let Some(sites) = changes.sites {
            agent.sites = checked_sites(&sites)?;
        }
        agent.items.retain(|it| !changes.clears_items && !changes.remove_items.contains(it));
        agent.items.extend(changes.add_items);
        agent.unattended = changes.unattended.unwrap_or(agent.unattended);
        agent.keep_profile = changes.keep_profile.unwrap_or(agent.keep_profile);
        agent.change_passwords = changes.change_passwords.unwrap_or(agent.change_passwords);
        Ok(())
    }

    pub fn replace_token(&mut self, name: &str) -> Result<Token, VaultError> {
        let (index, token) = (self.position(name)?, Token::for_agent(rand::random()));
        self.agents[index].token_hash = token.hash();
        Ok(token)
    }

    pub fn remove(&mut self, name: &str) -> Result<StoredAgent, VaultError> {
        Ok(self.agents.remove(self.position(name)?))
    }

    fn position(&self, name: &str) -> Result<usize, VaultError> {
        let found = self.agents.iter().position(|agent| agent.name.eq_ignore_ascii_case(name));
        found.ok_or(VaultError::NoSuchAgent)
    }
}

impl StoredAgent {
    /// Returns `None` if each site is allowed. An entry that is no longer valid allows nothing.
    pub fn site_patterns(&self) -> Option<Vec<SitePattern>> {
        let valid = self.sites.iter().filter_map(|site| site.clone().try_into().ok());
        (!self.sites.is_empty()).then(|| valid.collect())
    }
}

/// A name goes into prompts, logs and a folder's name, so it is kept plain.
fn check_name(name: &str) -> Result<(), Invalid> {
    let is_plain = name.len() <= MAX_NAME_BYTES
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    if !is_plain {
        return Err(Invalid::new(format!(
            "an agent's name is 1 to {MAX_NAME_BYTES} ASCII letters, digits, hyphens and \
             underscores, and starts with a letter or a digit"
        )));
    }
    match name.eq_ignore_ascii_case(DEFAULT_AGENT) {
        true => Err(Invalid::new("the name default is taken by the proxy's own token")),
        false => Ok(()),
    }
}

fn checked_sites(sites: &[String]) -> Result<Vec<String>, Invalid> {
    if sites.len() > MAX_SITES {
        return Err(Invalid::new(format!("an agent has at most {MAX_SITES} sites")));
    }
    let checked =
        (1..).zip(sites).map(|(number, site)| match SitePattern::try_from(site.clone()) {
            Ok(_) => Ok(site.trim().to_owned()),
            Err(why) => Err(Invalid::new(why).at(format_args!("site {number}"))),
        });
    checked.collect()
}
