//! Chooses among the ways to read a pass's output, where its text leaves that open.
//!
//! Every way is a true account of the output, so if any verifies, the output is right.

use regproof_ir::{Allocation, Case, Site};
use regproof_oracle::{Outcome, Subject, checker};

use super::Choices;
use super::explain::{Origin, Origins};
use super::model::Model;
use super::pair;
use super::side::Side;
use crate::Unsupported;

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
    /// The op whose read is wrong, and the start of its text.
    fn failing(&self) -> Option<(usize, &Origin)> {
        let Some(Site::Operand(inst, _)) = self.fault else { return None };
        let origin = &self.origins.insts[inst];
        Some((origin.after.as_ref()?.start, origin))
    }

    fn fails_at(&self, op: usize) -> bool {
        self.failing().is_some_and(|(failing, _)| failing == op)
    }
}

/// An op that has lost its tag may stand for a later op than the first that it looks like, if the
/// pass has deleted that one.
pub fn best<'a>(name: &str, old: &Side<'a>, new: &Side<'a>) -> Result<Guess, Unsupported> {
    let mut skips = Choices::default();
    let mut best = commuted(name, old, new, &skips)?;
    while best.fault.is_some() {
        let later = |&(op, count): &(usize, usize)| {
            (skips.get(&op).map_or(1, |skip| skip + 1)..count).map(move |skip| (op, skip))
        };
        let better = best.rivals.iter().flat_map(later).find_map(|(op, skip)| {
            let mut skips = skips.clone();
            skips.insert(op, skip);
            let guess = commuted(name, old, new, &skips).ok()?;
            (guess.fault.is_none() || (best.fails_at(op) && !guess.fails_at(op)))
                .then_some((skips, guess))
        });
        let Some(better) = better else { break };
        (skips, best) = better;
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
        let fault = open.then(|| fault(&case, &allocation)).flatten();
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

fn fault(case: &Case, allocation: &Allocation) -> Option<Site> {
    match Subject::new(&case.machine, &case.function, allocation)
        .map(|subject| checker::check(&subject))
    {
        Ok(Outcome::Wrong(fault)) | Err(fault) => Some(fault.site()),
        Ok(_) => None,
    }
}
