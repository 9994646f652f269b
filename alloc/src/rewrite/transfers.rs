//! The transfers that an assignment implies: where a value changes its place inside a block, where
//! it differs across an edge, and the copies that the function needs anyway.

use regproof_ir::{BlockId, Location, Reg, SubReg, Value};

use crate::assignment::{Assignment, Placed};
use crate::piece::Segment;
use crate::problem::{Binding, Point, Problem};
use crate::registers::{Lanes, bits, lane_registers};

/// A place between instructions. Its transfers happen all at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    Before(Point),
    Edge(BlockId, u32),
}

impl Gap {
    /// A number that sorts as gaps do, and faster.
    pub fn rank(self) -> u64 {
        match self {
            Gap::Before(point) => (point - Point::START).into(),
            Gap::Edge(block, index) => (u64::from(block.raw()) + 1) << 32 | u64::from(index),
        }
    }
}

/// A location, before stack slots are shared out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    At(Location),
    /// Some bytes of a web's slot.
    Home {
        web: Value,
        offset: u16,
        bytes: u16,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub gap: Gap,
    pub to: Place,
    pub from: Place,
    /// The value read, unless the source is a pinned operand or a physical register.
    pub source: Option<Value>,
    /// The lanes of `source` that it carries, if it carries whole lanes.
    pub lanes: Option<Lanes>,
    /// A register like the one that it would go through.
    pub shape: Option<Reg>,
    pub zeroes: bool,
}

pub struct View<'a> {
    pub problem: &'a Problem<'a>,
    pub assignment: &'a Assignment,
}

/// From this point until the next run, a value is in this register or on the stack, where it is live.
type Run = (Point, Option<Reg>);

fn find_runs(segments: &[Segment], placed: &[Placed], runs: &mut Vec<Run>) {
    runs.clear();
    let mut start = |at: Point, reg: Option<Reg>| {
        if runs.last().is_none_or(|last| last.1 != reg) {
            runs.push((at, reg));
        }
    };
    let mut placed = placed.iter().peekable();
    for segment in segments {
        let mut at = segment.from;
        while let Some((held, reg)) = placed.next_if(|(held, _)| held.from < segment.to) {
            if at < held.from {
                start(at, None);
            }
            start(held.from, Some(*reg));
            at = held.to;
        }
        if at < segment.to {
            start(at, None);
        }
    }
}

