//! The case as it is being built.

use std::ops::Range;
use std::sync::Arc;

use index_vec::IndexVec;
use regproof_ir::{
    Allocation, Case, Edit, EditId, Form, Function, Inst, InstId, Location, Point, Remat, Value,
};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::Choices;
use super::explain::{Origin, Origins};
use super::machine::{Build, Builder};
use super::pair::Pair;
use super::place::CellId;
use super::side::Side;
use super::step::{Nature, Op, Step};
use crate::Unsupported;

pub type Locations = SmallVec<[Location; 4]>;

/// The instruction that a remat repeats, until it has an id.
pub enum Repeated {
    /// One of [`Model::constants`].
    Constant(usize),
    /// The op from before the pass whose text starts here.
    Original(usize),
}

pub struct Model<'s, 'a> {
    pub before: &'s Side<'a>,
    pub after: &'s Side<'a>,
    pub machine: Builder,
    /// The first values are the cells from before the pass, in order.
    pub function: Function,
    pub allocation: Allocation,
    pub origins: Origins,
    /// The text, from before and from after, that what is added now comes from.
    pub spans: [Range<usize>; 2],
    /// Where in the frame each cell from after the pass is.
    pub offsets: IndexVec<CellId, u32>,
    /// The cells from before the pass that always come with zeros above them.
    pub clean: IndexVec<CellId, bool>,
    /// The pass leaves virtual registers, which no constraint can be held against.
    pub loose: bool,
    /// The rematerializable ops from before the pass, and the instruction that each has become.
    pub originals: Vec<&'s Op<'a>>,
    pub original_ids: FxHashMap<usize, InstId>,
    /// Instructions that are only there to be repeated. They stand in a block that never runs.
    pub constants: Vec<Inst>,
    /// A number for each constant that is known only by its spelling.
    pub symbols: FxHashMap<String, i64>,
    repeats: Vec<(EditId, Repeated)>,
}

impl<'s, 'a> Model<'s, 'a> {
    pub fn new(before: &'s Side<'a>, after: &'s Side<'a>) -> Self {
        let ops = before.blocks.iter().flatten().filter_map(Step::op);
        let mut model = Self {
            before,
            after,
            machine: Builder::new(before.tables),
            function: Function::default(),
            allocation: Allocation::default(),
            origins: Origins::default(),
            spans: Default::default(),
            offsets: IndexVec::new(),
            clean: super::original::clean_cells(before),
            loose: after.cells.all.iter().any(|cell| cell.class.is_some()),
            originals: ops.filter(|op| op.nature == Nature::Remat).collect(),
            original_ids: FxHashMap::default(),
            constants: Vec::new(),
            symbols: FxHashMap::default(),
            repeats: Vec::new(),
        };
        before.cells.all.iter().for_each(|cell| _ = model.value((cell.bytes, 0), &cell.name));
        model.offsets =
            after.cells.all.iter().map(|cell| model.reserve(cell.bytes, &cell.name)).collect();
        model
    }

    pub fn value(&mut self, build: Build, name: &str) -> Value {
        self.origins.values.push(name.into());
        self.function.values.push(self.machine.any_class(build))
    }

    /// The offset of some new bytes of the frame.
    pub fn reserve(&mut self, bytes: u32, name: &str) -> u32 {
        self.origins.slots.push((self.allocation.frame, name.into()));
        self.allocation.frame += bytes;
        self.allocation.frame - bytes
    }

    /// Adds an instruction. With no locations it is deleted.
    pub fn push(&mut self, inst: Inst, locations: Option<Locations>) -> InstId {
        let [before, after] = self.spans.clone();
        self.origins.insts.push(Origin {
            before,
            after: locations.is_some().then_some(after),
            ..Origin::default()
        });
        self.allocation.forms.push(if locations.is_some() {
            Form::AsWritten
        } else {
            Form::Deleted
        });
        self.allocation
            .locations
            .push(locations.unwrap_or_else(|| smallvec![Location::None; inst.operands.len()]));
        self.function.insts.push(inst)
    }

    /// Adds an edit before the instruction that is added next.
    pub fn edit(&mut self, edit: Edit) -> EditId {
        self.origins.edits.push(self.spans[1].clone());
        self.allocation.edits.push((Point::Before(self.function.insts.next_idx()), edit))
    }

    pub fn repeat(&mut self, repeated: Repeated, locations: impl IntoIterator<Item = Location>) {
        let edit = self.edit(Edit::Remat(Remat {
            inst: InstId::new(0),
            locations: locations.into_iter().collect(),
        }));
        self.repeats.push((edit, repeated));
    }

    pub fn build(
        mut self,
        name: &str,
        pairs: &[Vec<Pair<'a>>],
        choices: &Choices,
    ) -> Result<(Case, Allocation, Origins), Unsupported> {
        let mut blocks = self.blocks(pairs, choices)?;
        let first_constant = self.function.insts.next_idx();
        for inst in std::mem::take(&mut self.constants) {
            self.push(inst, None);
        }
        self.push(Inst::new("end", Vec::new()), Some(Locations::new()));
        blocks.push((self.function.insts.len(), Vec::new()));
        for (edit, repeated) in self.repeats {
            if let Edit::Remat(remat) = &mut self.allocation.edits[edit].1 {
                remat.inst = match repeated {
                    Repeated::Constant(index) => first_constant + index,
                    Repeated::Original(op) => self.original_ids[&op],
                };
            }
        }
        let (mut function, machine) = (self.function, self.machine.finish()?);
        let mut insts = std::mem::take(&mut function.insts).into_iter();
        for (end, succs) in blocks {
            function.push_block(Vec::new(), insts.by_ref().take(end - function.insts.len()), succs);
        }
        function.name = name.into();
        function.validate(&machine).map_err(|invalid| {
            Unsupported::Model(self.origins.in_mir_terms(&invalid.defect.to_string()))
        })?;
        Ok((Case::new(Arc::new(machine), function), self.allocation, self.origins))
    }
}
