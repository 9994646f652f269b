//! What one run of a real instruction reads and must produce, and the arithmetic in which the
//! tables of instructions say so.
//!
//! Bytes are in little-endian order. A result that a table leaves unknown is never compared.

/// A byte of which only some bits are known. By default none is.
#[derive(Clone, Copy, Debug, Default)]
pub struct PartialByte {
    pub bits: u8,
    /// A mask of the bits that are known.
    pub known: u8,
}

impl PartialByte {
    pub fn exactly(bits: u8) -> Self {
        Self { bits, known: 0xff }
    }

    /// The byte, if all of it is known.
    pub fn whole(self) -> Option<u8> {
        if self.known == 0xff { Some(self.bits) } else { None }
    }

    /// Whether `found` agrees with it in every known bit.
    pub fn admits(self, found: u8) -> bool {
        (self.bits ^ found) & self.known == 0
    }
}

/// A byte that an instruction stores.
pub struct Store {
    /// Its offset in [`Bits::memory`].
    pub offset: usize,
    pub byte: PartialByte,
}

/// The inputs and the results of one run of an instruction. Operands are counted as written.
///
/// A *lane* is one of the equal parts of a vector.
#[derive(Default)]
pub struct Bits {
    /// For each operand, what it reads.
    pub inputs: Vec<Vec<u8>>,
    /// For each operand, what it writes: as wide as the operand, and unknown at first.
    pub outputs: Vec<Vec<PartialByte>>,
    pub immediate: i64,
    /// What a pointer points at, before the instruction.
    pub memory: Vec<u8>,
    pub stores: Vec<Store>,
    /// Its predicate was false.
    pub skipped: bool,
}

/// The flags that an addition sets.
#[derive(Debug, PartialEq, Eq)]
pub struct Flags {
    pub carry: bool,
    pub zero: bool,
    pub negative: bool,
    pub overflow: bool,
}

/// `a + b + carry` at a width of so many bytes.
pub fn add(a: u64, b: u64, carry: bool, bytes: usize) -> (u64, Flags) {
    debug_assert!((1..=8).contains(&bytes));
    let width = 8 * bytes;
    let mask = u64::MAX >> (64 - width);
    let wide = u128::from(a & mask) + u128::from(b & mask) + u128::from(carry);
    let sum = wide as u64 & mask;
    let sign = |value: u64| value >> (width - 1) & 1 == 1;
    let flags = Flags {
        carry: wide >> width == 1,
        zero: sum == 0,
        negative: sign(sum),
        overflow: sign(a) == sign(b) && sign(a) != sign(sum),
    };
    (sum, flags)
}

/// A byte of a number that is sign-extended without end.
pub fn extended_byte(value: i64, index: usize) -> u8 {
    (value >> (8 * index).min(63)) as u8
}

/// The number that up to eight bytes make. Any others are ignored.
fn number(bytes: &[u8]) -> u64 {
    let mut low = [0; 8];
    let count = bytes.len().min(8);
    low[..count].copy_from_slice(&bytes[..count]);
    u64::from_le_bytes(low)
}

impl Bits {
    /// The low 64 bits of an input.
    pub fn get(&self, operand: usize) -> u64 {
        number(&self.inputs[operand])
    }

    /// An input of up to 64 bits, sign-extended.
    pub fn signed(&self, operand: usize) -> i64 {
        let unused = 64 - 8 * self.inputs[operand].len();
        (self.get(operand) as i64) << unused >> unused
    }

    pub fn bit(&self, operand: usize, bit: usize) -> bool {
        self.inputs[operand][bit / 8] >> (bit % 8) & 1 == 1
    }

    /// One of an input's lanes of so many bytes.
    pub fn lane(&self, operand: usize, bytes: usize, lane: usize) -> u64 {
        number(&self.inputs[operand][lane * bytes..][..bytes])
    }

    pub fn load(&self, offset: usize, bytes: usize) -> u64 {
        number(&self.memory[offset..][..bytes])
    }

    pub fn store(&mut self, offset: usize, bytes: usize, value: u64) {
        for (offset, byte) in (offset..offset + bytes).zip(value.to_le_bytes()) {
            self.stores.push(Store { offset, byte: PartialByte::exactly(byte) });
        }
    }

