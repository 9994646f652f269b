//! Both programs as one graph of simple operations on variables and cells.
//!
//! The graph has two stages. A [`ByteProgram`] addresses bytes, and may write constants. A
//! [`Program`] addresses lanes, and its constants are variables and cells like any other.

use std::ops::{Add, Range};

use index_vec::{Idx, IndexVec, index_vec};
use smallvec::SmallVec;

/// Defines a number that indexes its own tables and no others.
macro_rules! index_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl Idx for $name {
            fn from_usize(index: usize) -> Self {
                debug_assert!(u32::try_from(index).is_ok());
                Self(index as u32)
            }

            fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl Add<u32> for $name {
            type Output = Self;

            fn add(self, offset: u32) -> Self {
                Self(self.0 + offset)
            }
        }
    };
}

index_type! {
    /// The address of a byte, or later of a lane, of the original program's storage.
    Variable
}
index_type! {
    /// The address of a byte, or later of a lane, of the allocated program's storage. Cells and
    /// variables are numbered in one space, so that both can be cut into lanes at once.
    Cell
}
index_type! {
    /// A block, or an edge that needs a node of its own. Nodes are numbered in reverse postorder.
    NodeId
}
index_type! {
    /// An entry of [`ByteProgram::constants`].
    ConstantId
}

/// The node that sets up the state on entry. Nothing leads to it. Before it every variable is
/// undefined, and no cell holds anything.
pub const START: NodeId = NodeId(0);

/// "This cell holds the same bits as this variable."
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fact {
    pub cell: Cell,
    pub variable: Variable,
}

/// What an [`Op`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// The cell must hold the variable.
    Read { cell: Cell, variable: Variable },
    /// The variable and the cell get the same new bits.
    Define { cell: Cell, variable: Variable },
    /// The variable gets new bits that no cell has, because its instruction was deleted.
    DefineLost { variable: Variable },
    /// One variable gets the bits of another.
    Assign { to: Variable, from: Variable },
    /// The variable becomes undefined.
    Undefine { variable: Variable },
    /// One cell gets the bits of another.
    Move { to: Cell, from: Cell },
    /// The cell gets rubbish.
    Clobber { cell: Cell },
}

/// An action on `len` consecutive bytes or lanes, from the addresses that it names. The two runs of
/// one op are the same or apart, so the order within the op does not matter.
#[derive(Clone, Copy, Debug)]
pub struct Op {
    pub action: Action,
    pub len: u32,
}

/// An op of a [`ByteProgram`].
#[derive(Clone, Copy, Debug)]
pub enum ByteOp {
    Plain(Op),
    /// `len` bytes of the original get the lowest bytes of a constant.
    AssignConstant {
        to: Variable,
        constant: ConstantId,
        len: u32,
    },
    /// `len` bytes of the allocated program do.
    MoveConstant {
        to: Cell,
        constant: ConstantId,
        len: u32,
    },
}

/// A constant, as a string of bytes from the lowest up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// These bits, sign-extended without end.
    Literal(i64),
    /// The bytes from `offset` up of something that is unknown but always the same, such as the
    /// address of a global.
    Symbol { id: u32, offset: u32 },
}

impl Constant {
    /// The constant without its lowest `bytes`.
    pub fn skip(self, bytes: u32) -> Self {
        match self {
            // A shift by 63 leaves only the sign, as any longer one would.
            Self::Literal(bits) => Self::Literal(bits >> (bytes * 8).min(63)),
            Self::Symbol { id, offset } => Self::Symbol { id, offset: offset + bytes },
        }
    }
}

/// One end of an edge between nodes.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    pub node: NodeId,
    /// The index of the block's successor, if taking this link is choosing one.
    pub choice: Option<u32>,
}

pub type Links = SmallVec<[Link; 2]>;

#[derive(Debug)]
pub struct Node {
    /// Its run of the program's ops.
    pub ops: Range<usize>,
    pub succs: Links,
}

/// The graph, on bytes.
#[derive(Debug)]
pub struct ByteProgram {
    pub nodes: IndexVec<NodeId, Node>,
    pub ops: Vec<ByteOp>,
    pub constants: IndexVec<ConstantId, Constant>,
    /// Every address is below this.
    pub bytes: u32,
}

/// The graph, on lanes.
#[derive(Debug)]
pub struct Program {
    pub nodes: IndexVec<NodeId, Node>,
    pub ops: Vec<Op>,
    /// The last lanes, which stand for constants. Each is both a variable and a cell that holds
    /// that variable, and no op writes it.
    pub constants: Range<u32>,
}

impl Program {
    /// How many lanes there are, with the constants.
    pub fn lanes(&self) -> u32 {
        self.constants.end
    }

    pub fn ops_of(&self, node: NodeId) -> &[Op] {
        &self.ops[self.nodes[node].ops.clone()]
    }

    /// The links into each node, each naming the node that it comes from.
    pub fn predecessors(&self) -> IndexVec<NodeId, Links> {
        let mut preds: IndexVec<NodeId, Links> = index_vec![Links::new(); self.nodes.len()];
        for (id, node) in self.nodes.iter_enumerated() {
            for succ in &node.succs {
                preds[succ.node].push(Link { node: id, choice: succ.choice });
            }
        }
        preds
    }
}
