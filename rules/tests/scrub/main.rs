//! The scrubber, through its public interface.

#![allow(clippy::unwrap_used, reason = "the helpers of tests")]

mod chromium;
mod credentials;
mod encoders;
mod harmless;
mod keys;
mod labelled;
mod many;
mod properties;
mod reads;
mod spellings;
mod streams;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use fillgate_rules::cdp::methods::lookup;
use fillgate_rules::scrub::{
    Block, MaskRule, MatchScope, Merger, Scrubber, Source, Splitter, Stream,
};
use fillgate_rules::{Field, Placeholder, Secret, TabId};
use serde_json::{Value, json};

static TAB: LazyLock<TabId> = LazyLock::new(|| TabId::new("tab-1"));
const PASSWORD: &str = "Zq7\"k' &%41<é\\+€Ж😀>#=Wm9";
const MASK: &str = "{{vault:site.password}}";
const CARD: &str = "4539148803436467";

fn rule(item: &str, field: Field, secret: &str, scope: MatchScope) -> MaskRule {
    MaskRule::new(Secret::new(secret), Placeholder::new(item, field), scope)
}

fn password(secret: &str, scope: MatchScope) -> Scrubber {
    Scrubber::new(&[rule("site", Field::Password, secret, scope)])
}

fn in_this_tab() -> MatchScope {
    MatchScope::WholeValue { tabs: vec![TAB.clone()], sites: Vec::new() }
}

fn scrub_frame(scrubber: &Scrubber, method: &str, frame: &str) -> String {
    scrubber
        .frame(frame.to_owned(), Source { tab: Some(&TAB), policy: lookup(method) })
        .unwrap()
        .into_string()
}

/// Returns a page's string, as a client reads it from a scrubbed reply.
fn read_back(scrubber: &Scrubber, value: &str) -> String {
    let frame = format!(r#"{{"id":1,"result":{{"value":{}}}}}"#, encoders::chrome_string(value));
    let reply: Value =
        serde_json::from_str(&scrub_frame(scrubber, "Runtime.evaluate", &frame)).unwrap();
    reply["result"]["value"].as_str().unwrap().to_owned()
}

fn scrub_result(scrubber: &Scrubber, result: &Value) -> Value {
    let frame = json!({ "id": 123, "result": result }).to_string();
    let mut reply: Value =
        serde_json::from_str(&scrub_frame(scrubber, "Any.method", &frame)).unwrap();
    assert_eq!(reply["id"], 123);
    reply["result"].take()
}

fn stream<'a>(scrubber: &Scrubber, chunks: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut stream = Stream::new(Some(&TAB));
    let mut output: Vec<u8> = chunks.into_iter().flat_map(|it| stream.push(scrubber, it)).collect();
    output.extend(stream.finish(scrubber));
    output
}

/// Searches each block before it joins any, as threads may. It also returns the count of each mask.
fn file(scrubber: &Scrubber, mut text: &[u8]) -> (Vec<u8>, BTreeMap<String, u64>) {
    let (mut splitter, mut blocks) = (Splitter::for_file(), Vec::new());
    while !blocks.last().is_some_and(Block::is_last) {
        let piece = text.split_off(..splitter.room().min(text.len())).unwrap();
        splitter.buffer_mut().extend_from_slice(piece);
        blocks.push(Block::default());
        splitter.cut(blocks.last_mut().unwrap());
    }
    let searched: Vec<_> = blocks.iter().map(|block| block.search(scrubber, None)).collect();
    let mut merger = Merger::default();
    let output = searched.into_iter().flat_map(|block| merger.join(block).into_owned()).collect();
    (output, merger.masked)
}

/// Returns whether two values differ only in strings and keys, or in a number that became a string.
fn same_shape(before: &Value, after: &Value) -> bool {
    match (before, after) {
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_shape(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            let kept = |(key, a)| b.get::<String>(key).is_none_or(|b| same_shape(a, b));
            a.len() == b.len() && a.iter().all(kept)
        }
        (Value::String(_) | Value::Number(_), Value::String(_)) => true,
        _ => before == after,
    }
}
