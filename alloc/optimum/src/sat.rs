//! Z3 as an incremental SAT solver, with one budget for all its questions.

use rustc_hash::FxHashMap;
use z3::ast::Bool;
use z3::{Model, Params, SatResult, Solver, StatisticsValue};

use super::cnf::{Cnf, Lit};

/// The budget is spent, or the run was stopped.
pub struct Exhausted;

pub enum Answer {
    Sat,
    /// These assumptions can't all hold.
    Core(Vec<Lit>),
}

pub struct Budget<'a> {
    /// What is left, in Z3's resource units, which are the same on any computer.
    pub left: u64,
    pub is_stopped: &'a (dyn Fn() -> bool + Sync),
}

pub struct Sat {
    solver: Solver,
    /// Each variable, and its negation.
    atoms: Vec<[Bool; 2]>,
}

/// A satisfying assignment.
pub struct Assignment<'a>(&'a Sat, Model);

impl Assignment<'_> {
    pub fn holds(&self, lit: Lit) -> bool {
        self.1.eval(self.0.atom(lit), true).and_then(|value| value.as_bool()) == Some(true)
    }
}

impl Sat {
    pub fn new() -> Self {
        // This logic selects Z3's SAT core, which is much faster here than its SMT core.
        let solver = Solver::new_for_logic("QF_FD").expect("every Z3 has this logic");
        Self { solver, atoms: vec![[true, false].map(Bool::from_bool)] }
    }

    fn atom(&self, lit: Lit) -> &Bool {
        &self.atoms[lit.variable()][usize::from(lit.is_negated())]
    }

    fn spent(&self) -> u64 {
        match self.solver.get_statistics().value("rlimit count") {
            Some(StatisticsValue::UInt(count)) => count.into(),
            Some(StatisticsValue::Double(count)) => count as u64,
            None => 0,
        }
    }

    /// Whether the clauses so far and the assumptions can all hold. With `effort`, it gives up
    /// after that many conflicts.
    pub fn solve(
        &mut self,
        cnf: &mut Cnf,
        assumptions: &[Lit],
        effort: Option<u32>,
        budget: &mut Budget,
    ) -> Result<Option<Answer>, Exhausted> {
        if budget.left == 0 || (budget.is_stopped)() {
            return Err(Exhausted);
        }
        for variable in self.atoms.len()..cnf.variables() {
            let atom = Bool::new_const(variable as u32);
            self.atoms.push([atom.clone(), atom.not()]);
        }
        for clause in cnf.take() {
            let atoms: Vec<Bool> = clause.iter().map(|&lit| self.atom(lit).clone()).collect();
            self.solver.assert(Bool::or(&atoms));
        }
        let mut params = Params::new();
        params.set_u32("rlimit", budget.left.try_into().unwrap_or(u32::MAX));
        params.set_u32("max_conflicts", effort.unwrap_or(u32::MAX));
        // Ctrl-C is ours, and simplifying between many short questions costs more than it saves.
        for off in ["ctrl_c", "probing", "elim_vars", "subsumption", "asymm_branch", "scc"] {
            params.set_bool(off, false);
        }
        self.solver.set_params(&params);
        let atoms: Vec<Bool> = assumptions.iter().map(|&lit| self.atom(lit).clone()).collect();
        let before = self.spent();
        let result = self.solver.check_assumptions(&atoms);
        budget.left = budget.left.saturating_sub(self.spent().saturating_sub(before).max(1));
        match result {
            SatResult::Sat => Ok(Some(Answer::Sat)),
            SatResult::Unsat => {
                let lits: FxHashMap<&Bool, Lit> = atoms.iter().zip(assumptions.to_vec()).collect();
                let core = self.solver.get_unsat_core();
                let mut core: Vec<Lit> = core.iter().map(|atom| lits[atom]).collect();
                core.sort_unstable();
                Ok(Some(Answer::Core(core)))
            }
            SatResult::Unknown if effort.is_some() => Ok(None),
            SatResult::Unknown => Err(Exhausted),
        }
    }

    /// As [`Sat::solve`], for as long as the budget lasts.
    pub fn decide(
        &mut self,
        cnf: &mut Cnf,
        assumptions: &[Lit],
        budget: &mut Budget,
    ) -> Result<Answer, Exhausted> {
        self.solve(cnf, assumptions, None, budget)?.ok_or(Exhausted)
    }

    /// What the last question found, if its answer was [`Answer::Sat`].
    pub fn assignment(&self) -> Result<Assignment<'_>, Exhausted> {
        Ok(Assignment(self, self.solver.get_model().ok_or(Exhausted)?))
    }
}
