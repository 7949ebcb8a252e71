//! `fillgate vault import`.

mod report;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use fillgate_rules::Origin;
use fillgate_vault::Vault;
use fillgate_vault::import::{self, Export};
use indicatif::{ProgressBar, ProgressStyle};

use self::report::Report;

use crate::os::terminal::plain;

pub const HELP: &str = "\
Reads CSV from Chrome, Edge, Firefox, Safari, Bitwarden, 1Password, KeePass, KeePassXC, LastPass,
Proton Pass, Dashlane, NordPass, Keeper and RoboForm; a zip that holds one, such as Safari's;
1Password's .1pux; Bitwarden's JSON; and a Hermes vault folder.

Examples:
  fillgate vault import --dry-run passwords.csv
  fillgate vault import bitwarden.json --origin shop.example
  fillgate vault import ~/.hermes/vault";

#[derive(Args)]
pub struct Import {
    /// The export
    #[arg(value_name = "FILE_OR_DIR")]
    path: PathBuf,
    /// Say what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// A site for the cards and addresses that name none; may be repeated
    #[arg(long)]
    origin: Vec<Origin>,
    /// A site for all the API keys that name none; may be repeated
    #[arg(long, value_name = "ORIGIN")]
    secret_origin: Vec<Origin>,
}

impl Import {
    pub fn run(self, vault: &Vault) -> Result<()> {
        let mut export = Export::read(&self.path).context("nothing was imported")?;
        let Export { format, caveat, is_plaintext, .. } = export;
        let other_files = std::mem::take(&mut export.other_files);

        let style = ProgressStyle::with_template("Checking {pos}/{len} {wide_bar}")?;
        let bar = ProgressBar::new(export.row_count() as u64).with_style(style);
        let import =
            import::Import::check(export, &self.origin, &self.secret_origin, || bar.inc(1));
        bar.finish_and_clear();
        let outcomes = if self.dry_run { import.preview(vault) } else { import.apply(vault) };
        let outcomes = outcomes.context("nothing was imported")?;

        let path = self.path.to_string_lossy();
        let report = Report {
            format,
            caveat,
            outcomes: &outcomes,
            other_files: &other_files,
            plaintext_path: is_plaintext.then_some(&path),
            is_dry_run: self.dry_run,
        };
        let mut out = BufWriter::new(io::stdout().lock());
        report.lines().iter().try_for_each(|line| writeln!(out, "{}", plain(line)))?;
        out.flush()?;
        let is_any_taken = outcomes.iter().any(|outcome| !outcome.verdict.is_skipped());
        ensure!(is_any_taken, "nothing was imported: each item was skipped");
        Ok(())
    }
}
