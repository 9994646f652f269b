//! Turns a dump into a case. A dump is a user's file, so none of its indices or bits is trusted.
//!
//! Registers keep regalloc2's names, such as `p3i`. A spill slot is taken to be 8 bytes, and a
//! register to be as wide as its class's slots.

use std::cell::RefCell;
use std::sync::Arc;

use index_vec::{IndexVec, index_vec};
use regalloc2::{Output, PReg, PRegSet, VReg};
use regproof_ir::syntax::{self, Declaration, Shape};
use regproof_ir::{
    BlockId, Case, ClassId, Constraint, Edge, Function, Inst, InstId, Machine, Operand, ReadError,
    Reg, Role, Timing, Value,
};

use super::dump::{Dump, Opcode};
use super::output::{Places, register_index};

const SLOT_BYTES: u32 = 8;
const CLASS_NAMES: [&str; 3] = ["int", "float", "vector"];
const MAX_VALUES: usize = 1 << 22;

#[derive(Debug, thiserror::Error)]
enum BadDump {
    #[error("its tables of blocks differ in length")]
    Tables,
    #[error("block {0} is out of range")]
    NoSuchBlock(usize),
    #[error("the instructions of block {0} do not follow those of the block before")]
    BlockRange(usize),
    #[error(
        "block {0} must end in a branch if it has successors and a return if not, and hold no other"
    )]
    Terminator(usize),
    #[error("it needs three spill slot sizes, each at most 128")]
    SlotSizes,
    #[error("it claims {0} values, and the limit is {MAX_VALUES}")]
    TooManyValues(usize),
    #[error("v{0} is past the dump's count of values, or has no class or two")]
    BadValue(usize),
    #[error("operand {1} of instruction {0} is not a valid encoding")]
    BadOperand(usize, usize),
    #[error(
        "{0} is allocatable, and also a scratch register, a fixed stack slot or a non-allocatable operand"
    )]
    Allocatable(PReg),
    #[error("it names a register of a fourth class")]
    FourthClass,
    #[error("v{0} is used where its def does not dominate, or has several defs")]
    NotSsa(usize),
}

/// The fields of an operand. Its own accessors panic on bits that encode nothing.
struct Fields {
    vreg: usize,
    class: usize,
    late: bool,
    is_use: bool,
    constraint: usize,
}

impl Fields {
    fn of(operand: regalloc2::Operand) -> Self {
        let field = |shift: u32, bits: u32| (operand.bits() >> shift & ((1 << bits) - 1)) as usize;
        Self {
            vreg: field(0, 32),
            class: field(32, 2),
            late: field(34, 1) == 1,
            is_use: field(35, 1) == 1,
            constraint: field(36, 7),
        }
    }

    fn fixed(&self) -> Option<PReg> {
        (self.constraint >= 64).then(|| PReg::from_index(self.class * 64 + self.constraint - 64))
    }
}

/// The dumps of one compiler describe the same few machines. Each is built once, and so are the
/// tables that allocators keep for it.
fn shared_machine(description: syntax::Machine) -> Result<Arc<Machine>, ReadError> {
    const KEPT: usize = 16;
    thread_local! {
        static RECENT: RefCell<Vec<Arc<Machine>>> = const { RefCell::new(Vec::new()) };
    }
    RECENT.with_borrow_mut(|recent| {
        let machine = match recent.iter().position(|known| *known.description() == description) {
            Some(index) => recent.remove(index),
            None => Arc::new(Machine::build(description)?),
        };
        recent.insert(0, machine.clone());
        recent.truncate(KEPT);
        Ok(machine)
    })
}

impl Dump {
    /// The dump as a case, with `output` as its allocation. `file` names it in errors. If `output`
    /// fits no allocation at all, the case has none and the reason comes with it.
    pub fn to_case(
        &self,
        file: &str,
        output: Option<&Output>,
    ) -> Result<(Case, Option<String>), ReadError> {
        let bad = |cause: BadDump| ReadError::new(file, cause);
        self.check_tables().map_err(bad)?;
        let machine = shared_machine(self.machine(output).map_err(bad)?)
            .map_err(|error| ReadError::new(file, error.cause()))?;
        let registers = Box::new(std::array::from_fn(|index| {
            (index < 192).then(|| machine.register(&PReg::from_index(index).to_string())).flatten()
        }));
        let places = Places {
            registers,
            slot_bytes: SLOT_BYTES,
            named_by_last_slot: self.multi_spillslot_named_by_last_slot,
        };
        let (mut function, inst_of) = self.function(&places).map_err(bad)?;
        function.name =
            std::path::Path::new(file).file_stem().unwrap_or_default().to_string_lossy().into();
        function.validate(&machine).map_err(|invalid| ReadError::new(file, invalid))?;
        check_defined(&function).map_err(bad)?;
        let allocation = output
            .map(|output| places.allocation(&machine, &function, output, |index| inst_of[index]))
            .transpose();
        let mut case = Case::new(machine, function);
        case.allocation = allocation.clone().ok().flatten();
        Ok((case, allocation.err()))
    }

