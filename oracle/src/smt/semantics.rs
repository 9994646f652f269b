//! What each packet, edge and edit does to the bits of both programs, as effects.
//!
//! This is the Z3 oracle's own statement of what programs mean. It says what the checker's does, and
//! is kept apart from it so that a slip in one shows as a disagreement.

use std::ops::Range;

use regproof_ir::view::{EditView, FormView, KindView, View};
use regproof_ir::{
    BlockId, Edit, Extend, Inst, InstId, Location, Move, Operand, Reg, Remat, Rest, UnitSet, Var,
    abi,
};
use regproof_kernel::Subject;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::addresses::{Addresses, Program, UNDEFINED_ON_ENTRY, register_bits};
use super::bits::{Bits, Place};
use super::effect::{Constant, Effect, Transfer};

const ZERO: Constant = Constant::Literal(0);

/// What identifies the result of a rematerializable instruction that has no inputs.
#[derive(PartialEq, Eq, Hash)]
struct SymbolKey<'a> {
    opcode: &'a str,
    immediate: Option<i64>,
    width: u64,
}

/// Where the bits that an instruction writes come from.
#[derive(Clone, Copy)]
enum Source {
    /// Each def has those of the use after it.
    Copied,
    Constant(Constant),
    /// They are new and unknown each time it runs.
    Fresh,
}

/// Gives the effects of one piece of the function after another.
pub struct Semantics<'a> {
    subject: &'a Subject<'a>,
    at: Addresses<'a>,
    /// The instructions that some edit repeats.
    repeated: FxHashSet<InstId>,
    symbols: FxHashMap<SymbolKey<'a>, u32>,
    /// Those of the piece in hand.
    effects: Vec<Effect>,
}

impl<'a> Semantics<'a> {
    pub fn new(subject: &'a Subject<'a>) -> Self {
        Self {
            subject,
            at: Addresses { subject },
            repeated: subject.repeated().collect(),
            symbols: FxHashMap::default(),
            effects: Vec::new(),
        }
    }

    /// On entry no value is defined, and the physical registers that the original names agree in
    /// the two programs.
    pub fn start(&mut self) -> Vec<Effect> {
        let machine = self.subject.machine();
        self.effects.push(Effect::Poison(UNDEFINED_ON_ENTRY));
        let mut named = UnitSet::default();
        for operand in self.subject.function().insts.iter().flat_map(|inst| &inst.operands) {
            match operand.var {
                Var::Physical(reg) => named |= machine[reg].units,
                Var::Value(_) => {}
            }
        }
        for unit in named.iter() {
            let span = machine.units()[unit];
            let original = smallvec![register_bits(Program::Original, span)];
            let allocated = smallvec![register_bits(Program::Allocated, span)];
            self.effects.push(Effect::Fresh(smallvec![original, allocated]));
        }
        std::mem::take(&mut self.effects)
    }

    pub fn block(&mut self, block: BlockId) -> Vec<Effect> {
        for packet in self.subject.function().packets(block) {
            for (_, edit) in self.subject.edits_before(packet.start) {
                self.edit(edit);
            }
            self.packet(packet);
        }
        std::mem::take(&mut self.effects)
    }

    /// The edits on an edge, and then its arguments, which only the original passes.
    pub fn edge(&mut self, block: BlockId, index: usize) -> Vec<Effect> {
        for (_, edit) in self.subject.edits_on(block, index) {
            self.edit(edit);
        }
        let blocks = &self.subject.function().blocks;
        let edge = &blocks[block].succs[index];
        let mut transfers = SmallVec::with_capacity(edge.args.len());
        for (&param, &arg) in blocks[edge.target].params.iter().zip(&edge.args) {
            let to = smallvec![self.at.value(param)];
            let from = smallvec![self.at.value(arg)];
            transfers.push(Transfer { to, from });
        }
        if !transfers.is_empty() {
            self.effects.push(Effect::Copy(transfers));
        }
        std::mem::take(&mut self.effects)
    }

