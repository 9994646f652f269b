//! The whole function as clauses, and the way back from an assignment to an allocation.

use std::collections::BTreeMap;

use index_vec::{IndexVec, index_vec};
use regproof_ir::{Allocation, BlockId, Form, InstId, Point};

use super::Beyond;
use super::actions::Expense;
use super::cnf::{Cnf, Lit};
use super::effects::ids;
use super::gap::Gap;
use super::lanes::{HolderId, Lane};
use super::numbering::{BlockFlow, Moment, Tokens};
use super::packet::Choices;
use super::problem::{Fact, Problem};
use super::sat::Assignment;
use super::state::State;
use regproof_ir::cost;

/// The most literals in the clauses, before any gap is tightened.
pub const MAX_SIZE: usize = 3_000_000;

/// Which packets must be allocated.
#[derive(Clone, Copy, PartialEq)]
pub enum Demand {
    All,
    /// Those that are asked for. Any other reads nothing, and leaves behind whatever is wanted.
    Selected,
}

pub struct Encoding<'a> {
    problem: &'a Problem<'a>,
    demand: Demand,
    pub cnf: Cnf,
    pub gaps: Vec<Gap>,
    choices: Vec<Choices>,
    /// The first instruction of each packet, and the literal that asks for it.
    pub packets: Vec<(InstId, Lit)>,
    /// The literals that cost, by their weight, their kind and the value that they serve.
    pub expenses: BTreeMap<(u64, Expense, HolderId), Vec<Lit>>,
}

impl<'a> Encoding<'a> {
    pub fn new(problem: &'a Problem<'a>, demand: Demand) -> Result<Self, Beyond> {
        let mut encoding = Self {
            problem,
            demand,
            cnf: Cnf::default(),
            gaps: Vec::new(),
            choices: Vec::new(),
            packets: Vec::new(),
            expenses: BTreeMap::new(),
        };
        let function = problem.function;
        let mut entries: IndexVec<BlockId, State> =
            index_vec![State::default(); function.blocks.len()];
        let mut preds: IndexVec<BlockId, u32> = index_vec![0; function.blocks.len()];
        for flow in &problem.flow.blocks {
            let facts = problem.facts(&flow.moments[0]).into_iter();
            entries[flow.block] = State(facts.map(|fact| (fact, encoding.cnf.fresh())).collect());
            function.blocks[flow.block].succs.iter().for_each(|edge| preds[edge.target] += 1);
        }
        // The caller leaves each physical register in its own place.
        let physical = problem.flow.start.iter_enumerated().take(problem.lanes.count());
        let given =
            physical.filter_map(|(lane, &token)| Some(Fact::new(problem.lanes.span(lane), token?)));
        encoding.enter(
            &State(given.map(|fact| (fact, Lit::TRUE)).collect()),
            &problem.flow.start,
            &entries[0],
        );
        for flow in &problem.flow.blocks {
            // An edge is never more frequent than its target, so a lone one takes the first edits.
            let has_first_gap = flow.block == 0 || preds[flow.block] > 1;
            let exit = encoding.block(flow, entries[flow.block].clone(), has_first_gap)?;
            let edges = function.blocks[flow.block].succs.iter().zip(&flow.exits);
            for (index, (edge, (moment, passed))) in (0..).zip(edges) {
                let state = encoding.gap(Point::Edge(flow.block, index), moment, exit.clone())?;
                encoding.enter(&state, passed, &entries[edge.target]);
            }
        }
        Ok(encoding)
    }

    /// A block's facts must hold on each way in, but for bits that are undefined there.
    fn enter(&mut self, state: &State, passed: &Tokens, entry: &State) {
        for (fact, &lit) in &entry.0 {
            if let Some(token) = passed[Lane::new(fact.token.index())] {
                self.cnf.implies(lit, [state.get(Fact::new(fact.span(), token))]);
            }
        }
    }

