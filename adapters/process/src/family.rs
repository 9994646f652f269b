//! Which processes descend from which, by Linux's `/proc`. Where there is none, none is found.

use std::fs;

use nix::unistd::Pid;
use rustc_hash::FxHashSet;

/// The descendants of one process, whatever group or session they have moved to.
pub struct Family {
    ancestor: Pid,
    /// The processes that were found to descend from another. An orphan is only ever adopted by an
    /// ancestor, so they stay outside, and their parents need not be read again.
    strangers: FxHashSet<Pid>,
}

enum Kinship {
    Descendant,
    Stranger,
    /// A process on the way up has just ended, or is hidden from us.
    Unknown,
}

impl Family {
    pub fn of(ancestor: Pid) -> Self {
        Self { ancestor, strangers: FxHashSet::default() }
    }

    /// The descendants as they are now, without the ancestor.
    pub fn members(&mut self) -> Vec<Pid> {
        let mut members = Vec::new();
        // A stranger that has ended is forgotten, as its id may be given to a descendant.
        let mut strangers = FxHashSet::default();
        for process in all_processes().filter(|&process| process != self.ancestor) {
            match self.kinship(process) {
                Kinship::Descendant => members.push(process),
                Kinship::Stranger => _ = strangers.insert(process),
                Kinship::Unknown => {}
            }
        }
        self.strangers = strangers;
        members
    }

    fn kinship(&self, mut process: Pid) -> Kinship {
        while process != self.ancestor {
            // Zero stands for the parent of a process that has none.
            if process.as_raw() == 0 || self.strangers.contains(&process) {
                return Kinship::Stranger;
            }
            match parent_of(process) {
                Some(parent) => process = parent,
                None => return Kinship::Unknown,
            }
        }
        Kinship::Descendant
    }
}

/// The children of a process, with those that have ended and are not yet reaped.
pub fn children_of(parent: Pid) -> Vec<Pid> {
    all_processes().filter(|&process| parent_of(process) == Some(parent)).collect()
}

fn all_processes() -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(Pid::from_raw)
}

fn parent_of(process: Pid) -> Option<Pid> {
    parent_in(&fs::read(format!("/proc/{process}/stat")).ok()?)
}

/// Reads a `stat` file, which starts `PID (NAME) STATE PARENT`. The name may hold any bytes.
fn parent_in(stat: &[u8]) -> Option<Pid> {
    let after_name = stat.rsplit(|&byte| byte == b')').next()?;
    let parent = str::from_utf8(after_name).ok()?.split_whitespace().nth(1)?;
    parent.parse().ok().map(Pid::from_raw)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_hides_the_parent() {
        assert_eq!(parent_in(b"70 (sh) S 41 70 70 0"), Some(Pid::from_raw(41)));
        assert_eq!(parent_in(b"70 (a) R 1 (\xff) S 41 70 70 0"), Some(Pid::from_raw(41)));
        assert_eq!(parent_in(b""), None);
    }
}
