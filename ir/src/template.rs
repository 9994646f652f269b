//! Templates: the instructions of a machine, from which the generator makes functions.

use index_vec::IndexVec;

use crate::ids::{ClassId, Value};
use crate::inst::Inst;

/// Where the generator may put an instruction.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    serde::Serialize,
    serde::Deserialize,
    schemars::JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum TemplateKind {
    /// Anywhere but at the end of a block.
    Op,
    /// As a call, with arguments and results added by the convention.
    Call,
    /// At the end of a block with one successor.
    Jump,
    /// With two successors.
    Branch,
    /// With more than two.
    Switch,
    /// With none.
    Return,
}

/// An instruction of the machine, over values of its own.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Template {
    /// Where it may stand.
    pub kind: TemplateKind,
    /// The instruction.
    pub inst: Inst,
    /// The class of each of its values.
    pub values: IndexVec<Value, ClassId>,
    /// The immediates that it takes, if it takes a choice of them.
    pub immediates: Option<(i64, i64)>,
    /// The issue slots that it may take in a packet, one bit each. Zero if it must stand alone.
    pub slots: u8,
}
