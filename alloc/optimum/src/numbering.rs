//! Kildall's global value numbering: at each point, which lanes are equal.
//!
//! Lanes that are equal on every path have one value number, and a place that holds that number
//! serves them all. So a copy needs no treatment of its own. Numbers are given afresh in each
//! block, and mean nothing in another.

use index_vec::{IndexVec, index_vec};
use regproof_ir::BlockId;
use rustc_hash::FxHashMap;

use crate::effects::{self, Effect, Effects, Source, Write};
use crate::lanes::{Lane, Lanes};

index_vec::define_index_type! {
    /// A name for some bits. For bits that a block starts with, it is the index of the last lane
    /// that has them, which for a constant is its own. The results of instructions come after.
    pub struct ValueNumber = u32;
}

impl ValueNumber {
    /// The last lane that has these bits as their block starts. For a result there is no such lane.
    pub fn lane_on_entry(self) -> Lane {
        Lane::new(self.index())
    }
}

/// The value number of each lane, or none if it is undefined.
pub type Numbering = IndexVec<Lane, Option<ValueNumber>>;

/// As the function is entered, only the physical registers and the constants are defined.
pub fn on_entry(lanes: &Lanes, effects: &Effects) -> Numbering {
    let mut numbering: Numbering = index_vec![None; effects.lane_count()];
    for (lane, number) in numbering.iter_mut_enumerated() {
        if effects.is_constant(lane) || lanes.span(lane).start < lanes.machine.register_bytes() {
            *number = Some(ValueNumber::new(lane.index()));
        }
    }
    numbering
}

pub fn after(before: &Numbering, effect: &Effect) -> Numbering {
    let mut after = before.clone();
    for &Write { lane, source } in effect {
        after[lane] = match source {
            Source::Undefined => None,
            Source::Lane(from) => before[from],
            Source::Result(result) => Some(ValueNumber::new(before.len() + result as usize)),
        };
    }
    after
}

/// The numbering as each block starts, or none if it can't be reached. `order` has the blocks that
/// can, each after one of its predecessors.
pub fn at_block_starts(
    lanes: &Lanes,
    effects: &Effects,
    order: &[BlockId],
) -> IndexVec<BlockId, Option<Numbering>> {
    let function = lanes.function;
    let mut starts = index_vec![None; function.blocks.len()];
    starts[0] = Some(on_entry(lanes, effects));
    // A meet can only split sets of equal lanes or define more, so this comes to rest.
    let mut changed = true;
    while changed {
        changed = false;
        for &block in order {
            let mut numbering = starts[block].clone().expect("a predecessor has come before");
            for packet in function.packets(block) {
                numbering = after(&numbering, &effects.packets[packet.start]);
            }
            for edge in &function.blocks[block].succs {
                let passed = after(&numbering, &effects::of_edge(lanes, edge));
                // On the first way in, the meet with itself only renames the numbers.
                let known = starts[edge.target].as_ref().unwrap_or(&passed);
                let met = Some(meet(known, &passed));
                if starts[edge.target] != met {
                    starts[edge.target] = met;
                    changed = true;
                }
            }
        }
    }
    starts
}

