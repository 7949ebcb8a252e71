//! The last step of a fill: arm the scrubber, record it, and put the value in the page.

use std::sync::{Arc, LazyLock};

use fillgate_rules::form::{self, Step};
use fillgate_rules::seal::Seal;
use fillgate_rules::{Code, Field, Item, Placeholder, Refusal, Secret, Strength};
use fillgate_vault::{Released, Releases};
use serde::Deserialize;
use serde_json::json;
use zeroize::Zeroizing;

use super::scene::Scene;
use crate::audit::Subject;
use crate::browser::CallError;
use crate::client::Client;
use crate::network::{Pending, Seals};
use crate::page::{Argument, Spot, Visit, trouble};

/// A page that knew this event's name could switch a field's mask off.
static MASK_SIGNAL: LazyLock<String> = LazyLock::new(|| format!("{:032x}", rand::random::<u128>()));

pub struct Job<'a> {
    pub client: &'a Arc<Client>,
    pub visit: &'a Visit,
    pub scene: &'a Scene,
    pub step: &'a Step,
    pub item: &'a Item,
    /// What a secret will read back as.
    pub typed: Placeholder,
    pub subject: &'a Subject,
}

/// What the page script's `write` reports.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Written {
    Filled,
    /// The field holds the value with an input mask's characters, as in `123_`.
    Decorated(Zeroizing<String>),
    OriginChanged,
    FieldChanged,
    TooShort,
    NoOption,
    Altered,
    Emptied,
    Late,
}

impl Job<'_> {
    pub async fn write(
        &self,
        Released { mut value, strength, .. }: Released,
    ) -> Result<(), Refusal> {
        let Self { client, visit, step, item, .. } = self;
        let is_sealed = step.field == Field::Password
            && item.is_sealed(step.field, client.gate.config.sealed_by_default);
        if let Some(strength) = strength.filter(|_| is_sealed) {
            value = self.seal(value, strength).await?;
        }
        let spots = &self.scene.spots[step.controls.clone()];
        let formatted = form::in_format_of(&spots[0].control, step.field, value.expose());
        let text = formatted.as_deref().unwrap_or(value.expose());
        let pieces = pieces_for(spots, text)?;
        match strength.map(|strength| self.release(&value, strength)) {
            Some(stand_in) if is_sealed => client.gate.secrets.arm_stand_in(&stand_in),
            Some(secret) => client.gate.secrets.arm(secret)?,
            None => {}
        }
        client.gate.refusals.record_fill(client, &visit.id, self.subject)?;

        for (index, (spot, piece)) in spots.iter().zip(pieces).enumerate() {
            let is_list = spot.control.kind == "select";
            let order = json!({
                "value": piece,
                "field": step.field,
                "spellings": if is_list { form::spellings(step.field, value.expose()) } else { Vec::new() },
                "page": self.scene.page(),
                "frame": spot.document.origin,
                "kind": spot.control.kind,
                "focus": !spot.control.typed_into || spots.len() > 1 || spot.was_awaited,
                "maskSignal": strength.map(|_| &*MASK_SIGNAL),
            });
            let arguments = [Argument::Object(&spot.element), Argument::Value(order)];
            let written = spot.document.value("write", arguments).await.map_err(trouble);
            let masked = match (&written, strength) {
                (Ok(Written::Decorated(text)), Some(strength)) if spots.len() == 1 => {
                    self.arm_decorated(text, strength)
                }
                _ => Ok(()),
            };
            let holding = &spots[..index + usize::from(masked.is_err())];
            if let Err(refusal) = written.and_then(Written::into_result).and(masked) {
                if !holding.is_empty() {
                    let earlier: Vec<_> =
                        holding.iter().map(|spot| Argument::Object(&spot.element)).collect();
                    let _ = spot.document.value::<()>("erase", earlier).await;
                }
                return Err(refusal);
            }
        }
        Ok(())
    }

    /// A short secret is masked only as a whole value, which the decorated one must be too.
    fn arm_decorated(&self, text: &str, strength: Strength) -> Result<(), Refusal> {
        let secrets = &self.client.gate.secrets;
        match secrets.scrubber().finds(text, Some(&self.visit.id)) {
            true => Ok(()),
            false => secrets.arm(self.release(&Secret::new(text), strength)),
        }
    }

    /// Gives the stand-in.
    async fn seal(&self, password: Secret, strength: Strength) -> Result<Secret, Refusal> {
        let Spot { control, document, .. } = &self.scene.spots[self.step.controls.start];
        let release = self.release(&password, strength).sealed();
        let seal = Seal::new(self.item, password, control, document.origin.clone(), |n| {
            rand::random_range(..n)
        });
        let stand_in = Secret::new(seal.stand_in.expose());
        let pending = Pending {
            seal,
            release,
            client: self.client.name.clone(),
            subject: self.subject.clone(),
            tab: self.visit.id.clone(),
            context: self.visit.browser_context.clone(),
            document: document.clone(),
            way_out: self.item.edit_command("--sealed", "false"),
        };
        Seals::open(&self.client.gate, pending).await.map(|()| stand_in)
    }

    fn release(&self, value: &Secret, strength: Strength) -> Releases {
        let Visit { id, browser_context, .. } = self.visit;
        Releases::of(value, strength, self.item.mask(&self.typed), id, browser_context)
    }
}

/// The whole text for one control, or a character for each box of a row.
fn pieces_for<'a>(spots: &[Spot], text: &'a str) -> Result<Vec<&'a str>, Refusal> {
    if let [only] = spots {
        let fits = only.control.max_length.is_none_or(|room| text.encode_utf16().count() <= room);
        return if fits { Ok(vec![text]) } else { Err(too_short()) };
    }
    let characters: Vec<_> = text.split_inclusive(|_| true).collect();
    if characters.len() != spots.len() {
        return Err(Code::WrongField.because(format!(
            "the page has {} boxes, which is not the length of the code",
            spots.len()
        )));
    }
    Ok(characters)
}

fn too_short() -> Refusal {
    Code::WrongField.because("the field is too short for the value")
}

impl Written {
    fn into_result(self) -> Result<(), Refusal> {
        Err(match self {
            Self::Filled | Self::Decorated(_) => return Ok(()),
            Self::OriginChanged => trouble(CallError::Refused),
            Self::Late => trouble(CallError::Timeout),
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
