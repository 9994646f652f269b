//! The ways to see an op from after a pass as a given op from before it.
//!
//! A pass may commute an op, respell it, or fold a load into it. Each [`Reading`] is a claim that
//! the two ops compute the same from the same inputs, with the operands matched one to one. Whether
//! they do get the same inputs is for the oracles to say.

use std::borrow::Cow;

use super::step::{Op, Operand, all_match};
use crate::tables::Tables;

/// The operands of two ops, such that those at one index correspond.
pub struct Reading<'a> {
    /// The operands from before, in the order that they have afterwards.
    pub before: Vec<Operand<'a>>,
    pub after: Vec<Operand<'a>>,
    pub folded_load: Option<FoldedLoad<'a>>,
    /// It is right only for some values of the immediate, and we do not know which.
    pub doubtful: bool,
}

/// An input that the op from after the pass loads for itself, from memory that is no spill slot.
pub struct FoldedLoad<'a> {
    /// The input's index. [`Reading::after`] has a copy of the operand from before there.
    pub operand: usize,
    pub address: Vec<Operand<'a>>,
}

/// One way to write an op.
struct Spelling<'a> {
    opcode: Cow<'a, str>,
    operands: Vec<Operand<'a>>,
    /// As [`Reading::doubtful`].
    doubtful: bool,
}

/// All the readings of `after` as `before`. If it can be read as written, that comes first.
pub fn readings<'a>(tables: &Tables, before: &Op<'a>, after: &Op<'a>) -> Vec<Reading<'a>> {
    let mut readings = Vec::new();
    for spelling in spellings(tables, before) {
        if let Some(reading) = read_as(tables, spelling, after) {
            readings.push(reading);
        }
    }
    readings
}

/// Reads `after` as this spelling of an op, or as that with one operand in memory.
fn read_as<'a>(tables: &Tables, before: Spelling<'a>, after: &Op<'a>) -> Option<Reading<'a>> {
    let is_folded = before.opcode != after.opcode;
    if is_folded && !tables.target.folds_to(&before.opcode, after.opcode) {
        return None;
    }
    let mut reading = Reading {
        before: before.operands,
        after: after.operands.clone(),
        folded_load: None,
        doubtful: before.doubtful,
    };
    // A spill slot has already been put in place of its address. Any other address is still there.
    if is_folded && let Some(address) = after.address(tables) {
        let operand = address.start;
        let input = reading.before.get(operand)?;
        if input.access()?.def {
            return None;
        }
        let address = reading.after.splice(address, [input.clone()]).collect();
        reading.folded_load = Some(FoldedLoad { operand, address });
    }
    if all_match(&reading.before, &reading.after) { Some(reading) } else { None }
}

/// The ways to write an op, starting with its own.
fn spellings<'a>(tables: &Tables, op: &Op<'a>) -> Vec<Spelling<'a>> {
    let certain = |opcode: Cow<'a, str>, operands| Spelling { opcode, operands, doubtful: false };
    let mut all = vec![certain(op.opcode.into(), op.operands.clone())];
    for swap in &op.form.swaps {
        if let Some(operands) = swapped(op, swap.operands) {
            all.push(certain(swap.opcode.unwrap_or(op.opcode).into(), operands));
        }
    }
    if let Some(commuted) = commuted_with_immediate(tables, op) {
        all.push(commuted);
    }
    if let [Operand::Register(first), Operand::Register(second)] = &op.operands[..]
        && first.place.coincides(&second.place)
    {
        for opcode in tables.target.comparisons_with_zero(op.opcode) {
            let operands = vec![Operand::Register(first.clone()), Operand::Literal("0".into())];
            all.push(certain(opcode.into(), operands));
        }
    }
    all
}

/// An op whose immediate decides whether it commutes, with its first two inputs swapped.
fn commuted_with_immediate<'a>(tables: &Tables, op: &Op<'a>) -> Option<Spelling<'a>> {
    if !op.form.commutable {
        return None;
    }
    let mut operands = swapped(op, [1, 2])?;
    let last = operands.last_mut()?;
    let immediate = last.literal().and_then(|text| text.parse().ok());
    let adjusted = immediate.and_then(|old| tables.target.commuted_immediate(op.opcode, old));
    if let Some(adjusted) = adjusted {
        *last = Operand::Literal(adjusted.to_string().into());
    }
    Some(Spelling { opcode: op.opcode.into(), operands, doubtful: adjusted.is_none() })
}

