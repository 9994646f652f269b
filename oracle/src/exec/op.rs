//! A real instruction: how it is written, and what it computes.
//!
//! Each processor has a table of these. An instruction of a function is taken for one of them only
//! if it has both its opcode and its operands, since a machine file may give a name to anything.

use regproof_ir::{Function, Inst, Machine, Role};

use super::bits::Bits;

/// The largest immediate that an instruction with a pointer may have, and still be run.
const MAX_OFFSET: i64 = 256;

/// What an operand is *fed*: what it holds while its instruction runs, where its own bits would
/// trap. Its own bits are checked before, and put back after.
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
    /// For each operand `u`, `d` or `m` (use, def or mod), and its width in bytes. `n` is a `new`
    /// use.
    shape: &'static str,
    /// The assembly, with `; ` between instructions. `$1` is an operand, and `$q1` the same through
    /// one of the processor's modifiers; a suffix such as `.4s` may follow. `$i` is the immediate,
    /// `$x` the same in hexadecimal, `$l` the next instruction's label, and `$f` the callee's.
    pub text: &'static str,
    /// The assembly of its three-address form.
    pub three_address_text: Option<&'static str>,
    /// The operands that must be fed, by index.
    pub feeds: &'static [(usize, Feed)],
    /// Works out its results from its inputs.
    pub compute: fn(&mut Bits),
}

/// A row of a processor's table.
pub const fn op(
    opcode: &'static str,
    shape: &'static str,
    text: &'static str,
    compute: fn(&mut Bits),
) -> Op {
    Op { opcode, shape, text, three_address_text: None, feeds: &[], compute }
}

impl Op {
    pub const fn three_address(self, text: &'static str) -> Self {
        Self { three_address_text: Some(text), ..self }
    }

    pub const fn fed(self, feeds: &'static [(usize, Feed)]) -> Self {
        Self { feeds, ..self }
    }

    /// How many operands its assembly may name. A call has more: its arguments and results.
    pub fn operand_count(&self) -> usize {
        self.shape.split_whitespace().count()
    }

    pub fn needs(&self, feed: Feed) -> bool {
        self.feeds.iter().any(|&(_, own)| own == feed)
    }

    pub fn is_call(&self) -> bool {
        self.text.contains("$f") || self.needs(Feed::Callee)
    }

    /// Whether it refers to the label that follows it.
    pub fn needs_next_label(&self) -> bool {
        self.text.contains("$l") || self.needs(Feed::Next)
    }

    /// Whether `inst` is this instruction, and can be run as it.
    pub fn matches(&self, machine: &Machine, function: &Function, inst: &Inst) -> bool {
        self.opcode.eq_ignore_ascii_case(&inst.opcode)
            && self.is_call() == inst.call.is_some()
            && self.takes_operands_of(machine, function, inst)
            && self.takes_immediate(inst.immediate)
    }

    fn takes_operands_of(&self, machine: &Machine, function: &Function, inst: &Inst) -> bool {
        if !self.is_call() && inst.operands.len() != self.operand_count() {
            return false;
        }
        let shape = inst.operands.iter().take(self.operand_count()).map(|operand| {
            let role = match operand.role {
                Role::Use if operand.new => 'n',
                Role::Use => 'u',
                Role::Def => 'd',
                Role::Mod => 'm',
            };
            format!("{role}{}", function.operand_bytes(machine, operand).len())
        });
        shape.eq(self.shape.split_whitespace())
    }

    fn takes_immediate(&self, immediate: Option<i64>) -> bool {
        match immediate {
            None => !self.text.contains("$i") && !self.text.contains("$x"),
            Some(offset) if self.needs(Feed::Pointer) => (0..=MAX_OFFSET).contains(&offset),
            Some(_) => true,
        }
    }
}
