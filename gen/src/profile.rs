//! Profiles, and the mix of features that each case draws from its profile.
//!
//! Each case turns most things off and a few things up (swarm testing). A bug that one feature
//! hides is then met in the cases that lack it.

use regproof_ir::{Feature, Features};
use serde::{Deserialize, Serialize};

use crate::choices::Choices;
use crate::{Generator, Target};

/// What cases are rich in.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[non_exhaustive]
pub enum Profile {
    /// Each case takes one of the others, or none.
    #[default]
    Swarm,
    /// More live values than registers.
    Pressure,
    /// Values that live across calls.
    Calls,
    /// Loops, irreducible ones too, with block parameters.
    Loops,
    /// Parts of registers, tuples, and copies among them.
    SubRegisters,
    /// Constants and chains of rematerializable instructions, under pressure.
    Remat,
    /// Packets and predication.
    Packets,
    /// Instructions with random constraints, as inline assembly has.
    Constraints,
    /// Every feature that the allocators take, in every case.
    Everything,
    /// Instructions with a dozen operands and more, in plain control flow. A swarm never takes it.
    Wide,
}

pub const MAX_DEFAULT_INSTS: u32 = 240;

/// Sizes, and chances in a hundred.
#[derive(Clone, Copy, Debug)]
pub struct Mix {
    pub features: Features,
    pub insts: usize,
    pub insts_per_block: usize,
    /// The number of values kept in play, in hundredths of the number of registers.
    pub pressure: usize,
    pub classes: usize,
    pub loops: u8,
    pub irreducible: u8,
    pub switches: u8,
    pub returns: u8,
    pub params: u8,
    pub shuffled: bool,
    pub calls: u8,
    pub copies: u8,
    pub remat: u8,
    pub packets: u8,
    pub redefine: u8,
    pub abstract_ops: u8,
    /// For abstract instructions: the most uses and defs, and the chance of each kind of operand.
    pub uses: usize,
    pub defs: usize,
    pub repeat: u8,
    pub any: u8,
    pub stack: u8,
    pub fixed: u8,
    pub limit: u8,
    pub reuse: u8,
    pub timing: u8,
    pub parts: u8,
    pub clobbers: u8,
    pub forms: u8,
}

const RICH: [Profile; 8] = [
    Profile::Swarm,
    Profile::Pressure,
    Profile::Calls,
    Profile::Loops,
    Profile::SubRegisters,
    Profile::Remat,
    Profile::Packets,
    Profile::Constraints,
];

impl Mix {
    pub fn new(choices: &mut Choices, generator: &Generator) -> Self {
        let profile = if generator.profile == Profile::Swarm {
            RICH[choices.below(RICH.len())]
        } else {
            generator.profile
        };
        if profile == Profile::Wide {
            return Self::wide(choices, generator);
        }
        let (all, synthetic) =
            (profile == Profile::Everything, matches!(generator.target, Target::Synthetic(_)));
        let needed: &[Feature] = match profile {
            Profile::Calls => &[Feature::Clobbers, Feature::Fixed],
            Profile::Loops => &[Feature::ControlFlow, Feature::BlockParams],
            Profile::SubRegisters => &[Feature::Overlap, Feature::Copies, Feature::NonSsa],
            Profile::Packets => &[Feature::Packets, Feature::Predication],
            _ => &[],
        };
        let features = generator
            .features
            .iter()
            .filter(|feature| all || needed.contains(feature) || choices.percent(80))
            .collect();
        let pressed = matches!(profile, Profile::Pressure | Profile::Remat | Profile::Everything);
        let largest = match (synthetic, pressed) {
            (true, _) => [6, 12, 24, 60][choices.below(4)],
            (false, true) => MAX_DEFAULT_INSTS as usize,
            (false, false) => [12, 40, 80, 160][choices.below(4)],
        };
        let insts = generator
            .insts
            .map_or_else(|| choices.between(largest / 3, largest), |insts| insts as usize);
        let mut knob = |rich: Profile, most: usize| match () {
            () if profile == rich => most as u8,
            () if all || choices.percent(55) => choices.between(most / 8 + 1, most * 2 / 3) as u8,
            () => 0,
        };
        Self {
            features,
            insts,
            loops: knob(Profile::Loops, 50),
            irreducible: knob(Profile::Loops, 40),
            switches: knob(Profile::Loops, 20),
            returns: knob(Profile::Loops, 12),
            params: knob(Profile::Loops, 90),
            calls: knob(Profile::Calls, 15),
            copies: knob(Profile::SubRegisters, 25),
            parts: knob(Profile::SubRegisters, 50),
            remat: knob(Profile::Remat, 40),
            packets: knob(Profile::Packets, 50),
            redefine: knob(Profile::SubRegisters, 20),
            abstract_ops: knob(Profile::Constraints, 24)
                * if profile == Profile::Constraints { 3 } else { 1 },
            repeat: knob(Profile::Constraints, 50),
            any: knob(Profile::Constraints, 40),
            stack: knob(Profile::Constraints, 15),
            fixed: knob(Profile::Constraints, 50),
            limit: knob(Profile::Constraints, 30),
            reuse: knob(Profile::Constraints, 60),
            timing: knob(Profile::Constraints, 40),
            clobbers: knob(Profile::Constraints, 40),
            forms: knob(Profile::Constraints, 60),
            uses: choices.between(2, 6),
            defs: choices.between(1, 3),
            insts_per_block: if profile == Profile::Loops {
                choices.between(2, 6)
            } else {
                choices.between(2, 20)
            },
            pressure: if pressed { choices.between(130, 250) } else { choices.between(20, 200) },
            classes: if profile == Profile::SubRegisters || all {
                choices.between(3, 8)
            } else {
                choices.between(1, if pressed { 3 } else { 6 })
            },
            shuffled: choices.percent(15),
        }
    }

    fn wide(choices: &mut Choices, generator: &Generator) -> Self {
        Self {
            features: generator.features,
            abstract_ops: 100,
            uses: 19,
            defs: 2,
            insts_per_block: choices.between(8, 16),
            classes: 8,
            repeat: 0,
            forms: 0,
            fixed: 4,
            shuffled: false,
            ..Self::new(choices, &Generator { profile: Profile::Constraints, ..generator.clone() })
        }
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features.has(feature)
    }
}