/// An op's operands with two of them swapped, if both are inputs in registers.
fn swapped<'a>(op: &Op<'a>, [a, b]: [usize; 2]) -> Option<Vec<Operand<'a>>> {
    for index in [a, b] {
        let access = op.operands.get(index)?.access()?;
        if access.def || access.folded {
            return None;
        }
    }
    let mut operands = op.operands.clone();
    operands.swap(a, b);
    Some(operands)
}

#[cfg(test)]
mod tests {
    use super::super::sample::Sample;
    use super::*;

    /// For each reading of `after` as `before`: the registers from before in their new order, with
    /// `*` after one that is now loaded, and `?` at the end if it is doubtful.
    fn read(before: &str, after: &str) -> Vec<String> {
        let sample = Sample::new("x86-64", &[before, after]);
        let function = sample.parse();
        let body = sample.read(&function).unwrap();
        let ops: Vec<&Op> = body.ops().collect();
        let mut shown = Vec::new();
        for reading in readings(body.tables, ops[0], ops[1]) {
            let mut text = String::new();
            for (index, operand) in reading.before.iter().enumerate() {
                let Some(access) = operand.access() else { continue };
                text += &sample.document.text[access.span.clone()];
                if reading.folded_load.as_ref().is_some_and(|load| load.operand == index) {
                    text += "*";
                }
            }
            shown.push(if reading.doubtful { text + "?" } else { text });
        }
        shown
    }

    #[test]
    fn only_an_op_that_commutes_has_a_second_reading() {
        let add = read("$eax = ADD32rr $ebx, $ecx", "$edx = ADD32rr $edx, $esi");
        assert_eq!(add, ["$eax$ebx$ecx", "$eax$ecx$ebx"]);
        let sub = read("$eax = SUB32rr $ebx, $ecx", "$edx = SUB32rr $edx, $esi");
        assert_eq!(sub, ["$eax$ebx$ecx"]);
    }

    #[test]
    fn another_opcode_or_immediate_has_no_reading() {
        assert!(read("$eax = ADD32rr $eax, $ecx", "$eax = SUB32rr $eax, $ecx").is_empty());
        assert!(read("$eax = ADD32ri $eax, 1", "$eax = ADD32ri $eax, 2").is_empty());
    }

    #[test]
    fn a_conditional_move_commutes_only_with_the_opposite_condition() {
        let before = "$eax = CMOV32rr $ebx, $ecx, 4";
        assert_eq!(read(before, "$eax = CMOV32rr $eax, $edx, 4"), ["$eax$ebx$ecx"]);
        assert_eq!(read(before, "$eax = CMOV32rr $eax, $edx, 5"), ["$eax$ecx$ebx"]);
        assert!(read(before, "$eax = CMOV32rr $eax, $edx, 6").is_empty());
    }

    #[test]
    fn a_swap_that_depends_on_an_unknown_immediate_is_doubtful() {
        let line = "$xmm0 = VCMPPSrri $xmm1, $xmm2, 1";
        assert_eq!(read(line, line), ["$xmm0$xmm1$xmm2", "$xmm0$xmm2$xmm1?"]);
    }

    #[test]
    fn an_input_may_move_to_a_slot_or_to_another_address() {
        let before = "$eax = SUB32rr $ebx, $ecx";
        let spilled = read(before, "$eax = SUB32rm $eax, %stack.0, 1, $noreg, 0, $noreg");
        assert_eq!(spilled, ["$eax$ebx$ecx"]);
        let loaded = read(before, "$eax = SUB32rm $eax, $rip, 1, $noreg, @g, $noreg");
        assert_eq!(loaded, ["$eax$ebx$ecx*"]);
    }

    #[test]
    fn only_a_test_of_a_register_with_itself_is_a_comparison_with_zero() {
        let after = "CMP32mi %stack.0, 1, $noreg, 0, $noreg, 0";
        assert_eq!(read("TEST32rr $eax, $eax", after), ["$eax"]);
        assert!(read("TEST32rr $eax, $ecx", after).is_empty());
    }
}
