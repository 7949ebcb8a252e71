//! Confinement by Landlock, which can only allow. All that is beside a closed path, or beside a
//! folder above one, is allowed, so a closed path is what remains.

use std::fs;
use std::os::fd::OwnedFd;
use std::path::Path;

use anyhow::Result;
use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreatedAttr,
};
use rustix::fs::{FileType, Mode, OFlags};

use super::paths::Plan;

/// Before this version, which came with Linux 6.2, any file can be truncated.
const NEEDED: ABI = ABI::V3;

pub fn hide(plan: &Plan) -> Result<()> {
    let all = AccessFs::from_all(NEEDED);
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let mut ruleset = ruleset.handle_access(all)?.create()?;
    let above = plan.folders_above();
    let entries = above.iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten();
    let beside = entries.map(|entry| entry.path()).filter(|path| {
        !above.contains(path.as_path()) && !plan.hides(path) && !plan.read_only.contains(path)
    });
    let open = beside.chain(plan.opened.clone()).chain(plan.writable.clone());
    let allowed = (open.map(|path| (path, all)))
        .chain(plan.read_only.iter().map(|path| (path.clone(), AccessFs::from_read(NEEDED))))
        // The right to list the home folder covers all below it. A file's name is no secret.
        .chain([("/".into(), AccessFs::ReadDir.into())]);
    for rule in allowed.filter_map(|(path, access)| rule(&path, access)) {
        ruleset = ruleset.add_rule(rule)?;
    }
    ruleset.restrict_self()?;
    Ok(())
}

/// Keeps this process from inspecting any outside it, which each Landlock ruleset does. This one
/// forbids only new block devices. A kernel with no Landlock is left as it is.
pub fn separate_processes() -> Result<()> {
    let ruleset = Ruleset::default().handle_access(AccessFs::MakeBlock | AccessFs::Refer)?;
    let rules = rule("/".as_ref(), AccessFs::Refer.into()).map(Ok::<_, landlock::RulesetError>);
    ruleset.create()?.add_rules(rules)?.restrict_self()?;
    Ok(())
}

/// Returns `None` for a link, whose target decides, and for an entry that has just gone.
fn rule(path: &Path, access: BitFlags<AccessFs>) -> Option<PathBeneath<OwnedFd>> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let file = rustix::fs::open(path, flags, Mode::empty()).ok()?;
    let access = match FileType::from_raw_mode(rustix::fs::fstat(&file).ok()?.st_mode) {
        FileType::Symlink => return None,
        FileType::Directory => access,
        _ => access & AccessFs::from_file(NEEDED),
    };
    Some(PathBeneath::new(file, access))
}
