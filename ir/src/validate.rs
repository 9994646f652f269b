//! The validator: whether a function means anything on a machine.
//!
//! Allocators and oracles may index by any id of a function that passes. Whether it can be
//! allocated is another question, which the generator's witness answers.

use index_vec::index_vec;

use crate::{
    BlockId, Constraint, Function, Inst, InstId, InstKind, Machine, Operand, Rest, Role, Site,
    Timing, Value, Var,
};

/// The most operands that an instruction may have.
const MAX_OPERANDS: usize = 1024;

/// A defect of a function, and where it is.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{site}: {defect}")]
pub struct Invalid {
    /// Where.
    pub site: Site,
    /// What.
    pub defect: Defect,
}

/// A way in which a function can be invalid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Defect {
    #[error("the function has no blocks")]
    NoBlocks,
    #[error("the block has no instructions, and needs at least a terminator")]
    EmptyBlock,
    #[error("the blocks do not cover the instructions in order")]
    BlockOrder,
    #[error("the entry block can't have parameters; define arguments with an instruction")]
    EntryParams,
    #[error("{0} is a parameter of this block twice")]
    RepeatedParam(Value),
    #[error("it names a value, block, register, class, part or convention that does not exist")]
    DanglingId,
    #[error("the edge passes {found} values to a block with {expected} parameters")]
    ArgumentCount { expected: usize, found: usize },
    #[error("the edge passes {arg} to {param}, which differs in width")]
    ArgumentWidth { arg: Value, param: Value },
    #[error("{0} is read but never defined; write `undef` if that is meant")]
    NeverDefined(Value),
    #[error("an instruction may have at most {MAX_OPERANDS} operands")]
    TooManyOperands,
    #[error("no register of this value's class has such a part")]
    NoSuchPart,
    #[error("`zeroing` and `undefining` apply to a def or mod of a part of a value")]
    RestWithoutPart,
    #[error("`undef` applies to a use or mod, and `new` to a use")]
    ReadFlagOnDef,
    #[error("the operand is {operand} bits wide, but its constraint names {constraint} bits")]
    ConstraintWidth { operand: u32, constraint: u32 },
    #[error("a physical operand takes no part, and no constraint but its own register")]
    PhysicalConstraint,
    #[error("a value can't be fixed to a reserved register; name the register as `$name`")]
    FixedReserved,
    #[error(
        "`reuse` goes on a def, and names an early use of the same width that no other def reuses"
    )]
    BadReuse,
    #[error("a fixed def or late use overlaps a clobber of its instruction")]
    FixedClobbered,
    #[error("two operands write the same bits of a value")]
    WrittenTwice,
    #[error(
        "a copy is pairs of a def and a use of one width, with no timing, `reuse`, clobber or other attribute; only a single pair may be `zeroing`"
    )]
    BadCopy,
    #[error(
        "a rematerializable instruction has one def of a value, no `mod`, and is no call and not predicated"
    )]
    BadRemat,
    #[error("a `constant` has an immediate and no uses")]
    BadConstant,
    #[error("`commute` names two different uses of values, of one width")]
    BadCommute,
    #[error("`three-address` needs a `reuse` def and no predicate")]
    BadThreeAddress,
    #[error("the predicate must be a use, and each def must be a `mod` or reuse its old value")]
    BadGuard,
    #[error("a terminator can't be a copy, pure or rematerializable")]
    RemovableTerminator,
    #[error("a packet of this machine holds at most {0} instructions, of one block, and no copy")]
    BadPacket(usize),
    #[error("no earlier instruction of the packet writes what this `new` operand reads")]
    NoProducer,
}

fn require(holds: bool, site: Site, defect: Defect) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err(Invalid { site, defect }) }
}

impl Function {
    /// Checks that the function is well formed on `machine`.
    pub fn validate(&self, machine: &Machine) -> Result<(), Invalid> {
        require(!self.blocks.is_empty(), Site::Function, Defect::NoBlocks)?;
        let known = self.values.iter().all(|&class| class < machine.classes().len())
            && self.convention.is_none_or(|id| id < machine.conventions().len());
        require(known, Site::Function, Defect::DanglingId)?;
        self.validate_blocks()?;
        for (id, inst) in self.insts.iter_enumerated() {
            self.validate_inst(machine, inst, id)?;
        }
        for block in self.blocks.indices() {
            self.validate_edges(machine, block)?;
            self.validate_packets(machine, block)?;
        }
        self.validate_definitions()
    }

    fn validate_blocks(&self) -> Result<(), Invalid> {
        let mut next = InstId::new(0);
        let mut param_of = index_vec![None; self.values.len()];
        for (id, block) in self.blocks.iter_enumerated() {
            let site = Site::Block(id);
            let in_order = block.insts.start == next && block.insts.end <= self.insts.len();
            require(in_order, site, Defect::BlockOrder)?;
            require(block.insts.end > next, site, Defect::EmptyBlock)?;
            next = block.insts.end;
            require(id > 0 || block.params.is_empty(), site, Defect::EntryParams)?;
            for &param in &block.params {
                require(param < self.values.len(), site, Defect::DanglingId)?;
                require(
                    param_of[param].replace(id) != Some(id),
                    site,
                    Defect::RepeatedParam(param),
                )?;
            }
            let last = block.terminator();
            let stays = self.insts[last].kind == InstKind::Opaque;
            require(stays, Site::Inst(last), Defect::RemovableTerminator)?;
        }
        require(next == self.insts.len(), Site::Function, Defect::BlockOrder)
    }

