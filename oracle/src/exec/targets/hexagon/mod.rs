//! Hexagon V62 with 128-byte HVX, the only length that QEMU has.
//! The test keeps the tape's address in r30, and works in r31.
//!
//! A later version would let the assembler write packets that QEMU 7.2 runs wrongly.

mod ops;

use regproof_ir::Extend;

use crate::exec::isa::{Convention, Facts, Isa};
use crate::exec::op::Op;
use crate::exec::register::{Address, File, Place, Register, number_in_name};
use crate::exec::text::{Text, asm};

const SPARE: Register = Register::new(File::General, 31, 4);
/// The four predicates, a byte each.
const PREDICATES: Register = Register::new(File::Flags, 0, 4);

static FACTS: Facts = Facts {
    name: "Hexagon",
    assembler_flags: &[
        "-triple=hexagon-linux",
        "-mcpu=hexagonv62",
        "-mattr=+hvxv62,+hvx-length128b",
    ],
    emulator: "qemu-hexagon",
    emulator_flags: &[],
    step_align: 8,
    taken: &[30, 31],
    borrowed: Register::new(File::General, 0, 4),
    link: Some(SPARE),
    start: include_str!("start.s"),
    enter: "r31 = memw(##rp_function); callr r31",
    finish: include_str!("finish.s"),
    packet_brackets: Some(["{", "}"]),
    jump: "jump",
    ret: "jumpr r31",
};

pub struct Hexagon;

fn name(Register { file, number, start, bytes, count }: Register) -> String {
    let letter = match file {
        File::Flags if bytes == 1 => return format!("p{start}"),
        File::Flags => return "c4".into(),
        File::Vector => 'v',
        File::VectorPredicate => 'q',
        _ => 'r',
    };
    if count == 2 {
        format!("{letter}{}:{number}", number + 1)
    } else {
        format!("{letter}{number}")
    }
}

/// The register that an address is counted from.
fn base(address: Address) -> &'static str {
    match address {
        Address::Stack(_) => "r29",
        Address::Tape(_) => "r30",
    }
}

/// A memory operand of so many bytes. For a vector, it first writes the code for its address.
fn memory(out: &mut Text, address: Address, bytes: u32, extend: Option<Extend>) -> String {
    let base = base(address);
    let offset = address.offset();
    let width = match (bytes, extend) {
        (1, Some(Extend::Zext)) => "ub",
        (2, Some(Extend::Zext)) => "uh",
        (1, _) => "b",
        (2, _) => "h",
        (4, _) => "w",
        (8, _) => "d",
        _ => {
            asm!(out, "r31 = add({base}, #{offset})");
            // A slot must be aligned, as in a compiler's code, but a cell of the tape is not.
            return match address {
                Address::Stack(_) => "vmem(r31+#0)".into(),
                Address::Tape(_) => "vmemu(r31+#0)".into(),
            };
        }
    };
    format!("mem{width}({base}+#{offset})")
}

/// The offset of each word of a packed Q register. No instruction packs its 128 bits into 16 bytes,
/// so routines in `start.s` do, at `rp_packed`.
const PACKED_WORDS: [u32; 4] = [0, 4, 8, 12];

/// Loads a register. A predicate goes through the general register `via`, and with none it gets an
/// instruction that the assembler refuses.
fn load_via(out: &mut Text, register: Register, from: Address, via: Option<Register>) {
    let own = name(register);
    if register.file == File::VectorPredicate && via.is_some() {
        for word in PACKED_WORDS {
            let source = memory(out, from.plus(word), 4, None);
            asm!(out, "r31 = {source}");
            asm!(out, "memw(##rp_packed+{word}) = r31");
        }
        asm!(out, "call rp_unpack_{own}");
        return;
    }
    let source = memory(out, from, Place::Register(register).bytes(), Some(Extend::Zext));
    assign(out, &own, &source, go_between(register, via));
}

/// Stores a register, with `via` as in [`load_via`].
fn store_via(out: &mut Text, register: Register, to: Address, via: Option<Register>) {
    let own = name(register);
    if register.file == File::VectorPredicate && via.is_some() {
        asm!(out, "call rp_pack_{own}");
        for word in PACKED_WORDS {
            let destination = memory(out, to.plus(word), 4, None);
            asm!(out, "r31 = memw(##rp_packed+{word})");
            asm!(out, "{destination} = r31");
        }
        return;
    }
    let destination = memory(out, to, Place::Register(register).bytes(), None);
    assign(out, &destination, &own, go_between(register, via));
}

/// `via`, if this is a register that no load or store takes.
fn go_between(register: Register, via: Option<Register>) -> Option<Register> {
    if register.file == File::Flags { via } else { None }
}

