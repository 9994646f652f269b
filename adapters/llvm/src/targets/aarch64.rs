//! AArch64, little-endian.

use std::borrow::Cow;

use super::target::{
    CallMask, Identity, Idioms, Pipeline, Registers, SlotAddress, Target, Transfer, architecture,
};

pub struct AArch64;

/// The loads and stores of whole registers. Each is an opcode after `LD` or `ST`.
const WHOLE_TRANSFERS: &[&str] = &[
    "RBui",
    "RHui",
    "RSui",
    "RDui",
    "RQui",
    "RWui",
    "RXui",
    "PWi",
    "PXi",
    "1Twov1d",
    "1Threev1d",
    "1Fourv1d",
    "1Twov2d",
    "1Threev2d",
    "1Fourv2d",
    "R_ZXI",
    "R_ZZXI",
    "R_ZZZXI",
    "R_ZZZZXI",
    "R_PXI",
    "R_PPXI",
];

impl Target for AArch64 {
    fn identity(&self) -> &'static Identity {
        &Identity { name: "aarch64", title: "AArch64", triple: "aarch64-unknown-linux-gnu" }
    }

    fn has_triple(&self, triple: &str) -> bool {
        matches!(architecture(triple), "aarch64" | "arm64" | "arm64e")
    }

    fn pipeline(&self) -> &'static Pipeline {
        &Pipeline {
            before_allocator: "aarch64-post-coalescer-pass",
            quiet_flags: &[],
            modelled: &[],
        }
    }

    fn frames(&self) -> &'static super::frames::Frames {
        &super::frames::AARCH64
    }

    fn registers(&self) -> &'static Registers {
        &Registers {
            narrowest_zeroing: Some(1),
            zero: Some("xzr"),
            constant: &["xzr", "wzr"],
            frame: &["sp"],
            modes: &["vg", "fpcr"],
            exception: &["x0", "x1"],
        }
    }

    fn transfer(&self, opcode: &str) -> Option<Transfer> {
        match opcode {
            "STRBBui" | "LDRBBui" | "LDRSBWui" | "LDRSBXui" => Some(Transfer::Low(1)),
            "STRHHui" | "LDRHHui" | "LDRSHWui" | "LDRSHXui" => Some(Transfer::Low(2)),
            "LDRSWui" => Some(Transfer::Low(4)),
            _ => {
                let shape = opcode.strip_prefix("LD").or(opcode.strip_prefix("ST"))?;
                if WHOLE_TRANSFERS.contains(&shape) { Some(Transfer::Whole) } else { None }
            }
        }
    }

    /// An offset that follows is not in bytes, so it is left to [`Target::scaled_offset`].
    fn slot_address(&self, _following: &[&str]) -> Option<SlotAddress> {
        Some(SlotAddress { operands: 1, offset: 0 })
    }

    fn scaled_offset(&self, operands: &mut dyn Iterator<Item = &str>) -> u32 {
        for operand in operands {
            if let Ok(offset) = operand.parse::<u8>() {
                return offset.into();
            }
        }
        0
    }

    fn idioms(&self) -> &'static Idioms {
        &Idioms {
            processor_flags: &["-mattr=+lse"],
            call: "BL",
            jump: "B {}",
            branch: "$wzr = SUBSWrr $wzr, $wzr, implicit-def $nzcv\nBcc 0, {}, implicit $nzcv",
            switch: "BR undef $x0",
            returns: "RET_ReallyLR",
            destinations_are_immediates: false,
            call_masks: &[
                CallMask { convention: "aapcs", mask: "csr_aarch64_aapcs" },
                CallMask { convention: "vector_pcs", mask: "csr_aarch64_aavpcs" },
            ],
            optional_classes: &[],
            ambient: &["sp", "fpcr"],
            never_named: &[],
            never_allocated: &[],
        }
    }

    /// LLVM names two registers by their roles, in the names of pairs too.
    fn register_name<'a>(&self, name: &'a str) -> Cow<'a, str> {
        name.replace("x29", "fp").replace("x30", "lr").into()
    }

    fn class_name<'a>(&self, name: &'a str) -> &'a str {
        match name {
            "xseqpairs" => "xseqpairsclass",
            _ => name,
        }
    }
}
