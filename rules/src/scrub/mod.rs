//! Finds secrets in any spelling and puts their placeholders in their place.
//!
//! A secret becomes a few byte strings (`needle`), whose first bytes go into filters (`index`). One
//! pass over the text (`prefilter`, `sweep`) yields the places where a needle may begin, and the
//! runs that may be base64 (`runs`). Each place is checked byte by byte, trying every reading of
//! every escape (`matcher`, `escape`). Only text with a hit goes further: `context` and `frame`
//! tell a secret from markup and protocol that happen to look like it, with `short` for short
//! values and `ordinary` for words and names, and `edit` and `base64` rewrite it. `spread`,
//! `decorated` and `accessibility` find what no search for text can, the first two in the `cells`
//! of a read, and `numbers` spares a page's own numbers. `tabs` records where a short value
//! applies. `key_parts` spares what all keys of a kind share, and `labelled` masks a guessable
//! value without looking for it.

mod accessibility;
mod base64;
mod block;
mod cells;
mod classes;
mod context;
mod credentials;
mod decorated;
mod disguises;
pub mod drawn;
mod edit;
mod escape;
mod filter;
mod frame;
mod index;
mod json;
mod key_file;
pub mod key_parts;
mod labelled;
mod layers;
mod lines;
mod matcher;
mod needle;
mod numbers;
mod ordinary;
mod packed;
mod prefilter;
mod prefix;
mod runs;
mod search;
mod short;
mod snapshot;
mod spread;
mod stream;
mod sweep;
mod tabs;
mod trace;
mod vocabulary;

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

pub use self::block::{Block, Merger, Searched, Splitter};
use self::context::{Place, Role};
use self::index::{Index, Mask};
pub use self::lines::LineEnds;
use self::search::{Search, Tabs};
pub use self::stream::Stream;
pub use self::tabs::TabSites;
pub use self::trace::TracePictures;
use crate::cdp::methods::{MethodPolicy, Topic};
use crate::model::{Field, Placeholder, Secret, TabId};

/// A secret to hide, and what stands in for it. It can be given to a [`Scrubber`], and the secret
/// can't be taken out again:
///
/// ```compile_fail,E0616
/// fn leak(rule: &fillgate_rules::scrub::MaskRule) -> &str {
///     rule.secret.expose()
/// }
/// ```
#[derive(Debug)]
pub struct MaskRule {
    secret: Secret,
    placeholder: Placeholder,
    scope: MatchScope,
    harmless: Vec<Secret>,
}

impl MaskRule {
    pub fn new(secret: Secret, placeholder: Placeholder, scope: MatchScope) -> Self {
        Self { secret, placeholder, scope, harmless: Vec::new() }
    }

    /// Names texts that are no secret, such as the username. A piece that is in one is not masked.
    /// If one is the whole of a short secret, that is masked only where a label says what it is.
    pub fn sparing(self, harmless: Vec<Secret>) -> Self {
        Self { harmless, ..self }
    }
}

/// How much of a secret is looked for, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MatchScope {
    /// The secret was never written into a page, so only the whole of it is masked, anywhere. A
    /// masked fragment would let a client guess the secret a character at a time.
    Stored,
    /// The secret was written into a page, so fragments of 8 characters or more are masked too.
    Released,
    /// The secret is masked only in page content, as a whole value or spread over elements, in
    /// these tabs and in each that has shown one of these sites. A short or common value gets no
    /// other scope. With no tabs it applies everywhere, which is for logs. Each group of a card
    /// number counts as a value.
    WholeValue { tabs: Vec<TabId>, sites: Vec<String> },
    /// The secret went to a site that may show it again, perhaps wrapped or cut short. The whole of
    /// it is masked anywhere, and so are fixed pieces of it that are too long to guess.
    Sent,
    /// The secret went to a site that may show it again, and is guessable. In the tabs of
    /// `WholeValue`, any text of its shape is masked after one of these lower-case words.
    Labelled { tabs: Vec<TabId>, sites: Vec<String>, labels: Vec<String> },
}

/// Where a frame comes from.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    /// A frame that belongs to a tab has that tab's id.
    pub tab: Option<&'a TabId>,
    /// The policy is the event's or, for a reply, the command's.
    pub policy: MethodPolicy,
}

/// The index of the stored secrets. They are many and seldom change, so each scrubber shares it.
pub struct StoredMasks(Arc<Index>);

