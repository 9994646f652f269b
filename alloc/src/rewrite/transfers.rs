//! The transfers that an assignment implies: where a value changes its place inside a block, where
//! it differs across an edge, and the copies that the function needs anyway.

use regproof_ir::{BlockId, Location, Reg, SubReg, Value};

use crate::assignment::Assignment;
use crate::problem::{Binding, Point, Problem};
use crate::registers::{Lanes, bits, lane_registers};

/// A place between instructions. Its transfers happen all at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    Before(Point),
    Edge(BlockId, u32),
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

impl View<'_> {
    pub fn place(&self, value: Value, part: Option<SubReg>, at: Point) -> Place {
        let Problem { machine, ranges, .. } = self.problem;
        match self.assignment.register_at(value, at) {
            Some(reg) => {
                Place::At(machine.part_or_whole(reg, part).map_or(Location::None, Location::Reg))
            }
            None => {
                let bytes = part.map_or(0..machine[ranges[value].class].bytes, |part| {
                    machine[part].bytes.clone()
                });
                Place::Home {
                    web: ranges[value].web,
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
        let mut transfers = Vec::new();
        self.problem.classes.indices().for_each(|value| self.splits(value, &mut transfers));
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

    fn splits(&self, value: Value, transfers: &mut Vec<Transfer>) {
        let Problem { layout, ranges, writes, .. } = self.problem;
        let (placed, segments) = (&self.assignment.placed[value], &ranges[value].segments);
        let unsplit = placed.len() == segments.len()
            && placed.iter().zip(segments).all(|((held, reg), live)| {
                (held.from, held.to, *reg) == (live.from, live.to, placed[0].1)
            });
        if placed.is_empty() || unsplit {
            return;
        }
        let mut last = None;
        for point in placed
            .iter()
            .flat_map(|(segment, _)| [segment.from, segment.to])
            .filter(|&point| last.replace(point) != Some(point))
        {
            let lanes = self.problem.live_lanes(value, point);
            if lanes == 0 || point == layout.blocks[layout.block_of(point)].start {
                continue;
            }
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
        for segment in segments {
            for block in layout.blocks_between(segment.from, segment.to) {
                let start = layout.blocks[block].start;
                if start < segment.from || writes[value].iter().any(|write| write.at == start) {
                    continue;
                }
                let to = self.place(value, None, start);
                for &(pred, index) in &layout.preds[block] {
                    self.carry(
                        Gap::Edge(pred, index),
                        (to, self.place(value, None, layout.exit(pred))),
                        value,
                        segment.lanes,
                        transfers,
                    );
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
                    let (gap, lanes) =
                        (Gap::Edge(id, index), self.problem.live_lanes(param, start));
                    let places =
                        (self.place(param, None, start), self.place(arg, None, layout.exit(id)));
                    if self.problem.table(classes[arg]).lanes
                        == self.problem.table(classes[param]).lanes
                    {
                        self.carry(gap, places, arg, lanes, transfers);
                    } else if lanes != 0 && places.0 != places.1 {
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
