//! `fillgate vault import`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use fillgate_rules::Origin;
use fillgate_vault::Vault;
use fillgate_vault::import::{self, Export, Outcome, Verdict};
use indicatif::{ProgressBar, ProgressStyle};

use crate::terminal::plain;

pub const HELP: &str = "\
Reads CSV from Chrome, Edge, Firefox, Safari, Bitwarden, 1Password, KeePassXC and LastPass,
Bitwarden's JSON, and a Hermes vault folder.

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
}

impl Import {
    pub fn run(self, vault: &Vault) -> Result<()> {
        let export = Export::read(&self.path).context("nothing was imported")?;
        let Export { format, caveat, is_plaintext, .. } = export;

        let style = ProgressStyle::with_template("Checking {pos}/{len} {wide_bar}")?;
        let bar = ProgressBar::new(export.row_count() as u64).with_style(style);
        let import = import::Import::check(export, &self.origin, || bar.inc(1));
        bar.finish_and_clear();
        let outcomes = if self.dry_run { import.preview(vault) } else { import.apply(vault) };
        let outcomes = outcomes.context("nothing was imported")?;

        let mut out = BufWriter::new(io::stdout().lock());
        self.report(&mut out, format, &outcomes)?;
        writeln!(out, "Notes and custom fields are never imported.")?;
        caveat.iter().try_for_each(|caveat| writeln!(out, "{caveat}"))?;
        if is_plaintext {
            let path = plain(&self.path.to_string_lossy());
            writeln!(
                out,
                "{path} holds your passwords in plaintext: delete it when you are done."
            )?;
        }
        Ok(out.flush()?)
    }

    /// Skipped rows come last, where a long report leaves them in view.
    fn report(&self, out: &mut impl Write, format: &str, outcomes: &[Outcome]) -> io::Result<()> {
        let verb = if self.dry_run { "Would add" } else { "Added" };
        let (mut added, mut there, mut skipped) = (Vec::new(), Vec::new(), Vec::new());
        let mut partial = Vec::new();
        for Outcome { place, title, verdict } in outcomes {
            match verdict {
                Verdict::Added { name, origins, left_out } => {
                    let sites: Vec<_> = origins.iter().map(Origin::to_string).collect();
                    added.push(format!("{verb} {name} for {}", sites.join(" ")));
                    let parts = left_out.iter();
                    partial.extend(parts.map(|why| format!("Left out of {name} ({place}): {why}")));
                }
                Verdict::AlreadyThere { name } => {
                    there.push(format!("Already there: {name} ({place})"));
                }
                Verdict::Skipped { reason } if title.is_empty() => {
                    skipped.push(format!("Skipped {place}: {reason}"));
                }
                Verdict::Skipped { reason } => {
                    let title: String = title.chars().take(64).collect();
                    skipped.push(format!("Skipped {place} ({title}): {reason}"));
                }
            }
        }
        for line in [&added, &there, &partial, &skipped].into_iter().flatten() {
            writeln!(out, "{}", plain(line))?;
        }
        let (added, there, skipped) = (added.len(), there.len(), skipped.len());
        let counts = format!("{there} already there, {skipped} skipped");
        match self.dry_run {
            true => writeln!(out, "{format}: {added} to add, {counts}. Nothing was changed."),
            false => writeln!(out, "{format}: {added} added, {counts}."),
        }
    }
}
