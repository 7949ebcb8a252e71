//! The programs whose CSV exports are recognized.

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Bitwarden,
    Chrome,
    Dashlane,
    DashlaneAddresses,
    DashlaneCards,
    Firefox,
    KeePass,
    KeePassXc,
    Keeper,
    LastPass,
    NordPass,
    OnePassword,
    ProtonPass,
    RoboForm,
    Safari,
    Other,
}

impl Format {
    /// Recognizes the program by the header's names, which `key` has normalized.
    pub fn of(keys: &[String]) -> Self {
        let identifying_columns: [(Self, &[&str]); 20] = [
            (Self::Bitwarden, &["loginuri"]),
            (Self::Firefox, &["formactionorigin"]),
            (Self::LastPass, &["grouping", "extra"]),
            // KeePass's escapes remain when a person removes a column, so any three count.
            (Self::KeePass, &["account", "loginname", "website"]),
            (Self::KeePass, &["account", "website", "comments"]),
            (Self::KeePass, &["loginname", "website", "comments"]),
            // These are Password Gorilla's, which has a group and a title as KeePassXC does.
            (Self::Other, &["uuid", "group", "user"]),
            (Self::KeePassXc, &["group", "title"]),
            (Self::Keeper, &["websiteaddress", "sharedfolder"]),
            (Self::ProtonPass, &["vault", "totp"]),
            (Self::Dashlane, &["username2", "username3"]),
            (Self::DashlaneAddresses, &["addressrecipient", "address", "zip"]),
            (Self::DashlaneCards, &["ccnumber", "expirationmonth", "expirationyear"]),
            (Self::NordPass, &["cardholdername", "cardnumber"]),
            (Self::NordPass, &["additionalurls"]),
            (Self::RoboForm, &["rffields"]),
            (Self::RoboForm, &["rffieldsv2"]),
            (Self::OnePassword, &["otpauth", "archived"]),
            (Self::Safari, &["otpauth", "title"]),
            (Self::Chrome, &["name", "url"]),
        ];
        let has = |wanted: &&str| keys.iter().any(|key| key == wanted);
        let found = identifying_columns.into_iter().find(|(_, wanted)| wanted.iter().all(has));
        found.map_or(Self::Other, |(format, _)| format)
    }

    /// Returns whether the format lists cards or addresses and no logins, as Dashlane's other files
    /// do.
    pub fn is_wallet(self) -> bool {
        matches!(self, Self::DashlaneAddresses | Self::DashlaneCards)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Bitwarden => "Bitwarden CSV",
            Self::Chrome => "Chrome or Edge CSV",
            Self::Dashlane | Self::DashlaneAddresses | Self::DashlaneCards => "Dashlane CSV",
            Self::Firefox => "Firefox CSV",
            Self::KeePass => "KeePass CSV",
            Self::KeePassXc => "KeePassXC CSV",
            Self::Keeper => "Keeper CSV",
            Self::LastPass => "LastPass CSV",
            Self::NordPass => "NordPass CSV",
            Self::OnePassword => "1Password CSV",
            Self::ProtonPass => "Proton Pass CSV",
            Self::RoboForm => "RoboForm CSV",
            Self::Safari => "Safari CSV",
            Self::Other => "CSV",
        }
    }

    pub fn caveat(self) -> Option<&'static str> {
        match self {
            Self::Bitwarden => Some(
                "Bitwarden's CSV has no cards or addresses, and does not say which URLs are set to \
                 \"never\" match, so those become origins too. Its JSON export has neither fault.",
            ),
            Self::KeePass => Some(
                "KeePass's CSV names no groups, so an entry from the recycle bin looks like any other.",
            ),
            Self::ProtonPass => Some(
                "Proton Pass's CSV does not mark what is in the trash, so such an item looks like any other.",
            ),
            _ => None,
        }
    }
}
