//! The checks that several kinds of declaration share: limits, widths and fresh names.

use std::ops::Range;

use smol_str::SmolStr;

use crate::problem::Cause;
use crate::resolve::names;

const MAX_REGISTER_BITS: u32 = 8192;

/// The bytes in a number of bits that a register could have.
pub(super) fn whole_bytes(bits: u32) -> Result<u32, Cause> {
    if !bits.is_multiple_of(8) || bits > MAX_REGISTER_BITS {
        return Err(Cause::Bits { bits, limit: MAX_REGISTER_BITS });
    }
    Ok(bits / 8)
}

/// The bytes in a range of bits, which must not be empty.
pub(super) fn byte_range(bits: Range<u32>) -> Result<Range<u32>, Cause> {
    if bits.is_empty() {
        return Err(Cause::EmptyRange);
    }
    Ok(whole_bytes(bits.start)?..whole_bytes(bits.end)?)
}

pub(super) fn at_most(limit: usize, count: usize, what: &'static str) -> Result<(), Cause> {
    if count > limit {
        return Err(Cause::TooMany { what, limit });
    }
    Ok(())
}

/// A name as the machine keeps it, unless `look_up` finds that it is taken.
pub(super) fn fresh_name<Id>(
    name: &str,
    look_up: impl FnOnce(&str) -> Option<Id>,
) -> Result<SmolStr, Cause> {
    let folded = names::folded(name);
    if look_up(&folded).is_some() {
        return Err(Cause::Redeclared(name.into()));
    }
    Ok(folded)
}
