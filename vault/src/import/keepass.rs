//! What KeePass and KeePassXC mean by the text in their exports.

/// KeePassXC names the group in the language that it had when the first entry was deleted.
const RECYCLE_BINS: &str = "recycle bin|papierkorb|corbeille|papelera|paperera|cestino|lixeira|\
    reciclagem|prullenbak|papirkurv|papperskorg|roskakori|prügikast|šiukšlinė|kosz|koš|kôš|\
    koš za smeće|kuka|coș de gunoi|çöp kutusu|keranjang sampah|κάδος ανακύκλωσης|корзина|кошче|\
    смітник|корпа за отпатке|ゴミ箱|回收站|回收桶|휴지통|ถังขยะ|အမှိုက်ပုံး|\
    ප්\u{200d}රතිචක්\u{200d}රීකරණ බඳුන|\
    סל־מחזור|\
    سلة المهملات";

const PLACEHOLDERS: &str = "TITLE USERNAME PASSWORD PASSWORD_ENC URL NOTES UUID TOTP TIMEOTP HMACOTP \
    GROUP BASE APPDIR CLIPBOARD PICKCHARS PICKFIELD NEWPASSWORD";
const PLACEHOLDER_STARTS: &str = "S: REF: C: URL: BASE: CMD: T-CONV: T-REPLACE-RX: PICKCHARS: \
    NEWPASSWORD: DT_ DB_ ENV_ GROUP_";

pub fn is_in_recycle_bin(path: &str) -> bool {
    let path = path.to_lowercase();
    path.split('/').any(|group| RECYCLE_BINS.split('|').any(|bin| bin == group.trim()))
}

/// Other text in braces is left as it is by KeePass too, and generated passwords are full of it.
pub fn has_placeholder(value: &str) -> bool {
    value.match_indices('{').any(|(at, _)| {
        let rest = &value[at + 1..];
        let after = |name: &str| {
            let (start, after) = rest.split_at_checked(name.len())?;
            start.eq_ignore_ascii_case(name).then_some(after)
        };
        PLACEHOLDERS.split(' ').filter_map(after).any(|after| after.starts_with('}'))
            || PLACEHOLDER_STARTS.split(' ').filter_map(after).any(|after| after.contains('}'))
    })
}

/// Returns whether a value could be what an ordinary CSV reader made of KeePass's `\\` or `\"`.
pub fn may_be_escaped(value: &str) -> bool {
    value.contains(r"\\") || value.contains('\\') && value.contains('"')
}
