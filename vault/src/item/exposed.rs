//! Writes collections of secrets into the encrypted files, as `Secret::expose_to` writes one.

use std::collections::BTreeMap;

use fillgate_rules::{Field, Secret};
use serde::Serializer;

pub fn map<S: Serializer>(values: &BTreeMap<Field, Secret>, to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(values.iter().map(|(field, value)| (field, value.expose())))
}

pub fn list<S: Serializer>(values: &[Secret], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(values.iter().map(Secret::expose))
}
