//! What is known of a processor without a machine file: its registers by name, its calling
//! conventions, and how to write its assembly.

use std::fmt::Write;

use regproof_ir::Extend;

use super::op::Op;

/// A register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum File {
    General,
    Vector,
    /// The flags or, on Hexagon, the four predicates.
    Flags,
    VectorPredicate,
    StackPointer,
    Zero,
}

/// A real register: some bytes of each of `count` consecutive registers of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register {
    pub file: File,
    pub number: u32,
    pub start: u32,
    pub bytes: u32,
    pub count: u32,
}

impl Register {
    pub const fn new(file: File, number: u32, bytes: u32) -> Self {
        Self { file, number, start: 0, bytes, count: 1 }
    }

    /// The registers of a tuple, which wraps at 32, or this one alone.
    pub fn members(self) -> impl Iterator<Item = Self> + Clone {
        (0..self.count).map(move |at| Self { number: (self.number + at) % 32, count: 1, ..self })
    }

    /// Whether the two lie, at least in part, in one whole register.
    pub fn meets(self, other: Self) -> bool {
        self.file == other.file
            && self.members().any(|own| other.members().any(|theirs| own.number == theirs.number))
    }
}

/// A byte of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address {
    /// Above the stack pointer.
    Stack(u32),
    /// In the open step of the tape.
    Tape(u32),
}

impl Address {
    pub fn plus(self, bytes: u32) -> Self {
        match self {
            Self::Stack(offset) => Self::Stack(offset + bytes),
            Self::Tape(offset) => Self::Tape(offset + bytes),
        }
    }
}

/// A register, or so many bytes of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Register(Register),
    Memory(Address, u32),
}

impl Place {
    pub fn bytes(self) -> u32 {
        match self {
            Self::Register(register) => register.bytes * register.count,
            Self::Memory(_, bytes) => bytes,
        }
    }

    pub fn meets(self, other: Self) -> bool {
        match (self, other) {
            (Self::Register(a), Self::Register(b)) => a.meets(b),
            (Self::Memory(Address::Stack(a), m), Self::Memory(Address::Stack(b), n)) => {
                a < b + n && b < a + m
            }
            _ => false,
        }
    }
}

/// Assembly text. The lines that only serve the test stand further right than the function's own.
#[derive(Default)]
pub struct Text {
    pub text: String,
    pub own: bool,
}

impl Text {
    pub fn line(&mut self, line: impl std::fmt::Display) {
        let indent = if self.own { "    " } else { "\t\t\t\t\t" };
        writeln!(self.text, "{indent}{line}").expect("a string takes any text");
    }

    pub fn label(&mut self, label: impl std::fmt::Display) {
        writeln!(self.text, "{label}:").expect("a string takes any text");
    }

    /// Writes lines of the function's own.
    pub fn own(&mut self, write: impl FnOnce(&mut Self)) {
        let was = std::mem::replace(&mut self.own, true);
        write(self);
        self.own = was;
    }
}

macro_rules! asm {
    ($out:expr, $($format:tt)*) => { $out.line(format_args!($($format)*)) };
}
pub(super) use asm;

/// The facts about a processor that are plain data.
pub struct Facts {
    /// The flags of llvm-mc.
    pub assembler: &'static [&'static str],
    /// The emulator, with its flags.
    pub emulator: &'static [&'static str],
    /// The width of a general register.
    pub word: u32,
    /// What each step of the tape is aligned to.
    pub align: u32,
    /// The general registers that the test keeps for itself.
    pub taken: &'static [u32],
    /// The register in which a call leaves its return address.
    pub link: Option<Register>,
    /// The program's entry, up to where it has read a run, set the stack pointer and the tape, and
    /// stored the function's address at `rp_function`.
    pub start: &'static str,
    /// A call to `rp_function`.
    pub enter: &'static str,
    /// The rest of the program: it writes the run out, and goes back for the next.
    pub finish: &'static str,
    pub packets: bool,
    pub jump: &'static str,
    pub ret: &'static str,
}

/// A processor. Nothing that it writes disturbs a register that it was not asked to write, except
/// those in [`Facts::taken`].
pub trait Isa: Sync {
    fn facts(&self) -> &'static Facts;

    /// Whether this computer runs its code without an emulator.
    fn is_native(&self) -> bool;

    /// The register of this name, which is LLVM's.
    fn register(&self, name: &str) -> Option<Register>;

    /// Every whole register that a function may write.
    fn wholes(&self) -> Vec<Register>;

    /// The conventions by name, each with the registers that it preserves.
    fn conventions(&self) -> Vec<(&'static str, Vec<Register>)>;

    /// Its instructions. The first is the direct call.
    fn ops(&self) -> &'static [Op];

    /// An operand as the assembler writes it, perhaps seen through a modifier of [`Op::text`].
    fn operand(&self, place: Place, modifier: Option<char>, suffix: &str) -> String;

    /// Moves between any register that is no tuple and memory, in whatever way that takes.
    fn load(&self, out: &mut Text, register: Register, from: Address);
    fn store(&self, out: &mut Text, register: Register, to: Address);

    /// An allocator's move, spill or reload, just as it asks for it.
    fn edit(&self, out: &mut Text, to: Place, from: Place, how: Option<Extend>, via: &[Register]);

    /// Moves the stack pointer by a multiple of 64, besides what a call has pushed.
    fn adjust(&self, out: &mut Text, bytes: i64);

    /// Opens the next step of the tape.
    fn open(&self, out: &mut Text, bytes: u32);

    /// Jumps to the label whose index is at this offset of the step.
    fn dispatch(&self, out: &mut Text, offset: u32, labels: &[String]);

    /// Sets a general register to the address of a byte of the step.
    fn point_at_tape(&self, out: &mut Text, register: Register, offset: u32);

    fn point_at_label(&self, out: &mut Text, register: Register, label: &str);
}

/// The number in a name such as `x12`, if it has this prefix and is below `count`.
pub fn numbered(name: &str, prefix: &str, count: u32) -> Option<u32> {
    name.strip_prefix(prefix)?.parse().ok().filter(|&number| number < count)
}

/// These registers of a file.
pub fn each(
    file: File,
    numbers: impl IntoIterator<Item = u32>,
    bytes: u32,
) -> impl Iterator<Item = Register> {
    numbers.into_iter().map(move |number| Register::new(file, number, bytes))
}
