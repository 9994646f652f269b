//! What the few opcodes mean that the translation sees through.
//!
//! LLVM's tables give the shape of every opcode, and what it may be folded or commuted to. They do
//! not say what one computes. Each target lists that here, opcode by opcode, from the architecture's
//! manual. An opcode that is not listed is known only to do the same as itself.

use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// It loads or stores its registers.
    Transfer(Transfer),
    /// It copies a register, if its operands after the def are these.
    Move { inputs: &'static [Input], above: Above },
    /// It makes a pair of its two inputs, the high one first. These are their sub-register indices.
    Combine { high: &'static str, low: &'static str },
    /// It puts a number in a register.
    Constant(Constant),
    /// With one undefined register as both inputs, it makes the zero that this opcode stands for.
    Cancelling(&'static str),
    /// It stores the number that this opcode puts in a register.
    StoredConstant(&'static str),
    /// It extends a register. No other opcode of this meaning does the same.
    Extension,
    /// It fills a vector with one element from memory.
    Broadcast,
    /// It stores on the stack, and not at its address.
    Push,
    /// It only computes its result, though the tables give it side effects.
    Repeatable,
}

/// A plain load or store. Its registers, and the members of a tuple, lie side by side in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// How many low bytes of each register it carries, as the tables count them.
    pub bytes: u32,
    /// How many bytes of memory each register takes.
    pub footprint: u32,
    /// The alignment that it demands of its address.
    pub alignment: u32,
    /// It demands no more of that than its memory operand claims. Later passes choose by the claim
    /// between an aligned instruction and one that takes any address.
    pub adapts: bool,
    /// The number of bytes that 1 in its offset stands for.
    pub unit: u32,
    /// What a load puts in the rest of its operand.
    pub fill: Fill,
    pub above: Above,
    pub length: Length,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    /// There is no rest, or it does not matter.
    Nothing,
    Zeros,
    Sign,
}

/// What a write does to the bytes of the root above its operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Above {
    /// What the target's [`Registers`](super::target::Registers) say of any write.
    AsUsual,
    /// It leaves them alone, even where most writes zero them.
    Unwritten,
}

/// How the true size of a register is related to the one in the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    Exact,
    /// The processor decides it, and the slot grows with it.
    Scalable,
    /// The subtarget decides it: see [`Target::vector_scale`](super::target::Target::vector_scale).
    Configured,
    /// It is a matrix, whose rows lie this many bytes apart if the address has the right index.
    Rows(u32),
}

/// An operand of a move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// The register that is copied. If there are several, they are one register.
    Source,
    ZeroRegister,
    /// An operand that is spelt so.
    Literal(&'static str),
}

/// How a constant follows from the operands after the def.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constant {
    /// There are none, and it is this.
    Always(i64),
    /// It is this many low bits of the immediate, extended by their sign.
    Signed(u32),
    /// The same, extended by zeros.
    Unsigned(u32),
    /// It is a 16-bit immediate shifted left by the next, in a register of this many bits.
    Shifted(u32),
    /// The same, with all those bits inverted.
    Inverted(u32),
    /// It is the immediate, if that is in this range. Any other has a meaning of its own.
    Within(i64, i64),
    /// It is two halves of 32 bits: an immediate, and below that one of a signed byte.
    Halves,
}

