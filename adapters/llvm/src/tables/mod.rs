//! What LLVM knows of a target's registers and instructions.
//!
//! `tables/dump.cpp` writes that as text, and [`read`] parses it into the [`Tables`] of [`lookup`]
//! and [`opcodes`]. Tables differ between releases in ways that change verdicts, so an llc never
//! gets those of another: its [`source`] is either the [`built_in`] files of its own [`version`], or
//! files that the user has had [`make`] write and that are [`stored`] for that build.

mod built_in;
mod error;
mod lookup;
mod make;
mod opcodes;
mod read;
mod source;
mod stored;
mod version;

pub use built_in::RELEASES;
pub use error::TablesError;
pub use lookup::{Ranges, RegisterClassId, RegisterId, Tables};
pub use make::{MadeTables, make_tables};
pub use opcodes::{Fold, Form, OperandInfo, OperandKind, Swap};
pub use source::Source;
pub use version::Version;

/// Outside tests, tables come only from an llc: `llc.tables(target)`.
#[cfg(test)]
impl Tables {
    /// A target's tables for one of the [`RELEASES`].
    pub fn of(target: &'static dyn crate::targets::target::Target, release: u32) -> &'static Self {
        built_in::tables(target, release).unwrap()
    }

    /// The tables of the target with this name, in the release that tests write their MIR for.
    pub fn newest(name: &str) -> &'static Self {
        Self::of(crate::targets::named(name).unwrap(), 22)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::targets::ALL;

    fn all() -> impl Iterator<Item = &'static Tables> {
        ALL.iter().flat_map(|&target| RELEASES.map(|release| Tables::of(target, release)))
    }

    #[test]
    fn each_release_has_its_own_tables_and_no_other_has_any() {
        for target in ALL {
            for release in RELEASES {
                let name = target.identity().name;
                let path = format!("{}/tables/{name}-{release}.txt", env!("CARGO_MANIFEST_DIR"));
                let head = format!("# Written by dump.cpp from LLVM {release}.1.");
                assert!(std::fs::read_to_string(path).unwrap().starts_with(&head));
            }
            for release in [RELEASES[0] - 1, RELEASES[RELEASES.len() - 1] + 1] {
                assert!(built_in::tables(*target, release).is_none());
            }
        }
    }

    #[test]
    fn a_part_aliases_its_register_and_lies_within_it() {
        for tables in all() {
            for (whole, register) in tables.registers.iter_enumerated() {
                for part in &register.parts {
                    assert!(tables.alias(whole, part.register), "{}", register.name);
                    let Some(extent) = tables.extent(whole, part.register) else { continue };
                    assert!(extent.bytes.end <= register.bytes, "{}", register.name);
                    for zeroed in extent.zeroed {
                        assert!(zeroed.start == extent.bytes.end && zeroed.end <= register.bytes);
                    }
                }
            }
        }
    }

    #[test]
    fn a_write_to_a_part_zeroes_what_the_manual_says() {
        let extent = |target: &str, whole: &str, part: &str| {
            let tables = Tables::newest(target);
            let found = tables.extent(tables.register(whole)?, tables.register(part)?)?;
            Some((found.bytes, found.zeroed.first().cloned()))
        };
        assert_eq!(extent("x86-64", "rax", "eax"), Some((0..4, Some(4..8))));
        assert_eq!(extent("x86-64", "rax", "ah"), Some((1..2, None)));
        assert_eq!(extent("x86-64", "rax", "ecx"), None);
        assert_eq!(extent("aarch64", "q0_q1", "d1"), Some((16..24, Some(24..32))));
        // These are two pieces with a gap between them.
        assert_eq!(extent("aarch64", "q0_q1", "d0_d1"), None);
        assert_eq!(extent("hexagon", "d0", "r1"), Some((4..8, None)));
    }

