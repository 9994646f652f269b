//! Parses a machine, in a file of its own or inside a case.

use smol_str::SmolStr;

use super::inst::{Context, parse_inst};
use super::line::{Line, Lines};
use super::pattern::{name_list, name_list_after, names, rows};
use crate::operand::Rest;
use crate::problem::{Cause, Problem};
use crate::syntax::{Declaration, Machine, Shape, Template};

const MAX_DECLARATIONS: usize = 20_000;
/// The most names that a `register` line is read for. A tuple may have fewer, as the builder says.
const MAX_COLUMNS: usize = 16;

/// The words that start a declaration, to suggest for a slip.
const KEYWORDS: &[&str] = &[
    "register",
    "subreg",
    "class",
    "reserved",
    "scratch",
    "memory",
    "convention",
    "move",
    "spill",
    "load",
    "packet",
    "link",
    "access",
    "op",
    "call",
    "jump",
    "branch",
    "switch",
    "return",
];

pub fn parse_machine(text: &str) -> Result<Machine, Problem> {
    let mut lines = Lines::new(text)?;
    let mut line = lines.require("`machine NAME {`")?;
    line.expect("machine")?;
    let name = line.name("the machine's name")?;
    line.expect("{")?;
    line.end()?;
    let machine = parse_declarations(name, &mut lines)?;
    match lines.next()? {
        Some(line) => Err(line.expected("the end of the file")),
        None => Ok(machine),
    }
}

/// Parses declarations up to the closing brace.
pub fn parse_declarations(name: SmolStr, lines: &mut Lines) -> Result<Machine, Problem> {
    let mut machine = Machine::new(name, Vec::new());
    loop {
        let mut line = lines.require("`}` to close the machine")?;
        if line.eat("}") {
            line.end()?;
            return Ok(machine);
        }
        if line.eat("register") {
            machine.declarations.extend(parse_registers(&mut line)?);
        } else {
            machine.declarations.push(parse_declaration(&mut line)?);
        }
        line.end()?;
        if machine.declarations.len() > MAX_DECLARATIONS {
            return Err(
                line.blame(Cause::TooMany { what: "declarations", limit: MAX_DECLARATIONS })
            );
        }
        // All the registers that one line declares stand at that line.
        machine.spans.resize(machine.declarations.len(), line.span());
    }
}

/// Parses `[LOW:HIGH]`.
fn bit_range(line: &mut Line) -> Result<(u32, u32), Problem> {
    line.expect("[")?;
    let low = line.number()?;
    line.expect(":")?;
    let high = line.number()?;
    line.expect("]")?;
    Ok((low, high))
}

/// The shape that all the registers of one line share, less the names in it.
#[derive(Clone, Copy)]
enum SharedShape {
    Bits(u32),
    Part { low: u32, high: u32, rest: Rest },
    Tuple,
}

/// Parses a `register` line, which declares a register for each row of its patterns.
fn parse_registers(line: &mut Line) -> Result<Vec<Declaration>, Problem> {
    // The first column names the new registers, and the others what they are made of.
    let mut columns = vec![names(line, "a register's name")?];
    let shared = parse_shape(line, &mut columns)?;
    let first_number = match (line.number_after::<u16>("number")?, shared) {
        (Some(number), _) => Some(u32::from(number)),
        (None, SharedShape::Bits(_)) => Some(0),
        // It takes the number of the register that it is made of.
        (None, SharedShape::Part { .. } | SharedShape::Tuple) => None,
    };
    let mut declarations = Vec::new();
    for (index, mut row) in (0..).zip(rows(&columns).map_err(|cause| line.blame(cause))?) {
        let name = row.remove(0);
        let shape = match shared {
            SharedShape::Bits(bits) => Shape::Bits(bits),
            SharedShape::Part { low, high, rest } => {
                Shape::Part { of: row.remove(0), low, high, rest }
            }
            SharedShape::Tuple => Shape::Tuple(row),
        };
        let number = first_number.map(|first| first + index);
        declarations.push(Declaration::Register { name, shape, number });
    }
    Ok(declarations)
}