impl StoredMasks {
    pub fn new<'a>(rules: impl IntoIterator<Item = &'a MaskRule>) -> Self {
        Self(Arc::new(Index::new(rules).into_shared()))
    }
}

pub struct Scrubber {
    index: Index,
    tab_sites: Arc<TabSites>,
}

impl Scrubber {
    pub fn new<'a>(rules: impl IntoIterator<Item = &'a MaskRule>) -> Self {
        Self { index: Index::new(rules), tab_sites: Arc::default() }
    }

    /// A secret that is in both lists is masked as it was last typed, not under its stored name.
    /// The time that this takes does not grow with the stored ones.
    pub fn of_released_and_stored(released: &[MaskRule], stored: &StoredMasks) -> Self {
        Self { index: Index::above(Some(&stored.0), released), tab_sites: Arc::default() }
    }

    /// Makes a value that is registered for a site apply in the tabs that have shown it.
    pub fn with_tab_sites(self, tab_sites: Arc<TabSites>) -> Self {
        Self { tab_sites, ..self }
    }

    /// Makes `text` and streams also mask what stands under a name such as `Cookie` or `password`.
    pub fn and_credentials(mut self) -> Self {
        let placeholder = credentials::REDACTED.to_owned();
        self.index.credentials = Some(self.index.masks.len());
        self.index.masks.push(Mask::named(placeholder));
        self
    }

    /// Scrubs one whole CDP message. One that holds no secret comes back as it is, with no copy.
    pub fn frame(&self, frame: String, source: Source<'_>) -> Result<Masked, Unscrubbable> {
        if self.is_empty() {
            return Ok(Masked::untouched(frame));
        }
        let is_report = !self.index.sites.is_empty() && source.policy.topic == Topic::AnySite;
        // A message about a list of targets or a service worker may concern any tab.
        let search = self
            .search(source.tab.map_or(Tabs::Any, Tabs::One), if is_report { &frame } else { "" });
        Ok(match frame::scrub(&search, &frame, source.policy.payload)? {
            Some(text) => Masked { text, changed: true },
            None => Masked::untouched(frame),
        })
    }

    /// Scrubs any other text. It belongs to no tab, so values that are masked only in some tabs
    /// stay.
    pub fn text(&self, text: String) -> Masked {
        self.text_of(text, Tabs::None)
    }

    /// Scrubs text that may concern any tab, such as a list of their URLs.
    pub fn text_of_all_tabs(&self, text: String) -> Masked {
        self.text_of(text, Tabs::Any)
    }

    fn text_of(&self, text: String, tabs: Tabs<'_>) -> Masked {
        let edits = self.search(tabs, "").edits(text.as_bytes(), Place::TEXT);
        if edits.is_empty() {
            return Masked::untouched(text);
        }
        Masked { text: edit::apply_to_str(&text, &edits), changed: true }
    }

    /// Returns whether a decoded page string holds something that would be masked in that tab.
    pub fn finds(&self, text: &str, tab: Option<&TabId>) -> bool {
        let place = Place { role: Role::Content, ..Place::TEXT };
        !self.search(tab.into(), "").edits(text.as_bytes(), place).is_empty()
    }

    /// Returns whether a tab's message has a string that may be a labelled value without its label.
    /// Only the page can tell, so the message must go through [`Self::without_shown`].
    pub fn may_hold_shown(&self, frame: &str, tab: &TabId) -> bool {
        !self.index.labelled.is_empty()
            && (self.search(Tabs::One(tab), "").labelled())
                .any(|it| !it.bare_strings(frame.as_bytes()).is_empty())
    }

    /// Masks in a message the values that follow their labels in `page`, which is the text of the
    /// message's tab. If that could not be read, each string of their shape is masked.
    pub fn without_shown(&self, frame: String, source: Source<'_>, page: Option<&str>) -> String {
        let (mut rules, mut placeholders) = (Vec::new(), Vec::new());
        for labelled in self.search(source.tab.into(), "").labelled() {
            let (text, spans) = match page {
                Some(page) => (page, labelled.find(page.as_bytes())),
                None => (frame.as_str(), labelled.bare_strings(frame.as_bytes())),
            };
            let values: HashSet<_> = spans.into_iter().filter_map(|span| text.get(span)).collect();
            // Playwright's own scripts return lower-case words, and must go on working.
            let is_word = |text: &&str| text.bytes().all(|byte| byte.is_ascii_lowercase());
            for value in values.into_iter().filter(|it| page.is_some() || !is_word(it)) {
                let mask = &self.index.masks[labelled.mask];
                let scope = MatchScope::WholeValue { tabs: Vec::new(), sites: Vec::new() };
                let unnamed = Placeholder::of(None, mask.field);
                rules.push(MaskRule::new(Secret::new(value), unnamed, scope));
                placeholders.push(&mask.placeholder);
            }
        }
        let mut index = Index::new(&rules);
        index
            .masks
            .own
            .iter_mut()
            .zip(placeholders)
            .for_each(|(it, own)| it.placeholder.clone_from(own));
        let search = Search::new(&index, Tabs::Any, Vec::new());
        // A message that is not JSON is refused when it is scrubbed.
        frame::scrub(&search, &frame, source.policy.payload).ok().flatten().unwrap_or(frame)
    }

    /// Returns the ranges of a decoded page string that would be masked in that tab.
    pub(crate) fn spans(&self, text: &str, tab: Option<&TabId>) -> Vec<std::ops::Range<usize>> {
        let edits = self.search(tab.into(), "").edits(text.as_bytes(), Place::TEXT);
        edits.into_iter().map(|edit| edit.span).collect()
    }

    /// Returns whether a rule of this scope applies in a tab.
    fn applies(&self, scope: &MatchScope, tab: &TabId) -> bool {
        self.search(Tabs::One(tab), "").is_within(scope)
    }

    /// Prepares a search for what applies in these tabs, and on the sites that `report` names.
    fn search<'a>(&'a self, tabs: Tabs<'a>, report: &str) -> Search<'a> {
        let applies = |site: &&str| {
            matches!(tabs, Tabs::One(tab) if self.tab_sites.has_shown(tab, site))
                || report.contains(site)
        };
        let sites = self.index.sites.iter().map(String::as_str).filter(applies);
        Search::new(&self.index, tabs, sites.collect())
    }

    /// Returns whether the scrubber has nothing to look for.
    pub fn is_empty(&self) -> bool {
        self.index.masks.is_empty()
    }
}

