//! Parses an instruction, as both cases and machine files write it.

use std::ops::Range;

use super::line::Line;
use super::pattern;
use crate::syntax::{Constraint, Inst, Location, Operand, Problem, Slot, Trouble};
use crate::{Rest, Role, Timing};

/// An instruction, and what only a case or only a machine file may say on its line.
#[derive(Default)]
pub struct Parsed {
    pub inst: Inst,
    pub locations: Vec<Option<Location>>,
    pub operand_spans: Vec<Range<usize>>,
    pub immediates: Option<(i64, i64)>,
    pub slots: Vec<u8>,
}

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

pub fn inst(line: &mut Line, in_machine: bool) -> Result<Parsed, Problem> {
    let mut parsed = Parsed::default();
    parsed.inst.opcode = line.name("an instruction")?;
    while line.at_word() {
        if line.at_number() {
            once(&mut parsed.inst.immediate, immediate(line)?, "the immediate", line)?;
        } else {
            let mark = line.mark();
            parsed.inst.operands.push(operand(line)?);
            parsed.locations.push(if !in_machine && line.eat("@") {
                location(line)?
            } else {
                None
            });
            parsed.operand_spans.push(line.since(mark));
        }
        if !line.eat(",") {
            break;
        }
    }
    if line.eat("[") {
        while !line.eat("]") {
            attribute(line, &mut parsed, in_machine)?;
            line.eat(",");
        }
    }
    Ok(parsed)
}

/// A 64-bit pattern may be written signed or unsigned.
fn immediate(line: &mut Line) -> Result<i64, Problem> {
    line.number::<u64>().map(|bits| bits as i64).or_else(|_| line.number())
}

fn once<T>(
    field: &mut Option<T>,
    value: T,
    what: &'static str,
    line: &Line,
) -> Result<(), Problem> {
    field.replace(value).map_or(Ok(()), |_| Err(line.blame_line(Trouble::Repeated(what))))
}

fn operand(line: &mut Line) -> Result<Operand, Problem> {
    let mut timing = line.keyword();
    let role = match line.keyword() {
        Some(role) => role,
        None if timing.is_none() && line.eat("temp") => {
            timing = Some(Timing::Early);
            Role::Def
        }
        None => {
            return Err(line.expected_one_of(
                "`use`, `def`, `mod` or `temp`",
                &["use", "def", "mod", "temp", "early", "late"],
            ));
        }
    };
    let value = line.name("a value")?;
    let class = line.eat(":").then(|| line.name("a class")).transpose()?;
    let part = line.eat(".").then(|| line.name("a sub-register index")).transpose()?;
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
    let mut rest = None;
    while line.at_word() {
        if let Some(found) = line.keyword() {
            once(&mut rest, found, "the effect on the rest of a value", line)?;
        } else if line.eat("undef") {
            operand.undef = true;
        } else if line.eat("fold") {
            operand.fold = true;
        } else if line.eat("new") {
            operand.new = true;
        } else {
            once(&mut operand.constraint, constraint(line)?, "an operand's constraint", line)?;
        }
    }
    operand.rest = rest.unwrap_or_default();
    Ok(operand)
}

fn constraint(line: &mut Line) -> Result<Constraint, Problem> {
    Ok(if line.eat("any") {
        Constraint::Any
    } else if line.eat("reg") {
        Constraint::Reg
    } else if line.eat("stack") {
        Constraint::Stack
    } else if line.eat("fixed") {
        Constraint::Fixed(line.parenthesized(|line| line.name("a register"))?)
    } else if line.eat("class") {
        Constraint::Class(line.parenthesized(|line| line.name("a class"))?)
    } else if line.eat("reuse") {
        Constraint::Reuse(line.parenthesized(Line::number)?)
    } else if line.eat("limit") {
        Constraint::Limit(line.parenthesized(Line::number)?)
    } else {
        return Err(
            line.expected_one_of("a constraint, or `,` before the next operand", OPERAND_WORDS)
        );
    })
}

fn attribute(line: &mut Line, parsed: &mut Parsed, in_machine: bool) -> Result<(), Problem> {
    let inst = &mut parsed.inst;
    if let Some(kind) = line.keyword() {
        once(&mut inst.kind, kind, "one of `pure`, `remat` and `constant`", line)
    } else if line.eat("clobbers") {
        inst.clobbers.extend(line.parenthesized(|line| pattern::name_list(line, &[]))?);
        Ok(())
    } else if line.eat("call") {
        once(&mut inst.call, line.parenthesized(|line| line.name("a convention"))?, "`call`", line)
    } else if line.eat("commute") {
        once(&mut inst.commute, line.pair()?, "`commute`", line)
    } else if line.eat("three-address") {
        inst.three_address = true;
        Ok(())
    } else if line.eat("if") {
        once(&mut inst.guard, (line.parenthesized(Line::number)?, false), "the predicate", line)
    } else if line.eat("unless") {
        once(&mut inst.guard, (line.parenthesized(Line::number)?, true), "the predicate", line)
    } else if in_machine && line.eat("imm") {
        once(&mut parsed.immediates, line.pair()?, "`imm`", line)
    } else if in_machine && line.eat("slots") {
        parsed.slots.extend(line.list(Line::number::<u8>)?);
        Ok(())
    } else {
        Err(line.expected_one_of("an attribute or `]`", ATTRIBUTES))
    }
}

pub fn location(line: &mut Line) -> Result<Option<Location>, Problem> {
    if line.eat("none") {
        Ok(None)
    } else if line.eat("slot") {
        line.parenthesized(|line| {
            let slot = line.number()?;
            let bytes = line.eat(",").then(|| line.number()).transpose()?;
            Ok(Some(Location::Slot(Slot { slot, bytes })))
        })
    } else {
        Ok(Some(Location::Register(line.name("a register or `slot(offset)`")?)))
    }
}
