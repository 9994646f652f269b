//! Finds the copies that are sure to leave zeros above what they write.
//!
//! A `COPY` between two physical registers becomes an instruction, which zeroes what any write
//! does. One to a part of a virtual register may become nothing, if both ends get one register. It
//! then leaves zeros only if its source is *clean*: on every path, the last write there was by an
//! instruction that zeroed the bits above it. LLVM relies on that when it widens a value by a copy.
//!
//! Both functions are read by this one rule, so a copy means the same before and after a pass.

use std::ops::Range;

use index_vec::IndexVec;
use rustc_hash::FxHashSet;

use crate::translate::place::{CellId, Place};
use crate::translate::step::{Body, Move, MoveKind, Step};

/// Gives each such copy the kind [`MoveKind::Machine`].
pub fn settle(body: &mut Body) {
    let mut writes = None;
    let mut sure = Vec::new();
    for (block, steps) in body.blocks.iter().enumerate() {
        for (step, all) in steps.iter().enumerate() {
            let Step::Moves(all) = all else { continue };
            for (index, one) in all.moves.iter().enumerate() {
                let (MoveKind::Generic, Some(from)) = (one.kind, &one.from) else { continue };
                let zeroes = if one.to.register().is_some() {
                    from.register().is_some()
                } else if !one.to.zeroed.is_empty() && from.width() == one.to.width() {
                    let writes = writes.get_or_insert_with(|| Writes::of(body));
                    writes.is_clean(from, Point { block, step })
                } else {
                    false
                };
                if zeroes {
                    sure.push((block, step, index));
                }
            }
        }
    }
    for (block, step, index) in sure {
        if let Step::Moves(all) = &mut body.blocks[block][step] {
            all.moves[index].kind = MoveKind::Machine;
        }
    }
}

/// The point before a step.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Point {
    block: usize,
    step: usize,
}

struct Write<'s> {
    at: Point,
    place: &'s Place,
    by: Writer<'s>,
}

enum Writer<'s> {
    Op,
    Move(&'s Move),
    Phi,
}

/// The question whether some bytes of a cell have zeros above them, in the cell and beyond it.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Question {
    cell: CellId,
    bytes: Range<u32>,
    /// Where those zeros end in the cell.
    end: u32,
}

enum Answer {
    Yes,
    No,
    /// The same as to this question, before the write.
    As(Question),
}

struct Writes<'s, 'a> {
    body: &'s Body<'a>,
    /// In the order of the text.
    of_cell: IndexVec<CellId, Vec<Write<'s>>>,
    preds: Vec<Vec<usize>>,
}

impl<'s, 'a> Writes<'s, 'a> {
    fn of(body: &'s Body<'a>) -> Self {
        let mut writes = Self {
            body,
            of_cell: body.cells.all.iter().map(|_| Vec::new()).collect(),
            preds: vec![Vec::new(); body.blocks.len()],
        };
        for (block, steps) in body.blocks.iter().enumerate() {
            for &succ in &body.function.blocks[block].succs {
                writes.preds[succ].push(block);
            }
            for phi in &body.phis[block] {
                writes.add(Point { block, step: 0 }, &phi.to, Writer::Phi);
            }
            for (step, one) in steps.iter().enumerate() {
                let at = Point { block, step };
                match one {
                    Step::Op(op) => {
                        for def in op.defs() {
                            writes.add(at, &def.place, Writer::Op);
                        }
                    }
                    Step::Moves(all) => {
                        for one in &all.moves {
                            writes.add(at, &one.to, Writer::Move(one));
                        }
                    }
                }
            }
        }
        writes
    }

    fn add(&mut self, at: Point, place: &'s Place, by: Writer<'s>) {
        if let Some(cell) = place.cell() {
            self.of_cell[cell].push(Write { at, place, by });
        }
    }

    /// Follows a place back from a point, through copies, to every write that may be its last.
    fn is_clean(&self, place: &Place, at: Point) -> bool {
        let mut pending = vec![(self.ask_about(place), at)];
        let mut seen = FxHashSet::default();
        while let Some((answer, at)) = pending.pop() {
            let question = match answer {
                Answer::Yes => continue,
                Answer::No => return false,
                Answer::As(question) => question,
            };
            if let Some(write) = self.last_write(&question, at) {
                pending.push((self.answer(&question, write), write.at));
                continue;
            }
            if at.block == 0 {
                return false;
            }
            for &block in &self.preds[at.block] {
                if seen.insert((question.clone(), block)) {
                    pending.push((Answer::As(question.clone()), Point { block, step: usize::MAX }));
                }
            }
        }
        true
    }

