//! Steps on whole instructions.

use regproof_ir::{Constraint, Inst, InstKind, Operand, Role};

use super::draft::{At, Draft, make_abstract};
use super::{Step, step};

/// Removes runs of instructions, the longest first, and the last first.
pub fn remove_runs(draft: &Draft) -> Vec<Step> {
    let removable =
        |&((block, index), _): &(At, &Inst)| index + 1 < draft.blocks[block].insts.len();
    let all: Vec<At> = draft.positions().rev().filter(removable).map(|(at, _)| at).collect();
    let lengths = std::iter::successors(Some(all.len().next_power_of_two()), |&length| {
        (length > 1).then_some(length / 2)
    });
    let runs = lengths.flat_map(|length| all.chunks(length)).map(<[At]>::to_vec);
    let mut steps: Vec<Step> = runs
        .map(|run| {
            step(move |draft| {
                for &(block, index) in &run {
                    let insts = &mut draft.blocks[block].insts;
                    let gone = insts.remove(index);
                    insts[index].joined &= gone.joined;
                }
                Some(())
            })
        })
        .collect();
    // A bare return gives its place to the instruction before it.
    for (id, block) in draft.blocks.iter_enumerated() {
        if let [.., _, last] = &block.insts[..]
            && last.operands.is_empty()
        {
            steps.push(step(move |draft| {
                let insts = &mut draft.blocks[id].insts;
                insts.pop();
                let last = insts.last_mut().filter(|last| {
                    last.operands.iter().all(|o| !o.writes()) && last.clobbers.is_empty()
                })?;
                make_abstract(last);
                last.kind = InstKind::Opaque;
                Some(())
            }));
        }
    }
    steps
}

/// Takes away what an instruction says of itself: first from all at once, then from each.
pub fn simplify(draft: &Draft) -> Vec<Step> {
    let changes: [fn(&mut Inst); 7] = [
        |inst| inst.call = None,
        |inst| inst.clobbers.clear(),
        |inst| inst.joined = false,
        |inst| inst.guard = None,
        |inst| inst.commute = None,
        |inst| inst.three_address = false,
        |inst| inst.kind = InstKind::Opaque,
    ];
    let apply = |inst: &mut Inst, change: fn(&mut Inst)| {
        let before = inst.clone();
        change(inst);
        // Being in a packet is no part of what an instruction is.
        if *inst != before && inst.joined == before.joined {
            make_abstract(inst);
        }
        *inst != before
    };
    let mut steps = vec![step(|draft| draft.convention.take().map(drop))];
    for change in changes.into_iter().chain([make_abstract as fn(&mut Inst)]) {
        steps.push(step(move |draft| {
            draft.insts_mut().fold(false, |any, inst| apply(inst, change) | any).then_some(())
        }));
        for (at, _) in draft.positions().filter(|(_, inst)| apply(&mut (*inst).clone(), change)) {
            steps.push(step(move |draft| apply(draft.inst(at), change).then_some(())));
        }
    }
    for (at, inst) in draft.positions() {
        if inst.call.is_some() {
            steps.push(step(move |draft| spell_out_call(draft, at)));
        }
        let lengths = std::iter::successors(Some(inst.clobbers.len().div_ceil(2)), |&length| {
            (length > 1).then_some(length / 2)
        });
        for length in lengths.filter(|_| inst.clobbers.len() > 1) {
            steps.extend((0..inst.clobbers.len()).step_by(length).map(|start| {
                step(move |draft| {
                    let inst = draft.inst(at);
                    inst.clobbers.drain(start..inst.clobbers.len().min(start + length));
                    make_abstract(inst);
                    Some(())
                })
            }));
        }
    }
    steps
}

/// Turns a call's mask into clobbers, which can then go one by one.
fn spell_out_call(draft: &mut Draft, at: At) -> Option<()> {
    let machine = draft.machine.clone();
    let inst = draft.inst(at);
    let mut left = machine.mask_units(inst.call.take()?);
    for operand in inst.operands.iter().filter(|operand| operand.writes()) {
        if let Constraint::Fixed(reg) = operand.constraint {
            left = left - machine[reg].units;
        }
    }
    for &reg in machine.classes().iter().flat_map(|class| &class.registers) {
        if left.covers(&machine[reg].units) && !inst.clobbers.contains(&reg) {
            left = left - machine[reg].units;
            inst.clobbers.push(reg);
        }
    }
    make_abstract(inst);
    Some(())
}

/// Moves operands that ask for nothing special into the neighbouring instruction: defs into the
/// one before, and uses into the one after.
pub fn join(draft: &Draft) -> Vec<Step> {
    let only = |inst: &Inst, role: Role| {
        let plain = |operand: &Operand| {
            operand.role == role
                && operand.reused().is_none()
                && operand.timing == role.default_timing()
        };
        *inst == Inst::new("op", inst.operands.clone()) && inst.operands.iter().all(plain)
    };
    let mut steps = Vec::new();
    for ((block, index), inst) in draft.positions().filter(|&((_, index), _)| index > 0) {
        let (before, is_last) =
            (&draft.blocks[block].insts[index - 1], index + 1 == draft.blocks[block].insts.len());
        if [Role::Use, Role::Def]
            .into_iter()
            .any(|role| only(before, role) && only(inst, role) && !(is_last && role == Role::Def))
        {
            steps.push(step(move |draft| {
                let gone = draft.blocks[block].insts.remove(index);
                draft.inst((block, index - 1)).operands.extend(gone.operands);
                Some(())
            }));
        }
    }
    steps
}
