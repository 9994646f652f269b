//! Translates the function of a dump whose tables have been checked.
//!
//! Values keep their numbers. Blocks keep their order, except that the entry moves to the front.

use index_vec::{IndexVec, index_vec};
use regalloc2::{Function as _, OperandConstraint, OperandKind, OperandPos, PReg, VReg};
use regproof_ir::{
    BlockId, ClassId, Constraint, Edge, Function, Inst, InstId, Operand, Reg, Role, Timing, Value,
};

use super::bad_dump::BadDump;
use crate::dump::{Dump, Opcode};
use crate::encoding::{CLASSES, OperandFields, class_of, inst_indices};
use crate::output::RegisterTable;

pub(super) struct Imported {
    pub function: Function,
    /// Our id for each of the dump's instructions.
    pub inst_ids: Vec<InstId>,
}

pub(super) fn import_function(dump: &Dump, registers: &RegisterTable) -> Result<Imported, BadDump> {
    let mut importer = Importer { dump, registers, classes: index_vec![None; dump.num_vregs] };
    let mut function = Function::default();
    let mut inst_ids = vec![InstId::new(0); dump.insts.len()];
    let frequencies = estimate_frequencies(dump);

    let entry = dump.entry_block.index();
    let mut order: Vec<usize> = (0..dump.blocks.len()).collect();
    order[..=entry].rotate_right(1);
    for block in order {
        let indices = inst_indices(dump.blocks[block]);
        let mut insts = Vec::with_capacity(indices.len());
        for index in indices {
            inst_ids[index] = function.insts.next_idx() + insts.len();
            insts.push(importer.inst(index)?);
        }
        let params = importer.values(&dump.block_params_in[block])?;
        let mut succs = Vec::with_capacity(dump.block_succs[block].len());
        for (target, args) in dump.block_succs[block].iter().zip(&dump.block_params_out[block]) {
            succs.push(Edge {
                target: block_id(target.index(), entry),
                args: importer.values(args)?,
            });
        }
        let id = function.push_block(params, insts, succs);
        debug_assert_eq!(id, block_id(block, entry));
        function.blocks[id].frequency = frequencies[block];
    }

    // A value that nothing names still needs an entry, and any class will do.
    function.values =
        importer.classes.into_iter().map(|class| class.unwrap_or(ClassId::new(0))).collect();
    Ok(Imported { function, inst_ids })
}

/// Our id for the dump's block of this index, once the entry has moved to the front.
fn block_id(block: usize, entry: usize) -> BlockId {
    if block == entry {
        BlockId::new(0)
    } else if block < entry {
        BlockId::new(block + 1)
    } else {
        BlockId::new(block)
    }
}

struct Importer<'a> {
    dump: &'a Dump,
    registers: &'a RegisterTable,
    /// The class of each value that has been met. regalloc2 repeats it wherever the value stands.
    classes: IndexVec<Value, Option<ClassId>>,
}

impl Importer<'_> {
    fn value(&mut self, vreg: usize, class: usize) -> Result<Value, BadDump> {
        if vreg >= self.classes.len() || class >= CLASSES.len() {
            return Err(BadDump::BadValue(vreg));
        }
        let value = Value::new(vreg);
        let class = ClassId::new(class);
        if self.classes[value].is_some_and(|earlier| earlier != class) {
            return Err(BadDump::BadValue(vreg));
        }
        self.classes[value] = Some(class);
        Ok(value)
    }

    fn values(&mut self, vregs: &[VReg]) -> Result<Vec<Value>, BadDump> {
        let mut values = Vec::with_capacity(vregs.len());
        for &vreg in vregs {
            values.push(self.value(vreg.vreg(), class_of(vreg))?);
        }
        Ok(values)
    }

    fn register(&self, preg: PReg) -> Reg {
        self.registers[preg.index()].expect("every register that the dump names is declared")
    }

    fn inst(&mut self, index: usize) -> Result<Inst, BadDump> {
        let data = &self.dump.insts[index];
        let mut operands = Vec::with_capacity(data.operands.len());
        for (position, &operand) in data.operands.iter().enumerate() {
            let fields = OperandFields::of(operand);
            let Some(constraint) = fields.constraint else {
                return Err(BadDump::BadOperand { inst: index, operand: position });
            };
            operands.push(self.operand(&fields, self.constraint(constraint))?);
        }
        let opcode = match data.op {
            Opcode::Op => "op",
            Opcode::Ret => "ret",
            Opcode::Branch => "branch",
        };
        let mut inst = Inst::new(opcode, operands);
        inst.clobbers = data.clobbers.into_iter().map(|preg| self.register(preg)).collect();
        Ok(inst)
    }

    fn constraint(&self, constraint: OperandConstraint) -> Constraint {
        match constraint {
            OperandConstraint::Any => Constraint::Any,
            OperandConstraint::Reg => Constraint::Reg,
            OperandConstraint::Stack => Constraint::Stack,
            OperandConstraint::FixedReg(preg) => Constraint::Fixed(self.register(preg)),
            // Both come from a few bits, so they fit.
            OperandConstraint::Limit(limit) => Constraint::Limit(limit as u16),
            OperandConstraint::Reuse(index) => Constraint::Reuse(index as u16),
        }
    }

    fn operand(
        &mut self,
        fields: &OperandFields,
        constraint: Constraint,
    ) -> Result<Operand, BadDump> {
        let role = match fields.kind {
            OperandKind::Use => Role::Use,
            OperandKind::Def => Role::Def,
        };
        let mut operand = match constraint {
            Constraint::Fixed(reg) if fields.has_no_value() => Operand::physical(role, reg),
            _ => Operand::new(role, self.value(fields.vreg, fields.class)?, constraint),
        };
        operand.timing = match fields.position {
            OperandPos::Early => Timing::Early,
            OperandPos::Late => Timing::Late,
        };
        Ok(operand)
    }
}

/// A dump has no frequencies. Each loop that a block lies in, going by the order of the blocks
/// as Ion does, makes it four times as hot, up to six loops. A cold block gets 0.
fn estimate_frequencies(dump: &Dump) -> Vec<u32> {
    // A loop runs from its header to the last block that branches back to it.
    let mut loop_end: Vec<Option<usize>> = vec![None; dump.blocks.len()];
    for (block, succs) in dump.block_succs.iter().enumerate() {
        for succ in succs {
            if succ.index() <= block {
                loop_end[succ.index()] = Some(block);
            }
        }
    }
    let mut frequencies = Vec::with_capacity(dump.blocks.len());
    let mut ends_of_open_loops: Vec<usize> = Vec::new();
    for (block, end) in loop_end.into_iter().enumerate() {
        ends_of_open_loops.retain(|&end| end >= block);
        if let Some(end) = end {
            ends_of_open_loops.push(end);
        }
        if dump.is_block_cold(regalloc2::Block::new(block)) {
            frequencies.push(0);
        } else {
            frequencies.push(4_u32.pow(ends_of_open_loops.len().min(6) as u32));
        }
    }
    frequencies
}
