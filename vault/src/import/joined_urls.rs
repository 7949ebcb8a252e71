//! Bitwarden's CSV joins an item's URLs with bare commas, which a path or a query can hold too.

use crate::foreign::{Foreign, origin_of};

/// A piece that could be the rest of the URL before it is bound only if it is on the same site as
/// a sure one, since `https://bank.test/login,main.do` does not name `main.do`.
pub fn bind_all(item: &mut Foreign, cell: &str) {
    // A query can hold whole URLs, so it may go on to the end of the cell.
    let (mut in_path, mut in_query, mut follows_query) = (false, false, false);
    let mut unsure = Vec::new();
    for piece in cell.split(',').map(str::trim) {
        let (scheme, rest) = piece.split_once("://").map_or((None, piece), |it| (Some(it.0), it.1));
        let may_be_rest = in_query || in_path && scheme.is_none();
        match may_be_rest {
            false => item.bind(piece),
            // Most likely a value, which the report must not show.
            true if follows_query && scheme.is_none() => {}
            true => unsure.extend(origin_of(piece)),
        }
        let is_app = scheme.is_some_and(|scheme| !scheme.to_lowercase().contains("http"));
        in_path = may_be_rest || !is_app && rest.contains('/');
        follows_query = piece.contains(['?', '#']) || follows_query && scheme.is_none();
        in_query |= follows_query;
    }
    for origin in unsure {
        let is_known_site = item.origins.iter().any(|sure| sure.site() == origin.site());
        let list = if is_known_site { &mut item.origins } else { &mut item.doubtful };
        if !list.contains(&origin) {
            list.push(origin);
        }
    }
}
