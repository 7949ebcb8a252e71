//! The fillgate binary: all I/O but the vault's own.

mod approval;
mod audit;
mod browser;
mod cli;
mod client;
mod config;
mod control;
mod demo;
mod fill;
mod front;
mod gate;
mod logging;
mod page;
mod refusals;
mod secrets;
mod server;
mod sources;
mod terminal;
mod traffic;
mod unix;

use std::process::ExitCode;

fn main() -> ExitCode {
    cli::run().unwrap_or_else(|error| {
        eprintln!("fillgate: {}", terminal::lines(&format!("{error:#}")));
        ExitCode::FAILURE
    })
}
