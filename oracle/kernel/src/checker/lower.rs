//! Lowers the original and the allocated program, in step, to ops on bytes.
//!
//! The space holds, in order: the allocated program's registers, the original's physical
//! registers, the frame, the values, then ghosts and temporaries.

use std::ops::Range;

use index_vec::{IndexVec, index_vec};
use regproof_ir::{
    BlockId, Edit, Extend, Form, Inst, InstId, InstKind, Location, Move, Operand, Reg, Remat, Rest,
    Span, UnitSet, Value, Var,
};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::place::Place;
use super::program::{Action, Constant, Node, NodeId, Op, Program};
use crate::Subject;

const MAX_SPACE: u64 = 1 << 30;
/// The index of the constant 0.
const ZERO: u32 = 0;

struct Lowering<'a> {
    subject: &'a Subject<'a>,
    program: Program,
    /// How much of the space is given out. It is checked against the limit at the end.
    size: u64,
    physical_base: u32,
    frame_base: u32,
    value_base: IndexVec<Value, u32>,
    /// The units that the original names. It has no use for the others.
    physical: UnitSet,
    /// For each repeated instruction with inputs, the ghost of each operand.
    ghosts: FxHashMap<InstId, SmallVec<[Span; 3]>>,
    symbols: FxHashMap<(&'a str, Option<i64>, usize), u32>,
}

/// The program, unless it takes more space than the limit.
pub fn lower(subject: &Subject) -> Option<Program> {
    let Subject { machine, function, .. } = *subject;
    let registers = machine.register_bytes();
    let mut lowering = Lowering {
        subject,
        program: Program { constants: vec![Constant::Literal(0)], ..Program::default() },
        size: u64::from(2 * registers) + u64::from(subject.frame_bytes),
        physical_base: registers,
        frame_base: 2 * registers,
        value_base: IndexVec::new(),
        physical: UnitSet::default(),
        ghosts: FxHashMap::default(),
        symbols: FxHashMap::default(),
    };
    let operands: usize = subject.allocation.locations.iter().map(|row| row.len()).sum();
    lowering.program.ops.reserve(operands + subject.allocation.edits.len() + function.insts.len());
    lowering.value_base =
        function.values.iter().map(|&class| lowering.reserve(machine[class].bytes).start).collect();
    for id in subject.repeated().filter(|&id| function.insts[id].operands.len() > 1) {
        if !lowering.ghosts.contains_key(&id) {
            let operands = function.insts[id].operands.iter();
            let ghosts = operands
                .map(|o| lowering.reserve(function.operand_bytes(machine, o).len() as u32))
                .collect();
            lowering.ghosts.insert(id, ghosts);
        }
    }
    lowering.graph();
    lowering.program.size = lowering.size as u32;
    (lowering.size <= MAX_SPACE).then_some(lowering.program)
}

impl<'a> Lowering<'a> {
    fn reserve(&mut self, bytes: u32) -> Span {
        let start = self.size.min(MAX_SPACE) as u32;
        self.size += u64::from(bytes);
        Span { start, bytes }
    }

    fn graph(&mut self) {
        let (subject, function) = (self.subject, self.subject.function);
        let busy_edge = |block: BlockId, index: usize| {
            let succs = &function.blocks[block].succs;
            succs.len() > 1
                && (!succs[index].args.is_empty()
                    || subject.edits_on(block, index).next().is_some())
        };
        let mut node_of: IndexVec<BlockId, NodeId> =
            index_vec![NodeId::new(0); function.blocks.len()];
        let mut next = NodeId::new(1);
        for &block in &subject.order {
            node_of[block] = next;
            next += 1
                + (0..function.blocks[block].succs.len())
                    .filter(|&index| busy_edge(block, index))
                    .count();
        }
        self.entry();
        self.close_node(smallvec![(node_of[0], None)]);
        for &block in &subject.order {
            let succs = &function.blocks[block].succs;
            function.packets(block).for_each(|packet| self.packet(packet));
            if succs.len() == 1 {
                self.edge(block, 0);
            }
            let mut edge_node = node_of[block];
            let targets = succs.iter().enumerate().map(|(index, edge)| {
                edge_node += usize::from(busy_edge(block, index));
                (
                    if busy_edge(block, index) { edge_node } else { node_of[edge.target] },
                    Some(index as u32),
                )
            });
            self.close_node(targets.collect());
            for index in (0..succs.len()).filter(|&index| busy_edge(block, index)) {
                self.edge(block, index);
                self.close_node(smallvec![(node_of[succs[index].target], None)]);
            }
        }
    }

