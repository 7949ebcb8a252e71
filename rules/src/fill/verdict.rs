//! The rules of a fill. A [`Grant`] is made here and nowhere else.

use std::time::Instant;

use super::Consents;
use super::form::Control;
use crate::model::{
    Ask, ClientId, Code, Field, Item, Kind, LoaderId, Origin, Place, Placeholder, Refusal, Scope,
    StoredItem, VerifiedDocument,
};

/// The facts about a person's presence that a fill depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Presence {
    pub attended: bool,
    pub headless_browser: bool,
}

/// Who wants which field put into which control.
#[derive(Clone, Copy, Debug)]
pub struct Intent<'a> {
    pub client: &'a ClientId,
    pub scope: &'a Scope,
    pub presence: Presence,
    /// The agent needs no approval to change the passwords in its scope.
    pub may_change_passwords: bool,
    pub field: Field,
    pub control: &'a Control,
}

#[must_use]
#[derive(Debug)]
pub enum Verdict {
    Allow(Grant),
    /// The fill is allowed once a person approves it.
    Ask,
}

/// Permission for one client to have one field of one item put into one load of one document. The
/// vault consumes it, and releases a value in no other way.
///
/// ```
/// # use fillgate_rules::{fill::*, *};
/// fn f(item: &StoredItem, intent: Intent, to: &VerifiedDocument, yes: &Consents) {
///     let _ = judge(item, intent, to, yes, std::time::Instant::now());
/// }
/// ```
///
/// An item that was made up can't be judged:
///
/// ```compile_fail,E0308
/// # use fillgate_rules::{fill::*, *};
/// fn f(item: &Item, intent: Intent, to: &VerifiedDocument, yes: &Consents) {
///     let _ = judge(item, intent, to, yes, std::time::Instant::now());
/// }
/// ```
///
/// Nor can a place whose provenance was not checked:
///
/// ```compile_fail,E0308
/// # use fillgate_rules::{fill::*, *};
/// fn f(item: &StoredItem, intent: Intent, to: &Place, yes: &Consents) {
///     let _ = judge(item, intent, to, yes, std::time::Instant::now());
/// }
/// ```
///
/// A grant can't be copied:
///
/// ```compile_fail,E0599
/// fn f(grant: fillgate_rules::fill::Grant) {
///     let _ = grant.clone();
/// }
/// ```
#[must_use]
#[derive(Debug)]
pub struct Grant(Box<Terms>);

/// What a [`Grant`] was given for. A sealed value leaves later than its fill, and is judged again.
#[derive(Debug)]
pub struct Renewal(Box<Terms>);

#[derive(Clone, Debug)]
struct Terms {
    client: ClientId,
    item: StoredItem,
    field: Field,
    document: VerifiedDocument,
    /// No person approved this change of password, since the agent was allowed to make it.
    is_by_permission: bool,
}

impl Grant {
    /// Returns the item as it was judged.
    pub fn item(&self) -> &StoredItem {
        &self.0.item
    }

    pub fn field(&self) -> Field {
        self.0.field
    }

    /// Returns whether this is the client that asked, and the load that was judged.
    pub fn is_for(&self, client: &ClientId, loader: &LoaderId) -> bool {
        self.0.client == *client && self.0.document.loader == *loader
    }

    pub fn renewal(&self) -> Renewal {
        Renewal(self.0.clone())
    }
}

impl Renewal {
    pub fn field(&self) -> Field {
        self.0.field
    }

    pub fn place(&self) -> &Place {
        &self.0.document.place
    }

    /// Returns whether the grant holds only while the agent may change passwords.
    pub fn is_by_permission(&self) -> bool {
        self.0.is_by_permission
    }

