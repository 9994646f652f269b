//! The validator is total and sufficient: however a case of the corpus is damaged through its public
//! fields, it is either refused, or judged by the rules, the checker and the interpreter without a
//! panic.

use std::path::Path;

use regproof_ir::{
    Allocation, Case, Constraint, Edit, Extend, Features, Form, Function, Guard, InstId, InstKind,
    Location, Machine, Move, Operand, Point, Remat, Rest, Role, Slot, Timing, Var,
};
use regproof_kernel::{Outcome, Subject, Valid, checker, interp};

const ROUNDS_PER_CASE: u64 = 200;

/// Makes the random choices of one round of damage.
struct Damage<'a> {
    /// The state of a linear congruential generator, as the kernel depends on no crate for one.
    state: u64,
    machine: &'a Machine,
}

impl Damage<'_> {
    fn below(&mut self, bound: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        // The low bits of such a generator have short periods.
        (self.state >> 33) as usize % bound.max(1)
    }

    fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn entry<'t, T>(&mut self, table: &'t mut [T]) -> Option<&'t mut T> {
        let index = self.below(table.len());
        table.get_mut(index)
    }

    /// An id for a table of this length: mostly in range, sometimes just or far beyond it.
    fn id<Id: From<usize>>(&mut self, length: usize) -> Id {
        match self.below(16) {
            0 => length.into(),
            1 => usize::from(u16::MAX).into(),
            _ => self.below(length).into(),
        }
    }

    fn function(&mut self, function: &mut Function) -> Option<()> {
        let machine = self.machine;
        let values = function.values.len();
        let blocks = function.blocks.len();
        let insts = function.insts.len();
        let block = self.entry(&mut function.blocks.raw)?;
        let inst = self.entry(&mut function.insts.raw)?;
        let operands = inst.operands.len();
        match self.below(32) {
            0 => block.insts.start = self.id(insts),
            1 => block.insts.end = self.id(insts),
            2 => block.params.push(self.id(values)),
            3 => block.succs.clear(),
            4 => self.entry(&mut block.succs)?.target = self.id(blocks),
            5 => self.entry(&mut block.succs)?.args.push(self.id(values)),
            6 => function.blocks.truncate(blocks - 1),
            7 => function.values.truncate(self.below(values)),
            8 => *self.entry(&mut function.values.raw)? = self.id(machine.classes().len()),
            9 => function.convention = Some(self.id(machine.conventions().len())),
            10 => inst.call = Some(self.id(machine.conventions().len())),
            11 => inst.clobbers.push(self.id(machine.registers().len())),
            12 => inst.commute = Some((self.id(operands), self.id(operands))),
            13 => inst.guard = Some(Guard { operand: self.id(operands), negated: false }),
            14 => inst.joined = !inst.joined,
            15 => inst.three_address = !inst.three_address,
            16 => inst.immediate = None,
            17 => inst.operands.truncate(self.below(operands)),
            18..22 => {
                use InstKind::{Constant, Copy, Opaque, Pure, Remat};
                inst.kind = self.one_of(&[Opaque, Pure, Remat, Constant, Copy]);
            }
            _ => {
                let operand = self.entry(&mut inst.operands)?;
                self.operand(operand, values, operands);
            }
        }
        Some(())
    }

    fn operand(&mut self, operand: &mut Operand, values: usize, operands: usize) {
        let machine = self.machine;
        let registers = machine.registers().len();
        match self.below(13) {
            0 => operand.var = Var::Value(self.id(values)),
            1 => operand.var = Var::Physical(self.id(registers)),
            2 => *operand = Operand::physical(operand.role, self.id(registers)),
            3 => operand.part = Some(self.id(machine.sub_registers().len())),
            4 => operand.role = self.one_of(&[Role::Use, Role::Def, Role::Mod]),
            5 => operand.timing = self.one_of(&[Timing::Early, Timing::Late]),
            6 => operand.rest = self.one_of(&[Rest::Preserving, Rest::Zeroing, Rest::Undefining]),
            7 => operand.undef = !operand.undef,
            8 => operand.new = !operand.new,
            9 => operand.constraint = Constraint::Fixed(self.id(registers)),
            10 => operand.constraint = Constraint::Class(self.id(machine.classes().len())),
            11 => operand.constraint = Constraint::Reuse(self.id::<usize>(operands) as u16),
            _ => operand.constraint = self.one_of(&[Constraint::Any, Constraint::Stack]),
        }
    }

    fn location(&mut self) -> Location {
        match self.below(5) {
            0 => Location::None,
            1 | 2 => Location::Reg(self.id(self.machine.registers().len())),
            _ => Location::Slot(Slot {
                offset: self.one_of(&[0, 1, 8, u32::MAX - 15, u32::MAX]),
                bytes: self.one_of(&[0, 4, 8, u16::MAX]),
            }),
        }
    }

    fn point(&mut self, function: &Function) -> Point {
        match self.below(4) {
            0 => Point::Past(self.id(function.blocks.len())),
            1 => Point::Edge(self.id(function.blocks.len()), self.one_of(&[0, 1, u32::MAX])),
            _ => Point::Before(self.id(function.insts.len())),
        }
    }

    fn allocation(&mut self, function: &Function, allocation: &mut Allocation) -> Option<()> {
        match self.below(9) {
            0 => allocation.frame = self.one_of(&[0, 64, u32::MAX]),
            1 => allocation.saves.push(self.id(self.machine.registers().len())),
            2 => allocation.forms.truncate(self.below(allocation.forms.len())),
            3 => {
                use Form::{Commuted, Deleted, Folded, ThreeAddress};
                let form = self.one_of(&[Commuted, Deleted, Folded, ThreeAddress]);
                *self.entry(&mut allocation.forms.raw)? = form;
            }
            4 => {
                let row = self.entry(&mut allocation.locations.raw)?;
                *self.entry(row)? = self.location();
            }
            5 => self.entry(&mut allocation.edits.raw)?.0 = self.point(function),
            6 => {
                let inst: InstId = self.id(function.insts.len());
                let row = allocation.locations.get(inst).cloned().unwrap_or_default();
                let locations = row.into_iter().collect();
                allocation
                    .edits
                    .push((self.point(function), Edit::Remat(Remat { inst, locations })));
            }
            7 => {
                let place = self.location();
                allocation.push_move(self.point(function), place, place);
            }
            _ => {
                let mut transfer = Move::new(self.location(), self.location());
                transfer.extend =
                    self.one_of(&[None, None, Some(Extend::Zext), Some(Extend::Sext)]);
                allocation.edits.push((self.point(function), Edit::Move(transfer)));
            }
        }
        Some(())
    }
}

