//! Puts one instruction that clobbers every register in place of the values that fill them.
//!
//! A fault in a spill needs more live values than there are registers, and each value needs a def
//! and a use. Across such an instruction, one value is enough.

use std::rc::Rc;

use super::draft::{Block, Draft, Item, Reg};
use super::line::{Inst, Line, LineId, Operand};
use crate::tables::RegisterId;
use crate::write::opaque_defs;

/// The id of the line that clobbers. No line of the text starts there.
const CLOBBER: LineId = LineId(1);

impl Draft {
    /// Whether there are virtual registers to press, and no line that presses them yet.
    pub fn can_take_pressure(&self) -> bool {
        let mut lines = self.blocks.iter().flat_map(Block::lines);
        !self.facts.virtuals.is_empty() && lines.all(|line| line.id != CLOBBER)
    }

    /// Puts the line that clobbers before another.
    pub fn add_pressure(&mut self, before: LineId) {
        if !self.can_take_pressure() {
            return;
        }
        let is_place = |item: &Item| matches!(item, Item::Line(it) if it.id == before);
        for position in 0..self.blocks.len() {
            if let Some(index) = self.blocks[position].items.iter().position(is_place) {
                let line = Rc::new(self.clobbering_line());
                return self.blocks[position].items.insert(index, Item::Line(line));
            }
        }
    }

    fn clobbering_line(&self) -> Line {
        let tables = self.facts.tables;
        let mut clobbers = self.facts.no_cells();
        let mut defs = Vec::new();
        for reg in self.allocatable_roots() {
            clobbers.extend(self.facts.cells(Reg::Physical(reg)));
            defs.push((format!("${}", tables.registers[reg].name), None));
        }
        let text = opaque_defs(tables, &defs);
        let (opcode, operands) = text.split_once(' ').unwrap_or((&text, ""));
        let inst = Inst {
            opcode: opcode.into(),
            flags: String::new(),
            operands: vec![Operand::Other(operands.into())],
            results: 0,
            memory: String::new(),
        };
        Line { id: CLOBBER, insts: vec![inst], partner: None, clobbers: Some(clobbers) }
    }

    /// The whole registers that the draft's virtual registers may be given.
    fn allocatable_roots(&self) -> Vec<RegisterId> {
        let facts = &*self.facts;
        let tables = facts.tables;
        let mut classes = Vec::new();
        for operand in self.blocks.iter().flat_map(Block::lines).flat_map(|it| it.registers()) {
            if let Reg::Virtual(index) = operand.reg {
                classes.extend(tables.class(&facts.virtuals[index].class));
            }
        }
        classes.sort_unstable();
        classes.dedup();

        let special = tables.target.registers();
        let mut roots = Vec::new();
        for &member in classes.iter().flat_map(|&class| &tables.classes[class].members) {
            let root = tables.registers[member].root;
            let register = &tables.registers[root];
            let is_reserved = special.frame.contains(&register.name)
                || special.constant.contains(&register.name)
                || register.units.iter().any(|&unit| facts.ambient[unit as usize]);
            if !is_reserved && !register.is_tuple() && !roots.contains(&root) {
                roots.push(root);
            }
        }
        roots
    }
}
