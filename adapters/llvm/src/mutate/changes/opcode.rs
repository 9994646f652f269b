//! Changes of an instruction's opcode.

use super::super::catalogue::shape;
use super::super::listing::{Instruction, Line, Operand};
use super::{Mutator, is_implied};
use crate::tables::{Form, RegisterId};

/// How many opcodes count as near to one by name.
const NEAR: usize = 10;

impl Mutator<'_> {
    /// Gives an instruction another opcode that takes the very same operands.
    pub(super) fn change_opcode(&mut self) -> Option<()> {
        let line = self.line(|inst| !inst.is_inline_assembly())?;
        let old = self.inst(line).clone();
        let keeps_registers = |new: &Instruction| {
            let mut pairs = new.operands.iter().zip(&old.operands[..old.explicit()]);
            pairs.all(|(new, old)| new.value == old.value)
        };
        let new = self.with_other_opcode(&old, &shape(&self.form(&old)?.operands), keeps_registers);
        *self.inst_mut(line) = new?;
        Some(())
    }

    /// Gives an instruction another opcode, and the wider or narrower registers that that takes.
    pub(super) fn change_width(&mut self) -> Option<()> {
        let line = self.line(|inst| !inst.is_inline_assembly())?;
        let old = self.inst(line).clone();
        let new = self.with_other_opcode(&old, &shape(&self.form(&old)?.operands), |_| true);
        *self.inst_mut(line) = new?;
        Some(())
    }

    /// Puts the address of a load in place of a later use of what it loads, or the address of a
    /// store in place of the def of what it stores.
    pub(super) fn fold(&mut self) -> Option<()> {
        let tables = self.catalogue.tables;
        let is_access = |inst: &Instruction| {
            tables.form(&inst.opcode).is_some_and(|form| form.load != form.store && !form.call)
        };
        let access_line = self.line(is_access)?;
        let access = self.inst(access_line).clone();
        let form = self.form(&access)?;
        let is_data = |index: usize| {
            let info = &form.operands[index];
            if form.load { info.def } else { !info.address && info.class().is_some() }
        };
        let data = (0..form.operands.len()).find(|&index| is_data(index))?;
        let register = self.register_of(access.operands.get(data)?)?;

        let (line, index) = self.partner(access_line, form, register)?;
        let mut inst = self.inst(line).clone();
        let mut letters = shape(&self.form(&inst)?.operands);
        if index >= letters.len() {
            return None;
        }
        let mut address = access.operands.get(..form.operands.len())?.to_vec();
        let mut address_letters = shape(&form.operands);
        address.remove(data);
        address_letters.remove(data);

        // A def and the use that is tied to it go to memory together.
        let mut replaced = index..index + 1;
        let tie = self.form(&inst)?.operands.get(1).and_then(|info| info.tied);
        if index <= 1 && tie == Some(0) {
            replaced = 0..2;
        }
        inst.defs -= usize::from(replaced.start < inst.defs);
        inst.operands.splice(replaced.clone(), address);
        letters.replace_range(replaced, &address_letters);
        inst.memory = access.memory;
        *self.inst_mut(line) = self.with_other_opcode(&inst, &letters, |_| true)?;
        if !self.random.one_in(4) {
            self.listing.lines.remove(access_line);
        }
        Some(())
    }

    /// The line and operand of the next use of what a load defines, or of the last def of what a
    /// store reads.
    fn partner(
        &self,
        access_line: usize,
        access: &Form,
        register: RegisterId,
    ) -> Option<(usize, usize)> {
        let lines: Vec<usize> = if access.load {
            (access_line + 1..self.listing.end_of_block(access_line)).collect()
        } else {
            (0..access_line).rev().collect()
        };
        for line in lines {
            let Line::Instruction(inst) = &self.listing.lines[line] else { return None };
            for index in 0..inst.explicit() {
                let named = self.register_of(&inst.operands[index]);
                if inst.is_def(index) == access.store
                    && named.is_some_and(|named| self.catalogue.tables.alias(named, register))
                {
                    return Some((line, index));
                }
            }
        }
        None
    }

    /// An instruction with some other opcode of a shape, which is mostly one with a like name.
    fn with_other_opcode(
        &mut self,
        old: &Instruction,
        shape: &str,
        fits: impl Fn(&Instruction) -> bool,
    ) -> Option<Instruction> {
        let opcodes = self.catalogue.nearest(&old.opcode, shape);
        let to_skip = self.random.below(NEAR).min(self.random.below(NEAR));
        let start = if self.random.one_in(4) { self.random.below(opcodes.len().max(1)) } else { 0 };
        let mut found = None;
        let fitting = opcodes[start..].iter().take(20 * NEAR);
        let fitting = fitting.filter_map(|opcode| self.with_opcode(old, opcode)).filter(fits);
        for new in fitting.take(to_skip + 1) {
            found = Some(new);
        }
        // LLVM keeps a tag through some rewrites, and not through others.
        let mut new = found?;
        if self.random.one_in(4) {
            new.tag = None;
        }
        Some(new)
    }

    /// An instruction with another opcode, and with the registers that that demands.
    fn with_opcode(&self, old: &Instruction, opcode: &str) -> Option<Instruction> {
        let form = self.catalogue.tables.form(opcode)?;
        let control = |form: &Form| (form.call, form.returns, form.terminator, form.barrier);
        if control(form) != control(self.form(old)?) {
            return None;
        }
        let mut operands = Vec::new();
        for (index, operand) in old.operands.iter().enumerate() {
            if is_implied(self.catalogue, old, index) {
                continue;
            }
            let mut operand = operand.clone();
            if let Some(class) = form.operands.get(index).and_then(|info| info.class())
                && let Some(register) = self.register_of(&operand)
            {
                operand.value = self.catalogue.spelling(self.catalogue.within(register, class)?);
            }
            operands.push(operand);
        }

        let mut implied = Vec::new();
        for (flag, registers) in
            [("implicit-def", &form.implicit_defs), ("implicit", &form.implicit_uses)]
        {
            for &register in registers {
                let value = self.catalogue.spelling(register);
                let had = old.operands.iter().find(|it| it.value == value && it.has(flag));
                let new = || Operand { flags: vec![flag.into()], ..Operand::plain(&value) };
                implied.push(had.cloned().unwrap_or_else(new));
            }
        }
        let explicit = old.explicit();
        operands.splice(explicit..explicit, implied);
        Some(Instruction { operands, opcode: opcode.into(), ..old.clone() })
    }
}
