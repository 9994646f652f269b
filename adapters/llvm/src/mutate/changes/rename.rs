//! Changes that rename a register or a slot consistently, as another allocation would. They are
//! right unless the new place is in use, is reserved or is lost on the way.

use std::ops::Range;
use std::rc::Rc;

use super::super::catalogue::Renaming;
use super::super::listing::{Instruction, Line};
use super::{Mutator, Site, is_implied};
use crate::tables::RegisterId;

impl Mutator<'_> {
    /// Renames a register from one of its defs to the next, or to the end of the block.
    pub(super) fn rename_value(&mut self) -> Option<()> {
        let def = self.register_site(|inst, index| inst.is_def(index))?;
        let old = self.register_of(self.operand(def))?;
        let end = self.end_of_value(def.line, old);
        let new = self.new_home(old, def.line..end + 1)?;
        let renaming = self.catalogue.renaming(old, new);

        // A def that is tied to an input takes that along, with a copy.
        let tied = self.tied_use(def);
        self.rename_on(def.line, &renaming, |index, is_def| is_def || Some(index) == tied)?;
        for line in def.line + 1..end {
            self.rename_on(line, &renaming, |_, _| true)?;
        }
        self.rename_on(end, &renaming, |_, is_def| !is_def)?;
        if tied.is_some() {
            let (new, old) = (self.catalogue.spelling(new), self.catalogue.spelling(old));
            let copy = Instruction::read(&format!("{new} = COPY {old}"))?;
            self.listing.lines.insert(def.line, Line::Instruction(copy.into()));
        }
        Some(())
    }

    /// The input that a def is tied to.
    fn tied_use(&self, def: Site) -> Option<usize> {
        let inst = self.inst(def.line);
        let by_mark = inst.operands.iter().position(|operand| operand.tie == Some(def.operand));
        let operands = &self.form(inst)?.operands;
        by_mark.or(operands.iter().position(|info| info.tied == Some(def.operand)))
    }

    /// The next line that gives a register a value that is not tied to its old one, or else the
    /// last line of the block.
    fn end_of_value(&self, start: usize, register: RegisterId) -> usize {
        let last = self.listing.end_of_block(start) - 1;
        for line in start + 1..last {
            let Some(inst) = self.listing.lines[line].instruction() else { continue };
            for (operand, text) in inst.operands.iter().enumerate() {
                let named = self.register_of(text);
                if inst.is_def(operand)
                    && named.is_some_and(|named| self.catalogue.tables.alias(named, register))
                    && self.tied_use(Site { line, operand }).is_none()
                {
                    return line;
                }
            }
        }
        last
    }

    /// Another register, which mostly is one that some lines do not name.
    fn new_home(&mut self, old: RegisterId, lines: Range<usize>) -> Option<RegisterId> {
        let tables = self.catalogue.tables;
        let named = self.registers_on(lines);
        let mut new = self.any_peer(old)?;
        for _ in 0..3 {
            if named.iter().any(|&other| tables.alias(other, new)) {
                new = self.peer(old)?;
            }
        }
        Some(new)
    }

    /// Renames a register, or lets two trade places, in the whole function or on some of its lines.
    pub(super) fn rename_register(&mut self) -> Option<()> {
        let site = self.register_site(|inst, index| inst.operands[index].has("renamable"))?;
        let old = self.register_of(self.operand(site))?;
        let lines = self.stretch(site.line);
        let new = self.new_home(old, lines.clone())?;
        let mut renaming = self.catalogue.renaming(old, new);
        if self.random.one_in(2) {
            renaming.extend(self.catalogue.renaming(new, old));
        }
        // An operand that is not `renamable` is where a convention wants it.
        let keeps_conventions = !self.random.one_in(4);
        for line in lines {
            let inst = self.listing.lines[line].instruction();
            let is_free: Vec<bool> = inst.map_or(Vec::new(), |inst| {
                inst.operands.iter().map(|operand| operand.has("renamable")).collect()
            });
            self.rename_on(line, &renaming, |index, _| is_free[index] || !keeps_conventions)?;
        }
        Some(())
    }

    /// All lines, or some around one.
    fn stretch(&mut self, line: usize) -> Range<usize> {
        let all = self.listing.lines.len();
        match self.random.below(4) {
            0 => line..all,
            1 => line..(line + self.random.between(2, 30)).min(all),
            _ => 0..all,
        }
    }

    /// Renames a line's live-ins, or those of its operands for whose place and role `wanted` holds.
    fn rename_on(
        &mut self,
        line: usize,
        renaming: &Renaming,
        wanted: impl Fn(usize, bool) -> bool,
    ) -> Option<()> {
        let catalogue = self.catalogue;
        let rename = |text: &mut String| {
            let end = text.find(':').unwrap_or(text.len());
            let Some(old) = catalogue.tables.register(text[..end].strip_prefix('$')?) else {
                return Some(());
            };
            text.replace_range(..end, &catalogue.spelling(catalogue.renamed(old, renaming)?));
            Some(())
        };
        match &mut self.listing.lines[line] {
            Line::LiveIns(registers) => {
                for register in registers {
                    rename(register)?;
                }
            }
            Line::Instruction(inst) => {
                for index in 0..inst.operands.len() {
                    let operand = &inst.operands[index];
                    let is_clobber = inst.is_inline_assembly() && operand.is_implicit();
                    if operand.register().is_some()
                        && wanted(index, inst.is_def(index))
                        && !is_clobber
                        && !is_implied(catalogue, inst, index)
                    {
                        let mut value = operand.value.clone();
                        rename(&mut value)?;
                        if value != operand.value {
                            Rc::make_mut(inst).operands[index].value = value;
                        }
                    }
                }
            }
            Line::Label(_) | Line::Other(_) => {}
        }
        Some(())
    }

    /// Makes some lines use another object of the stack, or lets two trade places there.
    pub(super) fn rename_slot(&mut self) -> Option<()> {
        let site = self.site(|inst, index| inst.operands[index].is_stack_object())?;
        let old = self.operand(site).value.clone();
        let new = if self.random.one_in(5) {
            let bytes = self.random.among(&[4, 8, 16]);
            self.new_slot(bytes)?
        } else {
            self.stack_object()?
        };
        let trades = self.random.one_in(3);
        let lines = self.stretch(site.line);
        for line in lines {
            let inst = self.listing.lines[line].instruction();
            let Some(index) = inst.and_then(Instruction::stack_operand) else { continue };
            let inst = self.inst_mut(line);
            let (from, to) = match &inst.operands[index].value {
                named if *named == old => (&old, &new),
                named if *named == new && trades => (&new, &old),
                _ => continue,
            };
            inst.operands[index].value = to.clone();
            inst.rename_in_memory(from, to);
        }
        Some(())
    }
}
