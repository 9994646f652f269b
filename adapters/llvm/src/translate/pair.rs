//! Finds which instruction before a pass each instruction after it is, and which operand is which.
//!
//! A pairing is a guess. A bad one makes the oracles find a fault, and can't make them miss one:
//! two ops are paired only if they do the same, given the same inputs.

use std::borrow::Cow;

use super::Choices;
use super::side::Side;
use super::step::{Nature, Op, Operand, Step, all_match};
use crate::Unsupported;
use crate::target::Arch;

/// One way to see an op from after the pass as an op from before it.
pub struct Reading<'a> {
    /// The operands from before, in the order that they have afterwards.
    pub before: Vec<Operand<'a>>,
    pub after: Vec<Operand<'a>>,
    /// The operand that is now read from this address, which is no spill slot.
    pub loaded: Option<(usize, Vec<Operand<'a>>)>,
    /// It is right only for some values of the immediate.
    pub doubtful: bool,
}

/// Two ops, by their places in their blocks.
pub struct Pair<'a> {
    pub before: usize,
    pub after: usize,
    /// As written first, if that is possible.
    pub readings: Vec<Reading<'a>>,
    /// If the op has lost its tag and may be one of several: the start of its text, and how many.
    pub rivals: Option<(usize, usize)>,
}

/// The ways to write an op: its opcode, its operands, and whether that is doubtful.
fn spellings<'a>(op: &Op<'a>) -> Vec<(Cow<'a, str>, Vec<Operand<'a>>, bool)> {
    let mut all = vec![(op.opcode.into(), op.operands.clone(), false)];
    let swapped = |a: usize, b: usize| {
        let mut operands = op.operands.clone();
        let plain = |at: usize| {
            operands
                .get(at)
                .and_then(Operand::access)
                .is_some_and(|access| !access.def && !access.folded)
        };
        (plain(a) && plain(b)).then(|| operands.swap(a, b))?;
        Some(operands)
    };
    for &(a, b, opcode) in &op.form.swaps {
        all.extend(
            swapped(a, b).map(|operands| (opcode.unwrap_or(op.opcode).into(), operands, false)),
        );
    }
    if let Some(mut operands) = swapped(1, 2).filter(|_| op.form.commutable) {
        let condition = operands
            .last()
            .and_then(|last| last.literal()?.parse::<u8>().ok())
            .filter(|_| op.opcode.starts_with("CMOV"));
        // The conditions of x86 come in pairs of opposites.
        if let (Some(condition), Some(last)) = (condition, operands.last_mut()) {
            *last = Operand::Literal((condition ^ 1).to_string().into());
        }
        all.push((op.opcode.into(), operands, condition.is_none()));
    }
    // `test r, r` sets the flags as `cmp r, 0` does.
    if let (Some(bits), [first @ Operand::Register(a), Operand::Register(b)]) =
        (op.opcode.strip_prefix("TEST").and_then(|rest| rest.strip_suffix("rr")), &op.operands[..])
        && a.place.same(&b.place)
    {
        for immediate in ["", "8", "32"] {
            all.push((
                format!("CMP{bits}ri{immediate}").into(),
                vec![first.clone(), Operand::Literal("0".into())],
                false,
            ));
        }
    }
    all
}

fn readings<'a>(arch: Arch, before: &Op<'a>, after: &Op<'a>) -> Vec<Reading<'a>> {
    let read = |(opcode, operands, doubtful): (Cow<str>, Vec<Operand<'a>>, bool)| {
        let mut reading =
            Reading { before: operands, after: after.operands.clone(), loaded: None, doubtful };
        if opcode != after.opcode {
            arch.folds_to(&opcode, after.opcode).then_some(())?;
            if let Some(address) = after.address() {
                let stand_in = reading
                    .before
                    .get(address.start)
                    .filter(|operand| operand.access().is_some_and(|access| !access.def))?;
                reading.loaded = Some((
                    address.start,
                    reading.after.splice(address, [stand_in.clone()]).collect(),
                ));
            }
        }
        all_match(&reading.before, &reading.after).then_some(reading)
    };
    spellings(before).into_iter().filter_map(read).collect()
}

/// Pairs the ops of a block, in order. One from before that has no partner is deleted, and one from
/// after gives results that stand for nothing. `skips` says how many partners an op passes over.
pub fn pair<'a>(
    before: &Side<'a>,
    after: &Side<'a>,
    block: usize,
    skips: &Choices,
) -> Result<Vec<Pair<'a>>, Unsupported> {
    let (arch, mut pairs, mut next) = (before.tables.arch, Vec::new(), 0);
    let (old, new) = (partnered(&before.blocks[block]), partnered(&after.blocks[block]));
    for (position, &(at, op)) in new.iter().enumerate() {
        // An op with no tag stands for none that a later tag claims.
        let claimed = || new[position + 1..].iter().find_map(|(_, later)| later.tag);
        let end = if op.tag.is_some() { None } else { claimed() };
        let candidates = old
            .iter()
            .enumerate()
            .skip(next)
            .take_while(|(_, (_, other))| end.is_none() || other.tag != end);
        let mut candidates =
            candidates.filter(|(_, (_, other))| op.tag.is_none() || other.tag == op.tag).peekable();
        let namesake =
            candidates.peek().map(|&(_, &(_, other))| other).filter(|_| op.tag.is_some());
        let fitting = candidates.filter_map(|(index, &(from, other))| {
            let readings = readings(arch, other, op);
            (!readings.is_empty())
                .then_some((index, Pair { before: from, after: at, readings, rivals: None }))
        });
        let fitting: Vec<_> = fitting.take(if op.tag.is_some() { 1 } else { usize::MAX }).collect();
        let rivals = (fitting.len() > 1).then_some((op.span.start, fitting.len()));
        let found = fitting.into_iter().nth(skips.get(&op.span.start).copied().unwrap_or(0));
        match (found, namesake) {
            (Some((index, pair)), _) => {
                pairs.push(Pair { rivals, ..pair });
                next = index + 1;
            }
            (None, Some(other))
                if other.opcode != op.opcode
                    || other.form.commutable
                    || other.operands.len() != op.operands.len() =>
            {
                return Err(Unsupported::Rewritten(other.opcode.into(), op.opcode.into()));
            }
            // The same instruction with another immediate is not the same instruction.
            (None, Some(_)) => {}
            (None, None) => {
                let is_twin = |other: &Op| {
                    other.tag == op.tag
                        && other.opcode == op.opcode
                        && all_match(&other.operands, &op.operands)
                };
                let repeated = !op.form.load
                    && before.blocks.iter().flatten().filter_map(Step::op).any(is_twin);
                let folded = op.address().is_some() && op.tag.is_none()
                    || op.accesses().any(|access| access.folded);
                if op.nature == Nature::Effect
                    || repeated
                    || (folded && arch.extending_load(op.opcode).is_none())
                {
                    return Err(Unsupported::Added(op.opcode.into()));
                }
            }
        }
    }
    Ok(pairs)
}

/// The ops that need a partner, each with its place in the block.
fn partnered<'s, 'a>(steps: &'s [Step<'a>]) -> Vec<(usize, &'s Op<'a>)> {
    steps
        .iter()
        .enumerate()
        .filter_map(|(at, step)| Some((at, step.op().filter(|op| op.nature != Nature::Remat)?)))
        .collect()
}
