//! Where each web's bits may be, and the transfers between those places.
//!
//! Registers and slots lie in one space of bytes, the registers first. No slot serves two webs.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use regproof_ir::{
    Allocation, Constraint, Edit, Location, Machine, Move, Reg, Slot, Span, UnitSet, Var,
};

use crate::contract::Contract;
use crate::flow::{Flow, Moment};
use crate::lanes::{Lanes, Web, with_commuted};
use crate::spans;

/// The places of one width that one web may use.
pub struct Pool {
    pub locations: Vec<Location>,
    /// For each that an edit may write, those that one edit can bring bits from.
    pub sources: BTreeMap<Location, Vec<Location>>,
}

/// Room in the frame for the widest holder of a web. A narrower piece lies at its own offset in it.
struct Area {
    bytes: Range<u32>,
    align: u32,
}

pub struct Places<'a> {
    machine: &'a Machine,
    contract: &'a dyn Contract,
    /// The pools, by web and width.
    pools: BTreeMap<(Web, u32), Pool>,
    /// In the order of their offsets.
    areas: Vec<Area>,
}

impl<'a> Places<'a> {
    pub fn new(lanes: &Lanes<'a>, flow: &Flow, contract: &'a dyn Contract) -> Self {
        let mut places =
            Self { machine: lanes.machine, contract, pools: BTreeMap::new(), areas: Vec::new() };
        for web in BTreeSet::from_iter(lanes.holders.iter().map(|holder| holder.web)) {
            places.add_web(lanes, flow, web);
        }
        places
    }

    pub fn pool(&self, web: Web, bytes: u32) -> &Pool {
        &self.pools[&(web, bytes)]
    }

    fn add_web(&mut self, lanes: &Lanes, flow: &Flow, web: Web) {
        let machine = self.machine;
        let mut pieces =
            Vec::from_iter(lanes.holders_in(web).flat_map(|holder| holder.pieces.clone()));
        pieces.sort_by_key(|piece| (piece.len(), piece.start));
        pieces.dedup();
        let units = named_units(lanes, web);

        let mut area_bytes = 0;
        let mut align = 1;
        for piece in &pieces {
            area_bytes = area_bytes.max(piece.end);
            for reg in usable_registers(machine, &units, piece.len() as u32) {
                if let Some(spill) = machine.spill_of(reg) {
                    align = align.max(spill.align);
                }
            }
        }
        let mut area_starts = Vec::new();
        for _ in 0..areas_needed(lanes, flow, web) {
            area_starts.push(self.new_area(area_bytes, align));
        }

        for same_width in pieces.chunk_by(|a, b| a.len() == b.len()) {
            let bytes = same_width[0].len() as u32;
            let registers = usable_registers(machine, &units, bytes);
            let mut locations = Vec::from_iter(registers.into_iter().map(Location::Reg));
            for start in &area_starts {
                for piece in same_width {
                    let slot = Slot { offset: start + piece.start, bytes: bytes as u16 };
                    locations.push(Location::Slot(slot));
                }
            }
            self.pools.insert((web, bytes), self.pool_of(locations));
        }
    }

    fn new_area(&mut self, bytes: u32, align: u32) -> u32 {
        let free = self.areas.last().map_or(0, |last| last.bytes.end);
        let start = free.next_multiple_of(align);
        self.areas.push(Area { bytes: start..start + bytes, align });
        start
    }

    fn pool_of(&self, locations: Vec<Location>) -> Pool {
        let mut sources = BTreeMap::new();
        for &to in &locations {
            if to.reg().is_some_and(|reg| self.machine.is_reserved(reg)) {
                continue;
            }
            let froms = locations.iter().copied().filter(|&from| self.has_transfer(to, from));
            sources.insert(to, froms.collect());
        }
        Pool { locations, sources }
    }

    fn has_transfer(&self, to: Location, from: Location) -> bool {
        let machine = self.machine;
        if machine.is_memory(to) && machine.is_memory(from) {
            return false;
        }
        if let (Some(to_reg), Some(from_reg)) = (to.reg(), from.reg())
            && !machine.is_memory(to)
            && !machine.is_memory(from)
        {
            return machine.can_move(to_reg, from_reg);
        }
        // Any registers to go through will do here. Whether they are free is for the search to say.
        let mut edit = Move::new(to, from);
        for options in self.via_options(to, from) {
            let taken = || to.reg().into_iter().chain(edit.via.iter().copied());
            let is_apart = |&via: &Reg| taken().all(|other| !machine.alias(via, other));
            if let Some(via) = options.into_iter().find(is_apart) {
                edit.via.push(via);
            }
        }
        self.contract.has_transfer(&edit)
    }

    /// The choices for each register that a transfer goes through.
    pub fn via_options(&self, to: Location, from: Location) -> Vec<Vec<Reg>> {
        let machine = self.machine;
        let spilled = match (machine.is_memory(to), machine.is_memory(from)) {
            (true, false) => from.reg(),
            (false, true) => to.reg(),
            _ => None,
        };
        let Some(reg) = spilled else { return Vec::new() };
        let Some(spill) = machine.spill_of(reg) else { return Vec::new() };
        let can_serve = |&via: &Reg| {
            !machine.is_reserved(via) && !machine[via].footprint.intersects(&machine[reg].footprint)
        };
        let classes = spill.via.iter().map(|&class| &machine[class]);
        classes.map(|class| class.members.iter().copied().filter(can_serve).collect()).collect()
    }

