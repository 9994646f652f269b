//! x86-64.
//!
//! An opcode's name ends in the kinds of its operands: `r` for a register, `k` for a mask register,
//! `m` for memory and `i` for an immediate. So `MOV32rm` loads, and `ADD32mr` adds to memory. An
//! address is five operands: base, scale, index, displacement and segment.

use super::target::{
    AddressShape, CallMask, Identity, Idioms, Pipeline, RegisterMove, Registers, SlotAddress,
    Target, Transfer, architecture,
};

pub struct X86_64;

const ADDRESS: AddressShape = AddressShape { operands: 5, displacement: 3 };

/// The [stems](stem) of the opcodes that move a whole register, to memory or to another register.
const MOVES: &[&str] = &[
    "MOV8",
    "MOV16",
    "MOV32",
    "MOV64",
    "MOVAPS",
    "MOVAPD",
    "MOVUPS",
    "MOVUPD",
    "MOVDQA",
    "MOVDQU",
    "MOVDQA32",
    "MOVDQA64",
    "MOVDQU32",
    "MOVDQU64",
    "KMOVW",
    "KMOVD",
    "KMOVQ",
    "MMX_MOVQ64",
];

/// The stems of those that move one floating-point number to or from memory.
const SCALAR_MOVES: &[&str] = &["MOVSH", "MOVSS", "MOVSD"];

/// The stems of those that move bits between an integer and a floating-point register.
const CROSS_MOVES: &[&str] = &["MOVDI2SS", "MOVSS2DI", "MOV64toSD", "MOVSDto64"];

/// The spills and reloads whose names follow no pattern.
const OTHER_TRANSFERS: &[&str] = &[
    "ST_Fp32m",
    "ST_Fp64m",
    "ST_FpP80m",
    "LD_Fp32m",
    "LD_Fp64m",
    "LD_Fp80m",
    "MASKPAIR16STORE",
    "MASKPAIR16LOAD",
];

/// The mnemonics whose memory form has another name, each with that name.
const RENAMED_IN_MEMORY: &[(&str, &str)] =
    &[("MOV64toPQI", "MOVQI2PQI"), ("MOVPQIto64", "MOVPQI2QI")];

