//! Looks names up in a machine, in any letter case, and suggests one for a slip.

use smol_str::{SmolStr, StrExt};

use super::Trouble;
use crate::{ClassId, ConventionId, Machine, Reg, SubReg, Value, suggest};

/// Value numbers index tables, so a slip of the keyboard must not ask for gigabytes.
const MAX_VALUE: usize = (1 << 22) - 1;

pub fn folded(name: &str) -> SmolStr {
    name.to_ascii_lowercase_smolstr()
}

pub fn unknown<S: AsRef<str>>(
    what: &'static str,
    name: &str,
    known: impl IntoIterator<Item = S>,
) -> Trouble {
    Trouble::Unknown { what, name: name.into(), hint: suggest(&folded(name), known) }
}

pub fn register(machine: &Machine, name: &str) -> Result<Reg, Trouble> {
    let known = machine.registers().iter().map(|register| &register.name);
    machine.register(&folded(name)).ok_or_else(|| unknown("register", name, known))
}

pub fn registers(machine: &Machine, names: &[SmolStr]) -> Result<Vec<Reg>, Trouble> {
    names.iter().map(|name| register(machine, name)).collect()
}

pub fn class(machine: &Machine, name: &str) -> Result<ClassId, Trouble> {
    let known = machine.classes().iter().map(|class| &class.name);
    machine.class(&folded(name)).ok_or_else(|| unknown("class", name, known))
}

pub fn part(machine: &Machine, name: &str) -> Result<SubReg, Trouble> {
    let known = machine.sub_registers().iter().map(|part| &part.name);
    machine.sub_register(&folded(name)).ok_or_else(|| unknown("sub-register index", name, known))
}

pub fn convention(machine: &Machine, name: &str) -> Result<ConventionId, Trouble> {
    let known = machine.conventions().iter().map(|convention| &convention.name);
    machine.convention(&folded(name)).ok_or_else(|| unknown("convention", name, known))
}

pub fn value(name: &str) -> Result<Value, Trouble> {
    let number = name.strip_prefix(['v', 'V']).and_then(|digits| digits.parse().ok());
    let value = number.filter(|&number| number <= MAX_VALUE).map(Value::new);
    value.ok_or_else(|| Trouble::NotAValue(name.into(), MAX_VALUE))
}