impl View<'_> {
    #[inline]
    pub fn place(&self, value: Value, part: Option<SubReg>, at: Point) -> Place {
        self.place_in(value, part, self.assignment.register_at(value, at))
    }

    #[inline]
    fn place_in(&self, value: Value, part: Option<SubReg>, reg: Option<Reg>) -> Place {
        let Problem { machine, classes, webs, .. } = self.problem;
        match reg {
            Some(reg) => {
                Place::At(machine.part_or_whole(reg, part).map_or(Location::None, Location::Reg))
            }
            None => {
                let bytes = part
                    .map_or(0..machine[classes[value]].bytes, |part| machine[part].bytes.clone());
                Place::Home {
                    web: webs.of[value],
                    offset: bytes.start as u16,
                    bytes: bytes.len() as u16,
                }
            }
        }
    }

    pub fn bound(&self, binding: Binding) -> Place {
        match binding {
            Binding::Pinned(location) => Place::At(location),
            Binding::Value { value, part, at } => self.place(value, part, at),
        }
    }

    /// The points on either side of a gap.
    pub fn around(&self, gap: Gap) -> (Point, Point) {
        let layout = &self.problem.layout;
        match gap {
            Gap::Before(point) if point == layout.blocks[layout.block_of(point)].start => {
                (point, point)
            }
            Gap::Before(point) => (point.previous(), point),
            Gap::Edge(block, index) => (
                layout.exit(block),
                layout.blocks[self.problem.function.blocks[block].succs[index as usize].target]
                    .start,
            ),
        }
    }

    pub fn frequency(&self, gap: Gap) -> f32 {
        let (before, after) = self.around(gap);
        self.problem.layout.frequency(before).min(self.problem.layout.frequency(after))
    }

    fn shape(&self, value: Value, part: Option<SubReg>) -> Option<Reg> {
        let machine = self.problem.machine;
        machine[self.problem.classes[value]]
            .members
            .iter()
            .find_map(|&reg| machine.part_or_whole(reg, part))
    }

    pub fn transfers(&self) -> Vec<Transfer> {
        let mut transfers = Vec::with_capacity(self.problem.layout.steps.len() / 2);
        let mut runs = Vec::new();
        for placed in self.assignment.all() {
            let value = placed[0].0.value;
            find_runs(&self.problem.segments[value], placed, &mut runs);
            if runs.len() > 1 {
                self.splits(value, &runs, &mut transfers);
                self.edges(value, &runs, &mut transfers);
            }
        }
        self.block_arguments(&mut transfers);
        self.copies(&mut transfers);
        transfers
    }

    /// Carries these lanes of `source` from `from` to `to`, which are whole places.
    pub fn carry(
        &self,
        gap: Gap,
        (to, from): (Place, Place),
        source: Value,
        lanes: Lanes,
        transfers: &mut Vec<Transfer>,
    ) {
        if to == from || lanes == 0 {
            return;
        }
        let (machine, table) =
            (self.problem.machine, self.problem.table(self.problem.classes[source]));
        let whole = Transfer {
            gap,
            to,
            from,
            source: Some(source),
            lanes: Some(lanes),
            shape: self.shape(source, None),
            zeroes: false,
        };
        if lanes == table.all_lanes {
            return transfers.push(whole);
        }
        transfers.extend(bits(lanes).map(|lane| {
            let of = |place| match place {
                Place::At(location) => Place::At(
                    location
                        .reg()
                        .map_or(location, |reg| Location::Reg(lane_registers(machine, reg)[lane])),
                ),
                Place::Home { web, .. } => Place::Home {
                    web,
                    offset: table.lanes[lane].start as u16,
                    bytes: table.lanes[lane].len() as u16,
                },
            };
            Transfer {
                to: of(to),
                from: of(from),
                lanes: Some(1 << lane),
                shape: whole.shape.map(|reg| lane_registers(machine, reg)[lane]),
                ..whole
            }
        }));
    }

    fn splits(&self, value: Value, runs: &[Run], transfers: &mut Vec<Transfer>) {
        let layout = &self.problem.layout;
        for &(point, _) in &runs[1..] {
            if point == layout.blocks[layout.block_of(point)].start {
                continue;
            }
            let lanes = self.problem.live_lanes(value, point);
            let (old, new) =
                (self.place(value, None, point.previous()), self.place(value, None, point));
            if point.is_between_instructions() {
                let lanes = lanes & self.problem.live_lanes(value, point.previous());
                self.carry(Gap::Before(point), (new, old), value, lanes, transfers);
            } else if old != new {
                // It loses its register in the middle of an instruction, so it is stored before.
                let entry = point.step().entry();
                let lanes = lanes
                    & self.problem.live_lanes(value, entry)
                    & self.problem.live_lanes(value, point.previous());
                self.carry(
                    Gap::Before(entry + 1),
                    (new, self.place(value, None, entry)),
                    value,
                    lanes,
                    transfers,
                );
            }
        }
    }

    /// Only an edge from one run to another can need a transfer.
    fn edges(&self, value: Value, runs: &[Run], transfers: &mut Vec<Transfer>) {
        let (Problem { layout, segments, writes, .. }, mut run) = (self.problem, 0);
        let end = |run: usize| runs.get(run + 1).map_or(Point::END, |next| next.0);
        for segment in &segments[value] {
            for block in layout.blocks_between(segment.from, segment.to) {
                let (start, (first, last)) = (layout.blocks[block].start, layout.sources[block]);
                while end(run) <= start {
                    run += 1;
                }
                if start < segment.from
                    || (runs[run].0 <= first && last < end(run))
                    || writes[value].iter().any(|write| write.at == start)
                {
                    continue;
                }
                for &(pred, index) in &layout.preds[block] {
                    let from = runs[runs.partition_point(|run| run.0 <= layout.exit(pred)) - 1].1;
                    if from != runs[run].1 {
                        let places = [runs[run].1, from].map(|reg| self.place_in(value, None, reg));
                        self.carry(
                            Gap::Edge(pred, index),
                            places.into(),
                            value,
                            segment.lanes,
                            transfers,
                        );
                    }
                }
            }
        }
    }

    fn block_arguments(&self, transfers: &mut Vec<Transfer>) {
        let Problem { function, layout, classes, .. } = self.problem;
        for (id, block) in function.blocks.iter_enumerated() {
            for (index, edge) in (0..).zip(&block.succs) {
                let start = layout.blocks[edge.target].start;
                for (&arg, &param) in edge.args.iter().zip(&function.blocks[edge.target].params) {
                    let places =
                        (self.place(param, None, start), self.place(arg, None, layout.exit(id)));
                    if places.0 == places.1 {
                        continue;
                    }
                    let (gap, lanes) =
                        (Gap::Edge(id, index), self.problem.live_lanes(param, start));
                    if self.problem.table(classes[arg]).lanes
                        == self.problem.table(classes[param]).lanes
                    {
                        self.carry(gap, places, arg, lanes, transfers);
                    } else if lanes != 0 {
                        // Lowering has kept all lanes of such a parameter live.
                        transfers.push(Transfer {
                            gap,
                            to: places.0,
                            from: places.1,
                            source: Some(arg),
                            lanes: None,
                            shape: self.shape(arg, None),
                            zeroes: false,
                        });
                    }
                }
            }
        }
    }

    fn copies(&self, transfers: &mut Vec<Transfer>) {
        let problem = self.problem;
        for copies in problem.copies.chunk_by(|a, b| a.at == b.at) {
            let first = transfers.len();
            for copy in copies {
                let (to, from) = (self.bound(copy.to), self.bound(copy.from));
                let mut transfer = Transfer {
                    gap: Gap::Before(copy.at),
                    to,
                    from,
                    source: None,
                    lanes: None,
                    shape: None,
                    zeroes: copy.zeroes,
                };
                if let Binding::Value { value, part, .. } = copy.to {
                    transfer.shape = self.shape(value, part);
                }
                if let Binding::Value { value, part, at } = copy.from {
                    let (touched, covered) =
                        problem.table(problem.classes[value]).lanes_of(problem.machine, part);
                    (transfer.source, transfer.lanes, transfer.shape) = (
                        Some(value),
                        (touched == covered).then_some(covered),
                        self.shape(value, part),
                    );
                    // The value may be on its way to the pinned register already.
                    let arrives = matches!(copy.to, Binding::Pinned(_))
                        && at == copy.at.step().entry()
                        && self.place(value, part, copy.at) == to;
                    if arrives && problem.live_lanes(value, copy.at) & touched == touched {
                        continue;
                    }
                }
                if (to != from || copy.zeroes)
                    && transfers[first..].iter().all(|other| other.to != to)
                {
                    transfers.push(transfer);
                }
            }
        }
    }
}