/// Parses what follows a register's name, and adds a column for each other name there.
fn parse_shape(line: &mut Line, columns: &mut Vec<Vec<SmolStr>>) -> Result<SharedShape, Problem> {
    if !line.eat("=") {
        return Ok(SharedShape::Bits(line.number()?));
    }
    columns.push(names(line, "a register")?);
    if line.at("[") {
        let (low, high) = bit_range(line)?;
        let rest = line.eat_keyword().unwrap_or(Rest::Preserving);
        return Ok(SharedShape::Part { low, high, rest });
    }
    while line.at_word() && !line.at("number") && columns.len() < MAX_COLUMNS {
        columns.push(names(line, "a register")?);
    }
    Ok(SharedShape::Tuple)
}

/// Parses any line but a `register` line.
fn parse_declaration(line: &mut Line) -> Result<Declaration, Problem> {
    if let Some(kind) = line.eat_keyword() {
        let parsed = parse_inst(line, Context::MachineFile)?;
        Ok(Declaration::Instruction(Template {
            kind,
            inst: parsed.inst,
            immediates: parsed.immediates,
            slots: parsed.slots,
        }))
    } else if line.eat("subreg") {
        let name = line.name("the index's name")?;
        let (low, high) = bit_range(line)?;
        Ok(Declaration::Subreg { name, low, high })
    } else if line.eat("class") {
        let name = line.name("the class's name")?;
        line.expect("=")?;
        let registers = name_list(line, &["unallocated"])?;
        let unallocated = name_list_after(line, "unallocated", &[])?;
        Ok(Declaration::Class { name, registers, unallocated })
    } else if line.eat("reserved") {
        Ok(Declaration::Reserved { registers: name_list(line, &[])? })
    } else if line.eat("scratch") {
        Ok(Declaration::Scratch { registers: name_list(line, &[])? })
    } else if line.eat("memory") {
        let class = line.name("a class")?;
        line.expect("=")?;
        Ok(Declaration::Memory { class, registers: name_list(line, &[])? })
    } else if line.eat("convention") {
        let sections = &["preserves", "arguments", "results"];
        let name = line.name("the convention's name")?;
        let preserves = name_list_after(line, "preserves", sections)?;
        let arguments = name_list_after(line, "arguments", sections)?;
        let results = name_list_after(line, "results", sections)?;
        Ok(Declaration::Convention { name, preserves, arguments, results })
    } else if line.eat("move") {
        let to = line.name("a class")?;
        let from = line.name_after("from", "a class")?.unwrap_or_else(|| to.clone());
        Ok(Declaration::Move { to, from })
    } else if line.eat("spill") {
        let class = line.name("a class")?;
        line.expect("align")?;
        let align = line.number()?;
        let via = name_list_after(line, "via", &[])?;
        Ok(Declaration::Spill { class, align, via })
    } else if line.eat("load") {
        let class = line.name("a class")?;
        let bits = line.number()?;
        let extend = line.eat_keyword().ok_or_else(|| line.expected("`zext` or `sext`"))?;
        Ok(Declaration::Load { class, bits, extend })
    } else if line.eat("link") {
        Ok(Declaration::Link { register: line.name("a register")? })
    } else if line.eat("access") {
        let sections = &["reads", "writes", "spills"];
        let class = line.name("a class")?;
        let reads = name_list_after(line, "reads", sections)?;
        let writes = name_list_after(line, "writes", sections)?;
        let spills = name_list_after(line, "spills", sections)?;
        Ok(Declaration::Access { class, reads, writes, spills })
    } else if line.eat("packet") {
        Ok(Declaration::Packet { size: line.number()? })
    } else {
        Err(line.expected_one_of("a declaration or `}`", KEYWORDS))
    }
}
