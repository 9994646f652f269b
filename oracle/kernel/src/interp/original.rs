//! The state of the unallocated program, on concrete bytes.

use regproof_ir::{Edge, Function, Inst, Machine, Operand, Reg, Rest, Span, UnitSet, Value, Var};
use rustc_hash::FxHashMap;

use crate::Subject;

/// The values and physical registers of the unallocated program. A byte is a `B`, or `None` where
/// it is undefined.
pub struct Original<'a, B> {
    machine: &'a Machine,
    function: &'a Function,
    zero: B,
    pub(super) values: FxHashMap<Value, Vec<Option<B>>>,
    pub(super) physical: Vec<Option<B>>,
}

fn span_bytes(span: Span) -> std::ops::Range<usize> {
    span.start as usize..(span.start + span.bytes) as usize
}

pub(super) fn register_bytes(machine: &Machine, reg: Reg) -> impl Iterator<Item = usize> {
    machine[reg].spans.iter().copied().flat_map(span_bytes)
}

pub(super) fn unit_bytes(machine: &Machine, units: UnitSet) -> Vec<usize> {
    units.iter().flat_map(|unit| span_bytes(machine.units()[unit])).collect()
}

pub(super) fn destroyed_by(machine: &Machine, inst: &Inst) -> UnitSet {
    let mut units = machine.clobbered_by(inst);
    machine.scratch().iter().for_each(|&reg| units |= machine[reg].units);
    units
}

impl<'a, B: Copy> Original<'a, B> {
    /// The state on entry, with nothing defined.
    pub fn new(&Subject { machine, function, .. }: &Subject<'a>, zero: B) -> Self {
        let physical = vec![None; machine.register_bytes() as usize];
        Self { machine, function, zero, values: FxHashMap::default(), physical }
    }

    fn whole_value(&mut self, value: Value) -> &mut Vec<Option<B>> {
        let bytes = self.function.var_bytes(self.machine, Var::Value(value));
        self.values.entry(value).or_insert_with(|| vec![None; bytes as usize])
    }

    /// The bytes that an operand must find.
    pub fn read(&mut self, operand: &Operand) -> Vec<Option<B>> {
        let part = self.function.operand_bytes(self.machine, operand);
        match operand.var {
            _ if operand.undef || !operand.reads() => vec![None; part.len()],
            Var::Value(value) => {
                self.whole_value(value)[part.start as usize..part.end as usize].to_vec()
            }
            Var::Physical(reg) => {
                register_bytes(self.machine, reg).map(|at| self.physical[at]).collect()
            }
        }
    }

    /// Forgets the physical registers that an instruction destroys.
    pub fn clobber(&mut self, inst: &Inst) {
        for at in unit_bytes(self.machine, destroyed_by(self.machine, inst)) {
            self.physical[at] = None;
        }
    }

    /// Does the defs of a packet: first what they do to the rest, then their own bytes.
    pub fn write(&mut self, defs: &[(&Operand, Vec<Option<B>>)]) {
        let Self { machine, function, zero, .. } = *self;
        let filler = |rest| (rest == Rest::Zeroing).then_some(zero);
        for (operand, _) in defs {
            match operand.var {
                Var::Value(value) if operand.rest != Rest::Preserving => {
                    self.whole_value(value).fill(filler(operand.rest))
                }
                Var::Value(_) => {}
                Var::Physical(reg) => {
                    for &(span, rest) in &machine[reg].side_effects {
                        self.physical[span_bytes(span)].fill(filler(rest));
                    }
                }
            }
        }
        for (operand, bytes) in defs {
            match operand.var {
                Var::Value(value) => {
                    let start = function.operand_bytes(machine, operand).start as usize;
                    self.whole_value(value)[start..][..bytes.len()].copy_from_slice(bytes);
                }
                Var::Physical(reg) => self.set_register(reg, bytes),
            }
        }
    }

    /// Sets a physical register's own bytes, and no others.
    pub fn set_register(&mut self, reg: Reg, bytes: &[Option<B>]) {
        register_bytes(self.machine, reg)
            .zip(bytes)
            .for_each(|(at, byte)| self.physical[at] = *byte);
    }

    /// Passes an edge's arguments.
    pub fn take(&mut self, edge: &Edge) {
        let args: Vec<_> = edge.args.iter().map(|&arg| self.whole_value(arg).clone()).collect();
        self.values.extend(self.function.blocks[edge.target].params.iter().copied().zip(args));
    }
}
