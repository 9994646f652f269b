//! The case as it is being built.
//!
//! Instructions are added in the order in which they run within their block, and an edit stands
//! before the instruction that is added next. Everything that is added gets its origin.

use std::sync::Arc;

use index_vec::IndexVec;
use regproof_ir::{
    Allocation, Case, Edge, Edit, EditId, Form, Function, Inst, InstId, Location, Move, Operand,
    Point, Remat, Site, Value,
};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::machine::MachineBuilder;
use crate::tables::Tables;
use crate::translate::objections::Objections;
use crate::translate::origins::{Area, Origin, Origins, Spans};
use crate::translate::place::{CellId, Layout};
use crate::translate::step::{Body, Op, OpId, OpKind};
use crate::unsupported::Unsupported;

/// The location of each operand of an instruction.
pub type Locations = SmallVec<[Location; 4]>;

/// A finished case.
pub struct Built {
    pub case: Case,
    pub allocation: Allocation,
    pub origins: Origins,
    pub objections: Objections,
}

/// A block of the case, which starts where the one before it ends.
pub struct BlockEnd {
    /// The first instruction that is not in it.
    pub end: InstId,
    pub succs: Vec<Edge>,
}

/// The instruction that a remat repeats, which may have no id yet.
#[derive(Clone, Copy)]
enum Repeated {
    /// The one with this index in [`Draft::constants`].
    Constant(usize),
    /// The one for this op from before the pass.
    Original(OpId),
}

pub struct Draft<'s, 'a> {
    pub tables: &'static Tables,
    pub before: &'s Body<'a>,
    pub after: &'s Body<'a>,
    /// The pass leaves virtual registers, which no constraint can be held against.
    pub leaves_virtual_registers: bool,
    /// The rematerializable ops from before the pass.
    pub remat_originals: Vec<&'s Op<'a>>,

    pub machine: MachineBuilder,
    pub origins: Origins,
    pub objections: Objections,
    /// The text that what is added next comes from.
    pub current: Spans,
    /// Where in the frame each cell from after the pass is.
    pub offsets: IndexVec<CellId, u32>,
    /// The instruction that each of the `remat_originals` has become, once it has been added.
    pub original_insts: FxHashMap<OpId, InstId>,
    /// The value for the latest result of each of those that is a load with inputs.
    pub loaded: FxHashMap<OpId, Value>,
    /// A number for each constant that is known only by its spelling.
    pub symbols: FxHashMap<String, i64>,

    /// Its first values are the cells from before the pass, in order. It has no blocks yet.
    function: Function,
    allocation: Allocation,
    /// Instructions that are only there to be repeated. They stand in a block that never runs.
    constants: Vec<Inst>,
    /// What each remat among the edits repeats.
    repeats: Vec<(EditId, Repeated)>,
}

/// The value that stands for a cell from before the pass.
pub fn value_of(cell: CellId) -> Value {
    Value::new(cell.index())
}

impl<'s, 'a> Draft<'s, 'a> {
    pub fn new(before: &'s Body<'a>, after: &'s Body<'a>) -> Self {
        let mut draft = Self {
            tables: before.tables,
            before,
            after,
            leaves_virtual_registers: after.cells.all.iter().any(|cell| !cell.is_spill_slot()),
            remat_originals: before.ops().filter(|op| op.kind == OpKind::Remat).collect(),
            machine: MachineBuilder::new(before.tables),
            origins: Origins::default(),
            current: Spans::default(),
            offsets: IndexVec::new(),
            original_insts: FxHashMap::default(),
            loaded: FxHashMap::default(),
            objections: Objections::default(),
            symbols: FxHashMap::default(),
            function: Function::default(),
            allocation: Allocation::default(),
            constants: Vec::new(),
            repeats: Vec::new(),
        };
        for (id, cell) in before.cells.all.iter_enumerated() {
            let value = draft.new_value(Layout::plain(cell.bytes), &cell.name);
            debug_assert_eq!(value, value_of(id));
        }
        for cell in &after.cells.all {
            let offset = draft.reserve(cell.bytes, &cell.name);
            draft.offsets.push(offset);
        }
        draft
    }

    /// A value that any register of its layout may hold. `name` is what messages call it.
    pub fn new_value(&mut self, layout: Layout, name: &str) -> Value {
        self.origins.values.push(name.into());
        self.function.values.push(self.machine.any_class(layout))
    }

    /// The offset of some new bytes of the frame.
    pub fn reserve(&mut self, bytes: u32, name: &str) -> u32 {
        let offset = self.allocation.frame;
        self.allocation.frame += bytes;
        self.origins.areas.push(Area { offset, name: name.into() });
        offset
    }

