//! `fillgate vault`. Only `reveal` prints more than metadata, and no secret is ever an argument.

use std::io::{self, Read};

use anyhow::{Result, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use fillgate_rules::{Ask, Field, Item, Kind, Origin, Placeholder, Secret};
use fillgate_vault::managers::{ManagerOverrides, Source};
use fillgate_vault::{Draft, Exception, Home, Vault, extra_field};
use zeroize::Zeroizing;

use super::{import, key, passwords, print_line, sources, wizard};
use crate::os::terminal::{self, plain};
use crate::services::config::Config;

const MAX_INPUT_BYTES: u64 = 64 << 20;

const ADD_HELP: &str = r#"Keys for --stdin:
  any item  kind, name, origins, frame_origins, label, note, ask, boxes
  login     username, password, totp, extra, codes, sealed, direct, sealed_members, sealed_path
  secret    value, sealed, direct, sealed_members, sealed_path
  payment   number, exp_month, exp_year, cvc, holder, postal_code
  address   line1, line2, city, state, postal_code, country

Examples:
  fillgate vault add
  fillgate vault add --kind secret
  fillgate vault add --extra pin
  fillgate vault add --stdin < items.jsonl
      {"name":"github","origins":["github.com"],"username":"octo","password":"..."}
      {"name":"bank","origins":["bank.example"],"password":"...","extra":{"pin":"..."}}
      {"kind":"secret","name":"api","origins":["app.example"],"value":"..."}"#;

#[derive(Subcommand)]
pub enum Command {
    /// Add an item: asks for each part, with secrets hidden
    #[command(after_help = ADD_HELP)]
    Add {
        /// [default: login]
        #[arg(long, value_parser = one_of(Kind::ALL, Kind::name))]
        kind: Option<Kind>,
        /// Also ask for this extra field of a login, such as pin; may be repeated
        #[arg(long, value_name = "NAME", value_parser = extra_field, conflicts_with = "stdin")]
        extra: Vec<Field>,
        /// Read items as JSON Lines; all are added, or none
        #[arg(long)]
        stdin: bool,
    },
    /// List the items, without their secrets
    #[command(after_help = "Example:\n  fillgate vault list --json")]
    List {
        /// Print {"items":[...]}
        #[arg(long)]
        json: bool,
        /// Ask for the master password of each manager that is locked
        #[arg(long)]
        unlock: bool,
    },
    /// Change an item: by flags, or else by asking for each part
    #[command(after_help = "Example:\n  fillgate vault edit github --add-origin gist.github.com")]
    Edit(Box<Edit>),
    /// List an item's uses
    #[command(after_help = "Example:\n  fillgate vault history github")]
    History(super::audit::History),
    /// List the pending passwords, or a login's earlier ones, without their text
    #[command(after_help = "Example:\n  fillgate vault passwords github")]
    Passwords(passwords::List),
    /// Put a login's pending password in use, once the site has taken it
    #[command(after_help = "Example:\n  fillgate vault commit github")]
    Commit(passwords::Commit),
    /// Set a login's pending password aside, or else go back to its last password
    #[command(after_help = "Example:\n  fillgate vault rollback github")]
    Rollback(passwords::Rollback),
    /// Show a password that fillgate generated, on your own terminal only
    #[command(after_help = "Example:\n  fillgate vault reveal github")]
    Reveal(passwords::Reveal),
    /// Remove an item
    #[command(after_help = "Example:\n  fillgate vault rm github")]
    Rm {
        /// Its name or handle
        item: String,
    },
    /// Add the items that another program exported
    #[command(after_help = import::HELP)]
    Import(import::Import),
    /// Show the state of 1Password, Bitwarden and the commands, or turn one on or off
    #[command(after_help = "Example:\n  fillgate vault sources --disable bw")]
    Sources(sources::Sources),
    /// Move the vault's key to a file or the OS keychain, or put it under a passphrase
    #[command(after_help = key::HELP)]
    Key(key::Key),
}

#[derive(Args)]
pub struct Edit {
    /// Its name or handle
    item: String,
    #[command(flatten)]
    flags: Option<EditFlags>,
    /// Read the changes as one JSON object, with the keys of `vault add --stdin`
    #[arg(long, conflicts_with = "EditFlags")]
    stdin: bool,
}

#[derive(Args)]
struct EditFlags {
    /// A further site on which it may be filled
    #[arg(long, value_name = "ORIGIN")]
    add_origin: Vec<Origin>,
    /// A further origin whose frames may get it, inside one of its sites
    #[arg(long, value_name = "ORIGIN")]
    add_frame_origin: Vec<Origin>,
    /// Remove a site or a frame origin
    #[arg(long, value_name = "ORIGIN")]
    remove_origin: Vec<Origin>,
    /// The name that placeholders use
    #[arg(long)]
    name: Option<String>,
    /// A title for people
    #[arg(long)]
    label: Option<String>,
    /// A remark that agents can read too
    #[arg(long)]
    note: Option<String>,
    /// When a person must approve a fill
    #[arg(long, value_parser = one_of(Ask::ALL, Ask::name))]
    ask: Option<Ask>,
    /// Ask for this extra field of a login, such as pin, and add or replace it
    #[arg(long, value_name = "NAME", value_parser = extra_field)]
    extra: Vec<Field>,
    /// Remove an extra field
    #[arg(long, value_name = "NAME", value_parser = extra_field)]
    remove_extra: Vec<Field>,
    /// Keep the item's secrets out of the page; true also undoes --direct
    #[arg(long, value_name = "BOOL")]
    sealed: Option<bool>,
    /// Fill this field of a sealed item directly; the agent's scripts can then read it
    #[arg(long, value_name = "FIELD", value_parser = sealed_field)]
    direct: Vec<Field>,
    /// Let a request to PATH carry the sealed password as MEMBER; an extra field's name goes first
    #[arg(long, value_name = "'PATH MEMBER'")]
    add_member: Vec<String>,
    /// Remove a member that --add-member or an approval added
    #[arg(long, value_name = "'PATH MEMBER'")]
    remove_member: Vec<String>,
    /// Let the box with this name take FIELD, whatever the page calls it
    #[arg(long, value_name = "'FIELD NAME'")]
    add_box: Vec<String>,
    /// Remove a box that --add-box or an approval added
    #[arg(long, value_name = "'FIELD NAME'")]
    remove_box: Vec<String>,
    /// The one path that may receive a sealed password; empty for any
    #[arg(long, value_name = "PATH")]
    sealed_path: Option<String>,
    /// Let agents enter one-time codes for this login
    #[arg(long, value_name = "BOOL")]
    codes: Option<bool>,
}

impl Command {
    pub fn run(self, vault: Vault) -> Result<()> {
        let open = || key::unlocked(vault.clone());
        match self {
            Self::Add { kind, stdin: true, .. } => add_from_stdin(&open()?, kind),
            Self::Add { kind, extra, stdin: false } => {
                let (vault, kind) = (open()?, kind.unwrap_or(Kind::Login));
                check_extra(kind, &extra)?;
                let mut draft = wizard::new_item(kind, &vault.load()?.items())?;
                draft.values.extend(wizard::extra_values(&extra)?);
                announce(&vault.update(|contents| Ok(contents.add(draft)?))?)
            }
            Self::List { json, unlock } => {
                let own = open()?.load()?.items();
                list(vault.home(), &[own, sources::items(&vault, unlock)?].concat(), json)
            }
            Self::Edit(edit) => edit.run(&open()?),
            Self::History(history) => history.run(&open()?),
            Self::Passwords(list) => list.run(&open()?),
            Self::Commit(commit) => commit.run(&open()?),
            Self::Rollback(rollback) => rollback.run(&open()?),
            Self::Reveal(reveal) => reveal.check_place().and_then(|()| reveal.run(&open()?)),
            Self::Rm { item } => {
                if let Some(source) = Source::of_item(&item) {
                    bail!("fillgate changes nothing in {}; remove the item there", source.place());
                }
                let removed = open()?.update(|contents| contents.remove(&item))?;
                Ok(print_line(format_args!("Removed {}.", plain(&removed.name)))?)
            }
            Self::Import(import) => import.run(&open()?),
            Self::Sources(sources) => sources.run(&open()?),
            Self::Key(key) => key.run(vault),
        }
    }
}

impl Edit {
    fn run(self, vault: &Vault) -> Result<()> {
        if let Some(source) = Source::of_item(&self.item) {
            let Some(flags) = self.flags else {
                bail!(
                    "this item is changed in {}; flags add origins and rules to it",
                    source.place()
                );
            };
            ensure!(
                flags.extra.is_empty() && flags.remove_extra.is_empty(),
                "this item's extra fields are changed in {source}"
            );
            let listed = sources::find(vault, source, &self.item)?;
            flags.check_removals(&ManagerOverrides::load(vault)?.applied_to(&listed))?;
            ManagerOverrides::update(vault, |overrides| {
                Ok(overrides.edit(&listed, flags.applied_to(overrides.applied_to(&listed)))?)
            })?;
            return Ok(print_line(format_args!("Changed {}.", plain(&listed.name)))?);
        }
        let item = vault.load()?.find(&self.item)?;
        let edited = if let Some(flags) = self.flags {
            flags.check_removals(&item)?;
            flags.check_fields(&item)?;
            let removed = flags.remove_extra.iter().map(|field| (*field, Secret::new("")));
            let values = removed.chain(wizard::extra_values(&flags.extra)?).collect();
            // Lists are read again under the lock, so that no concurrent edit is lost.
            vault.update(|contents| {
                let draft = flags.applied_to(contents.find(&item.handle)?);
                contents.edit(&item.handle, Draft { values, ..draft })
            })?
        } else {
            let draft = if self.stdin { only_draft()? } else { wizard::changes_to(&item)? };
            vault.update(|contents| contents.edit(&item.handle, draft))?
        };
        Ok(print_line(format_args!("Changed {}.", plain(&edited.name)))?)
    }
}

impl EditFlags {
    fn check_removals(&self, item: &Item) -> Result<()> {
        let known = [&item.origins[..], &item.frame_origins].concat();
        if let Some(unknown) = self.remove_origin.iter().find(|origin| !known.contains(origin)) {
            bail!("{} has no origin {unknown}", item.name);
        }
        if let Some(unknown) =
            self.remove_member.iter().find(|it| !item.sealed_members.contains(it))
        {
            bail!(
                "{} has no member {unknown:?}; `fillgate vault list --json` shows them",
                item.name
            );
        }
        if let Some(unknown) = self.remove_box.iter().find(|it| !item.boxes.contains(it)) {
            bail!("{} has no box {unknown:?}; `fillgate vault list --json` shows them", item.name);
        }
        Ok(())
    }

    /// Any word can name an extra field, so a mistyped one would be saved and do nothing.
    fn check_fields(&self, item: &Item) -> Result<()> {
        check_extra(item.kind, &self.extra)?;
        let members = self.add_member.iter().filter(|entry| entry.contains(" /"));
        let entries = self.add_box.iter().chain(members);
        let named = entries.filter_map(|entry| Field::from_name(entry.split_once(' ')?.0));
        let fields = named.chain(self.direct.iter().chain(&self.remove_extra).copied());
        let is_known = |field: &Field| item.fields.contains(field) || self.extra.contains(field);
        match fields.into_iter().find(|field| field.is_custom() && !is_known(field)) {
            Some(field) => bail!("{} has no field {field}", item.name),
            None => Ok(()),
        }
    }

    fn applied_to(self, item: Item) -> Draft {
        let merged = |mut origins: Vec<Origin>, added: Vec<Origin>| {
            origins.retain(|origin| !self.remove_origin.contains(origin));
            Some([origins, added].concat())
        };
        let still_direct = if self.sealed == Some(true) { Vec::new() } else { item.direct };
        let mut members = item.sealed_members;
        members.retain(|member| !self.remove_member.contains(member));
        let mut boxes = item.boxes;
        boxes.retain(|entry| !self.remove_box.contains(entry));
        Draft {
            boxes: Some([boxes, self.add_box].concat()),
            origins: merged(item.origins, self.add_origin),
            frame_origins: merged(item.frame_origins, self.add_frame_origin),
            name: self.name,
            label: self.label,
            note: self.note,
            ask: self.ask,
            sealed: self.sealed,
            direct: Some([still_direct, self.direct].concat()),
            sealed_members: Some([members, self.add_member].concat()),
            sealed_path: self.sealed_path,
            codes: self.codes,
            ..Draft::default()
        }
    }
}

fn check_extra(kind: Kind, extra: &[Field]) -> Result<()> {
    ensure!(extra.is_empty() || kind == Kind::Login, "only a login has extra fields");
    Ok(())
}

fn add_from_stdin(vault: &Vault, kind: Option<Kind>) -> Result<()> {
    let drafts = read_drafts()?;
    ensure!(!drafts.is_empty(), "stdin holds no item");
    let drafts = drafts
        .into_iter()
        .map(|(line, draft)| (line, Draft { kind: draft.kind.or(kind), ..draft }));
    let added = vault.update(|contents| Ok(contents.add_all(drafts)?))?;
    added.iter().try_for_each(announce)
}

fn only_draft() -> Result<Draft> {
    match <[_; 1]>::try_from(read_drafts()?) {
        Ok([(_, draft)]) => Ok(draft),
        Err(_) => bail!("stdin must hold one JSON object"),
    }
}

fn read_drafts() -> Result<Vec<(usize, Draft)>> {
    let mut bytes = Zeroizing::new(Vec::new());
    io::stdin().take(MAX_INPUT_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_INPUT_BYTES, "stdin is over {} MiB", MAX_INPUT_BYTES >> 20);
    Ok(Draft::read_all(&bytes)?)
}

fn announce(item: &Item) -> Result<()> {
    let field = match item.kind {
        Kind::Login => Field::Password,
        Kind::Payment => Field::Number,
        Kind::Address => Field::Line1,
        Kind::Secret => Field::Value,
    };
    let fields = [field].into_iter().chain(item.fields.iter().copied().filter(|it| it.is_extra()));
    let placeholders = fields.map(|field| Placeholder::new(&item.name, field).to_string());
    let placeholder = placeholders.collect::<Vec<_>>().join(" or ");
    let line = format!("Added {} for {}. An agent types {placeholder}", item.name, sites(item));
    Ok(print_line(plain(&line))?)
}

fn list(home: &Home, items: &[Item], json: bool) -> Result<()> {
    if json {
        let by_default = Config::load(home)?.sealed_by_default();
        let items: Vec<_> = items.iter().map(|item| item.listed(by_default)).collect();
        return Ok(print_line(terminal::json(&serde_json::json!({ "items": items })))?);
    }
    if items.is_empty() {
        eprintln!("The vault is empty. Add a login with `fillgate vault add`.");
        return Ok(());
    }
    passwords::note_pending(items);
    let rows = items.iter().map(|item| {
        let username = item.username.clone().unwrap_or_default();
        [item.name.clone(), item.kind.name().into(), username, sites(item), item.handle.clone()]
    });
    Ok(print_line(terminal::table(["NAME", "KIND", "USERNAME", "ORIGINS", "HANDLE"], rows))?)
}

fn sites(item: &Item) -> String {
    item.origins.iter().map(Origin::to_string).collect::<Vec<_>>().join(" ")
}

fn sealed_field(name: &str) -> Result<Field, &'static str> {
    let field = Field::from_name(name).filter(|it| Exception::Direct(*it).check().is_ok());
    field.ok_or("possible values: password, otp, value, or the name of an extra field")
}

fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    all: [T; N],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.map(name))
        .try_map(move |text| all.into_iter().find(|value| name(*value) == text).ok_or("unknown"))
}
