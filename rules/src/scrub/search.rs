//! One search of one text: from hits to edits.

use std::collections::HashSet;
use std::ops::Range;

use zeroize::Zeroizing;

use super::context::{self, Place, Role};
use super::edit::{self, Edit};
use super::escape::{self, Reading};
use super::index::{Index, Mask};
use super::labelled::Labelled;
use super::matcher::Hit;
use super::packed::Short;
use super::prefix::PREFIX;
use super::runs::{Base64Candidate, Runs};
use super::sweep::sweep;
use super::{MatchScope, base64, credentials, json};
use crate::model::TabId;

/// How many layers of base64 are decoded: a reply's body, a token in it, and a value in the token.
const MAX_BASE64_DEPTH: usize = 3;

/// The tabs that a text may concern, which decide the short values that are looked for.
#[derive(Clone, Copy)]
pub enum Tabs<'a> {
    None,
    One(&'a TabId),
    Any,
}

impl<'a> From<Option<&'a TabId>> for Tabs<'a> {
    fn from(tab: Option<&'a TabId>) -> Self {
        tab.map_or(Self::None, Self::One)
    }
}

/// The index, narrowed to what applies in one tab.
pub struct Search<'a> {
    pub index: &'a Index,
    tabs: Tabs<'a>,
    /// The text may come from these of the index's sites.
    sites: Vec<&'a str>,
    /// These short needles apply.
    pub short: Zeroizing<Vec<Short>>,
    /// These bytes, in lower case, are the first or the second of one of them.
    short_starts: [bool; 256],
}

impl<'a> Search<'a> {
    pub fn new(index: &'a Index, tabs: Tabs<'a>, sites: Vec<&'a str>) -> Self {
        let short = Zeroizing::default();
        let mut search = Self { index, tabs, sites, short, short_starts: [false; 256] };
        // The vector never grows, so no copy is left behind unwiped.
        let mut short = Zeroizing::new(Vec::<Short>::with_capacity(index.short.len()));
        short.extend(index.short.iter().filter(|it| search.reaches(index.mask_of(it.needle))));
        for &byte in short.iter().flat_map(|it| it.bytes().iter().take(2)) {
            search.short_starts[usize::from(byte)] = true;
        }
        search.short = short;
        search
    }

    pub fn reaches(&self, mask: &Mask) -> bool {
        self.is_within(&mask.scope)
    }

    pub fn is_within(&self, scope: &MatchScope) -> bool {
        match scope {
            MatchScope::WholeValue { tabs, sites } | MatchScope::Labelled { tabs, sites, .. } => {
                match self.tabs {
                    _ if sites.iter().any(|site| self.sites.contains(&site.as_str())) => true,
                    Tabs::None => tabs.is_empty(),
                    Tabs::One(tab) => tabs.is_empty() || tabs.contains(tab),
                    Tabs::Any => true,
                }
            }
            MatchScope::Stored | MatchScope::Released | MatchScope::Sent => true,
        }
    }

