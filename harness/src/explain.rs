//! Turns a result that is not verified into a finding: its cause, and a small case that shows it.

use std::time::{Duration, Instant};

use regproof_ir::Verdict;
use regproof_setup::{Error, Nature};
use rustc_hash::FxHashMap;

use crate::cause::{Cause, Symptom, Traits, Variety};
use crate::claims::Claims;
use crate::finding::{Finding, Reduced, UNSAVED, exhibit};
use crate::fingerprint::Fingerprint;
use crate::history::{self, History};
use crate::inquiry::{Evidence, Inquiry};
use crate::record::Hit;
use crate::reference::Reference;
use crate::retrial::Launcher;
use crate::runner::Runner;
use crate::shrinker::{Failing, Shrinker};

/// The longest that a run spends on reducing one case. Only a slow or hanging allocator gets near.
const REDUCTION_TIME: Duration = Duration::from_secs(30);
/// The longest that it spends on finding what a failure depends on.
const INQUIRY_TIME: Duration = Duration::from_secs(30);

/// What a worker has learnt of one allocator, and need not find out again.
#[derive(Default)]
pub(crate) struct Learnt {
    /// The best rank of a case that was seen to fail each time. The tally shows no case of a worse
    /// rank, so no such case is put to that test.
    steady: FxHashMap<(Fingerprint, Variety), (usize, u64)>,
    /// For each symptom that has been unsteady, the finding that stands for all its unsteady hits.
    unsteady: Vec<(Symptom, Finding)>,
}

/// One allocator of a worker, and all that it takes to explain a result of it.
pub(crate) struct Explainer<'a> {
    pub launcher: Launcher<'a>,
    /// The process that the run's cases go to.
    pub runner: &'a mut Runner,
    pub reference: Option<&'a mut Reference>,
    pub history: &'a History<'a>,
    pub learnt: &'a mut Learnt,
    /// When a reduction that is only for show must end.
    pub last_moment: Option<Instant>,
}

/// A result, and the number of its case in the run.
struct Original {
    failing: Failing,
    index: u64,
}

