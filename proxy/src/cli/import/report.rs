//! The report of an import: what was added, what was left out, and whether to delete the export.

use std::collections::BTreeMap;

use fillgate_rules::Origin;
use fillgate_vault::import::{Outcome, Unused, Verdict};

const MAX_PLACES: usize = 5;
const MAX_FILES: usize = 20;

pub struct Report<'a> {
    pub format: &'a str,
    pub caveat: Option<&'a str>,
    pub outcomes: &'a [Outcome],
    pub other_files: &'a [String],
    /// This is `None` for an export that is encrypted.
    pub plaintext_path: Option<&'a str>,
    pub is_dry_run: bool,
}

impl Report<'_> {
    pub fn lines(&self) -> Vec<String> {
        let mut lines = self.rows();
        lines.extend(self.unused());
        lines.extend(self.caveat.map(str::to_owned));
        lines.extend(self.plaintext_path.map(|path| self.advice(path)));
        lines
    }

    /// Skipped rows come last, where a long report leaves them in view.
    fn rows(&self) -> Vec<String> {
        let verb = if self.is_dry_run { "Would add" } else { "Added" };
        let [mut added, mut there, mut warnings, mut skipped]: [Vec<String>; 4] =
            Default::default();
        for Outcome { place, title, verdict, left_out, .. } in self.outcomes {
            match verdict {
                Verdict::Added { name, origins, rival } => {
                    let sites: Vec<_> = origins.iter().map(Origin::to_string).collect();
                    added.push(format!("{verb} {name} for {}", sites.join(" ")));
                    warnings.extend(rival.iter().map(|rival| {
                        format!(
                            "Check {name} ({place}): {rival} is the same account with another \
                             password; remove the one that is out of date"
                        )
                    }));
                }
                Verdict::AlreadyThere { name } => {
                    there.push(format!("Already there: {name} ({place})"));
                }
                Verdict::Skipped { reason } if title.is_empty() => {
                    skipped.push(format!("Skipped {place}: {reason}"));
                }
                Verdict::Skipped { reason } => {
                    let title: String = title.chars().take(64).collect();
                    skipped.push(format!("Skipped {place} ({title}): {reason}"));
                }
            }
            if let Verdict::Added { name, .. } | Verdict::AlreadyThere { name } = verdict {
                let line = |why| format!("Left out of {name} ({place}): {why}");
                warnings.extend(left_out.iter().map(line));
            }
        }
        let (format, new) = (self.format, added.len());
        let counts = format!("{} already there, {} skipped", there.len(), skipped.len());
        let summary = match self.is_dry_run {
            true => format!("{format}: {new} to add, {counts}. Nothing was changed."),
            false => format!("{format}: {new} added, {counts}."),
        };
        [added, there, warnings, skipped, vec![summary]].into_iter().flatten().collect()
    }

    fn unused(&self) -> Vec<String> {
        let mut places = BTreeMap::<&Unused, Vec<&str>>::new();
        for Outcome { place, unused, .. } in self.outcomes {
            unused.iter().for_each(|part| places.entry(part).or_default().push(place));
        }
        let (mut lines, mut unneeded) = (Vec::new(), Vec::new());
        for (Unused { name, matters }, places) in places {
            match matters {
                true => lines
                    .push(format!("Not imported: {name} ({})", abbreviated(&places, MAX_PLACES))),
                false => unneeded.push(name.as_str()),
            }
        }
        if !self.other_files.is_empty() {
            let names: Vec<_> = self.other_files.iter().map(String::as_str).collect();
            lines
                .push(format!("Not imported from the archive: {}", abbreviated(&names, MAX_FILES)));
        }
        if !unneeded.is_empty() {
            lines.push(format!("Not needed: {}", unneeded.join(", ")));
        }
        lines
    }

    fn advice(&self, path: &str) -> String {
        let is_whole = |Outcome { verdict, left_out, unused, .. }: &Outcome| {
            !verdict.is_skipped() && left_out.is_empty() && !unused.iter().any(|it| it.matters)
        };
        let rest = if !self.outcomes.iter().all(is_whole) || !self.other_files.is_empty() {
            ", and what is named above as left behind: keep it safe while you need any of that"
        } else if self.is_dry_run {
            ""
        } else {
            ": delete it, since nothing that matters was left behind"
        };
        format!("{path} holds your passwords in plaintext{rest}.")
    }
}

fn abbreviated(names: &[&str], most: usize) -> String {
    match names.split_at_checked(most) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
