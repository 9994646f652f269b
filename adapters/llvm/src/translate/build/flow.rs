//! Walks both functions in step, block by block.
//!
//! Between two pairs of ops, the other steps from before the pass are added, and then those from
//! after it. The order does not matter: the former touch no location, and the latter no value.
//!
//! Control can leave a block of LLVM's in the middle: at a conditional branch, or at a call that
//! unwinds. The case's block ends there, so that an edit after that point misses the edge.

use regproof_ir::{BlockId, Edge, Inst, InstId, Role};

use super::draft::{BlockEnd, Draft};
use super::original::{constant, whole};
use crate::mir::Block;
use crate::translate::choices::Choices;
use crate::translate::origins::Spans;
use crate::translate::pair::Pair;
use crate::translate::place::Place;
use crate::translate::step::{Op, OpKind, Step};
use crate::unsupported::Unsupported;

/// Where an edge goes.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    /// To the start of LLVM's block at this position.
    Block(usize),
    /// To the rest of the same block of LLVM's.
    Onward,
}

/// A block of the case whose successors may have no ids yet.
struct OpenBlock {
    /// The first instruction that is not in it.
    end: InstId,
    exits: Vec<Exit>,
}

struct Walk<'w, 's, 'a> {
    draft: &'w mut Draft<'s, 'a>,
    readings: &'w Choices,
    blocks: Vec<OpenBlock>,
}

/// Adds every step of both functions to the draft, and gives the blocks that they make.
pub fn walk<'s, 'a>(
    draft: &mut Draft<'s, 'a>,
    pairs: &[Vec<Pair<'s, 'a>>],
    readings: &Choices,
) -> Result<Vec<BlockEnd>, Unsupported> {
    let mut walk = Walk { draft, readings, blocks: Vec::new() };
    walk.entry();
    for (position, pairs) in pairs.iter().enumerate() {
        walk.draft.origins.blocks.push(BlockId::new(walk.blocks.len()));
        walk.block(position, pairs)?;
    }

    let starts = &walk.draft.origins.blocks;
    let mut blocks = Vec::with_capacity(walk.blocks.len());
    for (index, block) in walk.blocks.iter().enumerate() {
        let mut succs = Vec::with_capacity(block.exits.len());
        for &exit in &block.exits {
            let target = match exit {
                Exit::Block(position) => starts[position],
                Exit::Onward => BlockId::new(index + 1),
            };
            succs.push(Edge { target, args: Vec::new() });
        }
        blocks.push(BlockEnd { end: block.end, succs });
    }
    Ok(blocks)
}

