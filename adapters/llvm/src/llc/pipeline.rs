//! The passes that an llc runs for a target and some flags, as it lists them itself.
//!
//! They differ from release to release, and llc says nothing of a stop that is not among them.

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::program::Llc;
use crate::failed::Failed;
use crate::flags::Flags;
use crate::pass::{REWRITER, Regalloc};

/// The analyses that may stand among the passes around an allocator. llc lists them with the passes
/// that need them, but can neither start nor stop at one.
const ANALYSES: [&str; 23] = [
    "aa",
    "basic-aa",
    "domtree",
    "edge-bundles",
    "lazy-machine-block-freq",
    "livedebugvars",
    "liveintervals",
    "liveregmatrix",
    "livestacks",
    "livevars",
    "loops",
    "machine-block-freq",
    "machine-branch-prob",
    "machine-cycles",
    "machine-domfrontier",
    "machine-loops",
    "machine-opt-remark-emitter",
    "machine-register-class-info",
    "machinedomtree",
    "machinepostdomtree",
    "slotindexes",
    "spill-code-placement",
    "virtregmap",
];

/// The passes of one compilation, in their order and without the analyses.
#[derive(Debug)]
pub struct Passes(Vec<String>);

/// The lists that an llc has given, by the flags that it was asked with.
#[derive(Clone, Debug, Default)]
pub struct KnownPasses(Arc<Mutex<FxHashMap<Vec<String>, Arc<Passes>>>>);

pub fn is_analysis(name: &str) -> bool {
    ANALYSES.contains(&name)
}

impl Llc {
    /// The passes of a whole compilation with these flags.
    pub(crate) fn passes(&self, triple: &str, flags: &Flags) -> Result<Arc<Passes>, Failed> {
        let flags = flags.without_range().without(&["x", "march"]).with("mtriple", triple);
        let words = flags.with("debug-pass", "Arguments").words();
        let known = || self.known_passes.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(passes) = known().get(&words) {
            return Ok(passes.clone());
        }

        let folder = tempfile::tempdir()?;
        let empty = folder.path().join("empty.ll");
        std::fs::write(&empty, "")?;
        let output = folder.path().join("out.s");
        let stderr = self.execute(&empty, &words, &output).map_err(|stopped| stopped.why)?;
        let names = stderr.passes().ok_or(Failed::NotRun("llc does not list its passes".into()))?;
        let passes = Arc::new(Passes::new(names));
        known().insert(words, passes.clone());
        Ok(passes)
    }
}

impl Passes {
    fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self(names.into_iter().filter(|name| !is_analysis(name)).map(Into::into).collect())
    }

    /// The names from a position on.
    pub fn from(&self, position: usize) -> &[String] {
        &self.0[position.min(self.0.len())..]
    }

    /// The position of each run of a pass.
    pub fn runs_of(&self, name: &str) -> Vec<usize> {
        (0..self.0.len()).filter(|&position| self.0[position] == name).collect()
    }

    /// Where allocation begins. PBQP has no name in the list, and runs just before the rewriter.
    pub fn allocator(&self) -> Option<usize> {
        self.0.iter().position(|name| Regalloc::of_pass(name).is_some() || name == REWRITER)
    }

    /// The position of a run that is named as `-start-before` takes it: `NAME` or `NAME,N`.
    pub fn find(&self, run: &str) -> Option<usize> {
        let (name, earlier_runs) = run.split_once(',').unwrap_or((run, "0"));
        match self.runs_of(name).get(earlier_runs.parse::<usize>().ok()?) {
            Some(&position) => Some(position),
            // One allocator starts where another does.
            None => Regalloc::of_pass(name).and(self.allocator()),
        }
    }

    /// The run at a position, as `-start-before` takes it.
    pub fn name(&self, position: usize) -> String {
        let name = &self.0[position];
        match self.0[..position].iter().filter(|earlier| *earlier == name).count() {
            0 => name.clone(),
            earlier_runs => format!("{name},{earlier_runs}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_run_of_a_pass_has_a_name_that_leads_back_to_it() {
        let passes = Passes::new("a slotindexes b livestacks greedy a virtregrewriter".split(' '));
        assert_eq!(passes.runs_of("a"), [0, 3]);
        assert_eq!(passes.name(3), "a,1");
        for position in 0..5 {
            assert_eq!(passes.find(&passes.name(position)), Some(position));
        }
        assert_eq!(passes.find("regallocfast"), Some(2));
        assert_eq!(passes.find("a,2"), None);
    }
}
