//! Sealed fill: the page gets a stand-in, and only a request to the item's origin gets the value.
//!
//! A [`Request`] is parsed into members (`request`, `body`). A [`Seal`] finds what the request does
//! with the stand-in (here, `names`, `derived`), `swap` puts the value in, and [`Echo`] takes it
//! out of the answer. [`Lifecycle`] tracks how long the seal is valid, and when to report that it has
//! failed.

mod answer;
mod body;
mod derived;
mod lifecycle;
mod markup;
mod names;
mod obstacle;
mod raw_headers;
mod request;
mod route;
mod served;
mod stand_in;
mod swap;

use encoding_rs::{Encoding, UTF_8};
use serde::Deserialize;

pub use answer::{Answer, Buffering, Echo, buffering};
use derived::Digests;
pub use lifecycle::{Advice, Event, Lifecycle, Scope, Timeout};
pub use markup::{has_password_box, is_whole_page};
use names::Names;
pub use obstacle::Obstacle;
pub use raw_headers::{without_basic_password, without_basic_tokens, without_redirect_members};
use request::{Member, Part};
pub use request::{Outgoing, Request};
pub use route::{Redirect, exact_pattern, is_rejected, may_match, redirect};
pub use served::{Position, ServedBoxes};
pub use stand_in::{stand_ins_for, stand_ins_for_key};
use swap::Slot;
pub use swap::{Placement, Swapped};

use super::form::{Control, custom};
use super::{Grant, Renewal};
pub use crate::model::SEALED;
use crate::model::{Field, Item, Origin, Refusal, Secret, StoredItem};

/// A longer name and path is not shown for approval, since a person could not check it.
const MAX_CONFIRMED_BYTES: usize = 512;

pub struct Seal {
    stand_in: Secret,
    renewal: Renewal,
    origins: Vec<Origin>,
    path: Option<String>,
    username: Option<String>,
    names: Names,
    digests: Digests,
    charset: &'static Encoding,
    action: Option<String>,
    is_joined: bool,
}

/// What the page says of the box's form.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Form {
    /// The browser submits the form in this charset.
    pub charset: String,
    /// A box that is in no form has no action.
    pub action: Option<String>,
    /// The markup, as the server sent it, has a password box of this box's name.
    #[serde(skip)]
    pub is_name_served: bool,
}

/// What a request does with a stand-in.
#[derive(Debug, PartialEq, Eq)]
pub enum Finding {
    /// The request may get the value.
    Fits(Placement),
    /// The request may get the value once a person has confirmed this `PATH MEMBER`.
    Unconfirmed(String),
    /// The request has the stand-in in this `PATH MEMBER`, which is a comment, a search or the
    /// like. Nobody is asked about that.
    Open(String),
    /// The request carries the stand-in to another origin, or outside the item's one path.
    Elsewhere {
        is_sign_in: bool,
    },
    /// The request is plainly the sign-in, and has no place for the value.
    Unsealable(Obstacle),
    /// The request has no place for the value, and is the sign-in if the form was just submitted.
    Suspect(Obstacle),
    Unrelated,
}

impl Seal {
    pub fn new(
        item: &Item,
        renewal: Renewal,
        stand_in: Secret,
        control: &Control,
        form: Form,
    ) -> Self {
        let charset = Encoding::for_label(form.charset.as_bytes()).unwrap_or(UTF_8);
        let field = renewal.field();
        let control = control.as_known_to(item, |own| own == field);
        Self {
            origins: destinations(item, &renewal),
            path: path_for(item, &renewal).map(str::to_owned),
            username: item.username.clone(),
            names: Names::of_field(field, &control, form.is_name_served),
            digests: Digests::of(stand_in.expose()),
            charset: charset.output_encoding(),
            action: form.action,
            is_joined: false,
            stand_in,
            renewal,
        }
    }

    /// Takes over from the seal of another box with the same value. A page compares a new password
    /// with its confirmation, so the two must have one stand-in.
    pub fn join(&mut self, other: &Self) {
        self.stand_in = other.stand_in.clone();
        self.digests = Digests::of(self.stand_in.expose());
        self.names.add(&other.names);
        self.is_joined = true;
    }

    /// Returns whether the stand-in is in more than one box.
    pub fn is_joined(&self) -> bool {
        self.is_joined
    }

    /// Returns whether only the served markup could show that a box's name is a password's.
    pub fn needs_markup(field: Field, control: &Control) -> bool {
        (field.base() == Field::Password || field.is_custom())
            && !control.name.is_empty()
            && !Names::of_field(field, control, false).fits(&control.name)
    }

    /// Returns the entry with which an item allows a `PATH MEMBER` for a field. A yes for a PIN is
    /// none for the password, so an extra field's entry starts with its name.
    pub fn member_entry(field: Field, member: &str) -> String {
        if field.is_extra() { format!("{field} {member}") } else { member.to_owned() }
    }

