//! Spells an operand that is no register in words that can be compared across a pass.
//!
//! llc numbers blocks, stack objects, constants and metadata anew each time that it reads them, so
//! an operand that names one of those by its number is given what the number means.

use std::borrow::Cow;

use crate::mir::Function;

/// What stands for any metadata.
const METADATA: &str = "!";

pub fn literal<'a>(function: &Function, text: &'a str) -> Cow<'a, str> {
    // A `%` in a string names nothing.
    let percent = if text.contains('"') { None } else { text.find('%') };
    let Some(percent) = percent else {
        return if text.starts_with('!') { METADATA.into() } else { text.into() };
    };
    let (target_flags, name) = text.split_at(percent);
    let Some(meaning) = meaning(function, name) else { return text.into() };
    let offset = match name.find(' ') {
        Some(space) => &name[space..],
        None => "",
    };
    format!("{target_flags}{meaning}{offset}").into()
}

fn meaning(function: &Function, name: &str) -> Option<String> {
    if let Some(position) = function.block(name) {
        return Some(format!("block {position}"));
    }
    if let Some(position) = function.frame.variable(name) {
        return Some(format!("object {position}"));
    }
    if let Some(argument) = function.frame.fixed_object(name) {
        return Some(format!("argument {} {}", argument.offset, argument.size));
    }
    Some(format!("constant {}", function.frame.constant(name)?))
}

/// For a [`literal`] that names an entry of the constant pool whose bits are all alike, 0 or -1.
pub fn uniform_constant(literal: &str) -> Option<i64> {
    const ZEROS: [&str; 4] =
        ["zeroinitializer", "0.000000e+00", "0xH0000", "0xL00000000000000000000000000000000"];

    let (_, value) = literal.split_once("constant ")?;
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
            assert_eq!(uniform_constant(&format!("constant {value}")), expected, "{value}");
        }
    }
}
