//! Cuts storage into the fewest lanes such that every op works on whole lanes.
//!
//! The space is cut wherever an op starts or ends. An op on two runs then copies the cuts inside
//! each to the other, until nothing changes, so that it pairs lanes of equal width. All the bytes of
//! a lane then fare alike, and one fact can speak for them. A function that never touches a part of
//! a register ends up with one lane a register, however many parts the machine has.

use rustc_hash::FxHashMap;

use super::program::{Action, ByteOp, ByteProgram, Cell, Constant, Op, Program, Variable};

/// Turns a program on bytes into one on lanes, in which constants are plain variables and cells.
pub fn cut(program: ByteProgram) -> Program {
    let mut cutter = Cutter {
        lanes: Lanes::new(find_cuts(&program)),
        constants: FxHashMap::default(),
        ops: Vec::with_capacity(program.ops.len()),
    };
    let mut nodes = program.nodes;
    for node in &mut nodes {
        let first = cutter.ops.len();
        for op in &program.ops[node.ops.clone()] {
            match *op {
                ByteOp::Plain(op) => cutter.plain(op),
                ByteOp::AssignConstant { to, constant, len } => {
                    cutter.fill(to.0, len, program.constants[constant], |to, from| {
                        Action::Assign { to: Variable(to), from: Variable(from) }
                    });
                }
                ByteOp::MoveConstant { to, constant, len } => {
                    cutter.fill(to.0, len, program.constants[constant], |to, from| Action::Move {
                        to: Cell(to),
                        from: Cell(from),
                    });
                }
            }
        }
        node.ops = first..cutter.ops.len();
    }
    let first_constant = cutter.lanes.count;
    let constants = first_constant..first_constant + cutter.constants.len() as u32;
    Program { nodes, ops: cutter.ops, constants }
}

/// Two runs of `len` bytes that an op pairs, and that must therefore be cut alike.
#[derive(Clone, Copy)]
struct Pairing {
    left: u32,
    right: u32,
    len: u32,
}

fn find_cuts(program: &ByteProgram) -> Cuts {
    let mut cuts = Cuts::new(program.bytes);
    let mut pairings = Vec::with_capacity(program.ops.len());
    for op in &program.ops {
        match *op {
            ByteOp::Plain(Op { action, len }) => match action {
                Action::Read { cell: Cell(left), variable: Variable(right) }
                | Action::Define { cell: Cell(left), variable: Variable(right) }
                | Action::Assign { to: Variable(left), from: Variable(right) }
                | Action::Move { to: Cell(left), from: Cell(right) } => {
                    cuts.cut_around(left, len);
                    cuts.cut_around(right, len);
                    pairings.push(Pairing { left, right, len });
                }
                Action::DefineLost { variable: Variable(start) }
                | Action::Undefine { variable: Variable(start) }
                | Action::Clobber { cell: Cell(start) } => cuts.cut_around(start, len),
            },
            // A constant needs no pairing: `Cutter::fill` cuts it afresh to fit each destination.
            ByteOp::AssignConstant { to: Variable(start), len, .. }
            | ByteOp::MoveConstant { to: Cell(start), len, .. } => cuts.cut_around(start, len),
        }
    }
    // Sweeping in both directions carries a cut along a whole chain of copies in one round. A sweep
    // that adds nothing has seen every pairing agree.
    loop {
        if !cuts.share_all(pairings.iter()) || !cuts.share_all(pairings.iter().rev()) {
            return cuts;
        }
    }
}

/// A bit for each byte of the space, set where a lane starts.
struct Cuts {
    words: Vec<u64>,
}

impl Cuts {
    fn new(bytes: u32) -> Self {
        // A window reads two words. The spare ones let it start at the very end of the space, where
        // the last run is cut, or just after it.
        const SPARE_WORDS: usize = 2;
        let words = bytes as usize / 64 + 1;
        Self { words: vec![0; words + SPARE_WORDS] }
    }

    /// Cuts at both ends of a run.
    #[inline]
    fn cut_around(&mut self, start: u32, len: u32) {
        debug_assert!(len > 0);
        for at in [start, start + len] {
            self.words[at as usize / 64] |= 1 << (at % 64);
        }
    }

