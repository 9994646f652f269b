//! Eviction: taking a register from live ranges of less spill weight, as in LLVM's `tryEvict`.
//!
//! The register chosen is the one whose heaviest victim is lightest. The victims go back on the
//! queue, where they may find another register, evict in turn, or be split.
//!
//! *Cascade numbers* bound how often that can happen. A range with no number gets a new, highest
//! one when it first evicts. It passes its number to its victims, and may evict only ranges with a
//! lower number. So a victim never evicts the range that evicted it, nor a fellow victim, and each
//! eviction raises the victim's number. A minimal range must have a register, so it ignores the
//! numbers. That makes no circle, because nothing is heavy enough to evict it.
//! [Recolouring](super::recolor) may give it another register, but never sends it back to the queue.

use std::ops::ControlFlow;

use smallvec::SmallVec;

use super::range_info::{Cascade, RangeId, RangeInfo};
use super::state::State;
use crate::reg_set::RegIndex;

/// A range that can be split gives up on a register once it has found this many victims there and
/// meets more interference. One of so many is likely to be heavier, and looking takes time.
const MAX_VICTIMS: usize = 10;

/// A way to free one register.
struct Eviction {
    index: RegIndex,
    victims: SmallVec<[RangeId; MAX_VICTIMS]>,
    /// The spill weight of the heaviest victim.
    cost: f32,
}

/// Gives a range the register of lighter ranges, and says whether it could.
pub fn try_evict(state: &mut State, id: RangeId) -> bool {
    let info = &state.ranges[id];
    // The new number is taken only if the eviction happens.
    let cascade =
        if info.cascade == Cascade::NONE { state.last_cascade.next() } else { info.cascade };
    let Some(eviction) = cheapest_eviction(state, info, cascade) else { return false };

    state.last_cascade = state.last_cascade.max(cascade);
    state.ranges[id].cascade = cascade;
    for victim in eviction.victims {
        // The victim of a minimal range may have the higher number, and keeps it.
        state.ranges[victim].cascade = state.ranges[victim].cascade.max(cascade);
        state.evict(victim);
    }
    state.assign(id, eviction.index);
    true
}

fn cheapest_eviction(state: &State, info: &RangeInfo, cascade: Cascade) -> Option<Eviction> {
    let mut best = None;
    // Victims must be lighter than the range, and then lighter than those of the best so far.
    let mut weight_limit = info.weight;
    for index in info.candidates.iter() {
        if let Some(eviction) = plan_eviction(state, info, cascade, index, weight_limit) {
            weight_limit = eviction.cost;
            best = Some(eviction);
        }
    }
    best
}

/// What it takes to free one register for a range, if all that is in the way may be evicted.
#[inline]
fn plan_eviction(
    state: &State,
    info: &RangeInfo,
    cascade: Cascade,
    index: RegIndex,
    weight_limit: f32,
) -> Option<Eviction> {
    let table = state.problem.table(info.range.class);
    let mut victims = SmallVec::new();
    let mut cost = 0f32;
    let search = state.matrix().for_each_interference(table, index, &info.range, |interference| {
        let victim = &state.ranges[interference.holder];
        if victim.weight >= weight_limit {
            return ControlFlow::Break(());
        }
        if !info.is_minimal() && (victim.cascade >= cascade || victims.len() == MAX_VICTIMS) {
            return ControlFlow::Break(());
        }
        cost = cost.max(victim.weight);
        if !victims.contains(&interference.holder) {
            victims.push(interference.holder);
        }
        ControlFlow::Continue(())
    });
    if search.is_break() {
        return None;
    }
    Some(Eviction { index, victims, cost })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::greedy::range_info::Stage;
    use crate::live_range::tests::{register_use, segment};
    use crate::live_range::{LiveRangeRef, Segment, Use};
    use crate::problem::{Precolor, Problem};
    use crate::testing;

    #[test]
    fn the_lightest_range_is_evicted_and_can_not_evict_its_evictor() {
        let case = testing::case("entry:\n op def v0:pred, def v1:pred\n op def v2:pred\n ret");
        let problem = Problem::new(&case.machine, &case.function, Precolor::AllTight).unwrap();
        let mut state = State::new(&problem);
        let [middling, light, heavy] = [(0, 2.0), (1, 1.0), (2, 3.0)].map(|(value, weight)| {
            let range = LiveRangeRef {
                class: case.function.values[0],
                segments: &[Segment { value: value.into(), ..segment(0, 12) }],
                uses: &[Use { weight, ..register_use(1, 2) }],
            };
            state.add(range.to_range(), Stage::New)
        });
        state.assign(middling, RegIndex::new(0));
        state.assign(light, RegIndex::new(1));

        assert!(try_evict(&mut state, heavy));
        assert_eq!(state.ranges[heavy].register, Some(RegIndex::new(1)));
        assert_eq!(state.ranges[light].register, None);
        assert!(!try_evict(&mut state, light));

        // Were it the heaviest, its cascade number would still keep it from its old register.
        state.ranges[light].weight = 100.0;
        state.ranges[middling].weight = 50.0;
        assert!(try_evict(&mut state, light));
        assert_eq!(state.ranges[light].register, Some(RegIndex::new(0)));
    }
}
