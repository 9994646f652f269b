//! The runs of a function: a path for each, and the memory that it starts with.
//!
//! That memory is the stack, and above it the tape, which the code works down from its end:
//!
//! ```text
//! | stack | registers on return | last step | .. | first step | entry | registers on entry |
//! ```
//!
//! [`events`] gives the steps of a path in the order in which the emitted code opens them. The tape
//! is laid out by it and read back by it.

use index_vec::IndexVec;
use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use regproof_ir::view::{EditView, View};
use regproof_ir::{BlockId, Edit, Function, Path};

use super::emit::{Emitted, StepId};
use super::frame::STACK_ALIGN;
use super::plan::{RegisterStep, Step};

/// A function runs on at least this many inputs, and on more while it has edges not yet taken.
const FEWEST_RUNS: u64 = 4;
const MOST_RUNS: u64 = 16;
/// A path ends at the first branch past this much tape.
const MOST_TAPE_BYTES: usize = 16 << 20;
/// The stack below the frame, for return addresses and a callee's frame.
const HEADROOM: u32 = 2 * STACK_ALIGN;

pub struct Run {
    pub path: Path,
    /// How much of the memory is the stack.
    pub stack_bytes: u32,
    pub memory: Vec<u8>,
}

/// What happens next on a path.
#[derive(Clone, Copy)]
pub enum Event {
    Step(StepId),
    /// The edge to this successor passes its arguments.
    Edge {
        from: BlockId,
        index: usize,
    },
}

/// The events of one block, and of the edge by which it is left, if the path goes on.
pub fn events(emitted: &Emitted, block: BlockId, edge: Option<usize>) -> Vec<Event> {
    let subject = emitted.subject;
    let function = emitted.binding.function;
    let remat_step = |(id, edit): (_, &Edit)| match edit.view() {
        EditView::Remat(_) => Some(Event::Step(StepId::Remat(id))),
        EditView::Move(_) => None,
    };
    let mut events = Vec::new();
    for packet in function.packets(block) {
        events.extend(subject.edits_before(packet.start).filter_map(remat_step));
        events.push(Event::Step(StepId::Packet(packet.start)));
    }
    if !function.blocks[block].succs.is_empty() {
        events.push(Event::Step(StepId::Choice(block)));
    }
    if let Some(index) = edge {
        events.extend(subject.edits_on(block, index).filter_map(remat_step));
        events.push(Event::Edge { from: block, index });
    }
    events
}

/// The runs of a function, which are the same every time.
pub fn runs(emitted: &Emitted) -> Vec<Run> {
    let function = emitted.binding.function;
    let registers = RegisterStep::new(emitted.isa).step;
    let mut coverage = Coverage::new(function);
    let mut runs = Vec::new();
    for seed in 0..MOST_RUNS {
        if seed >= FEWEST_RUNS && coverage.is_complete(emitted.subject.blocks()) {
            break;
        }
        let mut random = SplitMix64::seed_from_u64(seed);
        // Every other run stays in its loops a while, for faults that show only on a later trip.
        let linger_for = if seed % 2 == 1 { function.blocks.len() + 4 } else { 0 };
        let (path, visits) = choose_path(emitted, &mut coverage, linger_for, &mut random);

        let mut tape = vec![Visit::to(&registers), Visit::to(&emitted.steps[&StepId::Entry])];
        tape.extend(visits);
        tape.push(Visit::to(&registers));
        let stack_bytes = emitted.frame_bytes + HEADROOM;
        runs.push(Run { path, stack_bytes, memory: lay_out(stack_bytes, &tape, &mut random) });
    }
    runs
}

/// Which edges the runs so far have taken.
struct Coverage {
    taken: IndexVec<BlockId, Vec<bool>>,
}

impl Coverage {
    fn new(function: &Function) -> Self {
        Self { taken: function.blocks.iter().map(|block| vec![false; block.succs.len()]).collect() }
    }

    fn is_complete(&self, reachable: &[BlockId]) -> bool {
        reachable.iter().all(|&block| !self.taken[block].contains(&false))
    }
}

/// One pass of a path through a step.
struct Visit<'a> {
    step: &'a Step,
    /// What goes in the step's [`Step::choice`], if it has one.
    choice: u32,
}

impl<'a> Visit<'a> {
    fn to(step: &'a Step) -> Self {
        Self { step, choice: 0 }
    }
}

