//! A campaign: generated cases, each through every allocator and oracle, until a budget is spent.

use std::num::NonZero;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use regproof_gen::{Generator, Profile, Target};
use regproof_ir::{Case, Features, Machine};
use serde::{Deserialize, Serialize};

use crate::finding::Fingerprint;
use crate::record::Report;
use crate::store::{Plan, Store};
use crate::worker::{Claims, Worker};
use crate::{Contender, Error, Output, Setup, Summary, ordered};

/// How much of a resumable run a `kill -9` can undo.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(2);

/// When a campaign ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Budget {
    /// After this many cases, over all targets and all shards.
    Cases(u64),
    /// After this much time, over all the runs that it is resumed in.
    Time(Duration),
}

impl Budget {
    /// The number of the first case not to run, and the time to stop at, for a run that starts
    /// with some seconds spent.
    pub(crate) fn ends(self, start: Instant, spent: f64) -> (u64, Option<Instant>) {
        match self {
            Budget::Cases(count) => (count, None),
            Budget::Time(time) => {
                let spent = Duration::try_from_secs_f64(spent).unwrap_or_default();
                (u64::MAX, start.checked_add(time.saturating_sub(spent)))
            }
        }
    }
}

/// One of several parts of a campaign, which share no case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    index: u32,
    count: NonZero<u32>,
}

impl Shard {
    /// The whole campaign.
    pub const WHOLE: Self = Self { index: 0, count: NonZero::<u32>::MIN };

    /// Part `index` of `count`. Parts are counted round, so 0 to 3 and 1 to 4 both name all of four.
    pub fn new(index: u32, count: u32) -> Option<Self> {
        let count = NonZero::new(count).filter(|count| index <= count.get())?;
        Some(Self { index: index % count, count })
    }

    /// The number of parts.
    pub fn count(self) -> u32 {
        self.count.get()
    }

    /// The number in the campaign of this shard's case number `own`. Each round of cases is dealt
    /// from a different shard on, so that no shard is left with just one of the targets.
    pub(crate) fn case(self, own: u64) -> u64 {
        let count = u64::from(self.count.get());
        let turn = (own.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) + u64::from(self.index);
        own.saturating_mul(count).saturating_add(turn % count)
    }
}

/// The cases of a campaign.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cases {
    /// The targets, which take turns.
    pub targets: Vec<Target>,
    /// What the cases are rich in.
    pub profile: Profile,
    /// About how many instructions each has, if that is not to vary.
    pub insts: Option<u32>,
    /// The seed.
    pub seed: u64,
}

impl Default for Cases {
    fn default() -> Self {
        let machines = Machine::BUILTIN.into_iter().filter_map(|name| Machine::builtin(name, None));
        Self {
            targets: machines.map(Target::Machine).collect(),
            profile: Profile::Swarm,
            insts: None,
            seed: 0,
        }
    }
}

impl Cases {
    /// Case number `index`, for allocators that take `features`. There must be a target.
    pub fn get(&self, index: u64, features: Features) -> Case {
        let target = &self.targets[(index % self.targets.len() as u64) as usize];
        let mut generator = Generator::new(target.clone());
        (generator.features, generator.profile, generator.insts) =
            (features, self.profile, self.insts);
        generator.case(self.seed, index)
    }
}

/// A campaign, ready to run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Campaign {
    /// The allocators and the oracles.
    pub setup: Setup,
    /// The cases.
    pub cases: Cases,
    /// When it ends.
    pub budget: Budget,
    /// It also ends once it has this many findings.
    pub max_findings: Option<NonZero<usize>>,
    /// The part of it to run here.
    pub shard: Shard,
    /// Where it keeps what it finds.
    pub output: Output,
}

impl Campaign {
    /// A campaign of a thousand cases for the three built-in machines, kept in memory.
    pub fn new(allocators: impl IntoIterator<Item = Contender>) -> Self {
        Self {
            setup: Setup::new(allocators),
            cases: Cases::default(),
            budget: Budget::Cases(1000),
            max_findings: None,
            shard: Shard::WHOLE,
            output: Output::Memory,
        }
    }

