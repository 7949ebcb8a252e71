//! `fillgate scrub`.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{ArgAction, Args};
use fillgate_rules::scrub::Scrubber;
use fillgate_vault::Vault;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::logs::{self, Output, Pipe, Report};
use super::sources;
use crate::os::{terminal, unix};

/// A smaller file is done before a bar could be read.
const BIG_FILE: u64 = 32 << 20;

#[derive(Args)]
pub struct Scrub {
    /// A text log, a HAR file, a Playwright trace, or a gzip, tar or zip of them [default: stdin]
    file: Option<PathBuf>,
    /// Write to this file, which may be the input, instead of stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write nothing, and exit with 1 if anything would be masked or can't be searched
    #[arg(long, conflicts_with = "output")]
    check: bool,
    /// Let images, videos and fonts pass the check
    #[arg(long, requires = "check")]
    allow_media: bool,
    /// Also mask cookies, tokens, private keys and other credentials that no vault knows
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1)]
    #[arg(require_equals = true, default_value_t = true, default_missing_value = "true")]
    credentials: bool,
}

impl Scrub {
    pub fn run(self, vault: &Vault) -> Result<ExitCode> {
        let input = self.open_input()?;
        let mut rules = vault.load()?.masks_for_logs();
        rules.extend(sources::masks_for_logs(vault)?);
        #[expect(clippy::disallowed_methods, reason = "no proxy runs here, and no client reads it")]
        let mut scrubber = Scrubber::new(&rules);
        if scrubber.is_empty() {
            eprintln!("the vault holds no secrets to look for");
        }
        if self.credentials {
            scrubber = scrubber.and_credentials();
        }
        let mut output = self.open_output()?;
        let (report, stopped) = if input.metadata()?.is_file() {
            let input = progress_bar(&input, &output)?.wrap_read(input);
            (logs::scrub_file(&scrubber, input, &mut output)?, None)
        } else {
            let mut pipe = Pipe::open(input)?;
            (logs::scrub_pipe(&scrubber, &mut pipe, &mut output)?, pipe.stop().get().copied())
        };
        output.finish().context("can't write the output")?;
        self.print_summary(&report);
        let is_clean = report.masked.is_empty()
            && report.unreadable == 0
            && (report.media == 0 || self.allow_media);
        Ok(stopped.unwrap_or(u8::from(self.check && !is_clean)).into())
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

    fn print_summary(&self, report: &Report) {
        let verb = if self.check { "would mask" } else { "masked" };
        for (placeholder, count) in &report.masked {
            let times = if *count == 1 { "once".to_owned() } else { format!("{count} times") };
            eprintln!("{verb} {} {times}", terminal::plain(placeholder));
        }
        if report.masked.is_empty() {
            eprintln!("{verb} nothing");
        }
        let files = |count| if count == 1 { "1 file".to_owned() } else { format!("{count} files") };
        if report.media > 0 {
            let hint = if self.check && !self.allow_media { " (see --allow-media)" } else { "" };
            eprintln!("not searched: images, videos or fonts, in {}{hint}", files(report.media));
        }
        if report.unreadable > 0 {
            let files = files(report.unreadable);
            eprintln!("not searched: PDFs, or compressed or binary data, in {files}");
        }
        let others = if self.credentials { "" } else { ", and cookies and tokens" };
        eprintln!(
            "not looked for: past one-time codes, secrets that are not in the vault now{others}"
        );
    }
}

/// Returns a bar that draws only if stderr is a terminal and the log itself is not going to one.
fn progress_bar(input: &File, output: &Output) -> Result<ProgressBar> {
    let size = input.metadata()?.len();
    if size < BIG_FILE || output.is_terminal() {
        return Ok(ProgressBar::hidden());
    }
    let style = ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}, {eta} left")?;
    Ok(ProgressBar::new(size).with_style(style).with_finish(ProgressFinish::AndClear))
}
