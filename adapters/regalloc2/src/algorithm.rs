//! regalloc2's algorithms, and the functions that each may be given.

use regproof_ir::{Feature, Features};

/// One of regalloc2's algorithms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Algorithm {
    /// The backtracking allocator.
    Ion,
    /// The single-pass allocator.
    Fastalloc,
}

impl Algorithm {
    /// What regalloc2 documents that the algorithm takes, less what its source calls unsupported.
    pub fn features(self) -> Features {
        use Feature::*;
        let both = Features::NONE.with([
            ControlFlow,
            BlockParams,
            BranchOperands,
            BranchDefs,
            Reserved,
            Clobbers,
            EarlyDefs,
            LateUses,
            Fixed,
            FixedStack,
            Stack,
            Reuse,
            SeveralReuses,
            Scratch,
        ]);
        match self {
            Algorithm::Ion => both.with([Limit, BranchRegDefs]),
            Algorithm::Fastalloc => both.with([StackRepeated]),
        }
    }
}
