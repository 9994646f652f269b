//! The plain way to lower a step: `fixed` operands are precoloured, and each of the others is
//! wherever its value is.
//!
//! A def that reuses the register of another value starts its life at the early point, with a copy
//! of that input. The input is then a *guest* that is read from the def's place, so the two share a
//! register whatever the algorithm does. The copy vanishes if they are coalesced.

use regproof_ir::{InstId, Location, Operand, Rest, Timing, UnitSet, Value};

use super::copies;
use super::operand::{Obstacles, StepOperand, same_bits};
use super::state::{Lowering, OldBits};
use crate::live_range::{Hint, Use};
use crate::point::{Point, Step};
use crate::problem::model::{Binding, Problem};

/// Whether [`lower`] can express the step.
pub fn applies(
    problem: &Problem,
    step: Step,
    operands: &[StepOperand],
    clobbered: &UnitSet,
) -> bool {
    fixed_operands_fit(problem, step, operands, clobbered)
        && (0..operands.len()).all(|position| can_write_in_place(operands, position))
}

/// Whether each fixed operand can simply have its register: no other has it at the same time, and
/// no other must share it.
fn fixed_operands_fit(
    problem: &Problem,
    step: Step,
    operands: &[StepOperand],
    clobbered: &UnitSet,
) -> bool {
    if operands.iter().all(|operand| operand.fixed_register().is_none()) {
        return true;
    }
    let obstacles = Obstacles::new(problem, step, clobbered);
    let mut taken_early = UnitSet::default();
    let mut taken_late = UnitSet::default();
    for operand in operands {
        let Some(reg) = operand.fixed_register() else { continue };
        if operand.tie.is_some() || operand.source.new || !operand.accepts(problem, reg, &obstacles)
        {
            return false;
        }
        let footprint = problem.machine[reg].footprint;
        // Physical operands may overlap, since the function itself put them there.
        let is_value = operand.source.value().is_some();
        if operand.holds_early() {
            if is_value && footprint.intersects(&taken_early) {
                return false;
            }
            taken_early |= footprint;
        }
        if operand.holds_late() {
            if is_value && footprint.intersects(&taken_late) {
                return false;
            }
            taken_late |= footprint;
        }
    }
    true
}

/// A value that the step writes can be in one place only, and must keep its old bits there for as
/// long as they are read. Says whether that holds for an operand, as it does for any that writes no
/// value.
fn can_write_in_place(operands: &[StepOperand], position: usize) -> bool {
    let def = &operands[position];
    if !def.source.writes() || def.source.value().is_none() {
        return true;
    }
    if def.needs_move_to_zero() && def.fixed_register().is_none() {
        return false;
    }
    let is_copied_in = copied_input(operands, def).is_some();
    // Here the copy would overwrite a part of a value whose other bits are still live.
    if is_copied_in && def.source.part.is_some() && def.source.rest == Rest::Preserving {
        return false;
    }
    let overwrites_early = def.timing == Timing::Early || is_copied_in;
    for (other_position, other) in operands.iter().enumerate() {
        if other_position == position || other.source.var != def.source.var {
            continue;
        }
        if def.fixed_register().is_some() || other.fixed_register().is_some() {
            return false;
        }
        // A `new` use wants the new bits. Any other must be done before they are written.
        if !other.source.new && (overwrites_early || other.is_late_use()) {
            return false;
        }
    }
    true
}

/// The input that a def is tied to, unless that is the def's own bits and so is in place already.
fn copied_input<'a>(operands: &[StepOperand<'a>], def: &StepOperand) -> Option<&'a Operand> {
    let input = operands[def.tie?].source;
    (!same_bits(input, def.source)).then_some(input)
}

