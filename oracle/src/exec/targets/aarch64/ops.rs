//! The instructions of the built-in AArch64 machine.

use crate::exec::bits::{Bits, add, constant, nothing};
use crate::exec::op::{Feed, Op, op};

// The bits of NZCV.
const V: usize = 28;
const C: usize = 29;
const Z: usize = 30;
const N: usize = 31;

/// Operand 0 is operand 1 plus this and the carry, and operand 3 is the flags.
fn add_setting_flags(b: &mut Bits, addend: u64, carry: bool) {
    let (sum, flags) = add(b.get(1), addend, carry, b.inputs[1].len());
    b.set(0, sum);
    b.set_bit(3, V, flags.overflow);
    b.set_bit(3, C, flags.carry);
    b.set_bit(3, Z, flags.zero);
    b.set_bit(3, N, flags.negative);
}

fn multiply_add(b: &mut Bits) {
    b.set(0, b.get(1).wrapping_mul(b.get(2)).wrapping_add(b.get(3)));
}

/// Where byte `at` of a tuple of `count` vectors lies in memory, which interleaves them.
fn interleaved(at: usize, count: usize, bytes: usize) -> usize {
    at % bytes * count + at / bytes
}

fn load_tuple(b: &mut Bits, count: usize, bytes: usize) {
    b.lanes(0, 1, |b, at| b.load(interleaved(at, count, bytes), 1));
}

fn store_tuple(b: &mut Bits, count: usize, bytes: usize) {
    for at in 0..count * bytes {
        b.store(interleaved(at, count, bytes), 1, b.lane(0, 1, at));
    }
}

fn compare_and_swap(b: &mut Bits) {
    b.lanes(0, 8, |b, lane| b.load(8 * lane, 8));
    if b.memory[..16] == b.inputs[1] {
        for lane in 0..2 {
            b.store(8 * lane, 8, b.lane(2, 8, lane));
        }
    }
}

/// Each byte of operand 2 picks a byte of operand 1, or zero if there is no such byte.
fn table(b: &mut Bits) {
    b.lanes(0, 1, |b, at| {
        let index = b.lane(2, 1, at) as usize;
        u64::from(b.inputs[1].get(index).copied().unwrap_or(0))
    });
}

/// Operand 0 is the sum of the lanes of operand 1.
fn sum(b: &mut Bits, bytes: usize) {
    b.set(0, (0..16 / bytes).map(|lane| b.lane(1, bytes, lane)).sum());
}

/// The single-precision float that equals a finite half-precision one.
fn widen(half: u64) -> Option<u64> {
    let sign = half >> 15;
    let exponent = (half >> 10 & 31) as i32;
    let fraction = (half & 0x3ff) as f32;
    if exponent == 31 {
        return None;
    }
    let significand = if exponent == 0 { fraction } else { fraction + 1024.0 };
    let magnitude = significand * 2f32.powi(exponent.max(1) - 25);
    Some(sign << 31 | u64::from(magnitude.to_bits()))
}

/// The half-word of an operand that the immediate picks.
fn element(b: &Bits, operand: usize) -> u64 {
    b.lane(operand, 2, b.immediate as usize % 8)
}

const MOV64: &str = "movz $0, #($x & 0xffff); movk $0, #(($x >> 16) & 0xffff), lsl #16; \
    movk $0, #(($x >> 32) & 0xffff), lsl #32; movk $0, #(($x >> 48) & 0xffff), lsl #48";
const MOV32: &str = "movz $0, #($x & 0xffff); movk $0, #(($x >> 16) & 0xffff), lsl #16";
const POINTER_IN_1: &[(usize, Feed)] = &[(1, Feed::Pointer)];
const POINTER_IN_2: &[(usize, Feed)] = &[(2, Feed::Pointer)];