impl Explainer<'_> {
    pub fn explain(mut self, failing: Failing, index: u64, claims: &Claims) -> Hit {
        let verdict = failing.judgement.verdict;
        let symptom = &failing.judgement.symptom;
        let mut deadline = Instant::now() + REDUCTION_TIME;
        // A vague symptom gets its cause from the reduction, which must therefore be finished
        // even if the run's time is up. Any other is reduced only once for each variety.
        if !symptom.is_vague() {
            let name = self.launcher.contender.name();
            let id = Fingerprint::of_finding(verdict, name, &symptom.to_string());
            let variety = Variety::of(symptom, index);
            if !claims.claim(&id, &variety, index) {
                return Hit::Again(id, variety);
            }
            if let Some(last_moment) = self.last_moment {
                deadline = deadline.min(last_moment);
            }
        }

        let original = Original { failing, index };
        // A command may be unable to run twice at once, and must then make do with one process.
        if self.can_retry(&original.failing)
            && let Ok(finding) = self.explain_afresh(&original, deadline)
        {
            return Hit::Grouped(Box::new(finding));
        }
        let mut shown = original.failing.clone();
        if verdict.is_finding() {
            let setup = self.launcher.setup;
            let reference = self.reference.as_deref_mut();
            let mut shrinker = Shrinker { setup, reference, deadline: Some(deadline) };
            shown = shrinker.reduce_in(self.runner, &shown);
        }
        let scribe = Scribe { launcher: self.launcher, own_name: self.runner.name(), deadline };
        Hit::Grouped(Box::new(scribe.finding(&original, Evidence::steady(shown))))
    }

    /// A compiler starts afresh for each batch, and what timed out has had a second process already.
    fn can_retry(&self, failing: &Failing) -> bool {
        let judgement = &failing.judgement;
        self.launcher.contender.nature() == Nature::Allocator
            && judgement.verdict.is_finding()
            && judgement.verdict != Verdict::Timeout
            && !judgement.is_between_oracles()
    }

    fn explain_afresh(&mut self, original: &Original, deadline: Instant) -> Result<Finding, Error> {
        let launcher = self.launcher;
        let symptom = &original.failing.judgement.symptom;
        let scribe = Scribe { launcher, own_name: self.runner.name(), deadline };
        let reference = self.reference.as_deref_mut();
        let mut inquiry = Inquiry {
            launcher,
            shrinker: Shrinker { setup: launcher.setup, reference, deadline: Some(deadline) },
            judge: &launcher.setup.judge.for_showing(&original.failing.judgement),
            history: self.history,
            deadline: Instant::now() + INQUIRY_TIME,
        };
        if let Some((_, finding)) = self.learnt.unsteady.iter().find(|(its, _)| its == symptom)
            && !inquiry.retrial(&original.failing).is_steady()?
        {
            return Ok(finding.clone());
        }

        if let Some(reduced) = inquiry.reduce_afresh(&original.failing)? {
            let finding = scribe.finding(original, Evidence::steady(reduced.clone()));
            let key = (finding.id.clone(), finding.variety.clone());
            if self.learnt.steady.get(&key).is_some_and(|best| *best < finding.rank) {
                return Ok(finding);
            }
            if inquiry.retrial(&reduced).is_steady()? {
                self.learnt.steady.insert(key, finding.rank);
                return Ok(finding);
            }
            inquiry.deadline = Instant::now() + INQUIRY_TIME;
        }

        // What is left is reduced only for show.
        if let Some(last_moment) = self.last_moment {
            inquiry.shrinker.deadline = Some(deadline.min(last_moment));
        }
        let finding = scribe.finding(original, inquiry.investigate(&original.failing)?);
        if finding.depends_on.is_some() {
            self.learnt.unsteady.push((symptom.clone(), finding.clone()));
        }
        Ok(finding)
    }
}

/// Writes up the evidence against one allocator.
struct Scribe<'a> {
    launcher: Launcher<'a>,
    /// The name by which `expect` lines know it.
    own_name: String,
    /// A reduction that reached it was cut short.
    deadline: Instant,
}

impl Scribe<'_> {
    fn finding(&self, original: &Original, evidence: Evidence) -> Finding {
        let Evidence { failing: Failing { case, judgement }, depends_on, earlier } = evidence;
        let symptom = &original.failing.judgement.symptom;
        let cause_of = |symptom: &Symptom| match depends_on {
            Some(_) => Cause::Unsteady(symptom.clone()).to_string(),
            None => Cause::of(symptom, &case).to_string(),
        };
        let cause = cause_of(symptom);
        let version_1_cause = cause_of(&symptom.as_version_1());
        let traits = Traits::of(&case);
        let variety = match depends_on {
            Some(_) => Variety::Unsteady,
            None => Variety::of(symptom, original.index),
        };

        let (mut case, judgement) =
            exhibit(case, judgement, &self.launcher.setup.judge, &self.own_name);
        if depends_on.is_some() {
            // As a regression test, the file alone would not fail.
            case.expect.retain(|line| line.from.is_none());
        }
        let source = case.to_source(UNSAVED);
        let allocator = self.launcher.contender.name();
        let mut finding = Finding::on(&case, Some(&source), &judgement, allocator, cause);
        finding.version_1_cause = version_1_cause;
        finding.origin = original.failing.case.function.name.to_string();
        let size = if symptom.is_vague() { finding.text.len() } else { 0 };
        finding.rank = (size, original.index);
        let is_telling = depends_on.is_none() && (symptom.is_vague() || !variety.is_whole());
        if is_telling && Instant::now() <= self.deadline {
            finding.reduced = Some(Reduced { symptom: symptom.to_string(), traits });
        }
        finding.variety = variety;
        finding.depends_on = depends_on;
        if !earlier.is_empty() {
            finding.attachment = Some(history::attachment(&earlier));
        }
        finding
    }
}