    fn validate_edges(&self, machine: &Machine, block: BlockId) -> Result<(), Invalid> {
        for (index, edge) in self.blocks[block].succs.iter().enumerate() {
            let site = Site::Edge(block, index as u32);
            let known = edge.target < self.blocks.len()
                && edge.args.iter().all(|&arg| arg < self.values.len());
            require(known, site, Defect::DanglingId)?;
            let params = &self.blocks[edge.target].params;
            let (expected, found) = (params.len(), edge.args.len());
            require(expected == found, site, Defect::ArgumentCount { expected, found })?;
            for (&arg, &param) in edge.args.iter().zip(params) {
                let same = machine[self.values[arg]].bytes == machine[self.values[param]].bytes;
                require(same, site, Defect::ArgumentWidth { arg, param })?;
            }
        }
        Ok(())
    }

    /// Checks one instruction over this function's values, and blames `id` for its defects.
    pub(crate) fn validate_inst(
        &self,
        machine: &Machine,
        inst: &Inst,
        id: InstId,
    ) -> Result<(), Invalid> {
        let (site, operands) = (Site::Inst(id), &inst.operands);
        require(operands.len() <= MAX_OPERANDS, site, Defect::TooManyOperands)?;
        let known = inst.clobbers.iter().all(|&reg| reg < machine.registers().len())
            && inst.call.is_none_or(|id| id < machine.conventions().len());
        require(known, site, Defect::DanglingId)?;
        for (index, operand) in operands.iter().enumerate() {
            self.validate_operand(machine, inst, operand, Site::Operand(id, index))?;
        }
        let width = |operand: &Operand| self.operand_bytes(machine, operand).len();
        let is_use = |index: usize| operands.get(index).is_some_and(|o| o.role == Role::Use);
        for (index, operand) in operands.iter().enumerate() {
            let Some(input) = operand.reused() else { continue };
            let good = operand.role == Role::Def
                && is_use(input)
                && operands[input].timing == Timing::Early
                && !operands[input].new
                && width(&operands[input]) == width(operand)
                && operands[..index].iter().all(|other| other.reused() != Some(input));
            require(good, Site::Operand(id, index), Defect::BadReuse)?;
        }
        let plain = inst.call.is_none() && inst.guard.is_none();
        if inst.kind == InstKind::Copy {
            let pair = |pair: &[Operand]| {
                matches!(pair, [to, from] if to.role == Role::Def && from.role == Role::Use
                    && width(to) == width(from)
                    && to.reused().is_none()
                    && (to.timing, from.timing) == (Timing::Late, Timing::Early)
                    && (to.rest != Rest::Zeroing || operands.len() == 2))
            };
            let bare = plain && inst.clobbers.is_empty() && inst.commute.is_none();
            require(
                bare && !operands.is_empty() && operands.chunks(2).all(pair),
                site,
                Defect::BadCopy,
            )?;
        }
        if inst.is_remat() {
            let mut writes = operands.iter().filter(|operand| operand.writes());
            let one =
                writes.next().is_some_and(|def| def.role == Role::Def && def.value().is_some());
            let old = operands.iter().all(|operand| !operand.new);
            require(plain && one && old && writes.next().is_none(), site, Defect::BadRemat)?;
        }
        if inst.kind == InstKind::Constant {
            require(inst.immediate.is_some() && operands.len() == 1, site, Defect::BadConstant)?;
        }
        if let Some((a, b)) = inst.commute {
            let movable = |index: usize| is_use(index) && operands[index].value().is_some();
            let good =
                a != b && movable(a) && movable(b) && width(&operands[a]) == width(&operands[b]);
            require(good, site, Defect::BadCommute)?;
        }
        let tied = operands.iter().any(|operand| operand.reused().is_some());
        require(
            !inst.three_address || (tied && inst.guard.is_none()),
            site,
            Defect::BadThreeAddress,
        )?;
        if let Some(guard) = inst.guard {
            let reads_old = operands.iter().all(|o| o.role != Role::Def || o.reused().is_some());
            require(is_use(guard.operand) && reads_old, site, Defect::BadGuard)?;
        }
        Ok(())
    }

