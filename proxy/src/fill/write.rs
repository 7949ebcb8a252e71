//! The last step of a fill, which registers the secret, records the fill and writes the value.

use std::sync::Arc;
use std::time::Duration;

use fillgate_rules::fill::Renewal;
use fillgate_rules::fill::form::{self, Step};
use fillgate_rules::fill::seal::{Seal, stand_ins_for, stand_ins_for_key};
use fillgate_rules::{Code, Field, Item, Placeholder, Refusal, Secret, Strength};
use fillgate_vault::{BoundValue, Released, Releases, ValueSource};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::Caller;
use super::form_view::FormView;
use crate::browser::CallError;
use crate::browser::cdp::page::DispatchKeyEvent;
use crate::guard::sealed::{self, JoinedCode, OpenSeal, SealedFill, Seals};
use crate::page::typing::MASK_SIGNAL;
use crate::page::{Argument, FieldHandle, TabLock};
use crate::services::audit::Subject;
use crate::services::passwords;

/// A page that submits on the last character may never acknowledge the key.
const REAL_KEY_WAIT: Duration = Duration::from_millis(500);

pub struct FieldWrite<'a> {
    pub caller: &'a Arc<Caller>,
    pub lock: &'a TabLock,
    pub view: &'a FormView,
    pub step: &'a Step,
    pub item: &'a Item,
    /// A client that reads the secret back sees this placeholder.
    pub typed: &'a Placeholder,
    pub subject: &'a Subject,
    /// The page gets key events, as it would from typing.
    pub by_keys: bool,
    /// A new password's stand-in is drawn like the password, so that it fits the same rules.
    pub stand_in: Option<&'a Secret>,
}

/// A value, with what is needed to release it again when a sealed request is sent.
pub struct Granted {
    pub value: BoundValue,
    pub renewal: Renewal,
    pub source: ValueSource,
}

/// A write that did not end with the value in the field.
pub struct Failure {
    pub refusal: Refusal,
    /// The page's scripts may have read the value, or its stand-in, before the failure.
    pub reached_page: bool,
    /// The box was no longer as it had been judged, so nothing was written.
    pub has_changed: bool,
}

/// The result of the page script's `write`.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Written {
    Filled,
    /// The field holds the value with an input mask's characters, as in `123_`.
    Decorated(Secret),
    /// The page has handled a key by itself, so nothing was inserted.
    KeyTaken,
    OriginChanged,
    FieldChanged,
    TooShort,
    NoOption,
    Altered,
    Emptied,
    Late,
}

