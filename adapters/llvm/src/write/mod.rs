//! Writes a case as MIR in SSA form, as instruction selection would leave it.
//!
//! A [`real`] instruction is written as itself, and any other as inline [`assembly`] with the same
//! constraints. Either way, its [`accesses`] say which registers of the MIR its operands are, and
//! the [`writer`] keeps those in SSA form. A copy that LLVM has no instruction for gets a [`bridge`].
//!
//! What is verified afterwards is the MIR, so a liberty taken here can't make a verdict wrong.

mod accesses;
mod assembly;
mod bridge;
mod copy;
mod function;
mod inst;
mod names;
mod real;
mod split;
mod strict;
mod writer;

use regproof_ir::{Case, Feature, Features, Machine};

use crate::mir::{Document, Module};
use crate::tables::Tables;
use crate::targets::{self, target::Target};
use crate::unsupported::Unsupported;
pub use assembly::opaque_defs;
pub use strict::as_llvm_sees;

/// What a case may contain and still be the same case as MIR.
pub fn features() -> Features {
    Features::all().without([
        Feature::BranchDefs,
        Feature::BranchRegDefs,
        Feature::LateUses,
        Feature::FixedStack,
        Feature::Stack,
        Feature::StackRepeated,
        Feature::Limit,
        Feature::Predication,
        Feature::Packets,
        Feature::Scratch,
    ])
}

/// The target that a machine stands for, if it is built in.
pub fn target_of(machine: &Machine) -> Result<&'static dyn Target, Unsupported> {
    match targets::named(machine.name()) {
        Some(target) if machine.is_builtin() => Ok(target),
        _ => Err(Unsupported::Machine(machine.name().into())),
    }
}

/// Some cases as MIR.
pub struct Written {
    /// It has a function for each case, in order.
    pub module: Module,
    /// For each case, why it could not be written. Its function is then empty.
    pub refusals: Vec<Option<Unsupported>>,
}

pub fn module(tables: &'static Tables, cases: &[&Case]) -> Written {
    let mut ir = format!("  target triple = \"{}\"\n", tables.target.identity().triple);
    let mut documents = Vec::with_capacity(cases.len());
    let mut refusals = Vec::with_capacity(cases.len());
    for (index, case) in cases.iter().enumerate() {
        let name = format!("f{index}");
        ir += &format!("  define void @{name}() {{\n    unreachable\n  }}\n");
        let body = function::body(tables, case);
        documents.push(document(name, body.as_deref().unwrap_or("  bb.0:\n")));
        refusals.push(body.err());
    }
    Written { module: Module { ir, documents }, refusals }
}

fn document(name: String, body: &str) -> Document {
    let text = format!(
        "name: {name}\n\
         tracksRegLiveness: true\n\
         frameInfo: {{ adjustsStack: true, hasCalls: true }}\n\
         body: |\n{body}"
    );
    Document::untagged(name, text)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lines of MIR for a function of x86-64.
    fn written(blocks: &str) -> Vec<String> {
        let text = format!("regproof 1\nmachine x86-64\nfunction f\n{blocks}");
        let (case, _) = Case::from_text("f.rp", &text).unwrap();
        let body = function::body(Tables::newest("x86-64"), &case).unwrap();
        body.lines().map(|line| line.trim().into()).collect()
    }

    #[test]
    fn an_instruction_that_fits_its_opcode_is_itself_and_another_is_assembly() {
        let lines = written("b0:\nMOV32r0 def v0:gr32\nMOV32r0 def v1:gr64\nRET64");
        let ops: Vec<&String> = lines.iter().filter(|line| !line.contains("COPY")).collect();
        assert_eq!(ops[5], "%2:gr32 = MOV32r0 implicit-def $eflags");
        assert!(ops[6].starts_with("INLINEASM") && ops[6].ends_with("def %3:gr64"), "{}", ops[6]);
    }

    #[test]
    fn a_second_edge_to_one_block_gets_a_block_of_its_own() {
        let lines =
            written("b0:\nop def v0:gr64, def v1:gr64\nbr -> b1(v0), b1(v1)\nb1(v2:gr64):\nRET64");
        assert!(lines.contains(&"%2:gr64 = PHI %0, %bb.1, %1, %bb.3".into()), "{lines:#?}");
    }
}