impl Target for X86_64 {
    fn identity(&self) -> &'static Identity {
        &Identity { name: "x86-64", title: "x86-64", triple: "x86_64-unknown-linux-gnu" }
    }

    fn has_triple(&self, triple: &str) -> bool {
        matches!(architecture(triple), "x86_64" | "amd64") && !triple.ends_with("x32")
    }

    fn pipeline(&self) -> &'static Pipeline {
        &Pipeline { before_allocator: "machine-scheduler", quiet_flags: &[], modelled: &[] }
    }

    fn frames(&self) -> &'static super::frames::Frames {
        &super::frames::X86_64
    }

    fn registers(&self) -> &'static Registers {
        &Registers {
            narrowest_zeroing: Some(4),
            zero: None,
            constant: &["rip"],
            frame: &["rsp"],
            modes: &["fpcw", "mxcsr", "fs", "gs", "ssp"],
            exception: &["rax", "rdx"],
        }
    }

    fn register_move(&self, opcode: &str, _immediate: Option<&str>) -> Option<RegisterMove> {
        let stem = stem(opcode, &["rr", "kk"])?;
        if MOVES.contains(&stem) || CROSS_MOVES.contains(&stem) {
            return Some(RegisterMove::Whole);
        }
        None
    }

    fn transfer(&self, opcode: &str) -> Option<Transfer> {
        if OTHER_TRANSFERS.contains(&opcode) {
            return Some(Transfer::Whole);
        }
        let stem = stem(opcode, &["mr", "rm", "mk", "km"])?;
        // `MOVSDrm` zeroes the rest of a vector, and `MOVSDrm_alt` is the scalar's load.
        let has_scalar_operand = opcode.contains("mr") || opcode.ends_with("_alt");
        if MOVES.contains(&stem) || (has_scalar_operand && SCALAR_MOVES.contains(&stem)) {
            return Some(Transfer::Whole);
        }
        None
    }

    fn slot_address(&self, following: &[&str]) -> Option<SlotAddress> {
        let ["1", "$noreg", displacement, "$noreg", ..] = following else { return None };
        let offset: u8 = displacement.parse().ok()?;
        Some(SlotAddress { operands: ADDRESS.operands, offset: offset.into() })
    }

    fn extending_load(&self, opcode: &str) -> Option<u32> {
        if !opcode.starts_with("MOVZX") && !opcode.starts_with("MOVSX") {
            return None;
        }
        let (_, bits) = opcode.split_once("rm")?;
        Some(bits.parse::<u32>().ok()? / 8)
    }

    fn constant(&self, opcode: &str, immediate: Option<i64>) -> Option<i64> {
        match opcode {
            "MOV8ri" | "MOV16ri" | "MOV32ri" | "MOV64ri" | "MOV64ri32" => immediate,
            "MOV32ri64" => Some(immediate? & 0xffff_ffff),
            "MOV32r0" => Some(0),
            "MOV32r1" => Some(1),
            "MOV32r_1" => Some(-1),
            _ if opcode.ends_with("_SET0") || opcode.contains("FsFLD0") => Some(0),
            _ if opcode.ends_with("_SETALLONES") => Some(-1),
            _ => None,
        }
    }

    fn stored_constant(&self, opcode: &str) -> Option<&'static str> {
        match opcode {
            "MOV8mi" => Some("MOV8ri"),
            "MOV16mi" => Some("MOV16ri"),
            "MOV32mi" => Some("MOV32ri"),
            "MOV64mi32" => Some("MOV64ri32"),
            _ => None,
        }
    }

    /// The names say so, which owes nothing to the tables that LLVM folds by.
    fn folds_to(&self, opcode: &str, folded: &str) -> bool {
        if opcode.starts_with("PUSH") {
            return folded.strip_suffix("mm") == Some(opcode);
        }
        if has_one_operand_in_memory(opcode, folded) {
            return true;
        }
        // The operands of an `ADD.._DB` have no set bit in common, so ADD and OR are the same.
        if let Some(add) = opcode.strip_suffix("_DB") {
            return has_one_operand_in_memory(add, folded)
                || has_one_operand_in_memory(&add.replacen("ADD", "OR", 1), folded);
        }
        match RENAMED_IN_MEMORY.iter().find(|(mnemonic, _)| opcode.contains(mnemonic)) {
            Some((mnemonic, renamed)) => {
                has_one_operand_in_memory(&opcode.replacen(mnemonic, renamed, 1), folded)
            }
            None => false,
        }
    }

    fn folded_address(&self) -> Option<AddressShape> {
        Some(ADDRESS)
    }

    fn stores_elsewhere(&self, opcode: &str) -> bool {
        opcode.starts_with("PUSH")
    }

    fn commuted_immediate(&self, opcode: &str, condition: u8) -> Option<u8> {
        // Conditions are numbered in pairs of opposites.
        if opcode.starts_with("CMOV") { Some(condition ^ 1) } else { None }
    }

    /// `test r, r` sets the flags as `cmp r, 0` does.
    fn comparisons_with_zero(&self, opcode: &str) -> Vec<String> {
        let Some(bits) = opcode.strip_prefix("TEST").and_then(|rest| rest.strip_suffix("rr"))
        else {
            return Vec::new();
        };
        vec![format!("CMP{bits}ri"), format!("CMP{bits}ri8"), format!("CMP{bits}ri32")]
    }

    fn idioms(&self) -> &'static Idioms {
        &Idioms {
            processor_flags: &["-mattr=+avx2,+fma,+bmi2"],
            call: "CALL64pcrel32",
            jump: "JMP_1 {}",
            branch: "JCC_1 {}, 4, implicit undef $eflags",
            switch: "JMP64r undef $rax",
            returns: "RET64",
            destinations_are_immediates: false,
            call_masks: &[
                CallMask { convention: "sysv", mask: "csr_64" },
                CallMask { convention: "win64", mask: "csr_win64" },
            ],
            // An address needs no index and no segment.
            optional_classes: &["gr64_nosp", "gr64_norex2_nosp", "segment_reg"],
            ambient: &["rsp", "ssp", "mxcsr"],
            never_named: &[],
            never_allocated: &["ah", "bh", "ch", "dh"],
        }
    }

    /// The scale of an address can't be 0.
    fn required_immediate(&self, following: &[Option<&str>]) -> Option<i64> {
        match following {
            [_index, _displacement, Some("segment_reg"), ..] => Some(1),
            _ => None,
        }
    }
}