impl FieldWrite<'_> {
    /// Writes a value, joined with `code` if the placeholder asks for one.
    pub async fn write(
        &self,
        granted: Granted,
        code: Option<Granted>,
        is_sealed: bool,
    ) -> Result<(), Failure> {
        let (document, Granted { value, renewal, source }) = (&self.handles()[0].document, granted);
        let open =
            |value: BoundValue| value.open(&self.caller.id, &document.loader).map_err(unwritten);
        let (value, strength) = match open(value)? {
            Released::Public(text) => return self.put(&Secret::new(text), None, false).await,
            Released::Secret { value, strength } => (value, strength),
        };
        if self.step.field == Field::NewPassword && !is_sealed {
            let noted = passwords::note_sent(&self.caller.vaults.local, self.item, &value, None);
            noted.await.map_err(unwritten)?;
        }
        let mut joined = None;
        if let Some((place, Granted { value, renewal, source })) = self.typed.code.zip(code)
            && let Released::Secret { value, .. } = open(value)?
        {
            let subject = Subject { field: Some(Field::Otp), ..self.subject.clone() };
            let reporter = &self.caller.services.reporter;
            let recorded = reporter.record_fill(&self.caller.id, &self.lock.id, &subject);
            recorded.await.map_err(unwritten)?;
            joined = Some((JoinedCode { place, renewal, source }, value));
        }
        match joined {
            _ if is_sealed => {
                let opened = self.seal(value, strength, (renewal, source), joined).await;
                self.put_sealed(opened.map_err(unwritten)?, strength).await
            }
            None => self.put(&value, Some(strength), false).await,
            Some((JoinedCode { place, .. }, code)) => {
                // The page may take the two apart again.
                let parts =
                    [(Field::Password, &value, strength), (Field::Otp, &code, Strength::Common)];
                for (field, part, strength) in parts {
                    let mask = Placeholder::of(self.typed.item.clone(), field);
                    self.register_as(&mask, part, strength, false).await.map_err(unwritten)?;
                }
                self.put(&place.join(&value, &code), Some(strength), false).await
            }
        }
    }

    async fn put_sealed(&self, opened: OpenSeal, strength: Strength) -> Result<(), Failure> {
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
        let pieces = pieces_for(handles, step.field, text).map_err(unwritten)?;
        if let Some(strength) = strength {
            self.register(value, strength, is_stand_in).await.map_err(unwritten)?;
        }
        let reporter = &caller.services.reporter;
        reporter.record_fill(&caller.id, &lock.id, self.subject).await.map_err(unwritten)?;

        if step.field == Field::Number {
            // Each group but the last, which receipts show, is a secret alone.
            for group in pieces.iter().rev().skip(1).map(|group| Secret::new(*group)) {
                self.register(&group, Strength::Common, false).await.map_err(unwritten)?;
            }
        }
        let by_keys = self.by_keys || handles.len() > 1;
        handles[0].wake().await.map_err(|error| unwritten(error.into()))?;
        if by_keys {
            self.send_real_key("rawKeyDown").await;
        }
        for (index, (handle, piece)) in handles.iter().zip(pieces).enumerate() {
            let is_list = handle.control.kind == "select";
            let request = |keys: bool| {
                json!({
                    "value": piece,
                    "field": step.field.base(),
                    "spellings": if is_list { form::spellings(step.field, value.expose()) } else { Vec::new() },
                    "page": self.view.page(),
                    "frame": handle.document.origin,
                    "kind": handle.control.kind,
                    "focus": !handle.control.typed_into || handles.len() > 1 || handle.became_visible_late,
                    "keys": keys,
                    "maskSignal": strength.filter(|_| !is_stand_in).map(|_| &*MASK_SIGNAL),
                })
            };
            let written = write_piece(handle, piece, by_keys, request).await.map_err(Refusal::from);
            let has_changed = index == 0 && matches!(written, Ok(Written::FieldChanged));
            let masked = match (&written, strength) {
                (Ok(Written::Decorated(text)), Some(strength)) if handles.len() == 1 => {
                    self.register_decorated(text, strength, is_stand_in).await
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
                return Err(Failure { refusal, reached_page, has_changed });
            }
        }
        if by_keys {
            self.send_real_key("keyUp").await;
        }
        Ok(())
    }

    /// Some pages ignore the key events that a script makes. A real one can't be tied to a document,
    /// so it has no character.
    async fn send_real_key(&self, r#type: &'static str) {
        let key =
            DispatchKeyEvent { r#type, key: "Unidentified", code: "", windows_virtual_key_code: 0 };
        if let Ok(session) = self.lock.link.own_session_on(&self.lock.id.target()).await {
            let _ = timeout(REAL_KEY_WAIT, self.lock.link.call(&session, key)).await;
        }
    }

    /// Returns the step's controls. The boxes of a row are all in one document.
    fn handles(&self) -> &[FieldHandle] {
        &self.view.handles[self.step.controls.clone()]
    }

    /// Registers the value as an input mask decorated it. The scrubber knows the usual decorations
    /// in advance. This covers any other, and makes a short value read back as its placeholder
    /// alone.
    async fn register_decorated(
        &self,
        text: &Secret,
        strength: Strength,
        is_stand_in: bool,
    ) -> Result<(), Refusal> {
        if strength != Strength::Common
            && self.caller.services.masks.scrubber().finds(text.expose(), Some(&self.lock.id))
        {
            return Ok(());
        }
        // The page already has this text, so its mask can't wait for the disk.
        if !is_stand_in {
            self.caller.vaults.local.mask(self.in_page(self.typed, text, strength));
        }
        self.register(text, strength, is_stand_in).await
    }

    async fn register(
        &self,
        value: &Secret,
        strength: Strength,
        is_stand_in: bool,
    ) -> Result<(), Refusal> {
        self.register_as(self.typed, value, strength, is_stand_in).await
    }

    async fn register_as(
        &self,
        mask: &Placeholder,
        value: &Secret,
        strength: Strength,
        is_stand_in: bool,
    ) -> Result<(), Refusal> {
        let secrets = &self.caller.vaults.local;
        if !is_stand_in {
            return secrets.register(self.in_page(mask, value, strength)).await;
        }
        let release = self.release(mask, value, strength);
        // A key's stand-in starts as other keys do, so its fragments must not be masked.
        let release = if self.step.field.is_custom() { release.only_whole() } else { release };
        secrets.register_stand_in(release.with_handle(&self.item.handle));
        Ok(())
    }

    fn release(&self, mask: &Placeholder, value: &Secret, strength: Strength) -> Releases {
        let TabLock { id, browser_context, .. } = self.lock;
        Releases::of(value, strength, self.item.mask(mask), id, browser_context)
    }

    fn in_page(&self, mask: &Placeholder, value: &Secret, strength: Strength) -> Releases {
        let origins = self.subject.origin.iter().chain(&self.subject.frame);
        self.release(mask, value, strength).in_page(&self.lock.id, origins).of_item(self.item)
    }

    async fn seal(
        &self,
        value: Secret,
        strength: Strength,
        (renewal, source): (Renewal, ValueSource),
        code: Option<(JoinedCode, Secret)>,
    ) -> Result<OpenSeal, Refusal> {
        let Self { caller, lock, item, step, .. } = *self;
        let handle = &self.view.handles[step.controls.start];
        let like = |value| stand_ins_for(value, |below| rand::random_range(..below));
        let mut stand_ins = match self.stand_in {
            Some(own) => vec![own.clone()],
            None if step.field.is_custom() => {
                stand_ins_for_key(&value, |below| rand::random_range(..below))
            }
            None => like(&value),
        };
        if let Some((JoinedCode { place, .. }, code)) = &code {
            let pairs = stand_ins.iter().zip(like(code));
            stand_ins = pairs.map(|(password, code)| place.join(password, &code)).collect();
        }
        let (form, stand_in) =
            sealed::form_of(&caller.browser.interceptor, handle, step.field, stand_ins).await?;
        let stand_in = stand_in.ok_or_else(|| {
            sealed::pattern_refusal(
                &caller.browser.interceptor,
                caller.requester(0),
                item,
                step.field,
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
            code: code.map(|(code, _)| code),
            client: caller.id.clone(),
            may_ask: caller.attendance().may_ask() && !caller.vaults.is_read_only(),
            subject: self.subject.clone(),
            tab: lock.id.clone(),
            context: lock.browser_context.clone(),
            document: handle.document.clone(),
            node: handle.node,
        };
        Seals::open(&caller.browser.interceptor, pending).await
    }
}

/// Writes one box. A page that takes a key for itself gets time to act on it, and then the text
/// with no keys, unless that key was all of it.
async fn write_piece(
    handle: &FieldHandle,
    piece: &str,
    by_keys: bool,
    request: impl Fn(bool) -> Value,
) -> Result<Written, CallError> {
    let with = |value| [Argument::Object(&handle.element), Argument::Value(value)];
    match handle.document.value("write", with(request(by_keys))).await? {
        Written::KeyTaken if handle.document.settled("comesToHold", with(piece.into())).await? => {
            Ok(Written::Filled)
        }
        Written::KeyTaken => handle.document.value("write", with(request(false))).await,
        written => Ok(written),
    }
}

/// Returns the whole text for one control, or a part for each box of a row.
fn pieces_for<'a>(
    handles: &[FieldHandle],
    field: Field,
    text: &'a str,
) -> Result<Vec<&'a str>, Refusal> {
    if let [only] = handles {
        if text.contains('\n') && only.control.kind != "textarea" {
            return Err(Code::WrongField
                .because("the value has several lines, and the field takes one; use a text area"));
        }
        let fits = only.control.max_length.is_none_or(|room| text.encode_utf16().count() <= room);
        return if fits { Ok(vec![text]) } else { Err(too_short()) };
    }
    if field == Field::Number {
        let (mut groups, mut rest) = (Vec::new(), text);
        for room in handles.iter().filter_map(|handle| handle.control.max_length) {
            let (group, after) = rest.split_at_checked(room).unwrap_or((rest, ""));
            groups.extend((!group.is_empty()).then_some(group));
            rest = after;
        }
        return if rest.is_empty() { Ok(groups) } else { Err(too_short()) };
    }
    let characters: Vec<_> = text.split_inclusive(|_| true).collect();
    if characters.len() != handles.len() {
        return Err(Code::WrongField.because(format!(
            "the page has {} boxes, which is not the length of the {}",
            handles.len(),
            if field == Field::Otp { "code" } else { field.name() }
        )));
    }
    Ok(characters)
}

fn unwritten(refusal: Refusal) -> Failure {
    Failure { refusal, reached_page: false, has_changed: false }
}

fn too_short() -> Refusal {
    Code::WrongField.because("the field is too short for the value")
}

impl Written {
    fn reached_page(&self) -> bool {
        match self {
            Self::Filled | Self::Decorated(_) | Self::KeyTaken | Self::Altered | Self::Emptied => {
                true
            }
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
            Self::Altered | Self::KeyTaken => Code::FillRejected
                .because("the page did not keep the value as written, so it was taken out again"),
            Self::Emptied => Code::FillRejected.because(
                "the page emptied the field at once; it may have taken the value, \
                 so look at the page before you try again",
            ),
        })
    }
}
