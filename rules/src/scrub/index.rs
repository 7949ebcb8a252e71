//! The mask rules, laid out so that a search costs about the same for one secret as for thousands.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::sync::Arc;

use zeroize::{DefaultIsZeroes, Zeroizing};

use super::classes::Classes;
use super::filter::{self, Filter};
use super::labelled::Labelled;
use super::layers::Layers;
use super::needle::{self, GROUP_SEPARATORS, Needle};
use super::packed::Short;
use super::prefix::{self, ANY_BYTE, FOLD, GRAM, PREFIX, first_bytes};
use super::{MaskRule, MatchScope, spread, vocabulary};
use crate::model::{Field, Secret};

/// A secret such as `abababab…` repeats a prefix many times. Its later repeats find nothing new.
const MAX_REPEATS: usize = 4;

/// What is known of a secret besides its bytes.
pub struct Mask {
    pub placeholder: String,
    pub scope: MatchScope,
    /// Markup or the protocol can hold the same text by chance.
    pub everyday: bool,
    pub field: Field,
    pub harmless: Vec<Secret>,
    /// The secret is itself harmless text, such as the username.
    pub is_public: bool,
    /// The unaltered secret has this index in `Index::needles`.
    needle: usize,
}

impl Mask {
    /// Returns a mask for credentials that are found by their names, and so have no needle.
    pub fn named(placeholder: String) -> Self {
        Self {
            placeholder,
            scope: MatchScope::Stored,
            everyday: false,
            field: Field::Password,
            harmless: Vec::new(),
            is_public: false,
            needle: usize::MAX,
        }
    }
}

/// A place in a needle where a match may begin: its start or, for fragments, any character.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Anchor {
    /// The key is the case-folded prefix that the text has there, once its escapes are decoded.
    pub key: u64,
    pub needle: usize,
    pub offset: usize,
}

impl DefaultIsZeroes for Anchor {}

pub struct Index {
    pub masks: Layers<Mask>,
    /// Credentials that are found by their names get this mask, if they are looked for.
    pub credentials: Option<usize>,
    pub needles: Layers<Needle>,
    /// These needles are shorter than `PREFIX`, so the filters can't hold them. They are sorted.
    pub short: Zeroizing<Vec<Short>>,
    /// A page may spread these needles over elements, or decorate them.
    pub spread: Vec<usize>,
    /// These values are found by their labels, and have no needle.
    pub labelled: Vec<Labelled>,
    /// Some mask applies on each of these sites.
    pub sites: BTreeSet<String>,
    pub classes: Classes,
    /// This filter holds the four-byte groups of each anchor's prefix.
    pub grams: Filter,
    /// This filter holds each anchor's first byte, first two bytes, and so on up to eight.
    pub prefixes: Filter,
    /// The anchors are sorted by key.
    anchors: Zeroizing<Vec<Anchor>>,
    placeholders: HashSet<Vec<u8>>,
    /// Some needle has each of these bytes, in one letter case or the other.
    bytes: [bool; 256],
    /// This index has the anchors and the placeholders of the shared masks.
    base: Option<Arc<Index>>,
    /// These masks of `base` are not used, since a later one has the same secret.
    replaced: BTreeSet<usize>,
}