    /// Says that these bytes of memory may hold anything afterwards.
    pub fn store_unknown(&mut self, offset: usize, bytes: usize) {
        for offset in offset..offset + bytes {
            self.stores.push(Store { offset, byte: PartialByte::default() });
        }
    }

    /// Sets a result, which is cut short or filled with zeros.
    pub fn set(&mut self, operand: usize, value: u64) {
        self.lanes(operand, 8, |_, lane| if lane == 0 { value } else { 0 });
    }

    /// Sets one bit of a result, which must still be unknown.
    pub fn set_bit(&mut self, operand: usize, bit: usize, value: bool) {
        let byte = &mut self.outputs[operand][bit / 8];
        debug_assert_eq!(byte.known >> (bit % 8) & 1, 0);
        byte.bits |= u8::from(value) << (bit % 8);
        byte.known |= 1 << (bit % 8);
    }

    /// Sets a result lane by lane. A lane that is `None` stays unknown.
    pub fn lanes<V: Into<Option<u64>>>(
        &mut self,
        operand: usize,
        bytes: usize,
        value_of_lane: impl Fn(&Self, usize) -> V,
    ) {
        let mut result = std::mem::take(&mut self.outputs[operand]);
        for (index, lane) in result.chunks_mut(bytes).enumerate() {
            let Some(value) = value_of_lane(self, index).into() else { continue };
            for (byte, bits) in lane.iter_mut().zip(value.to_le_bytes()) {
                *byte = PartialByte::exactly(bits);
            }
        }
        self.outputs[operand] = result;
    }

    /// Operand 0 is a function of operands 1 and 2.
    pub fn binary(&mut self, function: fn(u64, u64) -> u64) {
        self.set(0, function(self.get(1), self.get(2)));
    }

    /// Each lane of operand 0 is a function of that lane of operands 1 and 2.
    pub fn lanewise(&mut self, bytes: usize, function: fn(u64, u64) -> u64) {
        self.lanes(0, bytes, |b, lane| function(b.lane(1, bytes, lane), b.lane(2, bytes, lane)));
    }

    /// Operand 0 is operand 1 plus the immediate.
    pub fn offset(&mut self) {
        self.set(0, self.get(1).wrapping_add(self.immediate as u64));
    }
}

/// An instruction that defines its immediate.
pub fn constant(bits: &mut Bits) {
    bits.lanes(0, 1, |bits, index| u64::from(extended_byte(bits.immediate, index)));
}

/// An instruction with no result that can be foreseen.
pub fn nothing(_: &mut Bits) {}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_output(bytes: usize) -> Bits {
        Bits { outputs: vec![vec![PartialByte::default(); bytes]], ..Bits::default() }
    }

    #[test]
    fn every_addition_of_bytes_sets_the_flags_of_wider_arithmetic() {
        for a in 0..=255u8 {
            for b in 0..=255u8 {
                for carry in [false, true] {
                    let unsigned = u64::from(a) + u64::from(b) + u64::from(carry);
                    let signed = i64::from(a as i8) + i64::from(b as i8) + i64::from(carry);
                    let flags = Flags {
                        carry: unsigned > 255,
                        zero: unsigned as u8 == 0,
                        negative: (unsigned as i8) < 0,
                        overflow: i8::try_from(signed).is_err(),
                    };
                    // Subtractions pass a complement, whose upper bits are set.
                    let found = add(a.into(), u64::from(b) | !0xff, carry, 1);
                    assert_eq!(found, (unsigned % 256, flags));
                }
            }
        }
    }

    #[test]
    fn a_constant_is_sign_extended_to_any_width() {
        let mut bits = Bits { immediate: -2, ..with_output(16) };
        constant(&mut bits);
        let found: Option<Vec<u8>> = bits.outputs[0].iter().map(|byte| byte.whole()).collect();
        assert_eq!(found.unwrap(), (-2i128).to_le_bytes());
    }

    #[test]
    fn only_known_bits_are_compared() {
        let mut bits = with_output(2);
        bits.set_bit(0, 9, true);
        let [low, high] = bits.outputs[0][..] else { unreachable!() };
        assert!(low.admits(0x00) && low.admits(0xff));
        assert!(high.admits(0x02) && high.admits(0xff) && !high.admits(0xfd));
        assert_eq!(high.whole(), None);
    }
}
