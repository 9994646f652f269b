//! Finds the pairs of live ranges that interfere, by a sweep over their segments.

use regproof_ir::{AllocError, ClassId};

use super::graph::NodeId;
use super::spill::Ranges;
use crate::point::Span;
use crate::problem::Problem;
use crate::refusal::Refusal;

/// Past this many interfering pairs the allocator declines, rather than run out of memory.
const MAX_PAIRS: usize = 4_000_000;

/// Two nodes, the lower first.
pub type Pair = [NodeId; 2];

/// A segment of a node's live range.
#[derive(Clone, Copy)]
struct NodeSegment {
    span: Span,
    node: NodeId,
    class: ClassId,
}

/// The pairs that are live at once and whose classes overlap, in order and each once.
pub fn interfering_pairs(problem: &Problem, ranges: &Ranges) -> Result<Vec<Pair>, AllocError> {
    let mut segments = Vec::new();
    for (node, info) in ranges.iter_enumerated() {
        for segment in &info.range.segments {
            segments.push(NodeSegment { span: segment.span(), node, class: info.range.class });
        }
    }
    segments.sort_by_key(|segment| segment.span.from);

    let mut live = Vec::<NodeSegment>::new();
    let mut pairs = Vec::new();
    for segment in segments {
        live.retain(|other| other.span.to > segment.span.from);
        let most_denied_by = &problem.table(segment.class).most_denied_by;
        for other in &live {
            if most_denied_by[other.class] > 0 {
                pairs.push([other.node.min(segment.node), other.node.max(segment.node)]);
            }
        }
        live.push(segment);
        // Two ranges may meet in many segments, so a long list does not yet mean too many pairs.
        if pairs.len() > 2 * MAX_PAIRS {
            drop_repeats(&mut pairs)?;
        }
    }
    drop_repeats(&mut pairs)?;
    Ok(pairs)
}

/// Fails if too many pairs are left.
fn drop_repeats(pairs: &mut Vec<Pair>) -> Result<(), AllocError> {
    pairs.sort_unstable_by_key(|&[low, high]| (low, high));
    pairs.dedup();
    if pairs.len() > MAX_PAIRS {
        return Err(Refusal::GraphTooLarge { limit: MAX_PAIRS }.into());
    }
    Ok(())
}