    fn spans(&self, location: Location) -> Vec<Span> {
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
        let mut footprint = self.spans(location);
        if let Location::Reg(reg) = location {
            footprint.extend(self.machine[reg].side_effects.iter().map(|&(span, _)| span));
        }
        footprint
    }

    /// Where some bytes of a location are, if that is in one piece.
    pub fn span(&self, location: Location, bytes: &Range<u32>) -> Option<Span> {
        match spans::slice(&self.spans(location), bytes)[..] {
            [span] => Some(span),
            _ => None,
        }
    }

    /// Closes up the areas that an allocation leaves unused, and sets its frame.
    pub fn lay_out_frame(&self, allocation: &mut Allocation) {
        let mut new_starts = vec![None; self.areas.len()];
        let mut frame: u32 = 0;
        for location in locations_mut(allocation) {
            let Location::Slot(slot) = location else { continue };
            let index = self.areas.partition_point(|area| area.bytes.end <= slot.offset);
            let area = &self.areas[index];
            debug_assert!(area.bytes.contains(&slot.offset));
            let new_start = match new_starts[index] {
                Some(start) => start,
                None => {
                    let start = frame.next_multiple_of(area.align);
                    frame = start + area.bytes.len() as u32;
                    new_starts[index] = Some(start);
                    start
                }
            };
            slot.offset = new_start + (slot.offset - area.bytes.start);
        }
        allocation.frame = frame;
    }
}

/// The locations of all operands, and then of all edits.
fn locations_mut(allocation: &mut Allocation) -> Vec<&mut Location> {
    let mut locations = Vec::from_iter(allocation.locations.iter_mut().flatten());
    for (_, edit) in &mut allocation.edits {
        match edit {
            Edit::Move(edit) => locations.extend([&mut edit.to, &mut edit.from]),
            Edit::Remat(remat) => locations.extend(&mut remat.locations),
            _ => unreachable!("the search makes no other edit"),
        }
    }
    locations
}

/// The units of all the registers that a web's classes and constraints name.
fn named_units(lanes: &Lanes, web: Web) -> UnitSet {
    let Lanes { machine, function, .. } = *lanes;
    let mut regs = Vec::<Reg>::new();
    for holder in lanes.holders_in(web) {
        match holder.var {
            Var::Value(value) => regs.extend(&machine[function.values[value]].members),
            Var::Physical(reg) => regs.push(reg),
        }
    }
    for inst in &function.insts {
        for (index, operand) in inst.operands.iter().enumerate() {
            let is_in_web = |index: usize| lanes.holder(inst.operands[index].var).web == web;
            if with_commuted(inst, index).into_iter().any(is_in_web) {
                match operand.constraint {
                    Constraint::Fixed(reg) => regs.push(reg),
                    Constraint::Class(class) => regs.extend(&machine[class].members),
                    // A use that is commuted takes the class of the other.
                    _ => {
                        if let Some(value) = operand.value() {
                            regs.extend(&machine[function.values[value]].members);
                        }
                    }
                }
            }
        }
    }
    regs.iter().flat_map(|&reg| machine[reg].units.iter()).collect()
}

/// The registers of a width in these units, the fixed stack slots, and the registers that moves
/// lead to from there.
fn usable_registers(machine: &Machine, units: &UnitSet, bytes: u32) -> Vec<Reg> {
    let same_width = machine.registers().indices().filter(|&reg| machine[reg].bytes == bytes);
    let (mut usable, mut others): (Vec<Reg>, Vec<Reg>) = same_width
        .partition(|&reg| units.covers(&machine[reg].units) || machine[reg].memory.is_some());
    while let Some(index) =
        others.iter().position(|&to| usable.iter().any(|&from| machine.can_move(to, from)))
    {
        usable.push(others.remove(index));
    }
    usable
}

/// One area for each holder that is live at once, and one for each def or argument beside them.
fn areas_needed(lanes: &Lanes, flow: &Flow, web: Web) -> usize {
    let function = lanes.function;
    let live_holders = |moment: &Moment| {
        lanes.holders_in(web).filter(|holder| moment.is_any_live(&holder.lanes)).count()
    };
    let mut most_at_once = 1;
    let mut most_rewritten = 0;
    for block in &flow.blocks {
        for (packet, before) in function.packets(block.block).zip(&block.moments) {
            let operands = function.insts[packet].iter().flat_map(|inst| &inst.operands);
            let mut own = operands.filter(|operand| lanes.holder(operand.var).web == web);
            let defs = own.clone().filter(|operand| operand.writes()).count();
            most_at_once = most_at_once.max(live_holders(before) + defs);
            if own.any(|operand| operand.reads()) {
                most_rewritten = most_rewritten.max(defs);
            }
        }
        for edge in &block.edges {
            most_at_once = most_at_once.max(live_holders(&edge.moment) + 1);
        }
    }
    // A holder needs a second area only for a packet that reads its old bits and writes new ones.
    most_at_once.min(lanes.holders_in(web).count() + most_rewritten)
}
