//! A concrete assignment of registers for one packet. Counting registers would not do: pairs,
//! fixed operands and ties defeat it.
//!
//! Operands that must share a register form a *group*: a def with the input that it reuses, a `new`
//! use with the def that it reads, and writes of one value under opposite predicates. The search
//! gives the groups registers one after another, the most constrained first, and backtracks. It may
//! give up on a packet that has an assignment, but what it returns meets every constraint.

use index_vec::IndexVec;
use regproof_ir::{
    ClassId, Constraint, Function, Inst, Location, Machine, Operand, Reg, Rest, Timing, UnitSet,
    Value, abi,
};
use smallvec::SmallVec;

use super::liveness::{Live, reads_from_before};

/// The search gives up after trying this many registers.
pub const BUDGET: u32 = 5_000;

/// A register for each operand of a packet in order, or `None` for one in a slot.
pub type Assignment = SmallVec<[Option<Reg>; 8]>;

/// Finds an assignment that leaves the `live` physical registers alone.
pub fn assign(
    machine: &Machine,
    values: &IndexVec<Value, ClassId>,
    packet: &[Inst],
    live: &Live,
) -> Option<Assignment> {
    let mut search = Search {
        machine,
        values,
        live,
        clobbered: UnitSet::default(),
        items: SmallVec::new(),
        budget: BUDGET,
    };
    for (position, inst) in packet.iter().enumerate() {
        search.add_inst(inst, &packet[..position]);
    }
    let groups = search.groups_to_place();
    if !search.place(&groups) {
        return None;
    }
    Some(search.items.iter().map(|item| item.reg).collect())
}

/// Finds one for a packet that runs after the epilogue. It has no slot, and leaves alone all that
/// the epilogue may restore.
pub fn assign_exit(
    machine: &Machine,
    function: &Function,
    packet: &[Inst],
    live: &Live,
) -> Option<Assignment> {
    let mut in_registers = packet.to_vec();
    for inst in &mut in_registers {
        if abi::destroys_callee_saved(machine, function, inst) {
            return None;
        }
        for operand in &mut inst.operands {
            if operand.constraint == Constraint::Any {
                operand.constraint = Constraint::Reg;
            }
        }
    }
    let live = live.with(abi::restorable_units(machine, function));
    let assignment = assign(machine, &function.values, &in_registers, &live)?;
    if assignment.contains(&None) { None } else { Some(assignment) }
}

/// The register that holds all of a value once a zeroing def has written `reg`.
pub fn zeroed_whole(machine: &Machine, class: ClassId, def: &Operand, reg: Reg) -> Option<Reg> {
    let part = def.part?;
    machine[class].registers.iter().copied().find(|&whole| {
        machine.part(whole, part) == Some(reg)
            && machine.rest_after_write(whole, part) == Some(Rest::Zeroing)
    })
}

/// A group, named by the index of one of its items: its *leader*.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Group(usize);

/// An operand of the packet, and how far the search has got with it.
struct Item<'a> {
    operand: &'a Operand,
    group: Group,
    /// It shares with a def of an earlier instruction, which works only in a real register.
    needs_real_register: bool,
    reg: Option<Reg>,
}

impl Item<'_> {
    /// Whether its register must be loaded before the packet.
    fn is_loaded(&self) -> bool {
        reads_from_before(self.operand)
    }

    /// Whether it needs its register as the packet starts.
    fn holds_early(&self) -> bool {
        self.operand.reads() || self.operand.timing == Timing::Early
    }

    /// Whether it needs its register as the packet ends.
    fn holds_late(&self) -> bool {
        self.operand.writes() || self.operand.timing == Timing::Late
    }

    /// Whether the two would have different things loaded into one register.
    fn loads_other_bits_than(&self, other: &Item) -> bool {
        self.is_loaded() && other.is_loaded() && !name_same_bits(self.operand, other.operand)
    }

    /// Whether it would write a shared register while the other still needs that.
    fn overwrites(&self, other: &Item) -> bool {
        self.operand.writes() && (other.holds_late() || self.operand.timing == Timing::Early)
    }
}

fn name_same_bits(a: &Operand, b: &Operand) -> bool {
    a.var == b.var && a.part == b.part
}