    fn block(
        &mut self,
        flow: &BlockFlow,
        mut state: State,
        mut has_gap: bool,
    ) -> Result<State, Beyond> {
        let problem = self.problem;
        for (packet, moments) in problem.function.packets(flow.block).zip(flow.moments.windows(2)) {
            let [before, after] = [&moments[0], &moments[1]];
            if has_gap {
                state = self.gap(Point::Before(packet.start), before, state)?;
            }
            // After a packet that is gone and changes nothing, more edits could do no more.
            has_gap = ids(&packet).any(|id| !problem.flow.needless[id])
                || problem.effects.packets[packet.start]
                    .iter()
                    .any(|(lane, _)| after.live[lane.index()]);
            let required = if self.demand == Demand::All { Lit::TRUE } else { self.cnf.fresh() };
            let (choices, mut step) =
                problem.packet(&mut self.cnf, &packet, required, [before, after], &state);
            if !choices.is_empty() && self.demand == Demand::Selected {
                self.packets.push((packet.start, required));
                problem.facts(after).into_iter().for_each(|fact| step.give(fact, !required));
            }
            state = step.after(&mut self.cnf, &state, |fact| after.is_live(fact.token));
            choices.iter().for_each(|choices| self.price_operands(choices));
            self.choices.extend(choices);
        }
        Ok(state)
    }

    fn price_operands(&mut self, choices: &Choices) {
        let Problem { machine, function, lanes, .. } = self.problem;
        for (operand, places) in function.insts[choices.id].operands.iter().zip(&choices.places) {
            let priced = places.iter().filter(|place| cost::is_priced(machine, operand, place.0));
            let in_memory = self.cnf.follows_any(priced.map(|&(_, lit)| lit));
            if in_memory != Lit::FALSE {
                self.price(
                    Point::Before(choices.id),
                    Expense::MemoryOperand,
                    lanes.id(operand.var),
                    in_memory,
                );
            }
        }
    }

    fn price(&mut self, point: Point, expense: Expense, holder: HolderId, lit: Lit) {
        let weight = expense.price() * cost::frequency(self.problem.function, point);
        self.expenses.entry((weight, expense, holder)).or_default().push(lit);
    }

    fn gap(&mut self, point: Point, moment: &Moment, mut state: State) -> Result<State, Beyond> {
        state.0.retain(|fact, _| moment.is_live(fact.token));
        let gap = Gap::new(self.problem, &mut self.cnf, point, self.problem.actions(moment), state);
        for (action, taken) in gap.actions.iter().zip(&gap.taken) {
            self.price(point, action.expense, action.holder, taken.lit);
        }
        let after = gap.after.clone();
        self.gaps.push(gap);
        if self.cnf.size > MAX_SIZE { Err(Beyond::Clauses) } else { Ok(after) }
    }

    /// The allocation that an assignment stands for, or the gaps whose edits have no order.
    pub fn decode(&self, assignment: &Assignment) -> Result<Allocation, Vec<usize>> {
        let Problem { machine, function, flow, places, .. } = self.problem;
        let (mut allocation, mut tangled) = (Allocation::new(function), Vec::new());
        for (index, gap) in self.gaps.iter().enumerate() {
            match gap.decode(assignment) {
                Some(edits) => {
                    allocation.edits.extend(edits.into_iter().map(|edit| (gap.point, edit)))
                }
                None => tangled.push(index),
            }
        }
        if !tangled.is_empty() {
            return Err(tangled);
        }
        for id in flow.blocks.iter().flat_map(|flow| function.blocks[flow.block].inst_ids()) {
            allocation.forms[id] = Form::Deleted;
        }
        self.choices
            .iter()
            .for_each(|choices| choices.decode(self.problem, assignment, &mut allocation));
        places.lay_out_frame(&mut allocation);
        allocation.save_what_is_written(machine, function);
        Ok(allocation)
    }
}