    pub fn next_inst(&self) -> InstId {
        self.function.insts.next_idx()
    }

    /// Adds an instruction that both functions have.
    pub fn add_kept(&mut self, inst: Inst, locations: Locations) -> InstId {
        debug_assert_eq!(locations.len(), inst.operands.len());
        for (index, &location) in locations.iter().enumerate() {
            self.origins.note_access(Site::Operand(self.next_inst(), index), location);
        }
        let id = self.add(inst, Form::AsWritten, locations);
        self.origins.insts[id].after = Some(self.current.after.clone());
        id
    }

    /// Adds an instruction that neither function has, and that only reads a value from a place. It
    /// puts a question to the oracles: does the place hold the value here?
    pub fn add_witness(&mut self, name: &str, operand: Operand, from: Location) {
        self.add_kept(Inst::new(name, vec![operand]), smallvec![from]);
    }

    /// Adds an instruction that only the function from before the pass has.
    pub fn add_deleted(&mut self, inst: Inst) -> InstId {
        let nowhere = smallvec![Location::None; inst.operands.len()];
        self.add(inst, Form::Deleted, nowhere)
    }

    fn add(&mut self, inst: Inst, form: Form, locations: Locations) -> InstId {
        self.origins.insts.push(Origin {
            before: self.current.before.clone(),
            after: None,
            operands: Vec::new(),
            partnership: None,
        });
        self.allocation.forms.push(form);
        self.allocation.locations.push(locations);
        self.function.insts.push(inst)
    }

    /// Adds the instruction that ends a block. It does nothing, and any edits stand before it.
    pub fn add_terminator(&mut self) {
        self.add_kept(Inst::new("end", Vec::new()), Locations::new());
    }

    pub fn add_move(&mut self, to: Location, from: Location) {
        self.add_edit(Edit::Move(Move::new(to, from)), &[to, from]);
    }

    /// Adds a remat of an op from before the pass, which may not have been added yet.
    pub fn add_remat_of_original(&mut self, original: OpId, locations: &[Location]) {
        self.add_remat(Repeated::Original(original), locations);
    }

    /// Adds a remat of an instruction that has no inputs, and that the original need not have.
    pub fn add_remat_of_constant(&mut self, constant: Inst, to: Location) {
        let index = self.constants.len();
        self.constants.push(constant);
        self.add_remat(Repeated::Constant(index), &[to]);
    }

    fn add_remat(&mut self, repeated: Repeated, locations: &[Location]) {
        // `finish` puts the right instruction in.
        let remat = Remat { inst: InstId::new(0), locations: locations.into() };
        let edit = self.add_edit(Edit::Remat(remat), locations);
        self.repeats.push((edit, repeated));
    }

    fn add_edit(&mut self, edit: Edit, accessed: &[Location]) -> EditId {
        let id = self.allocation.edits.push((Point::Before(self.next_inst()), edit));
        self.origins.edits.push(self.current.after.clone());
        for &location in accessed {
            self.origins.note_access(Site::Edit(id), location);
        }
        id
    }

    /// `blocks` take up all the instructions that have been added.
    pub fn finish(mut self, name: &str, mut blocks: Vec<BlockEnd>) -> Result<Built, Unsupported> {
        let first_constant = self.next_inst();
        debug_assert_eq!(blocks.last().map(|block| block.end), Some(first_constant));
        for constant in std::mem::take(&mut self.constants) {
            self.add_deleted(constant);
        }
        self.add_terminator();
        blocks.push(BlockEnd { end: self.next_inst(), succs: Vec::new() });

        for (edit, repeated) in self.repeats {
            let (_, Edit::Remat(remat)) = &mut self.allocation.edits[edit] else {
                unreachable!("only a remat repeats an instruction")
            };
            remat.inst = match repeated {
                Repeated::Constant(index) => first_constant + index,
                Repeated::Original(op) => self.original_insts[&op],
            };
        }

        let mut function = self.function;
        function.name = name.into();
        let mut insts = std::mem::take(&mut function.insts).into_iter();
        for block in blocks {
            let length = block.end.index() - function.insts.len();
            function.push_block(Vec::new(), insts.by_ref().take(length), block.succs);
        }

        let machine = self.machine.finish()?;
        if let Err(invalid) = function.validate(&machine) {
            return Err(Unsupported::Model(self.origins.in_mir_terms(&invalid.defect.to_string())));
        }
        let case = Case::new(Arc::new(machine), function);
        Ok(Built {
            case,
            allocation: self.allocation,
            origins: self.origins,
            objections: self.objections,
        })
    }
}
