//! Tests of the search and of the liveness. That the oracles verify the witness is tested in the
//! workspace's suite, as this crate may not depend on them.

use index_vec::{IndexVec, index_vec};
use proptest::prelude::*;
use regproof_ir::{
    Case, ClassId, Constraint, Inst, InstId, Machine, Operand, Reg, Role, Timing, Value,
};

use super::assign::assign;
use super::liveness::{Live, physical_liveness};
use super::roomy::is_roomy;
use super::spill_all::{Unallocatable, witness};
use crate::strategies::seeded;

/// Four registers, and the three pairs of neighbours, which overlap.
const MACHINE: &str = "regproof 1
machine m {
    register r{0..3} 64
    register p0 = r0 r1
    register p1 = r1 r2
    register p2 = r2 r3
    subreg low [0:64]
    subreg high [64:128]
    class int = r0 r1 r2 r3
    class pair = p0 p1 p2
    move int
    spill int align 8
    packet 2
}
";

fn case(blocks: &str) -> Case {
    let text = format!("{MACHINE}function f\n{blocks}");
    Case::from_text("test", &text).unwrap_or_else(|error| panic!("{error}")).0
}

/// The registers of the operands of a block's packet with this index, as text.
fn assignment(case: &Case, packet: usize) -> Option<String> {
    let Case { machine, function, .. } = case;
    let packet = function.packets(0.into()).nth(packet).unwrap();
    let live = physical_liveness(machine, function)[packet.start];
    let places = assign(machine, &function.values, &function.insts[packet].raw, &live)?;
    let name = |place: Option<Reg>| place.map_or("slot", |reg| machine[reg].name.as_str());
    Some(places.into_iter().map(name).collect::<Vec<_>>().join(" "))
}

#[test]
fn a_pair_needs_neighbours_and_not_just_two_free_registers() {
    let with_fixed = |second: &str| {
        case(&format!(
            "b0:
                op def v0:pair, def v1:int fixed(r1), def v2:int fixed({second})
                return"
        ))
    };
    assert_eq!(assignment(&with_fixed("r0"), 0).unwrap(), "p2 r1 r0");

    let hopeless = with_fixed("r3");
    assert_eq!(assignment(&hopeless, 0), None);
    let refusal = witness(&hopeless.machine, &hopeless.function).unwrap_err();
    assert_eq!(refusal, Unallocatable::Inst(InstId::new(0)));
}

#[test]
fn a_reuse_takes_the_register_of_its_input_and_any_takes_a_slot() {
    let case = case(
        "b0:
            op def v0:int, def v1:int
            op def v2:int reuse(1), use v0 fixed(r2), use v1 any
            return",
    );
    assert_eq!(assignment(&case, 1).unwrap(), "r2 r2 slot");
}

#[test]
fn a_register_that_is_live_round_a_loop_is_left_alone() {
    let case = case(
        "b0:
            op def $r0
            op def v0:int
            jump -> b1
        b1:
            op use $r0
            branch -> b1, b2
        b2:
            return",
    );
    assert_eq!(assignment(&case, 1).unwrap(), "r1");

    let live = physical_liveness(&case.machine, &case.function);
    let is_live_before: Vec<bool> = live.iter().map(|live| !live.before.is_empty()).collect();
    assert_eq!(is_live_before, [false, true, true, true, true, false]);
}

/// An instruction whose operands each name a value of their own, and are in registers.
#[derive(Clone, Debug)]
struct Problem {
    values: IndexVec<Value, ClassId>,
    inst: Inst,
}

prop_compose! {
    fn problems()(
        operands in prop::collection::vec(
            (prop::bool::weighted(0.2), any::<(bool, bool)>(), prop::option::weighted(0.3, 0..4_usize)),
            1..6,
        ),
        clobbers in prop::sample::subsequence(vec![0, 1, 2, 3], 0..3),
    ) -> Problem {
        let mut values = index_vec![];
        let mut inst = Inst::new("op", Vec::new());
        for (is_pair, (is_def, is_late), fixed) in operands {
            let value = values.push(ClassId::new(is_pair.into()));
            let role = if is_def { Role::Def } else { Role::Use };
            let constraint = match fixed {
                Some(number) if !is_pair && !clobbers.contains(&number) => {
                    Constraint::Fixed(Reg::new(number))
                }
                _ => Constraint::Reg,
            };
            let mut operand = Operand::new(role, value, constraint);
            operand.timing = if is_late { Timing::Late } else { Timing::Early };
            inst.operands.push(operand);
        }
        inst.clobbers = clobbers.into_iter().map(Reg::new).collect();
        Problem { values, inst }
    }
}

impl Problem {
    /// Whether these registers will do for the first operands. No two may overlap, unless one is
    /// an early use and the other a late def; and only an early use may be clobbered.
    fn allows(&self, machine: &Machine, regs: &[Reg]) -> bool {
        let is = |operand: &Operand, role, timing| operand.role == role && operand.timing == timing;
        let is_before = |a, b| is(a, Role::Use, Timing::Early) && is(b, Role::Def, Timing::Late);
        let placed: Vec<(&Operand, Reg)> = self.inst.operands.iter().zip(regs.to_vec()).collect();
        for (index, &(operand, reg)) in placed.iter().enumerate() {
            let is_wanted = match operand.constraint {
                Constraint::Fixed(fixed) => reg == fixed,
                _ => machine.allocates(self.values[index], reg),
            };
            let is_clobbered = self.inst.clobbers.iter().any(|&other| machine.alias(reg, other));
            if !is_wanted || (is_clobbered && !is(operand, Role::Use, Timing::Early)) {
                return false;
            }
            for &(other, other_reg) in &placed[..index] {
                let take_turns = is_before(operand, other) || is_before(other, operand);
                if machine.alias(reg, other_reg) && !take_turns {
                    return false;
                }
            }
        }
        true
    }

    /// Tries every way to go on from these registers.
    fn has_solution(&self, machine: &Machine, regs: &[Reg]) -> bool {
        if !self.allows(machine, regs) {
            return false;
        }
        let mut all = machine.registers().indices();
        regs.len() == self.inst.operands.len()
            || all.any(|reg| self.has_solution(machine, &[regs, &[reg]].concat()))
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn the_search_and_the_quick_test_agree_with_brute_force(problem in problems()) {
        let machine = Machine::from_text("test", MACHINE).unwrap();
        let packet = std::slice::from_ref(&problem.inst);
        let found = assign(&machine, &problem.values, packet, &Live::default());
        prop_assert_eq!(found.is_some(), problem.has_solution(&machine, &[]));

        if let Some(places) = &found {
            let regs: Vec<Reg> = places.iter().map(|place| place.unwrap()).collect();
            prop_assert!(problem.allows(&machine, &regs));
        } else {
            prop_assert!(!is_roomy(&machine, &problem.values, &problem.inst));
        }
    }
}
