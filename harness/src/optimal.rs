//! The optimum of one case, with the bounds that other allocations give.

use std::path::Path;
use std::time::{Duration, Instant};

use regproof_ir::{Allocation, Case, Label, Site, Source, Verdict};
use regproof_oracle::Usage;
use regproof_setup::optimum::{self, NAME, Obstacle, Optimum, Search, explain};
use serde::Serialize;

use crate::finding::{OWN, with_remarks};
use crate::record::{Hit, Judged, Report};
use crate::worker::Worker;
use crate::{Contender, Error, Input, Judgement, Setup, Status, Summary};

/// How much is known of the optimum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Optimality {
    /// A verified allocation meets the lower bound.
    Proved,
    /// Only the bounds are known.
    Bounded,
    /// The model has no allocation, and no allocator found one.
    Unallocatable,
}

/// What is known of the cheapest allocation of one case.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Optimized {
    /// The search's own result, as that of an allocator.
    #[serde(flatten)]
    pub summary: Summary,
    /// How much is known.
    pub optimality: Optimality,
    /// No allocation in the model costs less.
    pub lower: u64,
    /// The cost of the cheapest verified allocation.
    pub upper: Option<u64>,
    /// Where that comes from: `optimal`, another allocator, or `file`.
    pub allocator: Option<String>,
    /// What it does.
    pub usage: Option<Usage>,
    /// The index of the instruction that can't be allocated.
    pub instruction: Option<usize>,
    /// The allocations that the bound ranges over.
    pub model: &'static str,
    /// All this in words. An instruction that can't be allocated is drawn on the case.
    pub message: String,
    /// The case with the cheapest verified allocation, and the message as comments.
    pub text: Option<String>,
}

impl Optimized {
    /// Searches the case in a file. The file's own allocation and the set-up's allocators give
    /// upper bounds.
    pub fn of(path: &Path, setup: &Setup) -> Result<Self, Error> {
        let (Input { mut case, source, .. }, start) = (Input::read(path)?, Instant::now());
        setup.judge.require(&case.machine)?;
        let own = case.allocation.take().map(|own| (OWN, setup.judge.allocated(&case, own, None)));
        case.expect.clear();
        let mut worker = Worker::start(setup)?;
        let names = setup.allocators.iter().map(Contender::name).enumerate();
        let rivals: Vec<_> =
            names.map(|(which, name)| (name, worker.attempt(which, &case).1)).collect();
        let (optimum, time) = Search::new(setup.optimum_limit, setup.stop.clone()).run(&case);
        let (lower, obstacle) = match optimum {
            Optimum::Proved(_, bound) | Optimum::AtLeast(bound) => (bound, None),
            Optimum::Impossible(obstacle) => (0, Some(obstacle)),
            Optimum::Beyond(_) => (0, None),
        };
        let judgement = setup.judge.assess((&case).into(), optimum::answer(&case, optimum, time));
        let mut summary = tally(path, setup, &case, &judgement, time)?;
        let mut lines = Vec::from_iter(Some(judgement.message.clone()).filter(|m| !m.is_empty()));
        let all = [(NAME, judgement)].into_iter().chain(own).chain(rivals);
        let mut verified: Vec<(&str, Usage, Allocation)> = all
            .filter_map(|(name, judgement)| {
                Some((name, judgement.usage(&case)?, judgement.allocation?))
            })
            .collect();
        verified.sort_by_key(|(_, usage, _)| usage.cost);
        let costs = verified.iter().map(|(name, usage, _)| format!("{name} {}", usage.cost));
        let costs = format!("Costs: {}.", costs.collect::<Vec<_>>().join(", "));
        let best = verified.into_iter().next();
        let upper = best.as_ref().map(|(_, usage, _)| usage.cost);
        let (optimality, headline) = match (upper, obstacle) {
            (None, Some(obstacle)) => {
                let source = source
                    .unwrap_or_else(|| case.to_source(&format!("{} as text", path.display())));
                lines.clear();
                (Optimality::Unallocatable, draw(&case, &source, obstacle))
            }
            (None, None) => (
                Optimality::Bounded,
                format!("No allocation was verified. The optimum is at least {lower}."),
            ),
            (Some(upper), None) if upper == lower => {
                (Optimality::Proved, format!("The optimum is {lower}, proved."))
            }
            (Some(upper), None) if upper > lower => (
                Optimality::Bounded,
                format!(
                    "The optimum is not proved. It is at least {lower}, and this allocation costs {upper}."
                ),
            ),
            (Some(upper), _) => (
                Optimality::Bounded,
                format!(
                    "This allocation costs {upper}. It is outside the model, which has none so cheap."
                ),
            ),
        };
        lines.insert(0, headline);
        lines.extend(upper.map(|_| costs));
        lines.push(format!("The model: {}", optimum::MODEL));
        let (allocator, usage) =
            best.as_ref().map(|&(name, usage, _)| (name.into(), usage)).unzip();
        case.allocation = best.map(|(.., allocation)| allocation);
        (summary.seconds, summary.interrupted) =
            (start.elapsed().as_secs_f64(), setup.is_stopped());
        Ok(Self {
            summary,
            optimality,
            lower,
            upper,
            allocator,
            usage,
            instruction: obstacle.filter(|_| upper.is_none()).map(|obstacle| obstacle.inst.index()),
            model: optimum::MODEL,
            message: lines.join("\n"),
            text: upper.map(|_| with_remarks(&case.to_text(), lines)),
        })
    }

    /// Clean if the optimum is proved. A case with no allocation counts as a finding.
    pub fn status(&self) -> Status {
        match self.optimality {
            _ if !self.summary.findings.is_empty() => Status::Findings,
            Optimality::Proved => Status::Clean,
            Optimality::Bounded => Status::Undecided,
            Optimality::Unallocatable => Status::Findings,
        }
    }
}

fn draw(case: &Case, source: &Source, obstacle: Obstacle) -> String {
    let label = Label { site: Site::Inst(obstacle.inst), text: String::new() };
    source.render(&explain(case, obstacle), &[label], &[]).trim_end().into()
}

fn tally(
    path: &Path,
    setup: &Setup,
    case: &Case,
    judgement: &Judgement,
    time: Duration,
) -> Result<Summary, Error> {
    let (mut summary, mut judged) = (Summary::default(), Judged::new(NAME, case, judgement, time));
    if judgement.verdict != Verdict::Verified {
        let setup = Setup { allocators: vec![Contender::optimal()], ..setup.clone() };
        let (name, cause) =
            (format!("{} as allocated", path.display()), judgement.symptom.to_string());
        let mut finding =
            Worker::start(&setup)?.finding(0, case.clone(), judgement.clone(), &name, cause);
        finding.locate(path, &setup);
        judged.hit = Some(Hit::Single(Box::new(finding)));
    }
    summary.record(Report::new(case, vec![judged]));
    Ok(summary)
}