    /// The bounds of a block's instructions. `InstRange`'s own accessors assume that it is sound.
    fn bounds(&self, block: usize) -> (usize, usize) {
        let (start, end): (u32, u32) =
            bincode::deserialize(&bincode::serialize(&self.blocks[block]).expect("plain data"))
                .expect("a range is two numbers");
        (start as usize, end as usize)
    }

    fn check_tables(&self) -> Result<(), BadDump> {
        let count = self.blocks.len();
        let edges_match = self
            .block_succs
            .iter()
            .zip(&self.block_params_out)
            .all(|(succs, args)| succs.len() == args.len());
        if [self.block_succs.len(), self.block_params_in.len(), self.block_params_out.len()]
            != [count; 3]
            || !edges_match
        {
            return Err(BadDump::Tables);
        }
        if let Some(block) = self
            .block_succs
            .iter()
            .flatten()
            .chain([&self.entry_block])
            .find(|block| block.raw_u32() as usize >= count)
        {
            return Err(BadDump::NoSuchBlock(block.raw_u32() as usize));
        }
        let mut next = 0;
        for block in 0..count {
            let (start, end) = self.bounds(block);
            let insts = self
                .insts
                .get(start..end)
                .filter(|_| start == next && (block + 1 < count || end == self.insts.len()));
            let (last, body) =
                insts.and_then(<[_]>::split_last).ok_or(BadDump::BlockRange(block))?;
            let returns = self.block_succs[block].is_empty();
            if last.op == Opcode::Op
                || (last.op == Opcode::Ret && !returns)
                || body.iter().any(|inst| inst.op != Opcode::Op)
            {
                return Err(BadDump::Terminator(block));
            }
            next = end;
        }
        if self.spillslot_size.len() != 3 || self.spillslot_size.iter().any(|&size| size > 128) {
            return Err(BadDump::SlotSizes);
        }
        if self.num_vregs > MAX_VALUES {
            Err(BadDump::TooManyValues(self.num_vregs))
        } else {
            Ok(())
        }
    }

