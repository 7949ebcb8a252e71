//! The kinds of item, and the fields that each has.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::ExtraName;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Login,
    Payment,
    Address,
    /// The item is an API key, or any other secret text.
    Secret,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Login, Self::Payment, Self::Address, Self::Secret];

    pub fn name(self) -> &'static str {
        match self {
            Self::Login => "login",
            Self::Payment => "payment",
            Self::Address => "address",
            Self::Secret => "secret",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    /// Returns whether an item of this kind has secrets that can stay out of the page.
    pub fn can_be_sealed(self) -> bool {
        matches!(self, Self::Login | Self::Secret)
    }

    pub fn can_store(self, field: Field) -> bool {
        self.stored_fields().contains(&field) || self == Self::Login && field.is_extra()
    }

    /// The built-in fields that an item of this kind can store, in the order that a person enters them.
    pub fn stored_fields(self) -> &'static [Field] {
        use Field::*;
        match self {
            Self::Login => &[Username, Password, Totp],
            Self::Payment => &[Number, ExpMonth, ExpYear, Cvc, Holder, PostalCode],
            Self::Address => &[Line1, Line2, City, State, PostalCode, Country],
            Self::Secret => &[Value],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Field {
    Username,
    Password,
    /// The value is generated, and is pending until it is committed as the password.
    NewPassword,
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
    /// The value is the text of an item of kind `secret`.
    Value,
    /// The value is a further secret of a login, such as a PIN.
    Extra(ExtraName),
}

impl Field {
    /// These are the built-in fields.
    pub const ALL: [Self; 18] = {
        use Field::*;
        [
            Username,
            Password,
            NewPassword,
            Totp,
            Otp,
            Number,
            ExpMonth,
            ExpYear,
            Expiry,
            Cvc,
            Holder,
            Line1,
            Line2,
            City,
            State,
            PostalCode,
            Country,
            Value,
        ]
    };

    pub fn name(&self) -> &str {
        match self {
            Self::Username => "username",
            Self::Password => "password",
            Self::NewPassword => "new_password",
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
            Self::Value => "value",
            Self::Extra(name) => name.as_str(),
        }
    }

    /// Returns the built-in field of this name, or else the extra one.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::built_in(name).or_else(|| ExtraName::parse(name).ok().map(Self::Extra))
    }

    pub fn built_in(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|field| field.name() == name)
    }

    /// Returns the field whose settings and masking this one follows.
    pub fn base(self) -> Self {
        if self == Self::NewPassword { Self::Password } else { self }
    }

    pub fn is_extra(self) -> bool {
        matches!(self, Self::Extra(_))
    }

    /// Returns whether this is a secret's value or an extra field. The web has no kind of box for
    /// these, and sites show them again once they are saved.
    pub fn is_custom(self) -> bool {
        matches!(self, Self::Value | Self::Extra(_))
    }

    /// Returns whether the value is kept out of everything that a client sees.
    #[deny(clippy::wildcard_enum_match_arm, reason = "a new field must not be public by default")]
    pub fn is_secret(self) -> bool {
        use Field::*;
        match self {
            Password | NewPassword | Totp | Otp | Number | Cvc | Value | Extra(_) => true,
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

impl Serialize for Field {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Field {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Self::from_name(&name).ok_or_else(|| de::Error::custom("not the name of a field"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_names_are_the_placeholder_names() {
        for field in Field::ALL.into_iter().chain(Field::from_name("pin")) {
            assert_eq!(serde_json::to_value(field).unwrap(), field.name());
            assert_eq!(serde_json::from_value::<Field>(field.name().into()).unwrap(), field);
        }
        for kind in Kind::ALL {
            assert_eq!(serde_json::to_value(kind).unwrap(), kind.name());
        }
    }
}