/// The meanings of one target's opcodes.
pub struct Meanings(FxHashMap<&'static str, Meaning>);

impl Meanings {
    /// Each row has the opcodes of one meaning, with spaces between them.
    pub fn new(rows: &[(Meaning, &'static str)]) -> Self {
        let mut meanings = FxHashMap::default();
        for &(meaning, opcodes) in rows {
            for opcode in opcodes.split_whitespace() {
                let earlier = meanings.insert(opcode, meaning);
                debug_assert_eq!(earlier, None, "{opcode} has two meanings");
            }
        }
        Self(meanings)
    }

    pub fn of(&self, opcode: &str) -> Option<Meaning> {
        self.0.get(opcode).copied()
    }

    pub fn transfer(&self, opcode: &str) -> Option<Transfer> {
        if let Some(Meaning::Transfer(transfer)) = self.of(opcode) { Some(transfer) } else { None }
    }

    /// Whether two opcodes are known to compute different things from the same operands.
    pub fn differ(&self, a: &str, b: &str) -> bool {
        match (self.of(a), self.of(b)) {
            (Some(Meaning::Extension), Some(Meaning::Extension)) => a != b,
            (Some(Meaning::Transfer(a)), Some(Meaning::Transfer(b))) => {
                (a.bytes, a.fill) != (b.bytes, b.fill)
            }
            _ => false,
        }
    }
}

impl Transfer {
    /// One of this many bytes, at any address, with an offset in bytes.
    pub const fn of(bytes: u32) -> Self {
        Self {
            bytes,
            footprint: bytes,
            alignment: 1,
            adapts: false,
            unit: 1,
            fill: Fill::Nothing,
            above: Above::AsUsual,
            length: Length::Exact,
        }
    }

    /// The same, at an address that is a multiple of its size.
    pub const fn aligned(self) -> Self {
        Self { alignment: self.footprint, ..self }
    }

    pub const fn filled(self, fill: Fill) -> Self {
        Self { fill, ..self }
    }
}

impl Constant {
    /// The number, extended by its sign, for these operands after the def.
    pub fn value(self, immediates: &[i64]) -> Option<i64> {
        let signed = |value: i64, bits: u32| value << (64 - bits) >> (64 - bits);
        match (self, immediates) {
            (Self::Always(value), []) => Some(value),
            (Self::Signed(bits), &[value]) => Some(signed(value, bits)),
            (Self::Unsigned(bits), &[value]) => Some(value & ((1 << bits) - 1)),
            (Self::Shifted(bits), &[value @ 0..=0xffff, shift @ (0 | 16 | 32 | 48)]) => {
                if shift < bits.into() { Some(signed(value << shift, bits)) } else { None }
            }
            (Self::Inverted(bits), _) => Some(!Self::Shifted(bits).value(immediates)?),
            (Self::Within(low, high), &[value]) => {
                Some(value).filter(|_| low <= value && value <= high)
            }
            (Self::Halves, &[high, low @ -128..=127]) => Some(high << 32 | low & 0xffff_ffff),
            (
                Self::Always(_)
                | Self::Signed(_)
                | Self::Unsigned(_)
                | Self::Shifted(_)
                | Self::Within(..)
                | Self::Halves,
                _,
            ) => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tables::{RELEASES, Tables};
    use crate::targets::ALL;

    /// The first four convert between formats, so their slots do not hold the bits of their
    /// registers. A pair of tiles is too wide for the model.
    const UNMODELLED_SPILLS: [&str; 6] =
        ["LD_Fp32m", "LD_Fp64m", "ST_Fp32m", "ST_Fp64m", "PTILEPAIRLOAD", "PTILEPAIRSTORE"];

    fn releases(target: &'static dyn crate::targets::target::Target) -> Vec<&'static Tables> {
        RELEASES.iter().map(|&release| Tables::of(target, release)).collect()
    }

    #[test]
    fn every_opcode_that_llvm_spills_with_is_a_transfer_that_demands_its_alignment() {
        for tables in ALL.iter().flat_map(|&target| releases(target)) {
            for opcode in tables.spill_opcodes().filter(|it| !UNMODELLED_SPILLS.contains(it)) {
                let transfer = tables.target.meanings().transfer(opcode).expect(opcode);
                assert!(
                    transfer.alignment > 1 || !tables.spill_needs_alignment(opcode),
                    "{opcode}"
                );
            }
        }
    }

    #[test]
    fn every_listed_opcode_exists_and_agrees_with_llvms_tables() {
        for &target in ALL {
            for (&opcode, &meaning) in &target.meanings().0 {
                let mut releases = releases(target);
                releases.retain(|tables| tables.form(opcode).is_some());
                assert!(!releases.is_empty(), "no release has {opcode}");
                for tables in releases {
                    let form = tables.form(opcode).unwrap();
                    if let Meaning::Transfer(transfer) = meaning
                        && transfer.length == Length::Exact
                    {
                        assert_ne!(form.load, form.store, "{opcode}");
                        let bytes = tables.memory_bytes(opcode).unwrap_or(transfer.footprint);
                        assert_eq!(bytes, transfer.footprint, "{opcode}");
                    }
                    if let Meaning::Move { inputs, .. } = meaning {
                        assert_eq!(form.operands.len(), 1 + inputs.len(), "{opcode}");
                        assert!(!form.load && !form.store && !form.effects, "{opcode}");
                    }
                }
            }
        }
    }

    #[test]
    fn a_constant_has_the_sign_and_width_of_its_encoding() {
        assert_eq!(Constant::Signed(32).value(&[4_294_967_291]), Some(-5));
        assert_eq!(Constant::Unsigned(32).value(&[-5]), Some(4_294_967_291));
        assert_eq!(Constant::Signed(64).value(&[i64::MIN]), Some(i64::MIN));
        assert_eq!(Constant::Shifted(32).value(&[0x8000, 16]), Some(i32::MIN.into()));
        assert_eq!(Constant::Shifted(32).value(&[1, 32]), None);
        assert_eq!(Constant::Always(0).value(&[1]), None);
    }
}
