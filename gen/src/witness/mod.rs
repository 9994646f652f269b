//! The witness: an allocation in which every value lives in a slot of its own, and is in a register
//! only for the length of an instruction.
//!
//! It exists if each packet has an [`assign`]ment. Once the oracles verify it, an allocator that
//! refuses the function is at fault.

mod assign;
mod roomy;
mod spill;

use index_vec::{IndexVec, index_vec};
use regproof_ir::{
    Allocation, BlockId, Form, Function, Inst, InstId, InstKind, Location, Machine, Operand, Point,
    Reg, Rest, Slot, UnitSet, Value, Var,
};

pub use assign::assign;
use assign::zeroed_whole;
pub use roomy::is_roomy;
use spill::Spiller;

/// No witness was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("found no way to meet the constraints of instruction {}, as it is written", .0.index())]
pub struct Unallocatable(pub InstId);

/// The spill-everything allocation of a valid function.
pub fn witness(machine: &Machine, function: &Function) -> Result<Allocation, Unallocatable> {
    let mut witness = Witness {
        function,
        spiller: Spiller::new(machine, Allocation::new(function)),
        homes: IndexVec::new(),
    };
    witness.homes = function
        .values
        .iter()
        .map(|&class| witness.spiller.new_slot(machine[class].bytes))
        .collect();
    let live = physical_liveness(machine, function);
    for (id, block) in function.blocks.iter_enumerated() {
        for packet in function.packets(id) {
            let around = [live[packet.start].0, live[packet.end - 1].1];
            let after: Vec<Point> = match packet.end == block.insts.end {
                true => (0..block.succs.len() as u32).map(|index| Point::Edge(id, index)).collect(),
                false => vec![Point::Before(packet.end)],
            };
            let done = match function.insts[packet.start].kind {
                InstKind::Copy => witness.copy(packet.start, around),
                _ => witness.packet(packet.clone(), around, &after),
            };
            done.ok_or(Unallocatable(packet.start))?;
        }
        witness.edges(id, live[block.terminator()].1).ok_or(Unallocatable(block.terminator()))?;
    }
    let mut allocation = witness.spiller.allocation;
    allocation.save_what_is_written(machine, function);
    Ok(allocation)
}

/// The physical units that are live before and after each instruction.
fn physical_liveness(
    machine: &Machine,
    function: &Function,
) -> IndexVec<InstId, (UnitSet, UnitSet)> {
    let mut live = index_vec![(UnitSet::default(), UnitSet::default()); function.insts.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (id, block) in function.blocks.iter_enumerated().rev() {
            let mut units = UnitSet::default();
            block
                .succs
                .iter()
                .for_each(|edge| units |= live[function.blocks[edge.target].insts.start].0);
            for packet in function.packets(id).collect::<Vec<_>>().into_iter().rev() {
                let (after, mut read) = (units, UnitSet::default());
                for inst in &function.insts[packet.clone()] {
                    units = units - machine.clobbered_by(inst);
                    for (operand, reg) in inst
                        .operands
                        .iter()
                        .filter_map(|operand| Some((operand, physical(operand)?)))
                    {
                        units =
                            if operand.writes() { units - machine[reg].footprint } else { units };
                        read |= if operand.reads() && !operand.undef && !operand.new {
                            machine[reg].units
                        } else {
                            UnitSet::default()
                        };
                    }
                }
                units |= read;
                changed |= live[packet.start] != (units, after);
                live[packet].raw.fill((units, after));
            }
        }
    }
    live
}

fn physical(operand: &Operand) -> Option<Reg> {
    if let Var::Physical(reg) = operand.var { Some(reg) } else { None }
}

struct Witness<'a> {
    function: &'a Function,
    spiller: Spiller<'a>,
    homes: IndexVec<Value, Slot>,
}

