//! What decides which cases a campaign runs, and what it makes of them.

use std::path::Path;

use regproof_gen::{Profile, Target};
use regproof_setup::Error;
use serde::{Deserialize, Serialize};

use crate::cases::Cases;
use crate::fingerprint::Fingerprint;
use crate::judge::Oracle;
use crate::setup::Setup;
use crate::shard::Shard;

/// The settings that must stay the same for as long as a campaign is resumed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub seed: u64,
    pub targets: Vec<String>,
    pub profile: Profile,
    pub insts: Option<u32>,
    pub allocators: Vec<String>,
    pub reference: Option<String>,
    /// The hash of the baseline's file.
    #[serde(default)]
    pub baseline: Option<Fingerprint>,
    pub oracles: Vec<Oracle>,
    pub shard: Shard,
}

impl Plan {
    pub fn new(setup: &Setup, cases: &Cases, shard: Shard, baseline: Option<Fingerprint>) -> Self {
        Self {
            seed: cases.seed,
            targets: cases.targets.iter().map(describe).collect(),
            profile: cases.profile,
            insts: cases.insts,
            allocators: setup.allocators.iter().map(|one| one.name().into()).collect(),
            reference: setup.reference.as_ref().map(|one| one.name().into()),
            baseline,
            oracles: setup.judge.oracles.clone(),
            shard,
        }
    }

    /// Whether the two may have run one allocator on one case.
    pub fn overlaps(&self, other: &Self) -> bool {
        let same_cases = self.seed == other.seed
            && self.targets == other.targets
            && self.profile == other.profile
            && self.insts == other.insts;
        let disjoint_shards =
            self.shard.count() == other.shard.count() && self.shard.index() != other.shard.index();
        same_cases
            && !disjoint_shards
            && self.allocators.iter().any(|name| other.allocators.contains(name))
    }

    /// Whether the two are shards of one campaign.
    pub fn is_sibling(&self, other: &Self) -> bool {
        self.shard.count() == other.shard.count()
            && *self == Self { shard: self.shard, ..other.clone() }
    }

    /// Names the first setting in which the campaign in `folder` differs.
    pub fn must_match(&self, stored: &Self, folder: &Path) -> Result<(), Error> {
        let settings = |plan: &Self| serde_json::to_value(plan).expect("a plan is plain data");
        let all_asked = settings(self);
        let all_stored = settings(stored);
        for (setting, asked) in all_asked.as_object().into_iter().flatten() {
            if all_stored[setting] != *asked {
                return Err(Error::OtherCampaign {
                    dir: folder.into(),
                    setting: setting.clone(),
                    stored: all_stored[setting].to_string(),
                    asked: asked.to_string(),
                });
            }
        }
        Ok(())
    }
}

/// A target in words that change if its cases would.
fn describe(target: &Target) -> String {
    let mut words = target.name().to_owned();
    let regs = match target {
        Target::Machine(machine) => {
            if !machine.is_builtin() {
                words += &format!(" ({})", Fingerprint::of(&[&machine.to_text()]));
            }
            machine.register_limit()
        }
        Target::Synthetic(regs) => *regs,
        _ => None,
    };
    if let Some(regs) = regs {
        words += &format!(" with {regs} registers");
    }
    words
}
