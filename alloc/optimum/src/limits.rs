//! What the search ranges over, and the functions that it does not take.

use regproof_ir::{Function, Inst, InstKind, Machine, Var};

/// The allocations that the optimum is the least of.
pub const MODEL: &str = "\
any form and places for each instruction, and any moves, spills, reloads and remats
between packets and on edges. An edit carries one value or a named part of one, at its own width.
At one point no edit comes twice, and at most 8 must run one after another.";

/// The longest chain of edits at one point, each of which must wait for the one before. [`MODEL`]
/// states it.
pub const MAX_ROUNDS: usize = 8;

/// Z3's resource limit for one function, unless another is given.
pub const DEFAULT_RESOURCE_LIMIT: u64 = 40_000_000;

const MAX_INSTS: usize = 200;
/// The most operands, edges, arguments and parameters, all told.
const MAX_OPERANDS: usize = 1_000;
const MAX_PACKET_OPERANDS: usize = 40;
/// The most literals in the clauses, before any gap is tightened.
pub const MAX_LITERALS: usize = 3_000_000;

/// Why a function is not searched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Beyond {
    /// The function is too large.
    #[error(
        "the optimum takes at most {MAX_INSTS} instructions, with {MAX_OPERANDS} operands, edges and arguments, and {MAX_PACKET_OPERANDS} operands in a packet"
    )]
    Size,
    /// Its clauses are.
    #[error(
        "the search would take more than its limit of {MAX_LITERALS} literals; try fewer instructions or registers"
    )]
    Clauses,
    /// It copies into a reserved register.
    #[error("the optimum does every copy by edits, and no edit may write a reserved register")]
    ReservedCopy,
}

/// Checks all the limits that can be checked before any clause is made.
pub fn admit(machine: &Machine, function: &Function) -> Result<(), Beyond> {
    let mut operands = 0;
    for (id, block) in function.blocks.iter_enumerated() {
        operands += block.params.len();
        for edge in &block.succs {
            operands += 1 + edge.args.len();
        }
        for packet in function.packets(id) {
            let in_packet: usize =
                function.insts[packet].iter().map(|inst| inst.operands.len()).sum();
            if in_packet > MAX_PACKET_OPERANDS {
                return Err(Beyond::Size);
            }
            operands += in_packet;
        }
    }
    if function.insts.len() > MAX_INSTS || operands > MAX_OPERANDS {
        return Err(Beyond::Size);
    }
    if function.insts.iter().any(|inst| copies_into_reserved(machine, inst)) {
        return Err(Beyond::ReservedCopy);
    }
    Ok(())
}

fn copies_into_reserved(machine: &Machine, inst: &Inst) -> bool {
    let mut defs = inst.operands.iter().filter(|operand| operand.writes());
    inst.kind == InstKind::Copy
        && defs.any(|def| matches!(def.var, Var::Physical(reg) if machine.is_reserved(reg)))
}
