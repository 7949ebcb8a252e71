//! Bitwarden's CSV joins an item's URLs with bare commas, which a path or a query can hold too.

use crate::foreign::{Foreign, origin_of};

/// A piece that could be the rest of the URL before it is bound only if it is on the same site as
/// a sure one, since `https://bank.test/login,main.do` does not name `main.do`.
pub fn bind_all(item: &mut Foreign, cell: &str) {
    let (mut in_path, mut in_query) = (false, false);
    let mut unsure = Vec::new();
    for piece in cell.split(',').map(str::trim) {
        let after_scheme = piece.split_once("://").map(|(_, rest)| rest);
        let may_be_rest = in_query || in_path && after_scheme.is_none();
        match may_be_rest {
            false => item.bind(piece),
            // A bare word in a query is far more often a value than a host.
            true if in_query && after_scheme.is_none() => {}
            true => unsure.extend(origin_of(piece)),
        }
        in_path = may_be_rest || after_scheme.unwrap_or(piece).contains('/');
        in_query |= piece.contains(['?', '#']);
    }
    for origin in unsure {
        let is_known_site = item.origins.iter().any(|sure| sure.site() == origin.site());
        let list = if is_known_site { &mut item.origins } else { &mut item.doubtful };
        if !list.contains(&origin) {
            list.push(origin);
        }
    }
}
