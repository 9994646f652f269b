//! What is known of a processor without a machine file: its registers by name, its calling
//! conventions, and how to write its assembly. Each folder of `targets` implements [`Isa`].

use regproof_ir::Extend;

use super::op::Op;
use super::register::{Address, Place, Register};
use super::text::Text;

/// The facts about a processor that are plain data.
pub struct Facts {
    /// Its name in messages.
    pub name: &'static str,
    /// The flags that make llvm-mc assemble for it.
    pub assembler_flags: &'static [&'static str],
    /// The program of qemu-user that emulates it.
    pub emulator: &'static str,
    pub emulator_flags: &'static [&'static str],
    /// What the size of each step of the tape is a multiple of.
    pub step_align: u32,
    /// The numbers of the general registers that the test keeps for itself.
    pub taken: &'static [u32],
    /// A whole general register, which a probe of memory borrows and gives back.
    pub borrowed: Register,
    /// The register in which a call leaves its return address.
    pub link: Option<Register>,
    /// The program's entry, up to where it has read a run, set the stack pointer and the tape, and
    /// stored the function's address at `rp_function`.
    pub start: &'static str,
    /// A call to the address at `rp_function`, with `; ` between instructions.
    pub enter: &'static str,
    /// The rest of the program: it writes the run out, and goes back for the next.
    pub finish: &'static str,
    /// The lines that open and close a packet, if it has packets.
    pub packet_brackets: Option<[&'static str; 2]>,
    /// The mnemonic of a jump to a label.
    pub jump: &'static str,
    /// The instruction that returns.
    pub ret: &'static str,
}

/// A real calling convention.
pub struct Convention {
    /// The name by which a machine file refers to it.
    pub name: &'static str,
    /// The callee-saved registers. Each is a whole register, or the low bytes of one.
    pub preserved: Vec<Register>,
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
    fn whole_registers(&self) -> Vec<Register>;

    fn conventions(&self) -> Vec<Convention>;

    /// Its instructions. The first is the direct call.
    fn ops(&self) -> &'static [Op];

    /// The call to a label, which stands for any call that can't be run as it is written.
    fn direct_call(&self) -> &'static Op {
        &self.ops()[0]
    }

    /// An operand as the assembler writes it, with the modifier and the suffix that it has in
    /// [`Op::text`].
    fn operand(&self, place: Place, modifier: Option<char>, suffix: &str) -> String;

    /// Loads any register that is no tuple, in whatever way that takes.
    fn load(&self, out: &mut Text, register: Register, from: Address);

    /// Stores any register that is no tuple, in whatever way that takes.
    fn store(&self, out: &mut Text, register: Register, to: Address);

    /// An allocator's move, spill or reload, just as it asks for it, through the registers `via`.
    /// At least one end is a register.
    fn edit(
        &self,
        out: &mut Text,
        to: Place,
        from: Place,
        extend: Option<Extend>,
        via: &[Register],
    );

    /// Opens a frame if `bytes` is negative, and closes it if not. `bytes` is a multiple of 64, and
    /// a stack pointer that was one before the call is one again inside the frame.
    fn move_stack_pointer(&self, out: &mut Text, bytes: i64);

    /// Opens the next step of the tape, which has this size and lies just below the last.
    fn open_step(&self, out: &mut Text, bytes: u32);

    /// Jumps to the label whose index is in the four bytes at this offset of the step.
    fn dispatch(&self, out: &mut Text, offset: u32, labels: &[String]);

    /// Sets a general register to the address of a byte of the step.
    fn point_at_tape(&self, out: &mut Text, register: Register, offset: u32);

    /// Sets a general register to the address of a label.
    fn point_at_label(&self, out: &mut Text, register: Register, label: &str);
}
