//! The steps from a dump to a case. Each relies on what those before it have checked.

use std::path::Path;

use regalloc2::Output;
use regproof_ir::{Case, ReadError};

use super::bad_dump::BadDump;
use super::function::import_function;
use super::machine::{SLOT_BYTES, describe_machine, register_table, shared_machine};
use super::ssa::check_ssa;
use super::tables::check_tables;
use crate::dump::Dump;
use crate::output::Places;

impl Dump {
    /// The dump as a case, with `output` as its allocation. `file` names it in errors. If `output`
    /// fits no allocation at all, the case has none and the reason comes with it.
    pub fn to_case(
        &self,
        file: &str,
        output: Option<&Output>,
    ) -> Result<(Case, Option<String>), ReadError> {
        let in_file = |cause: BadDump| ReadError::new(file, cause);
        check_tables(self).map_err(in_file)?;

        let description = describe_machine(self, output).map_err(in_file)?;
        let machine =
            shared_machine(description).map_err(|error| ReadError::new(file, error.cause()))?;
        let registers = register_table(&machine);

        let imported = import_function(self, &registers).map_err(in_file)?;
        let mut function = imported.function;
        function.name = Path::new(file).file_stem().unwrap_or_default().to_string_lossy().into();
        function.validate(&machine).map_err(|invalid| ReadError::new(file, invalid))?;
        check_ssa(&function).map_err(in_file)?;

        let mut case = Case::new(machine, function);
        let Some(output) = output else { return Ok((case, None)) };
        let places = Places {
            registers,
            slot_bytes: SLOT_BYTES,
            named_by_last_slot: self.multi_spillslot_named_by_last_slot,
        };
        let inst_of = |index: usize| imported.inst_ids[index];
        match places.allocation(&case.machine, &case.function, output, inst_of) {
            Ok(allocation) => {
                case.allocation = Some(allocation);
                Ok((case, None))
            }
            Err(bad) => Ok((case, Some(bad.to_string()))),
        }
    }
}
