//! Hexagon V62 with 128-byte HVX, the only length that QEMU has.
//! The test keeps the tape's address in r30, and works in r31.
//!
//! A later version would let the assembler write packets that QEMU 7.2 runs wrongly.

mod ops;

use regproof_ir::Extend;

use super::isa::{Address, Facts, File, Isa, Place, Register, Text, asm, each, numbered};
use super::op::Op;

const SPARE: Register = Register::new(File::General, 31, 4);

static FACTS: Facts = Facts {
    assembler: &["-triple=hexagon-linux", "-mcpu=hexagonv62", "-mattr=+hvxv62,+hvx-length128b"],
    emulator: &["qemu-hexagon"],
    word: 4,
    align: 8,
    taken: &[30, 31],
    link: Some(SPARE),
    start: include_str!("start.s"),
    enter: "r31 = memw(##rp_function); callr r31",
    finish: include_str!("finish.s"),
    packets: true,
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

fn base(address: Address) -> (&'static str, u32) {
    match address {
        Address::Stack(offset) => ("r29", offset),
        Address::Tape(offset) => ("r30", offset),
    }
}

/// A memory operand of so many bytes. A load of less than a word is unsigned if `unsigned` says so.
fn memory(out: &mut Text, address: Address, bytes: u32, unsigned: bool) -> String {
    let (base, offset) = base(address);
    let width = match (bytes, unsigned) {
        (1, true) => "ub",
        (2, true) => "uh",
        (1, false) => "b",
        (2, false) => "h",
        (4, _) => "w",
        (8, _) => "d",
        _ => {
            asm!(out, "r31 = add({base}, #{offset})");
            return if base == "r29" { "vmem(r31+#0)" } else { "vmemu(r31+#0)" }.into();
        }
    };
    format!("mem{width}({base}+#{offset})")
}

impl Hexagon {
    /// Moves a register to or from memory. A predicate goes through `via`, if there is one.
    fn transfer(
        &self,
        out: &mut Text,
        register: Register,
        address: Address,
        load: bool,
        via: Option<Register>,
    ) {
        let (own, bytes) = (name(register), Place::Register(register).bytes());
        match (register.file, via) {
            // No instruction packs the 128 bits of a Q register, so routines of the test do.
            (File::VectorPredicate, Some(_)) => {
                if !load {
                    asm!(out, "call rp_pack_{own}");
                }
                for word in [0, 4, 8, 12] {
                    let ends = [
                        memory(out, address.plus(word), 4, true),
                        format!("memw(##rp_packed+{word})"),
                    ];
                    asm!(out, "r31 = {}", ends[usize::from(!load)]);
                    asm!(out, "{} = r31", ends[usize::from(load)]);
                }
                if load {
                    asm!(out, "call rp_unpack_{own}");
                }
            }
            (File::Flags, Some(via)) => {
                let (via, place) = (name(via), memory(out, address, bytes, load));
                let (from, to) = if load { (place, own) } else { (own, place) };
                asm!(out, "{via} = {from}");
                asm!(out, "{to} = {via}");
            }
            _ => {
                let place = memory(out, address, bytes, load);
                if load { asm!(out, "{own} = {place}") } else { asm!(out, "{place} = {own}") }
            }
        }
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
        let files = [
            ("r", File::General, 4, 32, 1),
            ("d", File::General, 4, 16, 2),
            ("v", File::Vector, 128, 32, 1),
            ("w", File::Vector, 128, 16, 2),
            ("q", File::VectorPredicate, 16, 4, 1),
        ];
        let found = files.into_iter().find_map(|(prefix, file, bytes, most, count)| {
            let number = count * numbered(wanted, prefix, most)?;
            Some(Register { count, ..Register::new(file, number, bytes) })
        });
        match wanted {
            "r29" => Some(Register::new(File::StackPointer, 29, 4)),
            "c4" => Some(Register::new(File::Flags, 0, 4)),
            _ => found.or(numbered(wanted, "p", 4)
                .map(|start| Register { start, ..Register::new(File::Flags, 0, 1) })),
        }
    }

    fn wholes(&self) -> Vec<Register> {
        let vectors = each(File::VectorPredicate, 0..4, 16).chain(each(File::Vector, 0..32, 128));
        each(File::General, 0..29, 4).chain(each(File::Flags, [0], 4)).chain(vectors).collect()
    }

    fn conventions(&self) -> Vec<(&'static str, Vec<Register>)> {
        vec![("hexagon", each(File::General, 16..28, 4).collect())]
    }

    fn ops(&self) -> &'static [Op] {
        ops::OPS
    }

    fn operand(&self, place: Place, _: Option<char>, suffix: &str) -> String {
        match place {
            Place::Register(register) => name(register) + suffix,
            Place::Memory(address, _) => format!("memw({}+#{})", base(address).0, base(address).1),
        }
    }

    fn load(&self, out: &mut Text, register: Register, from: Address) {
        self.transfer(out, register, from, true, Some(SPARE));
    }

    fn store(&self, out: &mut Text, register: Register, to: Address) {
        self.transfer(out, register, to, false, Some(SPARE));
    }

    fn edit(&self, out: &mut Text, to: Place, from: Place, how: Option<Extend>, via: &[Register]) {
        let general = via.iter().copied().find(|via| via.file == File::General);
        match (to, from) {
            (Place::Register(to), Place::Memory(from, bytes)) if how.is_some() => {
                let place = memory(out, from, bytes, how == Some(Extend::Zext));
                asm!(out, "{} = {place}", name(to));
            }
            (Place::Register(to), Place::Memory(from, _)) => {
                self.transfer(out, to, from, true, general)
            }
            (Place::Memory(to, _), Place::Register(from)) => {
                self.transfer(out, from, to, false, general)
            }
            (Place::Register(to), Place::Register(from)) if to.file == File::VectorPredicate => {
                asm!(out, "{} = and({1}, {1})", name(to), name(from));
            }
            (Place::Register(to), Place::Register(from)) => {
                asm!(out, "{} = {}", name(to), name(from))
            }
            (Place::Memory(..), Place::Memory(..)) => unreachable!("the rules admit no such move"),
        }
        // What a compiler's spill of a Q register leaves in the registers that it goes through.
        if let ([vector, _], Some(general)) = (via, general) {
            asm!(out, "{} = ##0x01010101", name(general));
            asm!(out, "{} = vand(q0, {})", name(*vector), name(general));
        }
    }

    fn adjust(&self, out: &mut Text, bytes: i64) {
        asm!(out, "r29 = add(r29, #{bytes})");
    }

    fn open(&self, out: &mut Text, bytes: u32) {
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