impl<'s, 'a> Walk<'_, 's, 'a> {
    /// Adds a block before LLVM's first, which sets up what holds when the function starts.
    fn entry(&mut self) {
        let cells = &self.draft.before.cells;
        for cell in cells.all.indices() {
            if cells[cell].is_spill_slot() {
                self.draft.undefine(&cells.whole(cell));
            }
        }
        // Both functions put a zero in the zero register, which no later step writes.
        if let Some(name) = self.draft.tables.target.registers().zero {
            let zero = self.register_named(name);
            let value = self.draft.stand_in(&zero);
            self.draft.add_deleted(constant(whole(Role::Def, value), 0));
            self.draft.assign_result(&zero, value);
            let location = self.draft.location(&zero);
            self.draft.write_constant(location, zero.width(), 0);
        }
        self.end_block(vec![Exit::Block(0)]);
    }

    /// Adds LLVM's block at this position, whose ops make these pairs.
    fn block(&mut self, position: usize, pairs: &[Pair<'s, 'a>]) -> Result<(), Unsupported> {
        let before = self.draft.before;
        let after = self.draft.after;
        let special = self.draft.tables.target.registers();
        let mir_blocks = &before.function.blocks;
        let old_steps = &before.blocks[position];
        let new_steps = &after.blocks[position];
        let first_block = self.blocks.len();

        self.draft.current = Spans {
            before: mir_blocks[position].label.clone(),
            after: after.function.blocks[position].label.clone(),
        };
        if mir_blocks[position].landing_pad {
            self.implied_inst("the unwinder", Role::Def, special.exception);
        }

        let invoke = find_invoke(old_steps);
        let mut old_next = 0;
        let mut new_next = 0;
        for pair in pairs {
            self.original_steps(&old_steps[old_next..pair.before.step]);
            self.added_steps(&new_steps[new_next..pair.after.step])?;
            old_next = pair.before.step + 1;
            new_next = pair.after.step + 1;

            let op = pair.before.op;
            self.draft.current =
                Spans { before: op.span.clone(), after: pair.after.op.span.clone() };
            if op.form.returns {
                self.implied_inst("the epilogue", Role::Use, special.frame);
            }
            self.draft.paired_ops(pair, self.readings.get(pair.after.op.id()))?;

            let mut exits: Vec<Exit> = op.targets.iter().copied().map(Exit::Block).collect();
            if invoke == Some(pair.before.step) {
                exits.extend(landing_pads(mir_blocks, position));
            }
            if op.form.barrier && op.form.terminator {
                // A branch that names no block is indirect, and may go to any successor.
                if op.targets.is_empty() {
                    exits.extend(ordinary_successors(mir_blocks, position));
                }
                self.end_block(exits);
            } else if !exits.is_empty() {
                exits.push(Exit::Onward);
                self.end_block(exits);
            }
        }
        self.original_steps(&old_steps[old_next..]);
        self.added_steps(&new_steps[new_next..])?;

        let exits = final_exits(mir_blocks, position, &self.blocks[first_block..]);
        self.end_block(exits);
        Ok(())
    }

    /// Adds steps from before the pass that have no partners.
    fn original_steps(&mut self, steps: &[Step]) {
        for step in steps {
            self.draft.current.before = step.span();
            match step {
                Step::Moves(moves) => self.draft.original_moves(moves),
                Step::Op(op) if op.kind == OpKind::Remat => self.draft.original_remat(op),
                Step::Op(op) => self.draft.deleted_op(op),
            }
        }
    }

    /// Adds steps from after the pass that have no partners.
    fn added_steps(&mut self, steps: &[Step]) -> Result<(), Unsupported> {
        for step in steps {
            self.draft.current.after = step.span();
            match step {
                Step::Moves(moves) => self.draft.added_moves(moves),
                Step::Op(op) if op.kind == OpKind::Remat => self.draft.added_remat(op)?,
                Step::Op(op) => self.draft.unpaired_op(op),
            }
        }
        Ok(())
    }

    /// Adds an instruction that neither function shows, and that reads or writes these registers.
    fn implied_inst(&mut self, opcode: &str, role: Role, registers: &[&str]) {
        let places: Vec<Place> = registers.iter().map(|name| self.register_named(name)).collect();
        let operands = places.iter().map(|place| self.draft.variable(role, place)).collect();
        let locations = places.iter().map(|place| self.draft.location(place)).collect();
        self.draft.add_kept(Inst::new(opcode, operands), locations);
    }

    fn register_named(&self, name: &str) -> Place {
        let tables = self.draft.tables;
        Place::physical(tables, tables.register(name).expect("a target names its own registers"))
    }

    fn end_block(&mut self, exits: Vec<Exit>) {
        self.draft.add_terminator();
        self.blocks.push(OpenBlock { end: self.draft.next_inst(), exits });
    }
}

/// The step of a block from which control goes to its landing pads, if it has any: the call that
/// its `EH_LABEL`s enclose, or else its last call.
fn find_invoke(steps: &[Step]) -> Option<usize> {
    let last = |steps: &[Step], test: fn(&Op) -> bool| {
        steps.iter().rposition(|step| step.op().is_some_and(test))
    };
    let closing_label = last(steps, |op| op.opcode == "EH_LABEL").unwrap_or(steps.len());
    let enclosed = last(&steps[..closing_label], |op| op.form.call || op.opcode == "INLINEASM");
    enclosed.or_else(|| last(steps, |op| op.form.call))
}

fn landing_pads(blocks: &[Block], position: usize) -> impl Iterator<Item = Exit> {
    let succs = blocks[position].succs.iter().copied();
    succs.filter(|&succ| blocks[succ].landing_pad).map(Exit::Block)
}

fn ordinary_successors(blocks: &[Block], position: usize) -> impl Iterator<Item = Exit> {
    let succs = blocks[position].succs.iter().copied();
    succs.filter(|&succ| !blocks[succ].landing_pad).map(Exit::Block)
}

/// Where control goes from the end of LLVM's block at this position: on to the next block, and to
/// any successor that none of its `earlier` parts leads to, so that no edge of LLVM's is lost.
fn final_exits(blocks: &[Block], position: usize, earlier: &[OpenBlock]) -> Vec<Exit> {
    let mut exits = Vec::new();
    for &succ in &blocks[position].succs {
        let exit = Exit::Block(succ);
        let falls_through = succ == position + 1 && !blocks[succ].landing_pad;
        if falls_through || !earlier.iter().any(|block| block.exits.contains(&exit)) {
            exits.push(exit);
        }
    }
    exits
}
