//! The search for the optimum, as a backend.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use regproof_ir::backend::{Allocated, Answer, Backend, Failure, Refusal};
use regproof_ir::{Case, Features};
pub use regproof_optimum::{DEFAULT_RESOURCE_LIMIT, MODEL, Obstacle, Optimum};
use regproof_process::address_space;

use crate::contract::KernelContract;

/// What `--allocator` and `expect` lines call it.
pub const NAME: &str = "optimal";

/// A search under a limit.
pub struct Search {
    limit: u64,
    stop: Arc<AtomicBool>,
}

impl Search {
    /// A search that ends at Z3's resource limit, or when `stop` is set.
    pub fn new(limit: u64, stop: Arc<AtomicBool>) -> Self {
        Self { limit, stop }
    }

    /// What is known of a valid case's optimum, and how long that took.
    pub fn run(&self, case: &Case) -> (Optimum, Duration) {
        let start = Instant::now();
        let is_stopped = || self.stop.load(Ordering::Relaxed);
        let Case { machine, function, .. } = case;
        let contract = KernelContract::new(machine, function);
        let optimum = address_space::unless_refused(|| {
            regproof_optimum::solve(machine, function, &contract, self.limit, &is_stopped)
        });
        (optimum, start.elapsed())
    }
}

impl Backend for Search {
    fn name(&self) -> String {
        NAME.into()
    }

    fn features(&self) -> Features {
        Features::all()
    }

    fn answer(&mut self, cases: &[&Case]) -> Vec<Answer> {
        let mut answers = Vec::new();
        for case in cases {
            let (optimum, time) = self.run(case);
            answers.push(answer(case, optimum, time));
        }
        answers
    }
}

/// What a search found, in the form in which any allocator's answer is judged.
pub fn answer(case: &Case, optimum: Optimum, time: Duration) -> Answer {
    let result = match optimum {
        Optimum::Proved(allocation, cost) => Ok(Allocated::Cheapest { allocation, cost }),
        Optimum::AtLeast(at_least) => Err(Failure::SearchLimit { at_least }),
        Optimum::Impossible(obstacle) => Err(Failure::GaveUp(explain(case, obstacle))),
        Optimum::Beyond(why) => Err(Failure::Refused(Refusal::Stated(why.to_string()))),
    };
    Answer { result, time, reproducer: None }
}

/// Why a case has no allocation, in one sentence.
pub fn explain(case: &Case, Obstacle { inst, alone }: Obstacle) -> String {
    let insts = &case.function.insts;
    let starts_packet = insts.get(inst + 1).is_some_and(|next| next.joined);
    let packet = if starts_packet { "the packet at " } else { "" };
    let why = if alone {
        "no form and no places meet its constraints"
    } else {
        "what it reads can't be kept until then, or brought to where it must be"
    };
    let opcode = &insts[inst].opcode;
    format!("{packet}instruction {}, `{opcode}`, can't be allocated: {why}", inst.index())
}