impl Index {
    pub fn new<'a>(rules: impl IntoIterator<Item = &'a MaskRule>) -> Self {
        Self::above(None, rules)
    }

    /// Adds rules to those of `base`, which must come from [`Self::into_shared`]. Where both find
    /// the same text, the added rule wins.
    pub fn above<'a>(
        base: Option<&Arc<Self>>,
        rules: impl IntoIterator<Item = &'a MaskRule>,
    ) -> Self {
        let mut masks = base.map(|base| base.masks.extension()).unwrap_or_default();
        let mut needles = base.map(|base| base.needles.extension()).unwrap_or_default();
        let mut spread = Vec::new();
        let mut sites = base.map(|base| base.sites.clone()).unwrap_or_default();
        // A labelled value has been released, so `base` has none.
        debug_assert!(base.is_none_or(|base| base.labelled.is_empty()));
        let mut labelled = Vec::new();
        for rule in rules {
            if let MatchScope::Labelled { sites: own, labels, .. } = &rule.scope {
                sites.extend(own.iter().cloned());
                labelled.push(Labelled::new(masks.len(), labels, rule.secret.expose()));
                let (scope, field) = (rule.scope.clone(), rule.placeholder.field);
                masks.push(Mask { scope, field, ..Mask::named(rule.placeholder.to_string()) });
                continue;
            }
            let (secret, needle) = (rule.secret.expose(), needles.len());
            let is_public = rule.harmless.contains(&rule.secret);
            if let MatchScope::WholeValue { sites: own, .. } = &rule.scope {
                sites.extend(own.iter().cloned());
                let may_spread = match rule.placeholder.field.base() {
                    Field::Password => secret.len() >= spread::MIN_CHARACTERS && !is_public,
                    _ => secret.len() > 1 && secret.bytes().all(|byte| byte.is_ascii_digit()),
                };
                spread.extend(may_spread.then_some(needle));
            }
            needle::add_needles(rule, masks.len(), &mut needles.own);
            masks.push(Mask {
                placeholder: rule.placeholder.to_string(),
                scope: rule.scope.clone(),
                everyday: secret.len() < PREFIX || vocabulary::is_everyday(secret.as_bytes()),
                field: rule.placeholder.field.base(),
                harmless: rule.harmless.clone(),
                is_public,
                needle,
            });
        }
        let own_values = masks.own.iter().filter_map(|mask| needles.get(mask.needle));
        let replaced: BTreeSet<_> = own_values
            .flat_map(|it| base.into_iter().flat_map(|b| b.masks_of(&it.bytes)))
            .collect();
        let is_used = |needle: &&usize| !replaced.contains(&needles[**needle].mask);
        spread.extend(base.iter().flat_map(|base| &base.spread).filter(is_used));
        let own = needles.len() - needles.own.len()..needles.len();
        let own_short = own.clone().filter_map(|it| Short::new(it, &needles[it].bytes));
        let shared_short = base.iter().flat_map(|base| base.short.iter().copied());
        let all_short = own_short.chain(shared_short.filter(|it| is_used(&&it.needle)));
        let mut short = Zeroizing::new(Vec::with_capacity(all_short.clone().count()));
        short.extend(all_short);
        short.sort_unstable();
        let bytes = with_bytes_of(base.map_or([false; 256], |base| base.bytes), &needles.own);
        let mut classes = Classes::new(&spelling(bytes));
        short.iter().for_each(|it| classes.add_short(&needles[it.needle].bytes));

        // The anchors are counted first, so that no vector grows and leaves a copy behind unwiped.
        let mut count = 0;
        each_anchor(&needles, own.clone(), |_, _, _| count += 1);
        let mut anchors = Zeroizing::new(Vec::with_capacity(count));
        let keys = 4 * (count + base.map_or(0, |base| base.anchors.len()));
        // A filter stops growing at some thousand anchors, so only a small base is inserted again.
        let (mut grams, mut prefixes, inserted) = match base.filter(|it| it.grams.suits(keys)) {
            Some(base) => (base.grams.clone(), base.prefixes.clone(), own.start),
            None => (Filter::for_keys(keys), Filter::for_keys(keys), 0),
        };
        each_anchor(&needles, inserted..own.end, |needle, offset, prefix| {
            let key = first_bytes(prefix | FOLD, PREFIX);
            anchors.extend(own.contains(&needle).then_some(Anchor { key, needle, offset }));
            let is_open =
                needles[needle].may_be_grouped || needles[needle].bytes.len() == offset + PREFIX;
            let longer = if is_open { key | ANY_BYTE } else { prefix | FOLD };
            prefixes.insert(filter::hash_prefix(longer));
            prefix::escaped_forms(prefix, &mut |key| {
                for skip in 0..=PREFIX - GRAM {
                    grams.insert(filter::hash_gram((key >> (8 * skip)) as u32));
                }
                for len in 1..=PREFIX {
                    prefixes.insert(filter::hash_prefix(first_bytes(key, len)));
                }
            });
        });
        anchors.sort_unstable();
        let mut repeats = 0;
        anchors.dedup_by(|next, kept| {
            let is_repeat = (next.key, next.needle) == (kept.key, kept.needle);
            repeats = if is_repeat { repeats + 1 } else { 0 };
            repeats >= MAX_REPEATS
        });

        let placeholders = masks.own.iter().map(|mask| mask.placeholder.clone().into()).collect();
        Self {
            masks,
            credentials: None,
            placeholders,
            needles,
            short,
            spread,
            labelled,
            sites,
            classes,
            grams,
            prefixes,
            anchors,
            bytes,
            base: base.cloned(),
            replaced,
        }
    }

    pub fn into_shared(self) -> Self {
        Self { masks: self.masks.into_shared(), needles: self.needles.into_shared(), ..self }
    }

    pub fn anchors(&self, key: u64) -> impl Iterator<Item = Anchor> {
        let shared = self.base.iter().flat_map(move |base| base.own_anchors(key));
        let is_used = |it: &Anchor| !self.replaced.contains(&self.needles[it.needle].mask);
        self.own_anchors(key).chain(shared.filter(is_used))
    }

    /// Returns whether these bytes may be in a needle. Most vaults have no space, for one.
    #[inline]
    pub fn may_have(&self, bytes: &[u8]) -> bool {
        bytes.first().is_none_or(|byte| self.bytes[usize::from(*byte)])
    }

    pub fn is_placeholder(&self, text: &[u8]) -> bool {
        self.placeholders.contains(text) || self.base.iter().any(|base| base.is_placeholder(text))
    }

    /// Returns the masks of exactly this secret.
    fn masks_of(&self, secret: &[u8]) -> impl Iterator<Item = usize> {
        let anchors = self.anchors(first_bytes(prefix::word(secret) | FOLD, PREFIX));
        let needles =
            anchors.map(|anchor| anchor.needle).chain(self.short.iter().map(|it| it.needle));
        let masks = needles.map(|needle| self.needles[needle].mask);
        masks.filter(move |&mask| self.value_of(&self.masks[mask]) == secret)
    }

    fn own_anchors(&self, key: u64) -> impl Iterator<Item = Anchor> {
        let start = self.anchors.partition_point(|anchor| anchor.key < key);
        self.anchors[start..].iter().copied().take_while(move |anchor| anchor.key == key)
    }

    /// Returns the secret that a mask stands for.
    pub fn value_of(&self, mask: &Mask) -> &[u8] {
        self.needles.get(mask.needle).map_or(&[], |needle| &needle.bytes)
    }

    pub fn mask_of(&self, needle: usize) -> &Mask {
        &self.masks[self.needles[needle].mask]
    }
}

