//! Asks the oracles about one allocation.

use regproof_ir::{Allocation, Case, Machine, Rule, Verdict};
use regproof_oracle::{Outcome, Subject, Valid, checker, exec, interp, smt};
use regproof_setup::{Error, address_space};

use super::combine::combine;
use super::judgement::Judgement;
use crate::cause::{Gist, Symptom};
use crate::oracle::Oracle;

/// The paths that the interpreter runs when it is asked as an oracle.
const WALKS: u32 = 32;
const AT_ODDS: &str =
    "; the checker sees no fault, so the machine file may not match the processor";

/// The oracles that judge each result.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Judge {
    /// The oracles. With none, every result is unknown.
    pub oracles: Vec<Oracle>,
    /// Z3's resource limit for one query.
    pub smt_limit: u32,
}

impl Default for Judge {
    fn default() -> Self {
        Self { oracles: vec![Oracle::Checker, Oracle::Smt], smt_limit: smt::DEFAULT_RESOURCE_LIMIT }
    }
}

/// Why regproof can't show that a case has an allocation.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NoWitness {
    #[error("{0}")]
    NotFound(regproof_gen::Unallocatable),
    #[error("tried one that does not verify: {0}")]
    NotVerified(String),
}

impl Judge {
    /// A judge that asks these oracles.
    pub fn new(oracles: impl IntoIterator<Item = Oracle>) -> Self {
        Self { oracles: oracles.into_iter().collect(), ..Self::default() }
    }

    /// Verifies an allocation of a case's function. Both may be anything at all: if the function
    /// is not valid on its machine, the verdict is unknown and the message says why.
    pub fn verify(&self, case: &Case, allocation: &Allocation) -> Judgement {
        self.verify_with(case, allocation, None)
    }

    /// `ran` is the answer of `exec`, if the allocation has been run in a batch with others.
    pub(super) fn verify_with(
        &self,
        case: &Case,
        allocation: &Allocation,
        ran: Option<&Outcome>,
    ) -> Judgement {
        let valid = match Valid::new(&case.machine, &case.function) {
            Ok(valid) => valid,
            Err(invalid) => return Judgement::invalid(&invalid),
        };
        let subject = match Subject::new(valid, allocation) {
            Ok(subject) => subject,
            Err(fault) => {
                let mut judgement = Judgement::wrong(fault);
                if let Err(malformed) = allocation.check_shape(&case.machine, &case.function) {
                    judgement.symptom = Symptom::Stated(Gist::of(&malformed.to_string()));
                }
                return judgement;
            }
        };
        let ask = |&oracle: &Oracle| (oracle, self.ask(oracle, &subject, ran));
        let mut judgement = combine(self.oracles.iter().map(ask));
        judgement.unreachable_blocks = (case.function.blocks.len() - subject.blocks().len()) as u64;
        if let Some(fault) = &mut judgement.fault
            && self.executes()
            && !matches!(checker::check(&subject), Outcome::Wrong(_))
        {
            debug_assert_ne!(fault.rule, Rule::Malformed);
            fault.message += AT_ODDS;
            judgement.message += AT_ODDS;
            judgement.symptom = Symptom::OnProcessor(fault.rule);
        }
        judgement
    }

    fn ask(&self, oracle: Oracle, subject: &Subject, ran: Option<&Outcome>) -> Outcome {
        match (oracle, ran) {
            (Oracle::Checker, _) => checker::check(subject),
            (Oracle::Smt, _) => {
                address_space::unless_refused(|| smt::check(subject, self.smt_limit))
            }
            (Oracle::Interp, _) => interp::explore(subject, WALKS),
            (Oracle::Exec, Some(outcome)) => outcome.clone(),
            (Oracle::Exec, None) => exec::run(&[subject]).remove(0),
        }
    }

    /// Shows that a valid case has an allocation.
    pub(crate) fn witness(&self, case: &Case) -> Result<(), NoWitness> {
        let witness =
            regproof_gen::witness(&case.machine, &case.function).map_err(NoWitness::NotFound)?;
        let judgement = self.verify(case, &witness);
        if judgement.verdict != Verdict::Verified {
            return Err(NoWitness::NotVerified(judgement.message));
        }
        Ok(())
    }

    /// The same judge with the checker in place of `exec`, and without Z3 if the checker is there
    /// to decide the same question.
    pub(crate) fn quick(&self) -> Self {
        let mut quick = self.clone();
        if self.executes() || self.oracles.contains(&Oracle::Checker) {
            quick.oracles.retain(|&oracle| oracle == Oracle::Interp);
            quick.oracles.insert(0, Oracle::Checker);
        }
        quick
    }

    /// The quickest judge that finds this failure again.
    pub(crate) fn for_showing(&self, failure: &Judgement) -> Self {
        if failure.is_between_oracles() { self.clone() } else { self.quick() }
    }

    /// Checks that the tools are there for cases on this machine.
    pub(crate) fn require(&self, machine: &Machine) -> Result<(), Error> {
        if self.executes() {
            exec::require(machine)?;
        }
        Ok(())
    }

    pub(crate) fn executes(&self) -> bool {
        self.oracles.contains(&Oracle::Exec)
    }
}
