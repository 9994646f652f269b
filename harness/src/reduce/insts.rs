//! Passes over whole instructions.

use regproof_ir::{BlockId, Constraint, Inst, InstKind, Operand, Role};

use super::draft::{Draft, Position, abstract_inst, make_abstract};
use super::step::{Step, step, try_step};

/// `longest`, its half, and so on down to one: the sizes of the chunks in delta debugging.
fn chunk_lengths(longest: usize) -> Vec<usize> {
    let mut lengths = Vec::new();
    let mut length = longest;
    while length > 0 {
        lengths.push(length);
        length /= 2;
    }
    lengths
}

/// Removes runs of instructions: the longest first, and among those of one length the last first.
pub fn remove_runs(draft: &Draft) -> Vec<Step> {
    let backwards = draft.insts().rev().map(|(at, _)| at);
    let removable: Vec<Position> = backwards.filter(|&at| !draft.is_terminator(at)).collect();
    let mut steps = Vec::new();
    for length in chunk_lengths(removable.len().next_power_of_two()) {
        for run in removable.chunks(length) {
            let run = run.to_vec();
            steps.push(step(move |draft| remove_run(draft, &run)));
        }
    }
    for (id, block) in draft.blocks.iter_enumerated() {
        if let [.., _, terminator] = &block.insts[..]
            && terminator.operands.is_empty()
        {
            steps.push(try_step(move |draft| remove_terminator(draft, id)));
        }
    }
    steps
}

/// The run goes backwards, so removing one instruction does not move those that remain to go.
fn remove_run(draft: &mut Draft, run: &[Position]) {
    for &at in run {
        debug_assert!(!draft.is_terminator(at));
        let removed = draft.blocks[at.block].insts.remove(at.index);
        // If it began a packet, the next instruction begins that packet in its place.
        draft.inst_mut(at).joined &= removed.joined;
    }
}

/// Lets the instruction before a bare jump or return end the block, if that writes nothing.
fn remove_terminator(draft: &mut Draft, block: BlockId) -> Option<()> {
    let insts = &mut draft.blocks[block].insts;
    insts.pop();
    let last = insts.last_mut()?;
    if last.operands.iter().any(Operand::writes) || !last.clobbers.is_empty() {
        return None;
    }
    make_abstract(last);
    last.kind = InstKind::Opaque;
    Some(())
}

/// Takes one property away from an instruction.
type Simplification = fn(&mut Inst);

const SIMPLIFICATIONS: [Simplification; 8] = [
    |inst| inst.call = None,
    |inst| inst.clobbers.clear(),
    |inst| inst.joined = false,
    |inst| inst.guard = None,
    |inst| inst.commute = None,
    |inst| inst.three_address = false,
    |inst| inst.kind = InstKind::Opaque,
    make_abstract,
];

/// Takes away what an instruction says of itself: first from all at once, then from each.
pub fn simplify(draft: &Draft) -> Vec<Step> {
    let mut steps = Vec::new();
    steps.push(try_step(|draft| {
        draft.convention.take()?;
        Some(())
    }));
    for simplification in SIMPLIFICATIONS {
        steps.push(try_step(move |draft| simplify_all(draft, simplification)));
        for (at, inst) in draft.insts() {
            if let Some(simpler) = simplified(inst, simplification) {
                steps.push(step(move |draft| *draft.inst_mut(at) = simpler.clone()));
            }
        }
    }
    for (at, inst) in draft.insts() {
        if inst.call.is_some() {
            steps.push(try_step(move |draft| spell_out_call(draft, at)));
        }
        steps.extend(remove_some_clobbers(at, inst.clobbers.len()));
    }
    steps
}

/// The instruction without a property, or `None` if it never had it.
fn simplified(inst: &Inst, simplification: Simplification) -> Option<Inst> {
    let mut simpler = inst.clone();
    simplification(&mut simpler);
    if simpler == *inst {
        return None;
    }
    // An instruction that only leaves its packet is still the machine's own.
    if simpler.joined == inst.joined {
        make_abstract(&mut simpler);
    }
    Some(simpler)
}

fn simplify_all(draft: &mut Draft, simplification: Simplification) -> Option<()> {
    let mut changed = false;
    for inst in draft.insts_mut() {
        if let Some(simpler) = simplified(inst, simplification) {
            *inst = simpler;
            changed = true;
        }
    }
    changed.then_some(())
}

/// Steps that remove half of an instruction's `count` clobbers, then a quarter, and so on.
fn remove_some_clobbers(at: Position, count: usize) -> Vec<Step> {
    let mut steps = Vec::new();
    // To remove them all is one of the simplifications.
    if count < 2 {
        return steps;
    }
    for length in chunk_lengths(count.div_ceil(2)) {
        for start in (0..count).step_by(length) {
            let end = count.min(start + length);
            steps.push(step(move |draft| {
                let inst = draft.inst_mut(at);
                inst.clobbers.drain(start..end);
                make_abstract(inst);
            }));
        }
    }
    steps
}

/// Turns what a call's convention destroys into clobbers, which can then go one by one.
fn spell_out_call(draft: &mut Draft, at: Position) -> Option<()> {
    let machine = draft.machine.clone();
    let inst = draft.inst_mut(at);
    let mut unlisted = machine.mask_units(inst.call.take()?);
    // A call may return a result in a register that it destroys, but a def may not share a clobber.
    for operand in &inst.operands {
        if let Constraint::Fixed(reg) = operand.constraint
            && operand.writes()
        {
            unlisted = unlisted - machine[reg].units;
        }
    }
    for &reg in machine.classes().iter().flat_map(|class| &class.registers) {
        if unlisted.covers(&machine[reg].units) && !inst.clobbers.contains(&reg) {
            unlisted = unlisted - machine[reg].units;
            inst.clobbers.push(reg);
        }
    }
    make_abstract(inst);
    Some(())
}

/// Makes one instruction of two neighbours that both only use, or both only define.
pub fn join(draft: &Draft) -> Vec<Step> {
    let mut steps = Vec::new();
    for (at, inst) in draft.insts() {
        if at.index == 0 {
            continue;
        }
        let previous = &draft.blocks[at.block].insts[at.index - 1];
        let both_only = |role| has_only(previous, role) && has_only(inst, role);
        // A def on a terminator is a feature of its own, and no simpler.
        if both_only(Role::Use) || (both_only(Role::Def) && !draft.is_terminator(at)) {
            steps.push(step(move |draft| {
                let insts = &mut draft.blocks[at.block].insts;
                let removed = insts.remove(at.index);
                insts[at.index - 1].operands.extend(removed.operands);
            }));
        }
    }
    steps
}

/// Whether an instruction is nothing but operands of one role, at that role's usual time.
fn has_only(inst: &Inst, role: Role) -> bool {
    let is_ordinary = |operand: &Operand| {
        operand.role == role
            && operand.reused().is_none()
            && operand.timing == role.default_timing()
    };
    inst.operands.iter().all(is_ordinary) && *inst == abstract_inst(inst.operands.clone())
}
