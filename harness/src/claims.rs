//! Decides which hit of a cause is reduced, where it takes no reduction to know the cause.

use std::sync::Mutex;

use rustc_hash::FxHashMap;

use crate::cause::Variety;
use crate::findings::MAX_FINDINGS;
use crate::fingerprint::Fingerprint;

/// The most causes that are reduced. It is more than are listed, as workers run ahead of the tally.
const MAX_CLAIMS: usize = 4 * MAX_FINDINGS;

/// For each variety of each cause, the first case that a worker has met it in. Only that case is
/// reduced, whichever worker comes first.
#[derive(Default)]
pub(crate) struct Claims(Mutex<FxHashMap<Fingerprint, FxHashMap<Variety, u64>>>);

impl Claims {
    /// Whether case number `index` is the earliest so far of this cause and variety.
    pub fn claim(&self, id: &Fingerprint, variety: &Variety, index: u64) -> bool {
        let mut causes = self.0.lock().expect("nothing here panics");
        if causes.len() >= MAX_CLAIMS && !causes.contains_key(id) {
            return false;
        }
        let earliest = causes.entry(id.clone()).or_default();
        let wins = earliest.get(variety).is_none_or(|&other| index < other);
        if wins {
            earliest.insert(variety.clone(), index);
        }
        wins
    }
}