    /// Returns the words after which the site may show the value that a request takes to it.
    pub fn labels(&self, request: &Request<'_>, placement: &Placement) -> Vec<String> {
        let members = placement.slots.iter().map(|slot| &request.members[slot.member]);
        self.names.labels(members.flat_map(|member| &member.names))
    }

    pub fn stand_in(&self) -> &Secret {
        &self.stand_in
    }

    pub fn renewal(&self) -> &Renewal {
        &self.renewal
    }

    pub fn origins(&self) -> &[Origin] {
        &self.origins
    }

    pub fn may_go_to(&self, url: &str) -> bool {
        route::is_within(url, &self.origins, self.path.as_deref())
    }

    /// Judges the release again, on the item as it stands when a request is about to go to `url`.
    pub fn judge(&self, item: &StoredItem, url: &str) -> Result<Grant, Refusal> {
        let grant = self.renewal.renew(item)?;
        let origins = destinations(item, &self.renewal);
        match route::is_within(url, &origins, path_for(item, &self.renewal)) {
            true => Ok(grant),
            false => Err(SEALED.refusal("a request to a place that the item has lost")),
        }
    }

    /// Finds what a request does with the stand-in. `confirmed` lists the members that a person has
    /// approved for the item, and `others` are the stand-ins of the other boxes.
    pub fn find(&self, request: &Request<'_>, confirmed: &[String], others: &[&Secret]) -> Finding {
        let holders = self.holders(request);
        let is_shown = !holders.is_empty()
            || request.shows(self.telling_line())
            || self.digests.is_enclosed_in(request);
        // The boxes of a row are sent all or none, and a person confirms them by the first.
        let row: Vec<_> = holders.iter().filter(|slot| slot.is_in_row()).collect();
        let is_row_fit = row.iter().all(|slot| self.fits(request, slot, &[]))
            || row.first().is_some_and(|first| self.is_confirmed(request, first, confirmed));
        let (fitting, unfitting): (Vec<_>, Vec<_>) = holders.into_iter().partition(|slot| {
            if slot.is_in_row() { is_row_fit } else { self.fits(request, slot, confirmed) }
        });
        if !self.may_go_to(request.sent.url) {
            return match is_shown {
                true if route::has_user_at(request.sent.url, &self.origins) => {
                    Finding::Unsealable(Obstacle::InAddress)
                }
                true => Finding::Elsewhere { is_sign_in: !fitting.is_empty() },
                false if self.names_user(request) => Finding::Suspect(Obstacle::Unseen),
                false => Finding::Unrelated,
            };
        }
        if self.digests.are_in(request) {
            return Finding::Unsealable(Obstacle::Transformed);
        }
        if request.sent.is_partial && is_shown {
            return Finding::Unsealable(Obstacle::HiddenBody);
        }
        // A site would compare a new password with its confirmation's stand-in, or keep that.
        let is_split = self.renewal.field() == Field::NewPassword && !unfitting.is_empty();
        if !fitting.is_empty() && !is_split {
            let charset = if request.sent.is_navigation { self.charset } else { UTF_8 };
            let is_whole = unfitting.is_empty();
            return Finding::Fits(Placement { slots: fitting, charset, is_whole });
        }
        let mut members = unfitting.iter().map(|slot| &request.members[slot.member]);
        if let Some(open) = members.find(|it| it.names.iter().any(|it| self.names.is_open(it))) {
            return Finding::Open(request.label(open).chars().take(MAX_CONFIRMED_BYTES).collect());
        }
        match unfitting.first() {
            Some(slot) => unconfirmed(request, &request.members[slot.member]),
            None => self.find_without_member(request, is_shown, others),
        }
    }

    /// Returns whether a WebSocket message holds the stand-in, or a digest of it.
    pub fn is_in_message(&self, message: &[u8]) -> bool {
        derived::holds(message, self.telling_line()) || self.digests.are_in_text(message)
    }

    fn is_code(&self) -> bool {
        self.renewal.field() == Field::Otp
    }

    fn is_custom(&self) -> bool {
        self.renewal.field().is_custom()
    }

    /// Returns the stand-in's longest line, which is found however its line breaks are spelled.
    fn telling_line(&self) -> &str {
        let lines = self.stand_in.expose().lines().filter(|line| !line.starts_with("-----"));
        lines.max_by_key(|line| line.len()).unwrap_or(self.stand_in.expose())
    }

    fn is_confirmed(&self, request: &Request<'_>, slot: &Slot, confirmed: &[String]) -> bool {
        let member = &request.members[slot.member];
        member.part == Part::Body
            && confirmed.contains(&Self::member_entry(self.renewal.field(), &request.label(member)))
    }

    fn holders(&self, request: &Request<'_>) -> Vec<Slot> {
        let stand_in = self.stand_in.expose();
        if stand_in.contains('\n') {
            return swap::slots_of_lines(&request.members, stand_in);
        }
        // A PIN or a customer number is grouped, or split over boxes, as a code is.
        let is_number = self.is_custom() && stand_in.bytes().all(|byte| byte.is_ascii_digit());
        match self.is_code() || is_number {
            true => swap::slots_of_code(&request.members, self.stand_in.expose()),
            false => swap::slots_of_whole(&request.members, self.stand_in.expose()),
        }
    }

