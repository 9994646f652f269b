//! What a machine offers the generator, worked out once for each machine.

use std::cell::RefCell;
use std::rc::Rc;

use index_vec::IndexVec;
use regproof_ir::{ClassId, Features, Machine, Reg, Rest, SubReg, UnitSet};

/// How many catalogs a thread keeps. A campaign takes turns among a few machines.
const CACHED_CATALOGS: usize = 16;

/// A part of a class's registers that is itself a register of some class.
#[derive(Clone, Copy)]
pub struct Part {
    pub index: SubReg,
    /// A usable class that has the part as a register.
    pub class: ClassId,
    /// What a write to it does to the rest.
    pub rest: Option<Rest>,
}

pub struct ClassInfo {
    /// Whether it has a register, and a way to the stack.
    pub usable: bool,
    pub parts: Vec<Part>,
    /// For a tuple, the part that each member is. Empty if a member is no such part.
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

impl Catalog {
    pub fn of(machine: &Machine) -> Rc<Self> {
        thread_local! {
            /// The newest first.
            static RECENT: RefCell<Vec<Rc<Catalog>>> = const { RefCell::new(Vec::new()) };
        }
        RECENT.with_borrow_mut(|recent| {
            if let Some(catalog) = recent.iter().find(|known| known.machine_id == machine.id()) {
                return catalog.clone();
            }
            let catalog = Rc::new(Self::new(machine));
            recent.truncate(CACHED_CATALOGS - 1);
            recent.insert(0, catalog.clone());
            catalog
        })
    }

    fn new(machine: &Machine) -> Self {
        let mut classes = IndexVec::with_capacity(machine.classes().len());
        let mut allocatable = UnitSet::default();
        for class in machine.classes().indices() {
            classes.push(ClassInfo::new(machine, class));
            for &reg in &machine[class].members {
                allocatable |= machine[reg].footprint;
            }
        }
        let mut template_features = Vec::with_capacity(machine.templates().len());
        for template in machine.templates() {
            template_features.push(Features::of_inst_in_detail(
                machine,
                &template.values,
                &template.inst,
            ));
        }
        Self { machine_id: machine.id(), classes, template_features, allocatable }
    }
}

impl ClassInfo {
    fn new(machine: &Machine, class: ClassId) -> Self {
        let indices = machine.sub_registers().indices();
        let parts: Vec<Part> = indices.filter_map(|index| part_of(machine, class, index)).collect();
        let members = members_of(machine, class, &parts).unwrap_or_default();
        let registers = machine.registers().indices();
        let memory = registers.filter(|&reg| machine[reg].memory == Some(class)).collect();
        Self { usable: is_usable(machine, class), parts, members, memory }
    }
}

fn is_usable(machine: &Machine, class: ClassId) -> bool {
    let registers = &machine[class].registers;
    !registers.is_empty() && registers.iter().all(|&reg| can_spill(machine, reg))
}

fn can_spill(machine: &Machine, reg: Reg) -> bool {
    if let Some(spill) = machine.spill_of(reg) {
        return spill.via.iter().all(|&class| !machine[class].registers.is_empty());
    }
    // A tuple with no spill of its own goes a member at a time.
    let members = &machine[reg].members;
    !members.is_empty() && members.iter().all(|&member| can_spill(machine, member))
}

/// The first register of the class that has this part stands for them all.
fn part_of(machine: &Machine, class: ClassId, index: SubReg) -> Option<Part> {
    let registers = &machine[class].registers;
    let whole = *registers.iter().find(|&&whole| machine.part(whole, index).is_some())?;
    let reg = machine.part(whole, index)?;
    let mut classes = machine.classes().indices();
    let class =
        classes.find(|&other| machine.allocates(other, reg) && is_usable(machine, other))?;
    Some(Part { index, class, rest: machine.rest_after_write(whole, index) })
}

fn members_of(machine: &Machine, class: ClassId, parts: &[Part]) -> Option<Vec<Part>> {
    let tuple = *machine[class].registers.first()?;
    let mut members = Vec::new();
    for &member in &machine[tuple].members {
        let part = parts.iter().find(|part| machine.part(tuple, part.index) == Some(member))?;
        members.push(*part);
    }
    Some(members)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MACHINE: &str = "regproof 1
        machine m {
            register r{0..1} 64
            register flags 8
            register s0 64
            register pair = r0 r1
            subreg low [0:64]
            subreg high [64:128]
            class int = r0 r1
            class wide = pair
            class status = flags
            memory int = s0
            move int
            spill int align 8
        }";

    #[test]
    fn a_catalog_knows_tuples_stack_slots_and_what_cannot_be_spilled() {
        let machine = Machine::from_text("m", MACHINE).unwrap();
        let catalog = Catalog::of(&machine);
        let info = |name| &catalog.classes[machine.class(name).unwrap()];

        assert_eq!(info("int").memory, [machine.register("s0").unwrap()]);
        assert!(info("int").members.is_empty());
        assert!(!info("status").usable);

        assert!(info("wide").usable);
        let members = info("wide").members.iter();
        let names: Vec<_> = members.map(|part| machine[part.index].name.as_str()).collect();
        assert_eq!(names, ["low", "high"]);
    }

    #[test]
    fn each_machine_gets_its_own_catalog_however_many_there_are() {
        let machines: Vec<Machine> =
            (0..2 * CACHED_CATALOGS).map(|_| Machine::from_text("m", MACHINE).unwrap()).collect();
        for machine in machines.iter().chain(machines.iter().rev()) {
            assert_eq!(Catalog::of(machine).machine_id, machine.id());
        }
    }
}
