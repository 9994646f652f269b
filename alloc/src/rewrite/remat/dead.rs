//! Deletes the defs and the plans whose result is not read before it leaves its register.
//!
//! Later ones go first, since deleting one may leave its inputs unread. In doubt, a result counts
//! as read.

use std::cmp::Reverse;

use index_vec::IndexVec;
use regproof_ir::{Form, InstId, Value};

use super::plan::Plan;
use super::reads::Reads;
use crate::point::{Point, Span};
use crate::rewrite::gap::Gap;
use crate::rewrite::place::Places;

/// Code that writes a repeatable value, and that could be deleted.
struct Producer {
    at: Point,
    value: Value,
    code: Code,
}

enum Code {
    Def(InstId),
    /// A position in the list of plans.
    Plan(usize),
}

pub fn delete_unread(
    places: Places,
    mut reads: Reads,
    plans: &mut [Plan],
    forms: &mut IndexVec<InstId, Form>,
) {
    let problem = places.problem;
    let mut producers = producers(places, &reads, plans);
    producers.sort_by_key(|producer| Reverse((producer.at, producer.value)));
    for Producer { at, value, code } in producers {
        let points = reads.of(value).expect("only repeatable values have producers");
        if may_be_read(places, value, at, points) {
            continue;
        }
        match code {
            Code::Def(inst) => {
                forms[inst] = Form::Deleted;
                for operand in &problem.function.insts[inst].operands {
                    if let Some(input) = operand.value()
                        && operand.reads()
                        && !operand.undef
                    {
                        reads.remove(input, at.step().early());
                    }
                }
            }
            Code::Plan(position) => {
                let plan = &mut plans[position];
                plan.remats.clear();
                for &input in &plan.inputs {
                    reads.remove(input, plan.gap.before(problem));
                }
            }
        }
    }
}

fn producers(places: Places, reads: &Reads, plans: &[Plan]) -> Vec<Producer> {
    let problem = places.problem;
    let mut producers = Vec::new();
    for value in reads.values() {
        for write in &problem.writes[value] {
            // A def at another point has a copy into it or out of it, or is early. One in a packet
            // may have a `new` use.
            let step = write.at.step();
            if let Some(inst) = write.inst
                && write.at == step.late()
                && problem.layout.is_single_instruction(step)
            {
                producers.push(Producer { at: write.at, value, code: Code::Def(inst) });
            }
        }
    }
    for (position, plan) in plans.iter().enumerate() {
        // A plan that fills a block parameter, another value or a precoloured operand has a reader
        // that is not among the reads of its own value.
        if let Gap::Before(at) = plan.gap
            && places.assignment.register_at(plan.value, at) == Some(plan.target)
            && problem.fixed.precolored_at(at).next().is_none()
        {
            producers.push(Producer { at, value: plan.value, code: Code::Plan(position) });
        }
    }
    producers
}

/// Whether what is written to a value's place at `at` may be read from there.
fn may_be_read(places: Places, value: Value, at: Point, reads: &[Point]) -> bool {
    let layout = &places.problem.layout;
    match end_of_stay(places, value, at) {
        Some(end) if end < layout.blocks[layout.block_of(at)].to => {
            reads.iter().any(|&read| Span { from: at, to: end }.contains(read))
        }
        // From the stack, or past the end of its block, it could reach any read.
        _ => !reads.is_empty(),
    }
}

/// The point at which a value leaves the register that it has at `at`, if it has one.
fn end_of_stay(places: Places, value: Value, at: Point) -> Option<Point> {
    let assigned = places.assignment.of(value);
    let not_ended = &assigned[assigned.partition_point(|other| other.segment.to <= at)..];
    let (first, later) = not_ended.split_first()?;
    if first.segment.from > at {
        return None;
    }
    let mut end = first.segment.to;
    for next in later {
        if next.segment.from != end || next.reg != first.reg {
            break;
        }
        end = next.segment.to;
    }
    Some(end)
}
