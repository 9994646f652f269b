//! Lays registers out in the register space, and derives units and parts from where they lie.
//!
//! A register with bits of its own takes the next bytes of the space. A part or a tuple is made of
//! the bytes of registers that were declared before it.

use std::ops::Range;

use index_vec::IndexVec;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use smol_str::SmolStr;

use super::checks::{at_most, byte_range, fresh_name, whole_bytes};
use crate::ids::{Reg, Unit};
use crate::machine::{Machine, Register, Span, Spans, SubRegister, UnitSet, slice};
use crate::operand::Rest;
use crate::problem::Cause;
use crate::resolve::names;
use crate::syntax::{Declaration, Shape};

const MAX_REGISTERS: usize = 4096;
const MAX_SUB_REGISTERS: usize = 256;

/// Takes the declarations of registers and of sub-register indices.
pub(super) fn declare(machine: &mut Machine, declaration: &Declaration) -> Result<(), Cause> {
    match declaration {
        Declaration::Register { name, shape, number } => {
            declare_register(machine, name, shape, *number)?;
        }
        Declaration::Subreg { name, low, high } => {
            at_most(MAX_SUB_REGISTERS, machine.sub_registers.len() + 1, "sub-register indices")?;
            let name = fresh_name(name, |name| machine.sub_register(name))?;
            machine.sub_registers.push(SubRegister { name, bytes: byte_range(*low..*high)? });
        }
        _ => {}
    }
    Ok(())
}

/// What a register's shape says of it. The fields are those of [`Register`].
#[derive(Default)]
struct Layout {
    spans: Spans,
    side_effects: SmallVec<[(Span, Rest); 1]>,
    members: SmallVec<[Reg; 4]>,
    /// Its number, unless its declaration gives one.
    default_number: u32,
}

fn declare_register(
    machine: &mut Machine,
    name: &str,
    shape: &Shape,
    number: Option<u32>,
) -> Result<(), Cause> {
    at_most(MAX_REGISTERS, machine.registers.len() + 1, "registers")?;
    let name = fresh_name(name, |name| machine.register(name))?;
    let layout = match shape {
        Shape::Bits(bits) => lay_out_whole(machine, *bits)?,
        Shape::Part { of, low, high, rest } => lay_out_part(machine, of, *low..*high, *rest)?,
        Shape::Tuple(members) => lay_out_tuple(machine, members)?,
    };
    let bits = layout.spans.iter().map(|span| span.bytes * 8).sum();
    let reg = machine.registers.push(Register {
        name: name.clone(),
        bytes: whole_bytes(bits)?,
        number: number.unwrap_or(layout.default_number),
        spans: layout.spans,
        side_effects: layout.side_effects,
        members: layout.members,
        // `cut_units` fills these two, once every register is known.
        units: UnitSet::default(),
        footprint: UnitSet::default(),
        memory: None,
    });
    machine.register_names.insert(name, reg);
    Ok(())
}

fn lay_out_whole(machine: &mut Machine, bits: u32) -> Result<Layout, Cause> {
    let span = Span { start: machine.register_bytes(), bytes: byte_range(0..bits)?.end };
    // Until `cut_units`, each whole register is one unit. That keeps `register_bytes` right.
    machine.units.push(span);
    Ok(Layout { spans: smallvec![span], ..Layout::default() })
}

fn lay_out_part(
    machine: &Machine,
    parent: &str,
    bits: Range<u32>,
    rest: Rest,
) -> Result<Layout, Cause> {
    let parent = &machine[names::register(machine, parent)?];
    let bytes = byte_range(bits)?;
    if bytes.end > parent.bytes {
        return Err(Cause::OutsideParent(parent.name.clone()));
    }
    let mut layout = Layout { default_number: parent.number, ..Layout::default() };
    if rest != Rest::Preserving {
        for other_bytes in [0..bytes.start, bytes.end..parent.bytes] {
            for span in slice(&parent.spans, other_bytes) {
                layout.side_effects.push((span, rest));
            }
        }
        // Such a write changes all of the parent, so it does all that a write to the parent does.
        layout.side_effects.extend_from_slice(&parent.side_effects);
    }
    layout.spans = slice(&parent.spans, bytes);
    Ok(layout)
}

