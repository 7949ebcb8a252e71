//! The rules of a fill. A [`Grant`] is made here and nowhere else.

use super::Approved;
use super::form::Control;
use crate::model::{Ask, Code, Field, Item, Kind, Origin, Placeholder, Refusal};

/// Where a value would go. `None` is a document with no web origin of its own: sandboxed,
/// `about:blank`, `srcdoc`, `blob:`, `data:`, `file:` or an error page.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub page: Option<Origin>,
    pub frame: Option<Origin>,
}

/// Whether a person stands behind a client's session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Presence {
    pub attended: bool,
    pub headless_browser: bool,
}

#[must_use]
#[derive(Debug)]
pub enum Verdict {
    Allow(Grant),
    /// Allowed once a person says yes.
    Ask,
}

/// Permission to put one field of one item into the control that was judged. The vault consumes it.
#[must_use]
#[derive(Debug)]
pub struct Grant {
    handle: String,
    field: Field,
    place: Place,
    ask: Ask,
}

/// What a [`Grant`] was given for. A sealed value leaves later than its fill, and is judged again.
#[derive(Debug)]
pub struct Renewal(Grant);

impl Grant {
    pub fn handle(&self) -> &str {
        &self.handle
    }

    pub fn field(&self) -> Field {
        self.field
    }

    pub fn renewal(&self) -> Renewal {
        Renewal(self.copy())
    }

    fn copy(&self) -> Self {
        Self { handle: self.handle.clone(), place: self.place.clone(), ..*self }
    }
}

impl Renewal {
    pub fn handle(&self) -> &str {
        &self.0.handle
    }

    pub fn field(&self) -> Field {
        self.0.field
    }

    pub fn place(&self) -> &Place {
        &self.0.place
    }

    /// The same grant again, if `item` as it stands now would still get it.
    pub fn renew(&self, item: &Item) -> Result<Grant, Refusal> {
        let Grant { handle, field, place, ask } = &self.0;
        if item.handle != *handle {
            return Err(Code::UnknownItem.because("the fill was for another item"));
        }
        check_field(item, *field)?;
        check_place(item, place)?;
        if item.ask != *ask && item.ask != Ask::Never {
            return Err(Code::Declined
                .because(format!("{:?} now needs a person's yes; fill it again", item.name)));
        }
        Ok(self.0.copy())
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
    let mut candidates: Vec<_> = items.filter(|item| item.origins.contains(page)).collect();
    // With no stored key, a login's code comes from the person.
    let is_stored =
        field != Field::Otp || candidates.iter().any(|item| item.fields.contains(&field));
    candidates.retain(|item| {
        if is_stored { item.fields.contains(&field) } else { item.kind == Kind::Login }
    });
    match candidates[..] {
        [item] => Ok(item),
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

/// Decides whether `field` of `item` may go into `control` at `place`.
pub fn judge(
    item: &Item,
    field: Field,
    place: &Place,
    control: &Control,
    presence: Presence,
    approved: Option<Approved>,
) -> Result<Verdict, Refusal> {
    check_field(item, field)?;
    check_place(item, place)?;
    check_presence(item, presence)?;
    control.admits(item.kind, field)?;
    if (item.kind == Kind::Payment || item.ask != Ask::Never) && approved.is_none() {
        return Ok(Verdict::Ask);
    }
    let (handle, place) = (item.handle.clone(), place.clone());
    Ok(Verdict::Allow(Grant { handle, field, place, ask: item.ask }))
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
    if is_code || item.fields.contains(&field) {
        return Ok(());
    }
    let fields: Vec<_> = item.fields.iter().map(|field| field.name()).collect();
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
            .because("no person attends this session, so it can't pay; leave that to a person"));
    }
    if is_card && presence.headless_browser {
        return Err(Code::HeadlessCardRefused
            .because("the browser is headless, so no person can see what would be paid for"));
    }
    Ok(())
}

fn no_origin(what: &str) -> Refusal {
    Code::OriginMismatch.because(format!(
        "the {what} has no web origin of its own (it is sandboxed, blank, local or an error page)"
    ))
}

/// Whether `found` is on one of the item's sites, and no downgrade to http. Only such an origin is
/// offered for adding: a look-alike must not be coached in.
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
