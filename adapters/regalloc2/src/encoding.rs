//! Takes regalloc2's packed types apart.
//!
//! Their own accessors panic on bits that encode nothing, and a dump or an output under test may hold
//! any bits. The tests hold this module to regalloc2's constructors.

use std::ops::Range;

use regalloc2::{InstRange, OperandConstraint, OperandKind, OperandPos, PReg, RegClass, VReg};

/// regalloc2's classes, in the order of their numbers.
pub const CLASSES: [RegClass; 3] = [RegClass::Int, RegClass::Float, RegClass::Vector];
pub const REGISTERS_PER_CLASS: usize = PReg::MAX + 1;
/// A register's class takes two bits, so the indices from here on are of a class that does not exist.
pub const REGISTERS: usize = CLASSES.len() * REGISTERS_PER_CLASS;

/// The register of this number in the class of this number.
pub fn register(class: usize, number: usize) -> PReg {
    PReg::from_index(class * REGISTERS_PER_CLASS + number)
}

/// What a `regalloc2::Allocation`, which is one location, holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    None,
    /// The register of this `PReg::index`, which may be out of range.
    Register(usize),
    SpillSlot(u32),
    /// A kind of this number, which regalloc2 does not have.
    UnknownKind(u32),
}

impl Place {
    #[inline(always)]
    pub fn of(allocation: regalloc2::Allocation) -> Self {
        // The top three bits are the kind.
        match allocation.bits() >> 29 {
            0 => Place::None,
            1 => Place::Register(allocation.index()),
            2 => Place::SpillSlot(allocation.index() as u32),
            kind => Place::UnknownKind(kind),
        }
    }
}

/// The fields of a `regalloc2::Operand`.
#[derive(Debug, PartialEq)]
pub struct OperandFields {
    pub vreg: usize,
    /// The number of the class, which may be out of range.
    pub class: usize,
    pub position: OperandPos,
    pub kind: OperandKind,
    /// `None` if its bits encode no constraint.
    pub constraint: Option<OperandConstraint>,
}

impl OperandFields {
    pub fn of(operand: regalloc2::Operand) -> Self {
        let field =
            |bits: Range<u32>| ((operand.bits() >> bits.start) % (1 << bits.len())) as usize;
        let class = field(32..34);
        let constraint = match field(36..43) {
            0 => Some(OperandConstraint::Any),
            1 => Some(OperandConstraint::Reg),
            2 => Some(OperandConstraint::Stack),
            code @ 16..=22 => Some(OperandConstraint::Limit(1 << (code - 16))),
            code @ 32..64 => Some(OperandConstraint::Reuse(code - 32)),
            code @ 64.. => Some(OperandConstraint::FixedReg(register(class, code - 64))),
            _ => None,
        };
        Self {
            vreg: field(0..32),
            class,
            position: if field(34..35) == 1 { OperandPos::Late } else { OperandPos::Early },
            kind: if field(35..36) == 1 { OperandKind::Use } else { OperandKind::Def },
            constraint,
        }
    }

    /// Whether it names no value. With a fixed register, it is what regalloc2 calls non-allocatable.
    pub fn has_no_value(&self) -> bool {
        self.vreg == VReg::MAX
    }
}

/// The number of a value's class, which may be out of range.
pub fn class_of(vreg: VReg) -> usize {
    vreg.bits() & 0b11
}

/// The indices of the instructions in a range, which may be empty or run backwards.
pub fn inst_indices(range: InstRange) -> Range<usize> {
    // Its fields are private, and only its serialized form gives them unchecked.
    let bytes = bincode::serialize(&range).expect("a range is plain data");
    let (start, end): (u32, u32) = bincode::deserialize(&bytes).expect("a range is two numbers");
    start as usize..end as usize
}

#[cfg(test)]
mod tests {
    use regalloc2::{Allocation, Inst, Operand, SpillSlot};

    use super::*;

    #[test]
    fn operands_decode_as_regalloc2_encodes_them() {
        for (number, class) in CLASSES.into_iter().enumerate() {
            let mut constraints =
                vec![OperandConstraint::Any, OperandConstraint::Reg, OperandConstraint::Stack];
            constraints.extend((0..=6).map(|power| OperandConstraint::Limit(1 << power)));
            constraints.extend((0..32).map(OperandConstraint::Reuse));
            constraints
                .extend((0..64).map(|reg| OperandConstraint::FixedReg(PReg::new(reg, class))));
            let vreg = VReg::new(1234, class);
            assert_eq!(class_of(vreg), number);
            for constraint in constraints {
                for kind in [OperandKind::Def, OperandKind::Use] {
                    for position in [OperandPos::Early, OperandPos::Late] {
                        let fields =
                            OperandFields::of(Operand::new(vreg, constraint, kind, position));
                        let constraint = Some(constraint);
                        let expected =
                            OperandFields { vreg: 1234, class: number, position, kind, constraint };
                        assert_eq!(fields, expected);
                    }
                }
            }
        }
        assert!(OperandFields::of(Operand::fixed_nonallocatable(register(0, 3))).has_no_value());
    }

    #[test]
    fn places_and_ranges_decode_as_regalloc2_encodes_them() {
        assert_eq!(Place::of(Allocation::none()), Place::None);
        let reg = PReg::new(5, RegClass::Vector);
        assert_eq!(Place::of(Allocation::reg(reg)), Place::Register(register(2, 5).index()));
        assert_eq!(Place::of(Allocation::stack(SpillSlot::new(7))), Place::SpillSlot(7));
        assert_eq!(inst_indices(InstRange::new(Inst::new(2), Inst::new(5))), 2..5);
    }
}
