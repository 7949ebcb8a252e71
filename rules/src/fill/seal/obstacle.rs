//! Why a sign-in can't be sealed, or may not have been.

use std::fmt;

use crate::model::Origin;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Transformed,
    Embedded,
    InAddress,
    InHeader,
    HiddenBody,
    NotInForm,
    Pattern,
    WebSocket,
    OtherOrigin(Origin),
    /// The value went out, and so did something that the page may have made from the stand-in.
    Signed,
    /// The value went out in one member, and the stand-in in another.
    Repeated,
    Rejected,
    Unseen,
}

impl Obstacle {
    /// Returns whether a request with this obstacle would cost a sign-in attempt if it went out.
    pub fn stops_submitted_request(&self) -> bool {
        matches!(self, Self::Transformed | Self::Embedded | Self::HiddenBody | Self::NotInForm)
    }
}

/// Writes a clause in which "it" is the password or the code.
impl fmt::Display for Obstacle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Transformed => "the page hashes, encodes or encrypts it before sending it",
            Self::Embedded => "the page sends it inside other text",
            Self::InAddress => "the page puts it in a URL",
            Self::InHeader => "the page sends it in a header of its own",
            Self::HiddenBody => "the page sends it beside a file that the browser does not show",
            Self::NotInForm => "the form was sent without it, so the page may send a hash instead",
            Self::Pattern => "the pattern of its box takes no stand-in",
            Self::WebSocket => "the page sends it over a WebSocket",
            Self::OtherOrigin(origin) => {
                return write!(
                    formatter,
                    "the page sends it to {origin}, which is not one of the item's origins"
                );
            }
            Self::Signed => {
                "the sign-in seems to have failed, and the page signs its requests, perhaps with \
                 a hash of it"
            }
            Self::Repeated => {
                "the sign-in seems to have failed, and the page also sends it under a name that \
                 is no password's"
            }
            Self::Rejected => {
                "the site turned the last sign-in down. If the saved login is right, the page may \
                 hash it as well as send it"
            }
            Self::Unseen => "the page seemed to sign in without sending it, so it may send a hash",
        })
    }
}
