//! The words of the protocol and of markup, which a secret may share by chance.

use std::collections::HashSet;
use std::sync::LazyLock;

/// Each of the protocol's keys on a line, followed by its values if it is an enum.
/// `protocol-words.js` writes it.
const PROTOCOL: &str = include_str!("protocol-words.txt");

const PAGE_WORDS: &str = "\
    account address article autocomplete background blockquote button checkbox children combobox \
    complete confirm container contents continue current-password database default disabled \
    document download element facebook fieldset figcaption function heading instagram internet \
    javascript keyboard language linkedin listitem localhost message microsoft navigation \
    new-password noscript one-time-code paragraph passphrase password passwords placeholder \
    position progress readonly register remember required section security selected settings \
    stylesheet subscribe template textarea textbox undefined username viewport welcome";

/// Attributes, members and headers whose values describe a page and are never typed into it.
const MARKUP_NAMES: &str = "\
    Content-Length aria-controls aria-describedby aria-label aria-labelledby autocomplete class \
    className cols colspan content-length data-testid for height htmlFor id inputType inputmode k \
    length level localName max maxlength method mimeType min minlength name nodeName placeholder \
    ref rel role rows rowspan size step subtype tabindex tagName type width";

/// Members that hold a short secret even as a bare number.
const SECRET_NAME_PARTS: [&str; 9] =
    ["cvc", "cvv", "csc", "code", "otp", "pass", "pin", "pw", "secret"];

const OTHER_NAME_PARTS: [&str; 5] = ["status", "error", "zip", "postal", "ping"];

const LONGEST_EVERYDAY_WORD: usize = 24;

struct Words {
    keys: HashSet<&'static [u8]>,
    enum_values: HashSet<(&'static [u8], &'static [u8])>,
    markup_names: HashSet<&'static [u8]>,
    /// This set has all of the above and the page words, in lower case.
    everyday: HashSet<Vec<u8>>,
}

static WORDS: LazyLock<Words> = LazyLock::new(|| {
    let split = |text: &'static str| text.split_ascii_whitespace().map(str::as_bytes);
    let (mut keys, mut enum_values) = (HashSet::new(), HashSet::new());
    for line in PROTOCOL.lines() {
        let mut words = split(line);
        let Some(key) = words.next() else { continue };
        keys.insert(key);
        enum_values.extend(words.map(|value| (key, value)));
    }
    let everyday = [PROTOCOL, PAGE_WORDS, MARKUP_NAMES].into_iter().flat_map(split);
    Words {
        keys,
        enum_values,
        markup_names: split(MARKUP_NAMES).collect(),
        everyday: everyday.map(<[u8]>::to_ascii_lowercase).collect(),
    }
});

pub fn is_protocol_key(key: &[u8]) -> bool {
    WORDS.keys.contains(key)
}

pub fn is_enum_value(key: &[u8], value: &[u8]) -> bool {
    WORDS.enum_values.contains(&(key, value))
}

pub fn holds_markup(name: &[u8]) -> bool {
    WORDS.markup_names.contains(name)
}

pub fn names_secret(name: &[u8]) -> bool {
    let holds =
        |part: &str| name.windows(part.len()).any(|it| it.eq_ignore_ascii_case(part.as_bytes()));
    SECRET_NAME_PARTS.into_iter().any(holds) && !OTHER_NAME_PARTS.into_iter().any(holds)
}

pub fn is_everyday(text: &[u8]) -> bool {
    let mut buffer = zeroize::Zeroizing::new([0; LONGEST_EVERYDAY_WORD]);
    buffer.get_mut(..text.len()).is_some_and(|lower| {
        lower.copy_from_slice(text);
        lower.make_ascii_lowercase();
        WORDS.everyday.contains(&*lower)
    })
}
