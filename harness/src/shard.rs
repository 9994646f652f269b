//! Deals a campaign's cases out to machines that do not talk to one another.

use std::num::NonZero;

use serde::{Deserialize, Serialize};

/// 2^64 over the golden ratio. Its multiples are spread evenly, with no short period.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// One of several parts of a campaign, which share no case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    index: u32,
    count: NonZero<u32>,
}

impl Shard {
    /// The whole campaign.
    pub const WHOLE: Self = Self { index: 0, count: NonZero::<u32>::MIN };

    /// Part `index` of `count`. Parts are counted round, so 0 to 3 and 1 to 4 both name all of four.
    pub fn new(index: u32, count: u32) -> Option<Self> {
        let count = NonZero::new(count).filter(|count| index <= count.get())?;
        Some(Self { index: index % count, count })
    }

    /// The number of parts.
    pub fn count(self) -> u32 {
        self.count.get()
    }

    /// Which part it is, counted from 0.
    pub(crate) fn index(self) -> u32 {
        self.index % self.count
    }

    /// The number in the campaign of this shard's case number `own`.
    ///
    /// Cases are dealt in rounds, one to each shard. Each round starts at a different shard, so
    /// that no shard is left with just one of the targets.
    pub(crate) fn case(self, own: u64) -> u64 {
        let count = u64::from(self.count.get());
        let turn = (own.wrapping_mul(GOLDEN) >> 32) + u64::from(self.index);
        own.saturating_mul(count).saturating_add(turn % count)
    }

    /// How many of a campaign's first `cases` are this shard's.
    pub(crate) fn share_of(self, cases: u64) -> u64 {
        let whole_rounds = cases / u64::from(self.count.get());
        whole_rounds + u64::from(self.case(whole_rounds) < cases)
    }
}

#[cfg(test)]
mod tests {
    use super::Shard;

    #[test]
    fn shards_share_out_every_case_once_and_each_meets_every_target() {
        for (count, first) in [(1, 0), (3, 0), (3, 1), (4, 1), (12, 0)] {
            let mut all = Vec::new();
            for index in first..first + count {
                let shard = Shard::new(index, count).unwrap();
                let cases: Vec<u64> = (0..50).map(|own| shard.case(own)).collect();
                assert!((0..3).all(|target| cases.iter().any(|case| case % 3 == target)));
                for budget in 0..50 {
                    let within = cases.iter().filter(|&&case| case < budget).count();
                    assert_eq!(shard.share_of(budget), within as u64);
                }
                all.extend(cases);
            }
            all.sort_unstable();
            assert_eq!(all, (0..50 * u64::from(count)).collect::<Vec<_>>());
        }
    }
}
