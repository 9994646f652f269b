//! x86-64, in Intel's syntax.
//!
//! It has no register to spare, so each step of the tape is copied to and from a fixed window.

mod ops;

use regproof_ir::Extend;

use crate::exec::isa::{Convention, Facts, Isa};
use crate::exec::op::Op;
use crate::exec::register::{Address, File, Place, Register, number_in_name};
use crate::exec::text::{Text, asm};

/// The first eight general registers in the order of their numbers, by their 16-bit names.
const LEGACY: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];
const RSP: u32 = 4;
const FLAGS: Register = Register::new(File::Flags, 0, 4);
/// The arithmetic flags: CF, PF, AF, ZF, SF and OF.
const ARITHMETIC_FLAGS: u32 = 0x8d5;
/// With the return address that a call pushes, this makes 64 bytes.
const FRAME_PADDING: i64 = 56;

static FACTS: Facts = Facts {
    name: "x86-64",
    assembler_flags: &["-triple=x86_64-linux"],
    emulator: "qemu-x86_64",
    emulator_flags: &["-cpu", "max"],
    step_align: 8,
    taken: &[],
    borrowed: Register::new(File::General, 0, 8),
    link: None,
    start: include_str!("start.s"),
    enter: "call qword ptr [rip + rp_function]",
    finish: include_str!("finish.s"),
    packet_brackets: None,
    jump: "jmp",
    ret: "ret",
};

pub struct X86_64;

fn name(register: Register) -> String {
    let Register { file, number, start, bytes, .. } = register;
    match file {
        File::Flags => "eflags".into(),
        File::Vector if bytes == 16 => format!("xmm{number}"),
        File::Vector => format!("ymm{number}"),
        _ => match (LEGACY.get(number as usize), bytes) {
            (Some(legacy), 8) => format!("r{legacy}"),
            (Some(legacy), 4) => format!("e{legacy}"),
            (Some(legacy), 2) => (*legacy).into(),
            (Some(legacy), _) if start == 0 => format!("{}l", legacy.trim_end_matches('x')),
            (Some(legacy), _) => format!("{}h", legacy.trim_end_matches('x')),
            (None, 8) => format!("r{number}"),
            (None, 4) => format!("r{number}d"),
            (None, 2) => format!("r{number}w"),
            (None, _) => format!("r{number}b"),
        },
    }
}

/// Every general register that has a name: each width of all sixteen, and the four high bytes.
fn general_registers() -> impl Iterator<Item = Register> {
    let low = [8, 4, 2, 1].into_iter().flat_map(|bytes| File::General.registers(0..16, bytes));
    let high = File::General.registers(0..4, 1).map(|byte| Register { start: 1, ..byte });
    low.chain(high)
}

fn memory(address: Address, bytes: u32) -> String {
    let width = match bytes {
        1 => "byte",
        2 => "word",
        4 => "dword",
        8 => "qword",
        16 => "xmmword",
        _ => "ymmword",
    };
    match address {
        Address::Stack(offset) => format!("{width} ptr [rsp + {offset}]"),
        Address::Tape(offset) => format!("{width} ptr [rip + rp_window + {offset}]"),
    }
}

fn is_vector(place: Place) -> bool {
    matches!(place, Place::Register(Register { file: File::Vector, .. }))
}

fn unaligned_move(register: Register) -> &'static str {
    if register.file == File::Vector { "vmovups" } else { "mov" }
}

impl Isa for X86_64 {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn is_native(&self) -> bool {
        #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
        return is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("bmi2");
        #[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
        false
    }

    fn register(&self, wanted: &str) -> Option<Register> {
        for (prefix, bytes) in [("xmm", 16), ("ymm", 32)] {
            if let Some(number) = number_in_name(wanted, prefix, 16) {
                return Some(Register::new(File::Vector, number, bytes));
            }
        }
        if wanted == name(FLAGS) {
            return Some(FLAGS);
        }
        let mut found = general_registers().find(|&register| name(register) == wanted)?;
        if found.number == RSP {
            found.file = File::StackPointer;
        }
        Some(found)
    }