    fn close_node(&mut self, succs: SmallVec<[(NodeId, Option<u32>); 2]>) {
        let start = self.program.nodes.last().map_or(0, |node| node.ops.end);
        self.program.nodes.push(Node { ops: start..self.program.ops.len(), succs });
    }

    /// On entry, the physical registers of the two programs agree.
    fn entry(&mut self) {
        let Subject { machine, function, .. } = *self.subject;
        for operand in function.insts.iter().flat_map(|inst| &inst.operands) {
            if let Var::Physical(reg) = operand.var {
                self.physical |= machine[reg].units;
            }
        }
        for span in self.physical.iter().map(|unit| machine.units()[unit]) {
            self.push(Action::Define, self.physical_base + span.start, span.start, span.bytes);
        }
    }

    fn push(&mut self, action: Action, to: u32, from: u32, len: u32) {
        self.program.ops.push(Op { action, to, from, len });
    }

    /// One op for each stretch over which both places are in one piece.
    #[inline(always)]
    fn link(&mut self, action: Action, to: Place, from: Place) {
        if let (Some(to), Some(from)) = (to.whole(), from.whole()) {
            return self.push(action, to.start, from.start, to.bytes.min(from.bytes));
        }
        self.link_pieces(action, to, from);
    }

    fn link_pieces(&mut self, action: Action, to: Place, from: Place) {
        let mut to_offset = 0;
        for to in to.pieces() {
            let mut from_offset = 0;
            for from in from.pieces() {
                let (low, high) = (
                    to_offset.max(from_offset),
                    (to_offset + to.bytes).min(from_offset + from.bytes),
                );
                if low < high {
                    self.push(
                        action,
                        to.start + low - to_offset,
                        from.start + low - from_offset,
                        high - low,
                    );
                }
                from_offset += from.bytes;
            }
            to_offset += to.bytes;
        }
    }

    fn each(&mut self, action: Action, place: Place, from: u32) {
        place.pieces().for_each(|span| self.push(action, span.start, from, span.bytes));
    }

    fn fill(&mut self, action: Action, place: Place, mut constant: Constant) {
        for span in place.pieces() {
            self.push(action, span.start, self.program.constants.len() as u32, span.bytes);
            self.program.constants.push(constant);
            constant = super::lanes::advance(constant, span.bytes);
        }
    }

