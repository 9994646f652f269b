//! What a pass proposes.

use super::draft::Draft;

/// One change to a draft. It gives `None` if it turns out not to apply, and the draft, which it may
/// have changed in part, is then thrown away.
pub type Step = Box<dyn Fn(&mut Draft) -> Option<()>>;

/// Lists the steps to try on a draft, the most promising first. They name blocks and instructions
/// by position, so they are good for that draft only.
pub type Pass = fn(&Draft) -> Vec<Step>;

/// A step that always applies.
pub fn step(change: impl Fn(&mut Draft) + 'static) -> Step {
    Box::new(move |draft| {
        change(draft);
        Some(())
    })
}

/// A step that may not apply.
pub fn try_step(change: impl Fn(&mut Draft) -> Option<()> + 'static) -> Step {
    Box::new(change)
}
