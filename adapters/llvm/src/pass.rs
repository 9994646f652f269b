//! The passes that can be verified, and the flags that make llc stop before one and run it alone.

use std::fmt;

use crate::targets::{self, target::Target};

/// One of LLVM's allocators.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
    strum::VariantNames,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[non_exhaustive]
#[allow(missing_docs, reason = "LLVM's names")]
pub enum Regalloc {
    Greedy,
    Basic,
    Fast,
    Pbqp,
}

/// What to verify.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pass {
    /// An allocator, with the rewriter if it needs that.
    Allocator(Regalloc),
    /// Any other pass, by llc's name for it.
    Named(String),
}

/// The passes that do nothing but what the model knows of, besides those that a target lists. Where
/// another seems wrong, it may only have merged or reordered instructions.
const MODELLED: [&str; 5] = [
    "register-coalescer",
    "machine-cp",
    STACK_SLOT_COLORING,
    "rename-independent-subregs",
    "dead-mi-elimination",
];

/// It does nothing unless an allocator has run in the same process.
pub(crate) const STACK_SLOT_COLORING: &str = "stack-slot-coloring";

/// The greedy allocator and the rewriter, as `-run-pass` takes them.
pub(crate) const GREEDY: &str = "greedy,virtregrewriter";

/// Flags for llc.
pub(crate) fn flags(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.into()).collect()
}

impl Regalloc {
    /// The passes that `-run-pass` takes to run it, unless it has no name that `-run-pass` knows.
    fn passes(self) -> Option<&'static str> {
        match self {
            Self::Greedy => Some(GREEDY),
            Self::Basic => Some("regallocbasic,virtregrewriter"),
            Self::Fast => Some("regallocfast"),
            Self::Pbqp => None,
        }
    }

    /// The flags that run it alone.
    pub(crate) fn alone(self, target: &dyn Target) -> Vec<String> {
        match self.passes() {
            Some(passes) => vec![format!("-run-pass={passes}")],
            None => {
                let start = format!("-start-after={}", target.pipeline().before_allocator);
                self.in_pipeline(target, &start)
            }
        }
    }

    /// The flags that run the coalescer and then it, in one process.
    pub(crate) fn with_coalescer(self, target: &dyn Target) -> Vec<String> {
        // The fast allocator is not built for what the coalescer leaves.
        if self == Self::Fast {
            return self.alone(target);
        }
        self.in_pipeline(target, "-start-before=register-coalescer")
    }

    /// llc's own pipeline from the flag `start` to the rewriter, without the passes in it that
    /// reorder or rewrite instructions.
    fn in_pipeline(self, target: &dyn Target, start: &str) -> Vec<String> {
        let regalloc = format!("-regalloc={self}");
        let common = [&regalloc, start, "-stop-after=virtregrewriter", "-enable-misched=false"];
        flags(&[&common, target.pipeline().quiet_flags].concat())
    }
}

impl Pass {
    /// The pass that llc knows by this name.
    pub fn named(name: &str) -> Self {
        let name = name.trim().to_ascii_lowercase();
        match name.trim_start_matches("regalloc").parse() {
            Ok(regalloc) => Self::Allocator(regalloc),
            Err(_) => Self::Named(name),
        }
    }

    /// The ways to stop llc before it, each as flags. Those after the first are for pipelines that
    /// lack that stop.
    pub(crate) fn stops(&self) -> Vec<Vec<String>> {
        let before_greedy = flags(&["-stop-before=greedy"]);
        // The fast allocator is not built for what the coalescer leaves.
        let before_fast = flags(&["-optimize-regalloc=0", "-stop-before=regallocfast"]);
        match self {
            Self::Allocator(Regalloc::Fast) => vec![before_fast],
            Self::Allocator(_) => vec![before_greedy, before_fast],
            Self::Named(name) if name == STACK_SLOT_COLORING => vec![before_greedy, before_fast],
            Self::Named(name) => vec![vec![format!("-stop-before={name}")]],
        }
    }

    /// Whether functions that are prepared for one are prepared for the other.
    pub fn shares_input(&self, other: &Self) -> bool {
        self.stops() == other.stops()
    }

    /// Whether a fault that the oracles find is sure to be a bug of the pass.
    pub fn is_modelled(&self) -> bool {
        let Self::Named(name) = self else { return true };
        let name = name.as_str();
        MODELLED.contains(&name)
            || targets::ALL.iter().any(|target| target.pipeline().modelled.contains(&name))
    }
}

impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Allocator(regalloc) => write!(f, "llvm-{regalloc}"),
            Self::Named(name) => f.write_str(name),
        }
    }
}
