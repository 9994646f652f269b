//! Checks that a function is in strict SSA: each value has one def, which dominates its uses.
//!
//! regalloc2 takes nothing else. In our model a value that may be undefined is excused from holding
//! anything, so without this check a broken dump could verify.

use index_vec::{IndexVec, index_vec};
use regproof_ir::{BlockId, Function, InstId, Value};

use super::bad_dump::BadDump;

/// Where in a block a value is defined or used, in the order in which those happen.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Position {
    Parameter,
    Inst(InstId),
    Edge,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Occurrence {
    value: Value,
    block: BlockId,
    position: Position,
}

/// Checks a valid function.
pub(super) fn check_ssa(function: &Function) -> Result<(), BadDump> {
    let Occurrences { defs, mut uses } = Occurrences::of(function);
    let mut def_of: IndexVec<Value, Option<Occurrence>> = index_vec![None; function.values.len()];
    for def in defs {
        if def_of[def.value].is_some() {
            return Err(BadDump::NotSsa(def.value.index()));
        }
        def_of[def.value] = Some(def);
    }

    // With the uses of a value together, its search visits each block once.
    uses.sort_unstable();
    let mut search = BackwardSearch::new(function);
    for used in uses {
        let Some(def) = def_of[used.value] else {
            return Err(BadDump::NotSsa(used.value.index()));
        };
        let follows_def_in_block = def.block == used.block && def.position < used.position;
        if !follows_def_in_block && search.reaches_entry(used.block, def) {
            return Err(BadDump::NotSsa(used.value.index()));
        }
    }
    Ok(())
}

#[derive(Default)]
struct Occurrences {
    defs: Vec<Occurrence>,
    uses: Vec<Occurrence>,
}

impl Occurrences {
    fn of(function: &Function) -> Self {
        let mut all = Self::default();
        for (id, block) in function.blocks.iter_enumerated() {
            let at = |value, position| Occurrence { value, block: id, position };
            for &param in &block.params {
                all.defs.push(at(param, Position::Parameter));
            }
            for inst in block.inst_ids() {
                for operand in &function.insts[inst].operands {
                    let Some(value) = operand.value() else { continue };
                    let list = if operand.writes() { &mut all.defs } else { &mut all.uses };
                    list.push(at(value, Position::Inst(inst)));
                }
            }
            for edge in &block.succs {
                for &arg in &edge.args {
                    all.uses.push(at(arg, Position::Edge));
                }
            }
        }
        all
    }
}

struct BackwardSearch {
    predecessors: IndexVec<BlockId, Vec<BlockId>>,
    /// The value for which each block was last visited.
    visited_for: IndexVec<BlockId, Option<Value>>,
}

impl BackwardSearch {
    fn new(function: &Function) -> Self {
        let mut predecessors: IndexVec<BlockId, _> = index_vec![Vec::new(); function.blocks.len()];
        for (id, block) in function.blocks.iter_enumerated() {
            for edge in &block.succs {
                predecessors[edge.target].push(id);
            }
        }
        Self { predecessors, visited_for: index_vec![None; function.blocks.len()] }
    }

    /// Whether some path from the entry comes to the start of `block` without passing `def`. It skips
    /// the blocks that an earlier search for this value has cleared.
    fn reaches_entry(&mut self, block: BlockId, def: Occurrence) -> bool {
        let mut pending = vec![block];
        while let Some(block) = pending.pop() {
            if block == 0 {
                return true;
            }
            if self.visited_for[block] == Some(def.value) {
                continue;
            }
            self.visited_for[block] = Some(def.value);
            for &predecessor in &self.predecessors[block] {
                if predecessor != def.block {
                    pending.push(predecessor);
                }
            }
        }
        false
    }
}
