//! The whole function as clauses, and the way back from an assignment to an allocation.
//!
//! Each block starts with facts of the solver's choosing, which every way into it must make true.
//! From there the facts pass through gaps and packets in turn.

use std::collections::BTreeMap;
use std::ops::Range;

use index_vec::{IndexVec, index_vec};
use regproof_ir::{Allocation, BlockId, Form, InstId, Point, abi, cost};

use crate::actions::{Expense, actions_at};
use crate::cnf::{Cnf, Lit};
use crate::effects::inst_ids;
use crate::flow::{BlockFlow, Moment};
use crate::gap::Gap;
use crate::lanes::HolderId;
use crate::limits::{Beyond, MAX_LITERALS};
use crate::maxsat::CostGroup;
use crate::numbering::Numbering;
use crate::packet::{self, Choices, Surroundings};
use crate::problem::{Fact, Problem};
use crate::sat::Assignment;
use crate::state::State;

index_vec::define_index_type! { pub struct GapId = u32; }

/// Which packets must be allocated.
#[derive(Clone, Copy, PartialEq)]
pub enum Demand {
    All,
    /// Those that are asked for. Any other reads nothing, and leaves behind whatever is wanted.
    Selected,
}

/// The literal that asks for a packet.
pub struct Selector {
    /// Its first instruction.
    pub packet: InstId,
    pub lit: Lit,
}

/// What the literals of a [`CostGroup`] have in common. Reloads of one value, say, can often stand
/// for one another.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CostKey {
    weight: u64,
    expense: Expense,
    holder: HolderId,
}

pub struct Encoding<'a> {
    problem: &'a Problem<'a>,
    demand: Demand,
    pub cnf: Cnf,
    gaps: IndexVec<GapId, Gap>,
    choices: Vec<Choices>,
    /// With [`Demand::Selected`], one for each packet that is not needless.
    pub selectors: Vec<Selector>,
    costs: BTreeMap<CostKey, Vec<Lit>>,
}

impl<'a> Encoding<'a> {
    pub fn new(problem: &'a Problem<'a>, demand: Demand) -> Result<Self, Beyond> {
        let mut encoding = Self {
            problem,
            demand,
            cnf: Cnf::default(),
            gaps: IndexVec::new(),
            choices: Vec::new(),
            selectors: Vec::new(),
            costs: BTreeMap::new(),
        };
        let starts = encoding.choose_block_starts();
        encoding.require_on_entry(&state_from_caller(problem), &problem.flow.on_entry, &starts[0]);
        for flow in &problem.flow.blocks {
            let exit = encoding.add_block(flow, starts[flow.block].clone())?;
            let succs = &problem.function.blocks[flow.block].succs;
            for (index, (edge, edge_flow)) in succs.iter().zip(&flow.edges).enumerate() {
                let point = Point::Edge(flow.block, index as u32);
                let state = encoding.add_gap(point, &edge_flow.moment, exit.clone())?;
                encoding.require_on_entry(&state, &edge_flow.passed, &starts[edge.target]);
            }
        }
        Ok(encoding)
    }

