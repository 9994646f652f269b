//! Prints an instruction, as both cases and machine files write it.

use super::words::quoted;
use crate::operand::Rest;
use crate::syntax::{Constraint, Inst, Location, Operand, Slot, Template};

/// An instruction of a case. `locations` is empty if the case has no allocation.
pub fn print_inst(inst: &Inst, locations: &[Option<Location>]) -> String {
    print_with_attributes(inst, locations, &attributes(inst))
}

/// An instruction of a machine file.
pub fn print_template(template: &Template) -> String {
    let mut attributes = attributes(&template.inst);
    if let Some((low, high)) = template.immediates {
        attributes.push(format!("imm({low}, {high})"));
    }
    if !template.slots.is_empty() {
        let slots: Vec<String> = template.slots.iter().map(u8::to_string).collect();
        attributes.push(format!("slots({})", slots.join(", ")));
    }
    format!("{} {}", template.kind, print_with_attributes(&template.inst, &[], &attributes))
}

fn print_with_attributes(
    inst: &Inst,
    locations: &[Option<Location>],
    attributes: &[String],
) -> String {
    let mut operands = Vec::new();
    for (index, operand) in inst.operands.iter().enumerate() {
        let mut text = print_operand(operand);
        if let Some(location @ Some(_)) = locations.get(index) {
            let location = print_location(location);
            // The parser puts a physical operand in its own register.
            if operand.physical_name() != Some(&location) {
                text += &format!(" @{location}");
            }
        }
        operands.push(text);
    }
    if let Some(immediate) = inst.immediate {
        operands.push(immediate.to_string());
    }

    let mut text = quoted(&inst.opcode);
    if !operands.is_empty() {
        text += &format!(" {}", operands.join(", "));
    }
    if !attributes.is_empty() {
        text += &format!(" [{}]", attributes.join(", "));
    }
    text
}

fn attributes(inst: &Inst) -> Vec<String> {
    let mut attributes = Vec::new();
    if let Some(kind) = inst.kind {
        attributes.push(kind.to_string());
    }
    if let Some((operand, negated)) = inst.guard {
        let keyword = if negated { "unless" } else { "if" };
        attributes.push(format!("{keyword}({operand})"));
    }
    if let Some((first, second)) = inst.commute {
        attributes.push(format!("commute({first}, {second})"));
    }
    if inst.three_address {
        attributes.push("three-address".into());
    }
    if let Some(convention) = &inst.call {
        attributes.push(format!("call({convention})"));
    }
    if !inst.clobbers.is_empty() {
        attributes.push(format!("clobbers({})", inst.clobbers.join(" ")));
    }
    attributes
}

fn print_operand(operand: &Operand) -> String {
    let mut text = String::new();
    if let Some(timing) = operand.timing {
        text += &format!("{timing} ");
    }
    text += &format!("{} {}", operand.role, operand.value);
    if let Some(class) = &operand.class {
        text += &format!(":{class}");
    }
    if let Some(part) = &operand.part {
        text += &format!(".{part}");
    }
    if operand.rest != Rest::Preserving {
        text += &format!(" {}", operand.rest);
    }
    if let Some(constraint) = &operand.constraint {
        text += &format!(" {}", print_constraint(constraint));
    }
    if operand.undef {
        text += " undef";
    }
    if operand.fold {
        text += " fold";
    }
    if operand.new {
        text += " new";
    }
    text
}

fn print_constraint(constraint: &Constraint) -> String {
    match constraint {
        Constraint::Any => "any".into(),
        Constraint::Reg => "reg".into(),
        Constraint::Stack => "stack".into(),
        Constraint::Class(class) => format!("class({class})"),
        Constraint::Fixed(reg) => format!("fixed({reg})"),
        Constraint::Reuse(index) => format!("reuse({index})"),
        Constraint::Limit(limit) => format!("limit({limit})"),
    }
}

pub fn print_location(location: &Option<Location>) -> String {
    match location {
        None => "none".into(),
        Some(Location::Register(name)) => name.to_string(),
        Some(Location::Slot(Slot { slot, bytes: None })) => format!("slot({slot})"),
        Some(Location::Slot(Slot { slot, bytes: Some(bytes) })) => format!("slot({slot}, {bytes})"),
    }
}
