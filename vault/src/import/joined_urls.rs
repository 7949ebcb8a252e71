//! Cells that hold several URLs.

use fillgate_rules::Origin;
use serde::Deserialize;

use crate::item::external::{ExternalItem, Unused, origin_of};

/// Proton Pass's default, exact, prefix and exact-path rules. The others mean "never" or a pattern.
const PLAIN_MODES: [u32; 4] = [0, 1, 3, 6];

#[derive(Deserialize)]
#[serde(untagged)]
enum Listed {
    Url(String),
    WithMode {
        url: String,
        #[serde(default)]
        mode: u32,
    },
}

/// Binds a cell that is meant for one URL. Any URL after the first is only reported.
pub fn bind_first(item: &mut ExternalItem, cell: &str) {
    item.bind(cell);
    let further = cell.split(|c: char| c.is_whitespace() || c == ',').skip(1);
    for origin in further.filter(|piece| piece.contains("://")).filter_map(origin_of) {
        if !item.origins.contains(&origin) && !item.doubtful.contains(&origin) {
            item.doubtful.push(origin);
        }
    }
}

/// Proton Pass joins URLs with a comma and a space, which no URL holds.
pub fn bind_spaced(item: &mut ExternalItem, cell: &str) {
    cell.split(", ").for_each(|url| bind_first(item, url));
}

/// Binds a JSON list of URLs, as NordPass and Proton Pass write one.
pub fn bind_list(item: &mut ExternalItem, cell: &str) {
    if !cell.starts_with('[') {
        return bind_spaced(item, cell);
    }
    let Ok(list) = serde_json::from_str::<Vec<Listed>>(cell) else {
        return item.mark_unused(Unused::url());
    };
    for listed in list {
        match listed {
            Listed::Url(url) => item.bind(&url),
            Listed::WithMode { url, mode } if PLAIN_MODES.contains(&mode) => item.bind(&url),
            Listed::WithMode { .. } => item.mark_unused(Unused::url()),
        }
    }
}

/// Bitwarden joins URLs with bare commas, which a path or a query can hold too:
/// `https://bank.test/login,main.do` does not name `main.do`.
pub fn bind_all(item: &mut ExternalItem, cell: &str) {
    // A query can hold whole URLs, so it may go on to the end of the cell.
    let (mut in_path, mut in_query, mut follows_query) = (false, false, false);
    let mut unsure = Vec::new();
    for piece in cell.split(',').map(str::trim) {
        let (scheme, rest) = piece.split_once("://").map_or((None, piece), |it| (Some(it.0), it.1));
        let may_be_rest = in_query || in_path && scheme.is_none();
        match may_be_rest {
            false => item.bind(piece),
            // This piece is most likely a query's value, which the report must not show.
            true if follows_query && scheme.is_none() => item.mark_unused(Unused::url()),
            true => match origin_of(piece) {
                Some(origin) => unsure.push(origin),
                None => item.mark_unused(Unused::url()),
            },
        }
        let is_app = scheme.is_some_and(|scheme| !scheme.to_lowercase().contains("http"));
        in_path = may_be_rest || !is_app && rest.contains('/');
        follows_query = piece.contains(['?', '#']) || follows_query && scheme.is_none();
        in_query |= follows_query;
    }
    unsure.into_iter().for_each(|origin| bind_unsure(item, origin));
}

/// Binds an origin only if it is on the same site as a sure one, and reports it otherwise.
pub fn bind_unsure(item: &mut ExternalItem, origin: Origin) {
    let is_known_site = item.origins.iter().any(|sure| sure.site() == origin.site());
    let list = if is_known_site { &mut item.origins } else { &mut item.doubtful };
    if !list.contains(&origin) {
        list.push(origin);
    }
}
