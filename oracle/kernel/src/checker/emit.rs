//! Writes ops on whole places.
//!
//! An op works on consecutive bytes, so a place that is in pieces takes several. An op on two places
//! pairs their bytes from the lowest up, and stops where the shorter ends. That happens for an
//! extending load, and for a move to the missing def of a deleted instruction. It never shortens a
//! read: the rules make each location as wide as its operand.

use index_vec::{IndexVec, index_vec};

use super::program::{Action, ByteOp, Cell, Constant, ConstantId, Op, Variable};
use super::space::Place;

/// The id of the constant zero, with which every [`Emitter`] starts.
const ZERO: ConstantId = ConstantId(0);

/// The ops so far, and the constants that they name.
pub struct Emitter {
    pub ops: Vec<ByteOp>,
    pub constants: IndexVec<ConstantId, Constant>,
}

impl Emitter {
    pub fn with_capacity(ops: usize) -> Self {
        Self { ops: Vec::with_capacity(ops), constants: index_vec![Constant::Literal(0)] }
    }

    #[inline(always)]
    pub fn read(&mut self, cells: Place, variables: Place) {
        self.pair(cells, variables, |cell, variable| Action::Read {
            cell: Cell(cell),
            variable: Variable(variable),
        });
    }

    #[inline(always)]
    pub fn define(&mut self, cells: Place, variables: Place) {
        self.pair(cells, variables, |cell, variable| Action::Define {
            cell: Cell(cell),
            variable: Variable(variable),
        });
    }

    #[inline(always)]
    pub fn assign(&mut self, to: Place, from: Place) {
        self.pair(to, from, |to, from| Action::Assign { to: Variable(to), from: Variable(from) });
    }

    #[inline(always)]
    pub fn move_cells(&mut self, to: Place, from: Place) {
        self.pair(to, from, |to, from| Action::Move { to: Cell(to), from: Cell(from) });
    }

    pub fn define_lost(&mut self, variables: Place) {
        for piece in variables.pieces() {
            self.push(Action::DefineLost { variable: Variable(piece.start) }, piece.bytes);
        }
    }

    pub fn undefine(&mut self, variables: Place) {
        for piece in variables.pieces() {
            self.push(Action::Undefine { variable: Variable(piece.start) }, piece.bytes);
        }
    }

    pub fn clobber(&mut self, cells: Place) {
        for piece in cells.pieces() {
            self.push(Action::Clobber { cell: Cell(piece.start) }, piece.bytes);
        }
    }

    pub fn assign_constant(&mut self, variables: Place, mut constant: Constant) {
        for piece in variables.pieces() {
            let id = self.name(constant);
            let to = Variable(piece.start);
            self.ops.push(ByteOp::AssignConstant { to, constant: id, len: piece.bytes });
            constant = constant.skip(piece.bytes);
        }
    }

    pub fn move_constant(&mut self, cells: Place, mut constant: Constant) {
        for piece in cells.pieces() {
            let id = self.name(constant);
            let to = Cell(piece.start);
            self.ops.push(ByteOp::MoveConstant { to, constant: id, len: piece.bytes });
            constant = constant.skip(piece.bytes);
        }
    }

    /// An id for a constant. Equal ones need not share it, as they are merged when lanes are cut.
    fn name(&mut self, constant: Constant) -> ConstantId {
        if constant == Constant::Literal(0) { ZERO } else { self.constants.push(constant) }
    }

    #[inline(always)]
    fn push(&mut self, action: Action, len: u32) {
        self.ops.push(ByteOp::Plain(Op { action, len }));
    }

    /// Writes `action` for each run over which both places are in one piece.
    #[inline(always)]
    fn pair(&mut self, left: Place, right: Place, action: fn(u32, u32) -> Action) {
        if let (Some(left), Some(right)) = (left.only_piece(), right.only_piece()) {
            self.push(action(left.start, right.start), left.bytes.min(right.bytes));
        } else {
            self.pair_pieces(left, right, action);
        }
    }

    fn pair_pieces(&mut self, left: Place, right: Place, action: fn(u32, u32) -> Action) {
        // An offset counts the bytes of a place that come before the piece in hand.
        let mut left_offset = 0;
        for left in left.pieces() {
            let mut right_offset = 0;
            for right in right.pieces() {
                let low = left_offset.max(right_offset);
                let high = (left_offset + left.bytes).min(right_offset + right.bytes);
                if low < high {
                    let left_start = left.start + (low - left_offset);
                    let right_start = right.start + (low - right_offset);
                    self.push(action(left_start, right_start), high - low);
                }
                right_offset += right.bytes;
            }
            left_offset += left.bytes;
        }
    }
}
