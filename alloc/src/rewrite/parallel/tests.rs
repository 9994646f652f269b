use std::collections::HashMap;

use proptest::prelude::*;
use regproof_ir::Slot;

use super::*;
use crate::testing;

const SLOTS: u32 = 4;
const PLACES: usize = 6 + SLOTS as usize;

/// Every place of eight bytes on the test machine. A predicate moves only to and from the stack,
/// and that through another register.
fn places(machine: &Machine) -> Vec<Location> {
    let registers = ["r0", "r1", "r2", "r3", "p0", "p1"].map(|name| register(machine, name));
    registers.into_iter().chain((0..SLOTS).map(|nth| slot(nth * 8, 8))).collect()
}

fn register(machine: &Machine, name: &str) -> Location {
    Location::Reg(machine.register(name).unwrap())
}

fn slot(offset: u32, bytes: u16) -> Location {
    Location::Slot(Slot { offset, bytes })
}

/// Resolves the moves and runs the edits, each of which the machine must have. Returns, for each
/// place, the place whose first bits it ends with.
fn simulate(
    machine: &Machine,
    moves: &[ParallelMove],
    busy: UnitSet,
) -> HashMap<Location, Location> {
    let mut resolver = Resolver::new(machine, Frame { end: SLOTS * 8 });
    let edits = resolver.resolve(moves.iter().copied(), &|| busy).unwrap().clone();
    let mut contents: HashMap<_, _> = places(machine).into_iter().map(|at| (at, at)).collect();
    for edit in edits {
        let Edit::Move(edit) = edit else { panic!("{edit:?} is no move") };
        match (edit.to, edit.from) {
            (Location::Reg(to), Location::Reg(from)) => assert!(machine.can_move(to, from)),
            (Location::Reg(reg), Location::Slot(slot))
            | (Location::Slot(slot), Location::Reg(reg)) => {
                assert_eq!(edit.via.len(), machine.spill_of(reg).unwrap().via.len());
                assert!(slot.end() <= resolver.frame_bytes().into());
            }
            _ => panic!("the machine has no {edit:?}"),
        }
        let bits = contents[&edit.from];
        for &destroyed in &edit.via {
            contents.insert(Location::Reg(destroyed), Location::None);
        }
        contents.insert(edit.to, bits);
    }
    contents
}

#[test]
fn pairs_are_swapped_member_by_member_with_no_register_free() {
    let machine = testing::machine();
    let [low, high] = ["r0_r1", "r2_r3"].map(|name| register(&machine, name));
    let moves = [ParallelMove::new(low, high), ParallelMove::new(high, low)];
    let contents = simulate(&machine, &moves, machine.units().indices().collect());
    for (to, from) in [("r0", "r2"), ("r1", "r3"), ("r2", "r0"), ("r3", "r1")] {
        assert_eq!(contents[&register(&machine, to)], register(&machine, from));
    }
}

#[test]
fn a_pair_goes_from_slot_to_slot_member_by_member() {
    let machine = testing::machine();
    let moves =
        [ParallelMove { to: slot(16, 16), from: slot(0, 16), like: machine.register("r0_r1") }];
    let contents = simulate(&machine, &moves, UnitSet::default());
    assert_eq!([contents[&slot(16, 8)], contents[&slot(24, 8)]], [slot(0, 8), slot(8, 8)]);
}

proptest! {
    #![proptest_config(testing::seeded())]

    /// Each place gets a source, which may be itself, or has none and is free after the gap.
    #[test]
    fn every_place_ends_with_the_bits_of_its_source(
        sources in prop::collection::vec(prop::option::weighted(0.85, 0..PLACES), PLACES),
    ) {
        let machine = testing::machine();
        let places = places(&machine);
        let mut moves = Vec::new();
        let mut busy = UnitSet::default();
        for (&to, source) in places.iter().zip(&sources) {
            let Some(source) = *source else { continue };
            if let Location::Reg(reg) = to {
                busy |= machine[reg].footprint;
            }
            if to != places[source] {
                moves.push(ParallelMove { to, from: places[source], like: machine.register("r0") });
            }
        }
        let contents = simulate(&machine, &moves, busy);
        for (to, source) in places.iter().zip(sources) {
            if let Some(source) = source {
                prop_assert_eq!(contents[to], places[source]);
            }
        }
    }
}
