//! The passes that can be verified, and the flags that make llc stop before one and run it alone.

use std::fmt;

use crate::target::Arch;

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

/// The passes that do nothing but what the model knows of. Where another seems wrong, it may only
/// have merged or reordered instructions.
const MODELLED: [&str; 6] = [
    "register-coalescer",
    "machine-cp",
    STACK_SLOT_COLORING,
    "hexagon-rdf-opt",
    "rename-independent-subregs",
    "dead-mi-elimination",
];

/// It does nothing unless an allocator has run in the same process.
pub(crate) const STACK_SLOT_COLORING: &str = "stack-slot-coloring";

pub(crate) fn words(flags: &str) -> Vec<String> {
    flags.split_whitespace().map(Into::into).collect()
}

impl Regalloc {
    /// The flags that run it alone.
    pub(crate) fn alone(self, arch: Arch) -> Vec<String> {
        match (self, arch) {
            (Self::Greedy, _) => words("-run-pass=greedy,virtregrewriter"),
            (Self::Basic, _) => words("-run-pass=regallocbasic,virtregrewriter"),
            (Self::Fast, _) => words("-run-pass=regallocfast"),
            // It has no name that `-run-pass` knows.
            (Self::Pbqp, Arch::AArch64) => {
                self.in_pipeline(arch, "after=aarch64-post-coalescer-pass")
            }
            (Self::Pbqp, _) => self.in_pipeline(arch, "after=machine-scheduler"),
        }
    }

    /// The flags that run the coalescer and then it, in one process.
    pub(crate) fn with_coalescer(self, arch: Arch) -> Vec<String> {
        match self {
            Self::Fast => self.alone(arch),
            _ => self.in_pipeline(arch, "before=register-coalescer"),
        }
    }

    /// A stretch of llc's own pipeline, without the passes in it that reorder or rewrite instructions.
    fn in_pipeline(self, arch: Arch, start: &str) -> Vec<String> {
        let own = match arch {
            Arch::Hexagon => {
                "-hexagon-expand-condsets=false -hexagon-copy-hoist=false -hexagon-tfr-cleanup=false"
            }
            _ => "",
        };
        words(&format!(
            "-regalloc={self} -start-{start} -stop-after=virtregrewriter -enable-misched=false {own}"
        ))
    }
}

impl Pass {
    /// The pass that llc knows by this name.
    pub fn named(name: &str) -> Self {
        let name = name.trim().to_ascii_lowercase();
        name.trim_start_matches("regalloc").parse().map_or(Self::Named(name), Self::Allocator)
    }

    /// The flags that stop llc before it. Those after the first are for pipelines that lack that stop.
    pub(crate) fn stops(&self) -> Vec<Vec<String>> {
        // The fast allocator is not built for what the coalescer leaves.
        let fast = words("-optimize-regalloc=0 -stop-before=regallocfast");
        match self {
            Self::Allocator(Regalloc::Fast) => vec![fast],
            Self::Named(name) if name != STACK_SLOT_COLORING => {
                vec![vec![format!("-stop-before={name}")]]
            }
            _ => vec![words("-stop-before=greedy"), fast],
        }
    }

    /// Whether functions that are prepared for one are prepared for the other.
    pub fn shares_input(&self, other: &Self) -> bool {
        self.stops() == other.stops()
    }

    /// Whether a fault that the oracles find is sure to be a bug of the pass.
    pub fn is_modelled(&self) -> bool {
        !matches!(self, Self::Named(name) if !MODELLED.contains(&&**name))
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
