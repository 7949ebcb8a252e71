//! The only way to a stored value, which takes a grant and returns a value bound to its document.

use std::time::SystemTime;

use fillgate_rules::fill::Grant;
use fillgate_rules::{
    ClientId, Code, Field, Item, LoaderId, Refusal, Secret, StoredItem, Strength,
};

use crate::item::entry::Entry;
use crate::item::{CodeLife, Released};

/// One item of the vault or of a manager's list, with its values behind [`Self::release`].
pub struct VaultItem {
    item: StoredItem,
    entry: Entry,
}

/// A value that only the client and the document of its grant can have.
#[must_use]
#[derive(Debug)]
pub struct BoundValue {
    grant: Grant,
    value: Released,
    life: Option<CodeLife>,
}

/// A one-time code that a person typed or a command printed. Like a stored value, it comes out only against a grant.
#[derive(Clone, Debug)]
pub struct TypedCode {
    handle: String,
    code: Secret,
}

/// Where the value of a field comes from.
#[derive(Clone, Debug)]
pub enum ValueSource {
    /// The item holds the value. A stored authenticator key yields the code for this time.
    Stored(SystemTime),
    Typed(TypedCode),
}

impl VaultItem {
    /// `item` is the entry's own, or a manager's with what a person has added to it.
    pub(crate) fn new(entry: &Entry, item: Item) -> Self {
        Self { item: StoredItem::from_vault(item), entry: entry.clone() }
    }

    pub fn item(&self) -> &StoredItem {
        &self.item
    }

    /// Returns the value that a grant is for. It returns `None` if the grant was not judged on this
    /// very item as it stands, or if the source has no such value.
    pub fn release(&self, grant: Grant, source: &ValueSource) -> Option<BoundValue> {
        if *grant.item() != self.item {
            return None;
        }
        let (value, life) = match source {
            ValueSource::Stored(time) => self.entry.value(grant.field(), *time)?,
            ValueSource::Typed(TypedCode { handle, code })
                if grant.field() == Field::Otp && *handle == self.item.handle =>
            {
                (Released::Secret { value: code.clone(), strength: Strength::Common }, None)
            }
            ValueSource::Typed(_) => return None,
        };
        Some(BoundValue { grant, value, life })
    }
}

impl BoundValue {
    /// Only a computed code has a life.
    pub fn life(&self) -> Option<CodeLife> {
        self.life
    }

    /// The caller names the client that it acts for, and the load that it is about to write into.
    pub fn open(self, client: &ClientId, loader: &LoaderId) -> Result<Released, Refusal> {
        match self.grant.is_for(client, loader) {
            true => Ok(self.value),
            false => Err(Code::OriginChanged
                .because("the value was allowed for another document; try again")),
        }
    }
}

impl TypedCode {
    pub fn new(item: &Item, code: Secret) -> Self {
        Self { handle: item.handle.clone(), code }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use fillgate_rules::fill::form::Control;
    use fillgate_rules::fill::{Consents, Intent, Presence, Verdict, judge};
    use fillgate_rules::guard::interception::{Certificate, InterceptionRisks};
    use fillgate_rules::guard::provenance::{Loaded, Page, verify};
    use fillgate_rules::scrub::Scrubber;
    use fillgate_rules::{ContextId, FrameId, Origin, Scope};
    use serde_json::json;

    use super::*;
    use crate::item::Draft;
    use crate::store::Contents;

    const SHOP: &str = "https://shop.example";
    const PASSWORD: &str = "v7#Kq2!xWm9$Tz";

    fn entry() -> Entry {
        let login =
            json!({ "name": "shop", "origins": [SHOP], "username": "octo", "password": PASSWORD });
        Entry::new(Draft::from_json(login).unwrap()).unwrap()
    }

    fn stored(entry: &Entry) -> VaultItem {
        VaultItem::new(entry, entry.item())
    }

    fn grant(item: &StoredItem, field: Field, url: &str) -> Grant {
        let (frame, loader, origin) =
            (FrameId::new("top"), LoaderId::new("load"), Origin::of_url(url));
        let top = Loaded { frame: &frame, loader: &loader, origin: origin.as_ref() };
        let (context, certificate) =
            (ContextId::new("a"), Certificate::Good { had_bad_parts: false });
        let page = Page { context: &context, certificate, top, documents: &[top] };
        let documents = verify(&page, &Default::default(), &InterceptionRisks::default()).unwrap();
        let control = Control {
            kind: if field == Field::Password { "password" } else { "text" }.into(),
            in_series: field == Field::Otp,
            visible: true,
            enabled: true,
            ..Control::default()
        };
        let presence = Presence { attended: false, headless_browser: true };
        let intent = Intent {
            client: &ClientId::new("one"),
            scope: &Scope::All,
            presence,
            may_change_passwords: false,
            field,
            control: &control,
        };
        match judge(item, intent, &documents[0], &Consents::default(), Instant::now()).unwrap() {
            Verdict::Allow(grant) => grant,
            Verdict::Ask => panic!("nothing here asks"),
        }
    }

    fn now() -> ValueSource {
        ValueSource::Stored(SystemTime::now())
    }

    fn value(stored: &VaultItem, field: Field, source: &ValueSource) -> Option<Released> {
        let bound = stored.release(grant(stored.item(), field, SHOP), source)?;
        bound.open(&ClientId::new("one"), &LoaderId::new("load")).ok()
    }

    fn secret(value: &str, strength: Strength) -> Option<Released> {
        Some(Released::Secret { value: Secret::new(value), strength })
    }

    #[test]
    fn a_real_handle_with_made_up_origins_releases_nothing() {
        let (entry, evil) = (entry(), "https://evil.example");
        let origins = Origin::of_url(evil).into_iter().collect();
        let made_up = StoredItem::from_vault(Item { origins, ..entry.item() });
        assert!(stored(&entry).release(grant(&made_up, Field::Password, evil), &now()).is_none());
    }

    #[test]
    fn a_value_opens_only_for_its_client_and_its_document() {
        let stored = stored(&entry());
        let opens = |client, loader| {
            let bound =
                stored.release(grant(stored.item(), Field::Password, SHOP), &now()).unwrap();
            bound.open(&ClientId::new(client), &LoaderId::new(loader)).is_ok()
        };
        assert!(opens("one", "load") && !opens("two", "load") && !opens("one", "next load"));
    }

    #[test]
    fn a_typed_code_serves_only_as_the_code_of_its_item() {
        let (own, other) = (stored(&entry()), stored(&entry()));
        let typed = ValueSource::Typed(TypedCode::new(own.item(), Secret::new("492817")));
        assert_eq!(value(&own, Field::Otp, &typed), secret("492817", Strength::Common));
        assert_eq!(value(&own, Field::Password, &typed), None);
        assert_eq!(value(&other, Field::Otp, &typed), None);
    }

    #[test]
    fn the_field_decides_what_is_secret_whatever_strengths_are_stored() {
        let mut entry = entry();
        entry.strengths = [(Field::Username, Strength::Strong)].into();
        let value = |field| value(&stored(&entry), field, &now());
        assert_eq!(value(Field::Password), secret(PASSWORD, Strength::Strong));
        assert_eq!(value(Field::Username), Some(Released::Public("octo".into())));

        let scrubber = Scrubber::new(&Contents::of(vec![entry]).masks_from_start(&Scope::All));
        let read = scrubber.text(format!("octo {PASSWORD}"));
        assert_eq!(read.as_str(), "octo {{vault:shop.password}}");
    }
}
