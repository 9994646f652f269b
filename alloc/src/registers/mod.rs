//! Tables of a machine's register classes, in the shape that the allocators want.
//!
//! A *lane* is a member of a tuple, as in LLVM's lane masks. Any other register has one lane.
//! Liveness is kept by lane, so the dead half of a pair is free for another value.
//!
//! An *atom* is a group of register units that no lane of any class tells apart. Two lanes overlap
//! exactly if they share an atom, and a machine has fewer atoms than units, so there is less to
//! keep track of.
//!
//! Overlap is judged by a register's *footprint*: its own units, and those that a write to it
//! changes as a side effect.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use index_vec::IndexVec;
use regproof_ir::{Class, ClassId, Constraint, Machine, Reg, Rest, SubReg};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::reg_set::{RegIndex, RegSet, bits};

/// A set of one value's lanes, with bit `i` for the `i`th member of its tuple.
pub type Lanes = u8;

index_vec::define_index_type! {
    /// A group of register units that are always taken together.
    pub struct Atom = u16;
}

/// Each thread keeps the tables of this many machines.
const MACHINES_CACHED: usize = 8;

/// An atom of a register, and the one lane of the register that it lies in.
#[derive(Clone, Copy)]
pub struct LaneAtom {
    pub lane: Lanes,
    pub atom: Atom,
}

/// How a part of a value lies over the value's lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PartLanes {
    /// The lanes of which it holds any byte.
    pub touched: Lanes,
    /// The lanes of which it holds every byte.
    pub covered: Lanes,
}

pub struct ClassTable {
    /// The registers, in allocation order.
    pub regs: IndexVec<RegIndex, Reg>,
    pub all: RegSet,
    pub all_lanes: Lanes,
    /// The bytes of a value that each lane holds.
    pub lanes: SmallVec<[Range<u32>; 4]>,
    pub atoms: IndexVec<RegIndex, Box<[LaneAtom]>>,
    /// By lane and any register of the machine, the registers whose lane it overlaps.
    lane_aliases: SmallVec<[IndexVec<Reg, RegSet>; 1]>,
    /// By any register of the machine, the registers of this class that it overlaps.
    pub aliases: IndexVec<Reg, RegSet>,
    /// By any class, the most registers of this class that one register of that class overlaps.
    pub most_denied_by: IndexVec<ClassId, u32>,
    /// Among this many operands of any classes, one of this class is sure to find a register.
    pub sure_operands: usize,
}

/// The constraint of an operand, with all that is needed to tell which registers meet it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct OperandConstraint {
    /// The class of the value that the operand names, and the part of that value.
    pub class: ClassId,
    pub part: Option<SubReg>,
    pub constraint: Constraint,
}

/// What an operand asks of the whole register that holds a value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Requirement {
    /// The part of the register that the operand is in.
    pub part: Option<SubReg>,
    /// What a write to that part must do to the rest, if the operand writes.
    pub rest: Option<Rest>,
    /// What that part must meet. Its class and part differ from the value's when a tied input is
    /// read from the register of a def.
    pub operand: OperandConstraint,
}

pub struct Registers {
    machine_id: u64,
    pub classes: IndexVec<ClassId, ClassTable>,
    pub atom_count: usize,
    /// The answers of [`Registers::allowed`] so far.
    allowed: RefCell<FxHashMap<(ClassId, Requirement), RegSet>>,
}

/// The register that holds each lane of `reg`.
pub fn lane_registers(machine: &Machine, reg: Reg) -> SmallVec<[Reg; 4]> {
    if machine[reg].members.is_empty() { smallvec![reg] } else { machine[reg].members.clone() }
}

impl OperandConstraint {
    /// Whether the operand may be in `reg`.
    pub fn admits(self, machine: &Machine, reg: Reg) -> bool {
        match self.constraint {
            Constraint::Fixed(fixed) => fixed == reg,
            Constraint::Class(class) => machine.allocates(class, reg),
            Constraint::Limit(limit) => {
                machine[reg].number < limit.into() && self.is_in_own_class(machine, reg)
            }
            Constraint::Stack => false,
            _ => self.is_in_own_class(machine, reg),
        }
    }

    /// Whether `reg` is the operand's part of some register of its value's class.
    fn is_in_own_class(self, machine: &Machine, reg: Reg) -> bool {
        let wholes = &machine[self.class].registers;
        wholes.iter().any(|&whole| machine.part_or_whole(whole, self.part) == Some(reg))
    }
}

