//! Takes from an instruction the operands that LLVM may find no register for.
//!
//! Its assembly has no operand that may be in memory, and each use there has a register to itself.
//! So an instruction that the case's machine can allocate may be one that LLVM can't, unless such
//! operands get instructions of their own.

use regproof_ir::{Constraint, Inst};

use super::writer::Writer;
use crate::unsupported::Unsupported;

pub struct Split {
    /// An instruction for each use that has been taken out.
    pub uses: Vec<Inst>,
    /// What is left of the instruction.
    pub rest: Inst,
    /// An instruction for each def that has been taken out.
    pub defs: Vec<Inst>,
}

impl Writer<'_> {
    pub fn split(&self, inst: &Inst) -> Result<Split, Unsupported> {
        let mut split = Split { uses: Vec::new(), rest: inst.clone(), defs: Vec::new() };
        // From the back, so that the operands still to come keep their indices.
        for index in (0..inst.operands.len()).rev() {
            if self.must_stand_alone(inst, index, &split.rest)? {
                split.take_out(index);
            }
        }
        Ok(split)
    }

    /// Whether an operand of `inst` must be taken out of `rest`, which is what is left of it so
    /// far.
    fn must_stand_alone(
        &self,
        inst: &Inst,
        index: usize,
        rest: &Inst,
    ) -> Result<bool, Unsupported> {
        let operand = &inst.operands[index];
        let Some(value) = operand.value() else { return Ok(false) };
        let class = match operand.constraint {
            Constraint::Class(class) => self.names.class(class)?,
            _ => self.class_of(operand, value)?,
        };
        if inst.operands.iter().any(|def| def.reused() == Some(index)) {
            return Ok(false);
        }
        if operand.constraint == Constraint::Any {
            return Ok(true);
        }
        if operand.writes() || matches!(operand.constraint, Constraint::Fixed(_)) {
            return Ok(false);
        }
        let reads = rest.operands.iter().filter(|other| other.reads() && other.var == operand.var);
        let is_read_again = reads.count() > 1;
        let registers = self.tables.classes[class].members.len();
        Ok(is_read_again && registers <= inst.operands.len() + inst.clobbers.len())
    }
}

impl Split {
    fn take_out(&mut self, index: usize) {
        let operand = self.rest.operands.remove(index);
        let alone = Inst::new("op", vec![operand]);
        if operand.writes() {
            self.defs.push(alone);
        } else {
            self.uses.push(alone);
        }
        for def in &mut self.rest.operands {
            if let Constraint::Reuse(input) = &mut def.constraint
                && usize::from(*input) > index
            {
                *input -= 1;
            }
        }
    }
}