    /// Returns the labelled values that apply.
    pub fn labelled(&self) -> impl Iterator<Item = &'a Labelled> {
        self.index.labelled.iter().filter(|it| self.reaches(&self.index.masks[it.mask]))
    }

    /// Returns whether an escape may stand for the first or the second byte of a short needle.
    pub fn may_begin_short(&self, reading: Reading) -> bool {
        let first = reading.bytes().first().map(u8::to_ascii_lowercase);
        !self.short.is_empty() && first.is_none_or(|byte| self.short_starts[usize::from(byte)])
    }

    /// Returns the fewest base64 characters that can hold a hit.
    pub fn min_run(&self) -> usize {
        if self.short.is_empty() { (PREFIX * 4).div_ceil(3) } else { 4 }
    }

    /// Returns the spans that may need an edit, sorted by start. Nearly all traffic has none.
    pub fn locate(&self, text: &[u8], depth: usize) -> Vec<Range<usize>> {
        let (hits, candidates) = self.scan(text, depth);
        let mut spans: Vec<_> = hits
            .into_iter()
            .map(|hit| hit.span)
            .chain(candidates.into_iter().map(|s| s.span))
            .chain(self.index.credentials.iter().flat_map(|_| credentials::find(text)))
            .chain(self.labelled().flat_map(|it| it.find(text)))
            .collect();
        spans.sort_by_key(|span| span.start);
        spans
    }

    /// Returns whether the whole of a released secret is in `text`.
    pub fn holds_released(&self, text: &[u8]) -> bool {
        sweep(self, text, None).iter().any(|hit| {
            self.index.mask_of(hit.needle).scope == MatchScope::Released
                && hit.part.len() == self.index.needles[hit.needle].bytes.len()
        })
    }

    /// Returns the edits that scrub `text`, in order and disjoint.
    pub fn edits(&self, text: &[u8], place: Place) -> Vec<Edit> {
        let (mut hits, candidates) = self.scan(text, place.depth);
        hits.retain(|hit| context::admits(self.index, text, hit, place));
        self.spare_introducers(text, &mut hits);
        hits.sort_by_cached_key(|hit| self.precedence(text, hit));
        let plain = hits.iter().map(|hit| self.replacement(text, hit, place));
        let unsought = [self.redactions(text, place), self.after_labels(text, place)];
        let mut edits = edit::settle(plain.chain(unsought.into_iter().flatten()).collect());

        let mut encoded = Vec::new();
        for offsets in candidates.chunk_by(|a, b| a.span == b.span) {
            let run = &offsets[0].span;
            let next = edits.get(edits.partition_point(|edit| edit.span.end <= run.start));
            let no_plain = next.is_none_or(|edit| edit.span.start >= run.end);
            let rewrite = |candidate, alone| base64::edits(self, text, candidate, place, alone);
            let mut real: Vec<&Base64Candidate> = offsets.iter().collect();
            if real.len() > 1 {
                real.retain(|candidate| !rewrite(candidate, false).is_empty());
            }
            encoded.extend(real.iter().flat_map(|&run| rewrite(run, no_plain && real.len() == 1)));
        }
        if encoded.is_empty() {
            return edits;
        }
        for edit in &mut encoded {
            edit.span = json::align_to_escapes(text, edit.span.clone(), place.in_json_string);
        }
        edits.append(&mut encoded);
        edit::settle(edits)
    }

    fn scan(&self, text: &[u8], depth: usize) -> (Vec<Hit>, Vec<Base64Candidate>) {
        if self.index.masks.is_empty() {
            return Default::default();
        }
        if depth == MAX_BASE64_DEPTH {
            return (sweep(self, text, None), Vec::new());
        }
        let mut runs = Runs::new(self, text, depth);
        (sweep(self, text, Some(&mut runs)), runs.finish())
    }

    fn redactions(&self, text: &[u8], place: Place) -> Vec<Edit> {
        let Some(mask) = self.index.credentials.filter(|_| !place.picture) else {
            return Vec::new();
        };
        let redact = |span| {
            let quote = json::quote_for_number(text, &span, place.in_json_string);
            let with = [&quote, credentials::REDACTED.as_bytes(), &quote].concat();
            Edit { span, with, masks: vec![mask] }
        };
        // What was decoded as base64 may be noise, but a log may have control bytes of its own.
        let is_noise = |span: &_| place.depth > 0 && context::is_in_binary(text, span, false);
        credentials::find(text)
            .into_iter()
            .filter(|span| span.start >= place.from && !is_noise(span))
            .map(redact)
            .collect()
    }

    fn after_labels(&self, text: &[u8], place: Place) -> Vec<Edit> {
        let is_text = place.role == Role::Content && !place.picture && !place.doubtful;
        let mut edits = Vec::new();
        for labelled in self.labelled().filter(|_| is_text) {
            let placeholder = self.index.masks[labelled.mask].placeholder.as_bytes();
            for span in labelled.find(text).into_iter().filter(|span| span.end > place.from) {
                let quote = json::quote_for_number(text, &span, place.in_json_string);
                let with = [&quote, placeholder, &quote].concat();
                edits.push(Edit { span, with, masks: vec![labelled.mask] });
            }
        }
        edits
    }

    /// Drops a fragment that only adds an escape's introducer to a whole hit. In `password=38…`,
    /// `=38` also reads as the secret's `8`, and masking that fragment would remove the `=`.
    fn spare_introducers(&self, text: &[u8], hits: &mut Vec<Hit>) {
        let is_whole = |hit: &Hit| hit.part.len() == self.index.needles[hit.needle].bytes.len();
        let wholes: HashSet<_> =
            hits.iter().filter(|hit| is_whole(hit)).map(|hit| hit.span.clone()).collect();
        hits.retain(|hit| {
            let Range { start, end } = hit.span;
            is_whole(hit)
                || !escape::is_introducer(text[start])
                || !wholes.contains(&(start + 1..end))
        });
    }

    /// Ranks secrets that match the same text, so that the mask is the one that the agent typed.
    fn precedence(&self, text: &[u8], hit: &Hit) -> (bool, bool, bool) {
        let needle = &self.index.needles[hit.needle];
        let is_fragment = hit.part.len() < needle.bytes.len();
        let other_case = escape::unescaped(&text[hit.span.clone()]) != *needle.bytes;
        (is_fragment, other_case, self.index.mask_of(hit.needle).scope == MatchScope::Stored)
    }

    fn replacement(&self, text: &[u8], hit: &Hit, place: Place) -> Edit {
        let needle = &self.index.needles[hit.needle];
        let placeholder = &self.index.masks[needle.mask].placeholder;
        let mut span = hit.span.clone();
        if hit.part.len() < needle.bytes.len() {
            span = json::without_outer_quotes(text, span);
        }
        let span = json::align_to_escapes(text, span, place.in_json_string);
        let with = if needle.utf16 && text[span.clone()].contains(&0) {
            placeholder.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else {
            let quote = json::quote_for_number(text, &span, place.in_json_string);
            [&quote, placeholder.as_bytes(), &quote].concat()
        };
        Edit { span, with, masks: vec![needle.mask] }
    }
}
