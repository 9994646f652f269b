//! Tests that start from text, and so pass through several modules.

mod defects;
mod features;
mod machines;
mod round_trips;
mod sample;
mod shapes;
