//! The settings that make a baseline's generated cases again.

use std::sync::Arc;

use regproof_gen::{Profile, Target};
use regproof_ir::{Feature, Features, Machine, ReadError};
use serde::{Deserialize, Serialize};

use crate::cases::Cases;

/// The first `count` cases of these settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stream {
    pub count: u64,
    seed: u64,
    targets: Vec<StoredTarget>,
    profile: Profile,
    insts: Option<u32>,
    features: Vec<Feature>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredTarget {
    BuiltIn {
        name: String,
        regs: Option<u32>,
    },
    Synthetic {
        regs: Option<u32>,
    },
    /// A machine file.
    File {
        text: String,
        regs: Option<u32>,
    },
}

impl Stream {
    pub fn new(cases: &Cases, features: Features, count: u64) -> Self {
        Self {
            count,
            seed: cases.seed,
            targets: cases.targets.iter().map(StoredTarget::new).collect(),
            profile: cases.profile,
            insts: cases.insts,
            features: features.iter().collect(),
        }
    }

    /// Whether these settings give the same cases.
    pub fn is(&self, cases: &Cases, features: Features) -> bool {
        *self == Self::new(cases, features, self.count)
    }

    /// Whether these settings differ at most in their seed, and so give cases of the same sort.
    pub fn is_like(&self, cases: &Cases, features: Features) -> bool {
        self.is(&Cases { seed: self.seed, ..cases.clone() }, features)
    }

    pub fn features(&self) -> Features {
        self.features.iter().copied().collect()
    }

    /// `file` is the baseline's, for errors.
    pub fn cases(&self, file: &str) -> Result<Cases, ReadError> {
        if self.targets.is_empty() {
            return Err(ReadError::new(file, "the baseline's `generated` has no target"));
        }
        if self.insts.is_some_and(|insts| insts == 0 || insts > Cases::MAX_INSTS) {
            return Err(ReadError::new(file, "the baseline's `insts` is out of range"));
        }
        let targets = self.targets.iter().map(|target| target.build(file));
        let targets = targets.collect::<Result<_, _>>()?;
        Ok(Cases { targets, profile: self.profile, insts: self.insts, seed: self.seed })
    }
}

impl StoredTarget {
    fn new(target: &Target) -> Self {
        match target {
            Target::Machine(machine) if machine.is_builtin() => {
                Self::BuiltIn { name: machine.name().into(), regs: machine.register_limit() }
            }
            Target::Machine(machine) => {
                Self::File { text: machine.to_text(), regs: machine.register_limit() }
            }
            Target::Synthetic(regs) => Self::Synthetic { regs: *regs },
            _ => Self::BuiltIn { name: target.name().into(), regs: None },
        }
    }

    fn build(&self, file: &str) -> Result<Target, ReadError> {
        match self {
            Self::BuiltIn { regs: Some(0), .. }
            | Self::Synthetic { regs: Some(0) }
            | Self::File { regs: Some(0), .. } => {
                Err(ReadError::new(file, "a target of the baseline has no registers"))
            }
            Self::BuiltIn { name, regs } => match Machine::builtin(name, *regs) {
                Some(machine) => Ok(Target::Machine(machine)),
                None => Err(ReadError::new(file, format_args!("no machine is named `{name}`"))),
            },
            Self::Synthetic { regs } => Ok(Target::Synthetic(*regs)),
            Self::File { text, regs } => {
                let machine = Machine::from_text(&format!("a machine in {file}"), text)?;
                let machine = match *regs {
                    Some(count) => machine.limited_to(count),
                    None => machine,
                };
                Ok(Target::Machine(Arc::new(machine)))
            }
        }
    }
}
