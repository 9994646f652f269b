//! Timing on a computer that may be doing other things: the best of several rounds.

use std::time::Instant;

/// The time that one run of some work takes.
pub fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

/// The least time of each piece of work. They take turns, so that a slow spell hits all alike.
pub fn best_of<const N: usize>(rounds: u32, mut works: [&mut dyn FnMut(); N]) -> [f64; N] {
    let mut best = [f64::INFINITY; N];
    for _ in 0..rounds {
        for (best, work) in best.iter_mut().zip(&mut works) {
            *best = best.min(seconds(work));
        }
    }
    best
}

/// A speed in thousands of instructions a second.
pub fn rate(instructions: usize, seconds: f64) -> String {
    format!("{:.0}k/s", instructions as f64 / seconds / 1000.0)
}
