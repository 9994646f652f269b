//! The proof that a function has passed the validator.

use regproof_ir::{Function, Invalid, Machine};

/// A function that is well formed on a machine.
///
/// The oracles give no meaning to any other function: they index by its ids, and take for granted
/// that, say, a copy is pairs of a def and a use. Only [`Valid::new`] makes one of these, and it
/// borrows both parts, so neither can change afterwards. It is `Copy`, so that one validation
/// serves for any number of allocations.
#[derive(Clone, Copy)]
pub struct Valid<'a> {
    machine: &'a Machine,
    function: &'a Function,
}

impl<'a> Valid<'a> {
    /// Runs [`Function::validate`].
    pub fn new(machine: &'a Machine, function: &'a Function) -> Result<Self, Invalid> {
        function.validate(machine)?;
        Ok(Self { machine, function })
    }

    /// The machine.
    #[inline]
    pub fn machine(self) -> &'a Machine {
        self.machine
    }

    /// The function.
    #[inline]
    pub fn function(self) -> &'a Function {
        self.function
    }
}

#[cfg(test)]
mod tests {
    use regproof_ir::{Defect, InstId};

    use super::*;
    use crate::testing::case;

    #[test]
    fn an_invalid_function_has_no_proof() {
        let mut case = case("b0:\n op def v0:gr64\n ret use v0");
        assert!(Valid::new(&case.machine, &case.function).is_ok());

        case.function.insts[InstId::new(0)].operands.clear();
        let invalid = Valid::new(&case.machine, &case.function).err().unwrap();
        assert!(matches!(invalid.defect, Defect::NeverDefined(_)));
    }
}
