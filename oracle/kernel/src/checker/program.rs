//! Both programs as one graph of simple operations on variables and cells.

use std::ops::Range;

use index_vec::IndexVec;
use regproof_ir::serde;
use smallvec::SmallVec;

index_vec::define_index_type! {
    /// A block, or an edge that does something. Nodes are numbered in reverse postorder.
    pub struct NodeId = u32;
}

/// What an [`Op`] does to its two runs of storage, `to` and `from`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Cell `to` must hold variable `from`.
    Read,
    /// Variable `to` gets new bits, and so does cell `from`: the same ones.
    Define,
    /// Variable `to` gets new bits, which no cell has.
    DefineLost,
    /// Variable `to` gets the bits of variable `from`.
    Assign,
    /// Variable `to` becomes undefined.
    Undefine,
    /// Variable `to` gets constant `from`.
    AssignConstant,
    /// Cell `to` gets the bits of cell `from`.
    Move,
    /// Cell `to` gets rubbish.
    Clobber,
    /// Cell `to` gets constant `from`.
    MoveConstant,
}

impl Action {
    /// Whether `from` is storage, and so must be cut as `to` is.
    pub fn links(self) -> bool {
        matches!(self, Action::Read | Action::Define | Action::Assign | Action::Move)
    }
}

/// An action on runs of `len` bytes or, once the program is cut, of `len` lanes.
#[derive(Clone, Copy, Debug)]
pub struct Op {
    pub action: Action,
    pub to: u32,
    pub from: u32,
    pub len: u32,
}

/// Neighbours of a node, each with the function's choice that the link stands for, if any.
pub type Links = SmallVec<[(NodeId, Option<u32>); 2]>;

pub struct Node {
    pub ops: Range<usize>,
    pub succs: Links,
}

/// The bytes of a constant from some offset up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// These bits, sign-extended without end.
    Literal(i64),
    /// Unknown bytes, which are the same wherever the first field is.
    Symbol(u32, u32),
}

/// Variables and cells share one space of addresses, in which they never overlap. Node 0 sets up
/// the entry state: before it, every variable is undefined and no cell holds anything.
#[derive(Default)]
pub struct Program {
    pub nodes: IndexVec<NodeId, Node>,
    pub ops: Vec<Op>,
    /// The size of the space.
    pub size: u32,
    /// Before cutting, what the `from` of a constant op indexes. After, it is empty: each constant
    /// is a lane from `first_constant` up, and is its own variable and its own cell.
    pub constants: Vec<Constant>,
    pub first_constant: u32,
}

impl Program {
    pub fn ops_of(&self, node: NodeId) -> &[Op] {
        &self.ops[self.nodes[node].ops.clone()]
    }

    pub fn predecessors(&self) -> IndexVec<NodeId, Links> {
        let mut preds: IndexVec<NodeId, SmallVec<_>> =
            index_vec::index_vec![SmallVec::new(); self.nodes.len()];
        for (id, node) in self.nodes.iter_enumerated() {
            for &(succ, choice) in &node.succs {
                preds[succ].push((id, choice));
            }
        }
        preds
    }
}