    /// Returns the same grant again, if `item` as it stands now would still get it.
    pub fn renew(&self, item: &StoredItem) -> Result<Grant, Refusal> {
        let judged = &self.0.item;
        if item.handle != judged.handle {
            return Err(Code::UnknownItem.because("the fill was for another item"));
        }
        check_field(item, self.field())?;
        check_place(item, self.place())?;
        if item.ask != judged.ask && item.ask != Ask::Never {
            return Err(Code::Declined
                .because(format!("{:?} now needs a person's approval; fill it again", item.name)));
        }
        Ok(Grant(Box::new(Terms { item: item.clone(), ..*self.0.clone() })))
    }
}

/// Finds the item that a placeholder means on a page.
pub fn choose<'a>(
    items: impl IntoIterator<Item = &'a Item>,
    placeholder: &Placeholder,
    page: Option<&Origin>,
) -> Result<&'a Item, Refusal> {
    let mut items = items.into_iter();
    let field = placeholder.field;
    if let Some(name) = &placeholder.item {
        return items.find(|item| item.answers_to(name)).ok_or_else(|| {
            Code::UnknownItem.because(format!(
                "no item is named {name:?}; `fillgate vault list` shows the names"
            ))
        });
    }
    let page = page.ok_or_else(|| no_origin("page"))?;
    let (sign_ups, mut candidates): (Vec<_>, Vec<_>) =
        items.filter(|item| item.origins.contains(page)).partition(|item| item.is_sign_up());
    // With no stored key, a login's code comes from the person.
    let is_stored =
        field != Field::Otp || candidates.iter().any(|item| item.fields.contains(&field));
    candidates.retain(|item| {
        if is_stored { item.fields.contains(&field) } else { item.kind == Kind::Login }
    });
    match candidates[..] {
        [item] => Ok(item),
        // `{{vault:github}}` reads as an extra field of that name.
        [] if field.is_extra() => Err(Code::UnknownItem.because(format!(
            "no item has a field named {field} for {page}; \
             a placeholder is {{{{vault:ITEM.FIELD}}}}"
        ))),
        [] if !sign_ups.is_empty() => Err(uncommitted(sign_ups[0])),
        [] => Err(Code::UnknownItem.because(format!(
            "no item has a {field} for {page}; a person can add one with `fillgate vault add`"
        ))),
        _ => {
            let placeholders: Vec<_> = candidates
                .iter()
                .map(|item| Placeholder::new(&item.name, field).to_string())
                .collect();
            Err(Code::AmbiguousItem.because(format!(
                "several items have a {field} for {page}; use one of {}",
                placeholders.join(", ")
            )))
        }
    }
}

/// Decides whether a field of a stored item may go into a document. `consents` are the client's.
pub fn judge(
    item: &StoredItem,
    intent: Intent<'_>,
    document: &VerifiedDocument,
    consents: &Consents,
    now: Instant,
) -> Result<Verdict, Refusal> {
    let Intent { client, scope, field, .. } = intent;
    if !scope.has(&item.handle) {
        return Err(Code::UnknownItem.because("the item is no longer there"));
    }
    would_allow(item, intent, &document.place)?;
    let is_new = field == Field::NewPassword;
    let must_ask = match is_new {
        true => consents.must_ask_to_change(item, intent.may_change_passwords, now),
        false => consents.must_ask(item, field, document, now),
    };
    let is_by_permission = is_new && consents.must_ask_to_change(item, false, now);
    if must_ask {
        return Ok(Verdict::Ask);
    }
    let (client, item, document) = (client.clone(), item.clone(), document.clone());
    Ok(Verdict::Allow(Grant(Box::new(Terms { client, item, field, document, is_by_permission }))))
}

/// Checks all that [`judge`] does except provenance and approval. It grants nothing, so it also
/// takes an item that is only proposed.
pub fn would_allow(item: &Item, intent: Intent<'_>, place: &Place) -> Result<(), Refusal> {
    check_field(item, intent.field)?;
    check_place(item, place)?;
    check_presence(item, intent.presence)?;
    let control = intent.control.as_known_to(item, |field| field == intent.field);
    control.admits(item.kind, intent.field).map_err(|mut refusal| {
        if let Some(entry) = control.entry_to_confirm(item.kind, intent.field) {
            let command = item.edit_command("--add-box", &entry);
            refusal.detail += &format!(". If this is the right box, a person can run `{command}`");
        }
        refusal
    })
}

