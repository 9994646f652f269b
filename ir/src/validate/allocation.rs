//! Checks the shape of an allocation: that its tables are as long as the function's, and that its
//! ids name something. It does not look at whether any location or edit is a lawful one.

use crate::allocation::{Allocation, Edit, Point};
use crate::function::Function;
use crate::ids::{EditId, InstId, Reg};
use crate::location::Location;
use crate::machine::Machine;

/// An allocation that does not fit its function or its machine.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Malformed {
    #[error("it covers {found} instructions, but the function has {expected}")]
    InstCount { expected: usize, found: usize },
    #[error("it gives {found} locations for {inst}, which has {expected} operands")]
    OperandCount { inst: InstId, expected: usize, found: usize },
    #[error("it names {0}, which the machine does not have")]
    NoSuchRegister(Reg),
    #[error("{0} stands at a point that the function does not have")]
    NoSuchPoint(EditId),
    #[error("{0} repeats an instruction that the function does not have")]
    NoSuchInst(EditId),
}

impl Allocation {
    /// Checks that every id in the allocation names something, and that no table is short. It does
    /// not panic, whatever the allocation and the function hold.
    pub fn check_shape(&self, machine: &Machine, function: &Function) -> Result<(), Malformed> {
        let expected = function.insts.len();
        for found in [self.locations.len(), self.forms.len()] {
            if found != expected {
                return Err(Malformed::InstCount { expected, found });
            }
        }
        for (inst, locations) in self.locations.iter_enumerated() {
            check_operand_locations(machine, function, inst, locations)?;
        }
        for (id, (point, edit)) in self.edits.iter_enumerated() {
            if !point_exists(function, *point) {
                return Err(Malformed::NoSuchPoint(id));
            }
            check_edit(machine, function, id, edit)?;
        }
        for &reg in &self.saves {
            check_register(machine, reg)?;
        }
        Ok(())
    }
}

#[inline]
fn point_exists(function: &Function, point: Point) -> bool {
    match point {
        Point::Before(inst) => inst < function.insts.len(),
        Point::Past(block) => block < function.blocks.len(),
        Point::Edge(block, succ) => {
            function.blocks.get(block).is_some_and(|block| (succ as usize) < block.succs.len())
        }
    }
}

#[inline]
fn check_edit(
    machine: &Machine,
    function: &Function,
    id: EditId,
    edit: &Edit,
) -> Result<(), Malformed> {
    match edit {
        Edit::Move(transfer) => {
            check_location(machine, transfer.to)?;
            check_location(machine, transfer.from)?;
            for &reg in &transfer.via {
                check_register(machine, reg)?;
            }
            Ok(())
        }
        Edit::Remat(remat) => {
            if remat.inst >= function.insts.len() {
                return Err(Malformed::NoSuchInst(id));
            }
            check_operand_locations(machine, function, remat.inst, &remat.locations)
        }
    }
}

/// Checks that `locations` has one entry for each operand of `inst`, which must exist.
#[inline]
fn check_operand_locations(
    machine: &Machine,
    function: &Function,
    inst: InstId,
    locations: &[Location],
) -> Result<(), Malformed> {
    let expected = function.insts[inst].operands.len();
    if locations.len() != expected {
        return Err(Malformed::OperandCount { inst, expected, found: locations.len() });
    }
    for &location in locations {
        check_location(machine, location)?;
    }
    Ok(())
}

#[inline]
fn check_location(machine: &Machine, location: Location) -> Result<(), Malformed> {
    match location {
        Location::Reg(reg) => check_register(machine, reg),
        // These hold no id. The kernel's rules decide whether they are allowed where they stand.
        Location::None | Location::Slot(_) => Ok(()),
    }
}

#[inline]
fn check_register(machine: &Machine, reg: Reg) -> Result<(), Malformed> {
    if reg >= machine.registers().len() {
        return Err(Malformed::NoSuchRegister(reg));
    }
    Ok(())
}
