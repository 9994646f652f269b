//! What each packet, edge and edit does to the two programs, as ops.
//!
//! This is the checker's statement of what programs mean. Ops on variables say what the original
//! does, and depend on the function alone. Ops on cells say what the allocated program does.

use std::ops::Range;

use regproof_ir::view::{EditView, FormView, KindView, View};
use regproof_ir::{
    BlockId, Edit, Extend, Inst, InstId, Location, Move, Operand, Reg, Remat, Rest, Span, UnitSet,
    Var, abi,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::emit::Emitter;
use super::program::Constant;
use super::space::{Place, Space};
use crate::subject::Subject;

const ZERO: Constant = Constant::Literal(0);

/// With more block parameters than this, it is quicker to use temporaries than to look for a need.
const MOST_PARAMS_TO_COMPARE: usize = 16;

/// What identifies the result of a rematerializable instruction that has no inputs. That two with
/// one key give the same bits is part of what [`regproof_ir::InstKind::Remat`] means.
#[derive(PartialEq, Eq, Hash)]
struct SymbolKey<'a> {
    opcode: &'a str,
    immediate: Option<i64>,
    bytes: usize,
}

/// Appends the ops for one piece of the function after another.
pub struct Semantics<'a> {
    subject: &'a Subject<'a>,
    pub space: Space<'a>,
    pub emit: Emitter,
    /// The units of the physical registers that the original names. It never reads the others, so
    /// they are not tracked.
    named_units: UnitSet,
    symbols: FxHashMap<SymbolKey<'a>, u32>,
}

impl<'a> Semantics<'a> {
    pub fn new(subject: &'a Subject<'a>) -> Self {
        let insts = &subject.function().insts;
        let mut named_units = UnitSet::default();
        let mut likely_ops = insts.len() + subject.allocation().edits.len();
        for inst in insts {
            likely_ops += inst.operands.len();
            for operand in &inst.operands {
                match operand.var {
                    Var::Physical(reg) => named_units |= subject.machine()[reg].units,
                    Var::Value(_) => {}
                }
            }
        }
        Self {
            subject,
            space: Space::new(subject),
            emit: Emitter::with_capacity(likely_ops),
            named_units,
            symbols: FxHashMap::default(),
        }
    }

    /// On entry, the physical registers of the two programs agree.
    pub fn entry(&mut self) {
        for unit in self.named_units.iter() {
            let span = self.subject.machine().units()[unit];
            self.emit.define(self.space.register_cells(span), self.space.register_variables(span));
        }
    }

    /// The edits before a packet, and then the packet.
    pub fn packet(&mut self, packet: Range<InstId>) {
        for (_, edit) in self.subject.edits_before(packet.start) {
            self.edit(edit);
        }
        let insts = &self.subject.function().insts;
        let ids = (packet.start.index()..packet.end.index()).map(InstId::new);
        for id in ids.clone() {
            self.reads(id);
        }
        match insts[packet.start].kind.view() {
            KindView::Copy => {
                debug_assert_eq!(ids.len(), 1, "the validator keeps copies out of packets");
                self.copy(packet.start);
            }
            KindView::Opaque | KindView::Pure | KindView::Remat | KindView::Constant => {
                // All that is destroyed goes first, so that no def is lost to a clobber in its own
                // packet, or to the side effect of another: two physical defs may overlap.
                for id in ids.clone() {
                    self.destroy_in_original(&insts[id]);
                    if let Some(locations) = self.emitted_locations(id) {
                        self.destroy_in_allocated(&insts[id], locations);
                    }
                }
                for id in ids {
                    self.defs(id);
                }
                let lost =
                    abi::lost_to_callee(self.subject.machine(), self.subject.function(), &packet);
                if !lost.is_empty() {
                    self.undefine_units(lost);
                    self.clobber_units(lost);
                }
            }
        }
    }

