//! What has been chosen for the ops from after a pass that leave a choice.

use rustc_hash::FxHashMap;

use super::step::OpId;

/// For each op, the index of the option that is taken. That is the first unless another is set.
#[derive(Clone, Default)]
pub struct Choices(FxHashMap<OpId, usize>);

impl Choices {
    pub fn get(&self, op: OpId) -> usize {
        self.0.get(&op).copied().unwrap_or(0)
    }

    pub fn set(&mut self, op: OpId, option: usize) {
        self.0.insert(op, option);
    }

    /// Whether every op whose choice has been set comes before this one.
    pub fn all_precede(&self, op: OpId) -> bool {
        self.0.keys().all(|&decided| decided < op)
    }
}
