//! Tries a case again in processes of its own, to learn whether it always fails.
//!
//! A worker's own process sees nothing but the run's cases, in order. So whatever state led to a
//! failure there can be built up again in a fresh process, from the worker's [`History`].

use std::time::{Duration, Instant};

use regproof_ir::Case;
use regproof_setup::{Contender, Error, Starter};

use crate::dependence::Dependence;
use crate::history::History;
use crate::judge::{Judge, Judgement};
use crate::runner::Runner;
use crate::setup::Setup;

/// A failure is steady if it shows in this many processes, and this many times in each.
const STEADY_PROCESSES: usize = 4;
const STEADY_REPEATS: usize = 4;
/// How often a case must fail after a history, and pass without it. Chance alone does that less
/// than once in ten thousand times, whatever its odds.
const HISTORY_CONFIRMATIONS: usize = 7;
/// The most histories that are tried in the search for a shorter one.
const SHORTER_HISTORIES: usize = 64;
/// The odds of a failure are taken from this many tries, or from more until there are enough failures.
const FEWEST_TRIES: u32 = 40;
const MOST_TRIES: u32 = 1000;
const ENOUGH_FAILURES: u32 = 3;

/// Starts fresh processes of one allocator.
#[derive(Clone, Copy)]
pub(crate) struct Launcher<'a> {
    pub setup: &'a Setup,
    pub contender: &'a Contender,
}

impl Launcher<'_> {
    pub fn start(self) -> Result<Runner, Error> {
        Runner::start(&mut Starter::new(self.setup.options()), self.contender)
    }

    /// A fresh process that has been given these requests.
    pub fn start_after(self, earlier: &[Case]) -> Result<Runner, Error> {
        let mut runner = self.start()?;
        for request in earlier.iter().take_while(|_| !self.setup.is_stopped()) {
            runner.ask(request);
        }
        Ok(runner)
    }
}

/// The processes for a series of tries of one case. Chance may be drawn once for a process, as the
/// seed of a hash is, or for each request. So fresh processes take turns with one that stays.
pub(crate) struct Tries<'a> {
    launcher: Launcher<'a>,
    earlier: &'a [Case],
    staying: Option<Runner>,
    made: u32,
}

impl<'a> Tries<'a> {
    /// Each process is first given the `earlier` requests.
    pub fn new(launcher: Launcher<'a>, earlier: &'a [Case]) -> Self {
        Self { launcher, earlier, staying: None, made: 0 }
    }

    pub fn attempt(&mut self, judge: &Judge, case: &Case) -> Result<(Judgement, Duration), Error> {
        self.made += 1;
        if self.made % 2 == 1 {
            return Ok(self.launcher.start_after(self.earlier)?.attempt(judge, case));
        }
        let runner = match self.staying.take() {
            Some(runner) => runner,
            None => self.launcher.start_after(self.earlier)?,
        };
        Ok(self.staying.insert(runner).attempt(judge, case))
    }
}

/// One failure, to be seen again.
pub(crate) struct Retrial<'a> {
    pub launcher: Launcher<'a>,
    pub judge: &'a Judge,
    pub case: &'a Case,
    pub failure: &'a Judgement,
    /// When searches give the best that they have.
    pub deadline: Instant,
}

impl Retrial<'_> {
    /// Whether a process fails as the first did.
    pub fn fails_in(&self, runner: &mut Runner) -> bool {
        self.is_same(&runner.attempt(self.judge, self.case).0)
    }

    fn is_same(&self, again: &Judgement) -> bool {
        // The first may have had other oracles, which can blame another rule in the same allocation.
        again.is_like(self.failure)
            || again.allocation.is_some() && again.allocation == self.failure.allocation
    }

    fn is_late(&self) -> bool {
        self.launcher.setup.is_stopped() || Instant::now() > self.deadline
    }

    /// Whether it fails each time, in several processes.
    pub fn is_steady(&self) -> Result<bool, Error> {
        for _ in 0..STEADY_PROCESSES {
            let mut runner = self.launcher.start()?;
            if !(0..STEADY_REPEATS).all(|_| self.fails_in(&mut runner)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn fails_after(&self, earlier: &[Case]) -> Result<bool, Error> {
        Ok(self.fails_in(&mut self.launcher.start_after(earlier)?))
    }

    /// Whether it always fails after these requests, and never without them.
    pub fn depends_on(&self, earlier: &[Case]) -> Result<bool, Error> {
        for _ in 0..HISTORY_CONFIRMATIONS {
            if self.fails_after(&[])? || !self.fails_after(earlier)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A short list of requests that the failure depends on, if there is one.
    pub fn find_history(&self, history: &History) -> Result<Option<Vec<Case>>, Error> {
        let Some(earlier) = self.failing_suffix(history)? else { return Ok(None) };
        let earlier = self.shorten(earlier)?;
        // An allocator that only counts its requests needs no other case than this one.
        if let Some(copies) = self.failing_copies(earlier.len())?
            && self.depends_on(&copies)?
        {
            return Ok(Some(copies));
        }
        Ok(if self.depends_on(&earlier)? { Some(earlier) } else { None })
    }

    /// The last request, the last two, the last four and so on: the first of those that will do.
    fn failing_suffix(&self, history: &History) -> Result<Option<Vec<Case>>, Error> {
        let mut length = 0;
        while length < history.len() && !self.is_late() {
            length = (2 * length).max(1);
            let earlier = history.last(length);
            if self.fails_after(&earlier)? {
                return Ok(Some(earlier));
            }
        }
        Ok(None)
    }

    /// Removes halves, then quarters and so on, as delta debugging does.
    fn shorten(&self, mut earlier: Vec<Case>) -> Result<Vec<Case>, Error> {
        let mut trials = 0;
        let mut chunk = earlier.len();
        while chunk > 1 {
            chunk = chunk.div_ceil(2);
            let mut start = 0;
            while start < earlier.len() && trials < SHORTER_HISTORIES && !self.is_late() {
                trials += 1;
                let end = earlier.len().min(start + chunk);
                let shorter = [&earlier[..start], &earlier[end..]].concat();
                if !shorter.is_empty() && self.fails_after(&shorter)? {
                    earlier = shorter;
                } else {
                    start = end;
                }
            }
        }
        Ok(earlier)
    }

    /// As many copies of the case as a fresh process gets right, if that is from one to `most`.
    fn failing_copies(&self, most: usize) -> Result<Option<Vec<Case>>, Error> {
        let mut runner = self.launcher.start()?;
        let passed = (0..=most).position(|_| self.fails_in(&mut runner));
        Ok(passed.filter(|&count| count > 0).map(|count| vec![self.case.clone(); count]))
    }

    /// How often it fails, when it is tried as `check --repeat` tries it.
    pub fn measure_chance(&self) -> Result<Dependence, Error> {
        let mut series = Tries::new(self.launcher, &[]);
        let mut failures = 0;
        let mut tries = 0;
        while tries < FEWEST_TRIES
            || failures < ENOUGH_FAILURES && tries < MOST_TRIES && !self.is_late()
        {
            tries += 1;
            if self.is_same(&series.attempt(self.judge, self.case)?.0) {
                failures += 1;
            }
        }
        if failures == 0 {
            return Ok(Dependence::Unknown { tries });
        }
        Ok(Dependence::Chance { failures, tries })
    }
}
