//! The fillgate binary: all I/O but the vault's own.

mod browser;
mod cli;
mod client;
mod fill;
mod guard;
mod os;
mod page;
mod recording;
mod server;
mod services;

use std::process::ExitCode;

fn main() -> ExitCode {
    cli::run().unwrap_or_else(|error| {
        os::logging::print_fatal(&error);
        ExitCode::FAILURE
    })
}