impl Requirement {
    /// Whether it asks for no more than a whole register of `class`.
    fn is_trivial_for(self, class: ClassId) -> bool {
        let OperandConstraint { class: operand_class, part, constraint } = self.operand;
        self.part.is_none()
            && part.is_none()
            && matches!(constraint, Constraint::Reg | Constraint::Any | Constraint::Reuse(_))
            && operand_class == class
    }

    fn is_met_by(self, machine: &Machine, whole: Reg) -> bool {
        // An operand that leaves the rest undefined is content with whatever the machine does.
        if let Some(part) = self.part
            && let Some(rest @ (Rest::Preserving | Rest::Zeroing)) = self.rest
            && machine.rest_after_write(whole, part) != Some(rest)
        {
            return false;
        }
        machine.part_or_whole(whole, self.part).is_some_and(|reg| self.operand.admits(machine, reg))
    }
}

impl Registers {
    /// The tables of `machine`. They cost more to make than a small function does to allocate, so
    /// those of the last few machines are kept.
    pub fn of(machine: &Machine) -> Rc<Self> {
        thread_local! {
            /// The most recently used comes first.
            static RECENT: RefCell<Vec<Rc<Registers>>> = const { RefCell::new(Vec::new()) };
        }
        RECENT.with_borrow_mut(|recent| {
            let tables = match recent.iter().position(|tables| tables.machine_id == machine.id()) {
                Some(position) => recent.remove(position),
                None => Rc::new(Self::new(machine)),
            };
            recent.insert(0, tables.clone());
            recent.truncate(MACHINES_CACHED);
            tables
        })
    }

    fn new(machine: &Machine) -> Self {
        let atom_of_unit = atoms_of_units(machine);
        let mut classes = IndexVec::<ClassId, ClassTable>::new();
        for class in machine.classes() {
            classes.push(ClassTable::new(machine, class, &atom_of_unit));
        }
        for class in classes.indices() {
            let denied: IndexVec<ClassId, u32> =
                classes.iter().map(|other| classes[class].most_overlapped_by(other)).collect();
            let worst = denied.iter().copied().max().unwrap_or(0).max(1);
            let table = &mut classes[class];
            table.most_denied_by = denied;
            // Each of the other operands denies at most `worst` registers, and one must be left.
            table.sure_operands = table.regs.len().div_ceil(worst as usize);
        }
        let atom_count = atom_of_unit.iter().max().map_or(0, |last| last.index() + 1);
        Self { machine_id: machine.id(), classes, atom_count, allowed: RefCell::default() }
    }

    /// The registers of `class` that meet a requirement.
    #[inline]
    pub fn allowed(&self, machine: &Machine, class: ClassId, requirement: Requirement) -> RegSet {
        if requirement.is_trivial_for(class) {
            return self.classes[class].all;
        }
        self.look_up_allowed(machine, class, requirement)
    }

    fn look_up_allowed(&self, machine: &Machine, class: ClassId, wanted: Requirement) -> RegSet {
        let mut known = self.allowed.borrow_mut();
        let work_out = || self.classes[class].matching(|whole| wanted.is_met_by(machine, whole));
        *known.entry((class, wanted)).or_insert_with(work_out)
    }
}

/// The atom of each unit. Units that lie in the very same lanes share one.
fn atoms_of_units(machine: &Machine) -> Vec<Atom> {
    let mut lanes_of_unit = vec![Vec::new(); machine.units().len()];
    for &reg in machine.classes().iter().flat_map(|class| &class.registers) {
        for lane in lane_registers(machine, reg) {
            for unit in machine[lane].footprint.iter() {
                lanes_of_unit[unit.index()].push(lane);
            }
        }
    }
    let mut atom_of_lanes = FxHashMap::default();
    let mut atoms = Vec::with_capacity(lanes_of_unit.len());
    for lanes in &lanes_of_unit {
        let fresh = Atom::new(atom_of_lanes.len());
        atoms.push(*atom_of_lanes.entry(lanes).or_insert(fresh));
    }
    atoms
}

/// The bytes of each lane of a class. All its registers are laid out alike.
fn lane_bytes(machine: &Machine, class: &Class) -> SmallVec<[Range<u32>; 4]> {
    let mut lanes = SmallVec::new();
    let Some(&example) = class.members.first() else {
        lanes.push(0..class.bytes);
        return lanes;
    };
    let mut start = 0;
    for lane in lane_registers(machine, example) {
        let end = start + machine[lane].bytes;
        lanes.push(start..end);
        start = end;
    }
    lanes
}

