//! What the three targets' instructions mean, as far as an allocator's work depends on that.
//!
//! LLVM's tables give the shape of every opcode. These lists, from the architectures' manuals and
//! from each back end's `storeRegToStackSlot`, say which opcodes only carry bits.

/// A target of LLVM's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::EnumIter)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Arch {
    #[strum(serialize = "x86-64")]
    X86,
    #[strum(serialize = "aarch64")]
    AArch64,
    #[strum(serialize = "hexagon")]
    Hexagon,
}

pub struct Facts {
    pub triple: &'static str,
    /// A write to a part of at least this many bytes zeroes the rest of its register.
    pub narrowest_zeroing: u32,
    /// The register that reads as zero, and ignores writes.
    pub zero: Option<&'static str>,
    /// Registers that say how to address, and hold no value.
    pub constant: &'static [&'static str],
    /// Registers that calls preserve whatever their mask, and that a return relies on.
    pub frame: &'static [&'static str],
    /// Registers that set a mode or a base. A callee leaves them as it found them, but no mask says so.
    pub modes: &'static [&'static str],
    /// What the unwinder sets on the way into a landing pad.
    pub exception: [&'static str; 2],
}

/// How an opcode carries bits between a register and a stack slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transfer {
    /// All of its register operands.
    Whole,
    /// Only this many low bytes.
    Low(u32),
}

/// The value of a constant whose bits matter.
pub enum Literal {
    Immediate,
    Unsigned32,
    Always(i64),
}

impl Arch {
    /// The target of a triple, if its pointers have the usual width.
    pub fn of_triple(triple: &str) -> Option<Self> {
        match triple.split('-').next()? {
            "x86_64" | "amd64" if !triple.ends_with("x32") => Some(Self::X86),
            "aarch64" | "arm64" | "arm64e" => Some(Self::AArch64),
            "hexagon" => Some(Self::Hexagon),
            _ => None,
        }
    }

    pub(crate) fn facts(self) -> &'static Facts {
        match self {
            Self::X86 => &Facts {
                triple: "x86_64-unknown-linux-gnu",
                narrowest_zeroing: 4,
                zero: None,
                constant: &["rip"],
                frame: &["rsp"],
                modes: &["fpcw", "mxcsr", "fs", "gs", "ssp"],
                exception: ["rax", "rdx"],
            },
            Self::AArch64 => &Facts {
                triple: "aarch64-unknown-linux-gnu",
                narrowest_zeroing: 1,
                zero: Some("xzr"),
                constant: &["xzr", "wzr"],
                frame: &["sp"],
                modes: &["vg", "fpcr"],
                exception: ["x0", "x1"],
            },
            Self::Hexagon => &Facts {
                triple: "hexagon-unknown-linux-musl",
                narrowest_zeroing: u32::MAX,
                zero: None,
                constant: &[],
                frame: &["r29", "r30"],
                modes: &["gp", "ugp"],
                exception: ["r0", "r1"],
            },
        }
    }

    /// How an opcode, if its address is a spill slot, is a plain spill or reload.
    pub(crate) fn transfer(self, opcode: &str) -> Option<Transfer> {
        let among = |names: &str, name: &str| names.split(' ').any(|known| known == name);
        let (whole, narrow): (bool, &[(&str, u32)]) = match self {
            Self::X86 => (
                x86_stem(opcode, &["mr", "rm", "mk", "km"]).is_some_and(|stem| {
                    // `MOVSDrm` zeroes the rest of a vector, and `MOVSDrm_alt` is the scalar's load.
                    let scalar = opcode.contains("mr") || opcode.ends_with("_alt");
                    among(X86_MOVES, stem) || (scalar && among("MOVSH MOVSS MOVSD", stem))
                }) || among(
                    "ST_Fp32m ST_Fp64m ST_FpP80m LD_Fp32m LD_Fp64m LD_Fp80m MASKPAIR16STORE MASKPAIR16LOAD",
                    opcode,
                ),
                &[],
            ),
            Self::AArch64 => (
                among(AARCH64_TRANSFERS, opcode.trim_start_matches("LD").trim_start_matches("ST")),
                &[
                    ("STRBBui LDRBBui LDRSBWui LDRSBXui", 1),
                    ("STRHHui LDRHHui LDRSHWui LDRSHXui", 2),
                    ("LDRSWui", 4),
                ],
            ),
            Self::Hexagon => (
                among(HEXAGON_TRANSFERS, opcode),
                &[
                    ("S2_storerb_io L2_loadrb_io L2_loadrub_io", 1),
                    ("S2_storerh_io L2_loadrh_io L2_loadruh_io", 2),
                ],
            ),
        };
        let narrow = narrow
            .iter()
            .find(|(names, _)| among(names, opcode))
            .map(|&(_, bytes)| Transfer::Low(bytes));
        whole.then_some(Transfer::Whole).or(narrow)
    }

    /// For an extending load that is a reload only if it stands for no instruction, its bytes.
    pub(crate) fn extending_load(self, opcode: &str) -> Option<u32> {
        let (_, bits) = opcode
            .split_once("rm")
            .filter(|_| opcode.starts_with("MOVZX") || opcode.starts_with("MOVSX"))?;
        bits.parse::<u32>().ok().map(|bits| bits / 8)
    }

    /// Whether an opcode copies its one register input. One that an allocator may fold into a plain
    /// spill or reload, or that a pass sees through, must be among these.
    pub(crate) fn is_move(self, opcode: &str) -> bool {
        match self {
            Self::X86 => x86_stem(opcode, &["rr", "kk"]).is_some_and(|stem| {
                X86_MOVES
                    .split(' ')
                    .chain(["MOVDI2SS", "MOVSS2DI", "MOV64toSD", "MOVSDto64"])
                    .any(|known| known == stem)
            }),
            Self::AArch64 => false,
            Self::Hexagon => matches!(opcode, "A2_tfr" | "A2_tfrp"),
        }
    }

    pub(crate) fn literal(self, opcode: &str) -> Option<Literal> {
        Some(match opcode {
            _ if self != Self::X86 => return None,
            "MOV8ri" | "MOV16ri" | "MOV32ri" | "MOV64ri" | "MOV64ri32" => Literal::Immediate,
            "MOV32ri64" => Literal::Unsigned32,
            "MOV32r0" => Literal::Always(0),
            "MOV32r1" => Literal::Always(1),
            "MOV32r_1" => Literal::Always(-1),
            _ if opcode.ends_with("_SET0") || opcode.contains("FsFLD0") => Literal::Always(0),
            _ if opcode.ends_with("_SETALLONES") => Literal::Always(-1),
            _ => return None,
        })
    }

    /// For a store of an immediate, the opcode that puts the same in a register.
    pub(crate) fn stored_constant(self, opcode: &str) -> Option<&'static str> {
        let pairs = [
            ("MOV8mi", "MOV8ri"),
            ("MOV16mi", "MOV16ri"),
            ("MOV32mi", "MOV32ri"),
            ("MOV64mi32", "MOV64ri32"),
        ];
        pairs.into_iter().find(|&(store, _)| store == opcode).map(|(_, constant)| constant)
    }

    /// Whether `folded` is `opcode` with one operand in memory. The names say so: an `r` or a `k`
    /// becomes an `m`. That owes nothing to the tables that LLVM folds by.
    pub(crate) fn folds_to(self, opcode: &str, folded: &str) -> bool {
        if opcode.starts_with("PUSH") {
            return folded.strip_suffix("mm") == Some(opcode);
        }
        // The operands of these have no set bit in common, so ADD and OR are the same.
        let add = opcode.strip_suffix("_DB");
        let or = add.map(|add| add.replacen("ADD", "OR", 1));
        let renamed = X86_RENAMED
            .iter()
            .find(|(from, _)| opcode.contains(from))
            .map(|(from, to)| opcode.replacen(from, to, 1));
        [Some(opcode), add, or.as_deref(), renamed.as_deref()].into_iter().flatten().any(|opcode| {
            let mut changes = opcode.bytes().zip(folded.bytes()).filter(|(a, b)| a != b);
            // With a bit number in a register, BT reaches past a memory operand.
            self == Self::X86
                && !(opcode.starts_with("BT") && opcode.contains("rr"))
                && opcode.len() == folded.len()
                && matches!(changes.next(), Some((b'r' | b'k', b'm')))
                && changes.next().is_none()
        })
    }
}

