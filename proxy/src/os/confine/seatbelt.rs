//! Confinement on macOS, by a profile for the system's `sandbox-exec`.

use std::ffi::OsString;
use std::path::Path;

use super::paths::Plan;

#[cfg(target_os = "macos")]
pub const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// Of the rules that match, the last one counts. Paths are parameters, so none is ever quoted.
#[derive(Default)]
struct Profile {
    rules: String,
    parameters: Vec<OsString>,
}

/// Returns the arguments that stand before the confined program.
pub fn arguments(plan: &Plan) -> Vec<OsString> {
    let mut profile = Profile::default();
    for path in &plan.read_only {
        profile.add("deny file-write* file-link", "subpath", path);
    }
    for file in &plan.writable {
        profile.add("allow file-write-data", "literal", file);
    }
    // A rename needs the right to unlink.
    for path in plan.folders_above().into_iter().chain(plan.links.iter().map(AsRef::as_ref)) {
        profile.add("deny file-write-unlink", "literal", path);
    }
    for path in &plan.hidden {
        profile.add("deny file* network-outbound", "subpath", path);
    }
    if let Some(opened) = &plan.opened {
        profile.add("allow file* network-outbound", "subpath", opened);
        // Resolving a path looks at each folder on the way.
        for folder in opened.ancestors().skip(1).filter(|folder| plan.hides(folder)) {
            profile.add("allow file-read-metadata", "literal", folder);
        }
    }
    let text = format!("(version 1)\n(allow default)\n{}", profile.rules);
    let parameters = profile.parameters.into_iter().flat_map(|it| ["-D".into(), it]);
    parameters.chain(["-p".into(), text.into(), "--".into()]).collect()
}

impl Profile {
    fn add(&mut self, rule: &str, filter: &str, path: &Path) {
        let name = format!("P{}", self.parameters.len());
        self.rules += &format!("({rule} ({filter} (param \"{name}\")))\n");
        let mut parameter = OsString::from(format!("{name}="));
        parameter.push(path);
        self.parameters.push(parameter);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_opened_folder_comes_after_the_hidden_one_and_no_path_is_in_the_profile() {
        let plan = Plan {
            hidden: vec!["/a\"b".into()],
            opened: Some("/a\"b/own".into()),
            read_only: vec!["/binary".into()],
            writable: Vec::new(),
            links: Default::default(),
        };
        let all: Vec<_> = arguments(&plan).into_iter().flat_map(OsString::into_string).collect();
        let given: Vec<_> = all.iter().filter(|it| it.starts_with('P')).collect();
        assert_eq!(given, ["P0=/binary", "P1=/", "P2=/a\"b", "P3=/a\"b/own", "P4=/a\"b"]);
        let profile = r#"(version 1)
(allow default)
(deny file-write* file-link (subpath (param "P0")))
(deny file-write-unlink (literal (param "P1")))
(deny file* network-outbound (subpath (param "P2")))
(allow file* network-outbound (subpath (param "P3")))
(allow file-read-metadata (literal (param "P4")))
"#;
        assert_eq!(all[all.len() - 3..], ["-p", profile, "--"]);
    }
}
