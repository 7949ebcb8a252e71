//! `fillgate scrub`.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use fillgate_rules::scrub::{Scrubber, Stream};
use fillgate_vault::Vault;

use super::sources;
use crate::terminal;

#[derive(Args)]
pub struct Scrub {
    /// The log [default: stdin]
    file: Option<PathBuf>,
}

impl Scrub {
    pub fn run(self, vault: &Vault) -> Result<ExitCode> {
        let mut armed = vault.load()?.armed_for_logs();
        armed.extend(sources::armed_for_logs(vault.home())?);
        let scrubber = Scrubber::new(&armed);
        let mut input: Box<dyn Read> = match &self.file {
            Some(path) => Box::new(
                File::open(path).with_context(|| format!("can't read {}", path.display()))?,
            ),
            None => Box::new(io::stdin().lock()),
        };
        let (mut output, mut stream) = (io::stdout().lock(), Stream::for_file(None));
        let mut buffer = vec![0; 1 << 20];
        while let length @ 1.. = input.read(&mut buffer)? {
            output.write_all(&stream.push(&scrubber, &buffer[..length]))?;
        }
        let (rest, masked) = stream.finish_and_count(&scrubber);
        output.write_all(&rest)?;
        output.flush()?;
        for (placeholder, count) in masked {
            eprintln!("masked {} {count} times", terminal::plain(&placeholder));
        }
        eprintln!("not masked: one-time codes and past passwords, which are not kept");
        Ok(ExitCode::SUCCESS)
    }
}
