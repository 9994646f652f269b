//! The instructions of the built-in Hexagon machine.

use crate::exec::bits::{Bits, add, constant, nothing};
use crate::exec::op::{Feed, Op, op};

/// Sets operand 0 to a function of operands 2 and 3 if predicate 1 is `when`, and else to `old`.
fn predicated(b: &mut Bits, when: bool, old: usize, function: fn(u64, u64) -> u64) {
    b.skipped = b.bit(1, 0) != when;
    b.set(0, if b.skipped { b.get(old) } else { function(b.get(2), b.get(3)) });
}

/// A comparison sets all eight bits of a predicate alike.
fn truth(holds: bool) -> u64 {
    if holds { 0xff } else { 0 }
}

fn combine(high: u64, low: u64) -> u64 {
    high << 32 | low
}

/// Each set bit of the control swaps the bytes that are so far apart, between the two vectors.
fn shuffle(b: &mut Bits) {
    let mut low = b.inputs[2].clone();
    let mut high = b.inputs[1].clone();
    for distance in (0..7).filter(|&bit| b.bit(3, bit)).map(|bit| 1 << bit) {
        for at in (0..128).filter(|at| at & distance == 0) {
            std::mem::swap(&mut high[at], &mut low[at + distance]);
        }
    }
    low.append(&mut high);
    b.lanes(0, 1, |_, at| u64::from(low[at]));
}

/// A byte of a Q register, which has a bit for each byte of two words.
fn equal_words(b: &Bits, byte: usize) -> u64 {
    let equal = |lane| u64::from(b.lane(1, 4, lane) == b.lane(2, 4, lane));
    equal(2 * byte) * 0x0f + equal(2 * byte + 1) * 0xf0
}

/// The predicate chooses byte by byte, though the sums are of words.
fn add_where(b: &Bits, byte: usize) -> u64 {
    let sum = b.lane(2, 4, byte / 4) + b.lane(3, 4, byte / 4);
    if b.bit(1, byte) { sum >> (byte % 4 * 8) } else { b.lane(2, 1, byte) }
}

const POINTER_IN_0: &[(usize, Feed)] = &[(0, Feed::Pointer)];
const POINTER_IN_1: &[(usize, Feed)] = &[(1, Feed::Pointer)];

