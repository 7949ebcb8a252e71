//! Decides which stored secrets are masked although no fill has released them, and in what scope.

use fillgate_rules::scrub::{MaskRule, MatchScope};
use fillgate_rules::{Field, Placeholder, Scope, Strength};

use super::Contents;
use crate::item::ordinary::{self, Likeness};
use crate::item::totp::Totp;

impl Contents {
    /// Before any fill, a proxy masks only what is too strong to guess, because a mask confirms a
    /// guess, and what no page has for reasons of its own.
    ///
    /// A secret outside the agent's `scope` is masked too, with a placeholder that names no item.
    pub fn masks_from_start(&self, scope: &Scope) -> Vec<MaskRule> {
        self.mask_rules(scope, |strength, likeness| {
            (strength == Strength::Strong && likeness == Likeness::None)
                .then_some(MatchScope::Stored)
        })
    }

    /// A log has every secret masked, since any may have been filled and no client can probe it.
    pub fn masks_for_logs(&self) -> Vec<MaskRule> {
        self.mask_rules(&Scope::All, |strength, likeness| match (strength, likeness) {
            (Strength::Guessable | Strength::Strong, Likeness::None) => Some(MatchScope::Released),
            // A passphrase can read like a sentence, and a note that is masked in a log costs little.
            (Strength::Strong, Likeness::Sentence) => Some(MatchScope::Stored),
            _ => Some(MatchScope::WholeValue { tabs: Vec::new(), sites: Vec::new() }),
        })
    }

