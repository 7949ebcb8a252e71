//! The password managers as a running proxy uses them.

use anyhow::Result;
use fillgate_vault::Home;
use fillgate_vault::managers::{Managers, Settings};

/// None at all when `FILLGATE_MANAGERS` is `off`.
pub fn installed(_home: &Home) -> Result<Managers> {
    let is_off = std::env::var_os("FILLGATE_MANAGERS").is_some_and(|value| value == "off");
    Ok(if is_off { Managers::default() } else { Managers::find(&Settings::default()) })
}
