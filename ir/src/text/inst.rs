//! Parses an instruction, as both cases and machine files write it.

use std::ops::Range;

use super::line::Line;
use super::pattern::name_list;
use crate::operand::{Rest, Role, Timing};
use crate::problem::{Cause, Problem};
use crate::syntax::{Constraint, Inst, Location, Operand, Slot};

/// Where an instruction is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Context {
    /// Its operands may have locations.
    Case,
    /// It may have the attributes `imm` and `slots`.
    MachineFile,
}

/// An instruction, and what else its line says.
#[derive(Default)]
pub struct ParsedInst {
    pub inst: Inst,
    /// The location written for each operand.
    pub locations: Vec<Option<Location>>,
    pub operand_spans: Vec<Range<usize>>,
    /// The range that `imm` gives.
    pub immediates: Option<(i64, i64)>,
    /// The issue slots that `slots` gives.
    pub slots: Vec<u8>,
}

// The words that may come next in three places, to suggest for a slip.
const ROLE_WORDS: &[&str] = &["use", "def", "mod", "temp", "early", "late"];
const OPERAND_WORDS: &[&str] = &[
    "any",
    "reg",
    "stack",
    "fixed",
    "reuse",
    "limit",
    "class",
    "zeroing",
    "undefining",
    "undef",
    "fold",
    "new",
];
const ATTRIBUTES: &[&str] =
    &["pure", "remat", "constant", "clobbers", "call", "commute", "three-address", "if", "unless"];

/// Parses `OPCODE OPERAND, .. [ATTRIBUTE, ..]`.
pub fn parse_inst(line: &mut Line, context: Context) -> Result<ParsedInst, Problem> {
    let mut parsed = ParsedInst::default();
    parsed.inst.opcode = line.name("an instruction")?;
    while line.at_word() {
        if line.at_number() {
            let immediate = parse_immediate(line)?;
            set_once(line, &mut parsed.inst.immediate, immediate, "the immediate")?;
        } else {
            let start = line.position();
            parsed.inst.operands.push(parse_operand(line)?);
            let has_location = context == Context::Case && line.eat("@");
            parsed.locations.push(if has_location { parse_location(line)? } else { None });
            parsed.operand_spans.push(line.span_since(start));
        }
        if !line.eat(",") {
            break;
        }
    }
    if line.eat("[") {
        while !line.eat("]") {
            parse_attribute(line, context, &mut parsed)?;
            line.eat(",");
        }
    }
    Ok(parsed)
}

/// A 64-bit pattern may be written signed or unsigned.
fn parse_immediate(line: &mut Line) -> Result<i64, Problem> {
    match line.number::<u64>() {
        Ok(bits) => Ok(bits.cast_signed()),
        Err(_) => line.number(),
    }
}

/// Sets a field that a line may give only once. `what` names it in the error.
fn set_once<T>(
    line: &Line,
    field: &mut Option<T>,
    value: T,
    what: &'static str,
) -> Result<(), Problem> {
    if field.is_some() {
        return Err(line.blame(Cause::Repeated(what)));
    }
    *field = Some(value);
    Ok(())
}

fn parse_operand(line: &mut Line) -> Result<Operand, Problem> {
    let mut timing: Option<Timing> = line.eat_keyword();
    let role = if let Some(role) = line.eat_keyword() {
        role
    } else if timing.is_none() && line.eat("temp") {
        timing = Some(Timing::Early);
        Role::Def
    } else {
        return Err(line.expected_one_of("`use`, `def`, `mod` or `temp`", ROLE_WORDS));
    };
    let value = line.name("a value")?;
    let class = line.name_after(":", "a class")?;
    let part = line.name_after(".", "a sub-register index")?;
    let mut operand = Operand {
        role,
        value,
        class,
        part,
        timing,
        constraint: None,
        rest: Rest::Preserving,
        undef: false,
        fold: false,
        new: false,
    };
    // The remaining words may come in any order.
    let mut rest: Option<Rest> = None;
    while line.at_word() {
        if let Some(effect) = line.eat_keyword() {
            set_once(line, &mut rest, effect, "the effect on the rest of a value")?;
        } else if line.eat("undef") {
            operand.undef = true;
        } else if line.eat("fold") {
            operand.fold = true;
        } else if line.eat("new") {
            operand.new = true;
        } else {
            let constraint = parse_constraint(line)?;
            set_once(line, &mut operand.constraint, constraint, "an operand's constraint")?;
        }
    }
    operand.rest = rest.unwrap_or_default();
    Ok(operand)
}

fn parse_constraint(line: &mut Line) -> Result<Constraint, Problem> {
    if line.eat("any") {
        Ok(Constraint::Any)
    } else if line.eat("reg") {
        Ok(Constraint::Reg)
    } else if line.eat("stack") {
        Ok(Constraint::Stack)
    } else if line.eat("fixed") {
        Ok(Constraint::Fixed(line.parenthesized(|line| line.name("a register"))?))
    } else if line.eat("class") {
        Ok(Constraint::Class(line.parenthesized(|line| line.name("a class"))?))
    } else if line.eat("reuse") {
        Ok(Constraint::Reuse(line.parenthesized(Line::number)?))
    } else if line.eat("limit") {
        Ok(Constraint::Limit(line.parenthesized(Line::number)?))
    } else {
        Err(line.expected_one_of("a constraint, or `,` before the next operand", OPERAND_WORDS))
    }
}

fn parse_attribute(
    line: &mut Line,
    context: Context,
    parsed: &mut ParsedInst,
) -> Result<(), Problem> {
    let inst = &mut parsed.inst;
    if let Some(kind) = line.eat_keyword() {
        set_once(line, &mut inst.kind, kind, "one of `pure`, `remat` and `constant`")?;
    } else if line.eat("clobbers") {
        let registers = line.parenthesized(|line| name_list(line, &[]))?;
        inst.clobbers.extend(registers);
    } else if line.eat("call") {
        let convention = line.parenthesized(|line| line.name("a convention"))?;
        set_once(line, &mut inst.call, convention, "`call`")?;
    } else if line.eat("commute") {
        let operands = line.number_pair()?;
        set_once(line, &mut inst.commute, operands, "`commute`")?;
    } else if line.eat("three-address") {
        inst.three_address = true;
    } else if line.at("if") || line.at("unless") {
        let negated = line.at("unless");
        line.expect(if negated { "unless" } else { "if" })?;
        let operand = line.parenthesized(Line::number)?;
        set_once(line, &mut inst.guard, (operand, negated), "the predicate")?;
    } else if context == Context::MachineFile && line.eat("imm") {
        let range = line.number_pair()?;
        set_once(line, &mut parsed.immediates, range, "`imm`")?;
    } else if context == Context::MachineFile && line.eat("slots") {
        parsed.slots.extend(line.list(Line::number::<u8>)?);
    } else {
        return Err(line.expected_one_of("an attribute or `]`", ATTRIBUTES));
    }
    Ok(())
}

/// Parses a register, `slot(OFFSET)`, `slot(OFFSET, BYTES)` or `none`.
pub fn parse_location(line: &mut Line) -> Result<Option<Location>, Problem> {
    if line.eat("none") {
        Ok(None)
    } else if line.eat("slot") {
        line.expect("(")?;
        let offset = line.number()?;
        let bytes = line.number_after(",")?;
        line.expect(")")?;
        Ok(Some(Location::Slot(Slot { slot: offset, bytes })))
    } else {
        Ok(Some(Location::Register(line.name("a register or `slot(offset)`")?)))
    }
}