    #[inline(always)]
    fn cells(&self, location: Location) -> Place<'a> {
        match location {
            Location::None => Place::NOWHERE,
            Location::Reg(reg) => Place::register(&self.subject.machine[reg].spans, 0),
            Location::Slot(slot) => Place::of(Span {
                start: self.frame_base + self.subject.offset(slot),
                bytes: slot.bytes.into(),
            }),
        }
    }

    fn value(&self, value: Value, bytes: Range<u32>) -> Place<'a> {
        Place::of(Span { start: self.value_base[value] + bytes.start, bytes: bytes.len() as u32 })
    }

    #[inline(always)]
    fn variables(&self, operand: &Operand) -> Place<'a> {
        let Subject { machine, function, .. } = *self.subject;
        match operand.var {
            Var::Value(value) => self.value(value, function.operand_bytes(machine, operand)),
            Var::Physical(reg) => Place::register(&machine[reg].spans, self.physical_base),
        }
    }

    /// The constant that an instruction with no inputs defines.
    fn constant_of(&mut self, inst: &'a Inst) -> Option<Constant> {
        match (inst.kind, &inst.operands[..]) {
            (InstKind::Constant, _) => inst.immediate.map(Constant::Literal),
            (InstKind::Remat, [def]) => {
                let width = self.subject.function.operand_bytes(self.subject.machine, def).len();
                let next = self.symbols.len() as u32;
                Some(Constant::Symbol(
                    *self.symbols.entry((&inst.opcode, inst.immediate, width)).or_insert(next),
                    0,
                ))
            }
            _ => None,
        }
    }

    fn packet(&mut self, packet: Range<InstId>) {
        let Subject { function, allocation, .. } = *self.subject;
        self.subject.edits_before(packet.start).for_each(|(_, edit)| self.edit(edit));
        let ids = || (packet.start.index()..packet.end.index()).map(InstId::new);
        let kept = |id: &InstId| allocation.forms[*id] != Form::Deleted;
        for id in ids() {
            let operands = &function.insts[id].operands;
            // A `new` use is in its producer's register, by a rule that is already checked.
            for (index, operand) in
                operands.iter().enumerate().filter(|(_, o)| o.reads() && !o.undef && !o.new)
            {
                let variables = self.variables(operand);
                if kept(&id) {
                    self.link(Action::Read, self.cells(allocation.locations[id][index]), variables);
                }
                if let Some(ghost) = self.ghost(id, index) {
                    self.link(Action::Assign, ghost, variables);
                }
            }
        }
        let first = &function.insts[packet.start];
        if first.kind == InstKind::Copy {
            return self
                .copy(first, kept(&packet.start).then(|| &allocation.locations[packet.start][..]));
        }
        for id in ids() {
            self.clobbers(&function.insts[id], true, kept(&id));
            function.insts[id].operands.iter().for_each(|operand| self.rest_of_variable(operand));
        }
        for id in ids() {
            self.defs(id, kept(&id));
        }
    }

    fn ghost(&self, id: InstId, operand: usize) -> Option<Place<'a>> {
        if self.ghosts.is_empty() { None } else { Some(Place::of(self.ghosts.get(&id)?[operand])) }
    }

    fn defs(&mut self, id: InstId, kept: bool) {
        let inst = &self.subject.function.insts[id];
        for (index, operand) in
            inst.operands.iter().enumerate().filter(|(_, operand)| operand.writes())
        {
            let location =
                if kept { self.subject.allocation.locations[id][index] } else { Location::None };
            let (variables, cells) = (self.variables(operand), self.cells(location));
            self.rest_of_register(location);
            if let Some(constant) = self.constant_of(inst) {
                self.fill(Action::AssignConstant, variables, constant);
                self.fill(Action::MoveConstant, cells, constant);
            } else if let Some(ghost) = self.ghost(id, index) {
                self.link(Action::Define, variables, ghost);
                self.link(Action::Move, cells, ghost);
            } else if kept {
                self.link(Action::Define, variables, cells);
            } else {
                self.each(Action::DefineLost, variables, 0);
            }
        }
    }

    /// `locations` are there if the copy was kept.
    fn copy(&mut self, inst: &Inst, locations: Option<&[Location]>) {
        let mut pairs = SmallVec::<[(Place, Option<Place>); 4]>::new();
        for pair in inst.operands.chunks(2) {
            // The source goes through a temporary, as the defs may overwrite it.
            let source = (!pair[1].undef).then(|| self.snapshot(self.variables(&pair[1])));
            pairs.push((self.variables(&pair[0]), source));
        }
        self.clobbers(inst, true, false);
        inst.operands.iter().for_each(|operand| self.rest_of_variable(operand));
        for (to, from) in pairs {
            match from {
                Some(from) => self.link(Action::Assign, to, from),
                None => self.each(Action::Undefine, to, 0),
            }
        }
        if let Some(&[to, from]) = locations {
            self.transfer(&Move::new(to, from));
            self.destroy_scratch(false, true, to.reg());
        }
    }

    fn snapshot(&mut self, variables: Place) -> Place<'a> {
        let temporary = Place::of(self.reserve(variables.pieces().map(|span| span.bytes).sum()));
        self.link(Action::Assign, temporary, variables);
        temporary
    }

    fn edge(&mut self, block: BlockId, index: usize) {
        let Subject { machine, function, .. } = *self.subject;
        self.subject.edits_on(block, index).for_each(|(_, edit)| self.edit(edit));
        let edge = &function.blocks[block].succs[index];
        let params = &function.blocks[edge.target].params;
        let whole =
            |this: &Self, value: Value| this.value(value, 0..machine[function.values[value]].bytes);
        // All arguments are read before any parameter is written.
        let tangled = params.len() > 16
            || edge.args.iter().zip(params).any(|(arg, to)| arg != to && params.contains(arg));
        let mut sources: SmallVec<[Place; 16]> =
            edge.args.iter().map(|&arg| whole(self, arg)).collect();
        if tangled {
            sources.iter_mut().for_each(|source| *source = self.snapshot(*source));
        }
        for (&param, source) in params.iter().zip(sources) {
            self.link(Action::Assign, whole(self, param), source);
        }
    }

    fn edit(&mut self, edit: &Edit) {
        match edit {
            Edit::Move(edit) => self.transfer(edit),
            Edit::Remat(remat) => self.remat(remat),
            _ => unreachable!("the rules admit no other edit"),
        }
    }

    fn transfer(&mut self, edit: &Move) {
        let (to, mut from) = (self.cells(edit.to), self.cells(edit.from));
        match edit.extend {
            Some(Extend::Zext) => self.each(Action::MoveConstant, to, ZERO),
            Some(Extend::Sext) => self.each(Action::Clobber, to, 0),
            None => {}
        }
        // Two tuples may overlap, and then a piece must not be written before it is read.
        if edit
            .to
            .reg()
            .zip(edit.from.reg())
            .is_some_and(|(to, from)| self.subject.machine.alias(to, from))
        {
            let temporary = Place::of(self.reserve(self.subject.machine.location_bytes(edit.from)));
            self.link(Action::Move, temporary, from);
            from = temporary;
        }
        self.link(Action::Move, to, from);
        self.rest_of_register(edit.to);
        for &via in &edit.via {
            self.destroy(self.subject.machine[via].footprint, false, true);
        }
    }

    fn remat(&mut self, remat: &Remat) {
        let inst = &self.subject.function.insts[remat.inst];
        let mut def = 0;
        for (index, operand) in inst.operands.iter().enumerate() {
            match self.ghost(remat.inst, index) {
                _ if operand.writes() => def = index,
                Some(ghost) if !operand.undef => {
                    self.link(Action::Read, self.cells(remat.locations[index]), ghost)
                }
                _ => {}
            }
        }
        self.clobbers(inst, false, true);
        self.rest_of_register(remat.locations[def]);
        let cells = self.cells(remat.locations[def]);
        match (self.ghost(remat.inst, def), self.constant_of(inst)) {
            (Some(ghost), _) => self.link(Action::Move, cells, ghost),
            (None, constant) => {
                self.fill(Action::MoveConstant, cells, constant.expect("it has no inputs"))
            }
        }
    }

    /// Applies an instruction's clobbers to the original program, the allocated one, or both.
    fn clobbers(&mut self, inst: &Inst, original: bool, allocated: bool) {
        if inst.call.is_some() || !inst.clobbers.is_empty() {
            self.destroy(self.subject.machine.clobbered_by(inst), original, allocated);
        }
        self.destroy_scratch(original, allocated, None);
    }

    fn destroy_scratch(&mut self, original: bool, allocated: bool, spared: Option<Reg>) {
        let machine = self.subject.machine;
        for &reg in machine.scratch() {
            let spared = spared.map(|reg| machine[reg].footprint).unwrap_or_default();
            self.destroy(machine[reg].units - spared, original, allocated);
        }
    }

    fn destroy(&mut self, units: UnitSet, original: bool, allocated: bool) {
        let spans = self.subject.machine.units();
        if original {
            for span in (units & self.physical).iter().map(|unit| spans[unit]) {
                self.push(Action::Undefine, self.physical_base + span.start, 0, span.bytes);
            }
        }
        if allocated {
            let first = self.program.ops.len();
            for span in units.iter().map(|unit| spans[unit]) {
                match self.program.ops[first..].last_mut() {
                    Some(last) if last.to + last.len == span.start => last.len += span.bytes,
                    _ => self.push(Action::Clobber, span.start, 0, span.bytes),
                }
            }
        }
    }

    /// What a write to a register does to the bytes around it.
    fn rest_of_register(&mut self, location: Location) {
        let Location::Reg(reg) = location else { return };
        for &(span, rest) in &self.subject.machine[reg].side_effects {
            self.each(
                if rest == Rest::Zeroing { Action::MoveConstant } else { Action::Clobber },
                Place::of(span),
                ZERO,
            );
        }
    }

    /// What a write to a part, in the original, does to the bytes around it.
    #[inline]
    fn rest_of_variable(&mut self, operand: &Operand) {
        let Subject { machine, function, .. } = *self.subject;
        let action =
            |rest| if rest == Rest::Zeroing { Action::AssignConstant } else { Action::Undefine };
        match operand.var {
            Var::Physical(reg) if operand.writes() => {
                for &(span, rest) in &machine[reg].side_effects {
                    self.push(action(rest), self.physical_base + span.start, ZERO, span.bytes);
                }
            }
            Var::Value(value) if operand.rest != Rest::Preserving => {
                let (part, all) = (
                    function.operand_bytes(machine, operand),
                    function.var_bytes(machine, operand.var),
                );
                for bytes in
                    [0..part.start, part.end..all].into_iter().filter(|bytes| !bytes.is_empty())
                {
                    self.each(action(operand.rest), self.value(value, bytes), ZERO);
                }
            }
            _ => {}
        }
    }
}
