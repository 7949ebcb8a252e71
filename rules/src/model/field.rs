//! The kinds of item, and the fields that each has.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Login,
    Payment,
    Address,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Login, Self::Payment, Self::Address];

    pub fn name(self) -> &'static str {
        match self {
            Self::Login => "login",
            Self::Payment => "payment",
            Self::Address => "address",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    /// The fields that an item of this kind can store, in the order that a person enters them.
    pub fn stored_fields(self) -> &'static [Field] {
        use Field::*;
        match self {
            Self::Login => &[Username, Password, Totp],
            Self::Payment => &[Number, ExpMonth, ExpYear, Cvc, Holder, PostalCode],
            Self::Address => &[Line1, Line2, City, State, PostalCode, Country],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Field {
    Username,
    Password,
    /// The authenticator key is stored and masked, and never filled.
    Totp,
    /// The value is the current one-time code.
    Otp,
    Number,
    ExpMonth,
    ExpYear,
    /// The value is the month and the year together.
    Expiry,
    Cvc,
    Holder,
    Line1,
    Line2,
    City,
    State,
    PostalCode,
    Country,
}

impl Field {
    pub const ALL: [Self; 16] = {
        use Field::*;
        [
            Username, Password, Totp, Otp, Number, ExpMonth, ExpYear, Expiry, Cvc, Holder, Line1,
            Line2, City, State, PostalCode, Country,
        ]
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::Username => "username",
            Self::Password => "password",
            Self::Totp => "totp",
            Self::Otp => "otp",
            Self::Number => "number",
            Self::ExpMonth => "exp_month",
            Self::ExpYear => "exp_year",
            Self::Expiry => "expiry",
            Self::Cvc => "cvc",
            Self::Holder => "holder",
            Self::Line1 => "line1",
            Self::Line2 => "line2",
            Self::City => "city",
            Self::State => "state",
            Self::PostalCode => "postal_code",
            Self::Country => "country",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|field| field.name() == name)
    }

    /// Returns whether the value is kept out of everything that a client sees.
    #[deny(clippy::wildcard_enum_match_arm, reason = "a new field must not be public by default")]
    pub fn is_secret(self) -> bool {
        use Field::*;
        match self {
            Password | Totp | Otp | Number | Cvc => true,
            Username | ExpMonth | ExpYear | Expiry | Holder | Line1 | Line2 | City | State
            | PostalCode | Country => false,
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_names_are_the_placeholder_names() {
        for field in Field::ALL {
            assert_eq!(serde_json::to_value(field).unwrap(), field.name());
        }
        for kind in Kind::ALL {
            assert_eq!(serde_json::to_value(kind).unwrap(), kind.name());
        }
    }
}
