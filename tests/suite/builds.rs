//! One allocator in a series of builds, each with the faults of `tests/rebuilt.py` that it names.

use crate::sandbox::{Ran, Sandbox, project};

/// Small cases on a machine whose requests are short.
pub const QUICK: &str = "--oracle checker --insts 6 --target synthetic --jobs 1";

impl Sandbox {
    /// The allocator that is known by `name`, rebuilt with these faults.
    pub fn build(&self, name: &str, faults: &str) -> String {
        self.write(name, faults);
        format!("cmd:python3 -S '{}' {name}", project("tests/rebuilt.py"))
    }

    /// Runs a command with some more flags on a new build.
    pub fn on_build(&self, command: &str, faults: &str, flags: &str) -> Ran {
        let words = format!("{command} --allocator {{}} {QUICK} {flags}");
        self.run(words.trim(), &[&self.build("new", faults)])
    }

    /// The same against an older build.
    pub fn against(&self, command: &str, new: &str, old: &str, flags: &str) -> Ran {
        let words = format!("{command} --allocator {{}} --against {{}} {QUICK} {flags}");
        self.run(words.trim(), &[&self.build("new", new), &self.build("old", old)])
    }
}
