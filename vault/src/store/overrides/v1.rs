//! Version 1 of `sources.enc`, which kept the choice about sealing as two flags.

use std::collections::{BTreeMap, BTreeSet};

use fillgate_rules::{Ask, Origin};
use serde::Deserialize;

use crate::item::Source;
use crate::item::sealing::Sealing;

#[derive(Deserialize)]
pub struct ManagerOverrides {
    disabled: BTreeSet<Source>,
    items: BTreeMap<String, Additions>,
}

#[derive(Deserialize)]
struct Additions {
    origins: Vec<Origin>,
    frame_origins: Vec<Origin>,
    ask: Ask,
    /// Sealing was turned on.
    sealed: bool,
    /// Sealing was turned off. With neither flag, the item followed the config.
    #[serde(default)]
    direct: bool,
    sealed_path: Option<String>,
    no_codes: bool,
}

impl ManagerOverrides {
    pub fn upgraded(self) -> super::ManagerOverrides {
        let items = self.items.into_iter().map(|(handle, added)| (handle, added.upgraded()));
        super::ManagerOverrides { disabled: self.disabled, items: items.collect() }
    }
}

impl Additions {
    fn upgraded(self) -> super::Additions {
        let Self { origins, frame_origins, ask, sealed, direct, sealed_path, no_codes } = self;
        let sealed = (sealed || direct).then_some(sealed);
        let sealing = Sealing { sealed, sealed_path, ..Sealing::default() };
        super::Additions { origins, frame_origins, ask, sealing, no_codes }
    }
}
