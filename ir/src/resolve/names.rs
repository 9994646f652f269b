//! Looks names up in a machine, in any letter case, and suggests one for a slip.

use smol_str::{SmolStr, StrExt};

use crate::diagnostic::suggest;
use crate::ids::{ClassId, ConventionId, Reg, SubReg, Value};
use crate::machine::Machine;
use crate::problem::Cause;

/// Value numbers index tables, so a slip of the keyboard must not ask for gigabytes.
const MAX_VALUE: usize = (1 << 22) - 1;

/// A name as it is compared and kept: in lower case.
pub fn folded(name: &str) -> SmolStr {
    name.to_ascii_lowercase_smolstr()
}

/// The cause for a `name` that is not among the `known` names of its kind.
pub fn unknown<S: AsRef<str>>(
    what: &'static str,
    name: &str,
    known: impl IntoIterator<Item = S>,
) -> Cause {
    Cause::Unknown { what, name: name.into(), hint: suggest(&folded(name), known) }
}

pub fn register(machine: &Machine, name: &str) -> Result<Reg, Cause> {
    let known = machine.registers().iter().map(|register| &register.name);
    machine.register(&folded(name)).ok_or_else(|| unknown("register", name, known))
}

pub fn registers(machine: &Machine, names: &[SmolStr]) -> Result<Vec<Reg>, Cause> {
    names.iter().map(|name| register(machine, name)).collect()
}

pub fn class(machine: &Machine, name: &str) -> Result<ClassId, Cause> {
    let known = machine.classes().iter().map(|class| &class.name);
    machine.class(&folded(name)).ok_or_else(|| unknown("class", name, known))
}

pub fn part(machine: &Machine, name: &str) -> Result<SubReg, Cause> {
    let known = machine.sub_registers().iter().map(|part| &part.name);
    machine.sub_register(&folded(name)).ok_or_else(|| unknown("sub-register index", name, known))
}

pub fn convention(machine: &Machine, name: &str) -> Result<ConventionId, Cause> {
    let known = machine.conventions().iter().map(|convention| &convention.name);
    machine.convention(&folded(name)).ok_or_else(|| unknown("convention", name, known))
}

/// The value that a name such as `v3` stands for.
pub fn value(name: &str) -> Result<Value, Cause> {
    if let Some(digits) = name.strip_prefix(['v', 'V'])
        && let Ok(number) = digits.parse::<usize>()
        && number <= MAX_VALUE
    {
        return Ok(Value::new(number));
    }
    Err(Cause::NotAValue { name: name.into(), highest: MAX_VALUE })
}
