//! Changes of one operand.

use super::super::listing::{Instruction, Operand};
use super::{Mutator, Site};
use crate::tables::RegisterId;

/// Symbols that every program declares.
const SYMBOLS: [&[&str]; 2] =
    [&["@rp_near", "@rp_far", "@rp_table"], &["@rp_two", "@rp_ten", "@rp_float"]];

/// The operands that are a number of something in the function.
const NUMBERED: [&str; 3] = ["%const.", "%jump-table.", "%bb."];

fn is_symbol(operand: &Operand) -> bool {
    operand.value.starts_with('@')
        || NUMBERED.iter().any(|prefix| operand.value.starts_with(prefix))
}

impl Mutator<'_> {
    pub(super) fn change_register(&mut self) -> Option<()> {
        let site = self.register_site(|_, _| true)?;
        let old = self.register_of(self.operand(site))?;
        let new = if self.random.one_in(2) {
            let near = self.register_near(site.line)?;
            self.catalogue.renamed(old, &self.catalogue.renaming(old, near))?
        } else {
            self.peer(old)?
        };
        self.set_register(site, new);
        Some(())
    }

    /// Puts a part of a register in its place, or a register that it is a part of.
    pub(super) fn change_part(&mut self) -> Option<()> {
        let site = self.register_site(|_, _| true)?;
        let new = self.overlapping(self.register_of(self.operand(site))?)?;
        self.set_register(site, new);
        Some(())
    }

    /// A register that overlaps this one, and is at most a pair.
    pub(super) fn overlapping(&mut self, register: RegisterId) -> Option<RegisterId> {
        let tables = self.catalogue.tables;
        let mut aliases = Vec::new();
        for (other, facts) in tables.registers.iter_enumerated() {
            if other != register && facts.members.len() <= 2 && tables.alias(register, other) {
                // Tuples would outnumber the parts.
                let times = if facts.is_tuple() { 1 } else { 4 };
                aliases.extend(std::iter::repeat_n(other, times));
            }
        }
        self.random.pick(&aliases).copied()
    }

    pub(super) fn use_reserved(&mut self) -> Option<()> {
        let site = self.register_site(|_, _| true)?;
        let new = self.reserved_peer(self.register_of(self.operand(site))?)?;
        self.set_register(site, new);
        self.operand_mut(site).remove("renamable");
        Some(())
    }

    /// Lets two inputs trade places.
    pub(super) fn commute(&mut self) -> Option<()> {
        let is_input = |inst: &Instruction, index: usize| {
            index < inst.explicit()
                && !inst.is_def(index)
                && inst.operands[index].register().is_some()
        };
        let first = self.register_site(is_input)?;
        let inst = self.inst(first.line);
        let others: Vec<usize> =
            (first.operand + 1..inst.operands.len()).filter(|&it| is_input(inst, it)).collect();
        let second = Site { operand: *self.random.pick(&others)?, ..first };
        let (own, other) = (self.operand(first).clone(), self.operand(second).clone());
        *self.operand_mut(first) = Operand { tie: own.tie, ..other.clone() };
        *self.operand_mut(second) = Operand { tie: other.tie, ..own };
        Some(())
    }

    pub(super) fn change_immediate(&mut self) -> Option<()> {
        let site = self.site(|inst, index| {
            // The immediates of inline assembly say how many operands follow, and llc relies on it.
            let is_layout = inst.is_inline_assembly() && index > 1;
            inst.operands[index].immediate().is_some() && !is_layout
        })?;
        let new = self.other_number(self.operand(site).immediate()?);
        self.operand_mut(site).value = new.to_string();
        Some(())
    }

    /// A number that is close to another, or is the same in some of its bits.
    pub(super) fn other_number(&mut self, old: i64) -> i64 {
        match self.random.below(8) {
            0 => old.wrapping_add(self.random.among(&[1, -1])),
            1 => old.wrapping_add(self.random.among(&[2, 4, 8, 16, 128, -4, -8])),
            2 => old ^ (1 << self.random.below(12)),
            3 => old ^ (1 << self.random.among(&[8, 16, 31, 32, 63])),
            4 => self.random.among(&[i64::from(old as i32), i64::from(old as u32)]),
            5 => self.random.among(&[i64::from(old as i8), i64::from(old as u8), !old]),
            6 => old.wrapping_mul(self.random.among(&[2, -1])),
            _ => self.random.among(&[0, 1]),
        }
    }

    /// Gives an address an index or a segment, or a register for its base.
    pub(super) fn change_address(&mut self) -> Option<()> {
        let site = self.site(|inst, index| {
            inst.operands[index].value == "$noreg" || inst.operands[index].is_stack_object()
        })?;
        let class = self.form(self.inst(site.line))?.operands.get(site.operand)?.class()?;
        let target = self.catalogue.target;
        let register = match self.random.below(3) {
            0 => self.catalogue.tables.register(self.random.pick(target.segments)?)?,
            1 => self.catalogue.tables.register(self.random.among(target.reserved))?,
            _ => self.register_near(site.line)?,
        };
        self.set_register(site, self.catalogue.within(register, class)?);
        Some(())
    }

    pub(super) fn change_slot(&mut self) -> Option<()> {
        let site = self.site(|inst, index| inst.operands[index].is_stack_object())?;
        let new = self.stack_object()?;
        let old = std::mem::replace(&mut self.operand_mut(site).value, new.clone());
        if !self.random.one_in(4) {
            self.inst_mut(site.line).rename_in_memory(&old, &new);
        }
        Some(())
    }

    /// Some spill slot, variable or argument on the stack.
    pub(super) fn stack_object(&mut self) -> Option<String> {
        let objects = self.values(Operand::is_stack_object);
        self.random.pick(&objects).cloned()
    }

    /// Names another global, constant, jump table or block, or adds an offset.
    pub(super) fn change_symbol(&mut self) -> Option<()> {
        let site = self.site(|inst, index| is_symbol(&inst.operands[index]))?;
        let old = self.operand(site).value.clone();
        let (name, offset) = old.split_at(old.find(' ').unwrap_or(old.len()));
        let takes_offset = name.starts_with('@') || name.starts_with("%const.");
        let new = if takes_offset && self.random.one_in(3) {
            format!("{name} + {}", self.random.among(&[4, 8, 16]))
        } else if let Some(prefix) = NUMBERED.iter().find(|prefix| name.starts_with(**prefix)) {
            let others = self.values(|operand| operand.value.starts_with(prefix));
            self.random.pick(&others)?.clone()
        } else {
            let alike = SYMBOLS.iter().find(|symbols| symbols.contains(&name))?;
            format!("{}{offset}", self.random.among(alike))
        };
        self.operand_mut(site).value = new;
        Some(())
    }

    pub(super) fn change_target_flags(&mut self) -> Option<()> {
        let site = self.site(|inst, index| {
            let operand = &inst.operands[index];
            is_symbol(operand) && !operand.value.starts_with("%bb.")
        })?;
        let mut flags = Vec::new();
        if !self.random.one_in(3) {
            let name = self.random.among(self.catalogue.target.target_flags);
            flags.push(format!("target-flags({name})"));
        }
        self.operand_mut(site).flags = flags;
        Some(())
    }

    /// Makes a call claim to preserve other registers. Half of the time a register is then renamed,
    /// which may rely on the claim.
    pub(super) fn change_mask(&mut self) -> Option<()> {
        let tables = self.catalogue.tables;
        let site =
            self.site(|inst, index| tables.masks.contains_key(&*inst.operands[index].value))?;
        let mut masks: Vec<String> = tables.masks.keys().map(|&name| name.into()).collect();
        masks.sort_unstable();
        let mut preserved = tables.masks[&*self.operand(site).value].clone();
        let near = self.register_near(site.line)?;
        preserved.extend(self.peer(near));
        let names: Vec<_> = preserved.iter().map(|&it| self.catalogue.spelling(it)).collect();
        masks.push(format!("CustomRegMask({})", names.join(",")));
        self.operand_mut(site).value = self.random.pick(&masks)?.clone();
        if self.random.one_in(2) {
            self.focus = None;
            self.rename_register()?;
        }
        Some(())
    }

    /// Adds or removes an implicit operand, or a clobber of inline assembly.
    pub(super) fn change_implicit(&mut self) -> Option<()> {
        if self.random.one_in(2) {
            let site = self.site(|inst, index| inst.operands[index].is_implicit())?;
            let inst = self.inst_mut(site.line);
            inst.operands.remove(site.operand);
            let previous = site.operand.checked_sub(1).map(|index| &inst.operands[index]);
            if previous
                .is_some_and(|it| it.value == "clobber" || it.value.ends_with("/* clobber */"))
            {
                inst.operands.remove(site.operand - 1);
            }
            return Some(());
        }
        let line = self.line(|inst| !inst.is_inline_assembly())?;
        let mut register = self.register_near(line)?;
        if self.random.one_in(2) {
            register = self.overlapping(register)?;
        }
        let flags = ["implicit", "implicit killed", "implicit-def", "implicit-def dead"];
        let text = format!("{} {}", self.random.among(&flags), self.catalogue.spelling(register));
        self.inst_mut(line).operands.push(Operand::read(&text));
        Some(())
    }
}

impl Instruction {
    /// Makes the memory operands name another object of the stack.
    pub(super) fn rename_in_memory(&mut self, old: &str, new: &str) {
        for end in [")", ",", " "] {
            self.memory = self.memory.replace(&format!("{old}{end}"), &format!("{new}{end}"));
        }
    }
}
