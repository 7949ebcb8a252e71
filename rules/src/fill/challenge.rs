//! A site's request for HTTP authentication, and whether it may get a login.

use super::form::Control;
use crate::cdp::RawObject;
use crate::model::{Code, Field, Item, Origin, Refusal};

#[derive(Clone, Debug)]
pub struct Challenge {
    is_from_server: bool,
    origin: Option<Origin>,
    scheme: String,
}

impl Challenge {
    /// Reads the parameters of `Fetch.authRequired`. A client can change a request's URL, so the
    /// origin is the one that the browser's network stack was talking to.
    pub fn of(event: &RawObject<'_>) -> Self {
        let challenge = event.object("authChallenge");
        Self {
            is_from_server: challenge.text("source").is_some_and(|source| source == "Server"),
            origin: challenge.text("origin").and_then(|origin| Origin::of_url(&origin)),
            scheme: challenge.text("scheme").unwrap_or_default().to_ascii_lowercase(),
        }
    }

    /// Returns the origin that would get the credentials, if any may.
    pub fn origin(&self) -> Result<&Origin, Refusal> {
        let origin = self.origin.as_ref().filter(|_| self.is_from_server).ok_or_else(|| {
            Code::OriginMismatch
                .because("a proxy asked for the credentials, and only a site gets a login")
        })?;
        match self.scheme.as_str() {
            "basic" | "digest" => Ok(origin),
            _ => Err(Code::WrongField.because("only Basic and Digest authentication are filled")),
        }
    }

    /// Returns the box of the browser's own dialog that takes `field`.
    pub fn control(item: &Item, field: Field) -> Result<Control, Refusal> {
        if field == Field::Password && item.sealed_path.is_some() {
            return Err(Code::WrongField.because(
                "the item's password may go to one path only, and the browser would send it to all",
            ));
        }
        let kind = if field == Field::Password { "password" } else { "text" };
        Ok(Control { kind: kind.into(), visible: true, enabled: true, ..Control::default() })
    }
}