fn with_bytes_of(mut bytes: [bool; 256], needles: &[Needle]) -> [bool; 256] {
    let mut add = |byte: u8| {
        bytes[usize::from(byte.to_ascii_lowercase())] = true;
        bytes[usize::from(byte.to_ascii_uppercase())] = true;
    };
    needles.iter().flat_map(|needle| needle.bytes.iter().copied()).for_each(&mut add);
    if needles.iter().any(|needle| needle.may_be_grouped) {
        GROUP_SEPARATORS.into_iter().flat_map(str::bytes).for_each(add);
    }
    bytes
}

/// Returns the bytes that a needle can have, however it is escaped.
fn spelling(mut bytes: [bool; 256]) -> [bool; 256] {
    (b' '..=b'~').chain(*b"\t\r\n").for_each(|byte| bytes[usize::from(byte)] = true);
    bytes
}

/// Visits each anchor's needle, offset and unfolded prefix.
fn each_anchor(
    needles: &Layers<Needle>,
    numbers: Range<usize>,
    mut visit: impl FnMut(usize, usize, u64),
) {
    let numbered = numbers.map(|number| (number, &needles[number]));
    for (number, needle) in numbered.filter(|it| it.1.bytes.len() >= PREFIX) {
        for offset in needle.starts() {
            let prefix = prefix::word(&needle.bytes[offset..]);
            visit(number, offset, prefix);
            if needle.may_be_grouped {
                // A fragment is looked for with only the two usual separators.
                let separators =
                    if offset == 0 { &GROUP_SEPARATORS } else { &GROUP_SEPARATORS[..2] };
                for separator in separators {
                    let visit = &mut |grouped| visit(number, offset, grouped);
                    prefix::groupings(prefix, separator.as_bytes(), visit);
                }
            }
        }
    }
}
