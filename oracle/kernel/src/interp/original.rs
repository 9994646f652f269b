//! The storage of the original program, on concrete bytes.

use regproof_ir::{Edge, Function, Inst, Machine, Operand, Reg, Rest, UnitSet, Value, Var, abi};
use rustc_hash::FxHashMap;

use super::bytes::{destroyed_by, register_addresses, span_addresses};
use crate::subject::Subject;

/// A def of an instruction, with the bytes that it gets.
pub struct Def<'a, B> {
    /// The instruction.
    pub inst: &'a Inst,
    /// Its operand.
    pub operand: &'a Operand,
    /// The bytes, with `None` for each that is undefined.
    pub bytes: Vec<Option<B>>,
}

/// The values and physical registers of the original program. A byte is a `B`, or `None` where it
/// is undefined. The type of a byte is open so that the oracle that runs real code can use this too.
pub struct Original<'a, B> {
    machine: &'a Machine,
    function: &'a Function,
    zero: B,
    /// A value that is not here is undefined.
    values: FxHashMap<Value, Vec<Option<B>>>,
    physical: Vec<Option<B>>,
}

impl<'a, B: Copy> Original<'a, B> {
    /// The state on entry, with nothing defined. `zero` is the byte that a zeroing write leaves.
    pub fn new(subject: &Subject<'a>, zero: B) -> Self {
        let machine = subject.machine();
        Self {
            machine,
            function: subject.function(),
            zero,
            values: FxHashMap::default(),
            physical: vec![None; machine.register_bytes() as usize],
        }
    }

    /// Defines all the bytes of the physical registers, in the order of their addresses.
    pub(super) fn set_all_registers(&mut self, bytes: impl Iterator<Item = B>) {
        for (slot, byte) in self.physical.iter_mut().zip(bytes) {
            *slot = Some(byte);
        }
    }

    /// Sets a physical register's own bytes, and no others.
    pub fn set_register(&mut self, reg: Reg, bytes: &[Option<B>]) {
        for (at, &byte) in register_addresses(self.machine, reg).zip(bytes) {
            self.physical[at] = byte;
        }
    }

    /// The values that have been touched so far, in no order.
    pub(super) fn values(&self) -> impl Iterator<Item = (Value, &[Option<B>])> {
        self.values.iter().map(|(&value, bytes)| (value, &bytes[..]))
    }

    /// The bytes that an operand must find. For a def or an `undef` use, any will do.
    pub fn read(&mut self, operand: &Operand) -> Vec<Option<B>> {
        let part = self.function.operand_bytes(self.machine, operand);
        if operand.undef || !operand.reads() {
            return vec![None; part.len()];
        }
        match operand.var {
            Var::Value(value) => {
                self.whole_value(value)[part.start as usize..part.end as usize].to_vec()
            }
            Var::Physical(reg) => {
                register_addresses(self.machine, reg).map(|at| self.physical[at]).collect()
            }
        }
    }

    /// Forgets the physical registers that an instruction destroys.
    pub fn clobber(&mut self, inst: &Inst) {
        self.forget(destroyed_by(self.machine, inst));
    }

    /// Forgets what these units of the physical registers hold.
    pub fn forget(&mut self, units: UnitSet) {
        for unit in units.iter() {
            self.physical[span_addresses(self.machine.units()[unit])].fill(None);
        }
    }

    /// Does the defs of a packet.
    pub fn write(&mut self, defs: &[Def<B>]) {
        // Two defs may write two parts of one value, and neither must undefine the other's.
        for def in defs {
            self.write_around(def.inst, def.operand);
        }
        for Def { operand: def, bytes, .. } in defs {
            match def.var {
                Var::Value(value) => {
                    let start = self.function.operand_bytes(self.machine, def).start as usize;
                    self.whole_value(value)[start..start + bytes.len()].copy_from_slice(bytes);
                }
                Var::Physical(reg) => self.set_register(reg, bytes),
            }
        }
    }

    /// What a def does to the bytes around its own. It may hit its own too, which are written next.
    /// The validator makes `rest` preserving for a def of a whole value.
    fn write_around(&mut self, inst: &Inst, def: &Operand) {
        let zero = self.zero;
        let fill = |bytes: &mut [Option<B>], rest: Rest| match rest {
            Rest::Preserving => {}
            Rest::Zeroing => bytes.fill(Some(zero)),
            Rest::Undefining => bytes.fill(None),
        };
        match def.var {
            Var::Value(value) => fill(self.whole_value(value), def.rest),
            Var::Physical(reg) => {
                for &(span, rest) in &self.machine[reg].side_effects {
                    let rest = abi::rest_after_def(inst, def, rest);
                    fill(&mut self.physical[span_addresses(span)], rest);
                }
            }
        }
    }

    /// Passes an edge's arguments, all at once.
    pub fn take(&mut self, edge: &Edge) {
        let args: Vec<_> = edge.args.iter().map(|&arg| self.whole_value(arg).clone()).collect();
        for (&param, bytes) in self.function.blocks[edge.target].params.iter().zip(args) {
            self.values.insert(param, bytes);
        }
    }

    fn whole_value(&mut self, value: Value) -> &mut Vec<Option<B>> {
        let bytes = self.function.var_bytes(self.machine, Var::Value(value));
        self.values.entry(value).or_insert_with(|| vec![None; bytes as usize])
    }
}
