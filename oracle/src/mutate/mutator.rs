//! An allocation that is being changed, with ways to pick a place in it at random.
//!
//! Each `pick_` method chooses evenly among all that suits, and gives nothing if nothing does. The
//! same seed gives the same picks.

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use regproof_ir::{
    Allocation, BlockId, Constraint, Edit, EditId, Form, Function, Inst, InstId, InstKind,
    Location, Machine, Move, Operand, Point, Reg, Slot,
};

/// What a mutation answers: `None` if the allocation has no place for it. The allocation may then
/// be half changed, and is thrown away.
pub type Applied = Option<()>;

pub struct Mutator<'a> {
    pub machine: &'a Machine,
    pub function: &'a Function,
    pub allocation: Allocation,
    /// The block of the last edit, operand or instruction picked. The search for harm heads there.
    pub site: BlockId,
    random: SplitMix64,
}

/// A move, a spill or a reload of the allocation.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub id: EditId,
    pub point: Point,
    pub to: Location,
    pub from: Location,
    /// It neither extends nor goes through other registers.
    pub is_plain: bool,
}

/// The two ends of a spill or a reload.
#[derive(Clone, Copy)]
pub struct Ends {
    pub reg: Reg,
    pub slot: Slot,
}

impl Transfer {
    pub fn as_reload(&self) -> Option<Ends> {
        match (self.to, self.from) {
            (Location::Reg(reg), Location::Slot(slot)) => Some(Ends { reg, slot }),
            _ => None,
        }
    }

    pub fn as_spill(&self) -> Option<Ends> {
        match (self.to, self.from) {
            (Location::Slot(slot), Location::Reg(reg)) => Some(Ends { reg, slot }),
            _ => None,
        }
    }

    pub fn as_plain_reload(&self) -> Option<Ends> {
        if self.is_plain { self.as_reload() } else { None }
    }

    /// The instruction that it stands before, unless it is on an edge.
    pub fn next_inst(&self) -> Option<InstId> {
        match self.point {
            Point::Before(inst) => Some(inst),
            Point::Edge(..) | Point::Past(_) => None,
        }
    }
}

/// An operand of an instruction that is neither deleted nor a copy, and where it is.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub id: InstId,
    pub index: usize,
    pub inst: &'a Inst,
    pub operand: &'a Operand,
    pub form: Form,
    pub location: Location,
}

impl Placed<'_> {
    /// Whether it is *free*: a value in a register, for which any other of its class would meet its
    /// constraint as well.
    pub fn is_free(&self) -> bool {
        let is_tied = self.inst.operands.iter().any(|other| other.reused() == Some(self.index));
        self.operand.constraint == Constraint::Reg
            && self.location.reg().is_some()
            && self.form == Form::AsWritten
            && !is_tied
            && !self.operand.new
            && !self.operand.undef
    }
}

/// Picking.
impl<'a> Mutator<'a> {
    pub fn new(
        machine: &'a Machine,
        function: &'a Function,
        allocation: &Allocation,
        seed: u64,
    ) -> Self {
        let random = SplitMix64::seed_from_u64(seed);
        Self { machine, function, allocation: allocation.clone(), site: BlockId::new(0), random }
    }

