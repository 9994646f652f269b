//! The instructions of the built-in x86-64 machine.

use crate::exec::bits::{Bits, Flags, add, constant, nothing};
use crate::exec::op::{Feed, Op, op};

// The bits of EFLAGS.
const CF: usize = 0;
const ZF: usize = 6;
const SF: usize = 7;
const OF: usize = 11;

fn set_flags(b: &mut Bits, operand: usize, flags: Flags) {
    b.set_bit(operand, CF, flags.carry);
    b.set_bit(operand, ZF, flags.zero);
    b.set_bit(operand, SF, flags.negative);
    b.set_bit(operand, OF, flags.overflow);
}

/// Subtracts the operand after `first` from it, and sets the flags in the one after that.
fn subtract(b: &mut Bits, first: usize) -> u64 {
    let (result, flags) = add(b.get(first), !b.get(first + 1), true, b.inputs[first].len());
    // After a subtraction, CF is the borrow.
    set_flags(b, first + 2, Flags { carry: !flags.carry, ..flags });
    result
}

/// Operands `low` and `high` are the halves of the product of operands 2 and 3.
fn multiply(b: &mut Bits, low: usize, high: usize) {
    let product = u128::from(b.get(2)) * u128::from(b.get(3));
    b.set(low, product as u64);
    b.set(high, (product >> 64) as u64);
}

fn fused_multiply_add(b: &Bits, lane: usize) -> Option<u64> {
    let float = |operand| f32::from_bits(b.lane(operand, 4, lane) as u32);
    // Which NaN comes out depends on the order of the factors.
    let result = float(2).mul_add(float(3), float(1));
    if result.is_nan() { None } else { Some(result.to_bits().into()) }
}

/// Loads each lane whose mask has its sign bit set, keeps the others, and clears the mask.
fn gather(b: &mut Bits) {
    b.set(1, 0);
    b.lanes(0, 4, |b, lane| {
        let is_wanted = b.bit(5, 32 * lane + 31);
        if is_wanted { b.load(4 * b.lane(4, 4, lane) as usize, 4) } else { b.lane(2, 4, lane) }
    });
}

/// Operands 0 and 1 are the quotient and the remainder of operands 3:2 by operand 4.
fn divide(b: &mut Bits) {
    let dividend = u128::from(b.get(3)) << 64 | u128::from(b.get(2));
    let divisor = u128::from(b.get(4));
    b.set(0, dividend.checked_div(divisor).unwrap_or(0) as u64);
    b.set(1, dividend.checked_rem(divisor).unwrap_or(0) as u64);
}

/// The indices of a gather, which all lie in the memory that its pointer is fed.
const INDICES: &[u8] = &[7, 0, 0, 0, 2, 0, 0, 0, 21, 0, 0, 0, 12, 0, 0, 0, 5];
/// It is above the high half of the dividend that is fed with it, so the quotient fits.
const DIVISOR: &[u8] = &[0xf1, 0xde, 0xbc, 0x9a];