    fn machine(&self, output: Option<&Output>) -> Result<syntax::Machine, BadDump> {
        let env = &self.machine_env;
        let allocatable = PRegSet::from(env);
        let (mut fixed, mut reserved, mut named) =
            (PRegSet::empty(), PRegSet::empty(), allocatable);
        for inst in &self.insts {
            named.union_from(inst.clobbers);
            for fields in inst.operands.iter().map(|&operand| Fields::of(operand)) {
                fields.fixed().inspect(|&preg| {
                    if fields.vreg == VReg::MAX { reserved.add(preg) } else { fixed.add(preg) }
                });
            }
        }
        let scratch: PRegSet = env.scratch_by_class.iter().flatten().copied().collect();
        let memory: PRegSet = env.fixed_stack_slots.iter().copied().collect();
        // A register that only the output names exists, but no operand or move may use it.
        let moved = output
            .iter()
            .flat_map(|output| &output.edits)
            .flat_map(|(_, regalloc2::Edit::Move { from, to })| [from, to]);
        let placed = output
            .iter()
            .flat_map(|output| &output.allocs)
            .chain(moved)
            .filter_map(|&place| register_index(place));
        named = named
            | fixed
            | reserved
            | scratch
            | memory
            | placed.filter(|&index| index < 192).map(PReg::from_index).collect();
        if named.into_iter().any(|preg| preg.index() >= 192) {
            return Err(BadDump::FourthClass);
        }
        if let Some(preg) = (allocatable & (reserved | scratch | memory)).into_iter().next() {
            return Err(BadDump::Allocatable(preg));
        }
        let names =
            |set: PRegSet| set.into_iter().map(|preg| preg.to_string().into()).collect::<Vec<_>>();
        let (mut registers, mut rest) = (Vec::new(), Vec::new());
        for (index, class) in CLASS_NAMES.into_iter().enumerate() {
            let own: PRegSet = (index * 64..index * 64 + 64).map(PReg::from_index).collect();
            let slots = self.spillslot_size[index].max(1) as u32;
            let bits = slots * SLOT_BYTES * 8;
            let unallocated = (fixed | scratch) & own & (allocatable | memory).invert();
            // Every class is declared, so that their ids are regalloc2's. An empty one needs a member.
            let placeholder: PRegSet = ((allocatable | unallocated) & own == PRegSet::empty())
                .then(|| (own & named.invert()).into_iter().next())
                .flatten()
                .into_iter()
                .collect();
            registers.extend(((named & own) | placeholder).into_iter().map(|preg| {
                Declaration::Register {
                    name: preg.to_string().into(),
                    shape: Shape::Bits(bits),
                    number: Some(preg.hw_enc() as u32),
                }
            }));
            let preferred = env.preferred_regs_by_class[index] & own;
            let order = [names(preferred), names(allocatable & own & preferred.invert())].concat();
            rest.push(Declaration::Class {
                name: class.into(),
                registers: order,
                unallocated: names(unallocated | placeholder),
            });
            rest.push(Declaration::Move { to: class.into(), from: class.into() });
            rest.push(Declaration::Spill {
                class: class.into(),
                align: SLOT_BYTES << slots.trailing_zeros(),
                via: Vec::new(),
            });
            rest.extend((memory & own != PRegSet::empty()).then(|| Declaration::Memory {
                class: class.into(),
                registers: names(memory & own),
            }));
        }
        let reserved = reserved & (fixed | scratch | memory).invert();
        rest.extend(
            (reserved != PRegSet::empty())
                .then(|| Declaration::Reserved { registers: names(reserved) }),
        );
        rest.extend(
            (scratch != PRegSet::empty())
                .then(|| Declaration::Scratch { registers: names(scratch) }),
        );
        Ok(syntax::Machine::new("regalloc2", [registers, rest].concat()))
    }

    /// The function with its entry block first, and our id for each of the dump's instructions.
    fn function(&self, places: &Places) -> Result<(Function, Vec<InstId>), BadDump> {
        let mut classes: IndexVec<Value, Option<ClassId>> = index_vec![None; self.num_vregs];
        let mut value = |vreg: usize, class: usize| {
            let entry =
                classes.raw.get_mut(vreg).filter(|_| class < 3).ok_or(BadDump::BadValue(vreg))?;
            (*entry.get_or_insert(ClassId::new(class)) == class)
                .then(|| Value::new(vreg))
                .ok_or(BadDump::BadValue(vreg))
        };
        let register = |preg: PReg| -> Reg {
            places.registers[preg.index()].expect("every register that the dump names is declared")
        };
        let entry = self.entry_block.index();
        let block_id = |block: usize| {
            BlockId::new(if block == entry { 0 } else { block + usize::from(block < entry) })
        };
        let (mut function, mut inst_of) =
            (Function::default(), vec![InstId::new(0); self.insts.len()]);
        let frequencies = self.frequencies();
        for block in
            std::iter::once(entry).chain((0..self.blocks.len()).filter(|&block| block != entry))
        {
            let (start, end) = self.bounds(block);
            let mut insts = Vec::with_capacity(end - start);
            for (index, data) in (start..).zip(&self.insts[start..end]) {
                inst_of[index] = function.insts.next_idx() + insts.len();
                let mut inst = Inst::new(
                    ["op", "ret", "branch"][data.op as usize],
                    Vec::with_capacity(data.operands.len()),
                );
                inst.clobbers = data.clobbers.into_iter().map(register).collect();
                for (position, fields) in
                    data.operands.iter().map(|&operand| Fields::of(operand)).enumerate()
                {
                    let role = if fields.is_use { Role::Use } else { Role::Def };
                    let constraint = match (fields.constraint, fields.fixed()) {
                        (_, Some(preg)) => Constraint::Fixed(register(preg)),
                        (0, _) => Constraint::Any,
                        (1, _) => Constraint::Reg,
                        (2, _) => Constraint::Stack,
                        (code @ 16..=22, _) => Constraint::Limit(1 << (code - 16)),
                        (code @ 32..64, _) => Constraint::Reuse(code as u16 - 32),
                        _ => return Err(BadDump::BadOperand(index, position)),
                    };
                    let mut operand = match constraint {
                        Constraint::Fixed(reg) if fields.vreg == VReg::MAX => {
                            Operand::physical(role, reg)
                        }
                        _ => Operand::new(role, value(fields.vreg, fields.class)?, constraint),
                    };
                    operand.timing = if fields.late { Timing::Late } else { Timing::Early };
                    inst.operands.push(operand);
                }
                insts.push(inst);
            }
            let mut values = |vregs: &[VReg]| {
                vregs
                    .iter()
                    .map(|vreg| value(vreg.vreg(), vreg.bits() & 3))
                    .collect::<Result<Vec<_>, _>>()
            };
            let params = values(&self.block_params_in[block])?;
            let edges = self.block_succs[block].iter().zip(&self.block_params_out[block]);
            let succs = edges
                .map(|(target, args)| {
                    Ok(Edge { target: block_id(target.index()), args: values(args)? })
                })
                .collect::<Result<_, _>>()?;
            let id = function.push_block(params, insts, succs);
            function.blocks[id].frequency = frequencies[block];
        }
        function.values =
            classes.into_iter().map(|class| class.unwrap_or(ClassId::new(0))).collect();
        Ok((function, inst_of))
    }