/// The cases of the corpus that have an allocation, and were written to show one construct each.
fn small_cases() -> Vec<Case> {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpus");
    let mut paths = Vec::new();
    for folder in ["calls", "constraints", "forms", "hexagon", "lanes", "moves", "remat"] {
        for entry in corpus.join(folder).read_dir().unwrap() {
            paths.push(entry.unwrap().path());
        }
    }
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "rp"));
    paths.sort();
    let mut cases = Vec::new();
    for path in paths {
        let text = std::fs::read_to_string(&path).unwrap();
        cases.push(Case::from_text(&path.to_string_lossy(), &text).unwrap().0);
    }
    cases.retain(|case| case.allocation.is_some());
    cases
}

/// How many damaged cases stopped at each stage.
#[derive(Debug, Default)]
struct Reached {
    invalid: u32,
    broke_a_rule: u32,
    judged: u32,
}

fn judge(machine: &Machine, function: &Function, allocation: &Allocation, reached: &mut Reached) {
    // The check of the shape must be total even for an invalid function.
    let _ = allocation.check_shape(machine, function);
    let Ok(valid) = Valid::new(machine, function) else {
        reached.invalid += 1;
        return;
    };
    Features::of(machine, function);
    let Ok(subject) = Subject::new(valid, allocation) else {
        reached.broke_a_rule += 1;
        return;
    };
    reached.judged += 1;
    let checked = checker::check(&subject);
    assert!(
        !matches!(checked, Outcome::Inconsistent(_)),
        "{checked:?}\n{function:?}\n{allocation:?}"
    );
    let interpreted = interp::explore(&subject, 2);
    if checked == Outcome::Right {
        assert_eq!(interpreted, Outcome::Right, "\n{function:?}\n{allocation:?}");
    }
}

#[test]
fn a_damaged_case_is_refused_or_judged() {
    let cases = small_cases();
    let mut reached = Reached::default();
    for (index, case) in (0..).zip(&cases) {
        for round in 0..ROUNDS_PER_CASE {
            let mut damage =
                Damage { state: index * ROUNDS_PER_CASE + round, machine: &case.machine };
            if damage.below(20) == 0 {
                damage.machine = &cases[damage.below(cases.len())].machine;
            }
            let mut function = case.function.clone();
            let mut allocation = case.allocation.clone().unwrap();
            for _ in 0..=damage.below(3) {
                if damage.below(3) == 0 {
                    damage.allocation(&function, &mut allocation);
                } else {
                    damage.function(&mut function);
                }
            }
            judge(damage.machine, &function, &allocation, &mut reached);
        }
    }
    assert!(reached.invalid.min(reached.broke_a_rule).min(reached.judged) > 1000, "{reached:?}");
}
