//! Cases: a function, its machine, and perhaps an allocation and the verdicts expected of it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::syntax::{self, Problem};
use crate::{Allocation, Function, Machine, ReadError, Source, text};

/// How one result, of one allocator on one function, was judged.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// Every oracle asked found it right.
    Verified,
    /// The allocation breaks the contract.
    Wrong,
    /// The allocator panicked, died or broke its protocol.
    Crash,
    /// The allocator did not answer in time.
    Timeout,
    /// The allocator refused a function that has an allocation.
    GaveUp,
    /// The allocator does not take such a function.
    Unsupported,
    /// An oracle could not decide.
    Unknown,
    /// The oracles contradict each other, which is a bug of regproof.
    Disagreement,
}

impl Verdict {
    /// Whether it shows a bug.
    pub fn is_finding(self) -> bool {
        !matches!(self, Verdict::Verified | Verdict::Unsupported | Verdict::Unknown)
    }
}

/// A verdict that a case is known to get.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Expectation {
    /// The verdict.
    pub verdict: Verdict,
    /// The allocator that gets it. With none, it is the verdict on the case's own allocation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// For `wrong`, the name of the rule that is broken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub because: Option<String>,
}

/// A function with all that is needed to allocate or verify it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Case {
    /// The machine.
    pub machine: Arc<Machine>,
    /// The function.
    pub function: Function,
    /// An allocation of it, which must pass [`Allocation::check_shape`] to be printed.
    pub allocation: Option<Allocation>,
    /// The verdicts expected.
    pub expect: Vec<Expectation>,
}

impl Case {
    /// A case with no allocation.
    pub fn new(machine: Arc<Machine>, function: Function) -> Self {
        Self { machine, function, allocation: None, expect: Vec::new() }
    }

    /// Reads and validates the `.rp` text format. `file` names the text in errors.
    ///
    /// ```
    /// let text = "regproof 1\nmachine x86-64\nfunction f\nb0:\n  op def v0:gr64\n  ret use v0";
    /// let (case, _) = regproof_ir::Case::from_text("f.rp", text)?;
    /// assert_eq!(case.function.insts.len(), 2);
    /// # Ok::<(), regproof_ir::ReadError>(())
    /// ```
    pub fn from_text(file: &str, text: &str) -> Result<(Self, Source), ReadError> {
        let mut source = Source::new(file, text);
        let case =
            text::parse_case(&source.text, &mut source.spans).and_then(syntax::Case::resolve);
        match case {
            Ok(case) => Ok((case, source)),
            Err(problem) => Err(problem.in_text(&source)),
        }
    }

    /// Reads and validates the JSON format.
    pub fn from_json(file: &str, json: &str) -> Result<Self, ReadError> {
        let case: syntax::Case = syntax::from_json(file, json)?;
        case.resolve().map_err(|problem: Problem| problem.in_json(file))
    }

    /// The case in the `.rp` text format.
    pub fn to_text(&self) -> String {
        text::print_case(&syntax::Case::from(self))
    }

    /// The case in the JSON format.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(&syntax::Case::from(self)).expect("syntax is plain data")
    }

    /// The case's text, ready to have messages drawn on it.
    ///
    /// Text lists edits in program order: call [`Case::sort_edits`] before taking their ids.
    pub fn to_source(&self, file: &str) -> Source {
        let mut source = Source { name: file.into(), text: self.to_text(), ..Source::default() };
        // Only the spans are wanted, and those that parse are kept even if a later line does not.
        let _ = text::parse_case(&source.text, &mut source.spans);
        source
    }

    /// Puts the allocation's edits in the order of the text, which does not change their meaning.
    pub fn sort_edits(&mut self) {
        if let Some(allocation) = &mut self.allocation {
            allocation.edits.sort_by_key(|(point, _)| syntax::text_order(&self.function, *point));
        }
    }
}
