//! Lowers the original and the allocated program, in step, to one graph of ops on bytes.
//!
//! The graph has a start node, a node for each block that can be reached, and a node for each edge
//! whose ops can't go anywhere else. Every path through the function is a path through the graph.
//! The start node is apart from the entry block's because edges may lead back to that block.

use index_vec::{IndexVec, index_vec};
use regproof_ir::BlockId;
use smallvec::smallvec;

use super::program::{ByteProgram, Link, Links, Node, NodeId, START};
use super::semantics::Semantics;
use crate::subject::Subject;

/// The program, unless it takes more space than the checker's limit.
pub fn lower(subject: &Subject) -> Option<ByteProgram> {
    let mut builder = Builder {
        subject,
        node_of: number_blocks(subject),
        nodes: IndexVec::new(),
        semantics: Semantics::new(subject),
    };
    builder.semantics.entry();
    builder.end_node(smallvec![builder.jump_to(BlockId::new(0))]);
    for &block in subject.blocks() {
        builder.block(block);
    }
    let Semantics { space, emit, .. } = builder.semantics;
    let bytes = space.bytes()?;
    Some(ByteProgram { nodes: builder.nodes, ops: emit.ops, constants: emit.constants, bytes })
}

/// Whether an edge needs a node. The ops of a block's only edge go at the end of the block's own
/// node, and an edge with no edits and no arguments has no ops.
fn has_own_node(subject: &Subject, block: BlockId, edge: usize) -> bool {
    let succs = &subject.function().blocks[block].succs;
    succs.len() > 1
        && (!succs[edge].args.is_empty() || subject.edits_on(block, edge).next().is_some())
}

/// The node of each block that can be reached. The nodes of a block's edges come right after it.
fn number_blocks(subject: &Subject) -> IndexVec<BlockId, NodeId> {
    let blocks = &subject.function().blocks;
    // The entries of the other blocks are never read, as no block that can be reached leads there.
    let mut node_of = index_vec![START; blocks.len()];
    let mut last = START;
    for &block in subject.blocks() {
        last = last + 1;
        node_of[block] = last;
        for edge in 0..blocks[block].succs.len() {
            if has_own_node(subject, block, edge) {
                last = last + 1;
            }
        }
    }
    node_of
}

struct Builder<'a> {
    subject: &'a Subject<'a>,
    node_of: IndexVec<BlockId, NodeId>,
    nodes: IndexVec<NodeId, Node>,
    semantics: Semantics<'a>,
}

impl Builder<'_> {
    /// Adds the node of a block, and those of its edges.
    fn block(&mut self, block: BlockId) {
        debug_assert_eq!(self.nodes.next_idx(), self.node_of[block]);
        let function = self.subject.function();
        let edges = &function.blocks[block].succs;
        for packet in function.packets(block) {
            self.semantics.packet(packet);
        }
        if edges.len() == 1 {
            self.semantics.edge(block, 0);
        }

        let mut succs = Links::new();
        let mut last = self.node_of[block];
        for (index, edge) in edges.iter().enumerate() {
            let mut node = self.node_of[edge.target];
            if has_own_node(self.subject, block, index) {
                last = last + 1;
                node = last;
            }
            succs.push(Link { node, choice: Some(index as u32) });
        }
        self.end_node(succs);

        for (index, edge) in edges.iter().enumerate() {
            if has_own_node(self.subject, block, index) {
                self.semantics.edge(block, index);
                self.end_node(smallvec![self.jump_to(edge.target)]);
            }
        }
    }

    fn jump_to(&self, block: BlockId) -> Link {
        Link { node: self.node_of[block], choice: None }
    }

    /// Makes a node of the ops since the last one.
    fn end_node(&mut self, succs: Links) {
        let start = self.nodes.last().map_or(0, |node| node.ops.end);
        self.nodes.push(Node { ops: start..self.semantics.emit.ops.len(), succs });
    }
}
