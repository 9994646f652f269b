//! Hexagon, with HVX.

use std::borrow::Cow;

use super::target::{
    CallMask, Identity, Idioms, Pipeline, RegisterMove, Registers, SlotAddress, Target, Transfer,
    architecture,
};

pub struct Hexagon;

impl Target for Hexagon {
    fn identity(&self) -> &'static Identity {
        &Identity { name: "hexagon", title: "Hexagon", triple: "hexagon-unknown-linux-musl" }
    }

    fn has_triple(&self, triple: &str) -> bool {
        architecture(triple) == "hexagon"
    }

    fn pipeline(&self) -> &'static Pipeline {
        &Pipeline {
            before_allocator: "machine-scheduler",
            quiet_flags: &[
                "-hexagon-expand-condsets=false",
                "-hexagon-copy-hoist=false",
                "-hexagon-tfr-cleanup=false",
            ],
            modelled: &["hexagon-rdf-opt"],
        }
    }

    fn frames(&self) -> &'static super::frames::Frames {
        &super::frames::HEXAGON
    }

    fn registers(&self) -> &'static Registers {
        &Registers {
            narrowest_zeroing: None,
            zero: None,
            constant: &[],
            frame: &["r29", "r30"],
            modes: &["gp", "ugp"],
            exception: &["r0", "r1"],
        }
    }

    /// The back end makes up a third part of each vector pair, to tell it from its reverse.
    fn is_artificial(&self, register: &str) -> bool {
        let Some(rest) = register.strip_prefix("vf") else { return false };
        rest.trim_start_matches('r').parse::<u8>().is_ok()
    }

    fn register_move(&self, opcode: &str, immediate: Option<&str>) -> Option<RegisterMove> {
        match opcode {
            "A2_tfr" | "A2_tfrp" => Some(RegisterMove::Whole),
            "A2_addi" if immediate == Some("0") => Some(RegisterMove::Whole),
            "A2_combinew" => Some(RegisterMove::Combine { high: "isub_hi", low: "isub_lo" }),
            _ => None,
        }
    }

    fn transfer(&self, opcode: &str) -> Option<Transfer> {
        match opcode {
            "S2_storerb_io" | "L2_loadrb_io" | "L2_loadrub_io" => Some(Transfer::Low(1)),
            "S2_storerh_io" | "L2_loadrh_io" | "L2_loadruh_io" => Some(Transfer::Low(2)),
            "S2_storeri_io" | "L2_loadri_io" | "S2_storerd_io" | "L2_loadrd_io" | "STriw_pred"
            | "LDriw_pred" | "STriw_ctr" | "LDriw_ctr" | "PS_vstorerq_ai" | "PS_vloadrq_ai"
            | "PS_vstorerv_ai" | "PS_vloadrv_ai" | "PS_vstorerw_ai" | "PS_vloadrw_ai" => {
                Some(Transfer::Whole)
            }
            _ => None,
        }
    }

    fn slot_address(&self, following: &[&str]) -> Option<SlotAddress> {
        let offset: u8 = following.first()?.parse().ok()?;
        Some(SlotAddress { operands: 2, offset: offset.into() })
    }

    fn idioms(&self) -> &'static Idioms {
        &Idioms {
            processor_flags: &["-mcpu=hexagonv62", "-mattr=+hvxv62,+hvx-length128b"],
            call: "J2_call",
            jump: "J2_jump {}, implicit-def $pc",
            branch: "J2_jumpt undef $p0, {}, implicit-def $pc",
            switch: "J2_jumpr undef $r0, implicit-def $pc",
            returns: "PS_jmpret $r31, implicit-def $pc",
            destinations_are_immediates: true,
            call_masks: &[CallMask { convention: "hexagon", mask: "hexagoncsr" }],
            optional_classes: &[],
            ambient: &["r29", "usr"],
            // LLVM reserves it, and still allocates the predicates inside it.
            never_named: &["c4"],
            never_allocated: &[],
        }
    }

    fn register_name<'a>(&self, name: &'a str) -> Cow<'a, str> {
        match name {
            "c4" => "p3_0".into(),
            _ => name.into(),
        }
    }
}
