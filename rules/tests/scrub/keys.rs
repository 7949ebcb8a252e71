//! API keys and key files, which share their starts with all others of their kind.

use fillgate_rules::scrub::key_parts::secret_parts;
use serde::Deserialize;

use super::*;

const KEY: &str = "sk_live_4eC39HqLyjWDarjtT1zdp7dcX8mB2nV6";
const MASK: &str = "{{vault:api.value}}";

/// Two throwaway keys of one type.
#[derive(Deserialize)]
struct Pair {
    label: String,
    bodies: [String; 2],
}

fn key_files() -> impl Iterator<Item = (String, [String; 2])> {
    let all: BTreeMap<String, Pair> = serde_json::from_str(include_str!("key-files.json")).unwrap();
    all.into_iter().map(|(name, Pair { label, bodies })| {
        (name, bodies.map(|body| format!("-----BEGIN {label}-----\n{body}-----END {label}-----\n")))
    })
}

fn key(secret: &str, scope: MatchScope) -> Scrubber {
    Scrubber::new(&[rule("api", Field::Value, secret, scope)])
}

#[test]
fn a_prefix_is_never_masked_in_another_key() {
    for scope in [MatchScope::Stored, MatchScope::Sent, MatchScope::Released] {
        let scrubber = key(KEY, scope);
        assert_eq!(read_back(&scrubber, KEY), MASK);
        // The second has the same first characters by chance.
        for other in ["sk_live_", "sk_live_4eC39Zz8Lk2mQw7Rt5Yx", "pk_live_4eCq", "sk_live_…"] {
            assert_eq!(read_back(&scrubber, other), other);
        }
    }
}

#[test]
fn a_key_that_is_cut_short_is_masked_after_its_prefix() {
    let cut = format!("{}…", &KEY[..20]);
    for scope in [MatchScope::Sent, MatchScope::Released] {
        assert_eq!(read_back(&key(KEY, scope), &cut), format!("sk_live_{MASK}…"));
    }
}

#[test]
fn what_a_site_shows_of_a_sent_key_does_not_help_to_guess_the_rest() {
    let scrubber = key(KEY, MatchScope::Sent);
    for known in 20..KEY.len() - 1 {
        let guess = &KEY[..=known];
        assert_eq!(read_back(&scrubber, guess), format!("sk_live_{MASK}{}", &guess[20..]));
    }
}

#[test]
fn a_key_file_is_masked_with_any_line_breaks() {
    for (name, [own, _]) in key_files() {
        let scrubber = key(&own, MatchScope::Stored);
        for spelling in ["\n", "\r\n", " "] {
            let text = own.trim().replace('\n', spelling);
            assert_eq!(read_back(&scrubber, &text), MASK, "{name}");
        }
    }
}

#[test]
fn another_key_file_of_the_same_type_is_unchanged() {
    for (name, [own, other]) in key_files() {
        for scope in [MatchScope::Sent, MatchScope::Released] {
            let scrubber = key(&own, scope);
            for text in other.lines().chain([other.as_str()]) {
                assert_eq!(read_back(&scrubber, text), text, "{name}");
            }
        }
    }
}

#[test]
fn each_line_of_a_key_file_is_masked_alone() {
    for (name, [own, _]) in key_files() {
        let parts = secret_parts(&own);
        // The shortest of these keys has 32 bytes, which is 42 whole characters.
        assert!(parts.iter().map(|part| part.len()).sum::<usize>() >= 42, "{name}");
        for scope in [MatchScope::Sent, MatchScope::Released] {
            let scrubber = key(&own, scope);
            let read: String = own.lines().map(|line| read_back(&scrubber, line) + "\n").collect();
            for part in parts.iter().filter(|part| part.len() >= 12) {
                let mut runs = own.as_bytes()[part.clone()].windows(8);
                assert!(!runs.any(|it| read.contains(str::from_utf8(it).unwrap())), "{name}");
            }
        }
    }
}

#[test]
fn a_damaged_key_file_keeps_its_public_start() {
    for (name, [own, _]) in key_files().filter(|(name, _)| name != "openssh") {
        let end = own.find("-----END").unwrap();
        let cut = [&own[..end - 9], "\n", &own[end..]].concat();
        assert_eq!(secret_parts(&cut)[0].start, secret_parts(&own)[0].start, "{name}");
    }
}

#[test]
fn a_key_file_that_is_cut_anywhere_causes_no_panic() {
    for (_, [own, _]) in key_files() {
        let end = own.find("-----END").unwrap();
        for cut in 0..end {
            for text in
                [[&own[..cut], &own[end..]].concat(), [&own[..cut], "é", &own[cut..]].concat()]
            {
                assert!(secret_parts(&text).into_iter().all(|part| text.get(part).is_some()));
            }
        }
    }
}
