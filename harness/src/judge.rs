//! From the oracles' answers, or an allocator's failure, to one verdict.
//!
//! A result is verified only if every oracle asked says so.

use regproof_ir::{AllocError, Allocation, Allocator, Case, Machine, Verdict};
use regproof_oracle::exec;
use regproof_oracle::{Fault, Outcome, Rule, Subject, Usage, checker, interp, smt};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::llvm::Evidence;
use crate::runner::{allocate, takes};

/// The paths that the interpreter runs when it is asked as an oracle.
const WALKS: u32 = 32;
const AT_ODDS: &str =
    "; the checker sees no fault, so the machine file may not match the processor";

/// A way to verify an allocation.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[non_exhaustive]
pub enum Oracle {
    /// The symbolic checker.
    Checker,
    /// Z3.
    Smt,
    /// The interpreter, on some paths.
    Interp,
    /// A real processor, or QEMU, on some paths.
    Exec,
}

impl Oracle {
    /// Whether its "right" holds for every path.
    pub(crate) fn proves(self) -> bool {
        matches!(self, Oracle::Checker | Oracle::Smt)
    }
}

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

/// A verdict, and the grounds for it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Judgement {
    /// The verdict.
    pub verdict: Verdict,
    /// Why, unless it is verified.
    pub message: String,
    /// The fault that an oracle found.
    pub fault: Option<Fault>,
    /// What the allocator gave, if that fits the function.
    pub allocation: Option<Allocation>,
    /// If the result was MIR. The fault's sites are then not those of the case.
    pub(crate) mir: Option<Box<Evidence>>,
    /// The fault shows on the processor, and not in the model.
    pub(crate) only_when_run: bool,
}

impl Judgement {
    pub(crate) fn new(verdict: Verdict, message: impl ToString) -> Self {
        Self {
            verdict,
            message: message.to_string(),
            fault: None,
            allocation: None,
            mir: None,
            only_when_run: false,
        }
    }

    fn wrong(fault: Fault) -> Self {
        Self { fault: Some(fault.clone()), ..Self::new(Verdict::Wrong, fault) }
    }

    pub(crate) fn malformed(why: &str) -> Self {
        Self::new(Verdict::Wrong, format_args!("the allocation is malformed: {why}"))
    }

    /// Whether the oracles differ on it, so that the allocator may not be at fault.
    pub(crate) fn is_between_oracles(&self) -> bool {
        self.verdict == Verdict::Disagreement || self.only_when_run
    }

    /// What the allocation costs, if it is verified.
    pub(crate) fn usage(&self, case: &Case) -> Option<Usage> {
        let verified = self.allocation.as_ref().filter(|_| self.verdict == Verdict::Verified);
        let usage = verified.map(|allocation| Usage::of(&case.machine, &case.function, allocation));
        usage.or_else(|| self.mir.as_ref()?.usage)
    }

    /// The rule that a wrong allocation breaks.
    pub fn rule(&self) -> Option<Rule> {
        (self.verdict == Verdict::Wrong)
            .then(|| self.fault.as_ref().map_or(Rule::Malformed, |fault| fault.rule))
    }
}

impl Judge {
    /// A judge that asks these oracles.
    pub fn new(oracles: impl IntoIterator<Item = Oracle>) -> Self {
        Self { oracles: oracles.into_iter().collect(), ..Self::default() }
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
        Ok(if self.executes() { exec::require(machine) } else { Ok(()) }?)
    }

    pub(crate) fn executes(&self) -> bool {
        self.oracles.contains(&Oracle::Exec)
    }

    fn ask(&self, oracle: Oracle, subject: &Subject, ran: Option<&Outcome>) -> Outcome {
        match oracle {
            Oracle::Checker => checker::check(subject),
            Oracle::Smt => smt::check(subject, self.smt_limit),
            Oracle::Interp => interp::explore(subject, WALKS),
            Oracle::Exec => ran.cloned().unwrap_or_else(|| exec::run(&[subject]).remove(0)),
        }
    }

    /// Verifies an allocation of a case's function. The allocation may be anything at all.
    pub fn verify(&self, case: &Case, allocation: &Allocation) -> Judgement {
        self.verify_after(case, allocation, None)
    }

    /// `ran` is the answer of `exec`, if the allocation has been run with others.
    fn verify_after(
        &self,
        case: &Case,
        allocation: &Allocation,
        ran: Option<&Outcome>,
    ) -> Judgement {
        match Subject::new(&case.machine, &case.function, allocation) {
            Ok(subject) => {
                let ask = |&oracle: &Oracle| (oracle, self.ask(oracle, &subject, ran));
                let mut judgement = combine(self.oracles.iter().map(ask));
                if let Some(fault) = judgement.fault.as_mut().filter(|_| self.executes())
                    && !matches!(checker::check(&subject), Outcome::Wrong(_))
                {
                    fault.message += AT_ODDS;
                    judgement.message += AT_ODDS;
                    judgement.only_when_run = true;
                }
                judgement
            }
            Err(fault) => Judgement::wrong(fault),
        }
    }

