use regproof_ir::{AllocError, Location};

use super::Precolor;
use crate::problem::model::{Binding, Problem};
use crate::testing;

/// For each operand of the function, the name of the place that it is precoloured to, or a dash.
fn precolored(blocks: &str, precolor: Precolor) -> Result<String, AllocError> {
    let case = testing::case(blocks);
    let problem = Problem::new(&case.machine, &case.function, precolor)?;
    let name = |binding: &Binding| match *binding {
        Binding::Fixed(Location::None) | Binding::Value { .. } => "-".to_string(),
        Binding::Fixed(location) => case.machine.location_name(location),
    };
    Ok(problem.bindings.iter().map(name).collect::<Vec<_>>().join(" "))
}

#[test]
fn a_step_with_room_precolours_only_its_fixed_operands() {
    let blocks = "entry:\n op def v0:int fixed(r2), def v1:int\n ret";
    assert_eq!(precolored(blocks, Precolor::AllTight).unwrap(), "r2 -");
}

#[test]
fn a_tight_step_is_precoloured_unless_the_algorithm_wants_to_try_it() {
    let blocks = "entry:\n op def v0:int, def v1:int, def v2:pair\n ret";
    assert_eq!(precolored(blocks, Precolor::AllTight).unwrap(), "r2 r3 r0_r1");
    assert_eq!(precolored(blocks, Precolor::TightAmong(&[])).unwrap(), "- - -");
}

#[test]
fn a_step_with_too_many_operands_is_refused_by_its_number() {
    let blocks = "entry:\n op\n op def v0:pred, def v1:pred, def v2:pred\n ret";
    let expected = AllocError::GaveUp("the constraints of instruction 1 can't all be met".into());
    assert_eq!(precolored(blocks, Precolor::AllTight), Err(expected));
}