    /// A packet reads everything, then destroys, then writes everything. A callee runs after that.
    fn packet(&mut self, packet: Range<InstId>) {
        let ids = (packet.start.index()..packet.end.index()).map(InstId::new);
        for id in ids.clone() {
            self.reads(id);
        }
        for id in ids.clone() {
            self.destroy(id);
        }
        for id in ids {
            self.defs(id);
        }
        let lost = abi::lost_to_callee(self.subject.machine(), self.subject.function(), &packet);
        self.spoil_units(Program::Original, lost);
        self.spoil_units(Program::Allocated, lost);
    }

    /// Where an instruction's operands are, unless the allocated program does not have it.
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

    fn source_of(&mut self, inst: &'a Inst) -> Source {
        match inst.kind.view() {
            KindView::Copy => Source::Copied,
            KindView::Constant => {
                let immediate = inst.immediate.expect("the validator requires an immediate");
                Source::Constant(Constant::Literal(immediate))
            }
            KindView::Remat if inst.operands.len() == 1 => {
                let width = self.at.width(&inst.operands[0]);
                let key = SymbolKey { opcode: &inst.opcode, immediate: inst.immediate, width };
                let unused = self.symbols.len() as u32;
                let id = *self.symbols.entry(key).or_insert(unused);
                Source::Constant(Constant::Symbol { id, width })
            }
            KindView::Remat | KindView::Opaque | KindView::Pure => Source::Fresh,
        }
    }

    fn reads(&mut self, id: InstId) {
        let inst = &self.subject.function().insts[id];
        let locations = self.emitted_locations(id);
        // A copy's sources wait in its ghosts, as its defs may overwrite them.
        let has_ghosts = is_copy(inst) || self.repeated.contains(&id);
        for (index, operand) in inst.operands.iter().enumerate() {
            // Any bits will do for an `undef` use. The rules put a `new` use in its def's register.
            if !operand.reads() || operand.undef || operand.new {
                continue;
            }
            if let Some(locations) = locations {
                self.compare(self.at.operand(operand), locations[index]);
            }
            if has_ghosts {
                self.copy(self.at.ghost(id, index), self.at.operand(operand));
            }
        }
        // So does the source in the allocated program. A copy that is emitted is a single pair.
        if let Some(locations) = locations
            && is_copy(inst)
        {
            self.copy(self.at.ghost(id, 0), self.at.location(locations[1]));
        }
    }

    /// An instruction's clobbers, and what its defs do to the bits around them.
    fn destroy(&mut self, id: InstId) {
        let inst = &self.subject.function().insts[id];
        let destroyed = self.destroyed_by(inst);
        self.spoil_units(Program::Original, destroyed);
        let locations = self.emitted_locations(id);
        if locations.is_some() {
            self.spoil_units(Program::Allocated, destroyed);
        }
        for (index, operand) in inst.operands.iter().enumerate() {
            if !operand.writes() {
                continue;
            }
            let really = |rest| abi::rest_after_def(inst, operand, rest);
            self.rest_of_def(operand, really);
            if let Some(locations) = locations {
                self.rest_of_location(locations[index], really);
            }
        }
    }

