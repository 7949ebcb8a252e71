//! In each crate, a top-level module imports only from lower layers.
#![allow(clippy::unwrap_used, reason = "the helpers of tests")]

use std::collections::BTreeSet;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use walkdir::WalkDir;

/// A crate's top-level modules by layer, lowest first.
type Layers = &'static [&'static [&'static str]];

const PROXY: Layers = &[
    &["os"],
    &["browser", "services"],
    &["page"],
    &["guard"],
    &["fill", "recording"],
    &["hand_over"],
    &["client"],
    &["server"],
    &["cli"],
];
const RULES: Layers = &[&["model"], &["cdp"], &["scrub"], &["fill", "guard"]];
const VAULT: Layers =
    &[&["error"], &["home"], &["item", "key"], &["store"], &["import", "managers"]];

#[test]
fn no_import_points_up_or_sideways() {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let mut faults = Vec::new();
    for (name, layers) in [("proxy", PROXY), ("rules", RULES), ("vault", VAULT)] {
        let source = workspace.join(name).join("src");
        for entry in WalkDir::new(&source).sort_by_file_name() {
            let path = entry.unwrap().into_path();
            if path.extension().is_some_and(|extension| extension == "rs") {
                let file = path.strip_prefix(&source).unwrap().to_str().unwrap();
                let wrong = wrong_imports(layers, file, &std::fs::read_to_string(&path).unwrap());
                faults.extend(wrong.iter().map(|module| format!("{name}/src/{file}: {module}")));
            }
        }
    }
    assert!(faults.is_empty(), "these imports break the layers:\n{}", faults.join("\n"));
}

#[test]
fn each_way_to_write_an_import_is_seen() {
    let wrong = |file, code| Vec::from_iter(wrong_imports(PROXY, file, code)).join(" ");
    assert_eq!(wrong("page/focus.rs", "use crate::client::Client;"), "client");
    assert_eq!(wrong("page/focus.rs", "use crate::{os, fill::{Caller}, cli::run};"), "cli fill");
    assert_eq!(wrong("page/focus.rs", "fn f() { m!(crate::guard::start()) }"), "guard");
    assert_eq!(wrong("page/focus.rs", "use super::super::server;"), "server");
    assert_eq!(wrong("page/mod.rs", "use super::server;"), "server");
    assert_eq!(wrong("page/mod.rs", "use crate::*;"), "*");
    assert_eq!(wrong("fill/mod.rs", "use crate::recording;"), "recording");
    assert_eq!(wrong("page/mod.rs", "use crate::os; mod tests { use super::Tab; }"), "");
    assert_eq!(wrong("page/mod.rs", "pub(crate) fn f() {} // crate::cli"), "");
}

/// Returns the top-level names that a file uses but must not. A name that the crate's root
/// re-exports counts too, since the re-export hides its layer.
fn wrong_imports(layers: Layers, file: &str, code: &str) -> BTreeSet<String> {
    if ["lib.rs", "main.rs"].contains(&file) {
        return BTreeSet::new();
    }
    let path: Vec<_> = file.trim_end_matches(".rs").trim_end_matches("/mod").split('/').collect();
    let layer = |module: &str| layers.iter().position(|layer| layer.contains(&module));
    let own = layer(path[0]).unwrap_or_else(|| panic!("{file} is in no layer"));
    let mut used = BTreeSet::new();
    collect(code.parse().unwrap(), path.len(), &mut used);
    used.retain(|module| module != path[0] && layer(module).is_none_or(|other| other >= own));
    used
}

/// Finds the name that follows each path to the crate's root, which is `depth` modules up.
fn collect(code: TokenStream, depth: usize, used: &mut BTreeSet<String>) {
    let tokens: Vec<_> = code.into_iter().collect();
    let is = |at: usize, text: &str| match tokens.get(at) {
        None | Some(TokenTree::Group(_)) => false,
        Some(token) => token.to_string() == text,
    };
    let is_segment = |at, name| is(at, name) && is(at + 1, ":") && is(at + 2, ":");
    for (at, token) in tokens.iter().enumerate() {
        if let TokenTree::Group(group) = token {
            let is_module = group.delimiter() == Delimiter::Brace && at > 1 && is(at - 2, "mod");
            collect(group.stream(), depth + usize::from(is_module), used);
        } else if is_segment(at, "crate") {
            used.extend(first_names(&tokens[at + 3]));
        } else if (0..depth).all(|step| is_segment(at + 3 * step, "super")) {
            used.extend(first_names(&tokens[at + 3 * depth]));
        }
    }
}

/// Returns a single name, or the first segment of each path in `{a::b, c}`.
fn first_names(token: &TokenTree) -> Vec<String> {
    let TokenTree::Group(group) = token else { return vec![token.to_string()] };
    let tokens: Vec<_> = group.stream().into_iter().map(|token| token.to_string()).collect();
    tokens.split(|token| token == ",").filter_map(|path| path.first().cloned()).collect()
}
