//! An allocator that a worker has started.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use regproof_ir::{AllocError, Allocation, Allocator, Case, Features};
use regproof_oracle::exec;
use regproof_oracle::{Outcome, Subject};

use crate::llvm::LlvmAllocator;
use crate::optimal::{self, Search};
use crate::{Judge, Judgement};

/// What an allocator did with a case.
pub(crate) struct Ready {
    /// If it was done ahead of its turn.
    case: Option<Arc<Case>>,
    result: Result<Allocation, AllocError>,
    time: Duration,
    ran: Option<Outcome>,
}

pub(crate) enum Runner {
    /// It answers with an allocation of the case.
    Plain(Box<dyn Allocator>, VecDeque<Ready>),
    /// It answers with MIR, which is judged against the MIR that it was given.
    Llvm(LlvmAllocator),
    /// It is Z3, which can't run in a forked child, and which keeps to a limit by itself.
    Optimal(Search),
}

impl Runner {
    /// The name by which `expect` lines know it.
    pub fn name(&self) -> String {
        match self {
            Self::Plain(allocator, _) => allocator.name(),
            Self::Llvm(allocator) => allocator.pass().to_string(),
            Self::Optimal(_) => optimal::NAME.into(),
        }
    }

    pub fn features(&self) -> Features {
        match self {
            Self::Plain(allocator, _) => allocator.features(),
            Self::Llvm(_) => regproof_llvm::features(),
            Self::Optimal(_) => Features::all(),
        }
    }

    /// Runs it on a case, and gives the judgement and the allocator's own time.
    pub fn attempt(&mut self, judge: &Judge, case: &Case) -> (Judgement, Duration) {
        match (takes(self.features(), case), self) {
            (Err(error), _) => (judge.assess(case, Err(error)), Duration::ZERO),
            (Ok(()), Self::Llvm(allocator)) => allocator.attempt(judge, case),
            (Ok(()), Self::Optimal(search)) => {
                let (optimum, time) = search.run(case);
                (optimal::judge(judge, case, optimum), time)
            }
            (Ok(()), Self::Plain(allocator, batch)) => {
                let ready = batch
                    .front()
                    .is_some_and(|ready| ready.is_for(case))
                    .then(|| batch.pop_front())
                    .flatten();
                let Ready { result, time, ran, .. } =
                    ready.unwrap_or_else(|| Ready::new(&mut **allocator, case));
                (judge.assess_after(case, result, ran.as_ref()), time)
            }
        }
    }
}

impl Ready {
    fn new(allocator: &mut dyn Allocator, case: &Case) -> Self {
        let start = Instant::now();
        let result = allocate(allocator, case);
        Self { case: None, result, time: start.elapsed(), ran: None }
    }

    fn is_for(&self, case: &Case) -> bool {
        self.case.as_ref().is_some_and(|own| {
            own.machine.id() == case.machine.id() && own.function == case.function
        })
    }
}

/// Allocates the cases that come next, and runs all the results in one program for each processor.
pub(crate) fn execute_ahead(
    runners: &mut [Runner],
    cases: &[Arc<Case>],
    is_stopped: impl Fn() -> bool,
) {
    let mut batch: Vec<&mut Ready> = Vec::new();
    for runner in runners {
        let Runner::Plain(allocator, queue) = runner else { continue };
        let features = allocator.features();
        let taken =
            cases.iter().take_while(|_| !is_stopped()).filter(|case| takes(features, case).is_ok());
        *queue = taken
            .map(|case| Ready { case: Some(case.clone()), ..Ready::new(&mut **allocator, case) })
            .collect();
        batch.extend(queue);
    }
    let (mut subjects, mut answers) = (Vec::new(), Vec::new());
    for Ready { case, result, ran, .. } in batch {
        if let (Some(case), Ok(allocation)) = (&*case, &*result)
            && let Ok(subject) = Subject::new(&case.machine, &case.function, allocation)
        {
            subjects.push(subject);
            answers.push(ran);
        }
    }
    let outcomes = exec::run(&subjects.iter().collect::<Vec<_>>());
    answers.into_iter().zip(outcomes).for_each(|(ran, outcome)| *ran = Some(outcome));
}

/// Whether an allocator with these features takes the case.
pub(crate) fn takes(features: Features, case: &Case) -> Result<(), AllocError> {
    match Features::of(&case.machine, &case.function).beyond(features) {
        Features::NONE => Ok(()),
        beyond => Err(AllocError::Unsupported(format!("the allocator does not take {beyond}"))),
    }
}

pub(crate) fn allocate(
    allocator: &mut dyn Allocator,
    case: &Case,
) -> Result<Allocation, AllocError> {
    match allocator.allocate(&case.machine, &case.function) {
        // A busy computer can make anything late once.
        Err(AllocError::Timeout(_)) => allocator.allocate(&case.machine, &case.function),
        result => result,
    }
}