impl Witness<'_> {
    fn home(&self, operand: &Operand) -> Location {
        let bytes = self.function.operand_bytes(self.spiller.machine, operand);
        match operand.var {
            Var::Value(value) => Location::Slot(Slot {
                offset: self.homes[value].offset + bytes.start,
                bytes: bytes.len() as u16,
            }),
            Var::Physical(reg) => Location::Reg(reg),
        }
    }

    /// A register that the operand could be in.
    fn like(&self, operand: &Operand) -> Option<Reg> {
        let machine = self.spiller.machine;
        physical(operand).or_else(|| {
            machine[self.function.values[operand.value()?]]
                .registers
                .iter()
                .find_map(|&whole| machine.part_or_whole(whole, operand.part))
        })
    }

    /// The transfer that takes a def from where it was written to its value's slot.
    fn store(&self, def: &Operand, from: Location) -> Option<(Location, Location, Option<Reg>)> {
        let value = def.value()?;
        Some(match from.reg().filter(|_| def.rest == Rest::Zeroing) {
            Some(reg) => (
                Location::Slot(self.homes[value]),
                Location::Reg(zeroed_whole(
                    self.spiller.machine,
                    self.function.values[value],
                    def,
                    reg,
                )?),
                None,
            ),
            None => (self.home(def), from, self.like(def)),
        })
    }

    fn packet(
        &mut self,
        packet: std::ops::Range<InstId>,
        live: [UnitSet; 2],
        after: &[Point],
    ) -> Option<()> {
        let (machine, function) = (self.spiller.machine, self.function);
        let mut places =
            assign(machine, &function.values, &function.insts[packet.clone()].raw, &live)?
                .into_iter();
        let (mut loads, mut stores) = (Vec::new(), Vec::new());
        for id in (packet.start.index()..packet.end.index()).map(InstId::new) {
            for (index, (operand, reg)) in
                function.insts[id].operands.iter().zip(&mut places).enumerate()
            {
                let bytes = function.operand_bytes(machine, operand).len() as u32;
                let location =
                    reg.map_or_else(|| Location::Slot(self.spiller.new_slot(bytes)), Location::Reg);
                self.spiller.allocation.locations[id][index] = location;
                if operand.value().is_some() && operand.reads() && !operand.undef && !operand.new {
                    loads.push((location, self.home(operand), self.like(operand)));
                }
                if operand.value().is_some() && operand.writes() {
                    stores.push(self.store(operand, location)?);
                }
            }
        }
        // A transfer that needs other registers goes while those are still, or again, free.
        loads.sort_by_key(|&(to, ..)| std::cmp::Reverse(self.spiller.needs(to)));
        stores.sort_by_key(|&(_, from, _)| self.spiller.needs(from));
        for (to, from, like) in loads {
            self.spiller.transfer(Point::Before(packet.start), to, from, like, live[0])?;
        }
        after.iter().try_for_each(|&point| {
            stores.iter().try_for_each(|&(to, from, like)| {
                self.spiller.transfer(point, to, from, like, live[1])
            })
        })
    }

    /// A copy is deleted. Its sources go to new slots, and from there to its defs.
    fn copy(&mut self, id: InstId, [before, after]: [UnitSet; 2]) -> Option<()> {
        let (machine, point, Inst { operands, .. }) =
            (self.spiller.machine, Point::Before(id), &self.function.insts[id]);
        self.spiller.allocation.forms[id] = Form::Deleted;
        let mut staged = Vec::new();
        for pair in operands.chunks(2) {
            let mut source = self.home(&pair[1]);
            if operands.len() > 2 || source.reg().is_some() {
                let aside = Location::Slot(self.spiller.new_slot(machine.location_bytes(source)));
                self.spiller.transfer(
                    point,
                    aside,
                    std::mem::replace(&mut source, aside),
                    self.like(&pair[1]),
                    before,
                )?;
            }
            staged.push((&pair[0], source));
        }
        staged.into_iter().try_for_each(|(def, source)| {
            if def.rest != Rest::Zeroing {
                return self.spiller.transfer(point, self.home(def), source, self.like(def), after);
            }
            let mut wholes = machine[self.function.values[def.value()?]].registers.iter();
            let reg = wholes
                .find(|&&whole| !machine[whole].footprint.intersects(&after))
                .and_then(|&whole| machine.part_or_whole(whole, def.part))?;
            self.spiller.transfer(point, Location::Reg(reg), source, None, after)?;
            let (to, from, like) = self.store(def, Location::Reg(reg))?;
            self.spiller.transfer(point, to, from, like, after)
        })
    }

    fn edges(&mut self, block: BlockId, live: UnitSet) -> Option<()> {
        let (machine, function) = (self.spiller.machine, self.function);
        for (index, edge) in (0..).zip(&function.blocks[block].succs) {
            let (point, like) = (Point::Edge(block, index), |value: Value| {
                machine[function.values[value]].registers.first().copied()
            });
            let mut staged = Vec::new();
            for &arg in &edge.args {
                staged.push(Location::Slot(self.spiller.new_slot(self.homes[arg].bytes.into())));
                self.spiller.transfer(
                    point,
                    staged[staged.len() - 1],
                    Location::Slot(self.homes[arg]),
                    like(arg),
                    live,
                )?;
            }
            for (&param, source) in function.blocks[edge.target].params.iter().zip(staged) {
                self.spiller.transfer(
                    point,
                    Location::Slot(self.homes[param]),
                    source,
                    like(param),
                    live,
                )?;
            }
        }
        Some(())
    }
}
