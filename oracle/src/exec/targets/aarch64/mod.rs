//! AArch64. The test keeps the tape's address in x18, and works in x29.

mod ops;

use regproof_ir::Extend;

use crate::exec::isa::{Convention, Facts, Isa};
use crate::exec::op::Op;
use crate::exec::register::{Address, File, Place, Register, number_in_name};
use crate::exec::text::{Text, asm};

const TAPE: u32 = 18;
const SPARE: u32 = 29;
const FLAGS: Register = Register::new(File::Flags, 0, 4);
/// The largest number that the 12-bit immediate of an `add`, a load or a store holds.
const MAX_IMMEDIATE: u32 = 0xfff;
/// The letters for the low 1, 2, 4, 8 and 16 bytes of a vector register.
const VIEWS: [&str; 5] = ["b", "h", "s", "d", "q"];

static FACTS: Facts = Facts {
    name: "AArch64",
    assembler_flags: &["-triple=aarch64-linux", "-mattr=+lse"],
    emulator: "qemu-aarch64",
    emulator_flags: &["-cpu", "neoverse-n1"],
    step_align: 16,
    taken: &[TAPE, SPARE],
    borrowed: Register::new(File::General, 0, 8),
    link: Some(Register::new(File::General, 30, 8)),
    start: include_str!("start.s"),
    enter: "adrp x29, rp_function; ldr w29, [x29, :lo12:rp_function]; blr x29",
    finish: include_str!("finish.s"),
    packet_brackets: None,
    jump: "b",
    ret: "ret",
};

pub struct AArch64;

fn name(Register { file, number, bytes, .. }: Register) -> String {
    let width = if bytes == 8 { 'x' } else { 'w' };
    match file {
        File::Vector => format!("{}{number}", VIEWS[bytes.ilog2() as usize]),
        File::Flags => "nzcv".into(),
        File::StackPointer => "sp".into(),
        File::Zero => format!("{width}zr"),
        _ => format!("{width}{number}"),
    }
}

/// The register of this name that is no tuple.
fn single(wanted: &str) -> Option<Register> {
    for (prefix, bytes) in [("x", 8), ("w", 4)] {
        if let Some(number) = number_in_name(wanted, prefix, 31) {
            return Some(Register::new(File::General, number, bytes));
        }
    }
    for (log, prefix) in VIEWS.into_iter().enumerate() {
        if let Some(number) = number_in_name(wanted, prefix, 32) {
            return Some(Register::new(File::Vector, number, 1 << log));
        }
    }
    match wanted {
        "nzcv" => Some(FLAGS),
        "sp" => Some(Register::new(File::StackPointer, 0, 8)),
        "xzr" => Some(Register::new(File::Zero, 0, 8)),
        "wzr" => Some(Register::new(File::Zero, 0, 4)),
        _ => None,
    }
}

/// The register that an address is counted from.
fn base(address: Address) -> &'static str {
    match address {
        Address::Stack(_) => "sp",
        Address::Tape(_) => "x18",
    }
}

