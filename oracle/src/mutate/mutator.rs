//! An allocation that is being changed, with ways to pick a place in it at random.

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use regproof_ir::{
    Allocation, BlockId, Constraint, Edit, EditId, Form, Function, Inst, InstId, InstKind,
    Location, Machine, Move, Operand, Point, Reg, Slot,
};

/// New slots start at a multiple of this, which suits every class.
pub const ALIGN: u32 = 1024;

pub struct Mutator<'a> {
    pub machine: &'a Machine,
    pub function: &'a Function,
    pub allocation: Allocation,
    /// The block of the last thing picked.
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
    pub bare: bool,
}

/// An operand of an instruction that is neither deleted nor a copy.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub id: InstId,
    pub index: usize,
    pub inst: &'a Inst,
    pub operand: &'a Operand,
    pub form: Form,
    pub location: Location,
}

impl Transfer {
    pub fn reload(&self) -> Option<(Reg, Slot)> {
        match (self.to, self.from) {
            (Location::Reg(reg), Location::Slot(slot)) => Some((reg, slot)),
            _ => None,
        }
    }

    pub fn spill(&self) -> Option<(Reg, Slot)> {
        Self { to: self.from, from: self.to, ..*self }.reload()
    }
}

impl Placed<'_> {
    /// Whether it is a value in a register, and any other of its class would do as well.
    pub fn is_free(&self) -> bool {
        let tied = self.inst.operands.iter().any(|other| other.reused() == Some(self.index));
        let own = self.operand.constraint == Constraint::Reg && self.location.reg().is_some();
        own && !tied && !self.operand.new && !self.operand.undef && self.form == Form::AsWritten
    }
}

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
        let mut items: Vec<T> = items.into_iter().collect();
        let index = (self.random.next_u64() as usize).checked_rem(items.len())?;
        Some(items.swap_remove(index))
    }

    pub fn block_at(&self, point: Point) -> BlockId {
        match point {
            Point::Before(inst) => self.function.block_of(inst),
            Point::Edge(block, _) | Point::Past(block) => block,
        }
    }

    pub fn transfers(&self) -> Vec<Transfer> {
        let transfer = |(id, (point, edit)): (EditId, &(Point, Edit))| match edit {
            Edit::Move(Move { to, from, extend, via, .. }) => {
                let bare = extend.is_none() && via.is_empty();
                Some(Transfer { id, point: *point, to: *to, from: *from, bare })
            }
            _ => None,
        };
        self.allocation.edits.iter_enumerated().filter_map(transfer).collect()
    }

    /// One of the transfers of which `suits` makes something.
    pub fn transfer<T>(
        &mut self,
        suits: impl Fn(&Self, &Transfer) -> Option<T>,
    ) -> Option<(Transfer, T)> {
        let found = self.transfers().into_iter().filter_map(|one| Some((one, suits(self, &one)?)));
        let picked = self.pick(found.collect::<Vec<_>>())?;
        self.site = self.block_at(picked.0.point);
        Some(picked)
    }

    /// Two transfers that run one straight after the other, and that pass a test.
    pub fn neighbours(
        &mut self,
        suit: impl Fn(&Self, &Transfer, &Transfer) -> bool,
    ) -> Option<[EditId; 2]> {
        let all = self.transfers();
        let pairs = all.iter().zip(all.iter().skip(1));
        let found =
            pairs.filter(|(a, b)| a.point == b.point && a.id + 1 == b.id && suit(self, a, b));
        let (first, second) = self.pick(found.collect::<Vec<_>>())?;
        self.site = self.block_at(first.point);
        Some([first.id, second.id])
    }

    pub fn operands_of(&self, id: InstId) -> Vec<Placed<'a>> {
        let (inst, form) = (&self.function.insts[id], self.allocation.forms[id]);
        let kept = form != Form::Deleted && inst.kind != InstKind::Copy;
        let operands = inst.operands.iter().zip(&self.allocation.locations[id]).enumerate();
        let placed =
            |(index, (operand, &location))| Placed { id, index, inst, operand, form, location };
        operands.filter(|_| kept).map(placed).collect()
    }

    /// One of the operands of which `suits` makes something.
    pub fn operand<T>(
        &mut self,
        suits: impl Fn(&Self, &Placed<'a>) -> Option<T>,
    ) -> Option<(Placed<'a>, T)> {
        let all = self.function.insts.indices().flat_map(|id| self.operands_of(id));
        let found: Vec<_> = all.filter_map(|one| Some((one, suits(self, &one)?))).collect();
        let picked = self.pick(found)?;
        self.site = self.function.block_of(picked.0.id);
        Some(picked)
    }

    /// One of the instructions that pass a test.
    pub fn inst(&mut self, suits: impl Fn(&Inst, Form) -> bool) -> Option<InstId> {
        let ids = self.function.insts.indices();
        let found = ids.filter(|&id| suits(&self.function.insts[id], self.allocation.forms[id]));
        let id = self.pick(found.collect::<Vec<_>>())?;
        self.site = self.function.block_of(id);
        Some(id)
    }

    /// The registers that an operand's class offers it, but for the one that it is in.
    pub fn other_registers(&self, placed: &Placed) -> Vec<Reg> {
        let class = placed.operand.value().map(|value| &self.machine[self.function.values[value]]);
        let wholes = class.into_iter().flat_map(|class| &class.registers);
        let regs =
            wholes.filter_map(|&whole| self.machine.part_or_whole(whole, placed.operand.part));
        regs.filter(|&reg| Location::Reg(reg) != placed.location).collect()
    }

    /// The registers that some class allocates, and that one instruction spills and reloads.
    pub fn spillable(&self) -> impl Iterator<Item = Reg> + use<'a> {
        let machine = self.machine;
        machine.registers().indices().filter(move |&reg| {
            machine.spill_of(reg).is_some_and(|spill| spill.via.is_empty())
                && machine.classes().indices().any(|class| machine.allocates(class, reg))
        })
    }

    /// A register that can be spilled and reloaded to leave all that a write to `reg` changes
    /// as it was.
    pub fn cover(&self, reg: Reg) -> Option<Reg> {
        let machine = self.machine;
        self.spillable().find(|&whole| {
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

    /// The point before the packet that holds an instruction.
    pub fn before(&self, mut inst: InstId) -> Point {
        while self.function.insts[inst].joined {
            inst -= 1;
        }
        Point::Before(inst)
    }

    pub fn new_slot(&mut self, like: Reg) -> Location {
        let bytes = self.machine[like].bytes;
        let offset = self.allocation.frame.next_multiple_of(bytes.next_power_of_two());
        self.allocation.frame = offset + bytes;
        Location::Slot(Slot { offset, bytes: bytes as u16 })
    }

    pub fn place(&mut self, placed: &Placed, location: Location) {
        self.allocation.locations[placed.id][placed.index] = location;
    }

    /// Puts these moves, each a destination and a source, in the place of a transfer.
    pub fn replace(&mut self, old: &Transfer, moves: &[(Location, Location)]) {
        let edits = moves.iter().map(|&(to, from)| (old.point, Edit::Move(Move::new(to, from))));
        self.allocation.edits.raw.splice(old.id.index()..=old.id.index(), edits);
    }

    pub fn change_slots(&mut self, change: impl Fn(&mut Slot)) {
        let Allocation { locations, edits, .. } = &mut self.allocation;
        let edited = edits.iter_mut().flat_map(|(_, edit)| match edit {
            Edit::Move(edit) => vec![&mut edit.to, &mut edit.from],
            Edit::Remat(remat) => remat.locations.iter_mut().collect(),
            _ => Vec::new(),
        });
        for location in locations.iter_mut().flatten().chain(edited) {
            if let Location::Slot(slot) = location {
                change(slot);
            }
        }
    }
}
