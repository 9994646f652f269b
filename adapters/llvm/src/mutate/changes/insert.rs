//! Changes that write new copies, loads, stores and constants, from the target's patterns.

use super::super::listing::{Instruction, Line, Operand};
use super::{Mutator, Site};
use crate::tables::RegisterId;
use crate::targets::running::Access;

/// What goes into the blanks of a pattern. A register is made wider or narrower to fit its blank.
#[derive(Default)]
struct Blanks<'a> {
    to: Option<RegisterId>,
    from: Option<RegisterId>,
    base: &'a str,
    number: i64,
}

impl Mutator<'_> {
    /// The instruction of a pattern, if the registers fit it.
    fn filled(&self, pattern: &str, blanks: &Blanks) -> Option<Instruction> {
        let mut line = String::new();
        let mut rest = pattern;
        while let Some((before, blank)) = rest.split_once('<') {
            let (blank, after) = blank.split_once('>')?;
            line += before;
            line += &match blank.split_once(':') {
                Some((role, class)) => {
                    let register = if role == "to" { blanks.to? } else { blanks.from? };
                    let class = self.catalogue.tables.class(class)?;
                    self.catalogue.spelling(self.catalogue.within(register, class)?)
                }
                None if blank == "base" => blanks.base.into(),
                None => blanks.number.to_string(),
            };
            rest = after;
        }
        let inst = Instruction::read(&(line + rest))?;
        // Not every release has every opcode.
        self.form(&inst)?;
        Some(inst)
    }

    /// The instruction of one of the patterns that the registers fit.
    fn any_filled(&mut self, patterns: &[&str], blanks: &Blanks) -> Option<Instruction> {
        let fitting: Vec<_> = patterns.iter().filter_map(|it| self.filled(it, blanks)).collect();
        self.random.pick(&fitting).cloned()
    }

    /// One of the target's accesses that fits a register.
    fn access_for(&mut self, register: RegisterId) -> Option<&'static Access> {
        let blanks = Blanks { to: Some(register), ..Blanks::default() };
        let accesses = self.catalogue.target.accesses.iter();
        let fitting: Vec<_> =
            accesses.filter(|it| self.filled(it.load, &blanks).is_some()).collect();
        self.random.pick(&fitting).copied()
    }

    /// A load or a store, which mostly has a memory operand if it is of the stack.
    fn access(&mut self, pattern: &str, bytes: u32, blanks: &Blanks) -> Option<Instruction> {
        let mut inst = self.filled(pattern, blanks)?;
        if blanks.base.starts_with('%') && !self.random.one_in(8) {
            let (verb, side) = if inst.defs > 0 { ("load", "from") } else { ("store", "into") };
            inst.memory = format!("({verb} (s{}) {side} {})", 8 * bytes, blanks.base);
        }
        Some(inst)
    }

    fn insert(&mut self, line: usize, inst: Instruction) {
        self.listing.lines.insert(line, Line::Instruction(inst.into()));
    }

    /// Chooses a line that a new instruction may go before.
    fn place(&mut self) -> Option<usize> {
        let line = self.line(|_| true)?;
        let previous = self.listing.lines[line - 1].instruction().and_then(|it| self.form(it));
        if previous.is_some_and(|form| form.terminator) { None } else { Some(line) }
    }

    /// A register for a new instruction to write: one that is in use, or any other.
    fn victim(&mut self, line: usize) -> Option<RegisterId> {
        let near = self.register_near(line)?;
        if self.random.one_in(3) { Some(near) } else { self.any_peer(near) }
    }

    pub(super) fn insert_copy(&mut self) -> Option<()> {
        let line = self.place()?;
        let from = self.register_near(line);
        let to = if self.random.one_in(2) { from } else { self.victim(line) };
        let blanks = Blanks { to, from, ..Blanks::default() };
        let copy = self.any_filled(self.catalogue.target.copies, &blanks)?;
        self.insert(line, copy);
        Some(())
    }

    pub(super) fn insert_constant(&mut self) -> Option<()> {
        let line = self.place()?;
        let blanks = Blanks { to: self.victim(line), number: 1, ..Blanks::default() };
        let constant = self.any_filled(self.catalogue.target.constants, &blanks)?;
        self.insert(line, constant);
        Some(())
    }

    /// Adds a load or a store, of the stack or through a register.
    pub(super) fn insert_access(&mut self, pattern: fn(&Access) -> &'static str) -> Option<()> {
        let line = self.place()?;
        let register = self.victim(line)?;
        let access = self.access_for(register)?;
        let base = if self.random.one_in(4) {
            let pointers = self.catalogue.tables.class(self.catalogue.target.banks[0])?;
            let near = self.register_near(line)?;
            self.catalogue.spelling(self.catalogue.within(near, pointers)?)
        } else {
            self.stack_object()?
        };
        let blanks = Blanks { to: Some(register), from: Some(register), base: &base, number: 0 };
        let mut inst = self.access(pattern(access), access.bytes, &blanks)?;
        if inst.defs > 0 && inst.memory.is_empty() && self.random.one_in(2) {
            inst.memory = format!("(dereferenceable invariant load (s{}))", 8 * access.bytes);
        }
        self.insert(line, inst);
        Some(())
    }

    /// Writes a copy or a constant in another way, which may do the same or nearly.
    pub(super) fn respell(&mut self) -> Option<()> {
        let tables = self.catalogue.tables;
        let takes_any = self.random.one_in(6);
        let line = self.line(|inst| {
            let is_remat = tables.form(&inst.opcode).is_some_and(|form| form.remat && !form.load);
            let is_move = inst.opcode == "COPY" || inst.explicit() <= 2;
            inst.defs == 1 && (is_move || is_remat || takes_any)
        })?;
        let old = self.inst(line);
        let inputs = &old.operands[1..old.explicit()];
        let blanks = Blanks {
            to: self.register_of(&old.operands[0]),
            from: inputs.iter().rev().find_map(|operand| self.register_of(operand)),
            number: inputs.iter().find_map(Operand::immediate).unwrap_or(0),
            base: "",
        };
        let tag = old.tag;
        let target = self.catalogue.target;
        let is_copy = blanks.from.is_some() && !self.random.one_in(8);
        let new =
            self.any_filled(if is_copy { target.copies } else { target.constants }, &blanks)?;
        let tag = if self.random.one_in(2) { tag } else { None };
        *self.inst_mut(line) = Instruction { tag, ..new };
        Some(())
    }

    /// Spills an input and reloads it, just before it is read.
    pub(super) fn round_trip(&mut self) -> Option<()> {
        let site = self.register_site(|inst, index| !inst.is_def(index))?;
        let register = self.register_of(self.operand(site))?;
        let stored = self.access_for(register)?;
        let loaded = if self.random.one_in(4) { self.access_for(register)? } else { stored };
        let slot = match self.random.below(6) {
            0 | 1 => self.stack_object()?,
            2 => self.new_slot(stored.bytes.div_ceil(2))?,
            _ => self.new_slot(stored.bytes)?,
        };
        let blanks = Blanks { to: Some(register), from: Some(register), base: &slot, number: 0 };
        let load = self.access(loaded.load, loaded.bytes, &blanks)?;
        let store = self.access(stored.store, stored.bytes, &blanks)?;
        self.insert(site.line, load);
        self.insert(site.line, store);
        Some(())
    }

    pub(super) fn detour(&mut self) -> Option<()> {
        let of_assembly = self.random.one_in(4);
        let site = self.register_site(|inst, index| {
            !inst.operands[index].is_implicit() && (inst.is_inline_assembly() || !of_assembly)
        })?;
        if self.random.one_in(2) {
            self.operand_mut(site).remove("early-clobber");
            self.operand_mut(site).tie = None;
        }
        self.detour_at(site)
    }

    /// Gives an operand another register, with a copy to that before, or from that afterwards.
    pub(super) fn detour_at(&mut self, site: Site) -> Option<()> {
        let old = self.register_of(self.operand(site))?;
        let new = if self.random.one_in(3) {
            let on_line = self.registers_on(site.line..site.line + 1);
            let other = *self.random.pick(&on_line)?;
            self.catalogue.renamed(old, &self.catalogue.renaming(old, other))?
        } else {
            self.any_peer(old)?
        };
        self.set_register(site, new);
        let is_def = self.inst(site.line).is_def(site.operand);
        let (to, from) = if is_def { (old, new) } else { (new, old) };
        let copy = if self.random.one_in(3) {
            let blanks = Blanks { to: Some(to), from: Some(from), ..Blanks::default() };
            self.any_filled(self.catalogue.target.copies, &blanks)?
        } else {
            let (to, from) = (self.catalogue.spelling(to), self.catalogue.spelling(from));
            Instruction::read(&format!("{to} = COPY {from}"))?
        };
        self.insert(site.line + usize::from(is_def), copy);
        Some(())
    }

    /// Changes all spills and reloads of one slot alike: to another width, or another offset.
    pub(super) fn change_slot_accesses(&mut self) -> Option<()> {
        let site = self.site(|inst, index| inst.operands[index].is_stack_object())?;
        let slot = self.operand(site).value.clone();
        let mut sites = Vec::new();
        for (line, inst) in self.listing.instructions() {
            let found = inst.operands.iter().position(|operand| operand.value == slot);
            sites.extend(found.map(|operand| Site { line, operand }));
        }
        if self.random.one_in(3) {
            return self.shift_accesses(&sites);
        }
        let first = *self.registers_on(site.line..site.line + 1).first()?;
        let access = self.access_for(first)?;
        for Site { line, .. } in sites {
            let form = self.form(self.inst(line))?;
            let [register] = self.registers_on(line..line + 1)[..] else { continue };
            let pattern = if form.load { access.load } else { access.store };
            let blanks =
                Blanks { to: Some(register), from: Some(register), base: &slot, number: 0 };
            *self.inst_mut(line) = self.access(pattern, access.bytes, &blanks)?;
        }
        Some(())
    }

    /// Sets the offset, which is the first 0 after the slot, of each of some accesses.
    fn shift_accesses(&mut self, sites: &[Site]) -> Option<()> {
        let offset = self.random.among(&[1, 2, 4, 8, 16, 128, -8]);
        for site in sites {
            let mut later = self.inst_mut(site.line).operands[site.operand..].iter_mut();
            later.find(|operand| operand.value == "0")?.value = offset.to_string();
        }
        Some(())
    }
}