/// Lanes stay equal only if they are on both sides, and undefined only if they are on both.
fn meet(a: &Numbering, b: &Numbering) -> Numbering {
    let mut last_with_pair = FxHashMap::default();
    for lane in a.indices() {
        last_with_pair.insert((a[lane], b[lane]), ValueNumber::new(lane.index()));
    }
    last_with_pair.remove(&(None, None));
    a.indices().map(|lane| last_with_pair.get(&(a[lane], b[lane])).copied()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regproof_ir::{Case, Value, Var};

    use super::*;
    use crate::brute_force::seeded;

    const VALUES: usize = 4;
    const BLOCKS: usize = 4;

    #[derive(Clone, Debug)]
    enum Assign {
        Opaque { to: usize },
        Constant { to: usize, literal: u64 },
        Copy { to: usize, from: usize },
    }

    #[derive(Clone, Debug)]
    struct Block {
        assigns: Vec<Assign>,
        succs: Vec<usize>,
    }

    fn block() -> impl Strategy<Value = Block> {
        let assign = prop_oneof![
            1 => (0..VALUES).prop_map(|to| Assign::Opaque { to }),
            1 => (0..VALUES, 1..3u64).prop_map(|(to, literal)| Assign::Constant { to, literal }),
            3 => (0..VALUES, 0..VALUES).prop_map(|(to, from)| Assign::Copy { to, from }),
        ];
        (prop::collection::vec(assign, 0..4), prop::collection::vec(1..BLOCKS, 1..3))
            .prop_map(|(assigns, succs)| Block { assigns, succs })
    }

    /// The first block starts by defining every value.
    fn case_of(blocks: &[Block]) -> Case {
        let mut text = String::from("regproof 1\nmachine x86-64\nfunction f\n");
        for (index, block) in blocks.iter().enumerate() {
            text += &format!("b{index}:\n");
            if index == 0 {
                text += " op def v0:gr64, def v1:gr64, def v2:gr64, def v3:gr64\n";
            }
            for assign in &block.assigns {
                text += &match assign {
                    Assign::Opaque { to } => format!(" op def v{to}\n"),
                    Assign::Constant { to, literal } => {
                        format!(" k def v{to}, {literal} [constant]\n")
                    }
                    Assign::Copy { to, from } => format!(" copy def v{to}, use v{from}\n"),
                };
            }
            let labels = Vec::from_iter(block.succs.iter().map(|succ| format!("b{succ}")));
            text += &format!(" br -> {}\n", labels.join(", "));
        }
        Case::from_text("f.rp", &text).unwrap_or_else(|error| panic!("{error}")).0
    }

    /// Every state in which each block can start. A state is the values' bits, with all that are no
    /// constant renamed in order, which leaves few enough to visit them all.
    fn reachable_states(blocks: &[Block]) -> Vec<Vec<[u64; VALUES]>> {
        const OPAQUE: u64 = 100;
        let mut states = vec![Vec::new(); blocks.len()];
        let mut work = vec![(0, [0, 1, 2, 3].map(|index| OPAQUE + index))];
        while let Some((block, mut bits)) = work.pop() {
            for (fresh, assign) in (2 * OPAQUE..).zip(&blocks[block].assigns) {
                match *assign {
                    Assign::Opaque { to } => bits[to] = fresh,
                    Assign::Constant { to, literal } => bits[to] = literal,
                    Assign::Copy { to, from } => bits[to] = bits[from],
                }
            }
            let first_with = |own| bits.iter().position(|&other| other == own).unwrap() as u64;
            let renamed = bits.map(|own| if own < OPAQUE { own } else { OPAQUE + first_with(own) });
            for &succ in &blocks[block].succs {
                if !states[succ].contains(&renamed) {
                    states[succ].push(renamed);
                    work.push((succ, renamed));
                }
            }
        }
        states
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn two_values_have_one_number_exactly_if_they_are_equal_on_every_path(
            blocks in prop::collection::vec(block(), BLOCKS),
        ) {
            let case = case_of(&blocks);
            let lanes = Lanes::new(&case.machine, &case.function);
            let order = crate::flow::reverse_postorder(&case.function);
            let starts = at_block_starts(&lanes, &Effects::new(&lanes), &order);
            for (block, states) in reachable_states(&blocks).iter().enumerate().skip(1) {
                let Some(numbering) = &starts[block] else {
                    prop_assert!(states.is_empty());
                    continue;
                };
                let number = |value| numbering[lanes.holder(Var::Value(Value::new(value))).lanes[0].lane];
                for a in 0..VALUES {
                    for b in 0..VALUES {
                        let are_equal = states.iter().all(|bits| bits[a] == bits[b]);
                        prop_assert_eq!(number(a) == number(b), are_equal);
                    }
                }
            }
        }
    }
}
