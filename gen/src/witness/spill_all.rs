//! Builds the witness, a packet at a time.
//!
//! Between packets every value is in its *home*, a slot that no other value uses, and the only
//! registers that matter are the physical ones that the function itself keeps live.

use std::cmp::Reverse;
use std::ops::Range;

use index_vec::IndexVec;
use regproof_ir::{
    Allocation, BlockId, Edge, Form, Function, InstId, InstKind, Location, Machine, Operand, Point,
    Reg, Rest, Slot, UnitSet, Value, Var, abi,
};

use super::assign::{BUDGET, assign, assign_exit, zeroed_whole};
use super::liveness::{Live, physical_liveness, reads_from_before};
use super::spiller::{MAX_FRAME_BYTES, Spiller, Transfer};

/// No witness was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unallocatable {
    /// The search for this instruction's registers ended without any.
    #[error(
        "found no way to meet the constraints of instruction {}, as it is written, in up to {BUDGET} tries",
        .0.index()
    )]
    Inst(InstId),
    /// There are too many values for each to have a slot.
    #[error("can't give each value a slot within its limit of {MAX_FRAME_BYTES} bytes")]
    Frame,
}

/// The spill-everything allocation of a valid function.
pub fn witness(machine: &Machine, function: &Function) -> Result<Allocation, Unallocatable> {
    let mut witness = Witness::new(machine, function);
    let live = physical_liveness(machine, function);
    for (id, block) in function.blocks.iter_enumerated() {
        for packet in function.packets(id) {
            let first = packet.start;
            let done = if function.insts[first].kind == InstKind::Copy {
                witness.replace_copy(first, &live[first])
            } else {
                witness.allocate_packet(id, packet, &live[first])
            };
            done.ok_or(Unallocatable::Inst(first))?;
        }
        let terminator = block.terminator();
        for (index, edge) in (0..).zip(&block.succs) {
            let done = witness.pass_args(Point::Edge(id, index), edge, live[terminator].after);
            done.ok_or(Unallocatable::Inst(terminator))?;
        }
    }
    let mut allocation = witness.spiller.allocation;
    if allocation.frame > MAX_FRAME_BYTES {
        return Err(Unallocatable::Frame);
    }
    allocation.save_what_is_written(machine, function);
    Ok(allocation)
}

/// Those of its methods that return an `Option` give `None` when the registers run out.
struct Witness<'a> {
    machine: &'a Machine,
    function: &'a Function,
    spiller: Spiller<'a>,
    homes: IndexVec<Value, Slot>,
}

impl<'a> Witness<'a> {
    fn new(machine: &'a Machine, function: &'a Function) -> Self {
        let mut spiller = Spiller::new(machine, Allocation::new(function));
        let mut homes = IndexVec::with_capacity(function.values.len());
        for &class in &function.values {
            homes.push(spiller.new_slot(machine[class].bytes));
        }
        Self { machine, function, spiller, homes }
    }

    /// Loads the packet's inputs into their places before it, and stores its results after it.
    fn allocate_packet(
        &mut self,
        block: BlockId,
        packet: Range<InstId>,
        live: &Live,
    ) -> Option<()> {
        let function = self.function;
        let insts = &function.insts[packet.clone()].raw;
        let machine = self.machine;
        let follows_epilogue = function.convention.is_some()
            && abi::exit_packet(machine, function, block).as_ref() == Some(&packet);
        let assignment = if follows_epilogue {
            assign_exit(machine, function, insts, live)?
        } else {
            assign(machine, &function.values, insts, live)?
        };
        let mut assignment = assignment.into_iter();

        let mut loads = Vec::new();
        let mut stores = Vec::new();
        for (offset, inst) in insts.iter().enumerate() {
            for (index, operand) in inst.operands.iter().enumerate() {
                let location = match assignment.next().expect("each operand has a place") {
                    Some(reg) => Location::Reg(reg),
                    None => self.new_slot_for(operand),
                };
                self.spiller.allocation.locations[packet.start + offset][index] = location;
                if operand.value().is_none() {
                    continue;
                }
                if reads_from_before(operand) {
                    loads.push(self.load(operand, location));
                }
                if operand.writes() {
                    // A call's result, say, has its zeros only once it is moved to itself.
                    if abi::rest_after_def(inst, operand, operand.rest) != operand.rest {
                        stores.push(Transfer::direct(location, location));
                    }
                    stores.push(self.store(operand, location)?);
                }
            }
        }

        // A transfer that needs other registers goes while those are still, or again, free.
        loads.sort_by_key(|load| Reverse(self.spiller.helpers_needed(load.to)));
        stores.sort_by_key(|store| self.spiller.helpers_needed(store.from));
        self.transfer_all(Point::Before(packet.start), &loads, live.before)?;

        if packet.end != function.blocks[block].insts.end {
            return self.transfer_all(Point::Before(packet.end), &stores, live.after);
        }
        // What a terminator defines is stored on each of its edges.
        for edge in 0..function.blocks[block].succs.len() as u32 {
            self.transfer_all(Point::Edge(block, edge), &stores, live.after)?;
        }
        Some(())
    }