    /// A dump has no frequencies. Each loop that a block lies in, going by the order of the blocks
    /// as Ion does, makes it four times as hot, up to six loops. A cold block gets 0.
    fn frequencies(&self) -> Vec<u32> {
        let mut last_latch = vec![None; self.blocks.len()];
        for (block, succs) in self.block_succs.iter().enumerate() {
            succs
                .iter()
                .filter(|header| header.index() <= block)
                .for_each(|header| last_latch[header.index()] = Some(block));
        }
        let mut open = Vec::new();
        let blocks = last_latch.into_iter().enumerate().map(|(block, latch)| {
            open.retain(|&latch| latch >= block);
            open.extend(latch);
            if regalloc2::Function::is_block_cold(self, regalloc2::Block::new(block)) {
                0
            } else {
                1 << (2 * open.len().min(6))
            }
        });
        blocks.collect()
    }
}

/// regalloc2 takes only strict SSA. In our model a value that may be undefined is excused from
/// holding anything, so without this check a broken dump could verify.
fn check_defined(function: &Function) -> Result<(), BadDump> {
    let mut defs: IndexVec<Value, Option<(BlockId, Option<InstId>)>> =
        index_vec![None; function.values.len()];
    let mut uses = Vec::new();
    let mut preds: IndexVec<BlockId, Vec<BlockId>> = index_vec![Vec::new(); function.blocks.len()];
    for (id, block) in function.blocks.iter_enumerated() {
        let operands = block.inst_ids().flat_map(|inst| {
            function.insts[inst]
                .operands
                .iter()
                .filter_map(move |operand| Some((operand.value()?, operand.writes(), inst)))
        });
        let written = operands
            .clone()
            .filter(|&(_, writes, _)| writes)
            .map(|(value, _, inst)| (value, Some(inst)));
        for (value, at) in block.params.iter().map(|&param| (param, None)).chain(written) {
            if defs[value].replace((id, at)).is_some() {
                return Err(BadDump::NotSsa(value.index()));
            }
        }
        uses.extend(
            operands.filter(|&(_, writes, _)| !writes).map(|(value, _, inst)| (value, id, inst)),
        );
        uses.extend(
            block.succs.iter().flat_map(|edge| &edge.args).map(|&arg| (arg, id, block.insts.end)),
        );
        block.succs.iter().for_each(|edge| preds[edge.target].push(id));
    }
    uses.sort_unstable();
    let mut walked: IndexVec<BlockId, Option<Value>> = index_vec![None; function.blocks.len()];
    for (value, block, inst) in uses {
        let (home, at) = defs[value].ok_or(BadDump::NotSsa(value.index()))?;
        let mut stack = if home == block && at < Some(inst) { vec![] } else { vec![block] };
        while let Some(block) = stack.pop() {
            if block == 0 {
                return Err(BadDump::NotSsa(value.index()));
            } else if walked[block].replace(value) != Some(value) {
                stack.extend(preds[block].iter().filter(|&&pred| pred != home));
            }
        }
    }
    Ok(())
}
