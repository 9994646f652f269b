//! The [meanings](super::meaning) of x86-64's opcodes.
//!
//! An opcode's name ends in the kinds of its operands: `r` for a register, `k` for a mask register,
//! `m` for memory and `i` for an immediate. So `MOV32rm` loads, and `MOV32mr` stores.

use std::sync::LazyLock;

use super::meaning::Input::{Literal, Source};
use super::meaning::{Above, Constant, Fill, Input, Length, Meaning, Meanings, Transfer};

/// A tile has 16 rows of 64 bytes.
const TILE: Transfer = Transfer { footprint: 1024, length: Length::Rows(64), ..Transfer::of(1024) };

/// An address that is just its base.
const BARE_ADDRESS: &[Input] =
    &[Source, Literal("1"), Literal("$noreg"), Literal("0"), Literal("$noreg")];

const fn plain(bytes: u32) -> Meaning {
    Meaning::Transfer(Transfer::of(bytes))
}

const fn aligned(bytes: u32) -> Meaning {
    Meaning::Transfer(Transfer::of(bytes).aligned())
}

const fn extending(bytes: u32, fill: Fill) -> Meaning {
    Meaning::Transfer(Transfer::of(bytes).filled(fill))
}

/// An SSE instruction without a VEX prefix leaves the upper half of a `ymm` register alone.
const fn without_vex(transfer: Transfer) -> Meaning {
    Meaning::Transfer(Transfer { above: Above::Unwritten, ..transfer })
}

const fn copy(above: Above) -> Meaning {
    Meaning::Move { inputs: &[Source], above }
}

const fn constant(constant: Constant) -> Meaning {
    Meaning::Constant(constant)
}

pub static MEANINGS: LazyLock<Meanings> = LazyLock::new(|| Meanings::new(ROWS));