    #[test]
    fn a_form_has_its_ties_swaps_and_implicit_operands() {
        let tables = Tables::newest("x86-64");
        let add = tables.form("ADD32rr").unwrap();
        let operands: Vec<_> = add.operands.iter().map(|info| (info.def, info.tied)).collect();
        assert_eq!(operands, [(true, None), (false, Some(0)), (false, None)]);
        assert_eq!(add.operands[0].class(), tables.class("gr32"));
        assert_eq!(add.swaps[0].operands, [1, 2]);
        assert_eq!(add.implicit_defs, [tables.register("eflags").unwrap()]);

        let load = tables.form("MOV32rm").unwrap();
        assert!(load.load && load.remat && !load.store);
        assert_eq!(load.operands.iter().filter(|info| info.address).count(), 5);
    }

    fn x86() -> impl Iterator<Item = &'static Tables> {
        all().filter(|tables| tables.target.identity().name == "x86-64")
    }

    #[test]
    fn a_fold_has_the_operands_width_and_alignment_of_the_manual() {
        for tables in x86() {
            let folds = |opcode: &str| -> Vec<String> {
                let text = |fold: &Fold| {
                    let Fold { opcode, operands, alignment, offset, .. } = fold;
                    let flags = [(fold.loads, "r"), (fold.stores, "w"), (fold.broadcast, "b")];
                    let flags: String = flags.iter().filter(|it| it.0).map(|it| it.1).collect();
                    let bytes = fold.bytes.unwrap();
                    format!("{opcode} {operands:?} {flags} {bytes}/{alignment}+{offset}")
                };
                tables.folds(opcode).iter().map(text).collect()
            };
            assert_eq!(folds("ADD32rr"), ["ADD32mr [0, 1] rw 4/1+0", "ADD32rm [2] r 4/1+0"]);
            assert_eq!(folds("ADD32rr_ND")[0], "ADD32mr [0, 1] rw 4/1+0");
            assert_eq!(folds("MOVAPSrr"), ["MOVAPSmr [0] w 16/16+0", "MOVAPSrm [1] r 16/16+0"]);
            assert_eq!(folds("MOVHLPSrr"), ["MOVLPSrm [2] r 8/8+8"]);
            assert_eq!(folds("UNPCKLPDrr"), ["MOVHPDrm [2] r 8/1+0", "UNPCKLPDrm [2] r 16/16+0"]);
            assert_eq!(folds("CVTSI2SDrr"), ["CVTSI2SDrm [1] r 4/1+0"]);
            // The first input folds only by way of a swap.
            assert_eq!(folds("VADDPSZrr"), ["VADDPSZrmb [2] rb 4/1+0", "VADDPSZrm [2] r 64/1+0"]);
            // The first changes its immediate, and the second would reach past the slot.
            for opcode in ["INSERTPSrr", "INSERTPSrri", "BT32rr"] {
                assert!(folds(opcode).is_empty(), "{opcode}");
            }
        }
    }

    #[test]
    fn a_memory_form_has_an_address_where_its_fold_says() {
        for tables in x86() {
            for (opcode, folds) in &tables.folds {
                let before = tables.form(opcode).unwrap().operands.len();
                for fold in folds {
                    let after = &tables.form(fold.opcode).unwrap().operands;
                    assert_eq!(after.len() + fold.operands.len(), before + 5, "{opcode}");
                    assert!(after[fold.operands[0]].address, "{opcode}");
                }
            }
        }
    }

    #[test]
    fn a_swap_changes_the_immediate_as_the_manual_says() {
        for tables in x86() {
            let swapped = |opcode, operands, old| -> Vec<(&str, Option<i64>)> {
                let swaps = tables.form(opcode).unwrap().swaps.iter();
                swaps
                    .filter(|swap| swap.operands == operands)
                    .filter_map(|swap| Some((swap.opcode.unwrap_or(opcode), swap.apply(old)?)))
                    .collect()
            };
            assert_eq!(swapped("CMOV32rr", [1, 2], Some(4)), [("CMOV32rr", Some(5))]);
            assert_eq!(swapped("SHLD32rri8", [1, 2], Some(3)), [("SHRD32rri8", Some(29))]);
            assert_eq!(swapped("VFMADD231PSr", [1, 2], None), [("VFMADD132PSr", None)]);
            // `equal` commutes, and `less` has no mirror image before AVX.
            assert_eq!(swapped("CMPPSrri", [1, 2], Some(0)), [("CMPPSrri", Some(0))]);
            assert_eq!(swapped("CMPPSrri", [1, 2], Some(1)), []);
            assert!(swapped("MOVSDrr", [1, 2], None).contains(&("BLENDPDrri", Some(2))));
            assert_eq!(swapped("SHUFPDrri", [1, 2], Some(2)), [("MOVSDrr", None)]);
            assert_eq!(swapped("ADD32rr", [1, 2], Some(1)), [("ADD32rr", Some(1))]);
            assert_eq!(swapped("CMOV32rr", [1, 2], Some(1 << 40)), []);

            // The immediate is a truth table, in which the first input is the highest bit of a row.
            for old in -128..256 {
                let row_before = |row: i64| (row & 1) | (row & 2) << 1 | (row & 4) >> 1;
                let new: i64 = (0..8).map(|row| (old >> row_before(row) & 1) << row).sum();
                let expected = [("VPTERNLOGDZrri", Some(new))];
                assert_eq!(swapped("VPTERNLOGDZrri", [1, 2], Some(old)), expected);
            }
        }
    }

    #[test]
    fn a_lane_mask_stands_for_every_byte_of_its_lanes() {
        let lanes = |target, whole, indices: &[&str]| -> Vec<&str> {
            let tables = Tables::newest(target);
            let whole = tables.register(whole).unwrap();
            let parts = tables.registers[whole].parts.iter();
            let named = parts.filter(|part| indices.contains(&part.index));
            let mask = named.map(|part| part.lanes).reduce(|a, b| a | b).unwrap_or(u64::MAX);
            tables.lanes(whole, mask).iter().map(|&part| tables.registers[part].name).collect()
        };
        assert_eq!(lanes("hexagon", "d0", &["isub_hi"]), ["r1"]);
        assert_eq!(lanes("hexagon", "d0", &[]).len(), 2);
        assert_eq!(lanes("hexagon", "r0", &[]), ["r0"]);
        assert_eq!(lanes("hexagon", "w0", &[]).len(), 2);
        assert_eq!(lanes("aarch64", "q0_q1", &["qsub1"]), ["q1"]);
        assert_eq!(lanes("aarch64", "q0_q1", &["dsub"]), ["d0"]);
        assert_eq!(lanes("x86-64", "rax", &["sub_8bit_hi"]), ["ah"]);
        assert_eq!(lanes("x86-64", "rax", &["sub_32bit"]), ["rax"]);
    }

    #[test]
    fn spills_and_classes_are_those_of_every_processor() {
        for tables in all() {
            assert!(tables.spill_opcodes().count() >= 8);
            for opcode in tables.spill_opcodes() {
                let form = tables.form(opcode).unwrap();
                assert!(form.load || form.store || form.effects, "{opcode}");
            }
        }
        for tables in x86() {
            for opcode in ["MOVUPSmr", "VMOVAPSZ128rm_NOVLX", "KMOVWmk_EVEX", "TILELOADD"] {
                assert!(tables.is_spill(opcode), "{opcode}");
            }
            assert!(!tables.is_spill("MOVSDrm") && !tables.is_spill("MOV64ri"));
            assert!(tables.spill_needs_alignment("MOVAPSmr"));
            assert!(!tables.spill_needs_alignment("MOVUPSmr"));
            assert_eq!(tables.memory_bytes("MOVZX32rm8"), Some(1));

            // VEX has no bits for the registers of APX.
            let andn = tables.form("ANDN32rr").unwrap();
            assert_eq!(andn.operands[0].class(), tables.class("gr32_norex2"));
        }
    }
}
