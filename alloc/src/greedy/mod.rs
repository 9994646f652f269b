//! The greedy allocator, after the design of LLVM's.
//!
//! Pieces come off a priority queue, the longest first. Each takes a free register, or evicts
//! lighter pieces ([`evict`]). One that can do neither waits until all others have had their turn,
//! and is then split: around a region in which some register is free ([`region`]), into its blocks,
//! or inside its block ([`local`]). The parts go back on the queue at a later stage, so splitting
//! ends, at the smallest pieces that need a register. If even one of those finds none, its rivals
//! are moved about ([`recolor`]).

mod evict;
mod local;
mod matrix;
mod placement;
mod points;
mod recolor;
mod region;

use std::collections::BinaryHeap;

use index_vec::IndexVec;
use regproof_ir::{AllocError, Allocation, Allocator, Features, Function, Machine, Reg};
use smallvec::SmallVec;

use crate::assignment::Assignment;
use crate::piece::Piece;
use crate::problem::{Pinning, Problem, Step};
use crate::registers::{Mask, bits};
use matrix::Matrix;
use placement::Placement;

/// The greedy allocator.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Greedy;

impl Allocator for Greedy {
    fn name(&self) -> String {
        "greedy".into()
    }

    fn features(&self) -> Features {
        Features::all()
    }

    /// Recolouring gets the first try at instructions that are short of registers. Those on which
    /// it fails are pinned for a second run, and all of them for a third, which can't fail.
    fn allocate(
        &mut self,
        machine: &Machine,
        function: &Function,
    ) -> Result<Allocation, AllocError> {
        let mut stuck = Vec::new();
        for attempt in 0.. {
            let problem = Problem::new(
                machine,
                function,
                if attempt < 2 { Pinning::Only(&stuck) } else { Pinning::Tight },
            )?;
            let state = State::new(&problem).run();
            match state.stuck.first() {
                None => return crate::rewrite::rewrite(&problem, &state.assignment),
                Some(step) if attempt == 2 => return Err(problem.no_register(step.early())),
                Some(_) => stuck.extend(state.stuck),
            }
        }
        unreachable!("the third attempt returns")
    }
}

index_vec::define_index_type! {
    struct PieceId = u32;
}

/// What is next done to a piece that finds no register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    /// It waits for the others.
    New,
    /// It is split around a region. The number counts how often its forebears were.
    Region(u8),
    /// It is split into its blocks, or inside its block.
    Local,
    /// It has no use, and takes a register only if one is left at the very end.
    Leftover,
}

struct Entry {
    piece: Piece,
    stage: Stage,
    /// The cost of spilling it, for each point that it holds a register. Infinite if it is minimal.
    weight: f32,
    /// The registers that its uses allow and nothing blocks.
    candidates: Mask,
    /// A piece evicts only pieces of a lower cascade, and raises them to its own.
    cascade: u32,
    /// The index of its register in its class.
    register: Option<usize>,
}

struct State<'a> {
    problem: &'a Problem<'a>,
    entries: IndexVec<PieceId, Entry>,
    /// Each is a rank, a length and an id, from the highest bits down.
    queue: BinaryHeap<u64>,
    matrix: Matrix,
    placement: Option<Placement>,
    assignment: Assignment,
    last_cascade: u32,
    /// The steps at which a minimal piece got no register.
    stuck: Vec<Step>,
}

/// Short pieces are weighed as if this many points longer, so that uses count for more than luck.
const LENGTH_BIAS: f32 = 100.0;

fn spill_weight(use_weight: f32, length: u32) -> f32 {
    use_weight / (length as f32 + LENGTH_BIAS)
}

impl<'a> State<'a> {
    fn new(problem: &'a Problem<'a>) -> Self {
        Self {
            problem,
            entries: IndexVec::with_capacity(problem.layout.steps.len() * 2),
            queue: BinaryHeap::new(),
            matrix: Matrix::new(problem.registers.atoms, problem.layout.steps.next_idx().entry()),
            placement: None,
            assignment: Assignment::new(problem),
            last_cascade: 0,
            stuck: Vec::new(),
        }
    }

