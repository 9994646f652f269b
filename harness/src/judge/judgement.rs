//! A verdict with its grounds.

use std::fmt::Display;

use regproof_ir::backend::Attachment;
use regproof_ir::{Allocation, Case, Fault, Invalid, Rule, Verdict};
use regproof_oracle::Usage;

use crate::cause::{Gist, Symptom};

/// A verdict, and the grounds for it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Judgement {
    /// The verdict.
    pub verdict: Verdict,
    /// Why, unless it is verified.
    pub message: String,
    /// The fault that an oracle found.
    pub fault: Option<Fault>,
    /// What the allocator gave, if that fits the function.
    pub allocation: Option<Allocation>,
    pub(crate) symptom: Symptom,
    /// If a compiler's own code was judged. The fault's sites are then not those of the case.
    pub(crate) translation: Option<Box<Translation>>,
    /// The blocks that no path reaches, and that no oracle has looked at.
    pub(crate) unreachable_blocks: u64,
    /// For a finding, the file that its bug report needs.
    pub(crate) attachment: Option<Attachment>,
}

/// What a judgement of a compiler's own code has in place of an allocation.
#[derive(Clone, Debug, Default)]
pub(crate) struct Translation {
    /// If it is verified.
    pub usage: Option<Usage>,
    /// The fault, drawn on the compiler's code.
    pub drawn: Option<String>,
}

impl Judgement {
    pub(crate) fn new(verdict: Verdict, symptom: Symptom, message: impl Display) -> Self {
        Self {
            verdict,
            message: message.to_string(),
            fault: None,
            allocation: None,
            symptom,
            translation: None,
            unreachable_blocks: 0,
            attachment: None,
        }
    }

    pub(crate) fn verified() -> Self {
        Self::new(Verdict::Verified, Symptom::Nothing, "")
    }

    /// A judgement whose message is its symptom, and then the particulars.
    pub(crate) fn detailed(verdict: Verdict, symptom: Symptom, detail: impl Display) -> Self {
        let message = format!("{symptom}: {detail}");
        Self::new(verdict, symptom, message)
    }

    /// A judgement in the words of an allocator, an adapter or an oracle.
    pub(crate) fn stated(verdict: Verdict, words: &str) -> Self {
        Self::new(verdict, Symptom::Stated(Gist::of_headline(words)), words)
    }

    pub(crate) fn wrong(fault: Fault) -> Self {
        let judgement = Self::new(Verdict::Wrong, Symptom::Broken(fault.rule), &fault);
        Self { fault: Some(fault), ..judgement }
    }

    pub(crate) fn malformed(why: &str) -> Self {
        let message = format!("the allocation is malformed: {why}");
        Self::new(Verdict::Wrong, Symptom::Stated(Gist::of(why)), message)
    }

    /// Nothing can be said of an allocation of a function that means nothing.
    pub(crate) fn invalid(invalid: &Invalid) -> Self {
        Self::detailed(Verdict::Unknown, Symptom::InvalidCase, invalid)
    }

    /// Whether the oracles differ on it, so that the allocator may not be at fault.
    pub(crate) fn is_between_oracles(&self) -> bool {
        self.verdict == Verdict::Disagreement || matches!(self.symptom, Symptom::OnProcessor(_))
    }

    /// Whether both failed in the same way.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.verdict == other.verdict && self.symptom == other.symptom
    }

    /// What the allocation costs, if it is verified.
    pub(crate) fn usage(&self, case: &Case) -> Option<Usage> {
        if self.verdict != Verdict::Verified {
            return None;
        }
        match &self.translation {
            Some(translation) => translation.usage,
            None => Some(Usage::of(&case.machine, &case.function, self.allocation.as_ref()?)),
        }
    }

    /// The message, drawn on the compiler's code if the fault lies there.
    pub(crate) fn drawn(&self) -> &str {
        let drawn = self.translation.as_ref().and_then(|translation| translation.drawn.as_ref());
        drawn.unwrap_or(&self.message)
    }

    /// The rule that a wrong allocation breaks.
    pub fn rule(&self) -> Option<Rule> {
        if self.verdict != Verdict::Wrong {
            return None;
        }
        match (&self.fault, &self.symptom) {
            (Some(fault), _) => Some(fault.rule),
            (None, Symptom::Broken(rule) | Symptom::BrokenWith { rule, .. }) => Some(*rule),
            (None, _) => Some(Rule::Malformed),
        }
    }
}
