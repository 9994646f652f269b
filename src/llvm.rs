//! Joins LLVM's adapter to the harness, for users' files.

use std::path::PathBuf;
use std::time::Duration;

use regproof_harness::{CheckCompiled, Checked, Error, Output, Setup};
use regproof_llvm::{Compilation, Pass, Regalloc};

/// A check of what llc does to the functions in some files, ready to run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CheckLlvm {
    /// The oracles and the llc. Its allocators are not used.
    pub setup: Setup,
    /// The `.ll`, `.bc` and `.mir` files.
    pub paths: Vec<PathBuf>,
    /// The passes, each of which is verified by itself. With none, it is the allocator that llc
    /// runs with its flags, and the passes that a `-run-pass` among those names.
    pub passes: Vec<Pass>,
    /// More flags for llc.
    pub flags: Vec<String>,
    /// Whether a file's RUN lines give llc flags too, which those in `flags` overrule.
    pub reads_run_lines: bool,
    /// The time in which all the functions that fail are reduced.
    pub reduce_for: Duration,
    /// Where it saves the functions that fail.
    pub output: Output,
}

impl CheckLlvm {
    /// A check of the greedy allocator in the newest llc on `PATH`.
    pub fn new(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        Self {
            setup: Setup::new([]),
            paths: paths.into_iter().collect(),
            passes: vec![Pass::Allocator(Regalloc::Greedy)],
            flags: Vec::new(),
            reads_run_lines: true,
            reduce_for: Duration::from_secs(5 * 60),
            output: Output::Memory,
        }
    }

    /// Runs it. A file that llc refuses does not keep the others from being checked.
    pub fn run(&self) -> Result<Checked, Error> {
        let compilation = Compilation {
            llc: self.setup.options().find_llc()?,
            passes: &self.passes,
            flags: &self.flags,
            reads_run_lines: self.reads_run_lines,
            referee: regproof_setup::referee,
        };
        compilation.check_flags()?;
        let check = CheckCompiled {
            setup: &self.setup,
            output: &self.output,
            command: "llvm",
            reduce_for: self.reduce_for,
        };
        check.run(&self.paths, |path| Ok(compilation.of(path)?))
    }
}
