//! Prints a machine, one declaration a line, with runs of like registers joined into patterns.

use super::inst::print_template;
use super::words::{quoted, section};
use crate::operand::Rest;
use crate::syntax::{Declaration, Machine, Shape, VERSION};

pub fn print_machine(machine: &Machine) -> String {
    format!("regproof {VERSION}\nmachine {} {}", quoted(&machine.name), print_declarations(machine))
}

/// The declarations, with their braces.
pub fn print_declarations(machine: &Machine) -> String {
    let mut text = String::from("{\n");
    let mut remaining = &machine.declarations[..];
    while let Some(first) = remaining.first() {
        let run = register_run(remaining)
            .unwrap_or_else(|| Run { declarations: 1, line: print_declaration(first) });
        text += &format!("    {}\n", run.line);
        remaining = &remaining[run.declarations..];
    }
    text + "}\n"
}

/// A line, and how many declarations it stands for.
struct Run {
    declarations: usize,
    line: String,
}

/// One line for the leading registers, if several differ only in a number that counts up.
fn register_run(declarations: &[Declaration]) -> Option<Run> {
    let Declaration::Register { name, shape: Shape::Bits(bits), number: Some(first) } =
        &declarations[0]
    else {
        return None;
    };
    let (prefix, suffix) = name.split_once(&first.to_string())?;
    let mut last = *first;
    for (number, declaration) in (*first..=u32::MAX).zip(declarations) {
        let name = format!("{prefix}{number}{suffix}").into();
        let expected =
            Declaration::Register { name, shape: Shape::Bits(*bits), number: Some(number) };
        if *declaration != expected {
            break;
        }
        last = number;
    }
    if last == *first {
        return None;
    }
    let mut line = format!("register {prefix}{{{first}..{last}}}{suffix} {bits}");
    if *first != 0 {
        line += &format!(" number {first}");
    }
    Some(Run { declarations: (last - first) as usize + 1, line })
}

fn print_declaration(declaration: &Declaration) -> String {
    match declaration {
        Declaration::Register { name, shape, number } => print_register(name, shape, *number),
        Declaration::Subreg { name, low, high } => format!("subreg {name} [{low}:{high}]"),
        Declaration::Class { name, registers, unallocated } => {
            let unallocated = section("unallocated", unallocated);
            format!("class {name} = {}{unallocated}", registers.join(" "))
        }
        Declaration::Reserved { registers } => format!("reserved {}", registers.join(" ")),
        Declaration::Scratch { registers } => format!("scratch {}", registers.join(" ")),
        Declaration::Memory { class, registers } => {
            format!("memory {class} = {}", registers.join(" "))
        }
        Declaration::Convention { name, preserves, arguments, results } => {
            let preserves = section("preserves", preserves);
            let arguments = section("arguments", arguments);
            let results = section("results", results);
            format!("convention {name}{preserves}{arguments}{results}")
        }
        Declaration::Move { to, from } if to == from => format!("move {to}"),
        Declaration::Move { to, from } => format!("move {to} from {from}"),
        Declaration::Spill { class, align, via } => {
            format!("spill {class} align {align}{}", section("via", via))
        }
        Declaration::Load { class, bits, extend } => format!("load {class} {bits} {extend}"),
        Declaration::Link { register } => format!("link {register}"),
        Declaration::Access { class, reads, writes, spills } => {
            let reads = section("reads", reads);
            let writes = section("writes", writes);
            let spills = section("spills", spills);
            format!("access {class}{reads}{writes}{spills}")
        }
        Declaration::Packet { size } => format!("packet {size}"),
        Declaration::Instruction(template) => print_template(template),
    }
}

fn print_register(name: &str, shape: &Shape, number: Option<u32>) -> String {
    let mut line = match shape {
        Shape::Bits(bits) => format!("register {name} {bits}"),
        Shape::Part { of, low, high, rest: Rest::Preserving } => {
            format!("register {name} = {of}[{low}:{high}]")
        }
        Shape::Part { of, low, high, rest } => {
            format!("register {name} = {of}[{low}:{high}] {rest}")
        }
        Shape::Tuple(members) => format!("register {name} = {}", members.join(" ")),
    };
    if let Some(number) = number {
        let is_default = number == 0 && matches!(shape, Shape::Bits(_));
        if !is_default {
            line += &format!(" number {number}");
        }
    }
    line
}
