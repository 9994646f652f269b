//! Where and how something under test crashed.
//!
//! The only text that is searched here is what Rust and Python print when a program dies.

use std::fmt;

use regproof_ir::backend::{Crash, End};

use super::gist::Gist;

/// What all the crashes of one bug have in common.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CrashSite {
    /// A panic of Rust's.
    Panic { place: String, message: Gist },
    /// An exception of Python's, and the innermost frame of its traceback.
    Exception { place: String, name: Gist },
    /// A death with no known place, and the last telling line before it.
    Death { end: End, last_words: Option<Gist> },
    /// The allocator's own report, which names no place.
    Reported(Gist),
    /// An answer that the protocol does not allow.
    BrokeProtocol,
    /// An answer that can't be decoded.
    Garbled,
    /// An answer past the limit.
    LongReply,
    /// Memory past the limit.
    Memory,
    /// A compiler's assertion or signal.
    InPass { pass: String, what: String },
}

impl CrashSite {
    pub fn of(crash: &Crash) -> Self {
        match crash {
            Crash::Reported(words) => {
                let after_first_line = words.split_once('\n').map_or("", |(_, rest)| rest);
                let placed = panic_in(words).or_else(|| exception_in(after_first_line));
                placed.unwrap_or_else(|| Self::Reported(Gist::of(words)))
            }
            Crash::Died { end, last_words } => {
                let placed = panic_in(last_words).or_else(|| exception_in(last_words));
                placed.unwrap_or_else(|| death(*end, last_words))
            }
            Crash::BrokeProtocol(_) => Self::BrokeProtocol,
            Crash::Garbled => Self::Garbled,
            Crash::LongReply(_) => Self::LongReply,
            Crash::Memory(_) => Self::Memory,
            Crash::InPass { pass, what, .. } => {
                Self::InPass { pass: pass.clone(), what: what.clone() }
            }
        }
    }

    pub fn without_line(&self) -> Self {
        let mut site = self.clone();
        if let Self::Panic { place, .. } | Self::Exception { place, .. } = &mut site {
            place.retain(|letter| !letter.is_ascii_digit());
        }
        site
    }

    /// The site by which format version 1 knows the same crash.
    pub fn as_version_1(&self) -> Self {
        let mut site = self.clone();
        if let Self::Panic { message: words, .. }
        | Self::Exception { name: words, .. }
        | Self::Death { last_words: Some(words), .. }
        | Self::Reported(words) = &mut site
        {
            *words = words.as_version_1();
        }
        site
    }
}

/// Rust prints `panicked at PLACE:`, and the message on the next line.
fn panic_in(words: &str) -> Option<CrashSite> {
    let (_, panic) = words.split_once("panicked at ")?;
    let (place, message) = panic.split_once('\n').unwrap_or((panic, ""));
    Some(CrashSite::Panic { place: shorten(place), message: Gist::of(message) })
}

/// Python prints its frames from the outermost in, and the exception on the last line.
fn exception_in(words: &str) -> Option<CrashSite> {
    let (_, innermost) = words.rsplit_once("  File \"")?;
    let place = innermost.lines().next().unwrap_or_default().replace('"', "");
    let name = Gist::of(words.lines().next_back().unwrap_or_default());
    Some(CrashSite::Exception { place: shorten(&place), name })
}

fn death(end: End, last_words: &str) -> CrashSite {
    // A process that is still running may print anything next.
    let last = last_words.lines().next_back().filter(|_| end != End::ClosedOutput);
    let Some(last) = last else { return CrashSite::Death { end, last_words: None } };
    // Rust ends with notes on how to get a backtrace.
    let telling = last_words.lines().rfind(|line| !line.starts_with("note: ")).unwrap_or(last);
    // Such lines start with a program's name and a colon, which would end the gist.
    CrashSite::Death { end, last_words: Some(Gist::of(&telling.replace(':', ""))) }
}

/// The last three parts of a path, whose start differs from one computer to the next.
fn shorten(place: &str) -> String {
    let start = place.rmatch_indices('/').nth(2).map_or(0, |(slash, _)| slash + 1);
    place[start..].trim_end_matches(':').to_owned()
}

impl fmt::Display for CrashSite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Panic { place, message } => write!(f, "panic at {place}: {message}"),
            Self::Exception { place, name } => write!(f, "{name} at {place}"),
            Self::Death { end, last_words: Some(words) } => write!(f, "{end}: {words}"),
            Self::Death { end, last_words: None } => write!(f, "{end}"),
            Self::Reported(words) => write!(f, "{words}"),
            Self::BrokeProtocol => f.write_str("it broke the protocol"),
            Self::Garbled => write!(f, "{}", Crash::Garbled),
            Self::LongReply => f.write_str("its reply is longer than _ MiB"),
            Self::Memory => f.write_str("it took more than _ MiB of memory"),
            Self::InPass { pass, what } => write!(f, "{pass}: {what}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn died(end: End, last_words: &str) -> String {
        CrashSite::of(&Crash::Died { end, last_words: last_words.into() }).to_string()
    }

    #[test]
    fn a_crash_is_known_by_its_place_and_not_by_its_numbers() {
        let panic = |line: u32, len: u32| {
            CrashSite::of(&Crash::Reported(format!(
                "panicked at /a/b/c/src/x.rs:{line}:5:\nindex out of bounds: the len is {len}"
            )))
        };
        let cause = "panic at c/src/x.rs:10:5: index out of bounds";
        assert_eq!(panic(10, 3).to_string(), format!("{cause}: the len is _"));
        assert_eq!(panic(10, 3).as_version_1().to_string(), cause);
        assert_eq!(panic(10, 3).without_line(), panic(11, 3).without_line());
        assert_eq!(panic(10, 3), panic(10, 4));
        assert_ne!(panic(10, 3), panic(11, 3));
        let python = "Traceback:\n  File \"a.py\", line 7, in f\n    x[k]\nKeyError: 'v3'";
        assert_eq!(died(End::Exited(1), python), "KeyError: _ at a.py, line 7, in f");
        assert_ne!(died(End::Killed("SIGSEGV"), ""), died(End::Killed("SIGABRT"), ""));
    }

    #[test]
    fn a_death_is_known_by_its_last_telling_line() {
        let said = "fatal runtime error: stack overflow\nnote: run with a backtrace";
        let cause = "it was killed by SIGABRT: fatal runtime error stack overflow";
        assert_eq!(died(End::Killed("SIGABRT"), said), cause);
        assert_eq!(died(End::ClosedOutput, said), "it closed its output");
    }
}