    fn ask_about(&self, place: &Place) -> Answer {
        match place.cell() {
            Some(cell) if !self.body.cells[cell].is_spill_slot() => {
                let end = place.zeroed.last().map_or(place.bytes.end, |zeroed| zeroed.end);
                Answer::As(Question { cell, bytes: place.bytes.clone(), end })
            }
            None if place.is_zero(self.body.tables) => Answer::Yes,
            Some(_) | None => Answer::No,
        }
    }

    /// The last write in a block, before a point, that bears on a question.
    fn last_write(&self, question: &Question, at: Point) -> Option<&Write<'s>> {
        let writes = &self.of_cell[question.cell];
        let earlier = &writes[..writes.partition_point(|write| write.at < at)];
        let mut in_block = earlier.iter().rev().take_while(|write| write.at.block == at.block);
        in_block.find(|Write { place, .. }| {
            place.undef
                || (place.bytes.start < question.end && question.bytes.start < place.bytes.end)
        })
    }

    fn answer(&self, question: &Question, write: &Write) -> Answer {
        let written = write.place;
        let zeroes_rest = written.bytes.end == question.bytes.end
            || (written.bytes.end < question.bytes.end && !written.zeroed.is_empty());
        let is_exact =
            written.bytes.start == question.bytes.start && zeroes_rest && written.lost.is_empty();
        let one = match write.by {
            Writer::Op if is_exact => return Answer::Yes,
            Writer::Op | Writer::Phi => return Answer::No,
            Writer::Move(one) => one,
        };
        let Some(from) = one.from.as_ref().filter(|from| from.width() == written.width()) else {
            return Answer::No;
        };
        if is_exact {
            return match one.kind {
                MoveKind::Machine => Answer::Yes,
                MoveKind::Generic => self.ask_about(from),
                MoveKind::Narrow => Answer::No,
            };
        }
        // A wider move carries the zeros along.
        let covers =
            written.bytes.start <= question.bytes.start && question.end <= written.bytes.end;
        match self.ask_about(from) {
            Answer::As(source) if covers => {
                let moved = |byte: u32| byte - written.bytes.start + from.bytes.start;
                let bytes = moved(question.bytes.start)..moved(question.bytes.end);
                Answer::As(Question { cell: source.cell, bytes, end: moved(question.end) })
            }
            Answer::Yes if covers => Answer::Yes,
            Answer::As(_) | Answer::Yes | Answer::No => Answer::No,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::translate::sample::Sample;

    /// Whether a copy of `source` after these lines is sure to zero.
    fn zeroes(lines: &[&str], source: &str) -> bool {
        let copy = format!("undef %9.sub_32bit:gr64 = COPY {source}");
        let sample = Sample::new("x86-64", &[lines, &[&copy]].concat());
        let function = sample.parse();
        let body = sample.read(&function).unwrap();
        let Some(Step::Moves(last)) = body.blocks[0].last() else { panic!("a copy is a move") };
        last.moves[0].kind == MoveKind::Machine
    }

    #[test]
    fn a_source_is_clean_only_if_its_last_write_leads_back_to_one_that_zeroes() {
        assert!(zeroes(&["%0:gr32 = MOV32ri 1", "%1:gr32 = COPY %0"], "%1"));
        assert!(zeroes(&["%0:gr32 = COPY $eax", "%0:gr32 = NOT32r %0"], "%0"));
        let part = "undef %0.sub_32bit:gr64 = MOV32rr $eax";
        assert!(zeroes(&[part, "%1:gr64 = COPY %0"], "%1.sub_32bit"));

        assert!(!zeroes(&["%0:gr32 = MOV32ri 1", "%0:gr32 = COPY $eax"], "%0"));
        assert!(!zeroes(&["%0:gr32 = MOV32ri 1", "%0.sub_8bit:gr32 = MOV8ri 1"], "%0"));
        assert!(!zeroes(&["%0:gr64 = MOV64ri -1"], "%0.sub_32bit"));
        assert!(!zeroes(&[], "%0:gr32"));
    }
}
