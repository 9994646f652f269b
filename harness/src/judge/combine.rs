//! Makes one verdict of several oracles' answers.

use regproof_ir::Verdict;
use regproof_oracle::Outcome;

use super::judgement::Judgement;
use crate::cause::Symptom;
use crate::oracle::Oracle;

/// Verified only if there is an answer, and every answer is `Right`.
pub fn combine(outcomes: impl Iterator<Item = (Oracle, Outcome)>) -> Judgement {
    let mut any_asked = false;
    let mut proved_by = None;
    let mut first_refutation = None;
    let mut undecided = None;
    for (oracle, outcome) in outcomes {
        any_asked = true;
        match outcome {
            Outcome::Right if oracle.proves() => proved_by = Some(oracle),
            // An oracle that tries only some paths contradicts nobody by seeing no fault.
            Outcome::Right => {}
            Outcome::Wrong(fault) => {
                first_refutation.get_or_insert((oracle, fault));
            }
            Outcome::Unknown(why) => undecided = Some(why),
            Outcome::Inconsistent(why) => return Judgement::stated(Verdict::Disagreement, &why),
        }
    }

    if let Some((refuter, fault)) = first_refutation {
        let Some(prover) = proved_by else { return Judgement::wrong(fault) };
        let message = format!(
            "`{prover}` finds the allocation right, and `{refuter}` finds it wrong: {fault}"
        );
        let judgement = Judgement::new(Verdict::Disagreement, Symptom::OraclesDiffer, message);
        return Judgement { fault: Some(fault), ..judgement };
    }
    match undecided {
        Some(why) => Judgement::stated(Verdict::Unknown, &why),
        None if any_asked => Judgement::verified(),
        None => Judgement::new(Verdict::Unknown, Symptom::NoOracle, Symptom::NoOracle),
    }
}

#[cfg(test)]
mod tests {
    use regproof_ir::{Fault, Rule, Site};

    use super::*;

    #[test]
    fn only_a_unanimous_right_is_verified() {
        use {Oracle::*, Outcome::Right};
        let fault = || Outcome::Wrong(Fault::new(Rule::Slot, Site::Function, "a fault".into()));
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