    pub fn pick<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let mut items = Vec::from_iter(items);
        let draw = self.random.next_u64() as usize;
        if items.is_empty() {
            return None;
        }
        Some(items.swap_remove(draw % items.len()))
    }

    /// A transfer for which `plan` has an answer, with that answer.
    pub fn pick_transfer<T>(
        &mut self,
        plan: impl Fn(&Self, &Transfer) -> Option<T>,
    ) -> Option<(Transfer, T)> {
        let mut candidates = Vec::new();
        for transfer in self.transfers() {
            if let Some(answer) = plan(self, &transfer) {
                candidates.push((transfer, answer));
            }
        }
        let (transfer, answer) = self.pick(candidates)?;
        self.site = self.block_at(transfer.point);
        Some((transfer, answer))
    }

    pub fn pick_transfer_where(
        &mut self,
        suits: impl Fn(&Self, &Transfer) -> bool,
    ) -> Option<Transfer> {
        let mut candidates = self.transfers();
        candidates.retain(|transfer| suits(self, transfer));
        let transfer = self.pick(candidates)?;
        self.site = self.block_at(transfer.point);
        Some(transfer)
    }

    /// Two transfers that run one straight after the other.
    pub fn pick_neighbours(
        &mut self,
        suit: impl Fn(&Self, &Transfer, &Transfer) -> bool,
    ) -> Option<[Transfer; 2]> {
        let transfers = self.transfers();
        let mut candidates = Vec::new();
        for (&first, &second) in transfers.iter().zip(transfers.iter().skip(1)) {
            let are_adjacent = first.point == second.point && first.id + 1 == second.id;
            if are_adjacent && suit(self, &first, &second) {
                candidates.push([first, second]);
            }
        }
        let [first, second] = self.pick(candidates)?;
        self.site = self.block_at(first.point);
        Some([first, second])
    }

    /// An operand for which `plan` has an answer, with that answer.
    pub fn pick_operand<T>(
        &mut self,
        plan: impl Fn(&Self, &Placed<'a>) -> Option<T>,
    ) -> Option<(Placed<'a>, T)> {
        let mut candidates = Vec::new();
        for placed in self.operands() {
            if let Some(answer) = plan(self, &placed) {
                candidates.push((placed, answer));
            }
        }
        let (placed, answer) = self.pick(candidates)?;
        self.site = self.function.block_of(placed.id);
        Some((placed, answer))
    }

    pub fn pick_operand_where(
        &mut self,
        suits: impl Fn(&Self, &Placed<'a>) -> bool,
    ) -> Option<Placed<'a>> {
        let candidates = Vec::from_iter(self.operands().filter(|placed| suits(self, placed)));
        let placed = self.pick(candidates)?;
        self.site = self.function.block_of(placed.id);
        Some(placed)
    }

    pub fn pick_inst(&mut self, suits: impl Fn(&Inst, Form) -> bool) -> Option<InstId> {
        let mut candidates = Vec::new();
        for (id, inst) in self.function.insts.iter_enumerated() {
            if suits(inst, self.allocation.forms[id]) {
                candidates.push(id);
            }
        }
        let id = self.pick(candidates)?;
        self.site = self.function.block_of(id);
        Some(id)
    }

    /// A slot that some spill writes.
    pub fn pick_spill_slot(&mut self, suits: impl Fn(Slot) -> bool) -> Option<Slot> {
        let spills = self.transfers().into_iter().filter_map(|transfer| transfer.as_spill());
        self.pick(spills.map(|spill| spill.slot).filter(|&slot| suits(slot)))
    }
}

/// Questions about the allocation and the machine.
impl<'a> Mutator<'a> {
    pub fn block_at(&self, point: Point) -> BlockId {
        match point {
            Point::Before(inst) => self.function.block_of(inst),
            Point::Edge(block, _) | Point::Past(block) => block,
        }
    }

    /// The point before the packet that holds an instruction.
    pub fn point_before(&self, mut inst: InstId) -> Point {
        while self.function.insts[inst].joined {
            inst -= 1;
        }
        Point::Before(inst)
    }

    /// The point after the packet that holds an instruction, unless that ends its block.
    pub fn point_after(&self, inst: InstId) -> Option<Point> {
        let mut packets = self.function.packets(self.function.block_of(inst));
        Some(Point::Before(packets.find(|packet| packet.start > inst)?.start))
    }

    pub fn transfers(&self) -> Vec<Transfer> {
        let mut transfers = Vec::new();
        for (id, (point, edit)) in self.allocation.edits.iter_enumerated() {
            if let Edit::Move(Move { to, from, extend, via, .. }) = edit {
                let is_plain = extend.is_none() && via.is_empty();
                transfers.push(Transfer { id, point: *point, to: *to, from: *from, is_plain });
            }
        }
        transfers
    }