    /// Deletes a copy, and puts transfers from home to home in its place.
    fn replace_copy(&mut self, id: InstId, live: &Live) -> Option<()> {
        let point = Point::Before(id);
        let operands = &self.function.insts[id].operands;
        self.spiller.allocation.forms[id] = Form::Deleted;

        // The pairs of a copy act at once, so all sources are set aside before any def is written.
        // So is a physical source, as the transfer to its def may destroy registers that die here.
        let has_several_pairs = operands.len() > 2;
        let mut sources = Vec::new();
        for source in operands.iter().skip(1).step_by(2) {
            let mut location = self.home(source);
            if has_several_pairs || source.value().is_none() {
                location = self.new_slot_for(source);
                self.spiller.transfer(point, self.load(source, location), live.before)?;
            }
            sources.push(location);
        }

        for (def, source) in operands.iter().step_by(2).zip(sources) {
            if def.rest == Rest::Zeroing {
                self.copy_and_zero(point, def, source, live.after)?;
            } else {
                let transfer = Transfer { to: self.home(def), from: source, like: self.like(def) };
                self.spiller.transfer(point, transfer, live.after)?;
            }
        }
        Some(())
    }

    /// Only a write to a register zeroes the rest, so the source goes through a free one.
    fn copy_and_zero(
        &mut self,
        point: Point,
        def: &Operand,
        source: Location,
        taken: UnitSet,
    ) -> Option<()> {
        let machine = self.machine;
        let mut wholes = machine[self.function.values[def.value()?]].registers.iter().copied();
        let whole = wholes.find(|&whole| !machine[whole].footprint.intersects(&taken))?;
        let part = Location::Reg(machine.part_or_whole(whole, def.part)?);
        self.spiller.transfer(point, Transfer::direct(part, source), taken)?;
        self.spiller.transfer(point, self.store(def, part)?, taken)
    }

    /// Copies an edge's arguments to the homes of the parameters. A parameter may be an argument
    /// too, so all are set aside first.
    fn pass_args(&mut self, point: Point, edge: &Edge, taken: UnitSet) -> Option<()> {
        let mut set_aside = Vec::with_capacity(edge.args.len());
        for &arg in &edge.args {
            let home = self.homes[arg];
            let aside = self.spiller.new_slot(home.bytes.into());
            self.spiller.transfer(point, self.between_slots(aside, home, arg), taken)?;
            set_aside.push(aside);
        }
        for (&param, aside) in self.function.blocks[edge.target].params.iter().zip(set_aside) {
            let home = self.homes[param];
            self.spiller.transfer(point, self.between_slots(home, aside, param), taken)?;
        }
        Some(())
    }

    fn transfer_all(&mut self, point: Point, transfers: &[Transfer], taken: UnitSet) -> Option<()> {
        for &transfer in transfers {
            self.spiller.transfer(point, transfer, taken)?;
        }
        Some(())
    }

    fn new_slot_for(&mut self, operand: &Operand) -> Location {
        let bytes = self.function.operand_bytes(self.machine, operand).len();
        Location::Slot(self.spiller.new_slot(bytes as u32))
    }

    /// Where the bits that an operand names are, between packets.
    fn home(&self, operand: &Operand) -> Location {
        match operand.var {
            Var::Value(value) => {
                let bytes = self.function.operand_bytes(self.machine, operand);
                let offset = self.homes[value].offset + bytes.start;
                Location::Slot(Slot { offset, bytes: bytes.len() as u16 })
            }
            Var::Physical(reg) => Location::Reg(reg),
        }
    }

    /// A register that the operand could be in.
    fn like(&self, operand: &Operand) -> Option<Reg> {
        match operand.var {
            Var::Value(value) => {
                let mut wholes = self.machine[self.function.values[value]].registers.iter();
                wholes.find_map(|&whole| self.machine.part_or_whole(whole, operand.part))
            }
            Var::Physical(reg) => Some(reg),
        }
    }

    /// The transfer that takes what an operand reads from its home.
    fn load(&self, operand: &Operand, to: Location) -> Transfer {
        Transfer { to, from: self.home(operand), like: self.like(operand) }
    }

    /// The transfer that takes a def from where it was written to its home.
    fn store(&self, def: &Operand, from: Location) -> Option<Transfer> {
        if def.rest == Rest::Zeroing
            && let Location::Reg(part) = from
        {
            // The zeroes belong to the value too, so the whole register is stored.
            let value = def.value()?;
            let whole = zeroed_whole(self.machine, self.function.values[value], def, part)?;
            return Some(Transfer::direct(Location::Slot(self.homes[value]), Location::Reg(whole)));
        }
        Some(Transfer { to: self.home(def), from, like: self.like(def) })
    }

    /// A transfer of all of a value.
    fn between_slots(&self, to: Slot, from: Slot, value: Value) -> Transfer {
        let like = self.machine[self.function.values[value]].registers.first().copied();
        Transfer { to: Location::Slot(to), from: Location::Slot(from), like }
    }
}
