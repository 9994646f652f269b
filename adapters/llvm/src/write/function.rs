//! Writes the blocks of a case, and the edges between them.

use regproof_ir::{Block, BlockId, Case};

use super::writer::{Incoming, MirBlock, Writer};
use crate::tables::Tables;
use crate::unsupported::Unsupported;

/// The body of the function for a case.
pub fn body(tables: &'static Tables, case: &Case) -> Result<String, Unsupported> {
    let function = &case.function;
    let mut writer = Writer::new(tables, case)?;

    // LLVM's entry may have no predecessor, and the case's may, so a new one comes before it.
    let entry = BlockId::new(0);
    writer.go_to(&[MirBlock::of(entry)]);
    writer.add_edge(entry, Incoming { from: writer.block, args: Vec::new() });

    for (id, block) in function.blocks.iter_enumerated() {
        writer.start(id);
        for inst in &function.insts[block.insts.start..block.terminator()] {
            writer.inst(inst)?;
        }
        let succs = add_edges(&mut writer, block);
        writer.terminator(&function.insts[block.terminator()], &succs)?;
    }
    Ok(writer.finish())
}

/// Adds the edges out of the block that is being written, and gives its successors in the MIR.
fn add_edges(writer: &mut Writer, block: &Block) -> Vec<MirBlock> {
    let here = writer.block;
    let mut succs = Vec::with_capacity(block.succs.len());
    for edge in &block.succs {
        let target = MirBlock::of(edge.target);
        let from;
        if succs.contains(&target) {
            // A PHI tells its inputs apart by their blocks, so a second edge gets a detour.
            from = writer.add_detour();
            writer.block = from;
            writer.go_to(&[target]);
            writer.block = here;
            succs.push(from);
        } else {
            from = here;
            succs.push(target);
        }
        let args = edge.args.iter().map(|&arg| writer.read_whole(arg)).collect();
        writer.add_edge(edge.target, Incoming { from, args });
    }
    succs
}
