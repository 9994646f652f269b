//! The sums of one allocator's costs on one target.

use std::time::Duration;

use regproof_oracle::Usage;
use serde::Serialize;

/// How one allocator did on one target.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Standing {
    /// The target.
    pub target: String,
    /// The allocator.
    pub allocator: String,
    /// The cases that every allocator got right. Nothing here counts any other.
    pub cases: u64,
    /// What its allocations cost, and what they do.
    pub usage: Usage,
    /// The time that it took, with the trip to its process.
    pub seconds: f64,
    /// The cases where it was far worse than another allocator, or than the optimum.
    pub far_worse: u64,
    /// The cases whose optimum was proved. A compiler has other registers, so it has none.
    pub proved: u64,
    /// Its cost on those.
    pub proved_cost: u64,
    /// The optimum's cost on those.
    pub optimum: u64,
    /// Those where it met the optimum.
    pub at_optimum: u64,
    /// Those where it was cheaper still, by doing something outside the optimum's model.
    pub below_optimum: u64,
}

impl Standing {
    /// The standing of an allocator on a target, which is added to the list if it is not there.
    pub(super) fn find_or_add<'a>(
        standings: &'a mut Vec<Self>,
        target: &str,
        allocator: &str,
    ) -> &'a mut Self {
        let is_wanted = |one: &Self| one.target == target && one.allocator == allocator;
        let index = standings.iter().position(is_wanted).unwrap_or(standings.len());
        if index == standings.len() {
            standings.push(Self {
                target: target.into(),
                allocator: allocator.into(),
                ..Self::default()
            });
        }
        &mut standings[index]
    }

    /// Counts one case. `optimum` is its least cost, if that was proved.
    pub(super) fn add(&mut self, usage: Usage, time: Duration, optimum: Option<u64>) {
        self.cases += 1;
        self.usage += usage;
        self.seconds += time.as_secs_f64();
        if let Some(optimum) = optimum {
            self.proved += 1;
            self.proved_cost += usage.cost;
            self.optimum += optimum;
            self.at_optimum += u64::from(usage.cost == optimum);
            self.below_optimum += u64::from(usage.cost < optimum);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_cases_with_a_proved_optimum_count_towards_the_distance_from_it() {
        let mut standings = Vec::new();
        for (cost, optimum) in [(5, Some(5)), (9, Some(4)), (2, Some(3)), (100, None)] {
            let mut usage = Usage::default();
            usage.cost = cost;
            Standing::find_or_add(&mut standings, "t", "a").add(usage, Duration::ZERO, optimum);
        }
        let [standing] = &standings[..] else { panic!("{standings:?}") };
        assert_eq!((standing.cases, standing.usage.cost), (4, 116));
        assert_eq!((standing.proved, standing.proved_cost, standing.optimum), (3, 16, 12));
        assert_eq!((standing.at_optimum, standing.below_optimum), (1, 1));
    }
}
