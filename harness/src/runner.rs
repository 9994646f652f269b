//! A backend that a worker has started, with the answers that it gave ahead of their turn.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use regproof_ir::backend::{Allocated, Answer, Backend, Failure};
use regproof_ir::{Case, Features};
use regproof_oracle::{Outcome, Subject, Valid, exec};
use regproof_setup::{Contender, Error, Nature, Starter};

use crate::judge::{Judge, Judgement, Origin, takes};

/// How many instructions cost a compiler about as much as starting it does.
const LOOK_AHEAD_INSTS: usize = 400;
/// What a function costs a compiler besides its instructions, counted in instructions.
const FUNCTION_OVERHEAD: usize = 8;

/// An answer that waits for its turn.
struct Ready {
    case: Arc<Case>,
    answer: Answer,
    /// What `exec` made of it, if it has been run.
    ran: Option<Outcome>,
}

impl Ready {
    fn is_for(&self, case: &Case) -> bool {
        self.case.function == case.function && self.case.machine.id() == case.machine.id()
    }
}

pub(crate) struct Runner {
    backend: Box<dyn Backend>,
    nature: Nature,
    /// What it is given. That is what it declares, unless it is being tried on more.
    features: Features,
    /// For the cases that come next.
    batch: Vec<Ready>,
    /// For the candidates that a reduction may come to.
    ahead: Vec<Ready>,
}

impl Runner {
    pub fn start(starter: &mut Starter, contender: &Contender) -> Result<Self, Error> {
        let backend = starter.start(contender)?;
        Ok(Self {
            features: backend.features(),
            backend,
            nature: contender.nature(),
            batch: Vec::new(),
            ahead: Vec::new(),
        })
    }

    /// The name by which `expect` lines know it.
    pub fn name(&self) -> String {
        self.backend.name()
    }

    pub fn features(&self) -> Features {
        self.features
    }

    pub fn offer(&mut self, features: Features) {
        self.features = features;
    }

    pub fn files(&mut self) -> Vec<PathBuf> {
        self.backend.files()
    }

    pub fn stated_build(&self) -> Option<String> {
        self.backend.stated_build()
    }

    /// Runs it on a valid case, and gives the judgement and the backend's own time.
    pub fn attempt(&mut self, judge: &Judge, case: &Case) -> (Judgement, Duration) {
        let (mut answer, ran) = match self.take_ready(case) {
            Some(ready) => (ready.answer, ready.ran),
            None => (self.ask(case), None),
        };
        if let Err(Failure::GaveUp(_)) = answer.result
            && let Some(narrowed) = self.backend.narrow(case)
            && regproof_gen::witness(&narrowed.case.machine, &narrowed.case.function).is_err()
        {
            answer.result = Err(Failure::Refused(narrowed.otherwise));
        }
        let time = answer.time;
        (judge.assess(Origin::Case { case, ran: ran.as_ref() }, answer), time)
    }

    /// Gets the answers for the cases that come next, if that saves time: a compiler starts once
    /// for them all, and `exec` builds one program.
    pub fn prepare(&mut self, cases: &[Arc<Case>], judge: &Judge, is_over: &dyn Fn() -> bool) {
        self.batch.clear();
        if self.nature == Nature::Compiler {
            self.batch = self.ask_together(cases);
        } else if judge.executes() {
            for case in cases.iter().take_while(|_| !is_over()) {
                let answer = self.ask(case);
                self.batch.push(Ready { case: case.clone(), answer, ran: None });
            }
        }
    }

    /// Unless the answer for `case` is ready, has a compiler give it along with those for some of
    /// the `later` cases.
    pub fn look_ahead(&mut self, case: &Case, later: &mut dyn Iterator<Item = Case>) {
        let is_ready = self.batch.iter().chain(&self.ahead).any(|ready| ready.is_for(case));
        if self.nature != Nature::Compiler || is_ready {
            return;
        }
        let affordable = LOOK_AHEAD_INSTS / (case.function.insts.len() + FUNCTION_OVERHEAD);
        let mut cases = vec![Arc::new(case.clone())];
        cases.extend(later.take(affordable).map(Arc::new));
        self.ahead = self.ask_together(&cases);
    }

    fn take_ready(&mut self, case: &Case) -> Option<Ready> {
        for waiting in [&mut self.batch, &mut self.ahead] {
            if let Some(position) = waiting.iter().position(|ready| ready.is_for(case)) {
                return Some(waiting.remove(position));
            }
        }
        None
    }

    /// Its answer, which is not judged.
    pub fn ask(&mut self, case: &Case) -> Answer {
        if let Err(refusal) = takes(self.features(), case) {
            return Answer::failed(Failure::Refused(refusal));
        }
        let answer = self.backend.answer(&[case]).remove(0);
        // A busy computer can make anything late once. A compiler's limit is on processor time.
        if matches!(answer.result, Err(Failure::TimedOut(_))) && self.nature != Nature::Compiler {
            return self.backend.answer(&[case]).remove(0);
        }
        answer
    }

    /// The answers for those of the cases that the backend takes.
    fn ask_together(&mut self, cases: &[Arc<Case>]) -> Vec<Ready> {
        let features = self.features();
        let taken: Vec<&Arc<Case>> =
            cases.iter().filter(|case| takes(features, case).is_ok()).collect();
        let answers = self.backend.answer(&Vec::from_iter(taken.iter().map(|&case| &**case)));
        debug_assert_eq!(answers.len(), taken.len());
        let ready =
            |(case, answer): (&Arc<Case>, _)| Ready { case: case.clone(), answer, ran: None };
        taken.into_iter().zip(answers).map(ready).collect()
    }
}

/// Runs all the allocations that wait in these runners, in one program for each processor.
pub(crate) fn execute_batches(runners: &mut [Runner]) {
    let mut subjects = Vec::new();
    let mut outcomes = Vec::new();
    for Ready { case, answer, ran } in runners.iter_mut().flat_map(|runner| &mut runner.batch) {
        // What breaks a rule that needs no path is judged without being run.
        if let Ok(Allocated::AsGiven(allocation) | Allocated::Cheapest { allocation, .. }) =
            &answer.result
            && let Ok(valid) = Valid::new(&case.machine, &case.function)
            && let Ok(subject) = Subject::new(valid, allocation)
        {
            subjects.push(subject);
            outcomes.push(ran);
        }
    }
    let results = exec::run(&subjects.iter().collect::<Vec<_>>());
    for (ran, result) in outcomes.into_iter().zip(results) {
        *ran = Some(result);
    }
}
