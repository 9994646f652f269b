//! Hands numbered jobs to the workers, and takes their results back in order.
//!
//! So a run's tally is the same at any number of workers, and at every moment it covers exactly
//! the jobs below some number: that is all that a resumed run needs to know.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use regproof_setup::{Error, start_fork_servers};

use crate::setup::Setup;

/// Takes each result in turn, and says whether to go on.
type Receive<'a, T> = dyn FnMut(T) -> Result<ControlFlow<()>, Error> + Send + 'a;

/// Where workers get their jobs, and leave their results.
pub(crate) struct Desk<'a, T> {
    setup: &'a Setup,
    next_job: AtomicU64,
    ended: AtomicBool,
    inbox: Mutex<Inbox<'a, T>>,
}

struct Inbox<'a, T> {
    /// The number of the result that is due.
    due: u64,
    /// The results that came before their turn.
    early: BTreeMap<u64, T>,
    receive: &'a mut Receive<'a, T>,
}

impl<T> Desk<'_, T> {
    /// Takes the next `count` jobs.
    pub fn claim(&self, count: u64) -> Range<u64> {
        let first = self.next_job.fetch_add(count, Ordering::Relaxed);
        first..first + count
    }

    /// Whether no more results will be taken.
    pub fn is_closed(&self) -> bool {
        self.ended.load(Ordering::Relaxed) || self.setup.is_stopped()
    }

    /// Leaves a job's result, and passes on all whose turn has come.
    pub fn deliver(&self, job: u64, result: T) -> Result<(), Error> {
        // The lock is poisoned only if another worker panicked, and that panic ends the run.
        let Ok(mut inbox) = self.inbox.lock() else { return Ok(()) };
        let Inbox { due, early, receive } = &mut *inbox;
        early.insert(job, result);
        // A job that was stopped half way has a result that must not count.
        while !self.is_closed()
            && let Some(result) = early.remove(due)
        {
            *due += 1;
            let flow = receive(result);
            if !matches!(flow, Ok(ControlFlow::Continue(()))) {
                self.ended.store(true, Ordering::Relaxed);
                return flow.map(drop);
            }
        }
        Ok(())
    }
}

/// Runs `work` on every worker's thread, with jobs numbered from `first`. An error or a panic of
/// one closes the desk for all.
pub(crate) fn at_desk<T: Send>(
    setup: &Setup,
    first: u64,
    work: impl Fn(&Desk<T>) -> Result<(), Error> + Sync,
    mut receive: impl FnMut(T) -> Result<ControlFlow<()>, Error> + Send,
) -> Result<(), Error> {
    let desk = Desk {
        setup,
        next_job: AtomicU64::new(first),
        ended: AtomicBool::new(false),
        inbox: Mutex::new(Inbox { due: first, early: BTreeMap::new(), receive: &mut receive }),
    };
    let _fork_servers = start_fork_servers(setup.allocators.iter().chain(&setup.reference))?;
    let outcomes = setup.pool()?.broadcast(|_| {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(&desk)));
        if !matches!(outcome, Ok(Ok(()))) {
            desk.ended.store(true, Ordering::Relaxed);
        }
        outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))
    });
    outcomes.into_iter().collect()
}

/// Runs jobs from number 0 up, until one gives nothing, `receive` breaks or the run is stopped.
/// `start` makes each worker's function from a job's number to its result.
pub(crate) fn run<T: Send, W: FnMut(u64) -> Option<T>>(
    setup: &Setup,
    start: impl Fn() -> Result<W, Error> + Sync,
    receive: impl FnMut(T) -> Result<ControlFlow<()>, Error> + Send,
) -> Result<(), Error> {
    let work = |desk: &Desk<T>| {
        let mut run_job = start()?;
        while !desk.is_closed() {
            let job = desk.claim(1).start;
            let Some(result) = run_job(job) else { break };
            desk.deliver(job, result)?;
        }
        Ok(())
    };
    at_desk(setup, 0, work, receive)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_come_in_order_and_end_where_the_receiver_breaks() {
        let mut setup = Setup::new([]);
        setup.jobs = std::num::NonZero::new(4);
        let mut received = Vec::new();
        let receive = |job| {
            received.push(job);
            Ok(if job == 500 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        };
        run(&setup, || Ok(Some), receive).unwrap();
        assert_eq!(received, (0..=500).collect::<Vec<_>>());
    }
}
