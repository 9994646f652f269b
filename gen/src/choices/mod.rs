//! Where the generator's decisions come from.
//!
//! The generator asks questions through [`Choices`], and first says which [`Topic`] they are about.
//! There are two sources of answers:
//!
//! - A [`Stream`] answers from a seed's random bytes, one after another, whatever the topic. That
//!   is quick, but one more question shifts every later answer.
//! - [`Records`] answer from a fuzzer's input, in which each topic has bytes of its own. A small
//!   change of the input is then a small change of the case, so a fuzzer that has reached new code
//!   can explore near it.
//!
//! Both answer every question, whatever their bytes, and a byte of zero gives the plainest answer.

mod outline;
mod questions;
mod records;
mod stream;

pub use questions::{BlockTopic, Choices, Topic};
pub use records::Records;
pub use stream::Stream;