fn assign(out: &mut Text, to: &str, from: &str, via: Option<Register>) {
    if let Some(via) = via.map(name) {
        asm!(out, "{via} = {from}");
        asm!(out, "{to} = {via}");
    } else {
        asm!(out, "{to} = {from}");
    }
}

impl Isa for Hexagon {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn is_native(&self) -> bool {
        false
    }

    fn register(&self, wanted: &str) -> Option<Register> {
        let single = |prefix, file, count, bytes| {
            Some(Register::new(file, number_in_name(wanted, prefix, count)?, bytes))
        };
        // LLVM numbers the pairs on their own: `d1` is `r3:2`.
        let pair = |prefix, file, bytes| {
            let first = 2 * number_in_name(wanted, prefix, 16)?;
            Some(Register { count: 2, ..Register::new(file, first, bytes) })
        };
        match wanted.chars().next()? {
            'r' if wanted == "r29" => Some(Register::new(File::StackPointer, 29, 4)),
            'r' => single("r", File::General, 32, 4),
            'd' => pair("d", File::General, 4),
            'v' => single("v", File::Vector, 32, 128),
            'w' => pair("w", File::Vector, 128),
            'q' => single("q", File::VectorPredicate, 4, 16),
            'c' if wanted == "c4" => Some(PREDICATES),
            'p' => {
                Some(Register { start: number_in_name(wanted, "p", 4)?, bytes: 1, ..PREDICATES })
            }
            _ => None,
        }
    }

    fn whole_registers(&self) -> Vec<Register> {
        let vectors =
            File::VectorPredicate.registers(0..4, 16).chain(File::Vector.registers(0..32, 128));
        File::General.registers(0..29, 4).chain([PREDICATES]).chain(vectors).collect()
    }

    fn conventions(&self) -> Vec<Convention> {
        vec![Convention {
            name: "hexagon",
            preserved: File::General.registers(16..28, 4).collect(),
        }]
    }

    fn ops(&self) -> &'static [Op] {
        ops::OPS
    }

    fn operand(&self, place: Place, _: Option<char>, suffix: &str) -> String {
        match place {
            Place::Register(register) => name(register) + suffix,
            Place::Memory { address, .. } => {
                format!("memw({}+#{})", base(address), address.offset())
            }
        }
    }

    fn load(&self, out: &mut Text, register: Register, from: Address) {
        load_via(out, register, from, Some(SPARE));
    }

    fn store(&self, out: &mut Text, register: Register, to: Address) {
        store_via(out, register, to, Some(SPARE));
    }

    fn edit(
        &self,
        out: &mut Text,
        to: Place,
        from: Place,
        extend: Option<Extend>,
        via: &[Register],
    ) {
        let general = via.iter().copied().find(|via| via.file == File::General);
        match (to, from) {
            (Place::Register(to), Place::Memory { address: from, bytes }) if extend.is_some() => {
                let place = memory(out, from, bytes, extend);
                asm!(out, "{} = {place}", name(to));
            }
            (Place::Register(to), Place::Memory { address: from, .. }) => {
                load_via(out, to, from, general)
            }
            (Place::Memory { address: to, .. }, Place::Register(from)) => {
                store_via(out, from, to, general)
            }
            (Place::Register(to), Place::Register(from)) if to.file == File::VectorPredicate => {
                asm!(out, "{} = and({1}, {1})", name(to), name(from));
            }
            (Place::Register(to), Place::Register(from)) => {
                asm!(out, "{} = {}", name(to), name(from))
            }
            (Place::Memory { .. }, Place::Memory { .. }) => {
                unreachable!("the rules admit no such move")
            }
        }
        // What a compiler's spill of a Q register leaves in the registers that it goes through.
        if let ([vector, _], Some(general)) = (via, general) {
            asm!(out, "{} = ##0x01010101", name(general));
            asm!(out, "{} = vand(q0, {})", name(*vector), name(general));
        }
    }

    fn move_stack_pointer(&self, out: &mut Text, bytes: i64) {
        asm!(out, "r29 = add(r29, #{bytes})");
    }

    fn open_step(&self, out: &mut Text, bytes: u32) {
        asm!(out, "r30 = add(r30, #-{bytes})");
    }

    fn dispatch(&self, out: &mut Text, offset: u32, labels: &[String]) {
        self.load(out, SPARE, Address::Tape(offset));
        asm!(out, "r31 = memw(r31<<#2 + ##{}_table)", labels[0]);
        asm!(out, "jumpr r31");
        asm!(out, "{}_table: .long {}", labels[0], labels.join(", "));
    }

    fn point_at_tape(&self, out: &mut Text, register: Register, offset: u32) {
        asm!(out, "{} = add(r30, #{offset})", name(register));
    }

    fn point_at_label(&self, out: &mut Text, register: Register, label: &str) {
        asm!(out, "{} = ##{label}", name(register));
    }
}