#[rustfmt::skip]
pub static OPS: &[Op] = &[
    op("CALL64pcrel32", "", "call $f", nothing),
    op("CALL64r", "u8", "call $0", nothing).fed(&[(0, Feed::Callee)]),
    op("JMP_1", "", "jmp $l", nothing),
    op("JCC_1", "u4", "je $l", nothing),
    op("JRCXZ", "u8", "jrcxz $l", nothing),
    op("LOOP", "d8 u8", "loop $l", |b| b.set(0, b.get(1).wrapping_sub(1))),
    op("JMP64r", "u8", "jmp $0", nothing).fed(&[(0, Feed::Next)]),

    op("MOV64ri", "d8", "movabs $0, $i", constant),
    op("MOV32ri", "d4", "mov $0, $i", constant),
    op("MOV16ri", "d2", "mov $0, $i", constant),
    op("MOV8ri", "d1", "mov $0, $i", constant),
    op("MOV32r0", "d4", "xor $0, $0", |b| b.set(0, 0)),
    op("V_SET0", "d16", "vxorps $0, $0, $0", |b| b.set(0, 0)),
    op("AVX_SET0", "d32", "vxorps $0, $0, $0", |b| b.set(0, 0)),
    op("V_SETALLONES", "d16", "vpcmpeqd $0, $0, $0", |b| b.lanes(0, 8, |_, _| u64::MAX)),
    op("LEA64r", "d8 u8", "lea $0, [$1 + $i]", Bits::offset),
    op("LEA64r", "d8 u8 u8", "lea $0, [$1 + $2]", |b| b.binary(u64::wrapping_add)),

    op("ADD64rr", "d8 u8 u8", "add $1, $2", |b| b.binary(u64::wrapping_add)).three_address("lea $0, [$1 + $2]"),
    op("ADD32rr", "d4 u4 u4", "add $1, $2", |b| b.binary(u64::wrapping_add)).three_address("lea $0, [$q1 + $q2]"),
    op("ADD64ri32", "d8 u8", "add $1, $i", Bits::offset).three_address("lea $0, [$1 + $i]"),
    op("SUB64rr", "d8 u8 u8 d4", "sub $1, $2", |b| { let result = subtract(b, 1); b.set(0, result) }),
    op("XOR64rr", "d8 u8 u8", "xor $1, $2", |b| b.binary(|x, y| x ^ y)),
    op("AND32rr", "d4 u4 u4", "and $1, $2", |b| b.binary(|x, y| x & y)),
    op("OR16rr", "d2 u2 u2", "or $1, $2", |b| b.binary(|x, y| x | y)),
    op("ADD8rr", "d1 u1 u1", "add $1, $2", |b| b.binary(u64::wrapping_add)),
    op("ADD8rr", "m1 u1", "add $0, $1", |b| b.set(0, b.get(0) + b.get(1))),
    op("XOR8rr", "m1 u1", "xor $0, $1", |b| b.set(0, b.get(0) ^ b.get(1))),
    op("IMUL64rr", "d8 u8 u8", "imul $1, $2", |b| b.binary(u64::wrapping_mul)),
    op("NOT64r", "d8 u8", "not $1", |b| b.set(0, !b.get(1))),
    op("INC64r", "m8", "inc $0", |b| b.set(0, b.get(0).wrapping_add(1))),
    op("XADD64rr", "d8 d8 u8 u8", "xadd $2, $3", |b| {
        b.set(0, b.get(2).wrapping_add(b.get(3)));
        b.set(1, b.get(2));
    }),

    op("SHL64rCL", "d8 u8 u1", "shl $1, $2", |b| b.binary(|x, y| x << (y & 63))),
    op("SHR64rCL", "d8 u8 u8", "shr $1, $b2", |b| b.binary(|x, y| x >> (y & 63))),
    op("SAR32rCL", "d4 u4 u1", "sar $1, $2", |b| b.binary(|x, y| (x as i32 >> (y & 31)) as u64)),
    op("MUL64r", "d8 d8 u8 u8", "mul $3", |b| multiply(b, 0, 1)),
    op("MULX64rr", "d8 d8 u8 u8", "mulx $0, $1, $2", |b| multiply(b, 1, 0)),
    op("CQO", "d8 u8", "cqo", |b| b.set(0, (b.signed(1) >> 63) as u64)),
    op("DIV64r", "d8 d8 u8 u8 u8", "div $4", divide).fed(&[(3, Feed::Bytes(&[0x5a])), (4, Feed::Bytes(DIVISOR))]),

    op("MOVZX32rr8", "d4 u1", "movzx $0, $1", |b| b.set(0, b.get(1))),
    op("MOVZX32rr8_NOREX", "d4 u1", "movzx $0, $1", |b| b.set(0, b.get(1))),
    op("MOVSX64rr32", "d8 u4", "movsxd $0, $1", |b| b.set(0, b.signed(1) as u64)),
    op("MOVSX32rr16", "d4 u2", "movsx $0, $1", |b| b.set(0, b.signed(1) as u64)),

    op("CMP64rr", "u8 u8 d4", "cmp $0, $1", |b| _ = subtract(b, 0)),
    op("CMP32rr", "u4 u4 d4", "cmp $0, $1", |b| _ = subtract(b, 0)),
    op("CMOV64rr", "d8 u8 u8 u4", "cmove $1, $2", |b| b.set(0, b.get(if b.bit(3, ZF) { 2 } else { 1 }))),
    op("SETCCr", "d1 u4", "setb $0", |b| b.set(0, b.bit(1, CF).into())),
    op("ADC64rr", "d8 u8 u8 m4", "adc $1, $2", |b| {
        let (sum, flags) = add(b.get(1), b.get(2), b.bit(3, CF), 8);
        b.set(0, sum);
        set_flags(b, 3, flags);
    }),

    op("MOV64rm", "d8 u8", "mov $0, [$1 + $i]", |b| b.set(0, b.load(b.immediate as usize, 8))).fed(&[(1, Feed::Pointer)]),
    op("MOV64mr", "u8 u8", "mov [$0 + $i], $1", |b| b.store(b.immediate as usize, 8, b.get(1))).fed(&[(0, Feed::Pointer)]),

    op("VPADDDrr", "d16 u16 u16", "vpaddd $0, $1, $2", |b| b.lanewise(4, u64::wrapping_add)),
    op("VPADDDYrr", "d32 u32 u32", "vpaddd $0, $1, $2", |b| b.lanewise(4, u64::wrapping_add)),
    op("VPSUBQrr", "d16 u16 u16", "vpsubq $0, $1, $2", |b| b.lanewise(8, u64::wrapping_sub)),
    op("VPXORrr", "d16 u16 u16", "vpxor $0, $1, $2", |b| b.lanewise(8, |x, y| x ^ y)),
    op("VFMADD231PSYr", "d32 u32 u32 u32", "vfmadd231ps $1, $2, $3", |b| b.lanes(0, 4, fused_multiply_add)),
    op("VINSERTI128rri", "d32 u32 u16", "vinserti128 $0, $1, $2, 1", |b| b.lanes(0, 8, |b, i| b.lane(1 + i / 2, 8, i % 2))),
    op("VEXTRACTI128rri", "d16 u32", "vextracti128 $0, $1, 1", |b| b.lanes(0, 8, |b, i| b.lane(1, 8, i + 2))),
    op("VMOV64toPQIrr", "d16 u8", "vmovq $0, $1", |b| b.set(0, b.get(1))),
    op("VMOVPQIto64rr", "d8 u16", "vmovq $0, $1", |b| b.set(0, b.get(1))),
    op("VPGATHERDDYrm", "d32 d32 u32 u8 u32 u32", "vpgatherdd $2, [$3 + 4*$4], $5", gather)
        .fed(&[(3, Feed::Pointer), (4, Feed::Bytes(INDICES))]),
];
