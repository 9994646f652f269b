//! Puts a wrong read into words: what was wanted, what was there, and what put it there.

use std::ops::Range;

use regproof_ir::view::{EditView, View};
use regproof_ir::{
    Edit, EditId, Fault, InstId, Location, Operand, Path, Point, Rule, Site, Var, operand_name,
};

use super::bytes::{Bytes, Origin, Stored, Writer};
use crate::subject::Subject;

/// An operand being read from a location.
pub struct Read {
    pub inst: InstId,
    pub operand: usize,
    /// The operand, or the edit that repeats its instruction.
    pub site: Site,
    pub location: Location,
}

/// A read that found other bits than the original's.
pub struct Mismatch {
    pub read: Read,
    /// The index of the first byte that differs.
    pub first_wrong: usize,
    pub wanted: Bytes,
    pub found: Vec<Stored>,
}

impl Mismatch {
    /// The fault, for a run that came along `path`.
    pub fn explain(self, subject: &Subject, path: Path) -> Fault {
        let inst = &subject.function().insts[self.read.inst];
        let operand = &inst.operands[self.read.operand];
        let name = operand_name(subject.machine(), operand);
        let place = subject.machine().location_name(self.read.location);
        let wrong = self.wrong_bytes();

        let is_original = self.read.site == Site::Operand(self.read.inst, self.read.operand);
        let reader = if is_original { "" } else { "the remat of " };
        let holder = if wrong.len() == self.found.len() {
            format!("{place} holds")
        } else {
            format!("bits {}..{} of {place} hold", wrong.start * 8, wrong.end * 8)
        };
        let content = self.content(subject, operand, &wrong);
        let message =
            format!("{reader}`{}` reads {name} from {place}, but {holder} {content}", inst.opcode);
        let mut fault = Fault::new(Rule::WrongValue, self.read.site, message);
        fault.labels[0].text = format!("expected {name}");

        if let Some(edit) = self.edit_that_never_ran(subject, &path) {
            let remark = "this stands after the terminator, and never runs";
            fault = fault.also(Site::Edit(edit), remark);
        }
        fault.path = Some(path);

        let found = self.found[wrong.start];
        let (site, was_moved_here) = match found.writer {
            Writer::Nobody => return fault,
            Writer::Inst(inst) => (Site::Inst(inst), false),
            Writer::Edit(edit) => {
                (Site::Edit(edit), self.moves_here(&subject.allocation().edits[edit].1))
            }
        };
        // A move that brings rubbish from elsewhere is not what destroyed the value.
        let was_destroyed = found.byte.origin == Origin::Rubbish && !was_moved_here;
        let verb = if was_destroyed { "destroyed" } else { "written" };
        fault.also(site, format!("{place} was last {verb} here"))
    }

    /// The bytes around the first wrong one that came from the same place with it.
    fn wrong_bytes(&self) -> Range<usize> {
        // Consecutive bytes of one result have the same source, once their position is taken off.
        let source = |at: usize| {
            let Stored { byte, writer } = self.found[at];
            let origin = match byte.origin {
                Origin::Def { inst, operand, byte } => {
                    Origin::Def { inst, operand, byte: byte.wrapping_sub(at as u16) }
                }
                Origin::Entry | Origin::Rubbish | Origin::Zeros => byte.origin,
            };
            (origin, writer)
        };
        let wrong_source = source(self.first_wrong);
        let mut bytes = self.first_wrong..self.first_wrong + 1;
        while bytes.start > 0 && source(bytes.start - 1) == wrong_source {
            bytes.start -= 1;
        }
        while bytes.end < self.found.len() && source(bytes.end) == wrong_source {
            bytes.end += 1;
        }
        bytes
    }

    /// What the `wrong` bytes hold, in the place of the operand `wanted`.
    fn content(&self, subject: &Subject, wanted: &Operand, wrong: &Range<usize>) -> String {
        let found = self.found[wrong.start];
        match found.byte.origin {
            Origin::Entry if found.writer == Writer::Nobody => match wanted.var {
                Var::Physical(_) => "what it held on entry".into(),
                Var::Value(_) => "no value: nothing has written it".into(),
            },
            Origin::Entry => "bits from a place that nothing had written".into(),
            Origin::Rubbish => "rubbish".into(),
            Origin::Zeros => "zeros".into(),
            Origin::Def { inst, operand, byte } => {
                let def = &subject.function().insts[inst].operands[usize::from(operand)];
                let def_bytes = subject.function().operand_bytes(subject.machine(), def).len();
                let start = usize::from(byte);
                let mut words = String::new();
                if start > 0 || wrong.len() != def_bytes {
                    words += &format!("bits {}..{} of ", start * 8, (start + wrong.len()) * 8);
                }
                // The right def made them, but on an earlier trip round a loop.
                if self.wanted[wrong.start].is_some_and(|byte| byte.origin == found.byte.origin) {
                    words += "an earlier ";
                }
                words + &operand_name(subject.machine(), def)
            }
        }
    }

    /// A move to the location that was read, which stands after the terminator of a block of the
    /// path. The allocator most likely meant it to run.
    fn edit_that_never_ran(&self, subject: &Subject, path: &Path) -> Option<EditId> {
        let visited = path.blocks(subject.function());
        subject.allocation().edits.rposition(|(point, edit)| match point {
            Point::Past(block) => visited.contains(block) && self.moves_here(edit),
            Point::Before(_) | Point::Edge(..) => false,
        })
    }

    fn moves_here(&self, edit: &Edit) -> bool {
        match edit.view() {
            EditView::Move(edit) => edit.to == self.read.location,
            EditView::Remat(_) => false,
        }
    }
}