const ROWS: &[(Meaning, &str)] = &[
    (plain(1), "MOV8rm MOV8mr MOV8rm_NOREX MOV8mr_NOREX KMOVBmk KMOVBmk_EVEX"),
    (
        plain(2),
        "MOV16rm MOV16mr KMOVWkm KMOVWmk KMOVWkm_EVEX KMOVWmk_EVEX MASKPAIR16LOAD MASKPAIR16STORE
         VMOVSHZrm_alt VMOVSHZmr MOVSHPrm MOVSHPmr",
    ),
    (
        plain(4),
        "MOV32rm MOV32mr KMOVDkm KMOVDmk KMOVDkm_EVEX KMOVDmk_EVEX MOVSSrm_alt MOVSSmr
         VMOVSSrm_alt VMOVSSmr VMOVSSZrm_alt VMOVSSZmr",
    ),
    (
        plain(8),
        "MOV64rm MOV64mr KMOVQkm KMOVQmk KMOVQkm_EVEX KMOVQmk_EVEX MOVSDrm_alt MOVSDmr
         VMOVSDrm_alt VMOVSDmr VMOVSDZrm_alt VMOVSDZmr MMX_MOVQ64rm MMX_MOVQ64mr",
    ),
    (plain(10), "LD_Fp80m ST_FpP80m"),
    (without_vex(Transfer::of(16)), "MOVUPSrm MOVUPSmr MOVUPDrm MOVUPDmr MOVDQUrm MOVDQUmr"),
    (
        without_vex(Transfer::of(16).aligned()),
        "MOVAPSrm MOVAPSmr MOVAPDrm MOVAPDmr MOVDQArm MOVDQAmr",
    ),
    (
        plain(16),
        "VMOVUPSrm VMOVUPSmr VMOVUPDrm VMOVUPDmr VMOVDQUrm VMOVDQUmr VMOVUPSZ128rm VMOVUPSZ128mr
         VMOVUPDZ128rm VMOVUPDZ128mr VMOVDQU8Z128rm VMOVDQU8Z128mr VMOVDQU16Z128rm VMOVDQU16Z128mr
         VMOVDQU32Z128rm VMOVDQU32Z128mr VMOVDQU64Z128rm VMOVDQU64Z128mr VMOVUPSZ128mr_NOVLX",
    ),
    (
        aligned(16),
        "VMOVAPSrm VMOVAPSmr VMOVAPDrm VMOVAPDmr VMOVDQArm VMOVDQAmr VMOVAPSZ128rm VMOVAPSZ128mr
         VMOVAPDZ128rm VMOVAPDZ128mr VMOVDQA32Z128rm VMOVDQA32Z128mr VMOVDQA64Z128rm
         VMOVDQA64Z128mr VMOVAPSZ128mr_NOVLX",
    ),
    (
        plain(32),
        "VMOVUPSYrm VMOVUPSYmr VMOVUPDYrm VMOVUPDYmr VMOVDQUYrm VMOVDQUYmr VMOVUPSZ256rm
         VMOVUPSZ256mr VMOVUPDZ256rm VMOVUPDZ256mr VMOVDQU8Z256rm VMOVDQU8Z256mr VMOVDQU16Z256rm
         VMOVDQU16Z256mr VMOVDQU32Z256rm VMOVDQU32Z256mr VMOVDQU64Z256rm VMOVDQU64Z256mr
         VMOVUPSZ256mr_NOVLX",
    ),
    (
        aligned(32),
        "VMOVAPSYrm VMOVAPSYmr VMOVAPDYrm VMOVAPDYmr VMOVDQAYrm VMOVDQAYmr VMOVAPSZ256rm
         VMOVAPSZ256mr VMOVAPDZ256rm VMOVAPDZ256mr VMOVDQA32Z256rm VMOVDQA32Z256mr VMOVDQA64Z256rm
         VMOVDQA64Z256mr VMOVAPSZ256mr_NOVLX",
    ),
    (
        plain(64),
        "VMOVUPSZrm VMOVUPSZmr VMOVUPDZrm VMOVUPDZmr VMOVDQU8Zrm VMOVDQU8Zmr VMOVDQU16Zrm
         VMOVDQU16Zmr VMOVDQU32Zrm VMOVDQU32Zmr VMOVDQU64Zrm VMOVDQU64Zmr",
    ),
    (
        aligned(64),
        "VMOVAPSZrm VMOVAPSZmr VMOVAPDZrm VMOVAPDZmr VMOVDQA32Zrm VMOVDQA32Zmr VMOVDQA64Zrm
         VMOVDQA64Zmr",
    ),
    // Into the upper sixteen registers these become broadcasts, which do not zero what is above.
    (without_vex(Transfer::of(16)), "VMOVUPSZ128rm_NOVLX"),
    (without_vex(Transfer::of(16).aligned()), "VMOVAPSZ128rm_NOVLX"),
    (without_vex(Transfer::of(32)), "VMOVUPSZ256rm_NOVLX"),
    (without_vex(Transfer::of(32).aligned()), "VMOVAPSZ256rm_NOVLX"),
    (Meaning::Transfer(TILE), "TILELOADD TILELOADD_EVEX TILESTORED TILESTORED_EVEX"),
    (
        extending(1, Fill::Zeros),
        "MOVZX16rm8 MOVZX32rm8 MOVZX32rm8_NOREX MOVZX64rm8 KMOVBkm KMOVBkm_EVEX",
    ),
    (extending(2, Fill::Zeros), "MOVZX32rm16 MOVZX64rm16 VMOVSHZrm"),
    (
        extending(4, Fill::Zeros),
        "MOVSSrm VMOVSSrm VMOVSSZrm MOVDI2PDIrm VMOVDI2PDIrm VMOVDI2PDIZrm",
    ),
    (
        extending(8, Fill::Zeros),
        "MOVSDrm VMOVSDrm VMOVSDZrm MOVQI2PQIrm VMOVQI2PQIrm VMOVQI2PQIZrm",
    ),
    (extending(1, Fill::Sign), "MOVSX16rm8 MOVSX32rm8 MOVSX32rm8_NOREX MOVSX64rm8"),
    (extending(2, Fill::Sign), "MOVSX32rm16 MOVSX64rm16"),
    (extending(4, Fill::Sign), "MOVSX64rm32"),
    (
        copy(Above::AsUsual),
        "MOV8rr MOV8rr_NOREX MOV16rr MOV32rr MOV64rr MOV8rr_REV MOV16rr_REV MOV32rr_REV MOV64rr_REV
         KMOVWkk KMOVDkk KMOVQkk KMOVWkk_EVEX KMOVDkk_EVEX KMOVQkk_EVEX MMX_MOVQ64rr
         MOVDI2SSrr VMOVDI2SSrr VMOVDI2SSZrr MOVSS2DIrr VMOVSS2DIrr VMOVSS2DIZrr
         MOV64toSDrr VMOV64toSDrr VMOV64toSDZrr MOVSDto64rr VMOVSDto64rr VMOVSDto64Zrr
         VMOVAPSrr VMOVAPDrr VMOVUPSrr VMOVUPDrr VMOVDQArr VMOVDQUrr
         VMOVAPSYrr VMOVAPDYrr VMOVUPSYrr VMOVUPDYrr VMOVDQAYrr VMOVDQUYrr
         VMOVAPSZ128rr VMOVAPDZ128rr VMOVUPSZ128rr VMOVUPDZ128rr VMOVDQA32Z128rr VMOVDQA64Z128rr
         VMOVDQU8Z128rr VMOVDQU16Z128rr VMOVDQU32Z128rr VMOVDQU64Z128rr
         VMOVAPSZ256rr VMOVAPDZ256rr VMOVUPSZ256rr VMOVUPDZ256rr VMOVDQA32Z256rr VMOVDQA64Z256rr
         VMOVDQU8Z256rr VMOVDQU16Z256rr VMOVDQU32Z256rr VMOVDQU64Z256rr
         VMOVAPSZrr VMOVAPDZrr VMOVUPSZrr VMOVUPDZrr VMOVDQA32Zrr VMOVDQA64Zrr
         VMOVDQU8Zrr VMOVDQU16Zrr VMOVDQU32Zrr VMOVDQU64Zrr",
    ),
    (copy(Above::Unwritten), "MOVAPSrr MOVAPDrr MOVUPSrr MOVUPDrr MOVDQArr MOVDQUrr"),
    (constant(Constant::Signed(8)), "MOV8ri"),
    (constant(Constant::Signed(16)), "MOV16ri"),
    (constant(Constant::Signed(32)), "MOV32ri MOV32ri_alt MOV64ri32"),
    (constant(Constant::Signed(64)), "MOV64ri"),
    (constant(Constant::Unsigned(32)), "MOV32ri64"),
    (constant(Constant::Always(1)), "MOV32r1"),
    (
        constant(Constant::Always(0)),
        "MOV32r0 V_SET0 AVX_SET0 AVX512_128_SET0 AVX512_256_SET0 AVX512_512_SET0 MMX_SET0
         FsFLD0SH FsFLD0SS FsFLD0SD FsFLD0F128
         AVX512_FsFLD0SH AVX512_FsFLD0SS AVX512_FsFLD0SD AVX512_FsFLD0F128",
    ),
    (
        constant(Constant::Always(-1)),
        "MOV32r_1 V_SETALLONES AVX1_SETALLONES AVX2_SETALLONES
         AVX512_128_SETALLONES AVX512_256_SETALLONES AVX512_512_SETALLONES",
    ),
    (Meaning::Cancelling("MOV32r0"), "XOR32rr"),
    (Meaning::Cancelling("V_SET0"), "XORPSrr PXORrr VXORPSrr VPXORrr"),
    (Meaning::Move { inputs: BARE_ADDRESS, above: Above::AsUsual }, "LEA64r"),
    (Meaning::StoredConstant("MOV8ri"), "MOV8mi"),
    (Meaning::StoredConstant("MOV16ri"), "MOV16mi"),
    (Meaning::StoredConstant("MOV32ri"), "MOV32mi"),
    (Meaning::StoredConstant("MOV64ri32"), "MOV64mi32"),
    (
        Meaning::Extension,
        "MOVZX16rr8 MOVZX32rr8 MOVZX32rr16 MOVSX16rr8 MOVSX32rr8 MOVSX32rr16
         MOVSX64rr8 MOVSX64rr16 MOVSX64rr32",
    ),
    (
        Meaning::Broadcast,
        "VBROADCASTSSZ128rm VBROADCASTSSZ256rm VBROADCASTSSZrm VBROADCASTSDZ256rm VBROADCASTSDZrm
         VMOVDDUPZ128rm VPBROADCASTWZ128rm VPBROADCASTWZ256rm VPBROADCASTWZrm VPBROADCASTDZ128rm
         VPBROADCASTDZ256rm VPBROADCASTDZrm VPBROADCASTQZ128rm VPBROADCASTQZ256rm VPBROADCASTQZrm",
    ),
    (Meaning::Push, "PUSH16rmm PUSH32rmm PUSH64rmm"),
    (Meaning::Repeatable, "PTILEZEROV"),
];
