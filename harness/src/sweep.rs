//! Takes numbered cases through the workers, until they or the time run out.
//!
//! Compilers and `exec` work on batches of cases, and a batch can't be left half way without
//! losing it. So a worker that has a deadline takes only as many cases as it has time for.

use std::ops::{ControlFlow, Range};
use std::time::{Duration, Instant};

use regproof_ir::{Case, Features};
use regproof_setup::Error;

use crate::history::History;
use crate::ordered::{self, Desk};
use crate::setup::Setup;
use crate::worker::{OVERTIME, Worker};

/// A run over numbered jobs, each of which is one case.
pub(crate) struct Sweep<'a> {
    pub setup: &'a Setup,
    pub jobs: Range<u64>,
    pub deadline: Option<Instant>,
    /// The jobs below this number are run even if the time is up.
    pub untimed: u64,
}

/// What a run does for each job.
pub(crate) trait Job: Sync {
    type Outcome: Send;

    /// The job's case, for allocators that take `features`, or `None` if the job is void.
    fn case(&self, job: u64, features: Features) -> Result<Option<Case>, Error>;

    fn examine(&self, worker: &mut Worker, job: u64, case: &Case) -> Self::Outcome;
}

/// A job's outcome, if it is not void. An error waits for its turn, as any result does.
type Delivery<J> = Result<Option<<J as Job>::Outcome>, Error>;

impl Sweep<'_> {
    /// Gives `receive` the outcomes in order of job, until it breaks or a case can't be had.
    pub fn run<J: Job>(
        &self,
        job: &J,
        mut receive: impl FnMut(J::Outcome) -> Result<ControlFlow<()>, Error> + Send,
    ) -> Result<(), Error> {
        self.run_past_errors(job, |outcome| receive(outcome?))
    }

    /// The same, but it is for `receive` to say what a case that can't be had means.
    pub fn run_past_errors<J: Job>(
        &self,
        job: &J,
        mut receive: impl FnMut(Result<J::Outcome, Error>) -> Result<ControlFlow<()>, Error> + Send,
    ) -> Result<(), Error> {
        let receive = |delivery: Delivery<J>| match delivery.transpose() {
            Some(outcome) => receive(outcome),
            None => Ok(ControlFlow::Continue(())),
        };
        ordered::at_desk(self.setup, self.jobs.start, |desk| self.work(desk, job), receive)
    }

    fn work<J: Job>(&self, desk: &Desk<Delivery<J>>, job: &J) -> Result<(), Error> {
        let mut worker = Worker::start(self.setup)?;
        worker.deadline = self.deadline;
        let features = worker.features();
        worker.history = History::new(Box::new(move |number| job.case(number, features).ok()?));
        let mut batch = if self.deadline.is_some() { 1 } else { self.setup.batch() };
        loop {
            let start = Instant::now();
            let claimed = desk.claim(batch);
            let claimed = claimed.start..claimed.end.min(self.jobs.end);
            if claimed.is_empty() || self.is_late(claimed.start, Duration::ZERO) {
                return Ok(());
            }
            let cases: Vec<_> = claimed.clone().map(|number| job.case(number, features)).collect();
            worker.prepare(cases.iter().flatten().flatten().cloned());
            for (number, case) in claimed.clone().zip(cases) {
                // To leave a batch loses the later results of every worker, so it gets overtime.
                if desk.is_closed() || self.is_late(number, OVERTIME) {
                    return Ok(());
                }
                let examine = |case: Case| job.examine(&mut worker, number, &case);
                desk.deliver(number, case.map(|case| case.map(examine)))?;
                worker.history.push(number);
            }
            if let Some(deadline) = self.deadline {
                let left = deadline.saturating_duration_since(Instant::now());
                let untimed_left = self.untimed.saturating_sub(claimed.end);
                batch = next_batch(batch, start.elapsed(), left).max(untimed_left);
                batch = batch.min(self.setup.batch());
            }
        }
    }

    fn is_late(&self, job: u64, grace: Duration) -> bool {
        job >= self.untimed && self.deadline.is_some_and(|end| Instant::now() >= end + grace)
    }
}

/// How many cases to take after `last` took `took`. Cases vary much in size, so it grows by steps,
/// and plans for only half of the time that is left.
fn next_batch(last: u64, took: Duration, left: Duration) -> u64 {
    let affordable = last as f64 * left.as_secs_f64() / (2.0 * took.as_secs_f64());
    (affordable as u64).clamp(1, 4 * last)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_grow_by_steps_and_shrink_towards_the_deadline() {
        let seconds = Duration::from_secs;
        assert_eq!(next_batch(4, seconds(1), seconds(3600)), 16);
        assert_eq!(next_batch(64, seconds(8), seconds(4)), 16);
        assert_eq!(next_batch(64, seconds(8), seconds(0)), 1);
        assert_eq!(next_batch(1, seconds(0), seconds(0)), 1);
    }
}
