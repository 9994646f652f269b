//! Where each web's bits may be, and the transfers between those places.
//!
//! Registers and slots lie in one space of bytes, the registers first. No slot serves two webs.

use std::collections::BTreeMap;
use std::ops::Range;

use regproof_ir::{
    Allocation, Constraint, Edit, Location, Machine, Move, Operand, Reg, Site, Slot, Span, UnitSet,
    Var,
};

use super::lanes::{Holder, Lanes, Web, slice};
use super::numbering::{Flow, Moment};
use regproof_kernel::rules::Rules;

/// The places of one width.
#[derive(Default)]
pub struct Shelf {
    pub locations: Vec<Location>,
    /// For each destination, the sources that one edit can bring bits from.
    pub routes: BTreeMap<Location, Vec<Location>>,
}

pub struct Places<'a> {
    machine: &'a Machine,
    shelves: BTreeMap<(Web, u32), Shelf>,
    /// The bytes of each slot, and its alignment.
    slots: Vec<(Range<u32>, u32)>,
}

impl<'a> Places<'a> {
    pub fn new(lanes: &Lanes<'a>, flow: &Flow, rules: &Rules) -> Self {
        let machine = lanes.machine;
        let mut places = Self { machine, shelves: BTreeMap::new(), slots: Vec::new() };
        let mut webs = BTreeMap::<Web, Vec<&Holder>>::new();
        lanes.holders.iter().for_each(|holder| webs.entry(holder.web).or_default().push(holder));
        for (web, holders) in webs {
            let mut pieces: Vec<Range<u32>> =
                holders.iter().flat_map(|h| h.pieces.clone()).collect();
            pieces.sort_by_key(|piece| (piece.len(), piece.start));
            pieces.dedup();
            let units = units(lanes, web);
            let registers = |piece: &Range<u32>| registers(machine, &units, piece.len() as u32);
            let spills = pieces.iter().flat_map(registers).filter_map(|reg| machine.spill_of(reg));
            let align = spills.map(|spill| spill.align).max().unwrap_or(1);
            let bytes = pieces.iter().map(|piece| piece.end).max().unwrap_or(0);
            let bases: Vec<u32> = (0..slots_needed(lanes, flow, web))
                .map(|_| places.new_slot(bytes, align))
                .collect();
            for alike in pieces.chunk_by(|a, b| a.len() == b.len()) {
                let bytes = alike[0].len() as u16;
                let offsets =
                    bases.iter().flat_map(|base| alike.iter().map(move |p| base + p.start));
                let slots = offsets.map(|offset| Location::Slot(Slot { offset, bytes }));
                let locations = registers(&alike[0]).into_iter().map(Location::Reg).chain(slots);
                places
                    .shelves
                    .insert((web, bytes.into()), places.shelf_of(locations.collect(), rules));
            }
        }
        places
    }

    fn new_slot(&mut self, bytes: u32, align: u32) -> u32 {
        let start = self.slots.last().map_or(0, |(last, _)| last.end).next_multiple_of(align);
        self.slots.push((start..start + bytes, align));
        start
    }

    fn shelf_of(&self, locations: Vec<Location>, rules: &Rules) -> Shelf {
        let machine = self.machine;
        let exists = |to: Location, from: Location| match [to, from]
            .map(|end| machine.is_memory(end))
        {
            [true, true] => false,
            [false, false] => to.reg().zip(from.reg()).is_some_and(|(a, b)| machine.can_move(a, b)),
            _ => {
                // Whether the registers that it goes through are free is for the search to say.
                let (mut edit, mut taken) = (Move::new(to, from), Vec::from_iter(to.reg()));
                for options in self.vias(to, from) {
                    let is_free =
                        |via: &Reg| taken.iter().all(|&other| !machine.alias(*via, other));
                    let via = options.into_iter().find(is_free);
                    edit.via.extend(via);
                    taken.extend(via);
                }
                rules.transfer(&edit, Site::Function).is_ok()
            }
        };
        let writable =
            locations.iter().filter(|to| to.reg().is_none_or(|r| !machine.is_reserved(r)));
        let sources = |&to: &Location| {
            (to, locations.iter().copied().filter(|&from| exists(to, from)).collect())
        };
        Shelf { routes: writable.map(sources).collect(), locations }
    }

    /// The choices for each register that a transfer goes through.
    pub fn vias(&self, to: Location, from: Location) -> Vec<Vec<Reg>> {
        let machine = self.machine;
        let reg = match [to, from].map(|end| machine.is_memory(end)) {
            [true, false] => from.reg(),
            [false, true] => to.reg(),
            _ => None,
        };
        let Some((reg, spill)) = reg.zip(reg.and_then(|reg| machine.spill_of(reg))) else {
            return Vec::new();
        };
        let is_apart = |via: &Reg| {
            !machine.is_reserved(*via)
                && !machine[*via].footprint.intersects(&machine[reg].footprint)
        };
        let classes = spill.via.iter().map(|&class| &machine[class]);
        classes.map(|class| class.members.iter().copied().filter(is_apart).collect()).collect()
    }

    pub fn shelf(&self, web: Web, bytes: u32) -> &Shelf {
        &self.shelves[&(web, bytes)]
    }

