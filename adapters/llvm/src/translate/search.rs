//! Chooses among the ways to read a pass's output, where its text leaves that open.
//!
//! Every way is a true account of the output, so if any verifies, the output is right.

use std::collections::VecDeque;

use regproof_ir::{Allocation, Case, Site};

use super::Choices;
use super::explain::{Origin, Origins};
use super::model::Model;
use super::pair;
use super::side::Side;
use crate::Unsupported;

const MAX_PAIRINGS: usize = 500;

/// Where a checker faults an allocation, if it does. It only steers the choice among readings of
/// the output: the reading that is chosen is judged afresh.
pub type Referee = fn(&Case, &Allocation) -> Option<Site>;

/// One way to read the output.
pub struct Guess {
    pub case: Case,
    pub allocation: Allocation,
    pub origins: Origins,
    /// Where the checker faults it. It is asked only if there are other ways.
    fault: Option<Site>,
    /// The ops that have several possible partners, and how many.
    rivals: Vec<(usize, usize)>,
}

impl Guess {
    /// The pairings that differ from this one, which `skips` gave, in one later op.
    fn alternatives(&self, skips: &Choices) -> VecDeque<Choices> {
        let later = self.rivals.iter().filter(|(op, _)| skips.keys().all(|decided| decided < op));
        let changes = later.flat_map(|&(op, count)| (1..count).map(move |skip| (op, skip)));
        changes.map(|change| skips.clone().into_iter().chain([change]).collect()).collect()
    }

    /// The op whose read is wrong, and the start of its text.
    fn failing(&self) -> Option<(usize, &Origin)> {
        let Some(Site::Operand(inst, _)) = self.fault else { return None };
        let origin = &self.origins.insts[inst];
        Some((origin.after.as_ref()?.start, origin))
    }
}

/// An op that has lost its tag may stand for a later op than the first that it looks like, if the
/// pass has deleted that one. If no way verifies, this gives the first.
pub fn best<'a>(
    name: &str,
    old: &Side<'a>,
    new: &Side<'a>,
    referee: Referee,
) -> Result<Guess, Unsupported> {
    let mut best = commuted(name, old, new, &Choices::default(), referee)?;
    let (mut open, mut tried) = (best.alternatives(&Choices::default()), 0);
    while let Some(skips) = open.pop_front().filter(|_| best.fault.is_some()) {
        // Passing over a partner mostly leaves a later op with none.
        let Ok(guess) = commuted(name, old, new, &skips, referee) else { continue };
        tried += 1;
        match guess.fault {
            None => best = guess,
            Some(_) if tried == MAX_PAIRINGS => return Err(Unsupported::Pairings(MAX_PAIRINGS)),
            Some(_) => open.extend(guess.alternatives(&skips)),
        }
    }
    match best.origins.insts.position(|origin| origin.doubtful).filter(|_| best.fault.is_none()) {
        Some(inst) => Err(Unsupported::Commuted(best.case.function.insts[inst].opcode.to_string())),
        None => Ok(best),
    }
}

/// Nothing in the text says that two operands have traded places. An op's reads are right or wrong
/// whatever any other op reads, so each op that fails is tried the other ways in turn.
fn commuted<'a>(
    name: &str,
    old: &Side<'a>,
    new: &Side<'a>,
    skips: &Choices,
    referee: Referee,
) -> Result<Guess, Unsupported> {
    let pairs = (0..old.blocks.len())
        .map(|block| pair::pair(old, new, block, skips))
        .collect::<Result<Vec<_>, _>>()?;
    let rivals: Vec<_> = pairs.iter().flatten().filter_map(|pair| pair.rivals).collect();
    let (mut choices, mut exhausted) = (Choices::default(), false);
    loop {
        let (case, allocation, origins) = Model::new(old, new).build(name, &pairs, &choices)?;
        let open = !rivals.is_empty()
            || origins.insts.iter().any(|origin| origin.readings > 1 || origin.doubtful);
        let fault = open.then(|| referee(&case, &allocation)).flatten();
        let guess = Guess { case, allocation, origins, fault, rivals: rivals.clone() };
        let Some((op, origin)) =
            guess.failing().filter(|(_, origin)| origin.readings > 1 && !exhausted)
        else {
            return Ok(guess);
        };
        let choice = choices.entry(op).or_default();
        *choice = (*choice + 1) % origin.readings;
        exhausted = *choice == 0;
    }
}