    /// A predicate needs no care. Each def of a predicated instruction reads its old value from the
    /// same location, so both programs end with the same bits whether it runs or not.
    fn defs(&mut self, id: InstId) {
        let inst = &self.subject.function().insts[id];
        let locations = self.emitted_locations(id);
        let source = self.source_of(inst);
        for (index, operand) in inst.operands.iter().enumerate() {
            if !operand.writes() {
                continue;
            }
            let location = locations.map_or(Location::None, |locations| locations[index]);
            let original = self.at.operand(operand);
            let allocated = self.at.location(location);
            match source {
                Source::Copied => {
                    if inst.operands[index + 1].undef {
                        self.effects.extend(original.into_iter().map(Effect::Poison));
                    } else {
                        self.copy(original, self.at.ghost(id, index + 1));
                    }
                    if locations.is_some() {
                        self.copy(allocated, self.at.ghost(id, index));
                    }
                }
                Source::Constant(constant) => {
                    self.effects.push(Effect::Set(original, constant));
                    self.effects.push(Effect::Set(allocated, constant));
                }
                Source::Fresh => {
                    let mut places = SmallVec::from_buf([original, allocated]);
                    if self.repeated.contains(&id) {
                        places.push(self.at.ghost(id, index));
                    }
                    self.effects.push(Effect::Fresh(places));
                }
            }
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
        let to = self.at.location(edit.to);
        // An extending load fills its whole register, and the copy then overwrites the low bits.
        match edit.extend {
            Some(Extend::Zext) => self.effects.push(Effect::Set(to.clone(), ZERO)),
            Some(Extend::Sext) => self.effects.extend(to.iter().copied().map(Effect::Havoc)),
            None => {}
        }
        self.copy(to, self.at.location(edit.from));
        self.rest_of_location(edit.to, |rest| rest);
        for &via in &edit.via {
            self.spoil_units(Program::Allocated, self.subject.machine()[via].footprint);
        }
    }

    /// A repeat must read what the original read when it last ran, and then has the same result.
    fn remat(&mut self, remat: &Remat) {
        let inst = &self.subject.function().insts[remat.inst];
        for (index, operand) in inst.operands.iter().enumerate() {
            if operand.reads() && !operand.undef {
                self.compare(self.at.ghost(remat.inst, index), remat.locations[index]);
            }
        }
        self.spoil_units(Program::Allocated, self.destroyed_by(inst));
        let def = inst.operands.iter().position(Operand::writes).expect("a remat has one def");
        self.rest_of_location(remat.locations[def], |rest| rest);
        let to = self.at.location(remat.locations[def]);
        match self.source_of(inst) {
            Source::Constant(constant) => self.effects.push(Effect::Set(to, constant)),
            Source::Fresh => self.copy(to, self.at.ghost(remat.inst, def)),
            Source::Copied => unreachable!("the rules let no copy be repeated"),
        }
    }

    fn destroyed_by(&self, inst: &Inst) -> UnitSet {
        let machine = self.subject.machine();
        let mut units = machine.clobbered_by(inst);
        for &scratch in machine.scratch() {
            units |= machine[scratch].units;
        }
        units
    }

    /// What a def does, in the original, to the bits that it does not name. It may hit those that
    /// it does name too, as they are written afterwards.
    fn rest_of_def(&mut self, def: &Operand, really: impl Fn(Rest) -> Rest) {
        match def.var {
            Var::Physical(reg) => self.rest_of_register(Program::Original, reg, really),
            Var::Value(value) => self.fill(Program::Original, self.at.value(value), def.rest),
        }
    }

    fn rest_of_location(&mut self, location: Location, really: impl Fn(Rest) -> Rest) {
        match location {
            Location::Reg(reg) => self.rest_of_register(Program::Allocated, reg, really),
            Location::None | Location::Slot(_) => {}
        }
    }

    /// What writing a register does to the bits around it, as writing `eax` zeroes the top of `rax`.
    /// `really` gives what this write does, from what the machine says of such writes.
    fn rest_of_register(&mut self, program: Program, reg: Reg, really: impl Fn(Rest) -> Rest) {
        for &(span, rest) in &self.subject.machine()[reg].side_effects {
            self.fill(program, register_bits(program, span), really(rest));
        }
    }

    fn fill(&mut self, program: Program, bits: Bits, rest: Rest) {
        match rest {
            Rest::Preserving => {}
            Rest::Zeroing => self.effects.push(Effect::Set(smallvec![bits], ZERO)),
            Rest::Undefining => self.spoil(program, bits),
        }
    }

    fn spoil_units(&mut self, program: Program, units: UnitSet) {
        if units.is_empty() {
            return;
        }
        for bits in self.at.units(program, units) {
            self.spoil(program, bits);
        }
    }

    /// Bits that the original loses may be anything in the allocated program. Bits that the
    /// allocated program loses are of no use to it.
    fn spoil(&mut self, program: Program, bits: Bits) {
        self.effects.push(match program {
            Program::Original => Effect::Poison(bits),
            Program::Allocated => Effect::Havoc(bits),
        });
    }

    fn compare(&mut self, original: Place, location: Location) {
        self.effects.push(Effect::Compare { original, allocated: self.at.location(location) });
    }

    fn copy(&mut self, to: Place, from: Place) {
        self.effects.push(Effect::Copy(smallvec![Transfer { to, from }]));
    }
}

fn is_copy(inst: &Inst) -> bool {
    match inst.kind.view() {
        KindView::Copy => true,
        KindView::Opaque | KindView::Pure | KindView::Remat | KindView::Constant => false,
    }
}
