//! The questions that this crate asks of a target.
//!
//! LLVM's tables give the shape of every opcode, and not its meaning. A target adds the little
//! meaning that an allocator's work depends on, from the architecture's manual and from the back
//! end's `storeRegToStackSlot`. A method that has a default may be left out: the default claims
//! nothing, so what would need the method is not verified.

use std::borrow::Cow;

/// One of LLVM's targets. Registers and classes have the names that MIR gives them, without a `$`.
pub trait Target: Sync {
    // What it is.

    fn identity(&self) -> &'static Identity;

    /// Whether a triple is for this target, with pointers of the usual width.
    fn has_triple(&self, triple: &str) -> bool;

    fn pipeline(&self) -> &'static Pipeline;

    fn frames(&self) -> &'static super::frames::Frames;

    // Its registers.

    fn registers(&self) -> &'static Registers;

    /// Whether the back end makes a register up for its own books, so that it has no bits.
    fn is_artificial(&self, _register: &str) -> bool {
        false
    }

    // The instructions that only carry bits.

    /// What an opcode moves, if it only copies registers. `immediate` is its last operand, if that
    /// is no register. Any opcode that an allocator may fold into a plain spill or reload, or that
    /// a pass sees through, must have an answer.
    fn register_move(&self, _opcode: &str, _immediate: Option<&str>) -> Option<RegisterMove> {
        None
    }

    /// What an opcode moves, if it is a plain spill or reload when its address is a spill slot.
    fn transfer(&self, opcode: &str) -> Option<Transfer>;

    /// Reads the address of a spill slot, given the operands that follow `%stack.N`.
    fn slot_address(&self, following: &[&str]) -> Option<SlotAddress>;

    /// For a plain spill or reload with these operands, an offset that is counted in units of the
    /// access and not in bytes.
    fn scaled_offset(&self, _operands: &mut dyn Iterator<Item = &str>) -> u32 {
        0
    }

    /// For an extending load that is a reload only if it stands for no instruction, the number of
    /// bytes that it reads.
    fn extending_load(&self, _opcode: &str) -> Option<u32> {
        None
    }

    // The ways in which a pass may respell an instruction.

    /// The value that an opcode puts in a register, where a pass may get it by another opcode.
    /// `immediate` is the operand after the def.
    fn constant(&self, _opcode: &str, _immediate: Option<i64>) -> Option<i64> {
        None
    }

    /// For a store of an immediate, the opcode that puts the same value in a register.
    fn stored_constant(&self, _opcode: &str) -> Option<&'static str> {
        None
    }

    /// Whether `folded` is `opcode` with one operand in memory.
    fn folds_to(&self, _opcode: &str, _folded: &str) -> bool {
        false
    }

    /// The address that takes the place of a register when a load is folded into an instruction.
    fn folded_address(&self) -> Option<AddressShape> {
        None
    }

    /// Whether an opcode that starts with an address, and that stores, stores somewhere else.
    fn stores_elsewhere(&self, _opcode: &str) -> bool {
        false
    }

    /// The immediate that makes an opcode do the same once its two inputs have traded places.
    fn commuted_immediate(&self, _opcode: &str, _immediate: u8) -> Option<u8> {
        None
    }

    /// The opcodes that do with a register and the immediate 0 what this one does with the same
    /// register twice.
    fn comparisons_with_zero(&self, _opcode: &str) -> Vec<String> {
        Vec::new()
    }

    // How a generated case is written as MIR.

    fn idioms(&self) -> &'static Idioms;

    /// LLVM's name for a register of the built-in machine.
    fn register_name<'a>(&self, name: &'a str) -> Cow<'a, str> {
        name.into()
    }

    /// LLVM's name for a class of the built-in machine.
    fn class_name<'a>(&self, name: &'a str) -> &'a str {
        name
    }

    /// The value that an immediate must have, given the classes of the operands that follow it.
    fn required_immediate(&self, _following: &[Option<&str>]) -> Option<i64> {
        None
    }
}

