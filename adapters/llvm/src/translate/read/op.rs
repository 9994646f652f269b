//! Reads one instruction as an op.

use super::literal::literal;
use crate::mir::{self, Frame, Function, Inst, Register};
use crate::tables::{OperandInfo, RegisterClassId, Tables};
use crate::translate::cells::Cells;
use crate::translate::place::{CellId, Place, Storage};
use crate::translate::step::{Access, Op, OpKind, Operand};
use crate::unsupported::Unsupported;

/// Their operands may be anywhere at all, or are not read where they stand.
const UNMODELLED: [&str; 7] =
    ["PHI", "REG_SEQUENCE", "INSERT_SUBREG", "STATEPOINT", "STACKMAP", "PATCHPOINT", "FAULTING_OP"];

/// The words of a memory operand that forbid a pass to delete its access.
const ORDERINGS: [&str; 4] = ["volatile", "monotonic", "acquire", "seq_cst"];

/// The memory that never changes while a function runs.
const CONSTANT_MEMORY: [&str; 3] = ["constant-pool", "got", "jump-table"];

/// Which rematerializable instructions a pass may repeat.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remats {
    All,
    WithoutInputs,
}

impl Remats {
    /// A pass repeats an instruction that has inputs only while there are virtual registers.
    pub fn of_pass_on(before: &Function) -> Self {
        if before.has_virtual_registers() { Self::All } else { Self::WithoutInputs }
    }
}

/// What it takes to read the instructions of one function.
pub struct Reader<'a> {
    pub tables: &'static Tables,
    pub function: &'a Function<'a>,
    pub cells: Cells<'a>,
    pub remats: Remats,
}

