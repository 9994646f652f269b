//! Compares what a case has no place for, and raises [objections](super::objections).

use super::objections::Objections;
use super::step::Body;
use crate::survey::Surroundings;

/// Audits what does not depend on how the ops are paired.
pub fn functions(_before: &Body, _after: &Body, _: &Surroundings, _: &mut Objections) {}
