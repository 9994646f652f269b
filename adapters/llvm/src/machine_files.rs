//! Holds the built-in machine files to LLVM's tables.

use std::collections::BTreeSet;
use std::sync::Arc;

use regproof_ir::{Machine, Reg};
use strum::IntoEnumIterator;

use crate::tables::{RegisterId, Tables, VERSIONS};
use crate::target::Arch;

/// LLVM's name for a register that the manuals name otherwise.
fn spelling(arch: Arch, name: &str) -> String {
    match (arch, name) {
        (Arch::AArch64, _) => name.replace("x29", "fp").replace("x30", "lr"),
        (Arch::Hexagon, "c4") => "p3_0".into(),
        _ => name.into(),
    }
}

/// The machine, LLVM's tables, and each register with LLVM's of the same name.
struct Pair {
    machine: Arc<Machine>,
    tables: &'static Tables,
    registers: Vec<(Reg, RegisterId)>,
}

fn pairs() -> impl Iterator<Item = Pair> {
    Arch::iter().flat_map(|arch| {
        VERSIONS.map(|version| {
            let machine = Machine::builtin(&arch.to_string(), None).unwrap();
            let tables = Tables::of(arch, version);
            let theirs = |reg: Reg| {
                let name = &machine[reg].name;
                (reg, tables.register(&spelling(arch, name)).unwrap_or_else(|| panic!("{name}")))
            };
            Pair { registers: machine.registers().indices().map(theirs).collect(), machine, tables }
        })
    })
}

impl Pair {
    fn theirs(&self, reg: Reg) -> RegisterId {
        self.registers[reg.index()].1
    }

    /// The names of those of the machine's registers that are not reserved, and pass a test.
    fn free(&self, test: impl Fn(Reg) -> bool) -> BTreeSet<&str> {
        let regs = self.machine.registers().indices();
        let regs = regs.filter(|&reg| !self.machine.is_reserved(reg) && test(reg));
        regs.map(|reg| &*self.machine[reg].name).collect()
    }
}

#[test]
fn the_same_registers_alias() {
    for Pair { machine, tables, registers } in pairs() {
        for (&(a, their_a), &(b, their_b)) in
            registers.iter().flat_map(|a| registers.iter().map(move |b| (a, b)))
        {
            let names = (&machine[a].name, &machine[b].name);
            assert_eq!(machine.alias(a, b), tables.alias(their_a, their_b), "{names:?}");
        }
    }
}

#[test]
fn each_sub_register_of_llvm_is_the_same_part_here() {
    for pair in pairs() {
        for (index, part) in pair.machine.sub_registers().iter_enumerated() {
            let mut compared = 0;
            for &(reg, theirs) in &pair.registers {
                // LLVM has artificial parts, such as the high byte of SI.
                let real =
                    |found: &RegisterId| pair.registers.iter().any(|(_, known)| known == found);
                // An index here is one range of bits, so `dsub1` is a part of D tuples alone.
                if part.name == "dsub1" && pair.machine[reg].name.starts_with('q') {
                    continue;
                }
                if let Some(found) = pair.tables.part(theirs, &part.name).filter(real) {
                    let ours = pair.machine.part(reg, index).map(|part| pair.theirs(part));
                    assert_eq!(ours, Some(found), "{} of {}", part.name, pair.machine[reg].name);
                    compared += 1;
                }
            }
            assert!(compared > 0, "LLVM has no {}", part.name);
        }
    }
}

#[test]
fn each_class_has_the_free_registers_of_llvms() {
    for pair in pairs() {
        for (id, class) in pair.machine.classes().iter_enumerated() {
            let name = if class.name == "xseqpairs" { "xseqpairsclass" } else { &class.name };
            let theirs = pair.tables.class(name).unwrap_or_else(|| panic!("{name}"));
            let theirs = &pair.tables.classes[theirs];
            // LLVM keeps AH to DH in this class, and checks for a REX prefix elsewhere.
            let high = |reg: Reg| name == "gr8" && pair.machine[reg].name.ends_with('h');
            assert_eq!(
                pair.free(|reg| pair.machine.allocates(id, reg)),
                pair.free(|reg| theirs.members.contains(&pair.theirs(reg)) && !high(reg)),
                "{name}"
            );
        }
    }
}

#[test]
fn each_convention_preserves_what_llvms_mask_does() {
    for pair in pairs() {
        for convention in pair.machine.conventions() {
            let mask = match &*convention.name {
                "sysv" => "csr_64",
                "win64" => "csr_win64",
                "aapcs" => "csr_aarch64_aapcs",
                "vector_pcs" => "csr_aarch64_aavpcs",
                "hexagon" => "hexagoncsr",
                other => panic!("no mask is known for {other}"),
            };
            let single = |reg: Reg| pair.machine[reg].members.is_empty();
            // The mask is the callee's. It is the call itself that writes the link register.
            let linked = |reg: Reg| ["x30", "w30"].contains(&&*pair.machine[reg].name);
            assert_eq!(
                pair.free(
                    |reg| single(reg) && !pair.machine[reg].units.intersects(&convention.clobbered)
                ),
                pair.free(|reg| single(reg)
                    && !linked(reg)
                    && pair.tables.masks[mask].contains(&pair.theirs(reg))),
                "{mask}"
            );
        }
    }
}
