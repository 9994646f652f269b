//! A pair of ops as one instruction: the operands from before the pass, in the places from after.
//!
//! A physical register that stays put is named as it is. Any other operand is a value, under the
//! constraint that the instruction's encoding puts on it.

use regproof_ir::{Constraint, Inst, Location, Operand, Role, Timing, Value};

use super::draft::Draft;
use super::original::whole;
use crate::tables::{RegisterClassId, RegisterId};
use crate::translate::origins::{Partnership, Spans};
use crate::translate::pair::Pair;
use crate::translate::place::{Place, Storage};
use crate::translate::reading::Reading;
use crate::translate::step::{Access, MoveKind, Op};
use crate::unsupported::Unsupported;

/// A register operand from before the pass, and the one from after that is the same.
#[derive(Clone, Copy)]
struct Match<'o> {
    before: &'o Access,
    after: &'o Access,
    kind: MatchKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum MatchKind {
    /// It is the explicit operand with this index.
    Explicit(usize),
    /// It is an input that the op from after loads for itself. `after` is a copy of `before`.
    Loaded,
    /// It is implicit, and the pass chooses its register.
    Implicit,
    /// It is a physical register that the hardware reads or writes whatever the text says. `after`
    /// is `before`.
    Inherent,
}

/// An operand of the instruction, with its place.
struct Placed<'o> {
    before: &'o Access,
    after: &'o Access,
    kind: MatchKind,
    location: Location,
    /// For a def, the index of the use that is tied to it.
    reuses: Option<usize>,
}

/// An operand as the case has it.
struct Lowered {
    operand: Operand,
    /// For a def, the stand-in that it writes, if it does not write its place itself.
    stand_in: Option<Value>,
}

impl Placed<'_> {
    /// Whether it is the same physical register before and after.
    fn stays(&self) -> bool {
        self.before.place.register().is_some() && self.before.place.coincides(&self.after.place)
    }

    fn is_in_memory(&self) -> bool {
        self.kind == MatchKind::Loaded || self.location.reg().is_none()
    }

    /// Whether it has no tie, or is in the place of the use that it is tied to.
    fn keeps_tie(&self, all: &[Placed]) -> bool {
        self.reuses.is_none_or(|input| all[input].after.place.coincides(&self.after.place))
    }

    /// Its place after the pass, no wider than it was before.
    fn new_place(&self) -> Place {
        self.after.place.narrowed(self.before.place.width())
    }

    fn spans(&self, after: &Op) -> Spans {
        let in_after = match self.kind {
            MatchKind::Explicit(_) | MatchKind::Implicit => &self.after.span,
            // No one operand of the text is this one, so all of the op is marked.
            MatchKind::Loaded | MatchKind::Inherent => &after.span,
        };
        Spans { before: self.before.span.clone(), after: in_after.clone() }
    }
}

