//! Puts a wrong read into words: what was wanted, what was there, and what put it there.

use regproof_ir::{Edit, InstId, Location, Point, Site};

use super::run::{Byte, Origin, Writer};
use crate::rules::operand_name;
use crate::{Fault, Path, Rule, Subject};

/// A read that found other bits than the original's.
pub struct Mismatch {
    pub inst: InstId,
    pub operand: usize,
    /// The operand, or the edit that repeats its instruction.
    pub site: Site,
    pub location: Location,
    /// The first byte that differs.
    pub byte: usize,
    pub wanted: Vec<Option<(u8, Origin)>>,
    pub found: Vec<Byte>,
}

impl Mismatch {
    pub fn explain(self, subject: &Subject, path: Path) -> Fault {
        let Subject { machine, function, .. } = *subject;
        let inst = &function.insts[self.inst];
        let (name, place) = (
            operand_name(machine, &inst.operands[self.operand]),
            machine.location_name(self.location),
        );
        let (low, high) = self.extent();
        let found = self.found[low];
        let holder = match (low, high) == (0, self.found.len()) {
            true => format!("{place} holds"),
            false => format!("bits {}..{} of {place} hold", low * 8, high * 8),
        };
        let content = match found.origin {
            Origin::Entry
                if found.writer == Writer::Nobody
                    && inst.operands[self.operand].value().is_none() =>
            {
                "what it held on entry".into()
            }
            Origin::Entry if found.writer == Writer::Nobody => {
                "no value: nothing has written it".into()
            }
            Origin::Entry => "bits from a place that nothing had written".into(),
            Origin::Rubbish => "rubbish".into(),
            Origin::Zeros => "zeros".into(),
            Origin::Def(def, index, byte) => {
                let operand = &function.insts[def].operands[usize::from(index)];
                let stale = self.wanted[low].is_some_and(|(_, origin)| origin == found.origin);
                let whole =
                    byte == 0 && function.operand_bytes(machine, operand).len() == high - low;
                let bits =
                    format!("bits {}..{} of ", byte * 8, (usize::from(byte) + high - low) * 8);
                format!(
                    "{}{}{}",
                    if whole { "" } else { &bits },
                    if stale { "an earlier " } else { "" },
                    operand_name(machine, operand)
                )
            }
        };
        let reader = if matches!(self.site, Site::Edit(_)) { "the remat of " } else { "" };
        let message =
            format!("{reader}`{}` reads {name} from {place}, but {holder} {content}", inst.opcode);
        let mut fault = Fault::new(Rule::WrongValue, self.site, message);
        fault.labels[0].text = format!("expected {name}");
        let visited = path.blocks(function);
        fault.path = Some(path);
        let fills = |edit: &Edit| matches!(edit, Edit::Move(moved) if moved.to == self.location);
        let never_runs =
            |point: &Point| matches!(point, Point::Past(block) if visited.contains(block));
        let edits = &subject.allocation.edits;
        if let Some(edit) = edits.rposition(|(point, edit)| never_runs(point) && fills(edit)) {
            fault =
                fault.also(Site::Edit(edit), "this stands after the terminator, and never runs");
        }
        let carried = matches!(found.writer, Writer::Edit(edit) if fills(&edits[edit].1));
        let verb =
            if found.origin == Origin::Rubbish && !carried { "destroyed" } else { "written" };
        match found.writer {
            Writer::Nobody => fault,
            Writer::Inst(inst) => {
                fault.also(Site::Inst(inst), format!("{place} was last {verb} here"))
            }
            Writer::Edit(edit) => {
                fault.also(Site::Edit(edit), format!("{place} was last {verb} here"))
            }
        }
    }

    /// The bytes around the first wrong one that came from the same place, and are wrong with it.
    fn extent(&self) -> (usize, usize) {
        let source = |at: usize| match self.found[at].origin {
            Origin::Def(inst, operand, byte) => {
                (Origin::Def(inst, operand, byte.wrapping_sub(at as u16)), self.found[at].writer)
            }
            origin => (origin, self.found[at].writer),
        };
        let alike = |at: &usize| source(*at) == source(self.byte);
        let low = (0..self.byte).rev().take_while(alike).last().unwrap_or(self.byte);
        (low, (self.byte..self.found.len()).take_while(alike).count() + self.byte)
    }
}
