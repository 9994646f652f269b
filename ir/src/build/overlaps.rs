//! Works out how each class differs from the banks, and so which features a value of it needs.
//!
//! A bank differs in no way, and every other class in at least one.

use rustc_hash::FxHashSet;

use crate::ids::{ClassId, Reg};
use crate::machine::{ClassOverlap, Machine, UnitSet};

/// The registers that count as whole: those of the banks, and the first to be met of any other
/// register file.
#[derive(Default)]
struct Wholes {
    registers: FxHashSet<Reg>,
    units: UnitSet,
}

impl Wholes {
    /// Whether a register is whole. It becomes so if it overlaps none that is.
    fn admit(&mut self, machine: &Machine, reg: Reg) -> bool {
        if !machine[reg].units.intersects(&self.units) {
            self.registers.insert(reg);
            self.units |= machine[reg].units;
        }
        self.registers.contains(&reg)
    }
}

/// The banks must have been chosen.
pub(super) fn classify(machine: &mut Machine) {
    let mut wholes = Wholes::default();
    for &bank in &machine.banks {
        for &reg in &machine[bank].members {
            wholes.admit(machine, reg);
        }
    }
    let in_banks = wholes.units;
    let overlap_of = |class| overlap_of(machine, class, &in_banks, &mut wholes);
    machine.class_overlaps = machine.classes.indices().map(overlap_of).collect();
}

fn overlap_of(
    machine: &Machine,
    class: ClassId,
    in_banks: &UnitSet,
    wholes: &mut Wholes,
) -> ClassOverlap {
    let mut overlap = ClassOverlap::default();
    if machine.banks.contains(&class) {
        return overlap;
    }
    for reg in &machine[class].members {
        let members = &machine[*reg].members[..];
        overlap.has_tuples |= !members.is_empty();
        let pieces = if members.is_empty() { std::slice::from_ref(reg) } else { members };
        for &piece in pieces {
            overlap.has_parts |= !wholes.admit(machine, piece);
            overlap.is_constrained |= !machine[piece].units.intersects(in_banks);
        }
    }
    // Whole registers of the banks can differ from a bank only by which of them are listed.
    overlap.is_constrained |= !overlap.has_tuples && !overlap.has_parts;
    overlap.is_constrained |= is_within_an_earlier_class(machine, class);
    overlap
}

fn is_within_an_earlier_class(machine: &Machine, class: ClassId) -> bool {
    let members = &machine[class].members;
    let mut earlier = machine.classes.indices().take(class.index());
    earlier.any(|other| members.iter().all(|&reg| machine.is_member(other, reg)))
}
