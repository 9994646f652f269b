//! Why something under test gave no allocation.
//!
//! Messages are made from these types, and so are the causes by which findings are grouped. A
//! `String` here holds somebody else's words, which are only ever quoted or shortened.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::allocator::AllocError;
use crate::features::Features;

/// An answer that is no allocation.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// It does not take the function.
    #[error("unsupported: {0}")]
    Refused(Refusal),
    /// It holds that no allocation exists. That is a finding if one does.
    #[error("can't allocate: {0}")]
    GaveUp(String),
    /// It panicked, died, or broke its protocol.
    #[error("{0}")]
    Crashed(Crash),
    /// It did not answer in this time.
    #[error("no answer within {}s", .0.as_secs_f64())]
    TimedOut(Duration),
    /// It answered with something that is no allocation of the function.
    #[error("{0}")]
    Malformed(String),
    /// It could not be started, so nothing is known of what it would do.
    #[error("the allocator did not run: {0}")]
    NotRun(String),
    /// A search for the optimum reached its limit, having shown only this lower bound.
    #[error("Z3's limit came before the optimum: it costs at least {at_least}")]
    SearchLimit {
        /// No allocation costs less.
        at_least: u64,
    },
}

/// Why a function is not taken.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    /// It has these features, which the allocator does not declare.
    #[error("the allocator does not take {0}")]
    Features(Features),
    /// The allocator says so, in these words.
    #[error("{0}")]
    Stated(String),
    /// An adapter does not understand a construct. Each adapter has its own type for those.
    #[error("{0}")]
    Construct(Arc<dyn Error + Send + Sync>),
}

/// How something under test broke down.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Crash {
    /// It caught its own panic or exception, and reports it in these words.
    Reported(String),
    /// Its process ended without an answer.
    Died {
        /// How.
        end: End,
        /// The last of what it printed.
        last_words: String,
    },
    /// Its answer is not one that the protocol allows, for this reason.
    BrokeProtocol(String),
    /// What came from a forked child can't be decoded.
    Garbled,
    /// Its answer is longer than this many bytes.
    LongReply(u64),
    /// It held more than this many bytes of memory.
    Memory(u64),
    /// A compiler stopped in one of its passes.
    InPass {
        /// The compiler's program.
        program: &'static str,
        /// The pass, by the compiler's name for it.
        pass: String,
        /// The assertion or signal, which is the same for every hit of one bug.
        what: String,
        /// What it printed.
        last_words: String,
    },
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum End {
    /// By exiting with this status.
    #[error("it exited with status {0}")]
    Exited(i32),
    /// By the signal of this name.
    #[error("it was killed by {0}")]
    Killed(&'static str),
    /// It lives, but can no longer answer.
    #[error("it closed its output")]
    ClosedOutput,
}

impl fmt::Display for Crash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reported(words) => f.write_str(words),
            Self::Died { end, last_words } if last_words.is_empty() => write!(f, "{end}"),
            Self::Died { end, last_words } => write!(f, "{end}\n{last_words}"),
            Self::BrokeProtocol(how) => write!(f, "it broke the protocol: {how}"),
            Self::Garbled => f.write_str("it wrote rubbish to the harness's pipe"),
            Self::LongReply(limit) => write!(f, "its reply is longer than {} MiB", limit >> 20),
            Self::Memory(limit) => write!(f, "it took more than {} MiB of memory", limit >> 20),
            Self::InPass { program, pass, what, last_words } => {
                write!(f, "{program} dies in {pass}: {what}\n{last_words}")
            }
        }
    }
}

impl From<Crash> for Failure {
    fn from(crash: Crash) -> Self {
        Self::Crashed(crash)
    }
}

impl From<AllocError> for Failure {
    fn from(error: AllocError) -> Self {
        match error {
            AllocError::GaveUp(why) => Self::GaveUp(why),
            AllocError::Unsupported(what) => Self::Refused(Refusal::Stated(what)),
            AllocError::Crash(words) => Self::Crashed(Crash::Reported(words)),
            AllocError::Timeout(limit) => Self::TimedOut(limit),
            AllocError::Malformed(why) => Self::Malformed(why),
            AllocError::NotRun(why) => Self::NotRun(why),
        }
    }
}
