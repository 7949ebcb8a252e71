//! `fillgate audit` and `fillgate vault history`.

use anyhow::{Context, Result};
use clap::Args;
use fillgate_rules::Item;
use fillgate_vault::{Home, Vault};

use super::print_line;
use crate::os::terminal;
use crate::services::audit::{Audit, Row};

#[derive(Args)]
pub struct Show {
    /// Print the rows as JSON Lines
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct History {
    /// Its name or handle
    item: String,
    #[command(flatten)]
    show: Show,
}

impl Show {
    pub fn run(self, home: Home) -> Result<()> {
        self.print(home, |_| true)
    }

    fn print(self, home: Home, wanted: impl Fn(&Row) -> bool) -> Result<()> {
        let mut damaged = 0;
        let rows = Audit::new(home).rows().context("can't read the audit log")?;
        let mut rows = rows
            .inspect(|row| damaged += usize::from(row.is_none()))
            .flatten()
            .filter(wanted)
            .peekable();
        if self.json {
            rows.try_for_each(|row| print_line(terminal::json(&serde_json::json!(row))))?;
        } else if rows.peek().is_none() {
            eprintln!("Nothing is recorded.");
        } else {
            let cells = rows.map(|row| {
                let outcome = row
                    .rule
                    .map_or(row.outcome.clone(), |rule| format!("{} ({rule})", row.outcome));
                let [item, field, origin] =
                    [row.item, row.field, row.origin].map(|it| it.unwrap_or("-".into()));
                [row.time, item, field, origin, row.agent, row.client, outcome]
            });
            print_line(terminal::table(
                ["TIME", "ITEM", "FIELD", "ORIGIN", "AGENT", "CLIENT", "OUTCOME"],
                cells,
            ))?;
        }
        if damaged > 0 {
            eprintln!("Damaged lines that were skipped: {damaged}");
        }
        Ok(())
    }
}

impl History {
    /// Prints an item's rows. It matches them by handle, so that the history follows a rename. An
    /// item that was removed is found by its name.
    pub fn run(self, vault: &Vault) -> Result<()> {
        let handle = vault.load()?.find(&self.item).map(|item| item.handle);
        self.show.print(vault.home().clone(), |row| match &handle {
            Ok(handle) => row.handle.as_ref() == Some(handle),
            Err(_) => {
                row.handle.as_ref() == Some(&self.item)
                    || row.item.as_ref().is_some_and(|name| Item::same_name(name, &self.item))
            }
        })
    }
}
