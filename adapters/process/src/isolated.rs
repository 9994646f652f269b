//! A Rust allocator in a forked child, which may abort, overflow its stack or hang as it likes.
//!
//! Forking needs no second program, so it works from a `#[test]` too, with a closure that makes the
//! allocator. Each worker has an [`Isolated`] with a child of its own, and they all get their
//! children from the one [`ForkServer`] of the allocator's [`Isolator`].

use std::io;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use regproof_ir::backend::{Answer, Backend, Crash, Failure};
use regproof_ir::{Allocation, Allocator, Case, Features};

use crate::address_space;
use crate::child::{Child, Inheritance};
use crate::fork_server::ForkServer;
use crate::forked_allocator::{Reply, SentMachines, answer_requests};
use crate::framing::{Framing, from_frame, to_frame};
use crate::limits::Limits;

/// A way to make one Rust allocator, and the fork server whose children run it.
pub struct Isolator {
    make: Box<dyn Fn() -> Box<dyn Allocator> + Send + Sync>,
    /// The server lasts only while a run holds it, so the next run sees our process as it is then.
    server: Mutex<Weak<ForkServer>>,
}

impl Isolator {
    /// An isolator of the allocators that `make` returns. This starts no process.
    pub fn new<A: Allocator + 'static>(make: impl Fn() -> A + Send + Sync + 'static) -> Self {
        Self { make: Box::new(move || Box::new(make())), server: Mutex::default() }
    }

    /// The running server, or else a new one. A run calls this before it starts its workers, and
    /// holds the result until they have ended.
    pub fn server(&self) -> io::Result<Arc<ForkServer>> {
        let mut running = self.server.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(server) = running.upgrade() {
            return Ok(server);
        }
        let server = self.new_server()?;
        *running = Arc::downgrade(&server);
        Ok(server)
    }

    fn new_server(&self) -> io::Result<Arc<ForkServer>> {
        address_space::share_with_children();
        ForkServer::start(&|ends| answer_requests(ends, &self.make)).map(Arc::new)
    }
}

/// Runs an allocator in a child process. A panic, a death or a hang there is a [`Failure`].
///
/// What the allocator prints is kept only for the message about its death.
pub struct Isolated {
    isolator: Arc<Isolator>,
    name: String,
    features: Features,
    limits: Limits,
    /// From the first request until the child misbehaves.
    running: Option<Running>,
    source: Source,
    /// The server that `source` names, once a child has been needed.
    server: Option<Arc<ForkServer>>,
}

struct Running {
    child: Child,
    machines: SentMachines,
}

/// The server that children come from. It changes after each time-out.
///
/// The shared server is forked before our workers start, but the program that calls us may have
/// threads of its own, as a test runner does. If one of them held a lock just then, every child of
/// that server hangs on it. A time-out is tried twice before it is a finding, so the second try is
/// given a copy of our process from another moment.
#[derive(Clone, Copy)]
enum Source {
    /// The isolator's.
    Shared,
    /// One that is forked for this worker alone.
    Spare,
}

impl Isolated {
    /// An allocator is made here once, for the name and the features, and then only in children.
    pub fn new(isolator: Arc<Isolator>, limits: Limits) -> Self {
        let sample = (isolator.make)();
        Self {
            isolator,
            name: sample.name(),
            features: sample.features(),
            limits,
            running: None,
            source: Source::Shared,
            server: None,
        }
    }

    fn allocate(&mut self, case: &Case) -> Result<Allocation, Failure> {
        let exhausted_before = address_space::exhausted_children();
        let result = self.ask_child(case);
        // A child has the limit on memory that we have, and starts with all that we have mapped.
        // So to reach that limit is no fault of its allocator.
        if let Some(limit) = address_space::limit()
            && let Err(failure @ (Failure::Crashed(_) | Failure::NotRun(_))) = &result
        {
            let could_not_fork = matches!(failure, Failure::NotRun(_));
            if could_not_fork || address_space::exhausted_children() != exhausted_before {
                address_space::exit_if_guarded();
                return Err(Failure::NotRun(format!("out of memory under `{limit}`")));
            }
            address_space::exit_if_exhausted();
        }
        result
    }