    fn whole_registers(&self) -> Vec<Register> {
        let general = File::General.registers((0..16).filter(|&number| number != RSP), 8);
        general.chain(File::Vector.registers(0..16, 32)).chain([FLAGS]).collect()
    }

    fn conventions(&self) -> Vec<Convention> {
        // RBX, RBP and R12 to R15.
        let sysv: Vec<Register> = File::General.registers([3, 5, 12, 13, 14, 15], 8).collect();
        // Those, RSI, RDI, and the low halves of YMM6 to YMM15.
        let mut win64 = sysv.clone();
        win64.extend(File::General.registers([6, 7], 8));
        win64.extend(File::Vector.registers(6..16, 16));
        vec![
            Convention { name: "sysv", preserved: sysv },
            Convention { name: "win64", preserved: win64 },
        ]
    }

    fn ops(&self) -> &'static [Op] {
        ops::OPS
    }

    /// `q` is the whole of a general register, and `b` its low byte.
    fn operand(&self, place: Place, modifier: Option<char>, _: &str) -> String {
        match (place, modifier) {
            (Place::Memory { address, bytes }, _) => memory(address, bytes),
            (Place::Register(register), Some('q')) => name(Register { bytes: 8, ..register }),
            (Place::Register(register), Some(_)) => name(Register { bytes: 1, ..register }),
            (Place::Register(register), None) => name(register),
        }
    }

    fn load(&self, out: &mut Text, register: Register, from: Address) {
        if register.file == File::Flags {
            // Random bits in the other flags would trap.
            asm!(out, "push {}", memory(from, 8));
            asm!(out, "and qword ptr [rsp], {ARITHMETIC_FLAGS:#x}");
            asm!(out, "popfq");
        } else {
            let mnemonic = unaligned_move(register);
            asm!(out, "{mnemonic} {}, {}", name(register), memory(from, register.bytes));
        }
    }

    fn store(&self, out: &mut Text, register: Register, to: Address) {
        if register.file == File::Flags {
            asm!(out, "pushfq");
            asm!(out, "pop {}", memory(to, 8));
        } else {
            let mnemonic = unaligned_move(register);
            asm!(out, "{mnemonic} {}, {}", memory(to, register.bytes), name(register));
        }
    }

    fn edit(&self, out: &mut Text, to: Place, from: Place, extend: Option<Extend>, _: &[Register]) {
        let mnemonic = match extend {
            // The aligned move, so that a misaligned slot traps as it would in a compiler's code.
            _ if is_vector(to) || is_vector(from) => "vmovaps",
            None => "mov",
            Some(Extend::Zext) => "movzx",
            Some(Extend::Sext) if from.bytes() == 4 => "movsxd",
            Some(Extend::Sext) => "movsx",
        };
        asm!(out, "{mnemonic} {}, {}", self.operand(to, None, ""), self.operand(from, None, ""));
    }

    fn move_stack_pointer(&self, out: &mut Text, bytes: i64) {
        // Unlike `add`, `lea` leaves the flags alone.
        asm!(out, "lea rsp, [rsp {:+}]", bytes + FRAME_PADDING * bytes.signum());
    }

    fn open_step(&self, out: &mut Text, bytes: u32) {
        asm!(out, "push {bytes}");
        asm!(out, "call rp_open");
    }

    fn dispatch(&self, out: &mut Text, offset: u32, labels: &[String]) {
        // The target's address replaces the index in its cell, so that RAX can be restored first.
        let cell = memory(Address::Tape(offset), 8);
        asm!(out, "push rax");
        asm!(out, "mov eax, {}", memory(Address::Tape(offset), 4));
        asm!(out, "mov eax, dword ptr [4*rax + {}_table]", labels[0]);
        asm!(out, "mov {cell}, rax");
        asm!(out, "pop rax");
        asm!(out, "jmp {cell}");
        asm!(out, "{}_table: .long {}", labels[0], labels.join(", "));
    }

    fn point_at_tape(&self, out: &mut Text, register: Register, offset: u32) {
        asm!(out, "lea {}, [rip + rp_window + {offset}]", name(register));
    }

    fn point_at_label(&self, out: &mut Text, register: Register, label: &str) {
        asm!(out, "lea {}, [rip + {label}]", name(register));
    }
}
