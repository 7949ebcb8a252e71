//! The fillgate binary: all I/O but the vault's own.

mod approval;
mod audit;
mod browser;
mod cli;
mod client;
mod config;
mod console;
mod control;
mod demo;
mod disk;
mod doctor;
mod fill;
mod fleet;
mod front;
mod gate;
mod gates;
mod logging;
mod logs;
mod mcp;
mod mounted;
mod network;
mod page;
mod privileged;
mod ration;
mod recording;
mod refusals;
mod roster;
mod sealed;
mod secrets;
mod server;
mod socket;
mod sources;
mod terminal;
mod traffic;
mod trust;
mod unix;

use std::process::ExitCode;

fn main() -> ExitCode {
    cli::run().unwrap_or_else(|error| {
        logging::last_words(&error);
        ExitCode::FAILURE
    })
}
