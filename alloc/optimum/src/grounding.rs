//! Keeps the edits of a loose gap from making bits out of nothing, by copying them round a circle.
//!
//! With no order among them, two moves could each give what the other needs. So each value number
//! is followed across just two *banks*, the registers and memory, and may be copied out of a bank
//! only if it gets there from where it was to begin with. Every real sequence of edits does that.

use std::collections::BTreeSet;

use regproof_ir::{Machine, Span};

use crate::actions::{Action, Expense, Gift, Origin};
use crate::cnf::{Cnf, Lit};
use crate::spans;
use crate::state::State;

/// A gift of an action, and the literal that says that it is really given.
pub struct Given<'a> {
    pub action: &'a Action,
    pub gift: Gift,
    pub lit: Lit,
}

/// The ways in which one value number can come to be in one bank.
#[derive(Default)]
struct Bank {
    /// It is there as the gap starts, or an edit makes it there.
    seeds: Vec<Lit>,
    /// A spill or a reload brings it from the other bank.
    arrivals: Vec<Lit>,
}

pub fn ground(machine: &Machine, cnf: &mut Cnf, before: &State, all_given: &[Given]) {
    let fixed_slots = machine.registers().iter().filter(|register| register.memory.is_some());
    let fixed_slots: Vec<Span> = fixed_slots.flat_map(|register| register.spans.clone()).collect();
    let is_memory =
        |span: Span| span.start >= machine.register_bytes() || spans::meets(&fixed_slots, span);

    for number in BTreeSet::from_iter(all_given.iter().map(|given| given.gift.fact.number)) {
        let mut registers = Bank::default();
        let mut memory = Bank::default();
        let mut moves = Vec::new();
        for (fact, &lit) in before.facts.iter().filter(|(fact, _)| fact.number == number) {
            let bank = if is_memory(fact.span()) { &mut memory } else { &mut registers };
            bank.seeds.push(lit);
        }
        for given in all_given.iter().filter(|given| given.gift.fact.number == number) {
            let bank =
                if machine.is_memory(given.action.to) { &mut memory } else { &mut registers };
            if given.gift.origin == Origin::Made {
                bank.seeds.push(given.lit);
            } else if given.action.expense == Expense::Move {
                moves.push(given.lit);
            } else {
                bank.arrivals.push(given.lit);
            }
        }
        ground_one(cnf, &registers, &memory, &moves);
    }
}

fn ground_one(cnf: &mut Cnf, registers: &Bank, memory: &Bank, moves: &[Lit]) {
    let starts_in_registers = cnf.needs_one(registers.seeds.iter().copied());
    let starts_in_memory = cnf.needs_one(memory.seeds.iter().copied());
    let in_registers = is_reached(cnf, registers, starts_in_registers, starts_in_memory);
    let in_memory = is_reached(cnf, memory, starts_in_memory, starts_in_registers);
    for &copy in moves {
        cnf.implies(copy, [in_registers]);
    }
    for &reload in &registers.arrivals {
        cnf.implies(reload, [in_memory]);
    }
    for &spill in &memory.arrivals {
        cnf.implies(spill, [in_registers]);
    }
}

/// A literal that is true only if the bits start in this bank, or start in the other and cross.
fn is_reached(cnf: &mut Cnf, bank: &Bank, starts_here: Lit, starts_there: Lit) -> Lit {
    let arrives = cnf.needs_one(bank.arrivals.iter().copied());
    let crosses = cnf.needs_all([arrives, starts_there]);
    cnf.needs_one([starts_here, crosses])
}