/// The index, among all the operands of the `earlier` instructions of a packet, of a def whose
/// register an operand of `inst` must share.
fn partner_in_packet(earlier: &[Inst], inst: &Inst, operand: &Operand) -> Option<usize> {
    let mut index = 0;
    for other in earlier {
        for def in &other.operands {
            if def.writes()
                && name_same_bits(def, operand)
                && (operand.new || (operand.writes() && inst.excludes(other)))
            {
                return Some(index);
            }
            index += 1;
        }
    }
    None
}

struct Search<'a> {
    machine: &'a Machine,
    values: &'a IndexVec<Value, ClassId>,
    live: &'a Live,
    /// What the packet's clobbers and calls destroy.
    clobbered: UnitSet,
    items: SmallVec<[Item<'a>; 8]>,
    /// How many more registers may be tried.
    budget: u32,
}

impl<'a> Search<'a> {
    fn add_inst(&mut self, inst: &'a Inst, earlier: &[Inst]) {
        self.clobbered |= self.machine.clobbered_by(inst);
        let first = self.items.len();
        for (index, operand) in (first..).zip(&inst.operands) {
            let group = Group(index);
            self.items.push(Item { operand, group, needs_real_register: false, reg: None });
        }
        for (index, operand) in (first..).zip(&inst.operands) {
            if let Some(input) = operand.reused() {
                self.merge_groups(index, first + input);
            }
            if let Some(partner) = partner_in_packet(earlier, inst, operand) {
                self.items[index].needs_real_register = true;
                self.merge_groups(index, partner);
            }
        }
    }

    /// Moves all the group of one item into that of another.
    fn merge_groups(&mut self, from: usize, into: usize) {
        let old = self.items[from].group;
        let new = self.items[into].group;
        for item in &mut self.items {
            if item.group == old {
                item.group = new;
            }
        }
    }

