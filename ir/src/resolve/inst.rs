//! Resolves instructions and their operands, for functions and for templates.

use super::names;
use crate::inst::{Guard, Inst, InstKind};
use crate::machine::Machine;
use crate::operand::{Constraint, Operand};
use crate::problem::Cause;
use crate::syntax::{self, Kind};
use crate::validate::Defect;

pub(super) fn resolve_operand(
    machine: &Machine,
    stored: &syntax::Operand,
) -> Result<Operand, Cause> {
    let mut operand = match stored.physical_name() {
        Some(name) => Operand::physical(stored.role, names::register(machine, name)?),
        None => Operand::new(stored.role, names::value(&stored.value)?, Constraint::Reg),
    };
    if let Some(constraint) = &stored.constraint {
        operand.constraint = resolve_constraint(machine, constraint)?;
    }
    if let Some(part) = &stored.part {
        operand.part = Some(names::part(machine, part)?);
    }
    if let Some(timing) = stored.timing {
        operand.timing = timing;
    }
    operand.rest = stored.rest;
    operand.undef = stored.undef;
    operand.fold = stored.fold;
    operand.new = stored.new;
    Ok(operand)
}

fn resolve_constraint(machine: &Machine, stored: &syntax::Constraint) -> Result<Constraint, Cause> {
    Ok(match stored {
        syntax::Constraint::Any => Constraint::Any,
        syntax::Constraint::Reg => Constraint::Reg,
        syntax::Constraint::Stack => Constraint::Stack,
        syntax::Constraint::Class(name) => Constraint::Class(names::class(machine, name)?),
        syntax::Constraint::Fixed(name) => Constraint::Fixed(names::register(machine, name)?),
        syntax::Constraint::Reuse(index) => Constraint::Reuse(*index),
        syntax::Constraint::Limit(limit) => Constraint::Limit(*limit),
    })
}

/// The caller resolves the operands, so that it can blame each by its own site.
pub(super) fn resolve_inst(
    machine: &Machine,
    stored: &syntax::Inst,
    operands: Vec<Operand>,
) -> Result<Inst, Cause> {
    let mut inst = if stored.opcode.eq_ignore_ascii_case("copy") {
        if stored.kind.is_some() {
            return Err(Defect::BadCopy.into());
        }
        Inst::copy(operands)
    } else {
        let kind = match stored.kind {
            None => InstKind::Opaque,
            Some(Kind::Pure) => InstKind::Pure,
            Some(Kind::Remat) => InstKind::Remat,
            Some(Kind::Constant) => InstKind::Constant,
        };
        Inst { kind, ..Inst::new(stored.opcode.clone(), operands) }
    };
    inst.clobbers = names::registers(machine, &stored.clobbers)?;
    if let Some(convention) = &stored.call {
        inst.call = Some(names::convention(machine, convention)?);
    }
    inst.immediate = stored.immediate;
    inst.commute = stored.commute;
    inst.three_address = stored.three_address;
    inst.guard = stored.guard.map(|(operand, negated)| Guard { operand, negated });
    inst.joined = stored.joined;
    Ok(inst)
}