    fn ask_child(&mut self, case: &Case) -> Result<Allocation, Failure> {
        // The child is put back only after a proper reply. Any other way out of here kills it.
        let mut running = match self.running.take() {
            Some(running) => running,
            None => {
                self.start().map_err(|error| Failure::NotRun(format!("can't fork: {error}")))?
            }
        };
        let request = to_frame(&running.machines.request(&case.machine, &case.function));
        let timeout = self.limits.time_for(&case.function);
        let frame = running.child.exchange(&request, Framing::Frames, timeout);
        if let Err(Failure::TimedOut(_)) = frame {
            self.change_source();
        }
        let reply: Reply = from_frame(&frame?).ok_or(Crash::Garbled)?;
        self.running = Some(running);
        Ok(reply?)
    }

    fn start(&mut self) -> io::Result<Running> {
        let server = match (&self.server, self.source) {
            (Some(server), _) => server,
            (None, Source::Shared) => self.server.insert(self.isolator.server()?),
            (None, Source::Spare) => self.server.insert(self.isolator.new_server()?),
        };
        let child = Child::start(server, Inheritance::OurMemory, self.limits.memory)?;
        Ok(Running { child, machines: SentMachines::default() })
    }

    fn change_source(&mut self) {
        self.server = None;
        self.source = match self.source {
            Source::Shared => Source::Spare,
            Source::Spare => Source::Shared,
        };
    }
}

impl Backend for Isolated {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn features(&self) -> Features {
        self.features
    }

    fn answer(&mut self, cases: &[&Case]) -> Vec<Answer> {
        cases.iter().map(|case| Answer::timed(|| self.allocate(case))).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use regproof_ir::{AllocError, Function, Machine};

    use super::*;

    /// Takes a lock, and leaves every operand nowhere.
    struct Locking(Arc<Mutex<()>>);

    impl Allocator for Locking {
        fn name(&self) -> String {
            "locking".into()
        }

        fn features(&self) -> Features {
            Features::NONE
        }

        fn allocate(&mut self, _: &Machine, function: &Function) -> Result<Allocation, AllocError> {
            let _held = self.0.lock().unwrap();
            Ok(Allocation::new(function))
        }
    }

    fn locking(lock: &Arc<Mutex<()>>) -> Arc<Isolator> {
        let lock = Arc::clone(lock);
        Arc::new(Isolator::new(move || Locking(Arc::clone(&lock))))
    }

    #[test]
    fn a_server_is_shared_while_it_is_held_and_no_longer() {
        let isolator = locking(&Arc::default());
        let server = isolator.server().unwrap();
        assert!(Arc::ptr_eq(&server, &isolator.server().unwrap()));
        drop(server);
        assert!(isolator.server.lock().unwrap().upgrade().is_none());
    }

    #[test]
    fn a_lock_that_was_held_when_the_server_started_costs_one_try() {
        let (case, _) =
            Case::from_text("f", "regproof 1\nmachine x86-64\nfunction f\nb0:\nret").unwrap();
        let lock = Arc::default();
        let isolator = locking(&lock);
        let held = lock.lock().unwrap();
        let _server = isolator.server().unwrap();
        drop(held);

        let hasty = Limits { timeout: Duration::from_millis(200), ..Limits::default() };
        let mut isolated = Isolated::new(isolator, hasty);
        assert!(matches!(isolated.allocate(&case), Err(Failure::TimedOut(_))));
        isolated.limits.timeout = Duration::from_secs(600);
        assert_eq!(isolated.allocate(&case).unwrap(), Allocation::new(&case.function));
    }
}