impl<'a> Draft<'_, 'a> {
    /// Adds a pair of ops, in the reading that has this index. It gives the physical registers that
    /// the op from after the pass writes.
    pub fn paired_ops(
        &mut self,
        pair: &Pair<'_, 'a>,
        reading: usize,
    ) -> Result<Vec<RegisterId>, Unsupported> {
        let before = pair.before.op;
        let after = pair.after.op;
        let reading = &pair.readings[reading];

        let mut matches = match_operands(before, after, reading);
        self.require_undefined(after, &matches);
        self.drop_irrelevant(&mut matches);
        let placed = self.place_operands(pair, &matches, reading)?;
        let lowered: Vec<Lowered> =
            (0..placed.len()).map(|index| self.lower(before, &placed, index)).collect();

        let mut inst = Inst::new(after.opcode, lowered.iter().map(|one| one.operand).collect());
        inst.call = before.mask.map(|mask| self.machine.convention(mask));
        let id = self.add_kept(inst, placed.iter().map(|one| one.location).collect());
        let origin = &mut self.origins.insts[id];
        origin.operands = placed.iter().map(|one| one.spans(after)).collect();
        origin.partnership = Some(Partnership {
            op: after.id(),
            candidates: pair.candidates,
            readings: pair.readings.len(),
        });

        self.finish_defs(&placed, &lowered);
        let defs = placed.iter().filter(|one| one.before.def);
        Ok(defs.filter_map(|def| def.after.place.register()).collect())
    }

    /// A later pass may delete whatever feeds a use that calls itself `undef`. So if the pass has
    /// added that flag, the oracles are asked whether rubbish will do.
    fn require_undefined(&mut self, op: &Op, matches: &[Match]) {
        for Match { before, after, .. } in matches {
            if !before.def && after.place.undef && !before.place.undef {
                let mut operand = self.input(&before.place);
                operand.constraint = Constraint::Any;
                let nowhere = self.undef_location(before.place.width());
                self.add_witness(op.opcode, operand, nowhere);
            }
        }
    }

    /// Takes out the operands whose places do not matter.
    fn drop_irrelevant(&self, matches: &mut Vec<Match>) {
        let has_early_clobber = matches.iter().any(|one| one.after.early_clobber);
        matches.retain(|Match { before, after, .. }| {
            let is_discarded =
                before.def && before.place.is_zero(self.tables) && after.place.is_zero(self.tables);
            // LLVM lets an early-clobber def share with an input that is undefined.
            let may_share =
                !before.def && has_early_clobber && before.place.undef && after.tied.is_none();
            !is_discarded && !may_share
        });
    }

    fn place_operands<'o>(
        &mut self,
        pair: &Pair<'_, 'a>,
        matches: &[Match<'o>],
        reading: &Reading<'a>,
    ) -> Result<Vec<Placed<'o>>, Unsupported> {
        let mut placed = Vec::with_capacity(matches.len());
        let is_in_ssa_form = pair.before.op.has_open_tie();
        for &Match { before, after, kind } in matches {
            let width = before.place.width();
            let location = if kind == MatchKind::Loaded
                && let Some(load) = &reading.folded_load
            {
                self.folded_load(pair.after.op, before, load)?
            } else if after.folded {
                self.location(&after.place.slice(0, width))
            } else if !after.def && after.place.undef && after.place.cell().is_some() {
                self.undef_location(width)
            } else {
                self.operand_location(&after.place.narrowed(width), after.class)
            };
            let reuses = match kind {
                // A tie starts to bind when the two-address pass puts both ends in one register.
                MatchKind::Explicit(_)
                    if is_in_ssa_form && after.place.cell().is_some() && !after.folded =>
                {
                    None
                }
                MatchKind::Explicit(def) => {
                    matches.iter().position(|it| it.after.tied == Some(def))
                }
                MatchKind::Loaded | MatchKind::Implicit | MatchKind::Inherent => None,
            };
            placed.push(Placed { before, after, kind, location, reuses });
        }
        Ok(placed)
    }

    /// The operand for the one with this index in `all`, which are those of `op`.
    fn lower(&mut self, op: &Op, all: &[Placed], index: usize) -> Lowered {
        let placed = &all[index];
        if self.is_named_as_it_is(all, placed) {
            return Lowered { operand: self.physical_operand(all, placed), stand_in: None };
        }

        let mut lowered = if placed.before.def {
            let destination = self.destination(&placed.before.place);
            let stand_in = if destination.is_stand_in { Some(destination.value) } else { None };
            Lowered { operand: whole(Role::Def, destination.value), stand_in }
        } else {
            Lowered { operand: self.input(&placed.before.place), stand_in: None }
        };
        lowered.operand.constraint = self.constraint(all, index);
        // The result of a stack map may be in a register that its mask does not preserve. For a
        // statepoint, a later pass saves such a register around the call.
        if op.is_stack_map()
            && placed.before.def
            && placed.keeps_tie(all)
            && let Location::Reg(reg) = placed.location
        {
            lowered.operand.constraint = Constraint::Fixed(reg);
        }
        // A tie that holds in memory has no constraint, so an early def would clash with its input.
        let is_tied_in_memory = placed.reuses.is_some() && placed.is_in_memory();
        if placed.after.early_clobber && !is_tied_in_memory {
            lowered.operand.timing = Timing::Early;
        }
        lowered
    }

    /// Whether the case names an operand's physical register, which it must then be in.
    fn is_named_as_it_is(&self, all: &[Placed], placed: &Placed) -> bool {
        if placed.stays() {
            return placed.keeps_tie(all);
        }
        // With no class to choose from, the register is fixed, and it is a fault that it has moved.
        placed.before.place.register().is_some()
            && placed.after.class.is_none()
            && placed.reuses.is_none()
            && !self.leaves_virtual_registers
    }

    fn physical_operand(&mut self, all: &[Placed], placed: &Placed) -> Operand {
        let Access { place, def, .. } = placed.before;
        let mut operand = self.variable(if *def { Role::Def } else { Role::Use }, place);
        operand.undef = place.undef && !def;
        // An overlap that was there before the pass is not the pass's doing.
        let shares_with_input = all.iter().any(|other| {
            !other.before.def && other.stays() && other.before.place.overlaps(place, self.tables)
        });
        if placed.after.early_clobber && !shares_with_input {
            operand.timing = Timing::Early;
        }
        operand
    }

    fn constraint(&mut self, all: &[Placed], index: usize) -> Constraint {
        let placed = &all[index];
        // The constraint `reuse` asks for a register too, so a tie that holds in memory goes
        // unsaid.
        if let Some(input) = placed.reuses
            && !(placed.is_in_memory() && placed.keeps_tie(all))
        {
            return Constraint::Reuse(input as u16);
        }
        if placed.is_in_memory() {
            return Constraint::Any;
        }
        if placed.stays()
            && let Location::Reg(reg) = placed.location
        {
            return Constraint::Fixed(reg);
        }
        let Some(class) = required_class(all, index) else { return Constraint::Reg };
        // If the class is that of a tied def, it has yet to be told of this operand's register.
        self.operand_location(&placed.new_place(), Some(class));
        Constraint::Class(self.machine.class(class, placed.before.place.layout()))
    }

    /// Copies the op's results from their stand-ins to their places, and does to the rest of each
    /// virtual register what the write does, in both functions.
    fn finish_defs(&mut self, placed: &[Placed], lowered: &[Lowered]) {
        let mut defs: Vec<(&Placed, &Lowered)> =
            placed.iter().zip(lowered).filter(|(placed, _)| placed.before.def).collect();
        // A def that leaves the rest of its register undefined must not undo another. So those come
        // first, and only the first for each register does that.
        defs.sort_by_key(|(placed, _)| !placed.before.place.undef);
        let mut written: Vec<Storage> = Vec::new();
        for (placed, lowered) in &defs {
            let place = &placed.before.place;
            if let Some(stand_in) = lowered.stand_in {
                let undef = place.undef && !written.contains(&place.storage);
                self.assign_result(&Place { undef, ..place.clone() }, stand_in);
            }
            written.push(place.storage);
        }

        // Edits come after all of the op's writes, so one is undefining only if it is alone.
        for (placed, _) in &defs {
            let mut place = placed.new_place();
            let sharers = defs.iter().filter(|(def, _)| def.after.place.storage == place.storage);
            place.undef &= sharers.count() == 1;
            self.finish_write(&place, MoveKind::Machine);
        }
    }
}

