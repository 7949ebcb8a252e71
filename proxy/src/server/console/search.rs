//! The proxy's share of a search: the audit log is too long to send to the page, and a page can't
//! decode an international host.

use std::collections::HashMap;

use serde::Deserialize;

use crate::services::audit::Row;

const MAX_TERMS: usize = 32;

#[derive(Default, Deserialize)]
pub struct RowSearch {
    /// Each term must be in the row, in one of its lower-case spellings.
    terms: Vec<Vec<String>>,
    /// The page shows these words for each outcome. The key `""` stands for any other.
    wording: HashMap<String, String>,
}

impl RowSearch {
    pub fn finds(&self, row: &Row) -> bool {
        if self.terms.is_empty() {
            return true;
        }
        let text = self.text_of(row);
        let mut terms = self.terms.iter().take(MAX_TERMS);
        terms.all(|spellings| spellings.iter().any(|spelling| text.contains(spelling)))
    }

    fn text_of(&self, row: &Row) -> String {
        let what = [&row.item, &row.field].into_iter().flatten().map(String::as_str);
        let what = what.collect::<Vec<_>>().join(".");
        let places = || [&row.origin, &row.frame].into_iter().flatten();
        let unicode: Vec<_> = places().filter_map(|origin| in_unicode(origin)).collect();
        let wording = self.wording.get(&row.outcome).or(self.wording.get(""));
        let texts = [&what, &row.agent, &row.client, &row.outcome].into_iter();
        let texts = texts.chain(places()).chain(&unicode).chain(&row.rule).chain(wording);
        let links = [
            if what.is_empty() { "a request for" } else { "" },
            if row.frame.is_some() { "in a frame of" } else { "" },
        ];
        texts.map(String::as_str).chain(links).collect::<Vec<_>>().join(" ").to_lowercase()
    }
}

/// Returns an origin as a person would type it, if its host is international. It is only searched,
/// and never shown, since a look-alike could hide in it.
pub fn in_unicode(origin: &str) -> Option<String> {
    let (scheme, rest) = origin.split_once("://").filter(|_| origin.contains("xn--"))?;
    let (host, port) = rest.split_at(rest.find(':').unwrap_or(rest.len()));
    Some(format!("{scheme}://{}{port}", idna::domain_to_unicode(host).0))
}
