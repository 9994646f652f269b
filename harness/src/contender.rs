//! The allocators that a run tests, and how a worker starts one.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use regproof_alloc::{Greedy, LinearScan, Pbqp};
use regproof_ir::Allocator;
use regproof_process::{External, Isolated};
use regproof_regalloc2::{Algorithm, Regalloc2};

use regproof_llvm::{Pass, Regalloc};
use strum::IntoEnumIterator;

use crate::llvm::LlvmAllocator;
use crate::optimal::{self, Search};
use crate::runner::Runner;
use crate::{Error, Setup};

/// An allocator to test. Each worker starts one of its own, in a process of its own.
#[derive(Clone)]
pub struct Contender {
    name: String,
    kind: Kind,
}

#[derive(Clone)]
enum Kind {
    Rust(Arc<dyn Fn() -> Box<dyn Allocator> + Send + Sync>),
    Command(String),
    Llvm(Regalloc),
    Optimal,
}

impl Contender {
    /// The allocators that `make` returns.
    pub fn new<A: Allocator + 'static>(make: impl Fn() -> A + Send + Sync + 'static) -> Self {
        Self { name: make().name(), kind: Kind::Rust(Arc::new(move || Box::new(make()))) }
    }

    /// A shell command that speaks the `cmd:` protocol.
    pub fn command(command: &str) -> Self {
        Self { name: format!("cmd:{command}"), kind: Kind::Command(command.into()) }
    }

    /// One of LLVM's allocators, in the set-up's llc.
    pub fn llvm(regalloc: Regalloc) -> Self {
        Self { name: Pass::Allocator(regalloc).to_string(), kind: Kind::Llvm(regalloc) }
    }

    /// The search for the allocation of least cost. Where it proves none, its result is unknown.
    pub fn optimal() -> Self {
        Self { name: optimal::NAME.into(), kind: Kind::Optimal }
    }

    /// Linear scan, greedy and PBQP.
    pub fn defaults() -> Vec<Self> {
        vec![Self::new(LinearScan::default), Self::new(Greedy::default), Self::new(Pbqp::default)]
    }

    /// The allocator that `--allocator` knows by this name. Those in `own` come first.
    pub fn named(name: &str, own: &[Self]) -> Result<Self, Error> {
        if let Some(command) = name.strip_prefix("cmd:") {
            return Ok(Self::command(command));
        }
        let regalloc2 = [Algorithm::Ion, Algorithm::Fastalloc]
            .map(|algorithm| Self::new(move || Regalloc2::new(algorithm)));
        let llvm: Vec<Self> = Regalloc::iter().map(Self::llvm).collect();
        let all = [own, &Self::defaults(), &[Self::optimal()], &regalloc2, &llvm].concat();
        all.iter().find(|known| known.name.eq_ignore_ascii_case(name)).cloned().ok_or_else(|| {
            let names: Vec<_> = all.iter().map(Self::name).chain(["cmd:COMMAND"]).collect();
            Error::unknown_name("allocator", name, &names)
        })
    }

    /// The name that reports show, and that `--allocator` takes.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn is_llvm(&self) -> bool {
        matches!(self.kind, Kind::Llvm(_))
    }

    pub(crate) fn is_optimal(&self) -> bool {
        matches!(self.kind, Kind::Optimal)
    }

    pub(crate) fn start(&self, setup: &Setup) -> Result<Runner, Error> {
        Ok(match &self.kind {
            Kind::Rust(make) => {
                Runner::Plain(Box::new(Isolated::new(make.clone(), setup.limits)), VecDeque::new())
            }
            Kind::Command(command) => {
                Runner::Plain(Box::new(External::start(command, setup.limits)?), VecDeque::new())
            }
            Kind::Llvm(regalloc) => Runner::Llvm(LlvmAllocator::new(setup.find_llc()?, *regalloc)),
            Kind::Optimal => Runner::Optimal(Search::new(setup)),
        })
    }
}

impl fmt::Debug for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Contender").field(&self.name).finish()
    }
}
