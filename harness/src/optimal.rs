//! The optimum of one case, with the bounds that other allocations give.
//!
//! The search gives the lower bound. An upper bound comes only from an allocation that the oracles
//! have verified, the search's own included, so the optimum is never proved on the search's word.

use std::path::Path;
use std::time::{Duration, Instant};

use regproof_ir::{Allocation, Case, Label, Site, Source, Verdict};
use regproof_oracle::Usage;
use regproof_setup::optimum::{self, NAME, Obstacle, Optimum, Search, explain};
use regproof_setup::{Contender, Error};
use serde::Serialize;

use crate::finding::{OWN, with_remarks};
use crate::input::{self, Input};
use crate::judge::Judgement;
use crate::record::{Hit, Judged, Report};
use crate::setup::Setup;
use crate::status::Status;
use crate::summary::Summary;
use crate::worker::Worker;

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
        let Input { mut case, source, .. } = Input::read(path)?;
        let start = Instant::now();
        setup.judge.require(&case.machine)?;
        let own = case.allocation.take();
        case.expect.clear();
        let mut verified = other_allocations(&case, own, setup)?;

        let (found, time) = Search::new(setup.optimum_limit, setup.stop.clone()).run(&case);
        let (lower, obstacle) = match found {
            Optimum::Proved(_, bound) | Optimum::AtLeast(bound) => (bound, None),
            Optimum::Impossible(obstacle) => (0, Some(obstacle)),
            Optimum::Beyond(_) => (0, None),
        };
        let judgement = setup.judge.assess((&case).into(), optimum::answer(&case, found, time));
        let mut summary = tally(path, setup, &case, &judgement, time)?;
        let search_message = judgement.message.clone();
        // The sort is stable, so the search's own allocation wins a tie.
        if let Some(searched) = Verified::of(NAME, &case, judgement) {
            verified.insert(0, searched);
        }
        verified.sort_by_key(|one| one.usage.cost);
        let upper = verified.first().map(|best| best.usage.cost);
        let knowledge = Knowledge::of(lower, upper, obstacle);

        let mut lines = vec![knowledge.headline(&case, source, path)];
        // The drawing of an obstacle says all that the search's message does.
        if !search_message.is_empty() && knowledge.obstacle().is_none() {
            lines.push(search_message);
        }
        if !verified.is_empty() {
            lines.push(list_costs(&verified));
        }
        lines.push(format!("The model: {}", optimum::MODEL));

        summary.seconds = start.elapsed().as_secs_f64();
        summary.interrupted = setup.is_stopped();
        let mut optimized = Self {
            summary,
            optimality: knowledge.optimality(),
            lower,
            upper,
            allocator: None,
            usage: None,
            instruction: knowledge.obstacle().map(|obstacle| obstacle.inst.index()),
            model: optimum::MODEL,
            message: lines.join("\n"),
            text: None,
        };
        if let Some(best) = verified.into_iter().next() {
            case.allocation = Some(best.allocation);
            optimized.allocator = Some(best.author.into());
            optimized.usage = Some(best.usage);
            optimized.text = Some(with_remarks(&case.to_text(), lines));
        }
        Ok(optimized)
    }

    /// Clean if the optimum is proved. A case with no allocation counts as a finding.
    pub fn status(&self) -> Status {
        if !self.summary.findings.is_empty() {
            return Status::Findings;
        }
        match self.optimality {
            Optimality::Proved => Status::Clean,
            Optimality::Bounded => Status::Undecided,
            Optimality::Unallocatable => Status::Findings,
        }
    }
}

/// An allocation that the oracles have verified, and whose cost is therefore an upper bound.
struct Verified<'a> {
    author: &'a str,
    usage: Usage,
    allocation: Allocation,
}

impl<'a> Verified<'a> {
    fn of(author: &'a str, case: &Case, judgement: Judgement) -> Option<Self> {
        let usage = judgement.usage(case)?;
        Some(Self { author, usage, allocation: judgement.allocation? })
    }
}

