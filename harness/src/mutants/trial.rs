//! Asks each oracle alone about one mutant, and holds its answer against what is known.

use regproof_ir::{Allocation, Case, Rule, Verdict};
use regproof_oracle::mutate::{Mutant, Mutation, Truth};
use regproof_oracle::{Subject, Valid};

use crate::cause::Symptom;
use crate::finding::{Finding, OWN, UNSAVED};
use crate::judge::{Judge, Judgement};
use crate::oracle::Oracle;

/// What became of one mutant.
pub struct Trial {
    pub kind: Mutation,
    pub truth: Truth,
    pub verdicts: Vec<(Oracle, Verdict)>,
    /// Whether it is refused before any oracle is asked.
    pub breaks_shared_rule: bool,
    /// For the first oracle that got it wrong.
    pub finding: Option<Finding>,
}

impl Trial {
    /// Tries a mutant of case number `index` on each of the judge's oracles.
    pub fn of(judge: &Judge, case: &Case, index: u64, kind: Mutation, mutant: Mutant) -> Self {
        let mut answers = Vec::new();
        for &oracle in &judge.oracles {
            let alone = Judge { oracles: vec![oracle], ..judge.clone() };
            answers.push((oracle, alone.verify(case, &mutant.allocation)));
        }
        let breaks_shared_rule = Valid::new(&case.machine, &case.function)
            .is_ok_and(|valid| Subject::new(valid, &mutant.allocation).is_err());
        let expected = expected_verdict(mutant.truth, &answers);
        let mut finding = None;
        if let Some((oracle, answer)) =
            answers.iter().find(|(oracle, answer)| is_mistake(*oracle, answer.verdict, expected))
        {
            let symptom = Symptom::MutantMisjudged {
                oracle: *oracle,
                answer: answer.verdict,
                kind,
                expected,
            };
            finding = Some(mistake_finding(case, index, mutant.allocation, symptom, answer));
        }
        let verdicts = answers.iter().map(|(oracle, answer)| (*oracle, answer.verdict)).collect();
        Self { kind, truth: mutant.truth, verdicts, breaks_shared_rule, finding }
    }
}

fn expected_verdict(truth: Truth, answers: &[(Oracle, Judgement)]) -> Verdict {
    // A wrong value is only ever reported once the interpreter has seen it, so that report shows a
    // mutant to be harmful even though the interpreter's own search missed the path.
    let was_replayed = answers.iter().any(|(_, answer)| answer.rule() == Some(Rule::WrongValue));
    if truth == Truth::Harmful || (truth == Truth::NotSeenToFail && was_replayed) {
        Verdict::Wrong
    } else {
        Verdict::Verified
    }
}

/// An oracle that only tries some paths may miss a fault. None may raise a false alarm.
fn is_mistake(oracle: Oracle, answer: Verdict, expected: Verdict) -> bool {
    answer != expected && (oracle.proves() || expected == Verdict::Verified)
}

fn mistake_finding(
    case: &Case,
    index: u64,
    allocation: Allocation,
    symptom: Symptom,
    answer: &Judgement,
) -> Finding {
    // An oracle that could not decide has not contradicted anything.
    let verdict =
        if answer.verdict == Verdict::Unknown { Verdict::Unknown } else { Verdict::Disagreement };
    let cause = symptom.to_string();
    let message = format!("{cause}\n{}", answer.message);
    let judgement = Judgement::new(verdict, symptom, message.trim_end());

    let mut case = case.clone();
    case.allocation = Some(allocation);
    case.sort_edits();
    let mut finding = Finding::on(&case, Some(&case.to_source(UNSAVED)), &judgement, OWN, cause);
    // Mutants are not reduced, so the shortest stands for its cause.
    finding.rank = (finding.text.len(), index);
    finding
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    #[test]
    fn an_oracle_that_verifies_a_harmful_mutant_is_a_finding_if_it_claims_proof() {
        let text = "regproof 1\nmachine x86-64\nfunction f\nallocation
            b0:\n op def v0:gr64 @rax\n ret use v0 @rax";
        let (case, _) = Case::from_text("f", text).unwrap();
        let right = case.allocation.as_ref().unwrap();
        let apply = |kind: Mutation| kind.apply(&case.machine, &case.function, right, 0);
        let kind = Mutation::iter().find(|&kind| apply(kind).is_some()).unwrap();
        // The allocation is right, so an oracle seems to miss the harm that it is said to do.
        let trial = |oracle, truth| {
            let mut mutant = apply(kind).unwrap();
            mutant.allocation = right.clone();
            mutant.truth = truth;
            Trial::of(&Judge::new([oracle]), &case, 0, kind, mutant)
        };
        let finding = trial(Oracle::Checker, Truth::Harmful).finding.unwrap();
        assert_eq!(finding.kind, Verdict::Disagreement);
        assert_eq!(
            finding.cause,
            format!("`checker` answers verified for a `{kind}` mutant that should be wrong")
        );
        assert!(trial(Oracle::Interp, Truth::Harmful).finding.is_none());
        assert!(trial(Oracle::Checker, Truth::Right).finding.is_none());
    }
}
