//! The allocation of least cost, found and proved by Z3.
//!
//! The search is planning as satisfiability. [`numbering`] gives equal bits one token; a literal
//! says that a place holds a token at a point; [`packet`] and [`gap`] say how instructions and edits
//! change that; and [`maxsat`] raises a lower bound until an allocation meets it. The result is not
//! trusted: it goes to the oracles like any other. [`MODEL`] says what the bound ranges over.

mod actions;
mod cnf;
mod effects;
mod encode;
mod gap;
mod lanes;
mod maxsat;
mod numbering;
mod order;
mod packet;
mod places;
mod problem;
mod sat;
mod state;

use regproof_ir::{Allocation, Function, InstId, InstKind, Machine, Var};

use cnf::Lit;
use encode::{Demand, Encoding};
use maxsat::Objective;
use problem::Problem;
use sat::{Answer, Budget, Exhausted, Sat};

/// The allocations that the optimum is the least of.
pub const MODEL: &str = "\
any form and places for each instruction, and any moves, spills, reloads and remats
between packets and on edges. An edit carries one value or a named part of one, at its own width.
At one point no edit comes twice, and at most 8 must run one after another.";

/// Z3's resource limit for one function, unless another is given.
pub const DEFAULT_RESOURCE_LIMIT: u64 = 40_000_000;

const MAX_INSTS: usize = 200;
const MAX_MENTIONS: usize = 1_000;
const MAX_PACKET_OPERANDS: usize = 40;

/// Why a function is not searched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Beyond {
    #[error(
        "the optimum takes at most {MAX_INSTS} instructions, with {MAX_MENTIONS} operands, edges and arguments, and {MAX_PACKET_OPERANDS} operands in a packet"
    )]
    Size,
    #[error(
        "the search would take more than its limit of {} literals; try fewer instructions or registers",
        encode::MAX_SIZE
    )]
    Clauses,
    #[error("the optimum does every copy by edits, and no edit may write a reserved register")]
    ReservedCopy,
}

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

/// Searches for the cheapest allocation of a valid function.
pub fn solve(
    machine: &Machine,
    function: &Function,
    limit: u64,
    is_stopped: &(dyn Fn() -> bool + Sync),
) -> Optimum {
    let search = || {
        admit(machine, function)?;
        let problem = Problem::new(machine, function);
        let mut encoding = Encoding::new(&problem, Demand::All)?;
        let groups = encoding.expenses.iter().map(|(&(weight, ..), lits)| (weight, &lits[..]));
        let (mut objective, mut budget) =
            (Objective::new(groups), Budget { left: limit, is_stopped });
        let found = match minimize(&mut encoding, &mut objective, &mut budget) {
            Ok(Some(allocation)) => Ok(Optimum::Proved(allocation, objective.lower)),
            Ok(None) => blame(&encoding, Encoding::new(&problem, Demand::Selected)?, &mut budget),
            Err(exhausted) => Err(exhausted),
        };
        Ok(found.unwrap_or(Optimum::AtLeast(objective.lower)))
    };
    // In a context of its own, the search does not depend on what the thread did before.
    z3::with_z3_config(&z3::Config::new(), search).unwrap_or_else(Optimum::Beyond)
}

fn admit(machine: &Machine, function: &Function) -> Result<(), Beyond> {
    let operands =
        |insts: &[regproof_ir::Inst]| insts.iter().map(|i| i.operands.len()).sum::<usize>();
    let edges = function.blocks.iter().flat_map(|block| &block.succs);
    let params = function.blocks.iter().map(|block| block.params.len());
    let mentions = edges.map(|edge| 1 + edge.args.len()).chain(params).sum::<usize>();
    let mut packets = function.blocks.indices().flat_map(|block| function.packets(block));
    if function.insts.len() > MAX_INSTS
        || mentions + operands(&function.insts.raw) > MAX_MENTIONS
        || packets.any(|packet| operands(&function.insts[packet].raw) > MAX_PACKET_OPERANDS)
    {
        return Err(Beyond::Size);
    }
    let copies = function.insts.iter().filter(|inst| inst.kind == InstKind::Copy);
    let mut defs = copies.flat_map(|copy| &copy.operands).filter(|operand| operand.writes());
    match defs.any(|def| matches!(def.var, Var::Physical(reg) if machine.is_reserved(reg))) {
        true => Err(Beyond::ReservedCopy),
        false => Ok(()),
    }
}

/// The cheapest allocation, if there is any.
fn minimize(
    encoding: &mut Encoding,
    objective: &mut Objective,
    budget: &mut Budget,
) -> Result<Option<Allocation>, Exhausted> {
    let mut sat = Sat::new();
    while let Answer::Sat = sat.decide(&mut encoding.cnf, &[], budget)?
        && objective.minimize(&mut encoding.cnf, &mut sat, budget)?
    {
        match encoding.decode(&sat.assignment()?) {
            Ok(allocation) => return Ok(Some(allocation)),
            Err(gaps) => {
                gaps.into_iter().for_each(|gap| encoding.gaps[gap].tighten(&mut encoding.cnf))
            }
        }
    }
    Ok(None)
}

/// Finds the packet to blame for the clauses of `failed`, with the same clauses made selectable.
fn blame(
    failed: &Encoding,
    mut encoding: Encoding,
    budget: &mut Budget,
) -> Result<Optimum, Exhausted> {
    for (gap, _) in encoding.gaps.iter_mut().zip(&failed.gaps).filter(|(_, old)| old.is_tight()) {
        gap.tighten(&mut encoding.cnf);
    }
    let (mut sat, lits): (_, Vec<Lit>) =
        (Sat::new(), encoding.packets.iter().map(|p| p.1).collect());
    for alone in [true, false] {
        for (index, &(inst, _)) in encoding.packets.iter().enumerate() {
            let asked = &lits[if alone { index } else { 0 }..=index];
            if let Answer::Core(_) = sat.decide(&mut encoding.cnf, asked, budget)? {
                return Ok(Optimum::Impossible(Obstacle { inst, alone }));
            }
        }
    }
    unreachable!("with every packet asked for, the clauses are those that failed")
}
