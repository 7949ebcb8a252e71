//! The last step of a fill, which registers the secret, records the fill and writes the value.

use std::sync::{Arc, LazyLock};

use fillgate_rules::fill::Renewal;
use fillgate_rules::fill::form::{self, Step};
use fillgate_rules::fill::seal::{Seal, stand_ins_for};
use fillgate_rules::{Code, Field, Item, Placeholder, Refusal, Secret, Strength};
use fillgate_vault::{BoundValue, Released, Releases, ValueSource};
use serde::Deserialize;
use serde_json::json;

use super::Caller;
use super::form_view::FormView;
use crate::browser::CallError;
use crate::guard::sealed::{self, OpenSeal, SealedFill, Seals};
use crate::page::{Argument, FieldHandle, TabLock};
use crate::services::audit::Subject;

/// A page that knew this event's name could switch a field's mask off.
static MASK_SIGNAL: LazyLock<String> = LazyLock::new(|| format!("{:032x}", rand::random::<u128>()));

pub struct FieldWrite<'a> {
    pub caller: &'a Arc<Caller>,
    pub lock: &'a TabLock,
    pub view: &'a FormView,
    pub step: &'a Step,
    pub item: &'a Item,
    /// A client that reads the secret back sees this placeholder.
    pub typed: Placeholder,
    pub subject: &'a Subject,
}

/// The data that is needed to release a sealed value again when its request is sent.
pub struct Sealing {
    pub renewal: Renewal,
    pub source: ValueSource,
}

/// A write that did not end with the value in the field.
pub struct Failure {
    pub refusal: Refusal,
    /// The page's scripts may have read the value, or its stand-in, before the failure.
    pub reached_page: bool,
}

/// The result of the page script's `write`.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Written {
    Filled,
    /// The field holds the value with an input mask's characters, as in `123_`.
    Decorated(Secret),
    OriginChanged,
    FieldChanged,
    TooShort,
    NoOption,
    Altered,
    Emptied,
    Late,
}