fn check_field(item: &Item, field: Field) -> Result<(), Refusal> {
    if field == Field::Totp {
        return Err(Code::BadPlaceholder
            .because("an authenticator key is never filled; `otp` names its current code"));
    }
    let is_code = field == Field::Otp && item.kind == Kind::Login;
    if is_code && !item.codes {
        return Err(Code::UnavailableInThisSession.because(format!(
            "codes are turned off for {:?}, so the person must finish the sign-in",
            item.name
        )));
    }
    let is_new = field == Field::NewPassword && item.kind == Kind::Login;
    if is_code || is_new || item.fields.contains(&field) {
        return Ok(());
    }
    if field == Field::Password && item.is_sign_up() {
        return Err(uncommitted(item));
    }
    let fields: Vec<_> = item.fields.iter().map(Field::name).collect();
    Err(Code::UnknownField.because(format!(
        "{:?} has no {field}; it has {}",
        item.name,
        fields.join(", ")
    )))
}

pub fn check_place(item: &Item, place: &Place) -> Result<(), Refusal> {
    let page = place.page.as_ref().ok_or_else(|| no_origin("page"))?;
    if !item.origins.contains(page) {
        return Err(mismatch(item, "page", page, "--add-origin"));
    }
    let frame = place.frame.as_ref().ok_or_else(|| no_origin("field's frame"))?;
    if !item.origins.contains(frame) && !item.frame_origins.contains(frame) {
        return Err(mismatch(item, "field's frame", frame, "--add-frame-origin"));
    }
    Ok(())
}

fn check_presence(item: &Item, presence: Presence) -> Result<(), Refusal> {
    let is_card = item.kind == Kind::Payment;
    if is_card && !presence.attended {
        return Err(Code::HeadlessCardRefused
            .because("this session is unattended, so it can't pay; leave that to a person"));
    }
    if is_card && presence.headless_browser {
        return Err(Code::HeadlessCardRefused
            .because("the browser is headless, where cards are off unless a person has set cards.allow_headless_browser"));
    }
    Ok(())
}

fn uncommitted(item: &Item) -> Refusal {
    Code::UnknownField.because(format!(
        "the sign-up of {:?} is pending; if the site took it, call Vault.commit first. If not, \
         send it again, or a person can roll it back",
        item.name
    ))
}

fn no_origin(what: &str) -> Refusal {
    Code::OriginMismatch.because(format!(
        "the {what} has no web origin of its own (it is sandboxed, blank, local or an error page)"
    ))
}

/// Returns whether `found` is on one of the item's sites, and is not a downgrade to http. A refusal
/// suggests adding only such an origin, so that it never helps a look-alike site.
pub fn is_near_miss(item: &Item, found: &Origin) -> bool {
    let mut same_site = item.origins.iter().filter(|saved| saved.site() == found.site());
    same_site.any(|saved| found.is_secure() || !saved.is_secure())
}

fn mismatch(item: &Item, what: &str, found: &Origin, flag: &str) -> Refusal {
    let saved: Vec<_> = item.origins.iter().map(Origin::to_string).collect();
    let advice = if item.origins.iter().all(|saved| saved.site() != found.site()) {
        "that is another site, so do not enter it there".to_owned()
    } else if !is_near_miss(item, found) {
        "use the https page".to_owned()
    } else {
        format!(
            "it is the same site, so if that is right a person can run `{}`",
            item.edit_command(flag, &found.to_string())
        )
    };
    Code::OriginMismatch.because(format!(
        "the {what} is {found}, and {:?} is saved for {}; {advice}",
        item.name,
        if saved.is_empty() { "no site".to_owned() } else { saved.join(", ") }
    ))
}
