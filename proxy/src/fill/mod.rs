//! A fill: inspect the page, judge, resolve the value, arm the scrubber, write.

use fillgate_rules::{Code, Placeholder, Refusal, choose, judge};
use fillgate_vault::{Released, Releases};
use serde::Deserialize;
use serde_json::json;

use crate::browser::CallError;
use crate::client::{Aim, Client};
use crate::page::focus::{self, Focused};
use crate::page::{Argument, trouble as page_trouble};
use crate::terminal;

/// What the page script's `write` reports.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Written {
    Filled,
    OriginChanged,
    FieldChanged,
    TooShort,
    Altered,
    Late,
}

/// Fills the field that has the focus in `tab`.
pub async fn focused_field(
    client: &Client,
    tab: &str,
    placeholder: &Placeholder,
    aim: Option<&Aim>,
) -> Result<(), Refusal> {
    let gate = &client.gate;
    let visit = gate.tabs.visit(&gate.link, tab).await.map_err(page_trouble)?;
    let Focused { document, element, place, control } =
        focus::find(&visit, aim).await.map_err(page_trouble)?;

    let vault = gate.secrets.snapshot()?;
    let item = choose(&vault.items, placeholder, place.page.as_ref())?;
    let grant = judge(item, placeholder.field, &place, &control, client.presence())?;
    let (page, frame) = (grant.page().to_string(), grant.frame().to_string());
    let Released { value, strength } = (vault.contents.release(grant))
        .ok_or_else(|| Code::VaultUnavailable.because("the item changed; try again"))?;
    if let Some(strength) = strength {
        gate.secrets.arm(Releases::of(
            &value,
            strength,
            item.mask(placeholder),
            &visit.id,
            &visit.browser_context,
        ))?;
    }

    let order = json!({ "value": value.expose(), "page": page, "frame": frame, "kind": control.kind, "maskSignal": strength.map(|_| "fillgate-mask") });
    let written = document.value("write", [Argument::Object(&element), Argument::Value(order)]);
    written.await.map_err(page_trouble).and_then(Written::into_result)?;
    let (name, field) = (terminal::plain(&item.name), placeholder.field);
    tracing::info!("{}: filled {name}.{field} on {page}", client.name);
    Ok(())
}

impl Written {
    fn into_result(self) -> Result<(), Refusal> {
        Err(match self {
            Self::Filled => return Ok(()),
            Self::OriginChanged => page_trouble(CallError::Refused),
            Self::Late => page_trouble(CallError::Timeout),
            Self::FieldChanged => Code::WrongField
                .because("the field changed or lost the focus before the write; try again"),
            Self::TooShort => Code::WrongField.because("the field is too short for the value"),
            Self::Altered => Code::FillRejected
                .because("the page did not keep the value as written, so it was taken out again"),
        })
    }
}
