//! Validates packets. A lone instruction is a packet of one.
//!
//! The writes of a packet take effect at once, so no two of them may write the same bits.

use std::ops::Range;

use super::defect::{Defect, Invalid};
use crate::diagnostic::Site;
use crate::function::Function;
use crate::ids::{BlockId, InstId};
use crate::inst::{Inst, InstKind};
use crate::machine::Machine;
use crate::operand::{Operand, Rest};

/// An operand that writes a value, and its instruction.
#[derive(Clone, Copy)]
struct Write<'a> {
    inst: &'a Inst,
    operand: &'a Operand,
}

/// Checks the packets of a block whose instructions are each valid.
pub(super) fn check_packets(
    machine: &Machine,
    function: &Function,
    block: BlockId,
) -> Result<(), Invalid> {
    let mut earlier_writes: Vec<Write> = Vec::new();
    for packet in function.packets(block) {
        check_members(machine, function, &packet)?;
        earlier_writes.clear();
        for id in (packet.start.index()..packet.end.index()).map(InstId::new) {
            let inst = &function.insts[id];
            for (index, operand) in inst.operands.iter().enumerate() {
                let site = Site::Operand(id, index);
                if operand.new && function.producer(id, operand).is_none() {
                    return Err(Defect::NoProducer.at(site));
                }
                if !operand.writes() || operand.value().is_none() {
                    continue;
                }
                let write = Write { inst, operand };
                for &earlier in &earlier_writes {
                    if writes_clash(machine, function, write, earlier) {
                        return Err(Defect::WrittenTwice.at(site));
                    }
                }
                earlier_writes.push(write);
            }
        }
    }
    Ok(())
}

/// Checks that these instructions may be one packet.
fn check_members(
    machine: &Machine,
    function: &Function,
    packet: &Range<InstId>,
) -> Result<(), Invalid> {
    let insts = &function.insts[packet.clone()];
    // The first of a packet is joined only if it starts a block, and then to the block before.
    let spans_blocks = insts[0].joined;
    // A copy may have to become edits, and no edit may stand inside a packet.
    let joins_a_copy = insts.len() > 1 && insts.iter().any(|inst| inst.kind == InstKind::Copy);
    if insts.len() > machine.packet_size() || spans_blocks || joins_a_copy {
        return Err(Defect::BadPacket(machine.packet_size()).at(Site::Inst(packet.start)));
    }
    Ok(())
}

/// Whether both writes can happen, and then set some of the same bits.
fn writes_clash(machine: &Machine, function: &Function, a: Write, b: Write) -> bool {
    if a.operand.var != b.operand.var {
        return false;
    }
    if a.operand.part == b.operand.part && a.inst.excludes(b.inst) {
        return false;
    }
    // Zeroing writes the whole value. Leaving the rest undefined is no clash, as the parts that are
    // written take effect after that.
    if a.operand.rest == Rest::Zeroing || b.operand.rest == Rest::Zeroing {
        return true;
    }
    let a_bytes = function.operand_bytes(machine, a.operand);
    let b_bytes = function.operand_bytes(machine, b.operand);
    a_bytes.start < b_bytes.end && b_bytes.start < a_bytes.end
}