    fn fits(&self, request: &Request<'_>, slot: &Slot, confirmed: &[String]) -> bool {
        let member = &request.members[slot.member];
        match member.part {
            // A code is valid for half a minute, and sites have no common name for it.
            _ if self.is_code() => true,
            Part::Basic(_) => true,
            Part::Body => {
                let is_in_doubt = self.is_custom() && custom::is_open_path(request.path());
                self.is_named(member) && !is_in_doubt || self.is_confirmed(request, slot, confirmed)
            }
            Part::Url | Part::Header(_) => false,
        }
    }

    fn is_named(&self, member: &Member) -> bool {
        let fits = |name: &String| match self.is_code() {
            true => self.names.is_own(name),
            false => self.names.fits(name),
        };
        !member.names.is_empty() && member.names.iter().all(fits)
    }

    /// Judges a request in which no member has the stand-in as its whole value.
    fn find_without_member(
        &self,
        request: &Request<'_>,
        is_shown: bool,
        others: &[&Secret],
    ) -> Finding {
        let is_stand_in = |value: &[u8]| others.iter().any(|it| it.expose().as_bytes() == value);
        let in_body = || request.members.iter().filter(|member| member.part == Part::Body);
        let is_replaced = |member: &Member| {
            let is_derived =
                !self.is_code() && !self.is_custom() && derived::is_derived_password(member);
            // A page sends many a `token` and `key` of its own.
            let is_own = !self.is_custom() || member.names.iter().any(|it| self.names.is_own(it));
            (self.is_named(member) && is_own || is_derived)
                && member.is_text()
                && !member.value.is_empty()
                && !is_stand_in(&member.value)
        };
        let Outgoing { is_navigation, method, url, .. } = request.sent;
        if let Some(replaced) = in_body().find(|member| is_replaced(member)) {
            return match is_shown {
                true => Finding::Unsealable(Obstacle::Embedded),
                false if is_navigation || derived::is_opaque(replaced) => {
                    Finding::Unsealable(Obstacle::Transformed)
                }
                // It may be another password of the page, on its way to a strength check.
                false => Finding::Suspect(Obstacle::Transformed),
            };
        }
        let is_form = is_navigation && method == "POST";
        let is_own_form =
            is_form && self.action.as_deref().is_some_and(|own| route::is_same_path(own, url));
        let is_hidden = request.sent.is_partial && request.sent.body.is_empty();
        let is_emptied =
            || in_body().any(|member| self.is_named(member) && member.value.is_empty());
        match () {
            () if is_shown && is_navigation => Finding::Unsealable(Obstacle::Embedded),
            () if is_shown => Finding::Suspect(Obstacle::Embedded),
            () if is_hidden => Finding::Suspect(Obstacle::HiddenBody),
            () if is_own_form && is_emptied() => Finding::Unsealable(Obstacle::NotInForm),
            () if is_own_form || is_form && is_emptied() => Finding::Suspect(Obstacle::NotInForm),
            () if self.names_user(request) || in_body().any(derived::is_proof) => {
                Finding::Suspect(Obstacle::Unseen)
            }
            () => Finding::Unrelated,
        }
    }

    fn names_user(&self, request: &Request<'_>) -> bool {
        let is_it = |member: &Member| {
            let username = self.username.as_ref().map(String::as_bytes);
            member.part == Part::Body && Some(&member.value[..]) == username
        };
        !self.is_code() && request.members.iter().any(is_it)
    }
}

fn unconfirmed(request: &Request<'_>, member: &Member) -> Finding {
    let label = request.label(member);
    let is_legible = label.len() <= MAX_CONFIRMED_BYTES
        && !label.contains(char::is_control)
        && !member.label.is_empty()
        && member.label.trim() == member.label;
    match member.part {
        Part::Body if is_legible => Finding::Unconfirmed(label),
        // A URL is logged, sent on as the referrer, and repeated in redirects.
        Part::Url => Finding::Unsealable(Obstacle::InAddress),
        Part::Header(_) => Finding::Unsealable(Obstacle::InHeader),
        Part::Body | Part::Basic(_) => Finding::Unsealable(Obstacle::Embedded),
    }
}

fn destinations(item: &Item, renewal: &Renewal) -> Vec<Origin> {
    let frame = renewal.place().frame.iter().filter(|frame| !item.origins.contains(frame));
    item.origins.iter().chain(frame).cloned().collect()
}

/// Returns the one path that a password may go to. A code or a PIN goes to another, so it has none.
fn path_for<'a>(item: &'a Item, renewal: &Renewal) -> Option<&'a str> {
    item.sealed_path
        .as_deref()
        .filter(|_| matches!(renewal.field().base(), Field::Password | Field::Value))
}
