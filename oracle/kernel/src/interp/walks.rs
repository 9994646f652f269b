//! The paths that the interpreter runs: one that it is given, or random ones.

use index_vec::IndexVec;
use regproof_ir::{BlockId, Fault, Path};

use super::random::Random;
use super::run::Run;
use crate::outcome::Outcome;
use crate::subject::Subject;

/// A wrong byte equals the right one in one run of 256, so one path is run with a few seeds. Six
/// runs all miss it once in 2^48, and [`confirm`] then answers `Inconsistent`, never `Right`.
pub(super) const SEEDS_PER_PATH: u32 = 6;

/// Runs both programs once, on the random bytes that `seed` gives. At the end of each block,
/// `choose` gives the index of the successor to take, or `None` to stop.
pub fn walk(
    subject: &Subject,
    seed: u64,
    choose: impl FnMut(BlockId) -> Option<u32>,
) -> Option<Fault> {
    Run::new(subject, seed).follow(choose, &mut |_, _| {}).err()
}

/// Runs both programs along a path of the function, through the end of its last block.
pub fn replay(subject: &Subject, path: &Path) -> Option<Fault> {
    for seed in 0..SEEDS_PER_PATH {
        let mut choices = path.0.iter().copied();
        if let Some(fault) = walk(subject, seed.into(), |_| choices.next()) {
            return Some(fault);
        }
    }
    None
}

/// The outcome for a path on which an oracle says that the allocation fails. `oracle` is its name,
/// for the message if it is mistaken.
pub fn confirm(subject: &Subject, path: Path, oracle: &str) -> Outcome {
    match replay(subject, &path) {
        Some(fault) => Outcome::Wrong(fault),
        None => Outcome::Inconsistent(format!(
            "{oracle} gave a counterexample that the interpreter runs without fault: {path:?}"
        )),
    }
}

/// Runs both programs on `walks` random paths. This is a test: its [`Outcome::Right`] is no proof.
pub fn explore(subject: &Subject, walks: u32) -> Outcome {
    let blocks = &subject.function().blocks;
    let has_one_path = blocks.iter().all(|block| block.succs.len() < 2);
    let walks = if has_one_path { walks.min(SEEDS_PER_PATH) } else { walks };
    let mut times_taken: IndexVec<BlockId, Vec<u32>> =
        blocks.iter().map(|block| vec![0; block.succs.len()]).collect();
    let mut random = Random::new(0);
    for number in 0..walks {
        // This is enough for a few trips round each loop, and ends a walk that never returns.
        // No proof rests on the number: a longer walk would only be a better and slower test.
        let mut edges_left = 4 * blocks.len() + 16;
        // Half of the walks seek out rare edges. The rest may take one edge again and again.
        let seeks_rare_edges = number % 2 == 0;
        let choose = |block: BlockId| {
            let counts = &mut times_taken[block];
            if counts.is_empty() || edges_left == 0 {
                return None;
            }
            edges_left -= 1;
            let mut choice = random.next_u32() as usize % counts.len();
            let rival = random.next_u32() as usize % counts.len();
            if seeks_rare_edges && counts[rival] < counts[choice] {
                choice = rival;
            }
            counts[choice] += 1;
            Some(choice as u32)
        };
        if let Some(fault) = walk(subject, number.into(), choose) {
            return Outcome::Wrong(fault);
        }
    }
    Outcome::Right
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::case;
    use crate::valid::Valid;

    #[test]
    fn a_counterexample_counts_only_if_it_fails_here() {
        let case = case(
            "allocation
            b0:
                op def v0:gr64 @rax
                branch -> b2, b1
            b1:
                jump [clobbers(rax)] -> b2
            b2:
                ret use v0 @rax",
        );
        let valid = Valid::new(&case.machine, &case.function).unwrap();
        let subject = Subject::new(valid, case.allocation.as_ref().unwrap()).unwrap();
        assert!(matches!(confirm(&subject, Path(vec![0]), "x"), Outcome::Inconsistent(_)));

        let confirmed = confirm(&subject, Path(vec![1, 0]), "x");
        let Outcome::Wrong(fault) = &confirmed else { panic!("{confirmed:?}") };
        assert_eq!(fault.path, Some(Path(vec![1, 0])));
        assert_eq!(explore(&subject, 32), confirmed);
    }
}