    /// The `len` bits from `at`, lowest first.
    #[inline]
    fn window(&self, at: u32, len: u32) -> u64 {
        debug_assert!((1..=64).contains(&len));
        let word = at as usize / 64;
        let both = u128::from(self.words[word]) | (u128::from(self.words[word + 1]) << 64);
        (both >> (at % 64)) as u64 & (u64::MAX >> (64 - len))
    }

    fn add_window(&mut self, at: u32, bits: u64) {
        let word = at as usize / 64;
        let both = u128::from(bits) << (at % 64);
        self.words[word] |= both as u64;
        self.words[word + 1] |= (both >> 64) as u64;
    }

    /// Gives each run of each pairing the cuts of the other, and says whether that added any.
    fn share_all<'a>(&mut self, pairings: impl Iterator<Item = &'a Pairing>) -> bool {
        let mut has_added = false;
        for &Pairing { left, right, len } in pairings {
            let mut offset = 0;
            while offset < len {
                let width = (len - offset).min(64);
                let left_cuts = self.window(left + offset, width);
                let right_cuts = self.window(right + offset, width);
                if left_cuts != right_cuts {
                    self.add_window(left + offset, right_cuts);
                    self.add_window(right + offset, left_cuts);
                    has_added = true;
                }
                offset += width;
            }
        }
        has_added
    }

    /// The first cut after `at`, which must be inside some op's run so that there is one.
    fn next_after(&self, at: u32) -> u32 {
        let mut start = at + 1;
        loop {
            let window = self.window(start, 64);
            if window != 0 {
                return start + window.trailing_zeros();
            }
            start += 64;
        }
    }
}

/// Numbers the lanes: a lane's number is the count of the cuts before it.
struct Lanes {
    cuts: Cuts,
    /// For each word of the cuts, how many the earlier words have.
    before_word: Vec<u32>,
    count: u32,
}

impl Lanes {
    fn new(cuts: Cuts) -> Self {
        let mut before_word = vec![0; cuts.words.len()];
        let mut count = 0;
        for (before, word) in before_word.iter_mut().zip(&cuts.words) {
            *before = count;
            count += word.count_ones();
        }
        Self { cuts, before_word, count }
    }

    /// The lane that starts at this byte.
    #[inline]
    fn starting_at(&self, at: u32) -> u32 {
        debug_assert_eq!(self.cuts.window(at, 1), 1);
        let word = at as usize / 64;
        let lower_bits = (1 << (at % 64)) - 1;
        self.before_word[word] + (self.cuts.words[word] & lower_bits).count_ones()
    }

    /// How many lanes an op's run of bytes has.
    #[inline]
    fn count_in(&self, start: u32, len: u32) -> u32 {
        // Nearly every run is one lane, and seeing that is quicker than counting.
        if len <= 64 && self.cuts.window(start, len) == 1 {
            return 1;
        }
        self.starting_at(start + len) - self.starting_at(start)
    }
}

/// Rewrites ops from bytes to lanes.
struct Cutter {
    lanes: Lanes,
    /// The lane that stands for each constant so far. These come after the lanes of storage.
    constants: FxHashMap<Constant, u32>,
    ops: Vec<Op>,
}

impl Cutter {
    #[inline]
    fn plain(&mut self, Op { mut action, len }: Op) {
        let start;
        match &mut action {
            Action::Read { cell: Cell(left), variable: Variable(right) }
            | Action::Define { cell: Cell(left), variable: Variable(right) }
            | Action::Assign { to: Variable(left), from: Variable(right) }
            | Action::Move { to: Cell(left), from: Cell(right) } => {
                debug_assert_eq!(self.lanes.count_in(*left, len), self.lanes.count_in(*right, len));
                start = *left;
                *left = self.lanes.starting_at(*left);
                *right = self.lanes.starting_at(*right);
            }
            Action::DefineLost { variable: Variable(only) }
            | Action::Undefine { variable: Variable(only) }
            | Action::Clobber { cell: Cell(only) } => {
                start = *only;
                *only = self.lanes.starting_at(*only);
            }
        }
        self.ops.push(Op { action, len: self.lanes.count_in(start, len) });
    }

