//! `fillgate agent`, which keeps the named agents.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use fillgate_rules::guard::admission::Token;
use fillgate_vault::managers::Source;
use fillgate_vault::{AgentChanges, StoredAgent, Vault};
use serde_json::json;

use super::{block_on, misuse, print_line, sources};
use crate::browser::remove_unkept_profiles;
use crate::os::terminal::{self, plain};
use crate::server::control::Proxies;

#[derive(Subcommand)]
pub enum Command {
    /// Add an agent, and print its endpoint. That is shown only once
    #[command(
        after_help = "Example:\n  fillgate agent add invoices --items bank,shop --unattended"
    )]
    Add(Add),
    /// List the agents
    #[command(after_help = "Example:\n  fillgate agent list --json")]
    List(List),
    /// Change an agent. The change applies at once, also to its connected clients
    #[command(after_help = "Example:\n  fillgate agent edit invoices --add-items mail")]
    Edit(Edit),
    /// Remove an agent: disconnect its clients, end its browser and delete its profile
    #[command(alias = "remove", after_help = "Example:\n  fillgate agent rm invoices")]
    Rm { name: String },
}

#[derive(Args)]
pub struct Add {
    /// Questions, the console and the audit log show this name
    name: String,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Args)]
pub struct List {
    /// Print the agents as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct Edit {
    name: String,
    #[command(flatten)]
    settings: Settings,
    /// Give it these items too
    #[arg(long, value_name = "ITEMS", value_delimiter = ',')]
    add_items: Vec<String>,
    /// Take these items away
    #[arg(long, value_name = "ITEMS", value_delimiter = ',', conflicts_with = "items")]
    remove_items: Vec<String>,
    /// Drop its list of sites
    #[arg(long, conflicts_with = "sites")]
    any_site: bool,
    /// Replace its token, which disconnects its clients, and print the new endpoint
    #[arg(long)]
    new_token: bool,
}

#[derive(Args)]
struct Settings {
    /// Its only items, by name or handle, separated by commas. A new agent has none
    #[arg(long, value_name = "ITEMS", value_delimiter = ',')]
    items: Option<Vec<String>>,
    /// The only sites that its browser may reach, such as example.com,*.example.org
    #[arg(long, value_name = "SITES", value_delimiter = ',')]
    sites: Option<Vec<String>>,
    /// Never ask a person on its behalf, so never fill a card
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true")]
    unattended: Option<bool>,
    /// Keep its browser's profile, so that it stays signed in between runs
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true")]
    keep_profile: Option<bool>,
    /// Let it change the passwords of its items without asking
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true")]
    change_passwords: Option<bool>,
}

impl Command {
    pub fn run(self, vault: &Vault) -> Result<()> {
        match self {
            Self::List(list) => return list.run(vault),
            Self::Add(Add { name, settings }) => {
                let changes = settings.into_changes(vault)?;
                let has_items = !changes.add_items.is_empty();
                print_endpoint(vault, &vault.update_agents(|agents| agents.add(&name, changes))?)?;
                if !has_items {
                    eprintln!(
                        "It has no items; `fillgate agent edit {name} --items` gives it some."
                    );
                }
            }
            Self::Edit(edit) => edit.run(vault)?,
            Self::Rm { name } => {
                let removed = vault.update_agents(|agents| agents.remove(&name))?;
                print_line(format_args!("Removed {}.", removed.name))?;
            }
        }
        remove_unkept_profiles(vault.home(), &vault.agents()?);
        Ok(())
    }
}

impl Edit {
    fn run(self, vault: &Vault) -> Result<()> {
        let Self { name, settings, add_items, remove_items, any_site, new_token } = self;
        let Settings { items, sites, unattended, keep_profile, change_passwords } = &settings;
        let sets = items.is_some()
            || sites.is_some()
            || unattended.or(*keep_profile).or(*change_passwords).is_some();
        if !(sets || any_site || new_token || add_items.len() + remove_items.len() > 0) {
            misuse("say what to change, such as --items A,B");
        }
        let agent = vault.agents()?.find(&name)?.clone();
        let mut changes = settings.into_changes(vault)?;
        changes.add_items.extend(handles_of(vault, &add_items)?);
        changes.sites = changes.sites.or(any_site.then(Vec::new));
        for item in remove_items {
            // A handle needs no look-up, so it works while its manager is locked.
            let is_handle = agent.items.contains(&item);
            let handle = if is_handle { vec![item.clone()] } else { handles_of(vault, &[&item])? };
            let has_it = handle.iter().any(|handle| agent.items.contains(handle));
            ensure!(has_it, "{} does not have {:?}", agent.name, plain(&item));
            changes.remove_items.extend(handle);
        }
        let token = vault.update_agents(|agents| {
            agents.edit(&name, changes)?;
            new_token.then(|| agents.replace_token(&name)).transpose()
        })?;
        match token {
            Some(token) => print_endpoint(vault, &token),
            None => Ok(print_line(format_args!("Changed {}.", agent.name))?),
        }
    }
}