    pub fn operands(&self) -> impl Iterator<Item = Placed<'a>> {
        self.function.insts.indices().flat_map(|id| self.operands_of(id))
    }

    /// The operands of an instruction. A copy has none here, and nor has one that is deleted.
    pub fn operands_of(&self, id: InstId) -> Vec<Placed<'a>> {
        let inst = &self.function.insts[id];
        let form = self.allocation.forms[id];
        if form == Form::Deleted || inst.kind == InstKind::Copy {
            return Vec::new();
        }
        let operands = inst.operands.iter().zip(&self.allocation.locations[id]).enumerate();
        operands
            .map(|(index, (operand, &location))| Placed {
                id,
                index,
                inst,
                operand,
                form,
                location,
            })
            .collect()
    }

    /// The registers that an operand's class offers it. A physical operand has none.
    pub fn registers_for(&self, operand: &Operand) -> Vec<Reg> {
        let Some(value) = operand.value() else { return Vec::new() };
        let wholes = self.machine[self.function.values[value]].registers.iter();
        wholes.filter_map(|&whole| self.machine.part_or_whole(whole, operand.part)).collect()
    }

    /// Those, but for the one that it is in.
    pub fn other_registers(&self, placed: &Placed) -> Vec<Reg> {
        let mut regs = self.registers_for(placed.operand);
        regs.retain(|&reg| Location::Reg(reg) != placed.location);
        regs
    }

    /// Whether some class allocates the register, and one instruction spills and reloads it.
    pub fn is_spillable(&self, reg: Reg) -> bool {
        let machine = self.machine;
        machine.spill_of(reg).is_some_and(|spill| spill.via.is_empty())
            && machine.classes().indices().any(|class| machine.allocates(class, reg))
    }

    pub fn spillable_registers(&self) -> impl Iterator<Item = Reg> {
        self.machine.registers().indices().filter(|&reg| self.is_spillable(reg))
    }

    /// A register that can be spilled and reloaded to leave all that a write to `reg` changes
    /// as it was.
    pub fn covering_register(&self, reg: Reg) -> Option<Reg> {
        let machine = self.machine;
        self.spillable_registers().find(|&whole| {
            machine[whole].side_effects.is_empty()
                && machine[whole].units.covers(&machine[reg].footprint)
        })
    }

    /// Whether a write to the first place changes the second.
    pub fn spoils(&self, written: Location, other: Location) -> bool {
        match (written, other) {
            (Location::Reg(a), Location::Reg(b)) => {
                self.machine[a].footprint.intersects(&self.machine[b].units)
            }
            (Location::Slot(a), Location::Slot(b)) => {
                u64::from(a.offset) < b.end() && u64::from(b.offset) < a.end()
            }
            _ => false,
        }
    }

    /// The slot at this offset that is as wide as a register.
    pub fn slot_for(&self, reg: Reg, offset: u32) -> Slot {
        Slot { offset, bytes: self.machine[reg].bytes as u16 }
    }
}

/// Changes.
impl Mutator<'_> {
    /// Grows the frame by an aligned slot for a register.
    pub fn new_slot(&mut self, reg: Reg) -> Slot {
        let bytes = self.machine[reg].bytes;
        let offset = self.allocation.frame.next_multiple_of(bytes.next_power_of_two());
        self.allocation.frame = offset + bytes;
        self.slot_for(reg, offset)
    }

    pub fn relocate(&mut self, placed: &Placed, location: Location) {
        self.allocation.locations[placed.id][placed.index] = location;
    }

    /// Puts these moves in the place of a transfer. The ids of later edits change.
    pub fn replace(&mut self, old: &Transfer, moves: impl IntoIterator<Item = Move>) {
        let edits = moves.into_iter().map(|edit| (old.point, Edit::Move(edit)));
        self.allocation.edits.raw.splice(old.id.index()..=old.id.index(), edits);
    }

    pub fn remove(&mut self, transfer: &Transfer) {
        self.allocation.edits.remove(transfer.id);
    }

    /// Adds edits that run before all others at a point. The ids of those others change.
    pub fn insert_first(&mut self, point: Point, edits: impl IntoIterator<Item = Edit>) {
        self.allocation.edits.raw.splice(0..0, edits.into_iter().map(|edit| (point, edit)));
    }

    /// Changes each mention of a slot, by an operand or by an edit.
    pub fn change_slots(&mut self, change: impl Fn(&mut Slot)) {
        let visit = |location: &mut Location| {
            if let Location::Slot(slot) = location {
                change(slot);
            }
        };
        for location in self.allocation.locations.iter_mut().flatten() {
            visit(location);
        }
        for (_, edit) in &mut self.allocation.edits {
            match edit {
                Edit::Move(edit) => {
                    visit(&mut edit.to);
                    visit(&mut edit.from);
                }
                Edit::Remat(remat) => {
                    for location in &mut remat.locations {
                        visit(location);
                    }
                }
                _ => unreachable!("a right allocation has no other edit"),
            }
        }
    }
}
