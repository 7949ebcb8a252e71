//! Tells the secret parts of a key from those that other keys have too, such as `sk_live_`, a
//! PEM's `-----BEGIN` line, and the structure that is encoded in a key file.

use std::ops::Range;

use super::key_file;

/// The words that issuers put before a key, each followed by `_` or `-`.
const PREFIX_WORDS: &str = "sk pk rk ghp gho ghu ghs ghr github pat glpat npm pypi hf whsec shpat \
    xoxb xoxp xoxa xapp live test prod proj svcacct ant api api03 key v1";
const FIXED_PREFIXES: [&str; 7] =
    ["AKIA", "ASIA", "AIzaSy", "SG.", "ya29.", "GOCSPX-", "AGE-SECRET-KEY-1"];
const MAX_PREFIX_WORDS: usize = 3;
const MAX_WORD: usize = 10;
/// This much must follow a known word, and twice as much random text any other.
const MIN_REST: usize = 8;
/// Stripe's long keys go on with the account's id, which its publishable keys have too.
const STRIPE_ACCOUNT: usize = 17;
const STRIPE_LONG_REST: usize = 90;
/// A piece of this many random characters can't be guessed, even in hex.
const PIECE: usize = 12;

/// Returns the secret ranges of a text, in order. None holds a line break.
pub fn secret_parts(text: &str) -> Vec<Range<usize>> {
    let (mut parts, mut at) = (Vec::new(), 0);
    while let Some((block, body)) = key_file::next_block(text, at) {
        parts.extend(without_prefixes(text, at..block.start));
        parts.extend(key_file::secret_parts(text, body));
        at = block.end;
    }
    parts.extend(without_prefixes(text, at..text.len()));
    parts
}

/// Returns the length of the public text with which a key starts.
pub fn public_start(text: &str) -> usize {
    secret_parts(text).first().map_or(0, |part| part.start)
}

/// Cuts a key's random text into pieces that don't overlap. A mask on one of them helps nobody to
/// guess the next, as masks on all of a key's fragments would.
pub(super) fn pieces(text: &str) -> Vec<&str> {
    let parts = secret_parts(text).into_iter().map(|part| &text[part]);
    let runs = parts.flat_map(|part| part.split(|c: char| !is_in_key(c) || c == '.'));
    let mut pieces = Vec::new();
    for run in runs.filter(|run| run.len() >= PIECE && is_random(run)) {
        let last = (run.len() / PIECE - 1) * PIECE;
        pieces.extend((0..last).step_by(PIECE).map(|at| &run[at..at + PIECE]));
        pieces.push(&run[last..]);
    }
    pieces
}

/// Returns whether letters and digits alternate as they don't in words.
pub fn is_random(text: &str) -> bool {
    let class = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let pairs = text.as_bytes().windows(2).filter(|it| it.iter().all(u8::is_ascii_alphanumeric));
    pairs.filter(|pair| class(pair[0]) != class(pair[1])).count() * 5 >= text.len()
}

fn without_prefixes(text: &str, within: Range<usize>) -> Vec<Range<usize>> {
    let (mut parts, mut start, mut at) = (Vec::new(), within.start, within.start);
    for token in text[within.clone()].split_inclusive(|c: char| !is_in_key(c)) {
        let prefix = prefix_length(token.trim_end_matches(|c: char| !is_in_key(c)));
        if prefix > 0 {
            parts.push(start..at);
            start = at + prefix;
        }
        at += token.len();
        if token.ends_with('\n') {
            parts.push(start..at - 1);
            start = at;
        }
    }
    parts.push(start..within.end);
    parts.retain(|part| !part.is_empty());
    parts
}

fn prefix_length(key: &str) -> usize {
    let is_followed = |length: &usize| key.len() >= length + MIN_REST;
    // A JSON Web Token starts with a header that names its algorithm.
    let header = key.find('.').filter(|_| key.starts_with("eyJ")).map(|dot| dot + 1);
    let fixed = FIXED_PREFIXES.into_iter().find(|it| key.starts_with(it)).map(str::len);
    if let Some(length) = header.or(fixed).filter(is_followed) {
        return length;
    }
    let mut rest = key;
    for _ in 0..MAX_PREFIX_WORDS {
        let Some((word, after)) = rest.split_once(['_', '-']) else { break };
        let letters = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_word = (2..=MAX_WORD).contains(&letters.len())
            && word.len() <= letters.len() + 2
            && letters.bytes().all(|byte| byte.is_ascii_lowercase());
        // Slack's tokens go on with the numbers of the workspace and of the user.
        let is_known = PREFIX_WORDS.split(' ').any(|known| known == word)
            || key.starts_with("xox") && letters.is_empty();
        let is_key = |run: &str| run.len() >= 2 * MIN_REST && is_random(run);
        if !(is_known && after.len() >= MIN_REST || is_word && after.split(['_', '-']).any(is_key))
        {
            break;
        }
        rest = after;
    }
    let prefix = &key[..key.len() - rest.len()];
    let has_account = (prefix.ends_with("k_live_") || prefix.ends_with("k_test_"))
        && rest.starts_with('5')
        && rest.len() >= STRIPE_LONG_REST;
    prefix.len() + if has_account { STRIPE_ACCOUNT } else { 0 }
}

fn is_in_key(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-+/.".contains(character)
}

#[cfg(test)]
mod tests {
    use super::*;

    const RANDOM: &str = "4eC39HqLyjWDarjtT1zdp7dc";

    #[test]
    fn a_prefix_is_public_and_the_start_of_a_phrase_is_not() {
        for prefix in ["sk_live_", "ghp_", "sk-ant-api03-", "acme_", "xoxb-1234-5678-", "AKIA", ""]
        {
            assert_eq!(public_start(&format!("{prefix}{RANDOM}")), prefix.len(), "{prefix}");
        }
        let long = format!("sk_live_51{}", RANDOM.repeat(4));
        assert_eq!(public_start(&long), "sk_live_".len() + STRIPE_ACCOUNT);
        for text in ["correct-horse7-battery-staple", "ABCDE-F2H4J-K6M8P-Q1S3U-V5X7Z", "sk_1", "é_"]
        {
            assert_eq!(public_start(text), 0, "{text}");
        }
    }

    #[test]
    fn only_random_text_is_cut_into_pieces() {
        let text = format!("url=https://accounts.example/oauth2/v1/certs\nkey=sk_live_{RANDOM}x");
        assert_eq!(pieces(&text), ["4eC39HqLyjWD", "arjtT1zdp7dcx"]);
    }
}