#[rustfmt::skip]
pub static OPS: &[Op] = &[
    op("BL", "", "bl $f", nothing),
    op("BLR", "u8", "blr $0", nothing).fed(&[(0, Feed::Callee)]),
    op("B", "", "b $l", nothing),
    op("Bcc", "u4", "b.eq $l", nothing),
    op("CBZX", "u8", "cbz $0, $l", nothing),
    op("TBZW", "u4", "tbz $0, #$i, $l", nothing),
    op("BR", "u8", "br $0", nothing).fed(&[(0, Feed::Next)]),
    op("JumpTableDest32", "d8 d8 u8 u8", "adr $0, $l; ldrsw $1, [$2, $3, lsl #2]; add $0, $0, $1", |b| {
        b.set(1, b.load(12, 4) as i32 as u64);
    }).fed(&[(2, Feed::Pointer), (3, Feed::Bytes(&[3]))]),

    op("MOVi64imm", "d8", MOV64, constant),
    op("MOVi32imm", "d4", MOV32, constant),
    op("MOVIv2d_ns", "d16", "movi $v0.2d, #$x", constant),
    op("MOVID", "d8", "movi $0, #$x", constant),
    op("FMOVS0", "d4", "fmov $0, wzr", |b| b.set(0, 0)),
    op("ADDXri", "d8 u8", "add $0, $1, #$i", Bits::offset),
    op("ADDWri", "d4 u4", "add $0, $1, #$i", Bits::offset),
    op("DUPv2i64gpr", "d16 u8", "dup $v0.2d, $1", |b| b.lanes(0, 8, |b, _| b.get(1))),

    op("ADDXrr", "d8 u8 u8", "add $0, $1, $2", |b| b.binary(u64::wrapping_add)),
    op("ADDWrr", "d4 u4 u4", "add $0, $1, $2", |b| b.binary(u64::wrapping_add)),
    op("SUBXrr", "d8 u8 u8", "sub $0, $1, $2", |b| b.binary(u64::wrapping_sub)),
    op("EORWrr", "d4 u4 u4", "eor $0, $1, $2", |b| b.binary(|x, y| x ^ y)),
    op("MADDXrrr", "d8 u8 u8 u8", "madd $0, $1, $2, $3", multiply_add),
    op("UMADDLrrr", "d8 u4 u4 u8", "umaddl $0, $1, $2, $3", multiply_add),
    op("MOVKXi", "d8 u8", "movk $1, #$i", |b| b.set(0, b.get(1) & !0xffff | b.immediate as u64)),
    op("MOVKWi", "m4", "movk $0, #$i", |b| b.set(0, b.get(0) & !0xffff | b.immediate as u64)),

    op("SUBSXrr", "d8 u8 u8 d4", "subs $0, $1, $2", |b| add_setting_flags(b, !b.get(2), true)),
    op("ADDSWrr", "d4 u4 u4 d4", "adds $0, $1, $2", |b| add_setting_flags(b, b.get(2), false)),
    op("ADCSXr", "d8 u8 u8 m4", "adcs $0, $1, $2", |b| add_setting_flags(b, b.get(2), b.bit(3, C))),
    op("CSELXr", "d8 u8 u8 u4", "csel $0, $1, $2, eq", |b| b.set(0, b.get(if b.bit(3, Z) { 1 } else { 2 }))),

    op("LDRXui", "d8 u8", "ldr $0, [$1, #8*$i]", |b| b.set(0, b.load(8 * b.immediate as usize, 8))).fed(POINTER_IN_1),
    op("STRXui", "u8 u8", "str $0, [$1, #8*$i]", |b| b.store(8 * b.immediate as usize, 8, b.get(0))).fed(POINTER_IN_1),
    op("LDPXi", "d8 d8 u8", "ldp $0, $1, [$2, #8*$i]", |b| {
        for def in 0..2 { b.set(def, b.load(8 * (b.immediate as usize + def), 8)); }
    }).fed(POINTER_IN_2),
    op("LDRXpost", "d8 d8 u8", "ldr $1, [$2], #8", |b| {
        b.set(0, b.get(2).wrapping_add(8));
        b.set(1, b.load(0, 8));
    }).fed(POINTER_IN_2),
    op("STRXpre", "d8 u8 u8", "str $1, [$2, #8]!", |b| {
        b.set(0, b.get(2).wrapping_add(8));
        b.store(8, 8, b.get(1));
    }).fed(POINTER_IN_2),
    op("STXRX", "d4 u8 u8", "stxr $0, $1, [$2]", |b| b.store_unknown(0, 8)).fed(POINTER_IN_2),
    op("CASPX", "d16 u16 u16 u8", "casp $1, $2, [$3]", compare_and_swap).fed(&[(3, Feed::Pointer)]),
    op("LD2Twov8b", "d16 u8", "ld2 {$v0.8b}, [$1]", |b| load_tuple(b, 2, 8)).fed(POINTER_IN_1),
    op("LD2Twov16b", "d32 u8", "ld2 {$v0.16b}, [$1]", |b| load_tuple(b, 2, 16)).fed(POINTER_IN_1),
    op("LD3Threev16b", "d48 u8", "ld3 {$v0.16b}, [$1]", |b| load_tuple(b, 3, 16)).fed(POINTER_IN_1),
    op("LD4Fourv16b", "d64 u8", "ld4 {$v0.16b}, [$1]", |b| load_tuple(b, 4, 16)).fed(POINTER_IN_1),
    op("LD2i32", "d32 u32 u8", "ld2 {$v1.s}[$i], [$2]", |b| {
        b.lanes(0, 4, |b, i| if i % 4 == b.immediate as usize { b.load(i / 4 * 4, 4) } else { b.lane(1, 4, i) });
    }).fed(POINTER_IN_2),
    op("ST2Twov8b", "u16 u8", "st2 {$v0.8b}, [$1]", |b| store_tuple(b, 2, 8)).fed(POINTER_IN_1),
    op("ST3Threev16b", "u48 u8", "st3 {$v0.16b}, [$1]", |b| store_tuple(b, 3, 16)).fed(POINTER_IN_1),

    op("ADDv4i32", "d16 u16 u16", "add $v0.4s, $v1.4s, $v2.4s", |b| b.lanewise(4, u64::wrapping_add)),
    op("ADDv2i32", "d8 u8 u8", "add $v0.2s, $v1.2s, $v2.2s", |b| b.lanewise(4, u64::wrapping_add)),
    op("ADDv1i64", "d8 u8 u8", "add $0, $1, $2", |b| b.binary(u64::wrapping_add)),
    op("EORv16i8", "d16 u16 u16", "eor $v0.16b, $v1.16b, $v2.16b", |b| b.lanewise(8, |x, y| x ^ y)),
    op("MLAv4i32", "d16 u16 u16 u16", "mla $v1.4s, $v2.4s, $v3.4s", |b| {
        b.lanes(0, 4, |b, i| b.lane(1, 4, i) + b.lane(2, 4, i) * b.lane(3, 4, i));
    }),
    op("MULv8i16_indexed", "d16 u16 u16", "mul $v0.8h, $v1.8h, $v2.h[$i]", |b| {
        b.lanes(0, 2, |b, i| b.lane(1, 2, i) * element(b, 2));
    }),
    op("MLAv8i16_indexed", "d16 u16 u16 u16", "mla $v1.8h, $v2.8h, $v3.h[$i]", |b| {
        b.lanes(0, 2, |b, i| b.lane(1, 2, i) + b.lane(2, 2, i) * element(b, 3));
    }),
    op("FNEGSr", "d4 u4", "fneg $0, $1", |b| b.set(0, b.get(1) ^ 1 << 31)),
    op("FCVTSHr", "d4 u2", "fcvt $0, $1", |b| b.lanes(0, 4, |b, _| widen(b.get(1)))),
    op("ADDVv8i16v", "d2 u16", "addv $0, $v1.8h", |b| sum(b, 2)),
    op("ADDVv16i8v", "d1 u16", "addv $0, $v1.16b", |b| sum(b, 1)),
    op("SQABSv1i8", "d1 u1", "sqabs $0, $1", |b| b.set(0, b.signed(1).unsigned_abs().min(127))),
    op("UMOVvi64", "d8 u16", "umov $0, $v1.d[$i]", |b| b.set(0, b.lane(1, 8, b.immediate as usize % 2))),
    op("INSvi64gpr", "d16 u16 u8", "ins $v1.d[$i], $2", |b| {
        b.lanes(0, 8, |b, i| if i == b.immediate as usize { b.get(2) } else { b.lane(1, 8, i) });
    }),
    op("TBLv16i8Two", "d16 u32 u16", "tbl $v0.16b, {$v1.16b}, $v2.16b", table),
    op("TBLv16i8Four", "d16 u64 u16", "tbl $v0.16b, {$v1.16b}, $v2.16b", table),
];
