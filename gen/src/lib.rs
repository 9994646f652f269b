//! The generator of functions that are valid, allocatable, and awkward.
//!
//! Every choice is drawn from an [`arbitrary::Unstructured`], so a fuzzer's bytes and a seed drive
//! the same code. Each instruction is given a concrete assignment before it is kept; those join
//! into the [`witness`], which proves that the function can be allocated.

mod body;
mod catalog;
mod cfg;
mod choices;
mod profile;
mod synthetic;
mod witness;

use std::sync::Arc;

use arbitrary::Unstructured;
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use regproof_ir::{Case, Feature, Features, Machine};

pub use profile::Profile;
pub use witness::{Unallocatable, witness};

use choices::Choices;

/// The machines that cases are generated for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Target {
    /// One machine.
    Machine(Arc<Machine>),
    /// A small random machine for each case, perhaps with this many registers in each class.
    Synthetic(Option<u32>),
}

impl Target {
    /// The name that reports show.
    pub fn name(&self) -> &str {
        match self {
            Target::Machine(machine) => machine.name(),
            Target::Synthetic(_) => "synthetic",
        }
    }
}

/// What to generate.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Generator {
    /// The machine.
    pub target: Target,
    /// What the function may contain.
    pub features: Features,
    /// What it should be rich in.
    pub profile: Profile,
    /// About how many instructions it has. The default varies from a few to a few hundred.
    pub insts: Option<u32>,
}

/// More bytes than this are rarely drawn for an instruction. Running out only makes a case plainer.
const BYTES_PER_INST: usize = 64;

impl Generator {
    /// A generator of everything, for this target.
    pub fn new(target: Target) -> Self {
        Self { target, features: Features::all(), profile: Profile::Swarm, insts: None }
    }

    /// Case number `index` of the campaign with this seed. It depends on nothing else.
    pub fn case(&self, seed: u64, index: u64) -> Case {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(
            Xoshiro256PlusPlus::seed_from_u64(seed).next_u64() ^ index,
        );
        let each = BYTES_PER_INST * if self.profile == Profile::Wide { 2 } else { 1 };
        let mut bytes =
            vec![0; 1024 + each * self.insts.unwrap_or(profile::MAX_DEFAULT_INSTS) as usize];
        random.fill_bytes(&mut bytes);
        let mut case = self.arbitrary(&mut Unstructured::new(&bytes));
        case.function.name = format!("seed{seed}-case{index}").into();
        case
    }

    /// A case made of a fuzzer's bytes. Any bytes will do, or none.
    pub fn arbitrary(&self, bytes: &mut Unstructured) -> Case {
        let mut choices = Choices::new(bytes);
        let mix = profile::Mix::new(&mut choices, self);
        let machine = match &self.target {
            Target::Machine(machine) => machine.clone(),
            Target::Synthetic(regs) => synthetic::machine(&mut choices, *regs, mix.features),
        };
        // A given machine has its scratch register whether or not the allocator takes one.
        let mix = profile::Mix { features: mix.features.with([Feature::Scratch]), ..mix };
        let function = body::generate(&machine, &mut choices, &mix, self.features);
        Case::new(machine, function)
    }
}
