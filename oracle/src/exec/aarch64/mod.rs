//! AArch64. The test keeps the tape's address in x18, and works in x29.

mod ops;

use regproof_ir::Extend;

use super::isa::{Address, Facts, File, Isa, Place, Register, Text, asm, each, numbered};
use super::op::Op;

const TAPE: u32 = 18;
const SPARE: u32 = 29;
const VIEWS: [&str; 5] = ["b", "h", "s", "d", "q"];

static FACTS: Facts = Facts {
    assembler: &["-triple=aarch64-linux", "-mattr=+lse"],
    emulator: &["qemu-aarch64", "-cpu", "neoverse-n1"],
    word: 8,
    align: 16,
    taken: &[TAPE, SPARE],
    link: Some(Register::new(File::General, 30, 8)),
    start: include_str!("start.s"),
    enter: "adrp x29, rp_function; ldr w29, [x29, :lo12:rp_function]; blr x29",
    finish: include_str!("finish.s"),
    packets: false,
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

fn single(wanted: &str) -> Option<Register> {
    let others = [(File::Flags, 4), (File::StackPointer, 8), (File::Zero, 8), (File::Zero, 4)];
    let mut others = others.into_iter().map(|(file, bytes)| Register::new(file, 0, bytes));
    let general = [("x", File::General, 8, 31), ("w", File::General, 4, 31)];
    let vector = (0..).zip(VIEWS).map(|(log, view)| (view, File::Vector, 1 << log, 32));
    let found = general.into_iter().chain(vector).find_map(|(prefix, file, bytes, count)| {
        Some(Register::new(file, numbered(wanted, prefix, count)?, bytes))
    });
    found.or_else(|| others.find(|&register| name(register) == wanted))
}

fn base(address: Address) -> (&'static str, u32) {
    match address {
        Address::Stack(offset) => ("sp", offset),
        Address::Tape(offset) => ("x18", offset),
    }
}

/// `to = from ± bytes`, for up to 24 bits.
fn add(out: &mut Text, to: &str, from: &str, bytes: i64) {
    let (mnemonic, bytes) = (if bytes < 0 { "sub" } else { "add" }, bytes.unsigned_abs());
    asm!(out, "{mnemonic} {to}, {from}, #{}", bytes & 0xfff);
    if bytes > 0xfff {
        asm!(out, "{mnemonic} {to}, {to}, #{}, lsl #12", bytes >> 12);
    }
}

/// A load or a store of so many bytes.
fn access(out: &mut Text, mnemonic: &str, register: Register, address: Address, bytes: u32) {
    let (mut base, mut offset) = base(address);
    if offset % bytes != 0 || offset / bytes > 0xfff {
        add(out, "x29", base, offset.into());
        (base, offset) = ("x29", 0);
    }
    let width = match (register.file, bytes, register.bytes) {
        (File::Vector, ..) => "",
        (_, 1, _) => "b",
        (_, 2, _) => "h",
        (_, 4, 8) => "w",
        _ => "",
    };
    // A byte or a half-word that is not sign-extended travels in a W register.
    let narrow = bytes < 4 && register.file != File::Vector && mnemonic != "ldrs";
    let register = if narrow { Register { bytes: 4, ..register } } else { register };
    asm!(out, "{mnemonic}{width} {}, [{base}, #{offset}]", name(register));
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
        let members: Vec<Register> = wanted.split('_').map(single).collect::<Option<_>>()?;
        let tuple = Register { count: members.len() as u32, ..members[0] };
        tuple.members().eq(members).then_some(tuple)
    }

    fn wholes(&self) -> Vec<Register> {
        let general = each(File::General, (0..31).filter(|n| !FACTS.taken.contains(n)), 8);
        general.chain(each(File::Vector, 0..32, 16)).chain(each(File::Flags, [0], 4)).collect()
    }

    fn conventions(&self) -> Vec<(&'static str, Vec<Register>)> {
        let with = |vectors| each(File::General, 19..29, 8).chain(vectors).collect();
        vec![
            ("aapcs", with(each(File::Vector, 8..16, 8))),
            ("vector_pcs", with(each(File::Vector, 8..24, 16))),
        ]
    }

    fn ops(&self) -> &'static [Op] {
        ops::OPS
    }

    /// `v` is a vector register, or each of a tuple, with the arrangement that follows.
    fn operand(&self, place: Place, modifier: Option<char>, suffix: &str) -> String {
        let register = match place {
            Place::Register(register) => register,
            Place::Memory(address, _) => {
                return format!("[{}, #{}]", base(address).0, base(address).1);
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
            return asm!(out, "msr nzcv, x29");
        }
        access(out, "ldr", register, from, register.bytes);
    }

    fn store(&self, out: &mut Text, register: Register, to: Address) {
        match register.file {
            File::Flags => asm!(out, "mrs x29, nzcv"),
            File::StackPointer => asm!(out, "mov x29, sp"),
            _ => return access(out, "str", register, to, register.bytes),
        }
        self.store(out, Register::new(File::General, SPARE, 8), to);
    }

    fn edit(&self, out: &mut Text, to: Place, from: Place, how: Option<Extend>, _: &[Register]) {
        match (to, from) {
            (Place::Register(to), Place::Memory(from, bytes)) => {
                access(
                    out,
                    if how == Some(Extend::Sext) { "ldrs" } else { "ldr" },
                    to,
                    from,
                    bytes,
                );
            }
            (Place::Memory(to, bytes), Place::Register(from)) => {
                access(out, "str", from, to, bytes)
            }
            (Place::Register(to), Place::Register(from)) => match (to.file, from.file, to.bytes) {
                (File::Vector, File::Vector, 16) => {
                    asm!(out, "mov v{}.16b, v{}.16b", to.number, from.number)
                }
                (File::Vector, File::Vector, _) => {
                    let lane = VIEWS[from.bytes.ilog2() as usize];
                    asm!(out, "mov {}, v{}.{lane}[0]", name(to), from.number);
                }
                (File::Vector, ..) | (_, File::Vector, _) => {
                    asm!(out, "fmov {}, {}", name(to), name(from))
                }
                _ => {
                    asm!(out, "mov {}, {}", self.operand(Place::Register(to), None, ""), name(from))
                }
            },
            (Place::Memory(..), Place::Memory(..)) => unreachable!("the rules admit no such move"),
        }
    }

    fn adjust(&self, out: &mut Text, bytes: i64) {
        add(out, "sp", "sp", bytes);
    }

    fn open(&self, out: &mut Text, bytes: u32) {
        add(out, "x18", "x18", -i64::from(bytes));
    }

    fn dispatch(&self, out: &mut Text, offset: u32, labels: &[String]) {
        self.load(out, Register::new(File::General, SPARE, 4), Address::Tape(offset));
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
