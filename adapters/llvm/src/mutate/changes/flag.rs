//! Changes of what the code says of itself, which later passes believe.

use super::super::listing::{Instruction, Line};
use super::Mutator;

const INSTRUCTION_FLAGS: [&str; 8] =
    ["frame-setup", "frame-destroy", "nsw", "nuw", "nofpexcept", "nnan", "reassoc", "nsz"];

/// What may be replaced in a memory operand, and by what.
const MEMORY_EDITS: [(&str, &str); 12] = [
    ("(load", "(dereferenceable invariant load"),
    ("(load", "(volatile load"),
    ("(store", "(volatile store"),
    ("(volatile ", "("),
    ("(dereferenceable load", "(dereferenceable invariant load"),
    ("(s64)", "(s32)"),
    ("(s64)", "(s8)"),
    ("(s32)", "(s64)"),
    ("(s32)", "(s8)"),
    ("(s128)", "(s64)"),
    ("(s16)", "(s32)"),
    ("(s8)", "(s32)"),
];

impl Mutator<'_> {
    /// Adds a flag to a register operand that may have it, or removes it.
    pub(super) fn toggle(
        &mut self,
        flag: &str,
        may_have_it: impl Fn(&Instruction, usize) -> bool,
    ) -> Option<()> {
        // Few operands have any one flag, so those that do are sought out.
        let removes = self.random.one_in(3);
        let site = self.register_site(|inst, index| {
            may_have_it(inst, index) && inst.operands[index].has(flag) == removes
        })?;
        self.operand_mut(site).toggle(flag);
        Some(())
    }

    /// Half of the time, an input that now calls itself undefined also goes to another register.
    pub(super) fn toggle_undef(&mut self) -> Option<()> {
        let site = self.register_site(|inst, index| !inst.is_def(index))?;
        self.operand_mut(site).toggle("undef");
        if self.random.one_in(2) {
            let other = self.peer(self.register_of(self.operand(site))?)?;
            self.set_register(site, other);
        }
        Some(())
    }

    /// Unties an input of inline assembly, and half of the time gives it another register.
    pub(super) fn change_tie(&mut self) -> Option<()> {
        let site = self.register_site(|inst, index| inst.operands[index].tie.is_some())?;
        self.operand_mut(site).tie = None;
        if self.random.one_in(2) {
            self.detour_at(site)?;
        }
        Some(())
    }

    pub(super) fn toggle_instruction_flag(&mut self) -> Option<()> {
        let line = self.line(|_| true)?;
        let flag = self.random.among(&INSTRUCTION_FLAGS);
        let flags = &mut self.inst_mut(line).flags;
        if flags.pop().is_none() {
            flags.push(flag.into());
        }
        Some(())
    }

    pub(super) fn change_memory_operand(&mut self) -> Option<()> {
        let line = self.line(|inst| !inst.memory.is_empty())?;
        let old = self.inst(line).memory.clone();
        let new = match self.random.below(5) {
            0 => String::new(),
            // It claims to touch what another instruction does.
            1 | 2 => {
                let others: Vec<_> =
                    self.listing.instructions().map(|(_, it)| &it.memory).collect();
                self.random.among(&others).clone()
            }
            _ => {
                let edits: Vec<_> = MEMORY_EDITS.iter().filter(|it| old.contains(it.0)).collect();
                let (from, to) = self.random.pick(&edits)?;
                old.replace(from, to)
            }
        };
        self.inst_mut(line).memory = new;
        Some(())
    }

    /// Adds a register to a block's list of those that are live, removes one, or narrows one.
    pub(super) fn change_live_ins(&mut self) -> Option<()> {
        let lines = &self.listing.lines;
        let lists: Vec<usize> =
            (0..lines.len()).filter(|&at| matches!(lines[at], Line::LiveIns(_))).collect();
        let line = *self.random.pick(&lists)?;
        let Line::LiveIns(mut registers) = self.listing.lines[line].clone() else { return None };
        let chosen = self.random.pick(&registers)?.clone();
        let register = self.catalogue.tables.register(&chosen[1..]);
        let choice = self.random.below(4);
        if choice > 0 {
            registers.retain(|listed| *listed != chosen);
        }
        let added = match choice {
            0 => Some(self.peer(register?)?),
            1 => Some(self.overlapping(register?)?),
            _ => None,
        };
        registers.extend(added.map(|added| self.catalogue.spelling(added)));
        self.listing.lines[line] = Line::LiveIns(registers);
        self.focus = Some(line + 2);
        Some(())
    }
}