    fn mask_rules(
        &self,
        named: &Scope,
        scope: impl Fn(Strength, Likeness) -> Option<MatchScope>,
    ) -> Vec<MaskRule> {
        let (mut rules, items) = (Vec::new(), self.items());
        let names = ordinary::names_in(&items);
        // Of two items with one secret, the first names its mask.
        let mut entries: Vec<_> = self.entries().iter().zip(&items).collect();
        entries.sort_by_key(|(entry, _)| !named.has(&entry.handle));
        for (entry, item) in entries {
            let secrets = entry.values.iter().filter(|(field, _)| field.is_secret());
            let secrets =
                secrets.map(|(&field, value)| (field, value, entry.strength(field, value)));
            for (field, stored, strength) in secrets.chain(entry.passwords.to_mask()) {
                let value = stored.expose();
                let is_chosen = field == Field::Password || field.is_custom();
                let likeness = match is_chosen {
                    true if names.contains(value) => Likeness::Public,
                    true => Likeness::of(value, item),
                    false => Likeness::None,
                };
                let Some(scope) = scope(strength, likeness) else { continue };
                let harmless = match &scope {
                    MatchScope::Released | MatchScope::WholeValue { .. } if is_chosen => {
                        ordinary::harmless(value, item, likeness)
                    }
                    _ => Vec::new(),
                };
                let totp = (field == Field::Totp).then(|| Totp::parse(value).ok()).flatten();
                let secret = totp.as_ref().map_or(stored, Totp::key).clone();
                let name = named.has(&item.handle).then(|| item.name.clone());
                let placeholder = item.mask(&Placeholder::of(name, field));
                rules.push(MaskRule::new(secret, placeholder, scope).sparing(harmless));
            }
        }
        rules
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use fillgate_rules::scrub::Scrubber;
    use fillgate_rules::{ContextId, Kind, Origin, TabId};

    use super::*;
    use crate::item::entry::{Entry, Released};
    use crate::store::Releases;

    const MASK: &str = "{{vault:crm.password}}";

    fn entry(username: &str, password: &str) -> Entry {
        let mut entry = Entry::blank("vault_1".into(), Kind::Login);
        entry.name = "crm".into();
        entry.origins.extend(Origin::of_url("https://login.web3-shop24.example"));
        entry.set(Field::Username, username).unwrap();
        entry.set(Field::Password, password).unwrap();
        entry
    }

    fn release(entry: &Entry, field: Field) -> Releases {
        let (released, _) = entry.value(field, SystemTime::now()).unwrap();
        let Released::Secret { ref value, strength } = released else { panic!("it is public") };
        let (tab, context) = (TabId::new("tab"), ContextId::new("context"));
        Releases::of(value, strength, Placeholder::new("crm", field), &tab, &context)
            .of_item(&entry.item())
    }

    fn read(rules: &[MaskRule], text: &str) -> String {
        Scrubber::new(rules).text_of_all_tabs(text.into()).into_string()
    }

    #[test]
    fn ordinary_text_that_was_stored_as_strong_is_not_masked() {
        for text in [
            "Sign in with Google",
            "Log in via Keycloak",
            "Mit Google anmelden",
            "Entrar com o Google",
            "Jane.Doering@Examplecorp.com",
            "Ask Margaret for the new one",
            "jane.doe1987@fastmail.com",
            "https://accounts.google.com/",
            "Octavia.Catterick",
            "login.web3-shop24.example",
            "xq_Wombat_7731_zk",
        ] {
            let mut stored = entry("octavia.catterick@corp.example", text);
            stored.strengths.insert(Field::Password, Strength::Strong);
            let contents = Contents::of(vec![stored, entry("xq_Wombat_7731_zk", "1234")]);
            assert_eq!(read(&contents.masks_from_start(&Scope::All), text), text);
            let prose = format!("Welcome. Try {text}, or go back");
            if !text.contains(|c: char| c.is_ascii_digit()) && !text.starts_with("Ask") {
                assert_eq!(read(&contents.masks_for_logs(), &prose), prose);
            }
        }
    }

    #[test]
    fn a_strong_password_that_looks_a_little_like_text_stays_masked() {
        for secret in [
            "correct horse battery staple",
            "google-purple-monkey-dishwasher",
            "v7Kq2@xWm9.Tz4p",
            "https://hooks.example/T0Kq2xWm9Tz",
            "Sign in with Xq7!vK2m",
        ] {
            let contents = Contents::of(vec![entry("octo", secret)]);
            assert_eq!(read(&contents.masks_from_start(&Scope::All), secret), MASK);
        }
        let sentence = "my walrus is plotting again";
        let stored = entry("octo", sentence);
        assert_eq!(
            read(&release(&stored, Field::Password).mask_rules(&Scope::All), sentence),
            MASK
        );
        let line = |text| format!("typed {text} into the box");
        let for_logs = Contents::of(vec![stored]).masks_for_logs();
        assert_eq!(read(&for_logs, &line(sentence)), line(MASK));
    }

    #[test]
    fn a_mask_names_only_an_item_in_the_scope() {
        let secret = "v7Kq2@xWm9.Tz4p";
        let own = Entry { handle: "own".into(), name: "own".into(), ..entry("octo", secret) };
        let contents = Contents::of(vec![entry("octo", secret), own]);
        let mask =
            |handle: &str| read(&contents.masks_from_start(&Scope::of([handle.into()])), secret);
        assert_eq!(mask("own"), "{{vault:own.password}}");
        assert_eq!(mask("another"), "{{vault:password}}");

        let filled = release(&entry("octo", secret), Field::Password);
        let mask = |handle: &str| read(&filled.mask_rules(&Scope::of([handle.into()])), secret);
        assert_eq!([mask("vault_1"), mask("another")], [MASK, "{{vault:password}}"]);
    }

    #[test]
    fn a_password_that_is_the_username_is_masked_only_under_its_label() {
        for name in ["admin", "octavia.catterick@corp.example"] {
            let stored = entry(name, name);
            let filled = release(&stored, Field::Password).mask_rules(&Scope::All);
            for rules in [filled, Contents::of(vec![stored]).masks_for_logs()] {
                assert_eq!(read(&rules, name), name);
                let form = |password| format!("user={name}&password={password}");
                assert_eq!(read(&rules, &form(name)), form(MASK));
            }
        }
    }

    #[test]
    fn words_and_metadata_in_a_filled_password_stay() {
        for (secret, text) in [
            ("Internationally#41x", "International"),
            ("ilovebasketballs!77Q", "basketball"),
            ("octo.cat1985#Zq", "octo.cat1985"),
            ("web3-shop24!Zq7", "web3-shop24"),
        ] {
            let rules =
                release(&entry("octo.cat1985", secret), Field::Password).mask_rules(&Scope::All);
            assert_eq!(read(&rules, text), text);
            assert_eq!(read(&rules, secret), MASK);
            assert_eq!(read(&rules, &secret[4..]), MASK);
        }
    }

    #[test]
    fn a_secret_that_went_to_very_many_tabs_stays_masked_in_those_that_are_known() {
        let (secret, context) = (fillgate_rules::Secret::new("hunter2"), ContextId::new("context"));
        let tab = |number: usize| TabId::new(format!("tab {number:04}"));
        let filled_in = |count| {
            let mut all = Releases::default();
            for number in 0..count {
                let mask = Placeholder::new("crm", Field::Password);
                all.merge(Releases::of(&secret, Strength::Common, mask, &tab(number), &context));
            }
            all
        };
        let masked_in = |mut releases: Releases, is_known: &dyn Fn(&TabId) -> bool| {
            releases.forget_tabs(is_known);
            let scrubber = Scrubber::new(&releases.mask_rules(&Scope::All));
            [5, 9, 5000].map(|number| scrubber.finds("hunter2", Some(&tab(number))))
        };
        assert_eq!(masked_in(filled_in(10), &|_| false), [true, true, false]);
        let many = filled_in(2049);
        assert_eq!(masked_in(many.clone(), &|it| *it == tab(9)), [false, true, false]);
        assert_eq!(masked_in(many, &|_| false), [false; 3]);
    }

    #[test]
    fn a_code_is_forgotten_once_it_has_expired_and_a_password_is_not() {
        let mut stored = entry("octo", "hunter2");
        stored.set(Field::Totp, "JBSWY3DPEHPK3PXP").unwrap();
        let (code, _) = stored.value(Field::Otp, SystemTime::now()).unwrap();
        let Released::Secret { value: code, strength } = code else { panic!("it is public") };
        let (mask, tab) = (Placeholder::new("crm", Field::Otp), TabId::new("tab"));
        let mut releases = Releases::of(&code, strength, mask, &tab, &ContextId::new("context"));
        releases.merge(release(&stored, Field::Password));
        let after = |minutes: u64| SystemTime::now() + Duration::from_secs(minutes * 60);

        assert!(!releases.forget_expired(after(14)));
        assert_eq!(read(&releases.mask_rules(&Scope::All), code.expose()), "{{vault:crm.otp}}");
        assert!(releases.next_expiry().is_some_and(|at| at <= after(15)));
        assert!(releases.forget_expired(after(16)));
        assert_eq!(read(&releases.mask_rules(&Scope::All), code.expose()), code.expose());
        assert_eq!(read(&releases.mask_rules(&Scope::All), "hunter2"), MASK);
    }
}
