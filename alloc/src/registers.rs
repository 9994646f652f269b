//! Tables of a machine's classes in the shape that the allocators want: a set of a class's
//! registers is one word, with bit `i` for the `i`th in allocation order.
//!
//! A *lane* is a member of a tuple. Any other register has one lane.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use index_vec::IndexVec;
use regproof_ir::{ClassId, Constraint, Machine, Reg, Rest, SubReg, UnitSet};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// A set of one class's registers.
pub type Mask = u64;
/// A set of one value's lanes.
pub type Lanes = u8;

pub const MAX_CLASS_SIZE: usize = Mask::BITS as usize;

/// The indices of the set bits, lowest first.
pub fn bits(mask: impl Into<u64>) -> impl Iterator<Item = usize> + Clone {
    let mut mask: u64 = mask.into();
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(bit)
    })
}

pub struct ClassTable {
    pub regs: Vec<Reg>,
    pub all: Mask,
    pub all_lanes: Lanes,
    /// The bytes of each lane.
    pub lanes: SmallVec<[Range<u32>; 4]>,
    /// By register, its [atoms](Registers::atoms), each with its lane.
    pub atoms: Vec<Box<[(Lanes, u16)]>>,
    /// By lane and any register of the machine, the registers whose lane it overlaps.
    lane_aliases: SmallVec<[IndexVec<Reg, Mask>; 1]>,
    /// By any register of the machine, the registers that it overlaps.
    pub aliases: IndexVec<Reg, Mask>,
    /// By class, the most registers that one of its registers overlaps.
    pub worst: IndexVec<ClassId, u32>,
    /// Among this many operands of any classes, one of this class is sure to find a register.
    pub sure_operands: usize,
}

/// What an operand asks of the register that holds a value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Requirement {
    /// The part that the operand is in.
    pub part: Option<SubReg>,
    /// What a write to the part must do to the rest.
    pub rest: Option<Rest>,
    /// The class, part and constraint by which the operand itself is judged.
    pub judged: (ClassId, Option<SubReg>, Constraint),
}

pub struct Registers {
    machine_id: u64,
    pub classes: IndexVec<ClassId, ClassTable>,
    /// The number of atoms: groups of units that no lane of any class tells apart.
    pub atoms: usize,
    allowed: RefCell<FxHashMap<(ClassId, Requirement), Mask>>,
}

pub fn lane_registers(machine: &Machine, reg: Reg) -> SmallVec<[Reg; 4]> {
    if machine[reg].members.is_empty() { smallvec![reg] } else { machine[reg].members.clone() }
}

/// Whether `reg` meets a constraint on an operand of this class and part.
pub fn admits(
    machine: &Machine,
    (class, part, constraint): (ClassId, Option<SubReg>, Constraint),
    reg: Reg,
) -> bool {
    let natural = || {
        machine[class]
            .registers
            .iter()
            .any(|&whole| machine.part_or_whole(whole, part) == Some(reg))
    };
    match constraint {
        Constraint::Fixed(fixed) => fixed == reg,
        Constraint::Class(class) => machine.allocates(class, reg),
        Constraint::Limit(limit) => machine[reg].number < limit.into() && natural(),
        Constraint::Stack => false,
        _ => natural(),
    }
}

impl Registers {
    /// The tables of `machine`. Those of the last few machines are kept.
    pub fn of(machine: &Machine) -> Rc<Self> {
        thread_local! {
            static RECENT: RefCell<Vec<Rc<Registers>>> = const { RefCell::new(Vec::new()) };
        }
        RECENT.with_borrow_mut(|recent| {
            let known = recent.iter().position(|tables| tables.machine_id == machine.id());
            let tables =
                known.map_or_else(|| Rc::new(Self::new(machine)), |index| recent.remove(index));
            recent.insert(0, tables.clone());
            recent.truncate(8);
            tables
        })
    }

    fn new(machine: &Machine) -> Self {
        let mut holders = vec![Vec::new(); machine.units().len()];
        for reg in machine
            .classes()
            .iter()
            .flat_map(|class| &class.registers)
            .flat_map(|&reg| lane_registers(machine, reg))
        {
            machine[reg].footprint.iter().for_each(|unit| holders[unit.index()].push(reg));
        }
        let mut atoms = FxHashMap::default();
        let atom_of: Vec<u16> = holders
            .iter()
            .map(|regs| {
                let next = atoms.len() as u16;
                *atoms.entry(regs).or_insert(next)
            })
            .collect();
        let mut classes: IndexVec<ClassId, _> = machine
            .classes()
            .iter()
            .map(|class| ClassTable::new(machine, class, &atom_of))
            .collect();
        for class in classes.indices() {
            let worst = |other: &ClassTable| {
                other
                    .regs
                    .iter()
                    .map(|&reg| classes[class].aliases[reg].count_ones())
                    .max()
                    .unwrap_or(0)
            };
            classes[class].worst = classes.iter().map(worst).collect();
            let table = &mut classes[class];
            let most = table.worst.iter().fold(1, |most, &count| most.max(count as usize));
            table.sure_operands = table.regs.len().div_ceil(most);
        }
        Self { machine_id: machine.id(), classes, atoms: atoms.len(), allowed: RefCell::default() }
    }