/// An x86 opcode without its encoding, its vector length and its kinds of operand.
fn x86_stem<'a>(opcode: &'a str, kinds: &[&str]) -> Option<&'a str> {
    let plain = ["_alt", "_NOREX", "_NOVLX", "_EVEX"]
        .iter()
        .fold(opcode, |name, suffix| name.trim_end_matches(suffix));
    let stem = kinds.iter().find_map(|kind| plain.strip_suffix(kind))?;
    let stem = ["Z128", "Z256", "Z", "Y"]
        .iter()
        .find_map(|length| stem.strip_suffix(length))
        .unwrap_or(stem);
    Some(stem.strip_prefix('V').unwrap_or(stem))
}

const X86_MOVES: &str = "MOV8 MOV16 MOV32 MOV64 MOVAPS MOVAPD MOVUPS MOVUPD MOVDQA MOVDQU MOVDQA32 MOVDQA64 \
    MOVDQU32 MOVDQU64 KMOVW KMOVD KMOVQ MMX_MOVQ64";

/// Mnemonics whose memory form has another name.
const X86_RENAMED: [(&str, &str); 2] = [("MOV64toPQI", "MOVQI2PQI"), ("MOVPQIto64", "MOVPQI2QI")];

/// Each is an opcode after `LD` or `ST`.
const AARCH64_TRANSFERS: &str = "RBui RHui RSui RDui RQui RWui RXui PWi PXi 1Twov1d 1Threev1d 1Fourv1d 1Twov2d \
    1Threev2d 1Fourv2d R_ZXI R_ZZXI R_ZZZXI R_ZZZZXI R_PXI R_PPXI";

const HEXAGON_TRANSFERS: &str = "S2_storeri_io L2_loadri_io S2_storerd_io L2_loadrd_io STriw_pred LDriw_pred \
    STriw_ctr LDriw_ctr PS_vstorerq_ai PS_vloadrq_ai PS_vstorerv_ai PS_vloadrv_ai PS_vstorerw_ai PS_vloadrw_ai";