/// A target's names.
pub struct Identity {
    /// The name of its built-in machine, which reports also use.
    pub name: &'static str,
    /// Its name in a sentence.
    pub title: &'static str,
    /// The triple of generated code.
    pub triple: &'static str,
}

/// The passes that a target has around its allocator, by llc's names for them.
pub struct Pipeline {
    /// The pass that runs last before the allocator.
    pub before_allocator: &'static str,
    /// The flags that turn off those of its own passes between the coalescer and the rewriter that
    /// reorder or rewrite instructions.
    pub quiet_flags: &'static [&'static str],
    /// Those of its own passes that do nothing but what the model knows of.
    pub modelled: &'static [&'static str],
}

/// The registers that behave in a way that the tables do not tell.
pub struct Registers {
    /// A write to a part of at least this many bytes zeroes the rest of its register.
    pub narrowest_zeroing: Option<u32>,
    /// The register that reads as zero, and ignores writes.
    pub zero: Option<&'static str>,
    /// Those that an instruction may name as an input, and that hold nothing that can change.
    pub constant: &'static [&'static str],
    /// Those that calls preserve whatever their mask, and that a return relies on.
    pub frame: &'static [&'static str],
    /// Those that set a mode or a base. A callee leaves them as it found them, but no mask says so.
    pub modes: &'static [&'static str],
    /// Those that the unwinder sets on the way into a landing pad.
    pub exception: &'static [&'static str],
}

/// What an instruction that only copies registers does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegisterMove {
    /// It copies its one input.
    Whole,
    /// It makes a pair of its two inputs, the high one first. These are their sub-register indices.
    Combine { high: &'static str, low: &'static str },
}

/// How much a spill or a reload carries between registers and a stack slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    /// All of its register operands.
    Whole,
    /// Only this many low bytes.
    Low(u32),
}

/// An address within a spill slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotAddress {
    /// The number of operands that it takes, with the slot itself.
    pub operands: usize,
    /// Its distance in bytes from the start of the slot.
    pub offset: u32,
}

/// The operands of an address.
#[derive(Clone, Copy)]
pub struct AddressShape {
    /// How many there are.
    pub operands: usize,
    /// Which of them may name an entry of the constant pool.
    pub displacement: usize,
}

/// What the writer of generated cases needs to know. In a line of MIR, `{}` stands for a block.
pub struct Idioms {
    /// The flags of llc for the processor that the built-in machine describes.
    pub processor_flags: &'static [&'static str],
    /// The opcode of a direct call.
    pub call: &'static str,
    /// The line that always goes to a block.
    pub jump: &'static str,
    /// The lines that go to a block on some condition.
    pub branch: &'static str,
    /// The line that goes to any of the successors.
    pub switch: &'static str,
    /// The line that returns.
    pub returns: &'static str,
    /// The tables give the destination of a call or a branch as a plain immediate.
    pub destinations_are_immediates: bool,
    /// LLVM's mask for each convention of the built-in machine.
    pub call_masks: &'static [CallMask],
    /// The classes of the operands that may be `$noreg`.
    pub optional_classes: &'static [&'static str],
    /// The registers that an instruction may read though nothing has written them.
    pub ambient: &'static [&'static str],
    /// The registers of the built-in machine that generated MIR must not name.
    pub never_named: &'static [&'static str],
    /// The registers of the built-in machine that are in none of LLVM's allocation orders.
    pub never_allocated: &'static [&'static str],
}

/// A calling convention of a built-in machine, and the mask in the tables that says the same.
pub struct CallMask {
    pub convention: &'static str,
    pub mask: &'static str,
}

impl Idioms {
    /// The mask for a convention of the built-in machine.
    pub fn call_mask(&self, convention: &str) -> &'static str {
        let found = self.call_masks.iter().find(|known| known.convention == convention);
        found.expect("each convention of a built-in machine has a mask").mask
    }
}

/// The architecture that a triple starts with.
pub fn architecture(triple: &str) -> &str {
    triple.split('-').next().unwrap_or_default()
}