    /// The registers of `class` that meet a requirement.
    #[inline]
    pub fn allowed(&self, machine: &Machine, class: ClassId, requirement: Requirement) -> Mask {
        let table = &self.classes[class];
        if let (None, (judged, None, Constraint::Reg | Constraint::Any | Constraint::Reuse(_))) =
            (requirement.part, requirement.judged)
            && judged == class
        {
            return table.all;
        }
        self.allowed_in_general(machine, class, requirement)
    }

    fn allowed_in_general(
        &self,
        machine: &Machine,
        class: ClassId,
        requirement: Requirement,
    ) -> Mask {
        let table = &self.classes[class];
        *self.allowed.borrow_mut().entry((class, requirement)).or_insert_with(|| {
            table.matching(|whole| {
                let rest_is_right = match (requirement.part, requirement.rest) {
                    (Some(part), Some(rest @ (Rest::Preserving | Rest::Zeroing))) => {
                        machine.rest_after_write(whole, part) == Some(rest)
                    }
                    _ => true,
                };
                rest_is_right
                    && machine
                        .part_or_whole(whole, requirement.part)
                        .is_some_and(|reg| admits(machine, requirement.judged, reg))
            })
        })
    }
}

impl ClassTable {
    fn new(machine: &Machine, class: &regproof_ir::Class, atom_of: &[u16]) -> Self {
        let regs: Vec<Reg> = class.registers.iter().copied().take(MAX_CLASS_SIZE).collect();
        let mut end = 0;
        let widths = class.members.first().map_or(smallvec![class.bytes], |&reg| {
            lane_registers(machine, reg)
                .iter()
                .map(|&lane| machine[lane].bytes)
                .collect::<SmallVec<[_; 4]>>()
        });
        let lanes: SmallVec<[_; 4]> = widths
            .iter()
            .map(|bytes| (end, end += bytes, end))
            .map(|(start, (), end)| start..end)
            .collect();
        let members: Vec<_> = regs.iter().map(|&reg| lane_registers(machine, reg)).collect();
        let lane_aliases: SmallVec<[IndexVec<Reg, Mask>; 1]> = (0..lanes.len())
            .map(|lane| {
                let overlapped = |units: &UnitSet| {
                    members.iter().rfold(0, |mask, member| {
                        mask << 1 | Mask::from(machine[member[lane]].footprint.intersects(units))
                    })
                };
                machine.registers().iter().map(|other| overlapped(&other.footprint)).collect()
            })
            .collect();
        let atoms_of = |(index, &lane): (usize, &Reg)| {
            let mut atoms: SmallVec<[u16; 4]> =
                machine[lane].footprint.iter().map(|unit| atom_of[unit.index()]).collect();
            atoms.sort_unstable();
            atoms.dedup();
            atoms.into_iter().map(move |atom| (1 << index, atom))
        };
        Self {
            all: regs.iter().fold(0, |mask, _| mask << 1 | 1),
            all_lanes: Lanes::MAX >> (8 - lanes.len()),
            atoms: members
                .iter()
                .map(|member| member.iter().enumerate().flat_map(atoms_of).collect())
                .collect(),
            aliases: machine
                .registers()
                .indices()
                .map(|reg| lane_aliases.iter().fold(0, |mask, lane| mask | lane[reg]))
                .collect(),
            worst: IndexVec::new(),
            sure_operands: 0,
            regs,
            lanes,
            lane_aliases,
        }
    }

    pub fn matching(&self, mut test: impl FnMut(Reg) -> bool) -> Mask {
        self.regs.iter().rfold(0, |mask, &reg| mask << 1 | Mask::from(test(reg)))
    }

    /// The registers whose `lanes` overlap the `other_lanes` of `other`.
    #[inline]
    pub fn conflicts(
        &self,
        machine: &Machine,
        lanes: Lanes,
        other: Reg,
        other_lanes: Lanes,
    ) -> Mask {
        let of = |reg: Reg| match lanes == self.all_lanes {
            true => self.aliases[reg],
            false => bits(lanes).fold(0, |mask, lane| mask | self.lane_aliases[lane][reg]),
        };
        match &machine[other].members[..] {
            [] => of(other),
            members => bits(other_lanes).fold(0, |mask, lane| mask | of(members[lane])),
        }
    }

    /// The lanes that a part touches, and those that it covers wholly.
    pub fn lanes_of(&self, machine: &Machine, part: Option<SubReg>) -> (Lanes, Lanes) {
        let Some(part) = part.map(|part| &machine[part].bytes) else {
            return (self.all_lanes, self.all_lanes);
        };
        self.lanes.iter().rfold((0, 0), |(touched, covered), lane| {
            let (touches, covers) = (
                lane.start < part.end && part.start < lane.end,
                part.start <= lane.start && lane.end <= part.end,
            );
            (touched << 1 | Lanes::from(touches), covered << 1 | Lanes::from(covers))
        })
    }
}
