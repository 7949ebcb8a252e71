//! Diagnostics on stderr, at the level that `RUST_LOG` asks for.

use std::io::Write;
use std::sync::OnceLock;

use tracing::Level;
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::prelude::*;

use super::stderr::Stderr;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

static FORMAT: OnceLock<Format> = OnceLock::new();

pub fn init(default: Level, format: Format) {
    let wanted = std::env::var("RUST_LOG").ok().filter(|text| !text.is_empty());
    let wanted = wanted.and_then(|text| text.parse::<Targets>().ok());
    // Libraries log whole messages and URLs at their lower levels, so their logs are always off.
    let ours = filter_fn(|metadata| metadata.target().starts_with("fillgate"));
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(|| Stderr)
        .log_internal_errors(false)
        .with_target(false);
    let layer = match FORMAT.get_or_init(|| format) {
        Format::Text => layer.boxed(),
        Format::Json => layer.json().flatten_event(true).boxed(),
    };
    let layer = layer
        .with_filter(wanted.unwrap_or_else(|| Targets::new().with_default(default)))
        .with_filter(ours);
    tracing_subscriber::registry().with(layer).init();
}

/// Prints why a command failed, whatever the log level.
pub fn print_fatal(error: &anyhow::Error) {
    let _ = Stderr.write_all(line("ERROR", &format!("{error:#}")).as_bytes());
}

pub(super) fn loss_note(count: u64) -> String {
    line("WARN", &format!("{count} log lines were lost, because stderr was not being read"))
}

fn line(level: &str, message: &str) -> String {
    match FORMAT.get() {
        Some(Format::Json) => {
            let now = humantime::format_rfc3339_micros(std::time::SystemTime::now()).to_string();
            let line = serde_json::json!({ "timestamp": now, "level": level, "message": message });
            format!("{line}\n")
        }
        _ => format!("fillgate: {}\n", super::terminal::lines(message)),
    }
}
