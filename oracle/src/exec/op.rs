//! A real instruction: how it is written, and what it computes.

use regproof_ir::{Function, Inst, Machine, Role};

use super::isa::{Isa, Place};

/// The largest immediate that an instruction with a pointer may have, and still be run.
const MAX_OFFSET: i64 = 256;

/// What an operand holds while its instruction runs, where its own bits would trap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feed {
    /// The address of some random memory.
    Pointer,
    /// The address of the next instruction.
    Next,
    /// The address of the function that is called.
    Callee,
    /// These bytes, and then zeros.
    Bytes(&'static [u8]),
}

/// An instruction of a processor.
pub struct Op {
    pub opcode: &'static str,
    /// For each operand `u`, `d` or `m`, and its width in bytes. `n` is a `new` use.
    shape: &'static str,
    /// The assembly, with `;` between instructions. `$1` is an operand, and `$q1` the same through
    /// one of the processor's modifiers. `$i` is the immediate, `$x` the same in hexadecimal, `$l`
    /// the next instruction's label, and `$f` the callee's.
    pub text: &'static str,
    /// The assembly of its three-address form.
    pub three_address: Option<&'static str>,
    pub feeds: &'static [(usize, Feed)],
    pub compute: fn(&mut Bits),
}

pub const fn op(
    opcode: &'static str,
    shape: &'static str,
    text: &'static str,
    compute: fn(&mut Bits),
) -> Op {
    Op { opcode, shape, text, three_address: None, feeds: &[], compute }
}

/// A byte of a number that is sign-extended without end.
pub fn extended_byte(value: i64, at: usize) -> u8 {
    (value >> (8 * at).min(63)) as u8
}

/// An instruction that defines its immediate.
pub fn constant(bits: &mut Bits) {
    bits.lanes(0, 1, |bits, at| u64::from(extended_byte(bits.immediate, at)));
}

/// An instruction with no result that can be foreseen.
pub fn nothing(_: &mut Bits) {}

impl Op {
    pub const fn or(self, three_address: &'static str) -> Self {
        Self { three_address: Some(three_address), ..self }
    }

    pub const fn fed(self, feeds: &'static [(usize, Feed)]) -> Self {
        Self { feeds, ..self }
    }

    /// The real instruction that `inst` is, if it has the name and the operands of one.
    pub fn of(
        isa: &dyn Isa,
        machine: &Machine,
        function: &Function,
        inst: &Inst,
    ) -> Option<&'static Self> {
        let fits = |op: &&Op| {
            let shape = inst.operands.iter().take(op.operands()).map(|operand| {
                let role = match operand.role {
                    Role::Use if operand.new => 'n',
                    Role::Use => 'u',
                    Role::Def => 'd',
                    Role::Mod => 'm',
                };
                format!("{role}{}", function.operand_bytes(machine, operand).len())
            });
            let is_call = op.text.contains("$f") || op.has(Feed::Callee);
            let takes_immediate = op.text.contains("$i") || op.text.contains("$x");
            shape.eq(op.shape.split_whitespace())
                && is_call == inst.call.is_some()
                && (is_call || inst.operands.len() == op.operands())
                && (inst.immediate.is_some() || !takes_immediate)
                && (!op.has(Feed::Pointer)
                    || (0..=MAX_OFFSET).contains(&inst.immediate.unwrap_or(0)))
        };
        let mut named = isa.ops().iter().filter(|op| op.opcode.eq_ignore_ascii_case(&inst.opcode));
        named.find(fits).or(inst.call.map(|_| &isa.ops()[0]))
    }

    /// How many operands it names. A call has more.
    pub fn operands(&self) -> usize {
        self.shape.split_whitespace().count()
    }

    pub fn has(&self, feed: Feed) -> bool {
        self.feeds.iter().any(|&(_, own)| own == feed)
    }
}

/// What stands for the marks in an instruction's text.
pub struct Filling<'a> {
    pub places: &'a [Option<Place>],
    pub immediate: i64,
    pub next: &'a str,
    pub callee: &'a str,
}

impl Filling<'_> {
    pub fn fill(&self, isa: &dyn Isa, text: &str) -> String {
        let mut pieces = text.split('$');
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (mark, mut rest) = piece.split_at(1);
            filled += &match mark {
                "i" => self.immediate.to_string(),
                "x" => format!("{:#x}", self.immediate),
                "l" => self.next.into(),
                "f" => self.callee.into(),
                _ => {
                    let modifier = mark.chars().find(char::is_ascii_alphabetic);
                    let (digit, after) = piece[usize::from(modifier.is_some())..].split_at(1);
                    let end = after.find(|c: char| c != '.' && !c.is_ascii_alphanumeric());
                    let suffix;
                    (suffix, rest) = after.split_at(end.unwrap_or(after.len()));
                    let place = digit.parse().ok().and_then(|index: usize| self.places[index]);
                    isa.operand(place.expect("the text names an operand"), modifier, suffix)
                }
            };
            filled += rest;
        }
        filled
    }
}

