//! Turns a function from before and after a pass into a case with an allocation.
//!
//! The function from before is the original. Its copies, spills, reloads and rematerializable
//! instructions are all *deleted*: they only say which bits are where ([`original`]). Those from
//! after are all *edits* ([`edits`]). So none of them needs a partner, however the pass has added,
//! removed or moved them. The other instructions are paired ([`pair`]), and each pair is one
//! instruction with the operands from before in the places from after ([`ops`]).
//!
//! Nothing here decides whether the result is right. That is left to the oracles.

mod edits;
mod explain;
mod flow;
mod machine;
mod model;
mod ops;
mod original;
mod pair;
mod place;
mod remat;
mod side;
mod step;

use regproof_ir::{Allocation, Case, Site};
use regproof_oracle::{Outcome, Subject, checker};
use rustc_hash::FxHashMap;

use crate::Unsupported;
use crate::mir::{Document, Function};
use crate::tables::Tables;
use explain::Origins;
use model::Model;
use side::Side;

/// A function from before and after a pass, as a case.
pub struct Translation<'a> {
    /// The function from before.
    pub case: Case,
    /// What the pass made of it.
    pub allocation: Allocation,
    origins: Origins,
    texts: [&'a Document; 2],
}

/// For each op that can be read in several ways, by the start of its text: which way to take.
type Choices = FxHashMap<usize, usize>;

pub fn translate<'a>(
    tables: &'static Tables,
    before: &'a Document,
    after: &'a Document,
) -> Result<Translation<'a>, Unsupported> {
    let (old, new) = (Function::parse(before)?, Function::parse(after)?);
    let shape = |function: &Function| {
        function.blocks.iter().map(|block| block.succs.clone()).collect::<Vec<_>>()
    };
    if shape(&old) != shape(&new) || old.blocks.is_empty() {
        return Err(Unsupported::ControlFlow);
    }
    let remats = old.has_virtual_registers();
    let (old, new) = (Side::read(tables, &old, remats)?, Side::read(tables, &new, remats)?);
    let pairs = (0..old.blocks.len())
        .map(|block| pair::pair(&old, &new, block))
        .collect::<Result<Vec<_>, _>>()?;

    // Nothing in the text says that two operands have traded places. An op's reads are right or
    // wrong whatever any other op reads, so each op that fails is tried the other ways in turn.
    let (mut choices, mut exhausted) = (Choices::default(), false);
    loop {
        let (mut case, origins) = Model::new(&old, &new).build(&before.name, &pairs, &choices)?;
        let allocation = case.allocation.take().unwrap_or_default();
        let open = !exhausted && origins.insts.iter().any(|origin| origin.readings > 1);
        let failing = open
            .then(|| failing_read(&case, &allocation))
            .flatten()
            .map(|inst| &origins.insts[inst]);
        match failing
            .filter(|origin| origin.readings > 1)
            .and_then(|origin| Some((origin.after.as_ref()?.start, origin.readings)))
        {
            Some((op, readings)) => {
                let choice = choices.entry(op).or_default();
                *choice = (*choice + 1) % readings;
                exhausted = *choice == 0;
            }
            None => {
                let doubtful =
                    origins.insts.position(|origin| origin.doubtful).filter(|_| !exhausted);
                return match doubtful {
                    Some(inst) => {
                        Err(Unsupported::Commuted(case.function.insts[inst].opcode.to_string()))
                    }
                    None => Ok(Translation { case, allocation, origins, texts: [before, after] }),
                };
            }
        }
    }
}

fn failing_read(case: &Case, allocation: &Allocation) -> Option<regproof_ir::InstId> {
    let subject = Subject::new(&case.machine, &case.function, allocation).ok()?;
    let Outcome::Wrong(fault) = checker::check(&subject) else { return None };
    if let Site::Operand(inst, _) = fault.site() { Some(inst) } else { None }
}
