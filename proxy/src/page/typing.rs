//! The script that reports what a person types in a tab that they have taken.

use std::sync::LazyLock;

use fillgate_rules::guard::WORLD_PREFIX;

/// The name of the event by which a later fill takes over a box that is kept masked. A page must not
/// be able to send it.
pub static MASK_SIGNAL: LazyLock<String> =
    LazyLock::new(|| format!("{:032x}", rand::random::<u128>()));

/// The script calls this function of its world with each report.
pub const BINDING: &str = "fillgateReport";
/// This ends the script's watch, and does nothing in any other world.
pub const END_WATCH: &str = "self.fillgateReport && self.fillgateEnd?.()";

const PARTS: &str = concat!(
    include_str!("scripts/edits.js"),
    include_str!("scripts/inspect.js"),
    include_str!("scripts/mask.js"),
    include_str!("scripts/options.js"),
    include_str!("scripts/typed.js"),
);

/// Returns a name for the script's world, which no client is told of or may use.
pub fn new_world_name() -> String {
    format!("{WORLD_PREFIX}{:032x}", rand::random::<u128>())
}

/// Returns the script, which may run in a world more than once.
pub fn script() -> String {
    let signal = &*MASK_SIGNAL;
    let start = format!("return watchTyping((report) => self.{BINDING}(report), '{signal}');");
    format!("self.fillgateEnd ??= (() => {{'use strict';\n{PARTS}\n{start}}})();")
}
