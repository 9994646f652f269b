//! Walks both functions in step, block by block.
//!
//! Control can leave a block of LLVM's in the middle: at a conditional branch, or at a call that
//! unwinds. The model's block ends there, so that an edit after that point misses the edge.

use regproof_ir::{BlockId, Edge, Inst, Location, Operand, Role};

use super::Choices;
use super::model::Model;
use super::original::{constant, whole};
use super::pair::Pair;
use super::place::{Place, Store};
use super::step::{Nature, Op, Step};
use crate::Unsupported;

/// Where an edge goes.
#[derive(Clone, Copy, PartialEq)]
enum Target {
    /// To the start of LLVM's block at this position.
    Block(usize),
    /// To the rest of the same block.
    Onward,
}

/// For each block of the model: the number of instructions up to its end, and its successors.
type Ends<T> = Vec<(usize, Vec<T>)>;

impl<'s, 'a> Model<'s, 'a> {
    pub fn blocks(
        &mut self,
        pairs: &[Vec<Pair<'a>>],
        choices: &Choices,
    ) -> Result<Ends<Edge>, Unsupported> {
        let (mut ends, mut starts) = (Ends::new(), Vec::new());
        self.entry();
        self.end_block(&mut ends, vec![Target::Block(0)]);
        for (block, pairs) in pairs.iter().enumerate() {
            starts.push(ends.len());
            self.block(block, pairs, choices, &mut ends)?;
        }
        let edge = |from: usize, target| {
            let target = if let Target::Block(block) = target { starts[block] } else { from + 1 };
            Edge { target: BlockId::new(target), args: Vec::new() }
        };
        let resolve = |(from, (end, targets)): (usize, (usize, Vec<Target>))| {
            (end, targets.into_iter().map(|target| edge(from, target)).collect())
        };
        let ends: Ends<Edge> = ends.into_iter().enumerate().map(resolve).collect();
        self.origins.blocks = starts;
        Ok(ends)
    }

    fn named(&self, name: &str) -> Place {
        Place::physical(
            self.before.tables,
            self.before.tables.register(name).expect("every release has it"),
        )
    }

    fn entry(&mut self) {
        for (cell, slot) in
            self.before.cells.all.iter_enumerated().filter(|(_, cell)| cell.class.is_none())
        {
            self.undefine(&Place::new(Store::Cell(cell), 0..slot.bytes));
        }
        if let Some(zero) = self.before.tables.arch.facts().zero.map(|name| self.named(name)) {
            let value = self.stand_in(&zero);
            self.push(constant(whole(Role::Def, value), 0), None);
            self.assign(&zero, Some(whole(Role::Use, value)), true);
            let location = self.location(&zero, None);
            self.write_literal(location, zero.width(), 0);
        }
    }

    /// Adds an instruction of both functions that reads or writes these physical registers.
    fn implied(&mut self, opcode: &str, role: Role, names: &[&str]) {
        let operands: Vec<Operand> =
            names.iter().map(|name| self.variable(role, &self.named(name))).collect();
        let locations: Vec<Location> =
            names.iter().map(|name| self.location(&self.named(name), None)).collect();
        self.push(Inst::new(opcode, operands), Some(locations.into()));
    }

    fn end_block(&mut self, ends: &mut Ends<Target>, targets: Vec<Target>) {
        self.implied("end", Role::Use, &[]);
        ends.push((self.function.insts.len(), targets));
    }

    /// Where control may go from an op, if not only onward.
    fn exits(&self, block: usize, op: &Op, unwinds: bool) -> Option<Vec<Target>> {
        let blocks = &self.before.function.blocks;
        let succs = |pads: bool| {
            blocks[block]
                .succs
                .iter()
                .copied()
                .filter(move |&succ| blocks[succ].landing_pad == pads)
        };
        let mut targets = op.targets.clone();
        targets.extend(succs(true).filter(|_| unwinds));
        targets.extend(
            succs(false).filter(|_| op.form.barrier && op.form.terminator && op.targets.is_empty()),
        );
        let stops = op.form.barrier && op.form.terminator;
        (stops || !targets.is_empty()).then(|| {
            targets
                .into_iter()
                .map(Target::Block)
                .chain((!stops).then_some(Target::Onward))
                .collect()
        })
    }

    fn block(
        &mut self,
        block: usize,
        pairs: &[Pair<'a>],
        choices: &Choices,
        ends: &mut Ends<Target>,
    ) -> Result<(), Unsupported> {
        let (before, after, facts) = (self.before, self.after, self.before.tables.arch.facts());
        let (old, new, mir) =
            (&before.blocks[block], &after.blocks[block], &before.function.blocks[block]);
        self.spans = [mir.label.clone(), after.function.blocks[block].label.clone()];
        if mir.landing_pad {
            self.implied("the unwinder", Role::Def, &facts.exception);
        }
        // The call that may unwind is the one that the labels enclose.
        let last = |end: usize, test: fn(&Op) -> bool| {
            old[..end].iter().rposition(|step| step.op().is_some_and(test))
        };
        let label = last(old.len(), |op| op.opcode == "EH_LABEL").unwrap_or(old.len());
        let invoke = last(label, |op| op.form.call || op.opcode == "INLINEASM")
            .or_else(|| last(old.len(), |op| op.form.call));

        let (first, mut old_next, mut new_next) = (ends.len(), 0, 0);
        for pair in pairs {
            old[old_next..pair.before].iter().for_each(|step| self.original(step));
            new[new_next..pair.after].iter().try_for_each(|step| self.added(step))?;
            (old_next, new_next) = (pair.before + 1, pair.after + 1);
            let (Step::Op(from), Step::Op(to)) = (&old[pair.before], &new[pair.after]) else {
                unreachable!("only ops are paired")
            };
            self.spans = [from.span.clone(), to.span.clone()];
            if from.form.returns {
                self.implied("the epilogue", Role::Use, facts.frame);
            }
            self.paired(
                from,
                to,
                &pair.readings,
                choices.get(&to.span.start).copied().unwrap_or(0),
            )?;
            if let Some(targets) = self.exits(block, from, invoke == Some(pair.before)) {
                self.end_block(ends, targets);
            }
        }
        old[old_next..].iter().for_each(|step| self.original(step));
        new[new_next..].iter().try_for_each(|step| self.added(step))?;

        let taken = |succ: usize| {
            ends[first..].iter().any(|(_, targets)| targets.contains(&Target::Block(succ)))
        };
        let falls = |&succ: &usize| {
            !taken(succ) || (succ == block + 1 && !before.function.blocks[succ].landing_pad)
        };
        let targets = mir.succs.iter().copied().filter(falls).map(Target::Block).collect();
        self.end_block(ends, targets);
        Ok(())
    }

    fn original(&mut self, step: &Step) {
        self.spans[0] = step.span();
        match step {
            Step::Moves(moves) => self.original_moves(moves),
            Step::Op(op) if op.nature == Nature::Remat => self.original_remat(op),
            Step::Op(op) => self.deleted(op),
        }
    }

    fn added(&mut self, step: &Step) -> Result<(), Unsupported> {
        self.spans[1] = step.span();
        match step {
            Step::Moves(moves) => self.added_moves(moves),
            Step::Op(op) if op.nature == Nature::Remat => self.added_remat(op)?,
            Step::Op(op) => self.stranger(op),
        }
        Ok(())
    }
}
