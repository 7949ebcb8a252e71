//! Finds what a password shares with public text, since a mask on such text would give it away.
//!
//! This is judged at each use and never stored, so it holds for old items and for a manager's.

use std::collections::HashSet;

use fillgate_rules::{Item, Origin, Secret, Strength};
use zeroize::Zeroizing;
use zxcvbn::matching::patterns::MatchPattern;

/// What people write in place of a password that they don't have.
const NOTE_WORDS: &str = "\
    a acceder accedi account amazon anmelden anmeldung app apple auth avec by code com con \
    connecter connexion conta continue continuer cuenta discord e email entrar facebook github \
    gitlab gmail google id in iniciar inloggen link linkedin log logged login magic mail met \
    microsoft mit my needed no none not o oauth okta on only passkey password passwordless \
    required saml se sesión set sign signed signin single slack sso the through twitter up use \
    used uses using via with über войти через";

/// Words that a sentence needs, and that a generated passphrase lacks.
const SENTENCE_WORDS: &str =
    "a an and as at by for from in is it my no not of on or our see the to via was with you your";

/// Shorter pieces are never masked.
const WORD_LENGTHS: std::ops::RangeInclusive<usize> = 8..=20;
/// The number of characters that zxcvbn itself reads.
const MAX_SEARCHED: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Likeness {
    /// The password is a username or a host, or a note such as `Sign in with Google`.
    Public,
    /// The password is a part of its item's username, name or hosts.
    InPublic,
    /// The password is an e-mail address or a URL, which a page may well have.
    Address,
    Sentence,
    None,
}

impl Likeness {
    pub fn of(value: &str, item: &Item) -> Self {
        let lower = Zeroizing::new(value.trim().to_lowercase());
        let words: Vec<_> = lower.split([' ', '-']).map(|it| it.trim_matches(is_mark)).collect();
        let count =
            |list: &str| words.iter().filter(|it| list.split(' ').any(|w| w == **it)).count();
        let is_text = words.len() > 1 && words.iter().all(|it| it.chars().all(char::is_alphabetic));
        // One word may be a provider that the list lacks.
        let is_note = is_text && count(NOTE_WORDS) >= (words.len() - 1).max(2);
        if is_note || names_of(item).any(|name| name == value) {
            Self::Public
        } else if public_texts(item).any(|text| text.to_lowercase().contains(&*lower)) {
            Self::InPublic
        } else if is_address(value.trim()) {
            Self::Address
        } else if is_text && value.contains(' ') && count(SENTENCE_WORDS) > 0 {
            Self::Sentence
        } else {
            Self::None
        }
    }

    /// Lowers zxcvbn's verdict for text that a guesser would try or a page may have.
    pub fn limit(self, strength: Strength) -> Strength {
        match (self, strength) {
            (Self::Public | Self::InPublic, _) => Strength::Common,
            (Self::Address, Strength::Strong) => Strength::Guessable,
            _ => strength,
        }
    }
}

/// Returns the usernames and hosts of all items, since one may be in another's password field.
pub(crate) fn names_in(items: &[Item]) -> HashSet<String> {
    items.iter().flat_map(names_of).collect()
}

/// Returns the texts that the scrubber must leave alone, of those that are cheap to compute.
pub(crate) fn harmless(value: &str, item: &Item, likeness: Likeness) -> Vec<Secret> {
    let others = public_texts(item).filter(|text| text != value);
    others
        .chain((likeness == Likeness::Public).then(|| value.to_owned()))
        .map(Secret::new)
        .collect()
}

/// Returns the long words and names from zxcvbn's lists that are a part of a value.
pub(crate) fn words_in(value: &Secret) -> Vec<Secret> {
    let value = value.expose();
    let is_word = |text: &&str| {
        text.len() < value.len()
            && text.bytes().all(|byte| byte.is_ascii_alphabetic())
            && matches!(zxcvbn::zxcvbn(text, &[]).sequence(), [only] if matches!(
                &only.pattern, MatchPattern::Dictionary(word) if !word.reversed
            ))
    };
    let longest_at = |start: usize| {
        WORD_LENGTHS.rev().filter_map(|length| value.get(start..start + length)).find(is_word)
    };
    (0..value.len().min(MAX_SEARCHED)).filter_map(longest_at).map(Secret::new).collect()
}

fn names_of(item: &Item) -> impl Iterator<Item = String> {
    let origins = item.origins.iter().chain(&item.frame_origins);
    origins.flat_map(|it| [it.host(), Origin::to_string(it)]).chain(item.username.clone())
}

fn public_texts(item: &Item) -> impl Iterator<Item = String> {
    names_of(item).chain([item.name.clone()]).chain(item.label.clone())
}

fn is_address(text: &str) -> bool {
    let is_domain = |domain: &str| {
        // People capitalise a label's first letter. Capitals after that are a sign of a password.
        let is_label = |label: &str| {
            let rest = label.strip_prefix(|c: char| c.is_ascii_uppercase()).unwrap_or(label);
            rest.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        };
        let last = domain.rsplit_once('.').map_or("", |(_, last)| last);
        domain.split('.').all(is_label) && last.len() > 1 && last.chars().all(char::is_alphabetic)
    };
    let in_mailbox = |c: char| c.is_ascii_alphanumeric() || "._+-".contains(c);
    match text.split_once('@') {
        Some((mailbox, domain)) => mailbox.chars().all(in_mailbox) && is_domain(domain),
        // A URL's path or query may be the secret.
        None => (["https://", "http://", "www."].iter())
            .find_map(|start| text.strip_prefix(start))
            .is_some_and(|rest| is_domain(rest.trim_end_matches('/'))),
    }
}

fn is_mark(character: char) -> bool {
    ".,:!?()\"'".contains(character)
}