    /// Where an instruction's operands are, unless the allocated program does not have it.
    #[inline]
    fn emitted_locations(&self, id: InstId) -> Option<&'a [Location]> {
        use FormView::*;
        let allocation = self.subject.allocation();
        match allocation.forms[id].view() {
            // These differ only in the constraints that bind, which the rules have checked.
            AsWritten | Commuted | ThreeAddress | Folded | CommutedFolded => {
                Some(&allocation.locations[id])
            }
            Deleted => None,
        }
    }

    /// A deleted instruction reads no cells, so its inputs need be nowhere. If its results are
    /// wanted, the reads of those fail.
    fn reads(&mut self, id: InstId) {
        let locations = self.emitted_locations(id);
        for (index, operand) in self.subject.function().insts[id].operands.iter().enumerate() {
            // Any bits will do for an `undef` use. The rules put a `new` use in its def's register.
            if !operand.reads() || operand.undef || operand.new {
                continue;
            }
            let variables = self.space.variables(operand);
            if let Some(locations) = locations {
                self.emit.read(self.space.cells(locations[index]), variables);
            }
            if let Some(ghost) = self.space.ghost(id, index) {
                self.emit.assign(ghost, variables);
            }
        }
    }

    /// The defs of an instruction that is no copy.
    ///
    /// A predicate is not looked at. The validator makes each def of a predicated instruction a
    /// `mod` or a tied def, which reads its old bits from the same location. So the def's own bytes
    /// end the same in both programs whether it runs or not. Its side effects are left to
    /// [`abi::rest_after_def`].
    fn defs(&mut self, id: InstId) {
        let inst = &self.subject.function().insts[id];
        let locations = self.emitted_locations(id);
        for (index, operand) in inst.operands.iter().enumerate() {
            if !operand.writes() {
                continue;
            }
            let location = locations.map_or(Location::None, |locations| locations[index]);
            let variables = self.space.variables(operand);
            let cells = self.space.cells(location);
            if let Some(constant) = self.constant_of(inst) {
                self.emit.assign_constant(variables, constant);
                self.emit.move_constant(cells, constant);
            } else if let Some(ghost) = self.space.ghost(id, index) {
                // The ghost gets the result even if the instruction is deleted.
                self.emit.define(ghost, variables);
                self.emit.move_cells(cells, ghost);
            } else if locations.is_some() {
                self.emit.define(cells, variables);
            } else {
                self.emit.define_lost(variables);
            }
        }
    }

    /// The constant that an instruction defines, if any. Its def is then its only operand.
    fn constant_of(&mut self, inst: &'a Inst) -> Option<Constant> {
        match inst.kind.view() {
            KindView::Constant => inst.immediate.map(Constant::Literal),
            KindView::Remat => {
                let [def] = &inst.operands[..] else { return None };
                let bytes =
                    self.subject.function().operand_bytes(self.subject.machine(), def).len();
                let key = SymbolKey { opcode: &inst.opcode, immediate: inst.immediate, bytes };
                let unused = self.symbols.len() as u32;
                Some(Constant::Symbol { id: *self.symbols.entry(key).or_insert(unused), offset: 0 })
            }
            KindView::Opaque | KindView::Pure | KindView::Copy => None,
        }
    }

    /// A copy assigns variables in the original and, if it is emitted, moves cells.
    fn copy(&mut self, id: InstId) {
        let inst = &self.subject.function().insts[id];
        // The operands are pairs of a def and a use. Each source waits in a temporary, as a def may
        // overwrite it.
        let mut sources = SmallVec::<[Option<Place>; 4]>::new();
        for pair in inst.operands.chunks(2) {
            if pair[1].undef {
                sources.push(None);
            } else {
                sources.push(Some(self.save(self.space.variables(&pair[1]))));
            }
        }
        self.destroy_in_original(inst);
        for (pair, source) in inst.operands.chunks(2).zip(sources) {
            let destination = self.space.variables(&pair[0]);
            match source {
                Some(source) => self.emit.assign(destination, source),
                None => self.emit.undefine(destination),
            }
        }

        let Some(locations) = self.emitted_locations(id) else { return };
        debug_assert_eq!(locations.len(), 2, "the rules let only a single pair be emitted");
        self.transfer(&Move::new(locations[0], locations[1]));
        // The validator allows a copy no clobbers. Like any instruction it destroys the scratch
        // registers, but not its own result.
        let machine = self.subject.machine();
        for &scratch in machine.scratch() {
            let written = match register_of(locations[0]) {
                Some(reg) => machine[reg].footprint,
                None => UnitSet::default(),
            };
            self.clobber_units(machine[scratch].units - written);
        }
    }

    /// Assigns these variables to a new temporary.
    fn save(&mut self, variables: Place) -> Place<'a> {
        let temporary = self.space.temporary_like(variables);
        self.emit.assign(temporary, variables);
        temporary
    }

    /// The edits on an edge, and then its arguments. Passing those moves nothing in the allocated
    /// program: the edits must already have put each where its parameter will be read.
    pub fn edge(&mut self, block: BlockId, index: usize) {
        for (_, edit) in self.subject.edits_on(block, index) {
            self.edit(edit);
        }
        let blocks = &self.subject.function().blocks;
        let edge = &blocks[block].succs[index];
        let params = &blocks[edge.target].params;
        let mut sources: SmallVec<[Place; MOST_PARAMS_TO_COMPARE]> =
            edge.args.iter().map(|&arg| self.space.value(arg)).collect();
        // All arguments are read before any parameter is written, which matters if they swap.
        // A parameter that is passed to itself does not change, so it overwrites nothing.
        let may_overwrite_argument = params.len() > MOST_PARAMS_TO_COMPARE
            || edge
                .args
                .iter()
                .zip(params)
                .any(|(arg, param)| arg != param && params.contains(arg));
        if may_overwrite_argument {
            for source in &mut sources {
                *source = self.save(*source);
            }
        }
        for (&param, &source) in params.iter().zip(&sources) {
            self.emit.assign(self.space.value(param), source);
        }
    }

    fn edit(&mut self, edit: &Edit) {
        match edit.view() {
            EditView::Move(edit) => self.transfer(edit),
            EditView::Remat(remat) => self.remat(remat),
        }
    }

    /// A move, a spill or a reload.
    fn transfer(&mut self, edit: &Move) {
        let machine = self.subject.machine();
        let to = self.space.cells(edit.to);
        let mut from = self.space.cells(edit.from);
        // An extending load fills its whole register, and the move then overwrites the low bytes.
        // Copies of the sign are taken to equal no value, which can only make a read fail.
        match edit.extend {
            Some(Extend::Zext) => self.emit.move_constant(to, ZERO),
            Some(Extend::Sext) => self.emit.clobber(to),
            None => {}
        }
        // Two tuples may overlap, and then a piece must not be written before it is read. By the
        // rules, a move between slots is from one to itself.
        if let (Some(to_reg), Some(from_reg)) = (register_of(edit.to), register_of(edit.from))
            && machine.alias(to_reg, from_reg)
        {
            let temporary = self.space.temporary_like(from);
            self.emit.move_cells(temporary, from);
            from = temporary;
        }
        self.emit.move_cells(to, from);
        self.rest_of_register(edit.to, |rest| rest);
        for &via in &edit.via {
            self.clobber_units(machine[via].footprint);
        }
    }

    /// A repeat must read what the original read when it last ran, and then has the same result.
    /// If the original has not run, the ghost inputs are undefined and the ghost result holds
    /// nothing, so the repeat passes and writes rubbish.
    ///
    /// The validator gives the instruction one def, of a value, and no `mod`, call or predicate.
    fn remat(&mut self, remat: &Remat) {
        let inst = &self.subject.function().insts[remat.inst];
        let def = inst.operands.iter().position(Operand::writes).expect("a remat has one def");
        for (index, operand) in inst.operands.iter().enumerate() {
            if index != def && !operand.undef {
                let ghost = self.space.ghost(remat.inst, index).expect("each input has a ghost");
                self.emit.read(self.space.cells(remat.locations[index]), ghost);
            }
        }
        // The original program does nothing here, so a flag that this clobbers is still wanted.
        self.destroy_in_allocated(inst, &remat.locations);
        let cells = self.space.cells(remat.locations[def]);
        match self.space.ghost(remat.inst, def) {
            Some(ghost) => self.emit.move_cells(cells, ghost),
            None => {
                let constant = self.constant_of(inst).expect("with no inputs it is a constant");
                self.emit.move_constant(cells, constant);
            }
        }
    }

    /// All that an instruction does to the original apart from writing its operands' own bytes.
    #[inline]
    fn destroy_in_original(&mut self, inst: &Inst) {
        let machine = self.subject.machine();
        if has_clobbers(inst) {
            self.undefine_units(machine.clobbered_by(inst));
        }
        for &scratch in machine.scratch() {
            self.undefine_units(machine[scratch].units);
        }
        for operand in &inst.operands {
            if operand.writes() {
                self.rest_of_def(inst, operand);
            }
        }
    }

    /// The same for the allocated program.
    #[inline]
    fn destroy_in_allocated(&mut self, inst: &Inst, locations: &[Location]) {
        let machine = self.subject.machine();
        if has_clobbers(inst) {
            self.clobber_units(machine.clobbered_by(inst));
        }
        for &scratch in machine.scratch() {
            self.clobber_units(machine[scratch].units);
        }
        for (operand, &location) in inst.operands.iter().zip(locations) {
            if operand.writes() {
                self.rest_of_register(location, |rest| abi::rest_after_def(inst, operand, rest));
            }
        }
    }

    fn undefine_units(&mut self, units: UnitSet) {
        for unit in (units & self.named_units).iter() {
            let span = self.subject.machine().units()[unit];
            self.emit.undefine(self.space.register_variables(span));
        }
    }

    /// Neighbouring units go in one op, so that a call does not cut every register into its units.
    fn clobber_units(&mut self, units: UnitSet) {
        let spans = self.subject.machine().units();
        let mut run = Span { start: 0, bytes: 0 };
        for unit in units.iter() {
            let span = spans[unit];
            if run.start + run.bytes == span.start {
                run.bytes += span.bytes;
            } else {
                self.emit.clobber(self.space.register_cells(run));
                run = span;
            }
        }
        self.emit.clobber(self.space.register_cells(run));
    }

    /// What writing a location does to the cells around it, as writing `eax` zeroes the top of `rax`.
    /// `really` gives what this write does, from what the machine says of such writes.
    #[inline]
    fn rest_of_register(&mut self, location: Location, really: impl Fn(Rest) -> Rest) {
        let Some(reg) = register_of(location) else { return };
        for &(span, rest) in &self.subject.machine()[reg].side_effects {
            let cells = self.space.register_cells(span);
            match really(rest) {
                Rest::Zeroing => self.emit.move_constant(cells, ZERO),
                Rest::Undefining => self.emit.clobber(cells),
                Rest::Preserving => {}
            }
        }
    }

    /// What a def of the original does to the variables around it.
    #[inline]
    fn rest_of_def(&mut self, inst: &Inst, def: &Operand) {
        let machine = self.subject.machine();
        let function = self.subject.function();
        match def.var {
            Var::Physical(reg) => {
                for &(span, rest) in &machine[reg].side_effects {
                    let rest = abi::rest_after_def(inst, def, rest);
                    self.fill_variables(self.space.register_variables(span), rest);
                }
            }
            Var::Value(value) => {
                // A def of a whole value has nothing around it.
                if def.part.is_none() {
                    return;
                }
                let part = function.operand_bytes(machine, def);
                let end = function.var_bytes(machine, def.var);
                self.fill_variables(self.space.part_of(value, 0..part.start), def.rest);
                self.fill_variables(self.space.part_of(value, part.end..end), def.rest);
            }
        }
    }

    fn fill_variables(&mut self, variables: Place, rest: Rest) {
        match rest {
            Rest::Zeroing => self.emit.assign_constant(variables, ZERO),
            Rest::Undefining => self.emit.undefine(variables),
            Rest::Preserving => {}
        }
    }
}

fn register_of(location: Location) -> Option<Reg> {
    match location {
        Location::Reg(reg) => Some(reg),
        Location::None | Location::Slot(_) => None,
    }
}

/// Most instructions have none, and this is much quicker than making the empty set.
fn has_clobbers(inst: &Inst) -> bool {
    inst.call.is_some() || !inst.clobbers.is_empty()
}
