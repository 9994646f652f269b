//! A concrete assignment for one packet. Counting registers would not do: pairs, fixed operands
//! and ties defeat it.

use index_vec::IndexVec;
use regproof_ir::{
    ClassId, Constraint, Inst, Location, Machine, Operand, Reg, Rest, Timing, UnitSet, Value,
};
use smallvec::SmallVec;

/// The search gives up after trying this many registers.
const BUDGET: u32 = 5_000;

/// An operand of the packet.
struct Item<'a> {
    operand: &'a Operand,
    /// The item whose register it takes: itself, if it has the choice.
    leader: usize,
    in_memory: bool,
    /// A `new` use or another predicated write shares its register, which must be a real one.
    linked: bool,
    reg: Option<Reg>,
}

impl Item<'_> {
    fn is_loaded(&self) -> bool {
        self.operand.reads() && !self.operand.undef && !self.operand.new
    }

    fn holds_late(&self) -> bool {
        self.operand.writes() || self.operand.timing == Timing::Late
    }
}

struct Search<'a> {
    machine: &'a Machine,
    values: &'a IndexVec<Value, ClassId>,
    items: SmallVec<[Item<'a>; 8]>,
    /// What is taken while the packet reads, and while it writes.
    live: &'a [UnitSet; 2],
    clobbered: UnitSet,
    budget: u32,
}

/// A register for each operand of the packet in order, or `None` for one in memory. `live` holds
/// the physical units that are live before the packet and after it.
pub fn assign(
    machine: &Machine,
    values: &IndexVec<Value, ClassId>,
    packet: &[Inst],
    live: &[UnitSet; 2],
) -> Option<SmallVec<[Option<Reg>; 8]>> {
    let mut search = Search {
        machine,
        values,
        items: SmallVec::new(),
        live,
        clobbered: UnitSet::default(),
        budget: BUDGET,
    };
    for (position, inst) in packet.iter().enumerate() {
        let base = search.items.len();
        search.clobbered |= machine.clobbered_by(inst);
        search.items.extend((base..).zip(&inst.operands).map(|(leader, operand)| Item {
            operand,
            leader,
            in_memory: false,
            linked: false,
            reg: None,
        }));
        for (index, operand) in (base..).zip(&inst.operands) {
            let earlier = || {
                packet[..position]
                    .iter()
                    .flat_map(|other| other.operands.iter().map(move |found| (other, found)))
            };
            let is_partner = |(other, found): (&Inst, &Operand)| {
                found.writes()
                    && (found.var, found.part) == (operand.var, operand.part)
                    && (operand.new || (operand.writes() && inst.excludes(other)))
            };
            let link = earlier().position(is_partner);
            search.items[index].linked = link.is_some();
            for partner in [operand.reused().map(|input| base + input), link].into_iter().flatten()
            {
                search.join(index, partner);
            }
        }
    }
    let mut order = SmallVec::<[usize; 8]>::new();
    for index in (0..search.items.len())
        .filter(|&index| search.items[index].leader == index)
        .collect::<SmallVec<[usize; 8]>>()
    {
        let (operand, alone) = (search.items[index].operand, search.group(index).count() == 1);
        search.items[index].in_memory = alone
            && matches!(operand.constraint, Constraint::Any | Constraint::Stack)
            && operand.rest != Rest::Zeroing;
        order.extend((!search.items[index].in_memory).then_some(index));
    }
    order
        .sort_by_key(|&leader| search.group(leader).map(|item| search.freedom(item.operand)).min());
    search.place(&order).then(|| search.items.iter().map(|item| item.reg).collect())
}

/// The register that holds all of a value once a zeroing def has written `reg`.
pub fn zeroed_whole(machine: &Machine, class: ClassId, operand: &Operand, reg: Reg) -> Option<Reg> {
    let part = operand.part?;
    machine[class].registers.iter().copied().find(|&whole| {
        machine.part(whole, part) == Some(reg)
            && machine.rest_after_write(whole, part) == Some(Rest::Zeroing)
    })
}

impl<'a> Search<'a> {
    fn join(&mut self, a: usize, b: usize) {
        let (old, new) = (self.items[a].leader, self.items[b].leader);
        self.items.iter_mut().filter(|item| item.leader == old).for_each(|item| item.leader = new);
    }

