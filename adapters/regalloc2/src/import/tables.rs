//! Checks that a dump's tables agree with each other, so that the later steps may index them by block
//! and by instruction.

use super::bad_dump::{BadDump, MAX_SLOTS_PER_VALUE, MAX_VALUES};
use crate::dump::{Dump, Opcode};
use crate::encoding::{CLASSES, inst_indices};

pub(super) fn check_tables(dump: &Dump) -> Result<(), BadDump> {
    check_lengths(dump)?;
    for block in dump.block_succs.iter().flatten().chain([&dump.entry_block]) {
        // `Block::index` asserts that the block is valid.
        let index = block.raw_u32() as usize;
        if index >= dump.blocks.len() {
            return Err(BadDump::NoSuchBlock(index));
        }
    }
    check_block_ranges(dump)?;
    let sizes = &dump.spillslot_size;
    if sizes.len() != CLASSES.len() || sizes.iter().any(|&size| size > MAX_SLOTS_PER_VALUE) {
        return Err(BadDump::SlotSizes);
    }
    if dump.num_vregs > MAX_VALUES {
        return Err(BadDump::TooManyValues(dump.num_vregs));
    }
    Ok(())
}

fn check_lengths(dump: &Dump) -> Result<(), BadDump> {
    for length in [dump.block_succs.len(), dump.block_params_in.len(), dump.block_params_out.len()]
    {
        if length != dump.blocks.len() {
            return Err(BadDump::Tables);
        }
    }
    for (succs, args) in dump.block_succs.iter().zip(&dump.block_params_out) {
        if succs.len() != args.len() {
            return Err(BadDump::Tables);
        }
    }
    Ok(())
}

/// Checks that the blocks tile the instructions, and that each has one terminator, at its end.
fn check_block_ranges(dump: &Dump) -> Result<(), BadDump> {
    let mut covered_up_to = 0;
    for (block, &range) in dump.blocks.iter().enumerate() {
        let range = inst_indices(range);
        let is_last = block + 1 == dump.blocks.len();
        if range.start != covered_up_to || (is_last && range.end != dump.insts.len()) {
            return Err(BadDump::BlockRange(block));
        }
        covered_up_to = range.end;
        let Some([body @ .., terminator]) = dump.insts.get(range) else {
            return Err(BadDump::BlockRange(block));
        };
        let ends_well = match terminator.op {
            Opcode::Op => false,
            Opcode::Ret => dump.block_succs[block].is_empty(),
            Opcode::Branch => true,
        };
        if !ends_well || body.iter().any(|inst| inst.op != Opcode::Op) {
            return Err(BadDump::Terminator(block));
        }
    }
    Ok(())
}
