//! Why a result failed, in terms that are the same for every hit of one bug.
//!
//! A crash says where it happened. A wrong allocation or a refusal does not, so each is reduced,
//! and known by the most particular thing that its reduced case still needs. A cause depends on
//! nothing but the case and the allocator, so shards, and runs on different days, agree on it.
//!
//! A baseline of any version knows a wrong allocation by that thing, so to change where the reducer
//! ends is to change what baselines excuse. The [`Traits`] that the reduced cases of a cause have in
//! common serve only to group causes.
//!
//! The words that these types print are stored in baselines. Where they differ from those of
//! format version 1, `as_version_1` gives the older ones.

mod crash;
mod gist;
mod needs;
mod symptom;
mod traits;
mod variety;

pub use crash::CrashSite;
pub use gist::Gist;
pub use needs::Cause;
pub use symptom::Symptom;
pub use traits::Traits;
pub use variety::Variety;
