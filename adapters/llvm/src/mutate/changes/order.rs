//! Changes of which instructions there are, and in what order.

use super::super::listing::{Instruction, Line};
use super::Mutator;

impl Mutator<'_> {
    /// Chooses the line of an instruction that does not end its block.
    fn inner_line(&mut self) -> Option<usize> {
        let tables = self.catalogue.tables;
        self.line(|inst: &Instruction| !tables.form(&inst.opcode).is_some_and(|it| it.terminator))
    }

    /// A line near another, which may be in another block, before which an instruction may go.
    fn destination(&mut self, from: usize, reach: usize) -> Option<usize> {
        let lines = &self.listing.lines;
        let mut places = Vec::new();
        for to in from.saturating_sub(reach).max(1)..=(from + reach + 1).min(lines.len() - 1) {
            let previous = lines[to - 1].instruction();
            let is_past_end = previous.and_then(|it| self.form(it)).is_some_and(|it| it.terminator);
            let is_in_code = previous.is_some() || lines[to].instruction().is_some();
            if is_in_code && !is_past_end {
                places.push(to);
            }
        }
        self.random.pick(&places).copied()
    }

    pub(super) fn move_by(&mut self, reach: usize) -> Option<()> {
        let from = self.inner_line()?;
        let to = self.destination(from, reach)?;
        let moved = self.listing.lines.remove(from);
        self.listing.lines.insert(if to > from { to - 1 } else { to }, moved);
        Some(())
    }

    pub(super) fn delete(&mut self) -> Option<()> {
        let line = self.line(|_| true)?;
        self.listing.lines.remove(line);
        Some(())
    }

    /// Repeats an instruction some way off, as a rematerialization would. The repeat may lose the
    /// tag, and may write another register.
    pub(super) fn duplicate(&mut self) -> Option<()> {
        let from = self.inner_line()?;
        let reach = self.random.among(&[0, 4, 20]);
        let to = self.destination(from, reach)?;
        let mut repeat = self.inst(from).clone();
        if self.random.one_in(2) {
            repeat.tag = None;
        }
        if repeat.defs > 0 && self.random.one_in(3) {
            let other = self.peer(self.register_of(&repeat.operands[0])?)?;
            repeat.operands[0].value = self.catalogue.spelling(other);
        }
        self.listing.lines.insert(to, Line::Instruction(repeat.into()));
        Some(())
    }
}
