//! Runs a gate, and writes its baseline.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Instant;

use regproof_ir::{Features, Verdict};
use regproof_setup::{Contender, Error};

use super::jobs::{Jobs, Replay};
use super::outcome::Gated;
use super::tally::{Sameness, Tally};
use crate::baseline::{Baseline, Stored, Stream, compare_costs};
use crate::budget::Budget;
use crate::builds::Build;
use crate::cases::Cases;
use crate::excuses::Excuses;
use crate::files::Holds;
use crate::finding::Finding;
use crate::input;
use crate::output::Output;
use crate::setup::Setup;
use crate::status::Status;
use crate::summary::Summary;
use crate::sweep::Sweep;
use crate::worker::Worker;

/// A gate, ready to run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gate {
    /// The oracles, any reference, and the allocator: only the first is run.
    pub setup: Setup,
    /// The files and folders to replay. Their own allocations are ignored.
    pub corpus: Vec<PathBuf>,
    /// The fresh cases.
    pub cases: Cases,
    /// How many of those to run. The corpus and the baseline's cases are run in any event.
    pub budget: Budget,
    /// The file of known findings and costs.
    pub baseline: Option<PathBuf>,
    /// Write that file from this run, instead of reading it.
    pub update_baseline: bool,
    /// The fraction by which a target's cost may exceed the baseline's.
    pub tolerance: f64,
    /// Where it saves the cases that fail.
    pub output: Output,
}

/// What the allocator says of itself, and what it runs from.
struct Identity {
    /// What it takes.
    features: Features,
    /// What it and the reference both take, which is what is generated.
    generated: Features,
    build: Build,
}

impl Gate {
    /// A gate of a thousand fresh cases, with no corpus and no baseline.
    pub fn new(allocator: Contender) -> Self {
        Self {
            setup: Setup::new([allocator]),
            corpus: Vec::new(),
            cases: Cases::default(),
            budget: Budget::Cases(1000),
            baseline: None,
            update_baseline: false,
            tolerance: 0.02,
            output: Output::Memory,
        }
    }

    /// Runs it, and shows `watch` the tally after each case.
    pub fn run(&self, watch: &mut (dyn FnMut(&Summary) + Send)) -> Result<Gated, Error> {
        self.setup.require(&self.cases)?;
        let mut setup = self.setup.clone();
        setup.allocators.truncate(1);
        let to_read = self.baseline.as_deref().filter(|_| !self.update_baseline);
        let baseline = to_read.map(Baseline::read).transpose()?;
        let excuses = Excuses { baseline, ..Excuses::default() };
        let files = input::find(&self.corpus)?;
        let mut gated = Gated { allocator: setup.allocators[0].name().into(), ..Gated::default() };
        let identity = self.identify(&setup, &excuses, &mut gated.summary)?;

        let start = Instant::now();
        let (fresh, deadline) = self.budget.ends(start, 0.0);
        let replay = match (&excuses.baseline, to_read) {
            (Some(baseline), Some(path)) => {
                Replay::of(baseline, path, &self.cases, identity.generated, fresh)?
            }
            _ => None,
        };
        let jobs = Jobs { setup: &setup, files, fresh: &self.cases, replay, excuses };
        let untimed = jobs.required();
        let end = jobs.count(fresh).max(untimed);
        let sweep = Sweep { setup: &setup, jobs: 0..end, deadline, untimed };
        let baseline = jobs.excuses.baseline.as_ref();
        let mut tally = Tally::new(gated, baseline, jobs.replay.is_none());
        sweep.run(&jobs, |tried| {
            if let Some(report) = tally.note(tried) {
                let mut save = |found: &mut _| self.output.save_case(&setup, found);
                tally.gated.summary.record_saving(report, &mut save)?;
            }
            tally.gated.summary.seconds = start.elapsed().as_secs_f64();
            watch(&tally.gated.summary);
            Ok(ControlFlow::Continue(()))
        })?;
        tally.gated.summary.interrupted = setup.is_stopped();

        if let Some(baseline) = baseline {
            tally.hold_to_baseline(self.sameness(baseline, &identity), self.tolerance);
        } else if let Some(path) = &self.baseline
            && !setup.is_stopped()
        {
            self.write_baseline(path, identity, &mut tally)?;
        }
        let mut gated = tally.gated;
        self.output.conclude(&mut gated.summary)?;
        for file in &mut gated.corpus {
            let list = if file.known { &gated.summary.known } else { &gated.summary.findings };
            let is_its_entry = |entry: &Finding| {
                Some(&entry.id) == file.finding.as_ref() && entry.variety == file.variety
            };
            let counts_it = |found: &&Finding| found.variants.iter().any(is_its_entry);
            if let Some(group) = list.iter().find(counts_it) {
                file.finding = Some(group.id.clone());
            }
        }
        gated.known = std::mem::take(&mut gated.summary.known);
        gated.passed = gated.status() == Status::Clean;
        Ok(gated)
    }

    fn identify(
        &self,
        setup: &Setup,
        excuses: &Excuses,
        summary: &mut Summary,
    ) -> Result<Identity, Error> {
        let mut worker = Worker::start(setup)?;
        excuses.note_features(&worker, summary);
        let build = if self.baseline.is_some() { worker.build_of(0) } else { Build::default() };
        Ok(Identity { features: worker.features_of(0), generated: worker.features(), build })
    }

    fn sameness(&self, baseline: &Baseline, identity: &Identity) -> Sameness {
        let allocator = &self.setup.allocators[0];
        if baseline.stored.allocator != allocator.name() {
            return Sameness::Different;
        }
        let Some(stream) = &baseline.stored.generated else {
            // Version 1 records no files. What is built in has at least no others.
            return if allocator.is_self_contained() {
                Sameness::Likely
            } else {
                Sameness::Different
            };
        };
        if !baseline.stored.build.is_same(&identity.build) {
            Sameness::Different
        } else if allocator.is_self_contained() {
            Sameness::Certain
        } else if stream.is_like(&self.cases, identity.generated) {
            Sameness::Likely
        } else {
            Sameness::Different
        }
    }

    /// Writes what this run saw, and then judges the run as the next one would be judged.
    fn write_baseline(
        &self,
        path: &Path,
        identity: Identity,
        tally: &mut Tally,
    ) -> Result<(), Error> {
        let gated = &mut tally.gated;
        let mut stored = Stored {
            allocator: gated.allocator.clone(),
            features: identity.features.iter().collect(),
            build: identity.build,
            generated: Some(Stream::new(&self.cases, identity.generated, tally.fresh)),
            ..Stored::default()
        };
        stored.record(&gated.summary.findings, &tally.seen);
        Holds::Baseline.write(path, &stored)?;

        gated.costs = compare_costs(&Baseline::new(stored), &tally.seen, 0.0);
        gated.summary.excuse(|found| found.kind != Verdict::Disagreement);
        for file in &mut gated.corpus {
            file.known =
                gated.summary.known.iter().any(|found| Some(&found.id) == file.finding.as_ref());
        }
        // The baseline has these as verified, so their lines can excuse nothing.
        for line in &mut gated.stale_expectations {
            line.would_excuse = false;
        }
        Ok(())
    }
}
