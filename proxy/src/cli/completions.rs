//! `fillgate completions`.

use std::io::{self, Write};

use anyhow::Result;
use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::Cli;

pub const HELP: &str = "\
Examples:
  fillgate completions bash > ~/.local/share/bash-completion/completions/fillgate
  fillgate completions zsh > ~/.zfunc/_fillgate
  fillgate completions fish > ~/.config/fish/completions/fillgate.fish";

#[derive(Args)]
pub struct Completions {
    /// The shell that will read the script
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        // The generator would panic on a closed stdout.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "fillgate", &mut script);
        Ok(io::stdout().write_all(&script)?)
    }
}