/// The register operands of two ops, matched one to one. Liveness markers are left out.
fn match_operands<'o>(before: &'o Op, after: &'o Op, reading: &'o Reading) -> Vec<Match<'o>> {
    debug_assert_eq!(reading.before.len(), reading.after.len());
    let loaded = reading.folded_load.as_ref().map(|load| load.operand);
    let mut matches = Vec::with_capacity(reading.before.len() + before.implicit.len());
    for (index, (old, new)) in reading.before.iter().zip(&reading.after).enumerate() {
        let (Some(old), Some(new)) = (old.access(), new.access()) else { continue };
        let kind =
            if loaded == Some(index) { MatchKind::Loaded } else { MatchKind::Explicit(index) };
        matches.push(Match { before: old, after: new, kind });
    }

    for (index, old) in before.implicit.iter().enumerate() {
        if old.marker {
            continue;
        }
        if old.is_inherent() {
            matches.push(Match { before: old, after: old, kind: MatchKind::Inherent });
        } else if let Some(new) = after.implicit_for(old, index) {
            matches.push(Match { before: old, after: new, kind: MatchKind::Implicit });
        }
        // The audit objects to one that is gone.
    }
    matches
}

/// The class of an operand or, for a tied use that has none, that of its def.
fn required_class(all: &[Placed], index: usize) -> Option<RegisterClassId> {
    if let Some(class) = all[index].after.class {
        return Some(class);
    }
    let def = all.iter().find(|def| def.reuses == Some(index))?;
    def.after.class
}