impl<'a> Reader<'a> {
    pub fn op(&self, inst: &Inst<'a>) -> Result<Op<'a>, Unsupported> {
        let form = match self.tables.form(inst.opcode) {
            Some(form) if !UNMODELLED.contains(&inst.opcode) => form,
            _ => return Err(Unsupported::Opcode(inst.opcode.into())),
        };
        let mut op = Op {
            opcode: inst.opcode,
            form,
            kind: OpKind::Effect,
            operands: Vec::with_capacity(inst.operands.len()),
            implicit: Vec::new(),
            mask: None,
            forgets: Vec::new(),
            targets: Vec::new(),
            tag: inst.tag,
            span: inst.span.clone(),
        };
        self.read_operands(&mut op, inst)?;
        // The implicit operands of these are their real arguments and results.
        if !(inst.is_inline_assembly() || form.call || form.returns) {
            self.find_markers(&mut op);
        }
        self.fold_spill_slot(&mut op, inst)?;
        op.kind = self.kind(&op, inst);
        Ok(op)
    }

    fn read_operands(&self, op: &mut Op<'a>, inst: &Inst<'a>) -> Result<(), Unsupported> {
        let is_assembly = inst.is_inline_assembly();
        // In inline assembly, a flag gives the class of the registers that follow it.
        let mut assembly_class = None;
        // Where each of the instruction's operands is among the op's explicit ones, for its ties.
        let mut positions = Vec::with_capacity(inst.operands.len());
        for (index, operand) in inst.operands.iter().enumerate() {
            positions.push(op.operands.len());
            let Some(register) = &operand.register else {
                if is_assembly && let Some((_flag, comment)) = operand.text.split_once("/* ") {
                    assembly_class = self.class_in_comment(comment);
                }
                self.read_literal(op, inst, operand.text);
                continue;
            };
            let info = if register.implicit { None } else { op.form.operands.get(index) };
            let mut access = self.access(operand, register, info)?;
            access.tied = access.tied.and_then(|def| positions.get(def).copied());
            if register.implicit {
                op.implicit.push(access);
                continue;
            }
            access.class = access.class.or(assembly_class);
            // A class may be narrower than its registers, as that of a scalar in a vector register.
            if let Some(class) = access.class {
                access.place = access.place.narrowed(self.tables.classes[class].bytes);
            }
            op.operands.push(Operand::Register(access));
        }
        Ok(())
    }

    /// A register operand, with what its text says of it and what the tables do.
    fn access(
        &self,
        operand: &mir::Operand,
        register: &Register,
        info: Option<&OperandInfo>,
    ) -> Result<Access, Unsupported> {
        let mut access = Access::read(self.cells.place(register)?, operand.span.clone());
        access.def = register.def;
        access.early_clobber = register.early_clobber;
        access.tied = register.tied;
        if let Some(info) = info {
            access.early_clobber |= info.early_clobber;
            access.tied = access.tied.or(info.tied);
            access.class = info.class();
        }
        Ok(access)
    }

    /// The class in llc's comment on a flag of inline assembly: `KIND:CLASS */`.
    fn class_in_comment(&self, comment: &str) -> Option<RegisterClassId> {
        let (_kind, rest) = comment.split_once(':')?;
        self.tables.class(&rest.split(' ').next()?.to_ascii_lowercase())
    }

    /// Adds an operand that is no register.
    fn read_literal(&self, op: &mut Op<'a>, inst: &Inst, text: &'a str) {
        if text.starts_with("CustomRegMask(") || self.tables.masks.contains_key(text) {
            op.mask = Some(text);
        }
        // Any other instruction that names a block only takes its address.
        let may_branch = op.form.terminator || inst.is_inline_assembly();
        if may_branch && let Some(block) = self.function.block(text) {
            op.targets.push(block);
        }
        op.operands.push(Operand::Literal(literal(self.function, text)));
    }

    /// Sets [`Access::marker`] and [`Op::forgets`].
    fn find_markers(&self, op: &mut Op) {
        for index in 0..op.implicit.len() {
            op.implicit[index].marker = self.is_marker(op, &op.implicit[index]);
        }
        for def in op.implicit.iter().filter(|access| access.marker && access.def) {
            // With a use beside it, the def says that the rest of the register is kept.
            let is_kept = op
                .implicit
                .iter()
                .any(|other| !other.def && other.place.storage == def.place.storage);
            if !is_kept && let Some(reg) = def.place.register() {
                op.forgets.push(reg);
            }
        }
    }

    fn is_marker(&self, op: &Op, implicit: &Access) -> bool {
        let declared = if implicit.def { &op.form.implicit_defs } else { &op.form.implicit_uses };
        let is_declared = implicit.place.register().is_some_and(|reg| declared.contains(&reg));
        if is_declared || implicit.tied.is_some() {
            return false;
        }
        op.explicit_accesses().any(|explicit| {
            explicit.place.storage == implicit.place.storage
                || explicit.place.overlaps(&implicit.place, self.tables)
        })
    }

    /// Puts the access to a spill slot in place of its address, so that the op has the operands of
    /// the one that works on a register.
    fn fold_spill_slot(&self, op: &mut Op<'a>, inst: &Inst) -> Result<(), Unsupported> {
        let Some((start, slot)) = self.find_spill_slot(inst) else { return Ok(()) };
        let target = self.tables.target;
        let not_modelled = || Unsupported::SlotAddress(inst.opcode.into());
        let following: Vec<&str> = inst.operands[start + 1..].iter().map(|it| it.text).collect();
        let address = target.slot_address(&following).ok_or_else(not_modelled)?;
        let end = start + address.operands;
        if !(op.form.load || op.form.store) || end > op.operands.len() {
            return Err(not_modelled());
        }

        // The width is not known yet, so the place runs to the end of the slot.
        let bytes = address.offset..self.cells[slot].bytes.max(address.offset + 1);
        let place = Place::new(Storage::Cell(slot), bytes);
        let span = inst.operands[start].span.clone();
        let read = Access { folded: true, ..Access::read(place.clone(), span.clone()) };
        let write = Access { def: true, ..read.clone() };
        let writes_slot =
            start == 0 && op.form.store && !op.form.call && !target.stores_elsewhere(op.opcode);
        let accesses = if !writes_slot {
            vec![read]
        } else if op.form.load {
            vec![write, Access { tied: Some(0), ..read }]
        } else {
            vec![write]
        };
        op.operands.splice(start..end, accesses.into_iter().map(Operand::Register));

        // A store of an immediate is a constant that has been rematerialized into its slot.
        if let Some(opcode) = target.stored_constant(op.opcode) {
            op.opcode = opcode;
            op.form = self.tables.form(opcode).expect("a target names its own opcodes");
            let class = op.form.operands[0].class().expect("a constant's def has a class");
            let written = place.slice(0, self.tables.classes[class].bytes);
            op.operands[0] = Operand::Register(Access::write(written, span));
        }
        Ok(())
    }

    /// The index of the first operand that names a spill slot, and the slot.
    fn find_spill_slot(&self, inst: &Inst) -> Option<(usize, CellId)> {
        for (index, operand) in inst.operands.iter().enumerate() {
            if let Some(slot) = self.cells.slot(operand.text) {
                return Some((index, slot));
            }
        }
        None
    }

    fn kind(&self, op: &Op, inst: &Inst) -> OpKind {
        if has_effect(op, inst) {
            OpKind::Effect
        } else if self.may_be_repeated(op, inst) {
            OpKind::Remat
        } else {
            OpKind::Pure
        }
    }

    /// Whether an op that has no effect may be rematerialized.
    fn may_be_repeated(&self, op: &Op, inst: &Inst) -> bool {
        let Some(Operand::Register(first)) = op.operands.first() else { return false };
        if !op.form.remat || !first.def || first.place.is_zero(self.tables) {
            return false;
        }
        let has_one_result = op.explicit_accesses().filter(|access| access.def).count() == 1;
        let has_tie = op.accesses().any(|access| access.tied.is_some());
        if !has_one_result || has_tie || op.folded_slot().is_some() {
            return false;
        }
        if op.form.load && !is_invariant(inst.memory, &self.function.frame) {
            return false;
        }
        self.remats == Remats::All || !op.has_inputs(self.tables)
    }
}

/// Whether an op does something that shows elsewhere than in registers and spill slots.
fn has_effect(op: &Op, inst: &Inst) -> bool {
    let form = op.form;
    form.call
        || form.terminator
        || form.effects
        || (form.store && op.folded_slot().is_none())
        || inst.is_inline_assembly()
        || op.opcode.ends_with("_LABEL")
        || inst.memory.split(['(', ' ']).any(|word| ORDERINGS.contains(&word))
}

/// Whether the memory operands of a load say that it reads memory that nothing changes.
fn is_invariant(memory: &str, frame: &Frame) -> bool {
    let has_several = memory.contains("), (");
    if has_several {
        return false;
    }
    let (flags, source) = memory.split_once(" from ").unwrap_or((memory, ""));
    flags.contains("invariant ")
        || CONSTANT_MEMORY.iter().any(|name| source.starts_with(name))
        || frame.fixed_object(source).is_some_and(|argument| argument.immutable)
}
