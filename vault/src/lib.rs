//! The encrypted store of logins, cards and addresses.
