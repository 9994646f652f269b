//! An instruction's form, and the constraint of each of its operands.

use regproof_ir::{Constraint, Form, InstKind, Location, Move, Operand, Reg, Site, Slot};

use super::{Placed, Rules, operand_name};
use crate::{Fault, Rule};

/// How an operand meets its constraint.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    AsWritten,
    /// As the one memory operand of a folded form.
    Folded,
}

impl Rules<'_> {
    pub(super) fn form(&self, placed: &Placed) -> Result<(), Fault> {
        let inst = placed.inst;
        let lacks = match placed.form {
            Form::Deleted if inst.kind == InstKind::Opaque => {
                "is deleted, but may have side effects"
            }
            Form::ThreeAddress if !inst.three_address => "has no three-address form",
            form if form.is_commuted() && inst.commute.is_none() => "has no operands that commute",
            form if form != Form::Deleted
                && inst.kind == InstKind::Copy
                && inst.operands.len() > 2 =>
            {
                "of several parts is no instruction of the machine: it must be deleted, and done by edits"
            }
            _ => return Ok(()),
        };
        Err(Fault::new(Rule::Form, Site::Inst(placed.id), format!("`{}` {lacks}", inst.opcode)))
    }

    pub(super) fn operands(&self, placed: &Placed) -> Result<(), Fault> {
        let Self { machine, function, .. } = *self;
        let mut folded = None;
        for (index, (operand, &location)) in
            placed.inst.operands.iter().zip(placed.locations).enumerate()
        {
            let site = placed.site(index);
            let fault = |rule, why: String| {
                let (value, place) = (operand_name(machine, operand), self.name(location));
                Err(Fault::new(
                    rule,
                    site,
                    format!("{value} of `{}` is in {place}, {why}", placed.inst.opcode),
                ))
            };
            let bytes = function.operand_bytes(machine, operand).len() as u32;
            if machine.location_bytes(location) != bytes {
                return fault(Rule::Constraint, format!("but needs a place of {} bits", bytes * 8));
            }
            if let Location::Slot(slot) = location {
                self.slot(slot, self.alignment(operand), site)?;
            }
            if let Some(input) =
                placed.tie(index).filter(|&input| placed.locations[input] != location)
            {
                let why = format!(
                    "but must reuse the place of operand {input}, {}",
                    self.name(placed.locations[input])
                );
                return fault(Rule::Reuse, why)
                    .map_err(|fault| fault.also(placed.site(input), "the reused input"));
            }
            let written = &placed.inst.operands[placed.role_of(index)];
            match self.fit(placed, index, location) {
                Some(Fit::AsWritten) => continue,
                Some(Fit::Folded) => {}
                None => {
                    let wanted = self.describe(operand, written.constraint);
                    return fault(Rule::Constraint, format!("but must be {wanted}"));
                }
            }
            // A tied pair is one memory operand, named here by its input.
            let memory_operand = placed.tie(index).unwrap_or(index);
            if folded.replace(memory_operand).is_some_and(|other| other != memory_operand) {
                return fault(
                    Rule::Form,
                    "but the instruction has a folded operand already".into(),
                );
            }
        }
        if placed.inst.kind == InstKind::Copy {
            self.transfer(
                &Move::new(placed.locations[0], placed.locations[1]),
                Site::Inst(placed.id),
            )?;
        }
        Ok(())
    }

    /// How a place of the right width meets an operand's constraint, if it does.
    #[inline]
    pub fn fit(&self, placed: &Placed, index: usize, location: Location) -> Option<Fit> {
        let operands = &placed.inst.operands;
        let (operand, written) = (&operands[index], &operands[placed.role_of(index)]);
        if self.admits(operand, written.constraint, location) {
            return Some(Fit::AsWritten);
        }
        let folds = written.fold && placed.form.is_folded();
        (folds && self.admits(operand, Constraint::Stack, location)).then_some(Fit::Folded)
    }

    fn admits(&self, operand: &Operand, constraint: Constraint, location: Location) -> bool {
        let Self { machine, function, .. } = *self;
        let Some(value) = operand.value() else {
            return location.reg().map(Constraint::Fixed) == Some(constraint);
        };
        let class = function.values[value];
        let of_class = |reg: Reg| match operand.part {
            None => machine.allocates(class, reg),
            Some(part) => {
                machine[class].registers.iter().any(|&whole| machine.part(whole, part) == Some(reg))
            }
        };
        let stores_class = |reg: Reg| {
            machine[reg].memory.is_some_and(|stored| {
                stored == class
                    || machine[class]
                        .members
                        .iter()
                        .any(|&member| machine.is_member(stored, member))
            })
        };
        match (constraint, location) {
            (Constraint::Any | Constraint::Stack, Location::Slot(_)) => true,
            (Constraint::Any, Location::Reg(reg)) => of_class(reg) || stores_class(reg),
            (Constraint::Stack, Location::Reg(reg)) => stores_class(reg),
            (Constraint::Reg | Constraint::Reuse(_), Location::Reg(reg)) => of_class(reg),
            (Constraint::Limit(limit), Location::Reg(reg)) => {
                of_class(reg) && machine[reg].number < limit.into()
            }
            (Constraint::Class(class), Location::Reg(reg)) => machine.allocates(class, reg),
            (Constraint::Fixed(fixed), Location::Reg(reg)) => fixed == reg,
            _ => false,
        }
    }

    fn describe(&self, operand: &Operand, constraint: Constraint) -> String {
        let Self { machine, function, .. } = *self;
        let class = operand.value().map_or("", |value| &machine[function.values[value]].name);
        let part =
            operand.part.map_or(String::new(), |part| format!("the {} of ", machine[part].name));
        match constraint {
            Constraint::Fixed(reg) => format!("in {}", machine[reg].name),
            Constraint::Class(class) => format!("in a register of class {}", machine[class].name),
            Constraint::Stack => "on the stack".into(),
            Constraint::Any => format!("on the stack or in {part}a register of class {class}"),
            Constraint::Limit(limit) => {
                format!("in {part}a register of class {class} numbered below {limit}")
            }
            _ => format!("in {part}a register of class {class}"),
        }
    }

    /// An operand in memory is aligned as its register would be spilled.
    pub fn alignment(&self, operand: &Operand) -> u32 {
        let Self { machine, function, .. } = *self;
        let members = operand
            .value()
            .iter()
            .flat_map(|&value| &machine[function.values[value]].members)
            .copied()
            .find_map(|whole| machine.part_or_whole(whole, operand.part));
        let spill = members.and_then(|reg| {
            machine.spill_of(reg).or_else(|| machine.spill_of(*machine[reg].members.first()?))
        });
        spill.map_or(1, |spill| spill.align)
    }

    pub(super) fn slot(&self, slot: Slot, align: u32, site: Site) -> Result<(), Fault> {
        let frame = self.frame;
        let why = if slot.end() > frame.into() {
            format!("lies outside the frame of {frame} bytes")
        } else if !slot.offset.is_multiple_of(align) {
            format!("is not aligned to {align} bytes")
        } else {
            return Ok(());
        };
        Err(Fault::new(Rule::Slot, site, format!("{} {why}", self.name(Location::Slot(slot)))))
    }
}
