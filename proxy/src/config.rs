//! `config.toml`. A file that can't be read stops the start.

use std::io::ErrorKind;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use fillgate_vault::{Home, managers};
use serde::Deserialize;

const FILE: &str = "config.toml";

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(with = "humantime_serde")]
    pub approval_timeout: Duration,
    pub cards: Cards,
    pub sources: managers::Settings,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cards {
    pub allow_headless_browser: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            approval_timeout: Duration::from_secs(60),
            cards: Cards::default(),
            sources: Default::default(),
        }
    }
}

impl Config {
    pub fn load(home: &Home) -> Result<Self> {
        let path = home.path(FILE);
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            read => read.with_context(|| format!("can't read {}", path.display()))?,
        };
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        // The error's own text would quote the line, where someone may have put a secret.
        toml::from_str(&text).map_err(|error| {
            let before = &text[..error.span().map_or(0, |span| span.start)];
            anyhow!(
                "{}, line {}: {}",
                path.display(),
                before.matches('\n').count() + 1,
                error.message()
            )
        })
    }
}
