//! Diagnostics on stderr, at the level that `RUST_LOG` asks for.

use tracing::Level;
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::prelude::*;

pub fn init(default: Level) {
    let wanted = std::env::var("RUST_LOG").ok().filter(|text| !text.is_empty());
    let wanted = wanted.and_then(|text| text.parse::<Targets>().ok());
    // Libraries log whole messages and URLs at their lower levels, so none of them is ever heard.
    let ours = filter_fn(|metadata| metadata.target().starts_with("fillgate"));
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .log_internal_errors(false)
        .with_target(false)
        .with_filter(wanted.unwrap_or_else(|| Targets::new().with_default(default)))
        .with_filter(ours);
    tracing_subscriber::registry().with(layer).init();
}
