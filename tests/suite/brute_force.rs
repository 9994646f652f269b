//! The optimum against every allocation of a tiny case. Only the checker and the cost model say
//! what is right and what it costs, so nothing here shares the search's model.

use std::cell::Cell;
use std::sync::Arc;

use regproof::ir::{
    Allocation, BlockId, Case, Edit, Features, Form, Function, Inst, InstId, Location, Machine,
    Move, Point, Remat, Slot,
};
use regproof::{Cases, Profile, Target, Usage};
use regproof_oracle::{Outcome, Subject, Valid, checker};
use regproof_setup::optimum::{self, DEFAULT_RESOURCE_LIMIT, Optimum};

const MACHINE: &str = "regproof 1
machine tiny {
    register r{0..1} 64
    class int = r0 r1
    move int
    spill int align 8
    convention c preserves r1 arguments r0 results r0
}";
const INSTS: u32 = 4;
const SLOTS: u32 = 3;
const FORMS: [Form; 5] =
    [Form::AsWritten, Form::Commuted, Form::ThreeAddress, Form::Folded, Form::CommutedFolded];
/// Cases with a dearer optimum take too long.
const DEAREST: u64 = 4;
/// The short tests leave out the few cases that take more tries than this.
const FEW_TRIES: u64 = 10_000;

struct Search<'a> {
    case: &'a Case,
    /// The points in an order in which each block comes after an edge to it.
    points: Vec<Point>,
    allocation: Allocation,
    budget: u64,
    /// How many more allocations may be tried. With none left, the search proves nothing.
    tries: &'a Cell<u64>,
}

impl<'a> Search<'a> {
    fn new(case: &'a Case, budget: u64, tries: &'a Cell<u64>) -> Self {
        let (mut blocks, mut points, mut next) = (vec![BlockId::new(0)], Vec::new(), 0);
        while let Some(&id) = blocks.get(next) {
            points.extend(case.function.blocks[id].inst_ids().map(Point::Before));
            for (index, edge) in (0..).zip(&case.function.blocks[id].succs) {
                points.push(Point::Edge(id, index));
                blocks.extend(Some(edge.target).filter(|target| !blocks.contains(target)));
            }
            next += 1;
        }
        let mut allocation = Allocation::new(&case.function);
        allocation.frame = 8 * SLOTS;
        allocation.saves = vec![case.machine.register("r1").unwrap()];
        Self { case, points, allocation, budget, tries }
    }

    /// Every way to place `count` operands. Slots are all alike, so they are taken in order.
    fn placements(&self, count: usize) -> Vec<Vec<Location>> {
        let in_edits = self.allocation.edits.iter().flat_map(|(_, edit)| match edit {
            Edit::Move(edit) => vec![edit.to],
            Edit::Remat(remat) => remat.locations.to_vec(),
            _ => unreachable!(),
        });
        let used: Vec<Location> =
            self.allocation.locations.iter().flatten().copied().chain(in_edits).collect();
        let slot = |index: u32| Location::Slot(Slot { offset: index * 8, bytes: 8 });
        (0..count).fold(vec![Vec::new()], |heads, _| {
            let extend = |head: Vec<Location>| {
                let is_used = |index| used.contains(&slot(index)) || head.contains(&slot(index));
                let slots = (0..SLOTS).filter(|&index| index == 0 || is_used(index - 1)).map(slot);
                let all = self.case.machine.registers().indices().map(Location::Reg).chain(slots);
                all.map(|location| [&head[..], &[location]].concat()).collect::<Vec<_>>()
            };
            heads.into_iter().flat_map(extend).collect()
        })
    }

    /// Whether all is right and within the budget, in the function without the points from `done` on.
    fn is_viable(&self, done: usize) -> bool {
        let machine = &self.case.machine;
        self.tries.set(self.tries.get().saturating_sub(1));
        if self.tries.get() == 0
            || Usage::of(machine, &self.case.function, &self.allocation).cost > self.budget
        {
            return false;
        }
        let mut function: Function = self.case.function.clone();
        let mut allocation = self.allocation.clone();
        for &point in self.points[done..].iter().rev() {
            match point {
                Point::Before(inst) => {
                    function.insts[inst] = Default::default();
                    allocation.locations[inst].clear();
                }
                Point::Edge(block, index) => {
                    function.blocks[block].succs.truncate(index as usize);
                    // A branch that is left with no successor must not be taken for a tail call.
                    let branch = function.blocks[block].terminator();
                    function.insts[branch].opcode = "INLINEASM_BR".into();
                    allocation.edits.retain(|edit| edit.0 != point);
                }
                Point::Past(_) => unreachable!(),
            }
        }
        // A valid function defines each value somewhere, if only in a block that is never reached.
        function.push_block(function.values.indices().collect(), [Inst::default()], Vec::new());
        allocation.locations.push(Default::default());
        allocation.forms.push(Form::AsWritten);
        let valid = Valid::new(machine, &function).expect("the shortened function is valid");
        Subject::new(valid, &allocation)
            .is_ok_and(|subject| checker::check(&subject) == Outcome::Right)
    }