/// Walks the function. For its first `linger_for` edges the walk avoids the blocks that return.
/// Apart from that it prefers edges not yet taken, and then goes at random.
fn choose_path<'a>(
    emitted: &'a Emitted,
    coverage: &mut Coverage,
    linger_for: usize,
    random: &mut SplitMix64,
) -> (Path, Vec<Visit<'a>>) {
    let function = emitted.binding.function;
    let most_edges = 2 * function.blocks.len() + 8;
    let mut path = Path::default();
    let mut visits = Vec::new();
    let mut tape_bytes = 0;
    let mut block = BlockId::new(0);
    loop {
        let succs = &function.blocks[block].succs;
        let mut edge = None;
        if path.0.len() < most_edges && tape_bytes < MOST_TAPE_BYTES {
            edge = (0..succs.len()).min_by_key(|&index| {
                let returns = function.blocks[succs[index].target].succs.is_empty();
                let leaves_too_soon = returns && path.0.len() < linger_for;
                (leaves_too_soon, coverage.taken[block][index], random.next_u32())
            });
        }
        let choice = edge.unwrap_or(succs.len()) as u32;
        for event in events(emitted, block, edge) {
            if let Event::Step(id) = event {
                let step = &emitted.steps[&id];
                visits.push(Visit { step, choice });
                tape_bytes += step.bytes as usize;
            }
        }
        let Some(index) = edge else { return (path, visits) };
        coverage.taken[block][index] = true;
        path.0.push(choice);
        block = succs[index].target;
    }
}

/// The memory of a run: random, but for the presets and the choices.
fn lay_out(stack_bytes: u32, tape: &[Visit], random: &mut SplitMix64) -> Vec<u8> {
    let tape_bytes: usize = tape.iter().map(|visit| visit.step.bytes as usize).sum();
    let mut memory = vec![0; stack_bytes as usize + tape_bytes];
    random.fill_bytes(&mut memory);
    let mut start = memory.len();
    for Visit { step, choice } in tape {
        start -= step.bytes as usize;
        let cells = &mut memory[start..];
        for preset in &step.presets {
            cells[preset.cell.range()].copy_from_slice(&preset.contents);
        }
        if let Some(cell) = step.choice {
            cells[cell.range()].copy_from_slice(&choice.to_le_bytes());
        }
    }
    debug_assert_eq!(start, stack_bytes as usize);
    memory
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::exec::fixture::{branching_case, seeded, with_emitted};

    /// Follows a tape as the emitted code does, by its choices alone, and gives the path taken.
    fn follow(emitted: &Emitted, run: &Run) -> Path {
        let function = emitted.binding.function;
        let register_bytes = RegisterStep::new(emitted.isa).step.bytes as usize;
        let mut start = run.memory.len() - register_bytes;
        let mut open = |id| {
            let step = &emitted.steps[&id];
            start -= step.bytes as usize;
            for preset in &step.presets {
                assert_eq!(run.memory[start..][preset.cell.range()], preset.contents);
            }
            let choice = &run.memory[start..][step.choice?.range()];
            Some(u32::from_le_bytes(choice.try_into().unwrap()))
        };
        open(StepId::Entry);
        let mut path = Path::default();
        let mut block = BlockId::new(0);
        loop {
            for packet in function.packets(block) {
                open(StepId::Packet(packet.start));
            }
            let succs = &function.blocks[block].succs;
            if succs.is_empty() {
                break;
            }
            let choice = open(StepId::Choice(block)).unwrap();
            if choice as usize == succs.len() {
                break;
            }
            path.0.push(choice);
            block = succs[choice as usize].target;
        }
        assert_eq!(start - register_bytes, run.stack_bytes as usize, "the tape meets the stack");
        path
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn each_tape_leads_along_its_path_and_ends_at_the_stack(
            graph in prop::collection::vec(prop::collection::vec(0..6usize, 0..4), 1..7),
        ) {
            with_emitted(&branching_case(&graph), |emitted| {
                let runs = runs(emitted);
                assert!((FEWEST_RUNS..=MOST_RUNS).contains(&(runs.len() as u64)));
                for run in &runs {
                    assert_eq!(follow(emitted, run), run.path);
                    assert_eq!(run.stack_bytes % STACK_ALIGN, 0);
                }
            });
        }
    }

    #[test]
    fn runs_go_on_until_every_edge_of_a_wide_switch_is_taken() {
        let mut graph = vec![Vec::new(); 10];
        graph[0] = (0..9).collect();
        with_emitted(&branching_case(&graph), |emitted| {
            let mut first_edges = Vec::from_iter(runs(emitted).iter().map(|run| run.path.0[0]));
            first_edges.sort_unstable();
            assert_eq!(first_edges, Vec::from_iter(0..9));
        });
    }

    #[test]
    fn a_loop_with_no_exit_is_left_after_some_trips() {
        with_emitted(&branching_case(&[vec![0], vec![0]]), |emitted| {
            for run in runs(emitted) {
                assert!((3..20).contains(&run.path.0.len()));
            }
        });
    }
}