/// A byte of which only some bits are known.
#[derive(Clone, Copy, Debug, Default)]
pub struct Partial {
    pub bits: u8,
    pub known: u8,
}

impl Partial {
    pub fn of(bits: u8) -> Self {
        Self { bits, known: 0xff }
    }

    pub fn admits(self, found: u8) -> bool {
        (self.bits ^ found) & self.known == 0
    }
}

/// The inputs and the results of one run of an instruction. Operands are counted as written.
#[derive(Default)]
pub struct Bits {
    pub inputs: Vec<Vec<u8>>,
    /// As wide as the operands, and unknown at first.
    pub outputs: Vec<Vec<Partial>>,
    pub immediate: i64,
    /// What a pointer points at.
    pub memory: Vec<u8>,
    pub stores: Vec<(usize, Partial)>,
    /// Its predicate was false.
    pub skipped: bool,
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().take(8).rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// The carry, zero, sign and overflow flags of an addition.
pub struct Flags {
    pub carry: bool,
    pub zero: bool,
    pub negative: bool,
    pub overflow: bool,
}

/// `a + b + carry` at a width of so many bytes.
pub fn add(a: u64, b: u64, carry: bool, bytes: usize) -> (u64, Flags) {
    let (bits, mask) = (8 * bytes, u64::MAX >> (64 - 8 * bytes));
    let wide = u128::from(a & mask) + u128::from(b & mask) + u128::from(carry);
    let sum = wide as u64 & mask;
    let top = |value: u64| value >> (bits - 1) & 1 == 1;
    let (carry, overflow) = (wide >> bits == 1, top(!(a ^ b) & (a ^ sum)));
    (sum, Flags { carry, zero: sum == 0, negative: top(sum), overflow })
}

impl Bits {
    /// The low 64 bits of an input.
    pub fn get(&self, operand: usize) -> u64 {
        number(&self.inputs[operand])
    }

    pub fn signed(&self, operand: usize) -> i64 {
        let unused = 64 - 8 * self.inputs[operand].len();
        (self.get(operand) as i64) << unused >> unused
    }

    pub fn bit(&self, operand: usize, bit: usize) -> bool {
        self.inputs[operand][bit / 8] >> (bit % 8) & 1 == 1
    }

    pub fn lane(&self, operand: usize, bytes: usize, lane: usize) -> u64 {
        number(&self.inputs[operand][lane * bytes..][..bytes])
    }

    pub fn load(&self, offset: usize, bytes: usize) -> u64 {
        number(&self.memory[offset..][..bytes])
    }

    pub fn store(&mut self, offset: usize, bytes: usize, value: u64) {
        self.stores.extend((offset..offset + bytes).zip(value.to_le_bytes().map(Partial::of)));
    }

    /// Sets a result, which is cut short or filled with zeros.
    pub fn set(&mut self, operand: usize, value: u64) {
        self.lanes(operand, 8, |_, lane| if lane == 0 { value } else { 0 });
    }

    /// Sets only these bits of a result.
    pub fn set_bits(&mut self, operand: usize, bits: &[(usize, bool)]) {
        for &(bit, value) in bits {
            let byte = &mut self.outputs[operand][bit / 8];
            byte.bits |= u8::from(value) << (bit % 8);
            byte.known |= 1 << (bit % 8);
        }
    }

    /// Sets a result lane by lane. A lane that is `None` stays unknown.
    pub fn lanes<V: Into<Option<u64>>>(
        &mut self,
        operand: usize,
        bytes: usize,
        value: impl Fn(&Self, usize) -> V,
    ) {
        let mut result = std::mem::take(&mut self.outputs[operand]);
        for (index, lane) in result.chunks_mut(bytes).enumerate() {
            let bytes = value(self, index).into().into_iter().flat_map(u64::to_le_bytes);
            lane.iter_mut().zip(bytes).for_each(|(byte, bits)| *byte = Partial::of(bits));
        }
        self.outputs[operand] = result;
    }

    /// Operand 0 is a function of operands 1 and 2.
    pub fn binary(&mut self, function: fn(u64, u64) -> u64) {
        self.set(0, function(self.get(1), self.get(2)));
    }

    /// The same, in each lane.
    pub fn lanewise(&mut self, bytes: usize, function: fn(u64, u64) -> u64) {
        self.lanes(0, bytes, |b, lane| function(b.lane(1, bytes, lane), b.lane(2, bytes, lane)));
    }

    /// Operand 0 is operand 1 plus the immediate.
    pub fn offset(&mut self) {
        self.set(0, self.get(1).wrapping_add(self.immediate as u64));
    }
}