    /// Runs it. Findings are no error: they are in the summary.
    pub fn run(&self) -> Result<Summary, Error> {
        self.run_watched(&mut |_| {})
    }

    /// Runs it, and shows `watch` the tally after each case.
    pub fn run_watched(&self, watch: &mut (dyn FnMut(&Summary) + Send)) -> Result<Summary, Error> {
        self.setup.require(&self.cases)?;
        let (store, mut summary) = Store::open(&self.output, self.plan(), &self.setup)?;
        let claims = Claims::default();
        summary.listed().for_each(|finding| _ = claims.claim(&finding.id, finding.rank.1));
        let (start, earlier) = (Instant::now(), summary.seconds);
        let (last_case, deadline) = self.budget.ends(start, earlier);
        let (first, batch) = (summary.cases, self.setup.batch());
        let begin = || {
            let mut worker = Worker::start(&self.setup)?;
            worker.deadline = deadline;
            let (features, claims) = (worker.features(), &claims);
            Ok(move |own| {
                let index = self.shard.case(own);
                (index < last_case && deadline.is_none_or(|end| Instant::now() < end)).then(|| {
                    if (own - first) % batch == 0 {
                        let next = (own..own + batch)
                            .map(|own| self.shard.case(own))
                            .take_while(|&index| index < last_case);
                        worker.prepare(next.map(|index| self.cases.get(index, features)));
                    }
                    worker.examine(&self.cases.get(index, features), index, claims)
                })
            })
        };
        let mut saved = start;
        ordered::run(&self.setup, first, batch, begin, |report: Report| {
            let mut news = false;
            summary.record_saving(report, &mut |finding| {
                news = true;
                store.save_case(finding)
            })?;
            summary.seconds = earlier + start.elapsed().as_secs_f64();
            if news || saved.elapsed() > CHECKPOINT_INTERVAL {
                store.save_state(&summary)?;
                saved = Instant::now();
            }
            watch(&summary);
            let enough = self.max_findings.is_some_and(|most| summary.findings.len() >= most.get());
            Ok(if enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        summary.seconds = earlier + start.elapsed().as_secs_f64();
        summary.interrupted = self.setup.is_stopped();
        summary.sort();
        store.save_state(&summary)?;
        Ok(summary)
    }

    fn plan(&self) -> Plan {
        let target = |target: &Target| {
            let (name, regs) = match target {
                Target::Machine(machine) if !machine.is_builtin() => {
                    let name =
                        format!("{} ({})", machine.name(), Fingerprint::of(&[&machine.to_text()]));
                    (name, machine.register_limit())
                }
                Target::Machine(machine) => (machine.name().into(), machine.register_limit()),
                Target::Synthetic(regs) => (target.name().into(), *regs),
                _ => (target.name().into(), None),
            };
            regs.map_or_else(|| name.clone(), |regs| format!("{name} with {regs} registers"))
        };
        Plan {
            seed: self.cases.seed,
            targets: self.cases.targets.iter().map(target).collect(),
            profile: self.cases.profile,
            insts: self.cases.insts,
            allocators: self
                .setup
                .allocators
                .iter()
                .map(|contender| contender.name().into())
                .collect(),
            reference: self.setup.reference.as_ref().map(|contender| contender.name().into()),
            oracles: self.setup.judge.oracles.clone(),
            shard: self.shard,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Shard;

    #[test]
    fn shards_share_out_every_case_once_and_each_meets_every_target() {
        for (count, first) in [(1, 0), (3, 0), (3, 1), (4, 1), (12, 0)] {
            let shards = (first..first + count).map(|index| Shard::new(index, count).unwrap());
            let mut all = Vec::new();
            for shard in shards {
                let cases: Vec<u64> = (0..50).map(|own| shard.case(own)).collect();
                assert!((0..3).all(|target| cases.iter().any(|case| case % 3 == target)));
                all.extend(cases);
            }
            all.sort_unstable();
            assert_eq!(all, (0..50 * u64::from(count)).collect::<Vec<_>>());
        }
    }
}
