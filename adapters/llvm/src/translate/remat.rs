//! Rematerializable ops. Each from before the pass is deleted, and each from after is a remat.
//!
//! One with no inputs is a constant, known by its spelling or, where an allocator may respell it,
//! by its value. One with inputs repeats the op from before that has its tag.

use regproof_ir::{Constraint, Inst, InstKind, Location, Operand, Role};

use super::machine::Extra;
use super::model::{Model, Repeated};
use super::original::whole;
use super::place::Store;
use super::step::{self, Access, Op, all_match};
use crate::Unsupported;
use crate::target::Literal;

fn result<'o>(op: &'o Op) -> &'o Access {
    op.operands[0].access().expect("a rematerializable op starts with its def")
}

fn inputs<'o>(op: &'o Op) -> impl Iterator<Item = &'o Access> {
    op.accesses().filter(|access| !access.def)
}

/// The value of an entry of the constant pool, if all its bits are alike.
fn uniform(operand: &str) -> Option<i64> {
    let value = operand.split_once("constant ")?.1;
    let elements = value.split_once("> ").map_or(value, |(_, elements)| elements);
    let mut numbers = elements
        .split(',')
        .filter_map(|element| element.trim_end_matches(['>', ')']).rsplit(' ').next());
    match numbers.clone().all(|number| {
        ["zeroinitializer", "0.000000e+00", "0xH0000", "0xL00000000000000000000000000000000"]
            .contains(&number)
    }) {
        true => Some(0),
        false => numbers.all(|number| number == "-1").then_some(-1),
    }
}

impl<'s, 'a> Model<'s, 'a> {
    fn constraint(&mut self, access: &Access, anywhere: bool) -> Constraint {
        match access.class.filter(|_| !anywhere) {
            Some(class) => Constraint::Class(
                self.machine.class(class, (access.place.width(), access.place.members)),
            ),
            None => Constraint::Any,
        }
    }

    /// The instruction for an op, given its def and any inputs.
    fn remat_inst(&mut self, op: &Op, operands: Vec<Operand>) -> Inst {
        let mut inst = Inst::new(op.opcode, operands);
        for def in op.implicit.iter().filter(|access| access.def && !access.marker) {
            if let Store::Physical(reg) = def.place.store {
                inst.clobbers.push(self.machine.register(reg, def.place.width()));
            }
        }
        let immediate =
            op.operands.get(1).and_then(|operand| operand.literal()?.parse::<i64>().ok());
        let literal =
            self.before.tables.arch.literal(op.opcode).and_then(|literal| match literal {
                Literal::Immediate => immediate,
                Literal::Unsigned32 => immediate.map(|immediate| immediate & 0xffff_ffff),
                Literal::Always(value) => Some(value),
            });
        (inst.kind, inst.immediate) = match literal {
            Some(value) if inst.operands.len() == 1 => (InstKind::Constant, Some(value)),
            _ => {
                let word = |operand: &step::Operand| {
                    operand.access().map_or_else(
                        || operand.literal().unwrap_or_default().into(),
                        |access| format!("{:?}", access.place.store),
                    )
                };
                let spelling = op.operands[1..].iter().map(word).collect::<Vec<_>>().join(", ");
                let next = self.symbols.len() as i64;
                (InstKind::Remat, Some(*self.symbols.entry(spelling).or_insert(next)))
            }
        };
        inst
    }

    pub fn original_remat(&mut self, op: &Op) {
        let (def, mut operands) = (result(op), Vec::new());
        let (value, copied) = self.result(&def.place);
        // A load may be repeated as another instruction's memory operand.
        operands.push(Operand::new(
            Role::Def,
            value,
            self.constraint(def, self.loose || op.form.load),
        ));
        for input in inputs(op).filter(|_| self.before.has_inputs(op)) {
            let mut operand = self.input(&input.place);
            operand.constraint = self.constraint(input, self.loose);
            operands.push(operand);
        }
        let inst = self.remat_inst(op, operands);
        let id = self.push(inst, None);
        self.original_ids.insert(op.span.start, id);
        self.forget(&op.forgets);
        if copied {
            self.assign(&def.place, Some(whole(Role::Use, value)), true);
        }
    }

