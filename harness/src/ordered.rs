//! Hands numbered jobs to the workers, and takes their results back in order.
//!
//! So a run's tally is the same at any number of workers, and at every moment it covers exactly
//! the jobs below some number: that is all that a resumed run needs to know.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use regproof_setup::start_fork_servers;

use crate::{Error, Setup};

struct Queue<T, R> {
    next: u64,
    early: BTreeMap<u64, T>,
    receive: R,
}

/// Runs jobs from number `first` up, until one gives nothing, `receive` breaks or the run is
/// stopped. `start` makes each worker's function from a job's number to its result. A worker takes
/// `batch` jobs in a row.
pub(crate) fn run<T: Send, W: FnMut(u64) -> Option<T>>(
    setup: &Setup,
    first: u64,
    batch: u64,
    start: impl Fn() -> Result<W, Error> + Sync,
    receive: impl FnMut(T) -> Result<ControlFlow<()>, Error> + Send,
) -> Result<(), Error> {
    let (next_job, ended) = (AtomicU64::new(first), AtomicBool::new(false));
    let queue = Mutex::new(Queue { next: first, early: BTreeMap::new(), receive });
    let is_over = || ended.load(Ordering::Relaxed) || setup.is_stopped();
    let work = || {
        let mut job = start()?;
        let starts = std::iter::repeat_with(|| next_job.fetch_add(batch, Ordering::Relaxed));
        for number in starts.flat_map(|start| start..start + batch).take_while(|_| !is_over()) {
            let Some(result) = job(number) else { break };
            let Ok(mut queue) = queue.lock() else { break };
            let Queue { next, early, receive } = &mut *queue;
            early.insert(number, result);
            // A job that was stopped half way has a result that must not count.
            while let Some(result) = early.remove(next).filter(|_| !is_over()) {
                *next += 1;
                let flow = receive(result);
                ended.fetch_or(!matches!(flow, Ok(ControlFlow::Continue(()))), Ordering::Relaxed);
                let _ = flow?;
            }
        }
        Ok(())
    };
    let _fork_servers = start_fork_servers(setup.allocators.iter().chain(&setup.reference))?;
    let outcomes = setup.pool()?.broadcast(|_| {
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        ended.fetch_or(!matches!(result, Ok(Ok(()))), Ordering::Relaxed);
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    outcomes.into_iter().collect()
}