    /// The places that are as wide as an operand, and aligned for it.
    pub fn candidates(&self, lanes: &Lanes, rules: &Rules, operand: &Operand) -> Vec<Location> {
        let bytes = lanes.function.operand_bytes(self.machine, operand).len() as u32;
        let is_aligned = |location: &Location| match location {
            Location::Slot(slot) => slot.offset.is_multiple_of(rules.alignment(operand)),
            _ => true,
        };
        let shelf = self.shelf(lanes.holder(operand.var).web, bytes);
        shelf.locations.iter().copied().filter(is_aligned).collect()
    }

    pub fn spans(&self, location: Location) -> Vec<Span> {
        match location {
            Location::None => Vec::new(),
            Location::Reg(reg) => self.machine[reg].spans.to_vec(),
            Location::Slot(Slot { offset, bytes }) => {
                vec![Span { start: self.machine.register_bytes() + offset, bytes: bytes.into() }]
            }
        }
    }

    /// All that a write to a location changes.
    pub fn footprint(&self, location: Location) -> Vec<Span> {
        let around = location.reg().into_iter().flat_map(|reg| &self.machine[reg].side_effects);
        self.spans(location).into_iter().chain(around.map(|&(span, _)| span)).collect()
    }

    /// Where some bytes of a location are, if that is in one piece.
    pub fn span(&self, location: Location, bytes: &Range<u32>) -> Option<Span> {
        match slice(&self.spans(location), bytes)[..] {
            [span] => Some(span),
            _ => None,
        }
    }

    /// Closes up the slots that an allocation leaves unused, and sets its frame.
    pub fn lay_out_frame(&self, allocation: &mut Allocation) {
        let in_edits = allocation.edits.iter_mut().flat_map(|(_, edit)| match edit {
            Edit::Move(edit) => vec![&mut edit.to, &mut edit.from],
            Edit::Remat(remat) => remat.locations.iter_mut().collect(),
            _ => Vec::new(),
        });
        let (mut bases, mut frame) = (BTreeMap::new(), 0u32);
        for location in allocation.locations.iter_mut().flatten().chain(in_edits) {
            let Location::Slot(slot) = location else { continue };
            let (bytes, align) =
                &self.slots[self.slots.partition_point(|(b, _)| b.end <= slot.offset)];
            let base = *bases.entry(bytes.start).or_insert_with(|| {
                frame = frame.next_multiple_of(*align) + bytes.len() as u32;
                frame - bytes.len() as u32
            });
            slot.offset = base + (slot.offset - bytes.start);
        }
        allocation.frame = frame;
    }
}

/// The units of all the registers that a web's classes and constraints name.
fn units(lanes: &Lanes, web: Web) -> UnitSet {
    let (machine, function, mut regs) = (lanes.machine, lanes.function, Vec::<Reg>::new());
    for holder in lanes.holders.iter().filter(|holder| holder.web == web) {
        match holder.var {
            Var::Value(value) => regs.extend(&machine[function.values[value]].members),
            Var::Physical(reg) => regs.push(reg),
        }
    }
    for inst in &function.insts {
        for (index, operand) in inst.operands.iter().enumerate() {
            let pair = inst.commute.filter(|&(a, b)| a == index || b == index);
            let mut placed = pair.map_or([index; 2], Into::into).into_iter();
            if placed.any(|index| lanes.holder(inst.operands[index].var).web == web) {
                match operand.constraint {
                    Constraint::Fixed(reg) => regs.push(reg),
                    Constraint::Class(class) => regs.extend(&machine[class].members),
                    _ => {}
                }
            }
        }
    }
    regs.iter().flat_map(|&reg| machine[reg].units.iter()).collect()
}

/// The registers of a width in these units, those that moves lead to from there, and the fixed
/// stack slots.
fn registers(machine: &Machine, units: &UnitSet, bytes: u32) -> Vec<Reg> {
    let alike = machine.registers().indices().filter(|&reg| machine[reg].bytes == bytes);
    let (mut found, mut others): (Vec<Reg>, Vec<Reg>) =
        alike.partition(|&reg| units.covers(&machine[reg].units) || machine[reg].memory.is_some());
    while let Some(next) =
        others.iter().position(|&to| found.iter().any(|&r| machine.can_move(to, r)))
    {
        found.push(others.remove(next));
    }
    found
}

/// One slot for each holder that is live at once, and one for each def or argument beside them.
fn slots_needed(lanes: &Lanes, flow: &Flow, web: Web) -> usize {
    let function = lanes.function;
    let holders = || lanes.holders.iter().filter(|holder| holder.web == web);
    let live = |moment: &Moment| {
        holders().filter(|h| h.lanes.iter().any(|(lane, _)| moment.live[lane.index()])).count()
    };
    let (mut most, mut rewritten) = (1, 0);
    for flow in &flow.blocks {
        for (packet, before) in function.packets(flow.block).zip(&flow.moments) {
            let operands = function.insts[packet].iter().flat_map(|inst| &inst.operands);
            let mut own = operands.filter(|operand| lanes.holder(operand.var).web == web);
            let defs = own.clone().filter(|operand| operand.writes()).count();
            most = most.max(live(before) + defs);
            if own.any(|operand| operand.reads()) {
                rewritten = rewritten.max(defs);
            }
        }
        most = flow.exits.iter().fold(most, |most, (exit, _)| most.max(live(exit) + 1));
    }
    // A holder needs a second slot only for a packet that reads its old bits and writes new ones.
    most.min(holders().count() + rewritten)
}
