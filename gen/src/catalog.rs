//! What a machine offers the generator, worked out once for each machine.

use std::cell::RefCell;
use std::rc::Rc;

use index_vec::IndexVec;
use regproof_ir::{ClassId, Features, Machine, Reg, Rest, SubReg, UnitSet};

/// A part of a class's registers that is itself a register of some class.
#[derive(Clone, Copy)]
pub struct Part {
    pub index: SubReg,
    pub class: ClassId,
    /// What a write to it does to the rest.
    pub rest: Option<Rest>,
}

pub struct ClassInfo {
    /// Whether it has a register, and a way to the stack.
    pub usable: bool,
    pub parts: Vec<Part>,
    /// For a tuple, the part that each member is.
    pub members: Vec<Part>,
    /// Its fixed stack slots.
    pub memory: Vec<Reg>,
}

pub struct Catalog {
    machine_id: u64,
    pub classes: IndexVec<ClassId, ClassInfo>,
    /// The features of each template.
    pub template_features: Vec<Features>,
    /// The units of the registers that values may take.
    pub allocatable: UnitSet,
}

fn can_spill(machine: &Machine, reg: Reg) -> bool {
    match machine.spill_of(reg) {
        Some(spill) => spill.via.iter().all(|&class| !machine[class].registers.is_empty()),
        None => {
            !machine[reg].members.is_empty()
                && machine[reg].members.iter().all(|&member| can_spill(machine, member))
        }
    }
}

impl Catalog {
    pub fn of(machine: &Machine) -> Rc<Self> {
        thread_local! {
            static RECENT: RefCell<Vec<Rc<Catalog>>> = const { RefCell::new(Vec::new()) };
        }
        RECENT.with_borrow_mut(|recent| {
            recent
                .iter()
                .find(|catalog| catalog.machine_id == machine.id())
                .cloned()
                .unwrap_or_else(|| {
                    recent.truncate(15);
                    recent.insert(0, Rc::new(Self::new(machine)));
                    recent[0].clone()
                })
        })
    }

    fn new(machine: &Machine) -> Self {
        let usable = |class: ClassId| {
            !machine[class].registers.is_empty()
                && machine[class].registers.iter().all(|&reg| can_spill(machine, reg))
        };
        let info = |class: ClassId| {
            let part = |index: SubReg| {
                let (whole, reg) = machine[class]
                    .registers
                    .iter()
                    .find_map(|&whole| Some((whole, machine.part(whole, index)?)))?;
                let class = machine
                    .classes()
                    .indices()
                    .find(|&other| usable(other) && machine.allocates(other, reg))?;
                Some(Part { index, class, rest: machine.rest_after_write(whole, index) })
            };
            let parts: Vec<Part> = machine.sub_registers().indices().filter_map(part).collect();
            let members = machine[class].registers.first().and_then(|&tuple| {
                let part_for = |&member: &Reg| {
                    parts
                        .iter()
                        .copied()
                        .find(|part| machine.part(tuple, part.index) == Some(member))
                };
                machine[tuple].members.iter().map(part_for).collect()
            });
            let memory = machine
                .registers()
                .indices()
                .filter(|&reg| machine[reg].memory == Some(class))
                .collect();
            ClassInfo { usable: usable(class), members: members.unwrap_or_default(), parts, memory }
        };
        let mut allocatable = UnitSet::default();
        machine
            .classes()
            .iter()
            .flat_map(|class| &class.members)
            .for_each(|&reg| allocatable |= machine[reg].footprint);
        Self {
            machine_id: machine.id(),
            classes: machine.classes().indices().map(info).collect(),
            template_features: machine
                .templates()
                .iter()
                .map(|template| Features::of_inst(machine, &template.values, &template.inst))
                .collect(),
            allocatable,
        }
    }
}
