//! Spells an operand that is no register in words that can be compared across a pass.
//!
//! llc numbers blocks, stack objects, constants and metadata anew each time that it reads them, so
//! an operand that names one of those by its number is given what the number means.

use std::borrow::Cow;

use crate::mir::{Function, Object, numbered};

/// What stands for any numbered metadata. Only inline assembly may have some: the audit sees to it.
const METADATA: &str = "!";

pub fn literal<'a>(function: &Function, text: &'a str) -> Cow<'a, str> {
    if numbered(text, "!").is_some() {
        return METADATA.into();
    }
    let flags_end = match text.strip_prefix("target-flags(") {
        Some(_) => text.find(") ").map_or(0, |bracket| bracket + ") ".len()),
        None => 0,
    };
    let (target_flags, name) = text.split_at(flags_end);
    let Some(meaning) = meaning(function, name) else { return text.into() };
    let offset = match name.find(' ') {
        Some(space) => &name[space..],
        None => "",
    };
    format!("{target_flags}{meaning}{offset}").into()
}

/// What a name such as `%stack.3` stands for. The audit sees to it that a variable or a jump table
/// with the same place in its list is the same before and after a pass.
pub fn meaning(function: &Function, name: &str) -> Option<String> {
    let frame = &function.frame;
    if let Some(position) = function.block(name) {
        return Some(format!("block {position}"));
    }
    if let Some(position) = frame.variable(name) {
        return Some(format!("object {position}"));
    }
    if let Some(position) = frame.jump_table(name) {
        return Some(format!("jump table {position}"));
    }
    if let Some(argument) = frame.fixed_object(name) {
        let Object { offset, size, immutable, .. } = argument;
        return Some(format!("argument {offset} {size} {immutable} {}", argument.stack_id()));
    }
    Some(format!("{CONSTANT}{}", frame.constant(name)?))
}

/// What comes before the type and the value in the meaning of an entry of the constant pool.
const CONSTANT: &str = "constant ";

/// The size of a constant, given with its type, if that is a number or a vector of numbers.
pub fn bytes_of_constant(value: &str) -> Option<u64> {
    let (count, element) = match value.strip_prefix('<') {
        Some(vector) => vector.split_once('>')?.0.split_once(" x ")?,
        None => ("1", value.split_once(' ')?.0),
    };
    let bits = match element {
        "half" | "bfloat" => 16,
        "float" => 32,
        "double" => 64,
        "fp128" => 128,
        integer => integer.strip_prefix('i')?.parse().ok()?,
    };
    Some(count.parse::<u64>().ok()?.checked_mul(bits)? / 8)
}

/// For a constant, given with its type, whose bits are all alike, 0 or -1.
pub fn uniform_value(value: &str) -> Option<i64> {
    const ZEROS: [&str; 5] = [
        "zeroinitializer",
        "0.000000e+00",
        "0xH0000",
        "0xR0000",
        "0xL00000000000000000000000000000000",
    ];

    // A vector is `<TYPE> <TYPE NUMBER, ..>` or `<TYPE> splat (TYPE NUMBER)`.
    let elements = value.split_once("> ").map_or(value, |(_, elements)| elements);
    let mut numbers = Vec::new();
    for element in elements.split(',') {
        numbers.push(element.trim_end_matches(['>', ')']).rsplit(' ').next()?);
    }
    if numbers.iter().all(|number| ZEROS.contains(number)) {
        Some(0)
    } else if numbers.iter().all(|&number| number == "-1") {
        Some(-1)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mir::Document;

    #[test]
    fn a_numbered_operand_is_spelt_by_what_it_names() {
        let spelt = |id: u32, operand: &str| {
            let text = format!(
                "name: f
fixedStack:\n  - {{ id: {id}, offset: 8, size: 4 }}
stack:\n  - {{ id: {id}, size: 4 }}
constants:\n  - {{ id: {id}, value: 'i32 7' }}
jumpTable:\n  entries:\n    - {{ id: {id} }}
body: |\n  bb.{id}:\n"
            );
            let document = Document::untagged("f".into(), text);
            let function = Function::parse(crate::targets::ALL[0], &document).unwrap();
            literal(&function, &operand.replace('N', &id.to_string())).into_owned()
        };
        let operands = [
            "%bb.N",
            "%stack.N.a",
            "%fixed-stack.N",
            "%const.N",
            "%const.N + 4",
            "target-flags(low) %const.N",
            "%jump-table.N",
            "!N",
        ];
        for own in operands {
            for other in operands {
                assert_eq!(spelt(0, own) == spelt(3, other), own == other, "{own}, {other}");
            }
        }
        assert_ne!(spelt(0, "&\"mov %bb.N\""), spelt(3, "&\"mov %bb.N\""));
    }

    #[test]
    fn a_constant_is_uniform_only_if_every_element_is() {
        for (value, expected) in [
            ("<4 x i32> zeroinitializer", Some(0)),
            ("double 0.000000e+00", Some(0)),
            ("<2 x i64> <i64 -1, i64 -1>", Some(-1)),
            ("<2 x i64> splat (i64 -1)", Some(-1)),
            ("<2 x i64> <i64 -1, i64 0>", None),
            ("double -0.000000e+00", None),
        ] {
            assert_eq!(uniform_value(value), expected, "{value}");
        }
    }
}
