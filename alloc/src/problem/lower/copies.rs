//! What is lowered to moves: pinned operands, copy instructions and block arguments.

use regproof_ir::{BlockId, Constraint, Location, Operand, Rest, Value, Var};

use super::{Lowering, Mention};
use crate::piece::{Hint, Use};
use crate::problem::blockers::Cause;
use crate::problem::liveness::Access;
use crate::problem::{Binding, Copy, Point, Write};
use crate::registers::Mask;

impl Lowering<'_, '_> {
    /// A use that any place will do for, as long as a move can reach the operand's part of it.
    fn soft(&self, value: Value, operand: &Operand, (from, to): (Point, Point), hint: Hint) -> Use {
        let allowed = self.allowed(value, operand, operand, Constraint::Any);
        Use { from, to, allowed, needs_register: false, weight: self.frequency, hint }
    }

    pub(super) fn copy_in(&mut self, value: Value, operand: &Operand, to: Binding, hint: Hint) {
        let (entry, part) = (self.step.entry(), operand.part);
        self.read(value, part, entry);
        let mut read = *operand;
        read.role = regproof_ir::Role::Use;
        self.out.uses.push((value, self.soft(value, &read, (entry, entry + 1), hint)));
        self.problem.copies.push(Copy {
            at: entry + 1,
            to,
            from: Binding::Value { value, part, at: entry },
            zeroes: false,
        });
    }

    pub(super) fn pinned(&mut self, mention: &Mention, location: Location, mentions: &[Mention]) {
        let (step, operand) = (self.step, mention.operand);
        self.problem.bindings.push(Binding::Pinned(location));
        let loaded = operand.value().filter(|_| operand.reads() && !operand.undef && !operand.new);
        if let Some(reg) = location.reg().filter(|&reg| !self.problem.machine.is_reserved(reg)) {
            let rewritten = mentions
                .iter()
                .any(|other| other.operand.writes() && other.operand.var == operand.var);
            let owner = loaded.filter(|_| !rewritten).map(|value| (value, operand.part));
            let points = [
                mention.at_early().then_some(step.early()),
                mention.at_late().then_some(step.late()),
            ];
            self.problem.blockers.events.extend(
                points.into_iter().flatten().map(|point| (point, Cause::Pinned(reg, owner))),
            );
        }
        if let Some(value) = loaded {
            self.copy_in(
                value,
                operand,
                Binding::Pinned(location),
                Hint::register(operand.part, location.reg()),
            );
        }
        if let Some(value) = operand.value().filter(|_| operand.writes()) {
            // A zeroing def is copied out with the zeros that it made.
            let (mut written, mut from) = (*operand, location);
            if let Some(whole) = location
                .reg()
                .filter(|_| operand.rest == Rest::Zeroing)
                .and_then(|reg| mention.zeroed_whole(self.problem, reg))
            {
                (written.part, written.rest, from) = (None, Rest::Preserving, Location::Reg(whole));
            }
            let replaces = self.write(value, mention, step.exit(), operand.rest);
            let span =
                (if replaces { step.exit() } else { step.early() }, step.entry().next_step());
            self.demand(
                value,
                self.soft(value, &written, span, Hint::register(written.part, from.reg())),
            );
            let to = Binding::Value { value, part: written.part, at: step.exit() };
            self.problem.copies.push(Copy {
                at: step.exit(),
                to,
                from: Binding::Pinned(from),
                zeroes: false,
            });
        }
    }

    /// A copy is always deleted, and becomes moves between wherever its values are.
    pub(super) fn copy(&mut self, mentions: &[Mention]) {
        let step = self.step;
        let bind = |operand: &Operand, at| match operand.var {
            Var::Value(value) => Binding::Value { value, part: operand.part, at },
            Var::Physical(reg) => Binding::Pinned(Location::Reg(reg)),
        };
        for pair in mentions.chunks(2) {
            let (def, source) = (pair[0].operand, pair[1].operand);
            let (to, from) = (bind(def, step.late()), bind(source, step.early()));
            let hint = |mine, other| match other {
                Binding::Value { value, part, at } => Hint::Value { value, at, mine, theirs: part },
                Binding::Pinned(location) => Hint::register(mine, location.reg()),
            };
            if let Some(value) = source.value().filter(|_| !source.undef) {
                self.read(value, source.part, step.early());
                self.demand(
                    value,
                    self.soft(value, source, (step.early(), step.late()), hint(source.part, to)),
                );
                def.value().inspect(|&other| {
                    self.affinity((value, source.part), (other, def.part), self.frequency)
                });
            }
            let zeroes = match def.var {
                Var::Value(value) => {
                    let replaces = self.write(value, &pair[0], step.late(), def.rest);
                    let span = (
                        if replaces { step.late() } else { step.early() },
                        step.entry().next_step(),
                    );
                    let needs_register = def.rest == Rest::Zeroing;
                    self.demand(
                        value,
                        Use { needs_register, ..self.soft(value, def, span, hint(def.part, from)) },
                    );
                    needs_register
                }
                Var::Physical(reg) => {
                    self.problem.blockers.events.push((step.late(), Cause::Pinned(reg, None)));
                    let register = &self.problem.machine[reg];
                    (register.footprint - register.units).intersects(&self.problem.physical.named)
                }
            };
            if zeroes || !source.undef {
                self.problem.copies.push(Copy {
                    at: step.late(),
                    to,
                    from: if source.undef { to } else { from },
                    zeroes,
                });
            }
            self.problem.bindings.extend([Binding::Pinned(Location::None); 2]);
        }
    }

    pub(super) fn edges(&mut self, block: BlockId) {
        let (function, span) = (self.problem.function, self.problem.layout.blocks[block].clone());
        let exit = span.end.previous();
        for &param in &function.blocks[block].params {
            let lanes = self.problem.table(self.problem.classes[param]).all_lanes;
            self.out.accesses.push((param, Access { at: span.start, needs: 0, kills: lanes }));
            self.out.writes.push((
                param,
                Write { at: span.start, lanes, replaces: true, inst: None, is_remat: false },
            ));
        }
        for edge in &function.blocks[block].succs {
            let (entry, weight) = (
                self.problem.layout.blocks[edge.target].start,
                self.problem.layout.edge_frequency(block, edge.target),
            );
            for (&arg, &param) in edge.args.iter().zip(&function.blocks[edge.target].params) {
                self.read(arg, None, exit);
                // Between tuples of different layouts, no lane can be moved without the others.
                let lanes = |value: Value| &self.problem.table(self.problem.classes[value]).lanes;
                if lanes(arg) != lanes(param) {
                    self.read(param, None, entry);
                }
                self.affinity((arg, None), (param, None), weight);
                for (value, from, other, at) in
                    [(arg, exit.step().entry(), param, entry), (param, entry, arg, exit)]
                {
                    let hint = Hint::Value { value: other, at, mine: None, theirs: None };
                    self.out.uses.push((
                        value,
                        Use {
                            from,
                            to: from + 1,
                            allowed: Mask::MAX,
                            needs_register: false,
                            weight: weight / 2.0,
                            hint,
                        },
                    ));
                }
            }
        }
    }
}