#[rustfmt::skip]
pub static OPS: &[Op] = &[
    op("J2_call", "", "call $f", nothing),
    op("J2_callr", "u4", "callr $0", nothing).fed(&[(0, Feed::Callee)]),
    op("J2_jump", "", "jump $l", nothing),
    op("J2_jumpt", "u1", "if ($0) jump:nt $l", nothing),
    op("J2_jumptnew", "n1", "if ($0.new) jump:nt $l", nothing),
    op("J2_jumprz", "u4", "if ($0!=#0) jump:nt $l", nothing),
    op("J2_jumpr", "u4", "jumpr $0", nothing).fed(&[(0, Feed::Next)]),

    op("A2_tfrsi", "d4", "$0 = #$i", constant),
    op("A2_tfrpi", "d8", "$0 = #$i", constant),
    op("PS_true", "d1", "$0 = or($0, !$0)", |b| b.set(0, 0xff)),
    op("V6_vd0", "d128", "$0 = vxor($0, $0)", |b| b.set(0, 0)),
    op("A2_addi", "d4 u4", "$0 = add($1, #$i)", Bits::offset),
    op("A2_sxtw", "d8 u4", "$0 = sxtw($1)", |b| b.set(0, b.signed(1) as u64)),
    op("V6_lvsplatw", "d128 u4", "$0 = vsplat($1)", |b| b.lanes(0, 4, |b, _| b.get(1))),

    op("A2_add", "d4 u4 u4", "$0 = add($1, $2)", |b| b.binary(u64::wrapping_add)),
    op("A2_sub", "d4 u4 u4", "$0 = sub($1, $2)", |b| b.binary(u64::wrapping_sub)),
    op("A2_xor", "d4 u4 u4", "$0 = xor($1, $2)", |b| b.binary(|x, y| x ^ y)),
    op("A2_combinew", "d8 u4 u4", "$0 = combine($1, $2)", |b| b.binary(combine)),
    op("A2_addp", "d8 u8 u8", "$0 = add($1, $2)", |b| b.binary(u64::wrapping_add)),
    op("M2_maci", "d4 u4 u4 u4", "$1 += mpyi($2, $3)", |b| b.set(0, b.get(1) + b.get(2) * b.get(3))),
    op("M2_dpmpyss_acc_s0", "d8 u8 u4 u4", "$1 += mpy($2, $3)", |b| {
        b.set(0, b.get(1).wrapping_add_signed(b.signed(2) * b.signed(3)));
    }),
    op("S2_asl_i_r_xacc", "m4 u4", "$0 ^= asl($1, #$i)", |b| b.set(0, b.get(0) ^ b.get(1) << (b.immediate & 31))),
    op("S2_cl0p", "d4 u8", "$0 = cl0($1)", |b| b.set(0, b.get(1).leading_zeros().into())),
    op("A4_addp_c", "d8 d1 u8 u8 u1", "$0 = add($2, $3, $4):carry", |b| {
        let (sum, flags) = add(b.get(2), b.get(3), b.bit(4, 0), 8);
        b.set(0, sum);
        b.set(1, truth(flags.carry));
    }),

    op("C2_cmpeq", "d1 u4 u4", "$0 = cmp.eq($1, $2)", |b| b.binary(|x, y| truth(x == y))),
    op("C2_cmpgti", "d1 u4", "$0 = cmp.gt($1, #$i)", |b| b.set(0, truth(b.signed(1) > b.immediate))),
    op("C2_and", "d1 u1 u1", "$0 = and($1, $2)", |b| b.binary(|x, y| x & y)),
    op("C2_mux", "d4 u1 u4 u4", "$0 = mux($1, $2, $3)", |b| b.set(0, b.get(if b.bit(1, 0) { 2 } else { 3 }))),
    op("A2_paddt", "m4 u1 u4 u4", "if ($1) $0 = add($2, $3)", |b| predicated(b, true, 0, u64::wrapping_add)),
    op("A2_paddf", "m4 u1 u4 u4", "if (!$1) $0 = add($2, $3)", |b| predicated(b, false, 0, u64::wrapping_add)),
    op("A2_psubt", "d4 u1 u4 u4 u4", "if ($1) $0 = sub($2, $3)", |b| predicated(b, true, 4, u64::wrapping_sub)),
    op("C2_ccombinewf", "m8 u1 u4 u4", "if (!$1) $0 = combine($2, $3)", |b| predicated(b, false, 0, combine)),
    op("A2_paddtnew", "m4 n1 u4 u4", "if ($1.new) $0 = add($2, $3)", |b| predicated(b, true, 0, u64::wrapping_add)),
    op("A2_pxorfnew", "d4 n1 u4 u4 u4", "if (!$1.new) $0 = xor($2, $3)", |b| predicated(b, false, 4, |x, y| x ^ y)),
    op("A2_tfrrcr", "d4 u4", "$0 = $1", |b| b.set(0, b.get(1))),
    op("A2_tfrcrr", "d4 u4", "$0 = $1", |b| b.set(0, b.get(1))),

    op("L2_loadri_io", "d4 u4", "$0 = memw($1+#0)", |b| b.set(0, b.load(0, 4))).fed(POINTER_IN_1),
    op("L2_loadrd_io", "d8 u4", "$0 = memd($1+#0)", |b| b.set(0, b.load(0, 8))).fed(POINTER_IN_1),
    op("L2_loadri_pi", "d4 d4 u4", "$0 = memw($2++#4)", |b| {
        b.set(0, b.load(0, 4));
        b.set(1, b.get(2) + 4);
    }).fed(&[(2, Feed::Pointer)]),
    // A store goes elsewhere than the loads, as their order in a packet is not the allocator's affair.
    op("S2_storeri_io", "u4 u4", "memw($0+#8) = $1", |b| b.store(8, 4, b.get(1))).fed(POINTER_IN_0),
    op("S2_storerinew_io", "u4 n4", "memw($0+#8) = $1.new", |b| b.store(8, 4, b.get(1))).fed(POINTER_IN_0),

    op("V6_vaddw", "d128 u128 u128", "$0.w = vadd($1.w, $2.w)", |b| b.lanewise(4, u64::wrapping_add)),
    op("V6_vaddw_dv", "d256 u256 u256", "$0.w = vadd($1.w, $2.w)", |b| b.lanewise(4, u64::wrapping_add)),
    op("V6_vxor", "d128 u128 u128", "$0 = vxor($1, $2)", |b| b.lanewise(8, |x, y| x ^ y)),
    op("V6_vshuffvdd", "d256 u128 u128 u4", "$0 = vshuff($1, $2, $3)", shuffle),
    op("V6_vinsertwr", "d128 u128 u4", "$1.w = vinsert($2)", |b| {
        b.lanes(0, 4, |b, i| if i == 0 { b.get(2) } else { b.lane(1, 4, i) });
    }),
    op("V6_extractw", "d4 u128 u4", "$0 = vextract($1, $2)", |b| b.set(0, b.lane(1, 4, b.get(2) as usize % 128 / 4))),
    op("V6_veqw", "d16 u128 u128", "$0 = vcmp.eq($1.w, $2.w)", |b| b.lanes(0, 1, equal_words)),
    op("V6_vmux", "d128 u16 u128 u128", "$0 = vmux($1, $2, $3)", |b| {
        b.lanes(0, 1, |b, at| b.lane(if b.bit(1, at) { 2 } else { 3 }, 1, at));
    }),
    op("V6_vaddwq", "d128 u16 u128 u128", "if ($1) $2.w += $3.w", |b| b.lanes(0, 1, add_where)),
];
