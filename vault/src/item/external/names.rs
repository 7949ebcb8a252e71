//! Converts titles into names that a placeholder can hold.

use std::collections::{HashMap, HashSet};

use crate::item::check_name;

/// The limit leaves room, within a name's 64 characters, for a manager's prefix and a number.
const MAX_STEM_LENGTH: usize = 54;

/// The names in use.
pub struct Names {
    taken: HashSet<String>,
    /// Each stem's last number is kept, so that many equal titles cost no more than distinct ones.
    numbers: HashMap<String, usize>,
}

impl Names {
    pub fn besides<'a>(taken: impl Iterator<Item = &'a str>) -> Self {
        Self { taken: taken.map(lower_case).collect(), numbers: HashMap::new() }
    }

    /// Reserves and returns `title` in lower case, with `-2`, `-3` and so on if that is taken.
    pub fn claim(&mut self, title: &str) -> String {
        let stem = stem(title);
        let number = self.numbers.entry(stem.clone()).or_insert(1);
        let mut name = stem.clone();
        while !self.taken.insert(name.clone()) {
            *number += 1;
            name = format!("{stem}-{number}");
        }
        name
    }
}

fn stem(title: &str) -> String {
    let lower = lower_case(title).replace(|c: char| c.is_control() || c == '{' || c == '}', " ");
    let words = lower.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut length = 0;
    let fits = |c: &char| {
        length += c.len_utf16();
        length <= MAX_STEM_LENGTH
    };
    let stem: String = words.trim_start_matches(['-', ' ']).chars().take_while(fits).collect();
    let stem = stem.trim_end();
    match check_name(stem) {
        Ok(()) => stem.to_owned(),
        Err(_) if stem.is_empty() => "item".to_owned(),
        // The stem looks like a handle.
        Err(_) => stem.replacen([':', '_'], "-", 1),
    }
}

/// Lowers case as `Item::same_name` does. `str::to_lowercase` treats a final sigma differently.
fn lower_case(text: &str) -> String {
    text.chars().flat_map(char::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_title_gives_a_valid_name_of_its_own() {
        let mut names = Names::besides(["GitHub", "github-3"].into_iter());
        let long = "😀".repeat(80);
        for (title, name) in [
            ("GitHub", "github-2"),
            ("github", "github-4"),
            ("GitHub-2", "github-2-2"),
            ("  My\t{Bank}\n", "my bank"),
            ("--rf", "rf"),
            ("op:Work", "op-work"),
            ("vault_0123456789ab", "vault-0123456789ab"),
            ("{}", "item"),
            (&long, &long[..27 * 4]),
        ] {
            assert_eq!(names.claim(title), name);
            assert_eq!(check_name(name), Ok(()));
        }
    }
}
