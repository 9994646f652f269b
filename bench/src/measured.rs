//! The result of one benchmark.

/// A ratio, and the figures that it comes from.
pub struct Measured {
    pub ratio: f64,
    pub detail: String,
}
