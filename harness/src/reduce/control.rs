//! Passes over edges, blocks and block parameters.

use index_vec::{IndexVec, index_vec};
use regproof_ir::{BlockId, Edge, InstKind, Operand, Role, Value};

use super::draft::{Draft, Position, abstract_inst, make_abstract, plain_operand};
use super::step::{Step, step, try_step};

/// How many of a parameter's arguments are tried in its place.
const ARGUMENTS_TRIED: usize = 2;

/// Where an edge is.
#[derive(Clone, Copy)]
struct EdgePosition {
    from: BlockId,
    /// Its index among that block's successors.
    index: usize,
}

fn edges(draft: &Draft) -> impl Iterator<Item = (EdgePosition, &Edge)> {
    draft.blocks.iter_enumerated().flat_map(|(from, block)| {
        let succs = block.succs.iter().enumerate();
        succs.map(move |(index, edge)| (EdgePosition { from, index }, edge))
    })
}

/// Makes a block return, or takes away one of its successors.
pub fn cut_edges(draft: &Draft) -> Vec<Step> {
    let mut steps = Vec::new();
    for (id, block) in draft.blocks.iter_enumerated() {
        if !block.succs.is_empty() {
            steps.push(try_step(move |draft| {
                draft.blocks[id].succs.clear();
                abstract_terminator(draft, id)
            }));
        }
    }
    for (at, _) in edges(draft) {
        if draft.blocks[at.from].succs.len() > 1 {
            steps.push(try_step(move |draft| {
                draft.blocks[at.from].succs.remove(at.index);
                abstract_terminator(draft, at.from)
            }));
        }
    }
    steps
}

/// A machine's branch has a set number of successors, so it is none once they change.
fn abstract_terminator(draft: &mut Draft, block: BlockId) -> Option<()> {
    make_abstract(draft.blocks[block].insts.last_mut()?);
    Some(())
}

/// Joins a block to its only predecessor, or makes an edge go past a block that only jumps.
pub fn merge_blocks(draft: &Draft) -> Vec<Step> {
    let mut pred_counts: IndexVec<BlockId, usize> = index_vec![0; draft.blocks.len()];
    for (_, edge) in edges(draft) {
        pred_counts[edge.target] += 1;
    }
    let mut steps = Vec::new();
    for (at, edge) in edges(draft) {
        if edge.target == at.from {
            continue;
        }
        let target = &draft.blocks[edge.target];
        // The first block is also entered from outside.
        let is_only_way_in = pred_counts[edge.target] == 1 && edge.target.index() != 0;
        let is_only_way_out = draft.blocks[at.from].succs.len() == 1;
        if is_only_way_in && is_only_way_out {
            steps.push(try_step(move |draft| absorb_successor(draft, at.from)));
        } else if target.insts.len() == 1 && target.succs.len() == 1 {
            steps.push(step(move |draft| thread_jump(draft, at)));
        }
    }
    steps
}

/// Appends a block's only successor to it. Nothing then reaches the successor, so mending drops it.
fn absorb_successor(draft: &mut Draft, id: BlockId) -> Option<()> {
    debug_assert_eq!(draft.blocks[id].succs.len(), 1);
    let edge = draft.blocks[id].succs.pop()?;
    let successor = draft.blocks[edge.target].clone();
    abstract_terminator(draft, id)?;
    let block = &mut draft.blocks[id];
    block.insts.pop_if(|jump| jump.operands.is_empty() && jump.clobbers.is_empty());
    block.insts.extend(successor.insts);
    block.succs = successor.succs;
    draft.rename(|value| value_before(&edge, &successor.params, value));
    Some(())
}

/// Points an edge at the block that its target jumps to.
fn thread_jump(draft: &mut Draft, at: EdgePosition) {
    let edge = &draft.blocks[at.from].succs[at.index];
    let skipped = &draft.blocks[edge.target];
    debug_assert_eq!(skipped.succs.len(), 1);
    let mut onward = skipped.succs[0].clone();
    for arg in &mut onward.args {
        *arg = value_before(edge, &skipped.params, *arg);
    }
    draft.blocks[at.from].succs[at.index] = onward;
}

/// What a value is called before an edge: if it is one of the target's `params`, its argument.
fn value_before(edge: &Edge, params: &[Value], value: Value) -> Value {
    match params.iter().position(|&param| param == value) {
        Some(index) => edge.args[index],
        None => value,
    }
}

/// Drops a parameter with its uses, or puts one of its arguments or a def in its place.
pub fn remove_params(draft: &Draft) -> Vec<Step> {
    let mut steps = Vec::new();
    for (id, block) in draft.blocks.iter_enumerated() {
        for index in (0..block.params.len()).rev() {
            steps.push(step(move |draft| {
                draft.remove_param(id, index);
            }));
            let incoming = edges(draft).filter(|(_, edge)| edge.target == id);
            for (_, edge) in incoming.take(ARGUMENTS_TRIED) {
                let arg = edge.args[index];
                steps.push(step(move |draft| {
                    let param = draft.remove_param(id, index);
                    draft.replace(param, arg);
                }));
            }
            steps.push(step(move |draft| {
                let param = draft.remove_param(id, index);
                let def = abstract_inst(vec![plain_operand(Role::Def, param)]);
                draft.insert(Position { block: id, index: 0 }, def);
            }));
        }
    }
    steps
}

/// Evens out the frequencies, or replaces an edge with reads of what its target reads.
pub fn straighten(draft: &Draft) -> Vec<Step> {
    let mut steps = vec![step(|draft| {
        for block in &mut draft.blocks {
            block.frequency = 1;
        }
    })];
    for (at, _) in edges(draft) {
        steps.push(try_step(move |draft| replace_edge_with_reads(draft, at)));
    }
    steps
}

/// A loop may matter only for keeping values live, and then a read at its end does as well.
fn replace_edge_with_reads(draft: &mut Draft, at: EdgePosition) -> Option<()> {
    let edge = draft.blocks[at.from].succs.remove(at.index);
    let operands = draft.blocks[edge.target].insts.iter().flat_map(|inst| &inst.operands);
    let used = operands.filter(|operand| operand.role == Role::Use).filter_map(Operand::value);
    let mut reads = Vec::new();
    for value in used.chain(edge.args) {
        reads.push(abstract_inst(vec![plain_operand(Role::Use, value)]));
    }

    let block = &mut draft.blocks[at.from];
    let mut branch = block.insts.pop()?;
    make_abstract(&mut branch);
    branch.kind = InstKind::Opaque;
    // With no successor left it is an ordinary instruction, and the reads can follow it.
    if block.succs.is_empty() {
        block.insts.push(branch);
        block.insts.extend(reads);
    } else {
        block.insts.extend(reads);
        block.insts.push(branch);
    }
    Some(())
}
