//! x86-64, in Intel's syntax.
//!
//! It has no register to spare, so each step of the tape is copied to and from a fixed window.

mod ops;

use regproof_ir::Extend;

use super::isa::{Address, Facts, File, Isa, Place, Register, Text, asm, each, numbered};
use super::op::Op;

const LEGACY: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];
const RSP: u32 = 4;

static FACTS: Facts = Facts {
    assembler: &["-triple=x86_64-linux"],
    emulator: &["qemu-x86_64", "-cpu", "max"],
    word: 8,
    align: 8,
    taken: &[],
    link: None,
    start: include_str!("start.s"),
    enter: "call qword ptr [rip + rp_function]",
    finish: include_str!("finish.s"),
    packets: false,
    jump: "jmp",
    ret: "ret",
};

pub struct X86;

fn name(Register { file, number, start, bytes, .. }: Register) -> String {
    match (file, LEGACY.get(number as usize), bytes) {
        (File::Flags, ..) => "eflags".into(),
        (File::Vector, _, 16) => format!("xmm{number}"),
        (File::Vector, ..) => format!("ymm{number}"),
        (_, Some(legacy), 8) => format!("r{legacy}"),
        (_, Some(legacy), 4) => format!("e{legacy}"),
        (_, Some(legacy), 2) => (*legacy).into(),
        (_, Some(legacy), _) => {
            format!("{}{}", legacy.trim_end_matches('x'), if start == 0 { 'l' } else { 'h' })
        }
        (_, None, _) => format!("r{number}{}", ["b", "w", "d", ""][bytes.ilog2() as usize]),
    }
}

fn memory(address: Address, bytes: u32) -> String {
    let width = ["byte", "word", "dword", "qword", "xmmword", "ymmword"];
    let width = width[bytes.ilog2().min(5) as usize];
    match address {
        Address::Stack(offset) => format!("{width} ptr [rsp + {offset}]"),
        Address::Tape(offset) => format!("{width} ptr [rip + rp_window + {offset}]"),
    }
}

fn unaligned_move(register: Register) -> &'static str {
    if register.file == File::Vector { "vmovups" } else { "mov" }
}

impl Isa for X86 {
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
        let vector =
            |prefix, bytes| Some(Register::new(File::Vector, numbered(wanted, prefix, 16)?, bytes));
        let high = each(File::General, 0..4, 1).map(|low| Register { start: 1, ..low });
        let general = [8, 4, 2, 1].into_iter().flat_map(|bytes| each(File::General, 0..16, bytes));
        let mut scalars = general.chain(high).chain([Register::new(File::Flags, 0, 4)]);
        let found = vector("xmm", 16).or(vector("ymm", 32));
        let found = found.or_else(|| scalars.find(|&register| name(register) == wanted))?;
        let is_stack = (found.file, found.number) == (File::General, RSP);
        Some(if is_stack { Register { file: File::StackPointer, ..found } } else { found })
    }

    fn wholes(&self) -> Vec<Register> {
        let general = each(File::General, (0..16).filter(|&number| number != RSP), 8);
        general.chain(each(File::Vector, 0..16, 32)).chain(each(File::Flags, [0], 4)).collect()
    }

    fn conventions(&self) -> Vec<(&'static str, Vec<Register>)> {
        let both = || each(File::General, [3, 5, 12, 13, 14, 15], 8);
        let windows =
            both().chain(each(File::General, [6, 7], 8)).chain(each(File::Vector, 6..16, 16));
        vec![("sysv", both().collect()), ("win64", windows.collect())]
    }

    fn ops(&self) -> &'static [Op] {
        ops::OPS
    }

    /// `q` is the whole of a general register, and `b` its low byte.
    fn operand(&self, place: Place, modifier: Option<char>, _: &str) -> String {
        match (place, modifier) {
            (Place::Memory(address, bytes), _) => memory(address, bytes),
            (Place::Register(register), Some('q')) => name(Register { bytes: 8, ..register }),
            (Place::Register(register), Some(_)) => name(Register { bytes: 1, ..register }),
            (Place::Register(register), None) => name(register),
        }
    }

    fn load(&self, out: &mut Text, register: Register, from: Address) {
        if register.file == File::Flags {
            // Only the arithmetic flags: others would trap.
            asm!(out, "push {}", memory(from, 8));
            asm!(out, "and qword ptr [rsp], 0x8d5");
            return asm!(out, "popfq");
        }
        asm!(
            out,
            "{} {}, {}",
            unaligned_move(register),
            name(register),
            memory(from, register.bytes)
        );
    }

    fn store(&self, out: &mut Text, register: Register, to: Address) {
        if register.file == File::Flags {
            asm!(out, "pushfq");
            return asm!(out, "pop {}", memory(to, 8));
        }
        asm!(
            out,
            "{} {}, {}",
            unaligned_move(register),
            memory(to, register.bytes),
            name(register)
        );
    }

    fn edit(&self, out: &mut Text, to: Place, from: Place, how: Option<Extend>, _: &[Register]) {
        let file =
            |place| if let Place::Register(register) = place { Some(register.file) } else { None };
        let mnemonic = match (how, from.bytes()) {
            _ if [file(to), file(from)].contains(&Some(File::Vector)) => "vmovaps",
            (None, _) => "mov",
            (Some(Extend::Zext), _) => "movzx",
            (Some(Extend::Sext), 4) => "movsxd",
            (Some(Extend::Sext), _) => "movsx",
        };
        asm!(out, "{mnemonic} {}, {}", self.operand(to, None, ""), self.operand(from, None, ""));
    }

    fn adjust(&self, out: &mut Text, bytes: i64) {
        asm!(out, "lea rsp, [rsp {:+}]", bytes + 56 * bytes.signum());
    }

    fn open(&self, out: &mut Text, bytes: u32) {
        asm!(out, "push {bytes}");
        asm!(out, "call rp_open");
    }

    fn dispatch(&self, out: &mut Text, offset: u32, labels: &[String]) {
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