    /// Repeats `original`, which has inputs, with those of `op`.
    fn repeat_original(&mut self, original: &Op, op: &Op, to: Location) {
        let mut locations = vec![to];
        let mut theirs = inputs(op);
        for old in inputs(original) {
            locations.push(match theirs.next() {
                Some(new) if new.place.undef && self.loose => {
                    self.nowhere(old.place.width(), "an undef operand")
                }
                Some(new) => self.location(&new.place.narrowed(old.place.width()), old.class),
                None => Location::None,
            });
        }
        self.repeat(Repeated::Original(original.span.start), locations);
    }

    fn repeat_constant(&mut self, op: &Op, to: Location, anywhere: bool) {
        let def = result(op);
        let value = self.value((def.place.width(), def.place.members), "another constant");
        let operand = Operand::new(Role::Def, value, self.constraint(def, anywhere));
        let inst = self.remat_inst(op, vec![operand]);
        self.constants.push(inst);
        self.repeat(Repeated::Constant(self.constants.len() - 1), [to]);
    }

    pub fn added_remat(&mut self, op: &Op) -> Result<(), Unsupported> {
        let is_original = |other: &&&Op| {
            (op.tag.is_none() || other.tag == op.tag)
                && other.opcode == op.opcode
                && self.before.has_inputs(other)
                && all_match(&other.operands, &op.operands)
        };
        let has_inputs = self.after.has_inputs(op);
        let originals: Vec<&Op> = self
            .originals
            .iter()
            .filter(|_| has_inputs || (op.tag.is_some() && inputs(op).next().is_some()))
            .filter(is_original)
            .copied()
            .collect();
        let def = result(op);
        let to = self.location(&def.place, def.class);
        match originals[..] {
            [original] => self.repeat_original(original, op, to),
            [] if has_inputs => self.stranger(op),
            [] => self.repeat_constant(op, to, to.reg().is_none()),
            _ => return Err(Unsupported::Ambiguous(op.opcode.into())),
        }
        self.finish_write(&def.place);
        Ok(())
    }

    /// The location of an operand that an op now loads from `address`, where before the pass a
    /// rematerializable op gave it.
    pub fn load(
        &mut self,
        operand: &Access,
        address: &[step::Operand<'a>],
    ) -> Result<Location, Unsupported> {
        let width = operand.place.width();
        let loads = self
            .originals
            .iter()
            .copied()
            .filter(|op| op.form.load && all_match(&op.operands[1..], address));
        let mut loads: Vec<&Op> = loads.collect();
        let gives = |op: &Op| result(op).place.store == operand.place.store;
        loads.sort_by_key(|op| (!gives(op), result(op).place.width() != width));
        let literal = address[3]
            .literal()
            .and_then(uniform)
            .filter(|_| !loads.first().is_some_and(|op| gives(op)));
        let memory = self.extra(Extra::Memory, width);
        match (literal, loads.first()) {
            (Some(value), _) => self.write_literal(memory, width, value),
            (None, None) => return Ok(self.extra(Extra::Nothing, width)),
            (None, Some(&original)) => {
                let op = Op {
                    operands: [&original.operands[..1], address].concat(),
                    ..original.clone()
                };
                let to = self.extra(Extra::Memory, result(original).place.width());
                match self.before.has_inputs(original) {
                    true if loads.len() > 1 && !gives(original) => {
                        return Err(Unsupported::Ambiguous(op.opcode.into()));
                    }
                    true => self.repeat_original(original, &op, to),
                    false if self.after.has_inputs(&op) => {
                        return Ok(self.extra(Extra::Nothing, width));
                    }
                    false => self.repeat_constant(&op, to, true),
                }
            }
        }
        Ok(memory)
    }
}
