//! Z3 as an incremental SAT solver, with one budget for all its questions.
//!
//! A question that Z3 leaves open is never taken for an answer.

use rustc_hash::FxHashMap;
use z3::ast::Bool;
use z3::{Model, Params, SatResult, Solver, StatisticsValue};

use crate::cnf::{Cnf, Lit};

/// Z3's simplifications, which between many short questions cost more than they save.
const SIMPLIFICATIONS: [&str; 5] = ["probing", "elim_vars", "subsumption", "asymm_branch", "scc"];

/// The budget is spent, or the run was stopped.
#[derive(Debug)]
pub struct Exhausted;

pub enum Answer {
    Sat,
    /// These assumptions can't all hold. With none, the clauses themselves can't.
    Core(Vec<Lit>),
}

pub struct Budget<'a> {
    /// What is left, in Z3's resource units, which are the same on any computer.
    pub left: u64,
    pub is_stopped: &'a (dyn Fn() -> bool + Sync),
}

pub struct Sat {
    solver: Solver,
    /// Each variable as Z3 knows it, and its negation.
    atoms: Vec<[Bool; 2]>,
}

/// A satisfying assignment.
pub struct Assignment<'a> {
    sat: &'a Sat,
    model: Model,
}

impl Assignment<'_> {
    pub fn holds(&self, lit: Lit) -> bool {
        // With completion, a variable that the model leaves open gets a value, and keeps it.
        let value = self.model.eval(self.sat.atom(lit), true);
        value.and_then(|value| value.as_bool()) == Some(true)
    }
}

impl Sat {
    pub fn new() -> Self {
        // This logic selects Z3's SAT core, which is much faster here than its SMT core.
        let solver = Solver::new_for_logic("QF_FD").expect("every Z3 has this logic");
        Self { solver, atoms: vec![[Bool::from_bool(true), Bool::from_bool(false)]] }
    }

    /// Whether the clauses so far and the assumptions can all hold.
    pub fn decide(
        &mut self,
        cnf: &mut Cnf,
        assumptions: &[Lit],
        budget: &mut Budget,
    ) -> Result<Answer, Exhausted> {
        self.try_to_decide(cnf, assumptions, u32::MAX, budget)?.ok_or(Exhausted)
    }

    /// As [`Sat::decide`], but gives nothing after so many conflicts, or if the budget runs out
    /// meanwhile.
    pub fn try_to_decide(
        &mut self,
        cnf: &mut Cnf,
        assumptions: &[Lit],
        max_conflicts: u32,
        budget: &mut Budget,
    ) -> Result<Option<Answer>, Exhausted> {
        // To Z3, a limit of 0 would be no limit.
        if budget.left == 0 || (budget.is_stopped)() {
            return Err(Exhausted);
        }
        self.assert_pending(cnf);
        self.set_limits(budget.left, max_conflicts);
        let assumed = self.atoms_of(assumptions);
        let spent_before = self.resources_spent();
        let result = self.solver.check_assumptions(&assumed);
        // Every question costs something, so that no loop of them is endless.
        let spent = self.resources_spent().saturating_sub(spent_before).max(1);
        budget.left = budget.left.saturating_sub(spent);
        Ok(match result {
            SatResult::Sat => Some(Answer::Sat),
            SatResult::Unsat => Some(Answer::Core(self.core(&assumed, assumptions))),
            SatResult::Unknown => None,
        })
    }

    /// What the last question found, if its answer was [`Answer::Sat`].
    pub fn assignment(&self) -> Result<Assignment<'_>, Exhausted> {
        Ok(Assignment { sat: self, model: self.solver.get_model().ok_or(Exhausted)? })
    }

    fn atom(&self, lit: Lit) -> &Bool {
        &self.atoms[lit.variable()][usize::from(lit.is_negated())]
    }

    fn atoms_of(&self, lits: &[Lit]) -> Vec<Bool> {
        lits.iter().map(|&lit| self.atom(lit).clone()).collect()
    }

    fn assert_pending(&mut self, cnf: &mut Cnf) {
        for variable in self.atoms.len()..cnf.variable_count() {
            let atom = Bool::new_const(variable as u32);
            self.atoms.push([atom.clone(), atom.not()]);
        }
        for clause in cnf.take_pending() {
            let atoms = self.atoms_of(&clause);
            self.solver.assert(Bool::or(&atoms));
        }
    }

    fn set_limits(&self, resources: u64, max_conflicts: u32) {
        let mut params = Params::new();
        params.set_u32("rlimit", resources.try_into().unwrap_or(u32::MAX));
        params.set_u32("max_conflicts", max_conflicts);
        // Ctrl-C is for the program that calls us.
        params.set_bool("ctrl_c", false);
        for simplification in SIMPLIFICATIONS {
            params.set_bool(simplification, false);
        }
        self.solver.set_params(&params);
    }

    fn resources_spent(&self) -> u64 {
        match self.solver.get_statistics().value("rlimit count") {
            Some(StatisticsValue::UInt(count)) => count.into(),
            Some(StatisticsValue::Double(count)) => count as u64,
            None => 0,
        }
    }

    /// Z3's last core as literals, sorted. `assumed` has the atom of each of `assumptions`.
    fn core(&self, assumed: &[Bool], assumptions: &[Lit]) -> Vec<Lit> {
        let lits: FxHashMap<&Bool, Lit> = assumed.iter().zip(assumptions.iter().copied()).collect();
        let mut core = Vec::from_iter(self.solver.get_unsat_core().iter().map(|atom| lits[atom]));
        core.sort_unstable();
        core
    }
}