/// Replaces the whole of `secret`, in any spelling, with `with`. It returns `None` if there is
/// none.
pub(crate) fn substitute(text: &[u8], secret: &Secret, with: &str) -> Option<Vec<u8>> {
    let mut index = Index::new([&MaskRule {
        secret: secret.clone(),
        placeholder: Placeholder::of(None, Field::Password),
        scope: MatchScope::Stored,
        harmless: Vec::new(),
    }]);
    with.clone_into(&mut index.masks.own[0].placeholder);
    let mut edits = Search::new(&index, Tabs::None, Vec::new()).edits(text, Place::TEXT);
    for edit in edits.iter_mut().filter(|edit| with.contains('\n') && edit.with == with.as_bytes())
    {
        edit.with = with_line_breaks_of(&text[edit.span.clone()], with).into();
    }
    (!edits.is_empty()).then(|| edit::apply(text, 0..text.len(), &edits))
}

/// Spells the line breaks of `lines` as `original` does, so that the JSON or URL stays valid.
fn with_line_breaks_of(original: &[u8], lines: &str) -> String {
    const BREAKS: [&str; 12] = [
        "\r\n", "\n", r"\\r\\n", r"\\n", r"\r\n", r"\n", r"\u000a", r"\u000A", "%0D%0A", "%0A",
        "&#10;", "&#xA;",
    ];
    let is_used = |spelling: &&str| memchr::memmem::find(original, spelling.as_bytes()).is_some();
    match BREAKS.into_iter().find(is_used).unwrap_or(" ") {
        spelling if spelling.starts_with('%') => lines.replace(' ', "%20").replace('\n', spelling),
        spelling => lines.replace('\n', spelling),
    }
}

impl fmt::Debug for Scrubber {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Scrubber({} secrets)", self.index.masks.len())
    }
}

/// What one scrubber made of a text. It proves nothing by itself, since a scrubber may be empty.
#[derive(Clone, Debug)]
pub struct Masked {
    text: String,
    changed: bool,
}

impl Masked {
    fn untouched(text: String) -> Self {
        Self { text, changed: false }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn into_string(self) -> String {
        self.text
    }

    /// Returns whether anything was masked.
    pub fn changed(&self) -> bool {
        self.changed
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the browser's message may hold a secret and is not JSON that can be rewritten")]
pub struct Unscrubbable;