/// The atoms of a register that has these lanes.
fn lane_atoms(machine: &Machine, lanes: &[Reg], atom_of_unit: &[Atom]) -> Box<[LaneAtom]> {
    let mut all = Vec::new();
    for (position, &lane) in lanes.iter().enumerate() {
        let units = machine[lane].footprint.iter();
        let mut atoms: SmallVec<[Atom; 4]> = units.map(|unit| atom_of_unit[unit.index()]).collect();
        atoms.sort_unstable();
        atoms.dedup();
        all.extend(atoms.into_iter().map(|atom| LaneAtom { lane: 1 << position, atom }));
    }
    all.into()
}

impl ClassTable {
    /// All but the fields that depend on other classes, which [`Registers::new`] fills in.
    fn new(machine: &Machine, class: &Class, atom_of_unit: &[Atom]) -> Self {
        // A function with a value of a larger class is refused, so the cut loses nothing.
        let regs: IndexVec<RegIndex, Reg> =
            class.registers.iter().copied().take(RegSet::CAPACITY).collect();
        let all: RegSet = regs.indices().collect();
        let lanes = lane_bytes(machine, class);
        let members: IndexVec<RegIndex, _> =
            regs.iter().map(|&reg| lane_registers(machine, reg)).collect();

        let mut lane_aliases = SmallVec::new();
        let mut aliases = index_vec::index_vec![RegSet::EMPTY; machine.registers().len()];
        for lane in 0..lanes.len() {
            let mut of_lane = IndexVec::with_capacity(aliases.len());
            for (other, register) in machine.registers().iter_enumerated() {
                let overlapped = all.filter(|index| {
                    machine[members[index][lane]].footprint.intersects(&register.footprint)
                });
                of_lane.push(overlapped);
                aliases[other] |= overlapped;
            }
            lane_aliases.push(of_lane);
        }
        Self {
            regs,
            all,
            all_lanes: Lanes::MAX >> (Lanes::BITS as usize - lanes.len()),
            lanes,
            atoms: members.iter().map(|lanes| lane_atoms(machine, lanes, atom_of_unit)).collect(),
            lane_aliases,
            aliases,
            most_denied_by: IndexVec::new(),
            sure_operands: 0,
        }
    }

    fn most_overlapped_by(&self, other: &ClassTable) -> u32 {
        other.regs.iter().map(|&reg| self.aliases[reg].len()).max().unwrap_or(0)
    }

    /// The registers that pass a test.
    pub fn matching(&self, mut test: impl FnMut(Reg) -> bool) -> RegSet {
        self.all.filter(|index| test(self.regs[index]))
    }

    /// The registers of which `part` is `reg`.
    #[inline]
    pub fn with_part(&self, machine: &Machine, part: Option<SubReg>, reg: Reg) -> RegSet {
        self.aliases[reg].filter(|index| machine.part_or_whole(self.regs[index], part) == Some(reg))
    }

    /// The registers whose `lanes` overlap the `other_lanes` of `other`, which is of any class.
    #[inline]
    pub fn conflicts(
        &self,
        machine: &Machine,
        lanes: Lanes,
        other: Reg,
        other_lanes: Lanes,
    ) -> RegSet {
        let members = &machine[other].members[..];
        if members.is_empty() {
            return self.lanes_overlapping(lanes, other);
        }
        let mut conflicts = RegSet::EMPTY;
        for lane in bits(other_lanes) {
            conflicts |= self.lanes_overlapping(lanes, members[lane]);
        }
        conflicts
    }

    /// The registers whose `lanes` overlap any of `other`.
    #[inline]
    fn lanes_overlapping(&self, lanes: Lanes, other: Reg) -> RegSet {
        if lanes == self.all_lanes {
            return self.aliases[other];
        }
        bits(lanes).fold(RegSet::EMPTY, |set, lane| set | self.lane_aliases[lane][other])
    }

    /// The lanes of a part of a value, or of the whole.
    pub fn lanes_of(&self, machine: &Machine, part: Option<SubReg>) -> PartLanes {
        let Some(part) = part else {
            return PartLanes { touched: self.all_lanes, covered: self.all_lanes };
        };
        let part = &machine[part].bytes;
        let mut lanes = PartLanes { touched: 0, covered: 0 };
        for (position, lane) in self.lanes.iter().enumerate() {
            if lane.start < part.end && part.start < lane.end {
                lanes.touched |= 1 << position;
            }
            if part.start <= lane.start && lane.end <= part.end {
                lanes.covered |= 1 << position;
            }
        }
        lanes
    }
}

#[cfg(test)]
mod tests;