fn lay_out_tuple(machine: &Machine, members: &[SmolStr]) -> Result<Layout, Cause> {
    let mut layout = Layout::default();
    let mut spans: Vec<Span> = Vec::new();
    // A write to the tuple writes all members at once, so even their side effects must not meet.
    let mut written: Vec<Span> = Vec::new();
    for name in members {
        let reg = names::register(machine, name)?;
        let member = &machine[reg];
        for span in written_spans(member) {
            if written.iter().any(|earlier| earlier.overlaps(span)) {
                return Err(Cause::OverlappingMembers);
            }
        }
        written.extend(written_spans(member));
        spans.extend(&member.spans);
        layout.side_effects.extend_from_slice(&member.side_effects);
        layout.members.push(reg);
    }
    if !(2..=8).contains(&layout.members.len()) {
        return Err(Cause::TupleSize);
    }
    // Slicing all the bytes joins the spans of members that are neighbours.
    layout.spans = slice(&spans, 0..u32::MAX);
    layout.default_number = machine[layout.members[0]].number;
    Ok(layout)
}

/// The spans that a write to the register changes: its own, and those of its side effects.
fn written_spans(register: &Register) -> impl Iterator<Item = Span> + '_ {
    let side_effects = register.side_effects.iter().map(|&(span, _)| span);
    register.spans.iter().copied().chain(side_effects)
}

/// Cuts the register space into units wherever a register starts or ends, and gives each register
/// its units.
pub(super) fn cut_units(machine: &mut Machine) -> Result<(), Cause> {
    let mut cuts = Vec::new();
    for register in &machine.registers {
        for span in &register.spans {
            cuts.push(span.start);
            cuts.push(span.end());
        }
    }
    cuts.sort_unstable();
    cuts.dedup();

    machine.units.clear();
    for pair in cuts.windows(2) {
        at_most(UnitSet::CAPACITY, machine.units.len() + 1, "register units")?;
        machine.units.push(Span { start: pair[0], bytes: pair[1] - pair[0] });
    }

    for register in &mut machine.registers {
        for &span in &register.spans {
            register.units |= units_of(&cuts, span);
        }
        register.footprint = register.units;
        for &(span, _) in &register.side_effects {
            register.footprint |= units_of(&cuts, span);
        }
    }
    Ok(())
}

/// The units of a span that starts and ends at cuts. Unit `n` starts at `cuts[n]`.
fn units_of(cuts: &[u32], span: Span) -> UnitSet {
    let first = cuts.partition_point(|&cut| cut < span.start);
    let end = cuts.partition_point(|&cut| cut < span.end());
    debug_assert!(cuts[first] == span.start && cuts[end] == span.end());
    (first..end).map(Unit::new).collect()
}

/// Finds, for each register and sub-register index, the register that has exactly those bytes.
pub(super) fn find_parts(machine: &mut Machine) {
    // Where several registers have the same bytes, the first declared stands for them.
    let mut by_spans: FxHashMap<&[Span], Reg> = FxHashMap::default();
    for (reg, register) in machine.registers.iter_enumerated() {
        by_spans.entry(&register.spans).or_insert(reg);
    }
    for register in &machine.registers {
        let mut parts = IndexVec::with_capacity(machine.sub_registers.len());
        for SubRegister { bytes, .. } in &machine.sub_registers {
            let is_proper_part = bytes.end <= register.bytes && *bytes != (0..register.bytes);
            if is_proper_part {
                let spans = slice(&register.spans, bytes.clone());
                parts.push(by_spans.get(&spans[..]).copied());
            } else {
                parts.push(None);
            }
        }
        machine.parts.push(parts);
    }
}
