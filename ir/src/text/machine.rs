//! Parses a machine, in a file of its own or inside a case.

use smol_str::SmolStr;

use super::line::{Line, Lines};
use super::pattern::{name_list, names, zip};
use crate::syntax::{Declaration, Machine, Problem, Shape, Template, Trouble};

const MAX_DECLARATIONS: usize = 20_000;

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
    let machine = body(name, &mut lines)?;
    match lines.next()? {
        Some(line) => Err(line.expected("the end of the file")),
        None => Ok(machine),
    }
}

/// Parses declarations up to the closing brace.
pub fn body(name: SmolStr, lines: &mut Lines) -> Result<Machine, Problem> {
    let mut machine = Machine::new(name, Vec::new());
    loop {
        let mut line = lines.require("`}` to close the machine")?;
        if line.eat("}") {
            return line.end().map(|()| machine);
        }
        if line.eat("register") {
            machine.declarations.extend(registers(&mut line)?);
        } else {
            machine.declarations.push(declaration(&mut line)?);
        }
        line.end()?;
        if machine.declarations.len() > MAX_DECLARATIONS {
            return Err(line.blame_line(Trouble::TooMany("declarations", MAX_DECLARATIONS)));
        }
        machine.spans.resize(machine.declarations.len(), line.span());
    }
}

fn bit_range(line: &mut Line) -> Result<(u32, u32), Problem> {
    line.expect("[")?;
    let low = line.number()?;
    line.expect(":")?;
    let high = line.number()?;
    line.expect("]").map(|()| (low, high))
}

fn registers(line: &mut Line) -> Result<Vec<Declaration>, Problem> {
    let mut columns = vec![names(line, "a register's name")?];
    let (mut bits, mut part) = (None, None);
    if line.eat("=") {
        columns.push(names(line, "a register")?);
        if line.at("[") {
            part = Some((bit_range(line)?, line.keyword().unwrap_or_default()));
        }
        while part.is_none() && line.at_word() && !line.at("number") && columns.len() < 16 {
            columns.push(names(line, "a register")?);
        }
    } else {
        bits = Some(line.number()?);
    }
    let first: Option<u16> = line.eat("number").then(|| line.number()).transpose()?;
    let first = first.map(u32::from).or(bits.map(|_| 0));
    let rows = zip(&columns).map_err(|trouble| line.blame_line(trouble))?;
    let declarations = (0..).zip(rows).map(|(index, mut row)| {
        let name = row.remove(0);
        let shape = match (bits, part) {
            (Some(bits), _) => Shape::Bits(bits),
            (_, Some(((low, high), rest))) => Shape::Part { of: row.remove(0), low, high, rest },
            _ => Shape::Tuple(row),
        };
        Declaration::Register { name, shape, number: first.map(|first| first + index) }
    });
    Ok(declarations.collect())
}

/// The names after `keyword`, if it comes next.
fn section(line: &mut Line, keyword: &str, stops: &[&str]) -> Result<Vec<SmolStr>, Problem> {
    if line.eat(keyword) { name_list(line, stops) } else { Ok(Vec::new()) }
}

fn declaration(line: &mut Line) -> Result<Declaration, Problem> {
    Ok(if let Some(kind) = line.keyword() {
        let parsed = super::inst::inst(line, true)?;
        Declaration::Instruction(Template {
            kind,
            inst: parsed.inst,
            immediates: parsed.immediates,
            slots: parsed.slots,
        })
    } else if line.eat("subreg") {
        let name = line.name("the index's name")?;
        let (low, high) = bit_range(line)?;
        Declaration::Subreg { name, low, high }
    } else if line.eat("class") {
        let name = line.name("the class's name")?;
        line.expect("=")?;
        let registers = name_list(line, &["unallocated"])?;
        Declaration::Class { name, registers, unallocated: section(line, "unallocated", &[])? }
    } else if line.eat("reserved") {
        Declaration::Reserved { registers: name_list(line, &[])? }
    } else if line.eat("scratch") {
        Declaration::Scratch { registers: name_list(line, &[])? }
    } else if line.eat("memory") {
        let class = line.name("a class")?;
        line.expect("=")?;
        Declaration::Memory { class, registers: name_list(line, &[])? }
    } else if line.eat("convention") {
        let stops = &["preserves", "arguments", "results"];
        Declaration::Convention {
            name: line.name("the convention's name")?,
            preserves: section(line, "preserves", stops)?,
            arguments: section(line, "arguments", stops)?,
            results: section(line, "results", stops)?,
        }
    } else if line.eat("move") {
        let to = line.name("a class")?;
        let from = if line.eat("from") { line.name("a class")? } else { to.clone() };
        Declaration::Move { to, from }
    } else if line.eat("spill") {
        let class = line.name("a class")?;
        line.expect("align")?;
        Declaration::Spill { class, align: line.number()?, via: section(line, "via", &[])? }
    } else if line.eat("load") {
        let (class, bits) = (line.name("a class")?, line.number()?);
        Declaration::Load {
            class,
            bits,
            extend: line.keyword().ok_or_else(|| line.expected("`zext` or `sext`"))?,
        }
    } else if line.eat("packet") {
        Declaration::Packet { size: line.number()? }
    } else {
        return Err(line.expected_one_of("a declaration or `}`", KEYWORDS));
    })
}
