//! What an allocation costs at the prices of [`regproof_ir::cost`], and which of its freedoms it
//! uses.

use regproof_ir::cost::{MEMORY_OPERAND, MOVE, REMAT, SPILL, frequency, is_priced};
use regproof_ir::{Allocation, Edit, Form, Function, InstKind, Location, Machine, Point, Rest};
use serde::{Deserialize, Serialize};

macro_rules! usage {
    ($($(#[$doc:meta])* $field:ident,)*) => {
        /// Counts of what allocations do.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(default)]
        #[non_exhaustive]
        pub struct Usage {
            $($(#[$doc])* pub $field: u64,)*
        }

        impl std::ops::AddAssign for Usage {
            fn add_assign(&mut self, other: Self) {
                $(self.$field = self.$field.saturating_add(other.$field);)*
            }
        }
    };
}

usage! {
    /// The frequency-weighted cost.
    cost,
    /// The bytes of the frame.
    frame,
    /// Transfers from a register to memory.
    spills,
    /// Transfers from memory to a register.
    reloads,
    /// Transfers between registers, among them copies that remain.
    moves,
    /// Repeats of rematerializable instructions.
    remats,
    /// Those of the repeats that read a value.
    dependent_remats,
    /// Instructions with a folded operand.
    folded,
    /// Commuted instructions.
    commuted,
    /// Instructions in their three-address form.
    three_address,
    /// Copies that are gone, with no edit on either side that could stand for them.
    coalesced,
    /// Other instructions that are deleted.
    deleted,
}

impl Usage {
    /// Measures an allocation that passes [`Allocation::check_shape`].
    pub fn of(machine: &Machine, function: &Function, allocation: &Allocation) -> Self {
        let mut usage = Self { frame: allocation.frame.into(), ..Self::default() };
        let mut edited = vec![false; function.insts.len() + 1];
        for (point, edit) in &allocation.edits {
            if let Point::Before(inst) = point {
                edited[inst.index()] = true;
            }
            let price = match edit {
                Edit::Move(edit) => usage.transfer(machine, edit.to, edit.from),
                Edit::Remat(remat) => {
                    let mut operands = function.insts[remat.inst].operands.iter();
                    usage.remats += 1;
                    usage.dependent_remats +=
                        u64::from(operands.any(|o| o.reads() && o.value().is_some()));
                    REMAT
                }
                _ => 0,
            };
            usage.cost += price * frequency(function, *point);
        }
        for block in &function.blocks {
            for id in block.inst_ids() {
                let (inst, form) = (&function.insts[id], allocation.forms[id]);
                let price = match (inst.kind, form, &allocation.locations[id][..]) {
                    // A move from a register to itself is still needed for the zeros that it writes.
                    (InstKind::Copy, _, &[to, from])
                        if form != Form::Deleted
                            && (to != from || inst.operands[0].rest == Rest::Zeroing) =>
                    {
                        usage.transfer(machine, to, from)
                    }
                    (InstKind::Copy, ..) => {
                        usage.coalesced +=
                            u64::from(!edited[id.index()] && !edited[id.index() + 1]);
                        0
                    }
                    (_, Form::Deleted, _) => {
                        usage.deleted += 1;
                        0
                    }
                    (_, _, locations) => {
                        let places = inst.operands.iter().zip(locations);
                        let chosen = places.filter(|(o, place)| is_priced(machine, o, **place));
                        let count = chosen.count() as u64;
                        usage.folded += u64::from(form.is_folded() && count > 0);
                        usage.commuted += u64::from(form.is_commuted());
                        usage.three_address += u64::from(form == Form::ThreeAddress);
                        count * MEMORY_OPERAND
                    }
                };
                usage.cost += price * u64::from(block.frequency);
            }
        }
        usage
    }

    /// Counts a transfer, and gives its price.
    fn transfer(&mut self, machine: &Machine, to: Location, from: Location) -> u64 {
        let (count, price) = match (machine.is_memory(to), machine.is_memory(from)) {
            (true, true) => return 0,
            (true, false) => (&mut self.spills, SPILL),
            (false, true) => (&mut self.reloads, SPILL),
            (false, false) => (&mut self.moves, MOVE),
        };
        *count += 1;
        price
    }
}