    /// Whether the allocation can be completed from this point on.
    fn completes(&mut self, at: usize) -> bool {
        let Some(&point) = self.points.get(at) else { return true };
        let passed = match point {
            Point::Before(inst) => self.places(inst, at),
            _ => self.is_viable(at + 1) && self.completes(at + 1),
        };
        let moves = self.placements(2).into_iter().filter(|ends| ends[0] != ends[1]);
        let moves = moves.filter(|ends| ends.iter().any(|end| end.reg().is_some()));
        let mut edits: Vec<Edit> =
            moves.map(|ends| Edit::Move(Move::new(ends[0], ends[1]))).collect();
        for (inst, remat) in
            self.case.function.insts.iter_enumerated().filter(|(_, i)| i.is_remat())
        {
            let all = self.placements(remat.operands.len()).into_iter();
            edits.extend(
                all.map(|locations| Edit::Remat(Remat { inst, locations: locations.into() })),
            );
        }
        passed
            || edits.into_iter().any(|edit| {
                self.allocation.edits.push((point, edit));
                let found = self.is_viable(at) && self.completes(at);
                self.allocation.edits.pop();
                found
            })
    }

    fn places(&mut self, inst: InstId, at: usize) -> bool {
        let nowhere = self.allocation.locations[inst].clone();
        let mut options = vec![(Form::Deleted, nowhere.to_vec())];
        for locations in self.placements(nowhere.len()) {
            // What follows does not depend on the form, so one that is right is enough.
            self.allocation.locations[inst] = locations.clone().into();
            let form = FORMS.into_iter().find(|&form| {
                self.allocation.forms[inst] = form;
                self.is_viable(at + 1)
            });
            options.extend(form.map(|form| (form, locations)));
        }
        let found = options.into_iter().any(|(form, locations)| {
            (self.allocation.forms[inst], self.allocation.locations[inst]) =
                (form, locations.into());
            self.is_viable(at + 1) && self.completes(at + 1)
        });
        (self.allocation.forms[inst], self.allocation.locations[inst]) = (Form::AsWritten, nowhere);
        found
    }
}

fn tiny_cases(profile: Profile, count: u64) -> impl Iterator<Item = Case> {
    let mut cases = Cases::default();
    cases.targets = vec![Target::Machine(Arc::new(Machine::from_text("tiny", MACHINE).unwrap()))];
    (cases.profile, cases.insts) = (profile, Some(INSTS));
    (0..count).map(move |index| cases.get(index, Features::all()))
}

/// Gives how many cases with an optimum above zero were compared, and how many of them branch.
fn compare(cases: impl Iterator<Item = Case>, most_tries: u64) -> (u32, u32) {
    let (mut compared, mut branching) = (0, 0);
    for mut case in cases {
        // Edits that cost nothing could go on for ever.
        case.function.blocks.iter_mut().for_each(|block| block.frequency = block.frequency.max(1));
        let function = &case.function;
        let operands = function.insts.iter().map(|inst| inst.operands.len());
        if operands.clone().any(|count| count > 3) || operands.sum::<usize>() > 3 * INSTS as usize {
            continue;
        }
        let (found, _) =
            optimum::Search::new(DEFAULT_RESOURCE_LIMIT, Default::default()).run(&case);
        let Optimum::Proved(_, cost) = found else { panic!("{found:?}\n{}", case.to_text()) };
        if (1..=DEAREST).contains(&cost) {
            let tries = Cell::new(most_tries);
            let exists =
                [cost - 1, cost].map(|budget| Search::new(&case, budget, &tries).completes(0));
            if tries.get() == 0 {
                continue;
            }
            assert_eq!(exists, [false, true], "the optimum is {cost}\n{}", case.to_text());
            compared += 1;
            branching += u32::from(function.blocks.len() > 1);
        }
    }
    (compared, branching)
}

#[test]
fn no_allocation_is_cheaper_than_the_optimum_and_one_is_as_cheap() {
    let (compared, _) = compare(tiny_cases(Profile::Swarm, 300), FEW_TRIES);
    assert!(compared >= 20, "only {compared} cases were compared");
}

#[test]
fn the_same_with_branches_and_loops() {
    let cases = tiny_cases(Profile::Loops, 1500).filter(|case| case.function.blocks.len() > 1);
    let (_, branching) = compare(cases, FEW_TRIES);
    assert!(branching >= 5, "only {branching} cases that branch were compared");
}

#[test]
#[ignore = "it takes minutes"]
fn the_same_on_many_cases() {
    for profile in [Profile::Swarm, Profile::Loops] {
        let (compared, branching) = compare(tiny_cases(profile, 1500), u64::MAX);
        println!("{profile}: {compared} cases were compared, of which {branching} branch");
        assert!(compared >= 50);
    }
}
