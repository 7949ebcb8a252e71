//! The few things that fillgate asks of a manager, whichever it is.

use fillgate_rules::Secret;
use serde_json::Deserializer;
use serde_json::value::RawValue;

use super::allowance::Need;
use super::bitwarden::{self, Bitwarden};
use super::child::Output;
use super::listing::{Address, Found};
use super::one_password::OnePassword;
use super::session::Token;
use super::{Commands, Listing, ManagerError, Settings, one_password_item};
use crate::home::Home;
use crate::item::Source;

pub enum Driver {
    OnePassword(OnePassword),
    Bitwarden(Bitwarden),
    Commands(Commands),
}

impl Driver {
    /// A configured path is taken on trust, so that a wrong one shows as an error.
    pub fn find(source: Source, settings: &Settings, home: &Home) -> Option<Self> {
        let limit = settings.time_limit();
        let or_on_path = |path: Option<_>| path.or_else(|| which::which(source.name()).ok());
        Some(match source {
            Source::OnePassword => {
                let path = or_on_path(settings.op.path.clone())?;
                Self::OnePassword(OnePassword::new(path, limit, &settings.op, home))
            }
            Source::Bitwarden => {
                let path = or_on_path(settings.bw.path.clone())?;
                Self::Bitwarden(Bitwarden::new(path, limit, &settings.bw))
            }
            Source::Command => {
                Self::Commands(settings.has_commands().then(|| settings.commands(home))?)
            }
        })
    }

    pub fn source(&self) -> Source {
        match self {
            Self::OnePassword(_) => Source::OnePassword,
            Self::Bitwarden(_) => Source::Bitwarden,
            Self::Commands(_) => Source::Command,
        }
    }

    pub async fn list(&self, need: Need, token: Option<&Token>) -> Result<Listing, ManagerError> {
        let output = match self {
            Self::OnePassword(op) => op.list(need, token).await,
            Self::Bitwarden(bw) => bw.list(token).await,
            Self::Commands(commands) => return Ok(commands.listing()),
        };
        self.listing_of(output?).await
    }

    /// Returns the list with each item's values, which for 1Password costs a read of each item.
    pub async fn list_whole(&self, token: Option<&Token>) -> Result<Listing, ManagerError> {
        let Self::OnePassword(op) = self else { return self.list(Need::Required, token).await };
        let list = op.list(Need::Required, token).await?;
        let count = split(&list)?.len();
        self.listing_of(if count == 0 { list } else { op.get_each(&list, count, token).await? })
            .await
    }

    /// Returns `None` if the item is gone, or was trashed or archived.
    pub async fn get(
        &self,
        at: &Address,
        token: Option<&Token>,
    ) -> Result<Option<Found>, ManagerError> {
        let output = match self {
            Self::OnePassword(op) => op.get(&at.id, &at.vault, token).await,
            Self::Bitwarden(bw) => bw.get(&at.id, token).await,
            Self::Commands(_) => Err(ManagerError::NoSuchItem),
        };
        match output {
            Err(ManagerError::NoSuchItem) => Ok(None),
            // Both programs fall back on a search by title.
            output => Ok(parse(self.source(), &output?)?.into_iter().find(|item| item.id == at.id)),
        }
    }

    pub async fn unlock(&self, password: Secret) -> Result<Option<Token>, ManagerError> {
        match self {
            Self::OnePassword(op) => op.unlock(password).await,
            Self::Bitwarden(bw) => bw.unlock(password).await,
            Self::Commands(_) => Ok(None),
        }
    }

    async fn listing_of(&self, output: Output) -> Result<Listing, ManagerError> {
        let source = self.source();
        let work = move || Ok(Listing::new(source, parse(source, &output)?));
        tokio::task::spawn_blocking(work).await.unwrap_or(Err(ManagerError::Unreadable))
    }
}

fn parse(source: Source, output: &[u8]) -> Result<Vec<Found>, ManagerError> {
    let parse_item = match source {
        Source::OnePassword => one_password_item::parse_item,
        Source::Bitwarden => bitwarden::parse_item,
        Source::Command => return Err(ManagerError::Unreadable),
    };
    Ok(split(output)?.into_iter().filter_map(parse_item).collect())
}

/// Returns the objects of an array, or one or more objects in a row.
fn split(output: &[u8]) -> Result<Vec<&RawValue>, ManagerError> {
    match output.trim_ascii().first() {
        Some(b'[') => serde_json::from_slice(output).ok(),
        Some(b'{') => Deserializer::from_slice(output).into_iter().map(Result::ok).collect(),
        _ => None,
    }
    .ok_or(ManagerError::Unreadable)
}