    pub fn cost_groups(&self) -> impl Iterator<Item = CostGroup<'_>> {
        self.costs.iter().map(|(key, lits)| CostGroup { weight: key.weight, lits })
    }

    pub fn tighten(&mut self, gaps: &[GapId]) {
        for &gap in gaps {
            self.gaps[gap].tighten(&mut self.cnf);
        }
    }

    /// Tightens the gaps that are tight in another encoding of the same problem.
    pub fn tighten_like(&mut self, other: &Self) {
        debug_assert_eq!(self.gaps.len(), other.gaps.len());
        self.tighten(&Vec::from_iter(
            other.gaps.indices().filter(|&gap| other.gaps[gap].is_tight()),
        ));
    }

    /// The allocation that an assignment stands for, or the loose gaps whose edits have no order.
    pub fn decode(&self, assignment: &Assignment) -> Result<Allocation, Vec<GapId>> {
        let Problem { machine, function, flow, places, .. } = self.problem;
        let mut allocation = Allocation::new(function);
        let mut unordered = Vec::new();
        for (id, gap) in self.gaps.iter_enumerated() {
            match gap.decode(assignment) {
                Some(edits) => {
                    allocation.edits.extend(edits.into_iter().map(|edit| (gap.point, edit)));
                }
                None => unordered.push(id),
            }
        }
        if !unordered.is_empty() {
            return Err(unordered);
        }
        // An instruction that can be reached is deleted, unless its choices keep it.
        for id in flow.blocks.iter().flat_map(|flow| function.blocks[flow.block].inst_ids()) {
            allocation.forms[id] = Form::Deleted;
        }
        for choices in &self.choices {
            choices.decode(self.problem, assignment, &mut allocation);
        }
        places.lay_out_frame(&mut allocation);
        allocation.save_what_is_written(machine, function);
        Ok(allocation)
    }

    /// A new literal for each fact that could be of use as a block starts.
    fn choose_block_starts(&mut self) -> IndexVec<BlockId, State> {
        let problem = self.problem;
        let mut starts: IndexVec<BlockId, State> =
            index_vec![State::default(); problem.function.blocks.len()];
        for flow in &problem.flow.blocks {
            for fact in problem.facts(&flow.moments[0]) {
                starts[flow.block].facts.insert(fact, self.cnf.fresh());
            }
        }
        starts
    }

    /// The facts that a block starts with must hold on this way in, but for bits that are undefined
    /// on it. `passed` translates the block's value numbers to those of `state`.
    fn require_on_entry(&mut self, state: &State, passed: &Numbering, start: &State) {
        for (fact, &lit) in &start.facts {
            if let Some(number) = passed[fact.number.lane_on_entry()] {
                self.cnf.implies(lit, [state.get(Fact::new(fact.span(), number))]);
            }
        }
    }

    /// Encodes a block's packets and the gaps before them, and gives the state after the last.
    fn add_block(&mut self, flow: &BlockFlow, mut state: State) -> Result<State, Beyond> {
        let problem = self.problem;
        let body_start = abi::body_start(problem.function);
        // An edge is never more frequent than its target, so a lone one takes the first edits.
        let mut needs_gap = flow.block == 0 || count_ways_in(problem, flow.block) > 1;
        for (index, packet) in problem.function.packets(flow.block).enumerate() {
            let before = &flow.moments[index];
            let after = &flow.moments[index + 1];
            // The arguments are in place before any edit runs.
            let names_arguments = packet.start < body_start;
            if needs_gap && !names_arguments {
                state = self.add_gap(Point::Before(packet.start), before, state)?;
            }
            state = self.add_packet(&packet, &Surroundings { before, after, state: &state });
            // After a packet that is gone and changes nothing, more edits could do no more.
            let is_gone = inst_ids(&packet).all(|id| problem.flow.needless[id]);
            let mut writes = problem.effects.packets[packet.start].iter();
            needs_gap =
                names_arguments || !is_gone || writes.any(|write| after.is_lane_live(write.lane));
        }
        Ok(state)
    }

    fn add_packet(&mut self, packet: &Range<InstId>, around: &Surroundings) -> State {
        let problem = self.problem;
        let required = match self.demand {
            Demand::All => Lit::TRUE,
            Demand::Selected => self.cnf.fresh(),
        };
        let (all, mut step) = packet::encode(problem, &mut self.cnf, packet, required, around);
        if self.demand == Demand::Selected && !all.is_empty() {
            self.selectors.push(Selector { packet: packet.start, lit: required });
            for fact in problem.facts(around.after) {
                step.give(fact, !required);
            }
        }
        let state =
            step.apply(&mut self.cnf, around.state, |fact| around.after.is_live(fact.number));
        for choices in all {
            self.charge_memory_operands(&choices);
            self.choices.push(choices);
        }
        state
    }

    fn add_gap(
        &mut self,
        point: Point,
        moment: &Moment,
        mut state: State,
    ) -> Result<State, Beyond> {
        // On an edge, less may be live than at the end of its block.
        state.facts.retain(|fact, _| moment.is_live(fact.number));
        let actions = actions_at(self.problem, moment);
        let gap = Gap::new(self.problem.machine, &mut self.cnf, point, actions, state);
        if self.cnf.literal_count() > MAX_LITERALS {
            return Err(Beyond::Clauses);
        }
        for (action, lit) in gap.actions() {
            self.charge(point, action.expense, action.holder, lit);
        }
        let after = gap.after.clone();
        self.gaps.push(gap);
        Ok(after)
    }

    fn charge_memory_operands(&mut self, choices: &Choices) {
        let Problem { machine, function, lanes, .. } = self.problem;
        for (operand, places) in function.insts[choices.id].operands.iter().zip(&choices.places) {
            let priced =
                places.iter().filter(|place| cost::is_priced(machine, operand, place.location));
            let in_memory = self.cnf.follows_any(priced.map(|place| place.lit));
            if in_memory != Lit::FALSE {
                let holder = lanes.holder_id(operand.var);
                self.charge(Point::Before(choices.id), Expense::MemoryOperand, holder, in_memory);
            }
        }
    }

    /// Makes it cost if `lit` is true.
    fn charge(&mut self, point: Point, expense: Expense, holder: HolderId, lit: Lit) {
        let weight = expense.price() * cost::frequency(self.problem.function, point);
        self.costs.entry(CostKey { weight, expense, holder }).or_default().push(lit);
    }
}

/// The caller leaves each physical register in its own place.
fn state_from_caller(problem: &Problem) -> State {
    let mut state = State::default();
    // The lanes of constants come after these, and are in no place.
    for (lane, number) in problem.flow.on_entry.iter_enumerated().take(problem.lanes.count()) {
        if let Some(number) = *number {
            state.facts.insert(Fact::new(problem.lanes.span(lane), number), Lit::TRUE);
        }
    }
    state
}

/// How many edges lead to a block from those that can be reached.
fn count_ways_in(problem: &Problem, block: BlockId) -> usize {
    let reachable = problem.flow.blocks.iter().map(|flow| &problem.function.blocks[flow.block]);
    reachable.flat_map(|from| &from.succs).filter(|edge| edge.target == block).count()
}
