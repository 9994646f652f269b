//! Why a result failed, in words that are the same for every hit of one bug.
//!
//! A crash says where it happened. A wrong allocation or a refusal does not, so each is reduced,
//! and known by the most particular thing that its reduced case still needs.
//! A cause depends on nothing but the case and the
//! allocator, so shards, and runs on different days, agree on it.

use regproof_ir::{Case, Feature, Verdict};
use regproof_oracle::Rule;

use crate::Judgement;
use crate::coverage::{Ingredient, Shape};

const LONGEST_GIST: usize = 120;

/// What a case may need, the most particular first. The commoner ones are often there only to
/// raise the pressure or to steer a choice, so a cause names just the first that is needed.
const TELLING: [Ingredient; 30] = {
    use Ingredient::{Feature as F, Shape as S};
    [
        S(Shape::NewValues),
        F(Feature::Packets),
        F(Feature::Predication),
        S(Shape::RematInputs),
        S(Shape::Remat),
        S(Shape::Fold),
        S(Shape::Commute),
        S(Shape::ThreeAddress),
        F(Feature::Undef),
        S(Shape::Zeroing),
        S(Shape::Tuples),
        S(Shape::Parts),
        F(Feature::Copies),
        F(Feature::Physical),
        S(Shape::Mods),
        F(Feature::CriticalEdges),
        F(Feature::BranchDefs),
        F(Feature::SeveralReuses),
        F(Feature::Limit),
        F(Feature::FixedStack),
        F(Feature::Stack),
        S(Shape::Any),
        F(Feature::Reuse),
        F(Feature::EarlyDefs),
        F(Feature::LateUses),
        F(Feature::BranchOperands),
        F(Feature::Fixed),
        F(Feature::Clobbers),
        F(Feature::BlockParams),
        F(Feature::ControlFlow),
    ]
};

/// What a reduction must keep.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symptom {
    verdict: Verdict,
    pub detail: String,
    /// It does not tell one bug from another by itself.
    pub vague: bool,
}

impl Symptom {
    pub fn of(judgement: &Judgement) -> Self {
        let (verdict, message) = (judgement.verdict, &judgement.message);
        let (detail, vague) = match (verdict, judgement.rule()) {
            _ if judgement.only_when_run => {
                let rule = judgement.fault.as_ref().map_or(Rule::Malformed, |fault| fault.rule);
                (format!("{rule}, on the processor alone"), false)
            }
            (_, Some(rule)) if rule != Rule::Malformed => {
                match judgement.mir.as_ref().and_then(|mir| mir.circumstance.as_ref()) {
                    Some(circumstance) => (format!("{rule}, with {circumstance}"), false),
                    None => (rule.to_string(), true),
                }
            }
            (Verdict::GaveUp, _) => ("can't allocate".into(), true),
            (Verdict::Timeout, _) => ("no answer in time".into(), false),
            (Verdict::Crash, _) => (crash_site(message), false),
            (Verdict::Wrong, _) => {
                (gist(message.split_once(": ").map_or("", |(_, why)| why)), false)
            }
            _ => (gist(message), false),
        };
        Self { verdict, detail, vague }
    }

    /// The cause. For a vague symptom, `case` must be reduced.
    pub fn cause(&self, case: &Case) -> String {
        if !self.vague {
            return self.detail.clone();
        }
        let needs = Ingredient::of(case);
        // A refusal is a miscount of registers, and one value counted twice explains any such.
        let first =
            (self.verdict == Verdict::GaveUp).then_some(Ingredient::Shape(Shape::RepeatedOperand));
        match first.into_iter().chain(TELLING).find(|one| needs.contains(one)) {
            Some(one) => format!("{}, with {one}", self.detail),
            None => format!("{}, in plain code", self.detail),
        }
    }
}

/// The start of a message's first line, without the numbers and names that vary from case to case.
fn gist(message: &str) -> String {
    let line = message.lines().next().unwrap_or_default().trim();
    let (mut gist, mut quoted) = (String::new(), false);
    for word in line.split([':', '{', '[']).next().unwrap_or_default().split_whitespace() {
        let varies =
            quoted || word.contains(|letter: char| letter.is_ascii_digit() || letter == '`');
        quoted ^= word.matches('`').count() % 2 == 1;
        if !varies {
            gist.extend([word, " "]);
        } else if !gist.ends_with("_ ") {
            gist += "_ ";
        }
    }
    gist.trim_end().chars().take(LONGEST_GIST).collect()
}

/// Where and how a process died, from the first line of the message and what it printed last.
fn crash_site(message: &str) -> String {
    if let Some(cause) = message.strip_prefix(regproof_llvm::LLC_CRASH) {
        return cause.lines().next().unwrap_or_default().into();
    }
    // A path's start differs from one computer to the next.
    let short = |place: &str| {
        let start = place.rmatch_indices('/').nth(2).map_or(0, |(at, _)| at + 1);
        place[start..].trim_end_matches(':').to_owned()
    };
    if let Some((_, panic)) = message.split_once("panicked at ") {
        let (place, said) = panic.split_once('\n').unwrap_or((panic, ""));
        return format!("panic at {}: {}", short(place), gist(said));
    }
    let (end, said) = message.split_once('\n').unwrap_or((message, ""));
    let last = said.lines().next_back().unwrap_or_default();
    if let Some((_, frame)) = said.rsplit_once("  File \"") {
        let place = frame.lines().next().unwrap_or_default().replace('"', "");
        return format!("{} at {}", gist(last), short(&place));
    }
    match (end.starts_with("it was killed") || end.starts_with("it exited"), last) {
        (true, "") => end.into(),
        (true, _) => {
            let telling = said.lines().rfind(|line| !line.starts_with("note: ")).unwrap_or(last);
            format!("{end}: {}", gist(&telling.replace(':', "")))
        }
        (false, _) => gist(end),
    }
}

#[cfg(test)]
mod tests {
    use super::crash_site;

    #[test]
    fn a_crash_is_known_by_its_place_and_not_by_its_numbers() {
        let panic = |line: u32, len: u32| {
            crash_site(&format!(
                "panicked at /a/b/c/src/x.rs:{line}:5:\nindex out of bounds: the len is {len}"
            ))
        };
        assert_eq!(panic(10, 3), "panic at c/src/x.rs:10:5: index out of bounds");
        assert_eq!(panic(10, 3), panic(10, 4));
        assert_ne!(panic(10, 3), panic(11, 3));
        let python = "it exited with status 1\nTraceback:\n  File \"a.py\", line 7, in f\n    x[k]\nKeyError: 'v3'";
        assert_eq!(crash_site(python), "KeyError at a.py, line 7, in f");
        assert_ne!(crash_site("it was killed by SIGSEGV"), crash_site("it was killed by SIGABRT"));
    }
}
