//! Finds the class of each value. The stored form has no table of values: any operand or parameter
//! that names a value may give its class, at least one must, and all that do must agree.

use index_vec::IndexVec;
use smol_str::SmolStr;

use super::names;
use crate::ids::{ClassId, Value};
use crate::machine::Machine;
use crate::problem::Cause;

/// The class given to each value so far.
#[derive(Default)]
pub(super) struct Classes(pub IndexVec<Value, Option<ClassId>>);

impl Classes {
    /// Takes note of a value or physical register, and of the class that is written with it.
    pub fn note(
        &mut self,
        machine: &Machine,
        name: &SmolStr,
        class: Option<&SmolStr>,
    ) -> Result<(), Cause> {
        // A physical register with a class goes on, to be refused as no value.
        if name.starts_with('$') && class.is_none() {
            return Ok(());
        }
        let value = names::value(name)?;
        if value >= self.0.len() {
            self.0.resize(value.index() + 1, None);
        }
        let Some(class) = class else { return Ok(()) };
        let class = names::class(machine, class)?;
        if self.0[value].is_some_and(|earlier| earlier != class) {
            return Err(Cause::TwoClasses(name.clone()));
        }
        self.0[value] = Some(class);
        Ok(())
    }

    /// Checks that a name that has been noted is a physical register, or has a class.
    pub fn require(&self, machine: &Machine, name: &SmolStr) -> Result<(), Cause> {
        if name.starts_with('$') || self.0[names::value(name)?].is_some() {
            return Ok(());
        }
        let example = match machine.classes().first() {
            Some(class) => class.name.clone(),
            None => "class".into(),
        };
        Err(Cause::NoClass { name: name.clone(), example })
    }
}
