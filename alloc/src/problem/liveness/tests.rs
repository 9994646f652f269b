use proptest::prelude::*;
use regproof_ir::Function;

use super::*;
use crate::live_range::segment_at;
use crate::testing;

/// With four lanes each, this is enough to fill several batches.
const VALUES: usize = 48;

/// The live lanes at each point, by the textbook's iteration to a fixpoint.
fn naive(function: &Function, layout: &Layout, accesses: &[Access]) -> Vec<Lanes> {
    let mut live_at = vec![0; layout.end().index()];
    let mut live_in: IndexVec<BlockId, Lanes> = index_vec![0; function.blocks.len()];
    loop {
        let before = live_in.clone();
        for (id, block) in function.blocks.iter_enumerated() {
            let mut live = block.succs.iter().fold(0, |live, edge| live | live_in[edge.target]);
            for point in (layout.entry(id).index()..=layout.exit(id).index()).rev() {
                let here = || accesses.iter().filter(|access| access.at.index() == point);
                live |= here().fold(0, |needs, access| needs | access.needs);
                live_at[point] = live;
                live &= !here().fold(0, |kills, access| kills | access.kills);
            }
            live_in[id] = live;
        }
        if live_in == before {
            return live_at;
        }
    }
}

/// The lanes that an access needs and kills: mostly a whole read or a whole def.
fn effect() -> impl Strategy<Value = (Lanes, Lanes)> {
    prop_oneof![Just((15, 0)), Just((15, 15)), (0..16u8, 0..16u8)]
}

proptest! {
    #![proptest_config(testing::seeded())]

    #[test]
    fn agrees_with_a_naive_fixpoint(
        function in testing::control_flow(8),
        picks in prop::collection::vec((0..VALUES, 0..64usize, effect()), 0..160),
    ) {
        let layout = Layout::new(&function);
        let mut accesses = Vec::new();
        for (value, at, (needs, kills)) in picks {
            let at = Point::new(at % layout.end().index());
            // No step reads a value at the very point at which it writes it.
            let is_taken = |(other, access): &(Value, Access)| *other == value && access.at == at;
            if !accesses.iter().any(is_taken) {
                accesses.push((Value::new(value), Access { at, needs, kills }));
            }
        }
        let table = segments(&layout, VALUES, &accesses);

        for value in (0..VALUES).map(Value::new) {
            let own: Vec<Access> = accesses.iter().filter(|x| x.0 == value).map(|x| x.1).collect();
            let lanes_at =
                |at| segment_at(&table[value], Point::new(at)).map_or(0, |found| found.lanes);
            let found: Vec<Lanes> = (0..layout.end().index()).map(lanes_at).collect();
            prop_assert_eq!(found, naive(&function, &layout, &own));
            for pair in table[value].windows(2) {
                let is_change = pair[0].to == pair[1].from && pair[0].lanes != pair[1].lanes;
                prop_assert!(pair[0].to < pair[1].from || is_change);
            }
        }
    }
}
