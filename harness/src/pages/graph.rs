//! Lays out a control-flow graph: blocks down the page, and edges as arcs beside them.

use regproof_ir::{BlockId, Function};
use serde::Serialize;

const MOST_BLOCKS: usize = 48;
const WIDTH: usize = 150;
const HEIGHT: usize = 30;
const PITCH: usize = 54;
const MARGIN: usize = 64;

#[derive(Serialize)]
pub struct Graph {
    width: usize,
    height: usize,
    blocks: Vec<Node>,
    edges: Vec<Arc>,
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
struct Arc {
    /// As SVG spells it.
    path: String,
    taken: bool,
}

impl Graph {
    /// The graph with a path marked, unless it is too large to read.
    pub fn of(function: &Function, path: &[BlockId], faulty: Option<BlockId>) -> Option<Self> {
        if function.blocks.len() > MOST_BLOCKS {
            return None;
        }
        let (mut blocks, mut edges) = (Vec::new(), Vec::new());
        for (id, block) in function.blocks.iter_enumerated() {
            let name: String = function.block_name(id).chars().take(8).collect();
            let label = format!("{name}: {} inst.", block.inst_ids().len());
            let y = id.index() * PITCH + 2;
            blocks.push(Node {
                x: MARGIN,
                y,
                width: WIDTH,
                height: HEIGHT,
                label,
                faulty: faulty == Some(id),
            });
            for edge in &block.succs {
                let taken = path.windows(2).any(|step| step == [id, edge.target]);
                edges.push(Arc { path: arc(id.index(), edge.target.index()), taken });
            }
        }
        Some(Self {
            width: WIDTH + 2 * MARGIN,
            height: (blocks.len() - 1) * PITCH + HEIGHT + 4,
            blocks,
            edges,
        })
    }
}

/// Straight down to the next block, on the right to a later one, and on the left back up.
fn arc(from: usize, to: usize) -> String {
    if to == from + 1 {
        return format!("M{} {}V{}", MARGIN + WIDTH / 2, from * PITCH + HEIGHT + 2, to * PITCH + 2);
    }
    let reach = (24 + 10 * from.abs_diff(to)).min(MARGIN);
    let (x, bend) =
        if to > from { (MARGIN + WIDTH, MARGIN + WIDTH + reach) } else { (MARGIN, MARGIN - reach) };
    let (start, end) = (from * PITCH + HEIGHT - 5, to * PITCH + 9);
    format!("M{x} {start}C{bend} {start} {bend} {end} {x} {end}")
}