    fn run(mut self) -> Self {
        self.problem.web_lives().iter().for_each(|web| self.add(web.to_piece(), Stage::New));
        while let Some(id) = self.queue.pop().map(|key| PieceId::from_raw(key as u32)) {
            let stage = self.entries[id].stage;
            if self.try_assign(id) || stage == Stage::Leftover || self.try_evict(id) {
                continue;
            }
            if self.entries[id].weight.is_infinite() {
                if !self.recolor(id) {
                    self.stuck.push(self.entries[id].piece.from().step());
                }
            } else if stage == Stage::New {
                self.entries[id].stage = Stage::Region(0);
                self.enqueue(id);
            } else if !self.split_region(id) {
                self.split_locally(id);
            }
        }
        self
    }

    fn add(&mut self, piece: Piece, stage: Stage) {
        let weight = if piece.is_minimal() {
            f32::INFINITY
        } else {
            spill_weight(piece.use_weight(), piece.length())
        };
        let allowed = piece.allowed() & self.problem.table(piece.class).all;
        let candidates = self.problem.blockers.spared(piece.class, &piece.segments, allowed);
        let stage = if piece.uses.is_empty() { Stage::Leftover } else { stage };
        let id = self.entries.push(Entry {
            piece,
            stage,
            weight,
            candidates,
            cascade: 0,
            register: None,
        });
        self.enqueue(id);
    }

    fn enqueue(&mut self, id: PieceId) {
        let entry = &self.entries[id];
        let rank = match entry.stage {
            Stage::Leftover => 0,
            Stage::Region(0) => 1,
            _ => 2,
        };
        self.queue.push(rank << 62 | u64::from(entry.piece.length()) << 32 | u64::from(id.raw()));
    }

    /// The registers that neighbouring pieces of the same values have, and what sharing each saves.
    fn siblings(&self, piece: &Piece) -> SmallVec<[(Reg, f32); 8]> {
        let (layout, mut siblings) = (&self.problem.layout, SmallVec::new());
        for segment in piece
            .segments
            .iter()
            .take(8)
            .filter(|segment| !self.assignment.of(segment.value).is_empty())
        {
            let mut note = |point, weight| {
                siblings.extend(
                    self.assignment.register_at(segment.value, point).map(|reg| (reg, weight)),
                )
            };
            let (first, last) =
                (layout.block_of(segment.from), layout.block_of(segment.to.previous()));
            if segment.from == layout.blocks[first].start {
                layout.preds[first].iter().for_each(|&(pred, _)| {
                    note(layout.exit(pred), layout.edge_frequency(pred, first))
                });
            } else {
                note(segment.from.previous(), layout.frequencies[first]);
            }
            if segment.to == layout.blocks[last].end {
                let succs = self.problem.function.blocks[last].succs.iter();
                succs.for_each(|edge| {
                    note(layout.blocks[edge.target].start, layout.edge_frequency(last, edge.target))
                });
            } else {
                note(segment.to, layout.frequencies[last]);
            }
        }
        siblings
    }

    fn try_assign(&mut self, id: PieceId) -> bool {
        let Entry { piece, candidates, stage, .. } = &self.entries[id];
        let (table, siblings, mut untried) =
            (self.problem.table(piece.class), self.siblings(piece), *candidates);
        // A leftover with no neighbour in a register is best left on the stack with them.
        if *stage == Stage::Leftover && siblings.is_empty() {
            return false;
        }
        while let Some(index) =
            self.assignment.favourite(self.problem, piece.class, &piece.uses, untried, &siblings)
        {
            if self.matrix.is_free(table, index, piece) {
                self.assign(id, index);
                return true;
            }
            untried &= !(1 << index);
        }
        let free = bits(untried)
            .find(|&index| *stage != Stage::Leftover && self.matrix.is_free(table, index, piece));
        free.inspect(|&index| self.assign(id, index)).is_some()
    }

    fn assign(&mut self, id: PieceId, index: usize) {
        let entry = &mut self.entries[id];
        let table = self.problem.table(entry.piece.class);
        entry.register = Some(index);
        self.matrix.insert(table, index, &entry.piece, id);
        entry
            .piece
            .segments
            .iter()
            .for_each(|&segment| self.assignment.place(segment, table.regs[index]));
    }

    fn unassign(&mut self, id: PieceId) {
        let entry = &mut self.entries[id];
        if let Some(index) = entry.register.take() {
            self.matrix.remove(self.problem.table(entry.piece.class), index, &entry.piece);
            entry.piece.segments.iter().for_each(|segment| self.assignment.unplace(segment));
        }
    }
}
