//! The fillgate proxy: all I/O but the vault's own.
//!
//! The modules are layers, and each imports only from lower ones. `tests/layers.rs` has the order.

mod browser;
mod cli;
mod client;
mod fill;
mod guard;
mod hand_over;
mod os;
mod page;
mod recording;
mod server;
mod services;

use std::process::ExitCode;

pub use services::scrubbed::{LiveScrubber, Scrubbed};

/// Runs the command line.
pub fn run() -> ExitCode {
    if let Some(status) = os::confine::run_if_asked() {
        return status;
    }
    let status = cli::run().unwrap_or_else(|error| {
        os::logging::print_fatal(&error);
        ExitCode::FAILURE
    });
    os::stderr::flush();
    status
}
