//! What an allocation costs, and which of its freedoms it uses.
//!
//! One model prices every allocator's work. A move, a remat and an operand in memory cost 1, and a
//! spill or a reload costs 2, each times the frequency of its block. An edge is as frequent as the
//! less frequent of its ends.

use regproof_ir::{
    Allocation, Constraint, Edit, Form, Function, InstKind, Location, Machine, Point,
};
use serde::{Deserialize, Serialize};

pub(crate) const MOVE: u64 = 1;
pub(crate) const REMAT: u64 = 1;
pub(crate) const MEMORY_OPERAND: u64 = 1;
pub(crate) const SPILL: u64 = 2;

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
            let frequency = match *point {
                Point::Before(inst) => {
                    edited[inst.index()] = true;
                    function.blocks[function.block_of(inst)].frequency
                }
                Point::Edge(block, index) => {
                    let from = &function.blocks[block];
                    from.frequency.min(function.blocks[from.succs[index as usize].target].frequency)
                }
                Point::Past(_) => 0,
            };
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
            usage.cost += price * u64::from(frequency);
        }
        for block in &function.blocks {
            for id in block.inst_ids() {
                let (inst, form) = (&function.insts[id], allocation.forms[id]);
                let price = match (inst.kind, form, &allocation.locations[id][..]) {
                    (InstKind::Copy, Form::AsWritten, &[to, from]) if to != from => {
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
                        let chosen =
                            inst.operands.iter().zip(locations).filter(|(operand, place)| {
                                let forced = matches!(
                                    operand.constraint,
                                    Constraint::Stack | Constraint::Fixed(_)
                                );
                                !forced && machine.is_memory(**place)
                            });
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
