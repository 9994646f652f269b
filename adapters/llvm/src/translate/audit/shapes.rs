//! Registers that have one shape throughout a function, as the tiles of a matrix unit do.
//!
//! A later pass configures each such register for the shape of one of the values in it. So all the
//! values that an allocator gives it must have the same shape. After the fast allocator, that holds
//! only from one configuration to the next.

use rustc_hash::FxHashMap;

use crate::tables::RegisterId;
use crate::targets::meaning::Meaning;
use crate::translate::breach::InstructionBreach;
use crate::translate::objections::Objections;
use crate::translate::place::{CellId, Place};
use crate::translate::reading::Reading;
use crate::translate::step::{Body, Op, Step};
use crate::unsupported::Unsupported;

/// The number of rows, or of columns.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Number(i64),
    /// Whatever this virtual register holds.
    HeldBy(CellId),
}

type Shape = [Extent; 2];

#[derive(Default)]
pub struct Shapes {
    /// That of each such virtual register from before the pass, if it is known.
    of_cell: FxHashMap<CellId, Option<Shape>>,
    /// The first of those that each physical register has been seen to get, with its shape.
    of_register: FxHashMap<RegisterId, (CellId, Option<Shape>)>,
    reshapes: bool,
}

impl Shapes {
    pub fn of(before: &Body) -> Self {
        let mut shapes = Self { reshapes: before.rules.reshapes, ..Self::default() };
        let tables = before.tables;
        let Some(class) = tables.target.registers().shaped.and_then(|name| tables.class(name))
        else {
            return shapes;
        };
        for (id, cell) in before.cells.all.iter_enumerated() {
            if cell.class == Some(class) {
                shapes.of_cell.insert(id, shape_of(before, id));
            }
        }
        shapes
    }

    pub fn audit(&mut self, op: &Op, reading: &Reading, objections: &mut Objections) {
        if self.of_cell.is_empty() {
            return;
        }
        if self.reshapes {
            self.of_register.retain(|reg, _| !op.form.implicit_defs.contains(reg));
        }
        for (old, new) in reading.before.iter().zip(&reading.after) {
            let (Some(old), Some(new)) = (old.access(), new.access()) else { continue };
            let (Some(cell), Some(reg)) = (old.place.cell(), new.place.register()) else {
                continue;
            };
            let Some(&shape) = self.of_cell.get(&cell) else { continue };
            let (first_cell, first) = *self.of_register.entry(reg).or_insert((cell, shape));
            if first_cell == cell || (shape.is_some() && shape == first) {
                continue;
            }
            let differ = |pair| matches!(pair, (Extent::Number(a), Extent::Number(b)) if a != b);
            if shape.zip(first).is_some_and(|(own, first)| own.into_iter().zip(first).any(differ)) {
                let breach = InstructionBreach::OtherShape(op.opcode.into());
                objections.violate(breach, Some(old.span.clone()), Some(new.span.clone()));
            } else {
                objections.doubt(Unsupported::Shape(op.opcode.into()));
            }
        }
    }
}

/// The shape that the first op which defines a cell, or a cell that it is a copy of, gives it.
fn shape_of(body: &Body, mut cell: CellId) -> Option<Shape> {
    // A chain of copies that is longer has come round.
    for _ in 0..body.cells.all.len() {
        let defs = definitions(body, cell);
        if let Some(op) = defs.iter().find_map(|step| step.op()) {
            if let Some(spilled) = spilled_for(body, op) {
                cell = spilled;
                continue;
            }
            let extent = |index: usize| extent_of(body, &op.operands.get(index)?.access()?.place);
            return Some([extent(1)?, extent(2)?]);
        }
        cell = defs.iter().find_map(|step| step.instruction().uses().next()?.place.cell())?;
    }
    None
}

/// If an op is a reload that an earlier run of the allocator has made, the cell that was spilled.
fn spilled_for(body: &Body, reload: &Op) -> Option<CellId> {
    let is_transfer = |op: &Op| body.tables.target.meanings().transfer(op.opcode).is_some();
    let slot = reload.operands.get(1)?.literal().filter(|_| is_transfer(reload))?;
    let spills_there = |op: &&Op| {
        op.form.store
            && is_transfer(op)
            && op.operands.first().and_then(|it| it.literal()) == Some(slot)
    };
    body.ops().find(spills_there)?.operands.last()?.access()?.place.cell()
}

fn extent_of(body: &Body, place: &Place) -> Option<Extent> {
    let cell = place.cell()?;
    if let [Step::Op(op)] = definitions(body, cell)[..]
        && let Some(Meaning::Constant(constant)) = body.tables.target.meanings().of(op.opcode)
        && let Some(immediate) = op.operands.get(1).and_then(|it| it.literal()?.parse().ok())
        && let Some(number) = constant.value(&[immediate])
    {
        return Some(Extent::Number(number));
    }
    Some(Extent::HeldBy(cell))
}

fn definitions<'s, 'a>(body: &'s Body<'a>, cell: CellId) -> Vec<&'s Step<'a>> {
    let defines =
        |step: &&Step| step.instruction().defs().any(|def| def.place.cell() == Some(cell));
    body.blocks.iter().flatten().filter(defines).collect()
}
