//! Writes a case as MIR in SSA form, as instruction selection would leave it.
//!
//! A real instruction is written as itself, and any other as inline assembly ([`inst`]). What is
//! verified afterwards is the MIR, so a liberty taken here can't make a verdict wrong.

mod inst;
mod names;
mod strict;
mod values;

use regproof_ir::{BlockId, Case, Feature, Features, Machine};

use crate::mir::{Document, Module};
use crate::tables::Tables;
use crate::{Arch, Unsupported};
pub use strict::as_llvm_sees;
use values::Writer;

/// What a case may contain and still be the same case as MIR.
pub fn features() -> Features {
    use Feature::*;
    Features::all().without([
        BranchDefs,
        BranchRegDefs,
        LateUses,
        FixedStack,
        Stack,
        StackRepeated,
        Limit,
        Predication,
        Packets,
        Scratch,
    ])
}

/// The target that a machine stands for, if it is built in.
pub fn arch_of(machine: &Machine) -> Result<Arch, Unsupported> {
    let arch = machine.name().parse().ok().filter(|_| machine.is_builtin());
    arch.ok_or_else(|| Unsupported::Machine(machine.name().into()))
}

/// The processor that the built-in machine describes.
pub fn flags(arch: Arch) -> &'static str {
    match arch {
        Arch::X86 => "-mattr=+avx2,+fma,+bmi2",
        Arch::AArch64 => "-mattr=+lse",
        Arch::Hexagon => "-mcpu=hexagonv62 -mattr=+hvxv62,+hvx-length128b",
    }
}

fn document(index: usize, body: &str) -> Document {
    let text = format!(
        "name: f{index}\ntracksRegLiveness: true\nframeInfo: {{ adjustsStack: true, hasCalls: true }}\nbody: |\n{body}"
    );
    Document { name: format!("f{index}"), text, tags: Default::default() }
}

/// A function that could not be written is left empty.
pub fn module(arch: Arch, functions: &[Result<Document, Unsupported>]) -> Module {
    let defines = (0..functions.len())
        .map(|index| format!("  define void @f{index}() {{\n    unreachable\n  }}\n"));
    let documents = functions
        .iter()
        .enumerate()
        .map(|(index, written)| written.clone().unwrap_or_else(|_| document(index, "  bb.0:\n")));
    Module {
        ir: format!(
            "  target triple = \"{}\"\n{}",
            arch.facts().triple,
            defines.collect::<String>()
        ),
        documents: documents.collect(),
    }
}

pub fn function(
    tables: &'static Tables,
    case: &Case,
    index: usize,
) -> Result<Document, Unsupported> {
    let (function, mut writer) = (&case.function, Writer::new(tables, case)?);
    // Block 0 is a new entry, so the case's blocks are numbered from 1.
    writer.branch(&[1], None);
    let mut edges = vec![(0, BlockId::new(0), Vec::new())];
    for (id, block) in function.blocks.iter_enumerated() {
        writer.start(id);
        for inst in &function.insts[block.insts.start..block.terminator()] {
            writer.inst(inst)?;
        }
        // A PHI tells its inputs apart by their blocks, so a second edge to one gets its own.
        let (mut targets, here) = (Vec::new(), id.index() + 1);
        for edge in &block.succs {
            let (mut from, mut target) = (here, edge.target.index() + 1);
            if targets.contains(&target) {
                from = writer.detour(target);
                target = from;
            }
            targets.push(target);
            edges.push((
                from,
                edge.target,
                edge.args.iter().map(|&arg| writer.read_whole(arg)).collect(),
            ));
        }
        writer.terminator(&function.insts[block.terminator()], &targets)?;
    }
    Ok(document(index, &writer.finish(&edges)))
}