impl FieldWrite<'_> {
    pub async fn write(&self, value: BoundValue, sealing: Option<Sealing>) -> Result<(), Failure> {
        let document = &self.handles()[0].document;
        let released = value.open(&self.caller.id, &document.loader).map_err(unwritten)?;
        match (released, sealing) {
            (Released::Public(text), _) => self.put(&Secret::new(text), None, false).await,
            (Released::Secret { value, strength }, None) => {
                self.put(&value, Some(strength), false).await
            }
            (Released::Secret { value, strength }, Some(sealing)) => {
                self.put_sealed(value, strength, sealing).await
            }
        }
    }

    async fn put_sealed(
        &self,
        value: Secret,
        strength: Strength,
        sealing: Sealing,
    ) -> Result<(), Failure> {
        let opened = self.seal(value, strength, sealing).await.map_err(unwritten)?;
        if let Err(failure) = self.put(opened.stand_in(), Some(strength), true).await {
            let may_be_taken =
                matches!(failure.refusal.code, Code::FillRejected | Code::OriginChanged);
            if self.step.field == Field::Otp && may_be_taken {
                opened.close_after_delay();
            }
            return Err(failure);
        }
        let elements: Vec<_> =
            self.handles().iter().map(|handle| handle.element.as_str()).collect();
        opened.written(&self.caller.browser.interceptor, &elements);
        Ok(())
    }

    async fn put(
        &self,
        value: &Secret,
        strength: Option<Strength>,
        is_stand_in: bool,
    ) -> Result<(), Failure> {
        let Self { caller, lock, step, .. } = self;
        let handles = self.handles();
        let formatted = form::in_format_of(&handles[0].control, step.field, value.expose());
        let text = formatted.as_deref().unwrap_or(value.expose());
        let pieces = pieces_for(handles, text).map_err(unwritten)?;
        strength
            .map_or(Ok(()), |strength| self.register(value, strength, is_stand_in))
            .map_err(unwritten)?;
        caller
            .services
            .reporter
            .record_fill(&caller.id, &lock.id, self.subject)
            .map_err(unwritten)?;

        for (index, (handle, piece)) in handles.iter().zip(pieces).enumerate() {
            let is_list = handle.control.kind == "select";
            let request = json!({
                "value": piece,
                "field": step.field,
                "spellings": if is_list { form::spellings(step.field, value.expose()) } else { Vec::new() },
                "page": self.view.page(),
                "frame": handle.document.origin,
                "kind": handle.control.kind,
                "focus": !handle.control.typed_into || handles.len() > 1 || handle.became_visible_late,
                "maskSignal": strength.filter(|_| !is_stand_in).map(|_| &*MASK_SIGNAL),
            });
            let arguments = [Argument::Object(&handle.element), Argument::Value(request)];
            let written = handle.document.value("write", arguments).await.map_err(Refusal::from);
            let masked = match (&written, strength) {
                (Ok(Written::Decorated(text)), Some(strength)) if handles.len() == 1 => {
                    self.register_decorated(text, strength, is_stand_in)
                }
                _ => Ok(()),
            };
            // A call that failed may have run all the same.
            let reached_page = index > 0 || written.as_ref().ok().is_none_or(Written::reached_page);
            let holding = &handles[..index + usize::from(masked.is_err())];
            if let Err(refusal) = written.and_then(Written::into_result).and(masked) {
                if !holding.is_empty() {
                    let earlier: Vec<_> =
                        holding.iter().map(|handle| Argument::Object(&handle.element)).collect();
                    let _ = handle.document.value::<()>("erase", earlier).await;
                }
                return Err(Failure { refusal, reached_page });
            }
        }
        Ok(())
    }

    /// Returns the step's controls. The boxes of a row are all in one document.
    fn handles(&self) -> &[FieldHandle] {
        &self.view.handles[self.step.controls.clone()]
    }

    /// Registers the value as an input mask decorated it. The scrubber knows the usual decorations
    /// in advance. This covers any other, and makes a short value read back as its placeholder
    /// alone.
    fn register_decorated(
        &self,
        text: &Secret,
        strength: Strength,
        is_stand_in: bool,
    ) -> Result<(), Refusal> {
        match strength != Strength::Common
            && self.caller.services.masks.scrubber().finds(text.expose(), Some(&self.lock.id))
        {
            true => Ok(()),
            false => self.register(text, strength, is_stand_in),
        }
    }

    fn register(
        &self,
        value: &Secret,
        strength: Strength,
        is_stand_in: bool,
    ) -> Result<(), Refusal> {
        let (TabLock { id, browser_context, .. }, secrets) = (self.lock, &self.caller.vaults.local);
        let release =
            Releases::of(value, strength, self.item.mask(&self.typed), id, browser_context);
        if !is_stand_in {
            let origins = self.subject.origin.iter().chain(&self.subject.frame);
            return secrets.register(release.in_page(id, origins).of_item(self.item));
        }
        secrets.register_stand_in(release.with_handle(&self.item.handle));
        Ok(())
    }

    async fn seal(
        &self,
        value: Secret,
        strength: Strength,
        Sealing { renewal, source }: Sealing,
    ) -> Result<OpenSeal, Refusal> {
        let Self { caller, lock, item, step, .. } = *self;
        let handle = &self.view.handles[step.controls.start];
        let stand_ins = stand_ins_for(&value, |below| rand::random_range(..below));
        let (form, stand_in) =
            sealed::form_of(&caller.browser.interceptor, handle, step.field, stand_ins).await?;
        let stand_in = stand_in.ok_or_else(|| {
            sealed::pattern_refusal(
                &caller.browser.interceptor,
                caller.requester(0),
                item,
                self.subject,
            )
        })?;
        let seal = Seal::new(item, renewal, stand_in, &handle.control, form);
        let pending = SealedFill {
            seal,
            item: item.clone(),
            value,
            strength,
            source,
            client: caller.id.clone(),
            may_ask: caller.attendance().may_ask(),
            subject: self.subject.clone(),
            tab: lock.id.clone(),
            context: lock.browser_context.clone(),
            document: handle.document.clone(),
            node: handle.node,
        };
        Seals::open(&caller.browser.interceptor, pending).await
    }
}

/// Returns the whole text for one control, or a character for each box of a row.
fn pieces_for<'a>(handles: &[FieldHandle], text: &'a str) -> Result<Vec<&'a str>, Refusal> {
    if let [only] = handles {
        let fits = only.control.max_length.is_none_or(|room| text.encode_utf16().count() <= room);
        return if fits { Ok(vec![text]) } else { Err(too_short()) };
    }
    let characters: Vec<_> = text.split_inclusive(|_| true).collect();
    if characters.len() != handles.len() {
        return Err(Code::WrongField.because(format!(
            "the page has {} boxes, which is not the length of the code",
            handles.len()
        )));
    }
    Ok(characters)
}

fn unwritten(refusal: Refusal) -> Failure {
    Failure { refusal, reached_page: false }
}

fn too_short() -> Refusal {
    Code::WrongField.because("the field is too short for the value")
}

impl Written {
    fn reached_page(&self) -> bool {
        match self {
            Self::Filled | Self::Decorated(_) | Self::Altered | Self::Emptied => true,
            Self::OriginChanged
            | Self::FieldChanged
            | Self::TooShort
            | Self::NoOption
            | Self::Late => false,
        }
    }

    fn into_result(self) -> Result<(), Refusal> {
        Err(match self {
            Self::Filled | Self::Decorated(_) => return Ok(()),
            Self::OriginChanged => Refusal::from(CallError::Refused),
            Self::Late => Refusal::from(CallError::Timeout),
            Self::FieldChanged => Code::WrongField
                .because("the field changed or lost the focus before the write; try again"),
            Self::TooShort => too_short(),
            Self::NoOption => Code::FillRejected.because("the list has no option for the value"),
            Self::Altered => Code::FillRejected
                .because("the page did not keep the value as written, so it was taken out again"),
            Self::Emptied => Code::FillRejected.because(
                "the page emptied the field at once; it may have taken the value, \
                 so look at the page before you try again",
            ),
        })
    }
}