/// The mnemonic of an opcode whose operands are of one of these kinds, without its encoding and its
/// vector length. The stem of `VMOVAPSZ128rm` is `MOVAPS`.
fn stem<'a>(opcode: &'a str, kinds: &[&str]) -> Option<&'a str> {
    let mut name = opcode;
    for variant in ["_alt", "_NOREX", "_NOVLX", "_EVEX"] {
        name = name.trim_end_matches(variant);
    }
    name = kinds.iter().find_map(|kind| name.strip_suffix(kind))?;
    let lengths = ["Z128", "Z256", "Z", "Y"];
    name = lengths.iter().find_map(|length| name.strip_suffix(length)).unwrap_or(name);
    Some(name.strip_prefix('V').unwrap_or(name))
}

/// Whether `folded` is spelt as `opcode` is, but for one `r` or `k` that has become an `m`.
fn has_one_operand_in_memory(opcode: &str, folded: &str) -> bool {
    // With a bit number in a register, BT reaches past a memory operand.
    let is_bit_test = opcode.starts_with("BT") && opcode.contains("rr");
    if is_bit_test || opcode.len() != folded.len() {
        return false;
    }
    let mut changes = opcode.bytes().zip(folded.bytes()).filter(|(old, new)| old != new);
    matches!(changes.next(), Some((b'r' | b'k', b'm'))) && changes.next().is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_opcode_folds_only_to_its_own_memory_form() {
        for (opcode, folded) in [
            ("ADD32rr", "ADD32rm"),
            ("ADD32rr", "ADD32mr"),
            ("ADD32rr_DB", "OR32rm"),
            ("PUSH64r", "PUSH64rmm"),
            ("VMOV64toPQIrr", "VMOVQI2PQIrm"),
            ("BT32ri8", "BT32mi8"),
        ] {
            assert!(X86_64.folds_to(opcode, folded), "{opcode} to {folded}");
        }
        for (opcode, folded) in [
            ("ADD32rr", "ADD32rr"),
            ("ADD32rr", "ADD64rm"),
            ("ADD32rr", "SUB32rm"),
            ("ADD32rr", "OR32rm"),
            ("ADD32rm", "ADD32rr"),
            ("BT32rr", "BT32mr"),
        ] {
            assert!(!X86_64.folds_to(opcode, folded), "{opcode} to {folded}");
        }
    }

    #[test]
    fn a_load_that_changes_bits_is_no_plain_reload() {
        for opcode in ["MOV64rm", "VMOVAPSZ128mr", "MOVSDrm_alt", "MOVSDmr", "KMOVWkm"] {
            assert_eq!(X86_64.transfer(opcode), Some(Transfer::Whole), "{opcode}");
        }
        for opcode in ["MOVSDrm", "MOVZX32rm8", "ADD64rm", "MOV64rr"] {
            assert_eq!(X86_64.transfer(opcode), None, "{opcode}");
        }
    }

    #[test]
    fn an_address_with_an_index_is_not_within_a_slot() {
        let plain = X86_64.slot_address(&["1", "$noreg", "4", "$noreg", "$eax"]);
        assert_eq!(plain, Some(SlotAddress { operands: 5, offset: 4 }));
        assert_eq!(X86_64.slot_address(&["1", "$rcx", "0", "$noreg"]), None);
        assert_eq!(X86_64.slot_address(&["1", "$noreg", "-4", "$noreg"]), None);
    }
}
