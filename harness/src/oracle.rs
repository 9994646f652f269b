//! The oracles, by name.

use serde::{Deserialize, Serialize};

/// A way to verify an allocation.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[non_exhaustive]
pub enum Oracle {
    /// The symbolic checker.
    Checker,
    /// Z3.
    Smt,
    /// The interpreter, on some paths.
    Interp,
    /// A real processor, or QEMU, on some paths.
    Exec,
}

impl Oracle {
    /// Whether its "right" holds for every path.
    pub(crate) fn proves(self) -> bool {
        matches!(self, Oracle::Checker | Oracle::Smt)
    }
}
