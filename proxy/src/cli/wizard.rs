//! The terminal dialogue that asks a person for an item, part by part. A part that can't be saved
//! is asked for again at once.

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};
use dialoguer::{Input, Password};
use fillgate_rules::{Field, Item, Kind, Origin, Secret};
use fillgate_vault::{Draft, Invalid, check_name, check_replacement, check_value, is_required};

use crate::os::terminal::plain;
use crate::os::unix;

const FRAME_PROMPT: &str = "Origins of the payment frames, if a processor hosts the card fields";

pub fn new_item(kind: Kind, others: &[Item]) -> Result<Draft> {
    require_terminal()?;
    let mut draft = Draft { kind: Some(kind), ..Draft::default() };
    draft.name = Some(ask_name("", others)?);
    draft.origins = Some(ask_origins("Sites (such as github.com; spaces between)", &[], true)?);
    if kind == Kind::Payment {
        draft.frame_origins = Some(ask_origins(FRAME_PROMPT, &[], false)?);
    }
    for &field in kind.stored_fields() {
        let hint = if is_required(field) { "" } else { " (optional)" };
        draft.values.insert(field, ask_value(field, hint, !is_required(field), |_| Ok(()))?);
    }
    Ok(draft)
}

pub fn changes_to(item: &Item) -> Result<Draft> {
    require_terminal()?;
    let mut draft = Draft { name: Some(ask_name(&item.name, &[])?), ..Draft::default() };
    draft.origins = Some(ask_origins("Sites", &item.origins, true)?);
    if item.kind == Kind::Payment {
        draft.frame_origins = Some(ask_origins(FRAME_PROMPT, &item.frame_origins, false)?);
    }
    let extra = item.fields.iter().filter(|field| field.is_extra());
    for &field in item.kind.stored_fields().iter().chain(extra) {
        let value = ask_value(field, " (Enter keeps it)", true, |text| {
            check_replacement(field.name(), text)
        })?;
        if !value.expose().is_empty() {
            draft.values.insert(field, value);
        }
    }
    Ok(draft)
}

pub fn extra_values(fields: &[Field]) -> Result<Vec<(Field, Secret)>> {
    let ask = |&field: &Field| {
        require_terminal()?;
        loop {
            match ask_value(field, "", false, |_| Ok(()))? {
                value if value.expose().trim().is_empty() => eprintln!("error: {field} is missing"),
                value => return Ok((field, value)),
            }
        }
    };
    fields.iter().map(ask).collect()
}

fn require_terminal() -> Result<()> {
    ensure!(
        io::stdin().is_terminal() && io::stderr().is_terminal(),
        "there is no terminal to ask on; to give JSON on stdin, add --stdin"
    );
    Ok(())
}

fn ask_name(current: &str, others: &[Item]) -> Result<String> {
    let check = |name: &String| match others.iter().any(|other| other.answers_to(name.trim())) {
        true => Err("an item has that name already".to_owned()),
        false => check_name(name.trim()).map_err(|invalid| invalid.to_string()),
    };
    let input = Input::new().with_prompt("Name").with_initial_text(plain(current));
    Ok(input.validate_with(check).interact_text()?)
}

fn ask_origins(prompt: &str, current: &[Origin], is_required: bool) -> Result<Vec<Origin>> {
    let current: Vec<_> = current.iter().map(Origin::to_string).collect();
    let input = Input::new().with_prompt(prompt).with_initial_text(current.join(" "));
    let input =
        input.allow_empty(!is_required).validate_with(|text: &String| origins_in(text).map(drop));
    origins_in(&input.interact_text()?)
}

/// Parses a list of origins. A comma inside a word is part of a pasted URL. Among several words, a
/// bare one such as `my` is more likely a typo than a host.
fn origins_in(text: &str) -> Result<Vec<Origin>> {
    let words = text.split_whitespace().map(|word| word.trim_matches(','));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let parse = |(index, word): (usize, &&str)| {
        let origin: Origin = word.parse()?;
        ensure!(
            words.len() == 1
                || word.contains("://")
                || origin.host().contains(['.', ':'])
                || origin.host() == "localhost",
            "word {} does not look like a site; if it is one, put https:// before it",
            index + 1
        );
        Ok(origin)
    };
    words.iter().enumerate().map(parse).collect()
}

fn ask_value(
    field: Field,
    hint: &str,
    may_be_empty: bool,
    check_first: impl Fn(&str) -> Result<(), Invalid>,
) -> Result<Secret> {
    let prompt = format!("{}{hint}", title(&field));
    let check = |text: &String| match text.is_empty() && may_be_empty {
        true => Ok(()),
        false => check_first(text).and_then(|()| check_value(field, &Secret::new(text))),
    };
    if field.is_custom() {
        loop {
            let text = unix::read_pasted(&format!("{prompt} (hidden): "))?;
            match check(&text) {
                Ok(()) => return Ok(Secret::new(text.as_str())),
                Err(invalid) => eprintln!("error: {invalid}"),
            }
        }
    }
    Ok(Secret::new(if field.is_secret() {
        Password::new()
            .with_prompt(prompt)
            .allow_empty_password(true)
            .validate_with(check)
            .interact()?
    } else {
        Input::new().with_prompt(prompt).allow_empty(true).validate_with(check).interact_text()?
    }))
}

fn title(field: &Field) -> &str {
    match field {
        Field::Username => "Username",
        Field::Password | Field::NewPassword => "Password",
        Field::Totp | Field::Otp => "Authenticator key or otpauth:// URI",
        Field::Number => "Card number",
        Field::ExpMonth | Field::Expiry => "Expiry month",
        Field::ExpYear => "Expiry year",
        Field::Cvc => "Security code",
        Field::Holder => "Name on the card",
        Field::Line1 => "Address line 1",
        Field::Line2 => "Address line 2",
        Field::City => "City",
        Field::State => "State or region",
        Field::PostalCode => "Postal code",
        Field::Country => "Country",
        Field::Value => "Value",
        Field::Extra(name) => name.as_str(),
    }
}
