//! The front end of our allocators: a function as live ranges with demands on them.
//!
//! Most operands take their place from their value. A `fixed` operand is *pinned* instead: its
//! register is blocked for the length of the instruction, and the value is copied in before or out
//! after. The same is done for every operand of an instruction whose constraints are too tangled or
//! too tight to leave to the algorithm ([`pin`]).
//!
//! That gives the invariant on which completeness rests: whatever registers the other operands of
//! its instruction hold, a use that needs a register can be given one, by spilling the rest.

mod block_set;
mod blockers;
mod forms;
mod layout;
mod liveness;
mod lives;
mod lower;
mod physical;
mod pin;
mod table;
mod webs;

use std::rc::Rc;

use index_vec::IndexVec;
use regproof_ir::{
    AllocError, ClassId, Form, Function, InstId, Location, Machine, Reg, SubReg, Value,
};

pub use blockers::Blockers;
pub use layout::{Layout, Point, Step};
use lives::Lives;
pub use physical::Physical;
use table::Table;
use webs::Webs;

use crate::piece::{Segment, Use};
use crate::registers::{ClassTable, Lanes, MAX_CLASS_SIZE, Mask, Registers, bits};

/// Where an operand, or one end of a copy, takes its place from.
#[derive(Clone, Copy, Debug)]
pub enum Binding {
    /// From this part of wherever a value is at a point.
    Value {
        value: Value,
        part: Option<SubReg>,
        at: Point,
    },
    Pinned(Location),
}

/// A copy that the function needs whatever the algorithm decides. It may turn out to be no move.
#[derive(Clone, Copy, Debug)]
pub struct Copy {
    /// It is made just before this point.
    pub at: Point,
    pub to: Binding,
    pub from: Binding,
    /// It zeroes the bits around its destination, so it is made even from a register to itself.
    pub zeroes: bool,
}

/// A write of a value: by an instruction, or as a block parameter.
#[derive(Clone, Copy, Debug)]
pub struct Write {
    pub at: Point,
    pub lanes: Lanes,
    /// Whether it leaves nothing of those lanes' old bits.
    pub replaces: bool,
    pub inst: Option<InstId>,
    pub is_remat: bool,
}

/// Which instructions that might leave a use without a register are pinned.
pub enum Pinning<'a> {
    /// All of them.
    Tight,
    /// Only these steps: the algorithm tries the others, and may fail.
    Only(&'a [Step]),
}

pub struct Problem<'a> {
    pub machine: &'a Machine,
    pub function: &'a Function,
    pub registers: Rc<Registers>,
    pub layout: Layout,
    pub physical: Physical,
    /// The function's values, then one for each `undef` operand.
    pub classes: IndexVec<Value, ClassId>,
    /// Each value's whole live range. It has no segments if it is never live.
    pub segments: Table<Segment>,
    uses: Vec<(Value, Use)>,
    pub writes: Table<Write>,
    pub webs: Webs,
    pub blockers: Blockers,
    pub forms: IndexVec<InstId, Form>,
    /// For each operand of the function, in order.
    pub bindings: Vec<Binding>,
    pub copies: Vec<Copy>,
    /// The bytes at the start of the frame that pinned operands use.
    pub pinned_bytes: u32,
    pub has_remats: bool,
}

impl<'a> Problem<'a> {
    pub fn new(
        machine: &'a Machine,
        function: &'a Function,
        pinning: Pinning,
    ) -> Result<Self, AllocError> {
        let mut too_large = machine
            .classes()
            .indices()
            .filter(|&class| machine[class].registers.len() > MAX_CLASS_SIZE);
        if let Some(class) = too_large.find(|class| function.values.contains(class)) {
            return Err(AllocError::Unsupported(format!(
                "class {} has more than {MAX_CLASS_SIZE} registers",
                machine[class].name
            )));
        }
        let layout = Layout::new(function);
        let mut problem = Self {
            machine,
            function,
            registers: Registers::of(machine),
            physical: Physical::new(machine, function, &layout),
            layout,
            classes: function.values.clone(),
            segments: Table::new(0),
            uses: Vec::new(),
            writes: Table::new(0),
            webs: Webs::default(),
            blockers: Blockers::default(),
            forms: forms::choose(function),
            bindings: Vec::with_capacity(function.insts.len() * 2),
            copies: Vec::with_capacity(function.insts.len() / 2),
            pinned_bytes: 0,
            has_remats: false,
        };
        let lowered = lower::lower(&mut problem, &pinning)?;
        let count = problem.classes.len();
        problem.segments = liveness::segments(&problem.layout, count, &lowered.accesses);
        problem.writes = Table::grouped(count, &lowered.writes, |value| value);
        problem.uses = lowered.uses;
        problem.trim_uses();
        problem.blockers.index(machine, &problem.registers, &problem.classes, &problem.layout);
        problem.webs = Webs::new(&problem.classes, &problem.segments, lowered.affinities);
        Ok(problem)
    }

    fn trim_uses(&mut self) {
        self.uses.retain_mut(|(value, found)| {
            // A use may reach past its value's life: a dead def, or the first write of a part.
            let segments = &self.segments[*value];
            let later = match segments {
                [only] if found.from < only.to => segments,
                _ => &segments[segments.partition_point(|segment| segment.to <= found.from)..],
            };
            let Some(last) = later.iter().take_while(|segment| segment.from < found.to).last()
            else {
                return false;
            };
            (found.from, found.to) = (found.from.max(later[0].from), found.to.min(last.to));
            // A value that can be made again is cheaper to lose.
            if self.has_remats && self.writes[*value].iter().all(|write| write.is_remat) {
                found.weight /= 2.0;
            }
            true
        });
    }

    pub fn table(&self, class: ClassId) -> &ClassTable {
        &self.registers.classes[class]
    }

    /// The registers of `class` of which `part` is `reg`.
    pub fn with_part(&self, class: ClassId, part: Option<SubReg>, reg: Reg) -> Mask {
        let table = self.table(class);
        let matching = bits(table.aliases[reg])
            .filter(|&index| self.machine.part_or_whole(table.regs[index], part) == Some(reg));
        matching.fold(0, |mask, index| mask | 1 << index)
    }

    /// The lanes of a value that are live at a point.
    pub fn live_lanes(&self, value: Value, point: Point) -> Lanes {
        let segments = &self.segments[value];
        let found = segments.get(segments.partition_point(|segment| segment.to <= point));
        found.filter(|segment| segment.from <= point).map_or(0, |segment| segment.lanes)
    }

    /// The lives of the webs: of all the values that copies, ties and edges join without overlap.
    pub fn web_lives(&self) -> Lives<'_> {
        Lives::new(self, Some(&self.webs))
    }

    /// The life of each value by itself.
    pub fn value_lives(&self) -> Lives<'_> {
        Lives::new(self, None)
    }

    /// The error for a use at `point` that the invariant promised a register, and that got none.
    pub fn no_register(&self, point: Point) -> AllocError {
        let inst = self.layout.steps[point.step()].start;
        AllocError::GaveUp(format!(
            "no register is left for an operand of instruction {}",
            inst.index()
        ))
    }
}
