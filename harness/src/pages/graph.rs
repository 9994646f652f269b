//! Lays out a control-flow graph: blocks down the page, and edges as arcs beside them.
//!
//! The blocks keep the order of the text, so that the two can be read side by side. No edge crosses
//! a block or leaves the picture. All lengths are in SVG's pixels.

use regproof_ir::{BlockId, Function};
use serde::Serialize;

/// A graph of more blocks is too large to read.
const MOST_BLOCKS: usize = 48;
/// A block has room for this much of its name.
const NAME_LETTERS: usize = 8;

const BLOCK_WIDTH: usize = 150;
const BLOCK_HEIGHT: usize = 30;
/// From the top of one block to the top of the next.
const PITCH: usize = 54;
/// The room for arcs on each side of the blocks.
const MARGIN: usize = 64;
/// The room for the outline above the first block and below the last.
const PADDING: usize = 2;
/// How far from its block's bottom an arc leaves, and from its target's top it arrives.
const ARC_INSET: usize = 7;
/// An arc swings out this far, and further for each block that it spans, so that arcs nest.
const LEAST_SWING: usize = 24;
const SWING_PER_BLOCK: usize = 10;

#[derive(Serialize)]
pub struct Graph {
    width: usize,
    height: usize,
    blocks: Vec<Node>,
    edges: Vec<Arrow>,
}

#[derive(Serialize)]
struct Node {
    x: usize,
    y: usize,
    width: usize,
    height: usize,
    label: String,
    faulty: bool,
}

#[derive(Serialize)]
struct Arrow {
    /// As SVG spells it.
    path: String,
    /// It is on the way to the fault.
    taken: bool,
}

impl Graph {
    /// The graph with a path marked, unless it is too large to read.
    pub fn of(function: &Function, path: &[BlockId], faulty: Option<BlockId>) -> Option<Self> {
        if function.blocks.len() > MOST_BLOCKS {
            return None;
        }
        let mut blocks = Vec::new();
        let mut edges = Vec::new();
        for (id, block) in function.blocks.iter_enumerated() {
            let name: String = function.block_name(id).chars().take(NAME_LETTERS).collect();
            blocks.push(Node {
                x: MARGIN,
                y: top(id),
                width: BLOCK_WIDTH,
                height: BLOCK_HEIGHT,
                label: format!("{name}: {} inst.", block.inst_ids().len()),
                faulty: faulty == Some(id),
            });
            for edge in &block.succs {
                let taken = path.windows(2).any(|step| step == [id, edge.target]);
                edges.push(Arrow { path: route(id, edge.target), taken });
            }
        }
        let height = bottom(function.blocks.last_idx()) + PADDING;
        Some(Self { width: BLOCK_WIDTH + 2 * MARGIN, height, blocks, edges })
    }
}

fn top(block: BlockId) -> usize {
    PADDING + block.index() * PITCH
}

fn bottom(block: BlockId) -> usize {
    top(block) + BLOCK_HEIGHT
}

/// Straight down to the next block, on the right to a later one, and on the left back up.
fn route(from: BlockId, to: BlockId) -> String {
    if to.index() == from.index() + 1 {
        let middle = MARGIN + BLOCK_WIDTH / 2;
        return format!("M{middle} {}V{}", bottom(from), top(to));
    }
    let span = from.index().abs_diff(to.index());
    let swing = (LEAST_SWING + SWING_PER_BLOCK * span).min(MARGIN);
    let side = if to > from { MARGIN + BLOCK_WIDTH } else { MARGIN };
    let bend = if to > from { side + swing } else { side - swing };
    let start = bottom(from) - ARC_INSET;
    let end = top(to) + ARC_INSET;
    format!("M{side} {start}C{bend} {start} {bend} {end} {side} {end}")
}

#[cfg(test)]
mod tests {
    use regproof_ir::{Edge, Inst};

    use super::*;

    /// A function with an edge from every block to every block.
    fn complete(count: usize) -> Function {
        let mut function = Function::new("f");
        for _ in 0..count {
            let edge = |target| Edge { target: BlockId::new(target), args: Vec::new() };
            let edges: Vec<Edge> = (0..count).map(edge).collect();
            function.push_block(Vec::new(), vec![Inst::new("op", Vec::new())], edges);
        }
        function
    }

    #[test]
    fn every_edge_joins_its_blocks_within_the_picture_and_crosses_none() {
        let graph = Graph::of(&complete(MOST_BLOCKS), &[], None).unwrap();
        for pair in graph.blocks.windows(2) {
            assert!(pair[0].y + pair[0].height < pair[1].y);
        }
        let last = graph.blocks.last().unwrap();
        assert!(last.y + last.height < graph.height);

        assert_eq!(graph.edges.len(), MOST_BLOCKS * MOST_BLOCKS);
        for (index, edge) in graph.edges.iter().enumerate() {
            let from = &graph.blocks[index / MOST_BLOCKS];
            let to = &graph.blocks[index % MOST_BLOCKS];
            let words = edge.path[1..].split([' ', 'C', 'V']);
            let numbers: Vec<usize> = words.map(|word| word.parse().unwrap()).collect();
            match numbers[..] {
                [x, start, end] => {
                    assert!((from.x..from.x + from.width).contains(&x));
                    assert_eq!((start, end), (from.y + from.height, to.y));
                    assert!(end - start < BLOCK_HEIGHT);
                }
                // A curve stays among its control points, which are all on one side of the blocks.
                [side, start, bend, _, _, _, _, end] => {
                    let is_left = side == from.x && bend < side;
                    let is_right = side == from.x + from.width && bend > side;
                    assert!(if to.y > from.y { is_right } else { is_left }, "{}", edge.path);
                    assert!(bend <= graph.width);
                    assert!((from.y..from.y + from.height).contains(&start));
                    assert!((to.y..to.y + to.height).contains(&end));
                }
                _ => panic!("{}", edge.path),
            }
        }
    }

    #[test]
    fn only_the_path_and_the_faulty_block_are_marked() {
        let path = [0, 2, 2].map(BlockId::new);
        let graph = Graph::of(&complete(3), &path, Some(path[2])).unwrap();
        let taken: Vec<usize> = (0..9).filter(|&edge| graph.edges[edge].taken).collect();
        assert_eq!(taken, [2, 8]);
        let faulty: Vec<bool> = graph.blocks.iter().map(|block| block.faulty).collect();
        assert_eq!(faulty, [false, false, true]);
    }

    #[test]
    fn a_graph_of_too_many_blocks_is_not_drawn() {
        assert!(Graph::of(&complete(MOST_BLOCKS + 1), &[], None).is_none());
    }
}
