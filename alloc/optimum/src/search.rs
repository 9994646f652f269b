//! The search from end to end: encode, minimize, decode, and find what to blame if that fails.
//!
//! The clauses start out admitting more than can really be done, and are tightened only where an
//! answer shows it. So a bound that they give is always a bound for the model.

use regproof_ir::{Allocation, Function, InstId, Machine};

use crate::cnf::Lit;
use crate::contract::Contract;
use crate::encode::{Demand, Encoding};
use crate::limits::{self, Beyond};
use crate::maxsat::{Minimum, Objective};
use crate::problem::Problem;
use crate::sat::{Answer, Budget, Exhausted, Sat};

/// What the search found.
#[derive(Clone, Debug)]
pub enum Optimum {
    /// An allocation, and the cost that none in the model is below.
    Proved(Allocation, u64),
    /// The limit was reached. No allocation in the model costs less than this.
    AtLeast(u64),
    /// The model has no allocation.
    Impossible(Obstacle),
    /// The function was not searched.
    Beyond(Beyond),
}

/// The first instruction, or packet, that can't be allocated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Obstacle {
    /// The instruction, or the first of the packet.
    pub inst: InstId,
    /// Whether it is so wherever its inputs are, and whatever lives across it.
    pub alone: bool,
}

/// Searches for the cheapest allocation of a valid function, for up to `limit` of Z3's resource
/// units. `contract` must be about the same machine and function.
pub fn solve(
    machine: &Machine,
    function: &Function,
    contract: &dyn Contract,
    limit: u64,
    is_stopped: &(dyn Fn() -> bool + Sync),
) -> Optimum {
    if let Err(beyond) = limits::admit(machine, function) {
        return Optimum::Beyond(beyond);
    }
    // In a context of its own, the search does not depend on what the thread did before.
    z3::with_z3_config(&z3::Config::new(), || {
        let problem = Problem::new(machine, function, contract);
        search(&problem, Budget { left: limit, is_stopped }).unwrap_or_else(Optimum::Beyond)
    })
}

fn search(problem: &Problem, mut budget: Budget) -> Result<Optimum, Beyond> {
    let mut encoding = Encoding::new(problem, Demand::All)?;
    let mut objective = Objective::new(encoding.cost_groups());
    let found = match minimize(&mut encoding, &mut objective, &mut budget) {
        Ok(Some(allocation)) => Ok(Optimum::Proved(allocation, objective.lower_bound())),
        Ok(None) => {
            let mut selectable = Encoding::new(problem, Demand::Selected)?;
            selectable.tighten_like(&encoding);
            find_obstacle(selectable, &mut budget).map(Optimum::Impossible)
        }
        Err(Exhausted) => Err(Exhausted),
    };
    Ok(found.unwrap_or(Optimum::AtLeast(objective.lower_bound())))
}

/// The cheapest allocation, if there is any.
fn minimize(
    encoding: &mut Encoding,
    objective: &mut Objective,
    budget: &mut Budget,
) -> Result<Option<Allocation>, Exhausted> {
    let mut sat = Sat::new();
    // Each round tightens a gap that was loose, so there is an end to them.
    loop {
        // One question settles that there is no allocation, where cores would take many.
        if let Answer::Core(_) = sat.decide(&mut encoding.cnf, &[], budget)? {
            return Ok(None);
        }
        if objective.minimize(&mut encoding.cnf, &mut sat, budget)? == Minimum::Unsatisfiable {
            return Ok(None);
        }
        match encoding.decode(&sat.assignment()?) {
            Ok(allocation) => return Ok(Some(allocation)),
            Err(unordered) => encoding.tighten(&unordered),
        }
    }
}

/// Finds the packet to blame, given selectable clauses that can't hold with all packets asked for.
fn find_obstacle(mut encoding: Encoding, budget: &mut Budget) -> Result<Obstacle, Exhausted> {
    let mut sat = Sat::new();
    for selector in &encoding.selectors {
        if let Answer::Core(_) = sat.decide(&mut encoding.cnf, &[selector.lit], budget)? {
            return Ok(Obstacle { inst: selector.packet, alone: true });
        }
    }
    let mut so_far: Vec<Lit> = Vec::new();
    for selector in &encoding.selectors {
        so_far.push(selector.lit);
        if let Answer::Core(_) = sat.decide(&mut encoding.cnf, &so_far, budget)? {
            return Ok(Obstacle { inst: selector.packet, alone: false });
        }
    }
    unreachable!("with every packet asked for, the clauses are those that failed")
}
