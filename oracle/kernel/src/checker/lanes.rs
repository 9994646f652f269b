//! Cuts storage into the fewest lanes such that every op works on whole lanes.
//!
//! The space is cut wherever an op starts or ends. An op that links two runs then copies the cuts
//! inside each to the other, until nothing changes. A function that never touches a part of a
//! register ends up with one lane a register, however many parts the machine has.

use rustc_hash::FxHashMap;

use super::program::{Action, Constant, Op, Program};

/// A bit for each byte of the space, set where a lane starts.
struct Cuts(Vec<u64>);

impl Cuts {
    fn set(&mut self, at: u32) {
        self.0[at as usize / 64] |= 1 << (at % 64);
    }

    /// The `len` bits from `at`, where `len` is 1 to 64.
    fn window(&self, at: u32, len: u32) -> u64 {
        let word = at as usize / 64;
        let pair = u128::from(self.0[word]) | u128::from(self.0[word + 1]) << 64;
        (pair >> (at % 64)) as u64 & u64::MAX >> (64 - len)
    }

    fn add_window(&mut self, at: u32, bits: u64) {
        let (word, pair) = (at as usize / 64, u128::from(bits) << (at % 64));
        self.0[word] |= pair as u64;
        self.0[word + 1] |= (pair >> 64) as u64;
    }

    /// Cuts the two runs of `op` alike, and says whether that added a cut.
    fn share(&mut self, op: &Op) -> bool {
        let (mut added, mut offset) = (false, 0);
        while offset < op.len {
            let len = (op.len - offset).min(64);
            let (a, b) = (self.window(op.to + offset, len), self.window(op.from + offset, len));
            if a != b {
                self.add_window(op.to + offset, b);
                self.add_window(op.from + offset, a);
                added = true;
            }
            offset += len;
        }
        added
    }

    /// The first cut after `at`.
    fn next(&self, mut at: u32) -> u32 {
        loop {
            match self.window(at + 1, 64) {
                0 => at += 64,
                bits => return at + 1 + bits.trailing_zeros(),
            }
        }
    }
}

/// The constant without its lowest `bytes`.
pub fn advance(constant: Constant, bytes: u32) -> Constant {
    match constant {
        Constant::Literal(bits) => Constant::Literal(bits >> (bytes * 8).min(63)),
        Constant::Symbol(id, offset) => Constant::Symbol(id, offset + bytes),
    }
}

/// A key that two lanes of this width share exactly if they hold the same constant.
fn truncate(constant: Constant, bytes: u32) -> Constant {
    match constant {
        Constant::Literal(bits) if bytes < 8 => {
            Constant::Literal(bits << (64 - bytes * 8) >> (64 - bytes * 8))
        }
        other => other,
    }
}

/// Turns a program on bytes into one on lanes, in which constants are plain variables and cells.
pub fn cut(mut program: Program) -> Program {
    let mut cuts = Cuts(vec![0; program.size as usize / 64 + 3]);
    for op in &program.ops {
        for start in [op.to, if op.action.links() { op.from } else { op.to }] {
            cuts.set(start);
            cuts.set(start + op.len);
        }
    }
    // Sweeping in both directions carries a cut along a whole chain of copies in one round.
    let links = || program.ops.iter().filter(|op| op.action.links());
    while links().fold(false, |added, op| cuts.share(op) | added)
        && links().rfold(false, |added, op| cuts.share(op) | added)
    {}

    let mut lanes = 0;
    let ranks: Vec<u32> = cuts.0.iter().map(|word| (lanes, lanes += word.count_ones()).0).collect();
    let lane = |at: u32| {
        ranks[at as usize / 64] + (cuts.0[at as usize / 64] & ((1 << (at % 64)) - 1)).count_ones()
    };
    let mut constants = FxHashMap::default();
    let mut ops = Vec::with_capacity(program.ops.len());
    for node in &mut program.nodes {
        let first = ops.len();
        for op in &program.ops[node.ops.clone()] {
            let to = lane(op.to);
            let action = match op.action {
                Action::AssignConstant => Action::Assign,
                Action::MoveConstant => Action::Move,
                action => {
                    let from = if action.links() { lane(op.from) } else { 0 };
                    let is_whole = op.len <= 64 && cuts.window(op.to, op.len) == 1;
                    let len = if is_whole { 1 } else { lane(op.to + op.len) - to };
                    ops.push(Op { action, to, from, len });
                    continue;
                }
            };
            let (mut at, mut to) = (op.to, to);
            while at < op.to + op.len {
                let end = cuts.next(at);
                let key =
                    truncate(advance(program.constants[op.from as usize], at - op.to), end - at);
                let next = lanes + constants.len() as u32;
                ops.push(Op { action, to, from: *constants.entry(key).or_insert(next), len: 1 });
                (at, to) = (end, to + 1);
            }
        }
        node.ops = first..ops.len();
    }
    Program {
        ops,
        size: lanes + constants.len() as u32,
        constants: Vec::new(),
        first_constant: lanes,
        ..program
    }
}
