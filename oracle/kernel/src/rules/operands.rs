//! Whether each operand is in a location of its own width that its constraint admits.

use regproof_ir::view::{ConstraintView, KindView, View};
use regproof_ir::{
    ClassId, Constraint, Fault, Location, Move, Operand, Reg, Rule, Site, SubReg, Var, operand_name,
};

use super::context::Rules;
use super::placed::{Access, Placed};

/// How an operand meets its constraint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// The constraint admits the location.
    AsWritten,
    /// It does so only as the one memory operand of a folded form.
    Folded,
}

/// How an operand's location can be wrong.
enum Misfit {
    Width { bytes: u32 },
    Untied { input: usize },
    Constraint,
    SecondFold,
}

impl Rules<'_> {
    /// Checks the operands of an instruction that is emitted.
    pub(super) fn check_operands(&self, placed: &Placed) -> Result<(), Fault> {
        debug_assert_eq!(placed.locations.len(), placed.inst.operands.len());
        let mut folded_operand = None;
        for access in placed.accesses() {
            self.check_width_and_slot(&access)?;
            let tie = placed.tie(access.index);
            if let Some(input) = tie
                && placed.locations[input] != access.location
            {
                return Err(self.misfit_fault(access, Misfit::Untied { input }));
            }
            match self.fit(placed, access.index, access.location) {
                None => return Err(self.misfit_fault(access, Misfit::Constraint)),
                Some(Fit::AsWritten) => {}
                Some(Fit::Folded) => {
                    // A tied pair is one memory operand, which is named here by its input.
                    let this = tie.unwrap_or(access.index);
                    if folded_operand.is_some_and(|earlier| earlier != this) {
                        return Err(self.misfit_fault(access, Misfit::SecondFold));
                    }
                    folded_operand = Some(this);
                }
            }
        }
        match placed.inst.kind.view() {
            // A copy that stays becomes a move, which must exist. By its form, it is a single pair.
            // What it may write is checked as for any def: by its constraint, and by `overlaps`.
            KindView::Copy => {
                let as_move = Move::new(placed.locations[0], placed.locations[1]);
                self.transfer(&as_move, Site::Inst(placed.id))
            }
            KindView::Opaque | KindView::Pure | KindView::Remat | KindView::Constant => Ok(()),
        }
    }

    #[inline]
    fn check_width_and_slot(&self, access: &Access) -> Result<(), Fault> {
        let bytes = self.function.operand_bytes(self.machine, access.operand).len() as u32;
        // An operand that is nowhere fails here, as that location has no bytes.
        if self.machine.location_bytes(access.location) != bytes {
            return Err(self.misfit_fault(*access, Misfit::Width { bytes }));
        }
        match access.location {
            Location::Slot(slot) => {
                self.check_slot(slot, self.alignment(access.operand), access.site())
            }
            Location::None | Location::Reg(_) => Ok(()),
        }
    }

    /// How `location`, which is of the right width, meets the constraint of the operand `index`, if
    /// it does. Ties are not looked at, and nor are the locations in `placed`.
    #[inline]
    pub fn fit(&self, placed: &Placed, index: usize, location: Location) -> Option<Fit> {
        let binding = placed.binding(index);
        if self.admits(binding, binding.constraint, location) {
            return Some(Fit::AsWritten);
        }
        if binding.fold && placed.is_folded() && self.admits(binding, Constraint::Stack, location) {
            return Some(Fit::Folded);
        }
        if self.admits_other_part(binding, &placed.inst.operands[index], location) {
            return Some(Fit::AsWritten);
        }
        None
    }

    /// Whether `operand` can be commuted into the position of a part. Which part that was belongs to
    /// its value and not to the instruction: where the low half of a pair may stand, so may a high
    /// half. So it is enough that the register suits `operand`, and lies in the position's class.
    fn admits_other_part(&self, binding: &Operand, operand: &Operand, location: Location) -> bool {
        let machine = self.machine;
        let (Some(value), Some(reg)) = (binding.value(), location.reg()) else { return false };
        let mut wholes = machine[self.function.values[value]].registers.iter();
        binding.part.is_some()
            && self.admits(operand, binding.constraint, location)
            && wholes.any(|&whole| machine[whole].units.covers(&machine[reg].units))
    }

    fn admits(&self, operand: &Operand, constraint: Constraint, location: Location) -> bool {
        use ConstraintView::{Any, Class, Fixed, Limit, Reg, Reuse, Stack};
        let class = match operand.var {
            Var::Value(value) => self.function.values[value],
            Var::Physical(own) => {
                return location == Location::Reg(own) && constraint == Constraint::Fixed(own);
            }
        };
        match location {
            Location::None => false,
            Location::Slot(_) => match constraint.view() {
                Any | Stack => true,
                Reg | Reuse(_) | Limit(_) | Class(_) | Fixed(_) => false,
            },
            // A machine may name fixed stack slots as registers, as regalloc2 does.
            Location::Reg(reg) => match constraint.view() {
                Any => {
                    self.is_allocatable(reg, class, operand.part)
                        || self.is_fixed_slot_for(reg, class)
                }
                Stack => self.is_fixed_slot_for(reg, class),
                Reg | Reuse(_) => self.is_allocatable(reg, class, operand.part),
                Limit(limit) => {
                    self.is_allocatable(reg, class, operand.part)
                        && self.machine[reg].number < u32::from(limit)
                }
                // This class replaces the value's own, and is that of the part if there is one.
                Class(required) => self.machine.allocates(required, reg),
                Fixed(required) => reg == required,
            },
        }
    }

    /// Whether `reg` is a register that `class` allocates or, for a `part`, that part of one.
    #[inline]
    fn is_allocatable(&self, reg: Reg, class: ClassId, part: Option<SubReg>) -> bool {
        let machine = self.machine;
        let Some(part) = part else { return machine.allocates(class, reg) };
        machine[class].registers.iter().any(|&whole| machine.part(whole, part) == Some(reg))
    }

    /// Whether `reg` is a fixed stack slot that stores some register of `class`.
    fn is_fixed_slot_for(&self, reg: Reg, class: ClassId) -> bool {
        let machine = self.machine;
        let Some(stored) = machine[reg].memory else { return false };
        stored == class
            || machine[class].members.iter().any(|&member| machine.is_member(stored, member))
    }

    /// What the offset of an operand in memory must be a multiple of. It is aligned as its register
    /// would be spilled.
    pub fn alignment(&self, operand: &Operand) -> u32 {
        let machine = self.machine;
        let Some(value) = operand.value() else { return 1 };
        // The first register that could hold the operand speaks for all.
        let members = &machine[self.function.values[value]].members;
        let first = members.iter().find_map(|&whole| machine.part_or_whole(whole, operand.part));
        let Some(reg) = first else { return 1 };
        // A tuple with no spill of its own is spilled a member at a time.
        let spill =
            machine.spill_of(reg).or_else(|| machine.spill_of(*machine[reg].members.first()?));
        spill.map_or(1, |spill| spill.align)
    }

    #[cold]
    fn misfit_fault(&self, access: Access, misfit: Misfit) -> Fault {
        let placed = access.placed;
        let fault = |rule: Rule, why: &str| {
            let name = operand_name(self.machine, access.operand);
            let place = self.machine.location_name(access.location);
            let message = format!("{name} of `{}` is in {place}, but {why}", placed.inst.opcode);
            Fault::new(rule, access.site(), message)
        };
        match misfit {
            Misfit::Width { bytes } => {
                fault(Rule::Constraint, &format!("needs a place of {} bits", bytes * 8))
            }
            Misfit::Untied { input } => {
                let place = self.machine.location_name(placed.locations[input]);
                fault(Rule::Reuse, &format!("must reuse the place of operand {input}, {place}"))
                    .also(placed.operand_site(input), "the reused input")
            }
            Misfit::Constraint => {
                let binding = placed.binding(access.index);
                let wanted = self.describe(binding, binding.constraint);
                fault(Rule::Constraint, &format!("must be {wanted}"))
            }
            Misfit::SecondFold => fault(Rule::Form, "the instruction has a folded operand already"),
        }
    }

    /// Where a constraint wants an operand, in words.
    fn describe(&self, operand: &Operand, constraint: Constraint) -> String {
        use ConstraintView::{Any, Class, Fixed, Limit, Reg, Reuse, Stack};
        let machine = self.machine;
        let class = match operand.var {
            Var::Value(value) => machine[self.function.values[value]].name.as_str(),
            Var::Physical(_) => "",
        };
        let own_register = match operand.part {
            Some(part) => format!("the {} of a register of class {class}", machine[part].name),
            None => format!("a register of class {class}"),
        };
        match constraint.view() {
            Any => format!("on the stack or in {own_register}"),
            Stack => "on the stack".into(),
            Reg | Reuse(_) => format!("in {own_register}"),
            Limit(limit) => format!("in {own_register} numbered below {limit}"),
            Class(required) => format!("in a register of class {}", machine[required].name),
            Fixed(required) => format!("in {}", machine[required].name),
        }
    }
}
