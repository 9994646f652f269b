//! An op from before the pass, with the places that its partner gives its operands.
//!
//! An operand that is not simply a whole virtual register, or a physical one that stays put, gets a
//! value of its own, which a deleted copy fills before the op or empties after it.

use regproof_ir::{Constraint, Inst, InstKind, Location, Operand, Role, Timing, Value};

use super::model::{Locations, Model};
use super::original::whole;
use super::pair::Reading;
use super::place::{Place, Store};
use super::step::{Access, Nature, Op};
use crate::Unsupported;

/// An operand, before and after the pass.
struct Bound<'o> {
    before: &'o Access,
    after: &'o Access,
    location: Location,
    /// For a def, the index of the use that is tied to it.
    reuses: Option<usize>,
}

impl Bound<'_> {
    fn stays(&self) -> bool {
        matches!(self.before.place.store, Store::Physical(_))
            && self.before.place.same(&self.after.place)
    }
}

impl<'a> Model<'_, 'a> {
    /// The value that a def writes, and whether it must then be copied to its place.
    pub fn result(&mut self, place: &Place) -> (Value, bool) {
        self.own_value(place).map_or_else(|| (self.stand_in(place), true), |value| (value, false))
    }

    /// The value that a use reads.
    pub fn input(&mut self, place: &Place) -> Operand {
        let mut operand =
            whole(Role::Use, self.own_value(place).unwrap_or_else(|| self.snapshot(place)));
        operand.undef = place.undef;
        operand
    }

    fn own_value(&self, place: &Place) -> Option<Value> {
        let Store::Cell(cell) = place.store else { return None };
        (place.members == 0 && place.bytes == (0..self.before.cells.all[cell].bytes))
            .then(|| Value::new(cell.index()))
    }

    /// An op that has no partner.
    pub fn deleted(&mut self, op: &Op) {
        let defs: Vec<_> = op
            .accesses()
            .filter(|access| access.def && !self.before.is_zero(&access.place))
            .collect();
        let values: Vec<Value> = defs.iter().map(|def| self.stand_in(&def.place)).collect();
        let mut inst =
            Inst::new(op.opcode, values.iter().map(|&value| whole(Role::Def, value)).collect());
        inst.kind = if op.nature == Nature::Effect { InstKind::Opaque } else { InstKind::Pure };
        self.push(inst, None);
        self.forget(&op.forgets);
        for (def, value) in defs.into_iter().zip(values) {
            self.assign(&def.place, Some(whole(Role::Use, value)), true);
        }
    }

    /// The operands that matter, each with its location.
    fn bind<'o>(
        &mut self,
        before: &'o Op<'a>,
        after: &'o Op<'a>,
        reading: &'o Reading<'a>,
    ) -> Result<Vec<Bound<'o>>, Unsupported> {
        let explicit = reading.before.iter().zip(&reading.after).enumerate();
        let mut all: Vec<_> = explicit
            .filter_map(|(at, (old, new))| Some((Some(at), old.access()?, new.access()?)))
            .collect();
        for (at, old) in before.implicit.iter().enumerate().filter(|(_, old)| !old.marker) {
            // Whatever the text says, the hardware reads and writes the same physical registers.
            let new = match old.place.store {
                _ if old.tied.is_some() => after.implicit.iter().find(|new| new.tied == old.tied),
                Store::Physical(_) => Some(old),
                Store::Cell(_) => after.implicit.get(at).filter(|new| new.def == old.def),
            };
            all.push((
                None,
                old,
                new.ok_or_else(|| {
                    Unsupported::Rewritten(before.opcode.into(), after.opcode.into())
                })?,
            ));
        }
        // LLVM lets an early-clobber def share with an input that is undefined.
        let has_early = all.iter().any(|(_, _, new)| new.early);
        all.retain(|(_, old, new)| match old.def {
            true => !(self.before.is_zero(&old.place) && self.after.is_zero(&new.place)),
            false => !(has_early && old.place.undef && new.tied.is_none()),
        });
        let mut bound = Vec::with_capacity(all.len());
        for &(at, old, new) in &all {
            let width = old.place.width();
            let location = match (&reading.loaded, new.place.store) {
                (Some((loaded, address)), _) if at == Some(*loaded) => self.load(old, address)?,
                _ if new.folded => self.location(&new.place.slice(0, width), None),
                (_, Store::Cell(_)) if new.place.undef && !new.def => {
                    self.nowhere(width, "an undef operand")
                }
                _ => self.location(&new.place.narrowed(width), new.class),
            };
            let reuses =
                at.and_then(|def| all.iter().position(|(_, _, input)| input.tied == Some(def)));
            bound.push(Bound { before: old, after: new, location, reuses });
        }
        Ok(bound)
    }

    fn operand(
        &mut self,
        bound: &Bound,
        all: &[Bound],
        forgets: bool,
        loaded: bool,
    ) -> (Operand, bool) {
        let Bound { before, after, location, reuses } = *bound;
        let (role, in_memory) =
            (if before.def { Role::Def } else { Role::Use }, loaded || location.reg().is_none());
        // The constraint `reuse` asks for a register too, so a tie that holds in memory goes unsaid.
        let holds = reuses.is_none_or(|input| all[input].after.place.same(&after.place));
        let fixed = matches!(before.place.store, Store::Physical(_))
            && after.class.is_none()
            && !self.loose
            && reuses.is_none();
        if (bound.stays() && holds && !(forgets && before.def)) || (fixed && !bound.stays()) {
            let mut operand = self.variable(role, &before.place);
            let shares = all.iter().any(|other| {
                !other.before.def
                    && other.stays()
                    && other.before.place.meets(&before.place, self.before.tables)
            });
            operand.undef = before.place.undef && !before.def;
            operand.timing = if after.early && !shares { Timing::Early } else { operand.timing };
            return (operand, false);
        }
        let (mut operand, copied) = match before.def {
            true => {
                let (value, copied) = self.result(&before.place);
                (whole(role, value), copied)
            }
            false => (self.input(&before.place), false),
        };
        let class = after.class.or_else(|| {
            all.iter()
                .find(|def| def.reuses.is_some_and(|input| std::ptr::eq(&all[input], bound)))?
                .after
                .class
        });
        operand.constraint = match (reuses, location, class) {
            (Some(input), ..) if !(holds && in_memory) => Constraint::Reuse(input as u16),
            _ if in_memory => Constraint::Any,
            (_, Location::Reg(reg), _) if bound.stays() => Constraint::Fixed(reg),
            (.., Some(class)) => {
                self.location(&after.place.narrowed(before.place.width()), Some(class));
                Constraint::Class(
                    self.machine.class(class, (before.place.width(), before.place.members)),
                )
            }
            _ => Constraint::Reg,
        };
        if after.early && !(reuses.is_some() && in_memory) {
            operand.timing = Timing::Early;
        }
        (operand, copied)
    }

    pub fn paired(
        &mut self,
        before: &Op<'a>,
        after: &Op<'a>,
        readings: &[Reading<'a>],
        choice: usize,
    ) -> Result<(), Unsupported> {
        let reading = &readings[choice];
        let all = self.bind(before, after, reading)?;
        let loaded = |bound: &Bound| {
            reading.loaded.as_ref().is_some_and(|(at, _)| {
                reading.after[*at].access().is_some_and(|access| std::ptr::eq(access, bound.after))
            })
        };
        let (operands, copied): (Vec<Operand>, Vec<bool>) = all
            .iter()
            .map(|bound| self.operand(bound, &all, !before.forgets.is_empty(), loaded(bound)))
            .unzip();
        let mut inst = Inst::new(after.opcode, operands.clone());
        inst.call = before.mask.map(|mask| self.machine.mask(mask));
        let id =
            self.push(inst, Some(all.iter().map(|bound| bound.location).collect::<Locations>()));
        let origin = &mut self.origins.insts[id];
        origin.operands = all
            .iter()
            .map(|bound| {
                [
                    bound.before.span.clone(),
                    if std::ptr::eq(bound.before, bound.after) || loaded(bound) {
                        &after.span
                    } else {
                        &bound.after.span
                    }
                    .clone(),
                ]
            })
            .collect();
        (origin.readings, origin.doubtful) = (readings.len(), reading.doubtful);

        self.forget(&before.forgets);
        let mut defs: Vec<_> = all
            .iter()
            .zip(operands)
            .zip(copied)
            .filter(|((bound, _), _)| bound.before.def)
            .collect();
        // One that leaves the rest of its register undefined must not undo another.
        defs.sort_by_key(|((bound, _), _)| !bound.before.place.undef);
        let (mut old_cells, mut new_cells) = (Vec::new(), Vec::new());
        for ((bound, operand), copied) in defs {
            let (old, new) =
                (&bound.before.place, bound.after.place.narrowed(bound.before.place.width()));
            if let (true, Some(value)) = (copied, operand.value()) {
                self.assign(
                    &Place { undef: old.undef && !old_cells.contains(&old.store), ..old.clone() },
                    Some(whole(Role::Use, value)),
                    true,
                );
            }
            old_cells.push(old.store);
            new_cells.push(new);
        }
        for new in &new_cells {
            let alone = new_cells.iter().filter(|other| other.store == new.store).count() == 1;
            self.finish_write(&Place { undef: new.undef && alone, ..new.clone() });
        }
        Ok(())
    }
}