/// The file's `own` allocation and those of the set-up's allocators, as far as they are right.
fn other_allocations<'a>(
    case: &Case,
    own: Option<Allocation>,
    setup: &'a Setup,
) -> Result<Vec<Verified<'a>>, Error> {
    let mut verified = Vec::new();
    if let Some(own) = own {
        verified.extend(Verified::of(OWN, case, setup.judge.allocated(case, own, None)));
    }
    let mut worker = Worker::start(setup)?;
    for (which, contender) in setup.allocators.iter().enumerate() {
        let (_, judgement) = worker.attempt(which, case);
        verified.extend(Verified::of(contender.name(), case, judgement));
    }
    Ok(verified)
}

fn list_costs(verified: &[Verified]) -> String {
    let costs: Vec<String> =
        verified.iter().map(|one| format!("{} {}", one.author, one.usage.cost)).collect();
    format!("Costs: {}.", costs.join(", "))
}

/// What the two bounds come to.
#[derive(Clone, Copy)]
enum Knowledge {
    Proved {
        cost: u64,
    },
    Between {
        lower: u64,
        upper: u64,
    },
    AtLeast {
        lower: u64,
    },
    /// An allocator did better than the search thinks possible, by means that the model lacks.
    OutsideModel {
        cost: u64,
    },
    Unallocatable(Obstacle),
}

impl Knowledge {
    fn of(lower: u64, upper: Option<u64>, obstacle: Option<Obstacle>) -> Self {
        match (upper, obstacle) {
            (None, Some(obstacle)) => Self::Unallocatable(obstacle),
            (None, None) => Self::AtLeast { lower },
            (Some(cost), None) if cost == lower => Self::Proved { cost },
            (Some(upper), None) if upper > lower => Self::Between { lower, upper },
            (Some(cost), _) => Self::OutsideModel { cost },
        }
    }

    fn optimality(self) -> Optimality {
        match self {
            Self::Proved { .. } => Optimality::Proved,
            Self::Between { .. } | Self::AtLeast { .. } | Self::OutsideModel { .. } => {
                Optimality::Bounded
            }
            Self::Unallocatable(_) => Optimality::Unallocatable,
        }
    }

    fn obstacle(self) -> Option<Obstacle> {
        match self {
            Self::Unallocatable(obstacle) => Some(obstacle),
            _ => None,
        }
    }

    /// `source` is the text of the file at `path`, if that is in the `.rp` format.
    fn headline(self, case: &Case, source: Option<Source>, path: &Path) -> String {
        match self {
            Self::Proved { cost } => format!("The optimum is {cost}, proved."),
            Self::Between { lower, upper } => format!(
                "The optimum is not proved. It is at least {lower}, and this allocation costs {upper}."
            ),
            Self::AtLeast { lower } => {
                format!("No allocation was verified. The optimum is at least {lower}.")
            }
            Self::OutsideModel { cost } => format!(
                "This allocation costs {cost}. It is outside the model, which has none so cheap."
            ),
            Self::Unallocatable(obstacle) => {
                let source = source.unwrap_or_else(|| input::as_text(case, path));
                let label = Label { site: Site::Inst(obstacle.inst), text: String::new() };
                source.render(&explain(case, obstacle), &[label], &[]).trim_end().into()
            }
        }
    }
}

/// The summary of a run in which the search is the only allocator, and this its only case.
fn tally(
    path: &Path,
    setup: &Setup,
    case: &Case,
    judgement: &Judgement,
    time: Duration,
) -> Result<Summary, Error> {
    let mut judged = Judged::new(NAME, case, judgement, time);
    if judgement.verdict != Verdict::Verified {
        let setup = Setup { allocators: vec![Contender::optimal()], ..setup.clone() };
        let file = format!("{} as allocated", path.display());
        let cause = judgement.symptom.to_string();
        let worker = Worker::start(&setup)?;
        let mut finding = worker.finding(0, case.clone(), judgement.clone(), &file, cause);
        finding.locate(path, &setup);
        judged.hit = Some(Hit::Single(Box::new(finding)));
    }
    let mut summary = Summary::default();
    summary.record(Report::new(case, vec![judged]));
    Ok(summary)
}