pub fn lower(lowering: &mut Lowering, operands: &[StepOperand]) {
    let first_binding = lowering.problem.bindings.len();
    // An instruction may have only one operand, or one tied pair, in memory by folding.
    let mut folded_inst: Option<InstId> = None;
    for (position, operand) in operands.iter().enumerate() {
        if let Some(reg) = operand.fixed_register() {
            copies::lower_precolored(lowering, operand, Location::Reg(reg), operands);
        } else if operand.host.is_some() {
            // A guest's host may come later, so this stands in for now.
            lowering.problem.bindings.push(Binding::Fixed(Location::None));
        } else {
            let folds = folded_inst != Some(operand.inst_id) && can_fold(operands, position);
            if folds {
                folded_inst = Some(operand.inst_id);
            }
            let in_memory = (folds || operand.allows_memory()) && !must_be_in_register(operand);
            let demand = if in_memory { Demand::AnyPlace } else { Demand::Register };
            lower_operand(lowering, operands, position, demand);
        }
    }
    let bindings = &mut lowering.problem.bindings[first_binding..];
    for (position, operand) in operands.iter().enumerate() {
        if let Some(host) = operand.host {
            bindings[position] = bindings[host];
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Demand {
    Register,
    AnyPlace,
}

fn can_fold(operands: &[StepOperand], position: usize) -> bool {
    let operand = &operands[position];
    if !operand.fold {
        return false;
    }
    let Some(tie) = operand.tie else { return true };
    // A tied pair goes to memory together, so both must fold, and no third operand may be read from
    // there. The pair also gives way to an operand that can fold by itself.
    for (other_position, other) in operands.iter().enumerate() {
        let is_guest = other.host == Some(position);
        if is_guest && !(other_position == tie && other.fold) {
            return false;
        }
        if other.inst_id == operand.inst_id && other.fold && other.tie.is_none() {
            return false;
        }
    }
    true
}

/// Only a write to a register zeroes the rest, is forwarded inside a packet, or is predicated.
fn must_be_in_register(operand: &StepOperand) -> bool {
    operand.source.rest == Rest::Zeroing
        || operand.source.new
        || (operand.source.writes() && operand.inst.guard.is_some())
}

/// Lowers an operand that is neither fixed nor a guest, and with it its guests.
fn lower_operand(
    lowering: &mut Lowering,
    operands: &[StepOperand],
    position: usize,
    demand: Demand,
) {
    let step = lowering.step;
    let operand = &operands[position];
    let source = operand.source;
    let mut value = source.value().expect("a physical operand is fixed");
    if source.undef && !source.writes() {
        // Any bits will do, so it reads a new value that lives only here and needs no move.
        value = lowering.problem.classes.push(lowering.problem.classes[value]);
        lowering.add_write(value, operand, step.early(), Rest::Undefining);
    }

    let mut use_ = Use {
        from: if source.new { step.late() } else { step.early() },
        to: step.late(),
        allowed: lowering.allowed(value, source, operand.constraint),
        needs_register: demand == Demand::Register,
        weight: match demand {
            Demand::Register => lowering.register_use_weight(),
            Demand::AnyPlace => lowering.other_use_weight(),
        },
        hint: Hint::None,
    };
    if source.writes() {
        if add_def_accesses(lowering, operands, operand, value) == step.late() {
            use_.from = step.late();
        }
        use_.to = step.end();
    } else {
        let read_at = if operand.is_late_use() { step.late() } else { step.early() };
        // What a `new` use reads is made live by its producer.
        if !source.new {
            lowering.add_read(value, source.part, read_at);
        }
        use_.to = read_at + 1;
    }

    let at = if source.writes() || source.new { step.late() } else { step.early() };
    lowering.problem.bindings.push(Binding::Value { value, part: source.part, at });

    if operand.tie.is_some() {
        for guest in operands.iter().filter(|other| other.host == Some(position)) {
            use_.allowed &=
                lowering.allowed_for_guest(value, source, guest.source, guest.constraint);
        }
        if let Some(input) = copied_input(operands, operand) {
            use_.hint = copy_tied_input(lowering, source, value, input);
        }
    }
    lowering.add_use(value, use_);
}

/// Tells liveness of an operand that writes. Returns the first point at which it needs its place.
fn add_def_accesses(
    lowering: &mut Lowering,
    operands: &[StepOperand],
    def: &StepOperand,
    value: Value,
) -> Point {
    let step = lowering.step;
    let source = def.source;
    let reads_old_bits = source.reads() && !source.undef;
    if reads_old_bits && !source.new {
        lowering.add_read(value, source.part, step.early());
    }
    // An early `mod` is live at the early point by its read, and a write there would hide that
    // read.
    let starts_early =
        copied_input(operands, def).is_some() || (def.timing == Timing::Early && !reads_old_bits);
    let written_at = if starts_early { step.early() } else { step.late() };
    let old_bits = lowering.add_write(value, def, written_at, source.rest);
    // Even a dead def holds its place while the other defs and the clobbers write.
    lowering.add_read(value, source.part, step.late());

    if starts_early {
        step.early()
    } else if source.reads() || def.tie.is_some() {
        // It is updated in place.
        lowering.add_read(value, source.part, step.early());
        step.early()
    } else if old_bits == OldBits::Kept {
        step.early()
    } else {
        step.late()
    }
}

/// Copies a tied input into the place of its def, and returns the def's hint.
fn copy_tied_input(lowering: &mut Lowering, def: &Operand, value: Value, input: &Operand) -> Hint {
    let step = lowering.step;
    let Some(input_value) = input.value() else { return Hint::None };
    if input.undef {
        return Hint::None;
    }
    let to = Binding::Value { value, part: def.part, at: step.early() };
    copies::copy_in(lowering, input_value, input, to);
    lowering.add_affinity(def, input);
    Hint::Value { part: def.part, other: input_value, other_part: input.part, at: step.entry() }
}
