//! Steps on edges, blocks and block parameters.

use regproof_ir::{BlockId, Constraint, Edge, Inst, InstKind, Operand, Role, Value};

use super::draft::{Draft, make_abstract};
use super::{Step, step};

fn edges(draft: &Draft) -> impl Iterator<Item = (BlockId, usize, &Edge)> {
    let blocks = draft.blocks.iter_enumerated();
    blocks.flat_map(|(id, block)| {
        block.succs.iter().enumerate().map(move |(index, edge)| (id, index, edge))
    })
}

fn plain_def(value: Value) -> Inst {
    Inst::new("op", vec![Operand::new(Role::Def, value, Constraint::Reg)])
}

/// Makes a block return, or takes away one of its successors.
pub fn cut_edges(draft: &Draft) -> Vec<Step> {
    let cut = |block: BlockId, index: Option<usize>| {
        step(move |draft| {
            let block = &mut draft.blocks[block];
            match index {
                Some(index) => _ = block.succs.remove(index),
                None => block.succs.clear(),
            }
            make_abstract(block.insts.last_mut()?);
            Some(())
        })
    };
    let branching = |block: BlockId| draft.blocks[block].succs.len() > 1;
    let returns =
        edges(draft).filter(|&(_, index, _)| index == 0).map(|(block, ..)| cut(block, None));
    let singles = edges(draft)
        .filter(|&(block, ..)| branching(block))
        .map(|(block, index, _)| cut(block, Some(index)));
    returns.chain(singles).collect()
}

/// Joins a block to its only predecessor, or makes an edge go past a block that only jumps.
pub fn merge_blocks(draft: &Draft) -> Vec<Step> {
    let mut preds = vec![0; draft.blocks.len()];
    edges(draft).for_each(|(_, _, edge)| preds[edge.target.index()] += 1);
    let mut steps = Vec::new();
    for (block, index, &Edge { target, .. }) in
        edges(draft).filter(|&(block, _, edge)| edge.target != block)
    {
        if preds[target.index()] == 1 && target > 0 && draft.blocks[block].succs.len() == 1 {
            steps.push(step(move |draft| {
                let (args, next) =
                    (draft.blocks[block].succs.pop()?.args, draft.blocks[target].clone());
                let joined = &mut draft.blocks[block];
                make_abstract(joined.insts.last_mut()?);
                joined.insts.pop_if(|jump| jump.operands.is_empty() && jump.clobbers.is_empty());
                joined.insts.extend(next.insts);
                joined.succs = next.succs;
                draft.rename(|value| {
                    next.params
                        .iter()
                        .position(|&param| param == value)
                        .map_or(value, |at| args[at])
                });
                Some(())
            }));
        } else if let ([_], [onward]) =
            (&draft.blocks[target].insts[..], &draft.blocks[target].succs[..])
        {
            let (params, onward) = (draft.blocks[target].params.clone(), onward.clone());
            steps.push(step(move |draft| {
                let edge = &mut draft.blocks[block].succs[index];
                let passed = |&arg: &Value| {
                    params.iter().position(|&param| param == arg).map_or(arg, |at| edge.args[at])
                };
                *edge =
                    Edge { target: onward.target, args: onward.args.iter().map(passed).collect() };
                Some(())
            }));
        }
    }
    steps
}

/// Drops a parameter with its uses, or puts one of its arguments or a def in its place.
pub fn remove_params(draft: &Draft) -> Vec<Step> {
    let mut steps = Vec::new();
    for (id, block) in draft.blocks.iter_enumerated() {
        for index in (0..block.params.len()).rev() {
            steps.push(step(move |draft| {
                draft.remove_param(id, index);
                Some(())
            }));
            let args = edges(draft)
                .filter(|(_, _, edge)| edge.target == id)
                .map(|(_, _, edge)| edge.args[index]);
            steps.extend(args.take(2).map(|arg| {
                step(move |draft| {
                    let param = draft.remove_param(id, index);
                    draft.rename(|value| if value == param { arg } else { value });
                    Some(())
                })
            }));
            steps.push(step(move |draft| {
                let param = draft.remove_param(id, index);
                draft.blocks[id].insts.insert(0, plain_def(param));
                Some(())
            }));
        }
    }
    steps
}

/// Evens out the frequencies, or replaces an edge with reads of what its target reads.
pub fn straighten(draft: &Draft) -> Vec<Step> {
    let mut steps = vec![step(|draft| {
        draft.blocks.iter_mut().for_each(|block| block.frequency = 1);
        Some(())
    })];
    // A loop may matter only for keeping values live: then a read at its end does as well.
    for (block, index, _) in edges(draft) {
        let target = draft.blocks[block].succs[index].target;
        steps.push(step(move |draft| {
            let args = draft.blocks[block].succs.remove(index).args;
            let mut body = draft.blocks[target].insts.clone();
            body.iter_mut()
                .for_each(|inst| inst.operands.retain(|operand| operand.role == Role::Use));
            let read =
                body.iter().flat_map(|inst| &inst.operands).filter_map(Operand::value).chain(args);
            let reads: Vec<_> = read
                .map(|value| Inst::new("op", vec![Operand::new(Role::Use, value, Constraint::Reg)]))
                .collect();
            let block = &mut draft.blocks[block];
            let mut last = block.insts.pop()?;
            make_abstract(&mut last);
            last.kind = InstKind::Opaque;
            match block.succs.is_empty() {
                true => block.insts.extend([last].into_iter().chain(reads)),
                false => block.insts.extend(reads.into_iter().chain([last])),
            }
            Some(())
        }));
    }
    steps
}