/// `to = from ± bytes`, for up to 24 bits.
fn add(out: &mut Text, to: &str, from: &str, bytes: i64) {
    let mnemonic = if bytes < 0 { "sub" } else { "add" };
    let magnitude = bytes.unsigned_abs() as u32;
    debug_assert!(magnitude >> 12 <= MAX_IMMEDIATE);
    asm!(out, "{mnemonic} {to}, {from}, #{}", magnitude & MAX_IMMEDIATE);
    if magnitude > MAX_IMMEDIATE {
        asm!(out, "{mnemonic} {to}, {to}, #{}, lsl #12", magnitude >> 12);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Load,
    SignExtendingLoad,
    Store,
}

/// A load or a store of so many bytes.
fn access(out: &mut Text, kind: Access, mut register: Register, address: Address, bytes: u32) {
    let mut base = base(address);
    let mut offset = address.offset();
    // The instruction holds its offset as a count of accesses.
    if !offset.is_multiple_of(bytes) || offset / bytes > MAX_IMMEDIATE {
        add(out, "x29", base, offset.into());
        base = "x29";
        offset = 0;
    }
    let mnemonic = match kind {
        Access::Load => "ldr",
        Access::SignExtendingLoad => "ldrs",
        Access::Store => "str",
    };
    let width = match bytes {
        _ if register.file == File::Vector => "",
        1 => "b",
        2 => "h",
        4 if register.bytes == 8 => "w",
        _ => "",
    };
    // A byte or a half-word that is not sign-extended travels in a W register.
    if bytes < 4 && register.file != File::Vector && kind != Access::SignExtendingLoad {
        register.bytes = 4;
    }
    asm!(out, "{mnemonic}{width} {}, [{base}, #{offset}]", name(register));
}

impl AArch64 {
    fn move_register(&self, out: &mut Text, to: Register, from: Register) {
        match (to.file, from.file) {
            (File::Vector, File::Vector) if to.bytes == 16 => {
                asm!(out, "mov v{}.16b, v{}.16b", to.number, from.number);
            }
            (File::Vector, File::Vector) => {
                let lane = VIEWS[from.bytes.ilog2() as usize];
                asm!(out, "mov {}, v{}.{lane}[0]", name(to), from.number);
            }
            (File::Vector, _) | (_, File::Vector) => asm!(out, "fmov {}, {}", name(to), name(from)),
            _ => asm!(out, "mov {}, {}", self.operand(Place::Register(to), None, ""), name(from)),
        }
    }
}

impl Isa for AArch64 {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn is_native(&self) -> bool {
        #[cfg(all(target_arch = "aarch64", target_os = "linux"))]
        return std::arch::is_aarch64_feature_detected!("lse");
        #[cfg(not(all(target_arch = "aarch64", target_os = "linux")))]
        false
    }

    fn register(&self, wanted: &str) -> Option<Register> {
        // A tuple is named by its members, such as `q30_q31_q0`, and they must be consecutive.
        let members: Vec<Register> = wanted.split('_').map(single).collect::<Option<_>>()?;
        let tuple = Register { count: members.len() as u32, ..members[0] };
        if tuple.members().eq(members) { Some(tuple) } else { None }
    }

    fn whole_registers(&self) -> Vec<Register> {
        let general = File::General.registers((0..31).filter(|n| !FACTS.taken.contains(n)), 8);
        general.chain(File::Vector.registers(0..32, 16)).chain([FLAGS]).collect()
    }

    fn conventions(&self) -> Vec<Convention> {
        let general = || File::General.registers(19..29, 8);
        let aapcs = general().chain(File::Vector.registers(8..16, 8));
        let vector_pcs = general().chain(File::Vector.registers(8..24, 16));
        vec![
            Convention { name: "aapcs", preserved: aapcs.collect() },
            Convention { name: "vector_pcs", preserved: vector_pcs.collect() },
        ]
    }

    fn ops(&self) -> &'static [Op] {
        ops::OPS
    }

    /// `v` is a vector register, or each of a tuple, with the arrangement that follows.
    fn operand(&self, place: Place, modifier: Option<char>, suffix: &str) -> String {
        let register = match place {
            Place::Register(register) => register,
            Place::Memory { address, .. } => {
                return format!("[{}, #{}]", base(address), address.offset());
            }
        };
        let member = |member: Register| match (modifier, member.file) {
            (Some(_), File::Vector) => format!("v{}{suffix}", member.number),
            _ => name(member),
        };
        register.members().map(member).collect::<Vec<_>>().join(", ")
    }

    fn load(&self, out: &mut Text, register: Register, from: Address) {
        if register.file == File::Flags {
            self.load(out, Register::new(File::General, SPARE, 4), from);
            asm!(out, "and x29, x29, #0xf0000000");
            asm!(out, "msr nzcv, x29");
        } else {
            access(out, Access::Load, register, from, register.bytes);
        }
    }

    fn store(&self, out: &mut Text, register: Register, to: Address) {
        // No store takes the flags or the stack pointer, so they go through the spare register.
        match register.file {
            File::Flags => asm!(out, "mrs x29, nzcv"),
            File::StackPointer => asm!(out, "mov x29, sp"),
            _ => return access(out, Access::Store, register, to, register.bytes),
        }
        self.store(out, Register::new(File::General, SPARE, 8), to);
    }

    fn edit(&self, out: &mut Text, to: Place, from: Place, extend: Option<Extend>, _: &[Register]) {
        match (to, from) {
            (Place::Register(to), Place::Memory { address: from, bytes }) => {
                let kind = match extend {
                    Some(Extend::Sext) => Access::SignExtendingLoad,
                    Some(Extend::Zext) | None => Access::Load,
                };
                access(out, kind, to, from, bytes);
            }
            (Place::Memory { address: to, bytes }, Place::Register(from)) => {
                access(out, Access::Store, from, to, bytes)
            }
            (Place::Register(to), Place::Register(from)) => self.move_register(out, to, from),
            (Place::Memory { .. }, Place::Memory { .. }) => {
                unreachable!("the rules admit no such move")
            }
        }
    }

    fn move_stack_pointer(&self, out: &mut Text, bytes: i64) {
        add(out, "sp", "sp", bytes);
    }

    fn open_step(&self, out: &mut Text, bytes: u32) {
        add(out, "x18", "x18", -i64::from(bytes));
    }

    fn dispatch(&self, out: &mut Text, offset: u32, labels: &[String]) {
        self.load(out, Register::new(File::General, SPARE, 4), Address::Tape(offset));
        // It counts the index down to zero, with instructions that leave the flags alone.
        for label in labels {
            asm!(out, "cbnz w29, .+8");
            asm!(out, "b {label}");
            asm!(out, "sub w29, w29, #1");
        }
    }

    fn point_at_tape(&self, out: &mut Text, register: Register, offset: u32) {
        add(out, &name(register), "x18", offset.into());
    }

    fn point_at_label(&self, out: &mut Text, register: Register, label: &str) {
        asm!(out, "adrp {}, {label}", name(register));
        asm!(out, "add {0}, {0}, :lo12:{label}", name(register));
    }
}
