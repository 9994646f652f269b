//! The runs of a function: a path for each, and the memory that it starts with.
//!
//! That memory is the stack, and above it the steps in the reverse of their order.

use crate::Path;
use index_vec::IndexVec;
use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use regproof_ir::{BlockId, Edit, EditId, Site};

use super::emit::Emitted;
use super::frame::ALIGN;
use super::plan::Step;

/// A function runs on at least this many inputs, and on more while it has edges not yet taken.
const FEWEST_RUNS: u64 = 4;
const MOST_RUNS: u64 = 16;
/// A path ends at the first branch past this much tape.
const MOST_BYTES: usize = 16 << 20;
/// The stack below the frame, for return addresses.
const HEADROOM: u32 = 2 * ALIGN;

pub struct Run {
    pub path: Path,
    pub stack_bytes: u32,
    pub memory: Vec<u8>,
}

/// What happens next on a path.
#[derive(Clone, Copy)]
pub enum Event {
    Step(Site),
    Edge(BlockId, u32),
}

/// The events of one block, and of the edge by which it is left.
pub fn events(emitted: &Emitted, block: BlockId, edge: Option<u32>) -> Vec<Event> {
    let subject = emitted.subject;
    let remat = |(id, edit): (EditId, &Edit)| {
        matches!(edit, Edit::Remat(_)).then_some(Event::Step(Site::Edit(id)))
    };
    let mut events = Vec::new();
    for packet in subject.parts().1.packets(block) {
        events.extend(subject.edits_before(packet.start).filter_map(remat));
        events.push(Event::Step(Site::Inst(packet.start)));
    }
    if emitted.steps.contains_key(&Site::Block(block)) {
        events.push(Event::Step(Site::Block(block)));
    }
    if let Some(edge) = edge {
        events.extend(subject.edits_on(block, edge as usize).filter_map(remat));
        events.push(Event::Edge(block, edge));
    }
    events
}

/// The runs. Each prefers the edges not yet taken, and every other one stays in its loops a while.
pub fn runs(emitted: &Emitted) -> Vec<Run> {
    let function = emitted.subject.parts().1;
    let mut taken: IndexVec<BlockId, Vec<u32>> =
        function.blocks.iter().map(|block| vec![0; block.succs.len()]).collect();
    let mut runs = Vec::new();
    for seed in 0..MOST_RUNS {
        let covered = emitted.subject.blocks().iter().all(|&block| !taken[block].contains(&0));
        if seed >= FEWEST_RUNS && covered {
            break;
        }
        runs.push(run(emitted, &mut taken, seed));
    }
    runs
}

fn run(emitted: &Emitted, taken: &mut IndexVec<BlockId, Vec<u32>>, seed: u64) -> Run {
    let mut random = SplitMix64::seed_from_u64(seed);
    let function = emitted.subject.parts().1;
    let registers = Step::for_registers(emitted.isa).0;
    let mut steps = vec![(&registers, 0), (&emitted.steps[&Site::Function], 0)];
    let (mut block, mut path, mut bytes) = (BlockId::new(0), Path::default(), 0);
    loop {
        let counts = &mut taken[block];
        let goes_on = path.0.len() < 2 * function.blocks.len() + 8 && bytes < MOST_BYTES;
        let lingers = seed % 2 == 1 && path.0.len() < function.blocks.len() + 4;
        let cost = |&edge: &usize| {
            let returns =
                function.blocks[function.blocks[block].succs[edge].target].succs.is_empty();
            (lingers && returns, counts[edge].min(1), random.next_u32())
        };
        let choice = (0..counts.len()).filter(|_| goes_on).min_by_key(cost);
        for event in events(emitted, block, choice.map(|edge| edge as u32)) {
            if let Event::Step(site) = event {
                steps.push((&emitted.steps[&site], choice.unwrap_or(counts.len()) as u32));
                bytes += emitted.steps[&site].bytes as usize;
            }
        }
        let Some(choice) = choice else { break };
        counts[choice] += 1;
        path.0.push(choice as u32);
        block = function.blocks[block].succs[choice].target;
    }
    steps.push((&registers, 0));
    let stack_bytes = emitted.frame_bytes + HEADROOM;
    let tape_bytes: usize = steps.iter().map(|(step, _)| step.bytes as usize).sum();
    let mut memory = vec![0; stack_bytes as usize + tape_bytes];
    random.fill_bytes(&mut memory);
    let mut start = memory.len();
    for (step, choice) in steps {
        start -= step.bytes as usize;
        let choice = step.choice.map(|cell| (cell, choice.to_le_bytes().to_vec()));
        for (cell, bytes) in step.presets.iter().chain(&choice) {
            memory[start..][cell.range()].copy_from_slice(bytes);
        }
    }
    Run { path, stack_bytes, memory }
}