    /// Writes a constant to `len` bytes, with an op for each lane that `copy` makes from that lane
    /// and the lane of its part of the constant.
    fn fill(
        &mut self,
        start: u32,
        len: u32,
        constant: Constant,
        copy: impl Fn(u32, u32) -> Action,
    ) {
        let mut lane = self.lanes.starting_at(start);
        let mut at = start;
        while at < start + len {
            let end = self.lanes.cuts.next_after(at);
            let part = truncate(constant.skip(at - start), end - at);
            let unused = self.lanes.count + self.constants.len() as u32;
            let source = *self.constants.entry(part).or_insert(unused);
            self.ops.push(Op { action: copy(lane, source), len: 1 });
            lane += 1;
            at = end;
        }
    }
}

/// A key that two lanes of this width share exactly if they hold the same constant. Lanes of
/// different widths may share one too, which does no harm, as no op pairs them.
fn truncate(constant: Constant, bytes: u32) -> Constant {
    match constant {
        Constant::Literal(bits) if bytes < 8 => {
            let unused_bits = 64 - bytes * 8;
            Constant::Literal((bits << unused_bits) >> unused_bits)
        }
        Constant::Literal(_) | Constant::Symbol { .. } => constant,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use index_vec::index_vec;
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::super::program::{ConstantId, Links, Node};
    use super::*;
    use crate::testing::seeded;

    fn program_of(ops: Vec<ByteOp>, constants: Vec<Constant>) -> ByteProgram {
        let nodes = index_vec![Node { ops: 0..ops.len(), succs: Links::new() }];
        ByteProgram { nodes, ops, constants: constants.into(), bytes: 400 }
    }

    /// The least set of cuts, found one at a time.
    fn naive_cuts(moves: &[(u32, u32, u32)]) -> BTreeSet<u32> {
        let mut cuts = BTreeSet::new();
        loop {
            let before = cuts.len();
            for &(to, from, len) in moves {
                cuts.extend([to, to + len]);
                for offset in 0..=len {
                    if cuts.contains(&(to + offset)) || cuts.contains(&(from + offset)) {
                        cuts.extend([to + offset, from + offset]);
                    }
                }
            }
            if cuts.len() == before {
                return cuts;
            }
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_lanes_are_the_fewest_that_every_op_respects(
            moves in vec((0..100u32, 200..300u32, 1..=100u32), 1..5),
        ) {
            let op = |&(to, from, len): &(u32, u32, u32)| {
                ByteOp::Plain(Op { action: Action::Move { to: Cell(to), from: Cell(from) }, len })
            };
            let program = cut(program_of(moves.iter().map(op).collect(), Vec::new()));

            let cuts = naive_cuts(&moves);
            let lane = |at: u32| cuts.range(..at).count() as u32;
            prop_assert_eq!(program.lanes() as usize, cuts.len());
            for (op, (to, from, len)) in program.ops.iter().zip(moves) {
                prop_assert_eq!(op.action, Action::Move { to: Cell(lane(to)), from: Cell(lane(from)) });
                prop_assert_eq!(op.len, lane(to + len) - lane(to));
            }
        }
    }

    #[test]
    fn lanes_share_a_constant_exactly_if_their_bytes_are_equal() {
        let fill =
            |to, id, len| ByteOp::MoveConstant { to: Cell(to), constant: ConstantId(id), len };
        // The second op cuts the first into halves.
        let ops = vec![fill(0, 0, 8), fill(4, 1, 4), fill(16, 2, 4), fill(32, 3, 4)];
        let constants = [0x7_ffff_ffff, 7, -1, 0xffff].map(Constant::Literal);
        let program = cut(program_of(ops, constants.to_vec()));

        let mut sources = Vec::new();
        for op in &program.ops {
            let Action::Move { from, .. } = op.action else { panic!("{op:?} is no move") };
            sources.push(from.0 - program.constants.start);
        }
        assert_eq!(sources, [0, 1, 1, 0, 2]);
    }
}
