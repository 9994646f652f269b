//! regalloc2: its two algorithms as allocators under test, and its dumps as cases.

mod dump;
mod export;
mod import;
mod output;

use regproof_ir::{AllocError, Allocation, Allocator, Feature, Features, Function, Machine};

pub use dump::Dump;
pub use export::Exported;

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

/// regalloc2 as an allocator under test.
pub struct Regalloc2 {
    algorithm: Algorithm,
    context: regalloc2::Ctx,
}

impl Regalloc2 {
    /// An allocator that runs `algorithm`.
    pub fn new(algorithm: Algorithm) -> Self {
        Self { algorithm, context: regalloc2::Ctx::default() }
    }
}

impl Allocator for Regalloc2 {
    fn name(&self) -> String {
        match self.algorithm {
            Algorithm::Ion => "regalloc2-ion".into(),
            Algorithm::Fastalloc => "regalloc2-fast".into(),
        }
    }

    fn features(&self) -> Features {
        self.algorithm.features()
    }

    fn allocate(
        &mut self,
        machine: &Machine,
        function: &Function,
    ) -> Result<Allocation, AllocError> {
        let exported = Exported::new(machine, function)?;
        let algorithm = match self.algorithm {
            Algorithm::Ion => regalloc2::Algorithm::Ion,
            Algorithm::Fastalloc => regalloc2::Algorithm::Fastalloc,
        };
        let options =
            regalloc2::RegallocOptions { verbose_log: false, validate_ssa: true, algorithm };
        // A run that panics or fails leaves its context half done, so that one is not used again.
        let mut context = std::mem::take(&mut self.context);
        match regalloc2::run_with_ctx(
            &exported.dump,
            &exported.dump.machine_env,
            &options,
            &mut context,
        ) {
            Ok(output) => {
                let allocation = exported.allocation(machine, function, output);
                self.context = context;
                allocation
            }
            Err(error @ regalloc2::RegAllocError::TooManyLiveRegs) => {
                Err(AllocError::GaveUp(error.to_string()))
            }
            Err(error) => {
                Err(AllocError::Unsupported(format!("regalloc2 refuses the function: {error}")))
            }
        }
    }
}