    fn members(&self, group: Group) -> impl Iterator<Item = &Item<'a>> {
        self.items.iter().filter(move |item| item.group == group)
    }

    fn leader(&self, group: Group) -> &'a Operand {
        debug_assert!(self.items[group.0].group == group);
        self.items[group.0].operand
    }

    /// The groups that need a register, those with the least choice first.
    fn groups_to_place(&self) -> SmallVec<[Group; 8]> {
        let mut groups = SmallVec::<[Group; 8]>::new();
        for (index, item) in self.items.iter().enumerate() {
            let is_leader = item.group == Group(index);
            if is_leader && !self.can_stay_in_memory(item.group) {
                groups.push(item.group);
            }
        }
        groups
            .sort_by_key(|&group| self.members(group).map(|item| self.freedom(item.operand)).min());
        groups
    }

    /// A zeroing def can't, as it is the write to a register that zeroes the rest.
    fn can_stay_in_memory(&self, group: Group) -> bool {
        let operand = self.leader(group);
        matches!(operand.constraint, Constraint::Any | Constraint::Stack)
            && operand.rest != Rest::Zeroing
            && self.members(group).count() == 1
    }

    /// About how many registers an operand could take.
    fn freedom(&self, operand: &Operand) -> usize {
        match (operand.constraint, operand.value()) {
            (Constraint::Class(class), _) => self.machine[class].registers.len(),
            (Constraint::Limit(limit), _) => limit.into(),
            (Constraint::Fixed(_), _) | (_, None) => 0,
            (_, Some(value)) => {
                let registers = &self.machine[self.values[value]].registers;
                let Some(&first) = registers.first() else { return 0 };
                // Tuples overlap, so fewer of them fit side by side than the class has.
                registers.len() / self.machine[first].members.len().max(1)
            }
        }
    }

    /// Gives each of these groups a register, or leaves them all with none.
    fn place(&mut self, groups: &[Group]) -> bool {
        let Some((&group, later)) = groups.split_first() else { return true };
        if let Some(reg) = self.fixed_register(group) {
            return self.spend() && self.place_in(group, reg, later);
        }
        let machine = self.machine;
        let leader = self.leader(group);
        // A class constraint lists the registers themselves; a value's class lists their wholes.
        let (class, part) = match (leader.constraint, leader.value()) {
            (Constraint::Class(class), _) => (class, None),
            (_, Some(value)) => (self.values[value], leader.part),
            (_, None) => return false,
        };
        for &whole in &machine[class].registers {
            let Some(reg) = machine.part_or_whole(whole, part) else { continue };
            if !self.spend() {
                return false;
            }
            if self.place_in(group, reg, later) {
                return true;
            }
        }
        false
    }

    fn fixed_register(&self, group: Group) -> Option<Reg> {
        for item in self.members(group) {
            if let Constraint::Fixed(reg) = item.operand.constraint {
                return Some(reg);
            }
        }
        None
    }

    /// Takes one try from the budget, and says whether there was one.
    fn spend(&mut self) -> bool {
        if self.budget == 0 {
            return false;
        }
        self.budget -= 1;
        true
    }

    /// Puts a group in a register and places the `later` groups, or leaves them all with none.
    fn place_in(&mut self, group: Group, reg: Reg, later: &[Group]) -> bool {
        if !self.members(group).all(|item| self.is_apart(item, reg) && self.admits(item, reg)) {
            return false;
        }
        self.set_register(group, Some(reg));
        if self.place(later) {
            return true;
        }
        self.set_register(group, None);
        false
    }

    fn set_register(&mut self, group: Group, reg: Option<Reg>) {
        for item in &mut self.items {
            if item.group == group {
                item.reg = reg;
            }
        }
    }

    /// Whether an item can be in `reg`, leaving the other items aside.
    fn admits(&self, item: &Item, reg: Reg) -> bool {
        let machine = self.machine;
        let operand = item.operand;
        let Some(value) = operand.value() else {
            return operand.constraint == Constraint::Fixed(reg);
        };
        let class = self.values[value];
        if item.needs_real_register && machine.is_memory(Location::Reg(reg)) {
            return false;
        }
        if operand.rest == Rest::Zeroing && zeroed_whole(machine, class, operand, reg).is_none() {
            return false;
        }
        self.meets_constraint(operand, class, reg)
            && self.survives_clobbers(item, reg)
            && self.spares_live_registers(item, reg)
    }

    fn meets_constraint(&self, operand: &Operand, class: ClassId, reg: Reg) -> bool {
        let machine = self.machine;
        let is_of_class = || match operand.part {
            None => machine.allocates(class, reg),
            Some(part) => {
                machine[class].registers.iter().any(|&whole| machine.part(whole, part) == Some(reg))
            }
        };
        match operand.constraint {
            Constraint::Fixed(fixed) => fixed == reg,
            Constraint::Class(class) => machine.allocates(class, reg),
            Constraint::Limit(limit) => machine[reg].number < limit.into() && is_of_class(),
            Constraint::Stack => false,
            // `any`, `reg` and `reuse`, whose group sees to the rest.
            _ => is_of_class(),
        }
    }

    /// A fixed def is written after the clobbers, as the result of a call is.
    fn survives_clobbers(&self, item: &Item, reg: Reg) -> bool {
        let is_fixed_def =
            item.operand.writes() && item.operand.constraint == Constraint::Fixed(reg);
        !item.holds_late() || is_fixed_def || !self.machine[reg].units.intersects(&self.clobbered)
    }

    fn spares_live_registers(&self, item: &Item, reg: Reg) -> bool {
        let footprint = &self.machine[reg].footprint;
        let clashes_early = item.holds_early() && footprint.intersects(&self.live.before);
        let clashes_late = item.holds_late() && footprint.intersects(&self.live.after);
        !clashes_early && !clashes_late
    }

    /// Whether an item can be in `reg` beside those of its group, and those that are placed.
    fn is_apart(&self, item: &Item, reg: Reg) -> bool {
        let footprint = &self.machine[reg].footprint;
        for other in &self.items {
            if other.group == item.group {
                if item.loads_other_bits_than(other) {
                    return false;
                }
            } else if let Some(other_reg) = other.reg
                && footprint.intersects(&self.machine[other_reg].footprint)
                && !can_overlap(item, reg, other, other_reg)
            {
                return false;
            }
        }
        true
    }
}

/// Whether items of two groups may be in these registers, which overlap.
fn can_overlap(a: &Item, a_reg: Reg, b: &Item, b_reg: Reg) -> bool {
    // A `new` use is in the register of its def, which answers for both.
    if a.operand.new || b.operand.new {
        return true;
    }
    // Between physical operands there is nothing to choose.
    if a.operand.value().is_none() && b.operand.value().is_none() {
        return true;
    }
    if a.overwrites(b) || b.overwrites(a) {
        return false;
    }
    // Two loads may overlap only if they are the same load.
    let are_both_loaded = a.is_loaded() && b.is_loaded();
    !are_both_loaded || (a_reg == b_reg && name_same_bits(a.operand, b.operand))
}