    /// Runs an allocator on a case, and judges what it does.
    pub fn attempt(&self, allocator: &mut dyn Allocator, case: &Case) -> Judgement {
        self.assess(
            case,
            takes(allocator.features(), case).and_then(|()| allocate(allocator, case)),
        )
    }

    pub(crate) fn assess(&self, case: &Case, result: Result<Allocation, AllocError>) -> Judgement {
        self.assess_after(case, result, None)
    }

    pub(crate) fn assess_after(
        &self,
        case: &Case,
        result: Result<Allocation, AllocError>,
        ran: Option<&Outcome>,
    ) -> Judgement {
        let error = match result {
            Ok(allocation) => {
                let judgement = self.verify_after(case, &allocation, ran);
                let fits = judgement.rule() != Some(Rule::Malformed);
                return Judgement { allocation: fits.then_some(allocation), ..judgement };
            }
            Err(error) => error,
        };
        let verdict = match &error {
            AllocError::Malformed(why) => return Judgement::malformed(why),
            AllocError::Unsupported(what) => return Judgement::new(Verdict::Unsupported, what),
            AllocError::GaveUp(_) => Verdict::GaveUp,
            AllocError::Crash(_) => Verdict::Crash,
            AllocError::Timeout(_) => Verdict::Timeout,
            _ => return Judgement::new(Verdict::Unknown, error),
        };
        // To fail on a function that can't be allocated is no fault.
        match self.quick().witness(case) {
            Ok(()) => Judgement::new(verdict, error),
            Err(why) => Judgement::new(
                Verdict::Unknown,
                format_args!(
                    "the function may have no allocation: regproof {why}; `regproof optimal` decides it\nThe allocator: {error}"
                ),
            ),
        }
    }

    /// Shows that the case has an allocation, or says why that failed.
    pub(crate) fn witness(&self, case: &Case) -> Result<(), String> {
        let witness = regproof_gen::witness(&case.machine, &case.function);
        match self.verify(case, &witness.map_err(|error| error.to_string())?) {
            Judgement { verdict: Verdict::Verified, .. } => Ok(()),
            other => Err(format!("tried one that does not verify: {}", other.message)),
        }
    }
}

fn combine(outcomes: impl Iterator<Item = (Oracle, Outcome)>) -> Judgement {
    let (mut asked, mut proved, mut refuted, mut unknown) = (false, None, None, None);
    for (oracle, outcome) in outcomes {
        asked = true;
        match outcome {
            Outcome::Right if oracle.proves() => proved = Some(oracle),
            Outcome::Right => {}
            Outcome::Wrong(fault) => refuted = refuted.or(Some((oracle, fault))),
            Outcome::Unknown(why) => unknown = Some(why),
            Outcome::Inconsistent(why) => return Judgement::new(Verdict::Disagreement, why),
        }
    }
    match (proved, refuted, unknown) {
        (Some(right), Some((wrong, fault)), _) => Judgement {
            verdict: Verdict::Disagreement,
            message: format!(
                "`{right}` finds the allocation right, and `{wrong}` finds it wrong: {fault}"
            ),
            ..Judgement::wrong(fault)
        },
        (None, Some((_, fault)), _) => Judgement::wrong(fault),
        (_, None, Some(why)) => Judgement::new(Verdict::Unknown, why),
        (_, None, None) if asked => Judgement::new(Verdict::Verified, ""),
        (_, None, None) => Judgement::new(Verdict::Unknown, "no oracle was asked"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault() -> Outcome {
        let text = "regproof 1\nmachine x86-64\nfunction f\nb0:\n ret";
        let (case, _) = Case::from_text("f", text).unwrap();
        Outcome::Wrong(
            Subject::new(&case.machine, &case.function, &Allocation::default()).err().unwrap(),
        )
    }

    #[test]
    fn only_a_unanimous_right_is_verified() {
        use {Oracle::*, Outcome::Right};
        let unknown = || Outcome::Unknown("limit".into());
        for (outcomes, verdict) in [
            (vec![(Checker, Right), (Smt, Right)], Verdict::Verified),
            (vec![(Checker, Right), (Smt, unknown())], Verdict::Unknown),
            (vec![(Checker, fault()), (Smt, unknown())], Verdict::Wrong),
            (vec![(Checker, fault()), (Interp, Right)], Verdict::Wrong),
            (vec![(Checker, Right), (Smt, fault())], Verdict::Disagreement),
            (vec![(Checker, Right), (Interp, fault())], Verdict::Disagreement),
            (vec![(Smt, Outcome::Inconsistent("x".into()))], Verdict::Disagreement),
            (vec![], Verdict::Unknown),
        ] {
            assert_eq!(combine(outcomes.clone().into_iter()).verdict, verdict, "{outcomes:?}");
        }
    }
}
