//! Scrubs `DOMSnapshot.captureSnapshot`, whose strings are all in one table.
//!
//! `type="password"` and a field's value `password` are the same entry there. The entry is masked
//! like any string, and then the markup is pointed at a copy of what it said.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::context::{Place, Role};
use super::search::Search;
use super::vocabulary;

/// Strings stay raw, because they may hold lone surrogates.
type Object<'a> = BTreeMap<String, &'a RawValue>;

/// A snapshot of an unknown shape stays as it was scrubbed, which is safe.
pub fn restore_markup(search: &Search<'_>, original: &str, scrubbed: String) -> String {
    restored(search, original, &scrubbed).unwrap_or(scrubbed)
}

fn restored(search: &Search<'_>, original: &str, scrubbed: &str) -> Option<String> {
    let before = strings(&result(&serde_json::from_str(original).ok()?)?)?;
    let mut message: Object<'_> = serde_json::from_str(scrubbed).ok()?;
    let mut result = result(&message)?;
    let mut after = strings(&result)?;

    let as_markup = Place { role: Role::Markup, in_json_string: true, ..Place::TEXT };
    // `copies` maps each masked entry that markup uses to its copy, if that is harmless as markup.
    let mut copies = HashMap::new();
    let mut restore = |entry: &mut Value| {
        let Some(number) = entry.as_u64().and_then(|it| usize::try_from(it).ok()) else { return };
        let Some((&was, is)) = before.get(number).zip(after.get(number)) else { return };
        if was.get() == is.get() {
            return;
        }
        let copy = *copies.entry(number).or_insert_with(|| {
            search.edits(unquoted(was), as_markup).is_empty().then(|| {
                after.push(was);
                after.len() - 1
            })
        });
        *entry = copy.unwrap_or(number).into();
    };
    let mut documents: Value = serde_json::from_str(result.get("documents")?.get()).ok()?;
    for document in documents.as_array_mut()? {
        elements(document.pointer_mut("/nodes/nodeName")).for_each(&mut restore);
        for styles in elements(document.pointer_mut("/layout/styles")) {
            elements(Some(styles)).for_each(&mut restore);
        }
        for attributes in elements(document.pointer_mut("/nodes/attributes")) {
            for [name, value] in attributes.as_array_mut()?.as_chunks_mut().0 {
                let spelled = before.get(usize::try_from(name.as_u64()?).ok()?)?;
                restore(name);
                if vocabulary::holds_markup(unquoted(spelled)) {
                    restore(value);
                }
            }
        }
    }
    if after.len() == before.len() {
        return None;
    }

    let (documents, table) = (to_raw_value(&documents).ok()?, to_raw_value(&after).ok()?);
    result.extend([("documents".to_owned(), &*documents), ("strings".to_owned(), &*table)]);
    let result = to_raw_value(&result).ok()?;
    message.insert("result".to_owned(), &result);
    serde_json::to_string(&message).ok()
}

fn result<'a>(message: &Object<'a>) -> Option<Object<'a>> {
    serde_json::from_str(message.get("result")?.get()).ok()
}

fn strings<'a>(result: &Object<'a>) -> Option<Vec<&'a RawValue>> {
    serde_json::from_str(result.get("strings")?.get()).ok()
}

fn elements(array: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
    array.and_then(Value::as_array_mut).into_iter().flatten()
}

fn unquoted(string: &RawValue) -> &[u8] {
    match string.get().as_bytes() {
        [b'"', content @ .., b'"'] => content,
        other => other,
    }
}
