//! `fillgate scrub`.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use fillgate_rules::scrub::Scrubber;
use fillgate_vault::Vault;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::sources;
use crate::logs::{self, Output, Report};
use crate::{terminal, unix};

/// A smaller file is done before a bar could be read.
const BIG_FILE: u64 = 32 << 20;

#[derive(Args)]
pub struct Scrub {
    /// A text log, a HAR file, or a zip such as a Playwright trace [default: stdin]
    file: Option<PathBuf>,
    /// Write to this file, which may be the input, instead of stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write nothing, and exit with 1 if anything would be masked
    #[arg(long, conflicts_with = "output")]
    check: bool,
    /// Also mask cookies, authorization headers, and members named like a password or a token
    #[arg(long)]
    credentials: bool,
}

impl Scrub {
    pub fn run(self, vault: &Vault) -> Result<ExitCode> {
        let input = self.open_input()?;
        let mut armed = vault.load()?.armed_for_logs();
        armed.extend(sources::armed_for_logs(vault.home())?);
        let mut scrubber = Scrubber::new(&armed);
        if scrubber.is_empty() {
            eprintln!("the vault holds no secrets to look for");
        }
        if self.credentials {
            scrubber = scrubber.and_credentials();
        }
        let mut output = self.open_output()?;
        let input = progress_bar(&input, &output)?.wrap_read(input);
        let report = logs::scrub(&scrubber, input, &mut output)?;
        output.finish().context("can't write the output")?;
        self.tell(&report);
        Ok(if self.check && !report.masked.is_empty() {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        })
    }

    fn open_input(&self) -> Result<File> {
        let Some(path) = &self.file else {
            return Ok(unix::as_file(io::stdin())?);
        };
        let file =
            if path.is_dir() { Err(io::ErrorKind::IsADirectory.into()) } else { File::open(path) };
        file.with_context(|| format!("can't read {}", path.display()))
    }

    fn open_output(&self) -> Result<Output> {
        match &self.output {
            Some(path) => {
                Output::at(path).with_context(|| format!("can't write {}", path.display()))
            }
            None if self.check => Ok(Output::Discarded(io::sink())),
            None => Ok(Output::stdout()?),
        }
    }

    fn tell(&self, report: &Report) {
        let verb = if self.check { "would mask" } else { "masked" };
        for (placeholder, count) in &report.masked {
            let times = if *count == 1 { "once".to_owned() } else { format!("{count} times") };
            eprintln!("{verb} {} {times}", terminal::plain(placeholder));
        }
        if report.masked.is_empty() {
            eprintln!("{verb} nothing");
        }
        if report.unreadable > 0 {
            eprintln!(
                "not seen into: pictures and compressed files in the zip ({})",
                report.unreadable
            );
        }
        let others =
            if self.credentials { "" } else { ", and cookies and tokens (see --credentials)" };
        eprintln!(
            "not looked for: past one-time codes, secrets that are not in the vault now{others}"
        );
    }
}

/// It draws only if stderr is a terminal, and the log itself is not going to one.
fn progress_bar(input: &File, output: &Output) -> Result<ProgressBar> {
    let size = input.metadata()?.len();
    if size < BIG_FILE || output.is_terminal() {
        return Ok(ProgressBar::hidden());
    }
    let style = ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}, {eta} left")?;
    Ok(ProgressBar::new(size).with_style(style).with_finish(ProgressFinish::AndClear))
}
