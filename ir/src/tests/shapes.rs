//! Each way in which an allocation can fail to fit its function.

use super::sample::{EVERYTHING, read};
use crate::{
    Allocation, BlockId, Edit, EditId, InstId, Location, Malformed, Move, Point, Reg, Remat,
};

#[track_caller]
fn damaged(expected: Malformed, damage: impl FnOnce(&mut Allocation)) {
    let case = read(EVERYTHING).unwrap();
    let mut allocation = case.allocation.unwrap();
    damage(&mut allocation);
    assert_eq!(allocation.check_shape(&case.machine, &case.function), Err(expected));
}

fn remat(inst: usize, locations: &[Location]) -> Edit {
    Edit::Remat(Remat { inst: InstId::new(inst), locations: locations.into() })
}

#[test]
fn tables_must_be_as_long_as_those_of_the_function() {
    damaged(Malformed::InstCount { expected: 12, found: 0 }, |a| a.locations.clear());
    damaged(Malformed::InstCount { expected: 12, found: 3 }, |a| a.forms.truncate(3));
    let short_row = Malformed::OperandCount { inst: InstId::new(0), expected: 1, found: 0 };
    damaged(short_row.clone(), |a| a.locations[0].clear());
    damaged(short_row, |a| a.edits[0].1 = remat(0, &[]));
}

#[test]
fn registers_must_exist_wherever_they_stand() {
    let reg = Reg::new(16);
    let missing = Location::Reg(reg);
    damaged(Malformed::NoSuchRegister(reg), |a| a.locations[0][0] = missing);
    damaged(Malformed::NoSuchRegister(reg), |a| a.saves.push(reg));
    let plain = Move::new(Location::None, Location::None);
    for edit in [
        Edit::Move(Move { to: missing, ..plain.clone() }),
        Edit::Move(Move { from: missing, ..plain.clone() }),
        Edit::Move(Move { via: vec![reg].into(), ..plain }),
        remat(0, &[missing]),
    ] {
        damaged(Malformed::NoSuchRegister(reg), |a| a.edits[0].1 = edit);
    }
}

#[test]
fn edits_must_name_points_and_instructions_that_exist() {
    let edit = EditId::new(0);
    for point in [
        Point::Before(InstId::new(12)),
        Point::Past(BlockId::new(3)),
        Point::Edge(BlockId::new(3), 0),
        Point::Edge(BlockId::new(0), 2),
    ] {
        damaged(Malformed::NoSuchPoint(edit), |a| a.edits[edit].0 = point);
    }
    damaged(Malformed::NoSuchInst(edit), |a| a.edits[edit].1 = remat(12, &[]));
}

#[test]
fn only_the_callee_saved_registers_that_are_written_are_saved() {
    let case = read(EVERYTHING).unwrap();
    let mut allocation = case.allocation.unwrap();
    allocation.saves = vec![case.machine.register("r5").unwrap()];
    allocation.save_what_is_written(&case.machine, &case.function);
    assert_eq!(allocation.saves, [case.machine.register("r4").unwrap()]);
}
