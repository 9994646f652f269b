//! Writes a parallel copy, whose operands are each a def and then its source.

use regproof_ir::{Inst, Operand, Value, Var};

use super::bridge::Destination;
use super::writer::{Name, Writer};
use crate::unsupported::Unsupported;

impl Writer<'_> {
    pub fn copy(&mut self, inst: &Inst) -> Result<(), Unsupported> {
        // All sources are read before any def is written.
        let mut defs = Vec::new();
        let mut sources = Vec::new();
        for pair in inst.operands.chunks_exact(2) {
            defs.push(&pair[0]);
            sources.push(self.source(&pair[1])?);
        }

        let Some(tuple) = self.assembled_value(&defs) else {
            for (def, source) in defs.into_iter().zip(sources) {
                self.write(def, source)?;
            }
            return Ok(());
        };
        let mut members = Vec::new();
        for (part, source) in defs.iter().filter_map(|def| def.part).zip(sources) {
            let part = self.names.part(self.function.values[tuple], part)?;
            let source = self.copyable(source, Destination::Part(&part));
            members.push(format!("{}, %subreg.{}", self.use_text(source), part.index));
        }
        let class = self.class_of_value(tuple);
        self.define(tuple, class, format_args!("REG_SEQUENCE {}", members.join(", ")));
        Ok(())
    }

    fn source(&mut self, operand: &Operand) -> Result<Name, Unsupported> {
        match operand.var {
            Var::Value(value) => Ok(Name::Virtual(self.read(operand, value)?)),
            Var::Physical(reg) => match self.names.register(reg) {
                Some(theirs) => Ok(Name::Physical(theirs)),
                None => Err(Unsupported::Register(self.names.machine[reg].name.to_string())),
            },
        }
    }

    /// The value that several defs are parts of, if together they are all of it.
    fn assembled_value(&self, defs: &[&Operand]) -> Option<Value> {
        let machine = self.names.machine;
        let value = defs.first()?.value()?;
        if defs.len() < 2 || defs.iter().any(|def| def.value() != Some(value)) {
            return None;
        }
        let written: usize =
            defs.iter().map(|def| self.function.operand_bytes(machine, def).len()).sum();
        let is_whole = written as u32 == machine[self.function.values[value]].bytes;
        if is_whole { Some(value) } else { None }
    }
}