impl List {
    fn run(self, vault: &Vault) -> Result<()> {
        let names: HashMap<_, _> =
            vault.load()?.items().into_iter().map(|item| (item.handle, item.name)).collect();
        // A manager's item is shown by its handle, so that no manager is run.
        let items_of = |agent: &StoredAgent| -> Vec<_> {
            let shown = |handle: &String| {
                names.get(handle).or(Source::of_item(handle).and(Some(handle))).cloned()
            };
            let mut items: Vec<_> = agent.items.iter().filter_map(shown).collect();
            items.sort();
            items
        };
        let agents = vault.agents()?;
        let agents = agents.all().iter();
        if self.json {
            let shown = agents.map(|agent| {
                let StoredAgent { name, sites, unattended, keep_profile, .. } = agent;
                let (items, sites) = (items_of(agent), Some(sites).filter(|it| !it.is_empty()));
                let mut shown = json!({ "name": name, "items": items, "sites": sites,
                                        "unattended": unattended, "keep_profile": keep_profile });
                if agent.change_passwords {
                    shown["change_passwords"] = true.into();
                }
                shown
            });
            return Ok(print_line(terminal::json(&json!({ "agents": Vec::from_iter(shown) })))?);
        }
        if agents.len() == 0 {
            eprintln!("There are no named agents; `fillgate agent add` makes one.");
            return Ok(());
        }
        let list =
            |all: &[String], none: &str| if all.is_empty() { none.into() } else { all.join(", ") };
        let flag = |is_set| String::from(if is_set { "yes" } else { "no" });
        let rows = agents.map(|agent| {
            let (items, sites) = (list(&items_of(agent), "none"), list(&agent.sites, "any"));
            let [unattended, keeps, changes] =
                [agent.unattended, agent.keep_profile, agent.change_passwords].map(flag);
            [agent.name.clone(), items, sites, unattended, keeps, changes]
        });
        let header = ["NAME", "ITEMS", "SITES", "UNATTENDED", "KEEPS PROFILE", "CHANGES PASSWORDS"];
        Ok(print_line(terminal::table(header, rows))?)
    }
}

impl Settings {
    fn into_changes(self, vault: &Vault) -> Result<AgentChanges> {
        Ok(AgentChanges {
            clears_items: self.items.is_some(),
            add_items: handles_of(vault, &self.items.unwrap_or_default())?,
            remove_items: Vec::new(),
            sites: self.sites,
            unattended: self.unattended,
            keep_profile: self.keep_profile,
            change_passwords: self.change_passwords,
        })
    }
}

/// Returns the handles of the items that a person named. An empty name is skipped, so that
/// `--items ''` gives none.
pub fn handles_of(vault: &Vault, names: &[impl AsRef<str>]) -> Result<Vec<String>> {
    let (contents, names) = (vault.load()?, names.iter().map(|name| name.as_ref().trim()));
    let handles = names.filter(|name| !name.is_empty()).map(|name| {
        let item = match Source::of_item(name) {
            Some(source) => sources::find(vault, source, name),
            None => contents.find(name).map_err(Into::into),
        };
        item.map(|item| item.handle).with_context(|| format!("can't find {:?}", plain(name)))
    });
    handles.collect()
}

fn print_endpoint(vault: &Vault, token: &Token) -> Result<()> {
    let endpoint = block_on(async { Ok(Proxies::endpoint_for_agents(vault.home()).await) })?;
    print_line(endpoint.url(Some(token)))?;
    eprintln!("This endpoint works with `fillgate serve`. It can't be shown again.");
    Ok(())
}
