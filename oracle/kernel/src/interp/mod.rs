//! The interpreter: runs the original and the allocated program side by side, on concrete bytes.
//!
//! Copies and constants mean what they say. Any other instruction gives both programs the same
//! random results, once they have been seen to feed it the same inputs. It proves nothing about
//! the paths that it does not run, but a fault that it reports has happened. Every counterexample
//! of the other oracles is replayed here, and takes its message from here.

mod explain;
mod original;
mod run;
mod timeline;

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use regproof_ir::BlockId;

use crate::{Fault, Outcome, Path, Subject};
pub use original::Original;
use run::Run;
pub use timeline::{Step, Timeline};

/// A wrong byte equals the right one in one run of 256, so a replay gets a few.
const REPLAYS: u64 = 6;

/// Runs both programs once, for as long as `choose` picks a successor.
pub fn walk(
    subject: &Subject,
    seed: u64,
    choose: impl FnMut(BlockId) -> Option<u32>,
) -> Option<Fault> {
    Run::new(subject, seed).follow(choose, &mut |_, _| {}).err()
}

/// Runs both programs along a path, through the end of its last block.
pub fn replay(subject: &Subject, path: &Path) -> Option<Fault> {
    (0..REPLAYS).find_map(|seed| {
        let mut choices = path.0.iter();
        walk(subject, seed, |_| choices.next().copied())
    })
}

/// The outcome for a path on which `oracle` says that the allocation fails.
pub fn confirm(subject: &Subject, path: Path, oracle: &str) -> Outcome {
    match replay(subject, &path) {
        Some(fault) => Outcome::Wrong(fault),
        None => Outcome::Inconsistent(format!(
            "{oracle} gave a counterexample that the interpreter runs without fault: {path:?}"
        )),
    }
}

/// Runs both programs on `walks` random paths. Half favour the edges taken least so far.
pub fn explore(subject: &Subject, walks: u32) -> Outcome {
    let function = subject.function;
    let mut taken: index_vec::IndexVec<BlockId, Vec<u32>> =
        function.blocks.iter().map(|block| vec![0; block.succs.len()]).collect();
    let mut random = SplitMix64::seed_from_u64(0);
    let walks =
        if taken.iter().all(|succs| succs.len() < 2) { walks.min(REPLAYS as u32) } else { walks };
    for walk in 0..walks {
        let mut fuel = 4 * function.blocks.len() + 16;
        let choose = |block: BlockId| {
            let counts = &mut taken[block];
            fuel = fuel.checked_sub(1).filter(|_| !counts.is_empty())?;
            let mut pick = || random.next_u32() as usize % counts.len();
            let (first, second) = (pick(), pick());
            let choice =
                if walk % 2 == 0 && counts[second] < counts[first] { second } else { first };
            counts[choice] += 1;
            Some(choice as u32)
        };
        if let Some(fault) = self::walk(subject, walk.into(), choose) {
            return Outcome::Wrong(fault);
        }
    }
    Outcome::Right
}