    fn group(&self, leader: usize) -> impl Iterator<Item = &Item<'a>> + Clone {
        self.items.iter().filter(move |item| item.leader == leader)
    }

    /// About how many registers an operand could take.
    fn freedom(&self, operand: &Operand) -> usize {
        match (operand.constraint, operand.value()) {
            (Constraint::Class(class), _) => self.machine[class].registers.len(),
            (Constraint::Limit(limit), _) => limit.into(),
            (Constraint::Fixed(_), _) | (_, None) => 0,
            (_, Some(value)) => {
                let registers = &self.machine[self.values[value]].registers;
                registers.len()
                    / registers.first().map_or(1, |&reg| self.machine[reg].members.len().max(1))
            }
        }
    }

    fn place(&mut self, order: &[usize]) -> bool {
        let Some((&leader, rest)) = order.split_first() else { return true };
        let (machine, operand) = (self.machine, self.items[leader].operand);
        let fixed = self.group(leader).find_map(|item| {
            if let Constraint::Fixed(reg) = item.operand.constraint { Some(reg) } else { None }
        });
        let (registers, part) = match (&fixed, operand.constraint, operand.value()) {
            (Some(reg), ..) => (std::slice::from_ref(reg), None),
            (_, Constraint::Class(class), _) => (&machine[class].registers[..], None),
            (.., value) => (
                value.map_or(&[][..], |value| &machine[self.values[value]].registers),
                operand.part,
            ),
        };
        for reg in registers.iter().filter_map(|&whole| machine.part_or_whole(whole, part)) {
            let Some(budget) = self.budget.checked_sub(1) else { break };
            self.budget = budget;
            if self.group(leader).all(|item| self.is_apart(item, reg) && self.admits(item, reg)) {
                self.set(leader, Some(reg));
                if self.place(rest) {
                    return true;
                }
                self.set(leader, None);
            }
        }
        false
    }

    fn set(&mut self, leader: usize, reg: Option<Reg>) {
        self.items.iter_mut().filter(|item| item.leader == leader).for_each(|item| item.reg = reg);
    }

    fn admits(&self, item: &Item, reg: Reg) -> bool {
        let (machine, operand) = (self.machine, item.operand);
        let Some(class) = operand.value().map(|value| self.values[value]) else {
            return operand.constraint == Constraint::Fixed(reg);
        };
        let of_class = || match operand.part {
            None => machine.allocates(class, reg),
            Some(part) => {
                machine[class].registers.iter().any(|&whole| machine.part(whole, part) == Some(reg))
            }
        };
        let allowed = match operand.constraint {
            Constraint::Fixed(fixed) => fixed == reg,
            Constraint::Class(class) => machine.allocates(class, reg),
            Constraint::Limit(limit) => machine[reg].number < limit.into() && of_class(),
            Constraint::Stack => false,
            _ => of_class(),
        };
        let survives = !item.holds_late()
            || (operand.writes() && operand.constraint == Constraint::Fixed(reg))
            || !machine[reg].units.intersects(&self.clobbered);
        let holds_early = operand.reads() || operand.timing == Timing::Early;
        let spares_physical = [holds_early, item.holds_late()]
            .into_iter()
            .zip(self.live)
            .all(|(holds, live)| !holds || !machine[reg].footprint.intersects(live));
        allowed
            && !(item.linked && machine.is_memory(Location::Reg(reg)))
            && survives
            && spares_physical
            && (operand.rest != Rest::Zeroing
                || zeroed_whole(machine, class, operand, reg).is_some())
    }

    /// Whether `item` can be in `reg` beside the items that are placed, and those of its group.
    fn is_apart(&self, item: &Item, reg: Reg) -> bool {
        let machine = self.machine;
        self.items.iter().all(|other| {
            let other_bits = item.is_loaded()
                && other.is_loaded()
                && (item.operand.var, item.operand.part) != (other.operand.var, other.operand.part);
            if other.leader == item.leader {
                return !other_bits;
            }
            let Some(other_reg) = other.reg.filter(|&other_reg| {
                machine[reg].footprint.intersects(&machine[other_reg].footprint)
            }) else {
                return true;
            };
            let spoils = |def: &Item, victim: &Item| {
                def.operand.writes() && (victim.holds_late() || def.operand.timing == Timing::Early)
            };
            let exempt = item.operand.new
                || other.operand.new
                || (item.operand.value().is_none() && other.operand.value().is_none());
            exempt
                || !(spoils(item, other)
                    || spoils(other, item)
                    || other_bits
                    || (item.is_loaded() && other.is_loaded() && reg != other_reg))
        })
    }
}
