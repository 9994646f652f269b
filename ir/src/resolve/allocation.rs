//! Resolves an allocation of a valid function.
//!
//! The stored form comes from code under test, so none of its indices is trusted until
//! [`Allocation::check_shape`] has passed at the end.

use super::names;
use crate::allocation::{Allocation, Edit, Move, Point, Remat};
use crate::diagnostic::{ReadError, Site};
use crate::function::Function;
use crate::ids::{BlockId, InstId};
use crate::inst::Form;
use crate::location::{Location, Slot};
use crate::machine::Machine;
use crate::problem::{Cause, Problem};
use crate::syntax::{self, EditAt, PlacedEdit};
use crate::validate::Malformed;

impl syntax::Allocation {
    /// Turns names into ids, and checks that the result fits the function. `origin` names the
    /// allocation's source in errors.
    pub fn read(
        &self,
        origin: &str,
        machine: &Machine,
        function: &Function,
    ) -> Result<Allocation, ReadError> {
        self.resolve(machine, function).map_err(|problem| problem.in_file(origin))
    }

    pub(crate) fn resolve(
        &self,
        machine: &Machine,
        function: &Function,
    ) -> Result<Allocation, Problem> {
        let resolver = Resolver { machine, function };
        let mut allocation = Allocation { frame: self.frame, ..Allocation::default() };
        allocation.saves =
            names::registers(machine, &self.saves).map_err(|cause| cause.at(Site::Function))?;

        for row in &self.locations {
            let inst = allocation.locations.next_idx();
            allocation.locations.push(Default::default());
            for (index, stored) in row.iter().enumerate() {
                let location = resolver
                    .operand_location(inst, index, stored)
                    .map_err(|cause| cause.at(Site::Operand(inst, index)))?;
                allocation.locations[inst].push(location);
            }
        }

        allocation.forms.resize(function.insts.len(), Form::AsWritten);
        for (&inst, &form) in &self.forms {
            let inst = InstId::from_raw(inst);
            if inst >= function.insts.len() {
                let expected = function.insts.len();
                return Err(blame(Malformed::InstCount { expected, found: inst.index() + 1 }));
            }
            allocation.forms[inst] = form;
        }

        for PlacedEdit { at, edit } in &self.edits {
            let site = Site::Edit(allocation.edits.next_idx());
            let edit = resolver.edit(edit).map_err(|cause| cause.at(site))?;
            allocation.edits.push((resolve_point(*at), edit));
        }

        allocation.check_shape(machine, function).map_err(blame)?;
        Ok(allocation)
    }
}

fn blame(malformed: Malformed) -> Problem {
    let site = match malformed {
        Malformed::NoSuchPoint(edit) | Malformed::NoSuchInst(edit) => Site::Edit(edit),
        Malformed::InstCount { .. }
        | Malformed::OperandCount { .. }
        | Malformed::NoSuchRegister(_) => Site::Function,
    };
    Cause::from(malformed).at(site)
}

fn resolve_point(at: EditAt) -> Point {
    match at {
        EditAt::Before(inst) => Point::Before(InstId::from_raw(inst)),
        EditAt::Edge(block, succ) => Point::Edge(BlockId::from_raw(block), succ),
        EditAt::Past(block) => Point::Past(BlockId::from_raw(block)),
    }
}

struct Resolver<'a> {
    machine: &'a Machine,
    function: &'a Function,
}

impl Resolver<'_> {
    fn edit(&self, stored: &syntax::Edit) -> Result<Edit, Cause> {
        match stored {
            syntax::Edit::Move { to, from, extend, via } => {
                // Both widths come first, so that a mistyped register is blamed rather than the slot
                // that would have taken its size.
                let to_bytes = self.own_width(to)?;
                let from_bytes = self.own_width(from)?;
                Ok(Edit::Move(Move {
                    to: self.location(to, from_bytes)?,
                    from: self.location(from, to_bytes)?,
                    extend: *extend,
                    via: names::registers(self.machine, via)?.into(),
                }))
            }
            syntax::Edit::Remat { inst, locations } => {
                let mut remat =
                    Remat { inst: InstId::from_raw(*inst), locations: Default::default() };
                for (index, location) in locations.iter().enumerate() {
                    remat.locations.push(self.operand_location(remat.inst, index, location)?);
                }
                Ok(Edit::Remat(remat))
            }
        }
    }

    /// The width in bytes of a location, unless it is a slot that does not give one.
    fn own_width(&self, stored: &Option<syntax::Location>) -> Result<Option<u32>, Cause> {
        Ok(match stored {
            None => Some(0),
            Some(syntax::Location::Register(name)) => {
                Some(self.machine[names::register(self.machine, name)?].bytes)
            }
            Some(syntax::Location::Slot(slot)) => slot.bytes.map(u32::from),
        })
    }

    fn operand_location(
        &self,
        inst: InstId,
        index: usize,
        stored: &Option<syntax::Location>,
    ) -> Result<Location, Cause> {
        let operand = self.function.insts.get(inst).and_then(|inst| inst.operands.get(index));
        let bytes = match operand {
            Some(operand) => self.function.operand_bytes(self.machine, operand).len() as u32,
            // Any width will do, as the check of the shape refuses the allocation.
            None => 0,
        };
        self.location(stored, Some(bytes))
    }

    /// `implied_bytes` is the width of a slot that does not give its own.
    fn location(
        &self,
        stored: &Option<syntax::Location>,
        implied_bytes: Option<u32>,
    ) -> Result<Location, Cause> {
        match stored {
            None => Ok(Location::None),
            Some(syntax::Location::Register(name)) => {
                Ok(Location::Reg(names::register(self.machine, name)?))
            }
            Some(syntax::Location::Slot(stored)) => {
                let bytes = match (stored.bytes, implied_bytes) {
                    (Some(bytes), _) => bytes,
                    // It is the width of a register or of another slot, so it fits.
                    (None, Some(bytes)) => bytes as u16,
                    (None, None) => return Err(Cause::SlotSize),
                };
                Ok(Location::Slot(Slot { offset: stored.slot, bytes }))
            }
        }
    }
}
