//! The choice of the tab that a tool call applies to. The proxy still judges the fill.

use fillgate_rules::cdp::taken;
use fillgate_rules::{Item, Kind, Origin, TargetId};
use fillgate_vault::managers::Source;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::Failure;
use crate::browser::cdp::target::TargetInfo;

const MAX_TABS_SHOWN: usize = 20;
const MAX_SHOWN_CHARS: usize = 200;

#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    /// This holds an item's name or handle.
    Item(&'a str),
    SavedLogin,
    NewLogin,
    Any,
}

/// An entry of `Vault.list`.
#[derive(Deserialize)]
pub struct Listed {
    handle: String,
    name: String,
    kind: Kind,
    origins: Vec<Origin>,
}

/// The tabs that show a website.
pub struct Tabs(Vec<Tab>);

struct Tab {
    id: TargetId,
    url: String,
    title: String,
    origin: Origin,
}

impl<'a> Wanted<'a> {
    pub fn saved(item: Option<&'a str>) -> Self {
        item.map_or(Self::SavedLogin, Self::Item)
    }
}

impl Tabs {
    pub fn among(targets: Vec<TargetInfo>) -> Self {
        let shown = targets.into_iter().filter(|it| it.is_page() && it.subtype.is_none());
        let tabs = shown.filter_map(|TargetInfo { target_id, url, title, .. }| {
            Some(Tab { id: target_id, origin: Origin::of_url(&url)?, url, title })
        });
        Self(tabs.collect())
    }

    /// Finds a tab by its id or by its URL, which is all that most browser tools tell a model of a
    /// tab.
    pub fn named(&self, name: &str) -> Result<TargetId, Failure> {
        let url = Url::parse(name).map(String::from);
        let mut found =
            self.such_that(|tab| tab.id.as_str() == name || url.as_ref() == Ok(&tab.url));
        if found.is_empty() {
            // A tab that a person has shows only its origin.
            found = self.such_that(|tab| tab.title.is_empty() && tab.url == taken::cut_url(name));
        }
        self.only(&found, "no tab has that id or URL")
    }

    pub fn meant_for(&self, wanted: Wanted<'_>, items: &[Listed]) -> Result<TargetId, Failure> {
        let has_login = |tab: &Tab| {
            items.iter().any(|item| item.kind == Kind::Login && item.origins.contains(&tab.origin))
        };
        let mut found = match wanted {
            Wanted::SavedLogin => self.such_that(has_login),
            Wanted::NewLogin => self.such_that(|tab| !has_login(tab)),
            Wanted::Any => Vec::new(),
            Wanted::Item(name) => {
                let is_it =
                    |item: &&Listed| item.handle == name || Item::same_name(&item.name, name);
                match items.iter().find(is_it) {
                    Some(item) if !item.origins.is_empty() => return self.showing(item),
                    None if Source::of_item(name).is_none() => {
                        return Err(Failure::new(
                            "unknown_item",
                            "no item has that name or handle; browser_vault_list shows them",
                        ));
                    }
                    // A manager's item has no origins while it is locked, or not yet bound to a
                    // site.
                    _ => Vec::new(),
                }
            }
        };
        if found.is_empty() {
            found = self.such_that(|_| true);
        }
        self.only(&found, "no tab shows a website; open the page first")
    }

    fn showing(&self, item: &Listed) -> Result<TargetId, Failure> {
        let mut found = self.such_that(|tab| item.origins.contains(&tab.origin));
        // Where it is plain which tab was meant, the proxy gets to refuse it: the proxy
        // distinguishes a near miss from a look-alike, and records the attempt.
        if found.is_empty() {
            let is_near = |tab: &Tab| item.origins.iter().any(|it| it.site() == tab.origin.site());
            found = self.such_that(|tab| self.0.len() == 1 || is_near(tab));
            found.truncate(1);
        }
        let origins: Vec<_> = item.origins.iter().map(Origin::to_string).collect();
        let none =
            format!("no tab shows {}, which {:?} is saved for", origins.join(" or "), item.name);
        self.only(&found, &none)
    }

    fn such_that(&self, fits: impl Fn(&Tab) -> bool) -> Vec<&Tab> {
        self.0.iter().filter(|tab| fits(tab)).collect()
    }

    fn only(&self, found: &[&Tab], if_none: &str) -> Result<TargetId, Failure> {
        match found {
            [tab] => Ok(tab.id.clone()),
            [] => {
                Err(Failure::new("no_tab", if_none.to_owned() + &lines(&self.such_that(|_| true))))
            }
            _ => Err(Failure::new(
                "ambiguous_tab",
                format_args!(
                    "several tabs fit; call again with one of them as `tab`{}",
                    lines(found)
                ),
            )),
        }
    }
}

/// Titles and URLs are controlled by the pages, so they are quoted and cut short.
fn lines(tabs: &[&Tab]) -> String {
    let short = |text: &str| text.chars().take(MAX_SHOWN_CHARS).collect::<String>();
    let line =
        |tab: &&Tab| json!({ "tab": tab.id, "url": short(&tab.url), "title": short(&tab.title) });
    let shown = tabs.iter().take(MAX_TABS_SHOWN).map(|tab| format!("\n{}", line(tab)));
    let rest = tabs.len().saturating_sub(MAX_TABS_SHOWN);
    shown.chain((rest > 0).then(|| format!("\nand {rest} more"))).collect()
}