    fn validate_operand(
        &self,
        machine: &Machine,
        inst: &Inst,
        operand: &Operand,
        site: Site,
    ) -> Result<(), Invalid> {
        let known = match operand.var {
            Var::Value(value) => value < self.values.len(),
            Var::Physical(reg) => reg < machine.registers().len(),
        } && match operand.constraint {
            Constraint::Class(class) => class < machine.classes().len(),
            Constraint::Fixed(reg) => reg < machine.registers().len(),
            _ => true,
        } && operand.part.is_none_or(|part| part < machine.sub_registers().len());
        require(known, site, Defect::DanglingId)?;
        match (operand.var, operand.part) {
            (Var::Physical(reg), part) => {
                let own = part.is_none() && operand.constraint == Constraint::Fixed(reg);
                require(own, site, Defect::PhysicalConstraint)?;
            }
            (Var::Value(value), Some(part)) => {
                let mut regs = machine[self.values[value]].members.iter();
                require(
                    regs.any(|&reg| machine.part(reg, part).is_some()),
                    site,
                    Defect::NoSuchPart,
                )?;
            }
            (Var::Value(_), None) => {}
        }
        let partial = operand.writes() && operand.part.is_some();
        require(operand.rest == Rest::Preserving || partial, site, Defect::RestWithoutPart)?;
        let flags = (operand.reads() || !operand.undef) && !(operand.writes() && operand.new);
        require(flags, site, Defect::ReadFlagOnDef)?;
        let bytes = self.operand_bytes(machine, operand).len() as u32;
        let named = match operand.constraint {
            Constraint::Class(class) => machine[class].bytes,
            Constraint::Fixed(reg) => machine[reg].bytes,
            _ => bytes,
        };
        require(
            named == bytes,
            site,
            Defect::ConstraintWidth { operand: bytes * 8, constraint: named * 8 },
        )?;
        if let (Constraint::Fixed(reg), Var::Value(_)) = (operand.constraint, operand.var) {
            require(!machine.is_reserved(reg), site, Defect::FixedReserved)?;
            let late = operand.writes() || operand.timing == Timing::Late;
            let hit = late && inst.clobbers.iter().any(|&other| machine.alias(reg, other));
            require(!hit, site, Defect::FixedClobbered)?;
        }
        Ok(())
    }

    fn validate_packets(&self, machine: &Machine, block: BlockId) -> Result<(), Invalid> {
        let mut writes: Vec<(&Inst, &Operand)> = Vec::new();
        for packet in self.packets(block) {
            let insts = &self.insts[packet.clone()];
            let fits = insts.len() <= machine.packet_size()
                && !insts[0].joined
                && (insts.len() == 1 || insts.iter().all(|inst| inst.kind != InstKind::Copy));
            require(fits, Site::Inst(packet.start), Defect::BadPacket(machine.packet_size()))?;
            writes.clear();
            for (offset, inst) in insts.iter().enumerate() {
                let id = packet.start + offset;
                for (index, operand) in inst.operands.iter().enumerate() {
                    let site = Site::Operand(id, index);
                    require(
                        !operand.new || self.producer(id, operand).is_some(),
                        site,
                        Defect::NoProducer,
                    )?;
                    if operand.writes() && operand.value().is_some() {
                        let clash = writes.iter().any(|&(other_inst, other)| {
                            self.write_same_bits(machine, operand, other)
                                && !(operand.part == other.part && inst.excludes(other_inst))
                        });
                        require(!clash, site, Defect::WrittenTwice)?;
                        writes.push((inst, operand));
                    }
                }
            }
        }
        Ok(())
    }

    /// Leaving the rest undefined is no clash: the parts that are written take effect after it.
    fn write_same_bits(&self, machine: &Machine, a: &Operand, b: &Operand) -> bool {
        let (x, y) = (self.operand_bytes(machine, a), self.operand_bytes(machine, b));
        let zeroing = a.rest == Rest::Zeroing || b.rest == Rest::Zeroing;
        a.var == b.var && (zeroing || (x.start < y.end && y.start < x.end))
    }

    fn validate_definitions(&self) -> Result<(), Invalid> {
        let mut defined = index_vec![false; self.values.len()];
        let written = |o: &&Operand| o.role == Role::Def || (o.role == Role::Mod && o.undef);
        let defs = self.insts.iter().flat_map(|inst| &inst.operands).filter(written);
        let params = self.blocks.iter().flat_map(|block| block.params.iter().copied());
        for value in defs.filter_map(Operand::value).chain(params) {
            defined[value] = true;
        }
        for (id, inst) in self.insts.iter_enumerated() {
            for (index, operand) in inst.operands.iter().enumerate() {
                if let Some(value) = operand.value().filter(|_| !operand.undef) {
                    require(defined[value], Site::Operand(id, index), Defect::NeverDefined(value))?;
                }
            }
        }
        for (id, block) in self.blocks.iter_enumerated() {
            for (index, edge) in block.succs.iter().enumerate() {
                for &arg in &edge.args {
                    require(defined[arg], Site::Edge(id, index as u32), Defect::NeverDefined(arg))?;
                }
            }
        }
        Ok(())
    }
}

impl Inst {
    /// Whether the two are predicated on one value with opposite senses, so that at most one runs.
    /// Two such instructions of a packet may write the same register.
    pub fn excludes(&self, other: &Inst) -> bool {
        let (Some(a), Some(b)) = (self.guard, other.guard) else { return false };
        let (x, y) = (&self.operands[a.operand], &other.operands[b.operand]);
        a.negated != b.negated && (x.var, x.part, x.new) == (y.var, y.part, y.new)
    }
}
